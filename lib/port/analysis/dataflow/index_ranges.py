"""The values that an index register or a loop counter can have, found by walking backward."""

from math import gcd
from typing import NamedTuple

from port.analysis.cfg import Graph
from port.m68k.decode import Instruction, signed
from port.m68k.forms import Flow, Mode

_MOST_STEPS = 200
_LONGEST_LOOP = 16  # instructions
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
    seen, found = set(queue), list[Spread]()
    for address, held, factor in queue:
        inner, calls = graph.predecessors(address)
        if len(queue) > _MOST_STEPS or not (inner or calls):
            found.append(Spread(factor))
            continue
        steps: list[_Trail | Spread] = [(call, held, factor) for call in calls]
        for before in (before for before in inner if before != entering_past):
            instruction = graph.at(before)
            is_call = instruction.flow is Flow.CALL
            changed = (graph.effect_of_call if is_call else graph.registers)(before)[1]
            if not changed >> held & 1:
                steps.append((before, held, factor))
            else:
                steps += [Spread(factor)] if is_call else _defined(instruction, held, factor)
        for step in steps:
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
    name, at, source = instruction.name, instruction.address, instruction.operands[0]
    if name == "ext":
        return [(at, register, factor), Spread(0, 0, signed=True)]
    if name == "clr":
        return [Spread(0, 0)]
    if source.mode in _LITERAL:
        value = signed(source.value, instruction.size)
        if name in ("move", "moveq", "movea"):
            return [Spread(abs(value) * factor, value * factor, signed=value < 0)]
        if name in ("lsl", "asl", "mulu", "muls"):
            return [(at, register, factor * (abs(value) if name[0] == "m" else 1 << value))]
        if name in ("and", "andi"):
            mask = source.value
            return [Spread((mask & -mask) * factor, mask * factor)]
        if name in ("addq", "addi", "add", "subq", "subi", "sub"):
            down = (name[0] == "s") == (value > 0)
            return [(at, register, factor), Spread(abs(value) * factor, signed=down)]
    elif source.mode <= Mode.AN and len(instruction.operands) == 2:
        if name in ("move", "movea"):
            return [(at, source.register, factor)]
        if name == "add" and source.register == register:
            return [(at, register, 2 * factor)]
        if name in ("add", "sub", "or"):  # bounded by neither part's bound
            return [
                (at, register, factor),
                (at, source.register, factor),
                Spread(0, signed=name == "sub"),
            ]
    return [Spread(factor, signed=name in ("neg", "asr", "sub", "muls", "divs"))]


def counted_loop(graph: Graph, at: int) -> tuple[int, int] | None:
    """If `at` lies in a straight loop that a `dbra` closes: its most repeats, and its exit."""
    close: int | None = at
    for _ in range(_LONGEST_LOOP):
        if close is None or graph.at(close).flow is not Flow.NEXT:
            break
        close = graph.after(close)
    if close is None or (dbra := graph.at(close)).name[:2] != "db":
        return None
    counter, head = dbra.operands[0].register, dbra.operands[1].value
    if not close - 10 * _LONGEST_LOOP <= head <= at or head not in graph.starts:
        return None
    most = spread(graph, head, counter, entering_past=close).most
    return None if most is None or most < 0 else (most, close + dbra.length)
