"""Hacks of the sample host, made from what its linker knows, and how each pair conflicts."""

import functools
import hashlib
from collections.abc import Callable, Mapping

import attrs

from port.analysis.record_walk import walk_fighter
from port.analysis.rom import Rom
from port.boards.cps2.cipher import decrypt, store
from port.boards.cps2.graphics import TILE_SIZE
from port.boards.cps2.key import DEAD_KEY, Key, encode_key
from port.core.ranges import Range
from port_controls.checks.support.loaded import sample_rom
from port_controls.samples import HOST, assemble, truth

OTHER_KEY = attrs.evolve(HOST.key, master=0x0123456789ABCDEF)
NEW_ART = Range(HOST.free_tiles[0].start + 0x40, HOST.free_tiles[0].start + 0x42)
Edits = Mapping[int, bytes]  # as their readers see them


@functools.cache
def host() -> Rom:
    """Its files are gone once it is loaded, so hacks are told apart by their regions alone."""
    rom = sample_rom(HOST)
    return attrs.evolve(rom, image=attrs.evolve(rom.image, identity=None))


def hacked(name: str, edits: Edits, key: Key = HOST.key) -> Rom:
    """Edits of the plain program, stored for `key` in the views that the linker's notes give."""
    base, plain = host(), bytearray(assemble(HOST).plain)
    for at, data in edits.items():
        plain[at : at + len(data)] = data
    fetched = [Range(0, 8), *(p.range for p in truth(HOST).owned if p.view == "opcode")]
    stored = store(bytes(plain), key, fetched)
    program = attrs.evolve(base.program, data=stored, opcodes=decrypt(stored, key))
    image = attrs.evolve(
        base.image,
        name=name,
        program=attrs.evolve(program, limit=key.limit),
        sha256=hashlib.sha256(stored).hexdigest(),
        key=encode_key(key),
    )
    return Rom(image)


def _repainted(tiles: Edits) -> Callable[[], bytes]:
    @functools.cache
    def graphics() -> bytes:
        region = bytearray(host().image.dump("gfx"))
        for at, data in tiles.items():
            region[at : at + len(data)] = data
        return bytes(region)

    return graphics


def row(table: str, id: int) -> int:
    return next(r.address for r in truth(HOST).id_tables[table].rows if r.id == id)


def moved(table: str, to: int, added: bytes = b"") -> dict[int, bytes]:
    """The table at `to`, and each relocation that named it redirected."""
    found = truth(HOST).id_tables[table]
    named = (r for r in truth(HOST).relocations if r.target == found.address and not r.relative)
    rows = b"".join(r.data for r in found.rows)
    return {to: rows + added, **{r.address: to.to_bytes(4) for r in named}}


def program_hacks() -> tuple[dict[str, Rom], dict[tuple[str, str], str]]:
    plain, free = assemble(HOST).plain, 0x3E0000
    colours, bank = bytes(range(1, 65)), row("tile_banks", 0)
    # move.w #52, o_y(a4)
    height = plain.index(bytes.fromhex("397c0034"), truth(HOST).symbols["cast_marlin"])
    edits: dict[str, tuple[Edits, Key]] = {
        "re-keyed": ({height + 3: b"\x40"}, OTHER_KEY),
        "decrypted": ({height + 3: b"\x40", bank: b"\x40"}, DEAD_KEY),
        "other field": ({height + 5: bytes([plain[height + 5] ^ 2]), bank + 1: b"\1"}, HOST.key),
        "spare's colours": ({row("palettes", 8): free.to_bytes(4), free: colours}, HOST.key),
        "spare's bank": ({row("tile_banks", 8): b"\x60\0", row("vitality", 2): b"\0\7"}, HOST.key),
        "adds colours": (
            moved("palettes", free + 0x100, (free + 0x200).to_bytes(4)) | {free + 0x200: colours},
            HOST.key,
        ),
        "adds frames": (
            moved("animations", free + 0x300, (free + 0x400).to_bytes(4))
            | {
                free + 0x400: bytes.fromhex(
                    "0002 0002 0000 8001 00000000 0102030405060708 003e0404"
                )
            },
            HOST.key,
        ),
    }
    conflicts = {
        ("re-keyed", "other field"): "same_instruction",
        ("decrypted", "other field"): "same_instruction same_row",
        ("spare's colours", "spare's bank"): "same_id",
        ("spare's colours", "adds colours"): "edits_moved",
        ("adds colours", "adds frames"): "same_id",
    }
    return {name: hacked(name, *how) for name, how in edits.items()}, conflicts


def tile_hacks() -> tuple[dict[str, Rom], dict[tuple[str, str], str]]:
    art = min(truth(HOST).tiles[0]) * TILE_SIZE
    blank, pixels = HOST.free_tiles[0].start * TILE_SIZE, host().image.dump("gfx")

    def flipped(at: int) -> dict[int, bytes]:
        return {at: bytes([pixels[at] ^ 0x55])}

    tiles = {
        "top row": flipped(art) | {blank: b"\x11" * 4 * TILE_SIZE},
        "bottom row": flipped(art + TILE_SIZE - 1) | flipped(art + TILE_SIZE),
        "next tile": flipped(art + TILE_SIZE) | {blank + 3 * TILE_SIZE: b"\x22" * 2 * TILE_SIZE},
    }
    conflicts = {("top row", "bottom row"): "same_tile", ("top row", "next tile"): "same_space"}
    base = host().image
    images = (attrs.evolve(base, name=n, graphics=_repainted(own)) for n, own in tiles.items())
    return {image.name: Rom(image) for image in images}, conflicts


def sprite_hacks() -> tuple[dict[str, Rom], dict[tuple[str, str], str]]:
    """Each points one sprite, two tiles wide, at the same blank tiles. Two also paint them."""
    program, game, hacks = host().program, host().game, {}
    assert game
    sprite = game.records["block"].sprite
    assert sprite
    for name, id, index, painted in (("art", 0, 0, 2), ("other art", 6, 0, 2), ("clear", 0, 1, 0)):
        use = walk_fighter(program, game, id).sprites[index]  # both fighters are in bank 0
        rom = hacked(name, {use.address: (NEW_ART.start - sprite.bias).to_bytes(2) + b"\1\0"})
        art = _repainted({NEW_ART.start * TILE_SIZE: bytes([id + 1]) * painted * TILE_SIZE})
        hacks[name] = Rom(attrs.evolve(rom.image, graphics=art))
    drawn = {(name, "clear"): "draws_overwritten" for name in ("art", "other art")}
    return hacks, {("art", "other art"): "same_space", **drawn}
