"""The `read` operation: disassemble, read values, list references, or search for bytes."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Literal, get_args

from port.analysis.rom import Rom
from port.core.address import parse_address
from port.core.errors import ArgumentError
from port.core.ranges import Range, parse_range
from port.core.result import Result
from port.ops.support.arguments import Count, Place, Span, Spelling, parse_count
from port.ops.support.declare import operation
from port.rom.image import View

if TYPE_CHECKING:
    import port.analysis.listing.model

Type = Literal[
    "listing", "code", "bytes", "u8", "s8", "u16", "s16", "u32", "s32", "pointer", "text"
]
Pattern = Annotated[str, Spelling("PATTERN", {"type": "string"})]


def _main_list(
    *, find: str | None = None, references: bool = False, type: str = "listing", **_: object
) -> str:
    if find is not None:
        return "hits"
    return "references" if references else "lines" if type in ("listing", "code") else "values"


@operation(
    "read",
    tool="port_read",
    controls=("read",),
    examples=(
        "mvsc.zip --at 0x6d0 --count 20",
        "mvsc.zip --at 0x26400 --type s16 --count 8 --view data",
        "mvsc.zip --at sub_000600 --references",
        "mvsc.zip --find '4e b9 00 0? ?? ??'",
    ),
    main_list=_main_list,
)
def read(
    rom: Rom,
    *,
    at: Place | None = None,
    range: Span | None = None,
    type: Type | None = None,
    count: Count | None = None,
    view: View | None = None,
    references: bool = False,
    find: Pattern | None = None,
    no_survey: bool = False,
) -> "Result[port.analysis.listing.model.ReadReport]":
    """Disassemble, read bytes or values, list the references to a place, or search for bytes.

    Args:
        rom: The game.
        at: Start here. Labels such as sub_001234+0x1c are accepted.
        range: Keep to this range.
        type: The default, listing, shows code as code and data as data; code decodes everything.
        count: Stop after this many lines or values.
        view: Decrypted or as stored. Default: as the program reads that place; a search tries both.
        references: List what refers to the address or range instead, which may be in RAM.
        find: Search for hex bytes, with ? for any digit, or for "TEXT" in double quotes.
        no_survey: Do not wait for a survey. Labels are fewer, and hits are not classed.
    """
    from port.analysis.listing import report

    for name, value, known in (("type", type, Type), ("view", view, View)):
        if value not in (None, *get_args(known)):
            raise ArgumentError(f"{value!r} is no {name}", f"Use {', '.join(get_args(known))}.")
    given = {"type": type, "count": count, "references": references or None}
    if at is not None:
        _refuse_beside("at", {"range": range})
    place: int | Range | None = None if at is None else parse_address(at, rom.labels)
    place = place if range is None else parse_range(range, rom.labels)
    if find is not None:
        _refuse_beside("find", given)
        return report.read_hits(rom, place, find, view=view, surveyed=not no_survey)
    if place is None:
        raise ArgumentError("there is nothing to read", "Give --at, --range or --find.")
    if references:
        others = {"references": None, "view": view, "no-survey": no_survey or None}
        _refuse_beside("references", given | others)
        return report.read_references(rom, place)
    if count is not None and not (count := parse_count(count)):
        raise ArgumentError("the count is 0", "Leave it out to read to the end.")
    if type in (None, "listing", "code"):
        return report.read_lines(
            rom, place, forced=type == "code", count=count, view=view, surveyed=not no_survey
        )
    return report.read_values(rom, place, str(type), count=count, view=view, surveyed=not no_survey)


def _refuse_beside(name: str, others: Mapping[str, object]) -> None:
    for other, value in others.items():
        if value is not None:
            raise ArgumentError(
                f"{other} does not go with {name}", f"Leave out --{other} or --{name}."
            )
