"""Index ranges: the stride and limit of an index register."""

from math import gcd
from typing import NamedTuple

from port.analysis.cfg import Graph
from port.analysis.dataflow.reaching import reaching_definitions
from port.m68k.decode import Instruction, signed
from port.m68k.effects import OPERATIONS, Operation
from port.m68k.forms import Mode

_MOST_STEPS = 200  # of all the walks for one question
_LITERAL = (Mode.IMMEDIATE, Mode.QUICK)


class Spread(NamedTuple):
    """Multiples of `stride`, up to `most` if a mask or constants bound them."""

    stride: int = 1
    most: int | None = None
    signed: bool = False  # it may be negative


_Trail = tuple[int, int, int]  # before this instruction, this register, times this factor


def spread(graph: Graph, at: int, register: int, entering_past: int | None = None) -> Spread:
    """`entering_past` is a loop's closing branch, which is left out of the ways to `at`."""
    queue: list[_Trail] = [(at, register, 1)]
    seen, found, steps = set(queue), list[Spread](), 0
    for address, held, factor in queue:
        if steps > _MOST_STEPS:
            found.append(Spread(factor))
            continue
        without = None if entering_past is None else entering_past.__eq__
        reaching = reaching_definitions(graph, address, held, without=without)
        steps += reaching.steps
        if not reaching.is_complete:
            found.append(Spread(factor))
        for definition in reaching.definitions:
            for step in _defined(definition.instruction, definition.register, factor):
                if isinstance(step, Spread):
                    found.append(step)
                elif step not in seen:
                    seen.add(step)
                    queue.append(step)
    mosts = [each.most for each in found if each.most is not None]
    bounded = found and len(mosts) == len(found)
    return Spread(
        gcd(*(each.stride for each in found)),
        max(mosts) if bounded else None,
        any(each.signed for each in found),
    )


def _defined(instruction: Instruction, register: int, factor: int) -> list[_Trail | Spread]:
    at, source, last = instruction.address, instruction.operands[0], instruction.operands[-1]
    name, operation = instruction.name, OPERATIONS[instruction.name]
    if last.mode > Mode.AN or last.register != register:
        return [Spread(factor)]
    if operation is Operation.EXTEND:
        return [(at, register, factor), Spread(0, 0, signed=True)]
    if operation is Operation.CLEAR:
        return [Spread(0, 0)]
    if source.mode in _LITERAL:
        value = signed(source.value, instruction.size)
        match operation:
            case Operation.COPY:
                return [Spread(abs(value) * factor, value * factor, signed=value < 0)]
            case Operation.SHIFT_LEFT:
                return [(at, register, factor << value)]
            case Operation.MULTIPLY:
                return [(at, register, factor * abs(value))]
            case Operation.MASK:
                return [Spread((source.value & -source.value) * factor, source.value * factor)]
            case Operation.ADD | Operation.SUBTRACT:
                down = (operation is Operation.SUBTRACT) == (value > 0)
                return [(at, register, factor), Spread(abs(value) * factor, signed=down)]
    elif source.mode <= Mode.AN and len(instruction.operands) == 2:
        if operation is Operation.COPY:
            return [(at, source.register, factor)]
        if name == "add" and source.register == register:
            return [(at, register, 2 * factor)]
        if name in ("add", "sub", "or"):  # bounded by neither part's bound
            parts = (at, register, factor), (at, source.register, factor)
            return [*parts, Spread(0, signed=name == "sub")]
    return [Spread(factor, signed=name in ("neg", "asr", "sub", "muls", "divs"))]
