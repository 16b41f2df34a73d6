"""Pointer or number? The constants in instructions, judged by what is done with them."""

from collections.abc import Mapping

import attrs
import numpy as np

from port.core.masks import Mask
from port.games.hints import Hints
from port.m68k.forms import Mode
from port.m68k.table import table
from port.measure.survey.evaluate import Evaluator
from port.measure.survey.explore import Explorer
from port.measure.survey.landscape import HOPELESS, LOWEST, SURE, Landscape
from port.measure.survey.model import Form, Kind, References
from port.measure.survey.rules import Rule
from port.measure.survey.sweep import Sweep
from port.measure.survey.uses import How, Use

_LARGEST_STRUCT = 0x20000  # below this, a constant that is added to something may be an offset


def judge_constants(
    land: Landscape, refs: References, explorer: Explorer, hints: Hints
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
    flagged, inside = inside & (high != 0) & (high != 0xFF), inside & (high == 0)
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
    ordered = compares & known.named("bhi", "bls", "bgt", "ble", "bge", "blt", "bcc", "bcs")[then]
    bits -= 3 * ordered + 2 * known.named("add", "addi", "sub", "subi")[first]
    used = np.zeros(len(refs), dtype=np.bool_)
    evaluator, offset = Evaluator(explorer.tracer), np.zeros_like(used)
    for row in np.flatnonzero(asked | flagged).tolist():
        found = explorer.uses.get(int(index[row]), [])
        used[row] = any(u.how in (How.ACCESS, How.GOTO) and not u.added for u in found)
        hows = {use.how for use in found}
        if sums := [use.added for use in found if use.added]:
            # Of two things added, one is the base. The one that is scaled or bounded is not.
            others = (evaluator.spread(*added) for added in sums[:2])
            if any(other.stride > 1 or other.span for other in others) or evaluator.narrow(
                *sums[0]
            ):
                bits[row] += 7
            else:
                offset[row] = refs.target[row] < _LARGEST_STRUCT
        elif How.NUMBER in hows and How.ACCESS not in hows:
            bits[row] -= 4
            ordered[row] = True
    # The fields of one large struct lie close together, and each is used again and again.
    fields = np.sort(refs.target[offset])
    company = fields.searchsorted(refs.target + 32) - fields.searchsorted(refs.target - 32)
    bits -= offset * np.minimum(5 + company, 12)
    # An address that is loaded often is read through, or named, somewhere.
    values, counts = np.unique(refs.target[asked & immediate], return_counts=True)
    common = values[(counts > 3) & ~land.stands_out[values - program.base]]
    bits -= 3 * np.isin(refs.target, np.setdiff1d(common, refs.target[used]))
    # What is a number in one place is likely one in the others.
    bits -= 4 * np.isin(refs.target, refs.target[ordered & asked])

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
    tested = asked & compares & immediate & ~ordered
    tested[tested] = (land.entry | land.after_call)[refs.target[tested] - program.base]
    bits[tested] = np.maximum(bits[tested], SURE)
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
