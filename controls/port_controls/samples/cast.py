"""The two games and who is in them. Names and keys are invented."""

from collections.abc import Mapping
from typing import Literal

from attrs import frozen

from port.boards.cps2.key import Key
from port.core.ranges import Range

Variant = Literal["revised"]
LIMIT = 0x100000


@frozen
class Fighter:
    id: int
    name: str  # as in the source's labels
    first_tile: int


@frozen
class Sample:
    name: str  # of its folder of sources
    title: str
    set_name: str  # whose file layout it borrows
    plugin: str
    key: Key
    fighters: tuple[Fighter, ...]  # in the order of the attract loop and the select screen
    tile_bias: int
    font_tile: int
    stage_tile: int
    free_tiles: tuple[Range, ...]  # blank, and used by nothing
    scene_sizes: tuple[int, ...]  # of the blocks of filler that give the program a real size
    variants: tuple[Variant, ...] = ()

    def fighter(self, fighter_id: int) -> Fighter:
        return {fighter.id: fighter for fighter in self.fighters}[fighter_id]


@frozen(kw_only=True)
class Donor(Sample):
    ordinary: int  # the id of the fighter to port
    giant: int


@frozen(kw_only=True)
class Host(Sample):
    spare: int  # an id that has rows but no fighter
    spare_aliases: int  # whose rows those copy


DONOR = Donor(
    name="donor",
    title="Starfall Brawl",
    set_name="xmvsf",
    plugin="sample_donor",
    key=Key(0x5D1C_93A7_0E64_B8F2, LIMIT, (0x0C80, 0x7E57, 0xD0A1)),  # cmpi.l #n, d0
    fighters=(
        Fighter(0x02, "vesper", 0x35000),
        Fighter(0x00, "tock", 0x02000),
        Fighter(0x04, "juniper", 0x18000),
        Fighter(0x06, "basalt", 0x24000),
    ),
    tile_bias=0x1800,
    font_tile=0x10000,
    stage_tile=0x10400,
    free_tiles=(Range(0x0E000, 0x0F000), Range(0x3F000, 0x40000)),
    scene_sizes=(0x1D000, 0xB8000, 0x3D000, 0x210000),
    ordinary=0x02,
    giant=0x06,
)

HOST = Host(
    name="host",
    title="Harbor Clash",
    set_name="mvsc",
    plugin="sample_host",
    key=Key(0xA36F_41D8_C27B_195E, LIMIT, (0x0C81, 0x4A2B, 0x6C1D)),  # cmpi.l #n, d1
    fighters=(
        Fighter(0x00, "marlin", 0x03000),
        Fighter(0x02, "ember", 0x22800),
        Fighter(0x04, "bruin", 0x33000),
        Fighter(0x06, "quill", 0x07000),
    ),
    tile_bias=0x2400,
    font_tile=0x12000,
    stage_tile=0x14800,
    free_tiles=(Range(0x0C000, 0x0C500), Range(0x2A000, 0x2A500), Range(0x3FF00, 0x40000)),
    scene_sizes=(0x23000, 0xC0000, 0x76000, 0x248000),
    variants=("revised",),
    spare=0x08,
    spare_aliases=0x02,
)

SAMPLES: tuple[Sample, ...] = (DONOR, HOST)

# The host's revised build moves every fighter's code and data, and edits these rows, given by
# table and id. Every other row holds the same value, or points at the same thing.
REVISED_SHIFT = 0x126
REVISED_ROWS: Mapping[tuple[str, int], Literal["value", "record", "own_row", "added"]] = {
    ("vitality", 0x04): "value",
    ("palettes", 0x06): "record",  # one colour of what the row points at
    ("palettes", 0x08): "own_row",
    ("names", 0x08): "own_row",
    ("hit_boxes", 0x0A): "added",
}
