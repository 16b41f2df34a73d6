"""Arguments as a notebook has them."""

import inspect
from pathlib import Path

import numpy as np
import pytest

import port

CODE = bytes.fromhex("7001 4e75").ljust(0x400, b"\xff")  # moveq #1,d0; rts


@pytest.fixture
def path(tmp_path):
    (tmp_path / "a.bin").write_bytes(CODE)
    return tmp_path / "a.bin"


@pytest.mark.parametrize("number", [np.int64, np.uint16])
def test_numpy_integers_answer_as_plain_ones(path, number):
    def answers(n, several):
        hints = port.Hints(reserved=(port.Range(n(0xFF10), n(0xFF20)),), labels={"a": n(0xFF00)})
        entries = several([n(0xFF00)])
        rom = port.load(path, board="raw", base=n(0xFF00), entries=entries, hints=hints)
        assert rom.program.read(n(0xFF00), n(0x200), "data") == CODE[:0x200]  # ends past 16 bits
        return (
            port.read(rom, at="a", count=n(2)),
            port.rows(rom, fighter=n(2)),
            port.capacity(rom, blocks=several([n(0x20), n(0x10)]), align=n(4)),
            port.survey(rom, range=port.Range(n(0xFF00), n(0xFF04))),
        )

    assert repr(answers(number, np.array)) == repr(answers(int, list))


def test_a_step_may_give_the_draft_numpy_integers(path):
    root = path.parent
    (root / "port.toml").write_text(
        'format = 1\n[sets.a]\npath = "a.bin"\nboard = "raw"\nbase_address = 0xff00\n'
    )
    (root / "b.toml").write_text('format = 1\nhost = "a"\n')

    def step(draft):
        draft.patch("p", draft.address(np.uint16(0xFFFE)), b"abcd")
        assert draft.read(np.uint16(0xFFFE), np.uint8(4)) == b"abcd"

    plan = port.plan_build(port.open_workspace(root), root / "b.toml", steps=[step]).result
    assert [(claim.start, claim.end) for claim in plan.claims] == [(0xFFFE, 0x10002)]


def test_every_function_refuses_a_path_for_a_rom_or_a_workspace(path):
    rom, refused = port.load(path, board="raw", base=0), set()
    for name in port.__all__:
        if not inspect.isfunction(function := getattr(port, name)):
            continue
        parameters = inspect.signature(function).parameters.values()
        roms = [p for p in parameters if "rom.Rom" in str(p.annotation)]
        needed = {p.name: rom if p in roms else "x" for p in parameters if p.default is p.empty}
        for one in (*roms, *(p for p in parameters if p.name == "workspace")):
            for wrong in ("host", Path("host")):
                with pytest.raises(port.PortError, match=f"`{one.name}` takes a (Rom|Workspace)"):
                    function(**needed | {one.name: wrong})
            refused.add(name)
    assert refused >= {"rows", "merge", "picture", "load", "build_set", "acceptance", "check"}
    with pytest.raises(port.PortError, match="takes a path"):
        port.load(rom)
