"""Bytes among a fighter's code that the survey calls data, and that may be routines."""

from collections.abc import Iterator

from port.analysis.results.survey import Survey
from port.core.address import hex_address
from port.core.ranges import Range
from port.fighters.contents.trace import FighterContents
from port.m68k.decode import decode
from port.m68k.forms import Flow, Mode
from port.study.fighter.model import Doubt

_MOST_INSTRUCTIONS = 200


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
