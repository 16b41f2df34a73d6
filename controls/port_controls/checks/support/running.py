"""Running 68000 code on m68000-python, an independent core, with CPS-2's two views."""

from collections.abc import Mapping
from typing import Any

from attrs import frozen

from port_controls.control import Unavailable

_BUS = 1 << 24
_STACK, _EXIT = 0xEF0000, 0xEF0010
_TRAPPED = 0xEF0020  # where every exception leads
_PROGRAM_SPACE = (2, 6)  # the function codes of fetches and pc-relative reads


@frozen
class Run:
    returned: bool  # false after an exception, or when the steps ran out
    registers: tuple[int, ...]  # d0 to a7, then the condition codes
    memory: bytearray


def call(
    entry: int,
    contents: Mapping[int, bytes],
    *,
    opcodes: Mapping[int, bytes] | None = None,
    steps: int = 10_000,
) -> Run:
    """Call `entry`. Memory is zeros but for `contents`; `opcodes` is what fetches see instead."""
    try:
        from m68000_python import M68000CPU
    except ImportError:
        raise Unavailable("m68000-python is missing", "Install portkernel[controls].") from None
    frame = {0: _TRAPPED.to_bytes(4) * 64, _STACK: _EXIT.to_bytes(4)}
    memory = _filled({**frame, **contents})
    fetched = memory if opcodes is None else _filled(opcodes)

    def read_byte(at: int, fc: int = 0) -> int:
        return (fetched if fc in _PROGRAM_SPACE else memory)[at]

    def read_word(at: int, fc: int = 0) -> int:
        seen = fetched if fc in _PROGRAM_SPACE else memory
        return seen[at] << 8 | seen[at + 1]

    def write_byte(at: int, value: int, fc: int = 0) -> None:
        memory[at] = value

    def write_word(at: int, value: int, fc: int = 0) -> None:
        memory[at], memory[at + 1] = value >> 8, value & 0xFF

    bus: Any = (read_byte, read_word, write_byte, write_word)
    cpu = M68000CPU(*bus, function_codes=opcodes is not None)
    cpu.set_sr(0x2700)
    cpu.R[15] = _STACK
    cpu.set_pc(entry)
    for _ in range(steps):
        cpu.step()
        if cpu.PC in (_EXIT, _TRAPPED):
            break
    return Run(cpu.PC == _EXIT, (*cpu.R, cpu.SR & 0x1F), memory)


def _filled(contents: Mapping[int, bytes]) -> bytearray:
    memory = bytearray(_BUS)
    for at, data in contents.items():
        memory[at : at + len(data)] = data
    return memory
