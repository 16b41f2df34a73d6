"""Cutting pictures into multi-tile blocks, and packing those onto a sheet 16 tiles wide."""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
from attrs import define, evolve, field, frozen

from port_controls.samples.art import figures
from port_controls.samples.art.canvas import CLEAR, Canvas, Pens
from port_controls.samples.art.looks import LOOKS
from port_controls.samples.art.poses import (
    EFFECT_GROUPS,
    FIGHTER_GROUPS,
    HURT,
    SHADOW,
    Animation,
    Key,
    Pose,
)
from port_controls.samples.cast import Fighter

EFFECTS_TILE = 0x0100


@frozen(eq=False)
class Block:
    """One hardware sprite. `x` and `y` run right and down from the object's position."""

    x: int
    y: int
    tile: int
    pens: Pens  # [row, column, y, x]

    @property
    def attributes(self) -> int:
        rows, columns = self.pens.shape[:2]
        return int((rows - 1) << 12 | (columns - 1) << 8)

    @property
    def tiles(self) -> list[int]:
        rows, columns = self.pens.shape[:2]
        return [self.tile + 16 * row + column for row in range(rows) for column in range(columns)]


@frozen(eq=False)
class Sheet:
    groups: Sequence[Sequence[Animation]]
    paintings: dict[Pose | int, Canvas]  # by the subject of a key
    pictures: dict[Pose | int, list[Block]]  # the same, cut up

    @property
    def blocks(self) -> list[Block]:
        return [block for picture in self.pictures.values() for block in picture]

    @property
    def tiles(self) -> list[int]:
        return [tile for block in self.blocks for tile in block.tiles]


@cache
def fighter_sheet(fighter: Fighter) -> Sheet:
    look = LOOKS[fighter.name]
    groups = [[_smoothed(one, look.smoothness) for one in group] for group in FIGHTER_GROUPS]
    paintings: dict[Pose | int, Canvas] = {}
    for animation in (animation for group in groups for animation in group):
        hurt = animation.keys[0].subject in HURT
        for subject in (key.subject for key in animation.keys):
            if subject not in paintings:
                paintings[subject] = (
                    figures.shot(look, subject)
                    if isinstance(subject, int)
                    else figures.fighter(look, subject, hurt=hurt)
                )
    return _packed(groups, paintings, fighter.first_tile)


@cache
def effects_sheet() -> Sheet:
    return _packed(EFFECT_GROUPS, {n: figures.effect(n) for n in range(SHADOW + 1)}, EFFECTS_TILE)


def _packed(
    groups: Sequence[Sequence[Animation]], paintings: dict[Pose | int, Canvas], first_tile: int
) -> Sheet:
    shelves = _Shelves(first_tile)
    return Sheet(groups, paintings, {key: shelves.cut(one) for key, one in paintings.items()})


def _smoothed(animation: Animation, smoothness: int) -> Animation:
    """Split each key into in-betweens that last as long in all."""

    def split(key: Key, following: Key) -> Iterator[Key]:
        if isinstance(key.subject, int) or isinstance(following.subject, int):
            yield key
            return
        steps = min(smoothness, key.frames)
        for step in range(steps):
            yield evolve(
                key,
                subject=key.subject.towards(following.subject, step, steps),
                frames=(key.frames + step) // steps,
                cue=0 if step else key.cue,
            )

    keys = animation.keys
    pairs = zip(keys, (*keys[1:], keys[0 if animation.loops else -1]), strict=True)
    return evolve(animation, keys=tuple(part for pair in pairs for part in split(*pair)))


@define
class _Shelves:
    """First-fit packing, so that no block crosses column 15."""

    next_row: int  # the first tile of the first empty row
    open: list[tuple[int, int]] = field(factory=list)  # height and first empty tile of each shelf

    def cut(self, canvas: Canvas) -> list[Block]:
        """Slice a picture into bands of up to two tiles, each no wider than its paint."""
        painted = canvas.pens != CLEAR
        first, last = np.flatnonzero(painted.any(axis=1))[[0, -1]].tolist()
        blocks = []
        for top in range(first, last + 1, 32):
            used = np.flatnonzero(painted[top : top + 32].any(axis=0))
            left, right = used[[0, -1]].tolist()
            rows, columns = min((last - top) // 16 + 1, 2), (right - left) // 16 + 1
            band = np.full((16 * rows, 16 * columns), CLEAR, np.uint8)
            paint = canvas.pens[top : top + 16 * rows, left : right + 1]
            band[: paint.shape[0], : paint.shape[1]] = paint
            pens = band.reshape(rows, 16, columns, 16).swapaxes(1, 2)
            x, y = left - canvas.origin[0], top - canvas.origin[1]
            blocks.append(Block(x, y, self._place(rows, columns), pens))
        return blocks

    def _place(self, rows: int, columns: int) -> int:
        for shelf in self.open:
            if shelf[0] == rows and shelf[1] % 16 + columns <= 16:
                self.open.remove(shelf)
                tile = shelf[1]
                break
        else:
            tile = self.next_row
            self.next_row += 16 * rows
        if (tile + columns) % 16:
            self.open.append((rows, tile + columns))
        return tile
