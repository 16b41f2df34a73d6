"""Matched instructions vote on where each table, variable and field lies in the host."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from port.analysis.match.model import AMBIGUOUS, LIKELY, MOST_RIVALS, SURE
from port.core.masks import Ints, Mask

_CLEAR_LEAD, OVERWHELMING = 4, 20  # times the votes of all rivals together
_NARROW = 0x20  # bytes between two known values, for what lies between to move with them


class Count(NamedTuple):
    host: int
    votes: int
    example: int  # a voter


class Outcome(NamedTuple):
    grade: int
    ranked: list[Count]  # the winner first
    evidence: str


class Ballots(NamedTuple):
    """One row a vote, sorted by the donor's value."""

    donor: Ints
    host: Ints
    grade: Ints
    voter: Ints  # a donor instruction
    register: Ints

    @staticmethod
    def of(*columns: Ints) -> "Ballots":
        counted = np.flatnonzero(columns[2] >= LIKELY)
        order = counted[np.argsort(columns[0][counted], kind="stable")]
        return Ballots(*(column[order].astype(np.int64) for column in columns))

    def where(self, chosen: Mask | Ints | slice) -> "Ballots":
        return Ballots(*(column[chosen] for column in self))

    def on(self, value: int) -> "Ballots":
        return self.where(slice(*self.donor.searchsorted((value, value + 1)).tolist()))

    def decide(self) -> Outcome | None:
        """The outcome of votes on one value. Sure voters outrank any number of likely ones."""
        if not len(self.donor):
            return None
        hosts, grades = self.host.tolist(), self.grade.tolist()
        best, votes = max(grades), Counter(hosts)
        weight = Counter(host for host, grade in zip(hosts, grades, strict=True) if grade == best)
        order = sorted(votes, key=lambda host: (-weight[host], -votes[host], host))
        winner, grade = order[0], AMBIGUOUS
        dissent, all_dissent = weight.total() - weight[winner], len(hosts) - votes[winner]
        if not dissent and OVERWHELMING * all_dissent <= votes[winner]:
            grade = best
        elif _CLEAR_LEAD * dissent <= weight[winner] and (best == SURE or dissent):
            grade = LIKELY
        named = order[: MOST_RIVALS + 1]
        ranked = [Count(host, votes[host], self.voter.item(hosts.index(host))) for host in named]
        return Outcome(grade, ranked, f"{votes[winner]} of {len(hosts)} matched references")

    def between(self, value: int) -> int | None:
        """Where `value` lies if close neighbours on both sides moved by one distance."""
        at = int(self.donor.searchsorted(value))
        if not 0 < at < len(self.donor) or self.donor[at] - self.donor[at - 1] > _NARROW:
            return None
        shifts = set()
        for neighbour in self.donor[at - 1 : at + 1].tolist():
            outcome = self.on(neighbour).decide()
            if outcome is None or outcome.grade < LIKELY:
                return None
            shifts.add(outcome.ranked[0].host - neighbour)
        return value + shifts.pop() if len(shifts) == 1 else None
