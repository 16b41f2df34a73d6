"""IPS and BPS patches, and port packages."""

import port
from fuzz import game, packed, trees
from fuzz.target import Mutator, Target, blindly
from fuzz.world import World
from port.boards.patched import load_patched
from port.build.patching import Format


def _patch(world: World, format: Format, mutate: Mutator) -> Target:
    old, name = game.plain_program(), f"patches/a.{format}"
    hacks = (old[:9] + b"new" + bytes(40) + old[52:], old[0x400:0x500] + b"abc" * 30, old + b"end")
    seeds = [port.create_patch(old, new, format) for new in hacks]
    base = world.workspace.rom("raw").image
    return world.target(name, seeds, lambda: load_patched(world.root / name, base), mutate)


def ips(world: World) -> Target:
    return _patch(world, "ips", blindly)


def bps(world: World) -> Target:
    return _patch(world, "bps", packed.bps)


def package(world: World) -> Target:
    path, seeds = world.root / "package.json", []
    for build in ("cartridge", "material"):
        port.create_package(world.workspace, build, path)
        seeds.append(path.read_bytes())
    roms = [world.root / name for name in ("tiny.bin", "tiny.zip", "hack.ips")]

    def apply() -> None:
        ending = ".zip" if b'"cps2' in path.read_bytes() else ".bin"
        port.apply_package(path, roms, world.root / "rebuilt" / f"tiny{ending}")

    return world.target(path.name, seeds, apply, trees.json_trees(seeds))
