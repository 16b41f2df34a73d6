"""Hooks: a jump to a trampoline that calls new code and runs what the jump displaced."""

from port.core.address import hex_address
from port.core.ranges import Range
from port.core.result import Gap
from port.core.words import counted
from port.m68k import encode
from port.m68k.decode import Instruction
from port.m68k.encode import BRANCH_SIZE, JUMP_SIZE
from port.m68k.forms import Flow
from port.m68k.text import text
from port.plan.config.material import FLAGS, SAVED, HookEntry
from port.plan.draft import Draft
from port.plan.material import sites
from port.plan.material.names import Labels
from port.plan.model import Blocked
from port.plan.step_notes import Abandoned
from port.plan.stubs import has_room, move_into, write_stub
from port.relocate.return_addresses import uses_return_address
from port.relocate.trampoline import (
    StubPart,
    Trampoline,
    can_return_in_place,
    entry_jump,
    entry_windows,
    size_of,
)


def add_hook(draft: Draft, names: Labels, key: str, entry: HookEntry) -> None:
    if (at := names.find(key, entry.at)) is None:
        return
    draft.patch(key, at, b"", "opcode", expect=entry.expect)
    try:
        code, tight = sites.displaced(draft, key, at, JUMP_SIZE, names.used), None
    except Blocked as stop:  # a branch is shorter, if there is room within its reach
        code, tight = sites.displaced(draft, key, at, BRANCH_SIZE, names.used), stop.finding
    _report_doubts(draft, key, code)
    routine = names.find(key, entry.call)
    if routine is not None:
        draft.calls.append((key, routine))
    size = size_of(_trampoline(draft, key, entry, code, 0, 0))
    if routine is None:
        return
    span = Range(at, code[-1].address + code[-1].length)
    try:
        start = draft.allocate(key, size, code=True, within=_window(draft, span, size))
    except Blocked as stop:
        if tight is None:
            raise
        message = f"{tight.message} A 4-byte branch would do, but: {stop.finding.message}"
        raise Blocked(tight.code, key, message, tight.next) from None
    write_stub(draft, key, start, _trampoline(draft, key, entry, code, routine, start))
    way_in = entry_jump(span, start)
    assert way_in is not None
    draft.patch(key, at, way_in, "opcode")
    draft.abandoned.append(Abandoned("displaced", key, Range(at + 2, span.end), at))


def _window(draft: Draft, span: Range, size: int) -> Range:
    """Where the trampoline is to lie: the first of the places in reach that has room."""
    windows = entry_windows(span)
    return next((window for window in windows if has_room(draft, size, window)), windows[0])


def _trampoline(
    draft: Draft, key: str, entry: HookEntry, code: list[Instruction], routine: int, start: int
) -> list[StubPart]:
    program, survey = draft.host.program, draft.host.survey
    if entry.when == "after" and not sites.comes_back(survey, code[0]):
        message = f"Nothing runs after `{text(code[0])}` at {hex_address(code[0].address)}."
        raise Blocked("hook_never_runs", key, message, f'Write when = "before" in [{key}].')
    steps: list[Instruction | None] = list(code[entry.when == "instead" :])  # None: the routine
    steps.insert(entry.when == "after", None)
    stub = Trampoline(start)
    for step in steps:
        if step is None:
            stub.add(_call(routine, entry.changes))
            continue
        is_last = step is steps[-1]
        calls = step.flow in (Flow.CALL, Flow.TRAP) and not (is_last and can_return_in_place(step))
        if calls and (
            not sites.comes_back(survey, step) or uses_return_address(survey, step.address)
        ):
            message = (
                f"`{text(step)}` at {hex_address(step.address)} may read or skip what follows it."
            )
            raise Blocked("cannot_displace", key, message, "Hook another instruction.")
        data = program.read(step.address, step.length, "opcode")
        move_into(draft, stub, step, data, is_last=is_last)
    return stub.finish(code[-1].address + code[-1].length)


def _call(routine: int, changes: tuple[str, ...]) -> bytes:
    """movem sets no flag, so it can go inside the saving of the flags or do without."""
    kept = [number for number, name in enumerate(SAVED) if name not in changes]
    code = encode.saving_registers(kept, encode.call(routine))
    return code if FLAGS in changes else encode.saving_flags(code)


def _report_doubts(draft: Draft, key: str, code: list[Instruction]) -> None:
    draft.report_all(sites.doubts(draft, key, code))
    if len(code) > 1 and (unresolved := draft.host.survey.unresolved):
        why = f"the host has {counted(len(unresolved), 'jump')} whose targets are not all known"
        draft.gaps.append(Gap("computed jumps into what hooks displace", why, needed=False))
