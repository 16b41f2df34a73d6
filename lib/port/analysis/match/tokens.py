"""Normalise instructions to arrays of tokens that do not change when things move."""

import enum
import functools
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from port.analysis.cfg import Graph, graph_of
from port.analysis.results.rules import Rule
from port.analysis.results.survey import Survey
from port.analysis.results.xrefs import Kind
from port.analysis.superset.sweep import DIRECT_MODES, operand_addresses, words_of
from port.core.address import BUS_MASK
from port.core.masks import Ints, Mask
from port.m68k.decode import SP
from port.m68k.forms import FORMS, Access, Mode
from port.m68k.table import table

# An assembler picks among these by the size of a number or a distance.
_SYNONYMS = {"bsr": "jsr", "bra": "jmp", "moveq": "move", "addq": "addi", "subq": "subi"}
_SMALL = 0x100  # a word nearer to zero is a number, however it is loaded
_NAMES_ADDRESS = np.isin(list(Mode), (*DIRECT_MODES, Mode.PC_INDEX))
_HAS_VALUE = np.array([mode == Mode.INDIRECT or Mode.DISP <= mode < Mode.SR for mode in Mode])
_ODD = np.uint64(0x9E3779B97F4A7C15)


class Role(enum.IntEnum):
    """What an operand's value is."""

    NONE = 0
    CONSTANT = 1
    STACK = 2  # a place in the stack frame, its size, or a list of registers
    FIELD = 3  # an offset from an address register
    VARIABLE = 4  # an address outside the program
    CODE = 5
    DATA = 6


@attrs.frozen(eq=False)
class Tokens:
    """Indexed by instruction. Arrays of two rows describe the first and second operand."""

    graph: Graph
    starts: Ints
    word: NDArray[np.uint16]  # the first
    loose: NDArray[Any]  # the operation and its addressing modes
    shape: NDArray[Any]  # and its registers
    exact: Ints  # and its constants; never an address or a field's offset
    role: NDArray[np.uint8]
    value: NDArray[Any]  # a long constant is signed
    register: NDArray[np.uint8]
    goes: NDArray[np.int32]  # the instruction that an operand names, or -1
    ends: Mask  # execution does not go on to the next one

    @functools.cached_property
    def operands(self) -> dict[Role, tuple[Ints, Ints]]:
        """The slot and instruction of each operand in a role."""
        roles = Role.CONSTANT, Role.FIELD, Role.VARIABLE, Role.DATA
        found = (np.flatnonzero(self.role == role).astype(np.int32) for role in roles)
        return {role: np.divmod(each, len(self)) for role, each in zip(roles, found, strict=True)}

    def __len__(self) -> int:
        return len(self.starts)

    def at(self, address: int) -> int:
        """The instruction that starts at `address`, or -1."""
        return self.graph.row(address) if address in self.graph.starts else -1


def mix(*columns: NDArray[Any]) -> Ints:
    """A 64-bit hash of each row."""
    state = np.zeros(columns[0].shape, dtype=np.uint64)
    for column in columns:
        np.add(state, column, out=state, dtype=np.uint64, casting="unsafe")
        state += np.uint64(1)
        for shift in (29, 32):
            state *= _ODD
            state ^= state >> np.uint64(shift)
    return state.view(np.int64)


def find(ordered: Ints, wanted: Ints) -> Ints:
    """The index of each of `wanted` in `ordered`, or -1."""
    if not len(ordered):
        return np.full(wanted.shape, -1)
    index = np.minimum(ordered.searchsorted(wanted), len(ordered) - 1)
    return np.where(ordered[index] == wanted, index, -1)


def unique_in_both(left: tuple[Ints, Ints], right: tuple[Ints, Ints]) -> tuple[Ints, Ints]:
    """Given each side's owners and their keys: the owners of the keys that have one on each."""
    (ours, our_keys), (theirs, their_keys) = _sole_owners(*left), _sole_owners(*right)
    found = find(their_keys, our_keys)
    return ours[found >= 0], theirs[found[found >= 0]]


def _sole_owners(owners: Ints, keys: Ints) -> tuple[Ints, Ints]:
    order = np.argsort(keys)
    owners, keys = owners[order], keys[order]
    first = np.flatnonzero(np.diff(keys, prepend=keys[:1] ^ 1))
    sole = first[np.minimum.reduceat(owners, first) == np.maximum.reduceat(owners, first)]
    return owners[sole], keys[sole]


def occurrences(keys: Ints, among: Ints) -> Ints:
    """How often each of `keys` occurs in `among`."""
    ordered = np.sort(among)
    return ordered.searchsorted(keys, "right") - ordered.searchsorted(keys)


@functools.cache
def _by_word() -> tuple[NDArray[Any], NDArray[Any], Ints]:
    """For each first word: its loose token, its shape, and the number inside it."""
    known, words = table(), np.arange(0x10000)
    names = [_SYNONYMS.get(form.name, form.name) for form in FORMS]
    name = np.unique(names, return_inverse=True)[1][known.form]
    mode = np.where(np.isin(known.mode, DIRECT_MODES), Mode.LONG, known.mode)
    mode[mode == Mode.INDIRECT] = Mode.DISP
    mode[mode == Mode.QUICK] = Mode.IMMEDIATE
    register = np.where(known.mode <= Mode.INDEX, known.register, 0)
    loose = mix(name, known.size, *mode, *(register == SP))
    quick = np.select(
        [known.named("moveq"), known.named("trap")],
        [words.astype(np.int8).astype(np.int64) & 0xFFFFFFFF, words & 15],
        ((words >> 9) - 1 & 7) + 1,
    )
    return loose.astype(np.int32), mix(loose, *register).astype(np.int32), quick


def tokens_of(survey: Survey) -> Tokens:
    return survey.derived(Tokens, lambda: _tokenise(survey))


def _tokenise(survey: Survey) -> Tokens:
    graph, known, word = graph_of(survey), table(), graph_of(survey).opcodes
    role, value = np.zeros((2, len(word)), np.uint8), np.zeros((2, len(word)), np.int32)
    goes, words = np.full(len(word), -1, np.int32), words_of(survey.program.opcodes)
    for slot in (0, 1):
        rows = np.flatnonzero(_HAS_VALUE.take(known.mode[slot].take(word)))
        roles, values = _operand(survey, words, rows, slot)
        targets = np.where(roles == Role.DATA, graph.rows(values), -1)
        roles[targets >= 0] = Role.CODE
        role[slot, rows], value[slot, rows] = roles, values
        goes[rows] = np.maximum(goes[rows], targets)
    loose, shape = (column.take(word) for column in _by_word()[:2])
    numbers = value * ((role == Role.CONSTANT) | (role == Role.STACK))
    exact, rows = shape.astype(np.int64), np.flatnonzero(numbers[0] | numbers[1])
    exact[rows] = mix(shape[rows], *numbers[:, rows])
    register = known.register.take(word, axis=1)
    return Tokens(
        graph, survey.starts, word, loose, shape, exact, role, value, register, goes, ~graph.onward
    )


def _operand(
    survey: Survey, words: NDArray[np.uint16], rows: Ints, slot: int
) -> tuple[NDArray[np.uint8], Ints]:
    known, program, graph = table(), survey.program, graph_of(survey)
    at, first = survey.starts[rows] - program.base >> 1, graph.opcodes[rows]
    mode, register, size = known.mode[slot][first], known.register[slot][first], known.size[first]
    place = at + (known.at[slot][first] >> 1)
    word = words[place].astype(np.int64)
    short = word.astype(np.int16).astype(np.int64)
    address = operand_addresses(words, program.base, at, slot)
    number = np.select([size == 4, size == 1], [word << 16 | words[place + 1], word & 0xFF], word)

    named = _NAMES_ADDRESS.take(mode)
    immediate = mode == Mode.IMMEDIATE
    long = np.flatnonzero(immediate & (size == 4))
    named[long] = _is_address(survey, program.base + 2 * place[long], number[long])
    # movea.w #$8000,a0 reaches the top of RAM.
    high = immediate & (size == 2) & known.named("movea")[first] & (short <= -_SMALL)
    address[high] = short[high] & BUS_MASK
    refs = survey.references
    based = refs.where(refs.rule == Rule.GLOBAL_BASE)
    order = np.argsort(based.operand)
    found = np.where(mode == Mode.DISP, find(based.operand[order], program.base + 2 * place), -1)
    address[found >= 0] = based.target[order][found[found >= 0]]
    named |= high | (found >= 0)

    inside = (address >= program.base) & (address < program.range.end)
    # Compilers push and load numbers with pea and lea.
    in_ram = (address >= program.ram.start) & (address < program.ram.end)
    taken = ((mode == Mode.SHORT) | (mode == Mode.LONG)) & (
        known.access[slot][first] == Access.ADDRESS
    )
    counted = taken & (mode == Mode.SHORT) & (np.abs(short) < _SMALL)
    counted |= taken & known.named("pea")[first] & ~inside & ~in_ram
    offset = (mode == Mode.INDIRECT) | (mode == Mode.DISP) | (mode == Mode.INDEX)
    literal = immediate | (mode == Mode.QUICK)
    moves_stack = (known.mode[1][first] == Mode.AN) & (known.register[1][first] == SP)
    stack = offset & ((register == SP) | (register == graph.frames[rows]))
    stack |= (mode == Mode.LIST) | (literal & (moves_stack | known.named("link")[first]))
    role = np.select(
        [counted, named & inside, named, stack, offset, literal],
        [Role.CONSTANT, Role.DATA, Role.VARIABLE, Role.STACK, Role.FIELD, Role.CONSTANT],
    )
    value = np.select(
        [named, mode == Mode.DISP, mode == Mode.INDEX, mode == Mode.LIST, mode == Mode.QUICK],
        [address, short, word.astype(np.int8), word, _by_word()[2][first]],
        np.where(immediate, number, 0),
    )
    return role.astype(np.uint8), value


def _is_address(survey: Survey, operand: Ints, number: Ints) -> Mask:
    """Of long constants. Both sides must decide alike, so a doubt goes by the value alone."""
    refs, ram = survey.references, survey.program.ram
    judged = np.isin(operand, refs.operand[refs.kind == Kind.IMMEDIATE_ADDRESS])
    doubted = np.isin(operand, survey.doubts.operand) & ((number + 1) & 0xFF > 1)
    return np.asarray(judged | doubted | ((number >= ram.start) & (number < ram.end)))
