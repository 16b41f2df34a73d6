"""An independent 68000 with two views, whose untouched memory is noise."""

from typing import NamedTuple

import pytest

STACK, TRAPPED = 0xFFE000, 0xEF0000
BELOW_STACK = 0x100  # bytes that a stub may leave changed


class State(NamedTuple):
    pc: int
    registers: tuple[int, ...]
    sr: int
    written: dict[int, int]


def noise(at, is_fetch):
    """Small and even, so that it serves as a divisor, a shift or a status register alike."""
    return (at * 0x9E3779B1 + is_fetch * 0x55555555) >> 13 & 0x26 | 0x20


def execute(start, until, views, registers, flags, steps=60):
    """Run until `until(pc)`. `views` has the bytes of data reads and of fetches, by address."""
    cpu_class = pytest.importorskip("m68000_python").M68000CPU
    written = {}

    def read_byte(at, fc=0):
        is_fetch = fc in (2, 6)  # pc-relative reads too
        if at in written:
            return written[at]
        if at < 0x100:  # every exception leads to one place
            return TRAPPED.to_bytes(4)[at % 4]
        return views[is_fetch].get(at, noise(at, is_fetch))

    def read_word(at, fc=0):
        return read_byte(at, fc) << 8 | read_byte(at + 1, fc)

    def write_byte(at, value, fc=0):
        written[at] = value

    def write_word(at, value, fc=0):
        written[at], written[at + 1] = divmod(value, 0x100)

    cpu = cpu_class(read_byte, read_word, write_byte, write_word, function_codes=True)
    cpu.set_sr(0x2700 | flags)
    cpu.R[:] = [*registers, STACK]
    cpu.set_pc(start)
    for _ in range(steps):
        cpu.step()
        if (pc := cpu.PC & 0xFFFFFF) == TRAPPED:
            return None
        if until(pc):
            free = range(cpu.R[15] - BELOW_STACK, cpu.R[15])
            kept = {at: byte for at, byte in written.items() if at not in free}
            return State(pc, tuple(cpu.R), cpu.SR, kept)
    raise AssertionError(f"the code at {start:#x} runs on")


@pytest.fixture
def run():
    """The state afterwards, or None after an exception."""
    return execute
