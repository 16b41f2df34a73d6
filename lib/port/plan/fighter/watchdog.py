"""Swap the donor's watchdog instruction, which a real board needs now and then, for the host's."""

from collections.abc import Iterator

from port.analysis.rom import Rom
from port.core.ranges import Range
from port.m68k.decode import decode
from port.m68k.encode import padded
from port.m68k.forms import Mode
from port.m68k.text import text
from port.plan.draft import Draft
from port.plan.model import CopiedFrom
from port.plan.newcomer import Newcomer
from port.plan.reporter import Reporter
from port.study.fighter.model import FighterStudy
from port.study.fighter.watchdog import watchdog_of

_ONLY_FLAGS = ("cmp", "cmpi", "cmpa", "tst", "btst")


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
        if newcomer.entry.watchdog is None:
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
