"""Assembling and linking a sample game with GNU binutils."""

import io
import struct
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attrs import field, frozen

from port.boards.cps2.catalogue import known_set
from port.boards.cps2.cipher import store
from port.core.errors import ArgumentError
from port.core.ranges import Range
from port.rig.toolchain import run_tool
from port.rom.image import View
from port_controls.control import Unavailable
from port_controls.samples import sources
from port_controls.samples.cast import REVISED_SHIFT, Sample, Variant

if TYPE_CHECKING:
    from elftools.elf.elffile import ELFFile

ASM = Path(__file__).with_name("asm")
_PIECES = ("routine", "code", "data", "jumps", "ids")


@frozen
class Note:
    """What one of the macros in notes.inc left in the ELF."""

    address: int
    owner: int | None  # a fighter's id, or None for the engine
    value: int
    words: tuple[str, ...]


@frozen
class Piece:
    """A note that starts a run of bytes, and how far that run goes."""

    note: Note
    range: Range

    @property
    def is_code(self) -> bool:
        return self.note.words[0] in ("routine", "code")

    @property
    def view(self) -> View:
        return "opcode" if self.is_code or self.note.words[2] == "opcode" else "data"


@frozen(eq=False)
class Build:
    elf: bytes = field(repr=False)
    plain: bytes = field(repr=False)  # every byte as its reader sees it
    program: bytes = field(repr=False)  # as stored, in 68000 byte order
    notes: tuple[Note, ...] = field(repr=False)
    pieces: tuple[Piece, ...] = field(repr=False)


def assemble(sample: Sample, variant: Variant | None = None) -> Build:
    """Build a game from its sources. Raises `MissingProgram` where binutils is not installed."""
    if variant is not None and variant not in sample.variants:
        raise ArgumentError(
            f"the sample {sample.name} has no variant {variant!r}",
            f"Its variants: {', '.join(sample.variants) or 'none'}.",
        )
    return _assemble(sample, revised=variant is not None)


def source_files(sample: Sample, *, revised: bool = False) -> dict[str, bytes]:
    """Everything that the assembler and the linker read, written or generated."""
    paths = [*ASM.glob("*.inc"), *(ASM / "engine").iterdir(), *(ASM / sample.name).iterdir()]
    texts = {path.name: path.read_text(encoding="utf-8") for path in sorted(paths)}
    texts["art.inc"] = sources.constants(sample)
    texts["scenery.s"] = sources.engine_data(sample)
    for fighter in sample.fighters:
        texts[f"{fighter.name}.s"] += sources.fighter_data(sample, fighter, revised=revised)
    scenes = range(len(sample.scene_sizes))
    blocks = {f"scenes{n}.bin": sources.scene_block(sample, n) for n in scenes}
    return {name: text.encode() for name, text in texts.items()} | blocks


def open_elf(elf: bytes) -> "ELFFile":
    try:
        from elftools.elf.elffile import ELFFile
    except ImportError:
        raise Unavailable("pyelftools is not installed", "Install portkernel[controls].") from None
    return ELFFile(io.BytesIO(elf))


@cache
def _assemble(sample: Sample, *, revised: bool) -> Build:
    elf = _link(source_files(sample, revised=revised), revised=revised)
    parsed: Any = open_elf(elf)
    plain = bytearray(b"\xff") * known_set(sample.set_name).layout.size("program")
    notes = tuple(_iter_notes(parsed.get_section_by_name(".truth").data()))
    starts = sorted((n for n in notes if n.words[0] in _PIECES), key=lambda note: note.address)
    pieces = []
    for section in parsed.iter_sections("SHT_PROGBITS"):
        if section.name != ".truth" and section["sh_size"]:
            span = Range(section["sh_addr"], section["sh_addr"] + section["sh_size"])
            plain[span.start : span.end] = section.data()
            inside = [note for note in starts if note.address in span]
            ends = [*(note.address for note in inside[1:]), span.end]
            runs = zip(inside, ends, strict=True)
            pieces += [Piece(n, Range(n.address, end)) for n, end in runs if end > n.address]
    opcode_ranges = [piece.range for piece in pieces if piece.view == "opcode"]
    program = store(bytes(plain), sample.key, opcode_ranges)
    return Build(elf, bytes(plain), program, notes, tuple(pieces))


def _link(files: dict[str, bytes], *, revised: bool) -> bytes:
    with tempfile.TemporaryDirectory(prefix="portkernel-sample-") as scratch:
        folder = Path(scratch)
        for name, data in files.items():
            (folder / name).write_bytes(data)
        stems = sorted(name.removesuffix(".s") for name in files if name.endswith(".s"))
        flags = ("--register-prefix-optional", "--fatal-warnings", f"--defsym=REVISED={revised:d}")
        for stem in stems:
            run_tool("as", *flags, f"{stem}.s", "-o", f"{stem}.o", folder=folder)
        run_tool(
            "ld",
            *(f"--defsym=SHIFT={REVISED_SHIFT * revised}", "-T", "link.ld", "--emit-relocs"),
            *(f"{stem}.o" for stem in stems),
            *("-o", "game.elf"),
            folder=folder,
        )
        return (folder / "game.elf").read_bytes()


def _iter_notes(data: bytes) -> Iterator[Note]:
    at = 0
    while at < len(data):
        address, owner, value = struct.unpack_from(">Iii", data, at)
        end = data.index(0, at + 12)
        words = tuple(data[at + 12 : end].decode().split())
        yield Note(address, None if owner < 0 else owner, value, words)
        at = end + 1
