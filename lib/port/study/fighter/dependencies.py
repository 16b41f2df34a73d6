"""What a fighter depends on in the engine, and how the host's differs: code, tables and colours."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence

from port.analysis.dataflow.forward_transfer import ADDRESS_OF, VALUE_OF, Start
from port.analysis.layouts.accesses import Naming
from port.analysis.layouts.model import Read
from port.analysis.match.run import EngineMatch
from port.analysis.match.tokens import Role
from port.boards.cps2.sprites import OBJECT_RAM
from port.core.address import hex_address
from port.core.ranges import Range
from port.fighters.contents.trace import FighterContents
from port.fighters.dataflow import layouts_of
from port.fighters.ownership import Ownership
from port.fighters.selections import selections_of
from port.m68k.decode import Instruction
from port.m68k.forms import Mode
from port.study.fighter.callees import Callee, Callees, told
from port.study.fighter.model import Doubt
from port.study.fighter.palettes import Differences, palette_doubts
from port.study.fighter.readers import Readers
from port.study.fighter.registers import Conventions
from port.study.fighter.stored_values import other_values
from port.study.fighter.table_numbers import TableNumbers
from port.study.fighter.tile_codes import tile_codes

_MOST_TOLD = 5
_PALETTE_BITS = 0x1F


class Dependencies:
    def __init__(
        self,
        match: EngineMatch,
        ownership: Ownership,
        id: int,
        blocks: Sequence[Range],
        contents: FighterContents,
        code: Mapping[int, Instruction],
        named: Iterable[int],
        inline: Iterable[Read],
    ) -> None:
        """`blocks` are what moves, and `named` the addresses outside them that they hold."""
        own = selections_of(match.donor, id, blocks, contents)
        assert own
        self._match, self.own, self._contents = match, own, contents
        self._layouts, self._xref_graph = layouts_of(match.donor), ownership.xref_graph
        self._sprites = [*ownership.walk_of(id).sprites, *contents.records.sprites]
        self.callees = Callees(match, own, named)
        self._tables = TableNumbers(match, self._xref_graph, own, self.callees, id)
        self._conventions = Conventions(match, code)
        self.doubts = self._tables.doubts()
        self.doubts += (*self._handlers(), *self._tile_codes(), *self._palettes())
        self.doubts += (*self._conventions.at_entries(), *self._readers(inline))
        self.doubts += other_values(match, own, code)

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

    def _differences(self, callee: Callee, *, root: bool = False) -> Iterator[str]:
        entry = self.callees.entry(callee)
        if (
            not root
            or entry in self.callees.handlers
            or self._match.twin(entry).settled is not None
        ):
            yield from self.callees.differences(callee, is_named=root)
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

    def _readers(self, inline: Iterable[Read]) -> Iterator[Doubt]:
        """The engine's code that reads its data. `inline` are the reads of what follows calls."""
        asked = {doubt.at for doubt in self.doubts}
        readers, own = Readers(self._match), self.own
        placed = [
            (read, places)
            for read, places in self._contents.reads()
            if places and own.data(read.at) and not own.is_own(read.at)
        ]
        reads = [read for read, _ in placed] + [read for read in inline if not own.is_own(read.at)]
        doubts = *readers.doubts(reads), *readers.unmatched(placed)
        found = [doubt for doubt in doubts if doubt.at not in asked]
        yield from found
        told_of = {self.callees.of(doubt.at, None) for doubt in found}
        # How much is copied to video memory, and where to, is for the check of palettes.
        for at in sorted({read.at for read in reads if not self._layouts.outputs(read)}):
            if (routine := self.callees.of(at, None)) in told_of:
                continue
            told_of.add(routine)
            every = (
                what for run in self.callees.around(at) for what in self.callees.differences(run)
            )
            if shown := "; ".join(itertools.islice(every, _MOST_TOLD)):
                message = f"The routine that reads its data at {hex_address(at)} has {shown}"
                advice = "If the fighter needs the donor's behaviour, hook the host's routine"
                yield Doubt("twin_differs", self.callees.entry(routine), message, advice, False)

    def _tile_codes(self) -> Iterator[Doubt]:
        words = {sprite.address for sprite in self._sprites}
        drawn = set[int]()
        for read, places in self._contents.reads():
            # Data of no format that goes straight there has a doubt of its own.
            straight = any(at in OBJECT_RAM for at in self._layouts.outputs(read))
            if straight or not words.isdisjoint(places):
                drawn.add(read.at)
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
            lambda at: self._differences(routine(at)),
            lambda at: self._in_data(self.callees.instructions(routine(at))),
            in_instruction,
        )
        numbers = {sprite.attributes & _PALETTE_BITS for sprite in self._sprites}
        return palette_doubts(self._match, numbers, stays, differences)
