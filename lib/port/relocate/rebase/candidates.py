"""The cross-references that a move has to look at."""

import attrs
import numpy as np

from port.analysis.results.rules import Rule
from port.analysis.results.xrefs import Kind, XrefConfidence, Xrefs
from port.analysis.rom import Rom
from port.analysis.xrefs.query import find_xrefs
from port.core.ranges import Range
from port.relocate.rebase.address_map import Moves


def candidates(rom: Rom, moves: Moves) -> Xrefs:
    """The survey's references and doubts, and a doubt for each long that names a bare start.

    Something must lead to a block's start. If nothing known does, its pointer was passed over,
    as one with a round value is.
    """
    survey, program = rom.survey, rom.program
    refs = find_xrefs(survey, XrefConfidence.POSSIBLE)
    starts = np.array([seam for seam in moves.seams() if moves.holding(seam)])
    starts = starts[~np.isin(starts, refs.target) & (starts != program.base)]
    if not len(starts):
        return refs
    weak = find_xrefs(survey, XrefConfidence.CHANCE, [Range(at, at + 1) for at in starts.tolist()])
    weak = weak.where((weak.kind == Kind.POINTER) & ~np.isin(weak.operand, rom.hints.not_pointers))
    at, taken = weak.operand - program.base, refs.where(refs.proven).stored_bytes(program.range)
    # Past the cipher's limit the two views are one.
    plain = weak.operand >= (program.limit or program.base)
    in_view = plain | (survey.decrypted[at] == weak.operand_view)
    weak = weak.where(in_view & ~survey.code[at + 2] & ~taken[at] & ~taken[at + 3])
    weak = weak.where(np.unique(weak.operand, return_index=True)[1])
    view = survey.decrypted[weak.operand - program.base].astype(np.int64)
    rule = np.full(len(weak), Rule.LOOKALIKE)
    return Xrefs.joined(refs, attrs.evolve(weak, operand_view=view, rule=rule))
