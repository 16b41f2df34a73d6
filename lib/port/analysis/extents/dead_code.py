"""Dead code and data: how much goes out of use when nothing leads to an address any more."""

import numpy as np

from port.analysis.cfg import graph_of
from port.analysis.extents.boundaries import Boundaries, Boundary, Trust
from port.analysis.results.survey import Survey
from port.analysis.results.xrefs import Kind
from port.core.ranges import Range


def left_dead(survey: Survey, start: int, size: int) -> Range | None:
    """The routine at `start`, or at most `size` bytes of data, as far as nothing else enters."""
    refs, program = survey.references, survey.program
    if not survey.code[start - program.base]:
        following = Boundaries(survey).first(Boundary.REFERENCED, Trust.GUESSED, start + 1)
        return Range(start, min(following.address, start + size))
    index = int(survey.starts.searchsorted(start))
    if graph_of(survey).runs_into(start) is not None:
        return None
    end = _routine_end(survey, index, start)
    outside = (refs.source < start) | (refs.source >= end)
    entered = outside & (refs.target > start) & (refs.kind != Kind.ANCHOR)
    return Range(start, int(refs.target[entered].min(initial=end)))


def _routine_end(survey: Survey, index: int, start: int) -> int:
    """Where execution stops, and nothing before branches further."""
    refs = survey.references
    onward = refs.where(np.isin(refs.kind, (Kind.JUMP, Kind.BRANCH)) & (refs.source >= start))
    for at in range(index, len(survey.starts) - 1):
        end, following = (
            survey.starts.item(at) + survey.lengths.item(at),
            survey.starts.item(at + 1),
        )
        if graph_of(survey).onward[at]:
            continue
        if following in survey.functions or following not in onward.target[onward.source < end]:
            return end
    return survey.starts.item(-1) + survey.lengths.item(-1)
