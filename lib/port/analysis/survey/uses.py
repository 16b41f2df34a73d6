"""Def-use chains: what code does with a value, found by walking forward from its load."""

import enum
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from port.analysis.dataflow.strided_values import Slot, slot_of
from port.analysis.disassembly.tracer import START, Tracer
from port.analysis.survey.stack import StackEffects
from port.m68k.decode import SP, Instruction, Operand
from port.m68k.effects import ADDS, SUBTRACTS, constant_step
from port.m68k.forms import (
    AN,
    DISP,
    IMMEDIATE,
    INDEX,
    INDIRECT,
    LIST,
    PC_INDEX,
    POSTINC,
    PREDEC,
    Access,
    Flow,
)

SOURCE = -1  # in place of a register: the first operand of the instruction itself
_CALL, _TRAP, _JUMP, _RETURN = map(int, (Flow.CALL, Flow.TRAP, Flow.JUMP, Flow.RETURN))
_COPIES = ("move", "movea")
COMPARES = ("cmp", "cmpa", "cmpi", "cmpm", "tst", "btst")
_BUS_MASKS = (0xFFFFFF, 0xFFFFFE)
_LONGEST_ROUTINE = 3000  # instructions
_MOST_ARGUMENTS = 32  # bytes
_PUSH = Operand(PREDEC, Access.WRITE, SP)
_ON_STACK = (INDIRECT, POSTINC, DISP)


class How(enum.Enum):
    ACCESS = enum.auto()  # memory is read or written through it
    GOTO = enum.auto()
    STORED = enum.auto()
    ADDED = enum.auto()  # to or from a long in memory
    COMPARED = enum.auto()
    NUMBER = enum.auto()  # multiplied, shifted, masked, counted with, or used in part
    CHANGED = enum.auto()  # something is added to it, and it goes on as `then`


class Added(NamedTuple):
    """An unknown amount that was added to a value."""

    register: int  # SP if it did not come from a register
    site: int
    narrow: bool = False  # only a word, so the value is the base


class Holder(NamedTuple):
    """From the instruction at `at` on, `register` holds the value plus something."""

    at: int
    register: int
    depth: int | None = None  # the value is on the stack, at this displacement from `register`
    returns: tuple[int, ...] = ()  # from the calls that were entered on the way
    offset: int = 0
    added: Added | None = None

    def moved(self, at: int, register: int, depth: int | None) -> "Holder":
        return Holder(at, register, depth, self.returns, self.offset, self.added)

    def plus(self, offset: int, added: Added | None) -> "Holder":
        return Holder(self.at, self.register, self.depth, self.returns, self.offset + offset, added)


# A holder's fields in a plain tuple, which is several times quicker to make.
_State = tuple[int, int, int | None, tuple[int, ...], int, Added | None]


class Use(NamedTuple):
    how: How
    site: int  # a word index
    offset: int = 0  # from the value
    size: int = 0
    added: Added | None = None
    stepped: bool = False  # it moves along as it is used
    slot: Slot | None = None
    then: Holder | None = None

    @property
    def is_address(self) -> bool:
        return self.how in (How.ACCESS, How.GOTO) and (self.added is None or self.added.narrow)


class WholeProgram(Protocol):
    """What a walk can know once all code is claimed. All positions are word indexes."""

    stack: StackEffects

    def targets(self, jump: int) -> Sequence[int]: ...

    def return_sites(self, rts: int, register: int) -> Sequence[int]: ...

    def is_frame_pointer(self, register: int, at: int) -> bool: ...


def uses_of(tracer: Tracer, load: int) -> list[Use]:
    """The uses in registers, and nearby, of the address or long constant that `load` names."""
    found = Walk(tracer, None).run(Holder(load, SOURCE))
    return [use for use in found if use.how is not How.COMPARED]


class Walk:
    """With `whole`, it also follows the stack, jump tables and returns, and stops at arithmetic."""

    def __init__(self, tracer: Tracer, whole: WholeProgram | None) -> None:
        self._tracer, self._whole = tracer, whole
        self._found: list[Use] = []
        self._todo: deque[_State] = deque()

    def run(self, start: Holder, *, until_used: bool = False) -> list[Use]:
        """`until_used` walks much further, but only to the first use as an address."""
        tracer, code, whole = self._tracer, self._tracer.code, self._whole
        words, flows, lengths, mentions = code.words, code.flow, code.length, code.may_mention
        found, todo, mark, junction = self._found, self._todo, tracer.mark, tracer.junction
        targets = code.target
        pushed, firsts, seconds, loads = whole.stack if whole else ((),) * 4
        most_steps, most_uses = (300, 64) if whole else (150, 12)
        if start.register == SOURCE:
            self._load(code.at(start.at), start)
        else:
            todo.append(start)
        steps, seen = 0, dict[int, int]()  # the offset with which each junction was passed
        while todo and len(found) < most_uses:
            i, register, depth, returns, offset, added = todo.pop()
            # A compiler keeps a constant in a register for a whole routine.
            if steps >= (_LONGEST_ROUTINE if until_used and not returns else most_steps):
                break
            first, bit = i, 1 << register
            while mark[i] == START:
                if junction[i] or i == first:
                    key = i << 4 | register | depth << 32 if depth else i << 4 | register
                    if key in seen:
                        if whole and seen[key] != offset:  # a loop that steps it
                            self._change(Holder(i, register, depth, returns, offset, added), i)
                        break
                    seen[key] = offset
                steps += 1
                if (
                    mentions[words[i]] & bit
                    if depth is None
                    else depth == firsts[i] or depth == seconds[i] or loads[i] & bit
                ):
                    kept = self._step(i, Holder(i, register, depth, returns, offset, added))
                    if until_used and found and found[-1].is_address:
                        return found
                    if kept is None:
                        break
                    depth, offset = kept.depth, kept.offset
                if depth is not None and register == SP and pushed[i]:
                    depth += pushed[i]
                    if depth < 0:
                        break
                if flow := flows[i]:
                    if flow != _CALL and targets[i] >= 0:
                        todo.append((targets[i], register, depth, returns, offset, added))
                    elif not self._leave((i, register, depth, returns, offset, added)):
                        break
                    if flow >= _JUMP:
                        break
                i += lengths[i]
        return found

    def _leave(self, state: _State) -> bool:
        """Queue where a call, return or indirect jump takes the value. Is it held afterwards?"""
        tracer, code, whole, todo = self._tracer, self._tracer.code, self._whole, self._todo
        i, register, depth, returns, offset, added = state
        flow, goes = code.flow[i], code.target[i]
        if flow == _RETURN:
            if whole and depth is None:
                for back in returns[-1:] or whole.return_sites(i, register):
                    todo.appendleft((back, register, depth, returns[:-1], offset, added))
            return False
        targets = (goes,) if goes >= 0 else whole.targets(i) if whole else ()
        if flow != _CALL:
            for at in targets if depth is None or flow != _TRAP else ():
                todo.append((at, register, depth, returns, offset, added))
            return True
        argument = register == SP and (depth or 0) < _MOST_ARGUMENTS
        if len(returns) < (4 if whole else 2) and (depth is None or argument):
            inner, nested = None if depth is None else depth + 4, (*returns, i + code.length[i])
            queue = todo.appendleft if whole else todo.append
            for at in targets:
                queue((at, register, inner, nested, offset, added))
        changed = depth is None and tracer.touches[i] >> register & 1
        return not changed and i not in tracer.no_return

    def _change(self, holder: Holder, site: int) -> None:
        """Go on with a value that arithmetic has changed."""
        if self._whole:
            then = holder.plus(-holder.offset, None)
            self._found.append(Use(How.CHANGED, site, holder.offset, added=holder.added, then=then))
        else:
            self._todo.append(holder)

    def _load(self, instruction: Instruction, start: Holder) -> None:
        source, i = instruction.operands[0], start.at
        if instruction.name in ("lea", "pea"):
            if source.mode is PC_INDEX:
                start = start.plus(0, _index(source, i))
            self._take_address(instruction, i, start)
        else:
            self._take(instruction, i, start)

    def _step(self, i: int, holder: Holder) -> Holder | None:
        """Note what one instruction does with the holder, and return what is held then."""
        instruction = self._tracer.code.at(i)
        operands = instruction.operands
        if not operands:
            if instruction.name == "rts" and holder.depth == 0:
                self._found.append(Use(How.GOTO, i, holder.offset))
            return holder
        if holder.depth is not None:
            return self._step_on_stack(instruction, i, holder, holder.depth)
        name, source, target = instruction.name, operands[0], operands[-1]
        register, kept = holder.register, holder
        for operand in operands:
            in_memory = INDIRECT <= operand.mode <= INDEX
            if in_memory and (step := self._through(instruction, operand, holder)):
                kept = kept.plus(step, kept.added)
        if target.mode is LIST:
            return None if target.value >> register & 1 else kept
        is_source = source is not target and source.mode <= AN and source.register == register
        is_target = target.mode <= AN and target.register == register
        if name == "exg" and (is_source or is_target):
            other = target if is_source else source
            self._todo.append(holder.moved(i + 1, other.register, None))
            return None
        if name == "link" and is_source:
            return None
        if is_source and is_target and name in ADDS:
            self._number(i, holder)
            return None
        if is_source:
            self._take(instruction, i, holder)
            if name[:2] == "db":
                return None
        return self._modify(instruction, i, kept) if is_target else kept

    def _through(self, instruction: Instruction, operand: Operand, holder: Holder) -> int:
        """Note the address that an operand forms from the holder, if any. Returns its step."""
        i, added, mode, access = holder.at, holder.added, operand.mode, operand.access
        if operand.register == holder.register:
            added = _index(operand, i) if mode is INDEX else added
        elif operand.index_size == 4 and operand.index_register == holder.register:
            added = Added(operand.register, i)
        else:
            return 0
        offset = holder.offset + operand.value
        if access is Access.ADDRESS:
            self._take_address(instruction, i, holder.plus(operand.value, added))
        elif access is Access.GOTO:
            self._found.append(Use(How.GOTO, i, offset, added=added))
        else:
            size = _bytes_moved(instruction)
            step = size if mode is POSTINC else -size if mode is PREDEC else 0
            self._found.append(Use(How.ACCESS, i, offset + min(step, 0), size, added, bool(step)))
            return step
        return 0

    def _step_on_stack(
        self, instruction: Instruction, i: int, holder: Holder, depth: int
    ) -> Holder | None:
        name, operands, register = instruction.name, instruction.operands, holder.register
        source, target, after = operands[0], operands[-1], i + instruction.length // 2
        if name == "link" and register == SP:
            self._todo.append(holder.moved(after, source.register, depth + 4))
            return None
        if name in ("link", "unlk"):
            return None
        if target.mode is AN and target.register == register and name not in COMPARES:
            amount = constant_step(instruction, register)
            if amount is None or register != SP or depth < amount:
                return None
            return holder.moved(i, SP, depth - amount)
        for operand in operands:
            if operand.register != register:
                continue
            if operand.mode in _ON_STACK and operand.value == depth and name != "movem":
                if operand.access is Access.ADDRESS:
                    self._found.append(Use(How.STORED, i))
                elif operand is not target:
                    self._take(instruction, i, holder)
                elif self._modify(instruction, i, holder) is None:
                    return None
            elif operand.mode in _ON_STACK and target.mode is LIST and instruction.size == 4:
                for place, loaded in enumerate(listed(target)):
                    if operand.value + 4 * place == depth:
                        self._todo.append(holder.moved(after, loaded, None))
        return holder

    def _take_address(self, instruction: Instruction, i: int, address: Holder) -> None:
        """`lea` or `pea` forms an address from the value."""
        pushed = instruction.name == "pea"
        target = _PUSH if pushed else instruction.operands[1]
        stepped = target.register == address.register and bool(address.offset)
        self._put(target, i, address, changed=stepped or bool(address.added))

    def _take(self, instruction: Instruction, i: int, holder: Holder) -> None:
        """The value is the instruction's first operand."""
        name, target = instruction.name, instruction.operands[-1]
        if name in COMPARES:
            self._found.append(Use(How.COMPARED, i, holder.offset, added=holder.added))
        elif instruction.size != 4 or name not in (*_COPIES, *ADDS, *SUBTRACTS):
            self._number(i, holder)
        elif name in _COPIES:
            self._put(target, i, holder, changed=False)
        elif target.mode > AN and self._on_stack(target, i) is None:
            self._found.append(Use(How.ADDED, i, slot=slot_of(target)))
        elif name in ADDS or self._whole:
            other = target.register if target.mode <= AN and name in ADDS else SP
            self._put(target, i, holder.plus(0, Added(other, i)), changed=True)

    def _put(self, target: Operand, i: int, holder: Holder, *, changed: bool) -> None:
        depth = self._on_stack(target, i)
        if target.mode > AN and depth is None:
            slot = slot_of(target)
            self._found.append(Use(How.STORED, i, holder.offset, added=holder.added, slot=slot))
        elif target.register != SP or depth is not None:
            after = i + self._tracer.code.length[i]
            moved = holder.moved(after, target.register, depth)
            if changed:
                self._change(moved, i)
            else:
                self._todo.append(moved)

    def _on_stack(self, operand: Operand, i: int) -> int | None:
        """The displacement of an operand that is an argument or a local variable."""
        if self._whole is None or not INDIRECT <= operand.mode <= DISP:
            return None
        framed = operand.mode is DISP and self._whole.is_frame_pointer(operand.register, i)
        return operand.value if framed or operand.register == SP else None

    def _modify(self, instruction: Instruction, i: int, holder: Holder) -> Holder | None:
        """The value is the instruction's last operand. Returns it if it is still there."""
        name, source = instruction.name, instruction.operands[0]
        access, after = instruction.operands[-1].access, i + instruction.length // 2
        if name in COMPARES:
            self._found.append(Use(How.COMPARED, i, holder.offset, added=holder.added))
        masks = name in ("and", "andi") and source.mode is IMMEDIATE
        if access is Access.READ or (masks and source.value in _BUS_MASKS):
            return holder
        if access is not Access.MODIFY:
            return None
        holder = holder.moved(after, holder.register, holder.depth)
        if name in ADDS or name in SUBTRACTS:
            if (amount := constant_step(instruction, holder.register)) is not None:
                self._change(holder.plus(amount, holder.added), i)
            else:
                other = source.register if source.mode <= AN and name in ADDS else SP
                added = Added(other, i, instruction.size < 4)
                self._change(holder.plus(0, added), i)
        elif name in ("neg", "asr") and instruction.size == 4 and self._whole:
            self._change(holder.plus(0, Added(SP, i)), i)
        else:
            self._number(i, holder)
        return None

    def _number(self, i: int, holder: Holder) -> None:
        if not holder.added:
            self._found.append(Use(How.NUMBER, i))


def listed(operand: Operand) -> list[int]:
    """The registers of a list, in the order in which memory holds them."""
    return [register for register in range(16) if operand.value >> register & 1]


def _index(operand: Operand, i: int) -> Added:
    return Added(operand.index_register, i, operand.index_size == 2)


def _bytes_moved(instruction: Instruction) -> int:
    if instruction.name != "movem":
        return instruction.size
    return instruction.size * sum(
        o.value.bit_count() for o in instruction.operands if o.mode is LIST
    )
