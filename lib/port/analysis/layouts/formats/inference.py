"""Infer record formats, on demand, from the code that reads the data at an address."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import attrs

from port.analysis.dataflow.analyses import Analyses
from port.analysis.layouts.accesses import namings_in, namings_of
from port.analysis.layouts.formats.derive import Derivation, Derived
from port.analysis.layouts.formats.readers import Reader, ReaderEvents, Readers
from port.analysis.layouts.formats.simplify import (
    equal_formats,
    fault_of,
    reached,
    renamed,
    simplified,
)
from port.analysis.layouts.symbolic.environment import Environment
from port.analysis.layouts.symbolic.events import (
    Drawn,
    Escape,
    Event,
    FieldUse,
    Link,
    Next,
    SpriteStore,
    Used,
)
from port.analysis.layouts.symbolic.executor import Executor
from port.analysis.layouts.symbolic.paths import Paths, Start, TooMuchWork
from port.analysis.layouts.symbolic.ports import find_ports
from port.analysis.layouts.symbolic.states import naming
from port.analysis.layouts.symbolic.values import Pointer, Row
from port.core.address import Address
from port.core.ranges import Range
from port.games.records import IdTable, RecordFormat

_WORK = 20_000  # states, for one question
_WORK_IN_PASSING = 4_000, 40_000  # for one address that may have no format, and for all such
_MOST_FORMATS = 400  # that one address leads to


@attrs.frozen
class Loss:
    """Why some or all records of a format are not known whole."""

    format: str
    at: Address  # the instruction; 0 if no one instruction is the cause
    why: str


@attrs.frozen
class Inferred:
    """Formats, with the instructions that prove them."""

    records: Mapping[str, RecordFormat] = attrs.field(factory=dict)
    uses: tuple[FieldUse, ...] = ()
    losses: tuple[Loss, ...] = ()
    # By format: the registers in which a routine that it names is handed the record's address.
    handed: Mapping[str, int] = attrs.field(factory=dict)
    stores: Mapping[str, tuple[SpriteStore, ...]] = attrs.field(factory=dict)  # by format

    def only(self, names: Iterable[str]) -> "Inferred":
        """These formats, and all that they lead to."""
        kept = reached(self.records, names)
        return Inferred(
            {name: self.records[name] for name in kept},
            tuple(use for use in self.uses if use.format in kept),
            tuple(loss for loss in self.losses if loss.format in kept),
            {name: each for name, each in self.handed.items() if name in kept},
            {name: each for name, each in self.stores.items() if name in kept},
        )


@attrs.frozen
class Answer:
    format: str | None = None
    fault: str | None = "no reader of its data was found"  # why the format is of no use


def new_executor(analyses: Analyses, structs: Sequence[int]) -> Executor:
    """What it has run is kept, so make one for each program."""
    env = Environment(analyses, structs)
    return Executor(env, find_ports(env))


class Inference:
    """The same questions in the same order give the same names. Equal formats have one."""

    def __init__(
        self, executor: Executor, known: Inferred | None = None, taken: Iterable[str] = ()
    ) -> None:
        """`taken` are the names of declared formats."""
        self._taken = tuple(taken)
        self._env, self._paths = executor.env, Paths(executor)
        self._events = ReaderEvents(self._paths)
        self._derived: dict[str, Derived] = {}
        self._names: dict[Readers | RecordFormat, str] = {}
        self._heads = 0
        self.found = known or Inferred()

    def at(self, address: int) -> Answer:
        """The format of the data that instructions name by this address."""
        return self._answer(lambda: frozenset(Reader(start) for start, _ in self._namings(address)))

    def useful_at(self, address: int, named_at: Iterable[int]) -> str | None:
        """The same for these instructions, if it has no fault. Most data is quickly ruled out."""
        starts = [Start(naming(at, address)) for at in sorted(named_at)]

        def readers() -> Readers:
            events = [each for start in starts for each in self._paths.events(start)]
            leads_on = any(isinstance(event, Link | Next | Drawn) for _, event in events)
            is_lost = any(isinstance(e, Escape) and e.how == "lost" and not g for g, e in events)
            return frozenset(map(Reader, starts if leads_on and not is_lost else ()))

        one, every = _WORK_IN_PASSING
        return self._answer(readers, min(one, every - self._paths.work), only_useful=True).format

    def of_rows(self, table: IdTable, named_at: Iterable[int] = ()) -> Answer:
        """The format of what its rows lead to. `named_at` hold its address, or one near it."""
        namings = self._namings(table.address, named_at)

        def readers() -> Readers:
            found = set[Reader]()
            for offset, event in self._row_events(namings):
                if isinstance(event, Escape) and event.how == "lost":
                    return frozenset()
                if isinstance(event, Used) and event.cell[:2] == (offset, table.row_size):
                    if event.meaning == "copied":
                        return frozenset()
                elif isinstance(event, Link) and event.lead.cell.offset == offset:
                    origin = Pointer(offset) if table.kind == "data_offset" else None
                    if event.lead.origin != origin or event.lead.scale != 1:
                        return frozenset()
                    found.add(Reader(Start(event.state)))
            return frozenset(found)

        return self._answer(readers)

    def row_uses(self, table: IdTable, named_at: Iterable[int] = ()) -> list[Used]:
        """Where the values in its rows go."""
        self._paths.limit = self._paths.work + _WORK
        try:
            events = self._row_events(self._namings(table.address, named_at))
            uses = (e for offset, e in events if isinstance(e, Used) and e.cell.offset == offset)
            firsts = (first for first in uses if first.cell.row != Row())
            return [use for first in firsts for use in self._events.meanings.of(first)]
        except TooMuchWork:
            return []

    def _row_events(self, namings: list[tuple[Start, int]]) -> list[tuple[int, Event]]:
        return [(offset, e) for start, offset in namings for _, e in self._paths.events(start)]

    def _namings(self, address: int, named_at: Iterable[int] = ()) -> list[tuple[Start, int]]:
        """Each with how far the address lies beyond the one that it names."""
        graph = self._env.graph
        found = [*namings_of(self._env.analyses, Range(address, address + 1))]
        found += (
            each for at in named_at if at in graph.starts for each in namings_in(graph.at(at))
        )
        named = sorted({(each.start.at, each.address) for each in found})
        return [
            (Start(naming(at, base)), address - base)
            for at, base in named
            if graph.program.holds(base)
        ]

    def _answer(
        self, readers: Callable[[], Readers], work: int = _WORK, only_useful: bool = False
    ) -> Answer:
        self._paths.limit = self._paths.work + work
        try:
            while True:
                # A loop that is found late changes where earlier records end.
                if self._heads != len(self._paths.heads):
                    self._heads, self._derived, self._names = len(self._paths.heads), {}, {}
                if not (first := readers()):
                    return Answer()
                root = self._derive(first)
                if self._heads == len(self._paths.heads):
                    return self._register(root, only_useful)
        except TooMuchWork:
            self._derived, self._names = {}, {}
            return Answer(None, "its readers are too many to follow")

    def _derive(self, first: Readers) -> str:
        todo: list[Readers | RecordFormat] = []

        def name(key: Readers | RecordFormat) -> str:
            if key not in self._names:
                self._names[key] = f" {len(self._names)}"
                todo.append(key)
            return self._names[key]

        root = name(first)
        for key in todo:
            if len(todo) > _MOST_FORMATS:
                raise TooMuchWork
            is_given = isinstance(key, RecordFormat)
            found = Derived(key) if is_given else Derivation(self._events, key, name).derived()  # type: ignore[arg-type]
            self._derived[self._names[key]] = found
        return root

    def _register(self, root: str, only_useful: bool) -> Answer:
        """Add the formats that `root` leads to, each under the name of an equal one if there is."""
        needed = reached({name: each.record for name, each in self._derived.items()}, [root])
        new, old = simplified({name: self._derived[name] for name in needed}), self.found
        if (fault := fault_of(root, new)) and only_useful:
            return Answer(None, fault)
        records = {**old.records, **{name: each.record for name, each in new.items()}}
        same = equal_formats(records, old.records)
        names = {name: name for name in old.records}
        for name in new:
            if same[name] not in names:
                names[same[name]] = _free_name(new[name], [*names.values(), *self._taken])
            names[name] = names[same[name]]
        handed, stores = dict(old.handed), dict(old.stores)
        for name, each in new.items():
            if each.stores:
                stores[names[name]] = tuple(sorted(each.stores.union(stores.get(names[name], ()))))
            if each.handed:
                handed[names[name]] = handed.get(names[name], 0) | each.handed
        uses = (use._replace(format=names[name]) for name in new for use in new[name].uses)
        losses = (
            Loss(names[name], max(at, 0), why)
            for name in new
            for at, why in sorted(new[name].losses)
        )
        self.found = Inferred(
            {names[name]: renamed(record, names) for name, record in records.items()},
            tuple(sorted({*old.uses, *uses}, key=repr)),
            tuple(dict.fromkeys([*old.losses, *losses])),
            handed,
            stores,
        )
        return Answer(names[root], fault)


def _free_name(derived: Derived, taken: Iterable[str]) -> str:
    """By what it is, and by the first instruction that reads it."""
    record, types = derived.record, {field.type for field in derived.record.fields}
    kind = "sprite" if record.sprite else "palettes" if record.palettes else "record"
    if not record.size and types - {"unknown"}:
        kind = "list"
    first = min((use.at for use in derived.uses if use.meaning == "read"), default=None)
    stem, used = kind if first is None else f"{kind}_{first:06x}", set(taken)
    numbered = (f"{stem}_{n}" for n in range(2, len(used) + 3))
    return next(name for name in (stem, *numbered) if name not in used)
