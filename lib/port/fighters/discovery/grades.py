"""Decide whether an access at the id's offset is to a fighter's struct, or to another."""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from port.analysis.dataflow.forward_transfer import ACCESSES, VALUE_OF, Start
from port.analysis.field_accesses import Place, Touch
from port.core.address import BUS_MASK
from port.fighters.discovery.model import Confidence
from port.fighters.numbers.flow import Follower
from port.fighters.numbers.places import Overlap
from port.fighters.numbers.pools import may_meet
from port.m68k.decode import SP, Operand
from port.m68k.forms import Access, Flow, Mode

_NEAR = 24  # instructions around a read in which its struct's other fields are looked for
_ENOUGH_READERS = 8  # to know the fields of the id's struct by
_Field = tuple[int, int]  # an offset and a size


class Grade(NamedTuple):
    confidence: Confidence
    why: str
    mixed: bool = False  # the only doubt is that a copy's place holds other things too


FOREIGN = Grade("possible", "another struct has a wider field there")
_COUNTED = Grade("possible", "its routine counts in that field")


class Grader:
    def __init__(self, follower: Follower, home: Place) -> None:
        self._follower, self._graph, self.home = follower, follower.graph, home
        self._around = functools.cache(self._neighbours)
        self._changes = functools.cache(self._find_changes)
        self.grades = self._graded(list(follower.accesses.touching(home)))
        self._plain = [t for t, grade in self.grades.items() if grade.confidence != "possible"]
        # In RAM, as far as code names them.
        bases = (base for touch in self._plain for base in self._bases(touch))
        self.structs = {base for base in bases if base in self._graph.program.ram}
        for touch in (touch for touch, grade in self.grades.items() if grade is _COUNTED):
            if self._bases(touch) & self.structs:
                self.grades[touch] = Grade("sure", "its routine steps the id of a known struct")

    def of_wide(self, wide: Sequence[Touch]) -> dict[Touch, Grade]:
        """Of accesses that take the id with its neighbours, or take its address."""
        graded = self._graded([*self.grades, *wide]) if wide else {}
        return graded | dict.fromkeys(self.foreign(wide), FOREIGN)

    def _operand(self, touch: Touch) -> Operand:
        return self._graph.at(touch.address).operands[touch.slot]

    def _bases(self, touch: Touch) -> set[int]:
        origins = self._follower.origins.of(touch.address, self._operand(touch).register)
        return {o.value & BUS_MASK for o in origins if o.kind == "constant" and not o.loose}

    def objects(self, touch: Touch) -> set[int]:
        """The first object of each pool that the access can be to. Empty if any is unknown."""
        pools = self._follower.places.objects(Overlap(touch))
        return set() if None in pools else {pool.first for pool in pools if pool}

    def are_apart(self, one: Touch, other: Touch) -> bool:
        """Both are to known objects, and no lone one lies in a pool of the other's."""
        ours, theirs = (self._follower.places.objects(Overlap(each)) for each in (one, other))
        return all(a and b and not a.has(b) and not b.has(a) for a in ours for b in theirs)

    def may_meet(self, touch: Touch, copiers: Iterable[Touch]) -> bool:
        """False if it is to an object that none of these writes."""
        own, *written = (self._follower.places.objects(Overlap(each)) for each in (touch, *copiers))
        return any(may_meet(own, each) for each in written)

    def is_others_pointer(self, touch: Touch, copiers: Iterable[Touch]) -> bool:
        """Does it load a long that is used as an address, and only from other known objects?"""
        it = self._graph.at(touch.address)
        if (it.name, it.size) != ("movea", 4):
            return False
        uses = self._follower.values.uses(Start(touch.address, VALUE_OF), 4)
        is_address = it.operands[1].register == SP or any(use.how in ACCESSES for use in uses)
        own, *written = (
            {pool.first for pool in self._follower.places.objects(Overlap(each)) if pool}
            for each in (touch, *copiers)
        )
        return is_address and bool(own) and all(each and not each & own for each in written)

    def in_other_pools(
        self, touches: Iterable[Touch], copiers: Sequence[Touch], writes: Sequence[Touch]
    ) -> list[Touch]:
        """The accesses to objects that get other values in a copy's field, and never the id."""
        others = {first for touch in writes for first in self.objects(touch)}
        known = (touch for touch in touches if others and set() < self.objects(touch) <= others)
        return [touch for touch in known if all(self.are_apart(touch, each) for each in copiers)]

    def _graded(self, touches: Sequence[Touch]) -> dict[Touch, Grade]:
        graph, home, grades = self._graph, self.home, {}
        routines: dict[_Field, set[int]] = defaultdict(set)
        for touch in touches:
            for field in self._around(touch)[0]:
                routines[field].add(graph.routine(touch.address))
        registers = Counter(self._operand(touch).register for touch in touches)
        for touch in touches:
            register, (_, counted) = self._operand(touch).register, self._around(touch)
            origins = self._follower.origins.of(touch.address, register)
            others = [f for f in self._others(touch) if not 0 <= f[0] - home.at < home.size]
            shared = any(len(routines[field]) > 1 for field in others)
            usual = 4 * registers[register] >= len(touches) and registers[register] > 1
            if all(o.kind != "unknown" and graph.program.holds(o.value) for o in origins):
                grade = Grade("possible", "its struct lies in the program, not in RAM")
            elif counted or (not shared and self._is_counter(touch)):
                grade = _COUNTED
            elif any(at < home.at < at + size for at, size in others):
                grade = Grade(
                    "possible", "its routine uses the id's bytes as part of another field"
                )
            elif shared or usual:
                how = "shares fields with other readers" if shared else "is in the usual register"
                grade = Grade("sure", f"its struct {how}")
            elif len(others) >= 3 and len(touches) >= _ENOUGH_READERS:
                grade = Grade(
                    "possible", "its struct shares no field with any other reader's", True
                )
            else:
                grade = Grade("likely", "nothing else is known of its struct")
            grades[touch] = grade
        return grades

    def _is_counter(self, touch: Touch) -> bool:
        """Is the field of each struct that it is to stepped, and never masked?"""
        changes = [self._changes(base) for base in self._bases(touch)]
        return bool(changes) and all(
            each & {"add", "sub"} and "and" not in each for each in changes
        )

    def _find_changes(self, struct: int) -> set[str]:
        """The operations on this struct's field, by its address or its offset."""
        touching, home = self._follower.accesses.touching, self.home
        every = (*touching(Place(False, struct + home.at, home.size)), *touching(home))
        changing = (touch for touch in every if touch.access is Access.MODIFY)
        variable = self._follower.accesses.variable
        own = (
            t for t in changing if variable(*t[:2]) == struct + home.at or struct in self._bases(t)
        )
        return {self._graph.at(touch.address).name[:3] for touch in own}

    def foreign(self, wide: Iterable[Touch], copiers: Sequence[Touch] = ()) -> list[Touch]:
        """Of the accesses that cover the id's offset, those of another struct's wider field.

        Some routine must use such a field among several others that no reader of the id uses.
        """
        if len(plain := [*self._plain, *copiers]) < _ENOUGH_READERS:
            return []
        known = {field for touch in plain for field in self._around(touch)[0]}
        registers = Counter(self._operand(touch).register for touch in plain)
        unsupported, foreign = {}, set()
        for touch in wide:
            operand, others = self._operand(touch), self._others(touch)
            usual = 4 * registers[operand.register] >= len(plain)
            shares = 2 * len(others & known) >= len(others) > 0
            if not (usual or shares or self._bases(touch) & self.structs):
                unsupported[touch] = operand.value, touch.size
                if len(others) >= 3 and others.isdisjoint(known):
                    foreign.add(unsupported[touch])
        return [touch for touch, own in unsupported.items() if own in foreign]

    def _others(self, touch: Touch) -> set[_Field]:
        return self._around(touch)[0] - {(self._operand(touch).value, touch.size)}

    def _neighbours(self, touch: Touch) -> tuple[set[_Field], bool]:
        """The fields used nearby through the same pointer, and whether one counts in this field."""
        graph, own, near = self._graph, self._operand(touch), set[int]()
        for forward in (True, False):
            queue = [touch.address]
            for at in queue:
                if len(queue) >= _NEAR or (forward and graph.registers(at)[1] >> own.register & 1):
                    continue
                for to in graph.successors(at) if forward else graph.predecessors(at)[0]:
                    changes = graph.registers(to)[1] >> own.register & 1
                    if to not in queue and len(queue) < _NEAR and (forward or not changes):
                        queue.append(to)
            near.update(queue)
        fields, counted = set(), False
        for it in (graph.at(at) for at in near if graph.registers(at)[0] >> own.register & 1):
            for operand in it.operands if it.size and it.flow is Flow.NEXT else ():
                if operand.mode is Mode.DISP and operand.register == own.register:
                    fields.add((operand.value, it.size))
                    steps = operand.access is Access.MODIFY and it.name[:3] in ("add", "sub")
                    counted |= steps and operand.value == own.value
        return fields, counted
