"""Refuse hints that cannot be true, which would otherwise be silently ignored."""

from collections.abc import Iterator

from port.core.address import hex_address
from port.core.errors import ArgumentError
from port.games.hints import Hints
from port.rom.image import Program

_SHOWN = 5


def check_hints(hints: Hints, program: Program) -> None:
    if faults := list(_faults(hints, program)):
        more = f"; and {len(faults) - _SHOWN} more" if faults[_SHOWN:] else ""
        raise ArgumentError(
            f"hints: {'; '.join(faults[:_SHOWN])}{more}",
            f"Mend or remove them. The program spans {program.range}.",
        )


def _faults(hints: Hints, program: Program) -> Iterator[str]:
    for key, spans in (("code", hints.code), ("data", hints.data)):
        yield from (
            f"{key} {r} is not in the program" for r in spans if r.start not in program.range
        )
    for key, places in (("pointers", hints.pointers), ("not_pointers", hints.not_pointers)):
        outside = (at for at in places if not program.holds(at, 2))
        yield from (f"{key} {hex_address(at)} is not in the program" for at in outside)
    for at in sorted({*hints.pointers} & {*hints.not_pointers}):
        yield f"{hex_address(at)} is in both pointers and not_pointers"
    for data in hints.data:
        yield from (f"code {r} overlaps data {data}" for r in hints.code if r.overlaps(data))
    for table in hints.tables:
        if table.count < 1:
            yield f"the table at {hex_address(table.address)} has a count of {table.count}"
        if table.site is not None and table.format is None:
            yield f"the table at {hex_address(table.address)} has a site but no format"
