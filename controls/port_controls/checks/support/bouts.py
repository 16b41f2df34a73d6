"""Playing chosen fights in a sample game or a build of one, and comparing two such recordings."""

from collections.abc import Iterable, Mapping, Sequence

from attrs import frozen

from port.rig import probes
from port_controls import samples
from port_controls.checks.support.ported import Game
from port_controls.inputs import plays
from port_controls.samples import Sample, play
from port_controls.samples.play import Turn
from port_controls.samples.watch import Watched, object_log

WHOLE = len(Turn(0, 0).frames)
_EVERY = 7  # frames between the screens that are compared; no animation has this period
_STAGE_OFF = 0x804166, (0x12C2).to_bytes(2)  # the layer control, without the stage's layer
_DOWN = 18  # ACT_DOWN in engine.inc
_SOUND_QUEUE = 0x20
# What a fight looks like in RAM. Pointers, banks and type numbers differ by design.
_FIELDS = {"x": 4, "y": 4, "vx": 4, "vy": 4, "flip": 1, "step": 1, "timer": 2, "events": 4}
_FIGHTER_FIELDS = {"action": 2, "move": 1, "health": 2, "freeze": 1, "shots": 1}


@frozen(eq=False)
class Recorded:
    seen: Watched
    attract: tuple[Turn, ...]
    fights: tuple[Turn, ...]
    hashes: Mapping[int, str]  # of the screen
    sounds: Mapping[int, bytes]  # the sound queue, as each fight starts
    frames: int  # of each turn

    def screens(self, turn: Turn, at: Iterable[int] | None = None) -> list[str]:
        return [self.hashes[turn.start + n] for n in (_sampled(self.frames) if at is None else at)]

    def states(self, turn: Turn) -> list[tuple[int, ...]]:
        """Both fighters and the shot in flight, on every frame."""
        return [self._state(turn.start + n) for n in range(4, self.frames)]

    def without_stars(self, turn: Turn) -> list[int]:
        """Sampled frames, but for those on which only the donor's engine draws a star."""
        down = [n for n in range(self.frames) if self._action(turn.start + n) == _DOWN]
        return [n for n in _sampled(self.frames) if not down or not down[0] <= n < down[0] + 30]

    def _action(self, frame: int) -> int:
        return self.seen.read(frame, "player2", "action")

    def _state(self, frame: int) -> tuple[int, ...]:
        read, fields = self.seen.read, (_FIELDS | _FIGHTER_FIELDS).items()
        state = [read(frame, who, *field) for who in ("player1", "player2") for field in fields]
        if read(frame, "shots", "active", 1) and read(frame, "shots", "step", 1):
            state += (read(frame, "shots", *field) for field in _FIELDS.items())
        return tuple(state)


def record(
    game: Game,
    engine: Sample,
    *,
    turns: int = 0,
    fights: Sequence[tuple[int, int]] = (),
    frames: int = WHOLE,
    pictures: Iterable[int] = (),
) -> Recorded:
    """Watch `turns` of the attract loop, then pick each pair of places in the roster by joystick.

    The fights have no stage behind them, so that they can look the same in both games. Only the
    last turn may be cut to `frames`. `pictures` counts from each turn's start.
    """
    attract = samples.attract(engine, turns).turns if turns else ()
    begin = attract[-1].start + frames + 10 if attract else 20
    script = play.fights(fights, begin)
    picked = script.turns
    truth, every = samples.truth(engine), (*attract, *picked)
    ram = object_log(truth)
    hashes = probes.picture_hashes(turn.start + n for turn in every for n in _sampled(frames))
    screens = probes.pictures(turn.start + n for n in tuple(pictures) for turn in every)
    sounds = {
        turn.start: probes.memory(truth.globals["sounds"], _SOUND_QUEUE, frame=turn.start + 4)
        for turn in picked
    }
    inputs = script.probes()
    inputs += [probes.write(*_STAGE_OFF, frame=begin)] if fights else []
    last = every[-1].start + frames + 8
    run = plays.run(game.machine, [ram, hashes, screens, *sounds.values(), *inputs], frames=last)
    seen = Watched(truth, game.program, run[ram], run[screens])
    heard = {start: run[probe] for start, probe in sounds.items()}
    return Recorded(seen, attract, picked, run[hashes], heard, frames)


def _sampled(frames: int) -> range:
    return range(8, frames, _EVERY)
