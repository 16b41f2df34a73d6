"""Find rivals for routines that are paired only by their row in two tables."""

import functools
from collections import Counter, defaultdict

import attrs
import numpy as np

from port.analysis.match.align import common
from port.analysis.match.pairs import ALIKE, Pairs
from port.core.masks import Mask


@attrs.frozen(eq=False)
class RowRivals:
    """By donor routine."""

    rivalled: Mask  # another row is as like, on either side
    outdone: Mask  # and more of its instructions are equal, constants and all
    hosts: dict[int, list[int]]  # the host's routines among those rows


def row_rivals(pairs: Pairs, same: Mask) -> RowRivals:
    """`same` marks the pairs that are equal in constants and data."""
    donor, host = pairs.donor, pairs.host
    found = RowRivals(np.zeros_like(same), np.zeros_like(same), defaultdict(list))

    @functools.cache
    def bag(which: int, routine: int) -> Counter[int]:
        side = host if which else donor
        return Counter(side.tokens.loose[side.span(routine)].tolist())

    def equal(d: int, h: int) -> float:
        ours, theirs = donor.tokens.exact[donor.span(d)], host.tokens.exact[host.span(h)]
        return 2 * len(common(ours.tolist(), theirs.tolist())) / (len(ours) + len(theirs))

    def may_resemble(d: int, h: int) -> bool:
        sizes = donor.sizes.item(d), host.sizes.item(h)
        least = ALIKE * sum(sizes) / 2
        return min(sizes) >= least and (bag(0, d) & bag(1, h)).total() >= least

    for ours, theirs, linked in pairs.rows_in_step():
        # A routine with a true copy for a twin is nobody else's.
        free_ours = [d for d in ours if not same[d]]
        free_theirs = [h for h in theirs if pairs.back[h] < 0 or not same[pairs.back[h]]]
        for d, h in linked:
            left, right = (ours, theirs) if same[d] else (free_ours, free_theirs)
            others = [(d, k) for k in right if k != h] + [(k, h) for k in left if k != d]
            if same[d]:
                rivals = [other for other in others if pairs.same(*other)]
            else:
                own, rivals = equal(d, h), []
                for other in (other for other in others if may_resemble(*other)):
                    likeness, share = pairs.aligned(*other).likeness, equal(*other)
                    liker = likeness > pairs.likeness[d]
                    if liker or (likeness >= ALIKE and share >= own):
                        rivals.append(other)
                        found.outdone[d] |= share > own
            found.rivalled[d] |= bool(rivals)
            found.hosts[d] += (k for _, k in rivals if k != h)
    return found
