"""The engine's tables of data that a fighter indexes or reads, compared with the host's."""

import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from port.analysis.dataflow.forward_transfer import How, Start, Use
from port.analysis.dataflow.reaching import reaching_definitions
from port.analysis.layouts.accesses import AddedIndex, Naming, namings, reached
from port.analysis.layouts.may_read.model import DataLayout, FlowEntry
from port.analysis.match.run import EngineMatch
from port.analysis.results.xrefs import TAKES_ADDRESS
from port.analysis.rom import Rom
from port.core.address import BUS_MASK, hex_address
from port.core.ranges import Range, merged
from port.core.words import some
from port.fighters.dataflow import layouts_of
from port.fighters.discovery.run import discover, discover_tables
from port.fighters.numbers.pools import Pool, may_meet
from port.fighters.numbers.slices import Datum, Feeds, Pick, Slice
from port.fighters.ownership.xref_graph import XrefGraph
from port.fighters.selections import Selections
from port.games.roster import ROSTER
from port.m68k.decode import signed
from port.m68k.forms import Mode
from port.study.fighter.callees import Callees
from port.study.fighter.model import Doubt
from port.study.fighter.twin_data import TwinData

_MOST_BIAS = 32  # bytes by which a base may lie before its table, in code
_MOST_STEPS = 200


class _Table(NamedTuple):
    naming: Naming
    span: Range
    there: int | None  # the host's address for the one that is named


class TableNumbers:
    def __init__(
        self, match: EngineMatch, xref_graph: XrefGraph, own: Selections, callees: Callees, id: int
    ) -> None:
        self._match, self._xref_graph, self._own, self._callees = match, xref_graph, own, callees
        self._layouts, self._graph = layouts_of(match.donor), own.numbers.graph
        self.data = TwinData(match, self._layouts, xref_graph)
        # Id tables differ because the casts do, and the build gives the fighter its own row.
        by_id = discover_tables(match.donor)
        readers = (reader for table in by_id for reader in table.readers)
        self._by_id = {at for reader in readers for at in (reader.address, *reader.names_table)}
        jumps = (jumps.range for jumps in match.donor.survey.jump_tables)
        roster = [Range(at, at + 1) for name, at in match.donor.labels.items() if name == ROSTER]
        self._elsewhere = merged([*(table.range for table in by_id), *jumps, *roster])
        self._asked: set[int] = set()
        self._rows = _row_reads(match.donor, id)
        self._feeds = Feeds(own.numbers, own.is_own, own.runs, self._data, own.makes)

    def _data(self, at: int) -> list[Datum]:
        return [*self._own.data(at), *self._rows.get(at, ())]

    def doubts(self) -> list[Doubt]:
        """One for each table in which a number of the fighter's finds another entry."""
        found: dict[int, Doubt] = {}
        for naming in namings(self._layouts, self._graph.program.range, TAKES_ADDRESS):
            at = naming.start.at
            if naming.address in found or not self._own.stays(at):
                continue
            table = self._table(naming) if self._layouts.follower.accesses.lists(at) else None
            if table and (message := self._judge(table)):
                advice = "Give the fighter the host's numbers, or the host those entries, in a hook"
                found[naming.address] = Doubt("entry_differs", naming.address, message, advice)
        self._asked = set(found)
        return list(found.values())

    def difference(self, naming: Naming, there: int | None) -> str | None:
        """Of data that the fighter names, or a routine that it runs. Ask for `doubts` first."""
        if there is None or naming.address in self._asked:
            return None
        if (table := self._table(naming, there)) is None:
            found = self._fixed_rows(naming, there)
        elif (entries := self._entries(naming)) is None:
            found = self._whole(table)
        else:
            differences = (self._entry_difference(table, *entry) for entry in entries)
            found = next(filter(None, differences), None)
        if found is None:
            return None
        here, place = hex_address(naming.address), hex_address(found)
        return f"data at {here} that differs at {place} from the host's at {hex_address(there)}"

    def _fixed_rows(self, naming: Naming, there: int) -> int | None:
        """Reads with no index. `id_constants` deals with a displacement into an id table."""
        by_id = any(naming.address in table.range for table in discover_tables(self._match.donor))
        is_own = naming.slot >= 0 and self._own.is_own(naming.start.at)
        for found in reached(self._layouts, naming.start) if is_own else ():
            if found.use.how is How.READ and not (found.indexes or (by_id and found.offset)):
                at, size = naming.address + found.offset, found.use.size + found.stride
                if differs := self.data.difference(
                    Range(at, at + size), there + found.offset, DataLayout()
                ):
                    return differs
        return None

    def _table(self, naming: Naming, there: int | None = None) -> _Table | None:
        """None if another step deals with it, or it is plainly the same in the host."""
        address, elsewhere = naming.address, self._elsewhere
        near = elsewhere[: bisect.bisect(elsewhere, address, key=lambda span: span.start)][-1:]
        if naming.start.at in self._by_id or address in self._xref_graph.tables:
            return None
        if any(address in span for span in near) or not (span := self._span(address)):
            return None
        there = self._there(naming) if there is None else there
        if there is not None and self.data.is_plainly_same(span, there + span.start - address):
            return None
        return _Table(naming, span, there)

    def _span(self, address: int) -> Range | None:
        """An entry that code reads directly does not end the table."""
        xref_graph = self._xref_graph
        is_routine = self._graph.routine(address) == address
        starts = range(address, address + (1 if is_routine else _MOST_BIAS))
        start = next((at for at in starts if not xref_graph.is_code(at)), None)
        if start is None or not xref_graph.program.holds(start):
            return None
        end = xref_graph.boundaries.safe_span(start).end
        while xref_graph.program.holds(end) and not xref_graph.is_code(end):
            edges = xref_graph.entering(end)
            if not (edges and all(edge.size for edge in edges)):
                break
            end = xref_graph.boundaries.safe_span(end).end
        return Range(start, end)

    def _there(self, naming: Naming) -> int | None:
        ours, theirs = self._match.pairs.donor.tokens, self._match.pairs.host.tokens
        twin = self._match.placed.item(ours.at(naming.start.at))
        if twin < 0:
            return self._match.twin(naming.address).host
        return int(theirs.value.item(naming.slot, twin)) & BUS_MASK

    def _layout(self, naming: Naming) -> DataLayout:
        return (
            self._layouts.of(frozenset([FlowEntry(naming.start)]))
            if naming.slot >= 0
            else DataLayout()
        )

    def _whole(self, table: _Table) -> int | None:
        assert table.there is not None
        address, span = table.naming.address, table.span
        layout = self._layout(table.naming) if span.start == address else DataLayout()
        return self.data.difference(span, table.there + span.start - address, layout)

    def _indexes(self, start: Start) -> set[AddedIndex]:
        """A reader that gets its table from a field may serve the fighter's own tables too.

        It is left out if the engine puts this table only into objects that never have those.
        """
        every = list(reached(self._layouts, start))
        indexed = [found for found in every if found.indexes]
        shared = {f.indexes[0] for f in indexed if f.stored and self._own.data(f.use.at)}
        stores = (f.use for f in every if f.use.how is How.STORED and not f.stored)
        apart = shared and not any(map(self._may_be_in_own_object, stores))
        # An offset that is read from this very table is no number of the fighter's.
        reads = {found.use.at for found in every if found.use.how is How.READ}
        indexes = {found.indexes[0] for found in indexed} - (shared if apart else set())
        return {index for index in indexes if not self._is_loaded_by(index, reads)}

    def _is_loaded_by(self, index: AddedIndex, reads: set[int]) -> bool:
        if index.register is None:
            return False
        only = reaching_definitions(self._graph, index.at, index.register).only
        return only is not None and only.at in reads and only.instruction.name == "move"

    def _may_be_in_own_object(self, store: Use) -> bool:
        """Does it write to a player, or to an object in which the fighter sets that field?"""
        it, numbers = self._graph.at(store.at), self._own.numbers
        place, base = (
            self._layouts.follower.accesses.place(it, store.slot),
            it.operands[store.slot].register,
        )
        if place is None or not place.is_field:
            return True
        own = [w for w in numbers.places.stores(place) if self._own.is_own(w.at) and not w.is_run]
        objects = frozenset(Pool(start, 0) for start in self._layouts.structs).union(
            *(numbers.places.objects(w) for w in own)
        )
        written = numbers.pools.where(store.at, base)
        return self._own.makes(store.at, base) and may_meet(objects - {None} or objects, written)

    def _slice(self, feeds: Feeds, naming: Naming, index: AddedIndex) -> Slice:
        return feeds.slice(index.at, index.register, self._other_ways(naming, index))

    def _other_ways(self, naming: Naming, index: AddedIndex) -> set[int]:
        """Ways to a shared reader on which its base register holds another table."""
        origins, base = self._layouts.follower.origins, index.base

        def leads(at: int) -> bool:
            return any(each.at == naming.start.at for each in origins.of(at, base or 0))

        if base is None or not leads(index.at):
            return set()
        queue, other = [index.at], set[int]()
        for at in queue:
            inner, calls = self._graph.predecessors(at)
            for before in (*inner, *calls) if len(queue) < _MOST_STEPS else ():
                if before != naming.start.at and before not in queue:
                    (queue.append if leads(before) else other.add)(before)
        return other

    def _entries(self, naming: Naming) -> list[tuple[AddedIndex, Pick]] | None:
        """All that is read while the fighter runs. None unless constants or its data decide."""

        def runs(at: int) -> bool:
            return self._own.is_own(at) or self._callees.holds(at)

        every = list(reached(self._layouts, naming.start)) if naming.slot >= 0 else []
        if not every or not all(found.indexes for found in every):
            return None
        feeds, entries = Feeds(self._own.numbers, runs, runs, self._own.data), []
        for index in {found.indexes[0] for found in every}:
            found = self._slice(feeds, naming, index)
            if found.lost or found.places or not found.picks:
                return None
            entries += [(index, pick) for pick in found.picks]
        return sorted(entries, key=lambda entry: entry[1][:3])

    def _entry(self, table: _Table, index: AddedIndex, pick: Pick) -> int:
        return table.naming.address + index.offset + signed(pick.entry, max(index.size, 2))

    def _entry_difference(self, table: _Table, index: AddedIndex, pick: Pick) -> int | None:
        assert table.there is not None
        at, address = self._entry(table, index, pick), table.naming.address
        if not self._graph.program.holds(at):
            return None
        use = index.use._replace(offset=0, stride=0, scale=0)
        is_sum = use.how is not How.READ
        entry = FlowEntry(use.then) if is_sum and use.then else FlowEntry(Start(use.at, 0), use)
        layout = self._layouts.of(frozenset([entry]))
        end = max(table.span.end, at + (layout.reach or 2))
        if layout.reach is None or layout.reach > table.span.size:
            end = (
                min(at + index.stride, end)
                if index.stride > 2
                else self._xref_graph.boundaries.likely_span(at).end
            )
        offsets = [(each, address) for each in self._layout(table.naming).offsets]
        there = table.there + at - address
        return self.data.difference(Range(at, end), there, layout, offsets)

    def _judge(self, table: _Table) -> str | None:
        naming, wrong = table.naming, defaultdict[int, list[tuple[AddedIndex, Pick]]](list)
        unknown: list[int] = []
        for index in sorted(self._indexes(naming.start), key=lambda index: index.at):
            found = self._slice(self._feeds, naming, index)
            unknown += filter(self._may_be_own, sorted(found.lost))
            unknown += (at for lost in sorted(found.lost) for at in self._queued(lost))
            new_types = self._new_types(found)
            for pick in (pick for pick in found.picks if pick.at not in new_types):
                if self._entry(table, index, pick) in table.span:
                    wrong[pick.entry].append((index, pick))
            if not (found.picks or unknown):
                unknown += self._in_inner_tables(naming, index)
        what = (
            f"The table at {hex_address(naming.address)}, named at {hex_address(naming.start.at)}"
        )
        if table.there is None:
            if picks := [pick for each in wrong.values() for _, pick in each]:
                return f"{what}, has no twin. The fighter has {_told(picks)}"
            own = next(filter(self._own.supplies, unknown), None)
            return f"{what}, has no twin. {_unread(own)}" if own else None
        what += f", is the host's {hex_address(table.there)}"
        differing = [
            each
            for _, each in sorted(wrong.items())
            if any(self._entry_difference(table, *first) for first in dict(each).items())
        ]
        if differing:
            picks = [pick for each in differing for _, pick in each]
            return f"{what}, which has another entry or none for the fighter's {_told(picks)}"
        if unknown and (at := self._whole(table)):
            return f"{what}, which differs at {hex_address(at)}. {_unread(unknown[0])}"
        return None

    def _new_types(self, found: Slice) -> set[int]:
        """Stores of a type whose handler moves. `short_table` asks for the rows of such a type."""
        fields = {place for place in found.places if place.is_field} or found.places
        switches = (each for each in self._own.switches.values() if fields == {each.place})
        choices = (choice for each in switches for choice in self._own.choices(each.jumps))
        return {c.at for c in choices if c.sure and self._own.is_own(c.handler)}

    def _queued(self, reader: int) -> Iterator[int]:
        """If `reader` steps through a buffer in RAM: the fighter's values that are put there."""
        operands = self._graph.at(reader).operands
        if not operands or operands[0].mode not in (Mode.POSTINC, Mode.PREDEC, Mode.INDIRECT):
            return
        for pool in filter(None, self._own.numbers.pools.where(reader, operands[0].register)):
            in_ram = pool.first in self._graph.program.ram
            for naming in namings(self._layouts, Range(pool.first, pool.first + in_ram)):
                uses = (found.use for found in reached(self._layouts, naming.start))
                for at in sorted({use.at for use in uses if use.how is How.WRITE}):
                    yield from (pick.at for pick in self._feeds.slice(at, None).picks if pick.value)

    def _may_be_own(self, at: int) -> bool:
        return self._own.is_own(at) or self._callees.holds(at) or any(self._data(at))

    def _in_inner_tables(self, naming: Naming, outer: AddedIndex) -> Iterator[int]:
        """Where the fighter supplies a second index: into the row, or into what it leads to."""
        every = [f for f in reached(self._layouts, naming.start) if f.indexes[:1] == (outer,)]
        inner = {index for found in every for index in found.indexes[1:]}
        for use in (found.use for found in every if found.use.how is How.READ):
            if use.size == 4 and use.then:
                onward = reached(self._layouts, use.then)
                inner.update(f.indexes[0] for f in onward if f.indexes and not f.stored)
        for index in sorted(inner, key=lambda index: index.at):
            found = self._feeds.slice(index.at, index.register)
            yield from (pick.at for pick in found.picks)
            yield from filter(self._own.is_own, sorted(found.lost))


def _row_reads(donor: Rom, id: int) -> dict[int, list[Datum]]:
    """The places in the fighter's rows that each instruction may read.

    A plain value that no other fighter has is left out: `row_needed` asks for that.
    """
    layouts, found, program = layouts_of(donor), defaultdict(list), donor.program
    for table in (each for each in discover_tables(donor) if each.kind in ("value", "record")):
        starts = {
            each: table.address + row * table.stride
            for each in discover(donor).cast
            if table.readers and (row := table.readers[0].rows[each]) is not None
        }
        if (start := starts.pop(id, None)) is None:
            continue
        for read in layouts.of(layouts.naming(table.address)).reads:
            at = start + read.offset
            if 0 <= read.offset < table.stride and program.holds(at, read.size):
                others = {
                    program.read(o + read.offset, read.size, read.view) for o in starts.values()
                }
                if table.kind == "record" or program.read(at, read.size, read.view) in others:
                    found[read.at].append(Datum(at, read.size, read.view))
    return found


def _unread(at: int) -> str:
    return f"The number that the fighter supplies at {hex_address(at)} could not be worked out"


def _told(picks: Sequence[Pick]) -> str:
    first = {pick.value: pick.at for pick in reversed(picks)}
    return some([f"{value:#04x} at {hex_address(at)}" for value, at in sorted(first.items())], 4)
