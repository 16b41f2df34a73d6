"""Pointer or number? The constants in instructions, judged by what is done with them."""

import attrs
import numpy as np

from port.analysis.dataflow.forward_transfer import ACCESSES, Added, How
from port.analysis.disassembly.explore import Explorer
from port.analysis.layouts.fates import Fate, Fates
from port.analysis.results.rules import Rule
from port.analysis.results.xrefs import LOWEST, Form, Kind, Xrefs
from port.analysis.superset.value_score import Scores
from port.analysis.xrefs.pointer_score import HOPELESS, SURE, ByteMap
from port.analysis.xrefs.pointer_tables import in_pointer_groups
from port.core import masks
from port.core.address import BUS_MASK
from port.core.masks import Ints, Mask, distinct
from port.games.hints import Hints
from port.m68k.effects import ADDS, ORDERED, SUBTRACTS
from port.m68k.forms import Mode
from port.m68k.table import table

_LARGEST_STRUCT = 0x20000  # below this, a constant that is added to something may be an offset


def judge_constants(
    byte_map: ByteMap, refs: Xrefs, explorer: Explorer, fates: Fates, hints: Hints
) -> tuple[Xrefs, Ints]:
    """The operands with their rules, less the numbers; and the sources of the proved numbers."""
    rows = np.flatnonzero(np.isin(refs.kind, (Kind.IMMEDIATE_ADDRESS, Kind.ADDRESS)))
    constants = _Constants(byte_map, refs.where(rows), explorer, fates)
    rule, is_number = refs.rule.copy(), np.isin(refs.operand, hints.not_pointers)
    hinted = np.isin(refs.operand[rows], hints.pointers) & constants.doubted
    rule[rows] = np.where(hinted, Rule.HINTED_POINTER, constants.rule)
    is_number[rows] |= constants.number & ~constants.used & ~hinted
    proved = refs.source[rows[constants.counted & is_number[rows]]]
    return attrs.evolve(refs, rule=rule).where(~is_number), proved


class _Constants:
    """Long immediates, and the operands of `lea` and `pea`. Each array has a row for each."""

    def __init__(self, byte_map: ByteMap, refs: Xrefs, explorer: Explorer, fates: Fates) -> None:
        sweep, program, target = byte_map.sweep, byte_map.sweep.program, refs.target
        self._map, self._refs, self._fates, self._program = byte_map, refs, fates, program
        self._site = (refs.source - program.base) >> 1
        self._first = sweep.words.take(self._site)
        self._immediate = immediate = refs.kind == Kind.IMMEDIATE_ADDRESS
        # Compilers load and push small numbers with `lea 8.w` and `pea 8.w`.
        self._short = ~immediate & (refs.form == Form.SHORT) & (target < 0x8000)
        high = (sweep.words[(refs.operand - program.base) >> 1] >> 8) * (refs.form == Form.LONG)
        plain, marked = high == 0, (high != 0) & (high != 0xFF)  # by the top byte
        in_range = (target >= max(program.base, LOWEST)) & (target <= program.range.end)
        inside, self._flagged = in_range & plain, in_range & marked
        command = ~immediate & marked  # `lea` also loads numbers
        self.doubted = immediate | self._short | command
        loads, compares = self._named("movea"), self._named("cmp", "cmpa", "cmpi")
        logical = ~self._named("move", "add", "adda", "addi", "sub", "suba", "subi")
        logical &= immediate & ~loads & ~compares
        self._asked = (immediate | self._short) & inside & ~logical
        outside = immediate & ~inside & (target >= 0x10000) & ~marked
        self._in_ram = outside & ~logical & masks.inside(target, [program.ram])

        self.used = np.zeros_like(immediate)  # as an address
        self.counted = np.zeros_like(immediate)  # with, and seen to be used for nothing else
        self._bits = self._weigh(explorer, loads, compares)
        self.used |= loads & outside & (target < 0xFFFF00)
        # With its top byte set, a RAM address is more often a negative number.
        self.number = self.doubted & (self._bits <= HOPELESS) & ~(self._in_ram & plain) & ~command
        likely, moved = self._bits >= SURE, self._asked & immediate & self._named("move", "movea")
        pooled = moved & likely & self._in_string_pools(moved)

        undecided = (self._asked | self._in_ram | command) & ~self.used & ~pooled
        self._follow_compared(undecided & compares)
        self._follow_loaded(undecided & ~compares)
        rules = {
            Rule.USED_AS_ADDRESS: self.used,
            Rule.POINTER_TABLE: pooled | self._in_fields(moved, likely),
            Rule.COMPARED: likely & compares & immediate,
            Rule.POINTER_LIKE: likely,
            Rule.LOOKALIKE: self.doubted,
        }
        self.rule = np.select([*rules.values()], [*rules], refs.rule)

    def _named(self, *names: str) -> Mask:
        return table().named(*names).take(self._first)

    def _weigh(self, explorer: Explorer, loads: Mask, compares: Mask) -> Scores:
        """How much likelier each is as an address: by its looks, its first uses and the others."""
        byte_map, sweep, base = self._map, self._map.sweep, self._program.base
        target, asked, immediate = self._refs.target, self._asked, self._immediate
        # An index is added to it; it is added to a base; it is counted with.
        indexed, offset, counted = np.zeros((3, len(target)), np.bool_)
        for row in np.flatnonzero(asked | self._flagged).tolist():
            if not (found := explorer.uses.get(self._refs.source.item(row))):
                continue
            self.used[row] = any(u.how <= How.GOTO and not u.added for u in found)
            if sums := [use.added for use in found if use.added]:
                indexed[row] = any(map(self._fates.is_base, sums[:2]))
                offset[row] = not indexed[row] and target[row] < _LARGEST_STRUCT
            elif (hows := {use.how for use in found}).isdisjoint(ACCESSES):
                counted[row] = bool(hows & {How.NUMBER, How.ACCUMULATED})

        bits, short = np.full(len(target), -np.inf), self._short
        bits[asked] = byte_map.worth(target[asked], self._refs.source[asked])
        bits += np.select([short & self._named("pea"), short, loads], [-9, -4, 2], -1)
        # Members of an enumeration lie close together, and most of them point at nothing.
        numbers, to = distinct(target[asked & immediate & (bits < 2 * HOPELESS)]), target[asked]
        crowded = numbers.searchsorted(to + 8) - numbers.searchsorted(to - 8) > 2
        bits[asked] -= 6 * (crowded & byte_map.code[to - base] & ~byte_map.is_entry(to - base))
        # Pointers are tested for equality; an ordered comparison is mostly with a size.
        then = sweep.words[self._site + sweep.length[self._site]]
        ordered = compares & table().named(*ORDERED)[then]
        bits -= 3 * ordered + 2 * self._named("add", "addi", "sub", "subi")
        bits += 7 * indexed - 4 * counted
        ordered |= counted
        # The fields of one large struct lie close together, and each is used again and again.
        fields = np.sort(target[offset])
        company = fields.searchsorted(target + 32) - fields.searchsorted(target - 32)
        bits -= offset * np.minimum(5 + company, 12)
        # An address that is loaded often is read through, or named, somewhere.
        values, counts = np.unique(target[asked & immediate], return_counts=True)
        common = values[(counts > 3) & ~byte_map.stands_out(values - base)]
        bits -= 3 * np.isin(target, np.setdiff1d(common, target[self.used]))
        # What is a number in one place is likely one in the others.
        bits -= 4 * np.isin(target, target[ordered & asked])
        # A routine's address is tested for equality, if the program keeps it somewhere.
        tested = asked & compares & immediate & ~ordered
        tested[tested] = byte_map.may_be_entry(target[tested] - base)
        bits[tested] = np.maximum(bits[tested], SURE)
        return bits

    def _follow_compared(self, rows: Mask) -> None:
        """Revise `used` and `number` by what each constant is compared with."""
        program, refs, bits = self._program, self._refs, self._bits
        # No walk is made whose answer could change neither.
        matters = self._in_ram | (bits > 0) | (self.number & (bits > 2 * HOPELESS))
        for row in np.flatnonzero(rows & (matters | (refs.target == program.range.end))).tolist():
            fate, target = self._fates.of_counterpart(refs.source.item(row)), refs.target.item(row)
            if fate.is_address:
                at = target - program.base
                self.used[row] = not program.holds(target) or (
                    bits[row] > 0 and self._fits(at, fate)
                )
                self.number[row] &= bits[row] <= 2 * HOPELESS
        self.number &= ~(rows & self._in_ram & self._named("cmpa"))

    def _follow_loaded(self, rows: Mask) -> None:
        """Revise `used`, `number` and `counted` by the fate of each constant."""
        program, fates, byte_map, number = self._program, self._fates, self._map, self.number
        in_register = (table().mode[1][self._first] <= Mode.AN) & ~self._named("move", "movea")
        adds, subtracts = in_register & self._named(*ADDS), self._named(*SUBTRACTS)
        for row in np.flatnonzero(rows).tolist():
            site, target = self._refs.source.item(row), self._refs.target.item(row)
            at, bits = (
                target - program.base if program.holds(target) else None,
                self._bits.item(row),
            )
            amiss = at is not None and byte_map.code[at] and not byte_map.start[at]
            if amiss and bits < 2 * HOPELESS:
                continue
            # What is added to anything but an index is no address, so no walk is needed to say so.
            if adds[row] and number[row] and (at is None or not self._could_hide(at, Fate.NOTHING)):
                register = table().register.item(1, self._first.item(row))
                if not fates.is_base(Added(register, site)):
                    continue
            # No reader of a field can make an address of what names the middle of an instruction.
            fate = fates.of_source(site, fields=not (amiss and number[row]))
            if subtracts[row] and not fate.is_address:
                fate |= fates.of_counterpart(site) & Fate.ADDRESS and Fate.INDEXED
            if at is None:
                self.used[row] = fate.is_address
                number[row] = fate.is_number or (number[row] and not fate & Fate.ADDRESS)
            else:
                self.used[row] = self._is_address(at, fate, bits)
                hidden = self._could_hide(at, fate) and not self._flagged[row]
                # A sum in a register may be a base and an offset, whatever becomes of it.
                self.counted[row] = fate.is_number and not in_register[row]
                by_use = fate.is_number and not (in_register[row] and bits > HOPELESS)
                number[row] = by_use or (number[row] and not hidden)

    def _in_fields(self, moved: Mask, likely: Mask) -> Mask:
        """Constants that are stored in one field, and each name a known object."""
        at, found = self._refs.target[moved] - self._program.base, np.zeros_like(moved)
        places = (self._fates.place(source, 1) for source in self._refs.source[moved].tolist())
        fields = np.array([p.is_field << 24 | p.at & BUS_MASK if p else -1 for p in places], int)
        found[moved] = in_pointer_groups(fields, at, self._map.known[at] & likely[moved])
        return found

    def _in_string_pools(self, moved: Mask) -> Mask:
        """Addresses in one pool of strings, that each name the start of one."""
        rows = moved | (~self._immediate & masks.inside(self._refs.target, [self._program.range]))
        at, found = self._refs.target[rows] - self._program.base, np.zeros_like(moved)
        found[rows] = in_pointer_groups(self._map.string_pool(at), at, self._map.known[at])
        return found

    def _fits(self, at: int, fate: Fate) -> bool:
        """Is the target the kind of thing that the value is used to reach?"""
        if self._map.code[at]:
            return Fate.JUMPED in fate and bool(self._map.start[at])
        return Fate.ACCESSED in fate

    def _is_address(self, at: int, fate: Fate, bits: float) -> bool:
        if fate.is_address:  # if not directly, then by a field, which may be another struct's
            return bits > HOPELESS and (Fate.DIRECTLY in fate or self._fits(at, fate))
        if bits < SURE or not fate & (Fate.ADDRESS | Fate.INDEXED):
            return False
        # It is one term of an address, or only some uses of its field are as an address.
        if Fate.ADDED in fate:
            return bool(self._map.string[at])
        large = self._program.base + at >= _LARGEST_STRUCT
        base = Fate.INDEXED in fate and not fate & (Fate.ADDRESS | Fate.SCALED) and large
        return bool(self._map.known[at] or base) and (not self._map.code[at] or Fate.JUMPED in fate)

    def _could_hide(self, at: int, fate: Fate) -> bool:
        """Might it be an address, though it looks like a number?"""
        if fate.is_address:
            return self._fits(at, fate) or Fate.DIRECTLY in fate
        # A chip that reads the program is given its address in parts, or halved.
        starts = self._map.known[at] or self._map.code[at - 1] > self._map.code[at]
        return self._program.base + at > 0xFFFF and bool(starts) and Fate.ADDED not in fate
