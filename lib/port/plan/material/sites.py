"""Choose the instructions that a hook displaces, and check that nothing else enters them."""

from collections.abc import Iterator, Mapping

import numpy as np

from port.analysis.cfg import graph_of
from port.analysis.results.survey import Survey
from port.analysis.results.xrefs import Kind
from port.core.address import hex_address
from port.core.ranges import Range
from port.core.result import Finding
from port.m68k.decode import Instruction, decode
from port.m68k.forms import Flow, Mode
from port.m68k.text import text
from port.plan.draft import Draft
from port.plan.model import Blocked

_GOES = (Kind.CALL, Kind.JUMP, Kind.BRANCH)
_BASES = (Kind.TABLE, Kind.ANCHOR)  # counted from, and often a little before their table
_NEAR = 0x200  # bytes
_ELSEWHERE = "Hook another instruction."


def displaced(
    draft: Draft, key: str, at: int, size: int, used: Mapping[int, str]
) -> list[Instruction]:
    """The whole instructions that cover `size` bytes from `at`. `used` is `Names.used`."""
    survey, program = draft.host.survey, draft.host.program
    found: list[Instruction] = []
    end = at
    while end < at + size:
        if found and not comes_back(survey, found[-1]):
            message = (
                f"Execution does not go on after `{text(found[-1])}` at "
                f"{hex_address(found[-1].address)}, which leaves {end - at} bytes for a jump."
            )
            raise Blocked("hook_too_short", key, message, "Hook an earlier instruction.")
        if edits := draft.edits.under(Range(end, end + 2)):
            raise _edited(key, end, edits[0].purpose)
        instruction = decode(program.opcodes, end, program.base)
        if instruction is None or not survey.is_instruction(end):
            raise _no_instruction(draft, key, end)
        found.append(instruction)
        end += instruction.length
    span = Range(at, end)
    if edits := draft.edits.under(span):
        raise _edited(key, max(edits[0].address, at), edits[0].purpose)
    if intruder := next(_intruders(draft, span, used), None):
        message = f"It displaces {span}, and {intruder}."
        remedy = f"{_ELSEWHERE} A number that only looks like a pointer goes in hints.not_pointers."
        raise Blocked("hook_entered", key, message, remedy)
    return found


def comes_back(survey: Survey, instruction: Instruction) -> bool:
    """Can execution go on with the bytes that follow this surveyed instruction?"""
    if instruction.flow in (Flow.CALL, Flow.TRAP):
        return graph_of(survey).after(instruction.address) is not None
    return instruction.flow < Flow.CALL


def doubts(draft: Draft, key: str, code: list[Instruction]) -> Iterator[Finding]:
    survey = draft.host.survey
    for jump in _open_jumps(survey, code):
        yield Finding(
            "hook_may_be_entered",
            "review",
            key,
            f"The computed jump at {hex_address(jump)} has targets that are not known, and may "
            "land in what the hook displaces.",
            f"Give its table in {draft.hint('tables')}, or hook another instruction.",
        )
    found = survey.doubts
    found = found.where(np.isin(found.target, [instruction.address for instruction in code[1:]]))
    for holder, target in zip(found.operand.tolist(), found.target.tolist(), strict=True):
        yield Finding(
            "hook_may_be_entered",
            "review",
            key,
            f"The value at {hex_address(holder)} may point at {hex_address(target)}, which the "
            "hook displaces.",
            f"If it is a number, add {hex_address(holder)} to {draft.hint('not_pointers')}. "
            "If not, hook another instruction.",
        )


def _open_jumps(survey: Survey, code: list[Instruction]) -> Iterator[int]:
    """Unresolved jumps with an index, nearby or in the same routine, as into an unrolled loop."""
    program, routine = survey.program, survey.functions.searchsorted(code[0].address, "right")
    for at in survey.unresolved if len(code) > 1 else ():
        jump = decode(program.opcodes, at, program.base)
        operands = jump.operands if jump and jump.flow is Flow.JUMP else ()
        is_indexed = any(operand.mode in (Mode.PC_INDEX, Mode.INDEX) for operand in operands)
        is_near = abs(at - code[0].address) <= _NEAR
        if is_indexed and (is_near or survey.functions.searchsorted(at, "right") == routine):
            yield at


def _intruders(draft: Draft, span: Range, used: Mapping[int, str]) -> Iterator[str]:
    survey, inside = draft.host.survey, range(span.start + 1, span.end)
    added = (diff.new_references for diff in draft.merged)
    for refs in (survey.references, *added):
        reads = (refs.kind == Kind.READ) & (refs.target + refs.size > span.start)
        enters = (refs.target > span.start) & ~np.isin(refs.kind, _BASES)
        for row in np.flatnonzero((reads | enters) & (refs.target < span.end)).tolist():
            kind = refs.kind.item(row)
            verb = "leads to" if kind in _GOES else "reads" if kind == Kind.READ else "points at"
            yield f"{refs.source.item(row):#08x} {verb} {refs.target.item(row):#08x}"
    entries = {*draft.host.hints.entries, *draft.host.program.entries}
    for address in inside:
        if address in entries:
            yield f"{hex_address(address)} is an entry"
        if address in used:
            yield f"{used[address]} refers to {hex_address(address)}"
    # What earlier steps wrote has no survey, so any long with such a value counts.
    needles = {address.to_bytes(4): address for address in inside if survey.is_instruction(address)}
    for edit in draft.edits:
        for needle in needles if edit.view == "opcode" else ():
            if (found := edit.data.find(needle)) >= 0 and (edit.address + found) % 2 == 0:
                yield f"{edit.purpose} refers to {hex_address(needles[needle])}"


def _edited(key: str, address: int, purpose: str) -> Blocked:
    return Blocked(
        "hook_over_edit",
        key,
        f"It would displace {hex_address(address)}, which {purpose} writes.",
        "A hook needs instructions that are still the host's own. " + _ELSEWHERE,
    )


def _no_instruction(draft: Draft, key: str, address: int) -> Blocked:
    survey, program = draft.host.survey, draft.host.program
    program.read(address, 2, "opcode")  # refuses what lies outside the program
    if survey.code[address - program.base]:
        start = survey.starts.item(int(survey.starts.searchsorted(address, "right")) - 1)
        message = f"{hex_address(address)} lies inside the instruction at {hex_address(start)}."
        return Blocked("not_an_instruction", key, message, f"Write at = {start:#08x} in [{key}].")
    return Blocked(
        "not_an_instruction",
        key,
        f"The survey has no instruction at {hex_address(address)}.",
        f"If it is code, add the start of its routine to {draft.hint('entries')}.",
    )
