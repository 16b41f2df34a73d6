"""Find where objects of unknown length start, and how far an access from there may reach."""

import enum
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from port.analysis.results.rules import Rule as XrefRule
from port.analysis.results.survey import Survey
from port.analysis.results.xrefs import Kind
from port.core.masks import Mask
from port.m68k.decode import decode
from port.m68k.forms import Flow, Mode
from port.space.rules import LONG_REACH, REACH, ROOM

_TAKES_ADDRESS = (Kind.ADDRESS, Kind.IMMEDIATE_ADDRESS, Kind.POINTER)
_LOOP_LENGTH = 12  # instructions


class ReachedBy(enum.IntEnum):
    POINTED = 0
    INDEXED = 1  # or copied by a loop that counts
    BOUNDED = 2  # indexed, and the code keeps the index within `reach`


class ObjectStart(NamedTuple):
    address: int
    access: ReachedBy
    reach: int
    sure: bool  # not a guess of the survey's
    source: int
    proven: bool = True  # it is used as an address, though perhaps only by inferred code
    found_in_data: bool = False  # a stored pointer that no plugin or hint declares


def object_starts(survey: Survey, sized: Mask) -> list[ObjectStart]:
    """Sorted, one for each way of reaching an address. `sized` marks objects of known length."""
    whole = survey.program.range
    found = {
        (*base[:4], base.found_in_data): base
        for base in (*_pointed(survey), *_tables(survey))
        if base.address in whole and not sized[base.address - whole.start]
    }
    return sorted(found.values())


def _pointed(survey: Survey) -> Iterator[ObjectStart]:
    refs, whole = survey.references, survey.program.range
    refs = refs.where(
        np.isin(refs.kind, _TAKES_ADDRESS) & (refs.proven | (refs.kind != Kind.POINTER))
    )
    refs = refs.where((refs.target >= whole.start) & (refs.target < whole.end))
    refs = refs.where(~survey.code[refs.target - whole.start])
    columns = (
        refs.target.tolist(),
        (refs.proven & ~survey.from_inferred_code(refs)).tolist(),
        refs.source.tolist(),
    )
    given = np.isin(refs.rule, (XrefRule.DECLARED_POINTER, XrefRule.HINTED_POINTER))
    flags = refs.proven.tolist(), ((refs.kind == Kind.POINTER) & ~given).tolist()
    for address, sure, source, proven, in_data in zip(*columns, *flags, strict=True):
        yield ObjectStart(address, ReachedBy.POINTED, REACH, sure, source, proven, in_data)


def _tables(survey: Survey) -> Iterator[ObjectStart]:
    program, refs = survey.program, survey.references
    unbounded = []
    for table in survey.data_tables:
        if table.count is None or table.count > REACH:  # widening a word is no bound
            unbounded.append((table.address, table.reader))
        else:
            reach = table.reach(table.count)
            sure = not survey.is_inferred(table.reader)
            yield ObjectStart(table.address, ReachedBy.BOUNDED, reach, sure, table.reader)
    # These only work out an address, as `lea table(pc,d0.w),a0` does.
    refs = refs.where((refs.kind == Kind.TABLE) & (refs.size == 0))
    unbounded += zip(refs.target.tolist(), refs.source.tolist(), strict=True)
    for address, reader in unbounded:
        instruction = decode(program.opcodes, reader, program.base)
        operands = instruction.operands if instruction else ()
        widest = max((operand.index_size for operand in operands), default=0)
        stepped = not widest and any(o.mode in (Mode.POSTINC, Mode.PREDEC) for o in operands[:1])
        if program.holds(address):
            # A base inside code is biased, as in `table-2*first(pc,d0)`: the rows come after it.
            address += int(survey.code[address - program.base :][:ROOM].argmin())
        access = (
            ReachedBy.POINTED if stepped and _tests_items(survey, reader) else ReachedBy.INDEXED
        )
        reach = LONG_REACH if widest == 4 else REACH
        yield ObjectStart(address, access, reach, not survey.is_inferred(reader), reader)


def _tests_items(survey: Survey, reader: int) -> bool:
    """Does the loop stop at a terminator, as opposed to counting its way through blank items?"""
    program, at = survey.program, reader
    for _ in range(_LOOP_LENGTH):
        step = decode(program.opcodes, at, program.base)
        if step is None or step.flow > Flow.TRAP:
            break
        if step.name.startswith(("db", "subq", "cmpa")):
            return False
        if step.flow is Flow.BRANCH and step.operands[-1].value <= reader:
            break
        at += step.length
    return True
