"""Backward slice of a table's index: through arithmetic, fields and calls, to its values."""

import functools
import itertools
import operator
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from port.analysis.dataflow.linear import LITERAL
from port.analysis.dataflow.reaching import BackwardWalker, Reaching, SearchLimits
from port.analysis.field_accesses import Place
from port.analysis.results.survey import JumpTable
from port.fighters.numbers.places import Overlap
from port.fighters.numbers.pools import Where, may_meet
from port.fighters.numbers.switches import Numbers, Switch
from port.m68k.decode import SP, Instruction, signed
from port.m68k.effects import ADDS, COPIES, SUBTRACTS
from port.m68k.forms import Access, Flow, Mode
from port.rom.image import View

_MOST_STEPS = 4000
_LIMITS = SearchLimits(_MOST_STEPS, _MOST_STEPS)
_MOST_OPERATIONS = 10
_BEFORE_JUMP = 6
_SPACINGS = (1, 2, 4, 6, 8)
_SCALING = ("lsl", "asl", "mulu", "muls", "ext")
_OPERATIONS: dict[str, Callable[[int, int], int]] = {
    **dict.fromkeys(ADDS, operator.add),
    **dict.fromkeys(SUBTRACTS, operator.sub),
    **dict.fromkeys(("and", "andi"), operator.and_),
    **dict.fromkeys(("mulu", "muls"), operator.mul),
    **dict.fromkeys(("lsl", "asl"), operator.lshift),
    **dict.fromkeys(("lsr", "asr"), operator.rshift),
}
# What is done to a value on its way to the table, in order. None if that cannot be worked out.
_Steps = tuple[tuple[str, int], ...] | None


class Datum(NamedTuple):
    address: int
    size: int
    view: View


class Pick(NamedTuple):
    """A value of the fighter's that selects an entry."""

    entry: int
    value: int
    at: int  # the instruction that holds it, or its address in data
    datum: Datum | None
    steps: _Steps = ()
    spacing: int | None = None  # how far apart the values for two neighbouring entries are


class Feed(NamedTuple):
    picks: tuple[Pick, ...] = ()
    lost: int | None = None  # an instruction whose value may be the fighter's, and is not known


class Slice(NamedTuple):
    """All that one value is worked out from."""

    picks: tuple[Pick, ...]  # `entry` is what each has become
    lost: frozenset[int]  # instructions past which it could not be followed
    steps: frozenset[int]  # instructions that load or change it
    places: frozenset[Place]  # fields and variables on the way


class _Trail(NamedTuple):
    at: int
    register: int | None  # what it holds before `at`; None for the instruction's source operand
    steps: _Steps
    changed: int = 0  # an instruction of the fighter's that makes another number of it


class Feeds:
    """`data` gives the places in the fighter that an instruction may read."""

    def __init__(
        self,
        numbers: Numbers,
        is_own: Callable[[int], bool] = lambda at: True,
        runs: Callable[[int], bool] = lambda at: True,
        data: Callable[[int], Iterable[Datum]] = lambda at: (),
        makes: Callable[[int, int], bool] = lambda at, register: True,
    ) -> None:
        """`runs` is false for code that stays behind with another fighter.

        `makes` is false if a register points only at types of object that it never makes.
        """
        self._makes = functools.cache(makes)
        self._walker = BackwardWalker(numbers.graph, (_LIMITS, _LIMITS))
        self._reaching: dict[tuple[int, int, frozenset[int]], Reaching] = {}
        self._numbers, self._graph = numbers, numbers.graph
        self._is_own, self._runs = functools.cache(is_own), functools.cache(runs)
        self._data, self._writes = data, dict[tuple[Place, Where, bool], list[Overlap]]()

    def of(self, jumps: JumpTable, switch: Switch | None) -> Feed:
        """Other ways may lead to the jump than by the switch's read, as a second entry does."""
        read = _Trail(switch.read, None, ()) if switch else None
        index, picks, lost = self._index(jumps), set[Pick](), set[int]()
        for start, through in ((read, switch), (index, None)):
            found = self._search(start, through, done=read) if start else None
            lost.update(found.lost if found else ())
            for pick in found.picks if found else ():
                if (entry := _entry(jumps, through, pick.entry)) is not None:
                    spacing = _spacing(jumps, through, pick, entry)
                    picks.add(pick._replace(entry=entry, steps=(), spacing=spacing))
        if not (read or index):
            lost.add(jumps.site)
        first = min(lost, key=lambda at: (not self._is_own(at), at), default=None)
        return Feed(tuple(sorted(picks, key=lambda pick: pick[:3])), first)

    def slice(
        self, at: int, register: int | None, avoid: Collection[int] = (), *, wide: bool = True
    ) -> Slice:
        """Of a register before `at`, or else of its source operand. Ways end at `avoid`."""
        found = self._search(_Trail(at, register, ()), None, frozenset(avoid), wide=wide)
        return found._replace(picks=tuple(dict.fromkeys(p._replace(steps=()) for p in found.picks)))

    def _search(
        self,
        start: _Trail,
        switch: Switch | None,
        avoid: frozenset[int] = frozenset(),
        done: _Trail | None = None,
        *,
        wide: bool = False,
    ) -> Slice:
        """`wide` also goes through objects that are not known, and stores to a part of a place."""
        queue, seen, loads = [start], {start}, set[object]()
        picks, lost, places = dict[Pick, None](), set[int](), set[Place]()
        for trail in queue:
            if len(queue) > _MOST_STEPS:
                lost.add(start.at)
                break
            reader = self._graph.at(trail.at)
            place = self._any_place(reader) if wide and trail.register is None else None
            places.update(self._aliases(reader, place) if place else ())
            onward = self._loaded(reader, place, trail, loads) if place else None
            for found in onward or self._step(trail, switch, avoid):
                if isinstance(found, Pick):
                    picks[found] = None
                elif isinstance(found, int):
                    lost.add(found)
                elif found not in seen and found.at not in avoid and self._runs(found.at):
                    seen.add(found)
                    queue += [] if done and found[:2] == done[:2] else [found]
        ordered, bits = tuple(sorted(picks, key=lambda pick: pick[:3])), self._graph.registers
        steps = (t.at for t in queue if t.register is None or bits(t.at)[1] >> t.register & 1)
        return Slice(ordered, frozenset(lost), frozenset(steps), frozenset(places))

    def _any_place(self, reader: Instruction) -> Place | None:
        """As `_place`, but an object that is not known may be in RAM too."""
        source = reader.operands[0]
        if reader.name == "clr" or any(self._data(reader.address)):
            return None
        if place := self._place(reader):
            return place
        is_field = source.mode is Mode.DISP and source.register != SP
        unknown = is_field and None in self._numbers.pools.where(reader.address, source.register)
        return Place(True, source.value, reader.size) if unknown else None

    def _aliases(self, reader: Instruction, place: Place) -> list[Place]:
        """A field of an object at a known address is a variable too."""
        if not place.is_field:
            return [place]
        pools = self._numbers.pools.where(reader.address, reader.operands[0].register)
        return [place, *(Place(False, p.first + place.at, place.size) for p in pools if p)]

    def _loaded(
        self, reader: Instruction, place: Place, trail: _Trail, done: set[object]
    ) -> Iterator[_Trail | int]:
        """The stores that `reader` may read, unless a reader of the same objects led to them."""
        at, register = reader.address, reader.operands[0].register
        objects = self._numbers.pools.where(at, register) if place.is_field else frozenset()
        key = place, objects, place.is_field and self._makes(at, register)
        steps = _after(("and", (1 << 8 * (reader.size or 4)) - 1), trail.steps)
        if (key, steps, trail.changed) in done:
            return
        done.add((key, steps, trail.changed))
        if key not in self._writes:
            first, *variables = map(self._numbers.places.stores, self._aliases(reader, place))
            found = [write for write in first if not place.is_field or self._may_read(write, *key)]
            self._writes[key] = [*found, *itertools.chain(*variables)]
        yield from self._stores(self._writes[key], place, trail._replace(steps=steps), None)

    def _may_read(self, write: Overlap, field: Place, objects: Where, is_made: bool) -> bool:
        if not self._runs(write.at):
            return False
        if self._is_own(write.at) and not is_made:
            return False
        written = self._numbers.places.objects(write)
        if write.is_run or not field.at:  # any buffer is written so: the object must be known
            written -= {None}
        return may_meet(objects, written)

    def _index(self, jumps: JumpTable) -> _Trail | None:
        """The register that holds an offset into the table."""
        graph, at = self._graph, jumps.site
        for _ in range(_BEFORE_JUMP):
            instruction = graph.at(at)
            if instruction.operands and (at != jumps.site or jumps.relative_to is None):
                source = instruction.operands[0]
                if source.index_size:
                    return _Trail(at, source.index_register, ())
                if instruction.name == "adda" and source.mode is Mode.DN and not jumps.relative_to:
                    return _Trail(at, source.register, ())
            if len(before := graph.predecessors(at)[0]) != 1:
                break
            at = before[0]
        return None

    def _step(
        self, trail: _Trail, switch: Switch | None, avoid: frozenset[int] = frozenset()
    ) -> Iterator[_Trail | Pick | int]:
        """Trails to follow, values (with the result as `entry`), and places where it is lost."""
        graph = self._graph
        if trail.register is None:
            yield from self._source(trail, switch)
            return
        key = trail.at, trail.register, avoid
        if (found := self._reaching.get(key)) is None:
            found = self._reaching[key] = self._walker.reaching(
                trail.at, trail.register, without=lambda at: at in avoid or not self._runs(at)
            )
        yield from (trail.changed or at for at, _ in found.unknown)
        yield from (trail.at,) if found.gave_up else ()
        for at, instruction, register, *_ in found.definitions:
            if instruction.flow in (Flow.CALL, Flow.TRAP):
                ends = [self._numbers.pools.ends(to) for to in graph.targets.get(at, ())]
                yield from (trail._replace(at=end, register=register) for e in ends for end in e)
                yield from () if ends and all(ends) else (trail.changed or at,)
            elif graph.at(at).name == "movem" != instruction.name:  # words, pushed and popped
                steps = _after(("and", 0xFFFF), trail.steps)
                yield _Trail(at, instruction.operands[0].register, steps, trail.changed)
            else:
                changed = at if self._is_own(at) and _changes(instruction) else trail.changed
                for step in _written(instruction, register, trail.steps):
                    yield step._replace(changed=changed) if isinstance(step, _Trail) else step

    def _source(self, trail: _Trail, switch: Switch | None) -> Iterator[_Trail | Pick | int]:
        instruction = self._graph.at(at := trail.at)
        source, data = instruction.operands[0], list(self._data(at))
        steps = _after(("and", (1 << 8 * (instruction.size or 4)) - 1), trail.steps)
        values: list[tuple[int, int, Datum | None]]
        values = [(self._graph.program.number(*datum), datum.address, datum) for datum in data]
        if instruction.name == "clr" or source.mode in LITERAL:
            value = source.value if source.mode in LITERAL else 0
            values = [(value, at, None)] * self._is_own(at)
        elif source.mode <= Mode.AN:
            yield _Trail(at, source.register, steps, trail.changed)
            return
        elif place := self._place(instruction):
            switch = switch if switch and at == switch.read else None
            plain = (w for w in self._numbers.places.stores(place) if w.below >= 0 and not w.is_run)
            writes = switch.selector.writes if switch else plain
            yield from self._stores(writes, place, trail._replace(steps=steps), switch)
            return
        elif not data and not self._reads_the_engine(instruction):
            yield at
        if trail.changed and not values:
            yield trail.changed
        for value, place_of, datum in values:
            yield (
                at if steps is None else Pick(_result(value, steps), value, place_of, datum, steps)
            )

    def _place(self, instruction: Instruction) -> Place | None:
        """The variable or field that it reads, if that is known to be in RAM."""
        at, source = instruction.address, instruction.operands[0]
        if (variable := self._numbers.accesses.variable(at, 0)) is not None:
            return Place(False, variable, instruction.size)
        if source.mode not in (Mode.INDIRECT, Mode.DISP, Mode.INDEX) or source.register == SP:
            return None
        pools = self._numbers.pools.where(at, source.register)
        in_ram = any(pool and pool.first in self._graph.program.ram for pool in pools)
        return Place(True, source.value, instruction.size) if in_ram else None

    def _reads_the_engine(self, instruction: Instruction) -> bool:
        """The host has its own version of the engine's data."""
        source, program = instruction.operands[0], self._graph.program
        bases: list[int | None] = [source.value]
        if source.mode <= Mode.INDEX:
            pools = self._numbers.pools.where(instruction.address, source.register)
            bases = [pool.first if pool else None for pool in pools]
        return all(at is not None and program.holds(at) and not self._is_own(at) for at in bases)

    def _stores(
        self, writes: Iterable[Overlap], place: Place, trail: _Trail, switch: Switch | None
    ) -> Iterator[_Trail | int]:
        writes = [w for w in writes if self._runs(w.at) and _lands(w, switch)]
        if trail.changed and {self._is_own(write.at) for write in writes} != {True}:
            yield trail.changed  # what the engine keeps there is not followed to its values
        for write in writes:
            instruction = self._graph.at(at := write.at)
            if instruction.name in ("move", "clr"):
                shift = "lsr" if write.below >= 0 else "lsl", 8 * abs(write.below)
                yield _Trail(at, None, _after(shift, trail.steps), trail.changed)
            elif write.touch.size <= place.size and self._is_own(at):
                yield at
            elif write.touch.size <= place.size and len(instruction.operands) == 2:
                yield _Trail(at, None, None)


def _lands(write: Overlap, switch: Switch | None) -> bool:
    """Any struct is written at its start, so a wide write counts only if its pool is known."""
    if switch is None:
        return True
    verdict = switch.reads(write)
    return verdict == "yes" or (verdict == "maybe" and write.touch.size <= switch.place.size)


def _written(instruction: Instruction, register: int, steps: _Steps) -> Iterator[_Trail | int]:
    at, name, operands = instruction.address, instruction.name, instruction.operands
    source, target = operands[0], operands[-1]
    if target.mode > Mode.AN or target.register != register or name == "lea":
        yield at
    elif name in (*COPIES, "clr"):
        yield _Trail(at, None, steps)
    elif name == "ext":
        yield _Trail(at, register, steps)
    elif name in _OPERATIONS and source.mode in LITERAL:
        amount = source.value if name[:3] == "and" else signed(source.value, instruction.size)
        yield _Trail(at, register, _after((name, amount), steps))
    elif name == "add" and source[0::2] == target[0::2]:
        yield _Trail(at, register, _after(("lsl", 1), steps))
    elif target.access is Access.MODIFY:
        yield _Trail(at, register, None)
        if len(operands) == 2:
            yield _Trail(at, None, None)
    else:
        yield at


def _changes(instruction: Instruction) -> bool:
    """Does it do more to its last operand than scale or extend it?"""
    name, source, target = instruction.name, instruction.operands[0], instruction.operands[-1]
    if name[:3] == "and" and source.mode in LITERAL:
        return source.value not in (0xFF, 0xFFFF)
    doubles = name == "add" and source[0::2] == target[0::2]
    return target.access is Access.MODIFY and not (doubles or name in _SCALING)


def _after(step: tuple[str, int], steps: _Steps) -> _Steps:
    if steps is not None and (step == ("lsr", 0) or (steps[:1] == (step,) and step[0] == "and")):
        return steps
    return None if steps is None or len(steps) == _MOST_OPERATIONS else (step, *steps)


def _result(value: int, steps: Iterable[tuple[str, int]]) -> int:
    for name, amount in steps:
        value = _OPERATIONS[name](value, amount)
    return value


def _spacing(jumps: JumpTable, switch: Switch | None, pick: Pick, entry: int) -> int | None:
    for spacing, way in itertools.product(_SPACINGS, (1, -1)):
        result = _result(pick.value + way * spacing, pick.steps or ())
        if _entry(jumps, switch, result) == entry + way:
            return spacing
    return None


def _entry(jumps: JumpTable, switch: Switch | None, result: int) -> int | None:
    if result < 0:
        return None
    if switch:
        return switch.entry(result)
    entry, astride = divmod(result & 0xFFFF, jumps.stride)
    return entry if not astride and entry < jumps.entries else None
