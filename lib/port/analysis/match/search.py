"""Search for pairs of routines, from the strongest kind of evidence to the weakest.

Callers are asked before contents wherever a routine has lookalikes, and can undo a pair.
"""

from collections import Counter

import numpy as np

from port.analysis.match import keys
from port.analysis.match.pairs import Pairs
from port.analysis.match.sides import Side
from port.analysis.match.tokens import Role, mix, unique_in_both
from port.core.masks import Ints, Mask
from port.core.progress import tracked

_ANCHOR = 8  # instructions
_ROUNDS = 6
_CALLED_ALIKE = 0.4  # the likeness that is enough when a matched caller leads to both
_MOST_CANDIDATES = 4


def search(donor: Side, host: Side) -> Pairs:
    pairs = Pairs(donor, host)
    _by_key(pairs, (donor.shape, host.shape), _ANCHOR)
    for _ in tracked("pairing routines", range(_ROUNDS)):
        before = pairs.partner.copy()
        _by_contents(pairs)
        _by_order(pairs, identical=True)
        _by_features(pairs)
        _by_order(pairs, identical=False)
        _overrule(pairs)
        if np.count_nonzero(before != pairs.partner) <= len(donor) // 2000:
            break
    return pairs


def _by_contents(pairs: Pairs) -> None:
    donor, host, paired = pairs.donor, pairs.host, pairs.partner >= 0
    known = keys.targets(pairs, paired), keys.operands(pairs, paired, Role.VARIABLE)
    placed = keys.joined(pairs, (donor.content, host.content), *known)
    _by_key(pairs, keys.joined(pairs, placed, keys.operands(pairs, paired, Role.FIELD)))
    _by_key(pairs, placed)
    _by_key(pairs, (donor.content, host.content), 3)
    _by_key(pairs, (donor.glance, host.glance), 3)
    _by_key(pairs, keys.joined(pairs, (donor.shape, host.shape), *known), 4)


def _by_key(pairs: Pairs, key: keys.Keys, least: int = 2) -> None:
    """Pair the free routines that have a key to themselves."""
    ours = np.flatnonzero((pairs.partner < 0) & (pairs.donor.sizes >= least))
    theirs = np.flatnonzero(pairs.back < 0)
    left, right = unique_in_both((ours, key[0][ours]), (theirs, key[1][theirs]))
    for d, h in sorted(zip(left.tolist(), right.tolist(), strict=True)):
        if pairs.open(d, h):
            pairs.join(d, h)
    _by_callers(pairs)


def _by_callers(pairs: Pairs) -> None:
    """Follow calls, branches and tables in step, until nothing new is reached."""
    while pairs.touched:
        offers = []
        for d in sorted(pairs.touched):
            if pairs.partner[d] < 0:
                ranked = sorted(pairs.votes[d].items(), key=lambda vote: -len(vote[1]))
                offers += [
                    (-len(voters), not pairs.are_same(d, h), -pairs.aligned(d, h).likeness, d, h)
                    for h, voters in ranked[:_MOST_CANDIDATES]
                    if voters and pairs.open(d, h) and _credible(pairs, d, h, len(voters))
                ]
        pairs.touched = set()
        for *_, d, h in sorted(offers):
            if pairs.open(d, h):
                pairs.join(d, h)


def _credible(pairs: Pairs, ours: int, theirs: int, voters: int) -> bool:
    lined = pairs.aligned(ours, theirs)
    if lined.likeness == 1 or (lined.likeness >= _CALLED_ALIKE and len(lined.host) >= 3):
        return True
    # It was rewritten, but its callers agree.
    return voters >= 3 and 2 * voters > sum(map(len, pairs.votes[ours].values()))


def _by_order(pairs: Pairs, *, identical: bool) -> None:
    """Routines usually keep their neighbours."""
    donor, host = pairs.donor, pairs.host
    for step in (1, -1):
        for d in np.flatnonzero(pairs.partner < 0)[::step].tolist():
            if not 0 <= d - step < len(donor):
                continue
            if pairs.partner[d] >= 0 or (beside := pairs.partner.item(d - step)) < 0:
                continue
            h = beside + step
            if not (0 <= h < len(host) and pairs.open(d, h)):
                continue
            if pairs.are_same(d, h) or (not identical and _resemble(pairs, d, h)):
                pairs.join(d, h)
                _by_callers(pairs)


def _resemble(pairs: Pairs, ours: int, theirs: int) -> bool:
    small, large = sorted((pairs.donor.sizes[ours], pairs.host.sizes[theirs]))
    return bool(small >= 4 and large <= 2 * small) and pairs.resemble(ours, theirs)


def _by_features(pairs: Pairs) -> None:
    """Pair edited routines by the fragments, data and callees that only they have."""
    leads = keys.targets(pairs, pairs.partner >= 0)
    ours, theirs = unique_in_both(
        _features(pairs.donor, pairs.partner < 0, leads[0]),
        _features(pairs.host, pairs.back < 0, leads[1]),
    )
    shared = Counter(zip(ours.tolist(), theirs.tolist(), strict=True))
    tries: Counter[int] = Counter()
    offers = []
    for (d, h), _ in shared.most_common():
        tries[d] += 1
        if tries[d] <= 2 and pairs.open(d, h) and _resemble(pairs, d, h):
            offers.append((-pairs.aligned(d, h).likeness, d, h))
    for _, d, h in sorted(offers):
        if pairs.open(d, h):
            pairs.join(d, h)
    _by_callers(pairs)


def _features(side: Side, free: Mask, leads: keys.Column) -> tuple[Ints, Ints]:
    """For each feature of each free routine: that routine, and a hash."""
    at = np.flatnonzero(free[side.routine])
    routine, tokens = side.routine[at], side.tokens
    owners, found = [], []
    for column, length in ((tokens.exact, 4), (tokens.shape, 6), (tokens.loose, 10)):
        if (count := len(at) - length + 1) > 0:
            whole = routine[:count] == routine[length - 1 :]
            owners.append(routine[:count][whole])
            found.append(mix(*(column[at[k : k + count]] for k in range(length)))[whole])
    for rows, values in (side.loaded[:2], leads):
        chosen = free[side.routine[rows]] & (values != 0)
        owners.append(side.routine[rows[chosen]])
        found.append(values[chosen])
    return np.concatenate(owners), np.concatenate(found)


def _overrule(pairs: Pairs) -> None:
    """Undo pairs that callers speak against, such as a routine and somebody's copy of it."""

    def support(d: int) -> int:
        return len(pairs.votes[d].get(int(pairs.partner[d]), ())) if pairs.partner[d] >= 0 else 0

    for d in sorted(pairs.votes):
        h, voters = max(pairs.votes[d].items(), key=lambda v: len(v[1]), default=(0, ()))
        holder = int(pairs.back[h])
        if not voters or holder == d or (d, h) in pairs.refused or pairs.crossed(d, h):
            continue
        if len(voters) <= max(support(d), support(holder) if holder >= 0 else 0):
            continue
        if pairs.resemble(d, h) and _credible(pairs, d, h, len(voters)):
            for loser in (d, holder):
                if loser >= 0 and pairs.partner[loser] >= 0:
                    pairs.part(loser)
            pairs.join(d, h)
    _by_callers(pairs)
