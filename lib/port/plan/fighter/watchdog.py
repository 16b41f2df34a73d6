"""Swap the donor's watchdog instruction, which a real board needs now and then, for the host's."""

from collections.abc import Iterator

from port.analysis.cfg import graph_of
from port.analysis.rom import Rom
from port.core.ranges import Range
from port.m68k.decode import decode
from port.m68k.effects import effects
from port.m68k.encode import padded
from port.m68k.forms import Flow, Mode
from port.m68k.text import text
from port.plan.draft import Draft
from port.plan.model import CopiedFrom
from port.plan.newcomer import Newcomer
from port.plan.reporter import Reporter
from port.study.fighter.model import FighterStudy
from port.study.fighter.watchdog import watchdog_of

_ONLY_FLAGS = ("cmp", "cmpi", "cmpa", "tst", "btst")
_GOES_ON = ("bra", "jmp", "bsr", "jsr")
_READS_FLAGS = ("addx", "subx", "negx", "abcd", "sbcd", "nbcd", "trapv")  # Z, or V
_NZVC, _MOST_STEPS = 0x0F, 32


def swap_watchdogs(
    newcomer: Newcomer, host: Rom, study: FighterStudy, reporter: Reporter
) -> Iterator[Range]:
    """The donor's watchdog instructions that are to give way to the host's."""
    ours, theirs = watchdog_of(newcomer.donor), watchdog_of(host)
    harmless = len(theirs) <= len(ours) and all(map(_sets_only_flags, (ours, theirs or ours)))
    foreign = study.watchdogs if ours != theirs else ()
    if newcomer.entry.watchdog and not foreign:
        reporter.unused("watchdog", newcomer.entry.watchdog, "finds no such instruction to settle")
    for at in foreign:
        instruction = decode(ours + bytes(8), at, at)
        message = f"`{text(instruction) if instruction else ours.hex()}` is the donor's watchdog "
        message += "instruction, which does not feed the host's. No emulator shows the difference"
        lines = ['watchdog = "host"'] * harmless + ['watchdog = "keep"']
        if newcomer.entry.watchdog is None and theirs and harmless and _is_idle(newcomer.donor, at):
            yield Range(at, at + len(ours))
        elif newcomer.entry.watchdog is None:
            reporter.say("donor_watchdog", "review", at, message, reporter.add(*lines))
        elif newcomer.entry.watchdog == "keep":
            reporter.say("donor_watchdog", "note", at, message, "")
        elif harmless:
            yield Range(at, at + len(ours))
        else:
            message = "The host's watchdog instruction is longer than the donor's, or one of them "
            message += "changes more than the flags"
            remedy = 'use a hook, and set watchdog = "keep"'
            reporter.say("watchdog_not_swapped", "blocker", at, message, remedy)


def _is_idle(donor: Rom, at: int) -> bool:
    """Are the flags that it sets overwritten on every way, before anything can read them?"""
    graph = graph_of(donor.survey)
    queue = graph.successors(at)
    for address in queue:
        it = graph.at(address)
        if it.name in _GOES_ON:
            onward = graph.targets.get(address, ())
        elif it.flow is not Flow.NEXT or any(o.mode in (Mode.SR, Mode.CCR) for o in it.operands):
            return False
        elif it.name in _READS_FLAGS or (it.name[0] == "s" and len(it.operands) == 1):
            return False  # as every Scc does
        elif effects(it).flags & _NZVC == _NZVC:
            continue
        else:
            onward = graph.successors(address)
        if not onward or len(queue) > _MOST_STEPS or any(to not in graph.starts for to in onward):
            return False
        queue += (to for to in onward if to not in queue)
    return bool(queue)


def _sets_only_flags(code: bytes) -> bool:
    found = decode(code, 0)
    if found is None or found.length != len(code) or found.name not in _ONLY_FLAGS:
        return False
    return not any(operand.mode in (Mode.POSTINC, Mode.PREDEC) for operand in found.operands)


def feed_host(draft: Draft, newcomer: Newcomer, span: Range) -> None:
    program, code = draft.host.program, watchdog_of(draft.host)
    found = program.opcodes.find(code) if code else -1
    source = CopiedFrom(draft.config.host, program.base + found, "opcode") if found >= 0 else None
    code = padded(code, span.size)
    at = newcomer.moved(span.start)
    assert at is not None
    draft.patch(f"{newcomer.key}.watchdog", at, code, "opcode", source=source)
