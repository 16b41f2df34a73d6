"""Report a port: the planner's dry run of its study, with the host's rows, id and tiles."""

from collections.abc import Callable, Iterator
from typing import Any

import attrs

from port.analysis.rom import Rom, inputs_of
from port.core.progress import stage
from port.core.ranges import total, without
from port.core.result import Coverage, Finding, Gap, Listing, Result, conclude
from port.fighters.contents.run import find_material
from port.fighters.discovery.run import GIVE_THE_FIELD, known_game, knows_id_field
from port.fighters.footprint.run import describe, is_lower_bound
from port.fighters.ownership import Material
from port.fighters.rows.report import directory_rows
from port.games.formats import has_sprites
from port.graphics.check import check_tiles
from port.relocate.rebase.model import RebasePlan
from port.space.model import Block, Placement
from port.space.run import capacity
from port.study.fighter.relocated import Relocated
from port.study.fit.engine import EngineNeeds
from port.study.fit.model import DryRun, PortFit, PortQuestion, ReferenceCounts
from port.study.id_safety.model import IdSafety
from port.study.id_safety.run import check_id_safety

_OWN = ("own", "default")
_TOLD_BY_ROWS = ("alias",)  # hazards that the directory's findings tell already
_MAY_BE_MORE = "the bytes found have room, but the fighter may have many more"
_SOUND = Gap("sound numbers, portraits and the CPU's lists of opponents", "No build ports them.")


def port_fit(port: PortQuestion, plan: Callable[[PortQuestion], DryRun]) -> Result[PortFit]:
    """`plan` is the planner's dry run."""
    donor, host, host_id = port.donor, port.host, port.host_id
    stage("finding the fighter")
    own = find_material(donor, port.fighter)
    footprint = describe(donor, own, list_tiles=False)
    gaps, parts = list[Gap](), list[Result[Any]]([footprint])

    directory = safety = seats = engine = drawn = None
    if host_id is None:
        gaps.append(Gap("the host's id tables", "Give the id that the fighter is to have there."))
    else:
        parts.append(directory := directory_rows(host, host_id, new=True))
        if safety := _id_safety(donor, host, own, host_id, gaps):
            parts.append(safety)
    planned = DryRun(None, ())
    if own.ranges:
        planned = plan(port if safety else attrs.evolve(port, host_id=None))
    if moved := planned.relocated:
        groups = [Block(group.size, group.is_code) for group in moved.layout.groups]
        parts.append(seats := capacity(host, blocks=groups))
        engine = EngineNeeds(moved.study, port.mapping)
        gaps.append(_SOUND)
    rebased = moved.rebase_plan() if moved else None
    if moved and not rebased:
        gaps.append(Gap("the references", "The fighter's blocks have no place in the host."))
    if has_sprites(known_game(donor)):
        parts.append(drawn := check_tiles(donor, fighter=own.id, host=host, board=port.board))

    rows = directory.result.rows if directory else ()
    hazards = safety.result.hazards if safety else ()
    serious = [h for h in hazards if h.severity != "note" and h.kind not in _TOLD_BY_ROWS]
    name, code = footprint.result.name, _code_bytes(moved) if moved else 0
    at_least = is_lower_bound(donor, own, footprint.result)
    space = seats.result.fit if seats else None
    if at_least and space and space.fits == "yes":
        space = attrs.evolve(space, fits="unknown", why=_MAY_BE_MORE)
    shared = without((piece.range for piece in own.shared), moved.study.blocks if moved else ())
    fit = PortFit(
        fighter=port.fighter,
        name=name,
        host_id=host_id,
        board=port.board or host.image.board,
        code_bytes=code,
        data_bytes=moved.layout.size - code if moved else 0,
        shared_bytes=total(shared),
        bytes_at_least=at_least,
        program=space,
        references=_counts(rebased) if rebased else None,
        engine=engine.counts if engine else None,
        tables_checked=len(rows),
        tables_lacking=tuple(row.table for row in rows if row.verdict not in _OWN),
        id_hazards=len(serious) if safety else None,
        tiles=drawn.result.fit if drawn else None,
        boards=drawn.result.boards if drawn else (),
        pieces=Listing.of(own.private + own.shared),
        placements=Listing.of(_placements(moved) if moved else ()),
        sites=rebased.sites if rebased else Listing.of(()),
        unmapped=rebased.unmapped if rebased else Listing.of(()),
        twins=Listing.of(engine.twins if engine else ()),
        changes=Listing.of(engine.changes if engine else ()),
        numbers=footprint.result.numbers,
        rows=Listing.of(rows),
        hazards=Listing.of(hazards),
    )
    gaps += (gap for part in parts for gap in part.coverage.not_examined if gap.needed)
    coverage = Coverage(
        f"the space, references, id and tiles of {name or f'id {port.fighter:#04x}'}",
        tuple(part.coverage.scope for part in parts),
        tuple(dict.fromkeys(gaps)),
    )
    others = [*(engine.findings() if engine else ()), *(f for p in parts for f in p.findings)]
    findings = _joined(planned.findings, others)
    return conclude(fit, findings, coverage, inputs_of(donor=donor, host=host))


def _joined(planned: tuple[Finding, ...], others: list[Finding]) -> list[Finding]:
    """Where two tell of one thing, the planner's is kept: it offers the line that settles it."""
    told = set(map(_subject, planned))
    return [*planned, *(f for f in dict.fromkeys(others) if _subject(f) not in told)]


def _subject(finding: Finding) -> tuple[str, str]:
    return finding.code, "" if finding.code == "tiles_do_not_fit" else finding.place


def _code_bytes(moved: Relocated) -> int:
    """Instructions, with the veneers that the move adds."""
    code, base = moved.donor.survey.code, moved.donor.program.base
    own = sum(int(code[span.start - base : span.end - base].sum()) for span in moved.study.blocks)
    return own + sum(veneer.size for veneer in set(moved.layout.veneers.values()))


def _placements(moved: Relocated) -> Iterator[Placement]:
    for block, move in enumerate(moved.linked.moves if moved.linked else ()):
        is_code = any(view == "opcode" for _, view in moved.layout.copy.stretches(block))
        yield Placement(str(move.range), move.to, move.destination.end, is_code)


def _id_safety(
    donor: Rom, host: Rom, own: Material, host_id: int, gaps: list[Gap]
) -> Result[IdSafety] | None:
    if not knows_id_field(host):
        gaps.append(Gap("the host's masks and tests of the id", GIVE_THE_FIELD))
        return None
    if knows_id_field(donor) and own.private and len(host.survey.starts):
        safety = check_id_safety(host, host_id, donor=donor, fighter=own.id)
    else:
        why = "The fighter has no bytes of its own." if knows_id_field(donor) else GIVE_THE_FIELD
        gaps.append(Gap("the donor's tests of the id, and its numbered tables", why))
        safety = check_id_safety(host, host_id, new=True)
    told = {f"id_{kind}" for kind in _TOLD_BY_ROWS}
    return attrs.evolve(safety, findings=tuple(f for f in safety.findings if f.code not in told))


def _counts(plan: RebasePlan) -> ReferenceCounts:
    unmapped = sum(site.why == "unmapped" for site in plan.sites)
    entries = sum(site.why == "host_needs_entry" for site in plan.sites)
    other = plan.reviews - unmapped - entries
    return ReferenceCounts(plan.rewrites, unmapped, len(plan.unmapped), entries, other)
