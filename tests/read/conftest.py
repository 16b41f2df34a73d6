"""One small program, assembled and linked once, with the files that the GNU tools make of it."""

import json
from types import SimpleNamespace

import pytest

import port
from port.cli.main import main
from port.rig.toolchain import run_tool

BASE = 0x21000
SOURCE = """
    .globl start, helper, greeting, counter
    .type start, @function
    .type lonely, @function
    .set LIVES, 3
start:  lea greeting,a0
        move.l #0x4e754e75,counter
        cmpi.w #1,d0
        bhi.s done
        add.w d0,d0
        move.w cases(pc,d0.w),d0
        jmp cases(pc,d0.w)
cases:  .word first-cases, done-cases
first:  jsr helper
        move.w numbers,d1
done:   rts
helper: moveq #1,d0
        rts
numbers: .word 0xfffe, 0x8001
pointer: .long helper
greeting: .asciz "HI\\033"
        .asciz "THERE"
        .long -1, -1
lonely: rts
        .long -1, -1
    .bss
counter: .space 4
"""


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    (folder / "a.s").write_text(SOURCE)
    run_tool("as", "--register-prefix-optional", "a.s", "-o", "a.o", folder=folder)
    place = (f"-Ttext={BASE:#x}", "-Tbss=0xff8000", "-e", "start", "-Map=a.map")
    run_tool("ld", *place, "a.o", "-o", "a.elf", folder=folder)
    run_tool("objcopy", "-O", "binary", "a.elf", "a.bin", folder=folder)
    for name, flags in (("a.nm", ()), ("a.sysv", ("--format=sysv",))):
        (folder / name).write_bytes(run_tool("nm", *flags, "a.elf", folder=folder))
    rows = map(str.split, (folder / "a.nm").read_text().splitlines())
    at = {name: int(value, 16) for value, _, name in rows}

    def load(**given):
        return port.load(folder / "a.bin", board="raw", base=BASE, entries=[BASE], **given)

    rom = load(hints=port.Hints(pointers=(at["pointer"],)))
    options = (folder / "a.bin", "--board", "raw", "--base", hex(BASE), "--entry", hex(BASE))
    return SimpleNamespace(folder=folder, at=at, load=load, rom=rom, options=options)


@pytest.fixture
def command(built, capsys):
    """Runs a command on that program, and gives what it printed."""

    def run(name, *words):
        main([name, *map(str, (*built.options, *words))])
        out = capsys.readouterr().out
        return json.loads(out) if "--json" in words else out

    return run
