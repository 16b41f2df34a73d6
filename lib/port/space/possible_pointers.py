"""What a value that may be a pointer means for the run of padding that it leads into or near.

Megabytes of data hold thousands of them by chance, so only those with a further sign count.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from port.analysis.padding import FillRun, Shortest
from port.analysis.results.rules import Rule as XrefRule
from port.analysis.results.survey import Survey
from port.analysis.results.xrefs import Kind, Seen, XrefConfidence, Xrefs
from port.analysis.xrefs.query import find_xrefs
from port.analysis.xrefs.weak_pointers import is_word_pair
from port.core.masks import Mask
from port.core.ranges import Range
from port.rom.image import Program
from port.space.object_starts import ObjectStart, ReachedBy
from port.space.rules import LONG_REACH, REACH, ROOM, SHORT_REACH, Mark, Rule
from port.space.run_uses import tail

_AT_START = 4  # the run may have swallowed the last long of what comes before it
_STRIDES, _ROWS, _WIDEST_STEP = (4, 6, 8), 4, 16  # of a column of words that count
_AROUND = np.arange(1 - _ROWS, _ROWS)
_BY_PLACE = (XrefRule.IN_A_ROW, XrefRule.IN_RANGE)  # no code is seen to handle these


class PossiblePointers:
    def __init__(
        self, survey: Survey, runs: Sequence[FillRun], explained: Mask, numbers: Sequence[int]
    ) -> None:
        """`numbers` are the addresses of longs that the user says are no pointers."""
        near = [Range(max(run.start - REACH, 0), run.end) for run in runs]
        refs = find_xrefs(survey, XrefConfidence.CHANCE, near, no_pointers=explained)
        is_number = np.isin(refs.operand, numbers) | np.isin(refs.source, survey.numbers)
        refs = refs.where(~refs.proven & ~is_number)
        self._likely = set(refs.source[refs.at_least(XrefConfidence.LIKELY)].tolist())
        # In megabytes of data, looks alone make a doubt of many a number. So a doubted long
        # counts by its signs, for which it has rows of its own.
        refs = refs.where(~refs.at_least(XrefConfidence.POSSIBLE))
        unread = (refs.kind == Kind.POINTER) & (refs.rule != XrefRule.READ_AS_LONG)
        unread[unread] = _in_word_columns(survey.program, refs.where(unread))
        self._refs = refs.where(~unread)
        self.ignored = 0

    def marks(self, run: FillRun, padding: Rule, open_from: int) -> Iterator[Mark]:
        """`open_from` is where an object that ends in the run can start."""
        near = self._refs.into(max(open_from, run.start - REACH), run.end)
        for target, source in _distinct(near.where(~np.isin(near.rule, _BY_PLACE))):
            # Speeds and scales are longs too, and round ones.
            numeric = source not in self._likely and (target % 0x100 == 0 or is_word_pair(target))
            if target < run.start:
                if not numeric:
                    start = ObjectStart(target, ReachedBy.POINTED, REACH, False, source)
                    yield tail(run, start, padding)
            elif numeric and target > run.start + _AT_START:
                yield Mark(Rule.POSSIBLE_POINTER, target, target + SHORT_REACH, source)
            else:
                yield _possible(run, padding, target, source)
        rest = self._refs.into(run.start, run.end)
        rest = rest.where(np.isin(rest.rule, _BY_PLACE) & (rest.kind == Kind.POINTER))
        weighty = rest.at_least(XrefConfidence.WEAK) | (rest.target <= run.start + _AT_START)
        weighty |= run.size < Shortest.GAP  # few hit so small a run, and little is lost
        self.ignored += int(np.count_nonzero(~weighty))
        for target, source in _distinct(rest.where(weighty)):
            yield _possible(run, padding, target, source)


def _in_word_columns(program: Program, refs: Xrefs) -> Mask:
    """Is each long two fields of words, like a sprite's attributes and the next sprite's tile?

    Its low word then counts from row to row, in odd steps too, while its high word changes.
    Pointers that lie so close together share their high word, and copies in banks are aligned.
    """
    words = np.frombuffer(program.data, ">u2", len(program.data) // 2)
    found = np.zeros(len(refs), np.bool_)
    for stride in _STRIDES:
        rows = (refs.operand - program.base >> 1)[:, None] + _AROUND * (stride // 2)
        high, low = (words.take(rows + n, mode="clip").astype(np.int32) for n in (0, 1))
        steps, leaps = np.abs(np.diff(low)), np.diff(high) != 0
        for first in range(_ROWS):
            window = slice(first, first + _ROWS - 1)
            counts = ((steps[:, window] > 0) & (steps[:, window] <= _WIDEST_STEP)).all(axis=1)
            found |= counts & ((steps[:, window] & leaps[:, window]).sum(axis=1) >= 2)
    return np.asarray(found & (refs.operand_view == Seen.DATA))


def _possible(run: FillRun, padding: Rule, target: int, source: int) -> Mark:
    # With only its length to show that it is padding, the run may be one object.
    whole = padding is Rule.LONG_RUN and target <= run.start + _AT_START
    return Mark(
        Rule.POSSIBLE_POINTER, target - ROOM, target + (LONG_REACH if whole else REACH), source
    )


def _distinct(refs: Xrefs) -> Iterator[tuple[int, int]]:
    """Each target, with one of its sources."""
    return iter(dict(zip(refs.target.tolist(), refs.source.tolist(), strict=True)).items())
