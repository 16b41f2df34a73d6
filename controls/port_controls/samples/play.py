"""What the sample games do when: the attract loop's timetable, and a joystick script."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from attrs import frozen

from port.rig.probes import Probe, hold
from port_controls.samples.cast import Sample

PAD_BITS = {"Right": 0, "Left": 1, "Down": 2, "Up": 3, "Button 1": 4, "Button 2": 5, "Button 3": 6}

# Player 1's turn: the beat, how many frames, and what is held. The attract loop replays it too.
ROUTINE: tuple[tuple[str, int, tuple[str, ...]], ...] = (
    ("entrance", 44, ()),
    ("idle", 26, ()),
    ("shot", 3, ("Down",)),
    ("shot", 3, ("Right",)),
    ("shot", 3, ("Button 2",)),
    ("shot", 101, ()),
    ("walk", 100, ("Right",)),
    ("jab", 3, ("Button 1",)),
    ("jab", 37, ()),
    ("close_in", 20, ("Right",)),
    ("throw", 3, ("Button 3",)),
    ("throw", 87, ()),
    ("trick", 3, ("Up",)),
    ("trick", 47, ()),
    ("retreat", 20, ("Left",)),
)
_ROUTINE_FRAMES = sum(frames for _, frames, _ in ROUTINE)
_BOOT_FRAMES = 5


@frozen
class Turn:
    """Player 1 goes through the routine. Frames are counted as `port.rig.mame.run` counts them."""

    place: int  # in the roster
    start: int

    @property
    def frames(self) -> range:
        return range(self.start, self.start + _ROUTINE_FRAMES)

    def beat(self, name: str) -> range:
        """The frames of one beat of `ROUTINE`."""
        names = [beat for beat, frames, _ in ROUTINE for _ in range(frames)]
        first = self.start + names.index(name)
        return range(first, first + names.count(name))


@frozen
class Script:
    turns: tuple[Turn, ...]
    frames: int  # how long to run
    holds: Mapping[str, tuple[int, ...]]  # MAME's name for an input, and when it is held

    def probes(self) -> list[Probe[None]]:
        return [hold(button, frames) for button, frames in self.holds.items()]


def attract(sample: Sample, roster_size: int | None = None) -> Script:
    """No input: each fighter meets a rival. It runs on until the roster has started over."""
    period = _ROUTINE_FRAMES + 2  # a frame to notice the end, and one to set up the next turn
    places = range(roster_size or len(sample.fighters))
    turns = tuple(Turn(place, _BOOT_FRAMES + place * period) for place in places)
    return Script(turns, turns[-1].frames.stop + 20, {})


def joystick(sample: Sample, roster_size: int | None = None) -> Script:
    """Pick each fighter in turn against the next in the roster, so each throws and is thrown."""
    return fights((place, place + 1) for place in range(roster_size or len(sample.fighters)))


def fights(pairs: Iterable[tuple[int, int]], start: int = 20) -> Script:
    """Pick each pair of places in the roster. The cursors only go right, so neither may fall."""
    holds: dict[str, list[int]] = defaultdict(list)
    now = start

    def press(buttons: Iterable[str], frames: int = 3, then_wait: int = 5) -> None:
        nonlocal now
        for button in buttons:
            holds[button] += range(now, now + frames)
        now += frames + then_wait

    turns, cursors = [], (0, 0)
    for places in pairs:
        press(["1 Player Start"])
        steps = [place - cursor for place, cursor in zip(places, cursors, strict=True)]
        for step in range(max(steps)):
            press(f"P{player} Right" for player, n in enumerate(steps, 1) if step < n)
        press(["P1 Button 1"], then_wait=0)
        turns.append(Turn(places[0], now))
        for _, frames, held in ROUTINE:
            press((f"P1 {button}" for button in held), frames, 0)
        cursors = places
    return Script(tuple(turns), now, {button: tuple(when) for button, when in holds.items()})
