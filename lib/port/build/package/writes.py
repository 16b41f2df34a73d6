"""Edits as copies from the games and new bytes, and back."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import attrs

from port.boards.cps2.graphics import TILE_SIZE
from port.build.package.format import Copy, Part, Region, Write
from port.core.address import hex_address
from port.core.errors import FormatError
from port.plan.model import Edit, TileEdit
from port.rom.image import Image
from port.rom.layout import REGION_LIMIT
from port.rom.patches.matches import Wanted, changed_runs

_QUOTE = 12  # bytes. Shorter runs are common instructions, which any two programs share.


_Quote = tuple[int, int, str, Region, int]  # start and end in new bytes; set, view and shift


def describe(
    edits: Sequence[Edit | TileEdit], games: Mapping[str, Image], repaints: Mapping[str, str]
) -> tuple[Write, ...]:
    """`repaints` names, by purpose, the set whose tiles an edit changes: what it keeps is a copy.

    Even what the config calls new may hold a game's bytes, as a binary cut from one does, and so
    may a long change. Both are looked up in every view of every game.
    """
    writes = [_as_planned(edit, games, repaints.get(edit.purpose)) for edit in edits]
    new = {part.new: list[_Quote]() for write in writes for part in write.parts if part.new}
    wanted = Wanted(new)
    for name, game in games.items() if any(len(data) >= _QUOTE for data in new) else ():
        views: list[Region] = ["opcode", "data"] if game.key else ["data"]
        for view in (*views, "gfx") if game.graphics else views:
            base = 0 if view == "gfx" else game.program.base
            for number, start, size, place in wanted.quotes(game.dump(view), _QUOTE):
                quote = start, start + size, name, view, base + place - start
                new[wanted.pieces[number]].append(quote)

    def looked_up(part: Part) -> Iterable[Part]:
        return _with_quotes(part.new, new[part.new]) if part.new else [part]

    return tuple(
        attrs.evolve(write, parts=tuple(each for part in write.parts for each in looked_up(part)))
        for write in writes
    )


def _as_planned(edit: Edit | TileEdit, games: Mapping[str, Image], over: str | None) -> Write:
    source, size = edit.source, len(edit.data)
    view: Region
    if isinstance(edit, TileEdit):
        at, view = edit.tile * TILE_SIZE, "gfx"
        copy = source and Copy(source.set, "gfx", source.start * TILE_SIZE, size)
        if over and not copy:
            copy = Copy(over, "gfx", at, size)
    else:
        copy = source and Copy(source.set, source.view, source.start, size)
        at, view = edit.address, edit.view
    parts = _changed(edit.data, copy, _copied(games, copy)) if copy else [Part(new=edit.data)]
    return Write(view, at, edit.purpose, tuple(parts))


def _changed(data: bytes, copy: Copy, old: bytes) -> Iterator[Part]:
    """Copies with their short changes, and between them the long ones as new bytes."""
    done, short = 0, dict[int, bytes]()
    for start, end in [*changed_runs(old, data, gap=1), (len(data), len(data) + _QUOTE)]:
        if end - start < _QUOTE:
            short[start - done] = data[start:end]
            continue
        if start > done:
            yield Part(Copy(copy.set, copy.view, copy.start + done, start - done, short))
        if start < len(data):
            yield Part(new=data[start:end])
        done, short = end, {}


def _with_quotes(data: bytes, quotes: Iterable[_Quote]) -> Iterator[Part]:
    done = 0
    for start, end, name, view, shift in sorted(quotes):
        if start > done:
            yield Part(new=data[done:start])
        if (start := max(start, done)) < end:
            yield Part(Copy(name, view, start + shift, end - start))
            done = end
    if done < len(data):
        yield Part(new=data[done:])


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
    data = game.graphics[copy.start : copy.start + copy.size] if game.graphics else b""
    if len(data) != copy.size:
        raise _damaged(f"it copies from past the graphics of {game.name}")
    return data


def _damaged(why: str) -> FormatError:
    return FormatError(f"the package is damaged: {why}", "Get it again.")
