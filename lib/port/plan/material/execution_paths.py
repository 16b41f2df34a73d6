"""Check control flow in new code and patched routines, as all edits together leave them."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from port.analysis.results.survey import Survey
from port.analysis.results.xrefs import Kind
from port.core.address import hex_address
from port.core.ranges import Range, merged
from port.core.result import Finding, Severity
from port.m68k.decode import Instruction, decode
from port.m68k.forms import Access, Flow, Mode
from port.m68k.text import text
from port.plan.config.material import CodeEntry
from port.plan.draft import Draft
from port.plan.material import sites
from port.plan.material.pointers import check_pointers, own_patches, writer
from port.plan.material.targets import CodeTarget, judge_entry
from port.plan.material.units import Unit
from port.plan.owner import OwnerKind

_LONGEST = 10  # bytes of an instruction
_DIRECT = (Mode.SHORT, Mode.LONG, Mode.PC_DISP, Mode.BRANCH8, Mode.BRANCH16)
# Why a place is taken to run. A label that is also read or loaded may be data.
_Reach = Literal["sure", "likely", "maybe"]


class Linked(NamedTuple):
    """A code section, as the linter surveyed it."""

    survey: Survey
    entries: frozenset[int]
    jumps: Sequence[tuple[Instruction, int]]  # through a register that was just loaded


def check_flow(draft: Draft, units: Sequence[Unit], sections: Sequence[Linked]) -> None:
    if draft.unplanned or any(finding.severity == "blocker" for finding in draft.findings):
        return  # some bytes are not written, so what would run is not known
    entries = [
        *(CodeTarget(key, "It calls", at) for key, at in draft.calls),
        *check_pointers(draft),
    ]
    if entries or sections or own_patches(draft):
        _Walk(draft, units, sections).run(entries)


class _Walk:
    def __init__(self, draft: Draft, units: Sequence[Unit], sections: Sequence[Linked]) -> None:
        self._draft, self._sections = draft, sections
        self._linted = {unit.key for unit in units if isinstance(unit.entry, CodeEntry)}
        blocks = (block for unit in units for block in unit.blocks[unit.entry.at is not None :])
        self._placed = [Range(b.address, b.address + b.size) for b in blocks if b.address]
        # A call of a weak symbol that nothing defines is guarded by a test.
        used = (r.symbol for u in units for s in u.object.sections for r in s.relocations)
        self._may_call_null = any(s.scope == "weak" and s.section is None for s in used)
        self._patched = {
            word: edit.owner.entry
            for edit in own_patches(draft)
            for word in range(edit.address & ~1, edit.range.end, 2)
        }
        self._routines = self._patched_routines()
        self._seen: dict[int, tuple[Instruction, _Reach] | None] = {}
        self._todo: list[int] = []
        self._reach: _Reach = "sure"

    def run(self, entries: Sequence[CodeTarget]) -> None:
        roots = list(self._host_roots())
        guessed = [at for at in roots if self._draft.base.survey.is_inferred(at)]
        self._follow("sure", set(roots) - set(guessed), (e for e in entries if e.sure))
        labels = {at for section in self._sections for at in section.entries}
        inner = set[int]()
        for section in self._sections:
            refs = section.survey.references
            labels -= set(refs.target[refs.kind > Kind.BRANCH].tolist())
            inner.update(section.entries, section.survey.functions.tolist())
        self._follow("likely", {*guessed, *labels}, (e for e in entries if not e.sure))
        self._follow("maybe", inner, ())
        self._check_overlaps()

    def _follow(self, reach: _Reach, roots: Iterable[int], entries: Iterable[CodeTarget]) -> None:
        self._reach, self._todo = reach, sorted(roots, reverse=True)
        for entry in entries:
            self._enter(entry)
        while self._todo:
            if (at := self._todo.pop()) not in self._seen:
                self._seen[at] = None
                self._visit(at)

    def _patched_routines(self) -> tuple[Range, ...]:
        program = self._draft.base.program
        words = [at for at in self._patched if self._draft.base.survey.code[at - program.base]]
        if not words:
            return ()
        bounds = np.concatenate(([0], self._draft.base.survey.functions, [program.range.end]))
        after = set(bounds.searchsorted(words, "right").tolist())
        return merged(Range(bounds.item(n - 1), bounds.item(n)) for n in after)

    def _host_roots(self) -> Iterator[int]:
        """Where the patched routines are entered. The walk finds their own branches."""
        for span in self._routines:
            survey = self._draft.base.survey
            refs = survey.references
            refs = refs.where((refs.target >= span.start) & (refs.target < span.end) & refs.proven)
            named = set(survey.functions[survey.functions.searchsorted(span.start) :].tolist())
            columns = (refs.source, refs.operand, refs.target, refs.kind)
            for source, operand, target, kind in zip(*(c.tolist() for c in columns), strict=True):
                is_branch = source in span and kind <= Kind.BRANCH and 0 <= operand - source <= 2
                is_gone = operand & ~1 in self._patched
                if not (is_branch or is_gone or kind in (Kind.READ, Kind.TABLE, Kind.ANCHOR)):
                    named.add(target)
            first, last = survey.starts.searchsorted([span.start, span.end]).tolist()
            targets, onward = set(refs.target.tolist()), None
            for at in survey.starts[first:last].tolist():
                if at in named or (at != onward and at not in targets):
                    yield at
                old = decode(survey.program.opcodes, at, survey.program.base)
                onward = at + old.length if old and sites.comes_back(survey, old) else None

    def _owner(self, at: int) -> str | None:
        owner = writer(self._draft, Range(at, at + 2))
        return owner.entry if owner else None

    def _section(self, at: int) -> Linked | None:
        return next((s for s in self._sections if s.survey.program.holds(at)), None)

    def _before(self, at: int) -> tuple[Survey, Instruction | None]:
        """The survey of this place, and the instruction that started here before any patch."""
        section = self._section(at)
        survey = section.survey if section else self._draft.base.survey
        if not survey.is_instruction(at):
            return survey, None
        return survey, decode(survey.program.opcodes, at, survey.program.base)

    def _enter(self, entry: CodeTarget) -> None:
        finding = judge_entry(self._draft, entry)
        if finding is None and self._is_operand(entry.target):
            message = f"{entry.said} {hex_address(entry.target)}, the middle of an instruction."
            finding = Finding("not_code", self._severity, entry.key, message, "Correct it.")
        if finding is None:
            self._go(entry.target)
        elif finding.code != "wrong_view" or entry.key not in self._linted:  # it is linted
            self._draft.report(finding)

    def _go(self, at: int) -> None:
        if self._owner(at) or any(at in span for span in self._routines):
            self._todo.append(at)

    def _is_operand(self, at: int) -> bool:
        """Was this word inside an instruction, and has no patch given it a new use?"""
        survey, old = self._before(at)
        is_code = survey.program.holds(at) and survey.code[at - survey.program.base]
        return bool(is_code) and old is None and at not in self._patched

    def _visit(self, at: int) -> None:
        survey, old = self._before(at)
        words = range(at, at + (old.length if old else 2), 2)
        key = next(filter(None, (*map(self._patched.get, words), self._owner(at))), None)
        if key is None:
            if old:
                self._pass_through(survey, old)
            return
        size = min(_LONGEST, self._draft.host.program.range.end - at)
        if (new := decode(self._draft.read(at, size, "opcode"), at, at)) is None:
            if at in self._patched or not self._section(at):  # or else it is linted
                message = f"It runs into no 68000 instruction at {hex_address(at)}."
                self._draft.report(Finding("not_68000", "review", key, message, "Correct it."))
            return
        self._seen[at] = new, self._reach
        is_hosts = old is not None and not self._section(at)
        for target in self._targets(new):
            if is_hosts and old and target in _direct(old):
                self._go(target)
            elif target or not self._may_call_null:
                said, is_call = f"{_said(new)} leads to", new.flow is Flow.CALL
                self._enter(CodeTarget(key, said, target, is_call, self._reach == "sure"))
        same = is_hosts and old and (old.flow, old.length) == (new.flow, new.length)
        if self._is_whole(key, new) and (
            sites.comes_back(survey, new) if same else new.flow <= Flow.TRAP
        ):
            self._run_on(key, new)

    def _pass_through(self, survey: Survey, old: Instruction) -> None:
        """An instruction of the host. A hook or a stub that displaces it still runs it."""
        self._seen[old.address] = old, self._reach
        for target in _direct(old):
            self._go(target)
        if sites.comes_back(survey, old):
            self._go(old.address + old.length)

    def _targets(self, instruction: Instruction) -> Iterator[int]:
        yield from _direct(instruction)
        if section := self._section(instruction.address):
            yield from (target for jump, target in section.jumps if jump == instruction)
            if instruction.flow in (Flow.CALL, Flow.JUMP) and not _direct(instruction):
                refs = section.survey.references  # a jump table
                rows = (refs.source == instruction.address) & (refs.kind <= Kind.JUMP)
                yield from refs.target[rows].tolist()

    def _is_whole(self, key: str, new: Instruction) -> bool:
        for word in range(new.address + 2, new.address + new.length, 2):
            if new.address in self._patched and word not in self._patched and self._before(word)[1]:
                self._half(key, f"{_said(new)} takes the next instruction's first word as its own.")
                return False
            if not (self._continues(new.address, word) or self._is_operand(word)):
                self._off_end(key, new)
                return False
        return True

    def _run_on(self, key: str, new: Instruction) -> None:
        end = new.address + new.length
        if self._is_operand(end) and (self._section(end) or not self._section(new.address)):
            self._half(key, f"After {_said(new)}, the rest of an old instruction runs as code.")
        elif self._continues(new.address, end):
            self._go(end)
        else:
            self._off_end(key, new)

    def _continues(self, at: int, to: int) -> bool:
        """Is the word at `to` meant to follow the code at `at`?"""
        if any((at in span) != (to in span) for span in self._placed):
            return False  # its neighbour is a matter of chance
        if self._section(to) or to in self._patched:
            return True
        if owner := writer(self._draft, Range(to, to + 2)):
            return owner.kind is not OwnerKind.CODE  # a section of data
        return self._before(to)[1] is not None

    def _half(self, key: str, message: str) -> None:
        remedy = "Write whole instructions, and fill what is left of the old ones with 4e71 (nop)."
        self._draft.report(Finding("half_instruction", self._severity, key, message, remedy))

    def _off_end(self, key: str, last: Instruction) -> None:
        if self._reach != "maybe":
            severity = "review" if last.flow in (Flow.CALL, Flow.TRAP) else self._severity
            message = f"Execution runs past the end of the code, after {_said(last)}."
            remedy = "End it with rts or a jump."
            self._draft.report(Finding("runs_off_end", severity, key, message, remedy))

    def _check_overlaps(self) -> None:
        code = [found for at in sorted(self._seen) if (found := self._seen[at])]
        for (first, one), (second, other) in itertools.pairwise(code):
            key = self._patched.get(first.address) or self._patched.get(second.address)
            if key and second.address < first.address + first.length:
                self._reach = "sure" if one == other == "sure" else "likely"
                inside = hex_address(second.address)
                self._half(key, f"Something leads to {inside}, the middle of {_said(first)}.")

    @property
    def _severity(self) -> Severity:
        return "blocker" if self._reach == "sure" else "review"


def _direct(instruction: Instruction) -> list[int]:
    return [o.value for o in instruction.operands if o.access is Access.GOTO and o.mode in _DIRECT]


def _said(instruction: Instruction) -> str:
    return f"`{text(instruction)}` at {hex_address(instruction.address)}"
