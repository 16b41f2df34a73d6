"""Single instructions run on m68000-python, to see which registers and flags they touch."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from port.m68k.decode import SP, Instruction, decode
from port.m68k.effects import VARIES, Effects, effects, effects_at
from port.m68k.forms import Flow, Mode
from port_controls.control import Figure, Unavailable, share

_AT, _HANDLER, _VECTORS = 0x20000, 0x40004, 0x100
_SUPERVISOR, _LONG = 0x2000, 0xFFFFFFFF


class _Outcome(NamedTuple):
    registers: list[int]
    status: int
    next: int
    accesses: list[tuple[int, ...]]


class _Core:
    """Memory holds even numbers that depend on the address, so that few accesses fault."""

    def __init__(self) -> None:
        try:
            from m68000_python import M68000CPU
        except ImportError:
            raise Unavailable("m68000-python is missing", "Install portkernel[controls].") from None
        self._code, self._accesses = b"", list[tuple[int, ...]]()
        self._cpu = M68000CPU(
            lambda at: self._read(at) & 0xFF, self._read, self._write, self._write
        )

    def _read(self, at: int) -> int:
        self._accesses.append((at,))
        if _AT <= at < _AT + len(self._code):
            return int.from_bytes(self._code[at - _AT :][:2])
        return _HANDLER & 0xFFFF if at < _VECTORS else at * 0x9E3779B1 >> 11 & 0xFFFE

    def _read_byte(self, at: int) -> int:
        return self._read(at) & 0xFF

    def _write(self, at: int, value: int) -> None:
        self._accesses.append((at, value))

    def run(self, code: bytes, registers: Sequence[int], flags: int) -> _Outcome:
        cpu, self._code, self._accesses = self._cpu, code, []
        cpu.halted = cpu._trace_pending = False
        cpu.set_sr(0x2700 | flags)
        cpu.usp, cpu.R[:] = 0x8000, registers
        cpu.set_pc(_AT)
        cpu.step()
        return _Outcome(list(cpu.R), cpu.SR, cpu.PC, self._accesses)


def effect_figures(first_words: range, *, damaged: bool = False) -> Iterator[Figure]:
    """With `damaged`, the core runs each instruction with another register in it."""
    chance, core = random.Random(68000), _Core()
    tails = [bytes(b & 0xF8 for b in chance.randbytes(8)) for _ in range(251)]
    states = [[chance.getrandbits(32) & ~1 for _ in range(16)] for _ in range(241)]
    codes = [word.to_bytes(2) + tails[word % len(tails)] for word in first_words]
    decoded = [(code, it) for code in codes if (it := decode(code, _AT, _AT))]
    ours = [effects(instruction) for _, instruction in decoded]
    words = np.frombuffer(b"".join(code for code, _ in decoded), ">u2").astype(np.uint16)
    rows = zip(*(c.tolist() for c in effects_at(words, np.arange(0, len(words), 5))), strict=True)
    single = [tuple(VARIES if value is None else value for value in each) for each in ours]
    alike = sum(row == each for row, each in zip(rows, single, strict=True))
    yield share("instructions whose effects are the same in arrays", alike, len(single))

    within, unmoved, stacked = list[bool](), list[bool](), list[bool]()
    flags_seen, flags_said = defaultdict[object, int](int), defaultdict[object, int](int)
    changed_total = defined_total = 0
    for n, ((code, instruction), said) in enumerate(zip(decoded, ours, strict=True)):
        before, other, flags = states[n % 241], states[(n + 1) % 241], chance.getrandbits(5)
        code = code[:1] + bytes([code[1] ^ damaged]) + code[2:]
        one = core.run(code, before, flags)
        faulted = one.next == _HANDLER and instruction.flow is not Flow.TRAP
        if faulted or not one.status & _SUPERVISOR:  # user mode has another stack pointer
            continue
        changed = sum(1 << r for r in range(16) if one.registers[r] != before[r])
        moved_flags = (one.status ^ flags) & 0x1F
        within.append(not changed & ~said.defined and not moved_flags & ~said.flags)
        changed_total += (changed & said.defined).bit_count()
        defined_total += said.defined.bit_count()
        flags_seen[instruction.name] |= moved_flags
        flags_said[instruction.name] |= said.flags
        if said.stack is not None:
            stacked.append(one.registers[SP] == before[SP] + said.stack & _LONG)
        mixed = [(before if said.used >> r & 1 else other)[r] for r in range(16)]
        unmoved.append(_alike(instruction, said, one, core.run(code, mixed, flags)))
    yield share("runs that change only what is said to be defined", sum(within), len(within))
    yield share("runs on which no unused register has a bearing", sum(unmoved), len(unmoved))
    yield share("constant stack changes that are right", sum(stacked), len(stacked))
    # A result can equal the old value, so these two show only that little is claimed in vain.
    yield share("defined registers seen to change", changed_total, defined_total, floor=0.9)
    agreed = sum(flags_seen[name] == bits for name, bits in flags_said.items())
    yield share("mnemonics seen to change all their flags", agreed, len(flags_said), floor=0.9)


def _alike(instruction: Instruction, said: Effects, one: _Outcome, two: _Outcome) -> bool:
    """The rest of a data register that is written in part keeps whatever it held."""
    last = instruction.operands[-1] if instruction.operands else None
    narrow = 1 << last.register & ~said.used if last and last.mode is Mode.DN else 0
    for register in (r for r in range(16) if said.defined >> r & 1):
        mask = (1 << 8 * instruction.size) - 1 if narrow >> register & 1 else _LONG
        if (one.registers[register] ^ two.registers[register]) & mask:
            return False
    return one[1:] == two[1:]
