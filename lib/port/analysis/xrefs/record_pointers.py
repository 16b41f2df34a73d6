"""Find pointers in data by walking it record by record, the way the program's code does."""

import bisect
import enum
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from port.analysis.dataflow.forward_transfer import ADDRESS_OF, VALUE_OF, Added, How, Start
from port.analysis.disassembly.tracer import Tracer
from port.analysis.layouts.fates import Fate, Fates
from port.analysis.layouts.records import (
    Formats,
    InferredRecord,
    OffsetTable,
    PointerField,
    Rows,
    Span,
)
from port.analysis.padding import is_unused
from port.analysis.results.xrefs import LOWEST, Kind, Seen, Xrefs
from port.analysis.xrefs.pointer_score import ByteMap
from port.core.masks import Ints, Mask
from port.m68k.decode import SP
from port.m68k.forms import Mode

_LONGEST_TABLE = 0x800  # bytes that a reader speaks for, in a table of unknown length
_LONGEST_GAP = 0x100  # bytes that a list may go on without a pointer
_MOST_TABLES = 12  # inside one record; with more, it is many structs that share a field
_MOST_STEPS = 400_000  # records and tables; what is not reached by then proves nothing
_MOST_NESTED = 32  # tables that are walked inside one another; deeper ones wait their turn
_MOST_JUMPS = 16  # in a row, on a path that the data may never take and that finds no pointer
_NULLS = (0, 0xFFFFFFFF)
_WORD = InferredRecord(numbers=(Span(0, 2),))


class ByteUse(enum.IntEnum):
    """How a byte is read. Where readers differ, the highest counts."""

    UNSEEN = 0
    MAYBE_IN_PARTS = 1  # in a table of words or bytes, whose length is not known
    MAYBE_NUMBER = 2  # in such a table of longs that are only counted with
    NUMBER = 3
    LONG = 4  # it starts a long whose use is not known


class PointerClaim(enum.IntEnum):
    """How well it is shown that a long reaches a reader which uses it as an address."""

    POSSIBLE = 0  # on some path, which the data may never take
    JUMPED = 1  # the same, and that reader jumps through it
    CLOSES = 2  # it stands where its list ends
    SURE = 3


class RecordPointer(NamedTuple):
    target: int
    view: Seen
    claim: PointerClaim


class RecordOffset(NamedTuple):
    target: int
    origin: int
    view: Seen
    sure: bool  # its table's length is shown


class _Index(NamedTuple):
    """The values that an index can have."""

    scale: int = 1
    reach: int | None = None  # past the highest, if a mask or a check shows it
    checked: bool = False


class _Table(NamedTuple):
    offset: int
    index: _Index  # type: ignore[assignment]  # it hides the method of tuples
    row: InferredRecord
    loaded: tuple[int, OffsetTable] | None  # the index is a word of the table at this address


class _Visit(NamedTuple):
    layout: InferredRecord
    address: int
    view: Seen = Seen.DATA
    # The readers that found pointers in the records before it, in a list or a table.
    expected: frozenset[Start] = frozenset()
    sure: bool = True
    since: int = 0  # bytes stepped since the last pointer
    stepped: int = 0  # bytes since the start of the list
    jumps: int = 0  # unsure offsets and tables followed since the last pointer


class RecordPointers:
    """`pointers` and `offsets` are by address; `read` has a `ByteUse` for each byte."""

    def __init__(self, tracer: Tracer, fates: Fates, byte_map: ByteMap, declared: Mask) -> None:
        """Records in `declared` have a format already, and are not entered."""
        self._tracer, self._fates, self._byte_map = tracer, fates, byte_map
        self._program, self._declared = tracer.code.program, declared.data
        self._formats = Formats(fates)
        self._start, self._stop = self._program.base, self._program.range.end
        self._is_code, self._is_known = byte_map.code.data, byte_map.known.data
        ends = np.flatnonzero(byte_map.named | (byte_map.code & ~np.roll(byte_map.code, 1)))
        self._labels: list[int] = [*(ends + self._program.base).tolist(), self._program.range.end]
        self._todo: list[_Visit] = []
        self._deep_tables: list[tuple[_Visit, _Index]] = []
        self._nested = 0
        self._seen: set[tuple[InferredRecord, int]] = set()
        self._seen_rows: set[tuple[InferredRecord, int, _Index, bool]] = set()
        self._steps_left = _MOST_STEPS
        self._tables_in: dict[InferredRecord, list[_Table]] = {}
        self._tables: dict[tuple[InferredRecord, int, bool], list[tuple[int, int]]] = defaultdict(
            list
        )
        self.pointers: dict[int, RecordPointer] = {}
        self.offsets: dict[int, RecordOffset] = {}
        self.jumped_to: dict[int, int] = {}  # by way of the long at this address
        self.starts: set[int] = set()  # of records that are surely read
        self.read = np.zeros(len(byte_map.code) + 4, dtype=np.uint8)
        self._read = self.read.data

    def follow(self, operands: Xrefs) -> None:
        """From the proven operands of instructions."""
        code, byte_map, base = self._tracer.code, self._byte_map, self._program.base
        refs = operands.where(
            (operands.target >= base) & (operands.target < self._program.range.end)
        )
        refs = refs.where((refs.kind >= Kind.READ) & (refs.kind <= Kind.IMMEDIATE_ADDRESS))
        refs = refs.where(
            ~(byte_map.code | byte_map.string)[refs.target - base] | (refs.kind == Kind.TABLE)
        )
        refs = refs.where(self._may_lead_on(refs.target) | (refs.view == Seen.OPCODE))
        columns = (refs.source, refs.target, refs.size, refs.view)
        for source, target, size, view in zip(*(c.tolist() for c in columns), strict=True):
            if not size and not view:
                self._todo.append(_Visit(self._formats.of(Start(source, VALUE_OF)), target))
                continue
            first = code.at(source - base >> 1).operands[0]
            if size and (first.mode is Mode.PC_INDEX or (size >= 4 and first.value == target)):
                uses = self._fates.uses(Start(source, ADDRESS_OF))
                layout = self._formats.read_by(use for use in uses if use.how is How.READ)
                if first.mode is Mode.PC_INDEX:
                    index = self._index(Added(first.index_register, source))
                    self._rows(_Visit(layout, target, Seen(view)), index)
                else:
                    self._todo.append(_Visit(layout, target, Seen(view)))
        for start, words in self._tracer.inline.items():
            if words == 2:
                self.read[2 * start] = ByteUse.LONG
        while (self._todo or self._deep_tables) and self._steps_left > 0:
            if self._todo:
                self._visit(self._todo.pop())
            else:
                self._rows(*self._deep_tables.pop())
        self._mark_tables()

    def _may_lead_on(self, starts: Ints) -> Mask:
        """Could each start hold an offset, or a long in range before the next label?"""
        sweep, whole = self._byte_map.sweep, self._program.range
        high = sweep.stored[: sweep.count]
        at = np.flatnonzero((high >= whole.start >> 16) & (high <= whole.end >> 16))
        longs = whole.start + 2 * at[(high[at] | sweep.stored[at + 1]) > 0]
        labels = np.array(self._labels)
        ends = labels.take(labels.searchsorted(starts, side="right"), mode="clip") + _LONGEST_GAP
        first = sweep.stored[(starts - whole.start) >> 1]
        offset = (first > 0) & (first & 1 == 0)
        return np.asarray((longs.searchsorted(ends) > longs.searchsorted(starts)) | offset)

    def _visit(self, visit: _Visit) -> frozenset[Start] | None:
        """Read one record. Returns what to expect of the next, or None if the list has ended."""
        layout, address, view, expected, sure, since, stepped, jumps = visit
        at = address - self._program.base
        if not 0 <= at < len(self._declared) or self._declared[at] or self._is_code[at]:
            return None
        # Else a relative jump in a script leads, by way of any odd word, through all the padding.
        if address & 1 not in layout.parities:
            return None
        found, blank = [], []
        self._steps_left -= 1 + len(layout.columns)
        for offset, cells in layout.columns.items():
            value = self._long(address + offset, view)
            if value >= LOWEST and self._start <= value < self._stop:
                for cell in cells:
                    if self._could_point(cell, value) and (
                        not cell.disputed or self._suits(cell, value)
                    ):
                        found.append((cell, value))
                    elif self._is_blank(value):
                        blank.append(cell.value)
            elif self._is_blank(value):
                blank += (cell.value for cell in cells)
        good = frozenset([cell.value for cell, _ in found])
        if expected := expected & layout.values:
            ended = not (expected := expected & good.union(blank))
        else:
            ended, expected = False, good
        # In place of the next record, a list may end with a pointer back into itself.
        if back := [(c, to) for c, to in found if c.disputed and address - stepped <= to < address]:
            ended, found = True, back
        if (layout, address) not in self._seen:
            self._seen.add((layout, address))
            for cell, value in found:
                claim = PointerClaim.POSSIBLE
                if sure and (ended or not cell.disputed):
                    claim = PointerClaim.CLOSES if ended else PointerClaim.SURE
                elif not cell.disputed and self._byte_map.code[value - self._program.base]:
                    claim = PointerClaim.JUMPED
                self._take(visit, cell, value, claim)
            if not ended:
                since, jumps = (0, 0) if good else (since, jumps)
                self._go_on(_Visit(layout, address, view, expected, sure, since, stepped, jumps))
        return None if ended else expected

    def _take(self, visit: _Visit, cell: PointerField, target: int, claim: PointerClaim) -> None:
        at = visit.address + cell.offset
        if at not in self.pointers or self.pointers[at].claim < claim:
            self.pointers[at] = RecordPointer(target, visit.view, claim)
        if claim is PointerClaim.SURE and Fate.ACCESSED not in cell.fate:
            self.jumped_to[target] = at
        elif claim is PointerClaim.SURE:
            self._todo.append(_Visit(self._formats.of(cell.value), target))

    def _go_on(self, visit: _Visit) -> None:
        layout, address, base = visit.layout, visit.address, self._program.base
        if visit.sure and not visit.since:
            self.starts.add(address)
            self._mark(layout, address - base)
        sure = visit.sure and layout.has_one_size
        for by, then in layout.steps:
            following, to = self._formats.of(then), address + by
            if following.pointers and visit.since <= _LONGEST_GAP and to < self._end(address):
                gone = visit.since + abs(by), visit.stepped + by, visit.jumps
                self._todo.append(_Visit(following, to, Seen.DATA, visit.expected, sure, *gone))
        if visit.since:
            return
        # A script's commands differ in size. A table or an offset belongs to one of them only.
        if layout.steps and not layout.has_one_size:
            visit = visit._replace(sure=False)
        # Padding reads as a chain of jumps or skips, and so may any bytes read out of step.
        if not visit.sure and (visit.jumps >= _MOST_JUMPS or is_unused(self._program, address)):
            return
        jumps = 0 if visit.sure else visit.jumps + 1
        for offset, index, row, loaded in self._tables_of(layout):
            first = _Visit(row, address + offset, sure=visit.sure, jumps=jumps)
            if loaded and loaded[0] == address:
                self._offsets(visit, loaded[1], Seen.OPCODE)
            elif self._nested < _MOST_NESTED:
                self._nested += 1
                self._rows(first, index)
                self._nested -= 1
            else:  # where a script skips by its operand, each row starts another table
                self._deep_tables.append((first, index))
        for offsets in layout.offsets:
            self._offsets(visit, offsets, Seen.DATA)

    def _tables_of(self, layout: InferredRecord) -> list[_Table]:
        if (found := self._tables_in.get(layout)) is None:
            tables = (self._table(rows) for rows in layout.tables)
            found = list(dict.fromkeys(filter(None, tables)))
            if len(found) > _MOST_TABLES:
                found = [table for table in found if table.row.pointers or table.loaded]
            self._tables_in[layout] = found
        return found

    def _table(self, rows: Rows) -> _Table | None:
        row, site, loaded = self._formats.of(rows.row), self._fates.loader(rows.by), None
        if site is not None and self._fates.instruction(site).size == 2:
            source = self._tracer.code.at(site - self._start >> 1).operands[0]
            if source.mode is Mode.PC_INDEX:
                by = Added(source.index_register, site)
                loaded = source.value, OffsetTable(0, by, rows.by.narrow, rows.offset, row)
        if not (loaded or row.extent or row.steps or row.offsets or row.tables):
            return None
        return _Table(rows.offset, self._index(rows.by), row, loaded)

    def _index(self, added: Added) -> _Index:
        if added.register == SP:
            return _Index()
        spread = self._fates.spread(added)
        scale = max(spread.stride, 1)
        if spread.span is None or spread.bound not in ("check", "mask"):
            return _Index(scale)
        return _Index(scale, spread.base + (spread.span - 1) * scale + 1, spread.bound == "check")

    def _rows(self, first: _Visit, index: _Index) -> None:
        """A table goes on while its rows hold pointers where the first did."""
        layout, start, seen = first.layout, first.address, self._seen_rows
        leads_on = layout.steps or layout.offsets or layout.tables
        if not (layout.extent or leads_on) or (layout, start, index, first.sure) in seen:
            return
        self._steps_left -= 1
        stride, end, bounded = self._reach(start, index, layout.extent)
        if not layout.pointers:
            seen.add((layout, start, index, first.sure))
            self._tables[layout, stride, bounded and first.sure].append((start, end))
            if leads_on:
                rows = range(start, min(end, start + _LONGEST_TABLE), stride)
                self._todo += (
                    first._replace(address=row)
                    for row in rows[: None if bounded and stride > 1 else 1]
                )
            return
        expected, last, known = layout.values, start, 0
        for row in range(start, end, stride):
            if row >= end or row - last > max(_LONGEST_GAP, 4 * stride) or self._steps_left < 0:
                return
            if row == start or index.reach is None:  # then the rows after it are walked already
                if (layout, row, index, first.sure) in seen:
                    return
                seen.add((layout, row, index, first.sure))
            values = [self._long(row + offset, first.view) for offset in layout.columns]
            targets = [value for value in values if self._start <= value < self._stop]
            # After rows that each name a known object, one that names none may be other data.
            named = any(self._is_known[target - self._start] for target in targets)
            sure = first.sure and (bounded or named or known < 2)
            if targets:
                known = known + 1 if named and known >= 0 else known if known >= 2 else -1
            left = self._visit(_Visit(layout, row, first.view, expected, sure, jumps=first.jumps))
            if left is None and not bounded and (last > start or row > start + stride or known):
                return
            last = row if targets else last
            end = min([end, *(target for target in targets if target > row)])

    def _reach(self, start: int, index: _Index, extent: int) -> tuple[int, int, bool]:
        """A table's stride, where it ends at the latest, and whether a check shows that end."""
        # An index may be scaled where it is stored.
        stride = index.scale * max(-(-extent // index.scale), 1)
        label = self._end(start + stride - 1)
        if index.reach is None:
            return stride, label, False
        return (
            stride,
            min(start + index.reach, label),
            index.checked and start + index.reach <= label,
        )

    def _offsets(self, visit: _Visit, offsets: OffsetTable, view: Seen) -> None:
        """A table of offsets is whole if it ends just where its nearest target begins."""
        program, start, origin = self._program, visit.address + offsets.at, visit.address
        if not offsets.by and is_unused(program, start):
            return
        stride, end, whole = 2, start + 2, True
        if offsets.by:
            stride, end, whole = self._reach(start, self._index(offsets.by), 2)
        found, nearest = {}, program.range.end
        for at in range(start, min(end, start + _LONGEST_TABLE, program.range.end - 1), stride):
            if at >= nearest or at < program.base:
                break
            target = origin + program.number(
                at, 2, "opcode" if view else "data", signed=offsets.signed
            )
            if not program.holds(target) or start < target <= at:
                break
            if target != origin:
                found[at] = target
                nearest = min(nearest, target) if target > at else nearest
        whole |= max(found, default=start) + stride >= nearest
        layout = self._formats.of(offsets.to)
        for at, target in found.items():
            if visit.sure and whole:
                self._mark(_WORD, at - program.base)
            sure = visit.sure and (whole or at == start)
            jumps = 0 if sure else visit.jumps + 1
            self._todo.append(_Visit(layout, target + offsets.beyond, sure=sure, jumps=jumps))
            short = at == start or end - start <= _LONGEST_GAP
            if visit.sure and (whole or short) and not self._byte_map.code[target - program.base]:
                known = self.offsets.get(at)
                self.offsets[at] = RecordOffset(
                    target, origin, view, whole or bool(known and known.sure)
                )

    def _mark(self, layout: InferredRecord, at: int) -> None:
        read, number = self._read, ByteUse.NUMBER
        for offset, size in layout.numbers:
            for byte in range(max(at + offset, 0), min(at + offset + size, len(read))):
                if read[byte] < number:
                    read[byte] = number
        for offset in layout.longs:
            if 0 <= at + offset < len(read):
                read[at + offset] = ByteUse.LONG

    def _mark_tables(self) -> None:
        """Tables with no pointers. One of unknown length ends where any record begins."""
        base = self._program.base
        begins = np.sort([*self.starts, *(p.target for p in self.pointers.values()), 1 << 24])
        for (layout, stride, bounded), spans in self._tables.items():
            start, end = np.array(spans).T
            if not bounded:
                following = begins.take(begins.searchsorted(start, "right"), mode="clip")
                end = np.minimum.reduce([end, start + _LONGEST_TABLE, following])
            counts = np.maximum(-((start - end) // stride), 0)
            firsts = start - base - stride * (counts.cumsum() - counts)
            rows = firsts.repeat(counts) + stride * np.arange(counts.sum())
            marks = [(at, ByteUse.LONG) for at in layout.longs]
            for offset, size in layout.numbers:
                maybe = ByteUse.MAYBE_NUMBER if size == 4 else ByteUse.MAYBE_IN_PARTS
                marks += ((offset + n, ByteUse.NUMBER if bounded else maybe) for n in range(size))
            for offset, how in marks:
                column = rows[(rows >= -offset) & (rows < len(self.read) - offset)] + offset
                self.read[column] = np.maximum(self.read[column], int(how))

    def _end(self, address: int) -> int:
        """The next code, or the next address that an instruction names."""
        return self._labels[min(bisect.bisect(self._labels, address), len(self._labels) - 1)]

    def _long(self, address: int, view: Seen) -> int:
        program, at = self._program, address - self._start
        if at & 1 or at < 0 or address + 4 > self._stop or self._is_code[at]:
            return -1
        if program.holes and not program.holds(address, 4):
            return -1
        data = program.opcodes if view else program.data
        return int.from_bytes(data[at : at + 4])

    def _is_blank(self, value: int) -> bool:
        return value in _NULLS or value in self._program.ram or value >= 0xFFFF0000

    def _could_point(self, cell: PointerField, value: int) -> bool:
        if value < LOWEST or not self._program.holds(value):
            return False
        at, byte_map = value - self._program.base, self._byte_map
        if byte_map.code[at]:
            return Fate.JUMPED in cell.fate and bool(byte_map.start[at])
        return Fate.ACCESSED in cell.fate or (not at & 1 and self._tracer.decodes(at >> 1))

    def _suits(self, cell: PointerField, target: int) -> bool:
        """Could the readers of this cell make sense of what lies at `target`?"""
        layout = self._formats.of(cell.value)
        if target & 1 not in layout.parities:
            return False
        values = [(c, self._long(target + c.offset, Seen.DATA)) for c in layout.pointers]
        fits = [self._could_point(c, v) or self._is_blank(v) for c, v in values if not c.disputed]
        return any(fits) or not fits
