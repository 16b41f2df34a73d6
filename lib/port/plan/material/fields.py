"""Fields that hold an address or a distance: what fits in them, and how far they reach."""

import attrs

from port.core.address import BUS_MASK
from port.core.ranges import Range

_HIGH_RAM = range(0xFF8000, BUS_MASK + 1)  # what a negative short address reaches


def spelled(value: int, size: int, *, signed: bool) -> bytes | None:
    """None if it does not fit. A field that is not `signed` takes either reading of its bits."""
    half = 1 << 8 * size - 1
    if not -half <= value < (half if signed else 2 * half):
        return None
    return (value % (2 * half)).to_bytes(size)


def absolute(value: int, size: int) -> bytes | None:
    """As `spelled`, but a word also holds an address that the 24-bit bus sign-extends it to."""
    if size == 2 and value in _HIGH_RAM:
        value -= BUS_MASK + 1
    return spelled(value, size, signed=False)


def around(origin: int, size: int) -> Range:
    """The places that a signed field of `size` bytes reaches from `origin`."""
    half = 1 << 8 * size - 1
    return Range(origin - half, origin + half)


def short_addresses(size: int) -> Range:
    return Range(0, 1 << 8 * size - 1)


def reach(origin: int | None, size: int) -> Range:
    """Of a short address, or with an `origin` of an offset."""
    return short_addresses(size) if origin is None else around(origin, size)


@attrs.frozen
class Pull:
    """A short field outside the new material wants `label`, plus `offset`, to lie `within`."""

    label: str
    offset: int
    within: Range
