"""A fighter with no donor starts as one of the host's under another id. Nothing is copied."""

from collections.abc import Iterator, Mapping, Sequence

import attrs

from port.games.layout import row_address
from port.plan.draft import Draft
from port.plan.fighter.config import FighterEntry
from port.plan.fighter.newcomer import Newcomer
from port.plan.model import Blocked, Source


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
    return attrs.evolve(newcomer, donor=draft.host, twins=_InPlace())


def lend_banks(draft: Draft, newcomers: Sequence[Newcomer]) -> None:
    """After the tables. They leave the bank to whoever moves the tiles, and here none move."""
    game = draft.host.game
    table = next((t for t in game.tables if t.name == game.bank_table), None) if game else None
    for newcomer in newcomers:
        with draft.step(newcomer.key):
            if not game or not table:
                continue
            key = f"{newcomer.key}.rows.{table.name}"
            if table.name in newcomer.entry.rows:
                remedy = f'Use a patch with table = "{table.name}" and id = "{newcomer.name}".'
                raise Blocked("bank_row", key, "The bank is not set under rows.", remedy)
            lent = row_address(game, table, newcomer.donor_id)
            data = draft.host.program.read(lent, table.row_size, table.view)
            at = row_address(game, table, newcomer.host_id) - table.address
            source = Source(draft.config.host, lent, table.view)
            draft.patch(key, draft.labels[table.name] + at, data, table.view, source=source)
