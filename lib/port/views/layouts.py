"""Print record formats: what leads to each, its fields, and some records."""

from collections import defaultdict

import attrs

from port.core.address import hex_address
from port.core.words import counted, some
from port.fighters.layouts.model import DataSource, FieldLayout, FormatSummary, GameLayouts
from port.views.screen import Screen

_ROWS = 16
_NAMED = 3  # meanings of a field, and ways to a format


def show_layouts(screen: Screen, layouts: GameLayouts) -> None:
    if records := layouts.records:
        screen.heading("Records")
        width = max(len(record.format) for record in records[:_ROWS])
        for record in records[:_ROWS]:
            screen.line(
                f"  {hex_address(record.address)}  {record.format:{width}}  {record.values}"
            )
        if len(records) > _ROWS:
            screen.line(f"  ... {len(records):,} in all: {screen.how_to_list.format('records')}")
    fields = defaultdict(list)
    for field in layouts.fields:
        fields[field.format].append(field)
    used = {format.name for format in layouts.formats if format.records}
    used |= {f.format for f in layouts.fields if f.to in used}  # one with no bytes of its own
    for format in (format for format in layouts.formats if format.name in used):
        _show_format(screen, format, fields[format.name])
    if idle := [format.name for format in layouts.formats if format.name not in used]:
        screen.heading(f"Formats of no record here ({screen.how_to_list.format('fields')})")
        screen.say(", ".join(idle), indent=2)
    if layouts.bank_table and any(format.sprite for format in layouts.formats):
        screen.heading(f"Bank table: {layouts.bank_table}")
    if lacking := [source for source in layouts.sources if source.why_not]:
        screen.heading("Data that a port judges without a format")
        _show_lacking(screen, lacking)
    if layouts.proofs:
        screen.line()
        screen.say(
            (f"Every instruction, with its text: {screen.how_to_list.format('proofs')}", "dim")
        )


def _show_format(screen: Screen, format: FormatSummary, fields: list[FieldLayout]) -> None:
    evidence = f"inferred as {format.inferred_as}" if format.inferred_as else format.evidence
    amount = f"{counted(format.records, 'record')} in {counted(format.bytes_, 'byte')}"
    extent = f"size {format.size:#x}, {amount}" if format.records else "no bytes of its own"
    screen.heading(f"{format.name} ({evidence}): {extent}")
    said = [f"from {some(format.reached_from, _NAMED)}"] if format.reached_from else []
    if sprite := format.sprite:
        bank = "the fighter's bank" if sprite.bank is None else f"bank {sprite.bank}"
        said.append(f"a sprite with bias {sprite.bias:#x}, in {bank}")
    if said := said + ["palettes"] * format.palettes:
        screen.say("; ".join(said), indent=2)
    # A field that later records borrow is declared again under another name.
    names = defaultdict(list)
    for field in fields:
        names[attrs.evolve(field, name="")].append(field.name)
    if names:
        screen.table([_field(field, ", ".join(own)) for field, own in names.items()])


def _field(field: FieldLayout, name: str) -> dict[str, str]:
    kind = (field.type, field.to and f"-> {field.to}", field.settings)
    more = f" +{len(field.instructions) - 1}" if len(field.instructions) > 1 else ""
    return {
        "at": f"{field.at:#04x}",
        "name": name,
        "type": " ".join(filter(None, kind)),
        "given": field.given,
        "meaning": some(field.meanings, _NAMED),
        "proof": "".join(map(hex_address, field.instructions[:1])) + more,
    }


def _show_lacking(screen: Screen, sources: list[DataSource]) -> None:
    alike = defaultdict(list)
    for source in sources:
        alike[source.why_not, source.lost_at].append(source.table or hex_address(source.address))
    rows = [
        {"data": some(names, 2), "why": why, "instruction": at and hex_address(at)}
        for (why, at), names in alike.items()
    ]
    screen.table(rows[:_ROWS])
    if len(rows) > _ROWS:
        screen.line(f"  ... {len(sources):,} in all: {screen.how_to_list.format('sources')}")
