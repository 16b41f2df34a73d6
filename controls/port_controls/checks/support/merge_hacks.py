"""Hacks of zlib, each assembled and linked on its own against the base's symbols.

A hack is assembler source, with three additions:

    at PLACE        what follows goes there; PLACE is an expression of the linker's
    copy FROM, TO   the base's bytes
    NAME@N          the address of instruction N of the function NAME

Its `moves` relink a function or table: it is linked at another address, and so is every
relocation that zlib's own link recorded for it.
"""

import functools
import hashlib
import pickle
import re
from pathlib import Path

from attrs import frozen

from port.rig.toolchain import run_tool
from port_controls.inputs import compiled, elf
from port_controls.inputs.cache import cached

BASE = compiled.HIGH
FREE, END = 0x130000, 0x134000  # the base is padded with 0xFF up to END
_NUMBERED = re.compile(r"(\w+)@(\d+)")


def zlib() -> compiled.Program:
    return compiled.link("zlib", BASE, "-Os")


def base_image() -> bytes:
    return zlib().data.ljust(END - BASE, b"\xff")


@functools.cache
def symbol(name: str) -> elf.Symbol:
    return next(found for found in zlib().truth.symbols if found.name == name)


def instruction(function: str, index: int) -> int:
    """The address of a function's instruction, by the compiler's labels."""
    return [at for at in zlib().truth.instructions if at in symbol(function).span][index]


@frozen
class Hack:
    source: str = ""
    moves: tuple[tuple[str, int], ...] = ()  # a symbol, and where a relink puts it
    wipes: bool = False  # the old copies are overwritten with 0xFF

    def image(self) -> bytes:
        recipe = repr(self).encode() + zlib().data + Path(__file__).read_bytes()
        name = f"merge-hacks/{hashlib.sha256(recipe).hexdigest()[:16]}.pickle"
        image = bytearray(base_image())
        for at, data in pickle.loads(cached(name, self._link).read_bytes()):
            image += b"\xff" * (at - BASE - len(image))
            image[at - BASE : at - BASE + len(data)] = data
        return bytes(image)

    def _link(self, scratch: Path) -> bytes:
        """The address and bytes of each section that the linker makes."""
        (scratch / "base.bin").write_bytes(base_image())
        source = "\n".join([*(self._relinked(*move) for move in self.moves), self.source])
        source = _NUMBERED.sub(lambda m: f"{instruction(m[1], int(m[2])):#x}", source)
        places: list[str] = []

        def section(match: re.Match[str]) -> str:
            places.append(match[1])
            return f'.section .s{len(places) - 1},"ax"'

        source = re.sub(r"(?m)(?:^|;)\s*at ([^;\n]+)", lambda m: "\n" + section(m), source)
        run_tool("as", "-o", "hack.o", folder=scratch, stdin=(_MACROS + source + "\n").encode())
        symbols = "".join(f'"{s.name}" = {s.address:#x};\n' for s in zlib().truth.symbols)
        sections = "".join(
            f".s{n} ({place}) : SUBALIGN(1) {{ start{n} = .; *(.s{n}) }}\n"
            for n, place in enumerate(places)
        )
        script = f"FREE = {FREE:#x}; END = {END:#x};\n{symbols}SECTIONS {{\n{sections}}}"
        (scratch / "hack.ld").write_text(script, encoding="utf-8")
        run_tool("ld", "-T", "hack.ld", "-e", "0", "hack.o", "-o", "hack.elf", folder=scratch)
        listed = run_tool("nm", "hack.elf", folder=scratch).decode()
        pieces = []
        for address, n in re.findall(r"(\w+) \w start(\d+)", listed):
            run_tool("objcopy", "-O", "binary", "-j", f".s{n}", "hack.elf", "out", folder=scratch)
            pieces.append((int(address, 16), (scratch / "out").read_bytes()))
        return pickle.dumps(pieces)

    def _relinked(self, name: str, to: int) -> str:
        """The symbol's bytes at `to`, and a new relocation for each that zlib's link recorded."""
        span, relocations = symbol(name).span, zlib().truth.relocations
        lines, at = [f"at {to:#x}", f"moved_{name}:"], span.start

        def operand(relocation: elf.Relocation) -> str:
            target = relocation.target
            value = f"moved_{name}+{target - span.start}" if target in span else f"{target:#x}"
            return f".long {value}"

        for inner in sorted((r for r in relocations if r.site in span), key=lambda r: r.site):
            lines += [f"copy {at:#x}, {inner.site:#x}", operand(inner)]
            at = inner.site + 4
        lines.append(f"copy {at:#x}, {span.end:#x}")
        for outer in (r for r in relocations if r.target in span and r.site not in span):
            lines += [f"at {outer.site:#x}", operand(outer)]
        if self.wipes:
            lines += [f"at {span.start:#x}", f".fill {span.size}, 1, 0xff"]
        return "\n".join(lines)


_MACROS = f"""
.macro copy from, to
.if \\to - \\from
.incbin "base.bin", \\from - {BASE:#x}, \\to - \\from
.endif
.endm
"""
