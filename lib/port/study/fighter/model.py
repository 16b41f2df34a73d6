"""The records of a fighter's study. Addresses are the donor's."""

from collections.abc import Mapping
from typing import Literal

import attrs

from port.analysis.match.model import Confidence, Difference
from port.analysis.record_walk import Root
from port.core.address import Address, FighterId
from port.core.ranges import Range
from port.core.result import Evidence, Gap
from port.relocate.rebase.model import RebaseSite
from port.relocate.relocation import Relocation


@attrs.frozen
class Dependency:
    """Something that stays behind, and what the match takes for it in the host."""

    address: Address
    kind: Literal["routine", "table", "variable", "hardware"]
    label: str | None
    host: Address | None
    confidence: Confidence
    rivals: tuple[Address, ...] = ()
    differences: tuple[str, ...] = ()  # between it and `host`
    places: tuple[Difference, ...] = ()  # where a routine that differs does so itself


@attrs.frozen
class FieldSite:
    at: Address
    operand: Address
    width: int  # 0 if it cannot be rewritten, as `(a0)`, which holds no offset
    offset: int  # may be negative
    host: int | None
    confidence: Confidence
    size: int = 0  # of the access; 0 if only its address is taken
    is_id: bool = False
    sign: int = 1  # -1 if the instruction subtracts what it holds
    note: str = ""  # what the value is, if it is no plain offset


@attrs.frozen
class RunByte:
    """A byte that a run covers: an offset in a struct, or a variable."""

    offset: int
    host: int | None
    sure: bool
    via: Address | None  # the operand of a `FieldSite` that is added on the way
    ask: bool = False  # it has no twin, and may not move with the run


@attrs.frozen
class AccessRun:
    """Accesses that start at one field or variable, and go on from there."""

    at: Address
    operand: Address | None  # of the `FieldSite` that it starts at
    start: int
    host: int | None  # where it starts in the host, if no site says so
    reached: tuple[RunByte, ...]


@attrs.frozen
class HostStruct:
    """What a free offset must keep clear of."""

    id: Range | None
    spacing: int | None  # of the fighters' structs
    twins: Mapping[int, int]  # the donor's offset for each of the host's that surely has one


@attrs.frozen
class IdSite:
    """An instruction that tests for one fighter, stores its id, or reads its row of a table."""

    at: Address
    text: str
    fighter: FighterId
    operand: Range | None  # the id, if the instruction holds it as it is
    stores: bool
    sure: bool
    # If it reads the fighter's row: what the operand holds for id 0, and more for each id.
    row: tuple[int, ...] | None = None


@attrs.frozen
class SoundSite:
    at: Address
    number: Address | None


@attrs.frozen
class Doubt:
    """Something about the blocks' edges or views that only a person can settle."""

    code: str
    at: Address
    message: str
    advice: str
    blocks: bool = True


@attrs.frozen
class Unsure:
    """Values of one table or field, each of which may be an address or a number."""

    what: str
    operands: tuple[Address, ...]
    is_table: bool = False  # they lie together, with no others between


@attrs.frozen
class FighterStudy:
    fighter: FighterId
    name: str
    blocks: tuple[Range, ...]  # sorted, on even addresses, and apart
    decrypted: tuple[Range, ...]  # their words that are read in the opcode view
    pointers: tuple[Address, ...]  # longs that lead into the blocks; most references are these
    unsure: tuple[Unsure, ...]  # values that may be addresses, and that no line has settled
    roots: tuple[Root, ...]  # data that its code names, and that has a declared format
    links: tuple[Relocation, ...]  # the other references that a move can change
    row_targets: Mapping[str, Address]  # by table, for rows that lead outside the blocks
    rows_into_blocks: tuple[RebaseSite, ...]  # the other rows, which the host needs too
    evidence: Mapping[Address, Evidence]  # by operand, for each reference that is not measured
    needs: tuple[Dependency, ...]
    fields: tuple[FieldSite, ...]
    runs: tuple[AccessRun, ...]
    host_struct: HostStruct
    ids: tuple[IdSite, ...]
    watchdogs: tuple[Address, ...]
    sounds: tuple[SoundSite, ...] | None  # None if no sound routine is known
    host_tables: Mapping[str, Range]  # id tables, which a build may move
    idle: tuple[Address, ...]  # starts in `bring` that add nothing, or nothing that is named
    doubts: tuple[Doubt, ...]
    gaps: tuple[Gap, ...]
