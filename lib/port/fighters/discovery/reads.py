"""Find every read of the id field and of its copies, and follow and grade each."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from port.analysis.dataflow.reaching import reaching_definitions
from port.analysis.field_accesses import Place, Touch
from port.core.address import BUS_MASK
from port.core.progress import tracked
from port.fighters.discovery.indirect_reads import IndirectRead, indirect_reads
from port.fighters.discovery.model import Confidence, IdField
from port.fighters.numbers.curves import Curve
from port.fighters.numbers.flow import Follower
from port.fighters.numbers.values import Notes, Number
from port.m68k.decode import SP, Operand
from port.m68k.forms import Access, Flow, Mode

_NEAR = 24  # instructions around a read in which its struct's other fields are looked for
_MOST_COPIES = 3  # copies of copies
_MOST_MIXED_READS = 100
_ENOUGH_READERS = 8  # to know the fields of the id's struct by
TOO_MIXED = "which holds too much else to be followed"


class Grade(NamedTuple):
    confidence: Confidence
    why: str
    mixed: bool = False  # the only doubt is that a copy's place holds other things too


_FOREIGN = Grade("possible", "another struct has a wider field there")


class IdRead(NamedTuple):
    address: int
    grade: Grade
    on_copy: bool
    notes: Notes


class IdReads(NamedTuple):
    reads: list[IdRead]
    structs: list[int]
    stores: list[tuple[Touch, Grade]]  # into the id field
    copies: dict[Place, str]  # and whether their reads were followed


def field_size(follower: Follower, offset: int) -> int:
    """A word, unless the byte at the offset is used more often than that word and its low half."""
    byte, word, low = (
        len(list(follower.accesses.exactly(Place(True, at, size))))
        for at, size in ((offset, 1), (offset, 2), (offset + 1, 1))
    )
    return 1 if offset % 2 or byte > (word + low if word else 0) else 2


def follow_reads(follower: Follower, field: IdField) -> IdReads:
    home = Place(True, field.offset, field.size)
    touches = list(follower.accesses.touching(home))
    grades, structs = _grade(follower, touches, home)
    plain = [touch for touch in touches if grades[touch].confidence != "possible"]
    homes = {home}
    for struct in structs:
        homes.add(place := Place(False, struct + field.offset, field.size))
        for touch in follower.accesses.touching(place):
            grades[touch] = Grade("sure", f"names the id of the struct at {struct:#08x}")
    identity = Number(Curve.identity())
    reads = [
        _read(follower, touch, identity, grade, on_copy=False)
        for touch, grade in tracked("following the id", grades.items())
        if touch.access is not Access.WRITE
    ]
    for place in sorted(homes):
        found = list(indirect_reads(follower, place))
        if place.is_field:
            graded = _grade(follower, [*touches, *(each.named for each in found)], home)[0]
            foreign = _in_other_structs(follower, [each.named for each in found], plain, structs)
            graded |= dict.fromkeys(foreign, _FOREIGN)
        else:
            why = f"names the id of the struct at {place.at - field.offset:#08x}"
            graded = {each.named: Grade("sure", why) for each in found}
        reads += [_indirect(follower, s, identity, graded[s.named], on_copy=False) for s in found]
    stores = [item for item in grades.items() if item[0].access is Access.WRITE]
    # A copy into the low half of a home is no new place.
    homes |= {Place(p.is_field, p.at + p.size - 1, 1) for p in homes}
    copies = _follow_copies(follower, reads, homes, plain)
    reads += _before_the_field(follower, stores, homes | copies.keys())
    return IdReads(reads, structs, stores, copies)


def _before_the_field(
    follower: Follower, stores: list[tuple[Touch, Grade]], known: set[Place]
) -> Iterator[IdRead]:
    """The reads of each place that the id field is filled from, such as a select cursor."""
    believed = (touch for touch, grade in stores if grade.confidence != "possible")
    sources = filter(None, (_source(follower, touch.address) for touch in believed))
    for place, origin in dict(sources).items():
        readers = [t for t in follower.accesses.touching(place) if t.access is not Access.WRITE]
        if place.is_field and (structs := _structs(follower, origin)):
            readers = [t for t in readers if not _are_apart(structs, _structs(follower, t))]
        if place in known or len(readers) > _MOST_MIXED_READS:
            continue
        grade = Grade("possible", f"reads {place}, which the id field is filled from", True)
        for touch in (touch for touch in readers if touch.access is Access.READ):
            yield _read(follower, touch, Number(Curve.identity()), grade, on_copy=True)


def _source(follower: Follower, address: int) -> tuple[Place, Touch] | None:
    """The field or variable whose value the `move` at `address` stores, and where it is read."""
    graph = follower.graph
    move = graph.at(address)
    if move.name != "move":
        return None
    source = move.operands[0]
    touch = Touch(address, 0, move.size, Access.READ)
    if (variable := follower.accesses.variable(address, 0)) is not None:
        return Place(False, variable, move.size), touch
    if source.mode is Mode.DISP and source.register not in (SP, graph.frame_register(address)):
        return Place(True, source.value, move.size), touch
    if source.mode is not Mode.DN:
        return None
    load = reaching_definitions(graph, address, source.register).only
    if (
        load is None
        or not load.instruction.operands
        or load.instruction.operands[0].mode <= Mode.AN
    ):
        return None
    return _source(follower, load.at)


def _structs(follower: Follower, touch: Touch) -> set[int]:
    """The addresses of the structs that an access to a field can be to. Empty if any is unknown."""
    register = follower.graph.at(touch.address).operands[touch.slot].register
    origins = follower.origins.of(touch.address, register)
    known = all(origin.kind == "constant" and not origin.loose for origin in origins)
    return {origin.value & BUS_MASK for origin in origins} if known else set()


def _are_apart(ours: set[int], theirs: set[int]) -> bool:
    return bool(ours and theirs) and ours.isdisjoint(theirs)


def _other_pools(follower: Follower, touches: list[Touch], copying: set[int]) -> set[int]:
    """The structs that get constants in a copy's field, and never the id."""
    copied = [_structs(follower, touch) for touch in touches if touch.address in copying]
    writes = (t for t in touches if t.access is Access.WRITE and t.address not in copying)
    others = {struct for touch in writes for struct in _structs(follower, touch)}
    return others.difference(*copied) if all(copied) else set()


def _read(
    follower: Follower, touch: Touch, number: Number, grade: Grade, *, on_copy: bool
) -> IdRead:
    notes = follower.follow(touch, number, doubtful=grade.confidence == "possible")
    return IdRead(touch.address, grade, on_copy, notes)


def _indirect(
    follower: Follower, found: IndirectRead, number: Number, grade: Grade, *, on_copy: bool
) -> IdRead:
    read = IdRead(found.named.address, grade, on_copy, Notes())
    if found.read:
        number = number._replace(curve=number.curve.apply("left", found.shift, 4))
        doubtful = grade.confidence == "possible"
        notes = follower.follow(found.read, number, doubtful=doubtful, into=found.into)
        read = IdRead(found.read.address, grade, on_copy, notes)
    if found.lost:
        read.notes.lose(found.named.address, found.lost)
    return read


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


def _follow_copies(
    follower: Follower, reads: list[IdRead], homes: set[Place], plain: list[Touch]
) -> dict[Place, str]:
    """Adds the reads of each place that the id is copied to."""
    verdicts: dict[Place, str] = {}
    copying: set[int] = set()
    fresh = list(reads)
    for _ in range(_MOST_COPIES):
        places: dict[Place, dict[Number, Grade]] = defaultdict(dict)
        for read in fresh:
            for (address, place), number in read.notes.copies.items():
                if read.grade.confidence != "possible" and place not in homes:
                    copying.add(address)
                    places[place].setdefault(number, read.grade)
        fresh = []
        for place in sorted(places.keys() - verdicts.keys()):
            touches = list(follower.accesses.touching(place))
            readers = [touch for touch in touches if touch.access is not Access.WRITE]
            mixed = len(places[place]) > 1 or any(
                touch.access is not Access.READ
                and touch.address not in copying
                and not follower.graph.at(touch.address).name.startswith("and")
                and stored_constant(follower, touch) is None
                for touch in touches
            )
            if mixed and len(readers) > _MOST_MIXED_READS:
                verdicts[place] = TOO_MIXED
                continue
            verdicts[place] = "which also holds other things" if mixed else ""
            others = _other_pools(follower, touches, copying) if place.is_field else set()
            apart = [t for t in readers if others and set() < _structs(follower, t) <= others]
            wide = list(indirect_reads(follower, place))
            named = [each.named for each in wide] if place.is_field else []
            copiers = [touch for touch in touches if touch.address in copying]
            foreign = _in_other_structs(follower, named, [*plain, *copiers], [])
            for number, source in list(places[place].items())[:4]:
                why = f"reads a copy in {place}{', which also holds other things' * mixed}"
                grade = Grade("possible" if mixed else source.confidence, why, mixed)
                stray = Grade("possible", f"reads {place} of a struct that the id is not copied to")
                fresh += [
                    _read(follower, touch, number, stray if touch in apart else grade, on_copy=True)
                    for touch in readers
                ]
                fresh += [
                    _indirect(
                        follower, s, number, _FOREIGN if s.named in foreign else grade, on_copy=True
                    )
                    for s in wide
                ]
        reads += fresh
    for read in fresh:
        for address, place in read.notes.copies:
            if place not in homes and place not in verdicts:
                read.notes.lose(address, "is copied too many times over")
    return verdicts


def _grade(
    follower: Follower, touches: list[Touch], home: Place
) -> tuple[dict[Touch, Grade], list[int]]:
    """Is each access one to a fighter's struct? Also, the structs that code names."""
    graph = follower.graph
    around = {touch: _neighbours(follower, touch) for touch in touches}
    routines: dict[tuple[int, int], set[int]] = defaultdict(set)
    for touch, (fields, _) in around.items():
        for field in fields:
            routines[field].add(graph.routine(touch.address))
    registers = Counter(graph.at(t.address).operands[t.slot].register for t in touches)
    grades, structs = {}, set[int]()
    for touch, (fields, counted) in around.items():
        own = graph.at(touch.address).operands[touch.slot]
        register, fields = own.register, fields - {(own.value, touch.size)}
        origins = follower.origins.of(touch.address, register)
        bases = {o.value & BUS_MASK for o in origins if o.kind == "constant" and not o.loose}
        fixed = all(o.kind != "unknown" and graph.program.holds(o.value) for o in origins)
        others = {field for field in fields if field[0] not in range(home.at, home.at + home.size)}
        shared = sum(len(routines[field]) > 1 for field in others)
        usual = 4 * registers[register] >= len(touches) and registers[register] > 1
        if fixed:
            grade = Grade("possible", "its struct lies in the program, not in RAM")
        elif counted:
            grade = Grade("possible", "its routine counts in that field")
        elif _straddled(others, home):
            grade = Grade("possible", "its routine uses the id's bytes as part of another field")
        elif shared or usual:
            how = "shares fields with other readers" if shared else "is in the usual register"
            grade = Grade("sure", f"its struct {how}")
        elif len(others) >= 3 and len(touches) >= _ENOUGH_READERS:
            grade = Grade("possible", "its struct shares no field with any other reader's", True)
        else:
            grade = Grade("likely", "nothing else is known of its struct")
        grades[touch] = grade
        if grade.confidence != "possible":
            structs.update(base for base in bases if base in graph.program.ram)
    return grades, sorted(structs)


def _in_other_structs(
    follower: Follower, wide: list[Touch], plain: list[Touch], structs: list[int]
) -> list[Touch]:
    """Of the accesses that cover the id's offset, those of another struct's wider field.

    Some routine must use such a field among several others that no reader of the id uses.
    """

    def operand(touch: Touch) -> Operand:
        return follower.graph.at(touch.address).operands[touch.slot]

    if len(plain) < _ENOUGH_READERS:
        return []
    known = {field for touch in plain for field in _neighbours(follower, touch)[0]}
    registers = Counter(operand(touch).register for touch in plain)
    unsupported, foreign = {}, set()
    for touch in wide:
        own = operand(touch).value, touch.size
        others = _neighbours(follower, touch)[0] - {own}
        usual = 4 * registers[operand(touch).register] >= len(plain)
        shares = 2 * len(others & known) >= len(others) > 0
        if not (usual or shares or _structs(follower, touch).intersection(structs)):
            unsupported[touch] = own
            if len(others) >= 3 and others.isdisjoint(known):
                foreign.add(own)
    return [touch for touch, own in unsupported.items() if own in foreign]


def _straddled(fields: Iterable[tuple[int, int]], home: Place) -> bool:
    return any(at < home.at < at + size for at, size in fields)


def _neighbours(follower: Follower, touch: Touch) -> tuple[set[tuple[int, int]], bool]:
    """The fields used nearby through the same pointer, and whether one counts in this field."""
    graph = follower.graph
    own = graph.at(touch.address).operands[touch.slot]
    near = {touch.address}
    for forward in (True, False):
        queue = [touch.address]
        for at in queue:
            if forward and graph.registers(at)[1] >> own.register & 1:
                continue
            for to in graph.successors(at) if forward else graph.predecessors(at)[0]:
                changes = graph.registers(to)[1] >> own.register & 1
                if to not in queue and len(queue) < _NEAR and (forward or not changes):
                    queue.append(to)
        near.update(queue)
    fields, counted = set(), False
    for instruction in map(graph.at, near):
        for operand in instruction.operands:
            through = operand.mode is Mode.DISP and operand.register == own.register
            if through and instruction.size and instruction.flow is Flow.NEXT:
                fields.add((operand.value, instruction.size))
                steps = operand.access is Access.MODIFY and instruction.name[:3] in ("add", "sub")
                counted |= steps and operand.value == own.value
    return fields, counted
