"""A fighter with no donor starts as one of the host's under another id. Nothing is copied."""

from collections.abc import Iterator, Mapping, Sequence

import attrs

from port.core.errors import ArgumentError
from port.core.result import Finding
from port.fighters.discovery.run import known_game
from port.fighters.lookup import fighter_id
from port.games.layout import row_address
from port.games.records import Game, IdTable
from port.plan.config.fighter import FighterEntry
from port.plan.config.ids import RowEntry
from port.plan.config.sheets import is_label_of, symbol
from port.plan.draft import Draft
from port.plan.model import CopiedFrom
from port.plan.newcomer import Newcomer
from port.plan.stubs import source_at


class _InPlace(Mapping[int, int]):
    """Every address is its own twin."""

    def __getitem__(self, address: int) -> int:
        return address

    def __iter__(self) -> Iterator[int]:
        return iter(())

    def __len__(self) -> int:
        return 0


def from_host(draft: Draft, entry: FighterEntry) -> FighterEntry:
    """The entry as if the host were its donor."""
    return attrs.evolve(entry, donor=draft.config.host, fighter=entry.like or 0)


def standing_in(draft: Draft, newcomer: Newcomer) -> Newcomer:
    return attrs.evolve(newcomer, donor=draft.base, twins=_InPlace())


def lend_banks(draft: Draft, newcomers: Sequence[Newcomer]) -> None:
    """After the tables. They leave the bank to whoever moves the tiles, and here none move."""
    game = known_game(draft.base)
    table = next((t for t in game.tables if t.name == game.bank_table), None) if game else None
    for newcomer in newcomers:
        with draft.step(newcomer.key):
            if not game or not table:
                continue
            key = f"{newcomer.key}.rows.{table.name}"
            data, source = _bank_row(draft, game, table, newcomer)
            at = row_address(game, table, newcomer.host_id) - table.address
            draft.patch(
                key,
                draft.labels.get(table.name, table.address) + at,
                data,
                table.view,
                source=source,
            )
            _doubt_bank(draft, table, newcomer, data)


def _doubt_bank(draft: Draft, table: IdTable, newcomer: Newcomer, lent: bytes) -> None:
    """With the lender's bank, a fighter that has a sheet would draw somebody else's tiles."""
    rows = newcomer.entry.rows
    if table.name in rows or any(p.table == table.name for p in draft.config.patches.values()):
        return
    for sheet in draft.config.sheets:
        word = draft.new_labels.get(label := f"{symbol(sheet)}_bank")
        is_own = any(is_label_of(sheet, row.value) for row in rows.values())
        if is_own and word is not None and word.to_bytes(2)[: table.row_size] != lent:
            message = f"It keeps the tile bank that it was lent, and sheets.{sheet} is in another."
            remedy = f'Under [{newcomer.key}], add rows.{table.name}.value = "{label}".'
            draft.report(Finding("bank_differs", "review", newcomer.key, message, remedy))


def _bank_row(
    draft: Draft, game: Game, table: IdTable, newcomer: Newcomer
) -> tuple[bytes, CopiedFrom | None]:
    row = newcomer.entry.rows.get(table.name, RowEntry())
    if row.value is not None:
        word = draft.address(row.value)  # such as a sheet's NAME_bank
        if word > 0xFFFF:
            cause = f"{word:#x} is no bank, which is given as bits of a sprite's Y word"
            raise ArgumentError(cause, "A sheet has them as NAME_bank.")
        return word.to_bytes(2)[: table.row_size], None
    if row.data is not None and len(row.data) == table.row_size:
        return row.data, None
    if row != RowEntry(like=row.like):
        remedy = f"Give value, like, or data of {table.row_size} bytes."
        raise ArgumentError(f"this is no row of {table.name}", remedy)
    lender = newcomer.donor_id if row.like is None else fighter_id(draft.host, row.like)
    lent = row_address(game, table, lender)
    data = draft.base.program.read(lent, table.row_size, table.view)
    return data, source_at(draft, lent, table.view)
