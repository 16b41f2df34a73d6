"""Follows pointers through the program's data, record by record, the way its code does."""

import bisect
import enum
from typing import NamedTuple

import numpy as np

from port.analysis.disassembly.explore import Explorer
from port.analysis.results.xrefs import Kind, Seen, Xrefs
from port.analysis.survey.layouts import Cell, Layout, Layouts, Offsets, Rows, Span
from port.analysis.survey.usage import Fate, Usage
from port.analysis.survey.uses import SOURCE, Added, Holder, How, Use
from port.analysis.xrefs.pointer_score import LOWEST, Landscape
from port.core.masks import Ints, Mask
from port.m68k.decode import SP
from port.m68k.forms import Mode

_LONGEST_TABLE = 0x800  # bytes that a reader speaks for, in a table of unknown length
_LONGEST_GAP = 0x100  # bytes that a list may go on without a pointer
_MOST_VISITS = 200_000
_NULLS = (0, 0xFFFFFFFF)
_WORD = Layout(numbers=(Span(0, 2),))


class Read(enum.IntEnum):
    """How a byte is read. Where readers differ, the highest counts."""

    UNSEEN = 0
    MAYBE_IN_PARTS = 1  # in a table of words or bytes, whose length is not known
    MAYBE_NUMBER = 2  # in such a table of longs that are only counted with
    NUMBER = 3
    LONG = 4  # it starts a long whose use is not known


class Claim(enum.IntEnum):
    """How well it is shown that a long reaches a reader which uses it as an address."""

    POSSIBLE = 0  # on some path, which the data may never take
    JUMPED = 1  # the same, and that reader jumps through it
    CLOSES = 2  # it stands where its list ends
    SURE = 3


class Pointer(NamedTuple):
    target: int
    view: Seen
    claim: Claim


class Offset(NamedTuple):
    target: int
    origin: int
    view: Seen
    sure: bool  # its table's length is shown


class _Visit(NamedTuple):
    layout: Layout
    address: int
    view: Seen = Seen.DATA
    # The readers that found pointers in the records before it, in a list or a table.
    expected: frozenset[Holder] = frozenset()
    sure: bool = True
    since: int = 0  # bytes stepped since the last pointer
    stepped: int = 0  # bytes since the start of the list


class Records:
    """`pointers` and `offsets` are by address; `read` has a `Read` for each byte."""

    def __init__(self, explorer: Explorer, usage: Usage, land: Landscape, declared: Mask) -> None:
        """Records in `declared` have a format already, and are not entered."""
        self._explorer, self._usage, self._land = explorer, usage, land
        self._program, self._declared = explorer.code.program, declared
        self._layouts = Layouts(explorer.tracer, usage)
        ends = np.flatnonzero(land.named | (land.code & ~np.roll(land.code, 1)))
        self._labels: list[int] = [*(ends + self._program.base).tolist(), self._program.range.end]
        self._todo: list[_Visit] = []
        self._seen: set[tuple[Layout, int]] = set()
        self._tables: list[tuple[int, int, int, Layout, bool]] = []
        self.pointers: dict[int, Pointer] = {}
        self.offsets: dict[int, Offset] = {}
        self.jumped_to: dict[int, int] = {}  # by way of the long at this address
        self.starts: set[int] = set()  # of records that are surely read
        self.read = np.zeros(len(land.code) + 4, dtype=np.uint8)
        self._read = self.read.data

    def follow(self, operands: Xrefs) -> None:
        """From the proven operands of instructions."""
        code, land, base = self._explorer.code, self._land, self._program.base
        refs = operands.where(
            (operands.target >= base) & (operands.target < self._program.range.end)
        )
        refs = refs.where((refs.kind >= Kind.READ) & (refs.kind <= Kind.IMMEDIATE_ADDRESS))
        refs = refs.where(
            ~(land.code | land.string)[refs.target - base] | (refs.kind == Kind.TABLE)
        )
        refs = refs.where(self._may_lead_on(refs.target) | (refs.view == Seen.OPCODE))
        columns = (refs.source, refs.target, refs.size, refs.view)
        for source, target, size, view in zip(*(c.tolist() for c in columns), strict=True):
            site = code.sweep.index(source)
            first = code.at(site).operands[0]
            if not size and not view:
                self._todo.append(_Visit(self._layouts.of(Holder(site, SOURCE)), target))
            elif size and first.mode is Mode.PC_INDEX:
                layout = self._layouts.read_by([Use(How.ACCESS, site, 0, size)])
                self._rows(_Visit(layout, target, Seen(view)), Added(first.index_register, site))
            elif size >= 4 and first.value == target:
                layout = self._layouts.read_by([Use(How.ACCESS, site, 0, size)])
                self._todo.append(_Visit(layout, target, Seen(view)))
        for start, words in self._explorer.tracer.inline.items():
            if words == 2:
                self.read[2 * start] = Read.LONG
        while self._todo and len(self._seen) < _MOST_VISITS:
            self._visit(self._todo.pop())
        self._mark_tables()

    def _may_lead_on(self, starts: Ints) -> Mask:
        """Could each start hold an offset, or a long in range before the next label?"""
        sweep, whole = self._land.sweep, self._program.range
        high = sweep.stored[: sweep.count]
        at = np.flatnonzero((high >= whole.start >> 16) & (high <= whole.end >> 16))
        longs = whole.start + 2 * at[(high[at] | sweep.stored[at + 1]) > 0]
        labels = np.array(self._labels)
        ends = labels.take(labels.searchsorted(starts, side="right"), mode="clip") + _LONGEST_GAP
        first = sweep.stored[(starts - whole.start) >> 1]
        offset = (first > 0) & (first & 1 == 0)
        return np.asarray((longs.searchsorted(ends) > longs.searchsorted(starts)) | offset)

    def _visit(self, visit: _Visit) -> frozenset[Holder] | None:
        """Read one record. Returns what to expect of the next, or None if the list has ended."""
        layout, address, view, expected, sure, since, stepped = visit
        at = address - self._program.base
        if not 0 <= at < len(self._declared) or self._declared[at] or self._land.code[at]:
            return None
        # Else a relative jump in a script leads, by way of any odd word, through all the padding.
        if address & 1 and any(size > 1 and not offset & 1 for offset, size in layout.numbers):
            return None
        found, blank = [], []
        for cell in layout.pointers:
            value = self._long(address + cell.offset, view)
            if self._could_point(cell, value) and (not cell.disputed or self._suits(cell, value)):
                found.append((cell, value))
            elif self._is_blank(value):
                blank.append(cell.holder)
        good = frozenset([cell.holder for cell, _ in found])
        if expected := expected & layout.holders:
            ended = not (expected := expected & good.union(blank))
        else:
            ended, expected = False, good
        # In place of the next record, a list may end with a pointer back into itself.
        if back := [(c, to) for c, to in found if c.disputed and address - stepped <= to < address]:
            ended, found = True, back
        if (layout, address) not in self._seen:
            self._seen.add((layout, address))
            for cell, value in found:
                claim = Claim.POSSIBLE
                if sure and (ended or not cell.disputed):
                    claim = Claim.CLOSES if ended else Claim.SURE
                elif not cell.disputed and self._land.code[value - self._program.base]:
                    claim = Claim.JUMPED
                self._take(visit, cell, value, claim)
            if not ended:
                self._go_on(
                    _Visit(layout, address, view, expected, sure, 0 if good else since, stepped)
                )
        return None if ended else expected

    def _take(self, visit: _Visit, cell: Cell, target: int, claim: Claim) -> None:
        at = visit.address + cell.offset
        if at not in self.pointers or self.pointers[at].claim < claim:
            self.pointers[at] = Pointer(target, visit.view, claim)
        if claim is Claim.SURE and Fate.ACCESSED not in cell.fate:
            self.jumped_to[target] = at
        elif claim is Claim.SURE:
            self._todo.append(_Visit(self._layouts.of(cell.holder), target))

    def _go_on(self, visit: _Visit) -> None:
        layout, address, base = visit.layout, visit.address, self._program.base
        if visit.sure and not visit.since:
            self.starts.add(address)
            self._mark(layout, address - base)
        sure = visit.sure and len({by for by, _ in layout.steps}) == 1
        for by, then in layout.steps:
            following, to = self._layouts.of(then), address + by
            if following.pointers and visit.since <= _LONGEST_GAP and to < self._end(address):
                gone = visit.since + abs(by), visit.stepped + by
                self._todo.append(_Visit(following, to, Seen.DATA, visit.expected, sure, *gone))
        if visit.since:
            return
        for offset, index, row in layout.tables:
            if offsets := self._offsets_in_code(address, Rows(offset, index, row)):
                self._offsets(visit, offsets, Seen.OPCODE)
            else:
                self._rows(_Visit(self._layouts.of(row), address + offset, sure=visit.sure), index)
        for offsets in layout.offsets:
            self._offsets(visit, offsets, Seen.DATA)

    def _offsets_in_code(self, address: int, rows: Rows) -> Offsets | None:
        """The index is a word that was read pc-relatively from the table at `address` itself."""
        site = self._layouts.loader(rows.by)
        if site is None or (instruction := self._explorer.code.at(site)).size != 2:
            return None
        source = instruction.operands[0]
        if source.mode is not Mode.PC_INDEX or source.value != address:
            return None
        return Offsets(0, Added(source.index_register, site), rows.by.narrow, rows.offset, rows.row)

    def _rows(self, first: _Visit, index: Added) -> None:
        """A table goes on while its rows hold pointers where the first did."""
        layout, start = first.layout, first.address
        if not (layout.extent or layout.steps or layout.offsets or layout.tables):
            return
        stride, end, bounded = self._reach(start, index, layout.extent)
        if not layout.pointers:
            self._tables.append((start, end, stride, layout, bounded and first.sure))
            if layout.steps or layout.offsets or layout.tables:
                rows = range(start, min(end, start + _LONGEST_TABLE), stride)
                self._todo += (
                    first._replace(address=row) for row in rows[: None if bounded else 1]
                )
            return
        expected, last, known = layout.holders, start, 0
        for row in range(start, end, stride):
            values = [self._long(row + cell.offset, first.view) for cell in layout.pointers]
            targets = [value for value in values if self._program.holds(value)]
            # After rows that each name a known object, one that names none may be other data.
            named = any(self._land.known[target - self._program.base] for target in targets)
            sure = first.sure and (bounded or named or known < 2)
            if targets:
                known = known + 1 if named and known >= 0 else known if known >= 2 else -1
            if row >= end or row - last > max(_LONGEST_GAP, 4 * stride):
                return
            left = self._visit(_Visit(layout, row, first.view, expected, sure))
            if left is None and not bounded and (last > start or row > start + stride or known):
                return
            last = row if targets else last
            end = min([end, *(target for target in targets if target > row)])

    def _reach(self, start: int, index: Added, extent: int) -> tuple[int, int, bool]:
        """A table's stride, where it ends at the latest, and whether a check shows that end."""
        spread = None if index.register == SP else self._usage.evaluator.spread(*index[:2])
        scale = spread.stride if spread and spread.stride > 0 else 1
        stride = scale * max(-(-extent // scale), 1)  # an index may be scaled where it is stored
        if spread is None or spread.span is None or spread.bound not in ("check", "mask"):
            return stride, self._end(start + stride - 1), False
        end = start + spread.base + (spread.span - 1) * scale + 1
        checked = spread.bound == "check" and end <= self._end(start + stride - 1)
        return stride, min(end, self._end(start + stride - 1)), checked

    def _offsets(self, visit: _Visit, offsets: Offsets, view: Seen) -> None:
        """A table of offsets is whole if it ends just where its nearest target begins."""
        program, start, origin = self._program, visit.address + offsets.at, visit.address
        stride, end, whole = 2, start + 2, True
        if offsets.by:
            stride, end, whole = self._reach(start, offsets.by, 2)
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
        layout = self._layouts.of(offsets.to)
        for at, target in found.items():
            if visit.sure and whole:
                self._mark(_WORD, at - program.base)
            sure = visit.sure and (whole or at == start)
            self._todo.append(_Visit(layout, target + offsets.beyond, sure=sure))
            short = at == start or end - start <= _LONGEST_GAP
            if visit.sure and (whole or short) and not self._land.code[target - program.base]:
                known = self.offsets.get(at)
                self.offsets[at] = Offset(target, origin, view, whole or bool(known and known.sure))

    def _mark(self, layout: Layout, at: int) -> None:
        read, number = self._read, Read.NUMBER
        for offset, size in layout.numbers:
            for byte in range(max(at + offset, 0), min(at + offset + size, len(read))):
                if read[byte] < number:
                    read[byte] = number
        for offset in layout.longs:
            if 0 <= at + offset < len(read):
                read[at + offset] = Read.LONG

    def _mark_tables(self) -> None:
        """Tables with no pointers. One of unknown length ends where any record begins."""
        base = self._program.base
        begins = sorted({*self.starts, *(p.target for p in self.pointers.values()), 1 << 24})
        for start, end, stride, layout, bounded in self._tables:
            if not bounded:
                end = min(end, start + _LONGEST_TABLE, begins[bisect.bisect(begins, start)])
            marks = [(at, Read.LONG) for at in layout.longs]
            for offset, size in layout.numbers:
                maybe = Read.MAYBE_NUMBER if size == 4 else Read.MAYBE_IN_PARTS
                marks += ((offset + n, Read.NUMBER if bounded else maybe) for n in range(size))
            for offset, how in marks:
                if start + offset >= base:
                    column = self.read[start + offset - base : max(end + offset - base, 0) : stride]
                    np.maximum(column, int(how), out=column)

    def _end(self, address: int) -> int:
        """The next code, or the next address that an instruction names."""
        return self._labels[min(bisect.bisect(self._labels, address), len(self._labels) - 1)]

    def _long(self, address: int, view: Seen) -> int:
        program = self._program
        if address & 1 or not program.holds(address, 4) or self._land.code[address - program.base]:
            return -1
        data, at = program.opcodes if view else program.data, address - program.base
        return int.from_bytes(data[at : at + 4])

    def _is_blank(self, value: int) -> bool:
        return value in _NULLS or value in self._program.ram or value >= 0xFFFF0000

    def _could_point(self, cell: Cell, value: int) -> bool:
        if value < LOWEST or not self._program.holds(value):
            return False
        at, land = value - self._program.base, self._land
        if land.code[at]:
            return Fate.JUMPED in cell.fate and bool(land.start[at])
        return Fate.ACCESSED in cell.fate or (not at & 1 and self._explorer.tracer.decodes(at >> 1))

    def _suits(self, cell: Cell, target: int) -> bool:
        """Could the readers of this cell make sense of what lies at `target`?"""
        layout = self._layouts.of(cell.holder)
        if target & 1 and any(size > 1 and not at & 1 for at, size in layout.numbers):
            return False
        values = [(c, self._long(target + c.offset, Seen.DATA)) for c in layout.pointers]
        fits = [self._could_point(c, v) or self._is_blank(v) for c, v in values if not c.disputed]
        return any(fits) or not fits
