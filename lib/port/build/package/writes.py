"""Edits as copies from the games and new bytes, and back."""

import functools
from collections.abc import Iterator, Mapping, Sequence

import attrs

from port.boards.cps2.graphics import TILE_SIZE
from port.build.package.format import Copy, Part, Region, Write
from port.core.address import hex_address
from port.core.errors import FormatError
from port.plan.model import Edit, TileEdit
from port.rom.image import Image
from port.rom.layout import REGION_LIMIT
from port.rom.patches.matches import Index, changed_runs
from port.rom.patches.quotes import quotes

_QUOTE = 12  # bytes. Shorter runs are common instructions, which any two programs share.


class Describer:
    def __init__(self, games: Mapping[str, Image], *, every_view: bool = False) -> None:
        """With `every_view`, graphics are searched for program bytes, and the reverse."""
        self._games, self._every_view = games, every_view
        self._index = functools.cache(lambda name, view: Index(games[name].dump(view)))

    def write(self, edit: Edit | TileEdit, over: str | None = None) -> Write:
        """`over` is the set whose tiles the edit repaints, so that what it keeps is a copy."""
        source = edit.source
        view: Region
        if isinstance(edit, TileEdit):
            copy = source and Copy(source.set, "gfx", source.start * TILE_SIZE, len(edit.data))
            at, view = edit.tile * TILE_SIZE, "gfx"
            if over and not copy:
                copy = Copy(over, "gfx", at, len(edit.data))
        else:
            copy = source and Copy(source.set, source.view, source.start, len(edit.data))
            at, view = edit.address, edit.view
        if copy:
            old = _copied(self._games, copy)
            changes = {a: edit.data[a:b] for a, b in changed_runs(old, edit.data, gap=1)}
            if all(len(change) < _QUOTE for change in changes.values()):
                return Write(view, at, edit.purpose, (Part(attrs.evolve(copy, changes=changes)),))
            parts = self._around(edit.data, copy, changes)
        else:
            parts = self._new(edit.data, view)
        return Write(view, at, edit.purpose, tuple(parts))

    def _around(self, data: bytes, copy: Copy, changes: Mapping[int, bytes]) -> Iterator[Part]:
        """A long change may itself come from a game, so it is looked up like new material."""
        done = 0
        for at, change in [
            *((a, c) for a, c in changes.items() if len(c) >= _QUOTE),
            (len(data), b""),
        ]:
            if at > done:
                inside = {a - done: c for a, c in changes.items() if done <= a < at}
                yield Part(Copy(copy.set, copy.view, copy.start + done, at - done, inside))
            yield from self._new(change, copy.view)
            done = at + len(change)

    def _new(self, data: bytes, view: Region) -> Iterator[Part]:
        """Even what the config calls new may hold a game's bytes, as a binary cut from one does."""
        found, done = sorted(self._quotes(data, view)) if len(data) >= _QUOTE else [], 0
        for start, end, name, read_in, shift in found:
            if start > done:
                yield Part(new=data[done:start])
            if (start := max(start, done)) < end:
                yield Part(Copy(name, read_in, start + shift, end - start))
                done = end
        if done < len(data):
            yield Part(new=data[done:])

    def _quotes(self, data: bytes, view: Region) -> Iterator[tuple[int, int, str, Region, int]]:
        for name, game in self._games.items():
            views: Sequence[Region] = ("opcode", "data") if game.key else ("data",)
            tiles: Sequence[Region] = ("gfx",) if game.graphics else ()
            usual = tiles if view == "gfx" else views
            for read_in in (*views, *tiles) if self._every_view else usual:
                base = 0 if read_in == "gfx" else game.program.base
                for start, size, place in quotes(data, self._index(name, read_in)):
                    if size >= _QUOTE:
                        yield start, start + size, name, read_in, base + place - start


def replay(
    writes: Sequence[Write], games: Mapping[str, Image]
) -> tuple[list[Edit], list[TileEdit]]:
    edits, tiles = list[Edit](), list[TileEdit]()
    sizes = (part.copy.size for write in writes for part in write.parts if part.copy)
    if sum(sizes) > 2 * REGION_LIMIT:
        raise _damaged(f"it copies more than {2 * REGION_LIMIT:,} bytes")
    for write in writes:
        data = b"".join(_bytes(part, games) for part in write.parts)
        if write.view != "gfx":
            edits.append(Edit(write.at, data, write.view, write.purpose))
        elif write.at % TILE_SIZE or len(data) % TILE_SIZE or write.at + len(data) > REGION_LIMIT:
            raise _damaged(f"the write at {hex_address(write.at)} is not of whole tiles of a board")
        else:
            tiles.append(TileEdit(write.at // TILE_SIZE, data, write.purpose))
    return edits, tiles


def _bytes(part: Part, games: Mapping[str, Image]) -> bytes:
    if part.copy is None or part.new is not None:
        if part.copy or part.new is None:
            raise _damaged("a part must be either a copy or new")
        return part.new
    data = bytearray(_copied(games, part.copy))
    for at, change in part.copy.changes.items():
        data[at : at + len(change)] = change
    if len(data) != part.copy.size:
        raise _damaged("a change lies outside its copy")
    return bytes(data)


def _copied(games: Mapping[str, Image], copy: Copy) -> bytes:
    if (game := games.get(copy.set)) is None:
        raise _damaged(f"it copies from {copy.set[:80]!r}, which is not among its sets")
    if copy.view != "gfx":
        return game.program.read(copy.start, copy.size, copy.view)
    if len(data := game.dump("gfx")[copy.start : copy.start + copy.size]) != copy.size:
        raise _damaged(f"it copies from past the graphics of {game.name}")
    return data


def _damaged(why: str) -> FormatError:
    return FormatError(f"the package is damaged: {why}", "Get it again.")
