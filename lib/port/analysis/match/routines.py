"""Each routine's twin, with the evidence in words and its rivals."""

from collections import defaultdict
from collections.abc import Iterator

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
from port.analysis.match.pairs import Pairs
from port.core.masks import Ints


class Routines:
    def __init__(self, pairs: Pairs, grades: Grades, twin: Ints, placed: Ints) -> None:
        self._pairs, self._grades = pairs, grades
        donor, host = pairs.donor, pairs.host
        self._lookalikes: dict[int, list[int]] = defaultdict(list)
        settled = (pairs.back >= 0) & (grades.grade[pairs.back] >= LIKELY)
        for h in np.argsort(settled, kind="stable").tolist():  # those still free come first
            for key in {host.content.item(h), host.shape.item(h)}:
                self._lookalikes[key].append(h)

        self.grade = grades.grade.copy()
        self.host = np.where(pairs.partner >= 0, host.heads[pairs.partner], -1)  # an instruction
        entry, entry_grade = twin[donor.heads], placed[donor.heads]
        # The programs may disagree on where a routine starts.
        unlike = (self.grade >= LIKELY) & (entry != self.host) & (grades.callers == 0)
        self.grade[unlike] = LIKELY
        within = unlike & (entry >= 0) & host.tokens.ends[entry - 1]
        self._walked = (entry_grade >= LIKELY) & (within | (grades.grade < LIKELY))
        self.host[self._walked], self.grade[self._walked] = entry[self._walked], LIKELY
        for d in np.flatnonzero(self.grade == UNMATCHED).tolist():
            copies = self._lookalikes.get(donor.content.item(d))
            if copies and not settled[copies[0]]:
                self.host[d], self.grade[d] = host.heads[copies[0]], AMBIGUOUS

    def twin(self, routine: int) -> Twin:
        pairs, host = self._pairs, self._pairs.host
        chosen, grade = self.host.item(routine), self.grade.item(routine)
        votes = {h: len(by) for h, by in pairs.votes.get(routine, {}).items() if by}
        rivals = sorted(votes, key=lambda h: -votes[h])
        rivals += self._grades.row_rivals.get(routine, [])
        for key in (pairs.donor.content.item(routine), pairs.donor.shape.item(routine)):
            rivals += self._lookalikes.get(key, [])[: MOST_RIVALS + 1]
        winner = host.routine.item(chosen) if chosen >= 0 else -1
        others = [h for h in dict.fromkeys(rivals) if h != winner][:MOST_RIVALS]
        return Twin(
            pairs.donor.entry(routine),
            host.tokens.starts.item(chosen) if chosen >= 0 else None,
            "routine",
            CONFIDENCES[grade],
            tuple(self._evidence(routine)),
            votes.get(winner, 0),
            tuple(Rival(host.entry(h), votes.get(h, 0)) for h in others),
        )

    def _evidence(self, routine: int) -> Iterator[str]:
        pairs, grades = self._pairs, self._grades
        if self._walked[routine]:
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
