"""Which bytes the program reads decrypted."""

import numpy as np
from numpy.typing import NDArray

from port.core import masks
from port.core.masks import Mask
from port.core.ranges import Range
from port.measure.survey import likeness
from port.measure.survey.likeness import Words
from port.measure.survey.model import DataTable, JumpTable, Kind, References, Seen
from port.measure.survey.sweep import Sweep
from port.measure.walk import Walk

_DOUBT = 6  # bits: most data is stored plain, so the opcode view has to be clearly better


def _orderly(words: Words) -> NDArray[np.float64]:
    """Bits saved where a word repeats another, or like a colour keeps the top of the last."""
    return np.asarray(8.0 * likeness.echoes(words) + 4.0 * (words >> 12 == np.roll(words, 1) >> 12))


def opcode_view(
    sweep: Sweep,
    code: Mask,
    operands: References,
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
    labels = dict.fromkeys(reads.target[reads.view == Seen.DATA].tolist(), False)
    labels |= dict.fromkeys(reads.target[reads.view == Seen.OPCODE].tolist(), True)
    labels |= {table.address: table.view == "opcode" for table in tables}
    exact = [(t.range, t.view) for t in jump_tables] + [(r.range, r.view) for r in walk.records]

    decrypted = code.copy()
    limit = min(program.limit or whole.end, whole.end)
    points = np.array(sorted(address for address in labels if address in whole), dtype=np.int64)
    edges = np.flatnonzero(np.diff(code[: limit - whole.start], prepend=True, append=True))
    ends = np.array([end for r, _ in exact for end in (r.start, r.end)], dtype=np.int64)
    cuts = np.concatenate([points, edges + whole.start, ends])
    bounds = np.unique(np.clip(cuts, whole.start, limit))
    saving = np.zeros(len(sweep.words) + 1)
    if sweep.words is not sweep.stored:
        both = (likeness.bits_as_data(words) for words in (sweep.stored, sweep.words))
        order = _orderly(sweep.words) - _orderly(sweep.stored)
        np.cumsum(np.subtract(*both) + order, out=saving[1:])
    for start, end in zip(bounds[:-1].tolist(), bounds[1:].tolist(), strict=True):
        first, last = start - whole.start, end - whole.start
        if not code[first] and labels.get(start, saving[last >> 1] > saving[first >> 1] + _DOUBT):
            decrypted[first:last] = True
    decrypted &= ~masks.from_ranges((r for r, view in exact if view == "data"), whole) | code
    reset = [Range(0, 8)] if program.has_vectors else []
    decrypted |= masks.from_ranges([*reset, *(r for r, v in exact if v == "opcode")], whole)
    # The cipher works on words, so the byte that pads a table shares the view of its last entry.
    decrypted[1::2] = decrypted[: whole.size & ~1 : 2]
    return decrypted
