"""Superset disassembly: the instruction at each even offset. Indexed by word, not by address."""

import attrs
import numpy as np
from numpy.typing import NDArray

from port.analysis.superset import code_score
from port.analysis.superset.code_score import Index, Words
from port.analysis.superset.word_costs import Bits
from port.core.address import BUS_MASK
from port.core.masks import Ints, Mask, look_up
from port.m68k.forms import Access, Flow, Mode
from port.m68k.table import Bytes, among, table
from port.rom.image import Program

INDIRECT, ELSEWHERE = -1, -2  # targets that are in a register, and odd or outside the program
DEAD_END = -40.0  # the score of running into a word that is no instruction
_GIVE_UP_AFTER_CALL = 12  # the routine may never return, or take data from after the call
_DISPATCH = 40  # so that a jump table is claimed before the code after it can spill into it
_GIVE_UP = np.full(len(Flow), DEAD_END, dtype=np.float32)
_GIVE_UP[[Flow.CALL, Flow.TRAP]] = -_GIVE_UP_AFTER_CALL
_LEAST_CREDIT, _MOST_CREDIT = -16, 3  # for where a branch leads
_BLOCK, _MARGIN = 0x7F00, 48  # words. A gain looks 24 words aside, and a rough score 40 ahead.
_ROUGH_ROUNDS = 3
_SLACK = 5  # zero words after the end, so that no extension word is out of bounds
JUMP_INDEXED = 0x4EFB  # jmp d(pc,Xn)
DIRECT_MODES = (Mode.SHORT, Mode.LONG, Mode.PC_DISP, Mode.BRANCH8, Mode.BRANCH16)
# An extension word often passes for a short branch or address, so those name no label.
_NAMING = (Mode.LONG, Mode.PC_DISP, Mode.PC_INDEX, Mode.BRANCH16)


@attrs.frozen(eq=False)
class Sweep:
    program: Program
    count: int  # words in the program
    words: Words  # the opcode view
    stored: Words  # the data view
    length: Bytes  # in words
    flow: Bytes
    target: Index  # of a branch, jump or call
    score: Bits  # of the straight run from here to its jump or return
    # Likely code refers to this word: as data, by an address or a long constant, as a place to go.
    read: Mask
    taken: Mask
    loaded: Mask  # taken into an address register, or by an addressing mode
    entered: Mask

    def address(self, index: int) -> int:
        return self.program.base + 2 * index

    def index(self, address: int) -> int:
        """The word at `address`, or ELSEWHERE."""
        offset = address - self.program.base
        return offset >> 1 if 0 <= offset < 2 * self.count and not offset & 1 else ELSEWHERE


def words_of(view: bytes) -> Words:
    words = np.zeros(len(view) // 2 + _SLACK, dtype=np.uint16)
    words[: len(view) // 2] = np.frombuffer(view, ">u2", len(view) // 2)
    return words


def operand_addresses(words: Words, base: int, at: NDArray[np.integer], slot: int) -> Ints:
    """The address in the absolute, pc-relative, branch or long immediate operand of each `at`."""
    known, first = table(), words.take(at)
    mode = known.mode[slot].take(first)
    extension = at.astype(np.int64) + (known.at[slot].take(first) >> 1)
    word = np.where(mode == Mode.BRANCH8, first, words.take(extension))
    narrow = (mode == Mode.BRANCH8) | (mode == Mode.PC_INDEX)
    value = np.where(narrow, word.astype(np.int8), word.astype(np.int16)).astype(np.int64)
    value += np.where(mode == Mode.SHORT, 0, base + 2 * extension)
    wide = (mode == Mode.LONG) | (mode == Mode.IMMEDIATE)
    return np.where(wide, word.astype(np.int64) << 16 | words.take(extension + 1), value) & BUS_MASK


def sweep(program: Program) -> Sweep:
    known, count = table(), len(program.opcodes) // 2
    words = words_of(program.opcodes)
    stored = words if program.data is program.opcodes else words_of(program.data)
    length, flow = look_up((known.length // 2).astype(np.uint8), words), look_up(known.flow, words)
    flow[count:] = Flow.INVALID
    for last in range(max(count - _SLACK, 0), count):
        if last + int(length[last]) > count:
            flow[last] = Flow.INVALID

    target = np.full(len(words), INDIRECT, dtype=np.int32)
    leaving = np.flatnonzero(flow[:count] - np.uint8(Flow.BRANCH) < int(Flow.JUMP))
    for slot in (0, 1):
        goes = (known.access[slot] == Access.GOTO) & among(known.mode[slot], DIRECT_MODES)
        at = leaving[goes.take(words.take(leaving))]
        offset = operand_addresses(words, program.base, at, slot) - program.base
        inside = (offset >= 0) & (offset < 2 * count) & (offset & 1 == 0)
        target[at] = np.where(inside, offset >> 1, ELSEWHERE)

    banks = range(program.base >> 16, (program.range.end >> 16) + 1)
    score = _scores(words, stored, length, flow, target, banks)
    labels = _labels(words, program.base, count, score)
    return Sweep(program, count, words, stored, length, flow, target, score, *labels)


def _scores(
    words: Words, stored: Words, length: Bytes, flow: Bytes, target: Index, banks: range
) -> Bits:
    """A block at a time, since arrays that fit the processor's cache are several times quicker."""
    score = np.full(len(words), DEAD_END, dtype=np.float32)  # at first, each instruction's gain
    # Real branches lead to real code. Near code a stray one often does too, and earns little.
    credit = np.full(len(words), _LEAST_CREDIT, dtype=np.float16)
    costs, blocks = code_score.extension_costs(banks), []
    for start in range(0, len(words), _BLOCK):
        at, following, gain = _block(words, stored, length, flow, start, costs)
        flows, own = flow.take(at), int(at.searchsorted(start + _BLOCK))
        give_up = _GIVE_UP.take(flows)
        ending = give_up * ((flows <= int(Flow.TRAP)) & (following < 0))
        rough = code_score.run_scores(gain + ending, gain + give_up, following, _ROUGH_ROUNDS)
        at = at[:own]
        score[at], credit[at] = gain[:own], np.clip(rough[:own] / 2, _LEAST_CREDIT, _MOST_CREDIT)
        blocks.append((start, (at - start).astype(np.int16), following[:own].astype(np.int16)))

    while blocks:
        start, offsets, rows = blocks.pop()
        at, following = offsets.astype(np.intp) + start, rows.astype(np.int32)
        gain, leads, flows = score.take(at), target.take(at), flow.take(at)
        direct, give_up = np.flatnonzero(leads >= 0), _GIVE_UP.take(flows)
        gain[direct] += credit.take(leads[direct])
        away = np.flatnonzero(leads == ELSEWHERE)
        absolute = table().mode[0].take(words.take(at[away])) <= Mode.LONG  # RAM, or another ROM
        gain[away] -= np.where(absolute & (flows[away] != Flow.BRANCH), 2, 25)
        ending = give_up * ((flows <= int(Flow.TRAP)) & (following < 0))
        leaves = np.flatnonzero(following >= len(at))  # into the next block, which is done
        ending[leaves], following[leaves] = score.take(at[leaves] + length.take(at[leaves])), -1
        score[at] = code_score.run_scores(gain + ending, gain + give_up, following)
    return score


def _block(
    words: Words, stored: Words, length: Bytes, flow: Bytes, start: int, costs: Bits
) -> tuple[Ints, Index, Bits]:
    """The candidate instructions from `start`, and far enough into the next block for rough scores.

    With each, the row of the next (-1 after a jump or return, and before a dead end) and its gain.
    """
    first = max(start - _MARGIN, 0)
    part = slice(first, start + _BLOCK + 2 * _MARGIN)
    words, stored, length, flow = words[part], stored[part], length[part], flow[part]
    # A zero word is `ori.b #n,d0`, and blank space is full of them. In real code n is a byte,
    # which a compiler extends by its sign, and neither 0 nor -1.
    operand = np.roll(words, -1)
    is_byte = (operand - np.uint16(1) < 0xFF) | (operand - np.uint16(0xFF80) < 0x7F)
    valid = (flow != int(Flow.INVALID)) & ((words != 0) | is_byte)
    valid[: start - first] = valid[start - first + _BLOCK + _MARGIN :] = False
    at = np.flatnonzero(valid)
    row = np.full(len(words), -1, dtype=np.int32)
    row[at] = np.arange(len(at), dtype=np.int32)
    following = np.where(
        flow.take(at) <= int(Flow.TRAP), row.take(at + length.take(at)), np.int32(-1)
    )
    gain = code_score.gains(words, words if np.array_equal(words, stored) else stored, at, costs)
    jumps = row[dispatches(words)]
    gain[jumps[jumps >= 0]] += _DISPATCH
    return at + first, following, gain


def dispatches(words: Words) -> Ints:
    """Where `jmp table(pc,Xn)` follows a load from the same table."""
    at = np.flatnonzero(words[2 : -_SLACK - 1] == JUMP_INDEXED) + 2
    loads = (words[at - 2] & 0xF1BF == 0x303B) & (words[at - 1] & 0x7FF == 6)
    return np.asarray(at[loads & (words[at + 1] & 0x7FF == 2)])


def _labels(words: Words, base: int, count: int, score: Bits) -> tuple[Mask, Mask, Mask, Mask]:
    known = table()
    likely = np.flatnonzero(score > 12)
    likely = likely[
        among(known.mode, (*_NAMING, Mode.IMMEDIATE)).any(axis=0).take(words.take(likely))
    ]
    first = words.take(likely)
    read, taken, loaded, entered = (np.zeros(len(words), dtype=np.bool_) for _ in range(4))
    for slot in (0, 1):
        mode = known.mode[slot].take(first)
        constant = (mode == Mode.IMMEDIATE) & (known.size.take(first) == 4)
        named = among(mode, _NAMING) | constant
        index = (operand_addresses(words, base, likely[named], slot) - base) >> 1
        access = np.where(constant, Access.ADDRESS, known.access[slot].take(first))[named]
        inside = (index >= 0) & (index < count)
        for labels, use in ((read, Access.READ), (taken, Access.ADDRESS), (entered, Access.GOTO)):
            labels[index[inside & (access == use)]] = True
        plain = (constant & (known.mode[1].take(first) != Mode.AN))[named]
        loaded[index[inside & (access == Access.ADDRESS) & ~plain]] = True
    return read, taken, loaded, entered
