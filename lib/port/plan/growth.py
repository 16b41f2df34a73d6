"""Lengthen a one-file host for `grow_to`."""

import attrs

from port.analysis.rom import Rom
from port.core.address import BUS_MASK, hex_address
from port.core.errors import ArgumentError
from port.core.ranges import Range

_ONE_FILE = ("raw", "megadrive")


def grown(host: Rom, end: int | None) -> Rom:
    """Padded up to the address `end`, and free there. Its hash stays that of the host."""
    if end is None:
        return host
    return host.once("grown", lambda: _padded(host, end), given=end)


def _padded(host: Rom, end: int) -> Rom:
    image, program = host.image, host.program
    if image.board not in _ONE_FILE:
        raise ArgumentError(
            f"grow_to: {image.name} is a {image.board} set, whose files have fixed sizes",
            "Drop grow_to.",
        )
    last = program.ram.start if program.base < program.ram.start else BUS_MASK + 1
    if end % 2 or not program.range.end <= end <= last:
        raise ArgumentError(
            f"grow_to: {hex_address(end)} is no end for a program that spans {program.range}",
            f"Give an even address from its end up to {hex_address(last)}.",
        )
    data = program.data.ljust(end - program.base, b"\xff")
    image = attrs.evolve(image, program=attrs.evolve(program, data=data, opcodes=data))
    hints = attrs.evolve(host.hints, free=(*host.hints.free, Range(program.range.end, end)))
    return attrs.evolve(host, image=image, hints=hints)
