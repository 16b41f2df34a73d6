"""Pairs the declared record formats with the instructions that read such records."""

from collections import defaultdict
from collections.abc import Iterator

from port.analysis.layouts.may_read.flow import Layouts
from port.analysis.layouts.may_read.model import DataLayout, FlowEntry, Read, Source
from port.games.records import CODE, Field, Game


class Declared:
    def __init__(self, layouts: Layouts, game: Game) -> None:
        self._layouts, self._game = layouts, game
        self.readers: dict[str, list[DataLayout]] = defaultdict(list)
        self.unformatted: dict[str, Source] = {}  # by format: what its fields with no `to` lead to
        todo = [
            (
                layouts.naming(table.address)
                if table.kind == "record"
                else layouts.rows(table.address, table.stride),
                table.record,
            )
            for table in game.tables
            if table.record and table.record not in game.inferred
        ]
        for source, name in todo:
            if (layout := layouts.of(source)) in self.readers[name]:
                continue
            self.readers[name].append(layout)
            for holder, at, field in self._links(name):
                onward = _onward(layout, at, field)
                if field.to is None:
                    self.unformatted[holder] = self.unformatted.get(holder, frozenset()) | onward
                elif field.to != CODE and onward:
                    todo.append((onward, field.to))

    def format_of(self, layout: DataLayout) -> str | None:
        """The one format with links or sprites that the same instructions read."""
        reads = {(read.at, read.offset) for read in layout.reads}
        found = [
            name
            for name, known in self.readers.items()
            if 2 * len(reads & {(r.at, r.offset) for each in known for r in each.reads})
            > len(reads)
            if name in self._game.records and name not in self._game.inferred
            if self._leads_on(name)
        ]
        return found[0] if len(found) == 1 else None

    def omitted_pointers(self, name: str) -> list[tuple[DataLayout, Read]]:
        """Where the code reads an address, and the format declares none."""
        declared = [at for _, at, field in self._links(name) if field.type == "pointer"]
        return [
            (layout, read)
            for layout in self.readers.get(name, ())
            for read in layout.reads
            if read.size == 2
            or (read.size == 4 and not any(_falls_on(read, at) for at in declared))
            if self._layouts.value(read).meaning == "address"
        ]

    def _leads_on(self, name: str) -> bool:
        drawn = any(self._game.records[each].sprite for each, _ in self._inline(name))
        return drawn or any(self._links(name))

    def _inline(self, name: str) -> list[tuple[str, int]]:
        """This format and those that lie inside it, each with its first offset."""
        found = [(name, 0)]
        for each, start in found:
            for field in self._game.records[each].fields:
                if field.type == "inline" and field.to and field.to not in dict(found):
                    found.append((field.to, start + field.at))
        return found

    def _links(self, name: str) -> Iterator[tuple[str, int, Field]]:
        for each, start in self._inline(name):
            for field in self._game.records[each].fields:
                if field.type in ("pointer", "offset"):
                    yield each, start + field.at, field


def _onward(layout: DataLayout, at: int, field: Field) -> Source:
    if field.type == "pointer":
        return frozenset(FlowEntry(r.value) for r in layout.reads if (r.offset, r.size) == (at, 4))
    return frozenset(entry for o in layout.offsets if o.read.offset == at for entry in o.target)


def _falls_on(read: Read, at: int) -> bool:
    return not (at - read.offset) % read.stride if read.stride else at == read.offset
