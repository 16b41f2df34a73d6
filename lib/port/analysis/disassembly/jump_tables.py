"""Jump table recovery: where jumps and calls through registers go, and how long tables are."""

import bisect
from array import array
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from port.analysis.dataflow.strided import StridedValues
from port.analysis.dataflow.strided_values import Slot, TableRead, Value
from port.analysis.disassembly.growing_graph import GrowingGraph
from port.analysis.disassembly.tracer import DATA, INSIDE, READ, START, Tracer
from port.analysis.results.rules import Rule
from port.analysis.results.survey import Bound, JumpTable, TableFormat
from port.analysis.superset.code import NOP
from port.analysis.superset.sweep import JUMP_INDEXED
from port.core.address import BUS_MASK
from port.core.masks import as_ints
from port.core.progress import tracked
from port.games.hints import TableHint
from port.m68k.forms import Flow, Mode

_MOST_ENTRIES = 2048
_CODE = (START, INSIDE)
_CALL_THROUGH = 0x4E90  # jsr (a0)
_MOST_TO_FILL = 128
_MOST_HOLES = 8  # null entries in a row
_POINTERS: dict[int, TableFormat] = {2: "word_pointer", 4: "long_pointer"}
_FORMATS: dict[int, TableFormat] = {1: "byte_offset", 2: "word_offset", 4: "long_offset"}


class JumpWays(NamedTuple):
    """The ways out of an indirect jump through one table, or one way. Addresses, not indexes."""

    targets: Sequence[int]
    table: JumpTable | None = None
    entries: Sequence[int] = ()  # where the table stores each target
    size: int = 0  # 0 if nothing is stored that could be rewritten


class IndirectJump(NamedTuple):
    edges: tuple[JumpWays, ...]
    complete: bool
    returns: bool  # it only jumps through an address taken off the stack
    slots: tuple[Slot, ...]  # places in RAM that it jumps through
    looked_at: tuple[int, int]  # the first and last word of the code that the answer rests on
    joins: int  # how many the tracer had logged by then


class Dispatcher:
    def __init__(
        self, tracer: Tracer, declared_counts: Mapping[int, int], hinted: Sequence[TableHint]
    ) -> None:
        self._tracer = tracer
        self._code, self._graph = tracer.code, GrowingGraph(tracer)
        self._counts: dict[int, tuple[int, Bound]] = {  # by table address
            **{address: (count, "declared") for address, count in declared_counts.items()},
            **{table.address: (table.count, "hinted") for table in hinted},
        }
        self._given: dict[int, list[Value]] = {}  # by site
        self._read: dict[Value, tuple[Sequence[int], Sequence[int]]] = {}  # entries and targets
        self._labels_seen: dict[int, tuple[slice, int]] = {}  # by site: its table, and the count
        self._joins_seen = self._joins_then = 0
        self._calls: list[int] = []  # that wait
        self.sites: dict[int, IndirectJump] = {}

    def take(self, hint: TableHint, site: int) -> None:
        """Believe that the jump at `site`, or failing that the table itself, uses this table."""
        size = {"byte_offset": 1, "word_offset": 2}.get(hint.format or "", 4)
        table = TableRead(Value(hint.address, size, anchored=True), size, hint.view, size > 1)
        base = hint.address if size < 4 else 0
        self._given.setdefault(site, []).append(Value(base, anchored=size < 4, table=table))
        self._tracer.indirect.append(site)

    def resolve_new(self, *, calls: bool = True) -> None:
        """Without `calls`, those through a register wait until more of their routine is known."""
        waiting, words = self._tracer.indirect, self._code.words
        waiting += self._calls if calls else ()
        self._calls = [] if calls else self._calls
        evaluator, self._joins_then = self._graph.strided_values(), len(self._tracer.joins)
        while waiting:
            batch = sorted(set(waiting))  # in address order, one answer shortens the next walk
            waiting.clear()
            for site in tracked("resolving jumps", batch):
                if calls or words[site] & 0xFFF8 != _CALL_THROUGH:
                    self._resolve(site, evaluator)
                else:
                    self._calls.append(site)

    def tables(self) -> tuple[JumpTable, ...]:
        found = [edges.table for site in self.sites.values() for edges in site.edges if edges.table]
        return tuple(sorted(found, key=lambda table: (table.site, table.table)))

    def targets(self, i: int) -> Iterator[int]:
        """The words in the program that a branch, jump, call or trap is known to lead to."""
        code, site = self._code, self.sites.get(i)
        handler = code.trap_handler(i) if code.flow[i] == Flow.TRAP else None
        ways = (code.sweep.index(to) for way in (site.edges if site else ()) for to in way.targets)
        return (to for to in chain((code.target[i], handler or -1), ways) if to >= 0)

    def requeue_stale(self) -> bool:
        """Queue the sites whose code has gained a way in, or whose table a label."""
        self._read.clear()
        tracer, seen, labels = self._tracer, self._joins_seen, self._tracer.labels.data
        stale = {
            site
            for site, (words, count) in self._labels_seen.items()
            if bytes(labels[words]).count(1) != count
        }
        walked = self._graph.walked
        if joins := sorted((at, n) for n, at in enumerate(tracer.joins[seen:], seen) if walked[at]):
            places, serials = zip(*joins, strict=True)
            for site, found in self.sites.items():
                low, high = found.looked_at
                first, last = bisect.bisect_left(places, low), bisect.bisect(places, high)
                if first < last and any(serials[n] >= found.joins for n in range(first, last)):
                    stale.add(site)
        self._joins_seen = len(tracer.joins)
        tracer.indirect += stale
        return bool(tracer.indirect)

    def _resolve(self, site: int, evaluator: StridedValues) -> None:
        if self._code.target[site] < 0 or site in self._given:
            values = self._given.get(site) or evaluator.destination(site)
        elif not (values := self._inline_switch(site)):
            return
        if self._code.words[site] == JUMP_INDEXED and not all(value.table for value in values):
            after = self._table_after(site, evaluator)
            if after and all(v.table.place.base == after[0].base for v in values if v.table):
                values = after
        found, complete = [], True
        for value in values:
            if edges := self._edges(site, value):
                found.append(edges)
            # A ladder's last rung need not be a branch, so only a bound shows that it is whole.
            if not (edges and (value.table or len(edges.targets) > 1 or not value.stride)):
                complete = False
        ways = _longest(found) if len(found) > 1 else tuple(found)
        slots = tuple(value.slot for value in values if value.slot)
        returns = all(v.returns for v in values) and self._code.flow[site] != Flow.CALL
        looked_at = evaluator.low, evaluator.high
        self.sites[site] = IndirectJump(ways, complete, returns, slots, looked_at, self._joins_then)
        self._labels_seen.pop(site, None)
        if ways and (table := ways[0].table):
            first = (table.table - self._code.program.base) >> 1
            # With the word after the table, whose label may have ended it.
            words = slice(first + 1, first + table.entries * table.stride // 2 + 1)
            self._labels_seen[site] = words, bytes(self._tracer.labels[words]).count(1)
        for edges in ways:
            if edges.table and edges.size:
                self._cover(edges.table)
        self._follow(site, ways)

    def _inline_switch(self, call: int) -> tuple[Value, ...]:
        """The callee pops its return address and jumps by the table there. The call is the site."""
        code, routines = self._code, self._tracer.routines
        load, leave = routines.switch_of(call) or (0, 0)
        after = call + code.length[call]
        # Its own evaluator, since each call gives the same instructions other values.
        evaluator = self._graph.strided_values()
        values = evaluator.destination_after(code.sweep.address(after), load, leave)
        is_ladder = code.flow[after] == Flow.JUMP
        if not all(v.table or (is_ladder and v.anchored and v.stride) for v in values):
            return ()
        routines.exits.add(leave)
        return values

    def _cover(self, table: JumpTable) -> None:
        first = (table.table - self._code.program.base) >> 1
        width = 2 if "long" in table.format else 1
        self._tracer.name(first)
        if table.stride <= 2 * width:
            self._tracer.cover(first, first + (table.entries - 1) * table.stride // 2 + width, READ)
            return
        for entry in range(table.entries):
            at = first + entry * table.stride // 2
            self._tracer.cover(at, at + width, READ)

    def _follow(self, site: int, ways: tuple[JumpWays, ...]) -> None:
        tracer = self._tracer
        for edges in ways:
            rule = Rule.JUMP_TABLE if edges.table else Rule.REGISTER
            rule = Rule.HINTED_TABLE if site in self._given else rule
            for target in map(self._code.sweep.index, dict.fromkeys(edges.targets)):
                if edges.table and tracer.mark[target] == INSIDE:
                    # An earlier entry's code covers it, so the table ended before. Read it again.
                    self._read.clear()
                    tracer.indirect.append(site)
                    return
                if target >= 0:
                    tracer.link(site, target, rule)

    def _table_after(self, site: int, evaluator: StridedValues) -> tuple[Value, ...]:
        """A compiler may load a switch table's address long before, but keeps it after the jump."""
        code, load = self._code, self._tracer.previous(site)
        if code.words[site + 1] & 0xFF != 2 or load is None:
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
        return tuple(
            Value(start, anchored=True, table=TableRead(p, 2, "data", True)) for p in places
        )

    def _edges(self, site: int, value: Value) -> JumpWays | None:
        if value.table and (
            value.anchored
            or value.table.size == 4
            or (value.table.size, value.stride, value.base) == (2, 1, 0)
        ):
            return self._table(site, value, value.table)
        if not value.anchored:
            return None
        if value.stride:
            return self._ladder(site, value)
        # A path that the program never takes can leave a data pointer in the register.
        index = self._code.sweep.index(value.base & BUS_MASK)
        return (
            JumpWays((value.base & BUS_MASK,)) if index < 0 or self._tracer.admits(index) else None
        )

    def _table(self, site: int, value: Value, table: TableRead) -> JumpWays | None:
        place, size, stride = table.place, table.size, table.stride
        most, bound = self._most(place, stride)
        # An interpreter's many jumps share one table.
        key = value._replace(root=-1)
        if key not in self._read:
            sure = bound not in ("mask", "layout")
            found = dict(self._entries(value, table, stride, most, sure=sure))
            self._read[key] = array("i", found), array("i", found.values())
        entries, targets = self._read[key]
        if not entries:
            return None
        first, last = entries[0], entries[-1]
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
        return JumpWays(targets, record, entries, stored)

    def _most(self, place: Value, stride: int) -> tuple[int, Bound]:
        if place.base in self._counts:
            return self._counts[place.base]
        if place.span is None:
            return _MOST_ENTRIES, "layout"
        return min((place.span - 1) * place.stride // stride + 1, _MOST_ENTRIES), place.bound

    def _entries(
        self, value: Value, table: TableRead, stride: int, most: int, *, sure: bool
    ) -> Iterator[tuple[int, int]]:
        """Each entry's address and target, until something shows that the table has ended."""
        tracer, sweep, program = self._tracer, self._code.sweep, self._code.program
        start, end = table.place.base, program.range.end
        mark, size = tracer.mark, table.size
        holes, accepted, furthest = 0, 0, 0
        base, labels, good = program.base, as_ints(tracer.labels), dict[int, int]()
        for entry, number in table.entries(program, range(start, start + most * stride, stride)):
            if entry + size > end or holes > (most if sure else _MOST_HOLES):
                return
            word = (entry - base) >> 1
            plain = mark[word] not in _CODE and mark[word + size // 4] != START and not labels[word]
            if plain and number in good:  # it would be judged as before
                holes = 0
                yield entry, good[number]
                continue
            target = (value.base + value.stride * number) & BUS_MASK
            # Entries also read as `ori`.
            for guess in (word, word + 1) if size == 4 else (word,):
                if mark[guess] == START and tracer.is_guess(guess):
                    nearest = min(end, target) if target > entry else end
                    pointer = size == 4 and self._heads_a_run(target)
                    if pointer or self._fills(value, table, entry, nearest):
                        tracer.retract(guess)
            if mark[word] in (START, INSIDE):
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
            if start <= target < entry + size or (number in (0, -1) and not value.anchored):
                holes += 1
                continue
            if index >= 0 and tracer.guessing and not tracer.admits(index):
                tracer.clear_way(index)
            refused = index < 0 or mark[index] == DATA or not tracer.admits(index)
            if refused and not (accepted and self._fills(value, table, entry, end)):
                if not sure and (accepted or entry > start):
                    return
                holes += 1
                continue
            if entry < target < end:  # a table ends where the first thing it leads to begins
                end = target
            holes, accepted, furthest = 0, accepted + 1, max(furthest, abs(number))
            if not refused and not start - 8 <= target < start:
                good[number] = target
            yield entry, target

    def _fills(self, value: Value, table: TableRead, entry: int, end: int) -> bool:
        """Do the entries from `entry` up to `end`, the table's nearest target, all lead to code?"""
        tracer, code, program = self._tracer, self._code, self._code.program
        entries = range(entry, end, table.stride)
        if end == program.range.end or len(entries) > _MOST_TO_FILL:
            return False
        for at, number in table.entries(program, entries):
            word = (at - program.base) >> 1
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

    def _ladder(self, site: int, value: Value) -> JumpWays | None:
        """A jump into a row of branches, or of other pieces of code of one size."""
        code, sweep = self._code, self._code.sweep
        start = value.base & BUS_MASK
        first = sweep.index(start)
        if first < 0 or not self._tracer.admits(first):
            return None
        branches = code.flow[first] == Flow.JUMP
        rung = 2 * (code.length[first] + code.pads(first + code.length[first]))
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
        return JumpWays(rungs, record, [start] * len(rungs)) if rungs else None

    def _unrolled(self, site: int, end: int) -> JumpWays:
        """A negative index, counted back from the end of one instruction repeated."""
        code, address = self._code, self._code.sweep.address
        first = end
        while first > site + 2 and code.words[first - 1] == code.words[end - 1]:
            first -= 1
        simple = code.flow[first] == Flow.NEXT and code.length[first] == 1
        if end - first < 2 or not simple or INSIDE in self._tracer.mark[first:end]:
            return JumpWays((address(end),))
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
        rungs = range(address(first), address(end + 1), 2)
        return JumpWays(rungs, record, [rungs[0]] * len(rungs))


def _longest(found: list[JumpWays]) -> tuple[JumpWays, ...]:
    """Without repeats. Of several bounds on one table, the widest counts."""
    plain = dict.fromkeys(edges for edges in found if not edges.table)
    tables = sorted(((e.table, e) for e in found if e.table), key=lambda pair: pair[0].entries)
    longest = {table.table: edges for table, edges in tables}
    return (*plain, *(edges for table, edges in tables if edges is longest[table.table]))
