"""What a caller asks of a board's loader."""

import attrs

from port.rom.layout import Layout


@attrs.frozen
class Request:
    board: str | None = None  # None: load the container only if it is plainly this board's
    base: int | None = None
    set: str | None = None
    layout: Layout | None = None
    allow_missing: bool = False
