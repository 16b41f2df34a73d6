"""Connected components of a program, to leave out code that has nothing to do with fighters.

A field is known by its offset alone, so such code would seem to use the fields of the game's.
"""

from collections.abc import Iterable

import numpy as np

from port.analysis.cfg import graph_of
from port.analysis.results.survey import Survey
from port.analysis.results.xrefs import Kind
from port.core.masks import Ints, Mask, distinct

_SMALLEST = 500  # instructions; a smaller component may be a handler whose caller was not found
_VECTORS = 0x100  # unrelated code names these addresses through a null pointer


def unrelated_code(survey: Survey, known: Iterable[int]) -> Mask:
    """For each instruction: is it in a large component with no vector and no `known` one?"""
    labels, anchors = _components(survey), np.isin(survey.starts, list(known))
    related = np.isin(labels, labels[anchors | ~survey.inferred]) | ~anchors.any()
    return np.asarray(~related & (np.bincount(labels)[labels] >= _SMALLEST))


def _components(survey: Survey) -> Ints:
    """A number for each instruction. Code that shares a routine, table or variable shares it."""
    program, starts, refs = survey.program, survey.starts, survey.references
    stored = (refs.target >= program.base + _VECTORS) & (refs.target < program.range.end)
    variable = (refs.target >= program.ram.start) & (refs.size > 0)
    refs = refs.where(refs.proven & (stored | variable) & (refs.kind != Kind.ANCHOR))
    runs_on = graph_of(survey).runs_on
    ends = starts[~np.roll(runs_on, 1)], (starts + survey.lengths)[~runs_on]
    is_code = survey.code.take(refs.target - program.base, mode="clip")
    # A node is a run of code, or data from one address that is named to the next.
    nodes = distinct(np.concatenate([[0], *ends, refs.target[~is_code]]))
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
