"""The sample games are what their sources say, and really play in stock MAME."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from port.build.sets import write_zip
from port.rig import mame
from port_controls import samples
from port_controls.control import Figure, Trial, control, holds, same, share
from port_controls.samples import DONOR, SAMPLES, Sample
from port_controls.samples.cast import Fighter
from port_controls.samples.link import source_files
from port_controls.samples.play import Script, Turn
from port_controls.samples.watch import Watched, watch

_HELD = 14  # ACT_HELD in engine.inc
Facts = dict[str, bool]


@control(
    tier="sample",
    truth="GNU as and ld, run on the sources",
    twin="the host's revised build is assembled in place of the shipped one",
)
def programs_reassemble(trial: Trial) -> Iterator[Figure]:
    for sample in SAMPLES:
        sources = source_files(sample)
        trial.uses_bytes(
            f"{sample.plugin} sources", b"".join(map(sources.__getitem__, sorted(sources)))
        )
        built = samples.assemble(sample, "revised" if trial.damaged and sample.variants else None)
        yield same(f"{sample.name} bytes reproduced", samples.program(sample), built.program)


@control(
    tier="sample",
    truth="MAME's RAM and pixels, against the paintings that the tiles were cut from",
    twin="the first fighter's palette row points at the second's colours",
)
def attract_loop(trial: Trial) -> Iterator[Figure]:
    for sample in SAMPLES:
        script = samples.attract(sample, 1 if trial.damaged else None)
        program = samples.program(sample)
        if trial.damaged:
            program = _with_row_of(program, "palettes", *DONOR.fighters[:2])
        seen = _play(trial, sample, program, script, _idle_frames)
        turns = [_shown(seen, turn, sample.fighters[turn.place]) for turn in script.turns]
        yield from _tally(sample, turns)
        following = sample.fighters[len(turns) % len(sample.fighters)]
        again = seen.read(script.frames, "player1", "id") == following.id
        yield holds(f"{sample.name} roster starts over", again)


@control(
    tier="sample",
    truth="MAME's RAM and pixels, against the linker's rows and the paintings",
    twin="the first victim's row of held places points at another fighter's",
)
def joystick_play(trial: Trial) -> Iterator[Figure]:
    for sample in SAMPLES:
        script = samples.joystick(sample, 1 if trial.damaged else None)
        program = samples.program(sample)
        if trial.damaged:
            program = _with_row_of(program, "held_places", *DONOR.fighters[1:3])
        seen = _play(trial, sample, program, script, _action_frames)
        cast = sample.fighters * 2
        yield from _tally(sample, [_played(seen, t, *cast[t.place :][:2]) for t in script.turns])


def _play(
    trial: Trial,
    sample: Sample,
    program: bytes,
    script: Script,
    frames_of: Callable[[Turn], tuple[int, ...]],
) -> Watched:
    """Boot the zip with only its own folder as the ROM path."""
    truth = samples.truth(sample)
    trial.uses_bytes(f"{sample.plugin} program", program)
    trial.uses_bytes(f"{sample.plugin} graphics", samples.graphics(sample))
    with tempfile.TemporaryDirectory(prefix="portkernel-sample-") as scratch:
        write_zip(Path(scratch, f"{sample.set_name}.zip"), samples.files_with(sample, program))
        frames = [frame for turn in script.turns for frame in frames_of(turn)]
        return watch(mame.cps2(sample.set_name, Path(scratch)), script, frames, truth, program)


def _idle_frames(turn: Turn) -> tuple[int, ...]:
    return tuple(turn.beat("idle")[4::8])


def _action_frames(turn: Turn) -> tuple[int, ...]:
    """On the select screen, with the shot in the air, and with the victim held high."""
    return turn.start - 2, turn.beat("shot")[36], turn.beat("throw")[30]


def _shown(seen: Watched, turn: Turn, fighter: Fighter) -> Facts:
    frames = _idle_frames(turn)
    return {
        "taking their turn": seen.read(frames[0], "player1", "id") == fighter.id,
        "named": seen.names(frames[0], "player1", fighter),
        "drawn pixel for pixel": all(seen.likeness(f, "player1", fighter) == 1 for f in frames),
        "animated": len({seen.picture(frame, "player1") for frame in frames}) > 1,
    }


def _played(seen: Watched, turn: Turn, fighter: Fighter, victim: Fighter) -> Facts:
    choosing, flying, lifted = _action_frames(turn)
    walk, shot = turn.beat("walk"), turn.beat("shot")
    handlers = [seen.truth.at(at) for at in seen.truth.jump_tables["object_types"].targets]
    own_types = [n for n, piece in enumerate(handlers) if piece and piece.owner == fighter.id]
    return {
        "picked": seen.read(walk[0], "player1", "id") == fighter.id
        and seen.read(walk[0], "player2", "id") == victim.id
        and seen.likeness(choosing, "player1", fighter) == 1
        and seen.names(choosing, "player2", victim),
        "walking": seen.read(walk[-1], "player1", "x") > seen.read(walk[0], "player1", "x") + 64,
        "landing their own shot": seen.read(flying, "shots", "type", 1) in own_types
        and seen.likeness(flying, "shots", fighter) == 1
        and seen.read(shot[-1], "player2", "health") < seen.read(shot[0], "player2", "health"),
        # The gauges hide a little of a giant, and the thrower much of the victim.
        "throwing by the victim's rows": _held_by_rows(seen, turn, fighter, victim)
        and seen.likeness(lifted, "player1", fighter) > 0.95
        and seen.likeness(lifted, "player2", victim) > 0.25,
    }


def _held_by_rows(seen: Watched, turn: Turn, fighter: Fighter, victim: Fighter) -> bool:
    """At every stage of the throw, the victim hangs as high as the victim's own rows say."""
    places, grips = (seen.truth.id_tables[name] for name in ("held_places", "grips"))
    record = places.rows[victim.id // 2].target or 0
    extra = int.from_bytes(grips.rows[victim.id // 2].data[2:]) if grips.owner == fighter.id else 0
    held = [f for f in turn.beat("throw") if seen.read(f, "player2", "action") == _HELD][1:]
    heights = {(seen.read(f, "player1", "hold"), seen.read(f, "player2", "y")) for f in held}
    wanted = {(at, int.from_bytes(seen.program[record + at + 2 :][:2]) + extra) for at in (0, 4, 8)}
    return heights == wanted


def _with_row_of(program: bytes, table: str, loser: Fighter, other: Fighter) -> bytes:
    """The donor with one row of a plain table copied over another."""
    rows = samples.truth(DONOR).id_tables[table].rows
    at, data = rows[loser.id // 2].address, rows[other.id // 2].data
    return program[:at] + data + program[at + len(data) :]


def _tally(sample: Sample, turns: list[Facts]) -> Iterator[Figure]:
    for fact in turns[0]:
        yield share(f"{sample.name} fighters {fact}", sum(t[fact] for t in turns), len(turns))


CONTROLS = [programs_reassemble, attract_loop, joystick_play]
