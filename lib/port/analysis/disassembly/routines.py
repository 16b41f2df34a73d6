"""Calls while code is still being found: whether and where they return, and what they clobber.

The rule for clobbers is that of `analysis.calls`, which needs a whole graph to solve it.
"""

from typing import Literal, NamedTuple

from port.analysis.calls import LINK, SCRATCH, prologues, stack_moves
from port.analysis.superset.code import Code
from port.analysis.superset.sweep import INDIRECT
from port.core.masks import as_ints, look_up
from port.m68k.decode import SP, Instruction
from port.m68k.effects import by_opcode, constant_step, effects
from port.m68k.forms import Access, Flow, Mode
from port.m68k.table import table

_MOST_STEPS = 300
_MOST_NESTING = 64
_MOST_BEFORE_DROP = _MOST_BEFORE_EXIT = 16  # instructions
_SOURCE, _POP = 0x3F, 0x1F  # in a first word: (sp)+
_BRANCH, _CALL, _TRAP, _JUMP, _RETURN = range(Flow.BRANCH, Flow.RETURN + 1)
_EXCEPTION_FRAME = 6  # bytes

Inline = int | Literal["text", "unknown"]


class Routine(NamedTuple):
    returns: bool = True
    changes: int = SCRATCH
    inline: Inline = 0  # bytes of data that follow each call


class _Path(NamedTuple):
    """Sets of registers."""

    saved: int = 0
    again: int = 0  # saved twice
    changed: int = 0  # and not restored
    lost: int = 0  # changed while not saved


_UNKNOWN = Routine()


class CallSummaries:
    def __init__(self, code: Code) -> None:
        self._code = code
        self._known: dict[int, Routine] = {}
        saves, restores, loads = stack_moves()
        lists = table().mode[1] == Mode.LIST
        self._saves, self._restores, self._loads = map(as_ints, (saves, restores, loads))
        self._special = as_ints(saves | restores | loads | lists)
        self._named, self._defined = as_ints(by_opcode().named), as_ints(by_opcode().defined)
        sweep = code.sweep
        self._opens = as_ints(sweep.entered | sweep.taken | look_up(prologues(), sweep.words))
        self.exits: set[int] = set()  # jumps that only return past inline data

    def called_by(self, call: int, nesting: int = 0) -> Routine:
        entry = self._code.target[call]
        if entry in self._known:
            return self._known[entry]
        if self._code.flow[call] == _TRAP and _drops_frame(self._code, call):
            return Routine(returns=False)
        if entry < 0 or nesting > _MOST_NESTING:
            return _UNKNOWN
        self._known[entry] = _UNKNOWN  # what a recursive call sees
        returns, changes = self._explore(entry, nesting)
        self._known[entry] = Routine(returns, changes, _inline_data(self._code, entry, self.exits))
        return self._known[entry]

    def switch_of(self, call: int) -> tuple[int, int] | None:
        """If the callee may jump by a table that follows the call: two of its instructions.

        One loads the return address, and the other jumps, or puts another on the stack.
        """
        code, entry = self._code, self._code.target[call]
        if self.called_by(call).inline != "unknown" or not (found := _return_address(code, entry)):
            return None
        i = load = found[0]
        for _ in range(_MOST_BEFORE_EXIT):
            if code.flow[i] == _JUMP and code.target[i] == INDIRECT:
                return load, i
            if code.flow[i] not in (Flow.NEXT, _BRANCH):
                break
            it = code.at(i)
            is_stored = (it.name, it.size) == ("move", 4) and it.operands[1].register == SP
            if is_stored and it.operands[0].mode is Mode.AN:
                return load, i
            i += code.length[i]
        return None

    def _explore(self, entry: int, nesting: int) -> tuple[bool, int]:
        code, special, defined = self._code, self._special, self._defined
        words, flows, lengths = code.words, code.flow, code.length
        frame = None
        seen: set[int] = set()
        todo, returns, clobbers = [(entry, _Path())], False, 0
        while todo and len(seen) <= _MOST_STEPS:
            i, (saved, again, changed, lost) = todo.pop()
            while i not in seen:
                seen.add(i)
                if not (special[word := words[i]] or flows[i]):
                    changed, i = changed | defined[word], i + lengths[i]
                    continue
                flow, writes, after = flows[i], code.writes(i), i + lengths[i]
                if flow in (_CALL, _TRAP):
                    callee = self.called_by(i, nesting + 1)
                    if not callee.returns and not callee.inline:
                        break
                    writes = callee.changes
                if self._saves[word] and not flow:  # and not cut off by the end of the program
                    lost |= changed & ~saved
                    # Of a list, the first word names only the stack pointer.
                    named = self._named[word] & ~(1 << SP) or code.at(i).operands[0].value
                    saved, again = saved | named, again | saved & named
                    frame = word & 7 if word & 0xFFF8 == LINK else frame
                changed |= writes
                lost |= changed & ~saved
                if self._restores[word] or (self._loads[word] and word & 7 == frame):
                    changed &= ~writes
                    if word & _SOURCE == _POP:
                        saved, again = saved & (again | ~writes), again & ~writes
                if flow in (_CALL, _TRAP):
                    if callee.inline:
                        returns, clobbers = True, clobbers | lost
                        break
                    if self._opens[after]:  # another routine, so the call may never return
                        changed &= ~saved
                elif flow and code.target[i] >= 0:
                    todo.append((code.target[i], _Path(saved, again, changed, lost)))
                elif flow == Flow.INVALID:  # most likely after a call that never returns
                    returns, clobbers = True, clobbers | SCRATCH
                elif flow in (_JUMP, _RETURN):
                    returns = True
                    clobbers |= lost | (changed if flow == _RETURN else SCRATCH)
                if flow >= _JUMP:
                    break
                i = after
            else:
                clobbers |= lost | changed & ~saved
        for _, path in todo:
            returns, clobbers = True, clobbers | SCRATCH | path.lost
        return returns, clobbers & ~(1 << SP)


def _drops_frame(code: Code, trap: int) -> bool:
    """Does the trap's handler discard its return address unread, as one that ends a task does?"""
    if (i := code.trap_handler(trap)) is None:
        return False
    for _ in range(_MOST_BEFORE_DROP):
        if code.flow[i] == _JUMP and code.target[i] >= 0:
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


def _inline_data(code: Code, entry: int, exits: set[int]) -> Inline:
    if not (found := _return_address(code, entry)):
        return 0
    i, depth = found
    if (instruction := code.at(i)).name != "movea":
        return instruction.operands[0].value
    source, to = instruction.operands
    return _consumed(
        code, i + code.length[i], to.register, depth, source.mode is Mode.POSTINC, exits
    )


def _return_address(code: Code, entry: int) -> tuple[int, int] | None:
    """The one of a routine's first instructions that loads or steps it, and its depth there."""
    i, depth = entry, 0  # bytes pushed on top of the return address
    for _ in range(6):
        if code.flow[i] != Flow.NEXT:
            break
        if (by_opcode().used.item(code.words[i]) | code.writes(i)) >> SP:
            instruction = code.at(i)
            slot = {"movea": 0, "addq": 1, "addi": 1}.get(instruction.name)
            if slot is not None and _on_stack(instruction, slot, depth):
                return i, depth
            if (moved := effects(instruction).stack) is None or (depth := depth - moved) < 0:
                break
        i += code.length[i]
    return None


def _on_stack(instruction: Instruction, slot: int, depth: int) -> bool:
    operand = instruction.operands[slot]
    on_stack = operand.register == SP and operand.mode in (Mode.INDIRECT, Mode.POSTINC, Mode.DISP)
    return on_stack and operand.value == depth and instruction.size == 4


def _consumed(
    code: Code, i: int, register: int, depth: int, popped: bool, exits: set[int]
) -> Inline:
    """How far the return address, now in `register`, moves before it is used."""
    moved, loops, last_size = 0, False, 0
    for _ in range(40):
        if code.flow[i] > Flow.JUMP:
            break
        instruction = code.at(i)
        first, *rest = instruction.operands or (None,)
        loops |= 0 <= code.target[i] <= i and code.flow[i] != Flow.CALL and moved > 0
        if first and instruction.name in ("addq", "addi") and _on_stack(instruction, 1, depth):
            return first.value
        for operand in instruction.operands:
            if operand.register != register:
                continue
            stored = operand.mode is Mode.AN and rest and rest[0].register == SP
            if operand.access is Access.GOTO or (stored and instruction.name == "move"):
                if operand.mode is Mode.INDEX or (loops and last_size != 1):
                    return "unknown"
                exits.add(i)
                return "text" if loops else moved + operand.value
            if operand.mode is Mode.POSTINC:
                last_size = instruction.size
                listed = rest[0].value.bit_count() if instruction.name == "movem" else 1
                moved += last_size * listed
            elif operand.mode is Mode.AN and operand.access is not Access.READ and not loops:
                if first is None or instruction.name not in ("addq", "adda"):
                    return "unknown" if popped else 0
                if first.mode not in (Mode.QUICK, Mode.IMMEDIATE):
                    return "unknown"
                moved += first.value
        if code.flow[i] == Flow.JUMP and not loops:
            break
        i += code.length[i]
    return "unknown" if popped and moved else 0
