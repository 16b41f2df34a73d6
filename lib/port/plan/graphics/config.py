"""`[sheets.NAME]` of a build config, and the faults of a fighter's keys about tiles."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import attrs

from port.boards.cps2.sprites import BANK_TILES, SHEET_WIDTH

if TYPE_CHECKING:
    from port.plan.fighter.config import FighterEntry

BANKS = 8  # that a sprite's Y word can name, on any board


@attrs.frozen
class SheetEntry:
    file: str


def fighter_faults(entry: "FighterEntry") -> Iterator[str]:
    for key, bank in (("donor_bank", entry.donor_bank), ("host_bank", entry.host_bank)):
        if bank is not None and not 0 <= bank < BANKS:
            yield f"{key}: must be from 0 to {BANKS - 1}"
    for index, tiles in enumerate(entry.tiles or ()):
        if not tiles.size or tiles.end > BANKS * BANK_TILES:
            yield f"tiles[{index}]: must hold tiles, all below {BANKS * BANK_TILES:#x}"
    if entry.tile_shift % SHEET_WIDTH or entry.tile_shift >= BANK_TILES:
        yield "tile_shift: must be a multiple of 0x10 below 0x10000, so that blocks stay whole"
    elif entry.tile_shift and not entry.tiles:
        yield "tile_shift: moves only the ranges in tiles, and there are none"
