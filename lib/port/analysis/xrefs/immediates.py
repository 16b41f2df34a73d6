"""Pointer or number? The constants in instructions, judged by what is done with them."""

from typing import NamedTuple

import attrs
import numpy as np

from port.analysis.dataflow.forward_transfer import ACCESSES, Added, How
from port.analysis.disassembly.explore import Explorer
from port.analysis.layouts.fates import Fate, Fates
from port.analysis.results.rules import Rule
from port.analysis.results.xrefs import LOWEST, Form, Kind, Xrefs
from port.analysis.superset.sweep import Sweep
from port.analysis.superset.value_score import Scores
from port.analysis.xrefs.pointer_score import HOPELESS, SURE, ByteMap
from port.analysis.xrefs.pointer_tables import in_pointer_groups
from port.core.address import BUS_MASK
from port.core.masks import Mask, distinct
from port.games.hints import Hints
from port.m68k.effects import ADDS, ORDERED, SUBTRACTS
from port.m68k.forms import Mode
from port.m68k.table import table

_LARGEST_STRUCT = 0x20000  # below this, a constant that is added to something may be an offset


class _Operands:
    """What its instruction and its value say of each operand. Each array has a row for each."""

    def __init__(self, sweep: Sweep, refs: Xrefs) -> None:
        program, self._sweep = sweep.program, sweep
        self.refs, self.target = refs, refs.target
        self.site = (refs.source - program.base) >> 1
        self.immediate = immediate = refs.kind == Kind.IMMEDIATE_ADDRESS
        # Compilers load and push small numbers with `lea 8.w` and `pea 8.w`.
        self.short = (
            (refs.kind == Kind.ADDRESS) & (refs.form == Form.SHORT) & (refs.target < 0x8000)
        )
        taken = (refs.kind == Kind.ADDRESS) & (refs.form == Form.LONG)
        high = np.where(immediate | taken, sweep.words[(refs.operand - program.base) >> 1] >> 8, 0)
        self.plain, marked = high == 0, (high != 0) & (high != 0xFF)  # by the top byte
        in_range = (refs.target >= max(program.base, LOWEST)) & (refs.target <= program.range.end)
        inside, self.flagged = in_range & self.plain, in_range & marked
        self.command = taken & marked  # `lea` also loads numbers
        self.doubted = immediate | self.short | self.command
        self.loads, self.compares = self.named("movea"), self.named("cmp", "cmpa", "cmpi")
        logical = ~self.named("move", "add", "adda", "addi", "sub", "suba", "subi")
        logical &= immediate & ~self.loads & ~self.compares
        self.asked = (immediate | self.short) & inside & ~logical
        self.outside = immediate & ~inside & (refs.target >= 0x10000) & ~marked
        self.in_ram = self.outside & ~logical & (refs.target >= program.ram.start)
        self.in_ram &= refs.target < program.ram.end

    def named(self, *names: str) -> Mask:
        return table().named(*names).take(self._sweep.words.take(self.site))


def judge_constants(
    byte_map: ByteMap, refs: Xrefs, explorer: Explorer, fates: Fates, hints: Hints
) -> tuple[Xrefs, Mask]:
    """Give each operand that could be a number its rule, and say which are numbers for sure."""
    ops = _Operands(byte_map.sweep, refs)
    near = _nearby_uses(ops, explorer, fates)
    bits = _weigh(byte_map, ops, near)
    used = near.used | (ops.loads & ops.outside & (refs.target < 0xFFFF00))
    likely = bits >= SURE
    rule = np.select(
        [likely & ops.compares & ops.immediate, likely, ops.doubted],
        [Rule.COMPARED, Rule.POINTER_LIKE, Rule.LOOKALIKE],
        refs.rule,
    )
    # With its top byte set, a RAM address is more often a negative number.
    number = ops.doubted & (bits <= HOPELESS) & ~(ops.in_ram & ops.plain) & ~ops.command
    moved = ops.asked & ops.immediate & ops.named("move", "movea")
    pooled = moved & likely & _in_string_pools(byte_map, refs, moved)

    undecided = (ops.asked | ops.in_ram | ops.command) & ~used & ~pooled
    _follow_compared(byte_map, fates, ops, bits, undecided & ops.compares, used, number)
    _follow_loaded(byte_map, fates, ops, bits, undecided & ~ops.compares, used, number)

    rule[pooled | _in_fields(byte_map, fates, refs, moved, likely)] = Rule.POINTER_TABLE
    rule[used] = Rule.USED_AS_ADDRESS
    hinted = np.isin(refs.operand, hints.pointers) & ops.doubted
    rule[hinted] = Rule.HINTED_POINTER
    number = (number & ~used & ~hinted) | np.isin(refs.operand, hints.not_pointers)
    return attrs.evolve(refs, rule=rule), number


class _Nearby(NamedTuple):
    """What the instructions just after each load do with its constant."""

    used: Mask  # as an address
    base: Mask  # an index is added to it
    offset: Mask  # it is added to a base
    counted: Mask


def _nearby_uses(ops: _Operands, explorer: Explorer, fates: Fates) -> _Nearby:
    near = _Nearby(*np.zeros((4, len(ops.refs)), dtype=np.bool_))
    for row in np.flatnonzero(ops.asked | ops.flagged).tolist():
        if not (found := explorer.uses.get(ops.refs.source.item(row))):
            continue
        near.used[row] = any(u.how in (*ACCESSES, How.GOTO) and not u.added for u in found)
        hows = {use.how for use in found}
        if sums := [use.added for use in found if use.added]:
            near.base[row] = any(map(fates.is_base, sums[:2]))
            near.offset[row] = not near.base[row] and ops.target[row] < _LARGEST_STRUCT
        else:
            near.counted[row] = hows.isdisjoint(ACCESSES) and bool(
                hows & {How.NUMBER, How.ACCUMULATED}
            )
    return near


def _weigh(byte_map: ByteMap, ops: _Operands, near: _Nearby) -> Scores:
    """How much likelier each is as an address, by its looks and by the other constants."""
    sweep, target, asked, immediate = byte_map.sweep, ops.target, ops.asked, ops.immediate
    base = sweep.program.base
    bits = np.full(len(target), -np.inf)
    bits[asked] = byte_map.worth(target[asked], ops.refs.source[asked])
    bits += np.select([ops.short & ops.named("pea"), ops.short, ops.loads], [-9, -4, 2], -1)
    # Members of an enumeration lie close together, and most of them point at nothing.
    numbers = distinct(target[asked & immediate & (bits < 2 * HOPELESS)])
    crowded = numbers.searchsorted(target + 8) - numbers.searchsorted(target - 8) > 2
    to = target[asked] - base
    bits[asked] -= 6 * (crowded[asked] & byte_map.code[to] & ~byte_map.is_entry(to))
    # Pointers are tested for equality; an ordered comparison is mostly with a size.
    then = sweep.words[ops.site + sweep.length[ops.site]]
    ordered = ops.compares & table().named(*ORDERED)[then]
    bits -= 3 * ordered + 2 * ops.named("add", "addi", "sub", "subi")
    bits += 7 * near.base - 4 * near.counted
    ordered |= near.counted
    # The fields of one large struct lie close together, and each is used again and again.
    fields = np.sort(target[near.offset])
    company = fields.searchsorted(target + 32) - fields.searchsorted(target - 32)
    bits -= near.offset * np.minimum(5 + company, 12)
    # An address that is loaded often is read through, or named, somewhere.
    values, counts = np.unique(target[asked & immediate], return_counts=True)
    common = values[(counts > 3) & ~byte_map.stands_out(values - base)]
    bits -= 3 * np.isin(target, np.setdiff1d(common, target[near.used]))
    # What is a number in one place is likely one in the others.
    bits -= 4 * np.isin(target, target[ordered & asked])
    # A routine's address is tested for equality, if the program keeps it somewhere.
    tested = asked & ops.compares & immediate & ~ordered
    tested[tested] = byte_map.may_be_entry(target[tested] - base)
    bits[tested] = np.maximum(bits[tested], SURE)
    return bits


def _follow_compared(
    byte_map: ByteMap,
    fates: Fates,
    ops: _Operands,
    bits: Scores,
    rows: Mask,
    used: Mask,
    number: Mask,
) -> None:
    """Revise `used` and `number` by what each constant is compared with."""
    program = byte_map.sweep.program
    # No walk is made whose answer could change neither.
    matters = ops.in_ram | (bits > 0) | (number & (bits > 2 * HOPELESS))
    for row in np.flatnonzero(rows & (matters | (ops.target == program.range.end))).tolist():
        fate, target = fates.of_counterpart(ops.refs.source.item(row)), ops.target.item(row)
        if fate.is_address:
            at = target - program.base
            used[row] = not program.holds(target) or (bits[row] > 0 and _fits(byte_map, at, fate))
            number[row] &= bits[row] <= 2 * HOPELESS
    number &= ~(rows & ops.in_ram & ops.named("cmpa"))


def _follow_loaded(
    byte_map: ByteMap,
    fates: Fates,
    ops: _Operands,
    bits: Scores,
    rows: Mask,
    used: Mask,
    number: Mask,
) -> None:
    """Revise `used` and `number` by the fate of each constant."""
    program, subtracts = byte_map.sweep.program, ops.named(*SUBTRACTS)
    first = byte_map.sweep.words[ops.site]
    in_register = (table().mode[1][first] <= Mode.AN) & ~ops.named("move", "movea")
    adds, register = in_register & ops.named(*ADDS), table().register[1][first]
    for row in np.flatnonzero(rows).tolist():
        site, target = ops.refs.source.item(row), ops.target.item(row)
        at = target - program.base if program.holds(target) else None
        amiss = at is not None and byte_map.code[at] and not byte_map.start[at]
        if amiss and bits[row] < 2 * HOPELESS:
            continue
        # What is added to anything but an index is no address, so no walk is needed to say so.
        settled = number[row] and (at is None or not _could_hide(byte_map, at, Fate.NOTHING))
        if settled and adds[row] and not fates.is_base(Added(register.item(row), site)):
            continue
        # No reader of a field can make an address of what names the middle of an instruction.
        fate = fates.of_source(site, fields=not (amiss and number[row]))
        if subtracts[row] and not fate.is_address:
            fate |= fates.of_counterpart(site) & Fate.ADDRESS and Fate.INDEXED
        if at is None:
            used[row] = fate.is_address
            number[row] = fate.is_number or (number[row] and not fate & Fate.ADDRESS)
        else:
            used[row] = _is_address(byte_map, at, fate, bits.item(row))
            hidden = _could_hide(byte_map, at, fate) and not ops.flagged[row]
            # A sum in a register may be a base and an offset, whatever becomes of it.
            counted = fate.is_number and not (in_register[row] and bits[row] > HOPELESS)
            number[row] = counted or (number[row] and not hidden)


def _in_fields(byte_map: ByteMap, fates: Fates, refs: Xrefs, moved: Mask, likely: Mask) -> Mask:
    """Constants that are stored in one field, and each name a known object."""
    base, found = byte_map.sweep.program.base, np.zeros_like(moved)
    at, places = refs.target[moved] - base, (fates.place(s, 1) for s in refs.source[moved].tolist())
    fields = np.array([p.is_field << 24 | p.at & BUS_MASK if p else -1 for p in places], np.int64)
    found[moved] = in_pointer_groups(fields, at, byte_map.known[at] & likely[moved])
    return found


def _in_string_pools(byte_map: ByteMap, refs: Xrefs, moved: Mask) -> Mask:
    """Addresses in one pool of strings, that each name the start of one."""
    whole, found = byte_map.sweep.program.range, np.zeros_like(moved)
    inside = (refs.target >= whole.start) & (refs.target < whole.end)
    rows = np.flatnonzero(moved | (inside & (refs.kind == Kind.ADDRESS)))
    at = refs.target[rows] - whole.start
    found[rows] = in_pointer_groups(byte_map.string_pool(at), at, byte_map.known[at])
    return found


def _fits(byte_map: ByteMap, at: int, fate: Fate) -> bool:
    """Is the target the kind of thing that the value is used to reach?"""
    if byte_map.code[at]:
        return Fate.JUMPED in fate and bool(byte_map.start[at])
    return Fate.ACCESSED in fate


def _is_address(byte_map: ByteMap, at: int, fate: Fate, bits: float) -> bool:
    if Fate.DIRECTLY in fate:
        return bits > HOPELESS
    if fate.is_address:  # by a field, which may be another struct's
        return _fits(byte_map, at, fate) and bits > HOPELESS
    if bits < SURE or not fate & (Fate.ADDRESS | Fate.INDEXED):
        return False
    # It is one term of an address, or only some uses of its field are as an address.
    if Fate.ADDED in fate:
        return bool(byte_map.string[at])
    large = byte_map.sweep.program.base + at >= _LARGEST_STRUCT
    base = Fate.INDEXED in fate and not fate & (Fate.ADDRESS | Fate.SCALED) and large
    return bool(byte_map.known[at] or base) and (not byte_map.code[at] or Fate.JUMPED in fate)


def _could_hide(byte_map: ByteMap, at: int, fate: Fate) -> bool:
    """Might it be an address, though it looks like a number?"""
    if fate.is_address:
        return _fits(byte_map, at, fate) or Fate.DIRECTLY in fate
    # A chip that reads the program is given its address in parts, or halved.
    large = byte_map.sweep.program.base + at > 0xFFFF
    starts = byte_map.known[at] or byte_map.code[at - 1] > byte_map.code[at]
    return large and bool(starts) and Fate.ADDED not in fate
