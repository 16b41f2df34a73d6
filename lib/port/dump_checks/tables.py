"""Published tables against those that discovery finds from the id field alone.

Not finding a table proves nothing. Only code that surely does something else contradicts it.
"""

from collections.abc import Sequence
from typing import Literal

import attrs

from port.analysis.rom import Rom
from port.core.address import hex_address
from port.fighters.discovery.model import DiscoveredTable
from port.fighters.discovery.run import discover_tables
from port.games.published import TableCheck, claim_of
from port.games.records import PublishedTable

# Sources name the load of the id, the load of the table's address, or the read itself.
LEAD_BYTES = 32


def check_tables(rom: Rom, published: Sequence[PublishedTable]) -> tuple[TableCheck, ...]:
    """`rom` must declare no table."""
    found = discover_tables(rom)
    unclaimed = [one for one in found if not any(_is(one, table) for table in published)]
    return tuple(_check(rom, table, found, unclaimed) for table in published)


def _is(found: DiscoveredTable, table: PublishedTable) -> bool:
    """Code may read only the later fields of a record."""
    room = table.stride if table.kind == "record" and table.stride == found.stride else 1
    return 0 <= found.address - table.address < room


def _read_at(found: DiscoveredTable, place: int) -> bool:
    return any(
        place in (reader.id_read, *reader.names_table) or 0 <= reader.address - place <= LEAD_BYTES
        for reader in found.readers
    )


def _check(
    rom: Rom,
    table: PublishedTable,
    found: Sequence[DiscoveredTable],
    unclaimed: Sequence[DiscoveredTable],
) -> TableCheck:
    def conclude(verdict: Literal["contradicted", "unconfirmed"], detail: str) -> TableCheck:
        return TableCheck(table.name, table.address, claim_of(table), verdict, detail)

    place = table.reader
    there = [one for one in found if _is(one, table)]
    if read := [one for one in there if place is None or _read_at(one, place)]:
        if agreeing := [one for one in read if not _differences(table, one)]:
            return _confirmed(table, agreeing[0])
        sure = read[0].confidence == "sure"
        detail = f"Its reader {'uses' if sure else 'may use'} {_differences(table, read[0])}."
        return conclude("contradicted" if sure else "unconfirmed", detail)
    if there:
        reader = hex_address(there[0].readers[0].address)
        return conclude(
            "unconfirmed", f"It is read by id at {reader}, not at its published reader."
        )
    if table.address in rom.survey.references.target:
        return conclude("unconfirmed", "Its address is used, but no path of the id leads there.")
    for other in unclaimed:
        if place is not None and other.confidence == "sure" and _read_at(other, place):
            detail = (
                f"Nothing names {hex_address(table.address)}; the code at its reader indexes "
                f"{hex_address(other.address)} by id."
            )
            return conclude("contradicted", detail)
    return conclude("unconfirmed", "No code was found that names its address.")


def _differences(table: PublishedTable, found: DiscoveredTable) -> str:
    pairs = (("stride", table.stride, found.stride), ("view", table.view, found.view))
    return " and ".join(
        f"{key} {now}, not {was}" for key, was, now in pairs if was not in (None, now)
    )


def _confirmed(table: PublishedTable, found: DiscoveredTable) -> TableCheck:
    detail = f"Read by id at {hex_address(found.readers[0].address)}, as {found.kind} rows."
    # Only what is sure, and does not go against the sources, may fill their gaps.
    fits = table.kind != "pointer" or found.kind.endswith("pointer")
    check = TableCheck(table.name, table.address, claim_of(table), "confirmed", detail)
    if found.confidence != "sure" or not found.regular:
        return check
    return attrs.evolve(
        check, stride=found.stride, kind=found.kind if fits else None, view=found.view
    )
