"""Revise a rebase's references by running the code that reads them."""

from typing import NamedTuple

import attrs
import numpy as np

from port.analysis.replay.verdicts import Verdicts, replay
from port.analysis.results.rules import Rule
from port.analysis.results.survey import Survey
from port.analysis.results.xrefs import Form, Kind, Seen, Xrefs
from port.analysis.rom import Rom
from port.analysis.superset.longs import longs_of
from port.boards.megadrive import LAST_ADDRESS, stated_end
from port.core import masks
from port.core.masks import Ints, Mask
from port.relocate.rebase.address_map import Moves
from port.relocate.rebase.split_addresses import Part, split_addresses

_MOST_INSTRUCTIONS = 100_000  # in a larger program, only the readers of the moved blocks are run


class Revised(NamedTuple):
    references: Xrefs
    homes: dict[int, int]  # by operand, for an end: the address that it moves with
    parts: list[Part]
    handed: int  # bytes that only hardware reads, and that were not searched


def revised(rom: Rom, refs: Xrefs, moves: Moves) -> Revised:
    survey, program, hints = rom.survey, rom.program, rom.hints
    is_small = len(survey.starts) <= _MOST_INSTRUCTIONS
    within = (program.range,) if is_small else tuple(move.range for move in moves.all)
    found = rom.analysis("replay", Verdicts, lambda: replay(survey, within), within)
    parts = survey.derived(
        (split_addresses, found.handed), lambda: split_addresses(survey, found.handed)
    )
    stated = rom.image.board == "megadrive" and stated_end(program.data) == program.range.end
    pointers, possible = (
        np.setdiff1d(np.array(each, np.int64), hints.not_pointers)
        for each in (found.pointers, found.possible + (LAST_ADDRESS.start,) * stated)
    )
    # What a format or a table explains otherwise is only asked about.
    is_new = ~np.isin(pointers, refs.operand) & survey.data[pointers - program.base]
    refs = Xrefs.joined(refs, _longs(rom, np.union1d(pointers, possible), refs))
    pointers, rule = pointers[~is_new], refs.rule.copy()
    is_long = (refs.form == Form.LONG) & (
        (refs.kind != Kind.POINTER) | (refs.operand_view == Seen.DATA)
    )
    rule[is_long & ~refs.proven & np.isin(refs.operand, pointers)] = Rule.USED_AS_ADDRESS
    is_number = is_long & np.isin(refs.operand, found.numbers)
    rule[is_number & (rule == Rule.OPERAND) & ~np.isin(refs.operand, hints.pointers)] = (
        Rule.LOOKALIKE
    )
    is_number &= ~refs.proven & (refs.kind == Kind.POINTER)
    refs = attrs.evolve(refs, rule=rule)

    refs = refs.where(~is_number)
    handed = masks.distinct(np.array([*found.handed, *(part.target for part in parts)], np.int64))
    handed = handed[masks.inside(handed, [program.range])]
    objects = np.concatenate([refs.target[refs.proven], survey.functions, handed])
    foreign = _up_to_next(survey, handed, objects)
    at = np.clip(refs.operand - program.base, 0, program.range.size - 1)
    is_unread = ~refs.proven & (refs.kind == Kind.POINTER) & (refs.form == Form.LONG)
    is_unread &= ~np.isin(refs.operand, possible) & (refs.operand_view == Seen.DATA)
    # Where such data ends is not known, but whatever follows it has something that leads to it.
    is_faint = is_unread & (refs.rule == Rule.LOOKALIKE) & ~np.isin(refs.target, objects)
    is_faint &= foreign[at] | np.isin(refs.operand, found.unlikely)
    leads = refs.target[~is_unread | (~foreign[at] & (refs.rule == Rule.POINTER_LIKE))]
    is_faint |= is_unread & _up_to_next(survey, handed, np.append(objects, leads))[at]
    ends = refs.where((refs.form == Form.LONG) & np.isin(refs.operand, found.ends))
    homes = {end.operand: end.target - 1 for end in ends}
    return Revised(refs.where(~is_faint), homes, parts, int(np.count_nonzero(foreign)))


def _up_to_next(survey: Survey, starts: Ints, others: Ints) -> Mask:
    """The data from each start to the next of `others`, or to code."""
    whole = survey.program.range
    ends = masks.distinct(
        np.concatenate([others, masks.runs(survey.code)[0] + whole.start, [whole.end]])
    )
    return masks.from_spans(starts, ends[ends.searchsorted(starts, "right")], whole) & ~survey.code


def _longs(rom: Rom, operands: Ints, known: Xrefs) -> Xrefs:
    """A doubt for each that the survey took for a number."""
    program, at = rom.program, operands[~np.isin(operands, known.operand)]
    in_code, index = rom.survey.code[at - program.base], at - program.base >> 1
    values = np.where(in_code, longs_of(program.opcodes)[index], longs_of(program.data)[index])
    return attrs.evolve(
        Xrefs.of_longs(at, values.astype(np.int64), Seen.DATA, Rule.LOOKALIKE),
        source=at - 2 * in_code,
        kind=np.where(in_code, Kind.IMMEDIATE_ADDRESS, Kind.POINTER),
        operand_view=in_code.astype(np.int64),
    )
