"""Find the places that hold the id, and follow and grade every read of them.

They are the id field, the places that it is copied to, and those that it is filled from.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from port.analysis.components import unrelated_code
from port.analysis.dataflow.reaching import reaching_definitions
from port.analysis.field_accesses import Place, Touch
from port.core.progress import tracked
from port.fighters.discovery.accesses import IdAccess, indirect_accesses, through_earlier_fields
from port.fighters.discovery.block_copies import block_copies
from port.fighters.discovery.grades import FOREIGN, Grade, Grader
from port.fighters.discovery.model import IdField
from port.fighters.numbers.flow import Follower
from port.fighters.numbers.values import Notes, Number
from port.m68k.decode import SP
from port.m68k.forms import Access, Mode

_MOST_COPIES = 3  # copies of copies
_MOST_MIXED_READS = 100
TOO_MIXED = "which holds too much else to be followed"


class IdRead(NamedTuple):
    address: int
    grade: Grade
    on_copy: bool
    notes: Notes


def field_size(follower: Follower, offset: int) -> int:
    """A word, unless the byte at the offset is used more often than that word and its low half."""
    byte, word, low = (
        len(list(follower.accesses.exactly(Place(True, at, size))))
        for at, size in ((offset, 1), (offset, 2), (offset + 1, 1))
    )
    return 1 if offset % 2 or byte > (word + low if word else 0) else 2


def stored_constant(follower: Follower, touch: Touch) -> int | None:
    instruction = follower.graph.at(touch.address)
    source, value = instruction.operands[0], None
    if instruction.name in ("clr", "sf", "st"):
        value = -(instruction.name == "st")
    elif instruction.name == "move" and source.mode is Mode.IMMEDIATE:
        value = source.value
    elif instruction.name == "move" and source.mode is Mode.DN:
        value = follower.origins.constant(touch.address, source.register)
    return None if value is None else value & ((1 << 8 * touch.size) - 1)


class IdReads:
    def __init__(self, follower: Follower, field: IdField) -> None:
        self._follower, home = follower, Place(True, field.offset, field.size)
        self._grader = grader = Grader(follower, home)
        self._grades = dict(grader.grades)
        self.reads: list[IdRead] = []
        self.structs = sorted(grader.structs)
        self.stores: list[tuple[Touch, Grade]] = []  # into the id field
        self.copies: dict[Place, str] = {}  # and what speaks against following their reads
        variables = [Place(False, struct + home.at, home.size) for struct in self.structs]
        for place in (home, *variables):
            plain = list(follower.accesses.touching(place))
            self._add_home(place, [*_reads_among(plain), *indirect_accesses(follower, place)])
            self.stores += ((t, self._grades[t]) for t in plain if t.access is Access.WRITE)
        # The wider searches keep to the code that has to do with the tables found so far.
        believed = (read for read in self.reads if read.grade.confidence != "possible")
        graph, sites = follower.graph, [s for read in believed for s in read.notes.sites]
        anchors = (site.address for site in sites if any(map(graph.program.holds, site.tables)))
        unrelated = unrelated_code(graph.survey, anchors)

        def is_related(at: int) -> bool:
            return not unrelated[graph.row(at)]

        for place in (home, *variables):
            self._add_home(place, list(through_earlier_fields(follower, place, is_related)))
        for touch in block_copies(follower, [place.at for place in variables], is_related):
            self.reads.append(IdRead(touch.address, Grade("likely", ""), False, Notes()))
            self.reads[-1].notes.lose(touch.address, "it is copied as part of a block")
        # A copy into the low half of a home is no new place.
        homes = {low for p in (home, *variables) for low in (p, _low_byte(p))}
        self._follow_copies(homes)
        self._follow_sources({*homes, *self.copies})

    def _add_home(self, place: Place, accesses: list[IdAccess]) -> None:
        """Of the id field, or of that of one struct. An operand may name both."""
        grader, grades = self._grader, self._grades
        if place.is_field:
            grades |= grader.of_wide([a.named for a in accesses if a.named not in grades]) | grades
        else:
            why = f"names the id of the struct at {place.at - grader.home.at:#08x}"
            named = (*self._follower.accesses.touching(place), *(each.named for each in accesses))
            grades |= dict.fromkeys(named, Grade("sure", why))
        every = tracked("following the id", accesses)
        self._add(every, self._follower.identity, grades, on_copy=False)

    def _add(
        self,
        accesses: Iterable[IdAccess],
        number: Number,
        grades: Mapping[Touch, Grade],
        *,
        on_copy: bool = True,
    ) -> None:
        for named, read, shift, lost, into in accesses:
            grade, notes = grades[named], Notes()
            if read:
                moved = number._replace(curve=number.curve.apply("left", shift, 4))
                doubtful = grade.confidence == "possible"
                notes = self._follower.follow(read, moved, doubtful=doubtful, into=into)
            else:
                notes.lose(named.address, lost)
            self.reads.append(IdRead((read or named).address, grade, on_copy, notes))

    def _follow_copies(self, homes: set[Place]) -> None:
        copying, done = set[int](), 0
        for _ in range(_MOST_COPIES):
            places: dict[Place, dict[Number, Grade]] = defaultdict(dict)
            for read in (r for r in self.reads[done:] if r.grade.confidence != "possible"):
                for (address, place), number in read.notes.copies.items():
                    if place not in homes:
                        copying.add(address)
                        places[place].setdefault(number, read.grade)
            done = len(self.reads)
            for place in sorted(places.keys() - self.copies.keys()):
                self._follow_copy(place, places[place], copying)
        for read in self.reads[done:]:
            for address, place in read.notes.copies:
                if place not in homes and place not in self.copies:
                    read.notes.lose(address, "is copied too many times over")

    def _follow_copy(self, place: Place, numbers: dict[Number, Grade], copying: set[int]) -> None:
        follower, grader = self._follower, self._grader
        touches = list(follower.accesses.touching(place))
        copiers = [touch for touch in touches if touch.address in copying]
        writes = [t for t in touches if t.access is not Access.READ and t.address not in copying]
        mixed = len(numbers) > 1 or any(
            not follower.graph.at(touch.address).name.startswith("and")
            and stored_constant(follower, touch) is None
            for touch in writes
        )
        reads = list(_reads_among(touches))
        if mixed and len(reads) > _MOST_MIXED_READS:
            self.copies[place] = TOO_MIXED
            return
        self.copies[place] = doubt = "which also holds other things" * mixed
        wide, others = list(indirect_accesses(follower, place)), {}
        every = [*reads, *wide]
        if place.is_field:
            stray = Grade("possible", f"reads {place} of a struct that the id is not copied to")
            others = dict.fromkeys(grader.in_other_pools(touches, copiers, writes), stray)
            others |= dict.fromkeys(grader.foreign([a.named for a in wide], copiers), FOREIGN)
        for number, source in list(numbers.items())[:4]:
            why = ", ".join(filter(None, (f"reads a copy in {place}", doubt)))
            grade = Grade("possible" if mixed else source.confidence, why, mixed)
            self._add(every, number, {each.named: grade for each in every} | others)

    def _follow_sources(self, known: set[Place]) -> None:
        """The places that the id field is filled from, such as picks and select cursors."""
        follower, grader = self._follower, self._grader
        queue = [(touch, 1) for touch, grade in self.stores if grade.confidence != "possible"]
        for store, depth in queue:
            for place, load in self._sources(store.address):
                touches = list(follower.accesses.touching(place))
                # An array of picks holds an id in each element.
                touches += (each.touch for each in follower.places.pointed(place) if not each.below)
                if place.is_field:
                    touches = [touch for touch in touches if not grader.are_apart(load, touch)]
                reads = list(_reads_among(dict.fromkeys(touches)))
                if place in known or len(reads) > _MOST_MIXED_READS:
                    continue
                known.add(place)
                grade = Grade("possible", f"reads {place}, which the id field is filled from", True)
                reads = [each for each in reads if each.named.access is Access.READ]
                self._add(reads, follower.identity, dict.fromkeys(touches, grade))
                if depth < _MOST_COPIES:
                    queue += ((t, depth + 1) for t in touches if t.access is Access.WRITE)

    def _sources(self, address: int) -> Iterator[tuple[Place, Touch]]:
        """The fields or variables whose value a `move` stores, each with its read."""
        follower, graph = self._follower, self._follower.graph
        if (move := graph.at(address)).name != "move":
            return
        source, load = move.operands[0], Touch(address, 0, move.size, Access.READ)
        if source.mode is Mode.DN:
            for found in reaching_definitions(graph, address, source.register).definitions:
                if found.instruction.operands and found.instruction.operands[0].mode > Mode.AN:
                    yield from self._sources(found.at)
        elif place := follower.accesses.place(move, 0):
            if not place.is_field or source.register != graph.frame_register(address):
                yield place, load
        elif Mode.INDIRECT <= source.mode <= Mode.INDEX and source.register != SP:
            for first in sorted(self._grader.objects(load)):
                if first in graph.program.ram:
                    yield Place(False, first + source.value, move.size), load


def _reads_among(touches: Iterable[Touch]) -> Iterator[IdAccess]:
    return (IdAccess(touch, touch) for touch in touches if touch.access is not Access.WRITE)


def _low_byte(place: Place) -> Place:
    return Place(place.is_field, place.at + place.size - 1, 1)
