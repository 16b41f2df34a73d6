"""Basic blocks, and what crosses the edge of a range."""

from collections.abc import Sequence

import numpy as np

from port.analysis.results.survey import Survey
from port.analysis.results.xrefs import Kind
from port.core import masks
from port.core.masks import Ints, Mask
from port.core.ranges import Range
from port.m68k.forms import Flow
from port.m68k.table import table


def flows(survey: Survey) -> Ints:
    """The `Flow` of each instruction."""
    opcodes = survey.program.opcodes
    words = np.frombuffer(opcodes, ">u2", len(opcodes) // 2)
    return np.asarray(table().flow[words[(survey.starts - survey.program.base) >> 1]], np.int64)


def basic_blocks(survey: Survey) -> tuple[Ints, Ints]:
    """The index of each block's first instruction, and of its last. A call ends no block."""
    starts, refs, flow = survey.starts, survey.references, flows(survey)
    first = np.isin(starts, refs.target[refs.kind <= Kind.BRANCH]) | np.isin(
        starts, survey.functions
    )
    leaves = (flow == Flow.BRANCH) | (flow >= Flow.JUMP)
    first[:1] = True
    first[1:] |= leaves[:-1] | (starts[:-1] + survey.lengths[:-1] != starts[1:])
    heads = np.flatnonzero(first)
    return heads, np.append(heads[1:], len(starts))[: len(heads)] - 1


def inside(addresses: Ints, ranges: Sequence[Range]) -> Mask:
    found = np.zeros(len(addresses), dtype=np.bool_)
    for r in ranges:
        found |= (addresses >= r.start) & (addresses < r.end)
    return found


def runs_into(survey: Survey, address: int) -> int | None:
    """The instruction that ends at `address` and goes on to what is there."""
    before = int(np.searchsorted(survey.starts, address)) - 1
    if before < 0 or survey.starts[before] + survey.lengths[before] != address:
        return None
    start = int(survey.starts[before])
    flow = table().flow[survey.program.number(start, 2, "opcode")]
    return start if flow <= Flow.TRAP and start not in survey.never_return else None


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
