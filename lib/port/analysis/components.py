"""Connected components of a program, to leave out code that has nothing to do with fighters.

A field is known by its offset alone, so such code would seem to use the fields of the game's.
"""

from collections.abc import Iterator

import numpy as np

from port.analysis.cfg import Graph
from port.analysis.record_walk.tables import rows
from port.analysis.results.survey import Kind, Survey
from port.analysis.rom import Rom
from port.core.masks import Ints, Mask
from port.fighters.discovery.flow import Follower
from port.fighters.discovery.run import discover_tables, with_discovered

_SMALLEST = 500  # instructions; a smaller component may be a handler whose caller was not found
_VECTORS = 0x100  # unrelated code names these addresses through a null pointer


def follower_of(rom: Rom) -> Follower:
    """One that sees no access to a field or variable in unrelated code."""
    wide = with_discovered(rom)
    return wide.once("follower", lambda: Follower(Graph(rom.survey), _unrelated(wide)))


def _unrelated(rom: Rom) -> Mask:
    """For each instruction: is it in a large component with no vector, id table or fighter?"""
    survey = rom.survey
    labels, anchors = _components(survey), np.isin(survey.starts, list(_anchors(rom)))
    related = np.isin(labels, labels[anchors | ~survey.inferred]) | ~anchors.any()
    return np.asarray(~related & (np.bincount(labels)[labels] >= _SMALLEST))


def _anchors(rom: Rom) -> Iterator[int]:
    yield from (reader.address for table in discover_tables(rom) for reader in table.readers)
    if game := rom.game:
        refs = rom.survey.references
        yield from refs.source[np.isin(refs.target, [t.address for t in game.tables])].tolist()
        for table in (table for table in game.tables if table.kind.startswith("code")):
            yield from filter(None, (row.target for row in rows(rom.program, game, table)))


def _components(survey: Survey) -> Ints:
    """A number for each instruction. Code that shares a routine, table or variable shares it."""
    program, starts, refs = survey.program, survey.starts, survey.references
    stored = (refs.target >= program.base + _VECTORS) & (refs.target < program.range.end)
    variable = (refs.target >= program.ram.start) & (refs.size > 0)
    refs = refs.where(refs.proven & (stored | variable) & (refs.kind != Kind.ANCHOR))
    runs_on = Graph(survey).runs_on
    ends = starts[~np.roll(runs_on, 1)], (starts + survey.lengths)[~runs_on]
    is_code = survey.code.take(refs.target - program.base, mode="clip")
    # A node is a run of code, or data from one address that is named to the next.
    nodes = np.unique(np.concatenate([[0], *ends, refs.target[~is_code]]))
    one, other, own = (
        nodes.searchsorted(at, "right") - 1 for at in (refs.source, refs.target, starts)
    )
    labels = np.arange(len(nodes))
    while (differ := labels[one] != labels[other]).any():
        one, other = labels[one[differ]], labels[other[differ]]
        np.minimum.at(labels, np.maximum(one, other), np.minimum(one, other))
        while ((onward := labels[labels]) != labels).any():
            labels = onward
    return np.asarray(labels[own])
