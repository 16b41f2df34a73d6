"""How a game's code takes a bank from its bank table to a sprite's Y word.

It follows one register through straight code. That finds the usual masks; it proves nothing
about other paths, so the best verdict is that no mask was seen.
"""

from collections.abc import Iterator
from typing import Literal

import attrs
import numpy as np

from port.analysis.rom import Rom
from port.core.address import Address
from port.m68k.decode import Instruction, Operand, decode
from port.m68k.forms import Access, Flow, Mode
from port.m68k.text import text

STOCK_BITS = 0x6000
_REACH = 24  # instructions
_KEEPS_BITS = ("or", "ori", "add", "addi", "addq", "sub", "subi", "subq", "eor", "eori")
_MEMORY = range(Mode.INDIRECT, Mode.LONG + 1)


@attrs.frozen
class BankPath:
    """From a read of the bank to where it is stored, or lost from sight."""

    read: Address
    end: Literal["stored", "lost"]
    masks: tuple[tuple[Address, int, str], ...] = ()  # each `and`: place, bits kept, text
    field: int | None = None  # if it is stored in a struct, the offset


@attrs.frozen
class BankStore:
    """An instruction that puts a constant in the bank's field."""

    address: Address
    value: int  # as bits of the Y word
    operand: Address | None  # of its top byte; None for `clr`
    text: str


@attrs.frozen
class BankField:
    loads: tuple[BankPath, ...]  # from the table
    draws: tuple[BankPath, ...]  # from the field that those fill
    stores: tuple[BankStore, ...]


def bank_field(rom: Rom) -> BankField | None:
    """None if the game declares no bank table."""
    game = rom.game
    table = next((t for t in game.tables if t.name == game.bank_table), None) if game else None
    if table is None:
        return None
    readers = {t.reader for t in rom.survey.data_tables if t.address == table.address}
    reads = (_at(rom, address) for address in sorted(readers or {table.reader or -1}))
    loads = tuple(_follow(rom, read) for read in reads if read and len(read.operands) == 2)
    draws, stores = [], []
    for offset in sorted({path.field for path in loads if path.field is not None}):
        for use in _uses(rom, offset):
            first, last = use.operands[0], use.operands[-1]
            if _is_field(first, offset) and last.mode is Mode.DN and use.name != "cmp":
                draws.append(_follow(rom, use))
            elif _is_field(last, offset) and (store := _constant(use)):
                stores.append(store)
    return BankField(loads, tuple(draws), tuple(stores))


def _at(rom: Rom, address: int) -> Instruction | None:
    return decode(rom.program.opcodes, address, rom.program.base)


def _is_field(operand: Operand, offset: int) -> bool:
    return operand.mode is Mode.DISP and operand.value == offset and operand.register != 15


def _uses(rom: Rom, offset: int) -> Iterator[Instruction]:
    """Byte and word instructions that name this displacement."""
    code, starts = rom.program.opcodes, rom.survey.starts
    words = np.frombuffer(code, ">u2", len(code) // 2)
    first = (starts - rom.program.base) // 2
    near = np.minimum(first[:, None] + np.arange(1, 4), len(words) - 1)
    for address in starts[(words[near] == offset & 0xFFFF).any(axis=1)].tolist():
        found = _at(rom, address)
        if found and found.size in (1, 2) and any(_is_field(o, offset) for o in found.operands):
            yield found


def _constant(use: Instruction) -> BankStore | None:
    if use.name == "clr":
        return BankStore(use.address, 0, None, text(use))
    if use.name != "move" or use.operands[0].mode is not Mode.IMMEDIATE:
        return None
    value = use.operands[0].value << 8 * (2 - use.size)
    return BankStore(use.address, value, use.address + 4 - use.size, text(use))


def _follow(rom: Rom, read: Instruction) -> BankPath:
    held = read.operands[-1]
    if held.mode in _MEMORY:
        return BankPath(read.address, "stored", (), held.value if held.mode is Mode.DISP else None)
    # A byte holds the top half of the word.
    shift, masks = 8 * (read.size == 1), list[tuple[int, int, str]]()
    step: Instruction | None = read
    for _ in range(_REACH):
        if step is None or step.flow not in (Flow.NEXT, Flow.BRANCH):
            break
        if (step := _at(rom, step.address + step.length)) is None or not step.operands:
            continue
        source, target = step.operands[0], step.operands[-1]
        reads_it = len(step.operands) == 2 and _names(source, held)
        if reads_it and target.mode in _MEMORY and target.access is not Access.READ:
            if target.register == 15 and target.mode is Mode.PREDEC:
                continue  # saved on the stack
            field = target.value if target.mode is Mode.DISP else None
            return BankPath(read.address, "stored", tuple(masks), field)
        if reads_it and target.mode is Mode.DN and step.name in ("move", *_KEEPS_BITS):
            held = target
        elif _names(target, held) and target.access in (Access.WRITE, Access.MODIFY):
            if step.name in ("and", "andi") and source.mode is Mode.IMMEDIATE:
                kept = source.value | (0xFF00 if step.size == 1 and not shift else 0)
                masks.append((step.address, kept << shift & 0xFFFF, text(step)))
            elif step.name not in _KEEPS_BITS:
                break
    return BankPath(read.address, "lost", tuple(masks))


def _names(operand: Operand, held: Operand) -> bool:
    if operand.mode is Mode.LIST:
        return bool(operand.value >> held.register & 1)
    return operand.mode in (Mode.DN, Mode.AN) and operand.register == held.register
