"""Decide which moved bytes are stored for the opcode view, and which for the data view."""

import itertools
from collections.abc import Iterator

import numpy as np

from port.analysis.padding import not_blank
from port.analysis.results.survey import Survey
from port.analysis.results.xrefs import Seen, Xrefs
from port.core import masks
from port.core.masks import Mask
from port.core.ranges import Range, without
from port.relocate.rebase.address_map import Moves
from port.relocate.rebase.model import RebaseSite, Stretch
from port.rom.image import Program


def is_encrypted(program: Program, span: Range) -> bool:
    """Do the two views differ anywhere here?"""
    return program.limit is not None and span.start < program.limit + 2


def decrypted(survey: Survey) -> Mask:
    """`Survey.decrypted`, carried on past the key's limit, since a block may move below it."""
    return survey.derived("decrypted when moved", lambda: _decrypted(survey))


def _decrypted(survey: Survey) -> Mask:
    program, reads = survey.program, _reads(survey, Seen.OPCODE)
    limit = program.limit or program.range.end
    labels = np.concatenate([survey.references.target, survey.starts])
    labels, above = np.sort(labels[labels > limit]), reads.target[reads.target >= limit]
    ends = np.append(labels, program.range.end)[labels.searchsorted(above, side="right")]
    starts, ends = np.append(above, reads.target), np.append(ends, reads.target + reads.size)
    mask = survey.decrypted | masks.from_spans(starts, ends, program.range)
    mask.flags.writeable = False  # it is shared
    return mask


def stretches(program: Program, mask: Mask, moves: Moves) -> Iterator[Stretch]:
    for move in moves.all:
        part = mask[move.range.start - program.base : move.range.end - program.base]
        edges = [0, *(np.flatnonzero(np.diff(part)) + 1).tolist(), len(part)]
        for start, end in itertools.pairwise(edges):
            yield Stretch(move.to + start, move.to + end, "opcode" if part[start] else "data")


def clashes(survey: Survey, mask: Mask, moves: Moves, there: Program) -> Iterator[RebaseSite]:
    """Data-view reads of words stored for the opcode view. A move changes what they get."""
    program, reads = survey.program, _reads(survey, Seen.DATA)
    reads = reads.where(moves.moved(reads.target))
    found = set(zip(reads.source.tolist(), reads.target.tolist(), reads.size.tolist(), strict=True))
    found |= {(t.reader, t.address, t.size) for t in survey.data_tables if t.view == "data"}
    for reader, target, size in sorted(found):
        if (move := moves.holding(target)) is None:
            continue
        at = target - program.base
        ciphered = is_encrypted(program, move.range) or is_encrypted(there, move.destination)
        if ciphered and mask[at & ~1 : (at + size + 1) & ~1].any():
            yield RebaseSite.remark(
                reader, "both_views", target, inside=bool(moves.holding(reader))
            )


def guessed(survey: Survey, moves: Moves, there: Program, witnessed: Moves | None) -> Mask:
    """Moved bytes whose view matters, and that no reader or sibling shows."""
    program = survey.program
    shown = [move.range for move in witnessed.all] if witnessed else []
    spans: list[Range] = []
    for move in moves.all:
        leaving = _below_limit(program, move.range)
        arriving = _below_limit(there, move.destination)
        # A sibling can tell the views apart only where they differ.
        spans += without([Range(move.range.start, move.range.start + leaving)], shown)
        spans.append(Range(move.range.start + leaving, move.range.start + max(leaving, arriving)))
    chosen = masks.from_ranges((span for span in spans if span.size), program.range)
    return not_blank(program, chosen & ~survey.code & ~survey.data)


def _below_limit(program: Program, span: Range) -> int:
    """How many of its first bytes have two views."""
    return 0 if program.limit is None else min(max(program.limit + 2 - span.start, 0), span.size)


def _reads(survey: Survey, view: Seen) -> Xrefs:
    refs, whole = survey.references, survey.program.range
    within = (refs.target >= whole.start) & (refs.target < whole.end)
    return refs.where((refs.size > 0) & (refs.view == view) & within)
