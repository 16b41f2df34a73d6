"""The readers that the table step rewrites do what they did, on an independent 68000.

Each is set among random neighbours, which are displaced with it. The host is encrypted, so a read
in the wrong view shows.
"""

import random
from types import SimpleNamespace

import attrs
import pytest

from port.analysis.rom import Rom
from port.core.ranges import Range
from port.m68k import encode
from port.m68k.decode import decode
from port.plan.config.build import BuildConfig
from port.plan.draft import Draft
from port.plan.inputs import Inputs
from port.plan.tables.patch_id_checks import treat_as
from port.plan.tables.rewrite import Gate, Rewriter
from port.rom.image import Image, Program
from port.study.tables.model import Spot
from port_controls.inputs.snippets import link_snippet

pytestmark = pytest.mark.toolchain
BASE, SIZE, CASES = 0x9000, 0x40000, 240
NEAR, FAR = Range(0x8000, BASE), Range(0x20000, SIZE)
# `5f` is data that stays, `6f` the table and `9f` a way out. d0 and d7 hold the id, a0 the table.
NEIGHBOURS = (
    *("moveq #-3,d2", "addx.w d3,d4", "seq d5", "move.l a4,-(sp)", "cmpi.w #7,d6", "nop"),
    *("beq.s 9f", "bcs.w 9f", "dbmi d6,9f", "lea 5f(pc),a2", "pea 5f(pc)", "move.w 5f(pc),d3"),
    *("move.l 5f(pc),-(sp)", "movem.w 5f(pc),d2-d4/a2", "add.w 5f(pc,d0.w),d4", "btst d2,5f+1(pc)"),
    *("lea 5f(pc,d0.w),a3", "pea 5f(pc,d0.w)", "move.b 5f(pc,d0.l),2(a4)"),
)
LAST = ("", "bra.s 9f", "bsr.w 9f", "jsr (a5)", "jmp 9f(pc,d0.w)", "jsr 9f(pc,d0.w)", "rts")
# How the table step changes each: a gate, a new address, a shifted base, or a guard.
READERS = (
    *(("gate", f"{name} 6f(pc,d0.w),d1") for name in ("move.w", "add.l", "cmp.b")),
    *(("gate", f"{name} 6f(pc,d0.w)") for name in ("jmp", "jsr")),
    ("gate", "movem.w 6f(pc,d0.w),d1/a1"),
    ("gate", "move.w 6f(pc,d0.w),-(sp)"),
    *(("address", source) for source in ("lea 6f(pc),a1", "lea (6f).l,a1", "movea.l #6f,a1")),
    ("base", "move.w (a0,d0.w),d1"),
    ("base", "add.w d1,2(a0,d0.w)"),
    *(("guard", source) for source in ("cmpi.w #2,d7", "cmpi.b #-3,d7", "tst.l d7")),
)
NEWCOMERS = {6: 2, 8: 0, 10: 4}  # each id, and the one that it is to be taken for


def case(chance):
    how, reader = chance.choice(READERS)
    ahead, behind = (chance.choices(NEIGHBOURS, k=chance.randint(0, 2)) for _ in range(2))
    behind = [] if reader.startswith("j") else [*behind, chance.choice(LAST)]
    return how, [*ahead, reader, *filter(None, behind)], len(ahead)


@pytest.fixture(scope="module")
def host():
    chance = random.Random(11)
    cases = [case(chance) for _ in range(CASES)]
    source = "".join(
        f"s{n}: {'; '.join(lines)}\ne{n}: nop\n5: .fill 8, 2\n6: t{n}: .fill 8, 2\n9: .fill 8, 2\n"
        for n, (_, lines, _) in enumerate(cases)
    )
    code, at = link_snippet(source, BASE)
    opcodes = bytearray(chance.randbytes(SIZE))
    for n in range(CASES):
        opcodes[at[f"s{n}"] : at[f"e{n}"]] = code[at[f"s{n}"] - BASE : at[f"e{n}"] - BASE]
    plain = Program.plain(chance.randbytes(SIZE))
    program = attrs.evolve(plain, opcodes=bytes(opcodes), limit=SIZE)
    return SimpleNamespace(rom=Rom(Image("host", "raw", program, "")), cases=cases, at=at)


def starts_in(program, span):
    found = [span.start]
    while (end := found[-1] + decode(program.opcodes, found[-1]).length) < span.end:
        found.append(end)
    return tuple(found)


def rewrite(draft, code, how, spot, table):
    """As `tables/place.py` does. Returns how far the table moved."""
    name, gate = f"tables.t{table}", code.gate_size(spot) * (how == "gate")
    start = draft.allocate(name, gate + 16, code=True, within=FAR)
    draft.write(name, start + gate, draft.read(table, 16, "opcode"), "opcode")
    shift, change = start + gate - table, code.change(spot)
    if how == "gate":
        change.gate = Gate(name, start, table + shift)
    elif how == "address":
        change.code = encode.with_address(*code.at(spot.address), table + shift)
    elif how == "base":
        change.before, change.after = encode.add_to(8, shift), encode.add_to(8, -shift)
    else:
        instruction = code.at(spot.address)[0]
        constant = instruction.operands[0].value if instruction.name == "cmpi" else 0
        outcomes = [id == constant for id in range(0x100)]
        use = SimpleNamespace(constant=constant, outcomes=outcomes)
        assert treat_as(code, SimpleNamespace(use=use, spot=spot), NEWCOMERS, 2)
    return shift


class View:
    """A program as `run` reads it."""

    def __init__(self, data):
        self._data = data

    def get(self, at, default):
        return self._data[at] if at < SIZE else default


@pytest.mark.parametrize("near", [True, False], ids=["room in reach", "none"])
def test_each_rewritten_reader_does_what_it_did(run, host, near):
    program, chance = host.rom.program, random.Random(near)
    draft = Draft(Inputs("test", BuildConfig(1, "host"), lambda _: host.rom, None))
    draft.seatable = (NEAR, FAR) if near else (FAR,)
    code, made = Rewriter(draft), []
    for n, (how, lines, index) in enumerate(host.cases):
        span, table = Range(host.at[f"s{n}"], host.at[f"e{n}"]), host.at[f"t{n}"]
        starts = starts_in(program, span)
        shift = rewrite(draft, code, how, Spot(starts[index], starts), table)
        made.append((how, lines, span, table, shift))
    code.finish()
    assert {finding.code for finding in draft.findings} <= {"id_reader_stuck"}
    stuck = [int(finding.place, 16) for finding in draft.findings]
    assert len(stuck) < CASES // 10

    old, new = (
        [program.data, program.opcodes],
        [bytearray(program.data), bytearray(program.opcodes)],
    )
    for edit in draft.edits:
        new[edit.view == "opcode"][edit.address : edit.range.end] = edit.data
    for how, lines, span, table, shift in made:
        if any(at in span for at in stuck):
            continue
        rows = Range(table + shift, table + shift + 16)
        new[0][rows.start : rows.end] = program.data[table : table + 16]
        for id in (0, 2, 4, *NEWCOMERS):
            registers = [id, *(chance.randrange(0xFF0000, 0xFF4000, 2) for _ in range(14))]
            registers[7], registers[8], flags = id, table, chance.randrange(0x20)

            def left(pc, span=span, rows=rows):
                return pc in rows or not (pc in span or pc in NEAR or pc in FAR)

            found = run(span.start, left, [*map(View, new)], registers, flags)
            registers[7] = NEWCOMERS.get(id, id) if how == "guard" else id
            expected = run(span.start, left, [*map(View, old)], registers, flags)
            expected = expected._replace(
                registers=(*expected.registers[:7], id, *expected.registers[8:])
            )
            assert moved_back(found, rows, shift) == expected, (lines, id)


def moved_back(state, rows, shift):
    """An address in the table's copy is right where the original had the old one."""

    def back(address):
        return address - shift * (address in rows)

    written = {back(at): byte for at, byte in state.written.items()}
    registers = tuple(map(back, state.registers))
    return state._replace(pc=back(state.pc), registers=registers, written=written)
