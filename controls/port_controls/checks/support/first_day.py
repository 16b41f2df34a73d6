"""A porter's first day: the sample games, knowing only as much as is published for mvsc."""

import functools
from collections.abc import Iterable, Iterator, Mapping, Set

import attrs

from port.analysis.rom import Rom
from port.core.ranges import Range, total, without
from port.fighters.discovery.run import discover_tables
from port.fighters.footprint.run import footprint
from port.games.records import Game
from port.ops.measure import measure_port
from port.study.fit import PortFit
from port_controls.checks.support.table_inputs import linked_sample
from port_controls.control import Figure, Trial, control, holds, none_of, same, share
from port_controls.samples import DONOR, HOST, SAMPLES, truth

_ID_TRAPS = ("id_mask", "id_bit_set", "id_range_check", "id_compare")


def agree(name: str, found: Set[object], known: Set[object], target: float | None = None) -> Figure:
    """Two sets are equal. What only one of them has counts as wrong."""
    return share(name, len(found & known), len(found | known), target=target)


def bytes_of(spans: Iterable[Range]) -> set[int]:
    return {at for span in spans for at in range(span.start, span.end)}


def twins_right(fits: Mapping[int, PortFit]) -> Iterator[Figure]:
    ours, theirs = truth(DONOR), truth(HOST)
    known = {at: theirs.symbols.get(name) for name, at in ours.symbols.items()}
    known |= {at: theirs.globals[name] for name, at in ours.globals.items()}
    twins = {twin.donor: twin for fit in fits.values() for twin in fit.twins}
    yield same("twins named right", [t.host for t in twins.values()], [known[at] for at in twins])
    sure = sum(twin.source == "derived" for twin in twins.values())
    yield share("twins sure enough to be used", sure, len(twins), floor=0.9)


@functools.cache
def as_published(rom: Rom, id_offset: int = 0x52) -> Rom:
    """Ids, the id field, two tables with no counts, and frames whose pictures have no format."""
    assert rom.game
    tables = {t.name: attrs.evolve(t, count=None, reader=None) for t in rom.game.tables}
    records = {name: rom.game.records[name] for name in ("animation_list", "animation_group")}
    frame = rom.game.records["frame"]
    fields = (attrs.evolve(f, to=None) if f.name == "picture" else f for f in frame.fields)
    game = Game(
        "first_day",
        rom.game.title,
        fighters=rom.game.fighters,
        id_step=rom.game.id_step,
        id_offset=id_offset,
        tables=(tables["animations"], attrs.evolve(tables["palettes"], record=None)),
        records={**records, "frame": attrs.evolve(frame, fields=tuple(fields))},
    )
    return Rom(rom.image, game)  # surveyed afresh, so nothing of the plugin's is left


@control(
    tier="sample",
    truth="the linker's tables, owners, symbols and padding, and the traps that the source marks",
    twin="the id field is given as the one beside it",
)
def first_day(trial: Trial) -> Iterator[Figure]:
    full = [linked_sample(trial, sample, every_table=False) for sample in (DONOR, HOST)]
    donor, host = (as_published(rom, 0x50 if trial.damaged else 0x52) for rom in full)
    for sample in SAMPLES:
        rom, known = donor if sample is DONOR else host, truth(sample)
        yield agree(
            f"{sample.name}: id tables, with stride, kind and view",
            {(t.address, t.stride, t.kind, t.view) for t in discover_tables(rom)},
            {(t.address, t.stride, t.kind, t.view) for t in known.id_tables.values()},
        )
        parts = [
            (fighter.id, part)
            for fighter in sample.fighters
            for part in footprint(rom, fighter.id).result.pieces
            if not part.shared_with
        ]
        owned = [(piece.owner, piece) for piece in known.owned if piece.owner is not None]
        yield agree(
            f"{sample.name}: bytes of fighters' code",
            {(id, at) for id, p in parts if p.role == "code" for at in bytes_of([p.range])},
            {(id, at) for id, p in owned if p.kind == "code" for at in bytes_of([p.range])},
        )
        ours, theirs = (
            {(id, at) for id, p in s for at in bytes_of([p.range])} for s in (parts, owned)
        )
        yield share(f"{sample.name}: fighters' bytes found", len(ours & theirs), len(theirs))
        right = len(ours & theirs)
        yield share(f"{sample.name}: bytes found that are theirs", right, len(ours), floor=0.999)
    answer = measure_port(donor=donor, host=host, fighter=DONOR.ordinary, host_id=HOST.spare)
    fit = answer.result
    yield from twins_right({DONOR.ordinary: fit})
    yield from _id_and_space(fit)
    missing = {gap.what: gap.why for gap in answer.coverage.not_examined if gap.needed}
    yield holds("no tile is counted", fit.tiles is None and not fit.boards)
    tiles = missing.pop("the fighter's tiles", "")
    yield holds("tiles: it asks for a sprite format", "No sprite format" in tiles)
    yield holds("tiles: it asks for a bank table", "no bank table" in tiles)
    yield holds(
        "it asks for the format of sprite lists",
        missing.pop("the format of what each frame points at", None),
    )
    others = [what for what in missing if not what.startswith("sound")]
    yield holds("nothing else is missing, but sound", not others, note=", ".join(others))


def _id_and_space(fit: PortFit) -> Iterator[Figure]:
    ours, theirs = truth(DONOR), truth(HOST)
    told = {(hazard.game, hazard.address) for hazard in fit.hazards}
    planted = [("host", t.address) for t in theirs.traps if t.kind in _ID_TRAPS]
    planted += [
        ("donor", t.address) for t in ours.traps if t.kind in _ID_TRAPS and t.owner == fit.fighter
    ]
    # A bit set's mark stands on the instruction that loads it, or on the one that tests it.
    lengths = {"host": theirs.instructions, "donor": ours.instructions}
    found = [{(game, at), (game, at + lengths[game][at])} & told for game, at in planted]
    yield share("planted id traps reported", sum(map(bool, found)), len(found))
    short = {h.address for h in fit.hazards if (h.kind, h.severity) == ("short_table", "blocker")}
    yield holds("the short table of types blocks", short == {ours.symbols["object_types"]})
    aliased = {
        table.rows[HOST.spare // 2].address
        for table in theirs.id_tables.values()
        if table.count > HOST.spare // 2 and table.rows[HOST.spare // 2].aliases is not None
    }
    lacking = {row.address for row in fit.rows if row.table in fit.tables_lacking}
    yield share("aliased rows reported", len(aliased & lacking), len(aliased))
    yield holds("the program fits", fit.program and fit.program.fits == "yes")
    seats = [Range(seat.start, seat.end) for seat in fit.placements]
    taken = total(without(seats, theirs.padding))
    yield none_of("bytes seated in the linker's padding", taken, total(seats))
