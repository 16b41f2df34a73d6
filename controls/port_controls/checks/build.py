"""Ported fighters play in stock MAME as they do in the donor, and the host's cast is untouched."""

import functools
import hashlib
import json
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

import attrs

from port.boards.cps2.graphics import TILE_SIZE
from port.boards.load import load_image
from port.build.package.create import create_package
from port.build.package.rebuild import apply_package
from port.core.ranges import total
from port.plan.model import Plan
from port_controls import samples
from port_controls.checks.second_engine.build import second_engine_hard_port, second_engine_port
from port_controls.checks.support import ported, quoted
from port_controls.checks.support.bouts import WHOLE, Recorded, record
from port_controls.checks.support.ported import entry
from port_controls.control import Figure, Trial, control, exactly, holds, none_of, same, share
from port_controls.samples import DONOR, HOST, SAMPLES
from port_controls.samples.play import Turn

VESPER, TOCK, JUNIPER, BASALT = DONOR.fighters
_CAST = len(HOST.fighters)  # and so the first newcomer's place in the roster
_BRUIN = 2  # his place
_SHORT = 150  # frames in which a shot is thrown and lands: enough for a twin
_GLIMPSE = 20  # frames that hold one sampled screen
_HELD = 14  # ACT_HELD in engine.inc
_OWN_LINE = (0x2121).to_bytes(2)  # what Vesper says on meeting herself
_TURN = Turn(0, 0)
_IDLE, _FLYING = tuple(_TURN.beat("idle")[4::8]), _TURN.beat("shot")[36]
_STOCK_TILES = 0x40000

_VESPER = ported.demo_config("vesper")
_PAIR = entry("tock", HOST.spare) + entry("juniper", HOST.spare + 2)
# She also brings the routine that ends her throw, with its speeds.
_IN_PLACE = entry("vesper") + 'bring = ["0x01fb7e"]\n'
_IN_PLACE += 'accept = ["twin_differs@0x01fb9e"]\n'  # it plays another sound


@functools.cache
def _donor() -> Recorded:
    """Vesper against herself, Tock against Juniper, and Juniper against herself."""
    return record(ported.original(DONOR), DONOR, fights=[(0, 0), (1, 2), (2, 2)])


@functools.cache
def _host() -> Recorded:
    return record(ported.original(HOST), HOST, turns=_CAST)


@functools.cache
def _vesper() -> Recorded:
    fights = [(_BRUIN, _CAST), (_CAST, _CAST)]
    game = ported.on_disk(ported.zip_of(ported.built("vesper", _VESPER)))
    return record(game, HOST, turns=_CAST + 1, fights=fights, pictures=(*_IDLE, _FLYING))


@functools.cache
def _spoiled() -> Recorded:
    """Three twins share one run, since MAME is slow to start."""
    config = _IN_PLACE.replace('"0x10" = "0x10"', '"0x10@0x01fff0" = "0x0c"')
    config = config.replace("accept = [", 'accept = ["field_suspect@0x01fff0", ')
    game = ported.in_memory(ported.whole(config))
    return record(game, HOST, turns=1, fights=[(1, 1)], frames=_SHORT)


def _name(trial: Trial, config: str) -> None:
    trial.uses_bytes("config", config.encode())
    for sample in SAMPLES:
        trial.uses_bytes(f"{sample.plugin} program", samples.program(sample))


def _as_in_donor(name: str, played: Recorded, fight: int, donors: int) -> Iterator[Figure]:
    ours, theirs = played.fights[fight], _donor().fights[donors]
    donor = attrs.evolve(_donor(), frames=played.frames)
    yield same(f"{name}: frames with the donor's RAM", played.states(ours), donor.states(theirs))
    at = donor.without_stars(theirs)
    yield same(
        f"{name}: screens like the donor's", played.screens(ours, at), donor.screens(theirs, at)
    )


def _as_in_host(played: Recorded, places: range) -> Iterator[Figure]:
    host = attrs.evolve(_host(), frames=played.frames)
    for what, read in (
        ("frames with the host's RAM", Recorded.states),
        ("screens unchanged", Recorded.screens),
    ):
        found, expected = (
            [x for n in places for x in read(r, r.attract[n])] for r in (played, host)
        )
        yield same(f"original cast: {what}", found, expected)


@control(
    tier="sample",
    truth="MAME running the untouched host, and the paintings that the donor's tiles were cut from",
    twin="she takes the place of Ember, who then is missing from the loop",
)
def attract_loop(trial: Trial) -> Iterator[Figure]:
    _name(trial, _VESPER)
    played = _spoiled() if trial.damaged else _vesper()
    yield from _as_in_host(played, range(min(_CAST, len(played.attract))))
    seen, turn = played.seen, played.attract[_CAST]
    idle, shot = [turn.start + n for n in _IDLE], turn.beat("shot")
    yield holds("Vesper takes the fifth turn", seen.read(idle[0], "player1", "id") == HOST.spare)
    yield holds("she is named", seen.names(idle[0], "player1", VESPER))
    drawn = [seen.likeness(frame, "player1", VESPER) == 1 for frame in idle]
    drawn.append(seen.likeness(turn.start + _FLYING, "shots", VESPER) == 1)
    yield share("she and her shot are drawn pixel for pixel", sum(drawn), len(drawn))
    places = {seen.read(frame, "player1", "x") for frame in turn.beat("walk")}
    yield holds("she moves", len(places) > 1)
    yield holds("she is animated", len({seen.picture(frame, "player1") for frame in idle}) > 1)
    before, after = (seen.read(frame, "player2", "health") for frame in (shot[0], shot[-1]))
    yield holds("her shot hurts one of the host's cast", after < before)
    throws = (seen.read(frame, "player2", "action") == _HELD for frame in turn.beat("throw"))
    yield holds("she throws one of the host's cast", any(throws))
    again = seen.read(turn.frames.stop + 6, "player1", "id")
    yield holds("the roster starts over", again == HOST.fighters[0].id)


@control(
    tier="sample",
    truth="MAME running the donor with the same joystick input, and the linker's rows",
    twin="the config gives her height the host's offset of x",
)
def joystick_play(trial: Trial) -> Iterator[Figure]:
    _name(trial, _VESPER)
    played = _spoiled() if trial.damaged else _vesper()
    yield from _as_in_donor("Vesper against herself", played, -1, 0)
    thrown, mirror = played.fights
    heard = (
        run.sounds[turn.start] for run, turn in ((played, mirror), (_donor(), _donor().fights[0]))
    )
    yield holds("she knows herself by her new id", all(_OWN_LINE in queue for queue in heard))
    yield holds("but not Bruin", _OWN_LINE not in played.sounds[thrown.start])
    yield holds(
        "Bruin holds her as her own rows say", _heights(played, thrown) == _places_in_grip()
    )


@functools.cache
def _bare_plan() -> Plan:
    return ported.whole(_VESPER, bare=True)


@control(
    tier="sample",
    truth="MAME running the donor with the same joystick input",
    twin="the build lacks her tiles",
)
def nothing_declared(trial: Trial) -> Iterator[Figure]:
    """The plugins keep no table or record format. Equal screens have equal pixels and colours."""
    _name(trial, _VESPER)
    plan = attrs.evolve(_bare_plan(), tile_edits=()) if trial.damaged else _bare_plan()
    frames = _GLIMPSE if trial.damaged else WHOLE
    played = record(ported.in_memory(plan), HOST, fights=[(_CAST, _CAST)], frames=frames)
    yield from _as_in_donor("Vesper against herself", played, 0, 0)


def _heights(played: Recorded, turn: Turn) -> set[tuple[int, int]]:
    read = played.seen.read
    held = [frame for frame in turn.beat("throw") if read(frame, "player2", "action") == _HELD]
    return {(read(frame, "player1", "hold"), read(frame, "player2", "y")) for frame in held[1:]}


def _places_in_grip() -> set[tuple[int, int]]:
    """Her heights from the donor, plus Bruin's lift for Ember, whom the config says she is like."""
    places, program = samples.truth(DONOR).symbols["places_vesper"], samples.program(DONOR)
    lift = int.from_bytes(samples.truth(HOST).id_tables["grips"].rows[1].data[2:])
    return {(at, int.from_bytes(program[places + at + 2 :][:2]) + lift) for at in (0, 4, 8)}


@control(
    tier="sample",
    truth="MAME running the donor and the untouched host",
    twin="Tock's light hit is mapped to the host's heavy one, its near twin",
)
def two_at_once(trial: Trial) -> Iterator[Figure]:
    _name(trial, _PAIR)
    fights = [(_CAST, _CAST + 1), (_CAST + 1, _CAST + 1)]
    if trial.damaged:
        game = ported.in_memory(ported.whole(_with_near_twin(_PAIR)))
        played = record(game, HOST, fights=fights[:1], frames=_SHORT)
    else:
        played = record(ported.in_memory(ported.whole(_PAIR)), HOST, turns=1, fights=fights)
    yield from _as_in_donor("Tock against Juniper", played, 0, 1)
    yield from _as_in_donor("Juniper against herself", played, 1, 2)
    yield from _as_in_host(played, range(1))


def _with_near_twin(config: str) -> str:
    light, heavy = (
        samples.truth(DONOR).symbols["hit_light"],
        samples.truth(HOST).symbols["hit_heavy"],
    )
    return config.replace("\nmap.", f'\nmap."{light:#08x}" = {heavy:#08x}\nmap.')


@control(
    tier="sample",
    truth="MAME running the donor and the untouched host",
    twin="the config gives her height the host's offset of x",
)
def in_place_of_ember(trial: Trial) -> Iterator[Figure]:
    _name(trial, _IN_PLACE)
    if trial.damaged:
        played = _spoiled()
    else:
        played = record(ported.in_memory(ported.whole(_IN_PLACE)), HOST, turns=3, fights=[(1, 1)])
    yield from _as_in_donor("Vesper against herself", played, 0, 0)
    yield from _as_in_host(played, range(_BRUIN, _BRUIN + 1))  # Ember has no part in his turn


@control(
    tier="sample",
    truth="the packing of the giant's art, and the host's blank tiles",
    twin="a fighter of ordinary size stands in for the giant",
)
def giant(trial: Trial) -> Iterator[Figure]:
    config = entry("juniper" if trial.damaged else "basalt", HOST.spare)
    _name(trial, config)
    refused, tiles = ported.planned(config), samples.truth(DONOR).tiles[BASALT.id]
    blockers = [finding for finding in refused.findings if finding.severity == "blocker"]
    yield same("stock board: blockers", [f.code for f in blockers], ["tiles_do_not_fit"])
    yield holds("stock board: nothing can be built", not refused.result.complete)
    told = re.search(
        r"([\d,]+) tiles.* ([\d,]+) are seatable.* ([\d,]+) short", blockers[0].message
    )
    needed, room, short = (int(n.replace(",", "")) for n in told.groups()) if told else (0, 0, 0)
    yield exactly("stock board: tiles needed", needed, len(tiles))
    yield share("stock board: blank tiles counted", room, total(HOST.free_tiles), floor=0.95)
    yield exactly("stock board: shortfall", short, len(tiles) - room)

    wide, art = ported.built("wide", f'board = "cps2-wide"\n{config}'), samples.graphics(DONOR)
    yield holds("bit-18 board: the set is written", wide.result.written)
    said = any(f.code == "needs_enlarged_board" for f in wide.findings)
    yield holds("it says that no emulator here runs it", said and wide.result.launch is None)
    added = load_image(ported.zip_of(wide), board="cps2-wide").dump("gfx")
    starts = range(_STOCK_TILES * TILE_SIZE, len(added), TILE_SIZE)
    high = {added[at : at + TILE_SIZE] for at in starts}
    moved = sum(art[tile * TILE_SIZE : (tile + 1) * TILE_SIZE] in high for tile in tiles)
    yield share("bit-18 board: his tiles written from 0x40000 up", moved, len(tiles))


@control(
    tier="sample",
    truth="the linker's relocations in the donor, and its symbols in both games",
    twin="the light hit is mapped to the host's heavy one, its near twin",
)
def every_relocation(trial: Trial) -> Iterator[Figure]:
    for fighter in (TOCK, VESPER, JUNIPER, BASALT):
        config = f'board = "cps2-wide"\n{entry(fighter.name, HOST.spare)}'
        _name(trial, config)
        plan = ported.whole(_with_near_twin(config) if trial.damaged else config)
        found, expected = zip(*_relocations(plan, fighter.id), strict=True)
        yield same(f"{fighter.name}: addresses as the linker has them", found, expected)


def _relocations(plan: Plan, fighter: int) -> Iterator[tuple[int | None, int | None]]:
    """What each absolute address in the fighter's bytes holds in the build, and what it should."""
    donor, host = samples.truth(DONOR), samples.truth(HOST)
    copies = [e for e in plan.edits if e.source and e.source.set == DONOR.name and "@" in e.purpose]
    place = {
        e.source.start + n: e.address + n for e in copies if e.source for n in range(len(e.data))
    }
    written = {edit.address + n: byte for edit in plan.edits for n, byte in enumerate(edit.data)}
    twins = {at: host.symbols[name] for name, at in donor.symbols.items() if name in host.functions}
    for site in donor.relocations:
        if site.relative or (piece := donor.at(site.address)) is None or piece.owner != fighter:
            continue
        at = place.get(site.address)
        found = (
            None if at is None else int.from_bytes(bytes(written[at + n] for n in range(site.size)))
        )
        yield found, place.get(site.target, twins.get(site.target, -1))


@functools.cache
def _package() -> tuple[Path, Path]:
    """Vesper's, and the set that `build` makes of the same config."""
    built, workspace = ported.zip_of(ported.built("vesper", _VESPER)), ported.workspace()
    create_package(workspace, "vesper", path := workspace.root / "vesper.json")
    return path, built


@control(
    tier="sample",
    truth="a search of both games for the package's bytes, and the set that MAME played",
    twin="the package spells out one piece of her code in place of copying it",
)
def port_package(trial: Trial) -> Iterator[Figure]:
    _name(trial, _VESPER)
    (path, built), workspace = _package(), ported.workspace()
    text = path.read_text(encoding="utf-8")
    runs = quoted.runs_in(quoted.literals(_spelled_out(text) if trial.damaged else text))
    for sample in SAMPLES:
        image = workspace.rom(sample.name).image
        regions = (image.dump("opcode"), image.dump("data"), image.dump("gfx"))
        found = set().union(*(quoted.quoted(runs, region) for region in regions))
        name = f"runs of {quoted.RUN} bytes that the {sample.name} does not hold"
        yield none_of(name, len(found), len(runs))
    games = [workspace.root / sample.name / sample.set_name for sample in SAMPLES]
    apply_package(path, games, again := workspace.root / "player" / built.name)
    yield same("files that a player rebuilds", _members(again), _members(built))


def _spelled_out(text: str) -> str:
    package, donor = json.loads(text), ported.workspace().rom(DONOR.name).program
    parts = (part for write in package["writes"] for part in write["parts"] if "copy" in part)
    part = next(p for p in parts if (p["copy"]["set"], p["copy"]["view"]) == (DONOR.name, "opcode"))
    part["new"] = donor.read(int(part.pop("copy")["start"], 16), 32, "opcode").hex()
    return json.dumps(package)


def _members(path: Path) -> list[str]:
    with zipfile.ZipFile(path) as archive:
        names = sorted(archive.namelist())
        return [f"{name} {hashlib.sha256(archive.read(name)).hexdigest()}" for name in names]


CONTROLS = [
    attract_loop,
    joystick_play,
    nothing_declared,
    two_at_once,
    in_place_of_ember,
    giant,
    every_relocation,
    port_package,
    second_engine_port,
    second_engine_hard_port,
]
