"""Record formats prepared for the walker: all that can be worked out before a record is read."""

import functools
import struct
from collections import Counter
from collections.abc import Callable, Mapping
from typing import NamedTuple

import attrs

from port.core.ranges import Range
from port.games.formats import borrowed_names, is_number, names_used
from port.games.records import CODE, FIELD_SIZES, Condition, Field, RecordFormat, Sprite
from port.rom.image import View

Read = Callable[[bytes, int], tuple[int, ...]]  # from a view, at an offset
Test = tuple[str, int, int, tuple[Range, ...], bool]  # a `Condition`, with its mask second

_WHOLE = 0xFFFFFFFF
_CODES = {1: "B", 2: "H", 4: "I"}  # of `struct`, by size


class PreparedField(NamedTuple):
    when: Test | None
    unless: Test | None
    given: tuple[Test, ...]
    at: int
    is_word: bool  # or wider, so that its address must be even
    items: int | None  # None if the data gives it
    stride: int
    is_inside: bool  # all its items lie within the record's declared size
    is_kept: bool  # a number that a condition, a count or a sprite names
    leads_on: bool  # a pointer, an offset or an inline record
    declared: Field
    width: int  # 0 for an inline record
    size: int  # of one item
    read: Read
    target_view: View


@attrs.frozen(eq=False)
class PreparedFormat:
    name: str
    size: int
    fields: tuple[PreparedField, ...]
    borrows: tuple[str, ...]  # the fields of earlier records that it, or a later one, uses
    switches: tuple[tuple[Test, ...], ...]  # of each, one test must hold
    is_flat: bool  # it holds only numbers, and always the same ones
    sprite: Sprite | None
    columns: Mapping[str, tuple[int, int]]  # the place and width of each field
    tag: PreparedField | None  # the number that is always there, and that most `given` test
    _variants: dict[int, tuple[PreparedField, ...]] = attrs.field(factory=dict, init=False)

    def variant(self, value: int) -> tuple[PreparedField, ...]:
        """Its fields where the tag has this value, without their tests of the tag."""
        if (found := self._variants.get(value)) is None:
            assert self.tag
            name, unsigned = self.tag.declared.name, value & (1 << 8 * self.tag.width) - 1
            found = self._variants[value] = tuple(
                field._replace(given=tuple(test for test in field.given if test[0] != name))
                for field in self.fields
                if all(passes(test, unsigned) for test in field.given if test[0] == name)
            )
        return found


def passes(test: Test, value: int) -> bool:
    _, mask, equals, ranges, negated = test
    value &= mask
    return (value == equals or (bool(ranges) and any(value in each for each in ranges))) != negated


def prepare(
    records: Mapping[str, RecordFormat], *, keep_all: bool = False
) -> dict[str, PreparedFormat]:
    """With `keep_all`, the walker reads even the numbers that decide nothing."""
    borrows, used = borrowed_names(records), _used_names(records)
    if keep_all:
        used.update(field.name for record in records.values() for field in record.fields)
    found = {}
    for name, record in records.items():
        fields = _needed([_field(field, record, records, used) for field in record.fields])
        found[name] = PreparedFormat(
            name,
            record.size,
            fields,
            tuple(borrows[name]),
            _switches(record),
            _is_flat(record),
            record.sprite,
            {f.name: (f.at, FIELD_SIZES.get(f.type, 0)) for f in reversed(record.fields)},
            _tag(fields),
        )
    return found


def _tag(fields: tuple[PreparedField, ...]) -> PreparedField | None:
    tests = Counter(test[0] for field in fields for test in field.given)
    always = (
        f for f in fields if f.is_kept and f.is_inside and not (f.when or f.unless or f.given)
    )
    tested = (field for field in always if tests[field.declared.name] and field.width < 4)
    return max(tested, key=lambda field: tests[field.declared.name], default=None)


def view_of(records: Mapping[str, RecordFormat], to: str | None) -> View:
    return "opcode" if to == CODE else records[to].view if to else "data"


@functools.lru_cache(maxsize=1024)
def column_reader(at: int, width: int, size: int, count: int) -> Read:
    """Reads one field of each of `count` packed records."""
    return struct.Struct(">" + f"{at}x{_CODES[width]}{size - at - width}x" * count).unpack_from


def _needed(fields: list[PreparedField]) -> tuple[PreparedField, ...]:
    """Without the numbers that decide nothing. One word stays, to show a record at an odd place."""
    idle = [f for f in fields if f.is_inside and f.width and not (f.is_kept or f.leads_on)]
    word = next((f for f in idle if f.is_word and not (f.when or f.unless or f.given)), None)
    left_out = {id(f) for f in idle if f is not word and (word or not f.is_word)}
    return tuple(field for field in fields if id(field) not in left_out)


def _field(
    field: Field, record: RecordFormat, records: Mapping[str, RecordFormat], used: set[str]
) -> PreparedField:
    width = FIELD_SIZES.get(field.type, 0)
    size = width or (records[field.to].size if field.to else 0)
    stride = field.stride or size or 1
    count = field.count + field.count_add if isinstance(field.count, int) else None
    end = None if count is None or field.skip else field.at + (count - 1) * stride + size
    signed = field.type == "s16" or (field.type == "offset" and field.signed)
    code = _CODES.get(width, "")
    return PreparedField(
        when=_test(field.when) if field.when else None,
        unless=_test(field.unless) if field.unless else None,
        given=tuple(map(_test, field.given)),
        at=field.at,
        is_word=width > 1,
        items=count,
        stride=stride,
        is_inside=end is not None and field.at >= 0 and end <= record.size,
        is_kept=bool(width) and is_number(field) and field.name in used,
        leads_on=field.type in ("pointer", "offset", "inline", "unknown"),
        declared=field,
        width=width,
        size=size,
        read=struct.Struct(">" + (code.lower() if signed else code)).unpack_from,
        target_view=view_of(records, field.to),
    )


def _test(condition: Condition) -> Test:
    return condition.field, condition.mask, condition.equals, condition.ranges, condition.negated


def _used_names(records: Mapping[str, RecordFormat]) -> set[str]:
    fields = [field for record in records.values() for field in record.fields]
    sprites = [record.sprite for record in records.values() if record.sprite]
    return {
        *(name for field in fields for name in names_used(field)),
        *(name for sprite in sprites for name in (sprite.tile, sprite.attributes) if name),
    }


def _is_flat(record: RecordFormat) -> bool:
    return all(
        is_number(f) and not any(names_used(f)) and 0 <= f.at <= record.size - FIELD_SIZES[f.type]
        for f in record.fields
    )


def _switches(record: RecordFormat) -> tuple[tuple[Test, ...], ...]:
    """Conditions that choose by a type number, of which one must hold. A lone flag is no switch."""
    groups: dict[tuple[str, int], list[Test]] = {}
    for field in record.fields:
        if field.when:
            groups.setdefault((field.when.field, field.when.mask), []).append(_test(field.when))
    defaults = {(f.unless.field, f.unless.mask) for f in record.fields if f.unless}
    return tuple(
        tuple(cases)
        for key, cases in groups.items()
        if key not in defaults and (key[1] == _WHOLE or len(set(cases)) > 1)
    )
