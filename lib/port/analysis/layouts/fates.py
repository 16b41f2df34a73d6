"""Type inference for one value: is it used as an address, or as a number?

A field is known by its offset alone, so one offset in two kinds of struct counts as one field.
A field therefore proves something only if all its readers and writers agree.
"""

import enum
import functools
from collections.abc import Sequence
from typing import NamedTuple

from port.analysis.dataflow.def_use import Chains
from port.analysis.dataflow.forward import Limits
from port.analysis.dataflow.forward_code import ControlFlow
from port.analysis.dataflow.forward_transfer import TESTS, VALUE_OF, Added, How, Start, Use
from port.analysis.dataflow.strided import StridedValues
from port.analysis.dataflow.strided_values import Value
from port.analysis.field_accesses import Accesses, Place, Touch
from port.analysis.results.xrefs import LOWEST
from port.m68k.decode import SP, Instruction
from port.m68k.forms import AN, DISP, IMMEDIATE, INDEX, Access
from port.m68k.table import table

_LIMITS = Limits(steps=64, beyond=48, found=48, depth=4, returns=2, callers=48)
# A compiler keeps a constant in a register for a whole routine.
_FOR_CONSTANTS = _LIMITS._replace(steps=1000, beyond=100)
_MOST_STARTS = 24
_MOST_PLACES = 32
_MOST_SETTERS = 48
_READ, _WRITE, _GOTO, _STORED, _NUMBER = How.READ, How.WRITE, How.GOTO, How.STORED, How.NUMBER


class Fate(enum.Flag):
    """Everything that is seen to happen to a value."""

    NOTHING = 0
    ACCESSED = enum.auto()  # memory is read or written through it
    JUMPED = enum.auto()
    DIRECTLY = enum.auto()  # either of those, without passing through a variable or a field
    INDEXED = enum.auto()  # added to something that may be the base, and the sum is an address
    ADDED = enum.auto()  # added, subtracted or negated, and the result is kept in memory
    SCALED = enum.auto()  # shifted, masked or used in part, or kept where numbers are kept
    ESCAPES = enum.auto()  # it goes where its use cannot be seen
    ADDRESS = ACCESSED | JUMPED
    COUNTED = ADDED | SCALED

    @functools.cached_property
    def is_address(self) -> bool:
        return Fate.DIRECTLY in self or bool(self & Fate.ADDRESS and not self & Fate.COUNTED)

    @functools.cached_property
    def is_number(self) -> bool:
        return Fate.ADDED in self and not self & (Fate.ADDRESS | Fate.INDEXED | Fate.ESCAPES)


_ACCESSED_DIRECTLY, _JUMPED_DIRECTLY = Fate.DIRECTLY | Fate.ACCESSED, Fate.DIRECTLY | Fate.JUMPED


class _Local(NamedTuple):
    """What happens to a value before it is next stored, and where it is stored."""

    fate: Fate
    stores: frozenset[tuple[Place, Added | None]]


class Fates:
    """Of longs. `values` gives the other terms of sums, and takes word indexes."""

    def __init__(self, code: ControlFlow, accesses: Accesses, values: StridedValues) -> None:
        self._code, self._accesses, self._values = code, accesses, values
        self._base, self._encoding = code.encodings.base, code.encodings.at
        self._chains = Chains(code, _LIMITS)
        self.uses = self._chains.of
        self._first_uses = Chains(code, _FOR_CONSTANTS)
        self._first_uses.is_enough, self._first_uses.ways = _is_address, self._chains.ways
        self._locals: dict[Start | Place, _Local] = {}
        self._fates: dict[Start | Place, Fate] = {}
        self._bases: dict[Added, bool] = {}
        self._places: dict[int, Place | None] = {}
        self._readers: dict[Place, list[Touch]] = {}

    def instruction(self, at: int) -> Instruction:
        """Its address and its pc-relative targets mean nothing."""
        return self._encoding(at).instruction

    def of_source(self, at: int, fields: bool = True) -> Fate:
        """The fate of the first operand of an instruction: its constant, or what it reads.

        Without `fields`, a value that is not used directly is only said to escape.
        """
        it, start = self.instruction(at), Start(at, VALUE_OF)
        if it.name == "move" and (place := self.place(at, 1)):  # the commonest case needs no walk
            return self._of_place(place) if fields else Fate.ESCAPES
        uses = self._first_uses.of(start)
        if use := next(filter(_is_address, uses), None):
            return _JUMPED_DIRECTLY if use.how is _GOTO else _ACCESSED_DIRECTLY
        self._chains.remember(start, uses)  # nothing has ended that walk early
        return self.of(start) if fields or self.is_used_directly(start) else Fate.ESCAPES

    def is_used_directly(self, start: Start) -> bool:
        """Is DIRECTLY in its fate? That takes no look at the readers of any field."""
        return bool(self._local(start).fate & Fate.ADDRESS)

    def of(self, start: Start) -> Fate:
        if (fate := self._fates.get(start)) is None:
            fate, stores = self._local(start)
            if fate & Fate.ADDRESS:
                fate |= Fate.DIRECTLY
            else:
                for place, added in stores:
                    fate |= self._of_sum(place, added) if added else self._of_place(place)
            self._fates[start] = fate
        return fate

    def of_counterpart(self, at: int) -> Fate:
        """The fate of what a constant is compared with, or subtracted from."""
        other = self.instruction(at).operands[-1]
        if other.mode > AN:
            place = self.place(at, 1)
            return Fate.NOTHING if place is None else self._of_place(place)
        fate = Fate.NOTHING
        if self.instruction(at).name in TESTS:
            fate = self.of(Start(at, other.register))
        found = self._values.definitions(other.register, at - self._base >> 1)
        for i, instruction, *_ in found.definitions[:_MOST_SETTERS]:
            if instruction.name in ("move", "movea", "lea") and instruction.size in (0, 4):
                fate |= self.of(Start(setter := self._base + 2 * i, VALUE_OF))
                if (place := self.place(setter, 0)) is not None:
                    fate |= self._of_place(place)
        return fate

    def place(self, at: int, slot: int) -> Place | None:
        """The variable or field that an operand is, if it is a long."""
        if at + slot not in self._places:
            self._places[at + slot] = self._find_place(at, slot)
        return self._places[at + slot]

    def _find_place(self, at: int, slot: int) -> Place | None:
        if (it := self.instruction(at)).size != 4 or slot >= len(it.operands):
            return None
        if (variable := self._accesses.variable(at, slot)) is not None:
            return Place(False, variable, 4)
        mode, access, register, offset, _, _ = it.operands[slot]
        is_field = mode is DISP and register != self._code.frame_register(at)
        # A store to a struct that an index chooses. Such reads are mostly of tables.
        is_field |= mode is INDEX and access is Access.WRITE and offset > 0
        return Place(True, offset, 4) if is_field and register != SP else None

    def readers(self, place: Place) -> Sequence[Touch]:
        if place not in self._readers:
            variable = self._accesses.variable
            self._readers[place] = [
                touch
                for touch in self._accesses.exactly(place)
                if touch.access is not Access.WRITE
                if not place.is_field or variable(touch.address, touch.slot) is None
                if place.at or self.place(touch.address, touch.slot)  # `(a0)` may be anything
            ]
        return self._readers[place]

    def spread(self, added: Added) -> Value:
        """The values that the other term of a sum can have."""
        return self._values.spread(added.register, added.at - self._base >> 1)

    def loader(self, added: Added) -> int | None:
        """The one instruction that fetches the other term, if it is added as it was fetched."""
        if added.register == SP:
            return added.at if self.instruction(added.at).name == "adda" else None
        load = self._values.definitions(added.register, added.at - self._base >> 1).only
        is_fetch = load and load.instruction.name in ("move", "movea")
        return self._base + 2 * load.at if load and is_fetch else None

    def is_base(self, added: Added) -> bool:
        """Of two things added, the one that is scaled, bounded or narrow is not the base."""
        if added.narrow or added.register == SP:
            return added.narrow
        if added not in self._bases:
            other, i = self.spread(added), added.at - self._base >> 1
            scaled = other.stride > 1 or bool(other.span)
            self._bases[added] = scaled or self._values.narrow(added.register, i)
        return self._bases[added]

    def _local(self, first: Start) -> _Local:
        if first in self._locals:
            return self._locals[first]
        fate, stores = Fate.NOTHING, set[tuple[Place, Added | None]]()
        todo: list[tuple[Start, Added | None]] = [(first, None)]
        seen = {first}
        while todo and not fate & Fate.ADDRESS:
            start, before = todo.pop()
            if not (uses := self.uses(start)):
                fate |= Fate.ESCAPES
            for use in uses:
                how, at, slot, _, _, _, size, then, own, _ = use
                added = before or (None if own is None or own.narrow else own)
                if how <= _GOTO:
                    kind = Fate.JUMPED if how is _GOTO else Fate.ACCESSED
                    fate |= Fate.INDEXED if added and not self.is_base(added) else kind
                elif not before and self._ends_a_walk(use):
                    fate |= Fate.ACCESSED
                elif how is _STORED or how is How.ACCUMULATED:
                    if how is not _STORED:
                        fate, added = fate | Fate.ADDED, Added(SP, at)
                    if (place := self.place(at, slot)) is not None:
                        stores.add((place, added))
                    elif how is _STORED:
                        fate |= Fate.ESCAPES
                elif then and goes_on(use):
                    if len(seen) >= _MOST_STARTS:
                        fate |= Fate.ESCAPES
                    elif then not in seen:
                        seen.add(then)
                        todo.append((then, added))
                elif how is _NUMBER:
                    fate |= Fate.SCALED
                elif how is How.LOST or (how is How.PASSED and size):
                    fate |= Fate.ESCAPES
        self._locals[first] = _Local(fate, frozenset(stores))
        return self._locals[first]

    def _ends_a_walk(self, use: Use) -> bool:
        """Is the value compared with a pointer, or is a pointer subtracted from it?"""
        if use.how not in (How.COMPARED, How.SUBTRACTED, How.INDEXED):
            return False
        instruction = self.instruction(use.at)
        if use.how is How.COMPARED and instruction.size == 4:
            others = [o for o in instruction.operands if o.mode is AN]
        elif instruction.name in ("sub", "suba"):
            others = [o for o in instruction.operands[:1] if o.mode <= AN]
        else:
            return False
        uses = (found for o in others for found in self.uses(Start(use.at, o.register)))
        return any(found.how <= _WRITE and not found.added for found in uses)

    def _local_of_place(self, place: Place) -> _Local:
        """What the readers of a variable or field do with it."""
        if place in self._locals:
            return self._locals[place]
        readers = self.readers(place)
        fate = Fate.NOTHING if readers else Fate.ESCAPES
        fate |= Fate.SCALED if self._gets_a_number(place) else Fate.NOTHING
        stores: set[tuple[Place, Added | None]] = set()
        for at, slot, _, access in readers:
            name = self.instruction(at).name
            if name in TESTS or name in ("addq", "subq"):
                continue
            if access is Access.MODIFY:
                fate |= Fate.ADDED if name[:3] in ("add", "sub", "neg") else Fate.SCALED
                continue
            local = self._local(Start(at, VALUE_OF + slot))
            fate |= local.fate
            stores |= local.stores
            if fate & Fate.ADDRESS and fate & Fate.COUNTED:
                break  # nothing more can be proved
        self._locals[place] = _Local(fate, frozenset(stores))
        return self._locals[place]

    def _gets_a_number(self, place: Place) -> bool:
        """Is a constant stored there that can be no address?"""
        words, modes = self._code.encodings.words, table().mode[0].data
        return any(
            _is_no_address(self.instruction(at).operands[0].value) and self.place(at, slot) == place
            for at, slot, _, access in self._accesses.exactly(place)
            if access is Access.WRITE and modes[words[at - self._base >> 1]] == IMMEDIATE
        )

    def _of_place(self, start: Place) -> Fate:
        """The fate of what a variable or field holds, and of its copies in others."""
        if start not in self._fates:
            fate, seen, todo = Fate.NOTHING, {start}, [start]
            while todo and not fate & Fate.ADDRESS:
                own, stores = self._local_of_place(todo.pop(0))
                fate |= own
                for place, added in sorted(stores, key=lambda store: store[0]):
                    if added:
                        fate |= self._of_sum(place, added)
                    elif len(seen) >= _MOST_PLACES:
                        fate |= Fate.ESCAPES
                    elif place not in seen:
                        seen.add(place)
                        todo.append(place)
            self._fates[start] = fate
        return self._fates[start]

    def _of_sum(self, place: Place, added: Added) -> Fate:
        """The fate of one term of a sum that is kept in `place`."""
        kept, stores = self._local_of_place(place)
        if kept & Fate.ADDRESS:
            return kept if self.is_base(added) else Fate.INDEXED | (kept & Fate.COUNTED)
        summed = Fate.ADDED in kept or any(further for _, further in stores)
        return Fate.ADDED if summed else kept & Fate.SCALED | Fate.ESCAPES


def _is_address(use: Use) -> bool:
    return use.how <= _GOTO and (use.added is None or use.added.narrow)


def goes_on(use: Use) -> bool:
    """Is its result still the value, plus or minus something?"""
    return How.STEPPED <= use.how <= How.SUBTRACTED or (use.how is _NUMBER and bool(use.added))


def _is_no_address(value: int) -> bool:
    return 0 < value < LOWEST or 1 << 24 <= value < 0xFFFF0000
