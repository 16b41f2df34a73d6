"""Read the 68000's exception vectors."""

from collections.abc import Iterator

from port.core.address import BUS_MASK
from port.rom.image import Program, View


def vectors(program: Program) -> Iterator[tuple[int, View, int]]:
    """Each exception vector that points into the program: where it is, its view and its target."""
    for offset in range(4, 0x100, 4) if program.has_vectors else ():
        view: View = "opcode" if offset == 4 else "data"  # only reset is fetched as program
        if program.holds(at := program.base + offset, 4):
            target = program.number(at, 4, view) & BUS_MASK
            if target >= program.base + 8 and program.holds(target):
                yield at, view, target
