"""Works out where jumps and calls through registers go, and how long their tables are."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from port.core.address import BUS_MASK
from port.core.progress import tracked
from port.games.hints import TableHint
from port.m68k.forms import Flow, Mode
from port.measure.survey.code import NOP
from port.measure.survey.evaluate import Evaluator
from port.measure.survey.model import Bound, JumpTable, TableFormat
from port.measure.survey.rules import Rule
from port.measure.survey.sweep import JUMP_INDEXED
from port.measure.survey.tracer import DATA, INSIDE, READ, START, Tracer
from port.measure.survey.values import Slot, Table, Value

_MOST_ENTRIES = 2048
_MOST_TO_FILL = 128
_MOST_HOLES = 8  # null entries in a row
_POINTERS: dict[int, TableFormat] = {2: "word_pointer", 4: "long_pointer"}
_FORMATS: dict[int, TableFormat] = {1: "byte_offset", 2: "word_offset", 4: "long_offset"}


class Edge(NamedTuple):
    """One way out of an indirect jump. Addresses, not word indexes."""

    target: int
    table: JumpTable | None = None
    entry: int = 0  # where the table stores it
    size: int = 0  # 0 if nothing is stored that could be rewritten


class Site(NamedTuple):
    edges: tuple[Edge, ...]
    complete: bool
    returns: bool  # it only jumps through an address taken off the stack
    slots: tuple[Slot, ...]  # places in RAM that it jumps through
    looked_at: slice  # the code that the answer rests on
    joins: int  # how many the tracer had logged by then


class Dispatcher:
    def __init__(
        self, tracer: Tracer, declared_counts: Mapping[int, int], hinted: Sequence[TableHint]
    ) -> None:
        self._tracer = tracer
        self._code = tracer.code
        self._counts: dict[int, tuple[int, Bound]] = {  # by table address
            **{address: (count, "declared") for address, count in declared_counts.items()},
            **{table.address: (table.count, "hinted") for table in hinted},
        }
        self._given: dict[int, list[Value]] = {}  # by site
        self._read: dict[Value, list[tuple[int, int]]] = {}
        self._labels_seen: dict[int, int] = {}
        self.sites: dict[int, Site] = {}

    def take(self, hint: TableHint, site: int) -> None:
        """Believe that the jump at `site`, or failing that the table itself, uses this table."""
        size = {"byte_offset": 1, "word_offset": 2}.get(hint.format or "", 4)
        table = Table(Value(hint.address, size, anchored=True), size, hint.view, size > 1)
        base = hint.address if size < 4 else 0
        self._given.setdefault(site, []).append(Value(base, anchored=size < 4, table=table))
        self._tracer.indirect.append(site)

    def resolve_new(self) -> None:
        evaluator, waiting = Evaluator(self._tracer), self._tracer.indirect
        while waiting:
            batch = sorted(waiting)  # in address order, one site's answer shortens the next walk
            waiting.clear()
            for site in tracked("resolving jumps", batch):
                self._resolve(site, evaluator)

    def requeue_stale(self) -> bool:
        """Queue the sites whose code has gained a way in, or whose table a label."""
        self._read.clear()
        joins = np.array(self._tracer.joins, dtype=np.int64)
        latest = np.zeros(len(self._tracer.mark), dtype=np.int32)
        np.maximum.at(latest, joins, np.arange(1, len(joins) + 1, dtype=np.int32))
        for site, found in self.sites.items():
            joined = found.joins < len(joins) and latest[found.looked_at].max() > found.joins
            if joined or self._labels_in(found) != self._labels_seen.get(site, 0):
                self._tracer.indirect.append(site)
        return bool(self._tracer.indirect)

    def _labels_in(self, found: Site) -> int:
        table = found.edges[0].table if found.edges else None
        if table is None:
            return 0
        first = (table.table - self._code.program.base) >> 1
        # With the word after the table, whose label may have ended it.
        return int(self._tracer.labels[first + 1 : first + table.range.size // 2 + 1].sum())

    def _resolve(self, site: int, evaluator: Evaluator) -> None:
        sweep = self._code.sweep
        edges: list[Edge] = []
        complete, values = True, self._given.get(site) or evaluator.destination(site)
        if not any(value.table for value in values):
            values = self._table_after(site, evaluator) or values
        for value in values:
            found = self._edges(site, value)
            # A ladder's last rung need not be a branch, so only a bound shows that it is whole.
            complete &= bool(found) and (
                value.table is not None or len(found) > 1 or not value.stride
            )
            edges += found
        if len(values) > 1 and any(edge.table for edge in edges):  # one table, several bounds
            edges.sort(key=lambda edge: edge.table.entries if edge.table else 0)
            longest = {edge.table.table: edge.table for edge in edges if edge.table}
            edges = [e for e in edges if not e.table or e.table is longest[e.table.table]]
        slots = tuple(value.slot for value in values if value.slot)
        unique = tuple(dict.fromkeys(edges) if len(values) > 1 else edges)
        returns = all(v.returns for v in values) and self._code.flow[site] != Flow.CALL
        looked_at = slice(evaluator.low, evaluator.high + 1)
        self.sites[site] = Site(unique, complete, returns, slots, looked_at, evaluator.joins)
        self._labels_seen[site] = self._labels_in(self.sites[site])
        for table in {edge.table for edge in edges if edge.table and edge.size}:
            first = (table.table - sweep.program.base) >> 1
            self._tracer.name(first)
            for entry in range(table.entries):
                at = first + entry * table.stride // 2
                self._tracer.cover(at, at + (2 if "long" in table.format else 1), READ)
        for edge in edges:
            target = sweep.index(edge.target)
            if edge.table and self._tracer.mark[target] == INSIDE:
                # An earlier entry's code covers it, so the table ended before. Read it again.
                self._read.clear()
                self._tracer.indirect.append(site)
                return
            if target >= 0:
                rule = Rule.JUMP_TABLE if edge.table else Rule.REGISTER
                self._tracer.link(site, target, Rule.HINTED_TABLE if site in self._given else rule)

    def _table_after(self, site: int, evaluator: Evaluator) -> tuple[Value, ...]:
        """A compiler may load a switch table's address long before, but keeps it after the jump."""
        code, load = self._code, self._tracer.previous(site)
        if code.words[site] != JUMP_INDEXED or code.words[site + 1] & 0xFF != 2 or load is None:
            return ()
        instruction, start = code.at(load), code.sweep.address(site + 2)
        if instruction.name not in ("move", "movea") or instruction.size != 2:
            return ()
        source, target = instruction.operands
        if source.mode is not Mode.INDEX or target.register != code.words[site + 1] >> 12:
            return ()
        spreads = [evaluator.spread(r, load) for r in (source.index_register, source.register)]
        checked = [spread for spread in spreads if spread.bound == "check" and not spread.base]
        places = (spread._replace(base=start, anchored=True, root=-1) for spread in checked[:1])
        return tuple(Value(start, anchored=True, table=Table(p, 2, "data", True)) for p in places)

    def _edges(self, site: int, value: Value) -> list[Edge]:
        if value.table and (
            value.anchored
            or value.table.size == 4
            or (value.table.size, value.stride, value.base) == (2, 1, 0)
        ):
            return self._table(site, value, value.table)
        if not value.anchored:
            return []
        if value.stride:
            return self._ladder(site, value)
        # A path that the program never takes can leave a data pointer in the register.
        index = self._code.sweep.index(value.base & BUS_MASK)
        return [Edge(value.base & BUS_MASK)] if index < 0 or self._tracer.admits(index) else []

    def _table(self, site: int, value: Value, table: Table) -> list[Edge]:
        place, size, stride = table.place, table.size, table.stride
        most, bound = self._most(place, stride)
        # An interpreter's many jumps share one table.
        key = value._replace(root=-1)
        if key not in self._read:
            sure = bound not in ("mask", "layout")
            self._read[key] = list(self._entries(value, table, stride, most, sure=sure))
        found = self._read[key]
        if not found:
            return []
        first, last = found[0][0], found[-1][0]
        reached_bound = last == place.base + (most - 1) * stride
        if place.base in self._counts or place.base >= first - stride * _MOST_HOLES:
            index = (place.base - self._code.program.base) >> 1
            first = first if self._tracer.mark[index] in (START, INSIDE) else place.base
        record = JumpTable(
            site=self._code.sweep.address(site),
            table=first,
            entries=(last - first) // stride + 1,
            format=_FORMATS[size] if value.anchored else _POINTERS[size],
            stride=stride,
            view=table.view,
            relative_to=value.base & BUS_MASK if value.anchored else None,
            bound=bound if reached_bound else "layout",
        )
        stored = size if value.stride == 1 and (value.anchored or not value.base) else 0
        return [Edge(target, record, entry, stored) for entry, target in found]

    def _most(self, place: Value, stride: int) -> tuple[int, Bound]:
        if place.base in self._counts:
            return self._counts[place.base]
        if place.span is None:
            return _MOST_ENTRIES, "layout"
        return min((place.span - 1) * place.stride // stride + 1, _MOST_ENTRIES), place.bound

    def _entries(
        self, value: Value, table: Table, stride: int, most: int, *, sure: bool
    ) -> Iterator[tuple[int, int]]:
        """Each entry's address and target, until something shows that the table has ended."""
        tracer, sweep, program = self._tracer, self._code.sweep, self._code.program
        start, end = table.place.base, program.range.end
        holes, accepted, furthest = 0, 0, 0
        for entry in range(start, start + most * stride, stride):
            if entry + table.size > end or holes > (most if sure else _MOST_HOLES):
                return
            word = (entry - program.base) >> 1
            number = program.number(entry, table.size, table.view, signed=table.signed)
            target = (value.base + value.stride * number) & BUS_MASK
            for guess in range(word, word + (table.size + 1) // 2):  # entries also read as `ori`
                if tracer.mark[guess] == START and tracer.is_guess(guess):
                    nearest = min(end, target) if target > entry else end
                    pointer = table.size == 4 and self._heads_a_run(target)
                    if pointer or self._fills(value, table, entry, nearest):
                        tracer.retract(guess)
            if tracer.mark[word] in (START, INSIDE):
                if accepted or entry - start >= 2 * stride:
                    return
                continue  # an index that starts at 1 puts the base inside the code before
            if accepted and not sure:
                outlier = value.anchored and abs(number) > 4 * furthest + 0x400
                # No entry leads back into the table's own load and jump.
                again = (
                    start - 8 <= target < start
                    and self._code.words[sweep.index(start & ~1) - 2] == JUMP_INDEXED
                )
                if again or (tracer.named[word] and not entry & 1):
                    return
                guessed = tracer.labels[word] and not entry & 1
                far = outlier and sweep.score[word] > 0 and not self._heads_a_run(target)
                if (guessed or far) and not self._fills(value, table, entry, end):
                    return
            index = sweep.index(target)
            if start <= target < entry + table.size or (number in (0, -1) and not value.anchored):
                holes += 1
                continue
            refused = index < 0 or tracer.mark[index] == DATA or not tracer.admits(index)
            if refused and not (accepted and self._fills(value, table, entry, end)):
                if not sure and (accepted or entry > start):
                    return
                holes += 1
                continue
            if target > entry:  # a table ends where the first thing it leads to begins
                end = min(end, target)
            holes, accepted, furthest = 0, accepted + 1, max(furthest, abs(number))
            yield entry, target

    def _fills(self, value: Value, table: Table, entry: int, end: int) -> bool:
        """Do the entries from `entry` up to `end`, the table's nearest target, all lead to code?"""
        tracer, code, program = self._tracer, self._code, self._code.program
        entries = range(entry, end, table.stride)
        if end == program.range.end or len(entries) > _MOST_TO_FILL:
            return False
        for at in entries:
            word = (at - program.base) >> 1
            number = program.number(at, table.size, table.view, signed=table.signed)
            target = (value.base + value.stride * number) & BUS_MASK
            index = code.sweep.index(target)
            if index < 0 or entry <= target < end or (tracer.named[word] and at > table.place.base):
                return False
            led_to = word in tracer.jumps_to or word in tracer.calls_to
            if led_to or not (tracer.mark[index] == START or tracer.decodes(index)):
                return False
        return True

    def _heads_a_run(self, target: int) -> bool:
        index = self._code.sweep.index(target)
        return index >= 0 and self._code.score[index] > 0 and self._code.follows_an_end(index)

    def _ladder(self, site: int, value: Value) -> list[Edge]:
        """A jump into a row of branches, or of other pieces of code of one size."""
        code, sweep = self._code, self._code.sweep
        start = value.base & BUS_MASK
        first = sweep.index(start)
        if first < 0 or not self._tracer.admits(first):
            return []
        branches = code.flow[first] == Flow.JUMP
        rung = 2 * code.length[first]
        stride = value.stride if value.stride >= rung and value.stride % 2 == 0 else rung
        most, bound = self._most(value, stride)
        rungs: list[int] = []
        end = sweep.count
        for i in range(first, first + most * stride // 2, stride // 2):
            if i >= sweep.count or not self._tracer.admits(i):
                break
            leaves = code.flow[i] in (Flow.JUMP, Flow.RETURN) or code.words[i] == NOP
            alike = leaves if branches else code.words[i] == code.words[first]
            if bound != "check" and (i >= end or not alike) and (branches or bound == "layout"):
                break
            rungs.append(sweep.address(i))
            if code.target[i] > i and code.flow[i] == Flow.JUMP:
                end = min(end, code.target[i])
        if len(rungs) == 1:
            return self._unrolled(site, first)
        record = JumpTable(
            sweep.address(site), start, len(rungs), "branch_ladder", stride, "opcode", None,
            bound if len(rungs) == most else "layout",
        )  # fmt: skip
        return [Edge(address, record, start) for address in rungs]

    def _unrolled(self, site: int, end: int) -> list[Edge]:
        """A negative index, counted back from the end of one instruction repeated."""
        code, address = self._code, self._code.sweep.address
        first = end
        while first > site + 2 and code.words[first - 1] == code.words[end - 1]:
            first -= 1
        simple = code.flow[first] == Flow.NEXT and code.length[first] == 1
        if end - first < 2 or not simple or INSIDE in self._tracer.mark[first:end]:
            return [Edge(address(end))]
        record = JumpTable(
            address(site),
            address(first),
            end - first + 1,
            "branch_ladder",
            2,
            "opcode",
            None,
            "layout",
        )
        return [Edge(address(i), record, address(first)) for i in range(first, end + 1)]
