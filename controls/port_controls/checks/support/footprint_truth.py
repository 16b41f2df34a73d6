"""What a fighter, or a row of one of Lua's tables, reaches. No kernel analysis takes part."""

import bisect
import functools
import itertools
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from port.core.address import BUS_MASK
from port.core.ranges import Range
from port.rig.toolchain import run_tool
from port_controls.inputs.compiled import Program
from port_controls.samples import Sample, assemble, truth

_GLOBALS = 0xFF8000  # where both games keep a5
_LINE = re.compile(r"^ *([0-9a-f]+):\t(.*)", re.MULTILINE)
_DISPLACED = re.compile(r"%(a[0-5]|fp)@\((-?\d+)\)")
_IN_RAM = re.compile(r"\b(ff[0-9a-f]{4}) <")
_PC_RELATIVE = re.compile(r"(?:^b\w+ |%pc@\()(?:0x)?([0-9a-f]+)\b")


class Needs(NamedTuple):
    """Each as pairs of an address, or an offset, and the instruction that names it."""

    program: frozenset[tuple[int, int]]
    variables: frozenset[tuple[int, int]]
    fields: frozenset[tuple[int, int]]


def _listing(name: str, content: bytes, *flags: str) -> dict[int, str]:
    with tempfile.TemporaryDirectory(prefix="portkernel-listing-") as scratch:
        Path(scratch, name).write_bytes(content)
        text = run_tool("objdump", *flags, "--no-show-raw-insn", name, folder=Path(scratch))
    return {int(at, 16): line for at, line in _LINE.findall(text.decode())}


@functools.cache
def _sample_listing(sample: Sample) -> dict[int, str]:
    return _listing("game.elf", assemble(sample).elf, "-dz")


def needs(sample: Sample, id: int) -> Needs:
    """Addresses from the linker's relocations; variables and fields from objdump's operands."""
    known, listing = truth(sample), _sample_listing(sample)
    spans, starts = known.footprint(id), sorted(known.instructions)

    def own(address: int) -> bool:
        return any(address in span for span in spans)

    program = {
        (link.target, starts[bisect.bisect(starts, link.address) - 1])
        for link in known.relocations
        if own(link.address) and not own(link.target)
    }
    variables, fields = set(), set()
    for at in filter(own, starts):
        variables |= {(int(address, 16), at) for address in _IN_RAM.findall(listing[at])}
        for register, offset in _DISPLACED.findall(listing[at]):
            if register == "a5":
                variables.add(((_GLOBALS + int(offset)) & BUS_MASK, at))
            else:
                fields.add((int(offset), at))
    return Needs(frozenset(program), frozenset(variables), frozenset(fields))


class Closure:
    """A program's symbols as a graph. What the assembler resolved itself comes from objdump.

    With `falling`, a function that ends in a call leads to the next. The compiler knew that such
    a call never returns, but in this image `longjmp` and `abort` are stubs that do.
    """

    def __init__(self, program: Program, without: Range, *, falling: bool) -> None:
        self._symbols = [symbol for symbol in program.truth.symbols if symbol.size]
        self._starts = [symbol.address for symbol in self._symbols]
        self._onward: dict[int, set[int]] = defaultdict(set)
        for site, target in (*_links(program), *(_falls(program) if falling else ())):
            source, to = self._holder(site), self._holder(target)
            if source is not None and to is not None and site not in without:
                self._onward[source].add(to)

    def _holder(self, address: int) -> int | None:
        symbol = self._symbols[bisect.bisect(self._starts, address) - 1]
        return symbol.address if address in symbol.span else None

    def of(self, start: int) -> set[int]:
        found, todo = {start}, [start]
        while todo:
            new = self._onward[todo.pop()] - found
            found |= new
            todo += new
        return found


@functools.cache
def _text(data: bytes, base: int) -> dict[int, str]:
    return _listing("image.bin", data, "-Dz", "-bbinary", "-mm68k:68000", f"--adjust-vma={base}")


def _links(program: Program) -> Iterator[tuple[int, int]]:
    yield from ((link.site, link.target) for link in program.truth.relocations)
    listing = _text(program.data, program.base)
    for at in program.truth.instructions:
        yield from ((at, int(to, 16)) for to in _PC_RELATIVE.findall(listing.get(at, "")))


def _falls(program: Program) -> Iterator[tuple[int, int]]:
    listing, starts = _text(program.data, program.base), program.truth.instructions
    for function, following in itertools.pairwise(program.truth.functions):
        last = starts[bisect.bisect_left(starts, function.span.end) - 1]
        if listing.get(last, "").startswith(("jsr", "bsr")):
            yield last, following.address
