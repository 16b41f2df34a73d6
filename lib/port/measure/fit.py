"""One whole port: does this fighter fit that game, and what must change?"""

from collections.abc import Iterator, Mapping
from typing import Any

import attrs

from port.core.address import FighterId
from port.core.ranges import Range, total
from port.core.result import Coverage, Finding, Gap, Listing, Result, conclude
from port.measure.capacity.model import Block, Fit, Placement
from port.measure.capacity.run import capacity
from port.measure.directory.model import DirectoryRow
from port.measure.directory.report import directory_rows
from port.measure.ownership import Material, Piece, material
from port.measure.rebase.model import Move, RebasePlan, Site, Unmapped
from port.measure.rebase.plan import plan_rebase
from port.measure.rom import Rom
from port.measure.tiles.check import check_tiles
from port.measure.tiles.model import BoardVerdict, TileFit

_ALIGNMENT = 8  # a gap this small between two pieces is padding, and moves with them
_OWN = ("own", "default")


@attrs.frozen
class ReferenceCounts:
    rewrite: int  # the kernel knows their new bytes
    unmapped: int  # they lead to the donor's engine or variables
    unmapped_targets: int
    host_entries: int  # rows and calls that lead into the fighter, which the host needs too
    other: int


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
    program: Fit | None
    references: ReferenceCounts | None
    tables_checked: int
    tables_lacking: tuple[str, ...]  # host tables in which `host_id` has no row of its own
    tiles: TileFit | None
    boards: tuple[BoardVerdict, ...]
    pieces: Listing[Piece]
    placements: Listing[Placement]
    sites: Listing[Site]
    unmapped: Listing[Unmapped]
    rows: Listing[DirectoryRow]


def measure_port(
    donor: Rom,
    host: Rom,
    fighter: int,
    *,
    host_id: int | None = None,
    board: str | None = None,
    mapping: Mapping[int, int] | None = None,
) -> Result[PortFit]:
    """Measure the move of the donor's `fighter` to the id `host_id` of the host."""
    own = material(donor, fighter)
    gaps, parts = list(own.gaps), list[Result[Any]]()
    spans = list(_blocks(donor, own))
    blocks = [Block(span.size, _fetched(own, span), str(span)) for span in spans]

    seats = plan = directory = drawn = None
    if blocks:
        parts.append(seats := capacity(host, blocks=blocks))
        if len(placements := seats.result.placements) == len(spans):
            moves = [Move(span, seat.start) for span, seat in zip(spans, placements, strict=True)]
            parts.append(plan := plan_rebase(donor, moves, host=host, mapping=mapping))
        else:
            gaps.append(Gap("the references", "The fighter's blocks have no place in the host."))
    if host_id is None:
        gaps.append(Gap("the host's id tables", "Give the id that the fighter is to have there."))
    else:
        parts.append(directory := directory_rows(host, host_id, new=True))
    if donor.game and any(record.sprite for record in donor.game.records.values()):
        parts.append(drawn := check_tiles(donor, fighter=fighter, host=host, board=board))
    else:
        why = "No sprite format is declared. Give tiles a count, ranges or a dump of object RAM."
        gaps.append(Gap("the fighter's tiles", why))

    rows = directory.result.rows if directory else ()
    name = donor.game.fighters.get(fighter) if donor.game else None
    code = total(piece.range for piece in own.private if piece.kind == "code")
    fit = PortFit(
        fighter=fighter,
        name=name,
        host_id=host_id,
        board=board or host.image.board,
        code_bytes=code,
        data_bytes=total(spans) - code,
        shared_bytes=total(piece.range for piece in own.shared),
        program=seats.result.fit if seats else None,
        references=_counts(plan.result) if plan else None,
        tables_checked=len(rows),
        tables_lacking=tuple(row.table for row in rows if row.verdict not in _OWN),
        tiles=drawn.result.fit if drawn else None,
        boards=drawn.result.boards if drawn else (),
        pieces=Listing.of(own.private + own.shared),
        placements=seats.result.placements if seats else Listing.of(()),
        sites=plan.result.sites if plan else Listing.of(()),
        unmapped=plan.result.unmapped if plan else Listing.of(()),
        rows=Listing.of(rows),
    )
    found = dict.fromkeys(_alias_findings(own))
    for part in parts:
        found |= dict.fromkeys(part.findings)
        gaps += (gap for gap in part.coverage.not_examined if gap.needed)
    coverage = Coverage(
        f"the space, references, rows and tiles of {name or f'id {fighter:#04x}'}",
        tuple(part.coverage.scope for part in parts),
        tuple(dict.fromkeys(gaps)),
    )
    return conclude(fit, found, coverage, {**donor.inputs, **host.inputs})


def _alias_findings(own: Material) -> Iterator[Finding]:
    if own.alias_of is not None:
        yield Finding(
            "fighter_is_an_alias",
            "review",
            f"id {own.id:#04x}",
            f"most of its rows are copies of those of id {own.alias_of:#04x}, so little is its own",
            f"Measure id {own.alias_of:#04x} as well.",
        )


def _blocks(donor: Rom, own: Material) -> Iterator[Range]:
    """The fighter's own ranges, on even addresses, with the padding between neighbours."""
    base, code, held = donor.program.base, donor.survey.code, None
    for span in own.ranges:
        span = Range(span.start & ~1, min(span.end + (span.end & 1), donor.program.range.end))
        gap = code[held.end - base : span.start - base] if held else None
        if held and gap is not None and len(gap) < _ALIGNMENT and not gap.any():
            held = Range(held.start, span.end)
            continue
        if held:
            yield held
        held = span
    if held:
        yield held


def _fetched(own: Material, span: Range) -> bool:
    return any(piece.view == "opcode" and piece.range.overlaps(span) for piece in own.private)


def _counts(plan: RebasePlan) -> ReferenceCounts:
    unmapped = sum(target.references for target in plan.unmapped)
    entries = sum(site.why == "host_needs_entry" for site in plan.sites)
    other = plan.reviews - unmapped - entries
    return ReferenceCounts(plan.rewrites, unmapped, len(plan.unmapped), entries, other)
