"""Give inferred formats and their fields readable names, which hold no address."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any

import attrs

from port.analysis.layouts.formats.inference import Inferred
from port.analysis.layouts.formats.simplify import reached
from port.games.formats import borrowed_names, is_number, names_used
from port.games.records import (
    CODE,
    FIELD_SIZES,
    TO_FIRST_TARGET,
    Condition,
    Field,
    Game,
    RecordFormat,
)

_TELLING = ("sound", "colour", "struct_offset", "jump", "index")  # the first names the field
_SPRITE_WORDS = ("tile", "attributes", "x", "y")
_LISTS = {"frame": "animation_list", "animation_list": "animation_groups"}


class FormatNames:
    """Declared formats pair by name, so two games of one engine must get the same names.

    The formats that `game` uses are named first, so no question changes their names.
    """

    def __init__(self, game: Game, inferred: Inferred) -> None:
        self._records = records = inferred.records
        self._borrowed = {name for needs in borrowed_names(records).values() for name in needs}
        self._meanings = defaultdict[tuple[str, str], set[str]](set)
        for use in inferred.uses:
            self._meanings[use.format, use.field].add(use.meaning)
        roots = [t.record for t in game.tables if t.record and t.record in game.inferred]
        roots.sort(key=lambda name: -len(reached(records, [name])))
        order = (name for root in (*roots, *records) for name in reached(records, [root]))
        taken = {CODE, *game.records}.difference(game.inferred)
        self._formats: dict[str, str] = {}
        for name in dict.fromkeys(order):
            self._formats[name] = _numbered(self._kind(name), {*taken, *self._formats.values()})

    def of(self, name: str) -> str:
        return self._formats.get(name, name)

    def fields(self, name: str) -> list[tuple[Field, Field]]:
        """Each field, and the same renamed. A number that only repeats a link is left out."""
        record, names = self._records[name], self._field_names(name)

        def condition(old: Condition) -> Condition:
            return attrs.evolve(old, field=names.get(old.field, old.field))

        def renamed(old: Field) -> Field:
            return attrs.evolve(
                old,
                name=names[old.name],
                to=old.to and self.of(old.to),
                count=names.get(old.count, old.count) if isinstance(old.count, str) else old.count,
                skip=old.skip and names.get(old.skip, old.skip),
                given=tuple(map(condition, old.given)),
            )

        return [(field, renamed(field)) for field in record.fields if field.name in names]

    def record(self, name: str) -> RecordFormat:
        record, names = self._records[name], self._field_names(name)
        if sprite := record.sprite:
            words = {key: getattr(sprite, key) for key in _SPRITE_WORDS}
            renamed: dict[str, Any] = {key: names.get(old, old) for key, old in words.items()}
            sprite = attrs.evolve(sprite, **renamed)
        return attrs.evolve(record, fields=tuple(f for _, f in self.fields(name)), sprite=sprite)

    def applied(self, game: Game) -> Game:
        """With its inferred formats as declared ones."""
        records = {name: each for name, each in game.records.items() if name not in game.inferred}
        records |= {self.of(n): self.record(n) for n in self._formats if n in game.inferred}
        tables = (attrs.evolve(t, record=t.record and self.of(t.record)) for t in game.tables)
        return attrs.evolve(game, tables=tuple(tables), records=records, inferred=())

    def _kind(self, name: str | None) -> str:
        if name is None or name not in self._records:
            return "handler" if name == CODE else "data"
        record = self._records[name]
        if record.sprite or record.palettes:
            return "sprite" if record.sprite else "palettes"
        links = [field for field in record.fields if field.to and field.to in self._records]
        later = reached(self._records, (field.to or "" for field in links))
        draws = any(self._records[each].sprite for each in later)
        meanings = {m for field in record.fields for m in self._meanings[name, field.name]}
        if name in later:
            return "command" if "jump" in meanings else "frame" if draws else "entry"
        if lists := [f for f in record.fields if f.count != 1 and f.to]:
            item = self._kind(lists[0].to)
            is_directory = lists[0].count == TO_FIRST_TARGET and item in _LISTS
            return _LISTS[item] if is_directory else f"{item}_list"
        return "picture" if draws else "place" if {"x", "y"} <= meanings else "record"

    def _field_names(self, name: str) -> dict[str, str]:
        record = self._records[name]
        needed = {used for field in record.fields for used in names_used(field)} | self._borrowed
        links = {
            (f.at, FIELD_SIZES[f.type], f.given)
            for f in record.fields
            if f.type in ("pointer", "offset") and f.count == 1
        }
        names = {field.name: field.name for field in record.fields if field.name in self._borrowed}
        for field in (field for field in record.fields if field.name not in names):
            is_link = is_number(field) and (field.at, FIELD_SIZES[field.type], field.given) in links
            if field.name in needed or not is_link or record.sprite:
                names[field.name] = _numbered(self._role(name, field), names.values())
        return names

    def _role(self, name: str, field: Field) -> str:
        record = self._records[name]
        if field.type == "unknown":
            return "unknown"
        if field.to == name:
            return "next" if field.type == "inline" else "jump"
        if not is_number(field):
            kind = self._kind(field.to)
            return kind if field.count == 1 or kind.endswith("s") else f"{kind}s"
        for key in _SPRITE_WORDS if record.sprite else ():
            if getattr(record.sprite, key) == field.name:
                return key
        meanings = self._meanings[name, field.name]
        if any(field.name == other.count for other in record.fields):
            return "count"
        if tests := list(_tests_of(field, record.fields)):
            is_flag = "jump" not in meanings and all(t.mask.bit_count() < 4 for t in tests)
            return "flags" if is_flag else "type"
        if len(words := meanings & {"x", "y", "attributes"}) == 1 and not record.sprite:
            return words.pop()
        return next((f"{m}_{field.at:02x}" for m in _TELLING if m in meanings), field.name)


def _tests_of(field: Field, fields: Iterable[Field]) -> Iterable[Condition]:
    return (test for other in fields for test in other.given if test.field == field.name)


def _numbered(stem: str, taken: Collection[str]) -> str:
    names = (stem, *(f"{stem}_{n}" for n in range(2, len(taken) + 2)))
    return next(name for name in names if name not in taken)
