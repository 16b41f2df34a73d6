import contextlib
import io
import json
from typing import NamedTuple

import pytest

from port.cli.main import main


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def prose(self):
        return " ".join(self.out.split())


def run_command(*words):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main([str(word) for word in words])
    return Ran(status, out.getvalue(), err.getvalue())


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return run_command


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The demo's folder, which no test may change, and what the demo printed."""
    folder = tmp_path_factory.mktemp("demo") / "workspace"
    return folder, run_command("demo", "--out", folder)


@pytest.fixture
def cartridge():
    def make(serial=0):
        rom = bytearray(0x8000)
        rom[:8] = bytes.fromhex("00fffe00 00000200")
        rom[0x100:0x110] = b"SEGA MEGA DRIVE "
        rom[0x200:0x204] = bytes([0x70, serial, 0x60, 0xFE])
        return bytes(rom)

    return make
