"""Footprints, and whole ports, against what linkers know."""

import functools
from collections import Counter
from collections.abc import Iterable, Iterator

import attrs

from port.analysis.rom import Rom
from port.fighters.discovery.run import with_game
from port.fighters.footprint.model import Footprint, Need
from port.fighters.footprint.run import footprint
from port.fighters.ownership import find_ownership
from port.ops.measure import measure_port
from port.study.fit import PortFit
from port_controls.checks.second_engine.footprint import (
    second_engine_footprints,
    second_engine_port,
)
from port_controls.checks.support.first_day import agree, bytes_of, first_day, twins_right
from port_controls.checks.support.footprint_truth import Closure, needs
from port_controls.checks.support.measured_lua import lua_into_airstriker, lua_port, with_strlib
from port_controls.checks.support.table_inputs import linked_sample, lua_pointers, lua_rom, patched
from port_controls.control import Figure, Trial, control, holds, none_of, same, share
from port_controls.inputs import compiled
from port_controls.samples import DONOR, HOST, SAMPLES, Sample, truth

_ROLES = {"code": "code", "jump_table": "jump_table", "id_table": "id_table"}


def _sites(found: Iterable[Need]) -> set[tuple[int, int]]:
    return {(need.address, site) for need in found for site in need.sites}


def _with_tocks_type(rom: Rom) -> Rom:
    (trap,) = (trap for trap in truth(DONOR).traps if trap.kind == "type_beyond_host")
    return patched(rom, {(trap.address, "opcode"): bytes.fromhex("7003")}, DONOR)


@control(
    tier="sample",
    truth="the linker's owner of every byte and its relocations, objdump's operands, and the art",
    twin="Vesper stores the type of Tock's projectile",
)
def sample_footprints(trial: Trial) -> Iterator[Figure]:
    """With the plugins' tables alone, which are fewer than half."""
    for sample in SAMPLES:
        rom = linked_sample(trial, sample, every_table=False)
        rom = _with_tocks_type(rom) if trial.damaged and sample is DONOR else rom
        answers = {fighter.id: footprint(rom, fighter.id) for fighter in sample.fighters}
        found = {id: answer.result for id, answer in answers.items()}
        for figure in (*_own_bytes(sample, found), *_dependencies(sample, found)):
            yield attrs.evolve(figure, name=f"{sample.name}: {figure.name}")
        passed = sum(answer.status == "pass" and not answer.findings for answer in answers.values())
        yield share(f"{sample.name}: footprints with nothing left open", passed, len(answers))
    spare = footprint(rom, HOST.spare).result
    borrowed = bytes_of(p.range for p in spare.pieces if p.shared_with == (HOST.spare_aliases,))
    yield agree(
        "the spare id's bytes", borrowed, bytes_of(truth(HOST).footprint(HOST.spare_aliases))
    )


def _own_bytes(sample: Sample, found: dict[int, Footprint]) -> Iterator[Figure]:
    known = truth(sample)
    parts = [(id, part) for id, one in found.items() for part in one.pieces]
    ours = {
        (at, id, _ROLES.get(part.role, "data"), part.view)
        for id, part in parts
        if not part.shared_with
        for at in bytes_of([part.range])
    }
    theirs = {
        (at, piece.owner, piece.kind, piece.view)
        for piece in known.owned
        if piece.owner is not None
        for at in bytes_of([piece.range])
    }
    yield agree("bytes with the linker's owner, kind and view", ours, theirs, target=1)
    near = bytes_of(part.range for _, part in parts if part.rule == "stretch")
    yield none_of("bytes followed, and not claimed by position", len(near), len(ours))
    shared = bytes_of(part.range for _, part in parts if part.shared_with)
    engine = bytes_of(known.footprint(None))
    yield share("shared bytes that are no fighter's own", len(shared & engine), len(shared))
    tiles = {
        (tile, id, run.shared_with)
        for id, one in found.items()
        for run in one.tiles
        for tile in range(run.start, run.end)
    }
    yield agree("tiles", tiles, {(tile, id, ()) for id in found for tile in known.tiles[id]})


def _dependencies(sample: Sample, found: dict[int, Footprint]) -> Iterator[Figure]:
    known, ones = [needs(sample, id) for id in found], found.values()
    yield agree(
        "references to routines and tables",
        _sites(need for one in ones for need in (*one.routines, *one.tables)),
        {pair for one in known for pair in one.program},
    )
    yield agree(
        "references to variables and hardware",
        _sites(need for one in ones for need in (*one.variables, *one.hardware)),
        {pair for one in known for pair in one.variables},
    )
    yield agree(
        "uses of struct fields",
        {(use.offset, site) for one in ones for use in one.fields for site in use.sites},
        {pair for one in known for pair in one.fields},
    )
    types = truth(sample).jump_tables["object_types"]
    yield agree(
        "projectile types",
        {
            (id, use.table, use.number, use.handler)
            for id, one in found.items()
            for use in one.numbers
            if use.whose == "own"
        },
        {
            (piece.owner, types.range.start, number, handler)
            for number, handler in enumerate(types.targets)
            if (piece := truth(sample).at(handler)) and piece.owner is not None
        },
    )


@control(
    tier="sample",
    truth="the addresses and offsets that the two links give to the same names",
    twin="the donor stands in for the host",
)
def sample_ports(trial: Trial) -> Iterator[Figure]:
    donor, host = (linked_sample(trial, sample, every_table=False) for sample in (DONOR, HOST))
    fits = {}
    for fighter in DONOR.fighters:
        fit = _port(donor, donor if trial.damaged else host, fighter.id)
        fits[fighter.id] = fit
        if trial.damaged:
            break
    yield from twins_right(fits)
    ours, theirs = truth(DONOR), truth(HOST)
    moved = {ours.fields[name]: theirs.fields[name] for name in ours.fields}
    changes = [c for fit in fits.values() for c in fit.changes if c.kind == "field"]
    yield agree(
        "operands whose field shifts, with its new offset",
        {(c.address, c.in_host) for c in changes if c.in_host != c.in_donor},
        {
            (site, f"{moved[offset]:+#05x}")
            for id in fits
            for offset, site in needs(DONOR, id).fields
            if moved[offset] != offset
        },
    )
    names = {address: name for name, address in ours.symbols.items()}
    calls = [s for fit in fits.values() for s in fit.sites if s.why == "mapped"]
    yield same(
        "calls rewritten to the host's routine of the same name",
        [site.new_target for site in calls if site.target in names],
        [theirs.symbols[names[site.target]] for site in calls if site.target in names],
    )
    unsure = {(id, t.donor) for id, fit in fits.items() for t in fit.twins if t.source != "derived"}
    blocked = {(id, target.target) for id, fit in fits.items() for target in fit.unmapped}
    yield holds("exactly the twins that are not sure stay unmapped", unsure == blocked)


def _port(donor: Rom, host: Rom, fighter: int) -> PortFit:
    # Ownership, match and rebase are under test here. The tiles have controls of their own.
    assert donor.game
    records = {name: attrs.evolve(r, sprite=None) for name, r in donor.game.records.items()}
    bare = with_game(donor, attrs.evolve(donor.game, records=records))
    return measure_port(donor=bare, host=host, fighter=fighter).result


@functools.cache
def _lua_closures(name: str, *, falling: bool = False) -> list[set[int]]:
    lua, pointers = compiled.link("lua", compiled.LOW), lua_pointers(compiled.LOW)
    (array,) = (symbol.span for symbol in lua.truth.symbols if symbol.name == name)
    functions = {symbol.address for symbol in lua.truth.functions}
    closure = Closure(lua, without=array, falling=falling)
    rows = [pointers[at] for at in range(array.start + 4, array.end, 8) if at in pointers]
    return [closure.of(target) & functions for target in rows]


@control(
    tier="third_party",
    truth="the closure of the linker's relocations from each row of Lua's string library",
    twin="the first row is made a copy of the second",
)
def lua_footprints(trial: Trial) -> Iterator[Figure]:
    rom, known = lua_rom(trial, compiled.LOW), _lua_closures("strlib")
    assert rom.game
    (table,) = (table for table in rom.game.tables if table.name == "strlib.code")
    if trial.damaged:
        second = rom.program.read(table.address + table.stride, 4, "data")
        edited = patched(rom, {(table.address, "data"): second})
        object.__setattr__(edited, "survey", rom.survey)
        rom = edited
    rom = with_strlib(rom)
    assert rom.game
    ownership = find_ownership(rom, rom.game)
    functions = [f.address for f in compiled.link("lua", compiled.LOW).truth.functions]
    pieces = [(at, piece) for at in functions if (piece := ownership.at(at))]
    ours = {(id, at) for at, piece in pieces for id in piece.owners + piece.borrowers}
    theirs = {(id, at) for id, reached in enumerate(known) for at in reached}
    yield share("functions of each row's closure found", len(ours & theirs), len(theirs))
    wide = _lua_closures("strlib", falling=True)
    possible = {(id, at) for id, reached in enumerate(wide) for at in reached}
    yield share(
        "functions found that are in the closure, if every call returns",
        len(ours & possible),
        len(ours),
        floor=0.99,
    )
    yield share(
        "functions found that are in the closure",
        len(ours & theirs),
        len(ours),
        floor=0.55,
        note="longjmp and abort are stubs that return, so error paths run into the next function",
    )
    users = Counter(at for _, at in possible)
    private = {(id, at) for id, at in theirs if users[at] == 1}
    said = {(p.owners[0], at) for at, p in pieces if len(p.owners) == 1 and p.rule != "stretch"}
    yield agree("functions that one row alone reaches", said, private)
    largest = max(range(len(known)), key=lambda id: sum(id == owner for owner, _ in private))
    own = [p.range for p in footprint(rom, largest).result.pieces if not p.shared_with]
    yield agree(
        "private functions in the footprint of the row with most",
        {(largest, at) for at in functions if any(at in span for span in own)},
        {pair for pair in private if pair[0] == largest},
    )


CONTROLS = [
    sample_footprints,
    sample_ports,
    first_day,
    lua_footprints,
    lua_port,
    lua_into_airstriker,
    second_engine_footprints,
    second_engine_port,
]
