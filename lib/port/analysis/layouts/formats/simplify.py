"""Tidy derived formats: palettes, records of unknown length, unused names, and equal formats."""

from collections.abc import Collection, Iterable, Mapping

import attrs

from port.analysis.layouts.formats.derive import Derived
from port.analysis.layouts.formats.fields import BORROWED_PREFIX
from port.games.formats import borrowed_names, is_number, names_used
from port.games.records import FIELD_SIZES, Field, RecordFormat

_PALETTE = 0x20


def simplified(derived: Mapping[str, Derived]) -> dict[str, Derived]:
    found = {name: _as_palettes(name, derived) for name in derived}
    needs = borrowed_names({name: each.record for name, each in found.items()})
    for name, each in found.items():
        wanted = {name for field in each.record.fields for name in needs.get(field.to or "", ())}
        fields = [
            field
            for field in each.record.fields
            if field.name in wanted or not field.name.startswith(BORROWED_PREFIX)
        ]
        found[name] = each = _with_fields(each, fields)
        lent = {field.name for field in fields if field.name.startswith(BORROWED_PREFIX)}
        if any(lent.intersection(names_used(field)) for field in fields):
            found[name] = _unknown(each, "it hides a field of an earlier record")
        elif name in _always_reached(found, _always(each.record, "inline")):
            found[name] = _unknown(each, "nothing ends it")
    unknown = {name for name in found if is_unknown(name, found)}

    def bare(field: Field) -> Field:
        is_lost = field.type == "pointer" and field.to in unknown
        return attrs.evolve(field, to=None) if is_lost else field

    return {name: _with_fields(each, map(bare, each.record.fields)) for name, each in found.items()}


def _with_fields(derived: Derived, fields: Iterable[Field]) -> Derived:
    return attrs.evolve(derived, record=attrs.evolve(derived.record, fields=tuple(fields)))


def _unknown(derived: Derived, why: str) -> Derived:
    at = min((use.at for use in derived.uses), default=0)
    record = RecordFormat(derived.record.size, (Field("unknown_00", 0, "unknown"),))
    return attrs.evolve(derived, record=record, losses=derived.losses | {(at, why)})


def fault_of(name: str, found: Mapping[str, Derived]) -> str | None:
    """Why the format says no more of its data than following the address alone does."""
    if is_unknown(name, found):
        always = _always_reached(found, [name], "offset")
        return next(why for each in always for _, why in sorted(found[each].losses))
    records = {name: each.record for name, each in found.items()}
    if borrowed_names(records)[name]:
        return "it depends on a field of no known record"
    for record in map(records.__getitem__, reached(records, [name])):
        varies = (f.type == "pointer" or (f.type == "inline" and f.given) for f in record.fields)
        if record.sprite or record.palettes or any(varies):
            return None
    return "it holds only numbers"


def is_unknown(name: str, found: Mapping[str, Derived]) -> bool:
    """Is no record of this format known whole, whatever it holds?"""
    records = (found[each].record for each in _always_reached(found, [name], "offset"))
    return any(f.type == "unknown" and not f.given for record in records for f in record.fields)


def _always(record: RecordFormat, *types: str) -> list[str]:
    return [f.to for f in record.fields if f.to and f.type in types and not f.given]


def _always_reached(found: Mapping[str, Derived], starts: list[str], *types: str) -> list[str]:
    queue = [name for name in starts if name in found]
    for name in queue:
        onward = _always(found[name].record, "inline", *types)
        queue += (each for each in dict.fromkeys(onward) if each in found and each not in queue)
    return queue


def reached(records: Mapping[str, RecordFormat], starts: Iterable[str]) -> list[str]:
    """These formats, and all that they lead to."""
    queue = list(dict.fromkeys(starts))
    for name in queue:
        onward = dict.fromkeys(field.to for field in records[name].fields)
        queue += (each for each in onward if each in records and each and each not in queue)
    return queue


def _as_palettes(name: str, found: Mapping[str, Derived]) -> Derived:
    """A record of whole palettes and nothing else needs no fields."""
    spans = _colours(name, found, ())
    covered = {at for start, end in spans or () for at in range(start, end)}
    if not covered or len(covered) % _PALETTE or covered != set(range(len(covered))):
        return found[name]
    inner = reached({n: each.record for n, each in found.items()}, [name])
    uses = (
        use._replace(field="", offset=0, stride=use.size)
        for each in inner
        for use in found[each].uses
    )
    return Derived(RecordFormat(len(covered), palettes=True), frozenset(uses))


def _colours(
    name: str, found: Mapping[str, Derived], above: tuple[str, ...]
) -> list[tuple[int, int]] | None:
    """Where they are in a record. None if it holds anything else, or its size varies."""
    colours = {use.field for use in found[name].uses if use.meaning == "colour"}
    spans = []
    for field in found[name].record.fields:
        if is_number(field) and field.name in colours:
            spans.append((field.at, field.at + FIELD_SIZES[field.type]))
            continue
        is_fixed = field.type == "inline" and not (field.given or field.skip)
        if not (is_fixed and isinstance(field.count, int) and field.to) or field.to in above:
            return None
        if (inner := _colours(field.to, found, (*above, name))) is None:
            return None
        starts = (field.at + n * found[field.to].record.size for n in range(field.count))
        spans += ((at + start, at + end) for at in starts for start, end in inner)
    return spans


def equal_formats(records: Mapping[str, RecordFormat], first: Collection[str]) -> dict[str, str]:
    """For each format, the one that stands for all that equal it: if it can be, one of `first`."""
    shapes: dict[object, int] = {}
    classes = {
        name: shapes.setdefault(renamed(record, dict.fromkeys(records, "")), len(shapes))
        for name, record in records.items()
    }
    count = 0
    while count < len(shapes):
        count, shapes = len(shapes), {}
        keys = {
            name: (classes[name], *(classes.get(field.to or "") for field in record.fields))
            for name, record in records.items()
        }
        classes = {name: shapes.setdefault(key, len(shapes)) for name, key in keys.items()}
    chosen: dict[int, str] = {}
    for name in (*first, *records):
        chosen.setdefault(classes[name], name)
    return {name: chosen[classes[name]] for name in records}


def renamed(record: RecordFormat, names: Mapping[str, str]) -> RecordFormat:
    fields = (
        attrs.evolve(f, to=names[f.to]) if f.to and f.to in names else f for f in record.fields
    )
    return attrs.evolve(record, fields=tuple(fields))
