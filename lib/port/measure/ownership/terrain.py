"""A surveyed program as a graph: blocks of code, stretches of data, and what leads where."""

import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from port.core import masks
from port.core.address import BUS_MASK
from port.core.ranges import Range
from port.m68k.forms import Flow
from port.m68k.table import table as first_words
from port.measure.ownership.numbers import Switch
from port.measure.rom import Rom
from port.measure.survey.model import Kind, Seen
from port.measure.walk import Row, Walk
from port.rom.image import View

PADDING = 256  # this many equal bytes of 0x00 or 0xFF end whatever came before them
_GAP = 0x1000  # padding this long is surely no part of a table
_GOES = (Kind.CALL, Kind.JUMP, Kind.BRANCH)
Place = tuple[int, View | None]  # code has no view


class Edge(NamedTuple):
    source: int
    target: int
    view: View
    size: int  # bytes read there; 0 if unknown
    runs: bool  # the target is executed
    direct: bool  # the instruction at `source` names the target, so no table is in between
    operand: int = 0  # where the address or offset is stored
    proven: bool = True  # else it may be a number


class Reach(NamedTuple):
    blocks: set[int]  # by their first address
    data: set[tuple[int, View]]  # by where it starts


class Terrain:
    """No edge passes through a row of a declared table."""

    def __init__(self, rom: Rom, rows: Iterable[Row], walks: Iterable[Walk]) -> None:
        self.program, self.survey = rom.program, rom.survey
        self.tables = {table.address for table in (rom.game.tables if rom.game else ())}
        self._connect(self._edges([row.range for row in rows]))

        self.vectors = frozenset(self._vectors() if self.program.has_vectors else ())
        self.roots = set(self.vectors)  # all that they reach is the engine's
        marks = {
            *self.vectors,
            *(edge.target for edge in self.edges if edge.proven and self.is_code(edge.source)),
            *self.tables,
            *rom.labels.values(),
            *rom.hints.entries,
        }
        marks.update(end for span in rom.hints.data for end in (span.start, span.end))
        guesses = set(self.entering)
        for walk in walks:
            marks.update(link.target for link in walk.links)
            marks.update(record.start for record in walk.records)
            guesses.update(record.end for record in walk.records)  # a declared size is a least size
        self._make_blocks(marks | guesses)
        marks.update(self.ends)
        marks.update(end for t in self.survey.jump_tables for end in (t.table, t.range.end))
        self.padding = self._padding()
        self._named = frozenset(marks)
        # Short padding before unnamed bytes may be a table's empty rows.
        marks.update(s.start for s in self.padding if s.size >= _GAP or s.end in self._named)
        self._proven_marks = self._sorted(marks)
        self._marks = self._sorted(marks.union(guesses, (s.start for s in self.padding)))

    def _sorted(self, marks: set[int]) -> list[int]:
        return sorted({*filter(self.program.holds, marks), self.program.range.end})

    def _connect(self, edges: Iterable[Edge]) -> None:
        self.edges = sorted(edges)
        self._onward: dict[Place, list[Place]] = {}
        self._sources = [edge.source for edge in self.edges]
        self.entering: dict[int, list[Edge]] = defaultdict(list)
        for edge in self.edges:
            self.entering[edge.target].append(edge)

    def reroute(self, switches: Iterable[Switch]) -> set[int]:
        """Lead to each chosen handler from the code that stores its number, not from its table."""
        slots, added = set(), []
        for switch in switches:
            for choice in switch.choices:
                slots.add(switch.jumps.table + choice.entry * switch.jumps.stride)
                added.append(Edge(choice.at, choice.handler, "opcode", 0, True, True))
        if added:
            self._connect([*(edge for edge in self.edges if edge.operand not in slots), *added])
        return {edge.target for edge in added}

    def runs_on(self, block: int) -> bool:
        return block in self._runs_on

    def _edges(self, rows: list[Range]) -> Iterator[Edge]:
        whole, refs = self.program.range, self.survey.references
        jumps = self.survey.jump_tables
        rows = rows + [table.range for table in jumps if table.table in self.tables]
        in_row = masks.from_ranges(rows, whole)
        inside = (refs.target >= whole.start) & (refs.target < whole.end)
        refs = refs.where(inside & (refs.kind != Kind.ANCHOR))
        refs = refs.where(~in_row[np.clip(refs.operand - whole.start, 0, whole.size - 1)])
        sites: dict[int, list[int]] = defaultdict(list)
        for table in jumps:
            for slot in range(table.table, table.range.end, table.stride):
                if table.format != "branch_ladder":
                    sites[slot].append(table.site)
            if table.format != "branch_ladder":
                yield Edge(table.site, table.table, table.view, table.range.size, False, True)
        dispatches = {table.site for table in jumps}
        at_code = np.isin(refs.target, self.survey.starts)
        columns = refs.source, refs.target, refs.kind, refs.view, refs.size, refs.operand, at_code
        for source, target, kind, seen, size, operand, is_code, proven in zip(
            *(column.tolist() for column in (*columns, refs.proven)), strict=True
        ):
            view: View = "opcode" if seen == Seen.OPCODE else "data"
            # Taking a routine's address is as good as calling it. Reading it is not.
            runs = is_code and kind not in (Kind.READ, Kind.WRITE, Kind.TABLE)
            if not runs and kind in _GOES:
                continue
            direct = kind != Kind.POINTER and source not in dispatches and operand not in sites
            for start in sites.get(source, (source,)):
                known = size if kind == Kind.READ else 0
                yield Edge(start, target, view, known, runs, direct, operand, proven)

    def _make_blocks(self, marks: set[int]) -> None:
        starts, ends = self.survey.starts, self.survey.starts + self.survey.lengths
        code, at = np.frombuffer(self.program.opcodes, np.uint8), starts - self.program.base
        goes_on = first_words().flow[code[at].astype(np.int64) << 8 | code[at + 1]] <= Flow.TRAP
        goes_on &= np.isin(ends, starts) & ~np.isin(starts, list(self.survey.never_return))
        first = np.isin(starts, list(marks))
        first[1:] |= ~goes_on[:-1] | (ends[:-1] != starts[1:])
        first[:1] = True
        last = np.roll(first, -1)
        self.starts: list[int] = starts[first].tolist()
        self.ends: dict[int, int] = dict(zip(self.starts, ends[last].tolist(), strict=True))
        self._runs_on: set[int] = set(starts[first][goes_on[last]].tolist())

    def _padding(self) -> list[Range]:
        found: list[Range] = []
        for view in {self.program.data, self.program.opcodes}:
            for fill in (0x00, 0xFF):
                starts, ends = masks.runs(np.frombuffer(view, np.uint8) == fill)
                long = ends - starts >= PADDING
                spans = (edge[long] + self.program.base for edge in (starts, ends))
                found += map(Range, *(edge.tolist() for edge in spans))
        return sorted(found)

    def padding_at(self, address: int) -> Range | None:
        index = bisect.bisect(self.padding, address, key=lambda span: span.start) - 1
        return self.padding[index] if index >= 0 and address in self.padding[index] else None

    def is_code(self, address: int) -> bool:
        return self.program.holds(address) and bool(self.survey.code[address - self.program.base])

    def block_at(self, address: int) -> int | None:
        index = bisect.bisect(self.starts, address) - 1
        return (
            self.starts[index] if index >= 0 and address < self.ends[self.starts[index]] else None
        )

    def bound(self, address: int) -> Range:
        """Data that is only pointed at has no measured end: take the next thing that is known."""
        end = self._marks[bisect.bisect(self._marks, address)]
        if self.padding_at(address):
            end = min(end, address + PADDING)
        return Range(address, end)

    def extent(self, address: int) -> Range:
        """As `bound`, but no pointer in data ends it, since that may lead into the same object."""
        end = self._proven_marks[bisect.bisect(self._proven_marks, address)]
        if padding := self.padding_at(address):
            end = min(end, address + PADDING) if padding.size >= _GAP else end
        elif self.padding_at(end):  # a terminator looks like the padding after it
            end = min(end + 4 + end % 2, self.bound(end).end)
        return Range(address, end)

    def is_named(self, address: int) -> bool:
        """Does an instruction, a row, a declared record or a label start something here?"""
        return address in self._named

    def data_within(self, address: int, span: Range) -> Range:
        """The part of `span` around `address` that lies in the program and holds no code."""
        whole, code = self.program.range, self.survey.code
        start, end = max(span.start, whole.start), min(span.end, whole.end)
        before = np.flatnonzero(code[start - whole.start : address - whole.start])
        after = np.flatnonzero(code[address - whole.start : end - whole.start])
        start += int(before[-1]) + 1 if len(before) else 0
        return Range(start, address + int(after[0]) if len(after) else end)

    def leaving(self, start: int, end: int) -> list[Edge]:
        first = bisect.bisect_left(self._sources, start)
        return self.edges[first : bisect.bisect_left(self._sources, end, first)]

    def _vectors(self) -> list[int]:
        slots = range(
            self.program.base + 4, min(self.program.base + 0x100, self.program.range.end), 4
        )
        # Only the reset vector is fetched like an instruction.
        return [
            self.program.number(at, 4, "opcode" if at == slots[0] else "data") & BUS_MASK
            for at in slots
            if self.program.holds(at, 4)
        ]

    def engine(self, avoid: Iterable[int] = ()) -> Reach:
        return self.reach(((root, None) for root in self.roots), set(avoid))

    def reach(self, starts: Iterable[Place], avoid: set[int]) -> Reach:
        """All that `starts` lead to without entering a block of `avoid`."""
        seen: set[Place] = set()
        found = Reach(set(), set())
        todo = set(starts)
        while todo:
            seen |= todo
            onward: set[Place] = set()
            for place in todo:
                at, view = place
                if view is None and at in self.ends and at not in avoid:
                    found.blocks.add(at)
                elif view is not None and self.program.holds(at) and not self.is_code(at):
                    found.data.add((at, view))
                else:
                    continue
                onward.update(self._onward.get(place) or self._leads_to(place))
            todo = onward - seen
        return found

    def _leads_to(self, place: Place) -> list[Place]:
        at, view = place
        end = self.bound(at).end if view else self.ends[at]
        onward = [(e.target, None if e.runs else e.view) for e in self.leaving(at, end)]
        if view is None and at in self._runs_on:
            onward.append((end, None))
        self._onward[place] = onward
        return onward

    def spans(self, blocks: Iterable[int]) -> list[Range]:
        """The blocks' bytes, joined where they touch."""
        starts = set(blocks)
        ends = set(map(self.ends.__getitem__, starts))
        return list(map(Range, sorted(starts - ends), sorted(ends - starts)))

    def bytes_read(self, address: int) -> int:
        """How many bytes here some instruction is known to read."""
        return max((edge.size for edge in self.entering.get(address, ())), default=0)
