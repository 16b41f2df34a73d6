"""Find checksum loops, which sum the program as a game's test of its own ROM does."""

from collections.abc import Iterator, Sequence
from typing import Literal

import attrs
import numpy as np

from port.analysis.cfg import Graph, graph_of
from port.analysis.dataflow.constants import Origins
from port.analysis.dataflow.intervals import Intervals, exactly
from port.analysis.dataflow.loops import counter_of
from port.analysis.dataflow.reaching import reaching_definitions
from port.analysis.field_accesses import accesses_of
from port.analysis.results.survey import Survey
from port.analysis.results.xrefs import Kind
from port.core.address import BUS_MASK, Address
from port.core.ranges import Range
from port.m68k.decode import SP, Instruction, Operand
from port.m68k.forms import Flow, Mode
from port.m68k.table import table
from port.rom.image import View

_LONGEST_LOOP = 0x80  # bytes
_MOST_TO_THE_TEST = 16  # instructions from a loop's end
_SHORTEST_UNTESTED = 0x400  # a shorter sum that is compared with nothing is game logic
_MIXES = ("add", "sub", "eor", "addx")
_LOADS = ("move", "moveq", "clr")
_TESTS = ("cmp", "cmpi", "sub", "subi", "eor", "eori")
_EQUALITY = ("beq", "bne", "seq", "sne")
Operation = Literal["add", "sub", "eor"]
_PLAIN: tuple[Operation, ...] = ("add", "sub", "eor")


@attrs.frozen
class Stored:
    """Where the program keeps the value that a sum must have."""

    at: Address
    size: int
    view: View


@attrs.frozen
class Checksum:
    loop: Address  # its first instruction
    covers: Range  # all that it may read
    exact: bool  # it reads just that, and `of` gives its result
    operation: Operation = "add"
    item: int = 2  # bytes read at a time
    width: int = 2  # of the sum
    first: int = 0  # what the sum starts from
    stored: Stored | None = None

    def of(self, data: bytes, base: int) -> int:
        """The sum over a program as stored."""
        read = data[self.covers.start - base : self.covers.end - base]
        items = np.frombuffer(read, f">u{self.item}", len(read) // self.item)
        if self.operation == "eor":
            result = self.first ^ int(np.bitwise_xor.reduce(items))
        else:
            sign = 1 if self.operation == "add" else -1
            result = self.first + sign * int(items.sum(dtype=np.uint64))
        return result % (1 << 8 * self.width)


@attrs.frozen
class _Loop:
    body: Sequence[Instruction]
    pointer: int
    total: int  # the register

    @property
    def head(self) -> int:
        return self.body[0].address

    @property
    def branch(self) -> int:
        return self.body[-1].address


def find_checksums(survey: Survey) -> tuple[Checksum, ...]:
    candidates = list(_candidates(survey))
    if not candidates:
        return ()
    finder = _Finder(graph_of(survey))
    loops = {loop.head: loop for span in candidates[::-1] if (loop := finder.loop(*span))}
    return tuple(filter(None, (finder.checksum(loops[head]) for head in sorted(loops))))


def _candidates(survey: Survey) -> Iterator[tuple[int, int]]:
    """The head and branch of each short loop that reads through (An)+, and adds to a register."""
    known, refs, starts, first = table(), survey.references, survey.starts, graph_of(survey).opcodes
    into_data = known.mode[1][first] == Mode.DN
    reads = into_data & np.isin(known.mode[0][first], (Mode.POSTINC, Mode.INDIRECT, Mode.INDEX))
    mixes = into_data & known.named(*_MIXES)[first]
    back = (refs.kind <= Kind.BRANCH) & (refs.kind != Kind.CALL) & (refs.target < refs.source)
    refs = refs.where(back & (refs.source - refs.target <= _LONGEST_LOOP))
    chosen = graph_of(survey).rows(refs.source) >= 0
    for wanted in (starts[reads], starts[mixes]):
        chosen &= wanted.searchsorted(refs.target) < wanted.searchsorted(refs.source)
    yield from zip(refs.target[chosen].tolist(), refs.source[chosen].tolist(), strict=True)


class _Finder:
    def __init__(self, graph: Graph) -> None:
        accesses = accesses_of(graph.survey)
        self._graph, self._program = graph, graph.program
        self._values, self._origins = Intervals(graph, accesses), Origins(graph, accesses)

    def loop(self, head: int, branch: int) -> _Loop | None:
        """If it gathers what it reads in a register that it never reloads."""
        graph = self._graph
        body = [graph.at(at) for at in range(head, branch + 2, 2) if at in graph.starts]
        holds: dict[int, int] = {}  # the pointer through which each register was loaded
        for instruction in body:
            if len(instruction.operands) != 2 or instruction.operands[1].mode is not Mode.DN:
                continue
            source, total = instruction.operands[0], instruction.operands[1].register
            pointer = holds.get(source.register) if source.mode is Mode.DN else _walker(source)
            if pointer is not None and instruction.name == "move":
                holds[total] = pointer
            elif instruction.name in ("lsl", "asl") and source.mode is Mode.DN:
                holds.pop(total, None)  # it is packed into a buffer of bits, and not summed
            elif pointer is not None and instruction.name in _MIXES:
                writers = (i for i in body if self._changes(i, total))
                if not any(i.name in _LOADS for i in writers):
                    return _Loop(body, pointer, total)
        return None

    def checksum(self, loop: _Loop) -> Checksum | None:
        program, start = self._program, self._on_entry(loop, loop.pointer, 4)
        origins = self._origins.of(loop.head, loop.pointer)
        named = [o.value & BUS_MASK for o in origins if o.kind != "unknown"]
        named = named if start is None else [start]
        if named and not any(map(program.holds, named)):
            return None
        is_tested, stored, expected = self._test(loop)
        end = self._end(loop, start or 0)
        is_long = end is not None and end - (start or 0) >= _SHORTEST_UNTESTED
        if start is None or end is None:
            # Of a range that is not known, only a test against a value shows the purpose.
            is_telling = is_tested and bool(named or expected != 0)
            if not (is_telling and (end is None or is_long)) and not (named and is_long):
                return None
            return Checksum(
                loop.head, Range(start or program.base, program.range.end), False, stored=stored
            )
        if not (is_tested or is_long) or end <= start:
            return None
        span = Range(start, min(end, program.range.end))
        if span.end == end and (plain := self._plain(loop)):
            found = Checksum(loop.head, span, True, *plain, stored)
            if expected in (None, found.of(program.data, program.base)):
                return found
        return Checksum(loop.head, span, False, stored=stored)

    def _changes(self, instruction: Instruction, register: int) -> bool:
        return bool(self._graph.registers(instruction.address)[1] >> register & 1)

    def _on_entry(self, loop: _Loop, register: int, size: int) -> int | None:
        """The register's value as the loop starts, or as the outermost loop around it does."""
        outer = self._outer(loop)
        head, branch = (outer.operands[-1].value, outer.address) if outer else (loop.head, -1)
        found = self._values.register(head, register, size, loops=(loop.branch, branch))
        if found is None or found.value is None:
            return None
        return found.value & (BUS_MASK if register >= 8 else (1 << 8 * size) - 1)

    def _outer(self, loop: _Loop) -> Instruction | None:
        """A counted branch just after the loop that enters it again, with the pointer as it is."""
        graph, at = self._graph, loop.branch
        for _ in range(4):
            if (after := graph.after(at)) is None:
                break
            at, instruction = after, graph.at(after)
            if (
                counter_of(self._graph, at)
                and (head := instruction.operands[-1].value) <= loop.head
            ):
                between = (graph.at(a) for a in range(head, loop.head, 2) if a in graph.starts)
                return None if any(self._changes(i, loop.pointer) for i in between) else instruction
            if self._changes(instruction, loop.pointer):
                break
        return None

    def _reads(self, loop: _Loop) -> list[Instruction]:
        return [i for i in loop.body if self._changes(i, loop.pointer)]

    def _end(self, loop: _Loop, start: int) -> int | None:
        """Where it stops reading: by a comparison of the pointer, or by one or two counters."""
        reads, values, test = self._reads(loop), self._values, loop.body[-2]
        if not reads or any(i.operands[0].mode is not Mode.POSTINC for i in reads):
            return None
        step = sum(instruction.size for instruction in reads)
        if test.name in ("cmp", "cmpa") and (slot := _other_than(test, loop.pointer)) is not None:
            if (limit := self._constant(test.address, slot, 4)[1]) is None:
                return None
            inclusive = loop.body[-1].name in (("bcc", "bge") if slot else ("bls", "ble"))
            end = (limit & BUS_MASK) + inclusive
            return end + (start - end) % step
        outer, inner = self._outer(loop), values.trips(loop.branch)
        rounds = values.trips(outer.address) if outer else exactly(1)
        if rounds is None or rounds.value is None:
            return None
        if inner and inner.value:
            return start + step * inner.value * rounds.value
        branch = loop.body[-1]
        if outer and branch.name == "dbra" and outer.operands[-1].value == loop.head:
            low = self._on_entry(loop, branch.operands[0].register, 2)  # of a count of 32 bits
            return None if low is None else start + step * (low + 1 + (rounds.value - 1 << 16))
        return None

    def _plain(self, loop: _Loop) -> tuple[Operation, int, int, int] | None:
        """The operation, the sizes of an item and of the sum, and its first value."""
        reads = self._reads(loop)
        mixes = [i for i in loop.body if self._changes(i, loop.total)]
        items, kinds = {i.size for i in reads}, {(i.name, i.size) for i in mixes}
        straight = all(i.flow is Flow.NEXT for i in loop.body[:-1])
        if not straight or len(items) != 1 or len(kinds) != 1 or len(reads) != len(mixes):
            return None
        (item,), ((name, width),) = items, kinds
        for read, mix in zip(reads, mixes, strict=True):
            if read is not mix and not self._carries(loop, read, mix):
                return None
        first = self._on_entry(loop, loop.total, width)
        if first is None or name not in _PLAIN or width < item:
            return None
        return _PLAIN[_PLAIN.index(name)], item, width, first

    def _carries(self, loop: _Loop, read: Instruction, mix: Instruction) -> bool:
        """Does `mix` get just what `read` loaded, widened with zeros?"""
        held = read.operands[1].register
        if read.name != "move" or _other_than(mix, held) != 1 or mix.address < read.address:
            return False
        others = [i for i in loop.body if self._changes(i, held) and i not in self._reads(loop)]
        if any(read.address < i.address < mix.address for i in others):
            return False
        if others and mix.size > read.size:
            return all(_is_clear(i) and i.size >= mix.size for i in others)
        return mix.size == read.size or self._on_entry(loop, held, mix.size) == 0

    def _test(self, loop: _Loop) -> tuple[bool, Stored | None, int | None]:
        """Is the sum tested for equality afterwards? With what, and where is that kept?"""
        graph, queue = self._graph, [loop.branch]
        inside = {instruction.address for instruction in loop.body}
        queue += [at for at in inside if graph.at(at).flow is Flow.BRANCH]
        for at in queue:
            instruction, after = graph.at(at), graph.after(at)
            slot = None if at in inside else _other_than(instruction, loop.total)
            if slot is not None and after is not None:
                name, equality = instruction.name, graph.at(after).name in _EQUALITY
                if equality and name == "tst":
                    return True, None, 0
                if equality and name in _TESTS:
                    return True, *self._constant(at, slot, instruction.size)
                if name in _LOADS and self._changes(instruction, loop.total):
                    continue
            onward = graph.successors(at)
            if instruction.flow is Flow.RETURN:
                onward = [to for call in graph.callers(at) for to in graph.successors(call)]
            if len(queue) < len(inside) + _MOST_TO_THE_TEST:
                queue += [to for to in onward if to not in queue and to not in inside]
        return False, None, None

    def _constant(self, at: int, slot: int, size: int) -> tuple[Stored | None, int | None]:
        """Where an operand's value is kept in the program, and that value."""
        graph, instruction = self._graph, self._graph.at(at)
        operand, stored = instruction.operands[slot], None
        if operand.mode is Mode.IMMEDIATE:
            stored = Stored(at + 2 + (size == 1), size, "opcode")
        elif Mode.SHORT <= operand.mode <= Mode.PC_DISP:
            view: View = "opcode" if operand.mode is Mode.PC_DISP else "data"
            stored = Stored(operand.value, size, view)
        elif operand.mode in (Mode.INDIRECT, Mode.POSTINC, Mode.DISP):
            base = self._values.register(at, operand.register, 4)
            if base and base.value is not None:
                stored = Stored((base.value + operand.value) & BUS_MASK, size, "data")
        elif operand.mode <= Mode.AN:
            load = reaching_definitions(graph, at, operand.register).only
            if load and load.at < at and load.instruction.name in ("move", "movea"):
                is_whole = load.instruction.size == size and graph.at(load.at).name != "movem"
                return self._constant(load.at, 0, size) if is_whole else (None, None)
            found = self._values.register(at, operand.register, size)
            return None, found and found.value
        if stored is None or not self._program.holds(stored.at, size):
            return None, None
        return stored, self._program.number(stored.at, size, stored.view)


def _other_than(instruction: Instruction, register: int) -> int | None:
    """If one operand is this register, the slot of the other."""
    slots = (
        n
        for n, o in enumerate(instruction.operands)
        if o.mode <= Mode.AN and o.register == register
    )
    return next((1 - slot for slot in slots), None)


def _is_clear(instruction: Instruction) -> bool:
    return instruction.name == "clr" or (
        instruction.name == "moveq" and not instruction.operands[0].value
    )


def _walker(operand: Operand) -> int | None:
    """The register through which the operand may walk along memory."""
    walks = operand.mode in (Mode.POSTINC, Mode.INDIRECT, Mode.INDEX) and operand.register != SP
    return operand.register if walks else None
