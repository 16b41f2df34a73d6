"""Hooks, jumps, rows and patches that would crash, and their near misses that would not."""

import re

import pytest

from port.games.records import Game, IdTable

pytestmark = pytest.mark.toolchain
HOST = """
    4eb9 0000 101c  7001  6702  7202  7403  3638 1030  4e71 4e71 4e71 4e71  4e75
    283c 0000 0007  7a05  4e75  0000 0000 0000 0000 0000
    1111 2222  0000 101c 0000 101c  0000 1030 0000 1032  0090 0090  ffd4 ffd4
"""
# 0x1000 jsr four     0x1006 moveq   0x1008 beq 0x100c   0x100a moveq   0x100c moveq
# 0x100e move.w words 0x1012 nops    0x101a rts
# 0x101c four: move.l #7,d4          0x1022 moveq        0x1024 rts     0x1030 words
BLOCKS, ASKS = "blocker", "review"


@pytest.fixture(scope="module", params=[False, True], ids=["plain", "encrypted"])
def rom(host, request):
    tables = (
        IdTable("init", 0x1034, 4, "code_pointer", "data", 2),
        IdTable("art", 0x103C, 4, "data_pointer", "data", 2),
        IdTable("health", 0x1044, 2, "value", "data", 2),
        IdTable("moves", 0x1048, 2, "code_offset", "data", 2),
    )
    game = Game("g", "G", fighters={0: "Ann", 1: "Bob"}, id_step=1, tables=tables)
    more = {"encrypted": request.param, "plain": [0x1030], "free": [(0x1800, 0x2000)]}
    return host(HOST, game=game, **more)


def patch(name="p", **keys):
    return f"[patches.{name}]\n" + "".join(f"{key} = {value!r}\n" for key, value in keys.items())


def hook(call):
    return f"[hooks.h]\nat = 0x1012\ncall = {call!r}\n"


def code(source):
    return f"[code.c]\nsource = '{source}'\n"


def called(source):
    return code(source) + hook("c")


def cave(data):
    return patch("cave", at=0x1800, bytes=data, view="opcode") + hook(0x1800)


FAULTS = [
    (hook(0x101E), "not_code", BLOCKS),
    (hook("art"), "not_code", BLOCKS),
    (hook(0x1F00), "not_code", BLOCKS),
    (hook(0x101D), "odd_address", BLOCKS),
    (hook(0x1022), "not_code", ASKS),
    (hook(0xFF8000), "not_code", ASKS),
    (code("move.l #0x70007,d0; rts") + hook("c+2"), "not_code", BLOCKS),
    (called("jsr 0x101e; rts"), "not_code", BLOCKS),
    (called("lea 0x101e,a0; jmp (a0)"), "not_code", BLOCKS),
    (called("beq.w 1f; rts; 1: jmp 0x1f00"), "not_code", BLOCKS),
    (code("jmp 0x101e"), "not_code", ASKS),
    (patch(at=0x1002, value=0x101E, size=4), "not_code", BLOCKS),
    (patch(at=0x1009, bytes="06"), "not_code", BLOCKS),
    (cave("4ef8 101e"), "not_code", BLOCKS),
    (patch(table="init", id="Bob", value=0x101D), "odd_address", BLOCKS),
    (patch(table="init", id="Bob", value="art"), "not_code", BLOCKS),
    (patch(at="init+6", bytes="101e"), "not_code", BLOCKS),
    (patch(table="moves", id="Bob", bytes="ffd6"), "not_code", BLOCKS),
    (patch(table="art", id="Bob", value=0x1031), "not_data", ASKS),
    (patch(at="art+4", value=0x101C, size=4), "not_data", ASKS),
    (called("c: nop"), "runs_off_end", BLOCKS),
    (called("beq.s 1f; rts; 1: nop"), "runs_off_end", BLOCKS),
    (called("move.w x(pc),d0; .section .rodata; x: .word 0x4e75"), "runs_off_end", BLOCKS),
    (called("jsr 0x101c"), "runs_off_end", ASKS),
    (code("nop") + patch(table="init", id="Bob", value="c"), "runs_off_end", BLOCKS),
    (cave("4e71"), "runs_off_end", BLOCKS),
    (patch(at=0x1024, bytes="4e71"), "runs_off_end", BLOCKS),
    (patch(at=0x1000, bytes="4e71"), "half_instruction", BLOCKS),
    (patch(at=0x1000, bytes="4e71 4e71"), "half_instruction", BLOCKS),
    (patch(at=0x1012, bytes="303c"), "half_instruction", BLOCKS),
    (patch(at=0x100A, bytes="303c 4e71"), "half_instruction", BLOCKS),
    (called("move.l #0x70007,d0; rts") + patch(at="c", bytes="4e71"), "half_instruction", BLOCKS),
    (patch(table="health", id="Bob", value=200, size=1), "row_size", BLOCKS),
    (patch(table="health", id="Bob", bytes="c8"), "row_size", ASKS),
    (patch(at="health+2", value=200, size=1), "row_size", ASKS),
]  # fmt: skip


@pytest.mark.parametrize(("config", "expected", "severity"), FAULTS, ids=range(len(FAULTS)))
def test_a_fault_stops_the_build(plan, rom, config, expected, severity):
    made = plan(rom, config)
    assert [(f.code, f.severity) for f in made.found] == [(expected, severity)]
    assert not made.plan.complete


SOUND = [
    hook(0x101C),
    called("jsr 0x101c; jmp 0x1022"),
    called("move.w x(pc),d0; rts; .globl x; x: .word 1, 2"),
    cave("7009 4e75"),
    patch(at=0x1007, bytes="09"),
    patch(at=0x1008, bytes="60"),
    patch(at=0x1000, bytes="4e71") + patch("q", at=0x1002, bytes="4e71 4e71"),
    code("rts") + patch(at=0x100E, bytes="4eb9") + patch("q", at=0x1010, value="c"),
    patch(at=0x101C, bytes="4e75"),
    patch(at=0x1000, bytes="6004"),
    patch(at=0x1008, bytes="303c 0001 4e71"),  # the branch into it goes too
    patch(at=0x1008, bytes="4e71 303c 0001"),
    patch(table="health", id="Bob", value=200),
    patch(at="health+3", value=200, size=1),
    code("rts") + patch(table="moves", id="Bob", value="c"),
]


@pytest.mark.parametrize("config", SOUND, ids=range(len(SOUND)))
def test_a_sound_build_gets_no_question_and_runs(plan, rom, config):
    made = plan(rom, config)
    assert not made.found and made.plan.complete
    assert made.run().returned


def test_a_doubt_offers_the_line_that_settles_it(plan, rom):
    [doubt] = plan(rom, hook(0x1022)).found
    item = re.search(r'("[^"]+") to accept', doubt.next)[1]
    assert plan(rom, f"accept = [{item}]\n" + hook(0x1022)).plan.complete
