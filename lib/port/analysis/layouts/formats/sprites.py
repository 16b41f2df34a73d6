"""Recognise a sprite record by the words that its reader writes to object RAM."""

from collections import defaultdict
from collections.abc import Iterable

from port.analysis.layouts.formats.fields import name_of
from port.analysis.layouts.symbolic.branches import both
from port.analysis.layouts.symbolic.events import Drawn, Guard
from port.analysis.layouts.symbolic.values import OWN, Cell, Number, linear
from port.games.records import Sprite

_BANK_BITS, _SHAPE_BITS = 0x6000, 0xFF00


def bank_of(y: Number) -> int | None:
    return None if ~(y.zeros | y.ones) & _BANK_BITS else y.ones >> 13 & 3


def sprite_at(drawn: Iterable[tuple[Guard, Drawn]], tile: Cell, guard: Guard) -> Sprite | None:
    """None unless the tile is the field plus a constant, and the block's shape is known."""
    words = defaultdict[str, list[Number]](list)
    for other, (meaning, value, *_) in drawn:
        if both(guard, other) is not None and (meaning != "tile" or tile in value.fields):
            words[meaning].append(value)
    lines = {
        None if v.operations is None else linear(tile.size, v.operations, 2) for v in words["tile"]
    }
    if (
        (line := lines.pop()) is None
        or lines
        or (line.scale, line.signed, line.mask) != (1, False, None)
    ):
        return None
    shaping = [value for value in words["attributes"] if ~value.zeros & _SHAPE_BITS]
    shapes = {value.fields for value in shaping}
    if (
        not words["attributes"]
        or len(shapes) > 1
        or any([c.size for c in s] != [2] for s in shapes)
    ):
        return None
    attributes = shapes.pop()[0] if shapes else None

    def place(word: str) -> str | None:
        cells = {cell for value in words[word] for cell in value.fields} - {tile, attributes}
        cell = cells.pop() if len(cells) == 1 else None
        return name_of(cell) if cell and cell.scope == OWN else None

    x, y = place("x"), place("y")
    banks = set(map(bank_of, words["y"]))
    return Sprite(
        name_of(tile),
        attributes and name_of(attributes),
        line.add & 0xFFFF,
        banks.pop() if len(banks) == 1 else None,
        *((x, y) if x and y else ()),
    )
