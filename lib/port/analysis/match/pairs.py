"""The pairing of routines, and the votes that each pair casts for its callees."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from port.analysis.match.align import Alignment, align, common
from port.analysis.match.sides import Side
from port.analysis.match.tokens import occurrences
from port.core.masks import Ints, Mask

Shares = NDArray[np.float64]

ALIKE = 0.6
_IN_STEP = 0.75  # the share of two tables' rows that must agree
_DEEPEST = 2  # tables that lead to tables


class Lead(NamedTuple):
    """Two places that matched instructions, or the rows of their tables, lead to."""

    donor: int
    host: int
    firm: bool


class Leads(NamedTuple):
    code: list[Lead]  # of instructions
    data: list[Lead]  # of addresses
    adrift: list[int]  # donor routines in rows that have no counterpart


class Pairing:
    """Which routines and instructions correspond. -1 stands for none."""

    def __init__(
        self, donor: Side, host: Side, partner: Ints, likeness: Shares, twin: Ints
    ) -> None:
        self.donor, self.host = donor, host
        self.partner, self.likeness = partner, likeness  # by donor routine
        self.twin = twin  # by donor instruction
        # Is there a routine in the other program with the same constants and data?
        self.has_copy = (
            np.isin(donor.content, host.content) | np.isin(donor.glance, host.glance),
            np.isin(host.content, donor.content) | np.isin(host.glance, donor.glance),
        )

    def are_same(self, ours: Any, theirs: Any) -> Any:
        """In constants and data. For one pair of routines, or for arrays of them."""
        donor, host = self.donor, self.host
        return (donor.content[ours] == host.content[theirs]) | (
            donor.glance[ours] == host.glance[theirs]
        )

    def crossed(self, ours: int, theirs: int) -> bool:
        """They differ, and each has a true copy elsewhere: they are near-twins."""
        have_copies = self.has_copy[0][ours] and self.has_copy[1][theirs]
        return bool(have_copies) and not self.are_same(ours, theirs)


class Pairs(Pairing):
    """A pairing while it is being searched for."""

    def __init__(self, donor: Side, host: Side) -> None:
        twin: NDArray[Any] = np.full(len(donor.tokens), -1, np.int32)
        super().__init__(donor, host, np.full(len(donor), -1), np.zeros(len(donor)), twin)
        self.back = np.full(len(host), -1)
        self.firm = np.zeros(len(donor.tokens), dtype=np.bool_)
        self.leads: dict[int, Leads] = {}  # by donor routine
        # votes[donor routine][host routine]: the donor routines whose references say so
        self.votes: dict[int, dict[int, set[int]]] = defaultdict(lambda: defaultdict(set))
        self.touched: set[int] = set()  # routines with votes that have not been looked at
        self.refused: set[tuple[int, int]] = set()

        # How many routines of its own program have its shape.
        self.family = occurrences(donor.shape, donor.shape), occurrences(host.shape, host.shape)
        self._alignments: dict[tuple[int, int], Alignment] = {}
        self._bags = donor.bags(), host.bags()
        self._rows: dict[tuple[int, int], Leads] = {}
        # By donor routine: instructions that lead to other code, and where to; or name a table.
        self._exits: dict[int, list[tuple[int, int]]] = defaultdict(list)
        ends = donor.routine[donor.exits], donor.exits, donor.tokens.goes[donor.exits]
        for routine, i, to in zip(*(each.tolist() for each in ends), strict=True):
            self._exits[routine].append((i, to))
        for i in sorted(donor.tables):
            self._exits[donor.routine.item(i)].append((i, -1))
        self._by_id = _tables_of_strangers(donor, host)

    def aligned(self, ours: int, theirs: int) -> Alignment:
        if (ours, theirs) not in self._alignments:
            self._alignments[ours, theirs] = align(self.donor, self.host, ours, theirs)
        return self._alignments[ours, theirs]

    def may_resemble(self, ours: int | Ints, theirs: int | Ints) -> Mask:
        """Have they enough instructions in common, in any order? That is quicker to tell."""
        shared = np.minimum(self._bags[0][ours], self._bags[1][theirs]).sum(-1)
        return np.asarray(2 * shared >= ALIKE * (self.donor.sizes[ours] + self.host.sizes[theirs]))

    def resemble(self, ours: int, theirs: int) -> bool:
        return (
            bool(self.may_resemble(ours, theirs)) and self.aligned(ours, theirs).likeness >= ALIKE
        )

    def open(self, ours: int, theirs: int) -> bool:
        free = self.partner[ours] < 0 and self.back[theirs] < 0
        return bool(free) and (ours, theirs) not in self.refused and not self.crossed(ours, theirs)

    def join(self, ours: int, theirs: int) -> None:
        donor, host, lined = self.donor, self.host, self.aligned(ours, theirs)
        self.partner[ours], self.back[theirs] = theirs, ours
        self.likeness[ours] = lined.likeness
        self.twin[lined.donor], self.firm[lined.donor] = lined.host, lined.firm
        leads = self.leads[ours] = Leads([], [], [])
        twin, firm, goes = self.twin.data, self.firm.data, host.tokens.goes.data
        for i, to in self._exits.get(ours, ()):
            if (j := twin[i]) >= 0 and to >= 0 and goes[j] >= 0:
                leads.code.append(Lead(to, goes[j], bool(firm[i])))
            elif to < 0 and j in host.tables:
                rows = self._table(donor.tables[i], host.tables[j], _DEEPEST)
                leads.code.extend(rows.code)
                leads.data.extend(rows.data)
                leads.adrift.extend(rows.adrift)
        our_routines, their_routines = donor.routine.data, host.routine.data
        for i, j, _ in leads.code:
            if (target := our_routines[i]) != ours:
                self.votes[target][their_routines[j]].add(ours)
                self.touched.add(target)

    def part(self, ours: int) -> None:
        """Undo a pair for good."""
        theirs = int(self.partner[ours])
        self.refused.add((ours, theirs))
        self.partner[ours] = self.back[theirs] = -1
        self.twin[self.donor.span(ours)] = -1
        self.touched.add(ours)
        for link in self.leads.pop(ours).code:
            target = self.donor.routine.item(link.donor)
            self.votes[target][self.host.routine.item(link.host)].discard(ours)

    def rows_in_step(self) -> Iterator[tuple[list[int], list[int], list[tuple[int, int]]]]:
        """For two tables that were followed: each one's routines, and the pairs in one row."""
        for (ours, theirs), rows in self._rows.items():
            left, right = _routines_of(self.donor, ours), _routines_of(self.host, theirs)
            linked = {
                (d, h)
                for link in rows.code
                if (d := left.get(link.donor, -1)) >= 0
                and self.partner[d] == (h := right.get(link.host, -2))
            }
            if linked:
                yield list(left.values()), list(right.values()), sorted(linked)

    def _table(self, ours: int, theirs: int, depth: int) -> Leads:
        if (ours, theirs) not in self._rows:
            rows = self._rows[ours, theirs] = Leads([], [], [])
            left, right = self.donor.data.rows(ours), self.host.data.rows(theirs)
            strangers = ours in self._by_id[0] or theirs in self._by_id[1]
            steps = {} if strangers else self._steps(left, right)
            for k, target in enumerate(left):
                i = self.donor.tokens.at(target)
                if k not in steps:
                    if i >= 0 and (strangers or not self._has_other_row(i, theirs)):
                        rows.adrift.append(self.donor.routine.item(i))
                    continue
                other, firm = right[steps[k][0]], steps[k][1]
                if firm is None:
                    continue
                if i >= 0 and (j := self.host.tokens.at(other)) >= 0:
                    rows.code.append(Lead(i, j, firm))
                elif i < 0:
                    rows.data.append(Lead(target, other, firm))
                    if depth > 1 and firm:
                        inner = self._table(target, other, depth - 1)
                        rows.code.extend(inner.code)
                        rows.adrift.extend(inner.adrift)
        return self._rows[ours, theirs]

    def _has_other_row(self, instruction: int, table: int) -> bool:
        """Is its routine like no other, and in the host's table under another number?"""
        ours = self.donor.routine.item(instruction)
        others = _routines_of(self.host, table).values() if self.family[0][ours] == 1 else ()
        return any(self.are_same(ours, theirs) for theirs in others)

    def _steps(self, left: list[int], right: list[int]) -> dict[int, tuple[int, bool | None]]:
        """Each row's counterpart, and whether that is firm; None if it is no evidence at all.

        The same number can mean different fighters, so position alone pairs nothing.
        """
        if not left or not right:
            return {}
        ours = [self._row(0, target) for target in left]
        theirs = [self._row(1, target) for target in right]
        agree = [a.token == b.token or self._akin(a, b) for a, b in zip(ours, theirs, strict=False)]
        if len(left) == len(right) and sum(agree) >= _IN_STEP * len(left):
            varied = len({row.token for row, fits in zip(ours, agree, strict=True) if fits}) > 1
            return {k: (k, fits and (varied or ours[k].telling)) for k, fits in enumerate(agree)}
        steps: dict[int, tuple[int, bool | None]] = {}
        for k, fits in enumerate(agree):
            if not fits:
                break
            steps[k] = k, None
        steps |= {k: (k, False) for k in steps if ours[k].telling and theirs[k].telling}
        matched = dict(common([row.token for row in ours], [row.token for row in theirs]))
        telling = {k for k, m in matched.items() if ours[k].telling and theirs[m].telling}
        for k, m in matched.items():
            # A name vouches for the pointer after it. Any other row needs one on either side.
            before, after = (matched.get(k + s) == m + s and k + s in telling for s in (-1, 1))
            if k in telling or (before and (after or ours[k - 1].routine < 0)):
                steps[k] = m, True
            if k in telling and ours[k].routine < 0 and k + 1 < len(ours) and m + 1 < len(theirs):
                steps[k + 1] = m + 1, False  # until the next turn finds it unchanged
        return steps

    def _row(self, which: int, target: int) -> "_Row":
        side = self.host if which else self.donor
        if (i := side.tokens.at(target)) < 0:
            return _Row(side.data.fingerprints(target)[0], -1, side.data.text(target) is not None)
        routine = side.routine.item(i)
        if i != side.bounds[routine]:
            return _Row(side.tokens.exact.item(i), -1, False)
        return _Row(side.exact.item(routine), routine, self.family[which].item(routine) == 1)

    def _akin(self, ours: "_Row", theirs: "_Row") -> bool:
        if not (ours.telling and theirs.telling and min(ours.routine, theirs.routine) >= 0):
            return False
        return self.resemble(ours.routine, theirs.routine)


class _Row(NamedTuple):
    token: int
    routine: int  # that starts where the row leads, or -1
    telling: bool  # a string, or a routine like no other in its program


def _routines_of(side: Side, table: int) -> dict[int, int]:
    """Those that start where the table's rows lead, by their first instruction."""
    starts = (i for i in map(side.tokens.at, side.data.rows(table)) if i >= 0)
    return {i: side.routine.item(i) for i in starts if side.bounds[side.routine[i]] == i}


def _tables_of_strangers(donor: Side, host: Side) -> tuple[set[int], set[int]]:
    """Declared id tables, unless both games give the same ids to the same fighters."""
    ours, theirs = donor.rom.game, host.rom.game
    if not ours or not theirs or ours.fighters.items() <= theirs.fighters.items():
        return set(), set()
    return {t.address for t in ours.tables}, {t.address for t in theirs.tables}
