"""What becomes of a constant that code loads, found by walking forward from the load."""

import enum
from typing import NamedTuple

from port.m68k.decode import SP, Instruction, Operand, signed
from port.m68k.forms import Access, Flow, Mode
from port.measure.survey.tracer import START, Tracer
from port.measure.survey.values import Slot, slot_of

_MOST_STEPS = 150
_MOST_USES = 12
_MOST_CALLS = 2
_BRANCH, _CALL, _JUMP = int(Flow.BRANCH), int(Flow.CALL), int(Flow.JUMP)
_PEA = 0x4840
_COPIES = ("move", "movea")
_ADDS = ("add", "adda", "addi", "addq")
_SUBTRACTS = ("sub", "suba", "subi", "subq")


class How(enum.Enum):
    ACCESS = enum.auto()  # memory is read or written through it
    GOTO = enum.auto()
    STORED = enum.auto()
    NUMBER = enum.auto()  # multiplied, shifted, masked or counted with


class Use(NamedTuple):
    how: How
    site: int  # a word index
    offset: int = 0  # from the constant
    size: int = 0
    added: tuple[int, int] | None = None  # a register that was added to it, and where
    stepped: bool = False  # it moves along as it is used
    slot: Slot | None = None


class _Holder(NamedTuple):
    """From the instruction at `at` on, `register` holds the constant plus something."""

    at: int
    register: int
    offset: int = 0
    added: tuple[int, int] | None = None
    calls: int = 0


def uses_of(tracer: Tracer, load: int) -> list[Use]:
    """`load` is a `lea`, or an instruction with a long immediate."""
    code = tracer.code
    if code.words[load] & 0xFFC0 == _PEA:
        return [Use(How.STORED, load)]
    instruction = code.at(load)
    target, after = instruction.operands[-1], load + code.length[load]
    if instruction.name not in ("lea", *_COPIES, *_ADDS):
        return []
    if target.mode > Mode.AN:
        return [Use(How.STORED, load, slot=slot_of(target))]
    if target.register == SP:
        return []
    index = (target.register, load) if instruction.name in _ADDS else None
    if instruction.operands[0].mode is Mode.PC_INDEX:
        index = instruction.operands[0].index_register, load

    words, flows, lengths, mentions = code.words, code.flow, code.length, code.may_mention
    found: list[Use] = []
    seen: set[int] = set()
    todo = [_Holder(after, target.register, 0, index)]
    while todo and len(seen) < _MOST_STEPS and len(found) < _MOST_USES:
        holder = todo.pop()
        i, register = holder.at, holder.register
        while tracer.mark[i] == START and (key := i << 4 | register) not in seen:
            seen.add(key)
            if mentions[words[i]] >> register & 1:
                kept = _step(code.at(i), i, holder, found, todo)
                if kept is None:
                    break
                holder = kept
            if flow := flows[i]:
                goes = code.target[i]
                if flow == _CALL:
                    if goes >= 0 and holder.calls < _MOST_CALLS:
                        todo.append(holder._replace(at=goes, calls=holder.calls + 1))
                    changes = tracer.routines.called_by(i).changes
                    if i in tracer.no_return or changes >> register & 1:
                        break
                elif goes >= 0:
                    todo.append(_Holder(goes, register, holder.offset, holder.added, holder.calls))
                if flow >= _JUMP:
                    break
            i += lengths[i]
    return found


def _step(
    instruction: Instruction, i: int, holder: _Holder, found: list[Use], todo: list[_Holder]
) -> _Holder | None:
    """Note what one instruction does with the holder, and return what the register holds then."""
    name, operands = instruction.name, instruction.operands
    source, target = operands[0], operands[-1]
    register, after = holder.register, i + instruction.length // 2
    kept = holder
    for operand in operands:
        if (through := _through(operand, i, holder)) is None:
            continue
        if name == "lea":
            if target.register == register:
                return through
            todo.append(through._replace(at=after, register=target.register))
        elif name == "pea":
            found.append(Use(How.STORED, i, through.offset, added=through.added))
        elif operand.access is Access.GOTO:
            found.append(Use(How.GOTO, i, through.offset, added=through.added))
        else:
            size = instruction.size * (_listed(operands) if name == "movem" else 1)
            step = {Mode.POSTINC: size, Mode.PREDEC: -size}.get(operand.mode, 0)
            offset = through.offset + min(step, 0)
            found.append(Use(How.ACCESS, i, offset, size, through.added, stepped=bool(step)))
            kept = kept._replace(offset=kept.offset + step)

    if target.mode is Mode.LIST:
        return None if target.value >> register & 1 else kept
    if source is not target and source.mode <= Mode.AN and source.register == register:
        if name in (*_COPIES, *_ADDS) and instruction.size == 4:
            if target.mode > Mode.AN and name in _ADDS:
                found.append(Use(How.NUMBER, i))
            elif target.mode > Mode.AN:
                found.append(
                    Use(How.STORED, i, holder.offset, added=holder.added, slot=slot_of(target))
                )
            elif target.register != register:
                index = (target.register, i) if name in _ADDS else holder.added
                todo.append(holder._replace(at=after, register=target.register, added=index))
        elif name not in ("cmp", "cmpa", *_SUBTRACTS, "exg") and not holder.added:
            found.append(Use(How.NUMBER, i))
    if name == "exg" or (name[:2] == "db" and source.register == register):
        return None
    if target.mode > Mode.AN or target.register != register or target.access is Access.READ:
        return kept
    if name in _ADDS or name in _SUBTRACTS:
        if source.mode in (Mode.QUICK, Mode.IMMEDIATE):
            amount = signed(source.value, max(instruction.size, 2))
            return kept._replace(offset=kept.offset + (amount if name in _ADDS else -amount))
        by_register = source.mode <= Mode.AN and name in _ADDS
        return kept._replace(added=(source.register if by_register else SP, i))
    if target.access is Access.MODIFY and not holder.added:
        found.append(Use(How.NUMBER, i))
    return None


def _through(operand: Operand, i: int, holder: _Holder) -> _Holder | None:
    """The address that `operand` forms from the holder, if it does."""
    if not Mode.INDIRECT <= operand.mode <= Mode.INDEX:
        return None
    index = holder.added
    if operand.mode is Mode.INDEX:
        if operand.register == holder.register:
            index = operand.index_register, i
        elif operand.index_register == holder.register and operand.index_size == 4:
            index = operand.register, i
        else:
            return None
    elif operand.register != holder.register:
        return None
    return _Holder(i, holder.register, holder.offset + operand.value, index, holder.calls)


def _listed(operands: tuple[Operand, ...]) -> int:
    return next(operand.value.bit_count() for operand in operands if operand.mode is Mode.LIST)
