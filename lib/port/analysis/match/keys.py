"""Hash routines together with the matched routines and variables that they refer to."""

import numpy as np

from port.analysis.match.pairs import Pairing, Pairs
from port.analysis.match.sides import Side
from port.analysis.match.tokens import Role, find
from port.core.masks import Ints, Mask

Keys = tuple[Ints, Ints]  # the donor's and the host's


def operand_pairs(pairs: Pairing, twin: Ints, role: Role) -> tuple[Ints, Ints, Ints, Ints]:
    """Of matched operands in this role: the slot, the donor's instruction and both values."""
    ours, theirs = pairs.donor.tokens, pairs.host.tokens
    slot, i = np.nonzero((ours.role == role) & (twin >= 0))
    both = theirs.role[slot, twin[i]] == role
    slot, i = slot[both], i[both]
    return slot, i, ours.value[slot, i], theirs.value[slot, twin[i]]


def majority(ours: Ints, theirs: Ints) -> tuple[Ints, Ints]:
    """Each of the donor's values, sorted, and the host's that it is most often paired with."""
    both, counts = np.unique(ours << 32 | theirs & 0xFFFFFFFF, return_counts=True)
    both = both[np.lexsort((-counts, both >> 32))]
    values, first = np.unique(both >> 32, return_index=True)
    return values, both[first].astype(np.int32).astype(np.int64)


def targets(pairs: Pairs, trusted: Mask) -> Keys:
    """By instruction: the routine that it leads to, in the host's numbering; 0 if unknown."""
    donor, host = pairs.donor, pairs.host
    ours = np.where(trusted, pairs.partner + 1, 0)
    theirs = np.zeros(len(host), dtype=np.int64)
    theirs[pairs.partner[trusted]] = pairs.partner[trusted] + 1
    return (
        np.where(donor.leaves, ours[donor.routine[donor.tokens.goes]], 0),
        np.where(host.leaves, theirs[host.routine[host.tokens.goes]], 0),
    )


def operands(pairs: Pairs, trusted: Mask, role: Role) -> Keys:
    """By instruction: its operands in this role, as the host has them; 0 if unknown."""
    twin = np.where(trusted[pairs.donor.routine] & pairs.firm, pairs.twin, -1)
    ours, theirs = majority(*operand_pairs(pairs, twin, role)[2:])
    image = np.unique(theirs)
    return _renamed(pairs.donor, role, ours, theirs), _renamed(pairs.host, role, image, image)


def _renamed(side: Side, role: Role, old: Ints, new: Ints) -> Ints:
    chosen = side.tokens.role == role
    names = np.zeros(chosen.shape, dtype=np.int64)
    names[chosen] = np.append(2 * new + 1, 0)[find(old, side.tokens.value[chosen])]
    return np.asarray(names[0] + (names[1] << 26))


def digests(pairs: Pairs, *columns: Keys, free: bool = False) -> Keys:
    """With `free`, only of the routines that have no partner yet."""
    ours, theirs = zip(*columns, strict=True)
    only = (pairs.partner < 0, pairs.back < 0) if free else (None, None)
    return pairs.donor.digest(*ours, only=only[0]), pairs.host.digest(*theirs, only=only[1])
