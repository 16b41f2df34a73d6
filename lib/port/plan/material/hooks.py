"""Hooks: a jump to a trampoline that calls new code and runs what the jump displaced."""

import functools
from typing import NamedTuple

from port.core.address import hex_address
from port.core.ranges import Range
from port.core.result import Gap
from port.core.words import counted
from port.m68k.decode import Instruction
from port.m68k.forms import Flow
from port.m68k.text import text
from port.plan.config.material import FLAGS, SAVED, HookEntry
from port.plan.draft import Draft
from port.plan.material import fields, sites
from port.plan.material.displace import Constant, last_call, long_form, moved
from port.plan.material.names import Names
from port.plan.material.views import has_two_views
from port.plan.model import Blocked, Source
from port.plan.step_notes import Abandoned, Copy
from port.relocate.opcodes import JUMP_SIZE, NOP, words
from port.relocate.rebase.widen import branch_away, jump

_BRANCH_SIZE = 4


class _Piece(NamedTuple):
    data: bytes
    origin: int | None = None  # where the host has what it was made from
    is_constant: bool = False


def add_hook(draft: Draft, names: Names, key: str, entry: HookEntry) -> None:
    if (at := names.find(key, entry.at)) is None:
        return
    draft.patch(key, at, b"", "opcode", expect=entry.expect)
    try:
        code, tight = sites.displaced(draft, key, at, JUMP_SIZE, names.used), None
    except Blocked as stop:  # a branch is shorter, if there is room within its reach
        code, tight = sites.displaced(draft, key, at, _BRANCH_SIZE, names.used), stop.finding
    _report_doubts(draft, key, code)
    routine = names.find(key, entry.call)
    if routine is not None:
        draft.calls.append((key, routine))
    size = sum(len(piece.data) for piece in _trampoline(draft, key, entry, code, 0, 0))
    if routine is None:
        return
    try:
        reach = fields.around(at + 2, 2) if tight else None
        start = draft.allocate(key, size, code=True, within=reach)
    except Blocked as stop:
        if tight is None:
            raise
        message = f"{tight.message} A 4-byte branch would do, but: {stop.finding.message}"
        raise Blocked(tight.code, key, message, tight.next) from None
    length = sum(instruction.length for instruction in code)
    way_in = branch_away(at, start, length) if tight else jump(start)
    draft.patch(key, at, way_in + NOP * ((length - len(way_in)) // 2), "opcode")
    _write(draft, key, start, _trampoline(draft, key, entry, code, routine, start))
    draft.abandoned.append(Abandoned("displaced", key, Range(at + 2, at + length), at))


def _write(draft: Draft, key: str, start: int, pieces: list[_Piece]) -> None:
    for data, origin, is_constant in pieces:
        source = None if origin is None else Source(draft.config.host, origin, "opcode")
        draft.write(key, start, data, "opcode", source=source)
        if is_constant and origin is not None:
            same, since = (Range(origin, origin + len(data)),), len(draft.edits.patches)
            draft.copies.append(Copy(key, "opcode", start - origin, since, same))
        start += len(data)


def _trampoline(
    draft: Draft, key: str, entry: HookEntry, code: list[Instruction], routine: int, start: int
) -> list[_Piece]:
    program, survey = draft.host.program, draft.host.survey
    if entry.when == "after" and not sites.comes_back(survey, code[0]):
        message = f"Nothing runs after `{text(code[0])}` at {hex_address(code[0].address)}."
        raise Blocked("hook_never_runs", key, message, f'Write when = "before" in [{key}].')
    steps: list[Instruction | None] = list(code[entry.when == "instead" :])  # None: the routine
    steps.insert(entry.when == "after", None)
    pieces: list[_Piece] = []
    constants: dict[int, Constant] = {}  # by piece
    goes_on = True
    for step in steps:
        if step is None:
            pieces.append(_Piece(_call(routine, entry.changes)))
            continue
        data = program.read(step.address, step.length, "opcode")
        if step is steps[-1] and (call := last_call(step, data)):
            pieces.append(_Piece(call, step.address))
            goes_on = False
            continue
        if step.flow in (Flow.CALL, Flow.TRAP) and not sites.comes_back(survey, step):
            message = f"`{text(step)}` at {hex_address(step.address)} may read what follows it."
            raise Blocked("cannot_displace", key, message, "Hook another instruction.")
        here = start + sum(len(piece.data) for piece in pieces)
        data, constant = moved(step, data, here, functools.partial(has_two_views, program))
        if constant:
            constants[len(pieces)] = constant
        pieces.append(_Piece(data, step.address))
        goes_on = step.flow <= Flow.TRAP
    if goes_on:
        pieces.append(_Piece(jump(code[-1].address + code[-1].length)))
    for index, (field, address, size) in constants.items():
        data, origin, _ = pieces[index]
        distance = sum(len(piece.data) for piece in pieces[index:]) - field + address % 2
        pieces[index] = _Piece(data[:field] + words(distance) + data[field + 2 :], origin)
        whole = Range(address & ~1, (address + size + 1) & ~1)
        pieces.append(_Piece(draft.read(whole.start, whole.size, "opcode"), whole.start, True))
    return pieces


def _call(routine: int, changes: tuple[str, ...]) -> bytes:
    """movem sets no flag, so it can go inside the saving of the flags or do without."""
    code = long_form(0x4EB9, routine)
    if kept := [number for number, name in enumerate(SAVED) if name not in changes]:
        push, pop = sum(0x8000 >> n for n in kept), sum(1 << n for n in kept)
        code = words(0x48E7, push) + code + words(0x4CDF, pop)
    return code if FLAGS in changes else words(0x40E7) + code + words(0x44DF)


def _report_doubts(draft: Draft, key: str, code: list[Instruction]) -> None:
    for finding in sites.doubts(draft, key, code):
        draft.report(finding)
    if len(code) > 1 and (unresolved := draft.host.survey.unresolved):
        why = f"the host has {counted(len(unresolved), 'jump')} whose targets are not all known"
        draft.gaps.append(Gap("computed jumps into what hooks displace", why, needed=False))
