"""Call summaries: which registers a routine names, and which it clobbers."""

from typing import NamedTuple

import numpy as np

from port.analysis.fixpoint import Edges, solve
from port.core.masks import Ints, Mask
from port.m68k.decode import SP
from port.m68k.effects import ALL_REGISTERS, EffectArrays, Registers
from port.m68k.forms import Flow, Mode
from port.m68k.table import table

SCRATCH = 0x0303  # d0, d1, a0 and a1: what an unknown routine is taken to clobber
LINK, _UNLINK, _PUSH_ADDRESS = 0x4E50, 0x4E58, 0x4850  # of a0; the last is `pea (a0)`
_ALL, _NONE = np.uint16(ALL_REGISTERS), np.uint16(0)


class Instructions(NamedTuple):
    """Code as whole-program analyses take it. Columns have a row for each instruction."""

    opcodes: Registers
    effects: EffectArrays
    onward: Mask  # it can go on to the next row
    jumps: tuple[Ints, Ints]  # from and to: all other ways within a routine
    calls: tuple[Ints, Ints]
    unknown: Mask  # it may call or jump to code that is not among these
    in_frame: Mask  # it names a place below its routine's frame pointer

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


def named_by_callees(code: Instructions) -> Registers:
    everything = np.full(len(code.opcodes), _ALL)
    return code.of_callees(code.backward(code.effects.named, everything, code.into_callees()))


def clobbered_from(code: Instructions, foreign: Registers) -> Registers:
    """For each row, what a routine that starts there may leave changed.

    `foreign` is what the code that each `unknown` row leads to clobbers. A register is kept if
    each change comes after it is saved on the stack, and is followed by a restore on every path.
    """
    count, flows = len(code.opcodes), table().flow.take(code.opcodes)
    saves, restores = saves_and_restores(code)
    returns = np.where(flows == Flow.RETURN, _ALL, _NONE)
    unrestored = code.backward(returns, ~restores)
    # A jump that is not followed is a tail call, or a switch that leads to the usual restores.
    unrestored[code.unknown & (flows == Flow.JUMP)] = _ALL
    changes = (code.effects.defined | foreign) & ~np.uint16(1 << SP)

    # The first copy of the rows holds changes before any save; the second, after all restores.
    (source, target), (call, entry) = code.jumps, code.calls
    passes = np.concatenate([~saves, np.full(count, _ALL)])
    anything = np.full(len(call), _ALL)
    found = solve(
        np.concatenate([changes & ~saves, changes & unrestored]),  # `link` saves, then changes
        passes * np.tile(code.onward, 2),
        *(Edges(source + n, target + n, passes[source + n]) for n in (0, count)),
        *(Edges(call, entry + n, anything) for n in (0, count)),
        *(Edges(call + count, entry + n, unrestored[call]) for n in (0, count)),
    )
    return found[:count] | found[count:]


def saves_and_restores(code: Instructions) -> tuple[Registers, Registers]:
    """The registers that each instruction puts on the stack, and those that it takes back."""
    known, opcodes = table(), code.opcodes
    (source, to), (base, other) = known.mode.take(opcodes, 1), known.register.take(opcodes, 1)
    moves = known.named("move", "movea", "movem").take(opcodes)
    pushes = (other == SP) & ((to == Mode.PREDEC) | (to == Mode.INDIRECT))
    pops = (base == SP) & ((source == Mode.POSTINC) | (source == Mode.INDIRECT))
    pops |= code.in_frame | (base == SP) & (source == Mode.DISP) & (to == Mode.LIST)
    pushes = moves & pushes & ((source <= Mode.AN) | (source == Mode.LIST))
    pushes |= (opcodes & 0xFFF8 == _PUSH_ADDRESS) | (opcodes & 0xFFF8 == LINK)
    pops = moves & pops & ((to <= Mode.AN) | (to == Mode.LIST)) | (opcodes & 0xFFF8 == _UNLINK)
    return code.effects.named * pushes, code.effects.defined * pops
