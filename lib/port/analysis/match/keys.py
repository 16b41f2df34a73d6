"""Hash routines together with the matched routines and variables that they refer to."""

import numpy as np

from port.analysis.match.pairs import Pairing, Pairs
from port.analysis.match.sides import Side
from port.analysis.match.tokens import Role, find, mix
from port.core.masks import Ints, Mask

_MANY_FIELDS = 8
Keys = tuple[Ints, Ints]  # the donor's and the host's
Column = tuple[Ints, Ints]  # some instructions, and a value for each


def operand_pairs(pairs: Pairing, twin: Ints, role: Role) -> tuple[Ints, Ints, Ints, Ints]:
    """Of matched operands in this role: the slot, the donor's instruction and both values."""
    ours, theirs = pairs.donor.tokens, pairs.host.tokens
    slot, i = ours.operands[role]
    both = (twin[i] >= 0) & (theirs.role[slot, twin[i]] == role)
    slot, i = slot[both], i[both]
    values = ours.value[slot, i], theirs.value[slot, twin[i]]
    return slot, i, values[0].astype(np.int64), values[1].astype(np.int64)


def majority(ours: Ints, theirs: Ints) -> tuple[Ints, Ints]:
    """Each of the donor's values, sorted, and the host's that it is most often paired with."""
    both, counts = np.unique(ours << 32 | theirs & 0xFFFFFFFF, return_counts=True)
    both = both[np.lexsort((-counts, both >> 32))]
    values, first = np.unique(both >> 32, return_index=True)
    return values, both[first].astype(np.int32).astype(np.int64)


def targets(pairs: Pairs, trusted: Mask) -> tuple[Column, Column]:
    """The routines that instructions lead to, in the host's numbering; 0 if unknown."""
    theirs = np.zeros(len(pairs.host), dtype=np.int64)
    theirs[pairs.partner[trusted]] = pairs.partner[trusted] + 1
    names = (pairs.donor, np.where(trusted, pairs.partner + 1, 0)), (pairs.host, theirs)
    left, right = ((s.exits, own[s.routine[s.tokens.goes[s.exits]]]) for s, own in names)
    return left, right


def operands(pairs: Pairs, trusted: Mask, role: Role) -> tuple[Column, Column]:
    """The operands in this role, as the host has them; 0 if unknown.

    If no field is seen to move, the others are taken to stay too.
    """
    _, i, ours, theirs = operand_pairs(pairs, pairs.twin, role)
    counted = trusted[pairs.donor.routine[i]] & pairs.firm[i]
    ours, theirs = majority(ours[counted], theirs[counted])
    stay = role == Role.FIELD and len(ours) >= _MANY_FIELDS and np.array_equal(ours, theirs)

    def renamed(side: Side, old: Ints, new: Ints) -> Column:
        slot, rows = side.tokens.operands[role]
        values = side.tokens.value[slot, rows].astype(np.int64)
        names = 2 * values + 1 if stay else np.append(2 * new + 1, 0)[find(old, values)]
        return rows, names << 26 * slot

    return renamed(pairs.donor, ours, theirs), renamed(pairs.host, *[np.unique(theirs)] * 2)


def joined(pairs: Pairs, keys: Keys, *columns: tuple[Column, Column]) -> Keys:
    """By routine: its key, hashed with what its instructions have in each column."""
    ours = (pairs.donor.digest(*column) for column, _ in columns)
    theirs = (pairs.host.digest(*column) for _, column in columns)
    return mix(keys[0], *ours), mix(keys[1], *theirs)
