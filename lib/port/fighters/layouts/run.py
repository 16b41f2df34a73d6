"""Describe the formats of a game's data, of one fighter's, or of that at an address."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

import attrs

from port.analysis.cfg import graph_of
from port.analysis.layouts.formats.comparison import disagreements
from port.analysis.layouts.formats.field_places import Readers, field_places, items_in
from port.analysis.layouts.formats.inference import Answer
from port.analysis.layouts.formats.simplify import reached
from port.analysis.layouts.symbolic.events import FieldUse
from port.analysis.record_walk import RecordSpan, Root, walk
from port.analysis.record_walk.tables import check_id
from port.analysis.rom import Rom
from port.core.address import hex_address
from port.core.errors import ArgumentError
from port.core.ranges import merged, total
from port.core.result import Coverage, Finding, Gap, Listing, Result, conclude
from port.core.words import counted, some
from port.fighters.discovery.format_names import FormatNames
from port.fighters.discovery.run import GIVE_THE_FIELD
from port.fighters.layouts.model import (
    FieldLayout,
    FormatSummary,
    GameLayouts,
    Proof,
    RecordValues,
)
from port.fighters.layouts.sources import Data, Sources, tables_of
from port.fighters.lookup import who
from port.games.formats import borrowed_names
from port.games.records import FIELD_SIZES, Condition, Field, Game, IdTable
from port.m68k.text import text

_SETTINGS = (
    "count",
    "count_add",
    "stride",
    "most",
    "signed",
    "origin",
    "skip",
    "skip_scale",
    "mask",
)
_ITEMS = 8  # of a list, among a record's values
_NO_MEANING = ("read", "stored")


def describe_layouts(
    rom: Rom, id: int | None = None, table: str | None = None, at: int | None = None
) -> Result[GameLayouts]:
    if at is not None and not rom.program.holds(at):
        raise ArgumentError(
            f"{hex_address(at)} is not in the program", f"It spans {rom.program.range}."
        )
    sources = Sources(rom, id)
    if id is not None:
        check_id(sources.known, id)
    chosen = [sources.of_table(each) for each in _tables(sources.known, table)]
    if table is None:
        chosen += sources.hinted() if id is None else sources.named_by_code()
    shown: Sequence[RecordSpan] = ()
    if at is not None:
        chosen, shown = _holding(rom, sources, chosen, at)
    report = _Report(rom, sources, chosen)
    formats, fields, proofs = report.formats()
    record = GameLayouts(
        tuple(
            attrs.evolve(d.source, format=d.source.format and report.names.of(d.source.format))
            for d in chosen
        ),
        formats,
        sources.known.bank_table,
        Listing.of(fields),
        Listing.of(proofs),
        Listing.of(report.values(shown)),
    )
    about = [
        *([] if at is None else [f"at {hex_address(at)}"]),
        *([f"of table {table}"] if table else []),
        *([] if id is None else [f"of {who(sources.known, id)}"]),
    ]
    scope = " ".join(["the record formats", *about, f"in {rom.image.name}"])
    gaps = _gaps([data.whole or data for data in chosen], is_whole_game=not about)
    return conclude(record, report.findings(), Coverage(scope, (), tuple(gaps)), rom.inputs)


def _tables(game: Game, name: str | None) -> list[IdTable]:
    tables = tables_of(game)
    if name is None:
        return tables
    if chosen := [table for table in tables if table.name == name]:
        return chosen
    known = some([table.name for table in tables], 20) or "none is known"
    raise ArgumentError(f"no table of records is named {name!r}", f"The tables: {known}.")


def _holding(
    rom: Rom, sources: Sources, every: list[Data], at: int
) -> tuple[list[Data], Sequence[RecordSpan]]:
    """The data that has the address, and its records from there on."""
    if tables := [data for data in every if data.source.table and data.source.address == at]:
        return tables, ()
    borrows = borrowed_names(sources.game.records)
    for data in sorted(every, key=lambda data: data.source.address != at):
        if holders := [r for r in sources.walk(data).records if r.start <= at < r.end]:
            span = max(holders, key=lambda record: record.start)
            name = span.format or ""
            starts = items_in(span, sources.game.records[name])
            start = starts[(at - span.start) // starts.step]
            if borrows[name]:  # it cannot be walked without the records that lead to it
                return [data], [span._replace(start=start, end=start + starts.step)]
            part = Data(data.source, (Root(start, name, span.view),), whole=data)
            return [part], sources.walk(part).records
    data = sources.at(at)
    if data.source.why_not == Answer().fault:
        why = "no known record holds it, and no reader of this very address was found"
        is_code = rom.survey.code[at - rom.program.base]
        data = Data(attrs.evolve(data.source, why_not="it is code" if is_code else why))
    return [data], sources.walk(data).records


def _gaps(chosen: Sequence[Data], is_whole_game: bool) -> Iterator[Gap]:
    if not chosen:
        yield Gap(
            "the fighters' data", f"No id table that leads to data is known. {GIVE_THE_FIELD}"
        )
    elif is_whole_game:
        yield Gap("data that only a fighter's code names", "Give a fighter.", needed=False)
    for data in (data for data in chosen if data.unchecked):
        what = f"whether the code reads {_place(data)} as declared"
        yield Gap(what, data.unchecked or "", needed=False)


def _place(data: Data) -> str:
    return data.source.table or hex_address(data.source.address)


class _Report:
    def __init__(self, rom: Rom, sources: Sources, chosen: Sequence[Data]) -> None:
        self._rom, self._chosen, self._game = rom, chosen, sources.game
        self._wholes = [data.whole or data for data in chosen]
        self._inferred = inferred = sources.inference.found
        self.names = FormatNames(sources.known, inferred)
        self._roots = [Root(r.address, r.format, r.view) for data in chosen for r in data.roots]
        self._walk = walk(rom.program, self._game, self._roots)
        declared = [root for root in self._roots if root.format not in inferred.records]
        self._places = field_places(rom.program, self._game, declared)
        derived = [Root(r.address, d.derived) for d in self._wholes if d.derived for r in d.roots]
        self._readers = Readers(rom.program, self._game, derived, inferred.uses)

    def formats(self) -> tuple[tuple[FormatSummary, ...], list[FieldLayout], list[Proof]]:
        records, counts = self._game.records, Counter[str | None]()
        spans, ways = defaultdict(list), defaultdict[str, list[str]](list)
        for span in self._walk.records:
            spans[span.format].append(span)
        for name, own in spans.items():
            counts[name] = len({at for s in own for at in items_in(s, records[name or ""])})
        firsts = [root.format for root in self._roots]
        order = dict.fromkeys(name for first in firsts for name in reached(records, [first]))
        for data in self._chosen:
            ways[data.source.format or ""].append(_place(data))
        fields: list[FieldLayout] = []
        proofs: list[Proof] = []
        for name in order:
            for field, shown in self._fields(name):
                own_proofs = self._proofs(name, field, shown.name)
                fields.append(_layout(self.names.of(name), shown, own_proofs))
                proofs += own_proofs
                if field.to and field.to != name:
                    ways[field.to].append(f"{self.names.of(name)}.{shown.name}")
        summaries = (
            FormatSummary(
                self.names.of(name),
                "inferred" if (is_inferred := name in self._inferred.records) else "declared",
                records[name].size,
                counts[name],
                total(merged(span.range for span in spans[name])),
                tuple(ways[name]),
                (self.names.record(name) if is_inferred else records[name]).sprite,
                records[name].palettes,
                name if is_inferred else None,
            )
            for name in order
        )
        return tuple(summaries), fields, proofs

    def _fields(self, name: str) -> list[tuple[Field, Field]]:
        """Each as it is walked, and as it is shown. One with no name stands for a bare format."""
        record = self._game.records[name]
        if not record.fields and record.size > 1:
            words = Field("", 0, "u16", count=record.size // 2)
            return [(words, words)]
        is_inferred = name in self._inferred.records
        pairs = self.names.fields(name) if is_inferred else [(f, f) for f in record.fields]
        return sorted(pairs, key=lambda pair: pair[0].at)

    def _proofs(self, name: str, field: Field, shown: str) -> list[Proof]:
        found: list[tuple[str, int, int | None]] = [
            (use.meaning, use.at, use.table) for use in self._uses(name, field)
        ]
        if field.type == "unknown":
            found = [
                (s.why, s.at, None) for s in self._inferred.losses if s.format == name and s.at
            ]
        ordered = sorted(set(found), key=lambda each: (each[0] != "read", each[1], str(each)))
        format = self.names.of(name)
        return [Proof(format, shown, how, at, self._spell(at), to) for how, at, to in ordered]

    def _uses(self, name: str, field: Field) -> Iterable[FieldUse]:
        fields = self._game.records[name].fields
        if field.type == "inline":  # what decides where it is, and how long
            keys = {field.count, field.skip, *(test.field for test, _ in _conditions(field))}
            deciding = (other for other in fields if other.name in keys and other.type != "inline")
            uses = (use for other in deciding for use in self._uses(name, other))
            return [
                use._replace(meaning="read") for use in uses if use.meaning in ("read", "tested")
            ]
        if name not in self._inferred.records:
            return self._readers.of(self._places.get((name, field.name), set()))
        place = name, field.at, FIELD_SIZES.get(field.type)
        return [
            use
            for use in self._inferred.uses
            if (use.format, use.offset, use.size) == place or (use.format == name and not fields)
        ]

    def _spell(self, at: int) -> str:
        graph = graph_of(self._rom.survey)
        return text(graph.at(at)) if at in graph.starts else ""

    def findings(self) -> Iterator[Finding]:
        survey, game, found = self._rom.survey, self._game, dict[str, Finding]()
        for data in self._wholes:
            if data.derived and not data.unchecked:
                for each in disagreements(survey, game, self._inferred, data.roots, data.derived):
                    found.setdefault(each.place, each)
        yield from found.values()
        stops = defaultdict[tuple[str, str], list[int]](list)
        for stop in self._walk.stops:
            stops[self.names.of(stop.format or ""), stop.reason].append(stop.at)
        chosen = {(root.address, root.format) for root in self._roots}
        for at, name in ((hint.address, hint.format) for hint in self._rom.hints.formats):
            if (at, name) in chosen and (reason := self._misplaced(at, name)):
                stops[self.names.of(name), reason].append(at)
        for (name, reason), places in stops.items():
            first = hex_address(places[0])
            message = f"{counted(len(places), 'record')} cannot be read ({reason}), from {first}."
            remedy = "Correct the format, or the table or hint that leads there."
            yield Finding("format_stops", "review", name, message, remedy, tuple(places))

    def _misplaced(self, at: int, name: str) -> str | None:
        """Why no record of this format can be at the address that a hint gives."""
        record, survey = self._game.records[name], self._rom.survey
        if survey.code[at - survey.program.base]:
            return "it is code"
        sizes = ((f.at, FIELD_SIZES.get(f.type, 1)) for f in record.fields)
        words = [offset for offset, size in sizes if size > 1] + [0] * record.palettes
        return "its words are at odd addresses" if any((at + n) % 2 for n in words) else None

    def values(self, spans: Sequence[RecordSpan]) -> Iterator[RecordValues]:
        program = self._rom.program
        places = field_places(program, self._game, self._roots) if spans else {}
        targets = {link.operand: link.target for link in self._walk.links}
        fields = {name: self._fields(name) for name in {span.format or "" for span in spans}}
        for span in spans:
            name = span.format or ""
            starts = items_in(span, self._game.records[name])
            for start in starts:
                said = []
                for field, shown in fields[name]:
                    size, own = FIELD_SIZES.get(field.type, 1), places.get((name, field.name), ())
                    row = range(start + field.at, start + starts.step, field.stride or size)
                    items = [at for at in (row[:1] if field.count == 1 else row) if at in own]
                    words = [
                        hex_address(targets[at])
                        if field.type in ("pointer", "offset")
                        else f"{program.number(at, size, span.view):#0{2 + 2 * size}x}"
                        for at in items[:_ITEMS]
                    ]
                    if words:
                        listed = ",".join([*words, *["..."][: len(items) > _ITEMS]])
                        said.append(f"{shown.name}={listed}" if shown.name else listed)
                yield RecordValues(start, self.names.of(name), starts.step, " ".join(said))


def _layout(format: str, field: Field, proofs: Sequence[Proof]) -> FieldLayout:
    plain = Field(field.name, field.at, field.type)
    settings = (
        f"{key}={value:#x}" if key == "mask" else f"{key}={str(value).replace('True', 'true')}"
        for key in _SETTINGS
        if (value := getattr(field, key)) != getattr(plain, key)
    )
    meanings = (
        proof.meaning + (f" {hex_address(proof.table)}" if proof.table else "")
        for proof in proofs
        if proof.meaning not in _NO_MEANING
    )
    return FieldLayout(
        format,
        field.name,
        field.at,
        field.type,
        FIELD_SIZES.get(field.type, 0),
        field.to,
        " ".join(settings),
        " and ".join(_spell_condition(*each) for each in _conditions(field)),
        tuple(dict.fromkeys(meanings)),
        tuple(dict.fromkeys(proof.address for proof in proofs)),
    )


def _conditions(field: Field) -> list[tuple[Condition, bool]]:
    """Each with whether the field is there when its values do not match."""
    tests = [(test, test.negated) for test in (field.when, *field.given) if test]
    return [*tests, (field.unless, not field.unless.negated)] if field.unless else tests


def _spell_condition(test: Condition, negated: bool) -> str:
    masked = test.field if test.mask == 0xFFFFFFFF else f"{test.field}&{test.mask:#x}"
    values = [] if any(test.equals in span for span in test.ranges) else [f"{test.equals:#x}"]
    values += (f"{r.start:#x}" + (f"..{r.end - 1:#x}" if r.size > 1 else "") for r in test.ranges)
    return f"{masked}{'!=' if negated else '=='}{'|'.join(values)}"
