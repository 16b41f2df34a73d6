"""Call summaries for the superset: whether and where each call returns, and what it clobbers.

They are solved once, before any code is claimed, over all that direct flow reaches from a callee.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from port.analysis import calls
from port.analysis.calls import SCRATCH, Instructions
from port.analysis.superset.code import Code
from port.analysis.superset.sweep import INDIRECT, Sweep
from port.core.masks import Ints, Mask, as_ints, distinct
from port.m68k.decode import SP, Instruction
from port.m68k.effects import VARIES, constant_step, effects_at
from port.m68k.forms import Access, Flow, Mode
from port.m68k.table import among, table

_MOST_STEPS = 1024  # from a routine's entry
_MOST_NESTING = 16  # of routines that never return because a callee does not
_MOST_BEFORE_LOAD = 6  # instructions
_MOST_BEFORE_DROP = _MOST_BEFORE_EXIT = 16
_STATUS, _EXCEPTION_FRAME = 2, 6  # bytes


class Inline(NamedTuple):
    """What a routine that handles its return address does with it."""

    size: int | Literal["text", "unknown"]  # of the data that follows each call
    load: int  # the instruction that loads or steps the address
    exit: int = -1  # the jump that only returns


class CallSummaries:
    """All positions are word indexes. The columns have a row for each word."""

    def __init__(self, code: Code) -> None:
        self._code, sweep = code, code.sweep
        sites = np.flatnonzero(among(sweep.flow, (Flow.CALL, Flow.TRAP)))
        direct, traps = sites[sweep.target[sites] >= 0], sites[sweep.flow[sites] == Flow.TRAP]
        callees = sweep.target[direct].astype(np.int64)
        self.inline = dict(_handled(code, direct, callees, 0))
        self.exits: set[int] = set()  # of the routines that claimed code calls

        returns = np.zeros(len(sweep.words), np.bool_)
        returns[sites] = True
        handlers = np.array([code.trap_handler(trap) or -1 for trap in traps.tolist()], np.int64)
        traps, handlers = traps[handlers >= 0], handlers[handlers >= 0]
        for handler in distinct(handlers).tolist():
            returns[traps[handlers == handler]] = not _drops_frame(code, handler)
        # A handler that does more with its return address than step it is more likely a scheduler.
        handled = _handled(code, traps, handlers, _STATUS)
        self.inline |= {at: data for at, data in handled if isinstance(data.size, int)}

        opaque = [call for call, data in self.inline.items() if data.size]
        whole, entries = _reachable(sweep, callees, returns, opaque)
        whole, returning = _without_dead_ends(whole)
        returns[direct] = returning[entries]
        touches = code.touches()
        touches[sites] = SCRATCH | 1 << SP
        touches[direct] = calls.clobbered_from(whole)[entries] | 1 << SP
        self.returns = as_ints(returns)
        self.touches = as_ints(touches)  # what an instruction or its callee may change or bound

    def switch_of(self, call: int) -> tuple[int, int] | None:
        """If the callee may jump by a table that follows the call: two of its instructions.

        One loads the return address, and the other jumps, or puts another on the stack.
        """
        code, data = self._code, self.inline.get(call)
        if data is None or data.size != "unknown":
            return None
        i = load = data.load
        for _ in range(_MOST_BEFORE_EXIT):
            if code.flow[i] == Flow.JUMP and code.target[i] == INDIRECT:
                return load, i
            if code.flow[i] not in (Flow.NEXT, Flow.BRANCH):
                break
            it = code.at(i)
            is_stored = (it.name, it.size) == ("move", 4) and it.operands[1].register == SP
            if is_stored and it.operands[0].mode is Mode.AN:
                return load, i
            i += code.length[i]
        return None


def _reachable(
    sweep: Sweep, entries: Ints, returns: Mask, opaque: list[int]
) -> tuple[Instructions, Ints]:
    """What direct flow leads to, and the row of each entry. It ends at the `opaque` calls."""
    row_of, front = np.full(len(sweep.words), -1, np.int32), entries
    for _ in range(_MOST_STEPS):
        row_of[front] = order = np.arange(len(front), dtype=np.int32)
        front = front[row_of.take(front) == order]  # each only once
        targets, goes_on = sweep.target.take(front), sweep.flow.take(front) <= Flow.TRAP
        front = np.concatenate([(front + sweep.length.take(front))[goes_on], targets[targets >= 0]])
        if not len(front := front[row_of.take(front) < 0]):
            break
    rows = np.flatnonzero(row_of >= 0)
    row_of[rows] = np.arange(len(rows))
    flows, targets = sweep.flow[rows], sweep.target[rows]
    following = np.where(flows <= Flow.TRAP, row_of[rows + sweep.length[rows]], -1)
    # What cannot be followed counts as a jump to unknown code.
    lost = (flows == Flow.INVALID) | (flows <= Flow.TRAP) & (following < 0) | np.isin(rows, opaque)
    lost |= (targets >= 0) & (row_of[targets] < 0)
    flows[lost], following[lost | (flows == Flow.TRAP) & ~returns[rows]] = Flow.JUMP, -1
    direct = np.flatnonzero((targets >= 0) & ~lost)
    ways, opens = (
        np.stack([direct, row_of[targets[direct]]]),
        sweep.entered[rows] | sweep.taken[rows],
    )
    code = Instructions.of(sweep.words, rows, flows, following, ways, opens)
    return code, row_of[entries].astype(np.int64)


def _without_dead_ends(code: Instructions) -> tuple[Instructions, Mask]:
    """With no way on from a call that never returns; and `calls.returning`."""
    call, entry = code.calls
    last = np.zeros(len(code.flows), np.bool_)
    for _ in range(_MOST_NESTING):
        returning = calls.returning(code)
        new = call[~returning[entry] & ~last[call]]
        last[new], (source, target) = True, code.jumps
        kept = ~last[source]
        code = code._replace(onward=code.onward & ~last, jumps=(source[kept], target[kept]))
        if not returning[new].any():
            break
    return code, returning


def _drops_frame(code: Code, i: int) -> bool:
    """Does a trap's handler discard its return address unread, as one that ends a task does?"""
    for _ in range(_MOST_BEFORE_DROP):
        if code.flow[i] == Flow.JUMP and code.target[i] >= 0:
            i = code.target[i]
            continue
        if code.flow[i] != Flow.NEXT:
            return False
        instruction = code.at(i)
        operands = instruction.operands
        named = [o for o in operands if SP in (o.register, o.index_register)]
        if named and named[-1] is operands[-1] and named[-1].mode is Mode.AN:
            if (step := constant_step(instruction, SP)) is not None:
                return step >= _EXCEPTION_FRAME
            return len(named) == 1 and instruction.name in ("lea", "movea")
        if named or instruction.name in ("pea", "link", "unlk", "movem"):
            return False
        i += code.length[i]
    return False


def _handled(code: Code, sites: Ints, callees: Ints, above: int) -> Iterator[tuple[int, Inline]]:
    """The calls of routines that soon load or step their return address, which lies under `above`
    bytes at their entry.
    """
    known, sweep, words = table(), code.sweep, code.sweep.words
    at = entries = distinct(callees)
    depth, handled = np.full(len(entries), above), dict[int, Inline]()
    for _ in range(_MOST_BEFORE_LOAD):
        first, moved = words[at], effects_at(words, at).stack
        steps = known.named("addq", "addi")[first]
        slot = steps.astype(np.intp), first
        mode = known.mode[slot]
        found = (steps | known.named("movea")[first]) & (known.size[first] == 4)
        found &= (known.register[slot] == SP) & (mode > Mode.AN) & (mode != Mode.PREDEC)
        found &= (mode <= Mode.DISP) & (sweep.flow[at] == Flow.NEXT)
        found &= depth == (mode == Mode.DISP) * words.take(at + known.at[slot] // 2, mode="clip")
        for entry, *load in np.stack([entries, at, depth]).T[found].tolist():
            handled[entry] = _inline_data(code, *load)
        kept = ~found & (sweep.flow[at] == Flow.NEXT) & (moved != VARIES) & (depth >= moved)
        entries, at, depth = entries[kept], (at + sweep.length[at])[kept], (depth - moved)[kept]
        if not len(at):
            break
    chosen = np.isin(callees, list(handled))
    return zip(sites[chosen].tolist(), map(handled.__getitem__, callees[chosen]), strict=True)


def _on_stack(instruction: Instruction, slot: int, depth: int) -> bool:
    operand = instruction.operands[slot]
    on_stack = operand.register == SP and operand.mode in (Mode.INDIRECT, Mode.POSTINC, Mode.DISP)
    return on_stack and operand.value == depth and instruction.size == 4


def _inline_data(code: Code, load: int, depth: int) -> Inline:
    """How far the return address moves before it is used."""
    source, to = code.at(load).operands
    if to.mode is not Mode.AN:
        return Inline(source.value, load)
    i, register, popped = load + code.length[load], to.register, source.mode is Mode.POSTINC
    moved, loops, last_size = 0, False, 0
    for _ in range(40):
        if code.flow[i] > Flow.JUMP:
            break
        instruction = code.at(i)
        first, *rest = instruction.operands or (None,)
        loops |= 0 <= code.target[i] <= i and code.flow[i] != Flow.CALL and moved > 0
        if first and instruction.name in ("addq", "addi") and _on_stack(instruction, 1, depth):
            return Inline(first.value, load)
        for operand in instruction.operands:
            if operand.register != register:
                continue
            stored = operand.mode is Mode.AN and rest and rest[0].register == SP
            if operand.access is Access.GOTO or (stored and instruction.name == "move"):
                if operand.mode is Mode.INDEX or (loops and last_size != 1):
                    return Inline("unknown", load)
                return Inline("text" if loops else moved + operand.value, load, i)
            if operand.mode is Mode.POSTINC:
                last_size = instruction.size
                listed = rest[0].value.bit_count() if instruction.name == "movem" else 1
                moved += last_size * listed
            elif operand.mode is Mode.AN and operand.access is not Access.READ and not loops:
                if first is None or instruction.name not in ("addq", "adda"):
                    return Inline("unknown" if popped else 0, load)
                if first.mode not in (Mode.QUICK, Mode.IMMEDIATE):
                    return Inline("unknown", load)
                moved += first.value
        if code.flow[i] == Flow.JUMP and not loops:
            break
        i += code.length[i]
    return Inline("unknown" if popped and moved else 0, load)
