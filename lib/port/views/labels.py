"""Format labels and comments as a script for another tool.

Names come from ROMs, plugins and symbol files, and a script is a program. So a name is cut down to
letters and digits, and a comment to characters that no command language acts on.
"""

import base64
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from port.analysis.listing.annotations import Annotation

_LONGEST_NAME, _LONGEST_COMMENT = 100, 300
# Python 2 and 3, for Jython and PyGhidra. Jython cannot compile a large list or a long string, so
# the rows are comments at the end, which the script reads from its own file.
_GHIDRA = """\
# Labels and comments from portkernel. Load the program at its own addresses, then run this.
# @category portkernel

with open(getSourceFile().getAbsolutePath()) as source:
    rows = [line.rstrip("\\r\\n").split("|")[1:] for line in source if line.startswith("#|")]

for place, kind, name, comment in rows:
    address = toAddr(int(place, 16))
    if name:
        createLabel(address, name, True)
    if not currentProgram.getMemory().contains(address):
        continue
    if kind == "function":
        disassemble(address)
        if getFunctionAt(address) is None:
            createFunction(address, name or None)
    if comment and not getPreComment(address):
        setPreComment(address, comment)
"""


def script(format: str, notes: Sequence["Annotation"]) -> str:
    write = {"mame": _mame, "ghidra": _ghidra, "radare2": _radare2}[format]
    return "".join(f"{line}\n" for line in write(notes, _identifiers(notes)))


def _mame(notes: Sequence["Annotation"], names: dict[int, str]) -> Iterator[str]:
    """Its debugger has no labels, so the name opens the comment."""
    yield "// Comments from portkernel, for MAME's debugger: source FILE, or -debugscript FILE"
    for note in notes:
        text = ": ".join(filter(None, (names.get(note.address), _harmless(note.comment))))
        yield f'comadd 0x{note.address:06x},"{text}"'


def _ghidra(notes: Sequence["Annotation"], names: dict[int, str]) -> Iterator[str]:
    yield _GHIDRA
    for note in notes:
        name = names.get(note.address, "")
        yield f"#|0x{note.address:06x}|{note.kind}|{name}|{_harmless(note.comment)}"


def _radare2(notes: Sequence["Annotation"], names: dict[int, str]) -> Iterator[str]:
    yield "# Labels and comments from portkernel, for radare2: r2 -i FILE"
    yield from ("e asm.arch=m68k", "e asm.bits=32", "e cfg.bigendian=true", "fs portkernel")
    yield "e anal.in=io.maps"  # a bare image may be mapped as not executable
    for note in notes:
        if note.address in names:
            yield f"f {names[note.address]} 1 @ 0x{note.address:06x}"
        if note.comment:
            encoded = base64.b64encode(_harmless(note.comment).encode()).decode()
            yield f"CCu base64:{encoded} @ 0x{note.address:06x}"
    for note in notes:
        if note.kind == "function" and note.address in names:
            yield f"af {names[note.address]} @ 0x{note.address:06x}"
    yield "fs *"


def _identifiers(notes: Sequence["Annotation"]) -> dict[int, str]:
    """Names that become alike, or that are cut short, stay apart."""
    names: dict[int, str] = {}
    taken: set[str] = set()
    for note in notes:
        if note.name:
            name = re.sub(r"[^A-Za-z0-9_]|^(?=[0-9])", "_", note.name)[:_LONGEST_NAME]
            while name in taken:
                name += f"_{note.address:06x}"
            taken.add(name)
            names[note.address] = name
    return names


def _harmless(comment: str) -> str:
    return re.sub(r"[^A-Za-z0-9 _.,:;$()'-]", "_", comment)[:_LONGEST_COMMENT]
