"""Inferred record formats, and the check of declared ones, against what the linkers know."""

import functools
from collections.abc import Iterator, Set

import attrs

import port
from port.analysis.record_walk import Walk, walk
from port.analysis.rom import Rom
from port.fighters.contents.run import contents_of
from port.fighters.discovery.run import with_discovered, with_game
from port.fighters.layouts.sources import Sources, tables_of
from port.fighters.ownership import material
from port.games.records import Game
from port_controls.checks.second_engine.games import loaded
from port_controls.checks.support.first_day import bytes_of
from port_controls.checks.support.table_inputs import linked_sample
from port_controls.checks.support.wrong_formats import MISTAKES
from port_controls.control import Figure, Trial, control, holds, share
from port_controls.inputs.cache import run_cache
from port_controls.samples import DONOR, SAMPLES, truth
from port_controls.second_engine.generator.cast import NEWCOMERS
from port_controls.second_engine.generator.fighter_data import fighter_data


@functools.cache
def bare(rom: Rom) -> Rom:
    """With only names, ids and the id field. It is surveyed afresh, so nothing else is left."""
    assert rom.game
    game = attrs.evolve(rom.game, tables=(), records={}, bank_table=None, labels={})
    return Rom(rom.image, game, cache=run_cache())


def _data_of(rom: Rom, id: int) -> tuple[Walk, Game]:
    """The walk behind the answer of `layouts` about a fighter."""
    sources = Sources(rom, id)
    found = [*map(sources.of_table, tables_of(sources.known)), *sources.named_by_code()]
    roots = [root for data in found for root in data.roots]
    return walk(rom.program, sources.game, roots), sources.game


def _palettes(found: Walk, game: Game) -> set[int]:
    return bytes_of(r.range for r in found.records if game.records[r.format or ""].palettes)


def _scored(
    name: str, found: Set[object], known: Set[object], floor: float = 1
) -> Iterator[Figure]:
    target = None if floor == 1 else 1
    yield share(f"{name}: recall", len(found & known), len(known), floor=floor, target=target)
    yield share(f"{name}: precision", len(found & known), len(found))


@control(
    tier="sample",
    truth="the linker's relocations, symbols and instructions, and the packing of the art",
    twin="the id field is given as the one beside it",
)
def sample_formats(trial: Trial) -> Iterator[Figure]:
    for sample in SAMPLES:
        rom, known = bare(linked_sample(trial, sample, every_table=False)), truth(sample)
        if trial.damaged:
            assert rom.game
            rom = with_game(rom, attrs.evolve(rom.game, id_offset=0x50))
        proofs = port.layouts(rom).result.proofs
        real = sum(proof.address in known.instructions for proof in proofs)
        yield share(f"{sample.name}: proofs that are instructions", real, len(proofs))
        walks = {fighter.id: _data_of(rom, fighter.id) for fighter in sample.fighters}
        data = bytes_of(p.range for p in known.owned if p.owner is not None and p.kind == "data")
        yield from _scored(
            f"{sample.name}: pointers",
            {(k.operand, k.target) for w, _ in walks.values() for k in w.links if k.origin is None},
            {(r.address, r.target) for r in known.relocations if r.address in data},
        )
        yield from _scored(
            f"{sample.name}: tiles",
            {
                (id, (use.bank or 0) << 16 | use.tile + 16 * down + across)
                for id, (found, _) in walks.items()
                for use in found.sprites
                for down in range((use.attributes >> 12) + 1)
                for across in range((use.attributes >> 8 & 15) + 1)
            },
            {(id, tile) for id in walks for tile in known.tiles[id]},
        )
        rows = known.id_tables["palettes"].rows
        yield from _scored(
            f"{sample.name}: palettes' bytes",
            {at for each in walks.values() for at in _palettes(*each)},
            bytes_of(own.range for row in rows if (own := known.at(row.target or 0))),
        )


@control(
    tier="sample",
    truth="the generator's statements, relocations and sprites",
    twin="another fighter is asked for",
)
def second_engine_formats(trial: Trial) -> Iterator[Figure]:
    games = loaded(trial)
    rom, donor = bare(games.donor), games.pair.donor
    ids = {name: id for id, name in donor.side.cast.items()}
    for name in NEWCOMERS.values():
        id = ids["Abel" if trial.damaged else name]
        found, game = _data_of(rom, id)
        known = fighter_data(donor, name)
        pointers = {(pointer.address, pointer.target) for pointer in known.pointers}
        linked = {(link.operand, link.target) for link in found.links if link.origin is None}
        yield from _scored(f"{name}: pointers", linked, pointers, floor=0.981)
        # Jump tables are the survey's business.
        in_data = [o for o in known.offsets if donor.truth.item_at(o.address).kind == "data"]
        offsets = {(offset.address, offset.base, offset.target) for offset in in_data}
        counted = {(k.operand, k.origin, k.target) for k in found.links if k.origin is not None}
        yield from _scored(f"{name}: offsets", counted, offsets, floor=0.412)
        own = material(with_discovered(rom), id)
        assert own.ownership
        traced = contents_of(rom, own, own.ownership)
        found_anyway = linked | {(pointer.operand, pointer.target) for pointer in traced.pointers}
        yield from _scored(f"{name}: pointers, with those of no format", found_anyway, pointers)
        taken = bytes_of(traced.ranges)
        whole = sum(taken.issuperset(offset) for offset in offsets)
        yield share(f"{name}: offsets that come along with both ends", whole, len(offsets))
        yield from _scored(
            f"{name}: sprites' tiles",
            {(use.address, (use.bank or 0) << 16 | use.tile) for use in found.sprites},
            {(sprite.address, sprite.tile) for sprite in known.sprites},
        )
        yield from _scored(
            f"{name}: palettes' bytes", _palettes(found, game), bytes_of(known.palettes)
        )


@control(
    tier="sample",
    truth="mistakes planted in the plugin's formats, and the linker's routines that read them",
    twin="a mistake is planted in the formats that should agree",
)
def declared_formats(trial: Trial) -> Iterator[Figure]:
    rom = linked_sample(trial, DONOR, every_table=False)
    right = port.layouts(MISTAKES[0].made_in(rom) if trial.damaged else rom)
    yield holds("the plugin's formats agree with the code", not right.findings)
    code = {name: bytes_of(each.code) for name, each in truth(DONOR).functions.items()}
    for mistake in MISTAKES:
        findings = port.layouts(mistake.made_in(rom), only=mistake.table).findings
        named = [f for f in findings if f.code == "format_disagrees" and f.place == mistake.place]
        yield holds(
            f"{mistake.name}: the field and its reader are named",
            named and named[0].sites[0] in code[mistake.reader],
        )


CONTROLS = [sample_formats, second_engine_formats, declared_formats]
