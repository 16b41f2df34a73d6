"""Give a format to the data that a fighter's code names, and list what reads such data."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

import attrs

from port.analysis.cfg import graph_of
from port.analysis.layouts.formats.inference import Inference, Inferred
from port.analysis.layouts.formats.read_places import as_read, places_of
from port.analysis.layouts.formats.simplify import reached
from port.analysis.layouts.formats.verify import fault_in, missed_routines
from port.analysis.layouts.may_read.model import Read
from port.analysis.layouts.symbolic.events import FieldUse
from port.analysis.record_walk import RecordLink, Root, Walk, walk
from port.analysis.record_walk.tables import bank_word_of
from port.analysis.rom import Rom
from port.fighters.discovery.run import executor_of, formats_of
from port.games.formats import borrowed_names
from port.games.records import Game


class Formatted:
    """`game` grows by the formats that only this fighter's code leads to."""

    def __init__(self, rom: Rom, game: Game, id: int) -> None:
        self._rom, self._shared, self.game = rom, game, game
        self._bank_word = bank_word_of(rom.program, game, id)
        self._inference: Inference | None = None
        self.missed = {at for table in formats_of(rom).tables for at in table.missed}
        self._reads: dict[str, dict[FieldUse, Read]] = {}
        self.inferred: Inferred = formats_of(rom).inferred

    def root(self, address: int, name: str) -> Root:
        return Root(address, name, None, self._bank_word)

    def infer(self, address: int, named_at: Iterable[int]) -> Root | None:
        """None unless the code that names this address reads it whole in some format."""
        if self._inference is None:
            taken = self._shared.records
            self._inference = Inference(executor_of(self._rom), self.inferred, taken)
        if (name := self._inference.useful_at(address, named_at)) is None:
            return None
        self.inferred, self._reads = self._inference.found, {}
        new = self.inferred.only([name]).records
        names = tuple(dict.fromkeys([*self.game.inferred, *new]))
        game = attrs.evolve(self.game, records={**self.game.records, **new}, inferred=names)
        root = self.root(address, name)
        found = walk(self._rom.program, game, [root])
        if fault_in(self._rom.survey, self.inferred, found, self._rom.hints.not_pointers):
            self.missed.update(missed_routines(self._rom.survey, self.inferred, found))
            return None
        # Tiles are moved by the game's own formats.
        shared = self.shared_roots(game, [root], found)
        drawn = walk(self._rom.program, self._shared, shared).sprites
        if {use.address for use in found.sprites} != {use.address for use in drawn}:
            return None
        self.game = game
        return root

    def shared_roots(self, game: Game, roots: Sequence[Root], found: Walk) -> tuple[Root, ...]:
        """The roots in the game's own formats, and the links into those from any other."""
        own = [root for root in roots if root.format in self._shared.records]
        if len(own) < len(roots):
            alone = [
                name for name, needs in borrowed_names(self._shared.records).items() if not needs
            ]
            inner = {link.operand for link in walk(self._rom.program, self._shared, own).links}
            for link in found.links:
                if link.operand not in inner and (name := self._shared_name(game, link, alone)):
                    own.append(self.root(link.target, name))
                    inner.update(
                        k.operand for k in walk(self._rom.program, self._shared, own[-1:]).links
                    )
        return tuple(dict.fromkeys(own))

    def _shared_name(self, game: Game, link: RecordLink, names: list[str]) -> str | None:
        """Its format among `names`, or else the first that finds the same links and sprites."""
        if link.to in names:
            return link.to
        if link.to is None or link.to not in game.records or borrowed_names(game.records)[link.to]:
            return None

        def reading(name: str) -> tuple[object, ...] | None:
            found = walk(self._rom.program, game, [Root(link.target, name)])
            links = {(each.operand, each.target) for each in found.links}
            sprites = {(s.address, s.tile, s.attributes, s.bank) for s in found.sprites}
            return (links, sprites) if sprites and not found.stops else None

        wanted = reading(link.to)
        return next((name for name in names if reading(name) == wanted), None) if wanted else None

    def reads(self, name: str) -> dict[FieldUse, Read]:
        """Of an inferred format."""
        if name not in self._reads:
            graph, count = graph_of(self._rom.survey), Counter[int]()
            uses = (u for u in self.inferred.uses if (u.format, u.meaning) == (name, "read"))
            self._reads[name] = {}
            for use in sorted(uses, key=lambda use: use.offset):
                self._reads[name][use] = as_read(graph, use, count[use.at])
                count[use.at] += 1
        return self._reads[name]

    def sprite_reads(self) -> frozenset[int]:
        """Instructions that read a tile code of an inferred format, or a pointer towards one."""
        records = self.game.records
        uses = [use for use in self.inferred.uses if use.format in self.game.inferred]
        places = {(use.format, use.offset, use.size) for use in uses if use.meaning == "tile"}
        for name in self.game.inferred:
            for field in (f for f in records[name].fields if f.type == "pointer"):
                onward = reached(records, [field.to]) if field.to and field.to in records else ()
                if any(records[each].sprite for each in onward):
                    places.add((name, field.at, 4))
        reads = (use for use in uses if use.meaning == "read")
        return frozenset(
            use.at
            for use in reads
            if any((use.format, use.offset, size) in places for size in (use.size, use.size // 2))
        )

    def values(self, roots: Sequence[Root]) -> Iterator[tuple[FieldUse, list[int]]]:
        roots = [root for root in roots if root.format in self.game.inferred]
        return (
            places_of(self._rom.program, self.game, roots, self.inferred.uses)
            if roots
            else iter(())
        )

    def exact_reads(self, values: Sequence[tuple[FieldUse, list[int]]]) -> dict[Read, list[int]]:
        found = defaultdict[Read, list[int]](list)
        for use, places in values:
            if use.meaning == "read":
                found[self.reads(use.format)[use]] += places
        return dict(found)
