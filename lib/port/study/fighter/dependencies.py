"""What a fighter depends on in the engine, and how the host's differs: code, tables and colours."""

import itertools
from collections.abc import Collection, Iterable, Iterator

from port.analysis.dataflow.forward_transfer import ADDRESS_OF, VALUE_OF, Start
from port.analysis.layouts.accesses import Naming
from port.analysis.match.tokens import Role
from port.boards.cps2.sprites import OBJECT_RAM
from port.core.address import hex_address
from port.fighters.ownership import Ownership
from port.m68k.forms import Access, Mode
from port.m68k.text import text
from port.study.fighter.callees import Callee, Callees
from port.study.fighter.constants import Load, MovedCode
from port.study.fighter.contracts import Contracts, told
from port.study.fighter.model import Doubt
from port.study.fighter.palettes import Differences, palette_doubts
from port.study.fighter.ram_layout import RamLayout
from port.study.fighter.registers import Conventions
from port.study.fighter.table_numbers import TableNumbers
from port.study.fighter.tile_codes import tile_codes

_MOST_TOLD = 5
_PALETTE_BITS = 0x1F


class Dependencies:
    def __init__(
        self,
        ram: RamLayout,
        moved: MovedCode,
        ownership: Ownership,
        id: int,
        named: Collection[int],
    ) -> None:
        """`named` are the addresses outside the fighter that it holds."""
        match, own, contents = ram.match, moved.own, moved.contents
        self._match, self.own, self._moved, self._layouts = match, own, moved, ram.layouts
        self._sprites = [*ownership.walk_of(id).sprites, *contents.records.sprites]
        self.callees = Callees(match, own, named)
        self._contracts = Contracts(ram, moved, self.callees, named)
        self._tables = TableNumbers(match, ownership.xref_graph, own, self.callees, id)
        self._conventions = Conventions(match, moved.code)
        self.doubts = self._tables.doubts()
        self.doubts += (*self._handlers(), *self._tile_codes(), *self._palettes())
        self.doubts += (*self._conventions.at_entries(), *self._readers(), *self._other_values())

    def of_routine(self, entry: int) -> Iterator[str]:
        """How it differs from its twin, with all that it calls. Only the nearest are given."""
        found = (
            what + f", in {hex_address(self.callees.entry(callee))}, which it runs" * bool(n)
            for n, callee in enumerate(self.callees.below[entry])
            for what in self._differences(callee, root=not n)
        )
        registers = self._conventions.of_routine(entry, self._match.twin(entry).settled)
        return itertools.islice(itertools.chain(found, registers), _MOST_TOLD)

    def of_data(self, address: int, there: int | None) -> Iterator[str]:
        """How data that the fighter names differs from its twin, where the fighter reads it."""
        starts = (entry.start for entry in self._layouts.naming(address))
        own = [Naming(start, 0, address) for start in sorted(starts) if self.own.is_own(start.at)]
        for naming in own or [Naming(Start(0, 0), -1, address)]:  # only its data holds the address
            if found := self._tables.difference(naming, there):
                yield found
                return

    def _differences(
        self, callee: Callee, *, root: bool = False, of_colours: bool = False
    ) -> Iterator[str]:
        entry = self.callees.entry(callee)
        if (
            not root
            or entry in self.callees.handlers
            or self._match.twin(entry).settled is not None
        ):
            yield from self._contracts.differences(callee, is_named=root, of_colours=of_colours)
        yield from self._in_data(self.callees.instructions(callee))

    def _in_data(self, instructions: Iterable[tuple[int, int]]) -> Iterator[str]:
        """That these name. Each is given by its index in the match, with the host's."""
        ours, theirs = self._match.pairs.donor.tokens, self._match.pairs.host.tokens
        for i, j in instructions:
            for slot in (slot for slot in (0, 1) if j >= 0 and ours.role[slot, i] == Role.DATA):
                at = ours.starts.item(i)
                is_value = self._layouts.follower.graph.at(at).operands[slot].mode is Mode.IMMEDIATE
                start = Start(at, (VALUE_OF if is_value else ADDRESS_OF) + slot)
                naming = Naming(start, slot, ours.value.item(slot, i))
                if found := self._tables.difference(naming, theirs.value.item(slot, j)):
                    yield found

    def _handlers(self) -> Iterator[Doubt]:
        for at in self.callees.handlers:
            if first := next(self.of_routine(at), None):
                message = f"The handler {hex_address(at)}, which it selects, has {first}"
                advice = "For the donor's behaviour, give the type a new entry in `types`"
                yield Doubt("twin_differs", at, message, advice, blocks=False)

    def _readers(self) -> Iterator[Doubt]:
        """One for each routine of the engine that reads its data otherwise than the host's."""
        own, graph, callees = self.own, self._moved.graph, self.callees
        loads = [
            k for k in self._moved.loads if k.source == "data" and k.places and own.data(k.read.at)
        ]
        loads = [load for load in loads if not own.is_own(load.read.at)]
        reads = [*(load.read for load in loads), *self._moved.inline_reads()]
        told_of, advice = set[Callee](), "Data is not converted: patch it to the host's format"
        words = {sprite.address for sprite in self._sprites}
        tiles = {load.read.at for load in loads if not words.isdisjoint(load.places)}
        for at, slot in sorted({(r.at, int(r.value.holder == VALUE_OF + 1)) for r in reads}):
            found = self._contracts.of_read(at, slot, is_tile=at in tiles)
            if not own.is_own(at) and (why := next(found, None)):
                told_of.add(callees.of(at, None))
                message = f"`{text(graph.at(at))}` reads the fighter's data. {why}"
                yield Doubt("twin_differs", at, message, advice, blocks=False)
        lone, confirmed = dict[int, Load](), set[int]()
        for load in loads:
            entry = graph.routine(load.read.at)
            if all(self._match.twin(at).settled is None for at in (load.read.at, entry)):
                if not own.is_anothers(load.read.at):  # such code stays behind
                    lone.setdefault(entry, load)
            else:
                confirmed.update(load.places)
        for it, _, _, places, _ in (k for k in lone.values() if confirmed.isdisjoint(k.places)):
            told_of.add(callees.of(it.address, None))
            message = f"`{text(it)}` reads the fighter's data at {hex_address(min(places))}. Its "
            message += "routine has no twin, so it is not known that the host reads such data "
            yield Doubt("twin_differs", it.address, f"{message}in the same way", advice, False)
        # How much is copied to video memory, and where to, is for the check of palettes.
        for at in sorted(
            {r.at for r in reads if not (own.is_own(r.at) or self._layouts.outputs(r))}
        ):
            if (routine := callees.of(at, None)) in told_of:
                continue
            told_of.add(routine)
            every = (
                what for run in callees.around(at) for what in self._contracts.differences(run)
            )
            if shown := "; ".join(itertools.islice(every, _MOST_TOLD)):
                message = f"The routine that reads its data at {hex_address(at)} has {shown}"
                advice = "If the fighter needs the donor's behaviour, hook the host's routine"
                yield Doubt("twin_differs", callees.entry(routine), message, advice, blocks=False)

    def _other_values(self) -> Iterator[Doubt]:
        """One for each place that it reads, and that the host's engine sets to another constant."""
        own, accesses = self.own, self._moved.accesses
        asked = {switch.place for switch in own.switches.values()}  # those are renumbered
        advice = "If the value means something to the fighter, patch its code to expect the host's"
        for it in self._moved.code.values():
            for slot in (slot for slot, o in enumerate(it.operands) if o.access is Access.READ):
                place = accesses.place(it, slot)
                # Structs share offsets, so a field counts only where it is tested for that value.
                if not place or place in asked or (place.is_field and it.name != "cmpi"):
                    continue
                for found, values in self._contracts.stored_otherwise(place):
                    if place not in asked and (it.name != "cmpi" or it.operands[0].value in values):
                        asked.add(place)
                        message = f"It reads {place} at {hex_address(it.address)}, which the "
                        message += f"engine sets with {told(found)}"
                        yield Doubt("twin_differs", it.address, message, advice, blocks=False)

    def _tile_codes(self) -> Iterator[Doubt]:
        words = {sprite.address for sprite in self._sprites}
        # Data of no format that goes straight there has a doubt of its own.
        drawn = {
            read.at
            for _, read, source, places, _ in self._moved.loads
            if source == "data"
            if not words.isdisjoint(places)
            or any(at in OBJECT_RAM for at in self._layouts.outputs(read))
        }
        return tile_codes(self._layouts, self.own, drawn, self.callees.holds)

    def _palettes(self) -> Iterator[Doubt]:
        def stays(at: int) -> bool:
            return not (self.own.is_own(at) or self.own.is_anothers(at))

        def routine(at: int) -> Callee:
            return self.callees.of(at, self._match.twin(at).host)

        def in_instruction(at: int) -> Iterator[str]:
            index = self._match.pairs.donor.tokens.at(at)
            if (twin := self._match.placed.item(index)) < 0:
                yield f"an instruction at {hex_address(at)} that the host's lacks"
            yield from self._in_data([(index, twin)])
            found = self._match.differences_in(at)
            yield from (told(each) for each in found if (each.donor, each.kind) == (at, "constant"))

        differences = Differences(
            lambda at: self._differences(routine(at), of_colours=True),
            lambda at: self._in_data(self.callees.instructions(routine(at))),
            in_instruction,
        )
        numbers = {sprite.attributes & _PALETTE_BITS for sprite in self._sprites}
        return palette_doubts(self._match, numbers, stays, differences)
