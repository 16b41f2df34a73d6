"""The `match` operation: find the host's twin of each routine, variable and field."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from port.analysis.rom import Rom
from port.core.address import parse_address, parse_hex
from port.core.result import Result
from port.ops.support.arguments import Place, Spelling
from port.ops.support.declare import operation

if TYPE_CHECKING:
    import port.analysis.match.model

FieldUse = Annotated[
    int | str,
    Spelling(
        "OFFSET[@ADDR]",
        {"anyOf": [{"type": "string"}, {"type": "integer"}]},
        "0x210, or 0x210@0x26510.",
    ),
]


@operation(
    "match",
    tool="port_engine_match",
    controls=("match",),
    examples=(
        "xmvsf.zip mvsc.zip --list functions",
        "xmvsf.zip mvsc.zip --at 0x1a40 --at 0xff5000 --field 0x210@0x26510",
        "xmvsf.zip xmvsfu.zip --list workspace --limit 0",
    ),
    switches={"carried": "carry", "workspace": "carry"},
    cached=True,
)
def match(
    donor: Rom,
    host: Rom,
    *,
    at: Sequence[Place] = (),
    fields: Sequence[FieldUse] = (),
    carry: bool = False,
) -> "Result[port.analysis.match.model.MatchReport]":
    """Find the host's twin of each routine, table, variable and struct field of the donor.

    Each is sure, likely or ambiguous. It also carries known addresses to another revision.

    Args:
        donor: The game, or the revision, whose addresses are known.
        host: The one in which to find them.
        at: Find the twin of this code, data or variable.
        fields: Find the twin of this struct offset; after @, as that instruction means it.
        carry: Carry the donor's declared tables and labels over, as TOML for a workspace.
    """
    from port.analysis.match.report import match_report
    from port.analysis.match.run import match_engines

    addresses = [parse_address(place, donor.labels) for place in at]
    uses = [_read_field(given, donor) for given in fields]
    return match_report(
        match_engines(donor, host), addresses=addresses, fields=uses, carrying=carry
    )


def _read_field(given: int | str, donor: Rom) -> tuple[int, int | None]:
    text, at, place = (hex(given) if isinstance(given, int) else given).partition("@")
    offset = -parse_hex(text[1:]) if text.startswith("-") else parse_hex(text)
    return offset, parse_address(place, donor.labels) if at else None
