"""Mistakes that a porter might make in the sample donor's record formats."""

from collections.abc import Mapping
from typing import Any

import attrs

from port.analysis.rom import Rom
from port.fighters.discovery.run import with_game
from port.games.records import Sprite


@attrs.frozen
class Mistake:
    name: str
    edited: str  # a format, or FORMAT.FIELD
    change: Mapping[str, Any]
    place: str  # that a finding should name
    reader: str  # the routine that reads it
    table: str = "animations"

    def made_in(self, rom: Rom) -> Rom:
        assert rom.game
        name, _, key = self.edited.partition(".")
        record = rom.game.records[name]
        fields = (attrs.evolve(f, **self.change) if f.name == key else f for f in record.fields)
        record = attrs.evolve(record, **({"fields": tuple(fields)} if key else self.change))
        return with_game(rom, attrs.evolve(rom.game, records={**rom.game.records, name: record}))


def _of_field(name: str, field: str, reader: str, **change: Any) -> Mistake:
    return Mistake(name, field, change, field, reader)


_UNBIASED = Sprite("code", "attributes")
MISTAKES = (
    _of_field("a pointer as a number", "frame.picture", "anim_load", type="u32", to=None),
    _of_field("frames too far apart", "frame.next", "anim_load", at=0x12),
    _of_field("a list one short", "sprite_list.blocks", "blocks_banked", count_add=0),
    _of_field("a list one long", "sprite_list.blocks", "blocks_banked", count_add=2),
    Mistake("no bias", "block", {"sprite": _UNBIASED}, "block.code", "blocks_banked"),
    Mistake(
        "one palette", "palette_pair", {"size": 0x20}, "palette_pair", "colours_copy", "palettes"
    ),
)
