"""Map each donor routine to the host's, with the evidence in words and its rivals."""

from collections import defaultdict
from collections.abc import Iterator

import attrs
import numpy as np

from port.analysis.match.grades import Grades
from port.analysis.match.model import (
    AMBIGUOUS,
    CONFIDENCES,
    LIKELY,
    MOST_RIVALS,
    UNMATCHED,
    Rival,
    Twin,
)
from port.analysis.match.pairs import Pairing, Pairs
from port.analysis.match.sides import Side
from port.core.masks import Ints, Mask


@attrs.frozen(eq=False)
class RoutineTwins:
    """By donor routine."""

    host: Ints  # an instruction, or -1
    grade: Ints
    walked: Mask  # it was placed by following the code that leads to it
    votes: Ints  # rows of a donor routine, a host routine and a count, sorted by the first
    settled: Mask  # by host routine: it is some routine's sure or likely twin


def place_routines(pairs: Pairs, grades: Grades, twin: Ints, placed: Ints) -> RoutineTwins:
    donor, host, grade = pairs.donor, pairs.host, grades.grade.copy()
    settled = (pairs.back >= 0) & (grades.grade[pairs.back] >= LIKELY)
    chosen = np.where(pairs.partner >= 0, host.heads[pairs.partner], -1)
    entry, entry_grade = twin[donor.heads], placed[donor.heads]
    # The programs may disagree on where a routine starts.
    unlike = (grade >= LIKELY) & (entry != chosen) & (grades.callers == 0)
    grade[unlike] = LIKELY
    within = unlike & (entry >= 0) & host.tokens.ends[entry - 1]
    walked = (entry_grade >= LIKELY) & (within | (grades.grade < LIKELY))
    chosen[walked], grade[walked] = entry[walked], LIKELY
    lookalikes = _lookalikes(host, settled)
    for d in np.flatnonzero(grade == UNMATCHED).tolist():
        copies = lookalikes.get(donor.content.item(d))
        if copies and not settled[copies[0]]:
            chosen[d], grade[d] = host.heads[copies[0]], AMBIGUOUS
    votes = [(d, h, len(by)) for d in sorted(pairs.votes) for h, by in pairs.votes[d].items() if by]
    return RoutineTwins(chosen, grade, walked, np.array(votes, np.int64).reshape(-1, 3), settled)


def _lookalikes(host: Side, settled: Mask) -> dict[int, list[int]]:
    """The host's routines by the hashes of their content and shape. Those still free come first."""
    found: dict[int, list[int]] = defaultdict(list)
    for h in np.argsort(settled, kind="stable").tolist():
        for key in {host.content.item(h), host.shape.item(h)}:
            found[key].append(h)
    return found


class Routines:
    def __init__(self, pairs: Pairing, grades: Grades, twins: RoutineTwins) -> None:
        self._pairs, self._grades, self._twins = pairs, grades, twins
        self.host, self.grade = twins.host, twins.grade
        self._lookalikes = _lookalikes(pairs.host, twins.settled)
        self._voted = twins.votes[:, 0].copy()

    def twin(self, routine: int) -> Twin:
        pairs, host = self._pairs, self._pairs.host
        chosen, grade = self.host.item(routine), self.grade.item(routine)
        first, last = self._voted.searchsorted((routine, routine + 1))
        votes = dict(self._twins.votes[first:last, 1:].tolist())
        rivals = sorted(votes, key=lambda h: -votes[h])
        rivals += self._grades.row_rivals.get(routine, [])
        for key in (pairs.donor.content.item(routine), pairs.donor.shape.item(routine)):
            rivals += self._lookalikes.get(key, [])[: MOST_RIVALS + 1]
        winner = host.routine.item(chosen) if chosen >= 0 else -1
        others = [h for h in dict.fromkeys(rivals) if h != winner][:MOST_RIVALS]
        return Twin(
            pairs.donor.entry(routine),
            host.rom.survey.starts.item(chosen) if chosen >= 0 else None,
            "routine",
            CONFIDENCES[grade],
            tuple(self._evidence(routine)),
            votes.get(winner, 0),
            tuple(Rival(host.entry(h), votes.get(h, 0)) for h in others),
        )

    def _evidence(self, routine: int) -> Iterator[str]:
        pairs, grades = self._pairs, self._grades
        if self._twins.walked[routine]:
            yield "matched code leads to the same instructions"
            return
        if pairs.partner[routine] < 0:
            if self.grade[routine] == AMBIGUOUS:
                yield "same code, and nothing tells the copies apart"
            elif pairs.has_copy[0][routine]:
                yield "the host's copies of it are other routines' twins"
            return
        if grades.same[routine]:
            yield "same code, unique in both" if grades.unique[routine] else "same code"
        elif pairs.likeness[routine] == 1:
            yield "same shape, other constants or data"
        else:
            yield f"{int(100 * pairs.likeness[routine])}% alike"
        for name, counts in (
            ("callers", grades.callers),
            ("callees", grades.callees),
            ("neighbours", grades.neighbours),
            ("callers against", grades.against),
        ):
            if counts[routine]:
                yield f"{name}: {counts[routine]}"
        if routine in grades.row_rivals:
            yield "another row of its table is as like"
        if grades.adrift[routine]:
            yield "in a table whose rows do not correspond"
