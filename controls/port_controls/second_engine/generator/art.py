"""Sprite lists, and the tiles that they draw."""

from collections import defaultdict

from attrs import field, frozen

from port_controls.second_engine.generator.chance import Stream
from port_controls.second_engine.generator.design import SHEET_TILES, Design

_ROW = 16  # tiles across the sheet
_FIRST_PORTRAIT = 0x15000


@frozen
class Sprite:
    tile: int
    attributes: int

    @property
    def code(self) -> int:
        return self.tile & 0xFFFF


@frozen
class SpriteList:
    label: str
    mixed: bool  # each sprite has its own attributes
    places: str  # the label of its coordinates
    sprites: tuple[Sprite, ...]


@frozen
class Places:
    """Coordinates, which lists of several fighters may share."""

    label: str
    words: tuple[int, ...]
    users: set[str] = field(factory=set)


class Sheet:
    """Hands out blocks of tiles, in rows two tiles high."""

    def __init__(self, first: int, *, wraps: bool = False) -> None:
        self._wraps = wraps  # when it is full, later pictures share the tiles of earlier ones
        self.first = first
        self.used: list[int] = []  # counted from the first
        self._next = 0

    def take(self, across: int, down: int) -> int:
        if self._next % _ROW + across > _ROW:
            self._next += 2 * _ROW - self._next % _ROW
        if self._wraps and self._next >= SHEET_TILES - 0x120:
            self._next = 0
        corner = self._next
        self.used += (corner + x + _ROW * y for x in range(across) for y in range(down))
        self._next += across
        if self._next % _ROW == 0:
            self._next += _ROW
        return self.first + corner


class Art:
    """Filled in as the program's template asks for pictures."""

    def __init__(self, game: Design) -> None:
        self._game = game
        self._pictures: defaultdict[str, list[str]] = defaultdict(list)
        self.places: dict[tuple[int, ...], Places] = {}
        self.made: list[SpriteList] = []
        self.sheets: dict[str, Sheet] = {}  # by a fighter's name, or "NAME portrait"

    def new_picture(self, name: str) -> str:
        labels = self._pictures[name]
        labels.append(f"{name}_pic{len(labels)}")
        return labels[-1]

    def lists(self, name: str) -> list[SpriteList]:
        r = self._game.stream(name, "pics")
        sheet = self.sheets[name] = Sheet(self._game.first_tiles[name], wraps=self._game.growth > 1)
        return [self._list(name, label, r, sheet) for label in self._pictures[name]]

    def portrait(self, name: str) -> SpriteList:
        first = _FIRST_PORTRAIT + 0x80 * self._game.names.index(name)
        sheet = self.sheets[f"{name} portrait"] = Sheet(first)
        return self._list(name, f"{name}_portrait", self._game.stream(name, "face"), sheet)

    def _list(self, name: str, label: str, r: Stream, sheet: Sheet) -> SpriteList:
        def size() -> tuple[int, int]:
            return r.randrange(1, 4), r.randrange(1, 3)

        count, mixed, usual, sprites = r.randrange(2, 7), r.random() < 0.6, size(), []
        for _ in range(count):
            across, down = size() if mixed else usual
            flip, palette = r.choice([0, 0, 0x20]), r.randrange(2)
            attributes = (down - 1) << 12 | (across - 1) << 8 | flip | palette
            sprites.append(Sprite(sheet.take(across, down), attributes))
        if r.random() < 0.4:
            r = self._game.stream("xy", count, r.randrange(6))  # one of a few common shapes
        words = tuple(8 * r.randrange(low, 3) for _ in range(count) for low in (-5, -6))
        places = self.places.setdefault(words, Places(f"xy{len(self.places)}", words))
        places.users.add(name)
        self.made.append(SpriteList(label, mixed, places.label, tuple(sprites)))
        return self.made[-1]
