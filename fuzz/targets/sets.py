"""ROM sets in each container, single files, and keys."""

import zipfile
from typing import Any

import py7zr

from fuzz import game, packed
from fuzz.target import Mutator, Target, blindly
from fuzz.world import World
from port.boards.cps2.cipher import decrypt
from port.boards.cps2.key import DEAD_KEY, decode_key, encode_key
from port.boards.load import load_image
from port.boards.words import swapped
from port.core.errors import PortError
from port.rom.layout import Layout, Part

_VECTORS = bytes.fromhex("00ff8000" + "00000200" * 63)
_CARTRIDGE = (_VECTORS + b"SEGA MEGA DRIVE ").ljust(0x200) + bytes.fromhex("60fe") * 8
_NEO_GEO = (_VECTORS + b"NEO-GEO\0").ljust(0x122, b"\0") + bytes.fromhex("4ef9 00000200") * 40
_SET = {"tiny.03": _VECTORS, "tiny.key": encode_key(DEAD_KEY)}
_LAYOUT = Layout(
    (Part("tiny.03", "program", 0, 0x100, "swapped"), Part("tiny.key", "key", 0, 20, "plain"))
)
_WAYS: tuple[dict[str, Any], ...] = (
    {},
    {"layout": _LAYOUT},
    {"board": "raw", "base": 0},
    *({"board": board} for board in ("cps2", "cps1", "neogeo", "megadrive")),
)


def _loading(world: World, name: str, seeds: list[bytes], mutate: Mutator = blindly) -> Target:
    def load(**way: Any) -> None:
        image = load_image(world.root / name, **way)
        if image.identity:
            image.identity()
        if image.files:
            image.files()

    def in_each_way() -> None:
        refusals = []
        for way in _WAYS:
            try:
                load(**way)
            except PortError as error:
                refusals.append(error)
        if len(refusals) == len(_WAYS):
            raise refusals[0]

    return world.target(name, seeds, in_each_way, mutate)


def zip_archive(world: World) -> Target:
    methods = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_LZMA)
    return _loading(world, "sets/a.zip", [packed.zipped(_SET, method) for method in methods])


def seven_zip(world: World) -> Target:
    names = ("COPY", "LZMA", "BZIP2", "DEFLATE", "ZSTD", "PPMD", "BROTLI")
    methods = (getattr(py7zr, f"FILTER_{name}") for name in names)
    seeds = [packed.seven_zipped(_SET, method) for method in methods]
    seeds.append(packed.seven_zipped(_SET, py7zr.FILTER_LZMA2, packed_header=True))
    return _loading(world, "sets/a.7z", seeds, packed.seven_zip)


def members(world: World) -> Target:
    sets = (
        _SET,
        {**game.set_files(), "tiny.03": bytes(0x80000), "tiny.key": _SET["tiny.key"]},
        {"a/game-p1.p1": swapped(_NEO_GEO), "a/game-p2.sp2": bytes(64), "readme.txt": b"hello"},
        {"even.bin": _NEO_GEO.ljust(0x400)[0::2], "odd.bin": _NEO_GEO.ljust(0x400)[1::2]},
        {"game.md": _CARTRIDGE},
    )
    return _loading(world, "sets/b.zip", list(map(packed.zipped, sets)), packed.members)


def single_file(world: World) -> Target:
    block = _CARTRIDGE.ljust(0x4000, b"\0")
    smd = bytes(0x200) + block[1::2] + block[0::2]
    seeds = [_CARTRIDGE, swapped(_CARTRIDGE), smd, _NEO_GEO, swapped(_NEO_GEO)]
    return _loading(world, "sets/a.bin", seeds)


def key(_: World) -> Target:
    def run(data: bytes) -> None:
        key = decode_key(data)
        assert decode_key(encode_key(key)) == key
        decrypt(_VECTORS, key)

    return Target([encode_key(game.KEY), encode_key(DEAD_KEY)], run)
