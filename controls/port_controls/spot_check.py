"""`python -m port_controls.spot_check`: a quick sign that an install can run its controls.

It reruns some controls of the main measurements, on the second engine and on third-party programs,
without their twins. Each must reach its floors, and be in its module's shipped receipt.
"""

import importlib
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor

from port.core.read import TEXT_LIMIT, read_given
from port.workspace.gate import receipt_path
from port.workspace.receipts import parse_receipt
from port_controls.control import Trial, passes

# Each group shares a process, and with it the surveys.
GROUPS = (
    [
        *((name, "second_engine") for name in ("survey", "capacity", "rebase", "tiles")),
        ("idtables", "second_engine"),
        ("footprint", "second_engine_port"),
    ],
    [
        ("survey", "traces"),
        ("capacity", "traces"),
        ("rebase", "relinked"),
        ("idtables", "lua_diff"),
    ],
)


def faults(module: str, name: str) -> Iterator[str]:
    receipt = parse_receipt(read_given(receipt_path(module), TEXT_LIMIT))
    if not any((one.name, one.verdict) == (name, "pass") for one in receipt.controls):
        yield "the receipt does not have it as passed"
    controls = importlib.import_module(f"port_controls.checks.{module}").CONTROLS
    (control,) = (control for control in controls if control.name == name)
    for figure in control.check(Trial(damaged=False)):
        if not passes(figure):
            yield f"{figure.name}: {figure.count:,} of {figure.of:,}"


def _passed(group: Iterable[tuple[str, str]]) -> bool:
    passed = True
    for module, name in group:
        found = "; ".join(faults(module, name))
        print(f"{'fail' if found else 'pass':8}{module}: {name} {found}", flush=True)
        passed &= not found
    return passed


def main() -> int:
    with ProcessPoolExecutor(len(GROUPS)) as pool:
        return int(not all(pool.map(_passed, GROUPS)))


if __name__ == "__main__":
    sys.exit(main())
