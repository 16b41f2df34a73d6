"""Byte masks over one address range, for programs of different sizes and keys."""

from collections.abc import Iterable
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from port.core import masks
from port.core.masks import Ints, Mask
from port.core.ranges import Range
from port.rom.image import Program


@attrs.frozen
class Frame:
    """The addresses of the longest program. Every mask of a merge has one value for each."""

    whole: Range

    @staticmethod
    def around(programs: Iterable[Program]) -> "Frame":
        ranges = [program.range for program in programs]
        end = max(r.end for r in ranges)
        return Frame(Range(ranges[0].start, end + end % 2))

    def empty(self) -> Mask:
        return np.zeros(self.whole.size, np.bool_)

    def widened(self, values: NDArray[Any]) -> NDArray[Any]:
        missing = self.whole.size - len(values)
        return np.pad(values, (0, missing)) if missing else values

    def mask(self, ranges: Iterable[Range]) -> Mask:
        return masks.from_ranges(ranges, self.whole)

    def ranges(self, mask: Mask) -> tuple[Range, ...]:
        return masks.to_ranges(mask, self.whole.start) if mask.any() else ()

    def within(self, mask: NDArray[Any], start: int, end: int) -> NDArray[Any]:
        return mask[max(start - self.whole.start, 0) : max(end - self.whole.start, 0)]

    def has(self, mask: Mask, address: int) -> bool:
        return address in self.whole and bool(mask[address - self.whole.start])

    def each(self, mask: Mask, addresses: Ints) -> Mask:
        """`has` for many addresses."""
        at = addresses - self.whole.start
        return (at >= 0) & (at < len(mask)) & mask[np.clip(at, 0, len(mask) - 1)]

    def differences(self, one: Program, other: Program, decrypted: Mask, code: Mask) -> Mask:
        """The bytes that their readers see differently, as far as both programs reach.

        `code` is surely fetched. Elsewhere the view may be a guess, so a word that is equal in
        either view is taken for equal: under two keys that is chance once in 65,536 times.
        """
        stored = self._unequal(one.data, other.data)
        if one.limit is None and other.limit is None:
            return stored
        fetched = self._unequal(one.opcodes, other.opcodes)
        both = (stored.view(np.uint16) > 0) & (fetched.view(np.uint16) > 0)
        differs: Mask = (decrypted & fetched) | (~decrypted & stored)
        return differs & (np.repeat(both, 2) | code)

    def _unequal(self, one: bytes, other: bytes) -> Mask:
        size = min(len(one), len(other))
        return self.widened(np.frombuffer(one, "u1", size) != np.frombuffer(other, "u1", size))


def close_gaps(mask: Mask, gap: int, only: Mask) -> Mask:
    """`mask` with its gaps of up to `gap` values filled, where `only` allows."""
    starts, ends = masks.runs(mask)
    short = starts[1:] - ends[:-1] <= gap
    gaps = map(Range, ends[:-1][short].tolist(), starts[1:][short].tolist())
    return mask | (masks.from_ranges(gaps, Range(0, len(mask))) & only)
