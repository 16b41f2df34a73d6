"""The type numbers in a newcomer's code and data, and the host's jump tables that they index."""

import functools
from collections import defaultdict
from collections.abc import Collection, Iterator

import attrs

from port.analysis.cfg import jump_targets
from port.analysis.match.run import EngineMatch, match_engines
from port.analysis.results.survey import JumpTable
from port.analysis.rom import Rom
from port.core.ranges import Range
from port.fighters.dataflow import layouts_of
from port.fighters.discovery.run import follower_of
from port.fighters.discovery.shapes import likeness, paths_of
from port.fighters.numbers.places import Overlap
from port.fighters.numbers.slices import Pick
from port.fighters.numbers.switches import Switch
from port.fighters.numbers.values import Notes
from port.fighters.selections import Selections, selections_of
from port.study.tables.model import Kind, Routes, Table
from port.study.tables.number_reads import NumberReads, byte_of, follow_reads
from port.study.tables.routes import code_of
from port.study.tables.type_model import (
    NumberRead,
    NumberSite,
    TypeNumber,
    TypePair,
    TypeStudy,
    TypeTable,
)

_ALIKE, _LEAD = 0.7, 0.2
_NUMBERS = 0x100
_KINDS: dict[str, Kind] = {
    "long_pointer": "code_pointer",
    "word_offset": "code_offset",
    "branch_ladder": "ladder",
}


def types_of(donor: Rom, id: int, host: Rom, moved: tuple[Range, ...] | None = None) -> TypeStudy:
    """`moved` are the fighter's own bytes unless given."""

    def study() -> TypeStudy:
        own = selections_of(donor, id, moved) if moved != () else None
        return _Study(donor, host, own).run() if own else TypeStudy()

    return donor.analysis(f"types {id} {moved is None}", TypeStudy, study, host, moved)


def handler_for_new_entry(donor: Rom, host: Rom, table: int, number: int, given: int) -> int:
    """The donor's handler of `number`, if `given` is past the end of the host's table. Else 0."""

    def find() -> int:
        for jumps in (each for each in donor.survey.jump_tables if each.table == table):
            if twin := _twin_table(match_engines(donor, host), jumps):
                handler = _table(donor, jumps).handler(number)
                return (handler or 0) if _table(host, twin).is_past_end(given) else 0
        return 0

    return donor.analysis(f"handler {table} {number}", int, find, host, given)


class _Study:
    def __init__(self, donor: Rom, host: Rom, own: Selections) -> None:
        self._donor, self._host, self._own = donor, host, own
        self._follower, self._reads = own.numbers, NumberReads(layouts_of(donor), own)

    @functools.cached_property
    def _match(self) -> EngineMatch:
        return match_engines(self._donor, self._host)

    def run(self) -> TypeStudy:
        readers = defaultdict(list)
        for jumps in self._own.tables:
            readers[jumps.table].append(jumps)
        pairs = (self._pair(each) for _, each in sorted(readers.items()))
        longest = (max(each, key=lambda jumps: jumps.entries) for each in readers.values())
        cut = ((jumps.table, at) for jumps in longest if (at := self._reads.past_end(jumps)))
        return TypeStudy(tuple(filter(None, pairs)), tuple(sorted(cut)))

    def _pair(self, readers: list[JumpTable]) -> TypePair | None:
        own = self._own
        jumps = max(readers, key=lambda each: (each in own.switches, each.entries))
        switch, handlers = own.switches.get(jumps), list(jump_targets(self._donor.survey, jumps))
        twins = (_twin_table(self._match, each, by_shape=False) for each in (jumps, *readers))
        twin = next(filter(None, twins), None)
        moved = {entry for entry, to in enumerate(handlers) if own.is_own(to)}
        unlike = bool(moved) or (twin is not None and self._is_unlike(handlers, twin))
        # Every kind of object keeps its state at one offset, so such stores say little.
        if not unlike and (switch is None or (switch.stepped and not switch.alone)):
            return None
        sites: dict[int, set[NumberSite]] = defaultdict(set)
        lost = [self._gather(each, sites, follow=unlike) for each in readers]
        if sites or moved or (switch and not twin and self._reads.is_read(switch)):
            twin = twin or _twin_table(self._match, jumps)
        lacking = range(twin.entries if twin else len(handlers), len(handlers))
        displaced = self._displaced(handlers, twin) if twin and any(lost) else ()
        open_ = {entry for entry in (*lacking, *displaced) if not own.is_anothers(handlers[entry])}
        lost.append(own.unexplained(jumps, lacking.start))
        first_lost = min(filter(None, lost), default=None)
        entries, numbers = {*sites, *moved, *(open_ if first_lost else ())}, _numbers(jumps, switch)
        theirs = list(jump_targets(self._host.survey, twin)) if twin else []
        reads = set(self._reads.by_address(jumps, numbers))
        changed = self._changed(handlers, theirs)
        bits = sum(1 << n for entry in changed if (n := numbers[entry]) is not None)
        if switch and (sites or changed) and own.concerns(jumps):
            found = self._reads.of(switch, self._engine_reads(switch) if changed else [])
            reads |= found.others
            for number, tests in found.tests.items():
                tested = switch.entry(number)
                if tested is None:
                    reads.update(NumberRead(t.at, "tests", (1 << number,) * 2) for t in tests)
                elif tested in changed or sites.get(tested):
                    # A store may take any number that leads to the handler, but a test may not.
                    there = self._match.twin(handlers[tested]).host or -1
                    shared = handlers.count(handlers[tested]) > 1 or theirs.count(there) > 1
                    sites[tested].update(attrs.evolve(t, sure=t.sure and not shared) for t in tests)
                    entries.add(tested)
        if not (entries or lacking or (reads and bits)):
            return None
        host = _host_table(self._host, twin) if twin else None
        uses = (
            self._use(jumps, host, n, entry, handlers[entry], sites[entry])
            for entry in sorted(entries)
            if entry < len(numbers) and (n := numbers[entry]) is not None
        )
        by = str(switch.place) if switch else None
        ordered = tuple(sorted(reads, key=attrs.astuple))
        return TypePair(
            jumps.table, len(handlers), by, host, tuple(uses), first_lost, bits, ordered
        )

    def _changed(self, handlers: list[int], theirs: list[int]) -> set[int]:
        """The host's entries that are not known to be the donor's of the same number.

        If only one of the engine's handlers is not matched, it has been edited and has not moved.
        """
        own, match, candidates = self._own, self._match, set(theirs)
        twins = {
            entry: twin
            for entry, (ours, there) in enumerate(zip(handlers, theirs, strict=False))
            if (twin := _twin(match, ours, candidates)) != there
        }
        unguessed = {n for n in twins if match.twin(handlers[n]).host != theirs[n]}
        private = {n for n in unguessed if own.is_own(handlers[n]) or own.is_anothers(handlers[n])}
        is_reordered = len(unguessed - private) > 1 or not candidates.isdisjoint(twins.values())
        added = range(len(handlers), min(len(theirs), _NUMBERS))
        return {*added, *(twins if is_reordered else private)}

    def _is_unlike(self, handlers: list[int], twin: JumpTable) -> bool:
        """Has the host's table another length, or its handlers in another order?"""
        return twin.entries != len(handlers) or bool(self._displaced(handlers, twin))

    def _displaced(self, handlers: list[int], twin: JumpTable) -> list[int]:
        """The entries whose handler the host has under another number."""
        theirs = list(jump_targets(self._host.survey, twin))
        found = enumerate(zip(map(self._match.twin, handlers), theirs, strict=False))
        return [
            n for n, (t, there) in found if t.confidence == "sure" and there != t.host in theirs
        ]

    def _gather(
        self, jumps: JumpTable, sites: dict[int, set[NumberSite]], *, follow: bool
    ) -> int | None:
        """Add the sites for each entry. Returns where a value was lost, if one was."""
        numbers = _numbers(jumps, self._own.switches.get(jumps))
        for choice in self._own.choices(jumps):
            byte = byte_of(self._follower, choice.at, choice.byte, choice.number)
            sites[choice.entry].add(NumberSite(choice.at, byte, "opcode", choice.sure, "store"))
        if not follow:
            return None
        feed = self._own.feed(jumps)
        for pick in feed.picks:
            sites[pick.entry].add(self._picked(pick, numbers, jumps.table))
        return feed.lost

    def _picked(self, pick: Pick, numbers: tuple[int | None, ...], table: int) -> NumberSite:
        number, (first, second) = numbers[pick.entry], numbers[:2]
        step = 1 if first is None or second is None else second - first
        scale, rest = divmod(pick.spacing or step, step)
        plain = number is not None and not rest and pick.value == number * scale
        if pick.datum is None:
            byte = byte_of(self._follower, pick.at, 0, pick.value) if plain else None
            return NumberSite(pick.at, byte, "opcode", False, "store", scale)
        byte = pick.at + pick.datum.size - 1 if plain else None
        sure = self._own.opcodes.get(pick.at) == table
        return NumberSite(pick.at, byte, pick.datum.view, sure, "data", scale, pick.datum.size)

    def _use(
        self,
        jumps: JumpTable,
        host: TypeTable | None,
        number: int,
        entry: int,
        handler: int,
        sites: set[NumberSite],
    ) -> TypeNumber:
        own, switch = self._own, self._own.switches.get(jumps)
        sites = {attrs.evolve(each, also=self._reads.second_use(each, switch)) for each in sites}
        sole = False
        if switch and sites and not switch.stepped:
            sole = {own.is_own(c.at) for c in switch.choices if c.entry == entry} == {True}
        twin = _twin(self._match, handler, set(host.handlers) if host else ())
        return TypeNumber(
            jumps.table,
            number,
            entry,
            handler,
            twin,
            self._match.twin(handler).host,
            twin is not None and bool(self._match.differences_in(handler)),
            tuple(sorted(sites, key=lambda site: (site.at, site.sure))),
            any(s.sure and (s.role == "data" or bool(switch and switch.is_by_type)) for s in sites),
            sole,
            own.is_own(handler),
            own.is_nearby(handler),
            tuple(self._engine_tests(switch, number)) if switch and own.is_own(handler) else (),
        )

    def _engine_tests(self, switch: Switch, number: int) -> Iterator[int]:
        for read, notes in self._engine_reads(switch) if switch.is_by_type else ():
            for event in notes.events if switch.reads(read) == "yes" else ():
                if event.kind == "comparison" and event.holds == 1 << number:
                    yield event.address

    def _engine_reads(self, switch: Switch) -> list[tuple[Overlap, Notes]]:
        return list(follow_reads(self._follower, switch, self._own.stays))


def _twin_table(match: EngineMatch, jumps: JumpTable, by_shape: bool = True) -> JumpTable | None:
    host = match.host
    by_site = host.once("jump_sites", lambda: {j.site: j for j in host.survey.jump_tables})
    return by_site.get(_twin(match, jumps.site, by_site if by_shape else ()) or -1)


def _twin(match: EngineMatch, address: int, candidates: Collection[int]) -> int | None:
    """The match loses code that a hack has displaced. Such code is known by its shape."""
    if (settled := match.twin(address).settled) is not None:
        return settled
    if not candidates:
        return None
    own, paths = paths_of(match.donor).shapes(address), paths_of(match.host)
    shapes = {at: paths.shapes(at) for at in candidates}
    ranked = sorted(((likeness(own, each), at) for at, each in shapes.items()), reverse=True)
    (best, at), (second, _) = [*ranked, (0, 0), (0, 0)][:2]
    guessed = at == match.twin(address).host
    clear = best > second if guessed else best >= _ALIKE and best - second >= _LEAD
    return at if clear and len(own) + len(shapes[at]) > 2 else None


def _switch(rom: Rom, jumps: JumpTable) -> Switch | None:
    return next(iter(follower_of(rom).switches([jumps])), None)


def _numbers(jumps: JumpTable, switch: Switch | None) -> tuple[int | None, ...]:
    """Where no field is seen to index the table, its entries count as the numbers."""
    if switch is None:
        return tuple(range(max(_NUMBERS, jumps.entries)))
    picks = {
        offset: number for number, offset in reversed(list(enumerate(switch.curve.values.tolist())))
    }
    found = [picks.get(entry * jumps.stride) for entry in range(max(_NUMBERS, jumps.entries))]
    first, second = found[:2]
    if jumps.bound == "mask" and first is not None and second is not None:  # once it is widened
        later = (first + entry * (second - first) for entry in range(jumps.entries, _NUMBERS))
        found[jumps.entries :] = (number if number < _NUMBERS else None for number in later)
    return tuple(found)


def _table(rom: Rom, jumps: JumpTable) -> TypeTable:
    kind = _KINDS.get(jumps.format, "value")
    size = jumps.stride if kind in ("ladder", "value") else 4 if kind == "code_pointer" else 2
    name = f"types_{jumps.table:06x}"
    shape = jumps.table, jumps.stride, size, kind, jumps.view
    table = Table(name, *shape, jumps.entries, jumps.entries, jumps.table)
    handlers, guarded = tuple(jump_targets(rom.survey, jumps)), jumps.bound in ("check", "mask")
    return TypeTable(table, _numbers(jumps, _switch(rom, jumps)), handlers, guarded, ())


def _host_table(host: Rom, jumps: JumpTable) -> TypeTable:
    found = _table(host, jumps)
    table = found.table
    if table.kind == "value" or (table.kind == "code_offset" and jumps.relative_to != jumps.table):
        routes = Routes(stuck="its entries are neither addresses nor words counted from its start")
        table = attrs.evolve(table, kind="value", routes=routes)
    else:
        table = attrs.evolve(table, routes=code_of(host).routes(table))
    switch = _switch(host, jumps)
    others = dict(_other_tables(host, switch)) if switch and not switch.stepped else {}
    return attrs.evolve(found, table=table, others=tuple(sorted(others.items())))


def _other_tables(host: Rom, switch: Switch) -> Iterator[tuple[int, int]]:
    """What else the number indexes, for every object of the same pool."""
    numbers = follower_of(host)
    for read, notes in follow_reads(numbers, switch, lambda at: at != switch.read):
        touch = read.touch
        if switch.place.is_field:
            register = numbers.graph.at(touch.address).operands[touch.slot].register
            gates = numbers.pools.gates(touch.address, register)
            known = None not in numbers.places.objects(read)
            if (gates and gates <= set(switch.handlers)) or (known and switch.reads(read) != "yes"):
                continue
        for site in notes.sites:
            tables = filter(host.program.holds, site.tables)
            yield from ((table, site.address) for table in tables if table != switch.jumps.table)
