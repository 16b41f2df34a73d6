"""Will MAME load these files, and how is it started?"""

import hashlib
import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from port.boards.cps2.catalogue import QSOUND_NAME
from port.boards.cps2.regions import region_size
from port.build.built_set import Made
from port.build.targets.common import MARK, Described, Names, Unsupported
from port.core.errors import FileError, RomError
from port.core.result import Finding, Gap
from port.rom.layout import BANK, Part, Region

_REGIONS: dict[Region, str] = {
    "program": "maincpu",
    "graphics": "gfx",
    "audio": "audiocpu",
    "samples": "qsound",
    "key": "key",
}
_LEAST = {"program": 0x400000, "audio": 0x50000, "key": 0x20}
_MACROS = {
    "plain": "ROM_LOAD",
    "banked": "ROM_LOAD",
    "swapped": "ROM_LOAD16_WORD_SWAP",
    "byte_of_2": "ROM_LOAD16_BYTE",
    "word_of_8": "ROM_LOAD64_WORD",
    "byte_of_8": "ROM_LOAD64_BYTE",
}


def refuse_rivals(out: Path, made: Made) -> None:
    """MAME takes a loose file before a zip's, and in a zip the right checksum before the name."""
    if made.known is None:
        return
    loose = out.with_name(made.known.name)
    for name in made.files if out.stem == made.known.name else ():
        if os.path.lexists(loose / name):
            raise FileError(
                f"MAME would load {loose / name} in place of the file in {out.name}",
                f"Move {loose} away, or build into another folder. Nothing was changed.",
            )
    holders = {(len(data), made.crc32[name]): name for name, data in made.files.items()}
    for part in made.known.files:
        twin = holders.get((part.size, part.crc32 or 0))
        if twin and made.files.get(part.name, made.files[twin]) != made.files[twin]:
            raise RomError(
                f"MAME would load {twin} in place of {part.name}, whose checksum it has",
                f"Change a spare byte of {twin} too, or leave {part.name} as it was.",
            )


def takes(made: Made) -> bool:
    """Whether stock MAME has a driver for just these files."""
    if made.known is None or made.layout is None or made.board != "cps2":
        return False
    wanted, given = (
        {(p.name, p.offset, p.size, p.load) for p in parts}
        for parts in (made.known.files, made.layout.files)
    )
    return wanted == given


def launch(out: Path, made: Made) -> str | None:
    if made.board == "megadrive":
        return shlex.join(["mame", "genesis", "-cart", str(out)])
    if made.known and takes(made) and out.stem == made.known.name:
        return shlex.join(["mame", made.known.name, "-rompath", str(out.parent)])
    return None


def advice(out: Path, made: Made) -> Iterator[Finding]:
    if made.layout is None:
        return
    if made.board != "cps2":
        yield _enlarged(made.board)
    elif made.known is None or not takes(made):
        message = "Its files are not those of a set that MAME lists."
        yield Finding("no_driver", "warning", out.name, message, "Add a driver to your emulator.")
    elif out.stem != made.known.name:
        message = f"MAME finds this set only as {made.known.name}.zip."
        remedy = f"Copy it under that name, or end `out` in /{made.known.name}.zip."
        yield Finding("set_name", "warning", out.name, message, remedy)
    if QSOUND_NAME not in made.files:
        message = f"The host does not carry {QSOUND_NAME}, which MAME needs."
        remedy = "Put your qsound_hle.zip beside the set."
        yield Finding("no_qsound_image", "warning", out.name, message, remedy)


def unconverted(host_board: str, made: Made) -> Iterator[Gap]:
    if made.board == "cps2-turbo" != host_board:
        why = (
            "it expects a decrypted program with the object registers at 0x665000, and the build "
            "changes neither; start from a host that is converted"
        )
        yield Gap("whether CPS2 Turbo can run the program", why)


def _enlarged(board: str) -> Finding:
    message = (
        f"Stock MAME, FBNeo and MiSTer cannot run a {board} set, and that board's emulator has "
        "no driver for this one."
    )
    return Finding("needs_emulator", "warning", board, message, "Add the .inc file to its driver.")


def rom_definition(made: Made, names: Names) -> Described:
    """For a fork of MAME, whose drivers list their files in the source."""
    layout = made.layout
    if layout is None or layout.parts("other"):
        raise Unsupported("it has files that belong to no known region")
    name = names.archive.replace("-", "_").lower()[:16]  # the longest name of a driver
    lines = [f"// {MARK} for a {made.board} board. Not compiled or run.", f"ROM_START( {name} )"]
    for region, tag in _REGIONS.items():
        size = max(region_size(layout, region), _LEAST.get(region, 0))
        if region == "program" and made.board in ("cps2-turbo", "cps2-wide"):
            size = 0x600000  # their maps reach that far
        lines.append(f'\tROM_REGION( {size:#x}, "{tag}", 0 )')
        lines += (f"\t{line}" for p in layout.parts(region) for line in _load(p, made))
    use = f"add this to the {made.board} driver's source, and copy the set as {name}.zip"
    return Described("\n".join([*lines, "ROM_END", ""]), use)


def _load(part: Part, made: Made) -> Iterator[str]:
    data = made.files[part.name]
    hashes = f"CRC({made.crc32[part.name]:08x}) SHA1({hashlib.sha1(data).hexdigest()})"
    first = min(BANK, part.size) if part.load == "banked" else part.size
    yield f'{_MACROS[part.load]}( "{part.name}", {part.offset:#x}, {first:#x}, {hashes} )'
    if first < part.size:
        yield f"ROM_CONTINUE( {part.offset + 2 * BANK:#x}, {part.size - first:#x} )"
