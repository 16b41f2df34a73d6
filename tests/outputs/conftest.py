"""A CPS-2 host that is small enough to build many times. It stands in mvsc's place."""

import functools
import hashlib
import random
import zipfile
from pathlib import Path

import attrs
import pytest

import port
from port.boards.cps2.cipher import store
from port.boards.cps2.key import Key, encode_key
from port.boards.words import swapped
from port.build.sets import write_zip
from port.core.ranges import Range
from port.games.manager import load_plugins
from port.workspace.port_toml import load_set

plugins = functools.cache(load_plugins)  # loading them is half of a small build's time
KEY = Key(0x0123456789ABCDEF, 0x4000)
LAYOUT = [
    ("t.03", "program", 0, 0x4000, "swapped"),
    ("t.04", "program", 0x4000, 0x4000, "swapped"),
    *((f"t.{13 + 2 * n}m", "graphics", 2 * n, 0x80000, "word_of_8") for n in range(4)),
    ("t.01", "audio", 0, 0x400, "plain"),
    ("t.11m", "samples", 0, 0x400, "swapped"),
    ("t.key", "key", 0, 20, "plain"),
]


def host_files():
    plain = bytearray(b"\xff" * 0x8000)
    plain[:0x100] = bytes.fromhex("00ff8000") + bytes.fromhex("00000100") * 63
    plain[0x100:0x104] = bytes.fromhex("4e71 60fc")
    program = swapped(store(bytes(plain), KEY, [Range(0, 8), Range(0x100, 0x104)]))
    noise = random.Random(1)
    files = {name: noise.randbytes(16) * (size // 16) for name, _, _, size, _ in LAYOUT}
    return files | {"t.03": program[:0x4000], "t.04": program[0x4000:], "t.key": encode_key(KEY)}


class Project:
    def __init__(self, root: Path):
        self.root, self.host, self.out = root, root / "roms/mvsc.zip", root / "out/mvsc.zip"
        self.files = host_files()
        write_zip(self.host, self.files)
        pin = hashlib.sha256(swapped(self.files["t.03"] + self.files["t.04"])).hexdigest()
        row = '{{ name = "{}", region = "{}", offset = {}, size = {}, load = "{}" }}'
        (root / "port.toml").write_text(
            f'format = 1\n[sets.host]\npath = "roms/mvsc.zip"\nsha256 = "{pin}"\nset = "mvsc"\n'
            'hints = { free = ["0x5000:0x6000"] }\n'
            f"layout = {{ files = [{', '.join(row.format(*part) for part in LAYOUT)}] }}\n"
        )
        (root / "builds").mkdir()
        self.config("hack")

    def config(self, name, text=""):
        (self.root / f"builds/{name}.toml").write_text(f'format = 1\nhost = "host"\n{text}\n')

    @property
    def workspace(self):
        found = port.open_workspace(self.root)
        return attrs.evolve(found, loader=lambda name: load_set(found, name, plugins=plugins()))

    def build(self, *steps, name="hack", **options):
        return port.build_set(self.workspace, name, steps=steps, **options)

    @staticmethod
    def poke(address, data, view="data"):
        return lambda draft: draft.patch(f"poke@{address:x}", address, data, view)

    def built(self):
        with zipfile.ZipFile(self.out) as archive:
            return {name: archive.read(name) for name in archive.namelist()}

    def snapshot(self, *, hidden=False):
        names = (path.relative_to(self.root) for path in self.root.rglob("*") if path.is_file())
        shown = (n for n in names if hidden or not any(part[0] == "." for part in n.parts))
        return {name.as_posix(): (self.root / name).read_bytes() for name in shown}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
