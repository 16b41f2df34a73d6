"""The list of ids that a game offers: bytes or words, ended by a negative one."""

from collections.abc import Collection

from port.rom.image import Program, View

ROSTER = "roster"  # its label
_IDS = 0x100


def listed_ids(program: Program, address: int, width: int, view: View) -> tuple[int, ...] | None:
    """None if no such list starts at `address`."""
    ids: list[int] = []
    while len(ids) < _IDS and program.holds(at := address + len(ids) * width, width):
        if (id := program.number(at, width, view, signed=True)) < 0:
            return tuple(ids)
        if id >= _IDS:
            break
        ids.append(id)
    return None


def is_of_fighters(ids: tuple[int, ...], width: int, fighters: Collection[int]) -> bool:
    named = {id for id in ids if id in fighters}
    # Words read as bytes would be half zeros.
    return 2 * len(named) > len(ids) + (width == 1 and not any(ids[::2]))
