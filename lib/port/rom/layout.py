"""Where the files of a set go."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Annotated, Literal

import attrs

from port.core.address import Hex
from port.core.errors import FormatError

REGION_LIMIT = 256 << 20

Size = Annotated[int, Hex(6)]
Crc = Annotated[int, Hex(8)]
Checksum = tuple[int, int | None]  # size and CRC-32
Region = Literal["program", "graphics", "audio", "samples", "key", "other"]
Load = Literal[
    "plain",  # as it is
    "swapped",  # every pair of bytes exchanged
    "byte_of_2",  # every second byte of the region
    "word_of_8",  # two bytes of every eight
    "byte_of_8",
    "banked",  # the first 32 KiB at the offset, the rest from 64 KiB further on
]

# Bytes taken from the file at a time, and the distance between them in the region.
STEPS: Mapping[Load, tuple[int, int]] = {
    "plain": (1, 1),
    "swapped": (2, 2),
    "byte_of_2": (1, 2),
    "word_of_8": (2, 8),
    "byte_of_8": (1, 8),
    "banked": (1, 1),
}
BANK = 0x8000
_NUMBERED = re.compile(r"[._-](\d\d)([a-z]{1,2}\d?)?(\.bin|\.rom)?$")


@attrs.frozen
class Part:
    """One file of a set."""

    name: str
    region: Region
    offset: Size
    size: Size
    load: Load
    crc32: Crc | None = None  # of the unmodified file, where known

    @property
    def checksum(self) -> Checksum:
        return self.size, self.crc32

    @property
    def start(self) -> int:
        """Where its group of interleaved files starts."""
        return self.offset - self.offset % STEPS[self.load][1]

    @property
    def end(self) -> int:
        width, stride = STEPS[self.load]
        gap = BANK if self.load == "banked" and self.size > BANK else 0
        return self.start + self.size // width * stride + gap


@attrs.frozen
class Layout:
    """The files of a set. Where two cover the same bytes, the later one wins."""

    files: tuple[Part, ...]
    board: str = "cps2"
    # Of the regions that are longer than their files reach.
    sizes: Mapping[str, Size] = attrs.field(factory=dict)
    program_fill: Annotated[int, Hex(2)] = 0  # what program space without a file reads as

    def __attrs_post_init__(self) -> None:
        if fault := next(self._faults(), None):
            raise FormatError(f"the layout {fault}", "Correct it; docs/rom-sets.md has an example.")

    def parts(self, region: Region) -> tuple[Part, ...]:
        return tuple(part for part in self.files if part.region == region)

    def names(self, *regions: Region) -> list[str]:
        return [part.name for region in regions for part in self.parts(region)]

    def size(self, region: Region) -> int:
        return max([self.sizes.get(region, 0), *(part.end for part in self.parts(region))])

    def _faults(self) -> Iterator[str]:
        for name, count in Counter(part.name.lower() for part in self.files).items():
            if count > 1:
                yield f"lists {name} twice"
        for part in self.files:
            width = STEPS[part.load][0]
            if part.size <= 0 or part.offset < 0 or (part.size | part.offset) % width:
                yield f"gives {part.name} a size or offset that {part.load} cannot load"
            if part.end > REGION_LIMIT:
                yield f"puts {part.name} beyond the limit of {REGION_LIMIT >> 20} MiB"
        for region, size in self.sizes.items():
            if not any(part.region == region for part in self.files) or size > REGION_LIMIT:
                yield f"has a size for {region!r}, which has no files or is too large"
        if not 0 <= self.program_fill <= 0xFF:
            yield "has a program_fill that is not a byte"


def file_number(name: str) -> int | None:
    """The socket number in a name such as mvc.13m, mvce.03a or MVC_03.BIN."""
    match = _NUMBERED.search(name.lower())
    return int(match[1]) if match else None


def file_stem(name: str) -> str:
    """A name without its revision, so that mvc.13m and the older mvc.13 are the same."""
    match = _NUMBERED.search(name)
    return f"{name[: match.start()]}.{match[1]}" if match else name
