"""Find end and base pointers: addresses on one side of an edge that serve the other."""

from collections.abc import Mapping

import numpy as np

from port.analysis.results.rules import Rule
from port.analysis.results.survey import Survey
from port.analysis.results.xrefs import TAKES_ADDRESS, Form, Kind, Xrefs
from port.core import masks
from port.core.masks import Ints, Mask
from port.relocate.rebase.address_map import Moves

REACH = 0x8000  # a base may lie this far from what it serves
BIAS = 8  # or this far, where there is anything else that it could mean


def homes(survey: Survey, refs: Xrefs) -> dict[int, int]:
    """Bases that lie outside the program, and an address in it that each moves with."""
    whole = survey.program.range
    based = (refs.rule == Rule.GLOBAL_BASE) & masks.inside(refs.target, [whole])
    found = {
        base: int(refs.target[based & (refs.origin == base)].min())
        for base in np.unique(refs.origin[based]).tolist()
        if base not in whole
    }
    if not survey.program.has_vectors:  # on a board, hardware may start where the program ends
        found[whole.end] = whole.end - 1
    return found


def at_home(addresses: Ints, homes: Mapping[int, int]) -> Ints:
    """The address that each moves with."""
    moved = addresses.copy()
    for base, home in homes.items():
        moved[addresses == base] = home
    return moved


def across_edges(survey: Survey, refs: Xrefs, moves: Moves) -> Ints:
    """For each reference, an address across an edge that it may belong with, or -1."""
    whole, other = survey.program.range, np.full(len(refs), -1)
    takes = np.flatnonzero(np.isin(refs.kind, TAKES_ADDRESS) & refs.proven)
    takers = refs.where(takes)
    seams = moves.seams()
    if whole.start in seams:
        lowest = max(whole.start - REACH, REACH)
        other[takes[_beyond(survey, takers, lowest, whole.start)]] = whole.start
    order = np.argsort(takers.target, kind="stable")
    targets = takers.target[order]
    for seam in (
        s for s in seams if whole.start < s < whole.end and not survey.code[s - whole.start]
    ):
        rows = takes[order[slice(*targets.searchsorted([seam - BIAS, seam + 1]))]]
        if len(near := refs.where(rows)):
            other[rows[_ends(survey, near, moves, seam)]] = seam - 1
            other[rows[_biased(survey, near, seam)]] = seam
    if whole.end in seams:
        past = _beyond(survey, takers, whole.end, whole.end + REACH + 1)
        other[takes[past | (takers.target == whole.end)]] = whole.end - 1
    loads = np.flatnonzero(
        (takers.kind != Kind.POINTER) & np.isin(takers.source, survey.displaced[:, 0])
    )
    by_source = dict(zip(takers.source[loads].tolist(), takes[loads].tolist(), strict=True))
    used = survey.displaced[np.isin(survey.displaced[:, 0], list(by_source))]
    loaded, reached = np.array([by_source[at] for at in used[:, 0].tolist()], np.int64), used[:, 1]
    parted = moves.shift(reached) != moves.shift(refs.target[loaded])
    parted &= masks.inside(reached, [whole]) & (other[loaded] < 0)
    other[loaded[parted]] = reached[parted]
    return other


def _beyond(survey: Survey, refs: Xrefs, start: int, end: int) -> Mask:
    """Beyond a bare image there is nothing else that an address could mean."""
    bare = not survey.program.has_vectors
    return np.asarray(
        (refs.form == Form.LONG) & (refs.target >= start) & (refs.target < end) & bare
    )


def _ends(survey: Survey, refs: Xrefs, moves: Moves, seam: int) -> Mask:
    """Addresses of the seam that may be meant as the end of what comes before it."""
    named: Mask = (refs.target == seam) & (refs.size == 0)
    if not named.any():
        return named
    before = moves.block(np.array([seam - 1]))[0]
    namers = survey.proven.into(seam, seam + 1)
    if before >= 0 and (moves.block(namers.operand) == before).all():
        return named  # only that block knows it
    # A routine that walks to an end has the address of the last thing before it, too.
    last = survey.proven.last_target(seam - 1)
    if last < survey.program.base or survey.code[last - survey.program.base]:
        return np.zeros_like(named)
    namers = survey.proven.into(last, last + 1)
    users = namers.source[namers.kind != Kind.POINTER]
    ours, theirs = (survey.functions.searchsorted(at, side="right") for at in (refs.source, users))
    return np.asarray(named & (refs.kind != Kind.POINTER) & np.isin(ours, theirs))


def _biased(survey: Survey, refs: Xrefs, seam: int) -> Mask:
    """A table's base inside the code before it."""
    base = survey.program.base
    near: Mask = (refs.target < seam) & (refs.target >= max(seam - BIAS, base))
    near[near] = [
        survey.code[target - base] and target not in survey.functions
        for target in refs.target[near].tolist()
    ]
    return near
