"""A data layout: the strided reads, offsets and other uses of one address."""

from typing import Literal, NamedTuple

import attrs

from port.analysis.dataflow.forward_transfer import Start, Use
from port.rom.image import View

WORD_REACH = 0x7FFF  # of an index that is a word
Meaning = Literal["address", "number", "unknown"]

PointerSource = Literal["program", "unknown", "not followed"]


class Read(NamedTuple):
    """The instruction `at` reads `size` bytes at `offset`, plus a multiple of `stride`."""

    at: int
    offset: int
    stride: int
    size: int
    view: View
    value: Start  # where the value is, once read
    last: int | None  # the highest offset that it can read at, if that is known
    below: bool = False  # it may read before `offset` too

    def covers(self, offset: int) -> bool:
        """May it read the byte at this offset?"""
        past = offset - self.offset
        if past < 0 or (self.last is not None and offset >= self.last + self.size):
            return False
        return (past % self.stride if self.stride else past) < self.size


class Offsets(NamedTuple):
    """What `read` reads is added to the address `base` bytes into the same data."""

    read: Read
    base: int
    target: "Source"
    moving: bool = False  # the base is that of each row


class FlowEntry(NamedTuple):
    """A place at which the dataflow of an address starts, or goes on."""

    start: Start
    only: Use | None = None  # an indexed access, which is the one use of the sum that it forms


Source = frozenset[FlowEntry]


@attrs.frozen(eq=False)
class DataLayout:
    reads: tuple[Read, ...] = ()
    offsets: tuple[Offsets, ...] = ()
    runs: bool = False  # it is jumped to
    written: bool = False  # so it is RAM
    counted: bool = False  # it is used as a number
    summed: bool = False  # it is added to another long, and either may be the address
    relative: tuple[Read, ...] = ()  # they read distances for jumps within a script
    passed: int | None = None  # a jump or call that hands it to unknown code
    lost: int | None = None  # an instruction past which it could not be followed

    @property
    def is_whole(self) -> bool:
        """Were all its uses seen?"""
        return self.lost is None and self.passed is None

    @property
    def reach(self) -> int | None:
        """The offset past the last byte that can be read, if every read is bounded."""
        ends = [read.last + read.size for read in self.reads if read.last is not None]
        return max(ends) if self.is_whole and ends and len(ends) == len(self.reads) else None

    @property
    def meaning(self) -> Meaning:
        """Of the value itself. One that nothing uses is as good as a number."""
        if not (self.reads or self.runs or self.written):
            return "number" if self.is_whole else "unknown"
        return "unknown" if self.counted or self.summed else "address"
