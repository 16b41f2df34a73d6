"""Decide which bytes the program reads decrypted, in the opcode view."""

import numpy as np

from port.analysis.record_walk import Walk
from port.analysis.results.survey import DataTable, JumpTable
from port.analysis.results.xrefs import Kind, Seen, Xrefs
from port.analysis.superset import code_score
from port.analysis.superset.code_score import Words
from port.analysis.superset.sweep import Sweep
from port.analysis.superset.word_costs import Bits
from port.core import masks
from port.core.masks import Mask, distinct
from port.core.ranges import Range

_DOUBT = 6  # bits: most data is stored plain, so the opcode view has to be clearly better
_MARGIN = 8  # words: the cost of a word depends on its neighbours


def _disorder(words: Words) -> Bits:
    """Bits as data. Some are saved where a word repeats another, or keeps the top of the last."""
    bits, top = code_score.bits_as_data(words), words >> 12
    bits -= np.float32(8) * code_score.echoes(words)
    bits[1:] -= np.float32(4) * (top[1:] == top[:-1])  # as colours do
    return bits


def opcode_view(
    sweep: Sweep,
    code: Mask,
    operands: Xrefs,
    jump_tables: tuple[JumpTable, ...],
    tables: tuple[DataTable, ...],
    walk: Walk,
) -> Mask:
    """For each byte: is it fetched as code or read pc-relatively?

    Between two labels, bytes share the view of the first one's reader. Where no reader is known,
    the view in which they look less like noise is taken.
    """
    program, whole = sweep.program, sweep.program.range
    reads = operands.where((operands.size > 0) | (operands.kind == Kind.ADDRESS))
    # The view in which each label is read. A table's reader counts most, then a pc-relative one.
    labels = dict.fromkeys(distinct(reads.target[reads.view == Seen.DATA]).tolist(), False)
    labels |= dict.fromkeys(distinct(reads.target[reads.view == Seen.OPCODE]).tolist(), True)
    labels |= {table.address: table.view == "opcode" for table in tables}
    jumps = [(t.table, t.range.end, t.view == "opcode") for t in jump_tables]
    starts, ends, fetched = np.concatenate(
        [np.array(jumps, np.int64).reshape(-1, 3), walk.spans[:, :3]]
    ).T

    decrypted = code.copy()
    limit = max(min(program.limit or whole.end, whole.end), whole.start)
    points = np.fromiter(labels, np.int64, len(labels))
    edges = np.flatnonzero(np.diff(code[: limit - whole.start], prepend=True, append=True))
    cuts = np.concatenate([points, edges + whole.start, starts, ends])
    bounds = distinct(np.clip(cuts, whole.start, limit))
    saving = np.zeros(min((limit - whole.start) // 2 + _MARGIN, len(sweep.words)) + 1)
    if sweep.words is not sweep.stored:
        stored, opcodes = (
            _disorder(view[: len(saving) - 1]) for view in (sweep.stored, sweep.words)
        )
        np.cumsum(stored - opcodes, dtype=np.float64, out=saving[1:])
    for start, end in zip(bounds[:-1].tolist(), bounds[1:].tolist(), strict=True):
        first, last = start - whole.start, end - whole.start
        if not code[first] and labels.get(start, saving[last >> 1] > saving[first >> 1] + _DOUBT):
            decrypted[first:last] = True
    decrypted &= ~masks.from_spans(starts[fetched == 0], ends[fetched == 0], whole) | code
    decrypted |= masks.from_spans(starts[fetched == 1], ends[fetched == 1], whole)
    if program.has_vectors:
        decrypted |= masks.from_ranges([Range(0, 8)], whole)
    # The cipher works on words, so the byte that pads a table shares the view of its last entry.
    decrypted[1::2] = decrypted[: whole.size & ~1 : 2]
    return decrypted
