"""Check that an address in a config is code or data, as its use requires."""

import enum
from collections.abc import Iterable
from typing import Literal, NamedTuple

from port.analysis.cfg import graph_of
from port.core.ranges import Range
from port.games.layout import extent
from port.plan.draft import Draft
from port.plan.owner import OwnerKind

# These store code for the opcode view even where nothing is encrypted.
_KEEP_VIEWS = (
    OwnerKind.CODE,
    OwnerKind.FIGHTER,
    OwnerKind.SHEET,
    OwnerKind.TABLE,
    OwnerKind.HOST_CODE,
)


class _Word(enum.IntEnum):
    UNKNOWN = 0
    DATA = 1
    OPERAND = 2
    INSTRUCTION = 3
    ENTRY = 4  # something names it, or nothing runs into it


class Misfit(NamedTuple):
    why: str  # a clause that follows the address
    severity: Literal["blocker", "review"] = "blocker"
    certain: bool = False  # no survey is needed to tell, so it cannot be accepted


UNSURVEYED = Misfit("where no instruction is known")
MID_ROUTINE = Misfit("in the middle of a routine, where nothing else leads", "review")
_NO_CODE = {
    _Word.UNKNOWN: UNSURVEYED,
    _Word.DATA: Misfit("which is read as data"),
    _Word.OPERAND: Misfit("which is the middle of an instruction"),
    _Word.INSTRUCTION: MID_ROUTINE,
}


def misfit_as_code(draft: Draft, address: int) -> Misfit | None:
    if not draft.host.program.holds(address):
        return Misfit("which is not in the host's program", certain=True)
    if address % 2:
        return Misfit("which is odd", certain=True)
    word = _word(draft, address)
    return None if word is None else _NO_CODE.get(word)


def misfit_as_data(draft: Draft, address: int, *, even: bool) -> Misfit | None:
    """`even` if what it stands in for is."""
    program = draft.host.program
    if not program.holds(address) and address not in program.ram:
        return Misfit("which is neither in the host's program nor in RAM")
    if even and address % 2:
        return Misfit("which is odd, so reading a word there would crash")
    is_code = program.holds(address) and (_word(draft, address) or 0) >= _Word.OPERAND
    return Misfit("which is code") if is_code else None


def misfit_as_row(
    draft: Draft, kind: str, address: int, others: Iterable[int | None]
) -> Misfit | None:
    """For a row of a table of that `kind`. `others` are where the host's rows lead."""
    if not kind.startswith("data"):
        return misfit_as_code(draft, address)
    return misfit_as_data(draft, address, even=not any((other or 0) % 2 for other in others))


def is_new(draft: Draft, address: int) -> bool:
    """Does this build put something of its own there?"""
    return any(claim.space == "program" and address in claim.range for claim in draft.claims.made)


def _is_in_table(draft: Draft, address: int) -> bool:
    """Of those that are declared, where the host has it or where this build moves it."""
    game = draft.host.game
    return game is not None and any(
        0 <= address - start < extent(game, table).size
        for table in game.tables
        if table.kind != "record"  # its rows may be instructions
        for start in (table.address, draft.new_labels.get(table.name, table.address))
    )


def _word(draft: Draft, address: int) -> _Word | None:
    host = draft.host
    if _is_in_table(draft, address):
        return _Word.DATA
    if is_new(draft, address):
        edits = draft.edits.under(Range(address, address + 1))
        is_data = any(e.view == "data" and e.owner.kind in _KEEP_VIEWS for e in edits)
        return _Word.DATA if is_data and edits[0] not in draft.edits.patches else None
    survey, offset = host.survey, (address & ~1) - host.program.base
    if not survey.code[offset]:
        return _Word.DATA if survey.data[offset] else _Word.UNKNOWN
    if (address := address & ~1) not in survey.starts:
        return _Word.OPERAND
    is_named = address in survey.functions or address in survey.references.target
    is_entry = is_named or graph_of(survey).runs_into(address) is None
    return _Word.ENTRY if is_entry else _Word.INSTRUCTION
