"""Bytes among a fighter's code that the survey calls data: arguments of calls, and missed code."""

from collections.abc import Iterable, Iterator, Mapping

from port.analysis.dataflow.forward_transfer import RETURN_ADDRESS, How, Start
from port.analysis.layouts.columns import may_point
from port.analysis.layouts.infer import Layouts
from port.analysis.layouts.model import FlowEntry, Read
from port.analysis.results.rules import Rule
from port.analysis.results.survey import Survey
from port.core.address import BUS_MASK, hex_address
from port.core.ranges import Range
from port.fighters.contents.trace import FighterContents
from port.m68k.decode import Instruction, decode
from port.m68k.forms import Flow, Mode
from port.relocate.relocation import Relocation
from port.study.fighter.model import Doubt, FieldSite, Unsure
from port.study.fighter.offsets import OffsetConstants

_MOST_INSTRUCTIONS = 200


class Arguments:
    """Data that follows a call, and that the callee reads through its return address."""

    def __init__(self, layouts: Layouts, code: Mapping[int, Instruction]) -> None:
        self._layouts, self._graph = layouts, layouts.follower.graph
        self._program = self._graph.program
        causes = self._graph.survey.causes
        inline = causes.rule == Rule.INLINE_DATA
        calls = zip(causes.source[inline].tolist(), causes.start[inline].tolist(), strict=True)
        self._switches = sorted(self._graph.inline_switches.intersection(code))
        self._spans = {
            call: Range(call + code[call].length, back) for call, back in calls if call in code
        }

    def _reads(self, call: int) -> Iterator[tuple[int, Read]]:
        span = self._spans[call]
        for entry in self._graph.targets.get(call, ()):
            for use in self._layouts.uses(Start(entry, RETURN_ADDRESS)):
                if use.how is How.READ and use.then:
                    read = Read(use.at, use.offset, use.stride, use.size, "data", use.then, None)
                    last = span.end - use.size
                    places = range(span.start + use.offset, last + 1, use.stride or span.size)
                    yield from ((at, read) for at in places if at >= span.start)

    def reads(self) -> Iterator[Read]:
        """Those of the engine, with its reads of the jump tables that follow calls."""
        yield from (read for call in self._spans for _, read in self._reads(call))
        for entry in {self._graph.at(call).operands[0].value for call in self._switches}:
            yield from self._layouts.of(frozenset([FlowEntry(Start(entry, RETURN_ADDRESS))])).reads

    def fields(self, offsets: OffsetConstants) -> Iterator[FieldSite]:
        for at, read in (each for call in self._spans for each in self._reads(call)):
            value = self._program.number(at, read.size, "data", signed=read.size > 1)
            if read.size < 4 and (twin := offsets.as_index(value, read.value, read.size)):
                width = read.size if twin.donor == value else 0
                yield FieldSite(at, at, width, twin.donor, twin.host, twin.confidence, 0, False)

    def short_addresses(self) -> Iterator[Relocation]:
        for at, read in (each for call in self._spans for each in self._reads(call)):
            if read.size == 2 and self._layouts.value(read).meaning == "address":
                target = self._program.number(at, 2, "data", signed=True) & BUS_MASK
                if target in self._program.ram:
                    yield Relocation(at, at, 2, "short", target)

    def unsure(self, known: Iterable[int]) -> Iterator[Unsure]:
        """Longs that may be addresses, other than at the `known` places."""
        listed, survey = set(known), self._graph.survey
        for call, span in self._spans.items():
            reads = list(self._reads(call))
            longs = {at for at, read in reads if read.size == 4}
            numbers = {
                at + byte
                for at, read in reads
                if read.size != 4 or self._layouts.value(read).meaning == "number"
                for byte in range(read.size)
            }
            if operands := tuple(
                at
                for at in range(span.start, span.end - 3, 2)
                if at not in listed and at not in numbers
                if at in longs or not {at - 2, at + 2} & (longs | listed)
                if may_point(survey, self._program.number(at, 4, "data"))
            ):
                yield Unsure(f"the arguments of the call at {hex_address(call)}", operands)


def missed_code(survey: Survey, contents: FighterContents) -> Iterator[Doubt]:
    """Data that is jumped to, or that nothing reads and that is a routine if decoded."""
    program, moved = survey.program, contents.ranges
    targets = (pointer.target for pointer in contents.pointers if pointer.runs)
    found = {at: True for at in targets if any(at in span for span in moved)}
    read = {span.start for span, layout in contents.read_as if layout.reads}
    for span, layout in contents.read_as:
        if layout.runs and not layout.reads:
            found[span.start] = True
        elif (layout.runs or span.start not in read) and _routine_end(survey, span):
            found.setdefault(span.start, layout.runs)
    missed = sorted(at for at in found if not survey.code[at - program.base])
    return (_may_be_code(at, runs=found[at]) for at in missed)


def unread_routines(survey: Survey, span: Range) -> Iterator[Doubt]:
    """Those in bytes that nothing is known to read or run. A lone `rts` needs no change."""
    at = span.start + span.start % 2
    while at < span.end:
        end = _routine_end(survey, Range(at, span.end)) or at + 2
        if end > at + 2:
            yield _may_be_code(at, runs=False)
        at = end


def _may_be_code(at: int, *, runs: bool) -> Doubt:
    why = "is jumped to" if runs else "has no known reader, and decodes as a routine"
    message = f"This data {why}. If it is code, its fields and addresses stay the donor's"
    advice = f'Add "{hex_address(at)}" to hints.entries of the donor in port.toml'
    return Doubt("may_be_code", at, message, advice)


def _routine_end(survey: Survey, span: Range) -> int | None:
    """Where valid instructions from its start lead to a return, or to a jump to known code."""
    program, at = survey.program, span.start
    for _ in range(0 if at % 2 else _MOST_INSTRUCTIONS):
        it = decode(program.opcodes, at, program.base)
        if it is None or at not in span:
            break
        at += it.length
        if it.flow is Flow.RETURN:
            return at
        if it.flow is Flow.JUMP:
            to = it.operands[0]
            is_known = to.mode <= Mode.INDEX or to.value in span or to.value in survey.starts
            return at if is_known else None
    return None
