"""Decide from the events of a record's readers what its fields are, and where it is not known."""

from collections.abc import Callable
from typing import Any

import attrs

from port.analysis.layouts.formats.counted_loops import Loop
from port.analysis.layouts.formats.fields import (
    TYPES,
    Way,
    distinct,
    field_of,
    field_use,
    lent_fields,
    link_fields,
    name_of,
    number_fields,
)
from port.analysis.layouts.formats.readers import Reader, ReaderEvents, Readers, Rounds, on_data
from port.analysis.layouts.formats.sprites import bank_of, sprite_at
from port.analysis.layouts.symbolic.branches import UNEQUAL, both, either
from port.analysis.layouts.symbolic.events import (
    Drawn,
    Escape,
    Event,
    FieldUse,
    Guard,
    Link,
    Next,
    SpriteStore,
    Test,
    Used,
    Written,
)
from port.analysis.layouts.symbolic.paths import Start
from port.analysis.layouts.symbolic.values import BORROWED, OWN, Cell, Lead
from port.games.records import CODE, TO_FIRST_TARGET, Field, FieldType, RecordFormat, Sprite

_SHORT_LIST = 16  # a mask that allows more rows says nothing of a list's length
_HARMLESS = ("read", "tested")


@attrs.frozen
class Derived:
    record: RecordFormat
    uses: frozenset[FieldUse] = frozenset()  # their `format` is yet to be filled in
    losses: frozenset[tuple[int, str]] = frozenset()  # for each `unknown` field: where, and why
    handed: int = 0  # registers in which a routine that it names gets the record's address
    stores: frozenset[SpriteStore] = frozenset()


class Derivation:
    def __init__(
        self, events: ReaderEvents, readers: Readers, name: Callable[[Readers | RecordFormat], str]
    ) -> None:
        """`name` gives a name to the format that a field leads to."""
        self._events, self._readers, self._name = events, readers, name
        self._numbers: dict[Cell, Guard] = {}
        self._uses: dict[Used, Guard] = {}
        self._ways: dict[tuple[Way, Reader | str], Guard] = {}
        self._losses: dict[tuple[int, str], Guard] = {}
        self._drawn: list[tuple[Guard, Drawn]] = []
        self._lent: set[Cell] = set()
        self._onward: list[tuple[Guard, Link | Next]] = []
        self._links: dict[Cell, Guard] = {}
        self._sprites: set[Cell] = set()
        self._stores: set[SpriteStore] = set()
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
            for test, _ in on_data(guard):
                if test.cell.scope == OWN and test.cell not in self._numbers:
                    self._numbers[test.cell] = ()
        links = link_fields(self._ways, self._name)
        numbers = number_fields(self._numbers)
        unknown = {field_of(Way(0, "unknown"), guard) for guard in self._losses.values()}
        fields = distinct(
            [*numbers, *sorted(unknown, key=repr), *links, *lent_fields(self._lent, numbers)]
        )
        ends = (c.offset + c.size for c, guard in self._numbers.items() if not on_data(guard))
        loops = (self._events.loop(r.start) for r in self._readers if r.rounds in ("every", "more"))
        size = next((loop.stride for loop in loops if loop), max(0, 0, *ends))
        return Derived(
            RecordFormat(size, fields, sprite=sprite),
            frozenset(field_use(use, guard) for use, guard in self._uses.items()),
            frozenset(self._losses),
            self._handed,
            frozenset(self._stores),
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
        _add(self._ways, (Way(at, type, tuple(sorted(settings.items()))), to), guard)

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
        for guard, (meaning, value, *_) in self._drawn:
            for cell in value.fields if meaning == "tile" else ():
                if cell.scope == OWN and not cell.row.stride:
                    _add(tiles, cell, guard)
        for cell, guard in tiles.items():
            if (sprite := sprite_at(self._drawn, cell, guard)) is None:
                continue
            self._sprites.add(cell)
            self._stores.update(
                SpriteStore(at, calls, word, sprite.bank is not None, bank_of(value))
                for other, (word, value, at, calls) in self._drawn
                if both(guard, other) is not None
            )
            if len(tiles) == 1 and not on_data(guard):
                return sprite
            named = (sprite.tile, sprite.attributes, sprite.x, sprite.y)
            own = sorted(each for each in self._numbers if name_of(each) in named)
            fields = tuple(Field(name_of(each), each.offset, TYPES[each.size]) for each in own)
            self._lead(guard, self._name(RecordFormat(0, fields, sprite=sprite)), 0, "inline")
        return None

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
