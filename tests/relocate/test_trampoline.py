"""Every form of displaced instruction does what the original did, on an independent 68000."""

import random
from collections import Counter

import numpy as np
import pytest

from port.core.ranges import Range
from port.m68k.decode import decode
from port.m68k.forms import Access, Flow, Mode
from port.m68k.table import table
from port.m68k.text import text
from port.relocate import trampoline
from port.relocate.trampoline import CannotDisplace, StubPart, Trampoline

HERE, FAR, ELSEWHERE = 0x9000, 0x340000, 0x5A0000
RELATIVE = (Mode.PC_DISP, Mode.PC_INDEX, Mode.BRANCH8, Mode.BRANCH16)


def instructions(chance, modes, every=1):
    """One for each first word that has such an operand, with random extension words."""
    for word in np.flatnonzero(np.isin(table().mode, modes).any(axis=0))[::every].tolist():
        # Even, never 0, and as an index word, any register and size.
        rest = (chance.randrange(0x10000) & 0xF8FE | 0x140 for _ in range(4))
        code = b"".join(each.to_bytes(2) for each in (word, *rest))
        found = decode(code, HERE, HERE)
        is_short_branch = Mode.BRANCH8 in (operand.mode for operand in found.operands)
        if not is_short_branch or word & 0xFF in (0x02, 0x7E, 0x80):
            yield found, code[: found.length]


def start_state(chance):
    """Address registers are even, and a long index differs from its low word."""
    return [chance.randrange(0x10000, 0x80000, 2) for _ in range(15)], chance.randrange(0x20)


def placed(*pieces):
    return {at: byte for start, code in pieces for at, byte in enumerate(code, start)}


def outside(*spans):
    return lambda pc: not any(pc in span for span in spans)


def uses_the_stack(instruction):
    return "a7" in text(instruction) or text(instruction).endswith(",sr")


@pytest.mark.parametrize("way", ["anywhere", "at one address", "with a literal", "one view"])
def test_a_stub_does_what_the_instruction_did(run, way):
    chance, judged = random.Random(way), Counter()
    for instruction, code in instructions(chance, RELATIVE):
        state, old = start_state(chance), Range(HERE, HERE + len(code))
        words = trampoline.fetched_words(instruction)
        data = chance.randbytes(words.size) if words else b""
        constant = [(words.start, data)] * bool(data) if words else []
        stub = Trampoline(FAR if way == "at one address" else None)
        literal = StubPart(data, words.start) if words and way == "with a literal" else None
        try:
            stub.move(instruction, code, keep_view=way != "one view", literal=literal, is_last=True)
        except CannotDisplace:
            assert uses_the_stack(instruction), text(instruction)
            continue
        new = b"".join(piece.data for piece in stub.finish(old.end))
        fetched = placed(*constant, (HERE, code), (FAR, new))
        views = (fetched if way == "one view" else {}, fetched)
        if way == "one view" and (slot := trampoline.fetching_slot(instruction)) is not None:
            fetched |= both_views(instruction.operands[slot], state[0], chance) | fetched
        if expected := run(HERE, outside(old), views, *state):
            found = run(FAR, outside(Range(FAR, FAR + len(new))), views, *state)
            assert found == expected, text(instruction)
            judged[instruction.name] += 1
    assert judged.total() > 700
    assert {"jsr", "jmp", "bsr", "dbra", "pea", "lea", "movem", "btst", "divs"} <= set(judged)


def both_views(operand, registers, chance):
    """Bytes for all that it can read."""
    index = [*registers, 0][operand.index_register] if operand.index_size else 0
    if operand.index_size == 2:
        index = (index & 0xFFFF ^ 0x8000) - 0x8000
    return placed((operand.value + index & 0xFFFFFF, chance.randbytes(64)))


def test_a_call_that_is_not_last_returns_to_the_stub(run):
    chance, calls = random.Random(1), 0
    for instruction, code in instructions(chance, RELATIVE):
        if instruction.flow is Flow.CALL and not uses_the_stack(instruction):
            state, new = start_state(chance), trampoline.displace(instruction, code)
            views = {}, placed((HERE, code), (FAR, new))
            expected = run(HERE, outside(Range(HERE, HERE + len(code))), views, *state)
            found = run(FAR, outside(Range(FAR, FAR + len(new))), views, *state)
            assert found[:3] == expected[:3]
            assert found.written == placed((found.registers[15], (FAR + len(new)).to_bytes(4)))
            calls += 1
    assert calls >= 5


def test_a_detour_acts_on_new_targets_as_the_instruction_did_on_the_old(run):
    """The same data lies at both, and the run's writes are moved along."""
    chance, judged = random.Random(2), 0
    for instruction, code in instructions(chance, (Mode.SHORT, Mode.PC_DISP), every=2):
        aimed = {
            slot: operand.value
            for slot, operand in enumerate(instruction.operands)
            if operand.mode in (Mode.SHORT, Mode.PC_DISP) and operand.access < Access.ADDRESS
        }
        targets = {slot: ELSEWHERE + 0x1000 * slot for slot in aimed}
        if not aimed or not (new := trampoline.detour(instruction, code, targets=targets)):
            assert not aimed or uses_the_stack(instruction), text(instruction)
            continue
        state, views = start_state(chance), ({}, placed((HERE, code), (FAR, new)))
        moved = {aimed[slot] + n: to + n for slot, to in targets.items() for n in range(64)}
        for slot, to in targets.items():
            data, is_fetch = chance.randbytes(64), instruction.operands[slot].mode is Mode.PC_DISP
            views[is_fetch].update(placed((aimed[slot], data), (to, data)))
        if expected := run(HERE, outside(Range(HERE, HERE + len(code))), views, *state):
            written = {moved.get(at, at): byte for at, byte in expected.written.items()}
            found = run(FAR, outside(Range(FAR, FAR + len(new))), views, *state)
            assert found == expected._replace(written=written), text(instruction)
            judged += 1
    assert judged > 500


@pytest.mark.parametrize(
    ("size", "stub"), [(4, HERE + 0x8000), (4, HERE - 0x7FFE), (4, 0x400), (6, FAR), (10, FAR)]
)
def test_the_way_in_changes_nothing(run, size, stub):
    registers, flags = start_state(random.Random(3))
    code = trampoline.entry_jump(Range(HERE, HERE + size), stub)
    found = run(HERE, lambda _: True, ({}, placed((HERE, code))), registers, flags)
    assert (len(code), found.pc, found.sr & 0x1F, found.written) == (size, stub, flags, {})
    assert list(found.registers[:15]) == registers


def test_four_bytes_do_not_reach_everywhere():
    assert trampoline.entry_jump(Range(HERE, HERE + 4), HERE + 0x8002) is None
