"""Walk a program's data by the record formats that its game declares."""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from itertools import repeat

from port.analysis.record_walk.formats import (
    PreparedField,
    PreparedFormat,
    Test,
    column_reader,
    passes,
    prepare,
    view_of,
)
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
from port.games.records import (
    CODE,
    TO_FIRST_TARGET,
    Field,
    Game,
    Sprite,
)
from port.m68k.decode import signed
from port.rom.image import Program, View

MAX_ITEMS = 4096  # in a list whose length the data gives; the hardware draws 1,024 sprites
ROOT_BUDGET = 200_000  # records and links from one root, so that one bad row spoils no other

# Plain tuples, since a game has a hundred thousand records.
_Number = tuple[int, int, int]  # a field's value, address and size
_Scope = dict[str, _Number]
# A record's address, format and view, the numbers that it borrows, and the bank word.
_Task = tuple[int, PreparedFormat, View, tuple[_Number | None, ...], int | None]
_RootWalks = dict[tuple[int, str, View], tuple[Walk, int]]  # each with its cost
_new = tuple.__new__  # a third of the time of a named tuple's own constructor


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

    def __init__(self, program: Program, game: Game) -> None:
        self.program, self.game = program, game
        self.records: dict[RecordSpan, None] = {}
        self.links: dict[RecordLink, None] = {}
        self.sprites: dict[SpriteList, None] = {}
        self.stops: dict[WalkStop, None] = {}
        self._formats, self._walks = program.derived(
            tuple(game.records.items()), lambda: (prepare(game.records), _RootWalks())
        )
        self._views = {"data": program.data, "opcode": program.opcodes}
        self._base, self._in_program = program.base, program.holds
        self._seen: set[_Task] = set()
        self._queue: deque[tuple[_Task, int | None]] = deque()
        self._budget = ROOT_BUDGET + len(program.data) // 2
        self._spent = 0
        self._joined: set[Root] = set()
        self._joined_cost = 0

    def result(self) -> Walk:
        return Walk(tuple(self.records), tuple(self.links), tuple(self.sprites), tuple(self.stops))

    def view_of(self, to: str | None) -> View:
        return view_of(self.game.records, to)

    def link(self, link: RecordLink) -> bool:
        """Record a link, and say whether it can be followed."""
        self.links[link] = None
        operand, _, target, _, to, _, _ = link
        if not self._in_program(target):
            if to is not None:  # with no format to read, a pointer to RAM is no obstacle
                self.stops[WalkStop(target, to, "outside", operand)] = None
            return False
        if to == CODE and target % 2:
            self.stops[WalkStop(target, CODE, "odd", operand)] = None
        return to not in (None, CODE)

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
        if key not in self._walks:
            alone = Walker(self.program, self.game)
            alone._walk_from(Root(*key), None)
            self._walks[key] = alone.result(), alone._spent
        walk, cost = self._walks[key]
        self._joined_cost += cost
        if walk.stops:
            return False
        self._joined.add(root)
        self.records.update(dict.fromkeys(walk.records))
        self.links.update(dict.fromkeys(walk.links))
        for one in walk.sprite_lists:
            if one.fixed_bank is None and root.bank_word is not None:
                self.sprites[_new(SpriteList, (*one[:5], root.bank_word, one.format))] = None
            else:
                self.sprites[one] = None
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
                self.stops[WalkStop(task[0], task[1].name, stuck.reason, came_from)] = None

    def _add(
        self, at: int, name: str, view: View, scope: _Scope, bank: int | None, source: int | None
    ) -> None:
        # The same bytes mean something else under another count or bank, so those are in the key.
        form = self._formats[name]
        task = at, form, view, tuple(map(scope.get, form.borrows)) if form.borrows else (), bank
        if task not in self._seen:
            self._seen.add(task)
            self._queue.append((task, source))

    def _visit(self, task: _Task) -> _Scope:
        """Read one record. If it cannot be read whole, nothing of it is reported."""
        address, form, view, borrowed, _ = task
        scope: _Scope = {}
        if borrowed:
            scope = {name: held for name, held in zip(form.borrows, borrowed, strict=True) if held}
        start, end, data, ways = address, address + form.size, self._views[view], []
        self._spent += 1
        if not self._in_program(address, form.size):
            raise _Stuck("outside")
        fields = form.fields
        if tag := form.tag:
            fields = form.variant(tag.read(data, address + tag.at - self._base)[0])
        for field in fields:
            when, unless, given, at, is_word, count, stride, inside, is_kept, leads_on = field[:10]
            if (when and not _holds(when, scope)) or (unless and _holds(unless, scope)):
                continue
            if given and not _all_hold(given, scope):
                continue
            first = address + at
            if is_word and first & 1:
                raise _Stuck("odd")
            if count is None:
                count = self._count(task, field, scope)
            if count > 0 and not inside:
                if skip := field.declared.skip:
                    first += _amount(field.declared, skip, scope) * field.declared.skip_scale
                last = first + (count - 1) * stride
                if not self._in_program(first, last - first + field.size):
                    raise _Stuck("outside")
                # What lies before an inline record is this one's, declared or not.
                end = max(end, last + field.width if field.width else first)
                start = min(start, first)
            if is_kept:
                value = field.read(data, first - self._base)[0]
                scope[field.declared.name] = value, first, field.width
            elif leads_on:
                if not (field.width or field.declared.to):
                    raise _Stuck("unknown")
                ways.append((field, range(first, first + count * stride, stride)))
        if form.sprite:
            self._sprites(task, form, form.sprite, None, scope)
        if end > start:
            self.records[_new(RecordSpan, (start, end, form.name, view))] = None
        for field, places in ways:
            self._spent += len(places)
            (self._follow if field.width else self._inline)(task, field, places, scope)
        for cases in form.switches:
            if cases[0][0] in scope and not any(map(_holds, cases, repeat(scope))):
                raise _Stuck("no_case")
        return scope

    def _count(self, task: _Task, field: PreparedField, scope: _Scope) -> int:
        """How many items the data gives a list."""
        if (name := field.declared.count) == TO_FIRST_TARGET:
            return self._count_to_first_target(task, field)
        count = _amount(field.declared, str(name), scope) + field.declared.count_add
        if not 0 <= count <= MAX_ITEMS:
            raise _Stuck("count")
        return count

    def _count_to_first_target(self, task: _Task, field: PreparedField) -> int:
        first, size, nearest = task[0] + field.at, field.width, BUS_MASK + 1
        for count in range(MAX_ITEMS + 1):
            at = first + count * field.stride
            if at + size > nearest or count == field.declared.most:
                return count
            if not self._in_program(at, size):
                raise _Stuck("outside")
            self._spent += 1
            target = self._target(task, field, at)
            if target is not None and target > first:
                nearest = min(nearest, target)
                if target < at + size:  # into the list itself
                    break
        raise _Stuck("count")

    def _target(self, task: _Task, field: PreparedField, at: int) -> int | None:
        (stored,) = field.read(self._views[task[2]], at - self._base)
        if field.width == 4:
            return stored & BUS_MASK or None
        origin = field.declared.origin
        return (task[0] + origin + stored) & BUS_MASK if stored or origin else None

    def _follow(self, task: _Task, field: PreparedField, places: range, scope: _Scope) -> None:
        """The pointers or offsets at `places`."""
        address, _, view, _, bank = task
        to, is_signed, seen = field.declared.to, field.declared.signed, field.target_view
        origin = None if field.width == 4 else address + field.declared.origin
        for at in places:
            target = self._target(task, field, at)
            if target is not None and self.link(
                _new(RecordLink, (at, view, target, origin, to, seen, is_signed))
            ):
                self._add(target, to or "", seen, scope, bank, at)

    def _inline(self, task: _Task, field: PreparedField, places: range, scope: _Scope) -> None:
        address, _, view, _, bank = task
        form = self._formats[field.declared.to or ""]
        is_packed = places and places.step == form.size and not (places.start | places.step) & 1
        if not (form.is_flat and is_packed):
            for at in places:
                self._add(at, form.name, view, scope, bank, address)
            return
        # Most of a game is packed lists of records that lead nowhere. Each is taken in one step.
        if form.sprite:
            self._sprites(task, form, form.sprite, places, scope)
        self.records[_new(RecordSpan, (places.start, places.stop, form.name, view))] = None

    def _sprites(
        self, task: _Task, form: PreparedFormat, sprite: Sprite, places: range | None, scope: _Scope
    ) -> None:
        """Those of the packed records at `places`, or else the one of the record just read."""
        addresses, tiles = self._column(task, form, sprite.tile, places, scope, sprite.bias)
        words: tuple[int, ...] = (0,) * len(tiles)
        if sprite.attributes:
            words = self._column(task, form, sprite.attributes, places, scope, 0)[1]
        bank_word = task[4] if sprite.bank is None else None
        found = addresses, task[2], tiles, words, sprite.bank, bank_word, form.name
        self.sprites[_new(SpriteList, found)] = None

    def _column(
        self,
        task: _Task,
        form: PreparedFormat,
        name: str,
        places: range | None,
        scope: _Scope,
        bias: int,
    ) -> tuple[Sequence[int], tuple[int, ...]]:
        """The address of one field in each record, and its value plus `bias`, as a word."""
        if places is None or name not in form.columns:
            value, address, _ = _number(name, scope)
            count = len(places) if places else 1
            return (address,) * count, ((value + bias) & 0xFFFF,) * count
        at, width = form.columns[name]
        read = column_reader(at, width, form.size, len(places))
        values = read(self._views[task[2]], places.start - self._base)
        if bias or width > 2:
            values = tuple([(value + bias) & 0xFFFF for value in values])
        return range(places.start + at, places.stop + at, places.step), values


def number_places(
    program: Program, game: Game, roots: Iterable[Root]
) -> dict[tuple[str, str], list[int]]:
    """By format and field: the address of each single number that the roots lead to."""
    lister = _Lister(program, game)
    for root in roots:
        lister.start(root)
    for start, end, name, _ in lister.records:
        if (form := lister.forms[name or ""]).is_flat and form.size:
            for field, (at, _) in form.columns.items():
                lister.places[form.name, field].update(range(start + at, end, form.size))
    return {key: sorted(places) for key, places in lister.places.items()}


class _Lister(Walker):
    def __init__(self, program: Program, game: Game) -> None:
        super().__init__(program, game)
        self.forms = self._formats = prepare(game.records, keep_all=True)
        self.places = defaultdict[tuple[str, str], set[int]](set)

    def _join(self, root: Root) -> bool:
        return False

    def _visit(self, task: _Task) -> _Scope:
        scope, form = super()._visit(task), task[1]
        for name, (_, address, _) in scope.items():
            if name in form.columns:
                self.places[form.name, name].add(address)
        return scope


def _number(name: str, scope: _Scope) -> _Number:
    if name not in scope:
        raise _Stuck("no_field")
    return scope[name]


def _amount(field: Field, name: str, scope: _Scope) -> int:
    value, _, size = _number(name, scope)
    if field.mask is not None:
        return value & field.mask
    return signed(value, size) if field.signed and field.skip else value


def _holds(test: Test, scope: _Scope) -> bool:
    value, _, size = scope.get(test[0]) or _number(test[0], scope)
    return passes(test, value & (1 << 8 * size) - 1)


def _all_hold(tests: tuple[Test, ...], scope: _Scope) -> bool:
    """A field that was not read belongs to another case."""
    return all(test[0] in scope and _holds(test, scope) for test in tests)
