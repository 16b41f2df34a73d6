"""The edits to a program so far. No byte is written twice, and no word in both views."""

import bisect
from collections.abc import Collection, Iterator, Mapping

import attrs

from port.core.address import hex_address
from port.core.errors import ArgumentError
from port.core.ranges import Range, without
from port.plan.model import Blocked, Edit
from port.plan.owner import OwnerKind
from port.rom.image import Program, View


class Edits:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._edits: list[Edit] = []  # by address
        self.patches: list[Edit] = []  # in the order in which they were made

    def __iter__(self) -> Iterator[Edit]:
        return iter(self._edits)

    def read(self, address: int, size: int, view: View) -> bytes:
        """Edited bytes read as they were written, whichever view is asked for."""
        data = bytearray(self._program.read(address, size, view))
        for edit in self.under(Range(address, address + size)):
            start, end = max(address, edit.address), min(address + size, edit.range.end)
            data[start - address : end - address] = edit.part(Range(start, end)).data
        return bytes(data)

    def under(self, span: Range) -> list[Edit]:
        first = bisect.bisect_right(self._edits, span.start, key=_end)
        return self._edits[first : bisect.bisect_left(self._edits, span.end, key=_address)]

    def add(self, edit: Edit) -> None:
        if not edit.data:
            return
        if other := next(iter(self.under(edit.range)), None):
            raise _twice(edit, other)
        self._check_views(edit)
        bisect.insort(self._edits, edit, key=_address)

    def amend(self, changes: Mapping[int, bytes]) -> None:
        """Change bytes inside blocks that were written. The blocks keep their `Source`."""
        changed: dict[int, bytearray] = {}
        starts = [edit.address for edit in self._edits]
        for address, data in changes.items():
            for at, byte in enumerate(data, address):
                index = bisect.bisect(starts, at) - 1
                if index < 0 or at - starts[index] >= len(self._edits[index].data):
                    raise ArgumentError(f"nothing was written at {hex_address(at)} to amend")
                if index not in changed:
                    changed[index] = bytearray(self._edits[index].data)
                changed[index][at - starts[index]] = byte
        for index, block in changed.items():
            self._edits[index] = attrs.evolve(self._edits[index], data=bytes(block))

    def check_patch(self, patch: Edit, over: Collection[OwnerKind] = ()) -> None:
        """It may lie over earlier patches of these kinds."""
        for other in self.patches:
            if other.range.overlaps(patch.range) and other.owner.kind not in over:
                raise _twice(patch, other)
        self._check_views(patch)

    def patch(self, patch: Edit) -> None:
        """Cut `patch` out of the blocks that it lies over, and put it in their place."""
        if not patch.data:
            return
        for block in self.under(patch.range):
            at = bisect.bisect_left(self._edits, block.address, key=_address)
            self._edits[at : at + 1] = [
                block.part(s) for s in without([block.range], [patch.range])
            ]
        bisect.insort(self._edits, patch, key=_address)
        self.patches.append(patch)

    def _check_views(self, edit: Edit) -> None:
        """The cipher works on whole words, and emulators disagree on the one at the limit."""
        if (limit := self._program.limit) is None:
            return
        if edit.view == "opcode" and edit.range.overlaps(Range(limit, limit + 2)):
            raise Blocked(
                "limit_word",
                edit.purpose,
                f"Emulators disagree on whether the word at {hex_address(limit)} is encrypted.",
                "Keep code off that word.",
            )
        words = Range(edit.address & ~1, (edit.range.end + 1) & ~1)
        for other in self.under(words):
            if other.view != edit.view and max(edit.address, other.address) < limit:
                place = hex_address(max(edit.address, other.address) & ~1)
                raise Blocked(
                    "views_share_word",
                    edit.purpose,
                    f"It writes the word at {place} for the {edit.view} view, and "
                    f"{other.purpose} for the {other.view} view.",
                    "An encrypted word serves one view. Check the view, or start on a new word.",
                )


def _address(edit: Edit) -> int:
    return edit.address


def _end(edit: Edit) -> int:
    return edit.address + len(edit.data)


def _twice(edit: Edit, other: Edit) -> Blocked:
    place = hex_address(max(edit.address, other.address))
    message = f"It writes {place}, and so does {other.purpose}."
    return Blocked("written_twice", edit.purpose, message, "Drop one of the two, or join them.")
