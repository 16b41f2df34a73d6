"""How many tiles each kind of board can address, and where a sprite keeps the extra bits.

Only the stock board is confirmed in MAME. The others are read from their emulators' sources.
"""

import attrs

from port.boards.cps2.sprites import BANK_TILES, END_ATTRIBUTES, STOCK_TILES, Block, Entry
from port.core.errors import ArgumentError

Y_BIT_12, Y_BIT_15, X_BIT_10 = 0x1000, 0x8000, 0x0400


@attrs.frozen
class Profile:
    name: str
    title: str
    tiles: int
    bit_18: int = 0  # its place in the Y word
    bit_19: int = 0  # its place in the X word

    def ends_list(self, entry: Entry) -> bool:
        if entry.attributes >= END_ATTRIBUTES:
            return True
        if self.bit_18 == Y_BIT_15:
            return entry.x == entry.y == 0x8000
        return bool(entry.y & Y_BIT_15)

    def block(self, entry: Entry) -> Block:
        """What this board takes the entry to mean."""
        bank = entry.y >> 13 & 3
        bank |= (4 if entry.y & self.bit_18 else 0) | (8 if entry.x & self.bit_19 else 0)
        return Block(bank * BANK_TILES + entry.code, entry.attributes)

    def entry(self, block: Block, x: int = 0, y: int = 0, priority: int = 7) -> Entry:
        """How a game for this board writes the block."""
        if not 0 <= block.tile < self.tiles:
            raise ArgumentError(f"a {self.title} board has no tile {block.tile:#x}")
        bank, code = divmod(block.tile, BANK_TILES)
        x = x & 0x3FF | priority << 13 | (self.bit_19 if bank & 8 else 0)
        y = y & 0x3FF | (bank & 3) << 13 | (self.bit_18 if bank & 4 else 0)
        return Entry(x, y, code, block.attributes)


STOCK = Profile("cps2", "stock CPS-2", STOCK_TILES)
PROFILES = (
    STOCK,
    Profile("cps2-turbo", "CPS2 Turbo", 0x80000, Y_BIT_12),
    Profile("cps2-wide", "CPS-2 WIDE", 0x60000, Y_BIT_12),
    Profile("cps2x", "CPS-2X", 0x100000, Y_BIT_15, X_BIT_10),
)


def profile(board: str) -> Profile:
    for known in PROFILES:
        if known.name == board:
            return known
    names = ", ".join(known.name for known in PROFILES)
    raise ArgumentError(f"{board!r} is not a board with CPS-2 tiles", f"Use one of {names}.")
