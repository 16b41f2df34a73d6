"""Where each board can have program ROM, however many files a set brings."""

from port.boards.load import SET_BOARDS
from port.core.address import BUS_MASK
from port.core.ranges import Range


def rom_space(board: str) -> tuple[Range, ...]:
    """A raw image has no board, and may lie anywhere."""
    if board in SET_BOARDS:
        from port.boards.cps2.sets import program_space

        return program_space(board)
    if board == "cps1":
        from port.boards.cps1.bare import ROM_SPACE

        return (Range(0, ROM_SPACE),)
    if board == "neogeo":
        from port.boards.neogeo import WINDOW

        return Range(0, WINDOW.size), WINDOW
    if board == "megadrive":  # without add-ons, a cartridge may answer up to the Z80's space
        return (Range(0, 0xA00000),)
    return (Range(0, BUS_MASK + 1),)
