"""Run one instruction on partly known values, and log what it does with the program's data."""

import copy
import enum
import functools
import operator
from typing import NamedTuple

from port.analysis.layouts.symbolic.environment import Environment
from port.analysis.layouts.symbolic.events import FIELD
from port.analysis.replay.values import (
    INDEX,
    MASKS,
    SMALL,
    UNKNOWN,
    C,
    Flags,
    N,
    Source,
    Trust,
    V,
    Value,
    X,
    Z,
    extended,
    holds,
    merged,
    scaled,
    shifted,
    summed,
)
from port.analysis.results.xrefs import LOWEST
from port.core.address import BUS_MASK
from port.m68k import forms
from port.m68k.decode import SP, Instruction, Operand, signed
from port.m68k.effects import ADDS, COMPARES, COPIES, SUBTRACTS, by_opcode
from port.m68k.forms import AN, DISP, DN, IMMEDIATE, LIST, POSTINC, PREDEC, QUICK, Access, Mode

# Keys of a thread's memory that are no addresses: struct fields by offset, and the stack.
FIELDS, STACK = 0x40000000, 0x70000000
_FRAMES = STACK - 0x1000000
_MOST_KEPT = 48  # places in memory
_MOST_AHEAD = 6  # instructions from a load to the store that completes a copy
_POINTED = (forms.INDIRECT, POSTINC, PREDEC, forms.INDEX)
_LOGIC = {"and": operator.and_, "or": operator.or_, "eor": operator.xor}
_BITS = {"btst": None, "bset": operator.or_, "bchg": operator.xor, "bclr": lambda a, b: a & ~b}
_SHIFTS = ("lsl", "lsr", "asl", "asr", "rol", "ror", "roxl", "roxr")


class Did(enum.IntEnum):
    """What was done with a source."""

    LOADED = enum.auto()  # from the cell `other`
    USED = enum.auto()  # as an address
    COUNTED = enum.auto()
    PAIRED = enum.auto()  # compared with, or subtracted from, the source `other`
    STORED = enum.auto()
    OUTPUT = enum.auto()  # written whole to the hardware address `other`
    # Written in parts, as a DMA chip or another CPU wants it. `other` tells the parts apart.
    HANDED = enum.auto()


class Event(NamedTuple):
    did: Did
    source: Source
    is_sure: bool
    other: "int | Source" = 0


class Read(NamedTuple):
    address: int
    size: int
    copier: int  # the instruction, if it copies this to what may be RAM; else 0
    is_sure: bool


class Thread:
    """One path. It is sure until a loop goes on whose end no data decides."""

    def __init__(self, at: int) -> None:
        self.at, self.calls, self.flags = at, tuple[int, ...](), Flags()
        self.registers = [*[UNKNOWN] * SP, Value(STACK)]
        self.memory: dict[int, tuple[int, Value]] = {}  # with the size
        self.written = frozenset[int]()  # since it was resumed
        self.is_sure, self.may_return = True, True
        self.forks = frozenset[int]()  # since data last decided a branch
        self.rounds: dict[int, list[Value]] = {}  # the registers at loop heads, since the last read

    def fork(self, at: int) -> "Thread":
        other = copy.copy(self)
        other.at, other.registers = at, [*self.registers]
        other.memory, other.rounds = {**self.memory}, {**self.rounds}
        return other


class DeadEnd(Exception):
    """The path cannot be taken, or has left its data."""


def _on_stack(address: Value) -> bool:
    return address.known == 4 and abs(address.bits - STACK) < STACK - _FRAMES


class Machine:
    """A subclass says where objects end, and which rows a table has."""

    def __init__(self, env: Environment, proven: frozenset[int]) -> None:
        """`proven` are the operands that are known to be addresses."""
        self.env, self.program, self.proven = env, env.program, proven
        self.events: list[Event] = []
        self.reads: list[Read] = []
        self.holders: dict[int, int] = {}  # for an object, the last source that was loaded from it
        self.followed: set[tuple[int, int]] = set()  # sources that memory was reached through
        self.computed: set[int] = set()  # addresses that were put together from data, and used
        self.thread, self.it = Thread(0), env.graph.at(env.graph.survey.starts.item(0))
        self._before = Flags()  # as the instruction found them
        self._start, self._end = self.program.base, self.program.range.end
        self._changes_flags = by_opcode().flags.tobytes()
        self._holds_addresses = functools.cache(self._is_pointer_field)
        self._stores = functools.cache(self._find_store)
        self._steps = {
            **dict.fromkeys((*COPIES, "clr"), self._move),
            **dict.fromkeys((*ADDS, *SUBTRACTS, *COMPARES, "tst", "neg", "addx"), self._add),
            **dict.fromkeys(("and", "andi", "or", "ori", "eor", "eori", "not"), self._logic),
            **dict.fromkeys(("mulu", "muls", "divu", "divs"), self._multiply),
            **dict.fromkeys(("ext", "swap", "exg", "link", "unlk"), self._rearrange),
            **dict.fromkeys(("lea", "pea"), self._take_address),
            **dict.fromkeys(_SHIFTS, self._shift),
            **dict.fromkeys(_BITS, self._bit),
            "movem": self._move_multiple,
        }

    def locate(self, address: Value, slot: int, size: int) -> bool:
        """May this read through a source be taken at its word?"""
        raise NotImplementedError

    def log(self, did: Did, source: Source | None, other: int | Source = 0) -> None:
        if source:
            self.events.append(Event(did, source, self.thread.is_sure, other))

    def execute(self, thread: Thread, it: Instruction) -> None:
        self.thread, self.it = thread, it
        if changed := self._changes_flags[it.opcode]:
            self._before = bits, known, is_data = thread.flags
            thread.flags = Flags(bits & known & ~changed, known & ~changed, is_data and known == X)
        self._steps.get(it.name, self._other)()

    def address(self, slot: int, size: int) -> Value:
        mode, _, register, value, index, index_size = self.it.operands[slot]
        registers = self.thread.registers
        found = registers[register] if mode <= forms.INDEX else Value(value)
        if mode is POSTINC or mode is PREDEC:
            step = max(size, 2) if register == SP else size
            step = step if mode is POSTINC else -step
            after = registers[register] = Value(found[0] + step & MASKS[4], *found[1:])
            return found if mode is POSTINC else after
        if value and mode <= forms.INDEX:
            found = Value(found[0] + value & MASKS[4], *found[1:])
        return summed(found, extended(registers[index], index_size)) if index_size else found

    def use(self, address: Value, slot: int) -> None:
        """Memory is reached through it. Once that is logged, its register holds an address."""
        if address.source:
            self.followed.add(address.source[:2])
        if (source := address.source) and source.trust:
            if address.known == 4 and not self._start <= address.bits & BUS_MASK <= self._end:
                return
            self.log(Did.USED, source)
            registers, n = self.thread.registers, self.it.operands[slot].register
            if source.trust < Trust.WEAK and registers[n].source == source:
                known = source._replace(trust=Trust.ADDRESS)
                registers[n] = registers[n]._replace(source=known)
        elif address.is_data:
            self.computed.add(address.bits & BUS_MASK)

    def get(self, slot: int, size: int, address: Value | None = None) -> Value:
        mode, _, register, value, _, _ = self.it.operands[slot]
        if mode <= AN:
            return self.thread.registers[register]
        if mode is IMMEDIATE or mode is QUICK:
            return self.named(value & MASKS[4]) if size == 4 else Value(value & MASKS[4])
        if mode is Mode.USP:
            return UNKNOWN
        if mode > QUICK:
            bits, known, is_data = self.thread.flags
            return Value(bits, 2, 1, None, is_data) if known & 15 == 15 else UNKNOWN
        return self.load(address or self.address(slot, size), slot, size)

    def named(self, address: int) -> Value:
        """What the instruction's own constant is."""
        return Value(address)

    def load(self, address: Value, slot: int, size: int) -> Value:
        at, source, it = address.bits & BUS_MASK, address.source, self.it
        is_fetched = forms.PC_DISP <= it.operands[slot].mode <= forms.PC_INDEX
        if source or address.is_data:
            self.use(address, slot)
        if source is None:
            if (kept := self.thread.memory.get(self._place(address, slot))) and kept[0] == size:
                return kept[1]
            # A program that is loaded into RAM may have changed its data, but not its code.
            is_fixed = is_fetched or self.program.has_vectors
            if address.known < 4 or address.bits >= FIELDS or not is_fixed:
                return UNKNOWN
        elif source.trust >= Trust.WEAK or is_fetched or not self.locate(address, slot, size):
            return UNKNOWN
        if not self._start <= at <= self._end - size:
            return UNKNOWN
        view = self.program.opcodes if is_fetched else self.program.data
        bits = int.from_bytes(view[at - self._start : at - self._start + size])
        if source:
            self.thread.rounds.clear()
            copies = size < 4 and self._copies()
            self.reads.append(Read(at, size, it.address * copies, self.thread.is_sure))
            if size == 4 and max(self._start, LOWEST) <= bits <= self._end:
                found = Source(it.address, bits, Trust(at not in self.proven))
                self.log(Did.LOADED, found, at)
                self.holders[source.value] = max(at, self.holders.get(source.value, at))
                return Value(bits, 4, 1, found, True)
        return Value(bits, size, 1, None, True)

    def put(self, slot: int, size: int, value: Value, address: Value | None = None) -> None:
        mode, _, register, _, _, _ = self.it.operands[slot]
        registers = self.thread.registers
        if mode is DN:
            registers[register] = value if size == 4 else merged(registers[register], value, size)
        elif mode is AN:
            registers[register] = extended(value, size)
        elif mode < IMMEDIATE:
            self.store(address or self.address(slot, size), slot, size, value)
        elif mode is not Mode.USP and value.known > 0:
            self.thread.flags = Flags(value.bits & 31, 15, value.is_data)

    def store(self, address: Value, slot: int, size: int, value: Value) -> None:
        thread, source, place = self.thread, value.source, self._place(address, slot)
        self.use(address, slot)
        if source and place < _FRAMES:
            port = self._port(address, self.it.operands[slot], self.it.address)
            if source.trust is not Trust.SHIFTED:
                self.log(Did.OUTPUT if port else Did.STORED, source, port)
            elif port or size == 1 or self.it.name == "movep":
                for part in range(size if self.it.name == "movep" else 1):
                    self.log(Did.HANDED, source, self.it.address << 2 | part)
            place = -1 if port or source.trust is Trust.SHIFTED else place
        if place < 0:
            return
        for near in range(place - 3, place + size) if thread.memory else ():
            if near in thread.memory and near + thread.memory[near][0] > place:
                del thread.memory[near]
        # Other code may change RAM, so only what a reader leaves for the next one is kept.
        is_left = source or (value.is_data and place in self.program.ram)
        is_kept = (source or value.known) if place >= _FRAMES else is_left
        if is_kept and len(thread.memory) < _MOST_KEPT:
            if (
                source
                and source.trust
                and FIELDS // 2 <= place < _FRAMES
                and not self._holds_addresses(place - FIELDS)
            ):
                value = value._replace(source=source._replace(trust=Trust.WEAK))
            thread.memory[place] = size, value
            if place < _FRAMES:
                thread.written |= {place}

    def _is_pointer_field(self, offset: int) -> bool:
        """Structs share offsets, so all that load a long from this one must take it so."""
        loads = self.env.loads(FIELD, offset, 4, False) or ()
        names = {self.env.graph.at(at).name for at, _ in loads} - {"tst", *COMPARES}
        return names == {"movea"}

    def _place(self, address: Value, slot: int) -> int:
        """The key of a stack slot, a variable or a field, or -1."""
        if _on_stack(address):
            return address.bits
        mode, _, _, offset, _, _ = self.it.operands[slot]
        if (variable := self.env.variable(self.it.address, slot)) is not None:
            return variable
        return FIELDS + offset if mode is DISP else -1

    def _port(self, address: Value, operand: Operand, at: int) -> int:
        """The hardware address that the instruction `at` writes to, or 0."""
        to = address.bits & BUS_MASK if address.known == 4 and not _on_stack(address) else None
        if address.known < 4 and operand.mode in (forms.INDIRECT, DISP):
            to = (base := self.env.base(at, operand.register)) and base + operand.value
        return to if to and to not in self.program.range and to not in self.program.ram else 0

    def _copies(self) -> bool:
        """Is what is read written on as it is, through a pointer to what may be RAM?"""
        if (store := self._stores(self.it.address)) is None:
            return False
        to = store.operands[1]
        is_fixed = to.mode is forms.INDIRECT
        return not (is_fixed and self._port(self.thread.registers[to.register], to, store.address))

    def _find_store(self, at: int) -> Instruction | None:
        graph = self.env.graph
        load = graph.at(at)
        if load.name != "move" or load.operands[1].mode is not DN:
            return load if load.name == "move" and load.operands[1].mode in _POINTED else None
        register = load.operands[1].register
        for _ in range(_MOST_AHEAD):
            if (after := graph.after(at)) is None or graph.clobbers(after) >> register & 1:
                break
            it = graph.at(at := after)
            is_moved = it.name == "move" and it.operands[0][:3:2] == (DN, register)
            if is_moved and it.operands[1].mode in _POINTED:
                return it
        return None

    def _number(self, value: Value) -> Value:
        """It is used as no address can be."""
        if value.source is None or value.source.trust is Trust.SHIFTED:
            return value
        self.log(Did.COUNTED, value.source)
        return value._replace(source=None)

    def _set_flags(self, value: Value, size: int, others: int = 0, known: int = 15) -> None:
        if value.known >= size and self._changes_flags[self.it.opcode]:
            bits, (old, old_known, _) = value.bits & MASKS[size], self.thread.flags
            new = N * (bits >> 8 * size - 1) | Z * (not bits) | others
            self.thread.flags = Flags(old | new & known, old_known | known, value.is_data)

    def _operands(self, size: int) -> tuple[Value, Value, Value | None]:
        """The first and the last, and the last one's address."""
        last = len(self.it.operands) - 1
        first = self.get(0, size) if last else UNKNOWN
        at = self.address(last, size) if AN < self.it.operands[last].mode < IMMEDIATE else None
        return first, self.get(last, size, at), at

    def _move(self) -> None:
        size, last = self.it.size, len(self.it.operands) - 1
        value = self.get(0, size) if last else Value(0)
        if size < 4 and value.source:
            is_cut = size == 1 and value.source.trust < Trust.WEAK  # its lowest byte
            value = self._cut(value) if is_cut else self._number(value)
        self._set_flags(value, size)
        self.put(last, size, value)

    def _cut(self, value: Value) -> Value:
        return value._replace(source=value.source and value.source._replace(trust=Trust.SHIFTED))

    def _add(self) -> None:
        name, size, last = self.it.name, self.it.size, len(self.it.operands) - 1
        right, left, at = self._operands(size)
        sign, mode = 1 if name[:3] == "add" else -1, self.it.operands[last].mode
        if not last:
            left, right = (Value(0), self._number(left)) if name == "neg" else (left, Value(0))
        elif size < 4 or (at and name not in COMPARES and self.it.operands[0].mode is DN):
            right = self._number(right)
        if mode is AN:
            right, size = right if name[-1] == "q" else extended(right, size), 4
        if left.source and right.source and sign < 0:
            self.log(Did.PAIRED, left.source, right.source)
        elif right is left and self.it.operands[0][::2] != self.it.operands[last][::2]:
            right = Value(*right)  # two unknown values, and not one twice
        carry = 0
        if name == "addx":
            carry = self._before.bits // X
            right = right if self._before.known & X else UNKNOWN
        result = Value(0) if right is left and sign < 0 else summed(left, right, size, sign)
        if result.known >= size:
            mask = MASKS[size]
            whole = (left.bits & mask) + sign * (right.bits & mask) + carry
            exact = signed(left.bits, size) + sign * signed(right.bits, size) + carry
            result = result._replace(bits=whole & mask) if carry else result
            others = (C | X) * (whole != whole & mask) | V * (exact != signed(exact, size))
            known = self._changes_flags[self.it.opcode] & ~(Z * (name == "addx"))
            decided = Value(result.bits, size, is_data=left.is_data or right.is_data)
            self._set_flags(decided, size, others, known)
        if name not in COMPARES and name != "tst":
            if mode is DN and size < 4 and left.source and left.source.trust < Trust.SHIFTED:
                result, size = merged(left, result, size)._replace(source=left.source), 4
            self.put(last, size, result, at)

    def _logic(self) -> None:
        name, size, last = self.it.name.rstrip("i"), self.it.size, len(self.it.operands) - 1
        right, left, at = self._operands(size)
        if name == "not":
            name, right = "eor", Value(MASKS[4])
        mask = right.bits & MASKS[size] if name == "and" and right.known >= size else None
        if left.source and size == 4 and mask is not None and mask & 0xFFFFFE == 0xFFFFFE:
            source: Source | None = left.source  # only flags are cleared
        else:
            source = self._cut(left).source or self._cut(right).source
        if left.known >= size and right.known >= size:
            bits = _LOGIC[name](left.bits, right.bits)
            result = Value(bits, size, 1, source, left.is_data or right.is_data)
        else:
            is_small = mask is not None and mask <= MASKS[2]
            result = Value(0, SMALL * is_small, mask & -mask if mask else 1, source)
        self._set_flags(result, size)
        self.put(last, size, result, at)

    def _shift(self) -> None:
        name, size, last = self.it.name, self.it.size, len(self.it.operands) - 1
        count, value, at = self._operands(size)
        count, (extend, known, _) = count if last else Value(1), self._before
        value = self._cut(value) if name in ("lsr", "ror", "rol") else self._number(value)
        if value.known >= size and count.known > 0 and (known & X or name[:3] != "rox"):
            times = count.bits & 63
            bits, out = shifted(name, value.bits & MASKS[size], times, size, extend // X)
            result = Value(bits, size, 1, value.source, value.is_data)
            flags = self._changes_flags[self.it.opcode] & ~(V * (name == "asl")) if times else N | Z
            self._set_flags(result, size, (C | X) * out, flags)
        elif name in ("lsl", "asl") and count.known > 0 and not value.source:
            result = scaled(value, 1 << (count.bits & 63))
        else:
            result = Value(0, min(value.known, 0) * (name[1:] == "sr"), 1, value.source)
        self.put(last, size, result, at)

    def _bit(self) -> None:
        size, change = 4 if self.it.operands[1].mode is DN else 1, _BITS[self.it.name]
        number, value, at = self._operands(size)
        bit = 1 << number.bits % (8 * size)
        if number.known > 0 and bit <= MASKS[max(value.known, 0)]:
            bits, known, _ = self.thread.flags
            self.thread.flags = Flags(bits | Z * (not value.bits & bit), known | Z, value.is_data)
            value = value._replace(bits=change(value.bits, bit)) if change else value
        else:
            value = Value(0, 0, 1, value.source)
        if change:
            self.put(1, size, value, at)

    def _multiply(self) -> None:
        name, by, value = self.it.name, self._number(self.get(0, 2)), self._number(self.get(1, 4))
        size, result = 2 if name[0] == "m" else 4, UNKNOWN
        a, b = value.bits & MASKS[size], by.bits & MASKS[2]
        a, b = (signed(a, size), signed(b, 2)) if name[-1] == "s" else (a, b)
        if value.known >= size and by.known >= 2 and (size == 2 or (a >= 0 and b > 0)):
            bits = a * b if size == 2 else a % b << 16 | a // b & MASKS[2]
            result = Value(bits & MASKS[4], is_data=value.is_data or by.is_data)
        elif size == 2:
            result = scaled(extended(value, 2), b) if by.known >= 2 else INDEX
        self.put(1, 4, result)

    def _rearrange(self) -> None:
        it, registers = self.it, self.thread.registers
        value = registers[n := it.operands[0].register]
        if it.name == "exg":
            registers[n], registers[it.operands[1].register] = self.get(1, 4), value
        elif it.name == "link":
            self.push(value)
            registers[n] = registers[SP]
            registers[SP] = summed(registers[SP], extended(Value(it.operands[1].value), 2))
        elif it.name == "unlk":
            registers[n] = self.thread.memory.get(value.bits, (4, UNKNOWN))[1]
            registers[SP] = Value(value.bits + 4 if value.known == 4 else STACK)
        elif it.name == "ext":
            self._set_flags(result := extended(self._number(value), it.size // 2), it.size)
            self.put(0, it.size, result)
        else:
            bits, source = value.bits >> 16 | (value.bits & MASKS[2]) << 16, self._cut(value).source
            whole = Value(bits, 4, 1, source, value.is_data)
            registers[n] = whole if value.known == 4 else Value(0, 0, 1, source)

    def push(self, value: Value) -> None:
        top = self.thread.registers[SP] = summed(self.thread.registers[SP], Value(4), 4, -1)
        if top.known == 4:
            self._save(top.bits, value)

    def _save(self, place: int, value: Value) -> None:
        memory = self.thread.memory
        memory.pop(place, None)
        if (value.source or value.known) and len(memory) < _MOST_KEPT:
            memory[place] = 4, value

    def _take_address(self) -> None:
        address, mode = self.address(0, 0), self.it.operands[0].mode
        if mode > forms.INDEX:
            named = self.named(self.it.operands[0].value).source
            address = address._replace(source=named or address.source)
        if self.it.name == "pea":
            self.push(address)
        else:
            self.put(1, 4, address)

    def _move_multiple(self) -> None:
        it, registers = self.it, self.thread.registers
        slot = int(it.operands[0].mode is LIST)
        listed = [n for n in range(16) if it.operands[1 - slot].value >> n & 1]
        first = self.address(slot, it.size * len(listed))
        for row, n in enumerate(listed):
            at = first._replace(bits=first.bits + row * it.size)
            if not slot:
                is_known = at.source or _on_stack(at)
                value = self.load(at, slot, it.size) if is_known else UNKNOWN
                registers[n] = extended(value, it.size)
            elif _on_stack(at) and it.size == 4:
                self._save(at.bits, registers[n])
            else:
                self.log(Did.STORED, registers[n].source)

    def _other(self) -> None:
        """Whatever it writes is not known, but for the bytes of `movep` and a condition's."""
        it, value = self.it, UNKNOWN
        if it.name == "movep" and it.operands[0].mode is DN:
            value = self.get(0, 4)
            self.store(self.address(1, 0), 1, it.size, Value(0, 0, 1, self._cut(value).source))
            return
        if it.name[0] == "s" and it.name[1:] in forms.CONDITIONS:
            met = holds(it.name[1:], self.thread.flags)
            value = UNKNOWN if met is None else Value(0xFF * met, 1)
        for slot, operand in enumerate(it.operands):
            if operand.access is Access.READ:
                self._number(self.get(slot, it.size))
            elif operand.access in (Access.WRITE, Access.MODIFY):
                self.put(slot, it.size, value)
