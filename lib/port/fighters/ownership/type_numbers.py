"""Jump tables that a number in a field or a variable indexes, and who stores which number.

A fighter throws a projectile by storing its type in a new object. The handler is then reached
through the engine's table of types, and through nothing of the fighter's.
"""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import attrs
import numpy as np

from port.analysis.cfg import jump_targets
from port.analysis.dataflow.constants import UNKNOWN
from port.analysis.dataflow.forward_transfer import ADDRESS_OF, How, Start
from port.analysis.dataflow.index_ranges import Spread, spread
from port.analysis.field_accesses import Place, Touch
from port.analysis.results.survey import JumpTable
from port.analysis.rom import Rom
from port.core.address import BUS_MASK
from port.fighters.dataflow import follower_of
from port.fighters.discovery.flow import Follower
from port.fighters.discovery.per_id_values import Curve
from port.fighters.discovery.values import Number
from port.fighters.ownership.pools import Pool, Pools, Where, stepped_by
from port.m68k.decode import SP, Instruction, signed
from port.m68k.forms import Access, Mode
from port.m68k.table import table

_BEFORE_JUMP = 10  # instructions in which the index is looked for
_MOST_CALLERS_UP = 2
_HEADER = 0x10  # bytes at the start of an object
_NAMES_A_PLACE = (Mode.INDIRECT, Mode.DISP, Mode.SHORT, Mode.LONG)
_Verdict = Literal["yes", "maybe", "no"]


class Choice(NamedTuple):
    """A constant that selects one entry."""

    at: int  # the instruction that holds it
    number: int
    entry: int
    handler: int
    sure: bool  # it is meant for this table, and not only stored at the same offset
    byte: int  # how many bytes of the constant follow the number


class Write(NamedTuple):
    touch: Touch
    below: int  # bytes written after the place: one long often fills an object's whole header
    object: int | None = None  # if the operand names it
    run: int | None = None  # the first of several stores through `(An)+` that fill an object
    via: int | None = None  # the `lea` of the field, if it is written through its address
    loose: bool = False  # only its index, which is not known, can take it to the place


class Store(NamedTuple):
    """A value on its way to a place."""

    write: Write
    calls: tuple[int, ...]  # that lead to the write, the outermost first
    at: int  # the instruction that holds the value
    number: int | None  # None if it is no constant


class Index(NamedTuple):
    read: int  # the instruction
    place: Place
    offsets: list[int]  # into the table, for each number


@attrs.frozen(eq=False)
class Switch:
    """Stores are looked for on demand: a state field has thousands, and indexes as many tables."""

    jumps: JumpTable
    read: int
    place: Place
    offsets: list[int]  # into the table, for each number
    handlers: tuple[int, ...]
    _shared: "_Shared"

    @property
    def alone(self) -> bool:
        """No other table is indexed by this place."""
        return len(self._shared.tables) == 1

    def entry(self, number: int) -> int | None:
        if number >= len(self.offsets):
            return None
        entry, astride = divmod(self.offsets[number], self.jumps.stride)
        return entry if not astride and 0 <= entry < len(self.handlers) else None

    @functools.cached_property
    def pools(self) -> Where:
        """The objects whose field is read."""
        return self._shared.numbers.pools.where(self.read, self._register)

    @functools.cached_property
    def gates(self) -> frozenset[int]:
        """If the table serves only some of a pool's objects: the handlers that lead to it."""
        if not self.place.is_field:
            return frozenset()
        return self._shared.numbers.pools.gates(self.read, self._register)

    @property
    def _register(self) -> int:
        return self._shared.numbers.follower.graph.at(self.read).operands[0].register

    @property
    def is_one_of_many(self) -> bool:
        """Other tables may be meant by a number, and no address tells them apart."""
        return not self.alone and (not self.place.is_field or bool(self.gates))

    @functools.cached_property
    def stepped(self) -> bool:
        """The place is counted up or down, as a state is."""
        steps = self._shared.steps
        if self.is_one_of_many:
            return bool(steps)
        return any(self.reads(write) != "no" for write in steps)

    @property
    def writes(self) -> list[Write]:
        """All that go to this place, in any object."""
        return self._shared.writes

    def reads(self, write: Write) -> _Verdict:
        return self._shared.verdict(self, write, ())

    def is_meant(self, store: Store) -> bool:
        return self._shared.is_meant(self, store)

    def may_read(self, store: Store) -> bool:
        return self._shared.verdict(self, store.write, store.calls) != "no"

    @property
    def stores(self) -> tuple[Store, ...]:
        return self._shared.stores

    @functools.cached_property
    def open(self) -> bool:
        """Something other than a constant is stored too."""
        unknown = (store for store in self.stores if store.number is None)
        return any(s.write.touch.size <= self.place.size and self.may_read(s) for s in unknown)

    def choice(self, store: Store) -> Choice | None:
        entry = None if store.number is None else self.entry(store.number)
        if store.number is None or entry is None or not self.may_read(store):
            return None
        sure = self.is_meant(store)
        return Choice(store.at, store.number, entry, self.handlers[entry], sure, store.write.below)

    @functools.cached_property
    def choices(self) -> tuple[Choice, ...]:
        return tuple(sorted(set(filter(None, map(self.choice, self.stores)))))

    @property
    def is_by_type(self) -> bool:
        """Does storing a number amount to calling its handler?

        Where not every store is known, only a table of whole addresses is taken for one of types.
        """
        form = self.jumps.format
        if self.is_one_of_many or form == "branch_ladder" or self.stepped:
            return False
        return form == "long_pointer" or not self.open


class _Shared:
    """The tables that one place indexes, and what is written there."""

    def __init__(self, numbers: "Numbers", place: Place) -> None:
        self.numbers, self._place = numbers, place
        self.tables: dict[int, list[Switch]] = defaultdict(list)

    @functools.cached_property
    def _pools(self) -> set[Pool]:
        readers = (each for readers in self.tables.values() for each in readers)
        known = (s.pools for s in readers if self._place.is_field and not s.is_one_of_many)
        return {pool for pools in known for pool in pools if pool}

    @functools.cached_property
    def writes(self) -> list[Write]:
        place, writes = self._place, self.numbers.writes
        found = list(writes(place))
        named = {write.touch for write in found}
        found += self.numbers.runs(place) if place.is_field else ()
        for first in sorted({pool.first for pool in self._pools}):
            direct = writes(Place(False, first + place.at, place.size))
            found += (each._replace(object=first) for each in direct if each.touch not in named)
        known = {write.touch for write in found}
        loose = self.numbers.loose_writes(place) if place.is_field else ()
        return [*found, *(write for write in loose if write.touch not in known)]

    @functools.cached_property
    def steps(self) -> list[Write]:
        narrow = (write for write in self.writes if write.touch.size <= self._place.size)
        return [write for write in narrow if write.touch.access is Access.MODIFY]

    @functools.cached_property
    def stores(self) -> tuple[Store, ...]:
        return tuple(s for write in self.writes for s in self.numbers.stores(self._place, write))

    def verdict(self, switch: Switch, write: Write, calls: tuple[int, ...]) -> _Verdict:
        """Does the table's dispatcher read what is written here?"""
        if not self._place.is_field:
            return "yes" if switch.alone else "maybe"
        read = frozenset().union(*(each.pools for each in self.tables[switch.jumps.table]))
        found = {self._meets(pool, read) for pool in self.numbers.objects(write, calls)}
        verdict = found.pop() if len(found) == 1 else "maybe"
        # Any buffer is filled in these ways.
        if (write.run or write.loose) and "yes" not in (verdict, *found):
            return "no"
        return "maybe" if verdict == "yes" and (switch.is_one_of_many or write.loose) else verdict

    def _meets(self, written: Pool | None, read: Where) -> _Verdict:
        ram = self.numbers.follower.graph.program.ram
        pools = [pool for pool in read if pool and pool.first in ram]
        if not (pools or None in read):
            return "no"
        if written is None:
            return "maybe"
        if written.first not in ram:
            return "no"
        if any(pool.first == written.first for pool in pools):
            return "yes"
        if None in read:
            return "maybe"
        if any(pool.first == written.first for pool in self._pools):
            return "no"
        return "maybe" if written.step or any(p.holds(written.first) for p in pools) else "no"

    def is_meant(self, switch: Switch, store: Store) -> bool:
        """Its address says so, or no other table can take the number."""
        if store.write.loose:
            return False
        if self.verdict(switch, store.write, store.calls) == "yes":
            return True
        others = (each[0] for at, each in self.tables.items() if at != switch.jumps.table)
        takers = (other for other in others if other.entry(store.number or 0) is not None)
        return not (switch.is_one_of_many or any(other.may_read(store) for other in takers))


class Numbers:
    def __init__(self, follower: Follower) -> None:
        self.follower = follower
        self.pools = Pools(self.follower)
        self._index = functools.cache(self._find_index)
        self.stores = functools.cache(self._find_stores)
        self.overlapping = functools.cache(self._find_overlapping)

    def switches(self, tables: Iterable[JumpTable]) -> list[Switch]:
        shared = functools.cache(functools.partial(_Shared, self))
        found = []
        for jumps in tables:
            if self.follower.accesses.lists(jumps.site) and (index := self._index(jumps)):
                handlers = tuple(jump_targets(self.follower.graph.survey, jumps))
                found.append(Switch(jumps, *index, handlers, shared(index.place)))
                shared(index.place).tables[jumps.table].append(found[-1])
        return found

    def _find_index(self, jumps: JumpTable) -> Index | None:
        """What indexes the table, and the offset that each of its values leads to."""
        follower, at = self.follower, jumps.site
        # An inline switch adds the index to its return address, which no instruction names.
        is_inline = at in follower.graph.inline_switches
        callee = follower.graph.at(at).operands[0].value if is_inline else None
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
                named = any(base.value == jumps.table for base in site.bases)
                if not site.index.loose and (
                    named or follower.graph.routine(site.address) == callee
                ):
                    return Index(at, place, site.index.curve.values.tolist())
        return None

    def writes(self, place: Place) -> Iterator[Write]:
        accesses = self.follower.accesses
        found = [Write(touch, 0) for touch in accesses.touching(place)]
        found += (*self._indexed.at(place), *self._through_address(place))
        for size in (2, 4):
            for below in range(size - place.size + 1) if size > place.size else ():
                wider = Place(place.is_field, place.at + place.size + below - size, size)
                found += (Write(touch, below) for touch in accesses.exactly(wider))
        return (write for write in found if write.touch.access in (Access.WRITE, Access.MODIFY))

    def _find_overlapping(self, place: Place) -> list[Write]:
        """As `writes`, with runs and with writes to its upper part, whose `below` is negative."""
        found = [*self.writes(place), *(self.runs(place) if place.is_field else ())]
        for size in (1, 2):
            for into in range(0, place.size - size, size):
                part = self.follower.accesses.exactly(Place(place.is_field, place.at + into, size))
                stores = (touch for touch in part if touch.access in (Access.WRITE, Access.MODIFY))
                found += (Write(touch, into + size - place.size) for touch in stores)
        return found

    def _through_address(self, place: Place) -> Iterator[Write]:
        follower = self.follower
        for lea in follower.accesses.pointing(place) if place.at else ():
            start = Start(lea.address, ADDRESS_OF + lea.slot)
            for use in follower.values.uses(start) if lea.access is Access.ADDRESS else ():
                if use.how is How.WRITE and (use.offset, use.stride, use.size) == (
                    0,
                    0,
                    place.size,
                ):
                    operand = follower.graph.at(use.at).operands[use.slot]
                    if operand.mode not in (Mode.LIST, Mode.INDEX):
                        touch = Touch(use.at, use.slot, use.size, operand.access)
                        yield Write(touch, 0, via=lea.address)

    @functools.cached_property
    def _indexed(self) -> "_IndexedStores":
        return _IndexedStores(self, self._moves_to(Mode.INDEX))

    def loose_writes(self, place: Place) -> Iterator[Write]:
        """Stores of a constant whose index may hold the field's offset as well as the object's."""
        return self._indexed.reaching(place)

    @functools.cached_property
    def _postincs(self) -> list[int]:
        return self._moves_to(Mode.POSTINC)

    def _moves_to(self, mode: Mode) -> list[int]:
        """The stores of a constant or a data register through an operand of this mode."""
        program, starts, known = self.follower.graph.program, self.follower.accesses.listed, table()
        words = np.frombuffer(program.opcodes, ">u2", len(program.opcodes) // 2)
        first = words[(starts - program.base) >> 1]
        plain = np.isin(known.mode[0][first], (Mode.IMMEDIATE, Mode.DN))
        found: list[int] = starts[plain & (known.mode[1][first] == mode)].tolist()
        return [at for at in found if self.follower.graph.at(at).name == "move"]

    def runs(self, place: Place) -> Iterator[Write]:
        """Stores that reach the field by filling an object from its start, outside any loop."""
        graph = self.follower.graph
        for at in self._postincs if place.at < _HEADER else ():
            store, first, end = graph.at(at), at, graph.at(at).size
            register = store.operands[1].register
            while len(before := graph.predecessors(first)[0]) == 1 and end <= _HEADER:
                if not (step := stepped_by(graph.at(before[0]), register)):
                    break
                first, end = before[0], end + step
            covers = end - store.size <= place.at and place.at + place.size <= end
            if covers and len(before) == 1 and register != SP:
                touch = Touch(at, 1, store.size, Access.WRITE)
                yield Write(touch, end - place.at - place.size, run=first)

    def objects(self, write: Write, calls: tuple[int, ...]) -> Where:
        if write.object is not None:
            return frozenset({Pool(write.object, 0)})
        if write.via is not None:
            return self.pools.where(
                write.via, self.follower.graph.at(write.via).operands[0].register
            )
        at = write.touch.address
        register = self.follower.graph.at(at).operands[write.touch.slot].register
        return self.pools.where(write.run or at, register, calls)

    def _find_stores(self, place: Place, write: Write) -> tuple[Store, ...]:
        touch, mask = write.touch, (1 << 8 * min(write.touch.size, place.size)) - 1
        return tuple(
            Store(write, calls, at, None if value is None else value >> 8 * write.below & mask)
            for calls, at, value in self._values(touch.address)
        )

    def _values(self, at: int) -> Iterator[tuple[tuple[int, ...], int, int | None]]:
        instruction = self.follower.graph.at(at)
        source = instruction.operands[0]
        if instruction.name == "clr":
            yield (), at, 0
        elif instruction.name == "move" and source.mode is Mode.IMMEDIATE:
            yield (), at, source.value
        elif instruction.name == "move" and source.mode is Mode.DN:
            yield from self._passed(at, source.register, ())
        else:
            yield (), at, None

    def _passed(
        self, at: int, register: int, calls: tuple[int, ...]
    ) -> Iterator[tuple[tuple[int, ...], int, int | None]]:
        """Caller by caller: each may name its own pool, and one search of hundreds gives up."""
        graph, origins = self.follower.graph, self.follower.origins
        left, outermost = set(origins.of(at, register, calls)), calls[0] if calls else at
        several = len(left) > 1 or (UNKNOWN in left and origins.is_passed(at, register, calls))
        callers = graph.callers(outermost) if several and len(calls) < _MOST_CALLERS_UP else ()
        for call in callers if len(callers) > 1 else ():
            left -= origins.of(at, register, (call, *calls))
            yield from self._passed(at, register, (call, *calls))
        for origin in sorted(left):
            known = origin.kind == "constant" and not origin.loose
            yield calls, origin.at or outermost, origin.value if known else None


class _IndexedStores:
    """Stores through `d(An,Xn)`. The index picks an object, unless it is a constant."""

    def __init__(self, numbers: Numbers, stores: Iterable[int]) -> None:
        self._graph, origins = numbers.follower.graph, numbers.follower.origins
        self._by_end: dict[tuple[bool, int], list[Touch]] = defaultdict(list)
        self._varying: list[int] = []
        for at in stores:
            store = self._graph.at(at)
            to, touch = store.operands[1], Touch(at, 1, store.size, Access.WRITE)
            if to.register == SP:
                continue
            index = origins.constant(at, to.index_register)
            end = to.value + signed(index or 0, to.index_size) + store.size
            self._by_end[True, end].append(touch)
            if (base := origins.constant(at, to.register)) is not None:
                self._by_end[False, base + end & BUS_MASK].append(touch)
            source = store.operands[0]
            if index is None and (
                source.mode is Mode.IMMEDIATE or UNKNOWN not in origins.of(at, source.register)
            ):
                self._varying.append(at)

    def at(self, place: Place) -> Iterator[Write]:
        for below in range(4):
            for touch in self._by_end.get((place.is_field, place.at + place.size + below), ()):
                if not below or touch.size >= place.size + below:
                    yield Write(touch, below)

    @functools.cached_property
    def _spreads(self) -> list[tuple[Instruction, Spread]]:
        stores = map(self._graph.at, self._varying)
        return [(s, spread(self._graph, s.address, s.operands[1].index_register)) for s in stores]

    def reaching(self, place: Place) -> Iterator[Write]:
        for store, (stride, most, _) in self._spreads:
            rest = place.at + place.size - store.size - store.operands[1].value
            in_reach = 0 < rest <= (rest if most is None else most) and not rest % (stride or 1)
            if in_reach and store.size <= place.size:
                yield Write(Touch(store.address, 1, store.size, Access.WRITE), 0, loose=True)


def numbers_of(rom: Rom) -> Numbers:
    return rom.once("numbers", lambda: Numbers(follower_of(rom)))
