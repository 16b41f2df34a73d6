"""Stored longs that the survey took for numbers, and that the move gives a reason to look at."""

import numpy as np
from numpy.typing import NDArray

from port.analysis.results.rules import Rule
from port.analysis.results.xrefs import WIDTHS, Form, Kind, Seen, Xrefs
from port.analysis.rom import Rom
from port.core import masks
from port.core.address import BUS_MASK
from port.core.masks import Ints, Mask
from port.relocate.rebase.address_map import Moves
from port.rom.image import Program


def candidates(rom: Rom, moves: Moves) -> Xrefs:
    """The survey's references and doubts, and a doubt for each long that names a bare start.

    Something must lead to a block's start. If nothing known does, its pointer was passed over,
    as one with a round value is.
    """
    survey, program = rom.survey, rom.program
    refs = Xrefs.joined(survey.references, survey.doubts)
    starts = np.array([seam for seam in moves.seams() if moves.holding(seam)])
    starts = starts[~np.isin(starts, refs.target) & (starts != program.base)]
    if not len(starts):
        return refs
    found = [refs]
    for view in Seen:
        at = np.flatnonzero(np.isin(longs(program, view), starts)) * 2
        at = at[(survey.decrypted[at] == view) & ~survey.code[at] & ~survey.code[at + 2]]
        at = at[~np.isin(program.base + at, rom.hints.not_pointers)]
        taken = held(program, refs.where(refs.proven))
        found.append(stored(program, at[~taken[at] & ~taken[at + 3]], view, Rule.LOOKALIKE))
    return Xrefs.joined(*found)


def longs(program: Program, view: Seen) -> Ints:
    """The long at each even offset."""
    data = program.opcodes if view == Seen.OPCODE else program.data
    words = np.frombuffer(data, ">u2", len(data) // 2).astype(np.int64)
    return words[:-1] << 16 | words[1:]


def long_at(data: NDArray[np.uint8], offsets: Ints) -> Ints:
    return sum((data[offsets + n].astype(np.int64) << 24 - 8 * n for n in range(4)), 0 * offsets)


def held(program: Program, refs: Xrefs) -> Mask:
    """For each byte: is it part of an operand or a pointer?"""
    return masks.from_spans(refs.operand, refs.operand + WIDTHS[refs.form], program.range)


def stored(program: Program, offsets: Ints, view: Seen, rule: Rule) -> Xrefs:
    """The longs at these offsets, as pointers."""
    data = np.frombuffer(program.opcodes if view == Seen.OPCODE else program.data, np.uint8)
    target, at = long_at(data, offsets) & BUS_MASK, program.base + offsets
    constants = (Kind.POINTER, Seen.DATA, 0, Form.LONG, view, rule)
    kind, seen, size, form, stored_in, why = (np.full(len(at), int(c)) for c in constants)
    return Xrefs(at, target, kind, seen, size, form, at, stored_in, at, why)
