"""Lua 5.4.4 (MIT licence) and zlib 1.2.13 (zlib licence), compiled for the 68000.

    low, high = link("lua", LOW), link("lua", HIGH)
    low.data, low.base, low.truth.instructions, low.truth.relocations

The two links differ only in their address, so each is the exact answer to moving the other.
"""

import functools
import hashlib
import pickle
import re
import tarfile
from pathlib import Path, PurePosixPath
from typing import Literal

from attrs import field, frozen

from port.rig.programs import CROSS, MissingProgram, ProgramFailed
from port.rig.toolchain import run_tool
from port.workspace.receipts import Input
from port_controls.inputs import elf, registries
from port_controls.inputs.cache import Binary, cached

Name = Literal["lua", "zlib"]
NAMES: tuple[Name, ...] = ("lua", "zlib")
LOW, HIGH = 0x1000, 0x123400
LEVELS = ("-O2", "-Os", "-O0")


@frozen
class Program(Binary):
    truth: elf.Truth = field(repr=False)


@frozen
class Source:
    package: str
    tarball: str
    sha256: str
    units: str  # a pattern for the names of the C files to compile
    flags: tuple[str, ...] = ()


SOURCES = {
    "lua": Source(
        "lua5.4",
        "lua5.4_5.4.4.orig.tar.gz",
        "164c7849653b80ae67bec4b7473b884bf5cc8d2dca05653475ec2ed27b9ebf61",
        r"(?!luac\.)\w+\.c",
    ),
    "zlib": Source(
        "zlib",
        "zlib_1.2.13.dfsg.orig.tar.bz2",
        "71feb7947e3c00ef125f83b79a4e529bde31171e5babe48b391f06758d1ab0a1",
        r"(adler32|crc32|deflate|inflate|infback|inffast|inftrees|trees|zutil)\.c",
        ("-DZ_SOLO",),
    ),
}
FLAGS = ("-fno-pic", "-fno-stack-protector", "-fno-asynchronous-unwind-tables")
_LAYOUT = f"""SECTIONS {{
  .text : {{ *(.text*) }} .rodata : {{ *(.rodata*) }} .data : {{ *(.data*) }}
  .bss {elf.RAM_START:#x} (NOLOAD) : {{ *(.bss*) *(COMMON) }}
  /DISCARD/ : {{ *(.note*) *(.comment) }}
}}"""


@functools.cache
def link(name: Name, base: int = LOW, optimise: str = "-O2") -> Program:
    """One program at one address and optimisation level, with its truth."""
    source = SOURCES[name]
    flags = (optimise, *FLAGS, *source.flags)
    stem = f"compiled-{recipe()}/{name}{optimise}"

    def make(scratch: Path) -> bytes:
        objects = cached(f"{stem}.o", functools.partial(_compile, source, flags))
        return pickle.dumps(link_objects(objects, base, scratch))

    # Reading the ELF takes seconds, so the cache holds what was read. Only this code writes it.
    image, truth = pickle.loads(cached(f"{stem}-{base:#x}.pickle", make).read_bytes())
    how = " ".join(["-m68000", *flags, f"-Ttext={base:#x}"])
    return Program(Input(f"{name}{optimise} at {base:#x}", source.sha256, how), image, base, truth)


@functools.cache
def recipe() -> str:
    """Changes whenever the tools or the way they are used do."""
    versions = [run_tool(tool, "--version", folder=Path()) for tool in ("gcc", "ld")]
    steps = [Path(file).read_bytes() for file in (__file__, elf.__file__)]
    return hashlib.sha256(b"".join(versions + steps)).hexdigest()[:12]


def _compile(source: Source, flags: tuple[str, ...], scratch: Path) -> bytes:
    """Every unit, labelled and joined into one relocatable object."""
    try:
        run_tool(
            "gcc", "-E", "-", folder=scratch, stdin=b"#include <stdio.h>\n#include <errno.h>\n"
        )
    except ProgramFailed:
        raise MissingProgram(f"{CROSS}gcc") from None
    unpack(source, scratch)
    units = sorted(file.stem for file in scratch.iterdir() if re.fullmatch(source.units, file.name))
    for unit in units:
        assembly = run_tool("gcc", *flags, "-S", f"{unit}.c", "-o", "-", folder=scratch)
        run_tool("as", "-o", f"{unit}.o", folder=scratch, stdin=labelled(assembly))
    run_tool("ld", "-r", *(f"{unit}.o" for unit in units), "-o", "all.ro", folder=scratch)
    return (scratch / "all.ro").read_bytes()


def unpack(source: Source, scratch: Path) -> None:
    def download(folder: Path) -> bytes:
        return registries.debian_tarball(source.package, folder).read_bytes()

    with tarfile.open(cached(source.tarball, download, source.sha256)) as tarball:
        for member in tarball:
            path = PurePosixPath(member.name)
            wanted = path.parts[1:-1] in ((), ("src",)) and path.suffix in (".c", ".h")
            if wanted and (file := tarball.extractfile(member)):
                (scratch / path.name).write_bytes(file.read())


def labelled(assembly: bytes) -> bytes:
    lines = []
    for number, line in enumerate(assembly.splitlines(keepends=True)):
        if re.match(rb"\t[a-z]", line):
            lines.append(b"I_%d:\n" % number)
        elif re.match(rb"\t\.word \.L\d+-\.L", line):
            lines.append(b"T_%d:\n" % number)
        lines.append(line)
    return b"".join(lines)


def link_objects(objects: Path, base: int, scratch: Path) -> tuple[bytes, elf.Truth]:
    # Stubs instead of libraries: Debian's libgcc holds 68020 instructions even for -m68000.
    undefined = run_tool("nm", "-u", objects, folder=scratch).split()[1::2]
    stubs = b"".join(b".globl %b\n.size %b,2\n%b: rts\n" % (name, name, name) for name in undefined)
    run_tool("as", "-o", "stubs.o", folder=scratch, stdin=stubs)
    (scratch / "layout.ld").write_text(_LAYOUT, encoding="utf-8")
    options = ("--emit-relocs", "-z", "noexecstack", "-T", "layout.ld")
    place = (f"-Ttext={base:#x}", "-e", f"{base:#x}")
    run_tool("ld", *options, *place, objects, "stubs.o", "-o", "image.elf", folder=scratch)
    run_tool("objcopy", "-O", "binary", "image.elf", "image.bin", folder=scratch)
    image = (scratch / "image.bin").read_bytes()
    return image, elf.read_truth((scratch / "image.elf").read_bytes(), image, base)
