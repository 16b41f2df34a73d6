"""Word constants that stand for an address, as in a test for "is this player 1?"."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from port.analysis.dataflow.forward_transfer import VALUE_OF, Start
from port.analysis.field_accesses import Place
from port.analysis.layouts.infer import Layouts
from port.analysis.layouts.model import Entry
from port.analysis.rom import Rom
from port.core.address import hex_address
from port.core.ranges import Range
from port.fighters.dataflow import layouts_of
from port.m68k.decode import Instruction, Operand
from port.m68k.forms import Access, Flow, Mode
from port.relocate.relocation import Relocation
from port.study.fighter.model import Doubt

_HIGH = 0xFF0000
_COMPARES = ("cmp", "cmpi", "cmpa")
_ARITHMETIC = ("sub", "subi", "suba", "eori")  # these test for equality too, or give an index
_LOOK_BACK = 8


def low_words(donor: Rom, code: Iterable[Instruction]) -> Iterator[Relocation]:
    """Only the address of something that the program names counts: a struct, or a pool's end."""
    layouts, targets = layouts_of(donor), donor.survey.references.target
    named = {*np.unique(targets[targets >= _HIGH]).tolist(), *layouts.structs}
    for instruction in code:
        if instruction.size != 2 or len(instruction.operands) != 2:
            continue
        constant, other = instruction.operands
        at, target = instruction.address, _HIGH | constant.value
        if (
            constant.mode is not Mode.IMMEDIATE
            or not constant.value
            or target not in donor.program.ram
        ):
            continue
        if instruction.name in ("move", "movea"):
            value = layouts.of(frozenset([Entry(Start(at, VALUE_OF))]), 2)
            is_address = constant.value >= 0x8000 and value.meaning == "address"
        else:
            tests = instruction.name in (*_COMPARES, *_ARITHMETIC) and target in named
            is_address = tests and _holds_address(layouts, at, other, instruction.name)
        if is_address:
            # Only a data register keeps the word from being sign-extended to an address.
            extended = instruction.name in ("move", "movea") or other.mode is Mode.AN
            yield Relocation(at, at + 2, 2, "short" if extended else "low_word", target)


def moved_low_words(
    donor: Rom, code: Iterable[Instruction], blocks: Sequence[Range], links: Sequence[Relocation]
) -> Iterator[Relocation | Doubt]:
    """Tests of a pointer's low word against that of an address in the blocks.

    The address is sure if the same code stores a pointer into its block in the same place.
    """
    layouts, known = layouts_of(donor), {link.operand for link in links if not link.doubt}
    graph = layouts.follower.graph
    moves = ((graph.at(k.source), k.target) for k in links if k.in_code and not k.doubt)
    stored = [
        (it.operands[1]._replace(value=it.operands[1].value + 2, access=Access.READ), target)
        for it, target in moves
        if it.name == "move" and it.operands[0].mode is Mode.IMMEDIATE
    ]
    for it in code:
        if it.name not in (*_COMPARES, "sub", "subi") or it.size != 2 or it.address + 2 in known:
            continue
        constant, other = it.operands
        if constant.mode is not Mode.IMMEDIATE or not constant.value or other.mode is Mode.AN:
            continue
        found = [
            (target, block)
            for block in blocks
            for first in [block.start + (constant.value - block.start) % 0x10000]
            for target in range(first, block.end + 1, 0x10000)
        ]
        if not found or not _holds_address(layouts, it.address, other, it.name, sizes=(4,)):
            continue
        near = [
            target
            for target, block in found
            if any(place == other and to in block for place, to in stored) and target in block
        ]
        if len(near) == 1:
            yield Relocation(it.address, it.address + 2, 2, "low_word", near[0])
        else:
            message = f"It tests a pointer's low word for that of {hex_address(found[0][0])}, "
            message += "which moves"
            advice = "Replace it with a hook that tests the whole pointer"
            yield Doubt("low_word_unsure", it.address, message, advice)


def _holds_address(
    layouts: Layouts, at: int, operand: Operand, name: str, sizes: Sequence[int] = (2, 4)
) -> bool:
    graph = layouts.follower.graph
    if operand.mode is Mode.AN:
        return name in _COMPARES
    if operand.mode is not Mode.DN:
        return _is_pointer_place(layouts, at, 1, sizes)
    for _ in range(_LOOK_BACK):
        before, _calls = graph.predecessors(at)
        if len(before) != 1 or graph.at(at := before[0]).flow is Flow.CALL:
            return False
        if graph.registers(at)[1] >> operand.register & 1:
            source = graph.at(at).operands[0]
            if graph.at(at).name != "move" or source.mode is Mode.IMMEDIATE:
                return False
            if source.mode is not Mode.DN:
                return source.mode is Mode.AN or _is_pointer_place(layouts, at, 0, sizes)
            operand = source
    return False


def _is_pointer_place(layouts: Layouts, at: int, slot: int, sizes: Sequence[int]) -> bool:
    """Is this field or variable ever loaded into, or stored from, an address register?"""
    graph, accesses = layouts.follower.graph, layouts.follower.accesses
    operand, variable = graph.at(at).operands[slot], accesses.variable(at, slot)
    if variable is None and operand.mode is not Mode.DISP:
        return False
    start = operand.value if variable is None else variable
    for size in sizes:
        for touch in accesses.exactly(Place(variable is None, start + 2 - size, size)):
            copy = graph.at(touch.address)
            if copy.name in ("move", "movea") and copy.operands[1 - touch.slot].mode is Mode.AN:
                return True
    return False
