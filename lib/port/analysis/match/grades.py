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
from port.analysis.match.tokens import Role, occurrences
from port.core.masks import Ints, Mask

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
        exits = np.flatnonzero(donor.leaves & (pairs.twin >= 0))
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
        rows = source * self._count + target
        both = np.unique(rows[chosen & (source != target)])
        return both // self._count, both % self._count

    def inward(self, rows: tuple[Ints, Ints], trusted: Mask) -> Ints:
        return np.bincount(rows[1][trusted[rows[0]]], minlength=self._count)

    def outward(self, rows: tuple[Ints, Ints], trusted: Mask) -> Ints:
        return self.inward((rows[1], rows[0]), trusted)


def grade(pairs: Pairs) -> Grades:
    donor, host, partner, likeness = pairs.donor, pairs.host, pairs.partner, pairs.likeness
    paired, context = partner >= 0, _Context(pairs)
    same = (donor.content == host.content[partner]) | (donor.glance == host.glance[partner])
    same &= paired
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
    with_data = np.add.reduceat(donor.loaded != 0, donor.heads) > 0
    called = np.isin(donor.tokens.starts[donor.heads], donor.rom.survey.references.target)
    # One fighter's variant of a move can be all that resembles another's. Its callers do not.
    public = (callers >= 2) | ~called

    rows = row_rivals(pairs, same)

    def by_position(rivalled: Mask, trusted: Mask) -> Mask:
        return np.asarray(rivalled & (context.inward(context.direct, trusted) == 0))

    sure = np.zeros(len(donor), dtype=np.bool_)
    for _ in range(_PASSES):
        before = np.count_nonzero(sure)
        unique, variables, strays = _by_operands(pairs, sure)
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

    distinct = same & unique & (paired_off >= _MOSTLY_PAIRS_OFF)
    distinct |= alone & ~copied & (public | (donor.sizes >= _LARGE))
    plausible = paired & (against <= callers) & ~by_position(rows.outdone, paired)
    distinct &= ~adrift | alone & (donor.sizes >= 2 * _LARGE)
    likely = sure | plausible & distinct & ((support > 0) | (donor.sizes >= _SMALL))
    beside = plausible & ~adrift & ~copied & (astray + strays <= callees + variables)
    for _ in range(2 * _PASSES):
        before = np.count_nonzero(likely)
        likely |= plausible & (context.inward(context.fitting, likely) > 0)
        likely = _along(likely, follows, beside & (same | alone | (neighbours == 2)))
        if np.count_nonzero(likely) == before:
            break
    grades = np.select([sure, likely, paired], [SURE, LIKELY, AMBIGUOUS], UNMATCHED)
    held = np.flatnonzero(by_position(rivalled, sure) & ~sure).tolist()
    rivals = {d: rows.hosts[d] for d in held}
    return Grades(grades, same, unique, callers, against, callees, neighbours, adrift, rivals)


def _by_operands(pairs: Pairs, sure: Mask) -> tuple[Mask, Ints, Ints]:
    """Which pairs share a key that no other routine has, counting what `sure` pairs settle.

    Also how many of each pair's variables agree with those, and how many do not.
    """
    donor, host, partner = pairs.donor, pairs.host, pairs.partner
    exact, loaded = (donor.tokens.exact, host.tokens.exact), (donor.loaded, host.loaded)
    leads, variables = keys.targets(pairs, sure), keys.operands(pairs, sure, Role.VARIABLE)
    unique = np.zeros(len(donor), dtype=np.bool_)
    for ours, theirs in (
        (donor.content, host.content),
        (donor.glance, host.glance),
        keys.digests(pairs, exact, loaded, leads, variables),
    ):
        once = (occurrences(ours, ours) == 1) & (occurrences(ours, theirs) == 1)
        unique |= once & (partner >= 0) & (ours == theirs[partner])
    ours, theirs = variables[0], variables[1][pairs.twin]
    known = (pairs.twin >= 0) & pairs.firm & ((ours != 0) | (theirs != 0))
    agree, differ = (
        np.bincount(donor.routine[known & chosen], minlength=len(donor))
        for chosen in (ours == theirs, ours != theirs)
    )
    return unique, agree, differ


def _along(trusted: Mask, follows: Mask, able: Mask) -> Mask:
    """Spread trust both ways along routines that lie in the same order in both programs."""
    spread, joined, can = trusted.tolist(), follows.tolist(), able.tolist()
    for k in range(1, len(spread)):
        spread[k] |= spread[k - 1] and joined[k] and can[k]
    for k in range(len(spread) - 2, -1, -1):
        spread[k] |= spread[k + 1] and joined[k + 1] and can[k]
    return np.array(spread, dtype=np.bool_)
