"""Call summaries: which registers a routine reads, and which it clobbers."""

import functools
from typing import NamedTuple

import numpy as np

from port.analysis.fixpoint import Edges, solve
from port.core.masks import Ints, Mask
from port.m68k.decode import SP
from port.m68k.effects import ALL_REGISTERS, EffectArrays, Registers, effects_at
from port.m68k.forms import Flow, Mode
from port.m68k.table import Bytes, table

SCRATCH = 0x0303  # d0, d1, a0 and a1: what an unknown routine is taken to clobber
LINK, _PUSH_ADDRESS, _PUSH_LIST = 0x4E50, 0x4850, 0x48E7  # link a0, pea (a0), movem.l to -(sp)
_PROLOGUE = ("link", "lea", "subq", "move", "movem")  # when they name a6 or the stack pointer
_ALL, _NONE = np.uint16(ALL_REGISTERS), np.uint16(0)
_RETURNS = np.uint16(1 << SP)  # that bit is free to say that some way leads to a return


class Instructions(NamedTuple):
    """Code as whole-program analyses take it. Columns have a row for each instruction."""

    opcodes: Registers
    flows: Bytes
    effects: EffectArrays
    onward: Mask  # it can go on to the next row
    jumps: tuple[Ints, Ints]  # from and to: all other ways within a routine
    calls: tuple[Ints, Ints]
    entries: Mask  # a routine starts here
    unknown: Mask  # it may call or jump to code that is not among these
    in_frame: Mask  # it names a place below the frame pointer of the last `link` before it

    @classmethod
    def of(
        cls, words: Registers, at: Ints, flows: Bytes, following: Ints, ways: Ints, entries: Mask
    ) -> "Instructions":
        """The instructions at the sorted word indexes `at`.

        `following` has the row that each goes on to, or -1. The two lines of `ways` have the rows
        at both ends of each branch, jump and call; one with an end of -1 is left out.
        """
        known, opcodes = table(), words.take(at).astype(np.uint16)
        source, target = ways[:, (ways >= 0).all(0)]
        onward, is_call = following == np.arange(1, len(at) + 1), flows[source] == Flow.CALL
        leaps = np.flatnonzero((following >= 0) & ~onward)
        jumps = np.append(source[~is_call], leaps), np.append(target[~is_call], following[leaps])
        unknown = (flows >= Flow.CALL) & (flows <= Flow.JUMP)
        unknown[source] = False
        in_frame = known.mode[0].take(opcodes) == Mode.DISP
        in_frame &= known.register[0].take(opcodes) == linked(opcodes)
        offset = at[in_frame] + known.at[0].take(opcodes[in_frame]) // 2
        in_frame[in_frame] = words.take(offset) >= 0x8000
        effects, calls = effects_at(words, at), (source[is_call], target[is_call])
        return cls(opcodes, flows, effects, onward, jumps, calls, entries, unknown, in_frame)

    def backward(self, own: Registers, passes: Registers, *more: Edges) -> Registers:
        """Solve within routines. Each row has `own`, and what `passes` lets through from later."""
        source, target = self.jumps
        return solve(own, passes * self.onward, Edges(source, target, passes[source]), *more)

    def into_callees(self) -> Edges:
        return Edges(*self.calls, np.full(len(self.calls[0]), _ALL))

    def of_callees(self, values: Registers) -> Registers:
        """For each call, the union of the values at the entries that it leads to."""
        found = np.zeros_like(values)
        np.bitwise_or.at(found, self.calls[0], values[self.calls[1]])
        return found


def linked(opcodes: Registers, resets: Mask | bool = False) -> Bytes:
    """For each row, the register of the last `link`; 0 if one of `resets` comes after that."""
    links = opcodes & 0xFFF8 == LINK
    rows = np.flatnonzero(links | resets)
    registers = np.append(0, links[rows] * (8 | opcodes[rows] & 7)).astype(np.uint8)
    return registers.repeat(np.diff(rows, prepend=0, append=len(opcodes)))


def read_from(code: Instructions, clobbered: Registers) -> Registers:
    """For each row, what a routine that starts there may read, other than to save it."""
    known, opcodes, rows = table(), code.opcodes, np.arange(len(code.opcodes))
    opening = known.named(*_PROLOGUE).take(opcodes) & (code.effects.named >> 14 != 0)
    last_entry, last_other = (
        np.maximum.accumulate(np.where(chosen, rows, -1)) for chosen in (code.entries, ~opening)
    )
    # Any other push of one register may be of an argument.
    saves = (last_entry > last_other) & (known.size.take(opcodes) == 4)
    saves = stack_moves()[0].take(opcodes) & (saves | known.named("movem", "link").take(opcodes))
    passes, used = kept(code, clobbered), code.effects.used
    read = code.backward(used * ~saves, passes, code.into_callees())

    # What is read after it is restored was read by the save.
    routine, reread = np.cumsum(code.entries), np.zeros(len(rows) + 1, np.uint16)
    after = saves_and_restores(code)[1] & np.roll(read, -1) * code.onward & ~_RETURNS
    np.bitwise_or.at(reread, routine[after > 0], after[after > 0])
    if not (missed := used * saves & reread[routine] & ~read).any():
        return read
    return code.backward(used * ~saves | missed, passes, code.into_callees())


def kept(code: Instructions, clobbered: Registers) -> Registers:
    """The registers whose values may outlive each row. A trap may switch tasks, and keep all."""
    return np.where(code.flows == Flow.TRAP, _ALL, ~clobbered)


def clobbered_by(code: Instructions, from_entry: Registers) -> Registers:
    """What each row, or what it calls, may leave changed. `from_entry` is `clobbered_from`."""
    by_callees = code.of_callees(from_entry) | code.unknown * np.uint16(SCRATCH)
    is_call = (code.flows == Flow.CALL) | (code.flows == Flow.TRAP)
    return np.where(is_call, by_callees, code.effects.defined)


def clobbered_from(code: Instructions) -> Registers:
    """For each row, what a routine that starts there may leave changed.

    A register is kept if each change comes after it is saved on the stack, and is followed by a
    restore on every path. Paths that never return do not count.
    """
    count = len(code.opcodes)
    saves, restores = saves_and_restores(code)
    unrestored = _unrestored(code, restores)
    changes = (code.effects.defined | code.unknown * np.uint16(SCRATCH)) & ~_RETURNS
    counts = np.where(unrestored & _RETURNS, _ALL, _NONE)
    changes &= counts

    # The first copy of the rows holds changes before any save; the second, after all restores.
    (source, target), (call, entry) = code.jumps, code.calls
    passes = np.concatenate([~saves, np.full(count, _ALL)])
    found = solve(
        np.concatenate([changes & ~saves, changes & unrestored]),  # `link` saves, then changes
        passes * np.tile(code.onward, 2),
        *(Edges(source + n, target + n, passes[source + n]) for n in (0, count)),
        *(Edges(call, entry + n, counts[call]) for n in (0, count)),
        *(Edges(call + count, entry + n, unrestored[call]) for n in (0, count)),
    )
    return found[:count] | found[count:]


def returning(code: Instructions) -> Mask:
    """For each row: does some way lead to a return, or to a jump that is not followed?"""
    ends = (code.flows == Flow.RETURN) | code.unknown & (code.flows == Flow.JUMP)
    return code.backward(ends * _RETURNS, np.full(len(ends), _RETURNS)) > 0


def _unrestored(code: Instructions, restores: Registers) -> Registers:
    """For each row, the registers that some way from there to a return does not restore."""
    flows = code.flows
    # A jump that is not followed is a tail call, or a switch that leads to the usual restores.
    lost = code.unknown & (flows == Flow.JUMP)
    ends = np.select([flows == Flow.RETURN, lost], [_ALL, _RETURNS], _NONE)
    # Where the survey could not follow a routine's return, it may still return.
    if not code.onward[code.calls[0]].all():
        ends |= code.of_callees(returning(code) * _RETURNS) * ~code.onward
    # A call just before another routine most likely never returns.
    opens = code.entries | prologues().take(code.opcodes)
    is_last = ((flows == Flow.CALL) | (flows == Flow.TRAP)) & np.roll(opens, -1)
    return np.where(lost, _ALL, code.backward(ends, ~restores * ~is_last | _RETURNS))


@functools.cache
def prologues() -> Mask:
    """By first word: does it usually start a routine, or align one?"""
    return np.asarray(table().named("nop", "link") | (np.arange(0x10000) == _PUSH_LIST))


@functools.cache
def stack_moves() -> tuple[Mask, Mask, Mask]:
    """By first word: does it save registers on the stack; restore them; or, if d(An) is in the
    routine's frame, restore them from there?
    """
    known, words = table(), np.arange(0x10000)
    (source, to), (base, other) = known.mode, known.register
    moves = known.named("move", "movea", "movem")
    stores = moves & ((source <= Mode.AN) | (source == Mode.LIST))
    loads = moves & ((to <= Mode.AN) | (to == Mode.LIST))
    saves = stores & (other == SP) & ((to == Mode.PREDEC) | (to == Mode.INDIRECT))
    saves |= (words & 0xFFF8 == _PUSH_ADDRESS) | known.named("link")
    pops = (source == Mode.POSTINC) | (source == Mode.INDIRECT)
    restores = loads & (base == SP) & (pops | (source == Mode.DISP) & (to == Mode.LIST))
    return saves, restores | known.named("unlk"), loads & (source == Mode.DISP)


def saves_and_restores(code: Instructions) -> tuple[Registers, Registers]:
    """The registers that each instruction puts on the stack, and those that it takes back."""
    saves, restores, loads = (each.take(code.opcodes) for each in stack_moves())
    return code.effects.named * saves, code.effects.defined * (restores | loads & code.in_frame)
