"""Pointer or number? The constants in instructions, judged by what is done with them."""

import attrs
import numpy as np

from port.core import masks
from port.core.masks import Mask
from port.games.hints import Hints
from port.m68k.forms import Mode
from port.m68k.table import table
from port.measure.survey.explore import Explorer
from port.measure.survey.landscape import HOPELESS, LOWEST, SURE, Landscape
from port.measure.survey.model import Form, Kind, References
from port.measure.survey.rows import in_pointer_groups
from port.measure.survey.rules import Rule
from port.measure.survey.usage import Fate, Usage
from port.measure.survey.uses import How

_POOL_GAP = 32  # bytes between the strings of one pool
_LARGEST_STRUCT = 0x20000  # below this, a constant that is added to something may be an offset


def judge_constants(
    land: Landscape, refs: References, explorer: Explorer, usage: Usage, hints: Hints
) -> tuple[References, Mask]:
    """Give each operand that could be a number its rule, and say which are numbers for sure."""
    sweep, known = land.sweep, table()
    program = sweep.program
    index = (refs.source - program.base) >> 1
    first = sweep.words[index]
    immediate = refs.kind == Kind.IMMEDIATE_ADDRESS
    # Compilers load and push small numbers with `lea 8.w` and `pea 8.w`.
    short = (refs.kind == Kind.ADDRESS) & (refs.form == Form.SHORT) & (refs.target < 0x8000)
    taken = (refs.kind == Kind.ADDRESS) & (refs.form == Form.LONG)
    high = np.where(immediate | taken, sweep.words[(refs.operand - program.base) >> 1] >> 8, 0)
    inside = (refs.target >= max(program.base, LOWEST)) & (refs.target <= program.range.end)
    flagged, inside = inside & (high != 0) & (high != 0xFF), inside & (high == 0)
    command = taken & (high != 0) & (high != 0xFF)  # `lea` also loads numbers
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
    offset = np.zeros_like(used)
    for row in np.flatnonzero(asked | flagged).tolist():
        found = explorer.uses.get(int(index[row]), [])
        used[row] = any(u.how in (How.ACCESS, How.GOTO) and not u.added for u in found)
        hows = {use.how for use in found}
        if sums := [use.added for use in found if use.added]:
            if any(map(usage.is_base, sums[:2])):
                bits[row] += 7
            else:
                offset[row] = refs.target[row] < _LARGEST_STRUCT
        elif hows & {How.NUMBER, How.ADDED} and How.ACCESS not in hows:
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

    # A routine's address is tested for equality, if the program keeps it somewhere.
    tested = asked & compares & immediate & ~ordered
    tested[tested] = (land.entry | land.after_call)[refs.target[tested] - program.base]
    bits[tested] = np.maximum(bits[tested], SURE)

    rule = refs.rule.copy()
    rule[immediate | short | command] = Rule.LOOKALIKE
    rule[bits >= SURE] = Rule.POINTER_LIKE
    rule[compares & immediate & (bits >= SURE)] = Rule.COMPARED
    outside = immediate & ~inside & (refs.target >= 0x10000) & ((high == 0) | (high == 0xFF))
    in_ram = outside & ~logical & (refs.target >= program.ram.start)
    in_ram &= refs.target < program.ram.end
    used |= loads & outside & (refs.target < 0xFFFF00)
    # With its top byte set, a RAM address is more often a negative number.
    number = (rule == Rule.LOOKALIKE) & (bits <= HOPELESS) & ~(in_ram & (high == 0)) & ~command
    subtracts = known.named("sub", "suba", "subi")[first]
    in_register = ~known.named("move", "movea")[first] & (known.mode[1][first] <= Mode.AN)
    moved = asked & immediate & (loads | known.named("move")[first])
    pooled = moved & (bits >= SURE) & _in_string_pools(land, refs, moved)
    for row in np.flatnonzero((asked | in_ram | flagged | command) & ~used & ~pooled).tolist():
        site, target = index.item(row), refs.target.item(row)
        at = target - program.base if program.holds(target) else None
        if at is not None and land.inside[at] and not compares[row] and bits[row] < 2 * HOPELESS:
            continue
        fate = usage.of_counterpart(site) if compares[row] else usage.of_constant(site)
        if subtracts[row] and not fate.is_address:
            fate |= usage.of_counterpart(site) & Fate.ADDRESS and Fate.INDEXED
        if compares[row]:
            used[row] = fate.is_address and (
                at is None or (bits[row] > 0 and _fits(land, at, fate))
            )
            number[row] &= not (fate.is_address and bits[row] > 2 * HOPELESS)
            number[row] &= not (in_ram[row] and known.named("cmpa")[first[row]])
        elif at is None:
            used[row] = fate.is_address
            number[row] = fate.is_number or (number[row] and not fate & Fate.ADDRESS)
        else:
            used[row] = _is_address(land, at, fate, bits.item(row))
            hidden = _could_hide(land, at, fate) and not flagged[row]
            # A sum in a register may be a base and an offset, whatever becomes of it.
            counted = fate.is_number and not (in_register[row] and bits[row] > HOPELESS)
            number[row] = counted or (number[row] and not hidden)
    rule[pooled | _in_fields(land, usage, refs, moved, bits >= SURE)] = Rule.POINTER_TABLE
    rule[used] = Rule.USED_AS_ADDRESS
    hinted = np.isin(refs.operand, hints.pointers) & (immediate | short | command)
    rule[hinted] = Rule.HINTED_POINTER
    number = (number & ~used & ~hinted) | np.isin(refs.operand, hints.not_pointers)
    return attrs.evolve(refs, rule=rule), number


def _in_fields(land: Landscape, usage: Usage, refs: References, moved: Mask, likely: Mask) -> Mask:
    """Constants that are stored in one field, and each name a known object."""
    base, found = land.sweep.program.base, np.zeros_like(moved)
    at, sites = refs.target[moved] - base, (refs.source[moved] - base) >> 1
    fields = np.array([usage.place(site, 1) or -1 for site in sites.tolist()], dtype=np.int64)
    found[moved] = in_pointer_groups(fields, at, land.known[at] & likely[moved])
    return found


def _in_string_pools(land: Landscape, refs: References, moved: Mask) -> Mask:
    """Addresses in one pool of strings, that each name the start of one."""
    whole, found = land.sweep.program.range, np.zeros_like(moved)
    inside = (refs.target >= whole.start) & (refs.target < whole.end)
    rows = np.flatnonzero(moved | (inside & (refs.kind == Kind.ADDRESS)))
    at = refs.target[rows] - whole.start
    starts, ends = masks.runs(land.in_string)
    pools = starts[starts - np.append(-_POOL_GAP - 1, ends[:-1]) > _POOL_GAP]
    pool = np.where(land.in_string[at], pools.searchsorted(at, side="right"), -1)
    found[rows] = in_pointer_groups(pool, at, land.known[at])
    return found


def _fits(land: Landscape, at: int, fate: Fate) -> bool:
    """Is the target the kind of thing that the value is used to reach?"""
    if land.code[at]:
        return Fate.JUMPED in fate and bool(land.start[at])
    return Fate.ACCESSED in fate


def _is_address(land: Landscape, at: int, fate: Fate, bits: float) -> bool:
    if Fate.DIRECTLY in fate:
        return bits > HOPELESS
    if fate.is_address:  # by a field, which may be another struct's
        return _fits(land, at, fate) and bits > HOPELESS
    if bits < SURE or not fate & (Fate.ADDRESS | Fate.INDEXED):
        return False
    # It is one term of an address, or only some uses of its field are as an address.
    if Fate.ADDED in fate:
        return bool(land.string[at])
    large = land.sweep.program.base + at >= _LARGEST_STRUCT
    base = Fate.INDEXED in fate and not fate & (Fate.ADDRESS | Fate.SCALED) and large
    return bool(land.known[at] or base) and (not land.code[at] or Fate.JUMPED in fate)


def _could_hide(land: Landscape, at: int, fate: Fate) -> bool:
    """Might it be an address, though it looks like a number?"""
    if fate.is_address:
        return _fits(land, at, fate) or Fate.DIRECTLY in fate
    # A chip that reads the program is given its address in parts, or halved.
    large = land.sweep.program.base + at > 0xFFFF
    return large and bool(land.after_code[at] or land.known[at]) and Fate.ADDED not in fate
