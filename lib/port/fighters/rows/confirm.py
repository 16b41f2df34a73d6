"""Whether the program bears out the tables that a user declared."""

from collections.abc import Iterator, Mapping

from port.analysis.rom import Rom
from port.core.result import Gap
from port.core.words import some
from port.fighters.discovery.model import DiscoveredTable
from port.fighters.discovery.run import knows_id_field
from port.fighters.ownership.xref_graph import XrefGraph
from port.games.records import IdTable


def unconfirmed(
    rom: Rom, xref_graph: XrefGraph, discovered: Mapping[str, DiscoveredTable]
) -> Iterator[Gap]:
    """Any bytes read as rows, and most differ from their neighbours, so `own` proves nothing."""
    followed = knows_id_field(rom)

    def confirmed(table: IdTable) -> bool:
        if (found := discovered.get(table.name)) and found.stride == table.stride:
            return True
        # Discovery misses some tables, so a declared reader stands in for it.
        return (not followed or table.reader is not None) and _is_named(xref_graph, table)

    hinted = (t for t in (rom.game.tables if rom.game else ()) if t.name in rom.hinted_tables)
    if names := [table.name for table in hinted if not confirmed(table)]:
        lacking = "indexes them by the id at that stride" if followed else "names their addresses"
        remedy = "give the table's reader" if followed else "hint that code's entry"
        yield Gap(
            f"that the game has the tables {some(names, 8)}",
            f"You declared them, and no instruction was found that {lacking}. Correct each "
            f"declaration or, if you know the code that reads it, {remedy}.",
        )


def _is_named(xref_graph: XrefGraph, table: IdTable) -> bool:
    # Tables that share a stride may be read from the start of their common row.
    starts = range(table.address - max(table.stride - table.row_size, 0), table.address + 1)
    return any(edge.direct for start in starts for edge in xref_graph.entering(start))
