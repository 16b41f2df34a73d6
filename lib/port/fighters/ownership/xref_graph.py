"""Reachability over a program's blocks of code and its data, along cross-references."""

import bisect
import functools
from collections.abc import Iterable, Sequence
from collections.abc import Set as AbstractSet
from typing import NamedTuple

import numpy as np

from port.analysis.cfg import graph_of
from port.analysis.extents.boundaries import Boundaries, Boundary, Trust
from port.analysis.record_walk import Row
from port.analysis.results.xrefs import Kind, Seen
from port.analysis.rom import Rom
from port.analysis.vectors import vectors
from port.core import masks
from port.core.masks import Ints, Mask
from port.core.ranges import Range
from port.fighters.ownership.row_data import Place, RowData
from port.rom.image import VIEWS, View

_GOES = (Kind.CALL, Kind.JUMP, Kind.BRANCH)
_READS = (Kind.READ, Kind.WRITE, Kind.TABLE)


class Edge(NamedTuple):
    source: int
    target: int
    view: View
    size: int  # bytes read there; 0 if unknown
    runs: bool  # the target is executed
    direct: bool  # the instruction at `source` names the target, so no table is in between
    operand: int = 0  # where the address or offset is stored
    proven: bool = True  # else it may be a number


_SOURCE, _TARGET, _VIEW, _SIZE, _RUNS, _DIRECT, _OPERAND, _PROVEN = range(len(Edge._fields))


def _rows(*columns: Ints | Mask | int) -> Ints:
    return np.stack(np.broadcast_arrays(*columns), axis=1, dtype=np.int32, casting="unsafe")


def _as_edges(rows: Ints) -> list[Edge]:
    return [
        Edge(source, target, VIEWS[view], size, bool(runs), bool(direct), operand, bool(proven))
        for source, target, view, size, runs, direct, operand, proven in rows.tolist()
    ]


class Reach(NamedTuple):
    blocks: set[int]  # by their first address
    data: set[int]  # as nodes; see `data_places`


def data_places(nodes: AbstractSet[int]) -> tuple[Ints, Ints]:
    """The address and the `Seen` of each. A block's node is its address, and data's is negative."""
    keys = ~np.fromiter(nodes, np.int64, len(nodes))
    return keys >> 1, keys & 1


class _Adjacency(NamedTuple):
    row: dict[int, int]  # by node
    first: Sequence[int]
    last: Sequence[int]
    sources: Sequence[int]
    targets: Sequence[int]  # nodes


class XrefGraph:
    """No edge passes through a row of a declared table."""

    def __init__(self, rom: Rom, rows: Iterable[Row], walks: Sequence[RowData]) -> None:
        self.program, self.survey = rom.program, rom.survey
        self.tables = {table.address for table in (rom.game.tables if rom.game else ())}
        self._connect(self._find_edges([row.range for row in rows]))
        self.vectors = frozenset(target for _, _, target in vectors(self.program))
        self.roots = set(self.vectors)  # all that they reach is the engine's

        declared = [*self.vectors, *rom.labels.values(), *rom.hints.entries]
        declared += (end for span in rom.hints.data for end in (span.start, span.end))
        declared += (at for walk in walks for at in (*walk.targets.tolist(), *walk.starts.tolist()))
        record_ends = [end for walk in walks for end in walk.ends.tolist()]
        self.boundaries = Boundaries(self.survey, self.tables, declared, record_ends)
        self.padding = self.boundaries.padding
        self._make_blocks(np.asarray(self.boundaries.addresses(Boundary.ENTRY, Trust.GUESSED)))

    def _connect(self, edges: Ints) -> None:
        """`edges` has a row for each edge, with the fields of `Edge`."""
        ends = edges[:, _SOURCE].astype(np.int64) << 32 | edges[:, _TARGET]
        self._edges = edges = edges[np.argsort(ends, kind="stable")]
        self._sources = masks.as_ints(edges[:, _SOURCE].copy())
        self._by_target = np.argsort(edges[:, _TARGET], kind="stable")
        self._targets = masks.as_ints(edges[self._by_target, _TARGET])
        for derived in ("_adjacency", "_direct_entries", "_reads"):
            vars(self).pop(derived, None)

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
        return block in self.ends and bool(self._runs_on[bisect.bisect_left(self.starts, block)])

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
        direct = (refs.kind != Kind.POINTER) & ~np.isin(refs.operand, slot, kind="table")
        direct &= ~np.isin(
            refs.source, np.array([table.site for table in jumps], int), kind="table"
        )
        size = refs.size * (refs.kind == Kind.READ)
        columns = refs.source, refs.target, refs.view, size, runs, direct, refs.operand, refs.proven
        edges = _rows(*columns)[runs | ~np.isin(refs.kind, _GOES)]
        # What a jump table's slot leads to is reached from each jump that uses the table.
        low, high = (slot.searchsorted(edges[:, _SOURCE], side) for side in ("left", "right"))
        count = high - low
        through = np.repeat(edges, count, axis=0)
        through[:, _SOURCE] = site[np.repeat(high - count.cumsum(), count) + np.arange(count.sum())]
        reads = [(t.site, t.table, VIEWS.index(t.view), t.range.size, 0, 1, 0, 1) for t in listed]
        return np.concatenate(
            [edges[count == 0], through, np.array(reads, np.int32).reshape(-1, 8)]
        )

    def _make_blocks(self, leaders: Ints) -> None:
        graph = graph_of(self.survey)
        first, last = graph.blocks(leaders)
        self._starts = self.survey.starts[first]
        self._ends = self.survey.starts[last] + self.survey.lengths[last]
        self._runs_on = graph.runs_on[last]
        self.starts: list[int] = self._starts.tolist()
        self.ends: dict[int, int] = dict(zip(self.starts, self._ends.tolist(), strict=True))

    @functools.cached_property
    def _adjacency(self) -> _Adjacency:
        source, target, view, _, runs = self._edges.T[:5]
        is_data = (runs == 0) & ~self.survey.code[target - self.program.base]
        is_data &= ~masks.inside(target, self.program.holes)
        held = (runs == 1) & np.isin(target, self._starts, kind="table") | is_data
        nodes = np.where(is_data, ~(target << 1 | view), target)
        data = masks.distinct(nodes[is_data])
        # Where instructions overlap, a block may run into the middle of another.
        falls = self._runs_on & np.isin(self._ends, self._starts, kind="table")
        source = np.concatenate([source[held], self._starts[falls]])
        nodes = np.concatenate([nodes[held], self._ends[falls]])
        order = np.argsort(source, kind="stable")
        source, starts = source[order], np.concatenate([self._starts, ~data >> 1])
        ends = np.concatenate([self._ends, self.boundaries.likely_ends(~data >> 1)])
        rows = dict(zip([*self.starts, *data.tolist()], range(len(starts)), strict=True))
        columns = source.searchsorted(starts), source.searchsorted(ends), source, nodes[order]
        return _Adjacency(rows, *(masks.as_ints(column.astype(np.int32)) for column in columns))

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

    def direct_entries(self, span: Range) -> tuple[Ints, Ints]:
        """The instructions that name a block of `span` to run it, and those blocks, in order."""
        sources, blocks = self._direct_entries
        within = slice(*blocks.searchsorted((span.start, span.end)))
        return sources[within], blocks[within]

    @functools.cached_property
    def _direct_entries(self) -> tuple[Ints, Ints]:
        edges = self._edges[self._by_target]
        chosen = (edges[:, _RUNS] & edges[:, _DIRECT]) == 1
        chosen &= np.isin(edges[:, _TARGET], self._starts, kind="table")
        return edges[chosen, _SOURCE], edges[chosen, _TARGET].astype(np.int64)

    def exits(self, blocks: set[int]) -> set[Place]:
        """All that these blocks lead to in one step, other than each other."""
        own = np.fromiter(blocks, np.int64, len(blocks))
        source, target, view, _, runs = self._edges.T[:5]
        block = self._starts[self._starts.searchsorted(source, "right") - 1]
        chosen = np.isin(block, own, kind="table") & self.survey.code[source - self.program.base]
        chosen &= (runs == 0) | ~np.isin(target, own, kind="table")
        columns = (column[chosen].tolist() for column in (target, view, runs))
        found = {
            (to, None if goes else VIEWS[seen]) for to, seen, goes in zip(*columns, strict=True)
        }
        before, after = self._starts[self._runs_on], self._ends[self._runs_on]
        leaves = np.isin(before, own, kind="table") & ~np.isin(after, own, kind="table")
        return found.union((end, None) for end in after[leaves].tolist())

    def engine(self, avoid: Iterable[int] = ()) -> Reach:
        return self.reach(((root, None) for root in self.roots), set(avoid))

    def reach(self, starts: Iterable[Place], avoid: AbstractSet[int]) -> Reach:
        """All that `starts` lead to without entering a block of `avoid`."""
        rows, first, last, sources, targets = self._adjacency
        nodes = {at if view is None else ~(at << 1 | VIEWS.index(view)) for at, view in starts}
        todo = {n for n in nodes if n in rows or (n < 0 and self._is_data(~n >> 1))} - avoid
        seen: set[int] = set()
        while todo:
            seen |= todo
            onward: list[int] = []
            unlisted = []  # data that only a row or a record leads to
            for node in todo:
                if (row := rows.get(node)) is not None:
                    onward += targets[first[row] : last[row]]
                else:
                    unlisted.append(~node >> 1)
            ends = self.boundaries.likely_ends(np.array(unlisted)).tolist() if unlisted else ()
            for span in zip(unlisted, ends, strict=True):
                low, high = (bisect.bisect_left(sources, at) for at in span)
                onward += targets[low:high]
            todo = set(onward) - seen - avoid
        blocks = {node for node in seen if node >= 0}
        return Reach(blocks, seen - blocks)

    def _is_data(self, address: int) -> bool:
        return self.program.holds(address) and not self.is_code(address)

    def block_spans(self, blocks: AbstractSet[int]) -> tuple[Ints, Ints]:
        rows = self._starts.searchsorted(np.fromiter(blocks, np.int64, len(blocks)))
        return self._starts[rows], self._ends[rows]

    def spans(self, blocks: Iterable[int]) -> list[Range]:
        """The blocks' bytes, joined where they touch."""
        starts, ends = masks.joined(*self.block_spans(set(blocks)))
        return list(map(Range, starts.tolist(), ends.tolist()))

    def bytes_read(self, addresses: Ints) -> Ints:
        """How many bytes at each some instruction is known to read."""
        widest = self._reads[self._reads.searchsorted(addresses + 1 << 32) - 1]
        return np.where(widest >> 32 == addresses, widest & 0xFFFFFFFF, 0)

    @functools.cached_property
    def _reads(self) -> Ints:
        """Each address that is read, with the size in the low half."""
        reads = self._edges[self._edges[:, _SIZE] > 0]
        return np.sort(np.append(-1, reads[:, _TARGET].astype(np.int64) << 32 | reads[:, _SIZE]))
