"""Pointer or number? What lies at the target says, in bits, added to the value's own score."""

import numpy as np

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
_POOL_GAP = 32  # bytes between the strings of one pool

# What starts at a byte. Where several do, the highest counts.
_DATA, _BLANK, _AFTER_BLANK, _TEXT, _INSIDE, _START, _AFTER_CALL, _HEAD, _ENTRY = range(9)


class ByteMap:
    """What is known of each byte of the program, and of the one after its last.

    Masks and methods take offsets into the program.
    """

    def __init__(self, sweep: Sweep, at: Ints, functions: Ints, named: Ints) -> None:
        """`at` and `functions` are word indexes. Instructions or declared records name `named`."""
        self.sweep, program, every = sweep, sweep.program, Range(0, len(sweep.program.data) + 1)
        self.code = masks.from_spans(2 * at, 2 * (at + sweep.length[at]), every)
        self.start = masks.at_points(2 * at, every)  # of an instruction
        self.named = masks.at_points(named - program.base, every)

        # A routine after a call that never returns seems to be run into, but opens like a routine.
        first, before = sweep.words[at], np.roll(sweep.flow[at], 1)
        opens = (first & 0xFFF8 == 0x4E50) | (first == 0x48E7)  # link, movem.l to -(sp)
        entries = 2 * distinct(np.concatenate([functions, at[opens]]))
        heads = 2 * at[before >= Flow.JUMP]  # nothing runs into them
        blanks, after_blanks = fill_spans(program.data, ERASED, Shortest.RUN)
        texts, starts, ends = _texts(program.data, self.code)

        self._kind = kind = np.zeros(every.size, np.uint8)
        for start, end in zip(blanks.tolist(), after_blanks.tolist(), strict=True):
            kind[start + 4 : end] = _BLANK
        after_blanks = after_blanks[after_blanks < len(program.data)]
        kind[after_blanks], kind[texts] = _AFTER_BLANK, _TEXT
        np.copyto(kind, _INSIDE, where=self.code)
        kind[2 * at] = _START
        # A push that follows a call is an entry, if that call never returns.
        kind[2 * at[(before == Flow.CALL) & (first & 0xFFF0 == 0x2F00)]] = _AFTER_CALL
        kind[heads], kind[entries] = _HEAD, _ENTRY

        data = np.clip(self._rarity(every.size - np.count_nonzero(self.code)), 0, 2)
        rare = (self._rarity(len(places)) for places in (after_blanks, texts))
        self._bits = np.array([data, -5, *rare, -14, -7, 1, 0, self._rarity(len(entries))])

        # A long can read as a short string, so those need longer company.
        long = ends - starts >= _LONG_STRING
        after = ends[long].searchsorted(starts - _NEAR_STRING)
        in_company = starts[long].searchsorted(ends + _NEAR_STRING) > after
        self.string = masks.at_points(starts[in_company], every)  # where one starts
        # A linker lets strings share their ends, and puts short ones between them.
        self._strings = masks.joined(starts[long], ends[long] + 2)

        # The start of a routine, of a string, or of data that something is proven to name.
        self.known = (self.named > self.code) | self.string
        routines = np.append(heads, entries)
        beside = (kind.take(routines + by, mode="wrap") >= _HEAD for by in (-2, 2))
        # In a row of `rts`, any even number names one.
        self.known[routines[self.named[routines] | ~np.logical_and(*beside)]] = True

    def name(self, addresses: Ints) -> None:
        """Note that these addresses are proven to be named as well."""
        at = addresses - self.sweep.program.base
        at = at[(at >= 0) & (at < len(self.named))]
        self.named[at] = self.known[at[~self.code[at]]] = True

    def worth(self, values: Ints, stored_at: Ints) -> Scores:
        """How much likelier each value, which lies in the program, is as an address."""
        kind = self._kind[at := values - self.sweep.program.base]
        bits = np.where((kind == _DATA) & (at & 1 == 1), -2, self._bits[kind])
        if (named := self.named[at] & (kind < _INSIDE)).any():
            bits[named] = self._rarity(np.count_nonzero(self.named))
        return np.asarray(bits + value_worth(self.sweep.program, values, stored_at))

    def _rarity(self, count: int | np.integer) -> float:
        """About a third of pointers lead to each kind of place. Few numbers do, if it is rare."""
        return min(float(np.log2(scale(self.sweep.program) / 3 / max(int(count), 1))), 9.0)

    def is_entry(self, at: Ints) -> Mask:
        """Of a routine."""
        return np.asarray(self._kind[at] == _ENTRY)

    def may_be_entry(self, at: Ints) -> Mask:
        return np.isin(self._kind[at], (_ENTRY, _AFTER_CALL))

    def is_inside(self, at: Ints) -> Mask:
        """In the middle of an instruction."""
        return np.asarray(self._kind[at] == _INSIDE)

    def follows_code(self, at: Ints) -> Mask:
        return self.code[at - 1] > self.code[at]

    def stands_out(self, at: Ints) -> Mask:
        return np.isin(self._kind[at], (_ENTRY, _TEXT)) | self.named[at]

    def string_pool(self, at: Ints) -> Ints:
        """A number for the pool of strings in one of which each byte lies, or -1."""
        starts, ends = self._strings
        pools = starts[starts - np.append(-_POOL_GAP - 1, ends[:-1]) > _POOL_GAP]
        within = starts.searchsorted(at, "right") > ends.searchsorted(at, "right")
        return np.where(within, pools.searchsorted(at, "right"), -1)


def _texts(program: bytes, code: Mask) -> tuple[Ints, Ints, Ints]:
    """Where text starts. Then, for that which runs to a terminator, its starts and terminators."""
    data = np.frombuffer(program + bytes(2), np.uint8)
    letters = code_score.printable(data)
    pairs = letters[:-1] & letters[1:]
    at = np.flatnonzero(((data[:-2] == 0) | code[:-1]) & pairs[1:]) + 1
    at = np.append(np.flatnonzero(pairs[:1]), at)
    at = at[~code[at] & (letters[at + 2] | (data[at + 2] == 0))]
    # Only where two letters come before: single ones are most of the letters in noise.
    ends = np.flatnonzero(pairs[:-1] > letters[2:]) + 2
    ends = ends[ends.searchsorted(at, "right")]
    return at, at[data[ends] == 0], ends[data[ends] == 0]
