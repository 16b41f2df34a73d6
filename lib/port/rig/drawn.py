"""List the tiles that a run drew, in the forms that `tiles` and `capacity` take."""

import struct
from collections.abc import Collection, Iterable, Sequence
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import attrs

from port.boards.cps2.coverage import covered
from port.boards.cps2.profiles import Y_BIT_15, profile
from port.boards.cps2.sprites import END_ATTRIBUTES, ENTRY_SIZE, LIST_SIZE, SCROLL_TILES, Entry
from port.core.address import Tile
from port.core.errors import ArgumentError
from port.core.ranges import Range, merged, total
from port.core.result import Coverage, Finding, Gap, Listing, Result, conclude
from port.core.words import counted
from port.graphics.demand import spell_range
from port.rig.diagnostic_files import NO_CREDIT, Artifact, DiagnosticRun, DiagnosticWriter
from port.rig.diagnostic_input import DiagnosticSet, PlayerInput, inputs_of, watch
from port.rig.probes import Probe

OBJECT_RAM, HINTS = "object-ram.bin", "hints.toml"
_PALETTES = 32
_END = Entry(0x8000, 0x8000, 0, END_ATTRIBUTES).pack()  # ends the list on every board
_GAPS = (
    Gap("tiles that this run did not show", "they may still be in use", needed=False),
    Gap("scroll registers that change within a frame", "each is read once a frame", needed=False),
    NO_CREDIT,
)


class _Seen(NamedTuple):
    frame: int
    layer: int  # 0 for a sprite
    entry: Entry


@attrs.frozen
class DrawnSprite:
    tile: Tile
    width: int
    height: int
    palette: int
    first_frame: int


@attrs.frozen
class DrawnRange:
    start: Tile
    end: Tile
    by: str  # sprites, scroll1, scroll2 or scroll3


@attrs.frozen
class DrawnTiles:
    first_frame: int
    last_frame: int
    sprite_tiles: int
    scroll_tiles: int
    palettes: tuple[int, ...]  # of the sprites
    sprites: Listing[DrawnSprite]
    ranges: Listing[DrawnRange]
    run: DiagnosticRun


def drawn_tiles(
    subject: DiagnosticSet,
    play: PlayerInput,
    keeper: DiagnosticWriter,
    first: int = 1,
    palettes: Collection[int] = (),
) -> Result[DrawnTiles]:
    """With `palettes`, only the sprites in those: that is how one fighter is picked out."""
    if not 1 <= first <= play.frames:
        raise ArgumentError(f"the run has no frame {first:,}", f"Give 1 to {play.frames:,}.")
    if any(palette not in range(_PALETTES) for palette in palettes):
        raise ArgumentError("there is no such palette", f"Give 0 to {_PALETTES - 1}.")
    board = profile(subject.rom.image.board)
    probe = _probe(first, long_marker=board.bit_18 == Y_BIT_15)
    recording = watch(subject, play, [probe])
    seen = recording[probe]
    if palettes:
        seen = [one for one in seen if one.layer == 0 and _palette(one.entry) in palettes]
    sprites = [one for one in seen if one.layer == 0]
    tiles = {"sprites": covered(board.block(one.entry) for one in sprites)}
    for layer in (1, 2, 3):
        codes = (one.entry.code for one in seen if one.layer == layer)
        tiles[f"scroll{layer}"] = merged(_scroll_tiles(layer, code) for code in codes)

    files: list[Artifact] = [("tiles", HINTS, _hints(r for by in tiles.values() for r in by))]
    crashed = subject.crashed(recording)
    findings = [*subject.findings, *crashed]
    if sprites:
        files.append(("tiles", OBJECT_RAM, _as_lists([one.entry for one in sprites])))
    else:
        message = f"No such sprite was drawn, so there is no {OBJECT_RAM}."
        remedy = "Run more frames, or give input with --replay or --hold."
        findings.append(Finding("no_sprites", "review", subject.name, message, remedy))
    shapes: dict[tuple[int, int, int, int], int] = {}
    for frame, _, entry in sprites:
        block = board.block(entry)
        shapes.setdefault((block.tile, block.width, block.height, _palette(entry)), frame)
    record = DrawnTiles(
        first,
        play.frames,
        total(tiles["sprites"]),
        total(merged(r for by, ranges in tiles.items() if by != "sprites" for r in ranges)),
        tuple(sorted({_palette(one.entry) for one in sprites})),
        Listing.of(DrawnSprite(*shape, frame) for shape, frame in sorted(shapes.items())),
        Listing.of(DrawnRange(r.start, r.end, by) for by, ranges in tiles.items() for r in ranges),
        keeper.keep("tiles", subject, play, recording.arguments, files, crashed),
    )
    scope = f"the tiles that {subject.name} drew in {counted(play.frames - first + 1, 'frame')}"
    return conclude(record, findings, Coverage(scope, (), _GAPS), inputs_of(subject, play))


def _probe(first: int, *, long_marker: bool) -> Probe[list[_Seen]]:
    def read(path: Path) -> list[_Seen]:
        records = struct.iter_unpack("<II4H", path.read_bytes())
        return [_Seen(frame, layer, Entry(*words)) for frame, layer, *words in records]

    lua = resources.files("port.rig").joinpath("drawn.lua").read_text(encoding="utf-8")
    return Probe(f"local first, long_marker = {first}, {str(long_marker).lower()}\n{lua}", read)


def _palette(entry: Entry) -> int:
    return entry.attributes % _PALETTES


def _scroll_tiles(layer: int, code: int) -> Range:
    """Tiles of 8, 16 and 32 pixels, as the 16-pixel tiles that hold them."""
    first, count = {1: (code >> 1, 1), 2: (code, 1), 3: (4 * (code & 0x3FFF), 4)}[layer]
    return Range(SCROLL_TILES.start + first, SCROLL_TILES.start + first + count)


def _as_lists(entries: Sequence[Entry]) -> bytes:
    """As dumps of object RAM, joined."""
    room = LIST_SIZE // ENTRY_SIZE - 1
    lists = (entries[at : at + room] for at in range(0, len(entries), room))
    return b"".join(
        (b"".join(entry.pack() for entry in one) + _END).ljust(LIST_SIZE, b"\0") for one in lists
    )


def _hints(ranges: Iterable[Range]) -> bytes:
    lines = "".join(f'  "{spell_range(tiles)}",\n' for tiles in merged(ranges))
    return f"# For [sets.ID.hints] in port.toml.\nreserved_tiles = [\n{lines}]\n".encode()
