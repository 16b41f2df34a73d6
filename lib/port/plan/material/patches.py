"""Patches: bytes, a number or a label, at an address or in a fighter's row of a table."""

from typing import NamedTuple

from port.analysis.record_walk.tables import check_id
from port.core.address import hex_address, parse_hex
from port.core.errors import ArgumentError
from port.core.ranges import Range, without
from port.core.result import Finding
from port.core.words import some
from port.games.layout import known_rows
from port.games.records import Game, IdTable
from port.m68k.encode import number
from port.plan.config.material import PatchEntry
from port.plan.draft import Draft
from port.plan.material.link import Pull
from port.plan.material.names import Labels, stem
from port.plan.material.views import certain_view
from port.plan.model import Blocked
from port.plan.owner import OwnerKind
from port.plan.step_notes import WrittenField
from port.relocate.relocation import Relocation
from port.rom.image import View

_SHOWN = 8  # bytes of each view
# What these wrote was asked for byte by byte. Anything else in a row is only a default.
_DELIBERATE = (OwnerKind.PATCH, OwnerKind.MERGE, OwnerKind.BINARY, OwnerKind.CODE)


class _Target(NamedTuple):
    span: Range
    origin: int | None  # what a label counts from
    table: IdTable | None


def patch_size(entry: PatchEntry, table: IdTable | None = None) -> int:
    return len(entry.bytes_ or b"") or entry.size or (table.row_size if table else 4)


def patch_pull(draft: Draft, names: Labels, key: str, entry: PatchEntry) -> Pull | None:
    """A short field wants its label within reach."""
    if not isinstance(entry.value, str):
        return None
    if entry.table is not None:
        target = _row(draft, names, key, entry)
        size, origin = target.span.size, target.origin
    else:
        size = patch_size(entry)
        origin = None if entry.relative_to is None else names.known(entry.relative_to)
    if size > 2 or (origin is None and entry.relative_to is not None):
        return None
    offset = parse_hex(entry.value.partition("+")[2] or 0)
    return Pull(stem(entry.value), offset, Relocation.field(0, size, origin).reach())


def add_patch(draft: Draft, names: Labels, key: str, entry: PatchEntry) -> None:
    if (target := _target(draft, names, key, entry)) is None:
        return
    span = target.span
    draft.read(span.start, span.size, "data")  # refuses what lies outside the program
    _check_width(draft, key, entry, target)
    view = _view(draft, key, entry, target)
    draft.patch(key, span.start, b"", view, expect=entry.expect)
    data = entry.bytes_ or _value(draft, names, key, entry, target)
    if data is None:
        return
    under = draft.edits.under(span)
    is_default = not any(edit.owner.kind in _DELIBERATE for edit in under)
    if target.table and is_default and not without([span], (edit.range for edit in under)):
        draft.revise(key, span.start, data, view)
    else:
        draft.patch(key, span.start, data, view)
    if isinstance(entry.value, str) and (target.origin is not None or entry.relative_to):
        origin = names.known(entry.relative_to) if entry.relative_to else target.origin
        draft.links.append(WrittenField(span.start, view, span.size, origin))


def _target(draft: Draft, names: Labels, key: str, entry: PatchEntry) -> _Target | None:
    if entry.at is None:
        return _row(draft, names, key, entry)
    if (at := names.find(key, entry.at)) is None:
        return None
    return _Target(Range(at, at + patch_size(entry)), None, None)


def _row(draft: Draft, names: Labels, key: str, entry: PatchEntry) -> _Target:
    game = draft.host.game
    tables = {table.name: table for table in game.tables} if game else {}
    if game is None or entry.table not in tables:
        known = f"Try {some(list(tables), 20)}." if tables else "Declare it in port.toml."
        raise Blocked("unknown_table", key, f"The host has no table {entry.table}.", known)
    table, id = tables[entry.table], _id(draft, game, entry.id or 0)
    check_id(game, id)
    address, index = draft.labels[table.name], id // game.id_step
    if address != table.address and table.kind.endswith("offset"):
        # Its offsets may now lead to jumps or pointers that span the distance.
        message = f"This build moves {table.name}, and only its fighters' entries can set a row."
        remedy = f'Under [fighters.NAME], add rows.{table.name} = {{ value = "LABEL" }}.'
        raise Blocked("offsets_moved", key, message, remedy)
    size = patch_size(entry, table)
    if size > table.row_size or (entry.value is not None and size not in (1, 2, 4)):
        message = f"A row of {table.name} has {table.row_size} bytes."
        raise Blocked("row_size", key, message, "Give bytes, or a size, that fit in it.")
    span = Range(address + table.stride * index, address + table.stride * index + size)
    seated = any(id in taken for taken in draft.claims.taken("ids"))
    if index >= known_rows(game, table) and not (seated and draft.edits.under(span)):
        message = f"{table.name} has no row for id {id:#04x}."
        remedy = f"Add a fighter with id = {id:#04x} under [fighters], which extends the tables."
        raise Blocked("no_such_row", key, message, remedy)
    if entry.relative_to is not None:
        return _Target(span, names.known(entry.relative_to), table)
    is_label = isinstance(entry.value, str)
    return _Target(span, address if is_label and table.kind.endswith("offset") else None, table)


def _id(draft: Draft, game: Game, given: int | str) -> int:
    """A number, or the name of a fighter of this build or of the host."""
    ids = {name.lower(): id for id, name in game.fighters.items()}
    for name in draft.config.fighters:
        ids |= {name.lower(): held.start for held in draft.claims.held("ids", f"fighters.{name}")}
    try:
        return ids[str(given).lower()] if str(given).lower() in ids else parse_hex(given)
    except ArgumentError:
        raise ArgumentError(f"no fighter is called {given}", f"Try {some(list(ids))}.") from None


def _view(draft: Draft, key: str, entry: PatchEntry, target: _Target) -> View:
    span = target.span
    if not draft.host.program.has_two_views(span.start):
        return "data"
    known = certain_view(draft, span, inferred=entry.view is not None)
    known = known or (target.table.view if target.table else None)
    if entry.view and known and entry.view != known:
        message = f"It is stored for the {entry.view} view, and {span} is read in the {known} view."
        remedy = "Drop view, unless its readers change too."
        draft.report(Finding("wrong_view", "review", key, message, remedy))
    if view := entry.view or known:
        return view
    views: tuple[View, ...] = ("opcode", "data")
    opcode, data = (draft.read(span.start, min(span.size, _SHOWN), v).hex() for v in views)
    raise Blocked(
        "view_needed",
        key,
        f"No one view is certain for {span}. It holds {opcode} as opcodes, and {data} as data.",
        f'Under [{key}], add view = "opcode" if it is code or is read pc-relatively, or else '
        'view = "data".',
    )


def _value(
    draft: Draft, names: Labels, key: str, entry: PatchEntry, target: _Target
) -> bytes | None:
    span, given, origin = target.span, entry.value or 0, target.origin
    value = given if isinstance(given, int) else names.find(key, given)
    if entry.relative_to is not None and (origin := names.find(key, entry.relative_to)) is None:
        return None
    if value is None:
        return None
    if span.size > 1 and span.start % 2:
        message = f"It puts {span.size} bytes at the odd address {hex_address(span.start)}."
        remedy = "The 68000 reads a word only at an even address. Check at."
        draft.report(Finding("odd_address", "review", key, message, remedy))
    if isinstance(given, str):
        names.used[value] = key
    if origin is not None or isinstance(given, str):
        data = Relocation.field(span.start, span.size, origin).encode(value)
    else:
        data = number(value, span.size, signed=False)
    if data is None:
        what = f"{value:#x}" if origin is None else f"The distance {value - origin:+,}"
        message = f"{what} does not fit in {8 * span.size} bits."
        raise Blocked("out_of_reach", key, message, "Give a larger size, or a nearer target.")
    return data


def _check_width(draft: Draft, key: str, entry: PatchEntry, target: _Target) -> None:
    """A number that does not end where its row ends is read as another number."""
    game, span = draft.host.game, target.span
    if game is None or (target.table is None and entry.value is None):
        return
    for table in [target.table] if target.table else game.tables:
        if table.kind == "record" or table.row_size not in (2, 4):
            continue
        for start in {table.address, draft.labels[table.name]}:
            row, into = divmod(span.start - start, table.stride)
            id = row * game.id_step
            is_added = start == draft.labels[table.name] and any(
                id in ids for ids in draft.claims.taken("ids")
            )
            is_row = into < table.row_size and (0 <= row < known_rows(game, table) or is_added)
            if is_row and into + span.size != table.row_size:
                message = (
                    f"A row of {table.name} has {table.row_size} bytes, and it writes "
                    f"{span.size} from its byte {into} on, so the row reads as another number."
                )
                if target.table and entry.value is not None:
                    raise Blocked("row_size", key, message, "Drop size, to write the whole row.")
                draft.report(Finding("row_size", "review", key, message, "Write the whole row."))
