"""The faults in a game's description that its types do not show."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from port.core.address import BUS_MASK
from port.games.formats import borrowed_names, is_number, names_used
from port.games.records import (
    CODE,
    FIELD_SIZES,
    LINK_SIZES,
    TO_FIRST_TARGET,
    Field,
    Game,
    IdTable,
    Published,
    RecordFormat,
)

MAX_ROWS = 0x10000


def game_faults(game: Game) -> list[str]:
    """Each fault as `path: cause`."""
    faults = list(_general(game))
    for table in game.tables:
        faults += (f"tables.{table.name}: {fault}" for fault in table_faults(game, table))
    for name, record in game.records.items():
        faults += (f"records.{name}: {fault}" for fault in _record(record))
        for field in record.fields:
            faults += (f"records.{name}.{field.name}: {fault}" for fault in _field(game, field))
    if game.published:
        faults += (f"published.{fault}" for fault in _published(game, game.published))
    return faults + list(_borrowing(game))


def _repeated(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def _general(game: Game) -> Iterator[str]:
    if not re.fullmatch(r"[\w.-]+", game.name):
        yield f"name: {game.name!r} may hold only letters, digits, '_', '.' and '-'"
    for revision, digest in game.revisions.items():
        if not re.fullmatch(r"[0-9a-f]{64}", digest):
            yield f"revisions.{revision}: not a SHA-256 in 64 lower-case hex digits"
    for digest in _repeated(game.revisions.values()):
        yield f"revisions: {digest} is listed twice"
    if game.id_step < 1:
        yield "id_step: must be at least 1"
    for id in sorted({*game.fighters, *game.newcomers}):
        if id % max(game.id_step, 1):
            yield f"fighters.{id:#04x}: not a multiple of id_step, {game.id_step}"
        if id >= MAX_ROWS:
            yield f"fighters.{id:#04x}: an id has at most 16 bits"
    for name in _repeated(table.name for table in game.tables):
        yield f"tables.{name}: declared twice"
    if game.inferred:
        yield "inferred: only the kernel fills this in"
    if CODE in game.records:
        yield f"records.{CODE}: this name is reserved for pointers to instructions"
    for label, address in game.labels.items():
        if address > BUS_MASK + 1:
            yield f"labels.{label}: beyond the 24-bit bus"
    if game.bank_table is not None:
        bank = next((table for table in game.tables if table.name == game.bank_table), None)
        if bank is None:
            yield f"bank_table: no table is named {game.bank_table!r}"
        elif bank.kind != "value" or bank.row_size > 2:
            yield "bank_table: its rows must be values of one or two bytes"


def table_faults(game: Game, table: IdTable) -> Iterator[str]:
    if not table.name.strip():
        yield "needs a name"
    if table.kind in LINK_SIZES:
        if table.size is not None:
            yield f"size is fixed for a {table.kind}"
        if table.address % 2 or table.stride % 2:
            yield "address and stride must be even: the 68000 cannot read a word at an odd address"
    elif table.size is not None and table.size < 1:
        yield "size must be at least 1"
    if table.stride < max(table.row_size, 1):
        yield f"stride {table.stride} is less than a row's {max(table.row_size, 1)} bytes"
    if table.count is not None and not 1 <= table.count <= MAX_ROWS:
        yield f"count must be from 1 to {MAX_ROWS}"
    elif table.address + table.stride * (table.count or 1) > BUS_MASK + 1:
        yield "reaches beyond the 24-bit bus"
    if table.reader is not None and (table.reader % 2 or table.reader > BUS_MASK):
        yield "reader must be an even 24-bit address"
    if table.record is None:
        return
    if table.kind not in ("data_pointer", "data_offset", "record"):
        yield f"a {table.kind} row has no record format"
    elif table.record not in game.records:
        yield f"no record format is named {table.record!r}"
    elif table.kind == "record" and game.records[table.record].size > table.stride:
        yield f"stride {table.stride} is less than the size of {table.record!r}"


def _published(game: Game, published: Published) -> Iterator[str]:
    cited = [(f"facts.{fact.about}", fact.sources) for fact in published.facts]
    cited += ((f"tables.{table.name}", table.sources) for table in published.tables)
    for place, sources in cited:
        if not sources:
            yield f"{place}: names no source"
        yield from (f"{place}: no source is {s!r}" for s in sources if s not in published.sources)
    for fact in published.facts:
        if fact.labels and not fact.sets:
            yield f"facts.{fact.about}: labels need the `sets` that they hold for"
    for name in _repeated(f"{table.name} of {table.set}" for table in published.tables):
        yield f"tables.{name}: declared twice"
    for t in published.tables:
        if not published.chosen and any(t.name == table.name for table in game.tables):
            yield f"tables.{t.name}: also declared for every revision"
        if t.stride is not None and t.kind is not None and t.kind != "pointer":
            whole = IdTable(
                t.name, t.address, t.stride, t.kind, "data", t.count, t.record, t.reader
            )
            if not published.chosen:  # once loaded, measured values stand among them
                yield from (f"tables.{t.name}: {fault}" for fault in table_faults(game, whole))
        if t.banks and (t.kind != "value" or t.stride not in (1, 2)):
            yield f"tables.{t.name}: a bank table's rows must be values of one or two bytes"


def _record(record: RecordFormat) -> Iterator[str]:
    for name in _repeated(field.name for field in record.fields):
        yield f"two fields are named {name!r}"
    if record.sprite and not 0 <= (record.sprite.bank or 0) <= 7:
        yield "sprite.bank must be from 0 to 7"
    if record.palettes and (record.fields or not record.size or record.size % 0x20):
        yield "palettes take no fields, and a size that is a multiple of 0x20"
    own = {field.name for field in record.fields if is_number(field)}
    if record.sprite and {record.sprite.x, record.sprite.y} - own not in (set(), {None}):
        yield "sprite.x and sprite.y must name numbers of this record"
    unread = {field.name for field in record.fields}
    for field in record.fields:
        for name in unread.intersection(names_used(field)):
            yield f"{field.name!r} uses {name!r}, which must come before it"
        unread.discard(field.name)


def _field(game: Game, field: Field) -> Iterator[str]:
    links = field.type in ("pointer", "offset")
    size = FIELD_SIZES.get(field.type, 1)
    if field.type == "inline" and field.to in (None, CODE):
        yield "an inline field needs a record format in `to`"
    elif field.to is not None and not links and field.type != "inline":
        yield f"a {field.type} leads nowhere, so it takes no `to`"
    elif field.to not in (None, CODE, *game.records):
        yield f"no record format is named {field.to!r}"
    elif field.type == "inline" and field.count != 1:
        size = game.records[field.to or ""].size
        if not size and field.stride is None:
            yield f"{field.to!r} has size 0, so a list of them needs a stride"
    if field.stride is not None and field.stride < max(size, 1):
        yield f"stride {field.stride} is less than an item's {max(size, 1)} bytes"
    if field.type not in ("u8", "inline", "unknown") and (field.at % 2 or (field.stride or 0) % 2):
        yield f"a {field.type} needs an even `at` and stride"
    if isinstance(field.count, int) and field.count + field.count_add < 0:
        yield "count is negative"
    if field.count == TO_FIRST_TARGET and (not links or field.count_add):
        yield f"{TO_FIRST_TARGET} is for pointers and offsets, and takes no count_add"
    if field.signed and field.type != "offset" and not field.skip:
        yield "only an offset can be signed"
    if field.origin and field.type != "offset":
        yield "only an offset has an origin"
    if field.most is not None and (field.count != TO_FIRST_TARGET or field.most < 1):
        yield f"most is for a {TO_FIRST_TARGET} list, and must be at least 1"
    if field.mask is not None and not (field.skip or isinstance(field.count, str)):
        yield "a mask is for the field that `count` or `skip` names"
    if field.skip and field.type != "inline":
        yield "only an inline field can skip"
    for condition in (field.when, field.unless, *field.given):
        if condition and condition.equals & ~condition.mask:
            yield f"the condition on {condition.field!r} has bits in `equals` outside its mask"


def _borrowing(game: Game) -> Iterator[str]:
    """A field that a record borrows must exist on every way to that record."""
    needs = borrowed_names(game.records)
    numbers = {f.name for record in game.records.values() for f in record.fields if is_number(f)}
    for name, record in game.records.items():
        used = [used for field in record.fields for used in names_used(field)]
        if sprite := record.sprite:
            used += [sprite.tile, sprite.attributes or sprite.tile]
        for missing in sorted(set(used) - numbers):
            yield f"records.{name}: no field named {missing!r} holds a single number"
    for table in game.tables:
        for missing in needs.get(table.record or "", ()):
            if missing in numbers:
                yield f"tables.{table.name}: {missing!r} is used before any record has read it"
