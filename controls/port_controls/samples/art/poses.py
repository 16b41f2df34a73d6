"""The skeleton that all fighters share, and its animations."""

from typing import NamedTuple

from attrs import frozen

from port_controls.samples.art.canvas import Point

# A frame's cue tells the code that the move happens now, or is over. With the zero byte before
# it, either makes the frame's third long look like an address among the animations.
CUE_ACT, CUE_END = 0x12, 0x14
JAB_BOX, SHOT_BOX = 8, 16


class Pose(NamedTuple):
    hip: Point
    chest: Point
    head: Point
    near_elbow: Point
    near_hand: Point
    far_elbow: Point
    far_hand: Point
    near_knee: Point
    near_foot: Point
    far_knee: Point
    far_foot: Point

    def towards(self, other: "Pose", step: int, steps: int) -> "Pose":
        return Pose._make(
            (x + (x2 - x) * step // steps, y + (y2 - y) * step // steps)
            for (x, y), (x2, y2) in zip(self, other, strict=True)
        )

    def lean(self, dx: int, dy: int) -> "Pose":
        """Move everything above the knees."""
        return Pose._make([*((x + dx, y + dy) for x, y in self[:7]), *self[7:]])

    def arms(self, *points: Point) -> "Pose":
        return Pose._make([*self[:3], *points, *self[7:]])

    def legs(self, *points: Point) -> "Pose":
        return Pose._make([*self[:7], *points])


@frozen
class Key:
    """A key frame."""

    subject: Pose | int  # or the number of a picture that has no skeleton
    frames: int
    cue: int = 0
    damage: int = 0
    hold: int = 0  # which of the victim's four places, during a throw
    box: int = 0


@frozen
class Animation:
    name: str
    keys: tuple[Key, ...]
    loops: bool = False


def _loop(name: str, frames: int, *subjects: Pose | int) -> Animation:
    return Animation(name, tuple(Key(subject, frames) for subject in subjects), loops=True)


def _once(name: str, *keys: Key) -> Animation:
    return Animation(name, (*keys, Key(keys[-1].subject, 1, CUE_END)))


_GUARD = Pose(
    *((0, 33), (2, 49), (4, 70)),
    *((-5, 40), (8, 43), (15, 44), (22, 54)),
    *((-7, 19), (-14, 5), (11, 20), (12, 5)),
)
_CROUCH = _GUARD.lean(-1, -7).legs((-5, 15), (-15, 5), (15, 17), (12, 5))
_LUNGE = _GUARD.lean(7, -4).legs((-4, 16), (-17, 5), (20, 19), (19, 5))
_WALK = (
    _GUARD.lean(1, -1).legs((9, 20), (15, 5), (-5, 19), (-15, 6)),
    _GUARD.lean(1, 0).legs((6, 19), (5, 5), (2, 20), (-9, 11)),
    _GUARD.lean(1, 2).legs((0, 19), (-5, 5), (11, 24), (4, 11)),
    _GUARD.lean(1, -1).legs((-5, 19), (-15, 6), (9, 20), (15, 5)),
    _GUARD.lean(1, 0).legs((2, 20), (-9, 11), (6, 19), (5, 5)),
    _GUARD.lean(1, 2).legs((11, 24), (4, 11), (0, 19), (-5, 5)),
)
_CHEER = _GUARD.lean(0, 1).arms((-13, 42), (-6, 35), (20, 61), (25, 76))
_WIND_UP = _CROUCH.lean(-4, 0).arms((-17, 36), (-18, 27), (-2, 33), (-11, 31))
_PUSH = _LUNGE.arms((20, 42), (33, 44), (23, 48), (35, 54))
_LIFT = _GUARD.lean(-2, 1).arms((15, 54), (24, 66), (19, 58), (27, 72))
_TUCK = _GUARD.legs((10, 28), (-1, 18), (16, 33), (9, 20))
_REEL = Pose(
    *((-2, 32), (-8, 47), (-15, 66)),
    *((-2, 40), (10, 42), (6, 51), (16, 57)),
    *((-6, 18), (-14, 5), (9, 21), (15, 7)),
)
_LIMP = _REEL.arms((-14, 36), (-15, 25), (3, 38), (7, 28)).legs((0, 18), (-4, 5), (8, 20), (5, 7))
_TUMBLE = Pose(
    *((6, 22), (-10, 28), (-29, 36)),
    *((-6, 40), (3, 48), (-2, 36), (10, 42)),
    *((18, 30), (30, 24), (20, 20), (33, 13)),
)
_FLAT = Pose(
    *((7, 10), (-10, 11), (-31, 14)),
    *((-3, 6), (8, 5), (-6, 20), (4, 24)),
    *((20, 15), (33, 6), (22, 9), (38, 6)),
)

# The groups of a fighter's animation list. Both games number them alike.
FIGHTER_GROUPS: tuple[tuple[Animation, ...], ...] = (
    (
        _loop("idle", 6, _GUARD, _GUARD.lean(0, -1), _GUARD.lean(1, -3), _GUARD.lean(1, -2)),
        _loop("walk", 6, *_WALK),
        _loop("back", 7, *reversed(_WALK)),
        _once(
            "pose",
            Key(_CROUCH, 8),
            Key(_CHEER, 9, CUE_ACT),
            Key(_CHEER.lean(0, -2), 9),
            Key(_CHEER, 8),
            Key(_GUARD, 4),
        ),
    ),
    (
        _once(
            "jab",
            Key(_GUARD.lean(-2, -2), 4),
            Key(_LUNGE.arms((0, 37), (11, 42), (26, 50), (41, 53)), 6, damage=8, box=JAB_BOX),
            Key(_LUNGE, 6),
        ),
        _once(
            "cast",
            Key(_CROUCH, 6),
            Key(_WIND_UP, 8),
            Key(_PUSH, 9, CUE_ACT),
            Key(_PUSH.lean(-2, 0), 9),
            Key(_LUNGE, 6),
        ),
        _once(
            "throw",
            Key(_PUSH.lean(-4, -2), 9),
            Key(_CROUCH.arms((12, 38), (24, 44), (17, 44), (28, 52)), 9, hold=1),
            Key(_LIFT, 12, hold=2),
            Key(_LUNGE.arms((22, 52), (33, 61), (25, 55), (36, 68)), 9, CUE_ACT, 24, hold=3),
            Key(_LUNGE, 9),
        ),
        _loop("trick", 6, _TUCK, _TUCK.lean(2, -2).arms((-13, 46), (-22, 53), (19, 51), (29, 58))),
        # Nobody plays this one: real lists hold more than the code asks for.
        _once("taunt", Key(_GUARD.arms((-13, 42), (-6, 35), (19, 46), (31, 50)), 20)),
    ),
    (
        _once("hit", Key(_REEL, 8), Key(_REEL.towards(_GUARD, 1, 2), 6)),
        _loop("held", 8, _LIMP, _LIMP.legs((3, 19), (2, 5), (5, 19), (-2, 7))),
        _once("fly", Key(_REEL.towards(_TUMBLE, 1, 2), 8), Key(_TUMBLE, 8)),
        _once("down", Key(_TUMBLE.towards(_FLAT, 2, 3), 6), Key(_FLAT, 8)),
    ),
    (
        Animation("shot", tuple(Key(n, 3, damage=16, box=SHOT_BOX) for n in range(4)), loops=True),
        _once("burst", Key(4, 4), Key(5, 4), Key(6, 4)),
    ),
)

EFFECT_GROUPS: tuple[tuple[Animation, ...], ...] = (
    tuple(
        _once(name, *(Key(3 * index + n, frames) for n in range(3)))
        for index, (name, frames) in enumerate((("spark", 3), ("dust", 5), ("star", 7)))
    ),
)
SHADOW = 9  # the picture after the effects'

HURT = frozenset(key.subject for animation in FIGHTER_GROUPS[2] for key in animation.keys)
