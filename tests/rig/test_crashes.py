"""A small game that is broken in one way at a time. Its source says what must be reported."""

import functools
import json
import subprocess

import pytest

from port.boards.cps2.catalogue import known_set
from port.boards.cps2.regions import split_regions
from port.build.sets import write_folder
from port.rig import crashes
from port.rig.diagnostic_input import PlayerInput, watch_files
from port.rig.emulator import find_mame
from port.rig.probes import Probe
from port.rig.toolchain import assemble

pytestmark = [pytest.mark.mame, pytest.mark.toolchain]
SYSTEM = "spf2t"
# The main loop moves a sprite, and calls `event` in frame 30. The interrupt always counts.
SOURCE = """
        .long   0xff8000, start
        .rept   24
        .long   crash
        .endr
        .long   vblank
        .rept   21
        .long   crash
        .endr
        .org    0x400
start:  move.w  #0x2700, %sr
        lea     0xff8000, %sp
        suba.l  %a0, %a0
        moveq   #63, %d0
1:      add.l   (%a0)+, %d1             | a ROM test reads the vectors
        dbra    %d0, 1b
        clr.w   0xff0002
        move.w  #64, 0x400008
        move.w  #16, 0x40000a
        move.w  #0xff00, 0x914020
        move.w  #0x3f, 0x804170
        move.w  #0x9140, 0x80410a
        move.w  #0x2000, %sr
        bra     loop
        .org    0x500
loop:   jsr     0x700
        stop    #0x2000
        addq.w  #1, 0xff0002
        move.w  0xff0002, %d0
        andi.w  #0xff, %d0
        addi.w  #0xe040, %d0
        move.w  %d0, 0x708000
        move.l  #0x20402340, 0x708002
        move.w  #1, 0x708006
        move.w  #0x8000, 0x70800a
        bra.s   loop
        .org    0x600
vblank: addq.w  #1, 0xff0000
        move.w  0xff0000, 0x8040e0
        {vblank}
        rte
        .org    0x680
crash:  bra.s   crash
skip:   addq.l  #2, 2(%sp)
back:   rte
        .org    0x700
        cmpi.w  #30, 0xff0002
        beq     event
        rts
        .org    0x800
event:  {event}
        rts
"""
CYCLE = "move.w 0xff0000, %d7; ori.w #0xf000, %d7; move.w %d7, 0x914020; move.w #0x9140, 0x80410a"


@functools.cache
def game(event, vblank="", vectors=()):
    layout = known_set(SYSTEM).layout
    program = bytearray(assemble(SOURCE.format(event=event, vblank=vblank)))
    for vector, handler in vectors:
        program[4 * vector : 4 * vector + 4] = handler.to_bytes(4)
    files = {part.name: b"" for part in layout.files}
    files |= split_regions(layout, {"program": bytes(program).ljust(layout.size("program"), b"\0")})
    return files | {part.name: b"\xff" * 20 for part in layout.parts("key")}


@pytest.fixture
def run(monkeypatch):
    """With less patience than the rig has, to be quick."""
    lua = crashes.CRASH.lua.replace(str(crashes.PATIENCE), "240", 1)
    probe = Probe(lua, crashes.CRASH.read, overtime=240)
    monkeypatch.setattr("port.rig.diagnostic_input.CRASH", probe)
    return lambda *how: watch_files(find_mame(None), SYSTEM, game(*how), PlayerInput(40))[probe]


@pytest.mark.parametrize(
    ("event", "kind", "vector", "pc"),
    [
        ("move.w 0xff0001, %d0", "exception", 3, 0x800),
        ("nop; illegal", "exception", 4, 0x802),
        ("divu #0, %d0", "exception", 5, 0x800),
        ("trap #5", "exception", 37, 0x800),
        ("pea 8", "vectors", 0, 8),
        ("jmp 0x500000", "outside", 0, 0x500000),
        ("jmp 0x400", "reset", 0, 0x400),
        ("bra.s event", "frozen", 0, 0x800),
    ],
)
def test_each_way_to_crash_is_named_with_its_place(run, event, kind, vector, pc):
    crash = run(event)
    assert (crash.kind, crash.vector, crash.pc) == (kind, vector, pc)
    assert 29 <= crash.frame <= 34
    assert crash.callers[0] == 0x504
    assert crash.accessed == (0xFF0001 if vector == 3 else None)


@pytest.mark.parametrize(
    "how", [("addq.l #1, 0xff0100; bra.s event",), ("bra.s event", CYCLE)], ids=["busy", "colours"]
)
def test_a_freeze_is_seen_though_memory_or_colours_go_on_changing(run, how):
    assert run(*how).kind == "frozen"


def test_handled_exceptions_and_waits_for_time_and_for_a_button_are_healthy(run):
    event = """
        divu    #0, %d0
        .word   0xa000
        trap    #1
1:      cmpi.w  #90, 0xff0000
        bne.s   1b
2:      btst    #0, 0x804020            | 1 Player Start
        bne.s   2b"""
    assert run(event, "", ((5, 0x686), (10, 0x682), (33, 0x686))) is None


def folder(root, name, event):
    sizes = {part.name: part.size for part in known_set(SYSTEM).layout.files}
    files = {part: data or bytes(sizes[part]) for part, data in game(event).items()}
    write_folder(root / name / SYSTEM, files)
    return root / name / SYSTEM


@pytest.mark.parametrize("command", ["snapshot", "trace", "tiles", "diff"])
def test_every_headless_command_blocks_on_a_crash(cli, tmp_path, command):
    subprocess.run(["git", "init", "-q"], check=True)
    sets = [folder(tmp_path, "bad", "illegal")] * (2 if command == "diff" else 1)
    answer = cli("rig", command, *sets, "--frames", 33, "--out", "o")
    assert answer["status"] == "blocked"
    finding = answer["findings"][0]
    assert (finding["code"], finding["place"]) == ("game_crashed", "0x000800")
    assert "illegal instruction" in finding["message"]
    receipt = json.loads((tmp_path / "o/receipt.json").read_text())
    assert "crash" in {pin["role"] for pin in receipt["artifacts"]}
    assert not (tmp_path / "o/executed.tr").exists()  # the survey would take its garbage for code
    listed = subprocess.check_output(["git", "ls-files", "--others", "--exclude-standard", "o"])
    assert listed.split() == [b"o/receipt.json"]
