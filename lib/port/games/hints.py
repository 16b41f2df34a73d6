"""What a porter knows about one ROM that the kernel cannot measure."""

from collections.abc import Mapping

import attrs

from port.core.address import Address
from port.core.ranges import Range


@attrs.frozen
class Hints:
    entries: tuple[Address, ...] = ()  # code starts here
    data: tuple[Range, ...] = ()  # in use, and not code
    pointers: tuple[Address, ...] = ()  # the long here is an address
    not_pointers: tuple[Address, ...] = ()  # the long here is a number
    reserved: tuple[Range, ...] = ()  # never seatable
    free: tuple[Range, ...] = ()  # settles doubtful padding as seatable
    reserved_tiles: tuple[Range, ...] = ()
    free_tiles: tuple[Range, ...] = ()
    labels: Mapping[str, Address] = attrs.field(factory=dict)
