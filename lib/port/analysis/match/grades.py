"""Grade the confidence of each pair of routines, whichever way it was found.

Trust starts at routines that are unique on both sides and fit their context, and spreads from
there, so a group of guesses cannot vouch for itself.
"""

import attrs
import numpy as np

from port.analysis.match import keys
from port.analysis.match.model import AMBIGUOUS, LIKELY, SURE, UNMATCHED
from port.analysis.match.pairs import ALIKE, Pairs
from port.analysis.match.rows import row_rivals
from port.analysis.match.tokens import Role, occurrences, unique_in_both
from port.core.masks import Ints, Mask, distinct

_PASSES = 4
_SMALL, _LARGE = 6, 24  # instructions
CLOSE = 0.85
_PAIRS_OFF, _MOSTLY_PAIRS_OFF = 0.9, 0.66  # of the routines of one shape


@attrs.frozen(eq=False)
class Grades:
    """By donor routine."""

    grade: Ints
    same: Mask  # in constants and data
    unique: Mask
    callers: Ints  # matched routines that lead to both
    against: Ints  # and that lead to only one of the two
    callees: Ints
    neighbours: Ints
    adrift: Mask
    row_rivals: dict[int, list[int]]  # other rows that fit as well, where that holds it back


class _Context:
    """The references between paired routines: one row for each source, target and outcome."""

    def __init__(self, pairs: Pairs) -> None:
        donor, host, self._count = pairs.donor, pairs.host, len(pairs.donor)
        rows = [(s, *link) for s, leads in pairs.leads.items() for link in leads.code]
        source, i, j, firm = np.array(rows, dtype=np.int64).reshape(-1, 4).T
        ours, theirs = donor.routine[i], host.routine[j]
        entries = (donor.heads[ours] == i) & (host.heads[theirs] == j)
        fits = (pairs.partner[ours] == theirs) & (entries | (pairs.twin[i] == j))
        clash = entries & (pairs.partner[ours] != theirs) & (firm == 1)
        self.fitting = self._distinct(source, ours, fits)
        self.firm = self._distinct(source, ours, fits & (firm == 1))
        exits = donor.exits[pairs.twin[donor.exits] >= 0]
        exits = exits[host.tokens.goes[pairs.twin[exits]] >= 0]
        target = donor.routine[donor.tokens.goes[exits]]
        agree = pairs.partner[target] == host.routine[host.tokens.goes[pairs.twin[exits]]]
        self.direct = self._distinct(donor.routine[exits], target, agree)  # through no table
        self.clashing = self._distinct(
            np.tile(source, 2),
            np.concatenate([ours, pairs.back[theirs]]),
            np.concatenate([clash & (pairs.partner[ours] >= 0), clash & (pairs.back[theirs] >= 0)]),
        )

    def _distinct(self, source: Ints, target: Ints, chosen: Mask) -> tuple[Ints, Ints]:
        rows = source.astype(np.int64) * self._count + target
        both = distinct(rows[chosen & (source != target)])
        return both // self._count, both % self._count

    def inward(self, rows: tuple[Ints, Ints], trusted: Mask) -> Ints:
        return np.bincount(rows[1][trusted[rows[0]]], minlength=self._count)

    def outward(self, rows: tuple[Ints, Ints], trusted: Mask) -> Ints:
        return self.inward((rows[1], rows[0]), trusted)


def grade(pairs: Pairs) -> Grades:
    donor, host, partner, likeness = pairs.donor, pairs.host, pairs.partner, pairs.likeness
    paired, context = partner >= 0, _Context(pairs)
    same = paired & pairs.are_same(slice(None), partner)
    alone = paired & (pairs.family[0] == 1) & (pairs.family[1][partner] == 1)
    # Copies that each fighter has made of one routine meet by chance; true near-twins all pair off.
    kin = np.minimum(pairs.family[0], pairs.family[1][partner])
    paired_off = occurrences(donor.shape, donor.shape[same]) / kin
    follows = paired & np.roll(paired, 1) & (partner == np.roll(partner, 1) + 1)
    neighbours = follows.astype(np.int64) + np.roll(follows, -1)
    callers, against = (context.inward(r, paired) for r in (context.fitting, context.clashing))
    callees, astray = (context.outward(r, paired) for r in (context.fitting, context.clashing))
    adrift = np.zeros(len(donor), dtype=np.bool_)
    for source, leads in pairs.leads.items():
        adrift[[routine for routine in leads.adrift if routine != source]] = True
    adrift &= callers == 0
    copied = ~same & (pairs.has_copy[0] | pairs.has_copy[1][partner])
    with_data = donor.digest(*donor.loaded[:2]) != 0
    called = np.isin(donor.tokens.starts[donor.heads], donor.rom.survey.references.target)
    # One fighter's variant of a move can be all that resembles another's. Its callers do not.
    public = (callers >= 2) | ~called

    rows = row_rivals(pairs, same)

    def by_position(rivalled: Mask, trusted: Mask) -> Mask:
        return np.asarray(rivalled & (context.inward(context.direct, trusted) == 0))

    sure, content = np.zeros(len(donor), dtype=np.bool_), (donor.content, host.content)
    plainly_unique = _unique(pairs, content) | _unique(pairs, (donor.glance, host.glance))
    for _ in range(_PASSES):
        before = np.count_nonzero(sure)
        operands = keys.operands(pairs, sure, Role.VARIABLE)
        unique = plainly_unique | _unique(
            pairs, keys.joined(pairs, content, keys.targets(pairs, sure), operands)
        )
        variables, strays = _agreeing(pairs, *operands)
        undisputed = (3 * against <= callers) & (3 * (astray + strays) <= callees + variables)
        support = callers + callees + neighbours + variables + (same & with_data)
        needed = np.where(donor.sizes >= _SMALL, 1, 2)
        seed = same & unique & (paired_off >= _PAIRS_OFF) & (support >= needed)
        weighty = (donor.sizes >= _LARGE) | (callers >= 3) & (donor.sizes >= _SMALL)
        edited = alone & ~copied & public & weighty & (likeness >= CLOSE) & (support >= 3)
        rivalled = rows.rivalled & ~(same & unique)
        edited &= ~by_position(rivalled, sure)
        sure |= (seed | edited) & undisputed & ~adrift
        while True:
            vouching = context.inward(context.firm, sure)
            clear = 3 * context.inward(context.clashing, sure) < vouching
            enough = (vouching >= 2) | (~copied & (astray + strays <= callees + variables))
            alike = (likeness >= ALIKE) & ((likeness >= CLOSE) | (vouching + callees >= 2))
            if not (new := ~sure & clear & enough & alike & ~by_position(rivalled, sure)).any():
                break
            sure |= new
        if np.count_nonzero(sure) == before:
            break

    singular = same & unique & (paired_off >= _MOSTLY_PAIRS_OFF)
    singular |= alone & ~copied & (public | (donor.sizes >= _LARGE))
    plausible = paired & (against <= callers) & ~by_position(rows.outdone, paired)
    singular &= ~adrift | alone & (donor.sizes >= 2 * _LARGE) | same & unique & with_data
    # Between two links of one program, even a short routine that is unique is no chance find.
    is_relinked = donor.sizes[same].sum() >= _PAIRS_OFF * len(donor.routine)
    weighty = (support > 0) | (donor.sizes >= _SMALL) | is_relinked
    likely = sure | plausible & singular & weighty
    beside = plausible & ~adrift & ~copied & (astray + strays <= callees + variables)
    # Near-twins that all pair off are told apart by their fields and callees.
    near = plausible & same & ~adrift & weighty & (paired_off >= _MOSTLY_PAIRS_OFF)
    fields = keys.joined(pairs, content, operands, keys.operands(pairs, sure, Role.FIELD))
    for _ in range(2 * _PASSES):
        before = np.count_nonzero(likely)
        likely |= near & _unique(pairs, keys.joined(pairs, fields, keys.targets(pairs, likely)))
        likely |= plausible & (context.inward(context.fitting, likely) > 0)
        likely = _along(likely, follows, beside & (same | alone | (neighbours == 2)))
        if np.count_nonzero(likely) == before:
            break
    grades = np.select([sure, likely, paired], [SURE, LIKELY, AMBIGUOUS], UNMATCHED)
    held = np.flatnonzero(by_position(rivalled, sure) & ~sure).tolist()
    rivals = {d: rows.hosts[d] for d in held}
    return Grades(grades, same, unique, callers, against, callees, neighbours, adrift, rivals)


def _unique(pairs: Pairs, key: keys.Keys) -> Mask:
    """Which pairs share a key that no other routine has."""
    ours, theirs = unique_in_both(*((np.arange(len(each)), each) for each in key))
    found = np.zeros(len(pairs.donor), dtype=np.bool_)
    found[ours] = pairs.partner[ours] == theirs
    return found


def _agreeing(pairs: Pairs, *variables: keys.Column) -> tuple[Ints, Ints]:
    """How many of each pair's variables agree with what is settled, and how many do not."""
    ours, theirs = (np.zeros(len(side.routine), np.int64) for side in (pairs.donor, pairs.host))
    for names, column in zip((ours, theirs), variables, strict=True):
        np.add.at(names, *column)
    rows = distinct(variables[0][0])
    rows = rows[(pairs.twin[rows] >= 0) & pairs.firm[rows]]
    ours, theirs = ours[rows], theirs[pairs.twin[rows]]
    agree, differ = (
        np.bincount(pairs.donor.routine[rows[chosen]], minlength=len(pairs.donor))
        for chosen in ((ours == theirs) & (ours != 0), ours != theirs)
    )
    return agree, differ


def _along(trusted: Mask, follows: Mask, able: Mask) -> Mask:
    """Spread trust both ways along routines that lie in the same order in both programs."""
    usable = trusted | able
    stretch = np.cumsum(~(follows & usable & np.roll(usable, 1)))
    return np.asarray(trusted | able & np.isin(stretch, stretch[trusted]))
