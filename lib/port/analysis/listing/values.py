"""Read data as bytes, numbers, pointers or strings."""

from port.analysis.listing.byte_source import ByteSource, pieces
from port.analysis.listing.model import DataValue
from port.analysis.listing.names import PlaceNames
from port.core.address import BUS_MASK, hex_address
from port.core.ranges import Range
from port.core.result import Listing

# The most bytes in one item.
SIZES = {
    **{"u8": 1, "s8": 1, "u16": 2, "s16": 2, "u32": 4, "s32": 4},
    **{"pointer": 4, "bytes": 16, "text": 64},
}
RUNS = ("bytes", "text")


def numbers(source: ByteSource, names: PlaceNames, span: Range, type: str) -> Listing[DataValue]:
    size = SIZES[type]

    def make(index: int) -> DataValue:
        address = span.start + index * size
        data, view = source.read(address, size)
        value = int.from_bytes(data, signed=type.startswith("s"))
        text = f"{value:#0{2 + 2 * size + (value < 0)}x}"
        if type == "pointer":
            value &= BUS_MASK
            text = f"{hex_address(value)} {names.at(value) or ''}".rstrip()
        return DataValue(address, data, view, names.at(address), value, text)

    return Listing(span.size // size, make)


def runs(source: ByteSource, names: PlaceNames, span: Range, type: str) -> Listing[DataValue]:
    """Rows of bytes, or strings that end in a zero. Neither crosses from one view to the other."""
    cuts = source.changes(span)
    if type == "text":
        cuts[1:] |= source.array(span)[:-1] == 0
    bounds = pieces(cuts, SIZES[type]) + span.start

    def make(index: int) -> DataValue:
        address = bounds.item(index)
        data, view = source.read(address, bounds.item(index + 1) - address)
        text = _escaped(data.removesuffix(b"\0")) if type == "text" else dotted(data)
        return DataValue(address, data, view, names.at(address), None, text)

    return Listing(len(bounds) - 1, make)


def dotted(data: bytes) -> str:
    return "".join(chr(byte) if 0x20 <= byte < 0x7F else "." for byte in data)


def _escaped(data: bytes) -> str:
    return data.decode("latin-1").encode("unicode_escape").decode()
