"""Infer a layout: every read that may be made through an address, across fields and variables."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from port.analysis.dataflow.analyses import Analyses
from port.analysis.dataflow.forward_transfer import ADDRESS_OF, VALUE_OF, How, Start, Use
from port.analysis.dataflow.index_ranges import Spread, spread
from port.analysis.dataflow.loops import loop_around
from port.analysis.dataflow.value_flow import Shift
from port.analysis.field_accesses import Place
from port.analysis.layouts.indirect_reads import indirect_reads
from port.analysis.layouts.may_read.model import (
    WORD_REACH,
    DataLayout,
    FlowEntry,
    Offsets,
    PointerSource,
    Read,
    Source,
)
from port.core.address import BUS_MASK
from port.m68k.forms import Access, Flow, Mode
from port.rom.image import View

_NAMING = (Mode.SHORT, Mode.LONG, Mode.PC_DISP, Mode.PC_INDEX)
_PC_RELATIVE = (Mode.PC_DISP, Mode.PC_INDEX)
_MOST_STARTS = 1500
_MOST_READS = 400  # more are of many objects, which share a field
_MOST_SHIFTS = 3
_FEW_LOADS, _MOST_LOADS = 16, 400  # of one field or variable
_STRUCT = 0x400  # a variable this near after a player's struct may be one of its fields
_Sum = tuple[int, int]  # an instruction, and the slot of the operand that holds the sum


class Loads(NamedTuple):
    """The operands that may read what a store wrote."""

    starts: tuple[Start, ...] = ()
    is_whole: bool = True  # else there may be others


class _Reach(NamedTuple):
    """The first address, plus `shift`. Indexes add no more than `most` to its offset."""

    shift: Shift = Shift()
    most: int | None = 0
    below: bool = False

    def after(self, use: Use, index: Spread | None = None) -> "_Reach":
        stride, most, signed = index or (0, 0, False)
        shift = self.shift.plus(use.offset, use.stride, use.down).plus(0, stride)
        unbounded = use.stride or most is None or self.most is None
        return _Reach(
            shift, None if unbounded else (self.most or 0) + (most or 0), self.below or signed
        )

    def joined(self, other: "_Reach") -> "_Reach":
        if other == self:
            return self
        _, stride, _ = self.shift.joined(other.shift)
        lowest = min(self.shift.offset, other.shift.offset)
        offset = self.shift.offset if stride == self.shift.stride else lowest  # so a loop ends
        shift = Shift(offset, stride, self.shift.down or other.shift.down)
        return _Reach(shift, None, self.below or other.below)


class Layouts:
    """A field is known by its offset alone, so structs that share one share its loads."""

    def __init__(
        self, analyses: Analyses, structs: Sequence[int], row_readers: Sequence[tuple[int, int]]
    ) -> None:
        """`structs` are the players'. `row_readers` pairs id tables with what reads their rows."""
        self.follower, self.structs, self._row_readers = analyses, structs, row_readers
        self._graph, self._flow = analyses.graph, analyses.values
        self.uses = self._flow.uses
        self._layouts: dict[tuple[Source, int], DataLayout] = {}
        self.pointer_sources: dict[tuple[int, int, int], frozenset[PointerSource]] = {}
        self._loads: dict[Place, Loads] = {}
        self._indexes: dict[Start, frozenset[Use]] = {}

    def naming(self, address: int) -> Source:
        """The operands that name this address."""
        graph = self._graph
        return frozenset(
            FlowEntry(Start(at, (ADDRESS_OF if operand.mode in _NAMING else VALUE_OF) + slot))
            for refs in (graph.survey.references, graph.survey.doubts)
            for at in refs.into(address, address + 1).source.tolist()
            for slot, operand in enumerate(graph.at(at).operands if at in graph.starts else ())
            if operand.mode in (*_NAMING, Mode.IMMEDIATE) and operand.value & BUS_MASK == address
        )

    def rows(self, table: int, stride: int) -> Source:
        """What the pointers or offsets in an id table lead to."""
        layout = self.of(self.naming(table))
        found = {FlowEntry(r.value) for r in layout.reads if r.size == 4 and not r.offset % stride}
        found.update(entry for offsets in layout.offsets for entry in offsets.target)
        # Tables that share one base are named by no instruction of their own.
        readers = (reader for start, reader in self._row_readers if start == table)
        for read in map(self._graph.at, readers):
            if read.size == 4 and read.name in ("move", "movea"):
                found.add(FlowEntry(Start(read.address, VALUE_OF)))
        return frozenset(found)

    def value(self, read: Read) -> DataLayout:
        """What becomes of the value that is read. A word may be a short address."""
        return self.of(frozenset([FlowEntry(read.value)]), read.size)

    def of(self, source: Source, width: int = 4) -> DataLayout:
        if (source, width) not in self._layouts:
            self._layouts[source, width] = self._infer(source, width)
        return self._layouts[source, width]

    def indexes(self, read: Read) -> frozenset[Use]:
        """Where the value that is read is added to an address, at once or out of one field."""
        if read.value not in self._indexes:
            uses = list(self._flow.uses(read.value, read.size))
            for store in [use for use in uses if use.how is How.STORED]:
                for load in self.loads_after(store, read.size).starts:
                    later = self._flow.uses(load, read.size)
                    uses += (use._replace(scale=use.scale * store.scale) for use in later)
            self._indexes[read.value] = frozenset(use for use in uses if use.how is How.INDEX)
        return self._indexes[read.value]

    def _infer(self, source: Source, width: int) -> DataLayout:
        """Sums with an offset that the data itself holds lead to other data, and end the search."""
        cuts: set[_Sum] = set()
        while True:
            uses = self._gather(source, width, cuts)
            reads = tuple(dict.fromkeys(self._reads(uses, cuts)))
            if len(reads) > _MOST_READS:
                return DataLayout(reads[:1], lost=reads[0].at)
            sums = {use.site: use for use, _ in uses if self._is_sum(use)}
            found = (
                (index.site, read)
                for read in reads
                if sums and read.size > 1
                for index in self.indexes(read)
                if index.site in sums and index.site not in cuts and index.scale == 1
            )
            # One at a time and nearest first: later reads may be of what the first leads to.
            relative = list[Read]()
            for site, read in found:
                onward = self._gather(_sum(sums[site]), width, {*cuts, site})
                if not any(use.at == read.at for use, _ in onward):
                    cuts.add(site)
                    break
                relative.append(read)
            else:
                break
        offsets = (
            Offsets(
                read,
                reach.shift.offset + use.offset,
                _sum(use),
                bool(reach.shift.stride or use.stride),
            )
            for use, reach in uses
            if use.site in cuts and self._is_sum(use)
            for read in reads
            if read.size > 1 and any(index.site == use.site for index in self.indexes(read))
        )
        hows = {use.how for use, _ in uses if use.site not in cuts}
        return DataLayout(
            reads,
            tuple(dict.fromkeys(offsets)),
            runs=How.GOTO in hows,
            written=How.WRITE in hows,
            counted=How.NUMBER in hows,
            summed=How.ADDED in hows,
            relative=tuple(dict.fromkeys(relative)),
            passed=next((use.at for use, _ in uses if use.how is How.PASSED), None),
            lost=next((use.at for use, _ in uses if use.how is How.LOST), None),
        )

    def _gather(self, source: Source, width: int, cuts: set[_Sum]) -> list[tuple[Use, _Reach]]:
        reaches = {entry: _Reach() for entry in sorted(source, key=lambda entry: entry.start)}
        found: dict[FlowEntry, list[Use]] = {}
        queue, readers = deque(reaches), set[int]()
        while queue and len(reaches) < _MOST_STARTS:
            entry = queue.popleft()
            uses = [entry.only] if entry.only else list(self._flow.uses(entry.start, width))
            found[entry] = uses
            readers.update(u.at for u in uses if u.how is How.READ and u.site not in cuts)
            if len(readers) > _MOST_READS:
                break
            for use in tuple(uses):
                starts: Iterable[Start] = ()
                index = None
                if use.how is How.STORED and (width == 4 or entry in source):
                    starts, is_whole = self.loads_after(use, width)
                    if not is_whole:
                        uses.append(Use(How.LOST, use.at))
                elif use.how in (How.INDEXED, How.ADDED) and use.then and use.site not in cuts:
                    starts, index = [use.then], self._index(use)
                new = reaches[entry].after(use, index)
                for onward in map(FlowEntry, starts):
                    joined = reaches[onward].joined(new) if onward in reaches else new
                    if joined != reaches.get(onward):
                        reaches[onward] = joined
                        queue.append(onward)
        gathered = [(use, reaches[entry]) for entry, uses in found.items() for use in uses]
        return [*gathered, (Use(How.LOST, queue[0].start.at), _Reach())] if queue else gathered

    def _reads(self, uses: list[tuple[Use, _Reach]], cuts: set[_Sum]) -> Iterator[Read]:
        for use, reach in uses:
            is_sum = self._is_sum(use)
            if use.how is How.READ and use.then and not (is_sum and use.site in cuts):
                (offset, stride, down), most, below = reach.after(
                    use, self._index(use) if is_sum else None
                )
                operand = self._graph.at(use.at).operands[use.slot]
                if use.stride and not is_sum and reach.most is not None:
                    most = self._stepped(use, operand.register, reach.most)
                last = None if most is None else offset + most
                if down and stride:  # it may start at the end, and read any row before
                    offset, below = min(offset, offset % stride), True
                view: View = "opcode" if operand.mode in _PC_RELATIVE else "data"
                below |= bool(stride) and offset < 0
                yield Read(use.at, offset, stride, use.size, view, use.then, last, below)

    def _stepped(self, use: Use, register: int, start: int) -> int | None:
        """How far a counted loop takes a read, if nothing reads on from where it stops."""
        loop = loop_around(self._graph, use.at)
        if loop is None or not (rounds := loop.rounds()):
            return None
        *inner, close = loop.body
        later = self._flow.uses(Start(close.address + close.length, register))
        goes_on = any(each.how is not How.NUMBER for each in later)
        is_straight = all(it.flow is Flow.NEXT for it in inner if it.address >= use.at)
        return start + (rounds - 1) * use.stride if is_straight and not goes_on else None

    def _is_sum(self, use: Use) -> bool:
        """Does it add a variable to the address? A use without a scale has had that done."""
        if use.how in (How.READ, How.GOTO) and use.scale:
            operands = self._graph.at(use.at).operands  # a return has none
            return bool(operands and operands[use.slot].index_size)
        return use.how is How.INDEXED

    def _index(self, use: Use) -> Spread:
        operands = self._graph.at(use.at).operands
        index, other = operands[use.slot], operands[use.how is How.ADDED]
        size = index.index_size or self._graph.at(use.at).size
        found = Spread()
        if index.index_size or other.mode <= Mode.AN:
            register = index.index_register if index.index_size else other.register
            found = spread(self._graph, use.at, register)
        return found._replace(most=WORD_REACH) if found.most is None and size == 2 else found

    def loads_after(self, store: Use, width: int) -> Loads:
        operand = self._graph.at(store.at).operands[store.slot]
        variable = self.follower.accesses.variable(store.at, store.slot)
        if variable is not None:
            places = [Place(False, variable, width)]
            inside = (variable - struct for struct in self.structs)
            places += (Place(True, offset, width) for offset in inside if 0 <= offset < _STRUCT)
        elif operand.mode in (Mode.DISP, Mode.INDIRECT):
            places = [Place(True, operand.value, width)]
            places += (Place(False, struct + operand.value, width) for struct in self.structs)
        else:
            return Loads(is_whole=bool(self._hardware(store)))
        for place in places:
            if place not in self._loads:
                self._loads[place] = self._loads_of(place)
        loads = [self._loads[place] for place in places]
        starts = tuple(start for each in loads for start in each.starts)
        return Loads(starts, all(each.is_whole for each in loads))

    def _loads_of(self, place: Place) -> Loads:
        follower, is_inferred = self.follower, self._graph.survey.is_inferred
        named = [t for t in follower.accesses.exactly(place) if t.access is not Access.WRITE]
        # Many structs share a small offset. Code that no path reaches has its own.
        surely = list(indirect_reads(follower, place, self.structs, is_inferred))
        reached = dict.fromkeys(t for t in named if not is_inferred(t.address))
        reached |= dict.fromkeys(read.touch for read in surely)
        most = _FEW_LOADS if reached else _MOST_LOADS
        touches, indirect = dict.fromkeys(named), []
        reads = indirect_reads(follower, place, self.structs)  # each may take a long walk
        while len(touches) <= most and (read := next(reads, None)):
            touches[read.touch] = None
            indirect.append(read)
        if reached and len(touches) > most:
            touches, indirect = reached, surely
        if len(touches) > _MOST_LOADS:
            return Loads(is_whole=False)
        found = [Start(t.address, VALUE_OF + t.slot) for t in named if t in touches]
        exact = (r for r in indirect if not r.is_lost and (r.into, r.use.size) == (0, place.size))
        found += (r.use.then for r in exact if r.use.then)
        return Loads(tuple(found), not any(read.is_lost for read in indirect))

    def forms_address(self, start: Start, width: int, depth: int = 0) -> int | None:
        """Where memory is reached through this value after its bits were shifted or swapped."""
        for use in self._flow.uses(start, width):
            if depth and use.how in (How.READ, How.WRITE, How.GOTO):
                return use.at
            shifted = use.then if use.how is How.SHIFTED and depth < _MOST_SHIFTS else None
            if shifted and (found := self.forms_address(shifted, 4, depth + 1)):
                return found
        return None

    def outputs(self, read: Read) -> set[int]:
        """The hardware addresses from which on the value that is read is written."""
        stores = (use for use in self._flow.uses(read.value, read.size) if use.how is How.STORED)
        return {address for store in stores for address in self._hardware(store)}

    def _hardware(self, store: Use) -> list[int]:
        """Where the store's register points, if that is hardware. A loop hides its origin."""
        operand = self._graph.at(store.at).operands[store.slot]
        origins = self.follower.origins.of(store.at, operand.register)
        known = [origin.value & BUS_MASK for origin in origins if origin.kind == "constant"]
        known = known if operand.mode <= Mode.INDEX else [operand.value]
        return [] if any(address in self._graph.program.ram for address in known) else known


def _sum(use: Use) -> Source:
    """Where the address that this use forms is, or is used."""
    if use.how is How.INDEXED and use.then:
        return frozenset([FlowEntry(use.then)])
    return frozenset([FlowEntry(Start(use.at, 0), use._replace(offset=0, stride=0, scale=0))])
