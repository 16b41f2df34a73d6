"""Check a range against the survey: what its edges cut in two, and its bytes by kind."""

import numpy as np

from port.analysis.results.survey import Survey
from port.core import masks
from port.core.ranges import Range


def cut_by(survey: Survey, address: int) -> tuple[str, Range] | None:
    """The instruction or jump table that an edge at `address` would cut in two."""
    before = int(np.searchsorted(survey.starts, address)) - 1
    if before >= 0 and address < (end := int(survey.starts[before] + survey.lengths[before])):
        return "instruction", Range(int(survey.starts[before]), end)
    for jumps in survey.jump_tables:
        if jumps.table < address < jumps.range.end:
            return "jump table", jumps.range
    return None


def byte_counts(survey: Survey, within: Range) -> tuple[int, int, int]:
    """How many bytes of a range are code, data and unknown."""
    window = masks.from_ranges([within], survey.program.range)
    code, data = (int(np.count_nonzero(mask & window)) for mask in (survey.code, survey.data))
    return code, data, within.size - code - data
