"""Diff matched routines: constants, tables, call targets, variables and edits."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from port.analysis.match import keys
from port.analysis.match.model import CONFIDENCES, LIKELY, Difference
from port.analysis.match.pairs import Pairing
from port.analysis.match.routines import Routines
from port.analysis.match.sides import Side
from port.analysis.match.tokens import Role, find
from port.analysis.results.xrefs import Kind
from port.core import masks
from port.core.address import hex_address
from port.m68k.decode import decode
from port.m68k.text import text

_LONGEST = 256  # bytes of a table that is trusted to reach the next label
_START = 16  # bytes compared of any other
_SHOWN = 8
_QUOTED = 3  # instructions


class MatchedCode(NamedTuple):
    """As much of an `EngineMatch` as is needed here."""

    pairs: Pairing
    placed: masks.Ints
    grade: masks.Ints
    routines: Routines


class Mismatch(NamedTuple):
    donor: int  # an instruction
    host: int
    kind: Literal["constant", "table", "target", "variable", "code"]
    in_donor: str = ""  # by default, the instruction
    in_host: str = ""


def places(match: MatchedCode) -> list[Mismatch]:
    """In the donor's order."""
    pairs = match.pairs
    ours, theirs = pairs.donor.tokens, pairs.host.tokens
    twin = np.where(match.grade >= LIKELY, match.placed, -1)
    found = [*_tables(match, twin), *_edits(match, twin)]
    _, i, left, right = keys.operand_pairs(pairs, twin, Role.CONSTANT)
    found += [Mismatch(k, twin.item(k), "constant") for k in np.unique(i[left != right]).tolist()]

    _, i, left, right = keys.operand_pairs(pairs, twin, Role.VARIABLE)
    values, usual = keys.majority(left, right)
    odd = np.unique(i[usual[find(values, left)] != right])
    found += [Mismatch(k, twin.item(k), "variable") for k in odd.tolist()]

    i = pairs.donor.exits
    i = i[(twin[i] >= 0) & (theirs.goes[twin[i]] >= 0)]
    target = pairs.donor.routine[ours.goes[i]]
    known = (match.routines.grade[target] >= LIKELY) & (pairs.donor.heads[target] == ours.goes[i])
    other = theirs.goes[twin[i]]
    crossed = map(pairs.crossed, target.tolist(), pairs.host.routine[other].tolist())
    odd = i[np.where(known, match.routines.host[target] != other, np.fromiter(crossed, np.bool_))]
    found += [Mismatch(k, twin.item(k), "target") for k in odd.tolist()]
    return sorted(found)


def describe(match: MatchedCode, place: Mismatch) -> Difference:
    donor, host = match.pairs.donor, match.pairs.host
    routine = donor.routine.item(place.donor)
    grade = match.routines.grade[routine] if place.kind == "code" else match.grade[place.donor]
    return Difference(
        donor.entry(routine),
        place.kind,
        donor.tokens.starts.item(place.donor),
        host.tokens.starts.item(place.host),
        place.in_donor or _text(donor, place.donor),
        place.in_host or _text(host, place.host),
        CONFIDENCES[grade],
    )


def _text(side: Side, index: int) -> str:
    program = side.rom.program
    instruction = decode(program.opcodes, side.tokens.starts.item(index), program.base)
    return text(instruction) if instruction else ""


def _edits(match: MatchedCode, twin: masks.Ints) -> Iterator[Mismatch]:
    """One for each pair with instructions that the other lacks, at the first of them."""
    pairs = match.pairs
    taken = np.zeros(len(pairs.host.tokens), dtype=np.bool_)
    taken[twin[twin >= 0]] = True
    edited = (match.routines.grade >= LIKELY) & (pairs.partner >= 0) & (pairs.likeness < 1)
    for routine in np.flatnonzero(edited).tolist():
        left, right = pairs.donor.span(routine), pairs.host.span(pairs.partner.item(routine))
        ours, theirs = twin[left] < 0, ~taken[right]
        if ours.any() or theirs.any():
            # An equal instruction beside an edit has no trusted twin, but it is no difference.
            strictly = pairs.twin[left] < 0, ~np.isin(np.r_[right], pairs.twin[left])
            if (ours & strictly[0]).any() or (theirs & strictly[1]).any():
                ours, theirs = ours & strictly[0], theirs & strictly[1]
            alike = min(int(np.append(own, True).argmax()) for own in (ours, theirs))
            i, j = (min(span.start + alike, span.stop - 1) for span in (left, right))
            shown = _own(pairs.donor, np.r_[left][ours]), _own(pairs.host, np.r_[right][theirs])
            yield Mismatch(i, j, "code", *shown)


def _own(side: Side, indices: masks.Ints) -> str:
    shown = "; ".join(_text(side, index) for index in indices[:_QUOTED].tolist())
    more = len(indices) - _QUOTED
    return f"{shown}; and {more} more" if more > 0 else shown or "nothing"


def _tables(match: MatchedCode, twin: masks.Ints) -> Iterator[Mismatch]:
    donor, host = match.pairs.donor, match.pairs.host
    refs = donor.rom.survey.references
    reads = refs.where((refs.kind == Kind.READ) & (refs.size > 0))
    sizes = dict(zip(reads.target.tolist(), reads.size.tolist(), strict=True))
    for table in donor.rom.survey.data_tables:
        sizes[table.address] = (table.count or 0) * (table.stride or 0)
    _, readers, left, right = keys.operand_pairs(match.pairs, twin, Role.DATA)
    compared: dict[tuple[int, int], tuple[str, str] | None] = {}
    for i, ours, theirs in zip(readers.tolist(), left.tolist(), right.tolist(), strict=True):
        if (ours, theirs) not in compared:
            compared[ours, theirs] = _compare(donor, host, ours, theirs, sizes.get(ours, 0))
        if shown := compared[ours, theirs]:
            yield Mismatch(i, twin.item(i), "table", *shown)


def _compare(donor: Side, host: Side, ours: int, theirs: int, size: int) -> tuple[str, str] | None:
    room = min(donor.data.extent(ours), host.data.extent(theirs))
    left, right = donor.data.text(ours), host.data.text(theirs)
    if left and right:
        return None if left[:room] == right[:room] else (repr(left[:-1])[1:], repr(right[:-1])[1:])
    if not size and _is_letter(donor, ours) and _is_letter(host, theirs):
        size = 2
    size = min(size or (room if room <= _LONGEST else _START), room)
    left, right = donor.data.read(ours, size), host.data.read(theirs, size)
    differs = donor.data.differs(ours, host.data, theirs, size)
    if not differs.any():
        return None
    at = int(differs.argmax()) & ~1
    return (
        f"{hex_address(ours)}+{at:#x}: {left[at : at + _SHOWN].hex(' ', -2)}",
        f"{hex_address(theirs)}+{at:#x}: {right[at : at + _SHOWN].hex(' ', -2)}",
    )


def _is_letter(side: Side, address: int) -> bool:
    """A string of one character, told from a number by the string that follows it."""
    return side.data.read(address + 1, 1) == b"\0" and side.data.text(address + 2) is not None
