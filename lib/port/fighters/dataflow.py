"""A game's dataflow analyses and record layouts, without the code that is unrelated to fighters."""

from collections.abc import Iterator

import numpy as np

from port.analysis.cfg import graph_of
from port.analysis.components import unrelated_code
from port.analysis.layouts.infer import Layouts
from port.analysis.record_walk.tables import rows
from port.analysis.rom import Rom
from port.fighters.discovery.run import discover, discover_tables, knows_id_field, with_discovered
from port.fighters.numbers.switches import Numbers


def follower_of(rom: Rom) -> Numbers:
    """One that sees no access to a field or variable in unrelated code."""
    wide = with_discovered(rom)

    def make() -> Numbers:
        return Numbers(graph_of(rom.survey), unrelated_code(rom.survey, _anchors(wide)))

    return wide.once("follower", make)


def layouts_of(rom: Rom) -> Layouts:
    def make() -> Layouts:
        readers = [(t.address, r.address) for t in discover_tables(rom) for r in t.readers]
        structs = discover(rom).structs if knows_id_field(rom) else ()
        return Layouts(follower_of(rom), structs, readers)

    return rom.once("layouts", make)


def _anchors(rom: Rom) -> Iterator[int]:
    yield from (reader.address for table in discover_tables(rom) for reader in table.readers)
    if game := rom.game:
        refs = rom.survey.references
        yield from refs.source[np.isin(refs.target, [t.address for t in game.tables])].tolist()
        for table in (table for table in game.tables if table.kind.startswith("code")):
            yield from filter(None, (row.target for row in rows(rom.program, game, table)))
