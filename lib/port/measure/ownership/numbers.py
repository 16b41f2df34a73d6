"""Jump tables that a number in a field or a variable indexes, and who stores which number.

A fighter throws a projectile by storing its type in a new object. The handler is then reached
through the engine's table of types, and through nothing of the fighter's.
"""

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from port.m68k.forms import Access, Mode
from port.measure.discovery.accesses import Place, Touch
from port.measure.discovery.curves import Curve
from port.measure.discovery.flow import Follower
from port.measure.discovery.graph import Graph, jump_targets
from port.measure.discovery.values import Number
from port.measure.survey.model import JumpTable, Survey

_BEFORE_JUMP = 10  # instructions in which the index is looked for
_NAMES_A_PLACE = (Mode.INDIRECT, Mode.DISP, Mode.SHORT, Mode.LONG)


class Choice(NamedTuple):
    """A constant that selects one entry."""

    at: int  # the instruction that holds it
    number: int
    entry: int
    handler: int


class Stores:
    """What code writes to a place. Tracing a value is costly, so each answer is worked out late."""

    def __init__(
        self,
        place: Place,
        writes: Iterable[tuple[Touch, int]],
        values: Callable[[Touch], list[tuple[int, int | None]]],
    ) -> None:
        self._size, self._writes, self._values = place.size, tuple(writes), values
        self._own = [touch for touch, _ in self._writes if touch.size <= place.size]
        # It is counted up or down, as a state is.
        self.stepped = any(touch.access is Access.MODIFY for touch in self._own)

    @functools.cached_property
    def constants(self) -> frozenset[tuple[int, int]]:
        """The instruction that holds each, and its value."""
        return frozenset(
            (at, value >> shift & (1 << 8 * min(touch.size, self._size)) - 1)
            for touch, shift in self._writes
            for at, value in self._values(touch)
            if value is not None
        )

    @functools.cached_property
    def open(self) -> bool:
        """Something else is stored too."""
        return any(value is None for touch in self._own for _, value in self._values(touch))


class Switch(NamedTuple):
    """Stores are looked for on demand: a state field has thousands, and indexes as many tables."""

    jumps: JumpTable
    place: Place
    offsets: list[int]  # into the table, for each number
    handlers: tuple[int, ...]
    alone: bool  # no other table is indexed by this place
    find_stores: Callable[[Place], Stores]

    @property
    def stores(self) -> Stores:
        return self.find_stores(self.place)

    @property
    def choices(self) -> tuple[Choice, ...]:
        found = []
        for at, number in sorted(self.stores.constants):
            if number < len(self.offsets):
                entry, astride = divmod(self.offsets[number], self.jumps.stride)
                if not astride and 0 <= entry < len(self.handlers):
                    found.append(Choice(at, number, entry, self.handlers[entry]))
        return tuple(found)

    @property
    def is_by_type(self) -> bool:
        """Does storing a number amount to calling its handler?

        Fields are told apart only by offset, so one that indexes several tables says too little.
        Where not every store is known, only a table of whole addresses is taken for one of types.
        """
        form = self.jumps.format
        if not self.alone or form == "branch_ladder" or self.stores.stepped:
            return False
        return form == "long_pointer" or not self.stores.open


class Numbers:
    def __init__(self, survey: Survey) -> None:
        self.follower = Follower(Graph(survey))
        self._index = functools.cache(self._find_index)
        self._stores = functools.cache(self._find_stores)

    def switches(self, tables: Iterable[JumpTable]) -> list[Switch]:
        indexed = [(jumps, *found) for jumps in tables if (found := self._index(jumps))]
        users = Counter(place for place, _ in {(p, jumps.table) for jumps, p, _ in indexed})
        handlers = functools.partial(jump_targets, self.follower.graph.survey)
        return [
            Switch(jumps, place, offsets, tuple(handlers(jumps)), users[place] == 1, self._stores)
            for jumps, place, offsets in indexed
        ]

    def _find_index(self, jumps: JumpTable) -> tuple[Place, list[int]] | None:
        """What indexes the table, and the offset that each of its values leads to."""
        follower, at = self.follower, jumps.site
        for _ in range(_BEFORE_JUMP):
            if not (before := follower.graph.predecessors(at)[0]):
                break
            instruction = follower.graph.at(at := before[0])
            if instruction.name != "move" or instruction.operands[0].mode not in _NAMES_A_PLACE:
                continue
            source, variable = instruction.operands[0], follower.accesses.variable(at, 0)
            if variable is None and source.mode > Mode.DISP:
                continue
            place = Place(variable is None, variable or source.value, instruction.size)
            read = Touch(at, 0, instruction.size, Access.READ)
            for site in follower.follow(read, Number(Curve.identity()), doubtful=True).sites:
                if not site.index.loose and any(b.value == jumps.table for b in site.bases):
                    return place, site.index.curve.values.tolist()
        return None

    def _find_stores(self, place: Place) -> Stores:
        return Stores(place, self._writes(place), self._values)

    def _writes(self, place: Place) -> Iterator[tuple[Touch, int]]:
        """With the bits below the place in each: one long often fills an object's whole header."""
        accesses = self.follower.accesses
        touches = [(touch, 0) for touch in accesses.touching(place)]
        for size in (2, 4):
            for below in range(size - place.size + 1) if size > place.size else ():
                wider = Place(place.is_field, place.at + place.size + below - size, size)
                touches += ((touch, 8 * below) for touch in accesses.exactly(wider))
        return (pair for pair in touches if pair[0].access in (Access.WRITE, Access.MODIFY))

    def _values(self, touch: Touch) -> list[tuple[int, int | None]]:
        instruction = self.follower.graph.at(touch.address)
        source = instruction.operands[0]
        if instruction.name == "clr":
            return [(touch.address, 0)]
        if instruction.name == "move" and source.mode is Mode.IMMEDIATE:
            return [(touch.address, source.value)]
        if instruction.name == "move" and source.mode is Mode.DN:
            origins = self.follower.origins.of(touch.address, source.register)
            return [(o.at, o.value if o.kind == "constant" else None) for o in origins]
        return [(touch.address, None)]
