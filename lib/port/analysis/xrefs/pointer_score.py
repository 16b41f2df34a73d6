"""Pointer or number? What lies at the target says, in bits, added to the value's own score."""

import functools

import attrs
import numpy as np
from numpy.typing import NDArray

from port.analysis.padding import ERASED, Shortest, fill_spans
from port.analysis.superset import code_score
from port.analysis.superset.sweep import Sweep
from port.analysis.superset.value_score import Scores, scale, value_worth
from port.core import masks
from port.core.masks import Ints, Mask, distinct
from port.core.ranges import Range
from port.m68k.forms import Flow

SURE, HOPELESS = 3.0, -4.0  # between these, a person has to look
_LONG_STRING, _NEAR_STRING = 4, 64  # bytes


@attrs.frozen(eq=False)
class ByteMap:
    """What is known of each byte of the program, and of the one after its last."""

    sweep: Sweep
    code: Mask
    start: Mask  # of an instruction
    head: Mask  # of an instruction that nothing runs into
    after_call: Mask  # a push that follows a call: an entry, if that call never returns
    entry: Mask  # of a routine
    named: Mask  # an instruction or a declared record refers to it

    @staticmethod
    def of(sweep: Sweep, at: Ints, code: Mask, functions: Ints, named: Ints) -> "ByteMap":
        """`at` and `functions` are word indexes, `named` addresses."""
        whole = sweep.program.range

        def points(offsets: Ints) -> Mask:
            return masks.at_points(offsets, Range(0, whole.size + 1))

        # A routine after a call that never returns seems to be run into, but opens like a routine.
        first = sweep.words[at]
        opens = (first & 0xFFF8 == 0x4E50) | (first == 0x48E7)  # link, movem.l to -(sp)
        return ByteMap(
            sweep,
            code=np.append(code, False),
            start=points(2 * at),
            head=points(2 * at[np.roll(sweep.flow[at] >= Flow.JUMP, 1)]),
            after_call=points(
                2 * at[np.roll(sweep.flow[at] == Flow.CALL, 1) & (first & 0xFFF0 == 0x2F00)]
            ),
            entry=points(2 * np.concatenate([functions, at[opens]])),
            named=points(named - whole.start),
        )

    def name(self, addresses: Ints) -> None:
        """Note that these addresses are proven to be named as well."""
        at = addresses - self.sweep.program.base
        at = at[(at >= 0) & (at < len(self.named))]
        self._counts["named"] += len(distinct(at[~self.named[at]]))
        self.named[at] = self.stands_out[at] = self.known[at[~self.code[at]]] = True

    def worth(self, values: Ints, stored_at: Ints) -> Scores:
        """How much likelier each value, which lies in the program, is as an address."""
        program = self.sweep.program
        at, bits = values - program.base, value_worth(program, values, stored_at)
        blank, after_blank = self.padding
        rare = {kind: self._rarity(count) for kind, count in self._counts.items()}
        verdicts = (
            (self.entry[at], rare["entry"]),
            (self.head[at], 0),
            (self.after_call[at], 1),
            (self.start[at], -7),
            (self.code[at], -14),
            (self.named[at], rare["named"]),
            (self.text[at], rare["text"]),
            (after_blank[at], rare["after_blank"]),
            (blank[at], -5),
            (at & 1 == 1, -2),
        )
        bits += np.select(
            [is_it for is_it, _ in verdicts],
            [worth for _, worth in verdicts],
            np.clip(rare["data"], 0, 2),
        )
        return bits

    def _rarity(self, count: int) -> float:
        """About a third of pointers lead to each kind of place. Few numbers do, if it is rare."""
        return min(float(np.log2(scale(self.sweep.program) / 3 / max(count, 1))), 9.0)

    @functools.cached_property
    def _counts(self) -> dict[str, int]:
        kinds = {"entry": self.entry, "text": self.text, "after_blank": self.padding[1]}
        kinds |= {"named": self.named, "data": ~self.code}
        return {kind: int(np.count_nonzero(mask)) for kind, mask in kinds.items()}

    @functools.cached_property
    def inside(self) -> Mask:
        """The middle of an instruction."""
        return self.code & ~self.start

    @functools.cached_property
    def stands_out(self) -> Mask:
        return self.entry | self.named | self.text

    @functools.cached_property
    def known(self) -> Mask:
        """The start of a routine, of a string, or of data that something is proven to name."""
        starts = self.entry | self.head
        # In a row of `rts`, any even number names one.
        starts &= self.named | ~(np.roll(starts, 2) & np.roll(starts, -2))
        return starts | self.string | (self.named & ~self.code)

    @functools.cached_property
    def after_code(self) -> Mask:
        return np.roll(self.code, 1) & ~self.code

    @functools.cached_property
    def _strings(self) -> tuple[Ints, Ints]:
        """The starts and terminators of the `text` that runs to one."""
        data, letters = self._letters
        starts = np.flatnonzero(self.text)
        # Only where two letters come before: single ones are most of the letters in noise.
        ends = np.flatnonzero((letters[:-2] & letters[1:-1]) > letters[2:]) + 2
        ends = ends[ends.searchsorted(starts, "right")]
        return starts[data[ends] == 0], ends[data[ends] == 0]

    @functools.cached_property
    def string(self) -> Mask:
        """Where a string starts. A long can read as a short one, so those need longer company."""
        (starts, ends), found = self._strings, np.zeros_like(self.code)
        long = ends - starts >= _LONG_STRING
        after = ends[long].searchsorted(starts - _NEAR_STRING)
        found[starts[starts[long].searchsorted(ends + _NEAR_STRING) > after]] = True
        return found

    @functools.cached_property
    def in_string(self) -> Mask:
        """A linker lets strings share their ends, and puts short ones between them."""
        starts, ends = self._strings
        long = ends - starts >= _LONG_STRING
        return masks.from_spans(starts[long], ends[long] + 2, Range(0, len(self.code)))

    @functools.cached_property
    def padding(self) -> tuple[Mask, Mask]:
        """Long runs of 0xFF, and the byte after each."""
        starts, ends = fill_spans(self.sweep.program.data, ERASED, Shortest.RUN)
        blank, after = np.zeros_like(self.code), np.zeros_like(self.code)
        for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
            blank[start + 4 : end], after[end] = True, end < len(after) - 1
        return blank, after

    @functools.cached_property
    def text(self) -> Mask:
        """Where a string starts."""
        (data, letters), found = self._letters, np.zeros_like(self.code)
        follows_an_end = np.roll((data[:-1] == 0) | self.code, 1)
        at = np.flatnonzero(follows_an_end & letters[:-1] & letters[1:] & ~self.code)
        found[at[letters[at + 2] | (data[at + 2] == 0)]] = True
        return found

    @functools.cached_property
    def _letters(self) -> tuple[NDArray[np.uint8], Mask]:
        """The program and two zeros, and which of those are printable."""
        data = np.frombuffer(self.sweep.program.data + bytes(2), np.uint8)
        return data, code_score.printable(data)
