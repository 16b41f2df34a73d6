"""Find rivals for routines that are paired only by their row in two tables."""

import functools
from collections import defaultdict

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
    def equal(d: int, h: int) -> float:
        ours, theirs = donor.tokens.exact[donor.span(d)], host.tokens.exact[host.span(h)]
        return 2 * len(common(ours.tolist(), theirs.tolist())) / (len(ours) + len(theirs))

    is_taken = (pairs.back >= 0) & same[pairs.back]
    for ours, theirs, linked in pairs.rows_in_step():
        left, right = np.array(ours), np.array(theirs)
        for d, h in linked:
            # The other rows on each side.
            ks = np.append(np.full(len(right), d), left), np.append(right, np.full(len(left), h))
            rows = np.stack(ks)[:, (ks[0] != d) | (ks[1] != h)]
            if same[d]:
                rivals = rows[:, pairs.are_same(*rows)].T.tolist()
            else:  # a routine with a true copy for a twin is nobody else's
                rows = rows[:, ~same[rows[0]] & ~is_taken[rows[1]]]
                rivals = []
                for other in rows[:, pairs.may_resemble(*rows)].T.tolist():
                    likeness = pairs.aligned(*other).likeness
                    liker = likeness > pairs.likeness[d]
                    if liker or (likeness >= ALIKE and equal(*other) >= equal(d, h)):
                        rivals.append(other)
                        found.outdone[d] |= equal(*other) > equal(d, h)
            found.rivalled[d] |= bool(rivals)
            found.hosts[d] += (k for _, k in rivals if k != h)
    return found
