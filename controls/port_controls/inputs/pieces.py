"""Lua and zlib linked so that each object file's code and data can be given a place of its own.

    packed = link("zlib", 0x1000)
    apart = relink(packed, {"inflate.text": 0x80000})  # everything else stays where it was

This zlib runs: `zlib_driver.c` supplies an entry, `drive`, and the arithmetic that gcc calls.
"""

import functools
import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path

from attrs import field, frozen

from port.core.ranges import Range
from port.rig.toolchain import run_tool
from port.workspace.receipts import Input
from port_controls.inputs import elf
from port_controls.inputs.cache import Binary, cached
from port_controls.inputs.compiled import FLAGS, SOURCES, Name, recipe, unpack

_DRIVER = Path(__file__).with_name("zlib_driver.c")
_SECTIONS = ("text", "rodata", "data")


@frozen
class Linked(Binary):
    name: Name
    pieces: Mapping[str, Range] = field(repr=False)  # such as "inflate.text"
    functions: Mapping[str, Range] = field(repr=False)
    relocations: int

    def read(self, span: Range) -> bytes:
        return self.data[span.start - self.base : span.end - self.base]


def link(name: Name, base: int) -> Linked:
    """Every piece in turn from `base`: code, then constants, then variables."""
    return _linked(name, base, {})


def relink(before: Linked, places: Mapping[str, int]) -> Linked:
    staying = {piece: span.start for piece, span in before.pieces.items()}
    return _linked(before.name, before.base, {**staying, **places})


def _linked(name: Name, base: int, places: Mapping[str, int]) -> Linked:
    layout = hashlib.sha256(repr((base, sorted(places.items()))).encode()).hexdigest()[:12]
    make = functools.partial(_link, name, base, places)
    facts, _, image = cached(f"{_stem(name)}-{layout}", make).read_bytes().partition(b"\n")
    *spans, relocations = json.loads(facts)
    pieces, functions = ({key: Range(*span) for key, span in some.items()} for some in spans)
    identity = Input(f"{name} in pieces, layout {layout}", SOURCES[name].sha256, "-m68000 -O2")
    start = min(span.start for span in pieces.values())
    return Linked(identity, image, start, name, pieces, functions, relocations)


@functools.cache
def _stem(name: Name) -> str:
    steps = recipe().encode() + Path(__file__).read_bytes() + _DRIVER.read_bytes()
    return f"pieces-{hashlib.sha256(steps).hexdigest()[:12]}/{name}"


def _compile(name: Name, scratch: Path) -> bytes:
    """An archive of the object files, with an `rts` for each library function that they lack."""
    source = SOURCES[name]
    unpack(source, scratch)
    units = sorted(file.name for file in scratch.iterdir() if re.fullmatch(source.units, file.name))
    if name == "zlib":
        (scratch / "driver.c").write_bytes(_DRIVER.read_bytes())
        units.append("driver.c")
    run_tool("gcc", "-O2", *FLAGS, *source.flags, "-c", *units, folder=scratch)
    objects = [unit.removesuffix(".c") + ".o" for unit in units]
    run_tool("ld", "-r", *objects, "-o", "all.ro", folder=scratch)
    lacking = run_tool("nm", "-u", "all.ro", folder=scratch).split()[1::2]
    stubs = b"".join(b".globl %b\n%b: rts\n" % (symbol, symbol) for symbol in lacking)
    run_tool("as", "-o", "stubs.o", folder=scratch, stdin=stubs)
    run_tool("ar", "rcD", "all.a", *objects, "stubs.o", folder=scratch)
    return (scratch / "all.a").read_bytes()


def _link(name: Name, base: int, places: Mapping[str, int], scratch: Path) -> bytes:
    """A line of JSON, then the image."""

    def tool(*words: str | Path) -> str:
        return run_tool(str(words[0]), *words[1:], folder=scratch).decode()

    archive = cached(f"{_stem(name)}.a", functools.partial(_compile, name))
    tool("ar", "x", archive)
    objects = tool("ar", "t", archive).split()
    script = [f"SECTIONS {{ . = {base};"]
    for section in _SECTIONS:
        for file in objects:
            piece = f"{file.removesuffix('.o')}.{section}"
            script.append(f"{piece} {places.get(piece, '')} : {{ {file}(.{section}*) }}")
    script.append(f".bss {elf.RAM_START} (NOLOAD) : {{ *(.bss*) *(COMMON) }}")
    script.append("/DISCARD/ : { *(.note*) *(.comment) } }")
    (scratch / "layout.ld").write_text("\n".join(script), encoding="utf-8")
    options = ("--emit-relocs", "-z", "noexecstack", "-e", "0", "-T", "layout.ld")
    tool("ld", *options, *objects, "-o", "image.elf")
    tool("objcopy", "-O", "binary", "image.elf", "image.bin")

    headers = re.findall(r"\d+ (\w+\.\w+) +(\w{8}) +(\w{8})", tool("objdump", "-h", "image.elf"))
    symbols = re.findall(r"(\w{8}) (\w{8}) [tT] (\S+)", tool("nm", "-S", "image.elf"))
    facts = (
        {piece: _span(at, size) for piece, size, at in headers if int(size, 16)},
        {symbol: _span(at, size) for at, size, symbol in symbols},
        tool("objdump", "-r", "image.elf").count("R_68K_"),
    )
    return json.dumps(facts).encode() + b"\n" + (scratch / "image.bin").read_bytes()


def _span(start: str, size: str) -> tuple[int, int]:
    return int(start, 16), int(start, 16) + int(size, 16)
