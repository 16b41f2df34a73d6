"""Who else draws a fighter's tiles."""

import port
from port.core.ranges import Range
from port.games.records import Field, Game, IdTable, RecordFormat, Sprite
from port.rom.image import Image, Program


def test_a_run_of_tiles_names_the_other_fighters_that_draw_it():
    rows = "00001010 00001014 00001018 00001010"  # the last id is a spare copy of Ann
    sprites = "0020 0300  0022 0300  0040 0000"  # tiles 20-23, 22-25 and 40
    program = Program.plain(bytes.fromhex(rows + sprites).ljust(0x40, b"\xff"), 0x1000)
    fields = Field("tile", 0, "u16"), Field("shape", 2, "u16")
    game = Game(
        "g",
        "G",
        fighters={0: "Ann", 1: "Bob", 2: "Cy"},
        tables=(IdTable("art", 0x1000, 4, "data_pointer", "data", count=4, record="sprite"),),
        records={"sprite": RecordFormat(4, fields, sprite=Sprite("tile", "shape", bank=0))},
    )
    rom = port.Rom(Image("a.bin", "raw", program, ""), game)
    runs = port.footprint(rom, fighter="Ann").result.tiles
    assert [(Range(run.start, run.end), run.shared_with) for run in runs] == [
        (Range(0x20, 0x22), ()),
        (Range(0x22, 0x24), (1,)),
    ]
