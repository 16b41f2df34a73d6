"""Plans over small hosts at 0x1000, plain or encrypted, and a 68000 to run what they make."""

import hashlib
from types import SimpleNamespace

import attrs
import pytest

from port.analysis.rom import Rom
from port.boards.cps2.cipher import decrypt, store
from port.boards.cps2.key import decode_key
from port.build.assemble import objects_for
from port.core.ranges import Range
from port.core.read import Snapshot
from port.games.hints import Hints
from port.plan.apply import stored_program
from port.plan.load import load_inputs
from port.plan.run import make_plan
from port.rom.image import Image, Program
from port.workspace.port_toml import SetEntry, Workspace
from port_controls.checks.support.running import call

KEY = bytes.fromhex("ff000240000a39ca39ca39cbb99aa88b31122003")  # field case 13: limit 0x4000


def _host(code, *, base=0x1000, size=0x1000, free=(), encrypted=False, plain=(), game=None, **more):
    """`code` is hex or bytes, and all else is filler that only `free` makes seatable."""
    code = bytes.fromhex(code) if isinstance(code, str) else code
    data = code + (b"\x4a\xfc\xa5\x5a" * (size // 4))[len(code) :]
    for start, end in free:
        end = max(end, start + 64)  # a shorter run is never padding
        data = data[: start - base] + b"\xff" * (end - start) + data[end - base :]
    program = Program.plain(data, base)
    if encrypted:
        key = decode_key(KEY)
        fetched = Range(base, min(plain, default=base + len(code)))
        data = store(data, key, [fetched], base)
        program = Program(data, decrypt(data, key, base), base, key.limit)
    digest = hashlib.sha256(data).hexdigest()
    image = Image("host.bin", "raw", program, digest, key=KEY if encrypted else None)
    hints = Hints(**{"entries": (base,), "free": tuple(Range(*span) for span in free), **more})
    return Rom(image, game, hints)


@pytest.fixture(scope="session")
def host():
    return _host


@pytest.fixture
def plan(tmp_path):
    def planned(rom, config, files=None, *, hacks=None, assemble=True, ledger=None, steps=()):
        for name, data in (files or {}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        roms = {"host": rom, **(hacks or {})}
        sets = {name: SetEntry(name, base=None if name == "host" else "host") for name in roms}
        workspace = Workspace(tmp_path, sets, loader=roms.__getitem__)
        text = Snapshot("builds/b.toml", f'format = 1\nhost = "host"\n{config}'.encode())
        inputs = load_inputs(workspace, "b", text)
        if assemble:
            inputs = attrs.evolve(inputs, objects=objects_for(workspace, inputs.config))
        outcome = make_plan(attrs.evolve(inputs, ledger=ledger or inputs.ledger), steps)
        base, data = rom.program.base, stored_program(rom.image, outcome.result.edits)
        opcodes = decrypt(data, decode_key(rom.image.key), base) if rom.image.key else data
        found = [f for f in outcome.findings if f.place.partition(".")[0] in _OURS]
        return SimpleNamespace(
            outcome=outcome,
            plan=outcome.result,
            labels=outcome.result.labels,
            found=found,
            codes=[finding.code for finding in found],
            program=Program(data, opcodes, base),
            run=lambda at=base: call(at, {base: data}, opcodes={base: opcodes}),
        )

    return planned


_OURS = ("binaries", "code", "hooks", "patches", "merge")
