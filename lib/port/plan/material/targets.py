"""Whether the place that a hook, a jump or a stored pointer leads to can be run."""

from typing import NamedTuple

import numpy as np

from port.analysis.results.xrefs import Kind
from port.analysis.rom import Rom
from port.core.address import hex_address
from port.core.ranges import Range
from port.core.result import Finding, Severity
from port.m68k.decode import decode
from port.m68k.encode import RTS
from port.m68k.forms import Flow
from port.plan.address_kinds import MID_ROUTINE, UNSURVEYED, Misfit, is_new, misfit_as_code
from port.plan.draft import Draft
from port.plan.material.views import certain_view

_PARTIAL = ("neogeo", "raw")  # boards whose image is not all the ROM that the 68000 sees


class CodeTarget(NamedTuple):
    """A way into code."""

    key: str  # of the config
    said: str  # a clause that the address follows
    target: int
    is_call: bool = True  # so a routine should start there
    sure: bool = True  # that it is ever taken


def judge_entry(draft: Draft, entry: CodeTarget) -> Finding | None:
    key, target = entry.key, entry.target
    said = f"{entry.said} {hex_address(target)}"
    severity: Severity = "blocker" if entry.sure else "review"
    if target % 2:
        message, remedy = f"{said}, which is odd.", "Correct it, or align the routine with .even."
        return Finding("odd_address", severity, key, message, remedy)
    if is_new(draft, target) and certain_view(draft, Range(target, target + 2)) == "data":
        message = f"{said}, which is stored for the data view."
        remedy = 'Code needs a section marked "ax", or view = "opcode".'
        return Finding("wrong_view", "review", key, message, remedy)
    if (misfit := _misfit(draft, entry)) is None:
        return None
    remedy = "Correct the address."
    if not misfit.certain:
        remedy += (
            f" If a routine does start there, add {hex_address(target)} to {draft.hint('entries')}."
        )
    severity = misfit.severity if entry.sure else "review"
    return Finding("not_code", severity, key, f"{said}, {misfit.why}.", remedy)


def _misfit(draft: Draft, entry: CodeTarget) -> Misfit | None:
    host, target = draft.host, entry.target
    if (misfit := misfit_as_code(draft, target)) is None:
        return None
    is_named = target in host.labels.values() or target in host.hints.entries
    if misfit is MID_ROUTINE:
        does_nothing = host.program.read(target, 2, "opcode") == RTS
        return misfit if entry.is_call and not (is_named or does_nothing) else None
    if misfit is UNSURVEYED:
        if any(target in run for run in draft.seatable):
            return Misfit("which is blank", certain=True)
        is_routine = is_named and _reads_as_routine(host, target)
        return None if is_routine else misfit._replace(severity="review")
    if host.program.holds(target):
        return misfit
    refs = host.survey.references
    if np.any((refs.target == target) & (refs.kind <= Kind.JUMP)):
        return None  # the host itself goes there
    may_run_there = target in host.program.ram or host.image.board in _PARTIAL
    return misfit._replace(severity="review") if may_run_there else misfit


def _reads_as_routine(host: Rom, at: int) -> bool:
    """Do bytes that the survey knows nothing of decode up to a return or a jump?"""
    program, survey = host.program, host.survey
    while (found := decode(program.opcodes, at, program.base)) and found.flow < Flow.HALT:
        offset = at - program.base
        if survey.code[offset] or survey.data[offset] or not any(program.read(at, 2, "opcode")):
            return False
        if found.flow in (Flow.JUMP, Flow.RETURN):
            return True
        at += found.length
    return False
