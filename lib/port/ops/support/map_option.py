"""Parse --map OLD=NEW: pairs of addresses before and after a move."""

from collections.abc import Iterable

from port.analysis.rom import Rom
from port.core.address import hex_address, parse_address
from port.core.errors import ArgumentError
from port.ops.support.arguments import Twins, several


def read_twins(pairs: Iterable[Twins], before: Rom, after: Rom) -> dict[int, int]:
    """Each side may be a label of its own game."""
    twins: dict[int, int] = {}
    for pair in several(pairs):
        sides = pair.split("=") if isinstance(pair, str) else several(pair)
        if len(sides) != 2:
            raise ArgumentError(f"{pair!r} is not a pair", "Write OLD=NEW, as in 0x1000=0x1400.")
        old, new = parse_address(sides[0], before.labels), parse_address(sides[1], after.labels)
        if twins.setdefault(old, new) != new:
            raise ArgumentError(f"{hex_address(old)} is mapped to two places", "Keep one.")
    return twins
