"""The records that `read` answers with."""

from typing import Any, Literal

import attrs

from port.analysis.survey_report.items import ReferenceKind
from port.core.address import Address
from port.core.ranges import Range
from port.core.result import Evidence, Listing
from port.rom.image import View

ShownView = Literal["opcode", "data", "either"]  # `either`: the two hold the same bytes here
LineClass = Literal["code", "inferred", "forced", "jump_table", "pointer", "data", "unknown"]
HitClass = Literal["code", "operand", "straddling", "data", "unknown", "other_view"]


@attrs.frozen
class ListingLine:
    """An instruction, a table's entry, a stored pointer, or a few bytes of anything else."""

    address: Address
    bytes_: bytes
    view: ShownView
    class_: LineClass
    label: str | None
    text: str
    comment: str


@attrs.frozen
class DataValue:
    address: Address
    bytes_: bytes
    view: ShownView
    label: str | None
    value: int | None  # None for bytes and text
    text: str


@attrs.frozen
class Referrer:
    from_: Address  # the instruction, or the stored pointer
    to: Address
    stored_at: Address | None  # the operand or table entry; None if it comes from a register
    kind: ReferenceKind
    view: View  # in which `to` is read
    evidence: Evidence | Literal["doubt"]
    rule: str
    within: str | None  # the nearest label before `from`, and the distance from it
    text: str


@attrs.frozen
class SearchHit:
    address: Address
    bytes_: bytes
    view: ShownView
    class_: HitClass | None  # None without a survey
    within: str | None
    text: str  # the instruction in which it starts


def _nothing() -> Listing[Any]:
    return Listing.of(())


@attrs.frozen
class ReadReport:
    """One of the lists holds the answer, and the others are empty."""

    range: Range
    type: str | None  # None for references and hits
    # Who chose the view. `same`: nobody had to. None for references, and for a search of both.
    view_from: Literal["given", "survey", "same"] | None
    lines: Listing[ListingLine] = attrs.field(factory=_nothing)
    values: Listing[DataValue] = attrs.field(factory=_nothing)
    references: Listing[Referrer] = attrs.field(factory=_nothing)
    hits: Listing[SearchHit] = attrs.field(factory=_nothing)
