"""port.toml and build configs, and the files that they name."""

import gzip
import tomllib

import port
from fuzz import game, packed, trees
from fuzz.target import Target
from fuzz.world import BUILDS, World, text_seed
from port.games.hints import Hints
from port.server.rom_cache import RomCache
from port.workspace.hints.files import gather
from port.workspace.inventory import list_workspace

_HINTS = b"""
entries = [0x400]
code = ["0x490:0x49e"]
executed = [0x480]
data = ["0x1000:0x1052"]
tables = [{ address = 0x1000, count = 2, format = "long_pointer", site = 0x418, view = "data" }]
pointers = [0x1020]
not_pointers = [0x1030]
reserved = ["0x2f00:0x3000"]
free = ["0x2000:0x2f00"]
reserved_tiles = ["0x10:0x20"]
free_tiles = ["0x100:0x200"]
labels = { helper = 0x480 }
"""
_SYMBOLS = (
    b"helper = $480 ; why\r\nnext: equ helper + 2\n.set a, 0x400\n#define b (0x490)\nc equ 4A0h\n",
    b"00000480 T helper\n00001000 00000008 d moves\n         U other\nffff8000 A ram\n",
    b"Symbols from a.elf:\nName Value Class Type\nhelper |00000480| T | FUNC|00000006| |.text\n",
    b"Linker script and memory map\n\n.text 0x00000400 0x100\n    0x00000480    helper\n",
    b'Name,Location\n"helper",0x480\nstart,$400\n',
    "$480: helper # why\n0x400 start\n".encode("utf-16"),
)
_TRACE = b"000400: lea $ff8400.l, A6\n   (loops for 2 instructions)\nD0=0 000406: moveq #$0, D0\n"


def workspace(world: World) -> Target:
    def load_all() -> None:
        opened = world.confined(RomCache(world.root, (), world.rom_cache.plugins))
        port.preflight_status(opened, hashing=False)
        list_workspace(opened, world.rom_cache.plugins)
        for name in list(opened.sets)[:4]:
            rom = opened.rom(name)
            for fighter in list(rom.game.fighters)[:1] if rom.game else ():
                port.footprint(rom, fighter=fighter)

    seeds = [text_seed("port.toml")]
    return world.target("port.toml", seeds, load_all, trees.toml_trees(seeds))


def hints(world: World) -> Target:
    head = b'format = 1\n[sets.a]\npath = "tiny.bin"\nboard = "raw"\nbase_address = 0\n'

    def run(data: bytes) -> None:
        with world.holding("port.toml", head + b"[sets.a.hints]\n" + data):
            port.capacity(RomCache(world.root, (), world.rom_cache.plugins).rom("a"))

    return Target([_HINTS], run, trees.toml_trees([_HINTS]))


def build(world: World) -> Target:
    seeds = [text_seed(f"{name}.toml") for name in BUILDS]
    mutate = trees.toml_trees(seeds)
    return world.target("builds/a.toml", seeds, lambda: port.check(world.workspace, "a"), mutate)


def symbols(world: World) -> Target:
    program, seeds = world.workspace.rom("raw").program, [*_SYMBOLS, game.elf(linked=True)]
    return world.target(
        "a.sym", seeds, lambda: gather(Hints(), [world.root / "a.sym"], [], program)
    )


def trace(world: World) -> Target:
    program, path = world.workspace.rom("raw").program, world.root / "a.trace"
    listed = "0x400\n$406 ; why\n"
    seeds = [_TRACE, gzip.compress(_TRACE, mtime=0), listed.encode(), listed.encode("utf-16")]
    return world.target(path.name, seeds, lambda: gather(Hints(), [], [path], program))


def _planning(world: World, *sections: str) -> None:
    """A config with only these sections of material.toml."""
    config = tomllib.loads(text_seed("material.toml").decode())
    kept = {key: config[key] for key in ("format", "host", *sections)}
    with world.holding("builds/a.toml", trees.toml_text(kept)):
        port.check(world.workspace, "a")


def elf_object(world: World) -> Target:
    return world.target("extra.o", [game.elf(linked=False)], lambda: _planning(world, "code"))


def sheet(world: World) -> Target:
    seeds = [game.sheet(), game.sheet(bits=4)]
    return world.target("sheet.png", seeds, lambda: _planning(world, "sheets"), packed.png)
