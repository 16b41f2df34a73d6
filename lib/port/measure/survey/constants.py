"""Pointer or number? The constants in instructions, judged by what is done with them."""

from collections.abc import Mapping

import attrs
import numpy as np

from port.core.masks import Mask
from port.games.hints import Hints
from port.m68k.forms import Mode
from port.m68k.table import table
from port.measure.survey.landscape import HOPELESS, LOWEST, SURE, Landscape
from port.measure.survey.model import Form, Kind, References
from port.measure.survey.rules import Rule
from port.measure.survey.sweep import Sweep
from port.measure.survey.uses import How, Use


def judge_constants(
    land: Landscape, refs: References, uses: Mapping[int, list[Use]], hints: Hints
) -> tuple[References, Mask]:
    """Give each operand that could be a number its rule, and say which are numbers for sure."""
    sweep, known = land.sweep, table()
    program = sweep.program
    index = (refs.source - program.base) >> 1
    first = sweep.words[index]
    immediate = refs.kind == Kind.IMMEDIATE_ADDRESS
    # Compilers load and push small numbers with `lea 8.w` and `pea 8.w`.
    short = (refs.kind == Kind.ADDRESS) & (refs.form == Form.SHORT) & (refs.target < 0x8000)
    high = np.where(immediate, sweep.words[(refs.operand - program.base) >> 1] >> 8, 0)
    inside = (refs.target >= max(program.base, LOWEST)) & (refs.target <= program.range.end)
    inside &= high == 0
    loads = known.named("movea")[first]
    compares = known.named("cmp", "cmpa", "cmpi")[first]
    logical = ~known.named("move", "add", "adda", "addi", "sub", "suba", "subi")[first]
    logical &= immediate & ~loads & ~compares

    bits = np.full(len(refs), -np.inf)
    asked = (immediate | short) & inside & ~logical
    bits[asked] = land.worth(refs.target[asked], refs.source[asked])
    bits += np.select([short & known.named("pea")[first], short, loads], [-9, -4, 2], -1)
    # Members of an enumeration lie close together, and most of them point at nothing.
    numbers = np.unique(refs.target[asked & immediate & (bits < 2 * HOPELESS)])
    crowded = numbers.searchsorted(refs.target + 8) - numbers.searchsorted(refs.target - 8) > 2
    bits[asked] -= 6 * (
        crowded[asked] & (land.code & ~land.entry)[refs.target[asked] - program.base]
    )
    # Pointers are tested for equality; an ordered comparison is mostly with a size.
    then = sweep.words[index + sweep.length[index]]
    counted = compares & known.named("bhi", "bls", "bgt", "ble", "bge", "blt", "bcc", "bcs")[then]
    bits -= 3 * counted + 2 * known.named("add", "addi", "sub", "subi")[first]
    used = np.zeros(len(refs), dtype=np.bool_)
    for row in np.flatnonzero(asked).tolist():
        found = uses.get(int(index[row]), ())
        # `n(An,Xn)` does not tell which register is the base.
        used[row] = any(u.how in (How.ACCESS, How.GOTO) and not u.added for u in found)
        hows = {use.how for use in found}
        bits[row] += 7 if How.ACCESS in hows else -4 if How.NUMBER in hows else 0
        counted[row] |= How.NUMBER in hows and How.ACCESS not in hows
    # What is a number in one place is likely one in the others.
    bits -= 4 * np.isin(refs.target, refs.target[counted & asked])

    rule = refs.rule.copy()
    rule[immediate | short] = Rule.LOOKALIKE
    rule[bits >= SURE] = Rule.POINTER_LIKE
    outside = immediate & ~inside & (refs.target >= 0x10000)
    in_ram = (
        outside
        & (refs.target >= program.ram.start)
        & (refs.target < program.ram.end)
        & (high == 0)
        & ~logical
    )
    used |= loads & outside & ((high == 0) | (high == 0xFF)) & (refs.target < 0xFFFF00)
    rule[used] = Rule.USED_AS_ADDRESS
    # Comparing with an address makes sense only if the address is kept somewhere.
    mode = known.mode[1][first]
    rule[compares & immediate & (bits > HOPELESS) & (mode != Mode.AN)] = Rule.COMPARED
    rule[np.isin(refs.operand, hints.pointers) & (immediate | short)] = Rule.HINTED_POINTER
    number = (rule == Rule.LOOKALIKE) & (bits <= HOPELESS) & ~in_ram
    number |= np.isin(refs.operand, hints.not_pointers)
    rule[(rule == Rule.COMPARED) & (bits < SURE)] = Rule.LOOKALIKE
    return attrs.evolve(refs, rule=rule), number


def settle_comparisons(refs: References, sweep: Sweep, uses: Mapping[int, list[Use]]) -> References:
    """A comparison is with an address if the program keeps that address somewhere."""
    kept = np.isin(refs.kind, (Kind.POINTER, Kind.IMMEDIATE_ADDRESS)) & (refs.rule < Rule.LOOKALIKE)
    stores = [i for i, found in uses.items() if any(use.how is How.STORED for use in found)]
    kept |= np.isin(refs.source, [sweep.address(i) for i in stores]) & (refs.kind == Kind.ADDRESS)
    proven = (refs.rule == Rule.COMPARED) & np.isin(refs.target, refs.target[kept])
    return attrs.evolve(refs, rule=np.where(proven, Rule.POINTER_LIKE, refs.rule))
