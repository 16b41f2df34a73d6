"""Spell what was found of a record as the named fields and conditions of a format."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import attrs

from port.analysis.layouts.formats.readers import Reader, Readers, on_data
from port.analysis.layouts.symbolic.branches import UNEQUAL, as_condition
from port.analysis.layouts.symbolic.events import FieldUse, Guard, Test, Used
from port.analysis.layouts.symbolic.values import BORROWED, OWN, Cell, linear
from port.games.records import Condition, Field, FieldType

TYPES: dict[int, FieldType] = {1: "u8", 2: "u16", 4: "u32"}
_WORDS = {1: "byte", 2: "word", 4: "long"}
BORROWED_PREFIX = "outer_"


class Way(NamedTuple):
    """A field that leads on, without its guard and its target."""

    at: int
    type: FieldType
    settings: tuple[tuple[str, Any], ...] = ()


def name_of(cell: Cell) -> str:
    return f"{BORROWED_PREFIX * (cell.scope == BORROWED)}{_WORDS[cell.size]}_{cell.offset:02x}"


def field_of(way: Way, guard: Guard, to: str | None = None) -> Field:
    given = _conditions(guard)
    word = "next" if way.type == "inline" and not way.settings else way.type
    return Field(f"{word}_{way.at:02x}", way.at, way.type, to, given=given, **dict(way.settings))


def link_fields(
    ways: Mapping[tuple[Way, Reader | str], Guard], name: Callable[[Readers], str]
) -> list[Field]:
    """Readers that go the same way under the same conditions read one format."""
    groups = defaultdict[tuple[Way, Guard, str | None], set[Reader]](set)
    for (way, to), guard in ways.items():
        if way.type == "pointer":  # a null pointer leads nowhere in any case
            guard = tuple(e for e in guard if e != (Test(Cell(way.at, 4), 0), UNEQUAL))
        readers = groups[way, on_data(guard), to if isinstance(to, str) else None]
        readers.update([] if isinstance(to, str) else [to])
    fields = [(field_of(way, guard, to), each) for (way, guard, to), each in groups.items()]
    fields.sort(key=lambda pair: (pair[0].at, repr(pair[0])))
    return [attrs.evolve(f, to=f.to or name(frozenset(each))) for f, each in fields]


def lent_fields(lent: Iterable[Cell], numbers: list[Field]) -> Iterator[Field]:
    """Each field that a later record may borrow, and each part of it, under that name."""
    given, found = {field.name: field.given for field in numbers}, {}
    for cell in sorted(lent):
        for size in (size for size in TYPES if size <= cell.size):
            for part in (cell.part(n, size) for n in range(0, cell.size, size)):
                found[part] = given.get(name_of(cell), ())
    for part, when in found.items():
        yield Field(BORROWED_PREFIX + name_of(part), part.offset, TYPES[part.size], given=when)


def number_fields(numbers: Mapping[Cell, Guard]) -> list[Field]:
    """A condition can only be on an earlier field."""
    found, earlier = [], set[Cell]()
    for cell in sorted(numbers, key=lambda cell: (len(on_data(numbers[cell])), cell)):
        guard = tuple(e for e in numbers[cell] if e[0].cell.scope != OWN or e[0].cell in earlier)
        field = field_of(Way(cell.offset, TYPES[cell.size]), guard)
        found.append(attrs.evolve(field, name=name_of(cell)))
        earlier.add(cell)
    return found


def distinct(fields: list[Field]) -> tuple[Field, ...]:
    seen = defaultdict[str, int](int)
    for n, field in enumerate(fields):
        seen[field.name] += 1
        if seen[field.name] > 1:
            fields[n] = attrs.evolve(field, name=f"{field.name}_{seen[field.name]}")
    return tuple(fields)


def field_use(use: Used, guard: Guard) -> FieldUse:
    cell, line = use.cell, None
    if use.operations is not None and use.meaning in ("index", "jump", "struct_offset"):
        line = linear(cell.size, use.operations, 2)
    stride = cell.row.stride and -(-cell.size // cell.row.stride) * cell.row.stride
    place = name_of(cell), cell.offset, cell.size, stride
    given = _conditions(tuple(each for each in guard if each[0].cell.scope == OWN))
    return FieldUse("", *place, use.meaning, use.at, use.table, line and line.scale, given)


def _conditions(guard: Guard) -> tuple[Condition, ...]:
    return tuple(as_condition(name_of(test.cell), test, each) for test, each in on_data(guard))
