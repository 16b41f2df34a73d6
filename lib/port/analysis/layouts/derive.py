"""Derive one record format from the events of its readers."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal, NamedTuple

import attrs

from port.analysis.layouts.branches import UNEQUAL, as_condition, both, either, every_outcome
from port.analysis.layouts.counted import Loop, counted_loop, is_return
from port.analysis.layouts.events import (
    Drawn,
    Escape,
    Event,
    FieldUse,
    Guard,
    Link,
    Next,
    Test,
    Used,
    Written,
)
from port.analysis.layouts.meanings import Meanings
from port.analysis.layouts.paths import Paths, Start
from port.analysis.layouts.symbolic import BORROWED, FIXED, OWN, Cell, Lead, Number, Row, linear
from port.games.records import (
    CODE,
    TO_FIRST_TARGET,
    Condition,
    Field,
    FieldType,
    RecordFormat,
    Sprite,
)

# Of a counted loop: what it does in every round, in all but the last, and in the last alone.
Rounds = Literal["all", "every", "more", "last"]
_TYPES: dict[int, FieldType] = {1: "u8", 2: "u16", 4: "u32"}
_WORDS = {1: "byte", 2: "word", 4: "long"}
_BANK_BITS, _SHAPE_BITS = 0x6000, 0xFF00
_SHORT_LIST = 16  # a mask that allows more rows says nothing of a list's length
_HARMLESS = ("read", "tested")
BORROWED_PREFIX = "outer_"


class Reader(NamedTuple):
    start: Start
    rounds: Rounds = "all"


Readers = frozenset[Reader]


@attrs.frozen
class Derived:
    record: RecordFormat
    uses: frozenset[FieldUse] = frozenset()  # their `format` is yet to be filled in
    losses: frozenset[tuple[int, str]] = frozenset()  # for each `unknown` field: where, and why
    handed: int = 0  # registers in which a routine that it names gets the record's address


def name_of(cell: Cell) -> str:
    return f"{BORROWED_PREFIX * (cell.scope == BORROWED)}{_WORDS[cell.size]}_{cell.offset:02x}"


class ReaderEvents:
    """The events of readers, with counted loops taken apart."""

    def __init__(self, paths: Paths) -> None:
        self.paths, self.meanings = paths, Meanings(paths)

    def loop(self, start: Start) -> Loop | None:
        return counted_loop(start.state, self.paths.events(start))

    def of(self, reader: Reader) -> Iterator[tuple[Guard, Event]]:
        events = self.paths.events(reader.start)
        if reader.rounds == "all" or (loop := self.loop(reader.start)) is None:
            yield from events
            return
        for guard, event in events:
            outcomes = dict(guard).get(loop.test, -1)
            more, last = outcomes & loop.goes_on, outcomes & ~loop.goes_on
            rounds = "every" if more and last else "more" if more else "last"
            if rounds == reader.rounds and not is_return(reader.start.state, event):
                yield tuple(each for each in guard if each[0] != loop.test), event

    def together(self, readers: Iterable[Reader]) -> Iterator[tuple[Guard, Event]]:
        """With those of each loop that always begins at the record's own start."""
        queue = list(readers)
        for reader in queue:
            for guard, event in self.of(reader):
                if not isinstance(event, Next) or event.pointer != (0, Row()):
                    yield guard, event
                elif (onward := Reader(Start(event.state, True))) in queue:
                    continue
                elif _on_data(guard) or event.lent or self.loop(onward.start):
                    yield guard, event
                else:
                    queue.append(onward)

    def fate(self, start: Start) -> set[str]:
        """What becomes of a pointer, here and in the records that follow inline."""
        queue, found = [start], set[str]()
        for each in queue:
            for _, event in self.paths.events(each):
                if isinstance(event, Next) and Start(event.state, True) not in queue:
                    queue.append(Start(event.state, True))
                elif isinstance(event, Used) and event.cell.scope == OWN:
                    found.add(event.meaning)
                elif isinstance(event, Escape | Written):
                    found.add(event.how if isinstance(event, Escape) else "written")
        return found


def _on_data(guard: Guard) -> Guard:
    """Without the tests that always hold, or are of a constant or of some row of a table."""
    return tuple(
        (test, outcomes)
        for test, outcomes in guard
        if test.cell.scope != FIXED and not test.cell.row.stride and outcomes != every_outcome(test)
    )


class _Way(NamedTuple):
    """A field that leads on, without its guard and its target."""

    at: int
    type: FieldType
    settings: tuple[tuple[str, Any], ...] = ()


class Derivation:
    def __init__(
        self, events: ReaderEvents, readers: Readers, name: Callable[[Readers | RecordFormat], str]
    ) -> None:
        """`name` gives a name to the format that a field leads to."""
        self._events, self._readers, self._name = events, readers, name
        self._numbers: dict[Cell, Guard] = {}
        self._uses: dict[Used, Guard] = {}
        self._ways: dict[tuple[_Way, Reader | str], Guard] = {}
        self._losses: dict[tuple[int, str], Guard] = {}
        self._drawn: list[tuple[Guard, Drawn]] = []
        self._lent: set[Cell] = set()
        self._onward: list[tuple[Guard, Link | Next]] = []
        self._links: dict[Cell, Guard] = {}
        self._sprites: set[Cell] = set()
        self._handed = 0

    def derived(self) -> Derived:
        events = self._events.together(self._readers)
        # What is found first spares following the values of fields.
        for guard, event in sorted(events, key=lambda each: not isinstance(each[1], Escape | Link)):
            self._take(guard, event)
        sprite = self._sprite()
        self._check_uses()
        self._check_borrowing()
        for guard in [*self._ways.values(), *self._losses.values(), *self._uses.values()]:
            for test, _ in _on_data(guard):
                if test.cell.scope == OWN and test.cell not in self._numbers:
                    self._numbers[test.cell] = ()
        links = self._link_fields()
        numbers = self._number_fields()
        unknown = {self._field(_Way(0, "unknown"), guard) for guard in self._losses.values()}
        fields = _distinct(
            [*numbers, *sorted(unknown, key=repr), *links, *self._lent_fields(numbers)]
        )
        ends = (c.offset + c.size for c, guard in self._numbers.items() if not _on_data(guard))
        loops = (self._events.loop(r.start) for r in self._readers if r.rounds in ("every", "more"))
        size = next((loop.stride for loop in loops if loop), max(0, 0, *ends))
        return Derived(
            RecordFormat(size, fields, sprite=sprite),
            frozenset(_field_use(use, guard) for use, guard in self._uses.items()),
            frozenset(self._losses),
            self._handed,
        )

    def _take(self, guard: Guard, event: Event) -> None:
        if isinstance(event, Used):
            if event.cell.scope == OWN:
                self._use(guard, event)
        elif isinstance(event, Drawn):
            self._drawn.append((guard, event))
        elif isinstance(event, Written):
            self._lose(guard, event.at, "it is written to")
        elif isinstance(event, Escape):
            self._handed |= event.registers
            if event.how not in ("compared", "handed"):
                self._lose(guard, event.at, _ESCAPES[event.how])
        else:
            self._lent.update(event.lent)
            self._onward.append((guard, event))
            for cell in event.lent:
                for use in self._events.meanings.lent(event, cell):
                    self._use(guard, use)
            self._link(guard, event) if isinstance(event, Link) else self._next(guard, event)

    def _use(self, guard: Guard, first: Used) -> None:
        # Where a link's value goes is the business of the record that it leads to.
        is_link = first.cell in self._links and first.cell.size == 4
        is_lost = not all(self._losses.values())
        for use in [first] if is_link or is_lost else self._events.meanings.of(first):
            _add(self._uses, use, guard)
            if not use.cell.row.stride:
                _add(self._numbers, use.cell, guard)

    def _lose(self, guard: Guard, at: int, why: str) -> None:
        _add(self._losses, (at, why), guard)

    def _lead(
        self, guard: Guard, to: Reader | str, at: int, type: FieldType, **settings: Any
    ) -> None:
        _add(self._ways, (_Way(at, type, tuple(sorted(settings.items()))), to), guard)

    def _link(self, guard: Guard, link: Link) -> None:
        (cell, origin, _, scale, signed, mask), start = link.lead, Start(link.state)
        fate = self._events.fate(start)
        is_read, is_run = "read" in fate, "run" in fate
        if not (is_read or is_run):
            if fate & {"lost", "compared", "written"}:
                not_null = both(guard, ((Test(cell, 0), UNEQUAL),)) if cell.size == 4 else guard
                self._lose(not_null or guard, link.at, "a field may be an address")
            return
        if is_run and fate & {"read", "lost"}:
            self._lose(guard, link.at, "a field leads to code, and is used in other ways")
            return
        _add(self._links, cell, guard)
        to: Reader | str = CODE if is_run else Reader(start)
        more: dict[str, Any] = {}
        if cell.row.stride:
            if not self._is_list(guard, link.lead):
                self._lose(guard, link.at, "it has rows of unknown number")
                return
            stride = -(-self._row_size(cell) // cell.row.stride) * cell.row.stride
            most = -(-cell.row.limit * cell.row.stride // stride)
            more = {"count": TO_FIRST_TARGET, "stride": None if stride == cell.size else stride}
            more["most"] = most if 0 < most <= _SHORT_LIST else None
        if origin is None:
            self._lead(guard, to, cell.offset, "pointer", **more)
        elif (cell.size, scale, mask) == (2, 1, None):
            self._lead(
                guard, to, cell.offset, "offset", signed=signed, origin=origin.offset, **more
            )
        elif more or is_run:
            self._lose(guard, link.at, "an offset is no plain word")
        else:
            skip = {"skip": name_of(cell), "skip_scale": scale, "signed": signed, "mask": mask}
            self._lead(guard, to, origin.offset, "inline", **skip)

    def _row_size(self, cell: Cell) -> int:
        reads = (e for _, e in self._events.together(self._readers) if isinstance(e, Used))
        row = [use.cell for use in reads if use.cell.row.stride == cell.row.stride]
        return max(each.offset + each.size for each in row) - min(each.offset for each in row)

    def _is_list(self, guard: Guard, lead: Lead) -> bool:
        """Is the field a link in every row, and counted from a place that is the same for all?"""
        is_conditional = any(t.cell.row.stride and t != Test(lead.cell, 0) for t, _ in guard)
        return not is_conditional and not (lead.origin and lead.origin.row.stride)

    def _next(self, guard: Guard, event: Next) -> None:
        (at, row), start = event.pointer, Start(event.state, True)
        loop, fate = self._events.loop(start), self._events.fate(start)
        if not fate & {"read", "run", "lost", "written"}:
            return
        places = [at]
        if row.stride:
            if not (row.limit and fate == {"read", "colour"}):
                self._lose(guard, event.state.at, "it has rows of unknown number")
                return
            places = [at + n * row.stride for n in range(row.limit)]
        for at in places:
            if loop is None:
                self._lead(guard, Reader(start), at, "inline")
            else:
                self._list(guard, event, loop, at)

    def _list(self, guard: Guard, event: Next, loop: Loop, at: int) -> None:
        start, name = Start(event.state, True), None
        if cell := loop.field:
            own = cell._replace(scope=OWN)
            name = name_of(own if own in event.lent else cell)
        rounds: Rounds
        for rounds in ("every", "more", "last"):
            to, count = Reader(start, rounds), loop.add - (rounds != "every")
            events = (event for _, event in self._events.of(to))
            if not any(map(_is_telling, events)):
                continue
            if rounds == "last":
                skip = {"skip": name, "skip_scale": loop.stride, "mask": loop.mask} if name else {}
                self._lead(guard, to, at + count * loop.stride, "inline", **skip)
            elif name:
                self._lead(guard, to, at, "inline", count=name, count_add=count, mask=loop.mask)
            else:
                self._lead(guard, to, at, "inline", count=count)

    def _sprite(self) -> Sprite | None:
        """If the record is always one sprite. Others become records of their own within it."""
        tiles: dict[Cell, Guard] = {}
        for guard, (meaning, value, _) in self._drawn:
            for cell in value.fields if meaning == "tile" else ():
                if cell.scope == OWN and not cell.row.stride:
                    _add(tiles, cell, guard)
        for cell, guard in tiles.items():
            if (sprite := self._sprite_at(cell, guard)) is None:
                continue
            self._sprites.add(cell)
            if len(tiles) == 1 and not _on_data(guard):
                return sprite
            named = (sprite.tile, sprite.attributes, sprite.x, sprite.y)
            own = sorted(each for each in self._numbers if name_of(each) in named)
            fields = tuple(Field(name_of(each), each.offset, _TYPES[each.size]) for each in own)
            self._lead(guard, self._name(RecordFormat(0, fields, sprite=sprite)), 0, "inline")
        return None

    def _sprite_at(self, tile: Cell, guard: Guard) -> Sprite | None:
        """None unless the tile is the field plus a constant, and the block's shape is known."""
        words = defaultdict[str, list[Number]](list)
        for other, (meaning, value, _) in self._drawn:
            if both(guard, other) is not None and (meaning != "tile" or tile in value.fields):
                words[meaning].append(value)
        lines = {
            None if v.operations is None else linear(tile.size, v.operations, 2)
            for v in words["tile"]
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
        banks = {None if ~(v.zeros | v.ones) & _BANK_BITS else v.ones >> 13 & 3 for v in words["y"]}
        return Sprite(
            name_of(tile),
            attributes and name_of(attributes),
            line.add & 0xFFFF,
            banks.pop() if len(banks) == 1 else None,
            *((x, y) if x and y else ()),
        )

    def _check_uses(self) -> None:
        """Uses that hide an address or a tile code from the format."""
        inline = [
            (way.at, g) for (way, _), g in self._ways.items() if way.type == "inline" and way.at
        ]
        for use, guard in self._uses.items():
            cell, is_whole = use.cell, use.cell.size == 4 and use.operations is not None
            if use.meaning == "tile" and cell not in self._sprites:
                self._lose(guard, use.at, "a tile code is changed in a way that is not known")
            elif use.meaning == "handed" and cell.size == 4:
                self._lose(guard, use.at, "a long is handed to hardware, and was not examined")
            elif use.meaning == "copied" or (use.meaning == "address" and not is_whole):
                self._lose(guard, use.at, _MISUSES[use.meaning])
            elif (
                use.meaning == "read"
                and cell.row.stride
                and not any(_in_row(cell, link) for link in self._links)
            ):
                self._lose(guard, use.at, "it has rows of unknown number")
            for link, when in self._links.items() if use.meaning not in _HARMLESS else ():
                into = cell.offset - link.offset
                is_part = link.size == 4 and cell != link and 1 - cell.size < into < 4
                if is_part and (clash := both(guard, when)) is not None:
                    self._lose(clash, use.at, "part of a pointer is used as a number")
        for link, when in self._links.items():
            for at, guard in inline if link.size == 4 else ():
                if link.offset <= at < link.offset + 4 and (clash := both(guard, when)) is not None:
                    self._lose(clash, 0, "the same bytes may be a pointer or the next record")

    def _check_borrowing(self) -> None:
        """A field that is lent hides the one of that name which an earlier record has lent."""
        for guard, event in self._onward:
            hidden = {cell._replace(scope=BORROWED) for cell in self._lent.difference(event.lent)}
            later = self._events.paths.events(Start(event.state, isinstance(event, Next)))
            if hidden and any(test.cell in hidden for each, _ in later for test, _ in each):
                self._lose(guard, event.state.at, "it hides a field of an earlier record")

    def _field(self, way: _Way, guard: Guard, to: str | None = None) -> Field:
        given = _conditions(guard)
        word = "next" if way.type == "inline" and not way.settings else way.type
        return Field(
            f"{word}_{way.at:02x}", way.at, way.type, to, given=given, **dict(way.settings)
        )

    def _link_fields(self) -> list[Field]:
        """Readers that go the same way under the same conditions read one format."""
        groups = defaultdict[tuple[_Way, Guard, str | None], set[Reader]](set)
        for (way, to), guard in self._ways.items():
            if way.type == "pointer":  # a null pointer leads nowhere in any case
                guard = tuple(e for e in guard if e != (Test(Cell(way.at, 4), 0), UNEQUAL))
            readers = groups[way, _on_data(guard), to if isinstance(to, str) else None]
            readers.update([] if isinstance(to, str) else [to])
        fields = [(self._field(way, guard, to), each) for (way, guard, to), each in groups.items()]
        fields.sort(key=lambda pair: (pair[0].at, repr(pair[0])))
        return [attrs.evolve(f, to=f.to or self._name(frozenset(each))) for f, each in fields]

    def _lent_fields(self, numbers: list[Field]) -> Iterator[Field]:
        """Each field that a later record may borrow, and each part of it, under that name."""
        given, found = {field.name: field.given for field in numbers}, {}
        for cell in sorted(self._lent):
            for size in (size for size in _TYPES if size <= cell.size):
                for part in (cell.part(n, size) for n in range(0, cell.size, size)):
                    found[part] = given.get(name_of(cell), ())
        for part, when in found.items():
            yield Field(BORROWED_PREFIX + name_of(part), part.offset, _TYPES[part.size], given=when)

    def _number_fields(self) -> list[Field]:
        """A condition can only be on an earlier field."""
        found, earlier = [], set[Cell]()
        for cell in sorted(
            self._numbers, key=lambda cell: (len(_on_data(self._numbers[cell])), cell)
        ):
            guard = tuple(
                e for e in self._numbers[cell] if e[0].cell.scope != OWN or e[0].cell in earlier
            )
            field = self._field(_Way(cell.offset, _TYPES[cell.size]), guard)
            found.append(attrs.evolve(field, name=name_of(cell)))
            earlier.add(cell)
        return found


_ESCAPES = {
    "run": "it is both read and run",
    "computed": "its address is computed with",
    "fetched": "it is read pc-relatively",
    "lost": "its address cannot be followed",
}
_MISUSES = {"copied": "it is copied to an unknown place", "address": "an address is made from it"}


def _is_telling(event: Event) -> bool:
    """Does it show that there is a record? A value that is left in a register does not."""
    if isinstance(event, Used):
        return event.cell.scope == OWN and event.meaning in ("read", "tile", *_MISUSES)
    return not isinstance(event, Drawn)


def _in_row(cell: Cell, link: Cell) -> bool:
    """Is it in each row of the link's list, which ends with the last link?"""
    return cell.row.stride == link.row.stride and cell.offset + cell.size <= link.offset + link.size


def _add(guards: dict[Any, Guard], key: object, guard: Guard) -> None:
    guards[key] = either(guards[key], guard) if key in guards else guard


def _distinct(fields: list[Field]) -> tuple[Field, ...]:
    seen = defaultdict[str, int](int)
    for n, field in enumerate(fields):
        seen[field.name] += 1
        if seen[field.name] > 1:
            fields[n] = attrs.evolve(field, name=f"{field.name}_{seen[field.name]}")
    return tuple(fields)


def _field_use(use: Used, guard: Guard) -> FieldUse:
    cell, line = use.cell, None
    if use.operations is not None and use.meaning in ("index", "jump", "struct_offset"):
        line = linear(cell.size, use.operations, 2)
    stride = cell.row.stride and -(-cell.size // cell.row.stride) * cell.row.stride
    place = name_of(cell), cell.offset, cell.size, stride
    given = _conditions(tuple(each for each in guard if each[0].cell.scope == OWN))
    return FieldUse("", *place, use.meaning, use.at, use.table, line and line.scale, given)


def _conditions(guard: Guard) -> tuple[Condition, ...]:
    return tuple(as_condition(name_of(test.cell), test, each) for test, each in _on_data(guard))
