"""Reading a dump of object RAM, whichever way round its bytes are."""

from collections.abc import Iterator

import numpy as np

from port.boards.cps2.profiles import Profile
from port.boards.cps2.sprites import ENTRY_SIZE, LIST_SIZE, Entry, iter_entries
from port.boards.words import swapped
from port.core.errors import ArgumentError
from port.core.words import counted
from port.rom.dumps import dump_bytes

MAX_LISTS = 1024
_UNUSED = 0x1C00  # bits of X and Y that a stock board ignores, and games leave clear


def read_dump(data: bytes, name: str = "the data") -> bytes:
    """The bytes of a binary or text dump, if they are whole entries."""
    dump = dump_bytes(data, name)
    if not dump or len(dump) % ENTRY_SIZE or len(dump) > MAX_LISTS * LIST_SIZE:
        raise ArgumentError(
            f"{name} is no dump of object RAM, which cannot have {counted(len(dump), 'byte')}",
            f"Save {LIST_SIZE:#x} bytes from 0x708000; up to {MAX_LISTS} such lists may be joined.",
        )
    return dump


def iter_lists(dump: bytes, board: Profile) -> Iterator[list[tuple[int, Entry]]]:
    """For each bank of the dump, the numbered entries before its end marker."""
    for start in range(0, len(dump), LIST_SIZE):
        shown = []
        bank = iter_entries(dump[start : start + LIST_SIZE])
        for number, entry in enumerate(bank, start // ENTRY_SIZE):
            if board.ends_list(entry):
                break
            shown.append((number, entry))
        yield shown


def sprite_as_marker(dump: bytes, board: Profile) -> int | None:
    """The first entry that ends a list by Y bit 15, yet has a priority and a Y position."""
    for start in range(0, len(dump), LIST_SIZE):
        bank = enumerate(iter_entries(dump[start : start + LIST_SIZE]), start // ENTRY_SIZE)
        for number, entry in bank:
            if board.ends_list(entry):
                if entry.priority and entry.y & 0x3FF and not board.block(entry).ends_list:
                    return number
                break
    return None


def looks_swapped(dump: bytes, board: Profile) -> bool:
    """Is the dump clearly more like a list of sprites with each pair of bytes exchanged?"""
    as_given, exchanged = _oddities(dump, board), _oddities(swapped(dump), board)
    return as_given > 2 * exchanged + 1


def _oddities(dump: bytes, board: Profile) -> int:
    """Count what games seldom write. Stale entries after the end marker are evidence too."""
    x, y, _, attributes = np.frombuffer(dump, ">u2").astype(np.int32).reshape(-1, 4).T
    marker = (attributes >= 0xFF00) | ((y == 0x8000) & (x & 0x7FFF == 0))
    sprite = ((x | y | attributes) != 0) & ~marker
    # Y bit 12 is no sign of anything: the caller may not know that the board uses it.
    stray = (x & _UNUSED & ~board.bit_19 != 0) | (y & 0x0C00 != 0)
    ending = (y & 0x8000 & ~board.bit_18 != 0) & (y != 0x8000)
    signs = (stray, ending, x >> 13 == 0)
    return sum(int(np.count_nonzero(sign & sprite)) for sign in signs)
