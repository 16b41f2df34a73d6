"""Find what a fighter's code does with a state or type number, apart from storing it.

The host may number a jump table's entries otherwise. A test for one number can be rewritten, and a
copy to a place of the same numbering needs nothing. Every other use is a `NumberRead`.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from port.analysis.dataflow.forward_transfer import ADDRESS_OF, How, Start
from port.analysis.field_accesses import Place, Touch
from port.analysis.layouts.accesses import Naming, namings_in, reached
from port.analysis.layouts.may_read.flow import Layouts
from port.analysis.layouts.struct_offsets import ram_bases
from port.analysis.results.survey import JumpTable
from port.fighters.numbers.curves import EVERY_ID, Curve
from port.fighters.numbers.flow import Follower
from port.fighters.numbers.places import Overlap
from port.fighters.numbers.switches import Switch
from port.fighters.numbers.values import Event, Notes, Number
from port.fighters.selections import Selections
from port.m68k.decode import SP, Instruction
from port.m68k.forms import Access, Mode
from port.study.tables.type_model import NumberRead, NumberSite

_MOST_OBJECTS = 32  # of a pool, whose length is not known
_BELOW_FLAG = 0x80  # a mask that keeps these numbers only drops a flag
_BY_OFFSET = (Mode.INDIRECT, Mode.DISP, Mode.INDEX)


class FighterReads(NamedTuple):
    tests: dict[int, set[NumberSite]]  # by the number that they single out
    others: set[NumberRead]


class _Read(NamedTuple):
    touch: Touch
    below: int  # bytes that it reads after the number
    sure: bool  # it is known to read the object that the table is for


def byte_of(follower: Follower, at: int, below: int, number: int | None) -> int | None:
    """The byte of an instruction's constant that holds the number."""
    instruction, byte = follower.graph.at(at), at + 1 - below
    if instruction.name != "moveq":
        if instruction.operands[0].mode is not Mode.IMMEDIATE:
            return None
        byte += max(instruction.size, 2)
    return (
        byte if byte > at and follower.graph.program.number(byte, 1, "opcode") == number else None
    )


def follow_reads(
    follower: Follower, switch: Switch, wanted: Callable[[int], bool]
) -> Iterator[tuple[Overlap, Notes]]:
    """What other code does with the number that indexes a table."""
    for touch in follower.accesses.touching(switch.place):
        read = Overlap(touch)
        if touch.access is Access.READ and wanted(read.at) and switch.reads(read) != "no":
            yield read, follower.trace(touch)


class NumberReads:
    def __init__(self, layouts: Layouts, own: Selections) -> None:
        self._layouts, self._own, self._follower = layouts, own, own.numbers
        self._graph, self._accesses = self._follower.graph, self._follower.accesses
        self._follow, self._identity = own.numbers.trace, own.numbers.identity.curve
        self._by_start: dict[tuple[bool, int], list[Touch]] = defaultdict(list)
        self._namings: list[Naming] = []
        starts = self._graph.survey.starts
        for at in filter(self._accesses.lists, starts[own.are_own(starts)].tolist()):
            self._index(self._graph.at(at))

    def _index(self, it: Instruction) -> None:
        self._namings += (each for each in namings_in(it) if not self._own.is_own(each.address))
        for slot, operand in enumerate(it.operands):
            size = it.size * it.operands[1].value.bit_count() if it.name == "movem" else it.size
            touch = Touch(it.address, slot, size, operand.access)
            if operand.access not in (Access.READ, Access.ADDRESS):
                continue
            if (variable := self._accesses.variable(it.address, slot)) is not None:
                self._by_start[False, variable].append(touch)
            elif operand.mode in _BY_OFFSET and operand.register != SP:
                self._by_start[True, operand.value].append(touch)

    def is_read(self, switch: Switch) -> bool:
        return any(self._reads(switch, switch.place))

    def of(self, switch: Switch, engine: list[tuple[Overlap, Notes]]) -> FighterReads:
        """`engine` are the engine's reads, which may copy the number or hand it to the fighter."""
        engine = [each for each in engine if switch.reads(each[0]) == "yes"]
        copies = (copy for _, notes in engine for copy in notes.copies.items())
        places = {switch.place} | {
            place for (at, place), n in copies if self._is_whole(n) and not self._own.is_own(at)
        }
        reads = {read for place in places for read in self._reads(switch, place)}
        followed = [(read, self._follow(read.touch, self._curve(read))) for read in reads]
        followed += ((_Read(read.touch, 0, False), notes) for read, notes in engine)
        compared = {each for _, notes in followed for each in notes.compared}
        found = FighterReads(defaultdict(set), set())
        for read, notes in followed:
            is_wide = read.touch.size > switch.place.size
            uses = self._other_uses(switch, places, compared, read, notes)
            found.others.update(NumberRead(at, what) for at, what in uses)
            for event in notes.events:
                if event.kind in ("mask", "lost") or not self._own.is_own(event.address):
                    continue
                numbers = [n for n in range(_BELOW_FLAG) if event.holds >> n & 1]
                is_exact = event.kind == "comparison" and event.address == read.touch.address
                if event.kind == "bit_set" or (is_wide and not is_exact):
                    found.others.add(NumberRead(event.address, "works with"))
                elif event.kind == "comparison" and len(numbers) == 1:
                    found.tests[numbers[0]].add(self._test(read, notes, event, numbers[0]))
                else:
                    sides = event.holds & EVERY_ID, EVERY_ID & ~event.holds
                    found.others.add(NumberRead(event.address, "tests several values of", sides))
        return found

    def _is_whole(self, number: Number) -> bool:
        low = number.curve.values[:_BELOW_FLAG]
        return not number.loose and bool((low == self._identity.values[:_BELOW_FLAG]).all())

    def _curve(self, read: _Read) -> Curve:
        """A wide comparison is taken to match in its other bytes."""
        it, shift = self._graph.at(read.touch.address), 8 * read.below
        rest = it.operands[0].value & ~(0xFF << shift) if it.name == "cmpi" else 0
        return self._identity.apply("left", shift, 4).apply("or", rest * (read.touch.size > 1), 4)

    def _reads(self, switch: Switch, place: Place) -> Iterator[_Read]:
        """The fighter's: by offset, by an object's address, or through the place's address."""
        pools = [pool for pool in switch.pools if pool and place.is_field]
        objects = {p.first + n * p.step for p in pools for n in range(_MOST_OBJECTS) if p.step > 1}
        firsts = {pool.first for pool in pools}
        for base in (0, *sorted(objects | firsts)):
            at = base + place.at
            for start in range(at + place.size - 1, at - 16, -1):
                for touch in self._by_start.get((place.is_field and not base, start), ()):
                    below = start + touch.size - at - place.size
                    is_address = touch.access is Access.ADDRESS
                    if (start != at or not place.at) if is_address else below < 0:
                        continue
                    is_named = base or not place.is_field
                    verdict = base in (0, *firsts) if is_named else self._verdict(switch, touch)
                    if verdict is None:
                        continue
                    sure = verdict and place == switch.place and not switch.is_one_of_many
                    if is_address:
                        yield from (_Read(each, 0, False) for each in self._through(touch, place))
                    elif verdict or touch.size <= place.size or self._is_test(touch):
                        # Any buffer is read in words and longs.
                        yield _Read(touch, min(below, 3), sure)

    def _is_test(self, touch: Touch) -> bool:
        return self._graph.at(touch.address).name in ("cmpi", "cmp")

    def _verdict(self, switch: Switch, touch: Touch) -> bool | None:
        """True if it reads one of the table's objects, False if it may, and None if not."""
        at, operand = touch.address, self._graph.at(touch.address).operands[touch.slot]
        is_local = operand.register == self._graph.frame_register(at)
        verdict = "no" if is_local else switch.reads(Overlap(touch))
        if verdict != "maybe":
            return verdict == "yes" or None
        gates = self._own.numbers.pools.gates(at, operand.register)
        bases = ram_bases(self._layouts, at, operand.register)
        if not bases and (any(self._own.data(at)) or operand.mode is Mode.INDEX):
            return None
        if (
            gates
            and switch.gates
            and gates.isdisjoint(switch.gates)
            and self._is_type(switch, gates)
        ):
            return None
        return bool(bases) and bases <= {pool.first for pool in switch.pools if pool}

    def _is_type(self, switch: Switch, gates: frozenset[int]) -> bool:
        """Do the table and the read serve different entries of one other table?"""
        return any(gates | switch.gates <= set(s.handlers) for s in self._own.switches.values())

    def _through(self, lea: Touch, place: Place) -> Iterator[Touch]:
        for use in self._layouts.uses(Start(lea.address, ADDRESS_OF + lea.slot)):
            if use.how is How.READ and not use.offset and self._own.is_own(use.at):
                yield Touch(use.at, use.slot, use.size, Access.READ)

    def _other_uses(
        self,
        switch: Switch,
        places: set[Place],
        compared: set[tuple[int, int]],
        read: _Read,
        notes: Notes,
    ) -> Iterator[tuple[int, str]]:
        """The host's engine has the host's numbers, so it counts only with what it is handed."""
        is_own, stores = self._own.is_own, {write.at for write in switch.selector.writes}

        def counts(at: int) -> bool:
            return is_own(at) or is_own(read.touch.address)

        for (at, place), number in notes.copies.items():
            low = Place(place.is_field, place.at + place.size - read.below - 1, 1)
            kept = number.curve is self._curve(read) or self._is_whole(number)
            is_same = any(low == Place(p.is_field, p.at + p.size - 1, 1) for p in places)
            if counts(at) and not (kept and is_same) and at not in stores:
                yield at, f"keeps in {place} a copy of"
        for site in notes.sites:
            tables = {base.value for base in site.bases}
            is_its = is_own(site.address) or any(map(is_own, tables))
            if is_its and switch.jumps.table not in tables:
                yield site.address, "indexes a table by"
        for at, slot in notes.compared:
            if is_own(at) and (at, 1 - slot) not in compared:
                yield at, "compares a value that is no constant with"
        for event in notes.events:
            if event.kind == "lost" and counts(event.address) and event.address not in stores:
                yield event.address if is_own(event.address) else read.touch.address, "works with"

    def _test(self, read: _Read, notes: Notes, test: Event, number: int) -> NumberSite:
        it, at = self._graph.at(test.address), test.address
        masks = (event.curve for event in notes.events if event.kind == "mask" and event.curve)
        is_plain = it.name in ("cmp", "cmpi") and all(self._is_whole(Number(m)) for m in masks)
        if not is_plain or any(e.address == at and e.kind == "range_check" for e in notes.events):
            return NumberSite(at, None, "opcode", read.sure, "test")
        registers = (each.register for each in it.operands if each.mode is Mode.DN)
        for origins in (self._follower.origins.of(at, register) for register in registers):
            load = min(origins)
            if len(origins) == 1 and load.kind == "constant" and self._own.is_own(load.at):
                at = load.at if it.operands[0].mode is not Mode.IMMEDIATE else at
        byte = byte_of(self._follower, at, read.below, number)
        return NumberSite(at, byte, "opcode", read.sure, "test")

    def by_address(self, jumps: JumpTable, numbers: tuple[int | None, ...]) -> Iterator[NumberRead]:
        """The fighter's own reads of the table. `map` asks about an entry that it names."""
        switch, span = self._own.switches.get(jumps), jumps.range
        for naming in (each for each in self._namings if each.address in span):
            named = (naming.address - jumps.table) // jumps.stride
            for use, offset, stride, indexes, _ in reached(self._layouts, naming.start):
                entry = (naming.address + offset - jumps.table) // jumps.stride
                if use.how not in (How.READ, How.GOTO) or not self._own.is_own(use.at):
                    continue
                if indexes or stride or (named and entry != named):
                    slices = (self._own.feeds.slice(i.at, i.register) for i in indexes)
                    if not (switch and any(switch.place in each.places for each in slices)):
                        yield NumberRead(use.at, "picks an entry by address, in place of")
                elif not named and 0 <= entry < len(numbers) and numbers[entry] is not None:
                    bit = 1 << (numbers[entry] or 0)
                    yield NumberRead(use.at, "picks an entry by address, in place of", (bit, bit))

    def past_end(self, jumps: JumpTable) -> int | None:
        """An instruction that uses an entry after the table's last, so the table may be longer.

        The survey ends a table at any address that code names.
        """
        graph, end, switch = self._graph, jumps.range.end, self._own.switches.get(jumps)
        size = {"long_pointer": 4, "word_offset": 2}.get(jumps.format)
        if not size or jumps.bound != "layout" or not graph.program.holds(end, size):
            return None
        target = graph.program.number(end, size, jumps.view, signed=True) + (jumps.relative_to or 0)
        if end in graph.starts or target not in graph.starts:
            return None
        if any(other.table == end for other in graph.survey.jump_tables):
            return None
        users = [each.start.at for each in self._namings if each.address == end]
        for store in switch.selector.stores if switch and switch.alone else ():
            assert switch
            if self._own.is_own(store.at) and switch.reads(store.write) == "yes":
                number = store.number or 0
                if (
                    number < _BELOW_FLAG
                    and switch.curve.values[number] >= jumps.entries * jumps.stride
                ):
                    users.append(store.at)
        return min(users, default=None)

    @functools.cached_property
    def _data_readers(self) -> dict[int, list[Touch]]:
        starts, found = self._graph.survey.starts, defaultdict(list)
        for at in starts[self._own.are_own(starts)].tolist():
            for datum in self._own.data(at) if self._graph.at(at).name == "move" else ():
                found[datum.address].append(Touch(at, 0, datum.size, Access.READ))
        return found

    def second_use(self, site: NumberSite, switch: Switch | None) -> int | None:
        """An instruction that uses the site's value as something other than this number."""
        if site.role == "data":
            loads = self._data_readers.get(site.at, [])
        else:
            it = self._graph.at(site.at)
            loads = [Touch(site.at, 0, it.size, Access.READ)] * (it.name in ("move", "moveq"))
        stores = {write.at for write in switch.selector.writes} if switch else set()
        for load in loads:
            meant, others = self._ends(load, stores, site.role == "test")
            # The routine that takes the number may well look other things up by it.
            takers = {self._graph.routine(at) for at in meant if not self._own.is_own(at)}
            left = [
                a for a in others if self._own.is_own(a) or self._graph.routine(a) not in takers
            ]
            if len(left) > (not meant):
                return min(left)
        return None

    def _ends(
        self, load: Touch, stores: set[int], is_test: bool, *, onward: bool = True
    ) -> tuple[set[int], set[int]]:
        """The instructions that use a value as the number, and those that use it otherwise."""
        notes, tables = self._follow(load), {jumps.table for jumps in self._own.tables}
        ends = {site.address for site in notes.sites} | {at for at, _ in notes.copies}
        ends |= {e.address for e in notes.events if e.kind == "lost" and e.address != load.address}
        tests = {at for at, _ in notes.compared} | notes.comparisons
        ends |= set(filter(self._own.is_own, tests))
        meant = ends & stores | (tests if is_test else set())
        meant |= {s.address for s in notes.sites if any(b.value in tables for b in s.bases)}
        for at, place in notes.copies if onward else ():
            later = self._by_start.get((place.is_field, place.at), ()) if at not in meant else ()
            reads = (touch for touch in later if touch.access is Access.READ)
            found = [self._ends(touch, stores, False, onward=False) for touch in reads]
            if any(each for each, _ in found):  # it is only on its way there
                meant = meant.union(*(each for each, _ in found))
                ends = ends.union(*(each for _, each in found)) - {at}
        return meant, ends - meant
