"""What a porter knows about one ROM that the kernel cannot measure."""

from collections.abc import Mapping
from typing import Literal

import attrs

from port.core.address import Address
from port.core.ranges import Range


@attrs.frozen
class TableHint:
    """A jump table whose length, or whose jump, the survey cannot work out."""

    address: Address
    count: int
    # Without a format, the count bounds a table that the survey finds itself.
    format: Literal["word_offset", "byte_offset", "long_pointer"] | None = None
    site: Address | None = None  # the jump that uses it
    view: Literal["opcode", "data"] = "opcode"


@attrs.frozen
class FormatHint:
    """The data at this address is in a record format that the game declares."""

    address: Address
    format: str


@attrs.frozen
class Hints:
    entries: tuple[Address, ...] = ()  # code starts here
    code: tuple[Range, ...] = ()  # instructions from end to end
    executed: tuple[Address, ...] = ()  # seen running, as in a MAME trace
    data: tuple[Range, ...] = ()  # in use, and not code
    tables: tuple[TableHint, ...] = ()
    pointers: tuple[Address, ...] = ()  # the long here is an address
    not_pointers: tuple[Address, ...] = ()  # the long here is a number
    reserved: tuple[Range, ...] = ()  # never seatable
    free: tuple[Range, ...] = ()  # settles doubtful padding as seatable
    reserved_tiles: tuple[Range, ...] = ()
    free_tiles: tuple[Range, ...] = ()
    labels: Mapping[str, Address] = attrs.field(factory=dict)
    formats: tuple[FormatHint, ...] = ()
