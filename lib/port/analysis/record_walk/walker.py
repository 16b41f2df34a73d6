"""The interpreter of record formats."""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from port.analysis.record_walk.model import Extent, Link, Root, SpriteUse, Stop, StopReason, Walk
from port.core.address import BUS_MASK
from port.core.errors import ArgumentError
from port.games.formats import borrowed_names, is_number
from port.games.records import (
    CODE,
    FIELD_SIZES,
    TO_FIRST_TARGET,
    Condition,
    Field,
    Game,
    RecordFormat,
    Sprite,
)
from port.rom.image import Program, View

MAX_ITEMS = 4096  # in a list whose length the data gives; the hardware draws 1,024 sprites
ROOT_BUDGET = 200_000  # records and links from one root, so that one bad row spoils no other
_WHOLE = 0xFFFFFFFF


class _Number(NamedTuple):
    value: int
    address: int
    size: int


_Scope = dict[str, _Number]


class _Task(NamedTuple):
    address: int
    format: str
    view: View
    borrowed: tuple[_Number | None, ...]
    bank_word: int | None


class _Stuck(Exception):
    def __init__(self, reason: StopReason) -> None:
        self.reason = reason


def walk(program: Program, game: Game, roots: Iterable[Root]) -> Walk:
    """Everything that the game's record formats lead to from `roots`."""
    walker = Walker(program, game)
    for root in roots:
        walker.start(root)
    return walker.result()


class Walker:
    """One walk under way. Its dictionaries serve as ordered sets."""

    def __init__(
        self,
        program: Program,
        game: Game,
        *,
        sprites: bool = True,
        known: Mapping[Root, Walk] | None = None,
    ) -> None:
        self._known = None if sprites else known
        self.program, self.game, self._wants_sprites = program, game, sprites
        self.records: dict[Extent, None] = {}
        self.links: dict[Link, None] = {}
        self.sprites: dict[SpriteUse, None] = {}
        self.stops: dict[Stop, None] = {}
        self._borrows = borrowed_names(game.records)
        self._switches = {name: _switches(record) for name, record in game.records.items()}
        self._flat = {name for name, record in game.records.items() if _is_flat(record)}
        self._fields = {
            name: [
                (field, FIELD_SIZES.get(field.type), is_number(field)) for field in record.fields
            ]
            for name, record in game.records.items()
        }
        self._seen: set[_Task] = set()
        self._queue: deque[tuple[_Task, int | None]] = deque()
        self.spent = 0
        self._budget = ROOT_BUDGET + len(program.data) // 2

    def result(self) -> Walk:
        return Walk(tuple(self.records), tuple(self.links), tuple(self.sprites), tuple(self.stops))

    def view_of(self, to: str | None) -> View:
        return "opcode" if to == CODE else self.game.records[to].view if to else "data"

    def link(self, link: Link) -> bool:
        """Record a link, and say whether it can be followed."""
        self.links[link] = None
        if not self.program.holds(link.target):
            if link.to is not None:  # with no format to read, a pointer to RAM is no obstacle
                self.stops[Stop(link.target, link.to, "outside", link.operand)] = None
            return False
        if link.to == CODE and link.target % 2:
            self.stops[Stop(link.target, CODE, "odd", link.operand)] = None
        return link.to not in (None, CODE)

    def start(self, root: Root, source: int | None = None) -> None:
        if root.format not in self.game.records:
            known = ", ".join(self.game.records) or "none"
            raise ArgumentError(f"no record format is named {root.format!r}", f"Declared: {known}.")
        if self._known and (walked := self._known.get(Root(root.address, root.format, root.view))):
            self.records.update(dict.fromkeys(walked.records))
            self.links.update(dict.fromkeys(walked.links))
            return
        view = root.view or self.view_of(root.format)
        self._add(root.address, root.format, view, {}, root.bank_word, source)
        limit = min(self.spent + ROOT_BUDGET, self._budget)
        while self._queue:
            if self.spent > limit:
                self.stops[Stop(root.address, root.format, "budget", source)] = None
                self._seen.difference_update(task for task, _ in self._queue)
                self._queue.clear()
                break
            task, came_from = self._queue.popleft()
            try:
                self._visit(task)
            except _Stuck as stuck:
                self.stops[Stop(task.address, task.format, stuck.reason, came_from)] = None

    def _add(
        self, at: int, name: str, view: View, scope: _Scope, bank: int | None, source: int | None
    ) -> None:
        # The same bytes mean something else under another count or bank, so those are in the key.
        task = _Task(at, name, view, tuple(map(scope.get, self._borrows[name])), bank)
        if task not in self._seen:
            self._seen.add(task)
            self._queue.append((task, source))

    def _visit(self, task: _Task) -> None:
        """Read one record. If it cannot be read whole, nothing of it is reported."""
        record = self.game.records[task.format]
        names = self._borrows[task.format]
        scope = {name: number for name, number in zip(names, task.borrowed, strict=True) if number}
        end = task.address + record.size
        self.spent += 1
        if not self.program.holds(task.address, record.size):
            raise _Stuck("outside")
        ways: list[tuple[Field, range]] = []
        for field, size, numeric in self._fields[task.format]:
            if field.when and not _holds(field.when, scope):
                continue
            if field.unless and _holds(field.unless, scope):
                continue
            places = self._places(task, field, scope)
            # What lies before an inline record is this one's, declared or not.
            if places and (reach := places[-1] + size if size else places[0]) > end:
                end = reach
            if size and numeric:
                value = self._read(places[0], size, task.view, field.type == "s16")
                scope[field.name] = _Number(value, places[0], size)
            elif field.type in ("pointer", "offset", "inline"):
                ways.append((field, places))
        if self._wants_sprites and (sprite := record.sprite):
            attributes = _number(sprite.attributes, scope).value if sprite.attributes else 0
            tile, at, _ = _number(sprite.tile, scope)
            self._sprites(task, task.format, sprite, [(at, tile, attributes)])
        if end > task.address:
            self.records[Extent(task.address, end, task.format, task.view)] = None
        for field, places in ways:
            self._follow(task, field, places, scope)
        for cases in self._switches[task.format]:
            if cases[0].field in scope and not any(_holds(case, scope) for case in cases):
                raise _Stuck("no_case")

    def _read(self, address: int, size: int, view: View, signed: bool = False) -> int:
        at = address - self.program.base
        return int.from_bytes(self.program.view(view)[at : at + size], signed=signed)

    def _places(self, task: _Task, field: Field, scope: _Scope) -> range:
        """The address of each of a field's items."""
        first = task.address + field.at
        size = FIELD_SIZES.get(field.type) or self.game.records[field.to or ""].size
        stride = field.stride or size or 1
        if first % 2 and field.type not in ("u8", "inline"):
            raise _Stuck("odd")
        if isinstance(field.count, int):
            count = field.count + field.count_add
        elif field.count == TO_FIRST_TARGET:
            count = self._count_to_first_target(task, field, stride)
        else:
            count = _number(field.count, scope).value + field.count_add
            if not 0 <= count <= MAX_ITEMS:
                raise _Stuck("count")
        if count and not self.program.holds(first, (count - 1) * stride + size):
            raise _Stuck("outside")
        return range(first, first + count * stride, stride)

    def _count_to_first_target(self, task: _Task, field: Field, stride: int) -> int:
        first, size = task.address + field.at, FIELD_SIZES[field.type]
        nearest = BUS_MASK + 1
        for count in range(MAX_ITEMS + 1):
            at = first + count * stride
            if at + size > nearest:
                return count
            if not self.program.holds(at, size):
                raise _Stuck("outside")
            self.spent += 1
            target = self._target(task, field, at)
            if target is not None and target > first:
                nearest = min(nearest, target)
                if target < at + size:  # into the list itself
                    break
        raise _Stuck("count")

    def _target(self, task: _Task, field: Field, at: int) -> int | None:
        if field.type == "pointer":
            return self._read(at, 4, task.view) & BUS_MASK or None
        offset = self._read(at, 2, task.view, field.signed)
        return (task.address + offset) & BUS_MASK if offset else None

    def _follow(self, task: _Task, field: Field, places: range, scope: _Scope) -> None:
        self.spent += len(places)
        to, view = field.to, self.view_of(field.to)
        origin = task.address if field.type == "offset" else None
        if field.type == "inline" and to in self._flat and self._flat_list(task, to, places, scope):
            return
        for at in places:
            if field.type == "inline":
                self._add(at, to or "", task.view, scope, task.bank_word, task.address)
            elif (target := self._target(task, field, at)) is not None:
                link = Link(at, task.view, target, origin, to, view, field.signed)
                if self.link(link):
                    self._add(target, to or "", view, scope, task.bank_word, at)

    def _flat_list(self, task: _Task, name: str, places: range, scope: _Scope) -> bool:
        """Take a packed list of records that lead nowhere in one step. Most of a game is these."""
        record = self.game.records[name]
        if not places or places.step != record.size or (places.start | places.step) % 2:
            return False
        if self._wants_sprites and (sprite := record.sprite):
            ats, tiles = self._column(task, record, sprite.tile, places, scope)
            words = [0] * len(places)
            if sprite.attributes:
                words = self._column(task, record, sprite.attributes, places, scope)[1]
            self._sprites(task, name, sprite, zip(ats, tiles, words, strict=True))
        self.records[Extent(places.start, places[-1] + record.size, name, task.view)] = None
        return True

    def _column(
        self, task: _Task, record: RecordFormat, name: str, places: range, scope: _Scope
    ) -> tuple[Sequence[int], list[int]]:
        """The address and the value of one field in each record."""
        for field in record.fields:
            if field.name == name:
                size, data = FIELD_SIZES[field.type], self.program.view(task.view)
                ats = range(places.start + field.at, places.stop + field.at, places.step)
                base = self.program.base
                return ats, [int.from_bytes(data[at - base : at - base + size]) for at in ats]
        value, address, _ = _number(name, scope)
        return [address] * len(places), [value] * len(places)

    def _sprites(
        self, task: _Task, name: str, sprite: Sprite, found: Iterable[tuple[int, int, int]]
    ) -> None:
        """Each is the address of a tile number, that number, and the attributes."""
        bank, word = sprite.bank, None
        if bank is None and (word := task.bank_word) is not None:
            # Bits 13 and 14 are the stock bank. Enlarged boards take a third from bit 12 or 15.
            bank = (word >> 13 & 3) | (4 if word & 0x9000 else 0)
        for at, tile, attributes in found:
            code = (tile + sprite.bias) & 0xFFFF
            self.sprites[SpriteUse(at, task.view, code, attributes & 0xFFFF, bank, word, name)] = (
                None
            )


def _number(name: str, scope: _Scope) -> _Number:
    if name not in scope:
        raise _Stuck("no_field")
    return scope[name]


def _holds(condition: Condition, scope: _Scope) -> bool:
    value, _, size = _number(condition.field, scope)
    return value & (1 << 8 * size) - 1 & condition.mask == condition.equals


def _is_flat(record: RecordFormat) -> bool:
    return all(
        is_number(f) and not (f.when or f.unless) and f.at + FIELD_SIZES[f.type] <= record.size
        for f in record.fields
    )


def _switches(record: RecordFormat) -> list[list[Condition]]:
    """Conditions that choose by a type number, of which one must hold. A lone flag is no switch."""
    groups: dict[tuple[str, int], list[Condition]] = {}
    for field in record.fields:
        if field.when:
            groups.setdefault((field.when.field, field.when.mask), []).append(field.when)
    defaults = {(f.unless.field, f.unless.mask) for f in record.fields if f.unless}
    return [
        cases
        for key, cases in groups.items()
        if key not in defaults and (key[1] == _WHOLE or len(set(cases)) > 1)
    ]
