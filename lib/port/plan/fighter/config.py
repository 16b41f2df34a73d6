"""`[fighters.NAME]` of a build config."""

import attrs


@attrs.frozen
class FighterEntry:
    donor: str  # the id of a set
    fighter: int | str
    id: int | str | None = None  # a new id in the host
    replace: int | str | None = None  # or the host's fighter whose place it takes
