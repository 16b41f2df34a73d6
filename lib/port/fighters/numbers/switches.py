"""Jump tables that a number in a field or a variable indexes, and who stores which number.

A fighter throws a projectile by storing its type in a new object. The handler is then reached
through the engine's table of types, and through nothing of the fighter's.
"""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import attrs

from port.analysis.cfg import Graph, jump_targets
from port.analysis.dataflow.constants import UNKNOWN
from port.analysis.field_accesses import Place, Touch
from port.analysis.results.survey import JumpTable
from port.core.masks import Mask
from port.fighters.numbers.curves import Curve
from port.fighters.numbers.flow import Follower
from port.fighters.numbers.places import Overlap
from port.fighters.numbers.pools import Pool, Where
from port.m68k.forms import Access, Mode

_BEFORE_JUMP = 10  # instructions in which the index is looked for
_MOST_CALLERS_UP = 2
_NAMES_A_PLACE = (Mode.INDIRECT, Mode.DISP, Mode.SHORT, Mode.LONG)
_Verdict = Literal["yes", "maybe", "no"]
_Value = tuple[tuple[int, ...], int, int | None]  # the last three fields of a `Store`


class Choice(NamedTuple):
    """A constant that selects one entry."""

    at: int  # the instruction that holds it
    number: int
    entry: int
    handler: int
    sure: bool  # it is meant for this table, and not only stored at the same offset
    byte: int  # how many bytes of the constant follow the number


class Store(NamedTuple):
    """A value on its way to a place."""

    write: Overlap
    calls: tuple[int, ...]  # that lead to the write, the outermost first
    at: int  # the instruction that holds the value
    number: int | None  # None if it is no constant


class Selector:
    """A place, the tables that it indexes, and what is written there.

    Stores are looked for on demand: a state field has thousands, and indexes as many tables.
    """

    def __init__(self, numbers: "Numbers", place: Place) -> None:
        self.numbers, self.place = numbers, place
        self.tables: dict[int, list[Switch]] = defaultdict(list)

    @functools.cached_property
    def firsts(self) -> set[int]:
        """The first object of each pool that has a table of its own."""
        readers = (each for readers in self.tables.values() for each in readers)
        known = (s.pools for s in readers if self.place.is_field and not s.is_one_of_many)
        return {pool.first for pools in known for pool in pools if pool}

    @functools.cached_property
    def writes(self) -> list[Overlap]:
        """All that go to this place, in any object."""
        place, places = self.place, self.numbers.places
        found = {write.touch: write for write in places.stores(place)}
        for first in sorted(self.firsts):
            for write in places.stores(Place(False, first + place.at, place.size)):
                found.setdefault(write.touch, write._replace(object=first))
        for write in places.loose_stores(place) if place.is_field else ():
            found.setdefault(write.touch, write)
        return [write for write in found.values() if write.below >= 0]

    @functools.cached_property
    def steps(self) -> list[Overlap]:
        narrow = (write for write in self.writes if write.touch.size <= self.place.size)
        return [write for write in narrow if write.touch.access is Access.MODIFY]

    @functools.cached_property
    def stores(self) -> list[Store]:
        found = []
        for write in self.writes:
            shift, mask = 8 * write.below, (1 << 8 * min(write.touch.size, self.place.size)) - 1
            for calls, at, value in self.numbers.stored_by(write.at):
                found.append(Store(write, calls, at, value and value >> shift & mask))
        return found


@attrs.frozen(eq=False)
class Switch:
    jumps: JumpTable
    read: int
    place: Place
    curve: Curve  # the offset into the table, for each number
    selector: Selector

    @functools.cached_property
    def handlers(self) -> list[int]:
        return jump_targets(self.selector.numbers.graph.survey, self.jumps)

    @property
    def alone(self) -> bool:
        """No other table is indexed by this place."""
        return len(self.selector.tables) == 1

    def entry(self, number: int) -> int | None:
        if number >= len(self.curve.values):
            return None
        entry, astride = divmod(self.curve.values.item(number), self.jumps.stride)
        return entry if not astride and 0 <= entry < self.jumps.entries else None

    @functools.cached_property
    def pools(self) -> Where:
        """The objects whose field is read."""
        return self.selector.numbers.pools.where(self.read, self._register)

    @functools.cached_property
    def gates(self) -> frozenset[int]:
        """If the table serves only some of a pool's objects: the handlers that lead to it."""
        pools = self.selector.numbers.pools
        return pools.gates(self.read, self._register) if self.place.is_field else frozenset()

    @property
    def _register(self) -> int:
        return self.selector.numbers.graph.at(self.read).operands[0].register

    @property
    def is_one_of_many(self) -> bool:
        """Other tables may be meant by a number, and no address tells them apart."""
        return not self.alone and (not self.place.is_field or bool(self.gates))

    @functools.cached_property
    def stepped(self) -> bool:
        """The place is counted up or down, as a state is."""
        return any(self.is_one_of_many or self.reads(w) != "no" for w in self.selector.steps)

    @functools.cached_property
    def is_by_type(self) -> bool:
        """Does storing a number amount to calling its handler?

        Where not every store is known, only a table of whole addresses is taken for one of types.
        """
        form = self.jumps.format
        if self.is_one_of_many or form == "branch_ladder" or self.stepped:
            return False
        unknown = (store for store in self.selector.stores if store.number is None)
        narrow = (store for store in unknown if store.write.touch.size <= self.place.size)
        return form == "long_pointer" or not any(map(self._may_read, narrow))

    def reads(self, access: Overlap, calls: tuple[int, ...] = ()) -> _Verdict:
        """Is this access to an object that the table's dispatcher reads?"""
        if not self.place.is_field:
            return "yes" if self.alone else "maybe"
        read = frozenset().union(*(each.pools for each in self.selector.tables[self.jumps.table]))
        objects = self.selector.numbers.places.objects(access, calls)
        found = {self._meets(pool, read) for pool in objects}
        if (access.is_run or access.loose) and "yes" not in found:
            return "no"  # any buffer is filled in these ways
        verdict = found.pop() if len(found) == 1 else "maybe"
        return "maybe" if verdict == "yes" and (self.is_one_of_many or access.loose) else verdict

    def _meets(self, written: Pool | None, read: Where) -> _Verdict:
        ram = self.selector.numbers.graph.program.ram
        pools = [pool for pool in read if pool and pool.first in ram]
        if not (pools or None in read) or (written and written.first not in ram):
            return "no"
        if written and any(pool.first == written.first for pool in pools):
            return "yes"
        if written is None or None in read:
            return "maybe"
        if written.first in self.selector.firsts:
            return "no"
        return "maybe" if written.step or any(p.holds(written.first) for p in pools) else "no"

    def _may_read(self, store: Store) -> bool:
        return self.reads(store.write, store.calls) != "no"

    def _is_meant(self, store: Store) -> bool:
        """Its address says so, or no other table can take the number."""
        if store.write.loose:
            return False
        if self.reads(store.write, store.calls) == "yes":
            return True
        others = (each[0] for at, each in self.selector.tables.items() if at != self.jumps.table)
        takers = (other for other in others if other.entry(store.number or 0) is not None)
        return not (self.is_one_of_many or any(other._may_read(store) for other in takers))

    def choices_among(self, stores: Iterable[Store]) -> list[Choice]:
        return sorted(
            {
                Choice(
                    s.at, s.number, entry, self.handlers[entry], self._is_meant(s), s.write.below
                )
                for s in stores
                if s.number is not None and (entry := self.entry(s.number)) is not None
                if self._may_read(s)
            }
        )

    @functools.cached_property
    def choices(self) -> list[Choice]:
        return self.choices_among(self.selector.stores)


class Numbers(Follower):
    """A program's analyses, with the ones that find its switches."""

    def __init__(self, graph: Graph, ignored: Mask | None = None) -> None:
        super().__init__(graph, ignored)
        self._index = functools.cache(self._find_index)
        self.stored_by = functools.cache(self._stored_by)

    def switches(self, tables: Iterable[JumpTable]) -> list[Switch]:
        selector = functools.cache(functools.partial(Selector, self))
        found = []
        for jumps in tables:
            if self.accesses.lists(jumps.site) and (index := self._index(jumps)):
                found.append(Switch(jumps, *index, selector(index[1])))
                selector(index[1]).tables[jumps.table].append(found[-1])
        return found

    def _find_index(self, jumps: JumpTable) -> tuple[int, Place, Curve] | None:
        """The read of the place that indexes the table, and the offset for each of its values."""
        graph, at = self.graph, jumps.site
        # An inline switch adds the index to its return address, which no instruction names.
        callee = graph.at(at).operands[0].value if at in graph.inline_switches else None
        for _ in range(_BEFORE_JUMP):
            if not (before := graph.predecessors(at)[0]):
                break
            it = graph.at(at := before[0])
            if it.name != "move" or (source := it.operands[0]).mode not in _NAMES_A_PLACE:
                continue
            if (variable := self.accesses.variable(at, 0)) is None and source.mode > Mode.DISP:
                continue
            for site in self.trace(Touch(at, 0, it.size, Access.READ)).sites:
                named = any(base.value == jumps.table for base in site.bases)
                if not site.index.loose and (named or graph.routine(site.address) == callee):
                    place = Place(variable is None, variable or source.value, it.size)
                    return at, place, site.index.curve
        return None

    def _stored_by(self, at: int) -> list[_Value]:
        it = self.graph.at(at)
        source = it.operands[0]
        if it.name == "move" and source.mode is Mode.DN:
            return list(self._passed(at, source.register, ()))
        is_constant = it.name == "move" and source.mode is Mode.IMMEDIATE
        return [((), at, 0 if it.name == "clr" else source.value if is_constant else None)]

    def _passed(self, at: int, register: int, calls: tuple[int, ...]) -> Iterator[_Value]:
        """Caller by caller: each may name its own pool, and one search of hundreds gives up."""
        graph, origins = self.graph, self.origins
        left, outermost = set(origins.of(at, register, calls)), calls[0] if calls else at
        several = len(left) > 1 or (UNKNOWN in left and origins.is_passed(at, register, calls))
        callers = graph.callers(outermost) if several and len(calls) < _MOST_CALLERS_UP else ()
        for call in callers if len(callers) > 1 else ():
            left -= origins.of(at, register, (call, *calls))
            yield from self._passed(at, register, (call, *calls))
        for origin in sorted(left):
            known = origin.kind == "constant" and not origin.loose
            yield calls, origin.at or outermost, origin.value if known else None
