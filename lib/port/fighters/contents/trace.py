"""Trace a fighter's code and rows into its data, by the inferred layouts of that data."""

import bisect
import functools
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence

import attrs

from port.analysis.layouts.may_read.columns import Columns, Pointer, may_be_short, may_point, places
from port.analysis.layouts.may_read.declared import Declared
from port.analysis.layouts.may_read.model import DataLayout, FlowEntry, Read, Source
from port.analysis.layouts.may_read.unexplained import computed_address, is_copied
from port.analysis.layouts.struct_offsets import struct_offsets
from port.analysis.layouts.symbolic.events import FieldUse, SpriteStore
from port.analysis.record_walk import RecordSpan, Root, Walk, walk
from port.analysis.rom import Rom
from port.core.address import BUS_MASK
from port.core.ranges import Range, merged, without
from port.fighters.contents.formatted import Formatted
from port.fighters.dataflow import layouts_of
from port.fighters.ownership import Ownership
from port.games.records import CODE
from port.rom.image import View

_SPARE = 0x400  # bytes kept past the reach of all known readers, where nothing else ends the data
_NOWHERE: Source = frozenset()


@attrs.frozen
class FighterContents:
    ranges: tuple[Range, ...]  # the seeds, and all that they lead to outside the engine
    judged: tuple[Range, ...]  # data in which a long that is not listed here is no address
    pointers: tuple[Pointer, ...]
    named: tuple[int, ...]  # data of a known format that no row leads to
    records: Walk  # from there
    roots: tuple[Root, ...]  # the first of those records that are in the game's own formats
    declared: tuple[RecordSpan, ...]  # the records that its rows lead to
    read_as: tuple[tuple[Range, DataLayout], ...]  # its data of no format, and what reads each
    unsure: Mapping[int, tuple[int, ...]]  # longs that may be addresses, by their data's start
    lost: Mapping[int, int]  # data whose address could not be followed, and past which instruction
    computed: Mapping[int, int]  # data from which an address is worked out, and where that is used
    omitted: frozenset[int]  # pointers that a declared format leaves out
    missed: tuple[int, ...]  # routines that scripts name, and the survey took for data
    short: frozenset[int]  # those of `unsure` that are words
    apart: Mapping[int, int]  # data with an offset that may lead out of what moves, and its target
    struct_offsets: Mapping[int, int]  # where a value becomes an offset, and data that may hold it
    readers: Mapping[str, Sequence[DataLayout]]  # of each format
    # What instructions do with the fields of inferred formats, and the addresses of those fields.
    values: tuple[tuple[FieldUse, Sequence[int]], ...]
    exact: Mapping[Read, Sequence[int]]  # the reads of those fields, and of no other place
    inferred: frozenset[str]  # the names of those formats
    sprite_stores: tuple[SpriteStore, ...]  # that draw its sprites of those formats
    sprite_reads: frozenset[int]  # instructions that read a tile code, or a pointer towards one

    @functools.cached_property
    def proved(self) -> dict[int, list[int]]:
        """By instruction: where it reads the fighter's data, if all those places are known."""
        found = defaultdict[int, set[int]](set)
        for read, where in self.exact.items():
            found[read.at].update(where)
        guessed = {read.at for read, where in self._possible_reads() if where}
        return {at: sorted(where) for at, where in found.items() if at not in guessed}

    def reads(self) -> Iterator[tuple[Read, Sequence[int]]]:
        """Each read of the fighter's data, with the addresses at which it may read."""
        yield from self.exact.items()
        yield from self._possible_reads()

    def _possible_reads(self) -> Iterator[tuple[Read, Sequence[int]]]:
        for span, layout in self.read_as:
            for read in layout.reads:
                yield read, places(layout, read, span)
        starts = defaultdict(list)
        for record in (*self.declared, *self.records.records):
            starts[record.format].append(record.range)
        for name in (name for name in self.readers if name not in self.inferred):
            layouts = self.readers[name]
            for layout, read in ((each, read) for each in layouts for read in each.reads):
                yield read, [at for span in starts[name] for at in places(layout, read, span)]


def trace_contents(
    rom: Rom,
    ownership: Ownership,
    id: int,
    seeds: Iterable[Range],
    data: Iterable[int] = (),
    pointers: Iterable[int] = (),
) -> FighterContents:
    """`seeds` are taken whole. `data` are starts of more, and `pointers` hold addresses."""
    tracer = _Tracer(rom, ownership, id)
    tracer.follow_rows()
    tracer.take(seeds)
    for address in data:
        tracer.todo.append((address, tracer.layouts.naming(address), True))
    return tracer.finish(frozenset(pointers))


class _Tracer:
    def __init__(self, rom: Rom, ownership: Ownership, id: int) -> None:
        self._rom, self._program, self._id = rom, rom.program, id
        self._ownership, self._xref_graph = ownership, ownership.xref_graph
        self._game, self.layouts = ownership.cast.game, layouts_of(rom)
        self._declared = Declared(self.layouts, self._game)
        self._formatted = Formatted(rom, self._game, id)
        self._hinted = {hint.address: hint.format for hint in rom.hints.formats}
        self._jump_tables = {table.table: table.range for table in rom.survey.jump_tables}
        refs = rom.survey.references
        self._proven = frozenset(refs.operand[refs.proven].tolist())
        self.todo: deque[tuple[int, Source, bool]] = deque()  # false: reached by an offset
        self._unscanned: list[Range] = []
        self._ranges: tuple[Range, ...] = ()
        self._visited: set[tuple[int, DataLayout]] = set()
        self._targets: list[int] = []  # sorted starts of the data that is known so far
        self._judged: list[Range] = []
        self._declared_spans: list[Range] = []
        self._pointers: dict[int, Pointer] = {}
        self._roots: list[Root] = []
        self._unsure: dict[int, set[int]] = defaultdict(set)
        self._spare: list[Range] = []  # taken in case, though no known reader reaches it
        self._needed: list[Range] = []
        self._from_spare: list[tuple[int, int]] = []  # what may be a pointer there, and its target
        self._lost: dict[int, int] = {}
        self._computed: dict[int, int] = {}
        self._short: set[int] = set()
        self._distant: list[tuple[int, int]] = []  # data, and where a distance in it may lead
        self._apart: dict[int, int] = {}
        self._offsets: dict[int, int] = {}
        self._in_records: set[int] = set()  # the places of declared pointers and offsets
        self._read_as: list[tuple[Range, DataLayout]] = []
        self._omitted: dict[int, set[FlowEntry]] = defaultdict(
            set
        )  # by place: where its value goes
        self._checked: set[DataLayout] = set()

    def follow_rows(self) -> None:
        cast = self._ownership.cast
        rows = {row.address: row.table for rows in cast.rows.values() for row in rows.values()}
        found = self._ownership.walk_of(self._id)
        for link in found.links:
            if link.to is None and (table := rows.get(link.operand)):
                self._queue(link.target, self.layouts.rows(table.address, table.stride))
        self._follow_records(found, rows)

    def take(self, spans: Iterable[Range]) -> None:
        self._unscanned += (spans := list(spans))
        self._needed += spans

    def _take_spare(self, span: Range) -> None:
        self._unscanned.append(span)
        self._spare.append(span)

    def _follow_spare(self) -> None:
        """What only spare bytes lead to is never read either, so nothing in it is asked about."""
        needed, links, self._from_spare = merged(self._needed), self._from_spare, []
        for at, target in links:
            if any(at in span for span in needed):
                self._queue(target, _NOWHERE)
            elif self._is_movable(target):
                span = self._xref_graph.boundaries.safe_span(target)
                self._take_spare(self._xref_graph.data_within(target, span))
                self._judged.append(span)

    def finish(self, given: frozenset[int]) -> FighterContents:
        while self.todo or self._unscanned or self._from_spare:
            if not (self.todo or self._unscanned):
                self._follow_spare()
            while self.todo:
                self._visit(*self.todo.popleft())
            fresh, self._unscanned = without(self._unscanned, self._ranges), []
            self._ranges = merged([*self._ranges, *fresh])
            for span in fresh:
                self._scan(span, given)
        for address, target in self._distant:
            taken = self._ranges[bisect.bisect(self._ranges, address, key=lambda r: r.start) - 1]
            is_data = not (self._xref_graph.is_code(target) or self._xref_graph.padding.at(target))
            # Any small word could be a jump ahead, so there it counts only if something starts.
            ahead = target > taken.end and self._xref_graph.boundaries.starts_object(target)
            if is_data and (target < taken.start or ahead):
                self._apart.setdefault(address, target)
        declared = merged(self._declared_spans)
        settled = {*self._rom.hints.not_pointers, *self._rom.hints.pointers, *self._in_records}
        settled |= {at + near for at in self._pointers for near in (-2, 0, 2)}
        unsure = {start: tuple(sorted(own - settled)) for start, own in self._unsure.items()}
        formatted, rows = self._formatted, self._ownership.cast.rows_of(self._id)
        records = walk(self._program, formatted.game, self._roots)
        starts = (Root(r.target, r.table.record) for r in rows if r.table.record and r.target)
        values = tuple(formatted.values([*starts, *self._roots]))
        drawn = {use.format for use, _ in values if use.meaning == "tile"}
        stores = {each for name in drawn for each in formatted.inferred.stores.get(name, ())}
        return FighterContents(
            ranges=self._ranges,
            judged=merged([*self._judged, *declared]),
            pointers=tuple(self._pointers.values()),
            roots=formatted.shared_roots(formatted.game, self._roots, records),
            named=tuple(root.address for root in self._roots),
            records=records,
            values=values,
            exact=formatted.exact_reads(values),
            inferred=frozenset(formatted.game.inferred),
            sprite_reads=formatted.sprite_reads(),
            sprite_stores=tuple(sorted(stores)),
            declared=tuple(r for r in self._ownership.walk_of(self._id).records if r.format),
            read_as=tuple(self._read_as),
            readers=self._declared.readers,
            unsure={start: own for start, own in sorted(unsure.items()) if own},
            lost=self._lost,
            computed=self._computed,
            omitted=frozenset(self._omitted),
            missed=tuple(sorted(formatted.missed)),
            short=frozenset(self._short),
            apart=self._apart,
            struct_offsets=self._offsets,
        )

    def _scan(self, span: Range, given: frozenset[int]) -> None:
        """What the survey has proved, and the porter said, of newly taken bytes."""
        for edge in self._xref_graph.leaving(span.start, span.end):
            in_code = self._xref_graph.is_code(edge.source)
            if (
                not edge.proven
                or edge.operand in self._pointers
                or edge.operand in self._in_records
            ):
                continue
            if not (edge.runs or in_code) and any(edge.operand in each for each in self._spare):
                self._from_spare.append((edge.operand, edge.target))
            elif not edge.runs:
                self._queue(edge.target, self.layouts.naming(edge.target) if in_code else _NOWHERE)
            elif not in_code:
                self._take_code(edge.target)
        for at in (at for at in given if at in span):
            view: View = "opcode" if self._rom.survey.decrypted[at - self._program.base] else "data"
            target = self._program.number(at, 4, view) & BUS_MASK
            if at in self._short:
                continue
            if self._xref_graph.is_code(target):
                self._take_code(target)
            else:
                self._queue(target, self.layouts.naming(target) | self._readers_of(at))

    def _is_movable(self, address: int, by_address: bool = True) -> bool:
        """The engine's own data stays: the host has its twin."""
        xref_graph = self._xref_graph
        if (
            not self._program.holds(address)
            or xref_graph.is_code(address)
            or address in xref_graph.tables
        ):
            return False
        return not (
            by_address
            and self._ownership.is_engine(address)
            and xref_graph.boundaries.starts_object(address)
        )

    def _queue(self, address: int, source: Source, by_address: bool = True) -> None:
        if not self._is_movable(address, by_address):
            return
        at = bisect.bisect_left(self._targets, address)
        if self._targets[at : at + 1] != [address]:
            self._targets.insert(at, address)
        elif not source:  # its readers are known by another way to it
            return
        self.todo.append((address, source, by_address))

    def _take_code(self, target: int) -> None:
        """A routine that only data leads to is the fighter's, unless another is known to run it."""
        xref_graph = self._xref_graph

        def is_free(block: int) -> bool:
            piece = self._ownership.at(block)
            return piece is None or (not piece.engine and piece.owners == (self._id,))

        if target in xref_graph.ends and is_free(target):
            others = {block for block in xref_graph.starts if not is_free(block)}
            self.take(xref_graph.spans(xref_graph.reach([(target, None)], others).blocks))

    def _visit(self, address: int, source: Source, by_address: bool) -> None:
        layout = self.layouts.of(source)
        if (address, layout) in self._visited:
            return
        self._visited.add((address, layout))
        if address in self._jump_tables:
            self.take([self._jump_tables[address]])
            return
        if self._as_records(address, source, layout):
            return
        span = self._xref_graph.boundaries.safe_span(address)
        if layout.reach is not None and span.size > layout.reach + _SPARE:
            span = Range(address, address + max(layout.reach, 0) + _SPARE)
        after = bisect.bisect(self._targets, address)
        own = Range(address, min([span.end, *self._targets[after : after + 1]]))
        columns = Columns(self._rom.survey, self.layouts, layout, own)
        exact = [address + r.offset + n for r in layout.reads if not r.stride for n in (0, r.size)]
        read = Range(min([address, *exact]), max([span.end, *exact]))
        taken = self._xref_graph.data_within(address, read)
        end = taken.end if layout.reach is None else address + max(layout.reach, 1)
        self.take([Range(taken.start, min(end, taken.end))])
        if end < taken.end:
            self._take_spare(Range(end, taken.end))
        self._judged.append(span)
        self._check_offsets(layout, address)
        for target, onward in columns.offsets:
            self._follow_offset(address, target, onward)
        for pointer in columns.pointers:
            self._follow_pointer(pointer)
        unknown = not layout.is_whole or (by_address and not layout.reads)
        unknown |= is_copied(self.layouts, layout)
        possible = columns.possible_pointers() if unknown else columns.unread_links()
        # Where readers differ, a value that names a known object may still be a number.
        self._unsure[address].update(columns.unsure, filter(self._is_unproven, possible))
        # Code that a script calls may read on in the script, but that shows nothing of other data.
        if lost := layout.lost or (None if layout.reads else layout.passed):
            self._lost[address] = lost
        if at := computed_address(self.layouts, layout):
            self._computed[address] = at
        self._short.update(columns.short)
        self._distant += ((address, target) for target in columns.relative_targets())
        self._read_as.append((own, layout))

    def _follow_offset(self, address: int, target: int, source: Source) -> None:
        """An offset is not rewritten, so all between its two ends comes along."""
        low, high = sorted((address, target))
        base = self._program.base
        if self._rom.survey.code[low - base : high + 1 - base].any():
            self._apart.setdefault(address, target)
        else:
            self._judged.append(Range(low, high))
            self.take([Range(low, high)])
            self._queue(target, source, by_address=False)

    def _follow_pointer(self, pointer: Pointer) -> None:
        self._pointers[pointer.operand] = pointer
        if pointer.runs:
            self._take_code(pointer.target)
        else:
            self._queue(pointer.target, pointer.source)

    def _as_records(self, address: int, source: Source, layout: DataLayout) -> bool:
        """In the format that the user gives, or whose readers read it, or that its readers show."""
        root = None
        if name := self._hinted.get(address) or self._declared.format_of(layout):
            root = self._formatted.root(address, name)
        elif source and source == self.layouts.naming(address):
            root = self._formatted.infer(address, {entry.start.at for entry in source})
        if root is None or (found := walk(self._program, self._formatted.game, [root])).stops:
            return False
        self._roots.append(root)
        self.take(record.range for record in found.records)
        self._follow_records(found, {})
        for link in found.links:
            if link.to == CODE:
                self._take_code(link.target)
        return True

    def _follow_records(self, found: Walk, rows: Mapping[int, object]) -> None:
        """Where declared records lead to data of no format, and what their formats leave out."""
        records = sorted((r for r in found.records if r.format), key=lambda record: record.start)
        self._declared_spans += (record.range for record in records)
        self._in_records.update(link.operand for link in found.links)
        for name in dict.fromkeys(record.format for record in records):
            if name in self._formatted.game.inferred:
                self._add_readers(name)
        for link in found.links:
            if link.to is None and link.operand not in rows:
                holders = _holding(records, link.operand)
                sources = (self._declared.unformatted.get(name, _NOWHERE) for name in holders)
                self._queue(link.target, _NOWHERE.union(*sources))
        by_format: dict[str, list[Range]] = defaultdict(list)
        for record in records:
            by_format[record.format or ""].append(record.range)
        for name, spans in by_format.items():
            for layout in self._declared.readers.get(name, ()):
                self._check_offsets(layout, spans[0].start)
            is_inferred = name in self._formatted.game.inferred
            for layout, read in () if is_inferred else self._declared.omitted_pointers(name):
                for span in spans:
                    self._ask_omitted(layout, read, span, spans[0].start)

    def _add_readers(self, name: str) -> None:
        """Of an inferred format, for the checks that declared ones get."""
        reads, fields = (
            self._formatted.reads(name).values(),
            self._formatted.game.records[name].fields,
        )
        if not self._declared.readers[name]:
            self._declared.readers[name].append(DataLayout(tuple(reads)))
        bare = {field.at for field in fields if field.type == "pointer" and field.to is None}
        onward = (FlowEntry(read.value) for read in reads if read.size == 4 and read.offset in bare)
        self._declared.unformatted[name] = frozenset(onward)

    def _ask_omitted(self, layout: DataLayout, read: Read, record: Range, group: int) -> None:
        for at in places(layout, read, record) or [record.start + read.offset]:
            if not self._program.holds(at, read.size):
                continue
            value = self._program.number(at, read.size, "data")
            if (may_point if read.size == 4 else may_be_short)(self._rom.survey, value):
                self._unsure[group].add(at)
                self._omitted[at].add(FlowEntry(read.value))
                self._short.update([at] * (read.size == 2))

    def _is_unproven(self, at: int) -> bool:
        return self._proven.isdisjoint((at - 2, at, at + 2))

    def _check_offsets(self, layout: DataLayout, address: int) -> None:
        if layout not in self._checked:
            self._checked.add(layout)
            for at in struct_offsets(self.layouts, layout):
                self._offsets.setdefault(at, address)

    def _readers_of(self, at: int) -> Source:
        """Where the long at this place goes, if known instructions read it as an address."""
        return frozenset(self._omitted.get(at, ())).union(
            FlowEntry(read.value)
            for span, layout in self._read_as
            if at in span
            for read in layout.reads
            if read.size == 4 and read.covers(at - span.start)
            if self.layouts.value(read).meaning != "number"
        )


def _holding(records: Sequence[RecordSpan], at: int) -> list[str]:
    """The formats of the records that start last before `at`."""
    last = bisect.bisect(records, at, key=lambda record: record.start)
    return [record.format or "" for record in records[max(last - 4, 0) : last] if at < record.end]
