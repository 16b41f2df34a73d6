"""The one way to load a ROM.

A board is a module with `load(container, request) -> Image | None`, which answers None when no
board was named and the container is not its own. Add it to `BOARDS` and `_loaders`.
"""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from port.boards.request import Request
from port.core.errors import ArgumentError, RomError
from port.rom.image import Image
from port.rom.layout import Layout, file_number

if TYPE_CHECKING:
    from port.rom.containers import Container

SET_BOARDS = ("cps2", "cps2-turbo", "cps2-wide", "cps2x")
BOARDS = (*SET_BOARDS, "cps1", "neogeo", "megadrive", "raw")
_PACKED = (".zip", ".7z", ".rar", ".gz", ".tar", ".xz", ".tgz")


def load_image(
    path: str | os.PathLike[str],
    *,
    board: str | None = None,
    base: int | None = None,
    set: str | None = None,
    layout: Layout | None = None,
    allow_missing: bool = False,
) -> Image:
    """Load a zip, 7z, folder or single file. Graphics are read only when `image.graphics()` is.

    `board` is needed for raw images, with their `base` address, for CPS-1 programs that MAME does
    not list, and for enlarged CPS-2 sets that have no `layout`. `set` picks a clone out of a
    merged archive.

    `allow_missing` is for `identify` alone: a set that lacks a program file, its key or its parent
    then loads with an empty program instead of raising `RomError`.
    """
    from port.rom.containers import Container

    request = Request(board or (layout.board if layout else None), base, set, layout, allow_missing)
    _check(request)
    container = Container(Path(path))
    if _is_collection(container):
        raise _unknown(container)
    for load in _loaders(request.board):
        if image := load(container, request):
            return image
    raise _unknown(container)


def _loaders(board: str | None) -> Iterator[Callable[["Container", Request], Image | None]]:
    if board in (None, "cps1"):  # first, since some of its files are named much like CPS-2's
        from port.boards.cps1 import sets as cps1

        yield cps1.load
    if board in (None, *SET_BOARDS):
        from port.boards.cps2 import sets

        yield sets.load
    if board in (None, "megadrive"):
        from port.boards import megadrive

        yield megadrive.load
    if board in (None, "neogeo"):
        from port.boards import neogeo

        yield neogeo.load
    if board == "raw":
        from port.boards import raw

        yield raw.load


def _check(request: Request) -> None:
    if request.board not in (None, *BOARDS):
        raise ArgumentError(f"there is no board {request.board!r}", f"Use {', '.join(BOARDS)}.")
    if request.base is not None and request.board != "raw":
        raise ArgumentError("only a raw image takes a base address", "Add --board raw.")
    if request.board == "cps1":
        if request.layout:
            raise ArgumentError("a cps1 program takes no layout", "Join its files into one.")
    elif (request.set or request.layout) and request.board not in (None, *SET_BOARDS):
        raise ArgumentError(
            f"a {request.board} image takes no set name or layout", "Leave that out."
        )


def _is_collection(container: "Container") -> bool:
    """Archives, with loose files that are only some of the sets. A set may keep a backup."""
    packed = [member for member in container.members if member.name.endswith(_PACKED)]
    if container.is_file or not packed:
        return False
    paths = {member.folders for member in container.members}
    depth = min(map(len, paths))  # of the folder that holds everything
    while len({path[:depth] for path in paths}) > 1:
        depth -= 1
    loose = [member for member in container.members if not member.name.endswith(_PACKED)]
    on_top = [member for member in loose if len(member.folders) == depth]
    if sum(file_number(member.name) is not None for member in on_top) >= 2:
        return False
    return len(on_top) < len(loose) or len(packed) > len(loose)


def _unknown(container: "Container") -> RomError:
    from port.core.words import some

    if packed := [m.entry.path for m in container.members if m.name.endswith(_PACKED)]:
        if container.is_file:
            return RomError(
                f"{container.given} is not a zip or 7z archive, or its start is damaged",
                "Unpack it into a folder, or copy it again.",
            )
        one_set = "ROM files" if len(packed) == len(container.members) else "just one set's files"
        return RomError(
            f"{container.given} holds archives, not {one_set}: {some(packed)}",
            "Give the path of one of them" + ("." if container.is_folder else ", once unpacked."),
        )
    if container.links and not container.members:
        return RomError(
            f"{container.given} holds only links, which are not followed inside a set",
            "Give the folder that holds the real files.",
        )
    if not any(member.size for member in container.members):
        return RomError(f"{container.given} is empty", "Check the path.")
    if len(container.members) == 1:
        return RomError(
            f"{container.given} is not a known set, and has no Mega Drive or Neo Geo header",
            "For a CPS-2 set, give its archive or folder. For a CPS-1 program, use --board cps1. "
            "For a bare 68000 image, use --board raw --base ADDR.",
        )
    return RomError(
        f"{container.given} is not a known game: no file has a catalogued hash or name",
        "If it is a CPS-2 set with numbered files, use --board cps2 or an enlarged board "
        f"({', '.join(SET_BOARDS[1:])}); otherwise declare its layout in the workspace. "
        "For the files of a CPS-1 program, use --board cps1.",
    )
