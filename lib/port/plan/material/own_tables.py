"""Id tables in the porter's own code. No step lengthens them, so they must be long enough."""

from collections.abc import Iterator, Sequence

import attrs

from port.analysis.extents.id_tables import IDS
from port.analysis.rom import Rom
from port.core.address import hex_address
from port.core.result import Finding, Gap
from port.m68k.decode import Instruction
from port.m68k.forms import Mode
from port.plan.draft import Draft


def short_tables(
    draft: Draft, key: str, section: Rom, code: Sequence[Instruction]
) -> Iterator[Finding]:
    """`section` is one section of linked code, as a program of its own."""
    game = draft.host.game
    ids = [c.start for c in draft.claims.made if c.space == "ids" and c.start < IDS]
    if game is None or game.id_offset is None or not (ids := sorted(set(ids) - game.cast)):
        return
    field = (game.id_offset, game.id_offset + 1)
    if not any(o.mode is Mode.DISP and o.value in field for i in code for o in i.operands):
        return
    from port.fighters.discovery.run import discover_tables, with_game

    why = "Its masks and tests, and its tables in other sections, are yours to keep right."
    draft.gaps.append(Gap(f"what {key} does with a new id", why, needed=False))
    for table in discover_tables(with_game(section, attrs.evolve(game, tables=()))):
        for id in ids:
            if (row := max(reader.rows[id] or 0 for reader in table.readers)) >= table.room:
                message = (
                    f"Its table at {hex_address(table.address)} has room for {table.room} rows, "
                    f"and id {id:#04x} reads row {row}."
                )
                yield Finding("id_past_table", "review", key, message, "Lengthen the table.")
