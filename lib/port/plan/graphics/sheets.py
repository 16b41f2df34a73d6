"""`[sheets.NAME]`: a picture becomes tiles, palettes and sprite lists, or repaints tiles."""

import itertools
import struct
from collections.abc import Sequence

import numpy as np

from port.boards.cps2.graphics import TILE_SIZE, TRANSPARENT_PEN, decode_tiles, encode_tiles
from port.boards.cps2.sprites import BANK_TILES, SHEET_WIDTH, STOCK_TILES, Block
from port.core import masks
from port.core.errors import ArgumentError, FormatError
from port.core.result import Finding
from port.core.words import counted
from port.fighters.contents.banks import bank_field_of
from port.graphics.census import lazy_graphics
from port.graphics.demand import spell
from port.graphics.frames import Placed
from port.graphics.model import TileMove
from port.graphics.seating import Group, moved
from port.plan.config.sheets import SheetEntry, is_label_of, symbol
from port.plan.draft import Draft
from port.plan.graphics import enlarged, pens
from port.plan.graphics.cutting import SIDE, Cut, cut_sheet, tiles_of
from port.plan.graphics.lists import ListFormat, list_format
from port.plan.graphics.png import PENS, IndexedImage, Painted, as_pens, read_png, with_palettes
from port.plan.graphics.seat import Room, Share, no_room, seat_shares
from port.plan.model import TileEdit


def add_sheets(draft: Draft) -> None:
    """After the fighters, whose tiles have less choice of place."""
    _add_each(draft, [name for name in draft.config.sheets if not _is_early(draft, name)])


def add_early_sheets(draft: Draft) -> None:
    """Before the fighters: those that repaint, and those whose labels a fighter's rows name."""
    _add_each(draft, [name for name in draft.config.sheets if _is_early(draft, name)])


def _is_early(draft: Draft, name: str) -> bool:
    rows = (row for fighter in draft.config.fighters.values() for row in fighter.rows.values())
    named = any(is_label_of(name, row.value) for row in rows)
    return named or draft.config.sheets[name].replace is not None


def _add_each(draft: Draft, names: Sequence[str]) -> None:
    """Those that repaint go first, since they have no choice of place."""
    sheets, earlier = draft.config.sheets, dict[str, list[int]]()
    for name in sorted(names, key=lambda name: sheets[name].replace is None):
        entry = sheets[name]
        with draft.step(key := f"sheets.{name}"):
            picture = read_png(draft.file(entry.file), entry.transparent)
            if entry.replace is None:
                _add(draft, key, symbol(name), entry, picture, earlier)
            else:
                _repaint(draft, key, entry.replace, picture, entry.keep_indices)


def _palettes_of(draft: Draft) -> list[pens.Colours]:
    donors = (entry.donor for entry in draft.config.fighters.values() if entry.donor)
    return pens.known_palettes([draft.host, *map(draft.rom, donors)])


def _add(
    draft: Draft,
    key: str,
    name: str,
    entry: SheetEntry,
    picture: IndexedImage,
    earlier: dict[str, list[int]],
) -> None:
    lists = list_format(draft.host.game, entry.format)
    if entry.palettes == 1 and not entry.keep_indices:
        picture = pens.in_known_order(picture, _palettes_of(draft))
    painted = with_palettes(picture, entry.palettes)
    if not entry.keep_indices:
        _check_against_earlier(entry.file, painted, earlier)
    cut = cut_sheet(painted.pixels, entry)
    if not picture.clear:
        message = f"{entry.file} has no transparent colour, so its background is drawn."
        step = f"If that is not meant, add transparent = {picture.indices[0, 0]} under [{key}]."
        corners = {int(picture.indices[y, x]) for y in (0, -1) for x in (0, -1)}
        on_background = len(corners) == 1 and len(picture.painted) > 1
        draft.report(
            Finding("sheet_opaque", "review" if on_background else "warning", key, message, step)
        )
    if painted.error:
        message = f"Its colours were rounded to the board's, by up to {painted.error} of 255."
        step = "Channels that are multiples of 17 are exact."
        draft.report(Finding("colours_rounded", "note", key, message, step))
    room = Room.of(draft, f"{key}.tiles")
    bank, moves = _seat(room, key, entry, lists, cut)
    palettes = struct.pack(f">{len(painted.words)}H", *painted.words)
    draft.label(f"{name}_palette", draft.add(f"{key}.palette", palettes))
    _write_frames(draft, key, name, lists, cut, moves)
    draft.label(f"{name}_count", len(cut.frames))
    draft.label(f"{name}_tile", min(move.to for move in moves))
    draft.label(f"{name}_bank", room.board.entry(Block(bank * BANK_TILES)).y)
    draft.examined.append(
        f"{key}: {counted(len(cut.frames), 'frame')} in {counted(len(cut.tiles), 'tile')} of bank "
        f"{bank}, and {cut.saved:,} saved by sharing"
    )
    if bank * BANK_TILES >= STOCK_TILES:
        enlarged.report(draft, key, room.board, bank_field_of(draft.host), bank)


def _check_against_earlier(file: str, painted: Painted, earlier: dict[str, list[int]]) -> None:
    """`earlier` holds, by file, the colours that each sheet so far paints with."""
    used = {pen for pen in np.unique(painted.pixels).tolist() if pen % PENS != TRANSPARENT_PEN}
    words = [word * (pen in used) for pen, word in enumerate(painted.words)]
    for other, theirs in earlier.items():
        pens.check_agrees(file, words, other, theirs)
    earlier[file] = words


def _seat(
    room: Room, key: str, entry: SheetEntry, lists: ListFormat, cut: Cut
) -> tuple[int, Sequence[TileMove]]:
    fixed = {bank for bank in (entry.host_bank, lists.sprite.bank) if bank is not None}
    if len(fixed) > 1:
        cause = f"the host draws the format {entry.format} from bank {lists.sprite.bank}"
        raise ArgumentError(cause, f"Drop host_bank under [{key}].")
    shares, banks = [Share(lists.sprite.bank, Group(cut.pieces))], sorted(fixed) or None
    if (seated := room.choose(lambda free: seat_shares(shares, free, banks))) is None:
        raise no_room(room, key, shares, banks)
    room.claim(seated.all)
    for move in seated.all:
        data = b"".join(cut.tiles[tile] for tile in range(move.start, move.end))
        room.draft.tile_edits.append(TileEdit(move.to, data, room.purpose))
    return seated.bank, seated.all


def _write_frames(
    draft: Draft, key: str, name: str, lists: ListFormat, cut: Cut, moves: Sequence[TileMove]
) -> None:
    frames = [
        lists.pack([Placed(x, y, Block(moved(moves, b.tile), b.attributes)) for x, y, b in frame])
        for frame in cut.frames
    ]
    different = list(dict.fromkeys(frames))
    start = draft.add(f"{key}.lists", b"".join(different), lists.head.view)
    starts = itertools.accumulate(map(len, different), initial=start)
    places = dict(zip(different, starts, strict=False))
    for number, frame in enumerate(frames):
        draft.label(f"{name}_frame_{number}", places[frame])
    pointers = b"".join(places[frame].to_bytes(4) for frame in frames)
    draft.label(f"{name}_frames", draft.add(f"{key}.frames", pointers))


def _repaint(draft: Draft, key: str, first: int, picture: IndexedImage, keep_indices: bool) -> None:
    """Only tiles that differ are written, so the rest of the game's art stays out of patches."""
    height, width = picture.indices.shape
    if height % SIDE or width % SIDE or first % SHEET_WIDTH + width // SIDE > SHEET_WIDTH:
        raise FormatError(
            f"{picture.name} is {width} x {height}, which is not whole tiles of the sheet from "
            f"{spell(first)}",
            "Its sides must be multiples of 16, and it must end by column 15 (256 pixels).",
        )
    graphics, down, across = lazy_graphics(draft.host), height // SIDE, width // SIDE
    if (last := first + SHEET_WIDTH * (down - 1) + across - 1) * TILE_SIZE >= graphics.size:
        cause = f"{picture.name} reaches tile {spell(last)}, past the host's graphics"
        raise ArgumentError(cause, f"Check replace under [{key}].")
    old = np.frombuffer(graphics[first * TILE_SIZE : (last + 1) * TILE_SIZE], np.uint8)
    old = old.reshape(-1, TILE_SIZE)
    if keep_indices:
        rows = tiles_of(as_pens(picture))
    else:
        numbers = SHEET_WIDTH * np.arange(down)[:, None] + np.arange(across)
        before = decode_tiles(old.tobytes())[numbers].swapaxes(1, 2).reshape(height, width)
        rows = tiles_of(pens.repainted_pens(picture, before, _palettes_of(draft)))
    new = old.copy()
    for row, line in enumerate(rows):
        tiles = np.frombuffer(encode_tiles(line), np.uint8).reshape(-1, TILE_SIZE)
        new[row * SHEET_WIDTH :][: len(tiles)] = tiles
    changed = (new != old).any(axis=1)
    for run in masks.to_ranges(changed):
        draft.write_tiles(f"{key}.tiles", first + run.start, new[run.start : run.end].tobytes())
    count = counted(int(changed.sum()), "tile")
    draft.examined.append(f"{key}: {count} repainted, of {rows.shape[0] * rows.shape[1]:,}")
    if not changed.any():
        message = f"{picture.name} holds just the tiles that the host has there."
        draft.report(Finding("sheet_unchanged", "note", key, message, ""))
