"""The tables and strings that code names: their extents, contents and row targets."""

import bisect
import itertools
import re
import zlib
from collections.abc import Sequence

import numpy as np

from port.analysis.extents.boundaries import Boundaries, Boundary, Trust
from port.analysis.match.model import MOST_RIVALS
from port.analysis.match.tokens import Role, Tokens
from port.analysis.results.rules import Rule
from port.analysis.results.survey import Survey
from port.analysis.results.xrefs import WIDTHS, Form
from port.core import masks
from port.core.masks import Ints

_TEXT = re.compile(rb"[\t\n\r -~]{2,}\0")
_WHOLE, _HEAD = 64, 8  # bytes that a fingerprint covers
_WIDEST_ROW = 32
_MOST_ROWS = 2048


class Data:
    def __init__(self, survey: Survey, tokens: Tokens) -> None:
        program, refs = survey.program, survey.references
        self._program = program
        self._code = survey.code
        self._seen = seen = bytearray(program.data)
        decrypted = np.frombuffer(program.opcodes, np.uint8)
        np.copyto(np.frombuffer(seen, np.uint8), decrypted, where=survey.decrypted)

        offset = np.clip(refs.operand - program.base, 0, len(seen) - 1)
        stored = refs.where(~survey.code[offset] & (refs.form != Form.IMPLIED))
        self._slots, first = np.unique(stored.operand, return_index=True)
        self._targets = stored.target[first]
        ends = stored.operand + WIDTHS[stored.form]
        self._pointers = _bytes_in(stored.operand, ends)
        doubts = survey.doubts.operand
        self._movable = _bytes_in(np.append(stored.operand, doubts), np.append(ends, doubts + 4))

        self._jumps = {jumps.table: jumps for jumps in survey.jump_tables}
        declared = refs.target[refs.rule == Rule.DECLARED_POINTER]
        # Both games must cut their data alike, so an address in doubt counts too.
        named = np.append(declared, tokens.value[tokens.operands[Role.DATA]])
        kinds = Boundary.TABLE | Boundary.INSTRUCTION | Boundary.DECLARED
        self._starts = Boundaries(survey, declared=named).addresses(kinds, Trust.GUESSED)
        self._prints: dict[int, tuple[int, int]] = {}
        self._rows: dict[int, list[int]] = {}

    def extent(self, address: int) -> int:
        """Bytes from `address` to the next thing that has a name of its own."""
        if address in self._jumps:
            return self._jumps[address].range.size
        if not self._program.holds(address) or self._code[address - self._program.base]:
            return 0
        return self._starts[bisect.bisect(self._starts, address)] - address

    def text(self, address: int) -> bytes | None:
        at = address - self._program.base
        found = _TEXT.match(self._seen, at, at + 256) if self._program.holds(address) else None
        return bytes(found[0]) if found else None

    def read(self, address: int, size: int) -> bytes:
        """In the view that its readers see."""
        at = address - self._program.base
        return bytes(self._seen[at : at + size])

    def differs(self, address: int, other: "Data", there: int, size: int) -> masks.Mask:
        """For each byte: is it unequal, and no part of what either side takes for a pointer?"""
        sides = (self, address), (other, there)
        ours, theirs = (np.frombuffer(data.read(at, size), np.uint8) for data, at in sides)
        unequal = ours != theirs
        for data, at in sides if unequal.any() else ():
            unequal[_within(data._movable, at, size)] = False
        return np.asarray(unequal)

    def search(self, window: bytes) -> list[int]:
        """The first few addresses that hold these bytes."""
        found = itertools.islice(re.finditer(re.escape(window), self._seen), MOST_RIVALS + 1)
        return [self._program.base + hit.start() for hit in found]

    def fingerprints(self, address: int) -> tuple[int, int]:
        """Of the contents without their pointers, and of just the first bytes.

        Where a table ends is a guess, and so is what is a pointer; the second needs neither.
        """
        if address not in self._prints:
            size = 0 if address in self._jumps else self.extent(address)
            text = self.text(address) if size else None
            whole = text or self._blanked(address, min(size, _WHOLE)).rstrip(b"\0\xff")
            if not text:  # a list of names is known by its first
                whole += b"".join(self.text(row) or b"" for row in self.rows(address)[:2])
            head = text or self.read(address, min(size, _HEAD))
            self._prints[address] = zlib.crc32(whole), zlib.crc32(head)
        return self._prints[address]

    def rows(self, address: int) -> list[int]:
        """Where the pointers or offsets of the table at `address` lead."""
        if address not in self._rows:
            self._rows[address] = self._find_rows(address)
        return self._rows[address]

    def _find_rows(self, address: int) -> list[int]:
        jumps = self._jumps.get(address)
        if jumps and jumps.format == "branch_ladder":
            return list(range(address, jumps.range.end, jumps.stride))
        first, last = self._slots.searchsorted((address, address + self.extent(address))).tolist()
        if first == last:
            return []
        slots = self._slots[first : min(last, first + _MOST_ROWS)]
        breaks = np.flatnonzero(np.diff(slots, prepend=address) > _WIDEST_ROW)
        count = breaks[0] if len(breaks) else len(slots)
        return list(self._targets[first : first + count].tolist())

    def have_rows(self, addresses: Ints) -> masks.Mask:
        """A quick test that lets through every table for which `rows` finds any."""
        near = self._slots.searchsorted(addresses + _WIDEST_ROW + 1)
        return np.asarray(near > self._slots.searchsorted(addresses))

    def _blanked(self, address: int, size: int) -> bytes:
        found = bytearray(self.read(address, size))
        for offset in _within(self._pointers, address, size):
            found[offset] = 0
        return bytes(found)


def _bytes_in(starts: Ints, ends: Ints) -> Sequence[int]:
    """The addresses in fields of up to four bytes, in order."""
    every = starts[:, None] + np.arange(4)
    return masks.as_ints(masks.distinct(every[every < ends[:, None]]).astype(np.int32))


def _within(addresses: Sequence[int], start: int, size: int) -> list[int]:
    """As offsets from `start`."""
    first, last = (bisect.bisect_left(addresses, at) for at in (start, start + size))
    return [at - start for at in addresses[first:last]]
