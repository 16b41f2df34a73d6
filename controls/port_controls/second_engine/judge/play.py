"""Fights in stock MAME, compared tick by tick: the state in RAM by name, and the pictures."""

import struct
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from attrs import frozen

from port.core.ranges import Range
from port.rig import mame
from port.rig.probes import Probe
from port_controls.inputs import plays
from port_controls.second_engine.generator.cast import TICKS
from port_controls.second_engine.generator.ram import (
    CURSOR_ID,
    PLAYER_SIZE,
    POINTERS,
    SHOT_SIZE,
    SHOTS,
    Ram,
    size_of,
)

_HEAD = struct.Struct("<HHq")
_MAY_DIFFER = {*POINTERS, "id", "voice", "bank", "type"}
_GLOBALS = ("rng", "sndsum", "shake", *(f"v{k}" for k in range(8)))
_FRAMES_A_ROUND = TICKS + 15  # with the portrait, and a few frames of lag


@frozen
class Round:
    first: int  # the players' ids
    second: int
    picture_every: int


@frozen
class Tick:
    picture: int  # its hash, or 0 if none was taken
    state: bytes


@frozen
class Log:
    rounds: Sequence[Round]
    names: Sequence[str]  # of each byte of a state
    ticks: dict[tuple[int, int], Tick]  # by round and tick


@frozen
class Comparison:
    ticks: int
    same_states: int
    pictures: int
    same_pictures: int
    faults: tuple[str, ...]  # the first of each round


def record(
    set_name: str,
    archive: Path,
    ram: Ram,
    rounds: Sequence[Round],
    *,
    picks: bool,
    ignored: Collection[str] = (),
) -> Log:
    """With `picks` the fighters are chosen by the cursors. `ignored` fields are not logged."""
    regions = [
        Range(ram.address("p1"), ram.address("p1") + 2 * PLAYER_SIZE),
        Range(ram.address("pool"), ram.address("pool") + SHOTS * SHOT_SIZE),
        *(Range(ram.address(name), ram.address(name) + 2) for name in _GLOBALS),
    ]
    watch = Probe(_script(ram, rounds, regions, picks=picks), Path.read_bytes)
    frames = len(rounds) * _FRAMES_A_ROUND
    raw = plays.run(mame.cps2(set_name, archive), [watch], frames=frames)[watch]
    logged = [at for region in regions for at in range(region.start, region.end)]
    index_of = {address: _HEAD.size + k for k, address in enumerate(logged)}
    watched = [(name, index_of[address]) for name, address in _watched(ram, ignored)]
    ticks = {}
    for start in range(0, len(raw), _HEAD.size + len(logged)):
        round, tick, picture = _HEAD.unpack_from(raw, start)
        ticks[round, tick] = Tick(picture, bytes([raw[start + k] for _, k in watched]))
    return Log(rounds, [name for name, _ in watched], ticks)


def compare(want: Log, got: Log) -> Comparison:
    """`want` is of a game as it was generated, so it has every tick."""
    ticks = same_states = pictures = same_pictures = 0
    faults: dict[int, str] = {}
    for number, round in enumerate(got.rounds):
        for tick in range(1, TICKS):
            right, seen = want.ticks[number, tick], got.ticks.get((number, tick))
            ticks += 1
            pictures += bool(right.picture)
            if seen:
                same_states += seen.state == right.state
                same_pictures += bool(right.picture) and seen.picture == right.picture
            if seen != right and number not in faults:
                place = f"{round.first:#04x} against {round.second:#04x}, tick {tick}"
                faults[number] = f"{place}: {_difference(want.names, right, seen)}"
    return Comparison(ticks, same_states, pictures, same_pictures, tuple(faults.values()))


def _difference(names: Sequence[str], right: Tick, seen: Tick | None) -> str:
    if seen is None:
        return "crashed or hung"
    bytes_ = zip(names, right.state, seen.state, strict=True)
    differing = list(dict.fromkeys(name for name, ours, theirs in bytes_ if ours != theirs))
    return f"differs in {', '.join(differing[:4]) or 'the picture'}"


def _watched(ram: Ram, ignored: Collection[str]) -> Iterator[tuple[str, int]]:
    """The name and address of each byte that must be equal in both games."""
    objects = [(name, ram.address(name), PLAYER_SIZE) for name in ("p1", "p2")]
    objects += [(f"shot{k}", ram.address("pool") + k * SHOT_SIZE, SHOT_SIZE) for k in range(SHOTS)]
    for who, base, size in objects:
        for name, offset in ram.fields.items():
            if name not in _MAY_DIFFER and name not in ignored and offset < size:
                yield from ((f"{who}.{name}", base + offset + k) for k in range(size_of(name)))
    for name in _GLOBALS:
        yield from ((name, ram.address(name) + k) for k in range(2))


def _script(ram: Ram, rounds: Sequence[Round], regions: Sequence[Range], *, picks: bool) -> str:
    game = {name: ram.address(name) for name in ("mode", "tick", "round")}
    holder, offset = ("select", CURSOR_ID) if picks else ("p", ram.fields["id"])
    game |= {f"id{n}": ram.address(f"{holder}{n}") + offset for n in (1, 2)}
    tables = {
        "game": (f"{name}={address}" for name, address in game.items()),
        "rounds": (
            f"{{first={r.first},second={r.second},picture_every={r.picture_every}}}" for r in rounds
        ),
        "regions": (f"{{{region.start},{region.end}}}" for region in regions),
    }
    defined = "".join(f"local {name} = {{{','.join(items)}}}\n" for name, items in tables.items())
    return defined + Path(__file__).with_name("watch.lua").read_text(encoding="utf-8")
