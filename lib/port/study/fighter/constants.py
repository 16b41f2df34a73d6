"""The constants that move with a fighter: in its instructions, after its calls and in its data.

What one means shows in how it is used, so all three are asked the same questions.
"""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from port.analysis.dataflow.forward_transfer import RETURN_ADDRESS, VALUE_OF, How, Start
from port.analysis.dataflow.linear import LITERAL, LinearForms
from port.analysis.dataflow.reaching import reaching_definitions
from port.analysis.field_accesses import Place
from port.analysis.layouts.may_read.columns import may_point
from port.analysis.layouts.may_read.flow import Layouts
from port.analysis.layouts.may_read.model import FlowEntry, Read
from port.analysis.match.model import FieldTwin
from port.analysis.results.rules import Rule
from port.core.address import hex_address
from port.core.ranges import Range
from port.fighters.contents.trace import FighterContents
from port.fighters.selections import Selections
from port.m68k.decode import Instruction, signed
from port.m68k.effects import COPIES
from port.m68k.forms import Mode
from port.study.fighter.model import FieldSite, Unsure

_MOST_COPIES = 40


class Constant(NamedTuple):
    at: int  # the instruction that holds it, or the datum
    operand: int
    width: int  # 0 if it cannot be rewritten
    value: int  # a word or long is signed

    def site(self, twin: FieldTwin, sign: int = 1) -> FieldSite:
        """The twin's evidence becomes the note. It cannot be rewritten if it is scaled later."""
        width = self.width if signed(twin.donor * sign - self.value, self.width or 4) == 0 else 0
        found = twin.donor, twin.host, twin.confidence
        return FieldSite(
            self.at, self.operand, width, *found, sign=sign, note="".join(twin.evidence)
        )


class Load(NamedTuple):
    """An instruction that holds a constant of the fighter's, or reads some."""

    it: Instruction
    read: Read  # its `value` is where the constant is next
    source: Literal["code", "argument", "data"]
    places: Sequence[int] = ()  # for data, all that it may read
    is_proved: bool = True  # it reads just those


class MovedCode:
    def __init__(self, layouts: Layouts, own: Selections, contents: FighterContents) -> None:
        self.layouts, self.own, self.contents = layouts, own, contents
        self.graph, self.accesses = layouts.follower.graph, layouts.follower.accesses
        starts, causes = self.graph.survey.starts, self.graph.survey.causes
        self.code = {at: self.graph.at(at) for at in starts[own.are_own(starts)].tolist()}
        self.forms = LinearForms(self.graph, self.code)
        inline = causes.rule == Rule.INLINE_DATA
        calls = zip(causes.source[inline].tolist(), causes.start[inline].tolist(), strict=True)
        self._inline = {
            at: Range(at + self.code[at].length, back) for at, back in calls if at in self.code
        }
        self.loads = [*self._literals(), *(a for at in self._inline for a in self._arguments(at))]
        self.loads += (
            Load(self.graph.at(read.at), read, "data", places, read.at in contents.proved)
            for read, places in contents.reads()
        )
        self._by_instruction = defaultdict[int, list[Load]](list)
        for load in self.loads:
            self._by_instruction[load.it.address].append(load)

    def _literals(self) -> Iterator[Load]:
        for at, it in self.code.items():
            if len(it.operands) == 2 and it.operands[0].mode in LITERAL:
                size = 2 if it.name == "moveq" else it.size
                yield Load(it, Read(at, 0, 0, size, "opcode", result_of(it), None), "code")

    def _arguments(self, call: int) -> Iterator[Load]:
        """Data that follows a call, and that the callee reads through its return address."""
        span = self._inline[call]
        for entry in self.graph.targets.get(call, ()):
            for use in self.layouts.uses(Start(entry, RETURN_ADDRESS)):
                if use.how is How.READ and use.then:
                    read = Read(use.at, use.offset, use.stride, use.size, "data", use.then, None)
                    first, end = span.start + use.offset, span.end - use.size + 1
                    places = [at for at in range(first, end, use.stride or span.size) if at in span]
                    yield Load(self.graph.at(use.at), read, "argument", places)

    def constants(self, load: Load) -> Iterator[Constant]:
        it, (_, _, _, size, view, *_) = load.it, load.read
        if load.source != "code":
            number = functools.partial(self.graph.program.number, signed=size > 1)
            yield from (Constant(at, at, size, number(at, size, view)) for at in load.places)
        elif (source := it.operands[0]).mode is Mode.QUICK:
            yield Constant(it.address, it.address + 1, int(it.name == "moveq"), source.value)
        else:
            value = source.value if it.size == 1 else signed(source.value, it.size)
            yield Constant(it.address, it.address + 2 + (it.size == 1), it.size, value)

    def is_read_by(self, at: int) -> bool:
        """Is this instruction seen to read the fighter's data?"""
        return any(load.source == "data" for load in self._by_instruction.get(at, ()))

    def is_only_for(self, load: Load, users: set[int]) -> bool:
        """Do just these instructions use its constants, apart from tests?

        Then they can be rewritten for those, even if some of them are never read.
        """
        if load.it.address in users and load.source == "code":
            return True
        if not all(map(self.own.is_own, load.places)):
            return False
        for at in () if load.is_proved else load.places:
            layouts = [layout for span, layout in self.contents.read_as if at in span]
            if not (layouts and all(layout.is_whole and layout.reads for layout in layouts)):
                return False
        reads = (each.read for each in (load, *self.sharing(load)))
        uses = (use for read in reads for use in self.layouts.uses(read.value, min(read.size, 2)))
        return {use.at for use in uses if use.how is not How.PASSED} <= users

    def sharing(self, load: Load) -> Iterator[Load]:
        """The loads that may read some of the same bytes."""
        starts = {
            size: {at + n for at in load.places for n in range(1 - size, load.read.size)}
            for size in (1, 2, 4)
        }
        for other in self.loads if load.places else ():
            shares = not starts[other.read.size or 4].isdisjoint(other.places)
            if shares and not (load.is_proved and self._only_overruns(other)):
                yield other

    def _only_overruns(self, load: Load) -> bool:
        """Does it index data of no format, which merely has no known end before the records?"""
        spans = (s for s, layout in self.contents.read_as if load.read in layout.reads)
        starts = [span.start for span in spans] if load.read.stride and not load.is_proved else []
        records = (*self.contents.declared, *self.contents.records.records)
        return bool(starts) and not any(at in each.range for each in records for at in starts)

    def sources(self, it: Instruction, slot: int) -> tuple[list[Load], bool]:
        """The loads whose constants the operand may hold as they are, and whether that is all."""
        queue, found, is_all = [(it, slot)], list[Load](), True
        for user, own in queue:
            operand = user.operands[own]
            if operand.mode <= Mode.AN:
                reaching = reaching_definitions(self.graph, user.address, operand.register)
                moves = [
                    (move, 0)
                    for _, move, to, *_ in reaching.definitions
                    if move.name in COPIES and move.operands[1].mode <= Mode.AN
                    if move.operands[1].register == to
                ]
                is_all &= reaching.is_complete and len(moves) == len(reaching.definitions)
                is_all &= len(queue) < _MOST_COPIES
                queue += (move for move in moves if move not in queue and len(queue) < _MOST_COPIES)
                continue
            is_literal, loads = operand.mode in LITERAL, self._by_instruction.get(user.address, ())
            loads = [
                load
                for load in loads
                if (
                    load.source == "code"
                    if is_literal
                    else load.read.value.holder == VALUE_OF + own
                )
                if is_literal or load.source != "code"
            ]
            is_all &= bool(loads) and (is_literal or user.address in self.code)
            found += (*loads, *self._stores.get(self.accesses.place(user, own), ()))
        return found, is_all

    @functools.cached_property
    def _stores(self) -> dict[Place | None, list[Load]]:
        """The fighter's moves of a constant to each field or variable."""
        found = defaultdict(list)
        for load in self.loads:
            if load.source == "code" and load.it.name == "move":
                found[self.accesses.place(load.it, 1)].append(load)
        found.pop(None, None)
        return found

    def inline_reads(self) -> Iterator[Read]:
        """Of the arguments after its calls, and of the jump tables that follow calls."""
        yield from (load.read for load in self.loads if load.source == "argument" and load.places)
        calls = self.graph.inline_switches.intersection(self.code)
        for entry in {self.code[call].operands[0].value for call in calls}:
            yield from self.layouts.of(frozenset([FlowEntry(Start(entry, RETURN_ADDRESS))])).reads

    def unsure_arguments(self, known: Iterable[int]) -> Iterator[Unsure]:
        """Longs that may be addresses, other than at the `known` places."""
        listed, survey = set(known), self.graph.survey
        for call, span in self._inline.items():
            reads = [(at, load.read) for load in self._arguments(call) for at in load.places]
            longs = {at for at, read in reads if read.size == 4}
            numbers = {
                at + byte
                for at, read in reads
                if read.size != 4 or self.layouts.value(read).meaning == "number"
                for byte in range(read.size)
            }
            if operands := tuple(
                at
                for at in range(span.start, span.end - 3, 2)
                if at not in listed and at not in numbers
                if at in longs or not {at - 2, at + 2} & (longs | listed)
                if may_point(survey, survey.program.number(at, 4, "data"))
            ):
                yield Unsure(f"the arguments of the call at {hex_address(call)}", operands)


def result_of(it: Instruction) -> Start:
    """Where what the instruction leaves in its last operand is next."""
    target = it.operands[-1]
    if target.mode <= Mode.AN:
        return Start(it.address + it.length, target.register)
    return Start(it.address, VALUE_OF)
