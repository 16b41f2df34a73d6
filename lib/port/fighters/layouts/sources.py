"""Find the data that tables, hints and a fighter's code lead to, and the format of each."""

from collections.abc import Callable, Iterator, Sequence

import attrs

from port.analysis.layouts.formats.inference import Answer, Inference
from port.analysis.layouts.formats.verify import fault_in
from port.analysis.layouts.may_read.model import DataLayout
from port.analysis.record_walk import Root, Walk, row, rows, walk
from port.analysis.record_walk.tables import bank_word_of
from port.analysis.rom import Rom
from port.core.result import Evidence
from port.fighters.contents.run import contents_of
from port.fighters.dataflow import layouts_of
from port.fighters.discovery.run import (
    discover_tables,
    executor_of,
    formats_of,
    known_game,
    with_discovered,
)
from port.fighters.layouts.model import DataSource
from port.fighters.ownership import material
from port.games.records import Game, IdTable

_Question = Callable[[Inference], Answer]


@attrs.frozen
class Data:
    source: DataSource
    roots: tuple[Root, ...] = ()
    derived: str | None = None  # for a declared format: the one that its readers show
    unchecked: str | None = None  # why that one cannot judge it
    whole: "Data | None" = None  # if this is a part of other data, which is what gets checked


def tables_of(game: Game) -> list[IdTable]:
    """Those that lead to data, or whose rows have a format."""
    return [t for t in game.tables if t.record or t.kind in ("data_pointer", "data_offset")]


class Sources:
    """Of one fighter, or of all. Each question may add to the inferred formats."""

    def __init__(self, rom: Rom, id: int | None) -> None:
        self._rom, self._id = rom, id
        self.known = known_game(rom) or Game("unknown", "")
        self.inference = Inference(executor_of(rom), formats_of(rom).inferred, self.known.records)

    @property
    def game(self) -> Game:
        """With every format that was inferred so far, used or not."""
        return attrs.evolve(
            self.known, records={**self.known.records, **self.inference.found.records}
        )

    def walk(self, data: Data) -> Walk:
        return walk(self._rom.program, self.game, data.roots)

    def of_table(self, table: IdTable) -> Data:
        program, game, name = self._rom.program, self.known, table.record
        own = [each for each in rows(program, game, table) if each.id in game.cast or not game.cast]
        if self._id is not None:
            is_short = table.count is not None and self._id // game.id_step >= table.count
            own = [] if is_short else list(filter(None, [row(program, game, table, self._id)]))
        is_row = table.kind == "record"
        starts = {at: each.id for each in own if (at := each.address if is_row else each.target)}
        found = (each for each in discover_tables(self._rom) if each.name == table.name)
        named_at = [at for each in found for reader in each.readers for at in reader.names_table]

        def ask(inference: Inference) -> Answer:
            return inference.of_rows(table, named_at)

        if name is None:
            layouts = layouts_of(self._rom)
            layout = layouts.of(layouts.rows(table.address, table.stride))
            why, at = self._why_not(ask, list(starts), layout)
            tried = (
                each.fault for each in formats_of(self._rom).tables if each.table == table.name
            )
            return Data(DataSource(table.name, table.address, None, None, why or next(tried), at))
        roots = tuple(
            Root(at, name, table.view if is_row else None, bank_word_of(program, game, id))
            for at, id in starts.items()
        )
        if name in game.inferred:
            return Data(DataSource(table.name, table.address, name, "inferred"), roots)
        data = Data(DataSource(table.name, table.address, name, "declared"), roots)
        if is_row:
            return attrs.evolve(data, unchecked="no format is inferred for a table's own rows")
        return self._checked(data, ask)

    def hinted(self) -> Iterator[Data]:
        return (
            self._given(hint.address, hint.format, "hinted") for hint in self._rom.hints.formats
        )

    def named_by_code(self) -> Iterator[Data]:
        """What no row leads to. Data of no format is listed once for each set of readers."""
        rom = with_discovered(self._rom)
        if self._id is None or (own := material(rom, self._id)).ownership is None:
            return
        contents = contents_of(self._rom, own, own.ownership)
        hinted = {hint.address: hint.format for hint in rom.hints.formats}
        formats = {root.address: root.format for root in contents.roots}
        for address in dict.fromkeys(contents.named):
            if address in hinted:
                yield self._given(address, hinted[address], "hinted")
            elif (name := formats.get(address)) and name not in self.known.inferred:
                yield self._given(address, name, "declared")
            else:
                yield self.at(address)
        in_rows = {each.target for each in own.ownership.cast.rows_of(self._id)}
        seen = {layout for span, layout in contents.read_as if span.start in in_rows}
        for span, layout in contents.read_as:
            if layout not in seen:
                seen.add(layout)
                source = self.at(span.start, layout).source
                why = source.why_not or "other data leads to it too, and may be read in another way"
                yield Data(attrs.evolve(source, format=None, evidence=None, why_not=why))

    def at(self, address: int, layout: DataLayout | None = None) -> Data:
        """By the instructions that name the address."""
        layouts, name = layouts_of(self._rom), self.inference.at(address).format
        layout = layout or layouts.of(layouts.naming(address))
        why, at = self._why_not(lambda inference: inference.at(address), [address], layout)
        if name is None or self._fault(self.inference, name, [address]):
            return Data(DataSource(None, address, None, None, why, at))
        return Data(
            DataSource(None, address, name, "inferred", why or None, at), self._roots(address, name)
        )

    def _roots(self, address: int, name: str) -> tuple[Root, ...]:
        bank = None if self._id is None else bank_word_of(self._rom.program, self.known, self._id)
        return (Root(address, name, None, bank),)

    def _given(self, address: int, name: str, evidence: Evidence) -> Data:
        data = Data(DataSource(None, address, name, evidence), self._roots(address, name))
        return self._checked(data, lambda inference: inference.at(address))

    def _checked(self, data: Data, ask: _Question) -> Data:
        name, starts = ask(self.inference).format, [root.address for root in data.roots]
        if name and not self._fault(self.inference, name, starts):
            return attrs.evolve(data, derived=name)
        why, at = self._why_not(ask, starts, DataLayout())
        return attrs.evolve(data, derived=name, unchecked=why + (f" (at {at:#08x})" if at else ""))

    def _fault(self, inference: Inference, name: str, starts: Sequence[int]) -> str | None:
        rom, game = self._rom, attrs.evolve(self.known, records=inference.found.records)
        found = walk(rom.program, game, (Root(at, name) for at in starts))
        return fault_in(rom.survey, inference.found, found, rom.hints.not_pointers)

    def _why_not(
        self, ask: _Question, starts: Sequence[int], layout: DataLayout
    ) -> tuple[str, int | None]:
        """With the instruction to blame. The reason is empty if the format can be used."""
        # Equal formats share a name, and so their losses. Alone, it has only its own.
        alone = Inference(executor_of(self._rom))
        if (answer := ask(alone)).format:
            why = answer.fault or self._fault(alone, answer.format, starts) or ""
            losses = [loss for loss in alone.found.losses if loss.at and loss.why in why]
            blamed = (loss for loss in losses if f"{loss.at:#08x}" in why or loss.why == why)
            return next(((loss.why, loss.at) for loss in blamed), (why, None))
        if at := layout.lost or layout.passed:
            return "its address cannot be followed", at
        if layout.reads:
            return "no format follows from how its reader gets the address", layout.reads[0].at
        return answer.fault or "", None
