"""Disassembly text, in Motorola syntax."""

import itertools
from collections.abc import Mapping

from port.m68k.decode import Instruction, Operand, signed
from port.m68k.forms import CONDITIONS, Mode

REGISTERS = (*(f"d{n}" for n in range(8)), *(f"a{n}" for n in range(8)))
_ONE_SIZE = {"btst", "bchg", "bclr", "bset", "moveq", "swap", "exg", "link", "stop", "tas", "dbra"}
_ONE_SIZE |= {"abcd", "sbcd", "nbcd", *(stem + c for stem in ("s", "db") for c in CONDITIONS)}


def text(instruction: Instruction, labels: Mapping[int, str] | None = None) -> str:
    """As `move.w $100e(pc,d0.w),d1`. Addresses found in `labels` are shown by name."""
    name, operands = instruction.name, instruction.operands
    if name == "link":
        operands = (operands[0], operands[1]._replace(value=signed(operands[1].value, 2)))
    if operands and operands[0].mode in (Mode.BRANCH8, Mode.BRANCH16):
        name += ".s" if instruction.length == 2 else ".w"
    elif instruction.size and name not in _ONE_SIZE:
        name += {1: ".b", 2: ".w", 4: ".l"}[instruction.size]
    return f"{name} {','.join(_operand(o, labels or {}) for o in operands)}".rstrip()


def _number(value: int) -> str:
    return str(value) if -10 < value < 10 else f"{'-' if value < 0 else ''}${abs(value):x}"


def _operand(operand: Operand, labels: Mapping[int, str]) -> str:
    register, value = REGISTERS[operand.register], operand.value
    index = f"{REGISTERS[operand.index_register]}.{'l' if operand.index_size == 4 else 'w'}"
    address = labels.get(value, f"${value:x}")
    match operand.mode:
        case Mode.DN | Mode.AN:
            return register
        case Mode.INDIRECT:
            return f"({register})"
        case Mode.POSTINC:
            return f"({register})+"
        case Mode.PREDEC:
            return f"-({register})"
        case Mode.DISP:
            return f"{_number(value)}({register})"
        case Mode.INDEX:
            return f"{_number(value)}({register},{index})"
        case Mode.SHORT:
            return f"{address}.w"
        case Mode.LONG:
            return f"{address}.l"
        case Mode.PC_DISP:
            return f"{address}(pc)"
        case Mode.PC_INDEX:
            return f"{address}(pc,{index})"
        case Mode.IMMEDIATE | Mode.QUICK:
            return f"#{_number(value)}"
        case Mode.LIST:
            return _register_list(value)
        case Mode.BRANCH8 | Mode.BRANCH16:
            return address
    return operand.mode.name.lower()


def _register_list(mask: int) -> str:
    parts = []
    for (_, listed), group in itertools.groupby(range(16), lambda n: (n // 8, mask >> n & 1)):
        first, *rest = (REGISTERS[n] for n in group)
        if listed:
            parts.append(f"{first}-{rest[-1]}" if rest else first)
    return "/".join(parts) or "#0"
