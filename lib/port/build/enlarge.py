"""Further graphics files for an enlarged board, numbered so that `--board` alone loads them."""

import attrs

from port.boards.cps2.graphics import TILE_SIZE
from port.boards.cps2.profiles import STOCK, profile
from port.core.errors import ArgumentError
from port.rom.layout import Layout, Part, file_number

_STOCK_END = STOCK.tiles * TILE_SIZE
_GROUP = 0x1000000  # four files of 4 MiB, as WIDE and CPS-2X have them
_BELOW = ((21, 23, 25, 27), (22, 24, 26, 28))
_ABOVE = ((31, 33, 35, 37), (32, 34, 36, 38))


def enlarged(layout: Layout, board: str, end: int, stem: str) -> Layout:
    """`layout` for `board`, with files up to byte `end` of the graphics if it can have them."""
    if end > (tiles := profile(board).tiles) * TILE_SIZE:
        raise ArgumentError(
            f"tile {end // TILE_SIZE - 1:#07x} lies beyond the {tiles:#x} of a {board} board",
            "Build for a board with more tiles.",
        )
    layout = attrs.evolve(layout, board=board)
    if board == STOCK.name:  # MAME's driver has a fixed list of files
        return layout
    if _end(layout) < min(end, _STOCK_END):
        layout = _with_group(layout, _spare(layout, _BELOW)[0], _STOCK_END, stem)
    while _end(layout) < end:
        numbers, *later = _spare(layout, _ABOVE)
        reach = _end(layout) + _GROUP if later else end + -end % _GROUP
        layout = _with_group(layout, numbers, reach, stem)
    return layout


def _end(layout: Layout) -> int:
    return max((part.end for part in layout.parts("graphics")), default=0)


def _spare(layout: Layout, groups: tuple[tuple[int, ...], ...]) -> list[tuple[int, ...]]:
    taken = {file_number(part.name) for part in layout.files}
    if spare := [numbers for numbers in groups if taken.isdisjoint(numbers)]:
        return spare
    raise ArgumentError(
        "the host has no socket number left for more graphics",
        "Declare its layout in the workspace, with blank files where the new tiles go.",
    )


def _with_group(layout: Layout, numbers: tuple[int, ...], end: int, stem: str) -> Layout:
    start = _end(layout)
    group = (
        Part(f"{stem}.{number}m", "graphics", start + 2 * lane, (end - start) // 4, "word_of_8")
        for lane, number in enumerate(numbers)
    )
    return attrs.evolve(layout, files=(*layout.files, *group))
