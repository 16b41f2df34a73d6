"""The records that `survey` answers with."""

from typing import Literal

import attrs

from port.analysis.results.survey import DataTable, JumpTable, Stop
from port.core.address import Address
from port.core.ranges import Range
from port.core.result import Evidence, Listing
from port.rom.image import View

Found = Literal["reached", "inferred"]
ReferenceKind = Literal[
    "call", "jump", "branch", "read", "write", "table", "address", "immediate_address", "pointer",
    "falls_through",
]  # fmt: skip


@attrs.frozen
class InstructionItem:
    address: Address
    length: int
    evidence: Found
    text: str


@attrs.frozen
class ReferenceItem:
    from_: Address  # the instruction, or the stored pointer
    to: Address
    kind: ReferenceKind
    view: View  # in which `to` is read
    evidence: Evidence
    rule: str


@attrs.frozen
class BlockItem:
    start: Address
    end: Address
    evidence: Found


@attrs.frozen
class FunctionItem:
    address: Address
    label: str | None
    callers: int
    evidence: Found


@attrs.frozen
class UnresolvedItem:
    address: Address
    text: str
    handlers: tuple[Address, ...]  # code stored where this jump looks; there may be more


@attrs.frozen
class Reason:
    """One link in a chain of evidence. The next link explains `source`."""

    address: Address
    claim: Literal["code", "data", "pointer", "doubt", "unknown"]
    rule: str
    meaning: str
    source: Address | None


@attrs.frozen
class SurveyReport:
    """With a range, counts and lists hold only what lies in it."""

    range: Range
    code_bytes: int
    data_bytes: int
    unknown_bytes: int
    reached: int
    inferred: int
    # Nothing in the range refers to another part of the program. None if that is not known.
    self_contained: bool | None
    why: tuple[Reason, ...]
    instructions: Listing[InstructionItem]
    references: Listing[ReferenceItem]
    blocks: Listing[BlockItem]
    functions: Listing[FunctionItem]
    jump_tables: Listing[JumpTable]
    tables: Listing[DataTable]
    unresolved: Listing[UnresolvedItem]
    doubts: Listing[ReferenceItem]
    stops: Listing[Stop]
    entering: Listing[ReferenceItem]
    leaving: Listing[ReferenceItem]
