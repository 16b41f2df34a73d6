"""A game's dataflow analyses and record layouts, without the code that is unrelated to fighters."""

from port.analysis.layouts.may_read.flow import Layouts
from port.analysis.rom import Rom
from port.fighters.discovery.run import discover, discover_tables, follower_of, knows_id_field


def layouts_of(rom: Rom) -> Layouts:
    def make() -> Layouts:
        readers = [(t.address, r.address) for t in discover_tables(rom) for r in t.readers]
        structs = discover(rom).structs if knows_id_field(rom) else ()
        return Layouts(follower_of(rom), structs, readers)

    return rom.once("layouts", make)
