"""A workspace with one of each file that the kernel reads, made by the kernel's own writers."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from importlib import resources
from pathlib import Path

import attrs

import port
from fuzz import game
from fuzz.packed import zipped
from fuzz.target import Mutator, Target, blindly
from port.evidence.facts.model import FactProbe
from port.games.manager import load_plugins
from port.server.rom_cache import RomCache
from port.store.facts import add_fact
from port.workspace.port_toml import Workspace
from port_controls.checks.support.ledgers import Project


def text_seed(name: str) -> bytes:
    return (resources.files(__package__) / "seeds" / name).read_bytes()


class World:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        files = {
            "tiny.zip": zipped(game.set_files()),
            "tiny.bin": game.plain_program(),
            "hack.ips": b"PATCH\0\x10\x10\0\2\0\x09EOF",
            "other.ips": b"PATCH\0\x10\x12\0\2\0\x09EOF",
            "tiny.sym": b"helper = $480\n",
            "tiny.trace": b"000400: lea $ff8400.l, A6\n",
            "blob.bin": bytes(range(2, 66)),
            "sheet.png": game.sheet(),
            "extra.o": game.elf(linked=False),
            "notes/state.md": b"# State\nBob walks.\n",
            "port.toml": text_seed("port.toml"),
            **{f"builds/{name}.toml": text_seed(f"{name}.toml") for name in BUILDS},
        }
        for name, data in files.items():
            self.write(name, data)
        # As the server has it, so that no path in an input leads out of this folder.
        self.rom_cache = RomCache(self.root, (), load_plugins())
        self.workspace = self.confined(self.rom_cache, keep=True)

    @staticmethod
    def confined(rom_cache: RomCache, *, keep: bool = False) -> Workspace:
        loader = functools.cache(rom_cache.rom) if keep else rom_cache.rom
        return attrs.evolve(rom_cache.described(), loader=loader, may_read=rom_cache.may_read)

    def write(self, name: str, data: bytes) -> Path:
        (path := self.root / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        return path

    @contextlib.contextmanager
    def holding(self, name: str, data: bytes) -> Iterator[Path]:
        """The workspace with `data` in place of one file."""
        path = self.root / name
        old = path.read_bytes() if path.exists() else None
        try:
            yield self.write(name, data)
        finally:
            path.unlink() if old is None else path.write_bytes(old)

    def target(
        self, name: str, seeds: list[bytes], use: Callable[[], object], mutate: Mutator = blindly
    ) -> Target:
        """Its input is the file `name`, which `use` then reads."""

        def run(data: bytes) -> object:
            with self.holding(name, data):
                return use()

        return Target(seeds, run, mutate)

    @functools.cached_property
    def records(self) -> Path:
        """The root, once it also holds ledgers, receipts, a contract and facts."""
        port.build_set(self.workspace, "cartridge")
        project = Project(self.root, ["walk", "win"])
        project.run("one", ["walk", "win"], speed_percent=99.5, frames=600)
        project.review("one", "walk")
        project.review("one", "win", accept=False)
        add = functools.partial(add_fact, self.workspace, "raw", source="a probe")
        first = add("Ann is slow.", tier="inferred")
        probe = FactProbe("bytes", ("0x1010:0x1012", "data"), "0003")
        add("Ann's speed is 3.", tier="measured", probe=probe, supersedes=[first])
        return self.root


BUILDS = ("cartridge", "material", "fighter")
