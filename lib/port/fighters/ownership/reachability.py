"""A surveyed program as a graph: blocks of code, stretches of data, and what leads where."""

import bisect
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from port.analysis.cfg import graph_of
from port.analysis.extents.boundaries import Boundaries, Boundary, Trust
from port.analysis.record_walk import Row, Walk
from port.analysis.results.xrefs import Kind, Seen
from port.analysis.rom import Rom
from port.core import masks
from port.core.address import BUS_MASK
from port.core.masks import Ints, Mask
from port.core.ranges import Range
from port.rom.image import View

_GOES = (Kind.CALL, Kind.JUMP, Kind.BRANCH)
_READS = (Kind.READ, Kind.WRITE, Kind.TABLE)
_VIEWS: tuple[View, ...] = ("data", "opcode")  # by `Seen`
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


_SOURCE, _TARGET, _OPERAND, _PROVEN = map(
    Edge._fields.index, ("source", "target", "operand", "proven")
)


def _rows(*columns: Ints | Mask | int) -> Ints:
    return np.stack(np.broadcast_arrays(*columns), axis=1).astype(np.int64)


def _as_edges(rows: Ints) -> list[Edge]:
    return [
        Edge(source, target, _VIEWS[view], size, bool(runs), bool(direct), operand, bool(proven))
        for source, target, view, size, runs, direct, operand, proven in rows.tolist()
    ]


class Reach(NamedTuple):
    blocks: set[int]  # by their first address
    data: set[tuple[int, View]]  # by where it starts


class Terrain:
    """No edge passes through a row of a declared table."""

    def __init__(self, rom: Rom, rows: Iterable[Row], walks: Iterable[Walk]) -> None:
        self.program, self.survey = rom.program, rom.survey
        self.tables = {table.address for table in (rom.game.tables if rom.game else ())}
        self._connect(self._find_edges([row.range for row in rows]))

        self.vectors = frozenset(self._vectors() if self.program.has_vectors else ())
        self.roots = set(self.vectors)  # all that they reach is the engine's
        declared = {*self.vectors, *rom.labels.values(), *rom.hints.entries}
        declared.update(end for span in rom.hints.data for end in (span.start, span.end))
        record_ends: set[int] = set()
        for walk in walks:
            declared.update(link.target for link in walk.links)
            declared.update(record.start for record in walk.records)
            record_ends.update(record.end for record in walk.records)
        self.boundaries = Boundaries(self.survey, self.tables, declared, record_ends)
        self.padding = self.boundaries.padding
        self._make_blocks(np.asarray(self.boundaries.addresses(Boundary.ENTRY, Trust.GUESSED)))

    def _connect(self, edges: Ints) -> None:
        """`edges` has a row for each edge, with the fields of `Edge`."""
        self._edges = edges = edges[np.lexsort(edges.T[::-1])]
        self._onward: dict[Place, list[Place]] = {}
        self._sources: list[int] = edges[:, _SOURCE].tolist()
        self._by_target = np.argsort(edges[:, _TARGET], kind="stable")
        self._targets: list[int] = edges[self._by_target, _TARGET].tolist()

    def reroute(self, choices: Iterable[tuple[int, int, int]]) -> set[int]:
        """Lead to each chosen handler from the code that stores its number, not from its table.

        A choice is that code, the handler, and the handler's slot in the table.
        """
        at, handlers, slots = np.array(list(choices), np.int64).reshape(-1, 3).T
        if len(at):
            kept = self._edges[~np.isin(self._edges[:, _OPERAND], slots)]
            self._connect(np.concatenate([kept, _rows(at, handlers, Seen.OPCODE, 0, 1, 1, 0, 1)]))
        return set(handlers.tolist())

    def runs_on(self, block: int) -> bool:
        return block in self._runs_on

    def _find_edges(self, rows: list[Range]) -> Ints:
        whole, refs = self.program.range, self.survey.references
        jumps = self.survey.jump_tables
        rows = rows + [table.range for table in jumps if table.table in self.tables]
        in_row = masks.from_ranges(rows, whole)
        inside = (refs.target >= whole.start) & (refs.target < whole.end)
        refs = refs.where(inside & (refs.kind != Kind.ANCHOR))
        refs = refs.where(~in_row[np.clip(refs.operand - whole.start, 0, whole.size - 1)])
        # Taking a routine's address is as good as calling it. Reading it is not.
        runs = np.isin(refs.target, self.survey.starts, kind="table") & ~np.isin(refs.kind, _READS)
        listed = [table for table in jumps if table.format != "branch_ladder"]
        slots = [(at, t.site) for t in listed for at in range(t.table, t.range.end, t.stride)]
        slot, site = np.array(sorted(slots), np.int64).reshape(-1, 2).T
        direct = (refs.kind != Kind.POINTER) & ~np.isin(refs.operand, slot)
        direct &= ~np.isin(refs.source, [table.site for table in jumps])
        size = refs.size * (refs.kind == Kind.READ)
        columns = refs.source, refs.target, refs.view, size, runs, direct, refs.operand, refs.proven
        edges = _rows(*columns)[runs | ~np.isin(refs.kind, _GOES)]
        # What a jump table's slot leads to is reached from each jump that uses the table.
        low, high = (slot.searchsorted(edges[:, _SOURCE], side) for side in ("left", "right"))
        count = high - low
        through = np.repeat(edges, count, axis=0)
        through[:, _SOURCE] = site[np.repeat(high - count.cumsum(), count) + np.arange(count.sum())]
        reads = [(t.site, t.table, _VIEWS.index(t.view), t.range.size, 0, 1, 0, 1) for t in listed]
        return np.concatenate(
            [edges[count == 0], through, np.array(reads, np.int64).reshape(-1, 8)]
        )

    def _make_blocks(self, marks: Ints) -> None:
        starts, ends = self.survey.starts, self.survey.starts + self.survey.lengths
        graph = graph_of(self.survey)
        goes_on, (first, last) = graph.runs_on, graph.blocks(marks)
        self._starts = starts[first]
        self._fallthroughs = self._starts[goes_on[last]], ends[last][goes_on[last]]
        self.starts: list[int] = self._starts.tolist()
        self.ends: dict[int, int] = dict(zip(self.starts, ends[last].tolist(), strict=True))
        self._runs_on: set[int] = set(self._fallthroughs[0].tolist())

    def is_code(self, address: int) -> bool:
        return self.program.holds(address) and bool(self.survey.code[address - self.program.base])

    def block_at(self, address: int) -> int | None:
        index = bisect.bisect(self.starts, address) - 1
        return (
            self.starts[index] if index >= 0 and address < self.ends[self.starts[index]] else None
        )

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
        last = bisect.bisect_left(self._sources, end, first)
        return _as_edges(self._edges[first:last]) if last > first else []

    def entering(self, address: int) -> list[Edge]:
        first = bisect.bisect_left(self._targets, address)
        last = bisect.bisect(self._targets, address, first)
        return _as_edges(self._edges[self._by_target[first:last]]) if last > first else []

    def exits(self, blocks: set[int]) -> set[Place]:
        """All that these blocks lead to in one step, other than each other."""
        own = np.fromiter(blocks, np.int64, len(blocks))
        source, target, view, _, runs = self._edges.T[:5]
        block = self._starts[self._starts.searchsorted(source, "right") - 1]
        chosen = np.isin(block, own, kind="table") & self.survey.code[source - self.program.base]
        chosen &= (runs == 0) | ~np.isin(target, own, kind="table")
        columns = (column[chosen].tolist() for column in (target, view, runs))
        found = {
            (to, None if goes else _VIEWS[seen]) for to, seen, goes in zip(*columns, strict=True)
        }
        before, after = self._fallthroughs
        leaves = np.isin(before, own, kind="table") & ~np.isin(after, own, kind="table")
        return found.union((end, None) for end in after[leaves].tolist())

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
        end = self.boundaries.likely_span(at).end if view else self.ends[at]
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
        return max((edge.size for edge in self.entering(address)), default=0)
