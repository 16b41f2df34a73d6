"""The keys of `[fighters.NAME]` that say how the host learns the fighter's id."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import attrs

from port.core.address import parse_hex
from port.core.errors import ArgumentError

if TYPE_CHECKING:
    from port.plan.config.fighter import FighterEntry

LEAVE, OTHERS, IN_DONOR = "leave", "others", "donor:"


@attrs.frozen
class RowEntry:
    """`rows.TABLE`: where the fighter's row comes from. Exactly one key is given."""

    like: int | str | None = None  # a fighter of the host
    donor: str | None = None  # a table of the donor
    value: int | str | None = None  # a number, a host fighter's name, or where a pointer leads
    data: bytes | None = None  # the whole row
    skip: bool | None = None  # the table is left as it is


def faults(entry: "FighterEntry") -> Iterator[str]:
    for name, row in entry.rows.items():
        if sum(v is not None and v is not False for v in attrs.astuple(row)) != 1:
            yield f"rows.{name}: give exactly one of like, donor, value, data and skip = true"
    for key, said in entry.tests.items():
        if key.startswith(IN_DONOR) and said != LEAVE:
            yield f'tests."{key}": can only be "{LEAVE}"; `opponents` says who counts as whom'
    for key in entry.types:
        try:
            _, _ = map(parse_hex, key.split(":"))
        except (ArgumentError, ValueError):
            yield f'types."{key}": write the donor\'s table and number, as in "0x01fd1a:0x06"'


def given_types(entry: "FighterEntry") -> dict[tuple[int, ...], int | str]:
    return {tuple(map(parse_hex, k.split(":"))): v for k, v in entry.types.items()}
