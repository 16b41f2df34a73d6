"""A loaded ROM, whatever its board and container."""

import functools
from collections.abc import Callable, Iterator
from operator import index
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import attrs

from port.core.address import hex_address
from port.core.errors import ArgumentError
from port.core.memo import Memo
from port.core.ranges import Range, without
from port.core.result import Finding
from port.rom.identity import Identity
from port.rom.layout import Layout

if TYPE_CHECKING:
    from port.rom.romset import RomSet

View = Literal["opcode", "data"]
VIEWS: tuple[View, ...] = ("data", "opcode")  # arrays hold a view as its index here


@attrs.frozen
class Program(Memo):
    """A 68000 program in 68000 byte order, as each kind of read sees it."""

    data: bytes = attrs.field(repr=False)  # reads through a register or an absolute address
    opcodes: bytes = attrs.field(repr=False)  # instruction fetches and pc-relative reads
    base: int = 0
    # Where encryption ends, or None if there is none. Emulators disagree on the word at `limit`.
    limit: int | None = None
    # Starts with the exception vector table, which supplies entry points.
    has_vectors: bool = False
    # Space that the board keeps for itself, such as the vectors or a cartridge header.
    reserved: tuple[Range, ...] = ()
    # Where a game keeps its variables. Any other address outside the program is hardware.
    ram: Range = Range(0xFF0000, 0x1000000)  # noqa: RUF009
    # Where the board starts code, beside the vectors: the jumps in a Neo Geo header.
    entries: tuple[int, ...] = ()
    # Addresses inside `range` at which the CPU sees no ROM. They are reserved too, and `holds`
    # denies them; their bytes here are a filler that keeps offsets equal to addresses.
    holes: tuple[Range, ...] = ()
    # RAM that belongs to the board's BIOS.
    reserved_ram: tuple[Range, ...] = ()

    @staticmethod
    def plain(data: bytes, base: int = 0, *, has_vectors: bool = False) -> "Program":
        return Program(data, data, base, has_vectors=has_vectors)

    @property
    def range(self) -> Range:
        return Range(self.base, self.base + len(self.data))

    def view(self, view: View) -> bytes:
        return self.opcodes if view == "opcode" else self.data

    def has_two_views(self, address: int) -> bool:
        """May a fetch and a data read of this byte differ? The word at the limit counts."""
        return self.limit is not None and address < self.limit + 2 and self.holds(address)

    def holds(self, address: int, size: int = 1) -> bool:
        if self.holes and any(h.start - max(size, 1) < address < h.end for h in self.holes):
            return False
        return self.base <= address <= self.base + len(self.data) - size

    def read(self, address: int, size: int, view: View) -> bytes:
        address, size = index(address), index(size)  # numpy's integers would wrap around
        if not self.holds(address, size):
            raise ArgumentError(
                f"{size} bytes at {hex_address(address)} are not all in the program",
                f"It spans {', '.join(map(str, without([self.range], self.holes))) or 'nothing'}.",
            )
        return self.view(view)[address - self.base : address - self.base + size]

    def number(self, address: int, size: int, view: View, *, signed: bool = False) -> int:
        return int.from_bytes(self.read(address, size, view), signed=signed)


class Graphics:
    """An unshuffled graphics region. A call reads and keeps all of it; a slice may read less."""

    def __init__(self, read: Callable[[], bytes]) -> None:
        self._read = functools.cache(read)

    def __call__(self) -> bytes:
        return self._read()

    def __getitem__(self, span: slice) -> bytes:
        return self()[span]

    @property
    def size(self) -> int:
        return len(self())

    def pieces(self) -> Iterator[bytes]:
        """All of it in order, for one pass that need not hold it."""
        yield self()

    def key(self) -> str | None:
        """Tells it apart from other graphics, if that takes no reading."""
        return None


def _as_graphics(read: Callable[[], bytes] | None) -> Graphics | None:
    return read if read is None or isinstance(read, Graphics) else Graphics(read)


@attrs.frozen
class Image:
    name: str  # the file or folder it came from, without its parents
    board: str  # raw, megadrive, neogeo, cps1, cps2, or an enlarged CPS-2 such as cps2-wide
    program: Program
    # Of the program as stored, in 68000 byte order: the same in any container.
    sha256: str
    # Files and folders that were read, which no output may replace.
    sources: tuple[Path, ...] = ()
    # None if the board has none.
    graphics: Graphics | None = attrs.field(
        default=None, converter=_as_graphics, repr=False, eq=False
    )
    # How the files were put together, and the key file. None for a board that has neither.
    layout: Layout | None = attrs.field(default=None, repr=False)
    key: bytes | None = attrs.field(default=None, repr=False)
    # Compares every file with the catalogue. None if the image is not a set of files.
    identity: Callable[[], Identity] | None = attrs.field(default=None, repr=False, eq=False)
    # The files of a CPS-2 set, for writing it back.
    files: "RomSet | None" = attrs.field(default=None, repr=False, eq=False)
    # The addresses that an IPS patch wrote, whether or not that changed them.
    written: tuple[Range, ...] = attrs.field(default=(), repr=False)
    # What loading assumed or left out.
    findings: tuple[Finding, ...] = ()
    # An arcade program that was swapped or joined: an offset in its file is not one in `program`.
    rearranged: bool = attrs.field(default=False, repr=False)

    def dump(self, view: View | Literal["gfx"]) -> bytes:
        """The program in 68000 byte order, or the unshuffled graphics."""
        if view != "gfx":
            return self.program.view(view)
        if self.graphics is None:
            raise ArgumentError(
                f"{self.name} is a {self.board} image, which has no graphics region",
                "Use the opcode or data view.",
            )
        return self.graphics()
