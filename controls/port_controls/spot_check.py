"""`python -m port_controls.spot_check`: a quick sign that an install can run its controls.

It reruns some controls of the main measurements, on the second engine and on third-party programs,
without their twins. Each must reach its floors, and be in its module's shipped receipt.
"""

import importlib
import sys
from collections.abc import Iterator

from port.core.read import TEXT_LIMIT, read_given
from port.records.gate import receipt_path
from port.records.receipts import parse_receipt
from port_controls.control import Trial, passes

CHOSEN = {
    "survey": ("second_engine", "traces"),
    "capacity": ("second_engine", "traces"),
    "rebase": ("second_engine", "relinked"),
    "discovery": ("second_engine",),
    "idtables": ("second_engine", "lua_diff"),
    "tiles": ("second_engine",),
    "footprint": ("second_engine_port",),
}


def faults(module: str, name: str) -> Iterator[str]:
    receipt = parse_receipt(read_given(receipt_path(module), TEXT_LIMIT))
    if not any((one.name, one.verdict) == (name, "pass") for one in receipt.controls):
        yield "the receipt does not have it as passed"
    controls = importlib.import_module(f"port_controls.checks.{module}").CONTROLS
    (control,) = (control for control in controls if control.name == name)
    for figure in control.check(Trial(damaged=False)):
        if not passes(figure):
            yield f"{figure.name}: {figure.count:,} of {figure.of:,}"


def main() -> int:
    failed = False
    for module, names in CHOSEN.items():
        for name in names:
            found = "; ".join(faults(module, name))
            print(f"{'fail' if found else 'pass':8}{module}: {name} {found}", flush=True)
            failed |= bool(found)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
