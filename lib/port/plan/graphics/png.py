"""An indexed PNG as pens and palette words."""

import functools
import io
import struct
import zlib
from collections.abc import Iterator

import attrs
import numpy as np
from numpy.typing import NDArray

from port.boards.cps2.graphics import TRANSPARENT_PEN, Bytes, colour
from port.core.errors import FormatError
from port.core.read import Snapshot
from port.core.words import some

PIXEL_LIMIT = 1 << 26  # as many as a stock board's graphics hold
PENS = 16
_SIGNATURE = b"\x89PNG\r\n\x1a\n\0\0\0\x0dIHDR"
_INDEXED = 3  # PNG's colour type
_FULL = 0xF000  # brightness
_DAMAGE = (OSError, SyntaxError, ValueError, EOFError, IndexError, struct.error, zlib.error)
Colour = tuple[int, int, int]


@attrs.frozen(eq=False)
class IndexedImage:
    name: str
    indices: Bytes  # [y, x]
    colours: tuple[Colour, ...]
    clear: frozenset[int]  # the indices that are transparent
    painted: tuple[int, ...]  # the other ones in use

    def place(self, index: int) -> str:
        y, x = divmod(int(np.argmax(self.indices == index)), self.indices.shape[1])
        return f"({x}, {y})"


@attrs.frozen(eq=False)
class Painted:
    """Each pixel is its palette's number times 16, plus its pen."""

    pixels: Bytes
    words: tuple[int, ...]  # 16 for each palette
    error: int  # the most that a channel in use was rounded, of 255


def read_png(file: Snapshot, transparent: int | None = None) -> IndexedImage:
    indices, colours, alphas = _decode(file)
    seen = np.zeros(256, np.bool_)
    seen[indices] = True
    used = np.flatnonzero(seen).tolist()
    clear = {index for index, alpha in enumerate(alphas) if not alpha}
    clear |= set() if transparent is None else {transparent}
    painted = tuple(index for index in used if index not in clear)
    found = IndexedImage(file.name, indices, colours, frozenset(clear), painted)
    for index in painted:
        if index >= len(colours):
            cause = f"{file.name} uses index {index} at {found.place(index)}, past its palette"
            raise FormatError(cause, "Save it again.")
        if index < len(alphas) and alphas[index] != 255:
            raise FormatError(
                f"{file.name} is partly transparent at {found.place(index)} (index {index})",
                "The board cannot blend. Make that colour opaque, or wholly transparent.",
            )
    return found


def _chunk_kinds(data: bytes) -> Iterator[bytes]:
    at, kind = 8, b""
    while at + 8 <= len(data) and kind != b"IEND":
        size, kind = struct.unpack_from(">I4s", data, at)
        yield kind
        at += 12 + size


def _decode(file: Snapshot) -> tuple[Bytes, tuple[Colour, ...], bytes]:
    from PIL import Image

    if not file.data.startswith(_SIGNATURE) or len(file.data) < 26:
        raise FormatError(f"{file.name} is not a PNG", "Export it as an indexed PNG.")
    width, height, _, kind = struct.unpack_from(">IIBB", file.data, len(_SIGNATURE))
    if width * height > PIXEL_LIMIT:
        cause = f"{file.name} is {width:,} x {height:,}, more than {PIXEL_LIMIT:,} pixels"
        raise FormatError(cause, "Split it into several sheets.")
    if kind != _INDEXED:
        raise FormatError(
            f"{file.name} has no palette, so its pens would be a guess",
            "Convert it to indexed colour, with up to 15 colours and a transparent one.",
        )
    try:
        if list(_chunk_kinds(file.data)).count(b"IHDR") > 1:  # Pillow would go by the last
            raise ValueError("two headers")
        # Decoding alone skips the checksums of the pixels, and would give wrong ones.
        Image.open(io.BytesIO(file.data), formats=["PNG"]).verify()
        with Image.open(io.BytesIO(file.data), formats=["PNG"]) as image:
            if getattr(image, "n_frames", 1) > 1:
                remedy = "Lay the frames side by side, and give their size as cell."
                raise FormatError(f"{file.name} is animated", remedy)
            indices, flat = np.array(image, np.uint8), image.getpalette() or []
            alphas = image.info.get("transparency", b"")
    except _DAMAGE:
        raise FormatError(f"{file.name} is a damaged PNG", "Save it again.") from None
    colours = tuple(zip(flat[::3], flat[1::3], flat[2::3], strict=False))
    return indices, colours, b"\xff" * alphas + b"\0" if isinstance(alphas, int) else alphas


def as_pens(picture: IndexedImage) -> Bytes:
    """For tiles that the game already has a palette for: each index is its pen."""
    if wrong := [index for index in picture.painted if index >= TRANSPARENT_PEN]:
        raise FormatError(
            f"{picture.name} paints with index {wrong[0]} at {picture.place(wrong[0])}, and only "
            "pens 0 to 14 are drawn",
            "Keep the palette's order as exported. If that index is the background, add "
            f"transparent = {wrong[0]}.",
        )
    table = np.arange(256, dtype=np.uint8)
    table[list(picture.clear)] = TRANSPARENT_PEN
    return table[picture.indices]


def with_palettes(picture: IndexedImage, palettes: int) -> Painted:
    """An index keeps its number where it can, so that sheets with one palette agree."""
    pens = _one_palette(picture) if palettes == 1 else _rows(picture, palettes)
    table = np.full(256, TRANSPARENT_PEN, np.uint8)
    words, error = [_FULL] * (PENS * palettes), 0
    for index, pen in pens.items():
        if index not in picture.clear:
            table[index] = pen
        if index < len(picture.colours):
            words[pen] = colour_word(picture.colours[index])
        if index in picture.painted:
            pairs = zip(colour(words[pen]), picture.colours[index], strict=True)
            error = max(error, *(abs(got - wanted) for got, wanted in pairs))
    return Painted(table[picture.indices], tuple(words), error)


def _one_palette(picture: IndexedImage) -> dict[int, int]:
    if len(picture.painted) >= PENS:
        rows = -(-(max(picture.painted) + 1) // PENS)
        ways = ["Use fewer", "name the background with transparent = INDEX"]
        ways += [f"add palettes = {rows} to use a palette for each 16 indices"] * (rows > 1)
        raise FormatError(
            f"{picture.name} paints with {len(picture.painted)} colours, and a palette has 15",
            ", or ".join(ways) + ".",
        )
    if max(picture.painted, default=0) < PENS:
        return _rows(picture, 1)
    return {index: pen for pen, index in enumerate(picture.painted)}


def _rows(picture: IndexedImage, palettes: int) -> dict[int, int]:
    """The last colour of a row takes the pen that the transparent index leaves."""
    if beyond := [index for index in picture.painted if index >= PENS * palettes]:
        raise FormatError(
            f"{picture.name} paints with the indices {some(list(map(str, beyond)))}, past its "
            f"{palettes} palettes",
            f"Write palettes = {beyond[-1] // PENS + 1}.",
        )
    first = min((index for index in picture.clear if index < PENS), default=None)
    unused = (p for p in range(PENS) if all(index % PENS != p for index in picture.painted))
    last_in_use = any(index % PENS == TRANSPARENT_PEN for index in picture.painted)
    spare = first if first is not None else next(unused, None) if last_in_use else TRANSPARENT_PEN
    lost = TRANSPARENT_PEN if spare is None else spare
    if wrong := [index for index in picture.painted if index % PENS == lost]:
        raise FormatError(
            f"{picture.name} paints with index {wrong[0]} at {picture.place(wrong[0])}, but colour "
            f"{lost} of each 16 is the transparent one",
            "Leave that place in every row of the palette unused.",
        )
    swap = {lost: TRANSPARENT_PEN, TRANSPARENT_PEN: lost}
    return {i: i - i % PENS + swap.get(i % PENS, i % PENS) for i in range(PENS * palettes)}


def colour_word(wanted: Colour) -> int:
    """The brightest word that gives just this colour, or else the nearest at full brightness."""
    exact = (_levels()[:, None, :] == np.array(wanted)[:, None]).any(axis=2).all(axis=1)
    brightness = int(np.flatnonzero(exact)[-1]) if exact.any() else 15
    red, green, blue = (int(np.abs(_levels()[brightness] - part).argmin()) for part in wanted)
    return brightness << 12 | red << 8 | green << 4 | blue


@functools.cache
def _levels() -> NDArray[np.int64]:
    """[brightness, value]"""
    return np.array([[colour(b << 12 | value)[2] for value in range(16)] for b in range(16)])
