"""What a call does to its caller: whether and where it returns, and which registers it changes."""

from typing import Literal, NamedTuple

from port.analysis.calls import SCRATCH
from port.analysis.superset.code import Code
from port.m68k.decode import SP, Instruction
from port.m68k.effects import constant_step
from port.m68k.forms import Access, Flow, Mode

_MOST_STEPS = 300
_MOST_NESTING = 12
_MOST_BEFORE_DROP = 16  # instructions
# move.l Rn,-(sp), and movem.l to -(sp)
_PUSH, _PUSH_LIST = 0x2F00, 0x48E7
_BRANCH, _CALL, _TRAP, _JUMP, _RETURN = range(Flow.BRANCH, Flow.RETURN + 1)
_EXCEPTION_FRAME = 6  # bytes

Inline = int | Literal["text", "unknown"]


class Routine(NamedTuple):
    returns: bool = True
    changes: int = SCRATCH
    inline: Inline = 0  # bytes of data that follow each call


_UNKNOWN = Routine()


class Routines:
    def __init__(self, code: Code) -> None:
        self._code = code
        self._known: dict[int, Routine] = {}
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

    def _explore(self, entry: int, nesting: int) -> tuple[bool, int]:
        code = self._code
        words, flows, lengths, may_write = code.words, code.flow, code.length, code.may_write
        seen: set[int] = set()
        todo, returns, changes, saved = [entry], False, 1, 0  # d0 usually holds a result
        while todo:
            i = todo.pop()
            while i not in seen:
                seen.add(i)
                word, flow = words[i], flows[i]
                if (written := may_write[word]) != 0xFFFF:
                    changes |= written
                elif word != 0x4CDF:  # movem.l from (sp)+ only restores
                    changes |= code.writes(i) & ~saved
                if word & 0xFFF0 == _PUSH and not changes >> (word & 15) & 1:
                    saved |= 1 << (word & 15)
                elif word == _PUSH_LIST and not flow:
                    saved |= code.at(i).operands[0].value & ~changes
                elif word & 0xFFF8 == 0x4E50:  # link
                    saved |= 0x100 << (word & 7)
                if flow == _CALL:
                    callee = self.called_by(i, nesting + 1)
                    changes |= callee.changes
                    returns |= callee.inline != 0
                    if not callee.returns or callee.inline != 0:
                        break
                elif flow == _TRAP and not self.called_by(i).returns:
                    break
                elif flow in (_BRANCH, _JUMP) and code.target[i] >= 0:
                    todo.append(code.target[i])
                elif flow >= _JUMP:  # a return, or something that cannot be followed
                    returns |= flow != Flow.HALT
                    changes |= 0 if flow == _RETURN else SCRATCH
                if flow >= _JUMP:
                    break
                i += lengths[i]
            if len(seen) > _MOST_STEPS:
                return True, (changes | SCRATCH) & ~saved
        return returns, changes & ~saved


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
    """Follow the return address through a routine's first instructions."""
    i, depth = entry, 0  # bytes pushed on top of the return address
    for _ in range(6):
        if code.flow[i] != Flow.NEXT:
            break
        if code.may_mention[code.words[i]] >> SP & 1:
            instruction = code.at(i)
            if len(instruction.operands) != 2:
                break
            source, destination = instruction.operands
            if destination.mode is Mode.PREDEC and destination.register == SP:
                count = source.value.bit_count() if source.mode is Mode.LIST else 1
                depth += count * max(instruction.size, 2)
            elif instruction.name in ("addq", "addi") and _on_stack(instruction, 1, depth):
                return source.value
            elif instruction.name == "movea" and _on_stack(instruction, 0, depth):
                popped = source.mode is Mode.POSTINC
                return _consumed(
                    code, i + code.length[i], destination.register, depth, popped, exits
                )
            elif code.writes(i) >> SP & 1 or instruction.name == "link":
                break
        i += code.length[i]
    return 0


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
