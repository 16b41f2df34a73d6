"""What `replaces` names. The plan's last step redirects the references to it."""

import re
from collections.abc import Iterator

from port.analysis.extents.dead_code import left_dead
from port.analysis.results.xrefs import Seen
from port.core.address import hex_address, parse_address
from port.core.ranges import Range, parse_range
from port.core.result import Finding
from port.plan.draft import Draft
from port.plan.material.link import Pull
from port.plan.material.redirect import from_outside, references_to
from port.plan.material.views import certain_view
from port.plan.model import Blocked
from port.plan.step_notes import Abandoned
from port.relocate.relocation import Relocation
from port.rom.image import View


class Replaced:
    def __init__(self, draft: Draft, key: str, place: int | str) -> None:
        self._draft, self._key = draft, key
        self._is_range = ":" in str(place)
        if self._is_range:
            self._span = parse_range(str(place), draft.base.labels)
        else:
            start = parse_address(place, draft.base.labels)
            self._span = Range(start, start + 1)
        draft.read(self._span.start, self._span.size)  # refuses what is outside the program

    @property
    def view(self) -> View | None:
        """The view in which the host reads it, if that is known."""
        start = self._span.start
        if view := certain_view(self._draft, Range(start, start + 1)):
            return view
        refs = from_outside(self._draft.base.survey.references, self._span)
        views = set(refs.view[refs.size > 0].tolist())
        return None if len(views) != 1 else "opcode" if views == {Seen.OPCODE} else "data"

    def pulls(self, label: str) -> Iterator[Pull]:
        for ref in references_to(self._draft, self._span):
            if ref.width in (1, 2):
                reach = Relocation.of(self._draft.base.survey, ref).reach()
                yield Pull(label, ref.target - self._span.start, reach)

    def abandon(self, label: str, address: int, size: int) -> None:
        """For the block of `size` bytes at `address`."""
        draft, span = self._draft, self._span
        for other in draft.abandoned:
            if other.how == "replaced" and other.span.overlaps(span):
                message = f"It replaces {span}, and {other.owner} replaces {other.span}."
                raise Blocked("written_twice", self._key, message, "Drop one of the two.")
        dead = span if self._is_range else left_dead(draft.base.survey, span.start, max(size, 1))
        draft.abandoned.append(Abandoned("replaced", self._key, span, address, size, label, dead))

    def check_unseen_calls(self) -> None:
        """A jsr or jmp in bytes that the survey did not take for code is not redirected."""
        survey, program = self._draft.base.survey, self._draft.base.program
        pattern = rb"\x4e[\xb9\xf9]" + re.escape(self._span.start.to_bytes(4))
        for offset in (found.start() for found in re.finditer(pattern, program.opcodes)):
            at = program.base + offset
            known = at + 2 in survey.references.operand or at + 2 in survey.doubts.operand
            if not (offset % 2 or known or survey.code[offset] or survey.data[offset]):
                message = f"{hex_address(at)} is in no known code, and reads as a call of it."
                remedy = (
                    "If it is code, add the start of its routine to hints.entries under "
                    f"[sets.{self._draft.config.host}] in port.toml."
                )
                self._draft.report(Finding("call_unseen", "review", self._key, message, remedy))

    def check_view(self, address: int) -> None:
        stored, read = certain_view(self._draft, Range(address, address + 1)), self.view
        if stored and read and stored != read:
            message = f"It is stored for the {stored} view, and the host reads the {read} view."
            finding = Finding("wrong_view", "review", self._key, message, f"Store it as {read}.")
            self._draft.report(finding)
