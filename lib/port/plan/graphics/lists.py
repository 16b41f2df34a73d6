"""Writing a frame as a sprite list, in the plain format or in one that the host declares."""

from collections.abc import Mapping, Sequence

import attrs

from port.core.errors import ArgumentError
from port.core.words import some
from port.games.formats import is_number
from port.games.records import FIELD_SIZES, Field, Game, RecordFormat, Sprite
from port.graphics.frames import Placed

_WORDS = (
    Field("x", 0, "s16"),
    Field("y", 2, "s16"),
    Field("code", 4, "u16"),
    Field("attributes", 6, "u16"),
)
_PLAIN = {
    "list": RecordFormat(
        2, (Field("count", 0, "u16"), Field("sprites", 2, "inline", "sprite", "count"))
    ),
    "sprite": RecordFormat(8, _WORDS, sprite=Sprite("code", "attributes", x="x", y="y")),
}


@attrs.frozen
class ListFormat:
    """A head that counts the sprites which follow it. What it does not declare is zero."""

    head: RecordFormat
    items: Field
    item: RecordFormat
    sprite: Sprite

    def pack(self, sprites: Sequence[Placed]) -> bytes:
        """Tiles are given by their full numbers."""
        values = {str(self.items.count): len(sprites) - self.items.count_add}
        if self.items.when:
            values[self.items.when.field] = self.items.when.equals
        parts = [_record(self.head, self.items.at, values)]
        names = (self.sprite.x, self.sprite.y, self.sprite.tile, self.sprite.attributes)
        for x, y, block in sprites:
            words = (x, y, block.tile - self.sprite.bias & 0xFFFF, block.attributes)
            values = dict(zip(map(str, names), words, strict=True))
            parts.append(_record(self.item, self.items.stride or self.item.size, values))
        return b"".join(parts)


def list_format(game: Game | None, name: str | None) -> ListFormat:
    records = game.records if game else {}
    if found := _writable(_PLAIN, "list") if name is None else _writable(records, name):
        return found
    able = [each for each in records if _writable(records, each)]
    raise ArgumentError(
        f"the host declares no format {name!r} that a sheet can be written in",
        f"Try {some(able)}."
        if able
        else "It takes a count, then inline sprites that declare their own tile, attributes, x "
        "and y. Leave format out to get plain lists.",
    )


def _writable(records: Mapping[str, RecordFormat], name: str) -> ListFormat | None:
    if (head := records.get(name)) is None:
        return None
    for items in head.fields:
        item = records.get(items.to or "") if items.type == "inline" else None
        if item is None or (sprite := item.sprite) is None or items.unless:
            continue
        others = [f for f in head.fields if f is not items and not (items.when and f.when)]
        words = {sprite.x, sprite.y, sprite.tile, sprite.attributes}
        counted = {items.count, items.when.field if items.when else items.count}
        if _holds(others, counted, items.at) and _holds(item.fields, words, item.size):
            return ListFormat(head, items, item, sprite)
    return None


def _holds(fields: Sequence[Field], wanted: set[str | None] | set[int | str], size: int) -> bool:
    plain = all(is_number(f) and f.at + FIELD_SIZES[f.type] <= size for f in fields)
    return plain and wanted <= {field.name for field in fields}


def _record(record: RecordFormat, size: int, values: Mapping[str, int]) -> bytes:
    data = bytearray(size)
    for field in (field for field in record.fields if field.name in values):
        width, value = FIELD_SIZES[field.type], values[field.name]
        signed = field.type == "s16" or (value < 0 and width > 1)
        try:
            data[field.at : field.at + width] = value.to_bytes(width, signed=signed)
        except OverflowError:
            cause = f"{value} does not fit the {field.type} field {field.name} of a sprite list"
            raise ArgumentError(cause, "Check cell and origin, or leave format out.") from None
    return bytes(data)
