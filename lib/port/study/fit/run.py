"""A port from start to finish: each part's answer feeds the next."""

from collections.abc import Iterator, Mapping
from typing import Any

import attrs

from port.analysis.match.run import EngineMatch, match_engines
from port.analysis.rom import Rom, inputs_of
from port.core.progress import stage
from port.core.ranges import Range, total
from port.core.result import Coverage, Gap, Listing, Result, conclude
from port.fighters.contents.run import find_material
from port.fighters.discovery.run import GIVE_THE_FIELD, id_tables, knows_id_field
from port.fighters.footprint.run import describe, is_lower_bound
from port.fighters.id_safety.model import IdSafety
from port.fighters.id_safety.run import check_id_safety
from port.fighters.ownership import Material
from port.fighters.rows.report import directory_rows
from port.games.formats import has_sprites
from port.graphics.check import check_tiles
from port.relocate.rebase.findings import NOT_ADDRESSES
from port.relocate.rebase.model import Move, RebasePlan
from port.relocate.rebase.plan import plan_rebase
from port.space.model import Block
from port.space.run import capacity
from port.study.fit.engine import Engine
from port.study.fit.model import PortFit, ReferenceCounts

_ALIGNMENT = 8  # a gap this small between two pieces is padding, and moves with them
_OWN = ("own", "default")
_TOLD_BY_ROWS = ("alias",)  # hazards that the directory's findings tell already
_MAY_BE_MORE = "the bytes found have room, but the fighter may have many more"
_NUMBERS = Gap(
    "sound and animation numbers, and what the engine's routines call in turn",
    "They may differ between the games. Only addresses, fields, ids and types were compared.",
)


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
    graphics = host.image.graphics() if host.image.graphics and has_sprites(donor.game) else None

    def measure() -> Result[PortFit]:
        return _measure(donor, host, fighter, host_id, board, mapping)

    asked = host, graphics, fighter, host_id, board, dict(mapping or {})
    return donor.analysis("port", Result[PortFit], measure, *asked)


def _measure(
    donor: Rom,
    host: Rom,
    fighter: int,
    host_id: int | None,
    board: str | None,
    mapping: Mapping[int, int] | None,
) -> Result[PortFit]:
    stage("finding the fighter")
    own = find_material(donor, fighter)
    footprint = describe(donor, own)
    gaps, parts = list[Gap](), list[Result[Any]]([footprint])
    spans = list(_blocks(donor, own))
    blocks = [Block(span.size, _fetched(own, span), str(span)) for span in spans]

    match = engine = seats = plan = directory = safety = drawn = None
    if blocks and len(donor.survey.starts) and len(host.survey.starts):
        match = match_engines(donor, host)
        engine = Engine(match, footprint.result, mapping or {})
        mapping = engine.mapping
    elif blocks:
        gaps.append(Gap("the host's twins", "No code was found in one game. Check its key."))
    if blocks:
        stage("seating blocks")
        parts.append(seats := capacity(host, blocks=blocks))
        if len(placements := seats.result.placements) == len(spans):
            moves = [Move(span, seat.start) for span, seat in zip(spans, placements, strict=True)]
            plan = plan_rebase(donor, moves, host=host, mapping=mapping, lengths=id_tables(donor))
            parts.append(plan)
        else:
            gaps.append(Gap("the references", "The fighter's blocks have no place in the host."))
    if host_id is None:
        gaps.append(Gap("the host's id tables", "Give the id that the fighter is to have there."))
    else:
        parts.append(directory := directory_rows(host, host_id, new=True))
        if safety := _id_safety(donor, host, own, host_id, match, gaps):
            parts.append(safety)
    if has_sprites(donor.game):
        parts.append(drawn := check_tiles(donor, fighter=fighter, host=host, board=board))

    rows = directory.result.rows if directory else ()
    hazards = safety.result.hazards if safety else ()
    serious = [h for h in hazards if h.severity != "note" and h.kind not in _TOLD_BY_ROWS]
    name, code = footprint.result.name, footprint.result.code_bytes
    at_least = is_lower_bound(donor, own, footprint.result)
    space = seats.result.fit if seats else None
    if at_least and space and space.fits == "yes":
        space = attrs.evolve(space, fits="unknown", why=_MAY_BE_MORE)
    fit = PortFit(
        fighter=fighter,
        name=name,
        host_id=host_id,
        board=board or host.image.board,
        code_bytes=code,
        data_bytes=total(spans) - code,
        shared_bytes=footprint.result.shared_bytes,
        bytes_at_least=at_least,
        program=space,
        references=_counts(plan.result) if plan else None,
        engine=engine.counts if engine else None,
        tables_checked=len(rows),
        tables_lacking=tuple(row.table for row in rows if row.verdict not in _OWN),
        id_hazards=len(serious) if safety else None,
        tiles=drawn.result.fit if drawn else None,
        boards=drawn.result.boards if drawn else (),
        pieces=Listing.of(own.private + own.shared),
        placements=seats.result.placements if seats else Listing.of(()),
        sites=plan.result.sites if plan else Listing.of(()),
        unmapped=plan.result.unmapped if plan else Listing.of(()),
        twins=Listing.of(engine.twins if engine else ()),
        changes=Listing.of(engine.changes if engine else ()),
        numbers=footprint.result.numbers,
        rows=Listing.of(rows),
        hazards=Listing.of(hazards),
    )
    found = dict.fromkeys(engine.findings() if engine else ())
    for part in parts:
        found |= dict.fromkeys(part.findings)
        gaps += (gap for gap in part.coverage.not_examined if gap.needed)
    if engine:
        gaps = [_NUMBERS if gap == NOT_ADDRESSES else gap for gap in gaps]
    coverage = Coverage(
        f"the space, references, id and tiles of {name or f'id {fighter:#04x}'}",
        tuple(part.coverage.scope for part in parts),
        tuple(dict.fromkeys(gaps)),
    )
    return conclude(fit, found, coverage, inputs_of(donor=donor, host=host))


def _id_safety(
    donor: Rom, host: Rom, own: Material, host_id: int, match: EngineMatch | None, gaps: list[Gap]
) -> Result[IdSafety] | None:
    if not knows_id_field(host):
        gaps.append(Gap("the host's masks and tests of the id", GIVE_THE_FIELD))
        return None
    if knows_id_field(donor) and own.private and len(host.survey.starts):
        safety = check_id_safety(host, host_id, donor=donor, fighter=own.id, match=match)
    else:
        why = "The fighter has no bytes of its own." if knows_id_field(donor) else GIVE_THE_FIELD
        gaps.append(Gap("the donor's tests of the id, and its numbered tables", why))
        safety = check_id_safety(host, host_id, new=True)
    told = {f"id_{kind}" for kind in _TOLD_BY_ROWS}
    return attrs.evolve(safety, findings=tuple(f for f in safety.findings if f.code not in told))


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
