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
from port.fighters.discovery.accesses import (
    NEAR,
    IdAccess,
    buffer_reads,
    indirect_accesses,
    through_earlier_fields,
)
from port.fighters.discovery.block_copies import block_copies
from port.fighters.discovery.grades import FOREIGN, Grade, Grader
from port.fighters.discovery.model import IdField
from port.fighters.numbers.curves import EVERY_ID
from port.fighters.numbers.flow import Follower
from port.fighters.numbers.values import THROUGH_POINTER, Event, Notes, Number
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
    """A byte or a word: whichever more often indexes a table, or else is used more often."""
    byte, word, low = (
        list(follower.accesses.exactly(Place(True, at, size)))
        for at, size in ((offset, 1), (offset, 2), (offset + 1, 1))
    )
    if offset % 2 or not (byte and word):
        return 1 if offset % 2 or byte else 2

    def votes(touches: list[Touch]) -> tuple[int, int]:
        reads = [touch for touch in touches if touch.access is Access.READ][:_MOST_MIXED_READS]
        tables = (at for read in reads for s in follower.trace(read).sites for at in s.tables)
        return len(set(filter(follower.graph.program.holds, tables))), len(touches)

    return 1 if votes(byte) > votes(word + low) else 2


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
        self._follow_queues(self.reads[:])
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
        if place.is_field and len(touches) <= 2 * _MOST_MIXED_READS:
            # Only a pool that gets values of its own in that field is left out.
            own = [t for t in touches if t.access is not Access.READ and t not in copiers]
            apart = grader.in_other_pools(touches, copiers, own)
            touches = [t for t in touches if t not in apart or grader.may_meet(t, copiers)]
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
            named = [each.named for each in wide]
            pointers = (touch for touch in named if grader.is_others_pointer(touch, copiers))
            others |= dict.fromkeys((*grader.foreign(named, copiers), *pointers), FOREIGN)
        for number, source in list(numbers.items())[:4]:
            why = ", ".join(filter(None, (f"reads a copy in {place}", doubt)))
            grade = Grade("possible" if mixed else source.confidence, why, mixed)
            self._add(every, number, {each.named: grade for each in every} | others)

    def _follow_queues(self, reads: list[IdRead], depth: int = 0) -> None:
        """Buffers that the id is stored in through a pointer, such as a ring of sound requests.

        Unless all is understood from there on, it stays lost at that store.
        """
        for read in (read for read in reads if read.grade.confidence != "possible"):
            for at, number in read.notes.buffered.items():
                first, found = len(self.reads), buffer_reads(self._follower, at)
                if found is None or depth == _MOST_COPIES:
                    continue
                grade = read.grade._replace(why=f"reads the buffer that {at:#08x} writes to")
                self._add(found, number, {each.named: grade for each in found})
                self._follow_queues(self.reads[first:], depth + 1)
                if all(self._is_understood(each.notes) for each in self.reads[first:]):
                    del read.notes.events[Event(at, "lost", detail=THROUGH_POINTER)]
                    read.notes.events[Event(at, "copy", detail="through a pointer")] = EVERY_ID
                else:
                    del self.reads[first:]

    def _is_understood(self, notes: Notes) -> bool:
        ram = self._follower.graph.program.ram
        is_kept = any(place.is_field or place.at in ram for _, place in notes.copies)
        return not (is_kept or notes.compared or any(e.kind == "lost" for e in notes.events))

    def _follow_sources(self, known: set[Place]) -> None:
        """The places that the id field is filled from, such as picks and select cursors."""
        follower, graph = self._follower, self._follower.graph
        queue = [(touch, 1) for touch, grade in self.stores if grade.confidence != "possible"]
        for store, depth in queue:
            for place in self._sources(store.address):
                # A byte may be the low half of a word.
                widths = (each for each in follower.places.named(place) if not each.below)
                size = max((each.touch.size for each in widths if each.writes), default=place.size)
                place = Place(place.is_field, place.at + place.size - size, size)
                touches = list(follower.accesses.touching(place))
                records = () if place.is_field else follower.places.pointed(place, range(NEAR))
                touches += (e.touch for e in records if not e.below and e.touch.size <= size)
                reads = [t for t in dict.fromkeys(touches) if t.access is Access.READ]
                if place in known or len(reads) > _MOST_MIXED_READS:
                    continue
                known.add(place)
                writes = [touch for touch in touches if touch.access is Access.WRITE]
                # Other structs have a field there, and a routine may use a variable for scratch.
                scratch = {graph.routine(touch.address) for touch in writes}
                why = f"reads {place}, which the id field is filled from"
                for touch in reads:
                    doubted = place.is_field or graph.routine(touch.address) in scratch
                    grade = Grade("possible" if doubted else "likely", why, True)
                    self._add([IdAccess(touch, touch)], follower.identity, {touch: grade})
                queue += ((touch, depth + 1) for touch in writes if depth < _MOST_COPIES)

    def _sources(self, address: int) -> Iterator[Place]:
        """The variables whose value a `move` stores, or the field if its objects are not known."""
        follower, graph = self._follower, self._follower.graph
        if (move := graph.at(address)).name != "move":
            return
        source, place = move.operands[0], follower.accesses.place(move, 0)
        is_local = source.register in (SP, graph.frame_register(address))
        if source.mode is Mode.DN:
            for found in reaching_definitions(graph, address, source.register).definitions:
                if found.instruction.operands and found.instruction.operands[0].mode > Mode.AN:
                    yield from self._sources(found.at)
        elif place and not place.is_field:
            yield place
        elif Mode.INDIRECT <= source.mode <= Mode.INDEX and not is_local:
            pools = follower.pools.where(address, source.register)
            objects = {p.first + n * p.step for p in pools if p for n in range(1 + (p.step > 1))}
            in_ram = sorted(at for at in objects if at in graph.program.ram)
            yield from (Place(False, at + source.value, move.size) for at in in_ram)
            yield from [place] if place and None in pools else ()


def _reads_among(touches: Iterable[Touch]) -> Iterator[IdAccess]:
    return (IdAccess(touch, touch) for touch in touches if touch.access is not Access.WRITE)


def _low_byte(place: Place) -> Place:
    return Place(place.is_field, place.at + place.size - 1, 1)
