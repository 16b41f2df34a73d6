"""The keys of `[fighters.NAME]` that say how the host learns the fighter's id."""

import attrs

LEAVE, OTHERS, IN_DONOR = "leave", "others", "donor:"


@attrs.frozen
class RowEntry:
    """`rows.TABLE`: where the fighter's row comes from. Exactly one key is given."""

    like: int | str | None = None  # a fighter of the host
    donor: str | None = None  # a table of the donor
    value: int | str | None = None  # a number, a host fighter's name, or where a pointer leads
    data: bytes | None = None  # the whole row
    skip: bool | None = None  # the table is left as it is
