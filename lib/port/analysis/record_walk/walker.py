"""Walk a program's data by the record formats that its game declares."""

import struct
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from port.analysis.record_walk.model import (
    RecordLink,
    RecordSpan,
    Root,
    SpriteList,
    StopReason,
    Walk,
    WalkStop,
)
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
_CODES = {1: "B", 2: "H", 4: "I"}  # of `struct`, by size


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


class _Formats:
    """A game's formats, prepared for one program, with the walks that were made from each root."""

    def __init__(self, records: Mapping[str, RecordFormat]) -> None:
        self.borrows = borrowed_names(records)
        self.switches = {name: _switches(record) for name, record in records.items()}
        self.flat = {name for name, record in records.items() if _is_flat(record)}
        self.fields = {
            name: [(f, FIELD_SIZES.get(f.type), is_number(f)) for f in record.fields]
            for name, record in records.items()
        }
        self.walks: dict[tuple[int, str, View], tuple[Walk, int]] = {}  # each with its cost


class Walker:
    """One walk under way. Its dictionaries serve as ordered sets."""

    def __init__(self, program: Program, game: Game) -> None:
        self.program, self.game = program, game
        self.records: dict[RecordSpan, None] = {}
        self.links: dict[RecordLink, None] = {}
        self.sprites: dict[SpriteList, None] = {}
        self.stops: dict[WalkStop, None] = {}
        self._formats = program.derived(tuple(game.records.items()), lambda: _Formats(game.records))
        self._seen: set[_Task] = set()
        self._queue: deque[tuple[_Task, int | None]] = deque()
        self._budget = ROOT_BUDGET + len(program.data) // 2
        self._spent = 0
        self._joined: set[Root] = set()
        self._joined_cost = 0

    def result(self) -> Walk:
        return Walk(tuple(self.records), tuple(self.links), tuple(self.sprites), tuple(self.stops))

    def view_of(self, to: str | None) -> View:
        return "opcode" if to == CODE else self.game.records[to].view if to else "data"

    def link(self, link: RecordLink) -> bool:
        """Record a link, and say whether it can be followed."""
        self.links[link] = None
        if not self.program.holds(link.target):
            if link.to is not None:  # with no format to read, a pointer to RAM is no obstacle
                self.stops[WalkStop(link.target, link.to, "outside", link.operand)] = None
            return False
        if link.to == CODE and link.target % 2:
            self.stops[WalkStop(link.target, CODE, "odd", link.operand)] = None
        return link.to not in (None, CODE)

    def start(self, root: Root, source: int | None = None) -> None:
        if root.format not in self.game.records:
            known = ", ".join(self.game.records) or "none"
            raise ArgumentError(f"no record format is named {root.format!r}", f"Declared: {known}.")
        if root not in self._joined and not self._join(root):
            self._walk_from(root, source)

    def _join(self, root: Root) -> bool:
        """Add the root's own walk, which is made once for a program, unless that one stops.

        Roots that share records each walk them, so past the budget they are walked together.
        """
        if self._joined_cost > self._budget:
            return False
        key = root.address, root.format, root.view or self.view_of(root.format)
        if key not in self._formats.walks:
            alone = Walker(self.program, self.game)
            alone._walk_from(Root(*key), None)
            self._formats.walks[key] = alone.result(), alone._spent
        walk, cost = self._formats.walks[key]
        self._joined_cost += cost
        if walk.stops:
            return False
        self._joined.add(root)
        self.records.update(dict.fromkeys(walk.records))
        self.links.update(dict.fromkeys(walk.links))
        for one in walk.sprite_lists:
            takes_bank = one.fixed_bank is None and root.bank_word is not None
            self.sprites[one._replace(bank_word=root.bank_word) if takes_bank else one] = None
        return True

    def _walk_from(self, root: Root, source: int | None) -> None:
        view = root.view or self.view_of(root.format)
        self._add(root.address, root.format, view, {}, root.bank_word, source)
        limit = min(self._spent + ROOT_BUDGET, self._budget)
        while self._queue:
            if self._spent > limit:
                self.stops[WalkStop(root.address, root.format, "budget", source)] = None
                self._seen.difference_update(task for task, _ in self._queue)
                self._queue.clear()
                break
            task, came_from = self._queue.popleft()
            try:
                self._visit(task)
            except _Stuck as stuck:
                self.stops[WalkStop(task.address, task.format, stuck.reason, came_from)] = None

    def _add(
        self, at: int, name: str, view: View, scope: _Scope, bank: int | None, source: int | None
    ) -> None:
        # The same bytes mean something else under another count or bank, so those are in the key.
        task = _Task(at, name, view, tuple(map(scope.get, self._formats.borrows[name])), bank)
        if task not in self._seen:
            self._seen.add(task)
            self._queue.append((task, source))

    def _visit(self, task: _Task) -> None:
        """Read one record. If it cannot be read whole, nothing of it is reported."""
        record = self.game.records[task.format]
        names = self._formats.borrows[task.format]
        scope = {name: number for name, number in zip(names, task.borrowed, strict=True) if number}
        end = task.address + record.size
        self._spent += 1
        if not self.program.holds(task.address, record.size):
            raise _Stuck("outside")
        ways: list[tuple[Field, range]] = []
        for field, size, numeric in self._formats.fields[task.format]:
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
        if sprite := record.sprite:
            attributes = _number(sprite.attributes, scope).value if sprite.attributes else 0
            tile, at, _ = _number(sprite.tile, scope)
            self._sprites(task, task.format, sprite, (at,), [tile], [attributes])
        if end > task.address:
            self.records[RecordSpan(task.address, end, task.format, task.view)] = None
        for field, places in ways:
            self._follow(task, field, places, scope)
        for cases in self._formats.switches[task.format]:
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
            self._spent += 1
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
        self._spent += len(places)
        to, view = field.to, self.view_of(field.to)
        origin = task.address if field.type == "offset" else None
        if (
            field.type == "inline"
            and to in self._formats.flat
            and self._flat_list(task, to, places, scope)
        ):
            return
        for at in places:
            if field.type == "inline":
                self._add(at, to or "", task.view, scope, task.bank_word, task.address)
            elif (target := self._target(task, field, at)) is not None:
                link = RecordLink(at, task.view, target, origin, to, view, field.signed)
                if self.link(link):
                    self._add(target, to or "", view, scope, task.bank_word, at)

    def _flat_list(self, task: _Task, name: str, places: range, scope: _Scope) -> bool:
        """Take a packed list of records that lead nowhere in one step. Most of a game is these."""
        record = self.game.records[name]
        if not places or places.step != record.size or (places.start | places.step) % 2:
            return False
        if sprite := record.sprite:
            ats, tiles = self._column(task, record, sprite.tile, places, scope)
            words = [0] * len(places)
            if sprite.attributes:
                words = self._column(task, record, sprite.attributes, places, scope)[1]
            self._sprites(task, name, sprite, ats, tiles, words)
        self.records[RecordSpan(places.start, places[-1] + record.size, name, task.view)] = None
        return True

    def _column(
        self, task: _Task, record: RecordFormat, name: str, places: range, scope: _Scope
    ) -> tuple[Sequence[int], list[int]]:
        """The address and the value of one field in each record."""
        for field in record.fields:
            if field.name == name:
                size, start = FIELD_SIZES[field.type], places.start - self.program.base
                packed = self.program.view(task.view)[start : start + len(places) * record.size]
                layout = f"{field.at}x{_CODES[size]}{record.size - field.at - size}x"
                ats = range(places.start + field.at, places.stop + field.at, places.step)
                return ats, list(struct.unpack(">" + layout * len(places), packed))
        value, address, _ = _number(name, scope)
        return (address,) * len(places), [value] * len(places)

    def _sprites(
        self,
        task: _Task,
        name: str,
        sprite: Sprite,
        addresses: Sequence[int],
        tiles: list[int],
        attributes: list[int],
    ) -> None:
        codes = tuple([(tile + sprite.bias) & 0xFFFF for tile in tiles])
        words = tuple([word & 0xFFFF for word in attributes])
        bank_word = task.bank_word if sprite.bank is None else None
        found = SpriteList(addresses, task.view, codes, words, sprite.bank, bank_word, name)
        self.sprites[found] = None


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
