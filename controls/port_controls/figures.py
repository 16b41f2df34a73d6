"""`python -m port_controls.figures PAGE` writes the figures of the receipts into PAGE."""

import sys
from collections.abc import Iterator
from pathlib import Path

from port.core.read import TEXT_LIMIT, read_given
from port.store.atomic import write_bytes
from port.workspace.gate import receipt_path
from port.workspace.receipts import ControlOutcome, Figure, Receipt, parse_receipt
from port_controls.checks import MODULES

MARKER = "<!-- The rest of this page is written from the receipts by `nox -s receipts`. -->\n"
_OVERVIEW = (
    "",
    "| Module | Verdict | Highest tier | Controls | Targets met |",
    "|---|---|---|--:|--:|",
)


def with_figures(page: str) -> str:
    """`page` with everything after the marker replaced."""
    paths = filter(Path.exists, map(receipt_path, MODULES))
    receipts = [parse_receipt(read_given(path, TEXT_LIMIT)) for path in paths]
    lines = [*_OVERVIEW, *map(_overview_row, receipts)] if receipts else []
    for receipt in receipts:
        lines += ["", f"## {receipt.module}"]
        lines += [line for outcome in receipt.controls for line in describe(outcome)]
    return page[: page.index(MARKER)] + MARKER + "".join(f"{line}\n" for line in lines)


def describe(outcome: ControlOutcome) -> Iterator[str]:
    yield ""
    yield (
        f"**{outcome.name}** (`{outcome.tier}`, {outcome.verdict}). "
        f"Truth: {outcome.truth.rstrip('.')}. Twin: {outcome.twin.damage.rstrip('.')}."
    )
    yield from ("", "| Figure | Measured | Floor | Target |", "|---|--:|--:|--:|")
    for figure in outcome.figures:
        floor = f"{figure.floor * 100:g}%"
        target = f"{aim.share * 100:g}%, {aim.outcome}" if (aim := figure.target) else ""
        yield f"| {figure.name} | {_measured(figure)} | {floor} | {target} |"


def _overview_row(receipt: Receipt) -> str:
    targets = [f.target.outcome for one in receipt.controls for f in one.figures if f.target]
    met = f"{targets.count('met')} of {len(targets)}" if targets else ""
    link = f"[{receipt.module}](#{receipt.module})"
    return f"| {link} | {receipt.verdict} | `{receipt.tier}` | {len(receipt.controls)} | {met} |"


def _measured(figure: Figure) -> str:
    counts = f"{figure.count:,} of {figure.of:,}"
    if figure.count == figure.of or not figure.of:
        return counts
    return f"{counts} ({figure.count * 10_000 // figure.of / 100:.2f}%)"  # never rounded up


if __name__ == "__main__":
    manual = Path(sys.argv[1])
    write_bytes(manual, with_figures(read_given(manual, TEXT_LIMIT).text()).encode())
