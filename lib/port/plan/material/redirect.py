"""`replaces`: aim all that refers to a place of the host at new material instead."""

from collections.abc import Iterator

import attrs
import numpy as np

from port.core.address import hex_address, parse_address
from port.core.ranges import Range, parse_range
from port.core.result import Finding
from port.core.words import counted
from port.measure.survey.model import WIDTHS, Form, References, Seen
from port.measure.survey.rules import Rule
from port.plan.draft import Draft
from port.plan.material import fields
from port.plan.material.fields import Pull
from port.plan.material.views import certain_view
from port.plan.model import Blocked
from port.rom.image import View


@attrs.frozen
class _Site:
    holder: int  # the instruction, or the stored pointer
    operand: int
    view: View
    form: Form
    origin: int
    offset: int  # of its target, in what is replaced

    @property
    def size(self) -> int:
        return int(WIDTHS[self.form])

    @property
    def reach(self) -> Range | None:
        if self.form is Form.SHORT:
            return fields.short_addresses(2)
        return fields.around(self.origin, self.size) if self.size in (1, 2) else None


class Replaced:
    def __init__(self, draft: Draft, key: str, place: int | str) -> None:
        self._draft, self._key = draft, key
        if ":" in str(place):
            self.span = parse_range(str(place), draft.host.labels)
        else:
            start = parse_address(place, draft.host.labels)
            self.span = Range(start, start + 1)
        draft.read(self.span.start, self.span.size, "data")  # refuses what is outside the program
        refs = self._from_outside(draft.host.survey.references)
        # A jump through a register follows the instruction that loads it.
        refs = refs.where(refs.rule != Rule.REGISTER)
        self._guessed = refs.where(refs.rule >= Rule.POINTER_LIKE)
        sure = refs.where(refs.rule < Rule.POINTER_LIKE)
        columns = (sure.source, sure.operand, sure.operand_view, sure.form, sure.origin)
        rows = np.stack([*columns, sure.target - self.span.start], axis=1).tolist()
        self._sites = list(
            {
                (operand, form): _Site(
                    source, operand, "opcode" if seen == Seen.OPCODE else "data", Form(form), *rest
                )
                for source, operand, seen, form, *rest in rows
            }.values()
        )

    @property
    def view(self) -> View | None:
        """The view in which the host reads it, if that is known."""
        survey, start = self._draft.host.survey, self.span.start
        if view := certain_view(self._draft, Range(start, start + 1)):
            return view
        refs = self._from_outside(survey.references)
        views = set(refs.view[refs.size > 0].tolist())
        return None if len(views) != 1 else "opcode" if views == {Seen.OPCODE} else "data"

    def pulls(self, label: str) -> Iterator[Pull]:
        return (Pull(label, site.offset, site.reach) for site in self._sites if site.reach)

    def redirect(self, address: int, size: int) -> None:
        """To the block of `size` bytes at `address`."""
        draft, key = self._draft, self._key
        for finding in self._doubts():
            draft.report(finding)
        if not self._sites:
            message = f"Nothing is known to refer to {hex_address(self.span.start)}."
            remedy = "Check the address with `portkernel read`, or patch its users one by one."
            raise Blocked("nothing_to_redirect", key, message, remedy)
        stored, read = certain_view(draft, Range(address, address + 1)), self.view
        if stored and read and stored != read:
            message = f"It is stored for the {stored} view, and the host reads the {read} view."
            draft.report(Finding("wrong_view", "warning", key, message, f"Store it as {read}."))
        for site in self._sites:
            with draft.step(key):
                draft.patch(key, *self._rewritten(site, address, size), site.view)
        draft.examined.append(f"{counted(len(self._sites), 'reference')} redirected to {key}")

    def _from_outside(self, refs: References) -> References:
        start, end = self.span.start, self.span.end
        inside = (refs.source >= start) & (refs.source < end)
        return refs.where((refs.target >= start) & (refs.target < end) & ~inside)

    def _rewritten(self, site: _Site, address: int, size: int) -> tuple[int, bytes]:
        target, holder = address + site.offset, hex_address(site.holder)
        if site.offset >= size:
            message = f"{holder} refers to its byte {site.offset:#x}, and it has {size:#x} bytes."
            raise Blocked("replacement_too_short", self._key, message, "Lengthen it.")
        if site.form is Form.LONG:  # the top byte never reaches the bus, and may hold a flag
            return site.operand, self._draft.read(site.operand, 1, site.view) + target.to_bytes(3)
        value = target if site.form is Form.SHORT else target - site.origin
        field = fields.spelled(value, site.size, signed=True) if site.size and value else None
        if field is None:
            raise Blocked(
                "out_of_reach",
                self._key,
                f"The reference at {holder} cannot reach {hex_address(target)}.",
                f"Add free space near it to hints.free under [sets.{self._draft.config.host}] in "
                "port.toml, or drop replaces and hook that instruction.",
            )
        return site.operand, field

    def _doubts(self) -> Iterator[Finding]:
        draft, key = self._draft, self._key
        refs = References.joined(self._guessed, self._from_outside(draft.host.survey.doubts))
        for operand in dict.fromkeys(refs.operand.tolist()):
            place = hex_address(operand)
            yield Finding(
                "pointer_or_number",
                "blocker",
                key,
                f"The value at {place} may be the address of what it replaces, or a number.",
                f"Add {place} to hints.pointers or hints.not_pointers under "
                f"[sets.{draft.config.host}] in port.toml.",
            )
        sides = zip(draft.config.merge, draft.merged, strict=False)
        users = [f"merge.{n}" for n, side in sides if len(self._from_outside(side.new_references))]
        for user in dict.fromkeys([*users, *(e.purpose for e in draft.edits.under(self.span))]):
            message = f"{user} edits or uses {self.span}, which the host no longer reads."
            yield Finding("replaced_is_used", "review", key, message, "Check that it is meant.")
