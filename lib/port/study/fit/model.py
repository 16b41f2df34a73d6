"""The records of `measure`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal

import attrs

from port.analysis.match.model import Confidence
from port.analysis.rom import Rom
from port.core.address import Address, FighterId
from port.core.result import Finding, Listing
from port.fighters.footprint.model import NumberUse
from port.fighters.ownership import Piece
from port.fighters.rows.model import DirectoryRow
from port.graphics.model import BoardVerdict, TileFit
from port.relocate.rebase.model import RebaseSite, Unmapped
from port.space.model import Fit, Placement
from port.study.id_safety.model import Hazard

if TYPE_CHECKING:
    from port.study.fighter.relocated import Relocated


@attrs.frozen
class PortQuestion:
    """The move of the donor's `fighter` to the id `host_id` of the host."""

    donor: Rom
    host: Rom
    fighter: int
    host_id: int | None = None
    board: str | None = None
    mapping: Mapping[int, int] = attrs.field(factory=dict)  # twins that the porter gives


@attrs.frozen
class DryRun:
    """What the planner makes of a port that has no config."""

    relocated: "Relocated | None"  # None if the fighter could not be studied
    findings: tuple[Finding, ...]


@attrs.frozen
class Counterpart:
    """The host's twin of a routine, table or variable that the fighter names."""

    donor: Address
    kind: Literal["routine", "table", "variable"]
    label: str | None
    host: Address | None  # only a candidate, unless it is `given` or `derived`
    source: Literal["given", "derived", "candidate", "none"]
    confidence: Confidence | None  # None if it was given
    references: int
    rivals: tuple[Address, ...] = ()


@attrs.frozen
class EngineChange:
    """Something other than an address that the host does differently."""

    kind: Literal["field", "constant", "table", "target", "variable", "code"]
    # For a field, the fighter's instruction. Otherwise one in a routine that the fighter calls.
    address: Address
    routine: Address | None
    in_donor: str
    in_host: str | None  # None for a field with no known twin
    confidence: Confidence


@attrs.frozen
class ReferenceCounts:
    rewrite: int  # the kernel knows their new bytes
    unmapped: int  # they lead to the donor's engine or variables
    unmapped_targets: int
    host_entries: int  # rows and calls that lead into the fighter, which the host needs too
    other: int


@attrs.frozen
class EngineCounts:
    needed: int  # routines, tables and variables
    given: int
    derived: int
    fields: int
    fields_shifted: int
    fields_unsettled: int
    shifted_operands: int
    routines_differing: int


@attrs.frozen
class PortFit:
    """A part is None where it could not be measured; the coverage says why."""

    fighter: FighterId
    name: str | None
    host_id: FighterId | None
    board: str
    code_bytes: int
    data_bytes: int
    shared_bytes: int  # used by other fighters too, and not among the bytes needed
    bytes_at_least: bool  # the fighter may have more, so `program` cannot say that it fits
    program: Fit | None
    references: ReferenceCounts | None
    engine: EngineCounts | None
    tables_checked: int
    tables_lacking: tuple[str, ...]  # host tables in which `host_id` has no row of its own
    id_hazards: int | None  # above a note, and apart from the rows
    tiles: TileFit | None
    boards: tuple[BoardVerdict, ...]
    pieces: Listing[Piece]
    placements: Listing[Placement]
    sites: Listing[RebaseSite]
    unmapped: Listing[Unmapped]
    twins: Listing[Counterpart]
    changes: Listing[EngineChange]
    numbers: Listing[NumberUse]
    rows: Listing[DirectoryRow]
    hazards: Listing[Hazard]
