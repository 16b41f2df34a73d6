"""The jump tables that stay behind when a fighter moves, and which entries the fighter selects."""

import bisect
import functools
from collections import defaultdict
from collections.abc import Callable, Sequence

from port.analysis.cfg import jump_targets
from port.analysis.layouts.may_read.model import Read
from port.analysis.results.survey import JumpTable, Survey
from port.analysis.rom import Rom
from port.core import masks
from port.core.ranges import Range, merged
from port.fighters.contents.run import contents_of
from port.fighters.contents.trace import FighterContents
from port.fighters.discovery.run import follower_of, with_discovered
from port.fighters.numbers.slices import Datum, Feed, Feeds
from port.fighters.numbers.switches import Choice, Switch
from port.fighters.ownership import material
from port.fighters.ownership.claims import Ownership
from port.fighters.ownership.unlinked_code import blocks_in
from port.m68k.forms import Mode


def selections_of(
    rom: Rom, id: int, moved: Sequence[Range] | None = None, contents: FighterContents | None = None
) -> "Selections | None":
    """`moved` and its `contents` are the fighter's own unless given. None if no table is known."""
    own = material(with_discovered(rom), id)
    if (ownership := own.ownership) is None:
        return None
    spans = own.ranges if moved is None else moved

    def make() -> Selections:
        held = functools.partial(contents_of, rom, own, ownership)
        return Selections(rom, ownership, id, spans, lambda: contents or held())

    return rom.once("selections", make, given=(ownership, id, tuple(spans), contents))


class Selections:
    """`own` is what moves, and `contents` gives what it holds."""

    def __init__(
        self,
        rom: Rom,
        ownership: Ownership,
        id: int,
        own: Sequence[Range],
        contents: Callable[[], FighterContents],
    ) -> None:
        self._ownership, self._id, self._spans, self._contents = ownership, id, own, contents
        self._program = rom.program
        self._edges = [at for span in merged(own) for at in (span.start, span.end)]
        self.numbers = follower_of(rom)
        self._reads, self.data = functools.cache(self._find_reads), functools.cache(self._data)
        self.feeds = Feeds(self.numbers, self.is_own, self.runs, self.data, self.makes)
        self._selected = set[int]()  # blocks of other fighters that it selects through data
        self.tables: list[JumpTable] = []
        self.switches: dict[JumpTable, Switch] = {}
        while self._add_tables(rom.survey):
            vars(self).pop("by_data", None)

    def _add_tables(self, survey: Survey) -> bool:
        """True if the fighter turns out to run more code, which may have more of them."""
        xref_graph = self._ownership.xref_graph
        self.tables = [
            jumps
            for jumps in survey.jump_tables
            if jumps.table not in xref_graph.tables
            and self.numbers.accesses.lists(jumps.site)
            and self.stays(jumps.site)
        ]
        self.switches = {each.jumps: each for each in self.numbers.switches(self.tables)}
        picked = (
            switch.handlers[pick.entry]
            for jumps, switch in self.switches.items()
            if switch.is_by_type and any(map(self.is_anothers, switch.handlers))
            for pick in self.by_data[jumps].picks
        )
        starts = [
            (xref_graph.block_at(to) or to, None) for to in set(picked) if self.is_anothers(to)
        ]
        known = len(self._selected)
        self._selected |= xref_graph.reach(starts, set()).blocks
        return len(self._selected) > known

    def is_own(self, address: int) -> bool:
        return bisect.bisect(self._edges, address) % 2 == 1 and self._program.holds(address)

    def are_own(self, addresses: masks.Ints) -> masks.Mask:
        return masks.inside(addresses, self._spans)

    def is_anothers(self, address: int) -> bool:
        """Is it private to another fighter?"""
        piece = self._ownership.at(address)
        if piece is None or len(piece.owners) != 1 or piece.owners == (self._id,):
            return False
        return (
            not self._selected or self._ownership.xref_graph.block_at(address) not in self._selected
        )

    def is_nearby(self, address: int) -> bool:
        """Is it the fighter's only because it lies among its code?"""
        piece = self._ownership.at(address)
        return piece is not None and piece.rule == "stretch" and piece.owners == (self._id,)

    def runs(self, address: int) -> bool:
        return self.is_own(address) or not self.is_anothers(address)

    def stays(self, address: int) -> bool:
        """Is it the engine's, or shared by other fighters?"""
        return not (self.is_own(address) or self.is_anothers(address))

    def supplies(self, at: int) -> bool:
        """Is this instruction the fighter's, or does it read the fighter's data?"""
        return self.is_own(at) or bool(self.data(at))

    @functools.cached_property
    def _placed(self) -> dict[int, list[tuple[Read, Sequence[int]]]]:
        found = defaultdict(list)
        for read, places in self._contents().reads():
            found[read.at].append((read, places))
        return found

    def _find_reads(self, at: int) -> list[Datum]:
        """The places in the fighter's data that an instruction may read."""
        reads = self._placed.get(at, ())
        return [Datum(place, read.size, read.view) for read, places in reads for place in places]

    @functools.cached_property
    def opcodes(self) -> dict[int, int]:
        """The values in its data that are proved to select from one jump table, and do no more."""
        ends = defaultdict[int, set[int | None]](set)
        for use, places in self._contents().values:
            for at in places if use.meaning != "read" else ():
                ends[at].add(use.table if use.meaning == "jump" else None)
        return {at: table for at, (table, *more) in ends.items() if table and not more}

    def _data(self, at: int) -> list[Datum]:
        """The handler of a script's opcode reads nothing of scripts that lack that opcode."""
        found, source = list(self._reads(at)), self.numbers.graph.at(at).operands
        is_operand = found and source[0].mode is Mode.POSTINC and not self.is_own(at)
        return [] if is_operand and not self.makes(at, source[0].register) else found

    def choices(self, jumps: JumpTable) -> list[Choice]:
        """The constants that the fighter stores for it."""
        if (switch := self.switches.get(jumps)) is None or not self.concerns(jumps):
            return []
        return switch.choices_among(s for s in switch.selector.stores if self.is_own(s.at))

    def feed(self, jumps: JumpTable) -> Feed:
        """The fighter's other values that reach it: from data, in registers or through copies."""
        if not self.concerns(jumps):
            return Feed()
        switch = self.switches.get(jumps)
        found = self.feeds.of(jumps, switch)
        stored = {s.at for s in switch.selector.stores if s.number is not None} if switch else ()
        picks = tuple(pick for pick in found.picks if pick.datum or pick.at not in stored)
        return Feed(picks, found.lost)

    def unexplained(self, jumps: JumpTable, first: int) -> int | None:
        """The read of a type, if nobody is seen to choose some entry from `first` on.

        Someone chooses it in a way that is not followed, and that may be the fighter.
        """
        switch = self.switches.get(jumps)
        if switch is None or not switch.is_by_type or not switch.choices:
            return None
        known = {*switch.handlers[:first], *(choice.handler for choice in switch.choices)}
        left = set(switch.handlers[first:]) - known
        return switch.read if not all(map(self.is_anothers, left)) else None

    def concerns(self, jumps: JumpTable) -> bool:
        """False if it serves only types of object that the fighter does not make."""
        switch = self.switches.get(jumps)
        gates = switch.gates if switch else frozenset()
        return not (gates and gates <= self._unchosen)

    def makes(self, at: int, register: int) -> bool:
        gates = self.numbers.pools.gates(at, register)
        return not (gates and gates <= self._unchosen)

    @functools.cached_property
    def by_data(self) -> dict[JumpTable, Feed]:
        """For each table of types or of opcodes: what the fighter supplies, with no gate shut."""
        feeds = Feeds(self.numbers, self.is_own, self.runs, self._reads)
        found = {}
        for jumps in self.tables:
            switch = self.switches.get(jumps)
            if switch is None or switch.is_by_type or any(self._reads(switch.read)):
                feed = feeds.of(jumps, switch)
                if switch or any(pick.datum for pick in feed.picks):
                    found[jumps] = feed
        return found

    @functools.cached_property
    def _unchosen(self) -> set[int]:
        """Handlers that neither the fighter, its data nor what it calls is seen to select."""
        xref_graph, survey = self._ownership.xref_graph, self.numbers.graph.survey
        types = [switch for switch in self._ownership.switches if switch.is_by_type]
        every, chosen = {to for switch in types for to in switch.handlers}, set[int]()
        for jumps, feed in self.by_data.items():
            handlers = jump_targets(survey, jumps)
            every.update(handlers)
            chosen.update(handlers[pick.entry] for pick in feed.picks)
            chosen.update(
                handlers
                if feed.lost
                and (feed.picks or self.is_own(feed.lost) or any(self._reads(feed.lost)))
                else ()
            )
        starts = [block for span in self._spans for block in blocks_in(xref_graph, span)]
        reached = xref_graph.reach([(block, None) for block in starts], set()).blocks
        stored = (c for s in types for c in s.choices if xref_graph.block_at(c.at) in reached)
        return every - reached - chosen - {choice.handler for choice in stored}
