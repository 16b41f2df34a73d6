"""Longs in unexplained data that could be pointers into a run of padding.

Megabytes of data hold thousands of them by chance, so only those with a further sign count.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from port.core.masks import Ints, Mask
from port.measure.capacity.blanks import LONG_RUN, Run
from port.measure.capacity.rules import REACH, ROOM, Mark, Rule
from port.measure.survey.model import Survey

_AT_START = 4  # the run may have swallowed the last long of what comes before it
_STRIDES = (4, 6, 8, 12, 16)
_NEIGHBOURHOOD = 0x10000
_SMALL = 0x100


class Strays:
    def __init__(self, survey: Survey, explained: Mask, numbers: Sequence[int]) -> None:
        """`numbers` are the addresses of longs that the user says are no pointers."""
        program = survey.program
        self.whole = program.range
        self.ignored = 0
        self._named = np.union1d(survey.references.target, survey.functions)
        # A reset vector or other stored pointer that the survey follows is no stray.
        taken = np.union1d(survey.references.operand, np.array(numbers, np.int64)) - program.base
        views = [program.data]
        if program.limit is not None:  # code that the survey missed, and its tables
            views.append(program.opcodes[: max(program.limit - program.base, 0)])
        self._views = []
        for view in views:
            longs = _longs(view, program.base % 2)
            places = np.flatnonzero((longs >= max(program.base, 1)) & (longs < self.whole.end))
            offsets = 2 * places + program.base % 2
            places = places[~explained[offsets] & ~np.isin(offsets, taken)]
            places = places[np.argsort(longs[places], kind="stable")]
            self._views.append((longs, places, longs[places]))

    def marks(self, run: Run, padding: Rule) -> Iterator[Mark]:
        for longs, all_places, all_targets in self._views:
            first, last = np.searchsorted(all_targets, (run.start, run.end)).tolist()
            places, targets = all_places[first:last], all_targets[first:last]
            sources = self.whole.start + self.whole.start % 2 + 2 * places
            weighty = (
                (run.size < LONG_RUN)  # few hit so small a run, and little is lost
                | (targets <= run.start + _AT_START)
                | (np.isin(sources, self._named) & ~_two_numbers(targets))
                | self._in_a_row(longs, places, run)
            )
            self.ignored += int(np.count_nonzero(~weighty))
            found = dict(zip(targets[weighty].tolist(), sources[weighty].tolist(), strict=True))
            for target, source in found.items():
                # With only its length to show that it is padding, the run may be one object.
                whole = padding is Rule.LONG_RUN and target <= run.start + _AT_START
                end = target + (2 * REACH if whole else REACH)
                yield Mark(Rule.POSSIBLE_POINTER, target - ROOM, end, source)

    def _in_a_row(self, longs: Ints, places: Ints, run: Run) -> Mask:
        """Is each long one of three, evenly spaced, of which the others point outside the run?"""
        targets = longs[places]
        found = np.zeros(len(places), np.bool_)
        for stride in _STRIDES:
            near = places[:, None] + np.array([-2, -1, 1, 2]) * (stride // 2)
            others = longs[np.clip(near, 0, len(longs) - 1)]
            related = np.abs(others - targets[:, None]) < _NEIGHBOURHOOD
            plausible = (
                (others >= self.whole.start)
                & (others < self.whole.end)
                & ((others < run.start) | (others >= run.end))
                & (others % 2 == 0)
                & ~_two_numbers(others)
                & (related | np.isin(others, self._named))
            )
            pairs = plausible[:, :-1] & plausible[:, 1:] & (others[:, :-1] != others[:, 1:])
            found |= pairs.any(axis=1)
        found &= targets % 2 == 0
        return found


def _longs(view: bytes, first: int) -> Ints:
    """The long at every even address."""
    words = np.frombuffer(view, ">u2", max(len(view) - first, 0) // 2, first).astype(np.int64)
    return words[:-1] << 16 | words[1:]


def _two_numbers(longs: Ints) -> Mask:
    """Looks like two small words, such as a pair of coordinates."""
    return (longs + _SMALL) & 0xFFFF < 2 * _SMALL
