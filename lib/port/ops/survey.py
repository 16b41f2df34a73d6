"""The `survey` operation: find a program's code, data and references."""

from typing import TYPE_CHECKING

from port.analysis.rom import Rom
from port.core.address import parse_address
from port.core.ranges import parse_range
from port.core.result import Result
from port.ops.support.arguments import Place, Span
from port.ops.support.declare import operation

if TYPE_CHECKING:
    import port.analysis.survey_report.items


@operation(
    "survey",
    tool="port_codeblock_survey",
    controls=("survey",),
    examples=(
        "mvsc.zip --list jump_tables",
        "mvsc.zip --range 0x1000:0x1200 --list leaving",
        "mvsc.zip --why 0x1044",
        "code.bin --board raw --base 0x1000 --entry 0x1000 --list instructions --limit 0 --json",
    ),
)
def survey(
    rom: Rom, *, range: Span | None = None, why: Place | None = None
) -> "Result[port.analysis.survey_report.items.SurveyReport]":
    """Find the instructions, functions, jump tables and references.

    For a range: what enters and leaves it, and whether it is self-contained.

    Args:
        rom: The game.
        range: Report only on this range.
        why: Show the evidence for what this address was taken to be.
    """
    from port.analysis.survey_report.report import survey_report

    return survey_report(
        rom,
        within=None if range is None else parse_range(range, rom.labels),
        why=None if why is None else parse_address(why, rom.labels),
    )
