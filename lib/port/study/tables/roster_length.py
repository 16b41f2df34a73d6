"""Constants in a game's code that stand for the length of its roster: bounds, counts and wraps."""

from collections.abc import Collection, Iterator

from port.analysis.dataflow.forward_transfer import How
from port.analysis.field_accesses import Touch
from port.analysis.layouts.accesses import namings, reached
from port.analysis.rom import Rom
from port.core.address import hex_address
from port.core.ranges import Range
from port.fighters.dataflow import layouts_of
from port.fighters.discovery.run import follower_of
from port.fighters.numbers.operands import constant_of
from port.fighters.numbers.slices import Feeds
from port.m68k.decode import Instruction, Operand
from port.m68k.forms import Access, Flow, Mode
from port.m68k.text import text

_BOUNDS = ("and", "andi", "divu", "divs", "mulu", "cmp", "cmpi", "cmpa", "chk")
_STEPS = ("add", "addi", "addq", "sub", "subi", "subq")
_LOADS = ("move", "moveq", "movea")
_LONGEST_LOOP, _BEFORE_LOOP = 32, 8  # instructions


def roster_lengths(rom: Rom, address: int, width: int, count: int) -> tuple[str, ...]:
    """Each place that must change for the game to offer one more, in words."""
    found = dict(_Search(rom, address, width, count).places())
    return tuple(f"{what} at {hex_address(at)}" for at, what in sorted(found.items()))


class _Search:
    def __init__(self, rom: Rom, address: int, width: int, count: int) -> None:
        self._layouts, self._numbers = layouts_of(rom), follower_of(rom)
        self._graph = self._numbers.graph
        self._list, self._width, self._count = Range(address, address + width * count), width, count
        # As a count or as the last place, in entries or in bytes.
        self._lengths = {n * scale for n in (count, count - 1) for scale in (1, width)} - {0}

    def places(self) -> Iterator[tuple[int, str]]:
        feeds = Feeds(self._numbers)
        last, end = self._list.end - self._width, self._list.end
        for naming in namings(self._layouts, Range(last, end + 1)):
            if self._graph.at(naming.start.at).name in ("lea", "movea", "move", "cmpa", "cmpi"):
                yield self._quoted(naming.start.at)
        every = [
            found
            for naming in namings(self._layouts, Range(self._list.start, last))
            for found in reached(self._layouts, naming.start)
        ]
        for found in every:
            if found.use.how is How.READ and found.stride:
                yield from self._loop_counts(found.use.at)
            elif found.offset in (end - self._list.start, last - self._list.start) and found.offset:
                yield self._quoted(found.use.at)
        for index in {index for found in every for index in found.indexes}:
            cursor = feeds.slice(index.at, index.register)
            yield from self._of_index(cursor.steps | cursor.lost)
            for place in cursor.places:
                if place.at:  # any pointer is read through at offset 0
                    yield from self._tests(set(self._numbers.accesses.touching(place)))

    def _quoted(self, at: int) -> tuple[int, str]:
        return at, f"`{text(self._graph.at(at))}`"

    def _of_index(self, steps: Collection[int]) -> Iterator[tuple[int, str]]:
        """`steps` are the instructions that work out an index."""
        touches = set[Touch]()
        for step in map(self._graph.at, steps):
            source = step.operands[0] if len(step.operands) == 2 else None
            if source is None or step.name not in (*_BOUNDS, *_STEPS, *_LOADS):
                continue
            if step.name in _STEPS:
                yield from self._loop_counts(step.address)
            value = self._constant(step, 0)
            # A step of one entry is no length, however short the list.
            if value in self._lengths and (value > self._width or step.name in _BOUNDS):
                yield self._quoted(step.address)
            if step.name in _LOADS and source.mode > Mode.AN:
                touches.add(Touch(step.address, 0, step.size, Access.READ))
        yield from self._tests(touches)

    def _constant(self, instruction: Instruction, slot: int) -> int | None:
        """Only a bound is looked for in a register."""
        in_register = instruction.operands[slot].mode <= Mode.AN
        if in_register and instruction.name not in _BOUNDS:
            return None
        return constant_of(self._numbers, instruction, slot)

    def _tests(self, touches: Collection[Touch]) -> Iterator[tuple[int, str]]:
        """What else is done with the cursor: tests, masks, and tables with a row for each place."""
        for touch in sorted(touches):
            if touch.access is Access.WRITE:
                continue
            step = self._graph.at(touch.address)
            if step.name in _BOUNDS and self._constant(step, 0) in self._lengths:
                yield self._quoted(touch.address)
            notes = self._numbers.trace(touch)
            for at in {event.address for event in notes.events} | notes.comparisons:
                test = self._graph.at(at)
                if test.name in (*_BOUNDS, "subi", "subq"):
                    value = self._constant(test, 0) or 0
                    if value in self._lengths and (test.name in _BOUNDS or value > self._width):
                        yield self._quoted(at)
            for at, slot in notes.compared:
                if self._constant(self._graph.at(at), 1 - slot) in self._lengths:
                    yield self._quoted(at)
            for site in notes.sites:
                for base in site.tables:
                    if self._graph.program.holds(base) and base not in self._list:
                        yield base, "a table with a row for each place in it"

    def _loop_counts(self, at: int) -> Iterator[tuple[int, str]]:
        """The constant that counts a loop around this instruction, or that ends it."""
        graph, before = self._graph, self._graph.at(at)
        for _ in range(_LONGEST_LOOP):
            if (after := graph.after(before.address)) is None:
                return
            step = graph.at(after)
            if step.flow is Flow.BRANCH and (head := step.operands[-1].value) <= at:
                counts = step if step.name[:2] == "db" else before
                if counts.name in _BOUNDS:
                    holders = [counts.address]
                elif counts is step or counts.name in _STEPS:
                    holders = self._starts(head, counts.operands[counts is before])
                else:
                    holders = []
                constants = ((each, self._constant(graph.at(each), 0)) for each in holders)
                yield from (self._quoted(each) for each, n in constants if n in self._lengths)
            before = step

    def _starts(self, head: int, counter: Operand) -> list[int]:
        """The instructions that may give a loop's counter its first value."""
        if counter.mode is Mode.DN:
            known = self._numbers.origins.of(head, counter.register)
            return [each.at for each in known if each.kind == "constant" and each.at]
        starts = self._graph.survey.starts
        near = map(self._graph.at, starts[: starts.searchsorted(head)][-_BEFORE_LOOP:].tolist())
        stores = (each for each in near if each.name == "move")
        return [s.address for s in stores if s.operands[1].register == counter.register]
