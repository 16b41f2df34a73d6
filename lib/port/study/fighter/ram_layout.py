"""The structs in the donor's RAM: what a pointer leads to, and where the host keeps that.

A kind of struct is named by the address of its first: the players are one kind, each pool another,
and so is each variable that is pointed at. A field is decided once for its kind, by the matched
instructions that use it in that kind.
"""

import bisect
import functools
import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

import attrs
import numpy as np

from port.analysis.cfg import graph_of
from port.analysis.dataflow.index_ranges import spread
from port.analysis.dataflow.loops import loop_around
from port.analysis.dataflow.reaching import reaching_definitions
from port.analysis.field_accesses import Accesses, Place, Touch
from port.analysis.layouts.struct_offsets import may_be_ram, ram_bases, sources_of
from port.analysis.match.keys import operand_pairs
from port.analysis.match.model import CONFIDENCES, LIKELY, SURE, Confidence, FieldTwin, Twin
from port.analysis.match.run import EngineMatch
from port.analysis.match.tokens import Role, find
from port.analysis.match.votes import OVERWHELMING, Ballots
from port.analysis.results.xrefs import LOWEST
from port.core.address import BUS_MASK
from port.core.masks import distinct
from port.fighters.dataflow import layouts_of
from port.fighters.discovery.run import follower_of
from port.m68k.decode import SP
from port.m68k.forms import Mode

LEAST_STRUCT = 0x10  # a smaller stride is the size of an array's element
LARGEST_STRUCT = 0x400  # where nothing shows a struct's size
STRIDE_NOTE = "It is the distance from one struct or row in RAM to the next"
GLOBALS = 13  # a5 holds their base
_WITNESSES = 8  # routines that are asked, for each register and each offset in the host
_UNANIMOUS = 4  # routines that agree on a field, for that to be no chance
_ALL = "all"  # as a kind or origin
_GOLDEN = 0.618034  # its multiples, modulo 1, are spread evenly
_MOST_SLOTS = 64
_NEARBY = 0x10000  # bytes within which hardware addresses may belong to one buffer

Kinds = frozenset[int]  # empty if not known


class StructPool(NamedTuple):
    size: int
    host: int | None  # the size there


class Spot(NamedTuple):
    kind: int  # 0 if it is not known
    offset: int


class RamPointer(NamedTuple):
    spots: frozenset[Spot] = frozenset()  # none if it leads into the program or the stack
    origins: frozenset[Hashable] = frozenset()  # as in `Base`
    is_followed: bool = False  # so its origins tell it from other pointers
    is_whole: bool = False  # it leads nowhere but to its spots
    to_table: bool = False  # it is seen to lead into the program too

    @property
    def kinds(self) -> Kinds:
        return frozenset(spot.kind for spot in self.spots if spot.kind)

    def by_offset(self) -> Iterator[tuple[int, "RamPointer"]]:
        """Each offset that it may be at, with the start of those structs."""
        for offset in sorted({spot.offset for spot in self.spots}):
            starts = frozenset(Spot(spot.kind, 0) for spot in self.spots if spot.offset == offset)
            yield offset, self._replace(spots=starts)


class RamLayout:
    def __init__(self, match: EngineMatch) -> None:
        self.layouts, self.match = layouts_of(match.donor), match
        self._graph, self._accesses = self.layouts.follower.graph, self.layouts.follower.accesses
        self._players = sorted(self.layouts.structs)
        self.pointer, self.lengths = functools.cache(self._pointer), functools.cache(self._lengths)
        self.distance, self._votes = functools.cache(self._distance), functools.cache(self._vote)
        self._verdicts = functools.cache(self._with_wider)
        self.neighbours = functools.cache(self._neighbours)
        self.may_part = functools.cache(self._may_part)

    @functools.cached_property
    def _ballots(self) -> Ballots:
        """Of the code that has to do with fighters."""
        every = self.match.field_votes
        return every.where(find(self._accesses.listed, self._graph.survey.starts[every.voter]) >= 0)

    @functools.cached_property
    def _shifts(self) -> dict[int, int]:
        """Of each field with a twin, in order."""
        found = ((twin.donor, twin.settled) for twin in self.match.fields)
        return {offset: host - offset for offset, host in found if host is not None}

    @functools.cached_property
    def fields_move(self) -> bool:
        """Does a field or the size of a struct differ in the host?"""
        return any(self._shifts.values()) or bool(self.resized())

    @functools.cached_property
    def structs_move(self) -> bool:
        moved = (self.match.twin(start).host != start for start in self.pools)
        return any(moved) or bool(self.resized()) or not self.pools

    def _start_twin(self, start: int) -> Twin:
        """Of a struct. A player's is sure if the votes name the same player of the host's."""
        twin = self.match.twin(start)
        if twin.confidence == "sure" or start not in self._players[1:]:
            return twin
        theirs = dict(zip(self._players, sorted(layouts_of(self.match.host).structs), strict=False))
        first = self.match.twin(self._players[0])
        is_same = twin.host is not None and twin.host == theirs.get(start)
        is_anchored = first.confidence == "sure" and first.host == theirs.get(first.donor)
        return attrs.evolve(twin, confidence="sure") if is_same and is_anchored else twin

    @functools.cached_property
    def variables(self) -> list[int]:
        """Those that the donor names, in order."""
        targets = self._graph.survey.references.target
        return list(np.unique(targets[targets >= self._graph.program.ram.start]).tolist())

    def named_between(self, start: int, end: int) -> list[int]:
        return self.variables[slice(*(bisect.bisect_left(self.variables, n) for n in (start, end)))]

    @functools.cached_property
    def pools(self) -> dict[int, StructPool]:
        """By kind: the players, and each array that matched code steps through."""
        found, players = dict[int, StructPool](), self._players
        if len(players) > 1:
            first, second = (self._start_twin(start).settled for start in players[:2])
            spacing = None if first is None or second is None else second - first
            found[players[0]] = StructPool(players[1] - players[0], spacing)
        for _, size, host, starts in self._steps:
            # The second round of the loop shows in the bases. A step to a field has none.
            for start in sorted(s for s in starts if s + size in starts and s - size not in starts):
                known = found.setdefault(start, StructPool(size, host))
                if known.size == size and known.host != host:
                    found[start] = StructPool(size, host if start in players[:1] else None)
        return dict(sorted(found.items()))

    @functools.cached_property
    def _steps(self) -> list[tuple[int, int, int, set[int]]]:
        """Each matched `lea N(an),an` and `adda #N,an`: N in both games, and what it steps from."""
        match, first = self.match, self._graph.opcodes
        is_lea = (first & 0xF1F8 == 0x41E8) & (first >> 9 & 7 == first & 7)
        is_step = (is_lea | (first & 0xF0FF == 0xD0FC)) & (match.grade >= LIKELY)
        twins, roles = np.where(is_step, match.placed, -1), (Role.FIELD, Role.CONSTANT)
        rows, ours, theirs = np.hstack([operand_pairs(match.pairs, twins, n)[1:] for n in roles])
        steps = np.stack([self._graph.survey.starts[rows], ours, theirs], axis=1)
        return [
            (at, size, host, set(filter(None, ram_bases(self.layouts, at, register))))
            for at, size, host in sorted(steps.tolist())
            if LEAST_STRUCT <= size < 0x8000 and host > 0
            if (register := self._graph.at(at).operands[1].register) != SP
        ]

    def _lengths(self, kind: int) -> tuple[int, int] | None:
        """How many structs a pool has in the donor and in the host, by the engine's loops."""
        graphs = self._graph, graph_of(self.match.host.survey)
        for at, size, _, starts in self._steps:
            if kind in starts and not any((start - kind) % size for start in starts):
                steps = zip(graphs, (at, self.match.twin(at).host or 0), strict=True)
                loops = (step in graph.starts and loop_around(graph, step) for graph, step in steps)
                ours, theirs = (loop.rounds() if loop else None for loop in loops)
                if ours and theirs:
                    return ours, theirs
        return None

    def resized(self, kinds: Kinds = frozenset()) -> list[StructPool]:
        """Those of these kinds, or of any, whose size is not surely the same in the host."""
        pools = (pool for kind, pool in self.pools.items() if kind in kinds or not kinds)
        return [pool for pool in pools if pool.host != pool.size and (kinds or pool.host)]

    def is_struct(self, kind: int) -> bool:
        """Else it is a variable."""
        return kind in self.pools or kind in self._players

    def locate(self, address: int) -> Spot | None:
        """If it lies in a player's struct or in one of a pool."""
        players = self._players
        size = self.pools[players[0]].size if len(players) > 1 else LARGEST_STRUCT
        for start in players:
            if 0 <= address - start < size:
                return Spot(players[0], address - start)
        if not (
            kind := max((s for s in self.pools if s <= address and s not in players), default=0)
        ):
            return None
        slot, offset = divmod(address - kind, self.pools[kind].size)
        length, _ = self.lengths(kind) or (1 if offset else _MOST_SLOTS, 0)
        return Spot(kind, offset) if slot < length else None

    def _pointer(self, at: int, register: int) -> RamPointer:
        """What the register leads to, before this instruction."""
        if register in (SP, self._graph.frame_register(at)):
            return RamPointer()
        base, program = self.match.bases.of(at, register), self._graph.program
        is_pointer, at, register = register >= 8, base.at, base.register
        origins = self.layouts.follower.origins.of(at, register)
        if not (starts := ram_bases(self.layouts, at, register)):
            origins = follower_of(self.match.donor).pools.of(at, register)  # out of an allocator
        constants = [o.value & BUS_MASK for o in origins if o.kind == "constant" and not o.loose]
        known = {start for start in (*starts, *constants) if start and start in program.ram}
        spots = {self.locate(start + base.offset) or Spot(start, base.offset) for start in known}
        if not spots and (whole := self._indexed_pool(at, register)):
            return whole._replace(spots=frozenset(Spot(kind, base.offset) for kind in whole.kinds))
        if not spots and (
            starts or ((is_pointer or register >= 8) and self._is_unexplained(at, register))
        ):
            spots = {Spot(0, base.offset)}
        to_table = any(each >= LOWEST and program.holds(each) for each in constants)
        is_whole = len(constants) == len(origins) and not to_table
        followed = base.origins, base.is_followed
        return RamPointer(frozenset(spots), *followed, is_whole, to_table and bool(known))

    def _is_unexplained(self, at: int, register: int) -> bool:
        """May it lead elsewhere than into the program?"""
        origins = self.layouts.follower.origins.of(at, register)
        if all(origin.kind != "unknown" for origin in origins):
            return False
        return sources_of(self.layouts, at, register) != {"program"}

    def _indexed_pool(self, at: int, register: int) -> RamPointer | None:
        """The start of a pool, if a whole number of its structs was last added to that."""
        only = reaching_definitions(self._graph, at, register).only
        if not only or only.instruction.name not in ("lea", "adda"):
            return None
        source, target = only.instruction.operands
        if source.mode is Mode.INDEX and only.instruction.name == "lea" and not source.value:
            base, index = source.register, source.index_register
        elif source.mode is Mode.DN:
            base, index = target.register, source.register
        else:
            return None
        stride = spread(self._graph, only.at, index).stride
        found = self.pointer(only.at, base) if stride >= LEAST_STRUCT else RamPointer()
        pools = (not offset and self.pools.get(kind) for kind, offset in found.spots)
        return found if found.spots and all(p and not stride % p.size for p in pools) else None

    def twin(self, address: int) -> Twin:
        """Of any address. One that lies in a struct follows the struct and the field."""
        twin, program = self.match.twin(address), self._graph.program
        if address not in program.ram:
            return twin if program.holds(address) else self._of_hardware(twin)
        if twin.confidence == "sure":
            return twin
        spot, before = self.locate(address), self.locate(address - 1)
        if not spot and before and self.lengths(before.kind):
            spot = Spot(before.kind, 0)  # it may be the end of a pool
        if not spot:
            return twin
        start = address - spot.offset if address - spot.offset in self._players else spot.kind
        struct, pointer = self._start_twin(start), pointer_to(Spot(spot.kind, 0))
        field = self.distance(pointer, address - start)
        if struct.settled is None or field.settled is None:
            return twin
        there = struct.settled + field.settled
        # The host's pool may be shorter.
        if _weakest((struct, field)) == "sure" and address - start == spot.offset:
            return Twin(address, there, twin.kind, "sure")
        return Twin(address, there, twin.kind, "likely") if twin.settled is None else twin

    def _of_hardware(self, twin: Twin) -> Twin:
        """Games lay out graphics RAM as they like. Elsewhere an address stays as it is."""
        stays = twin.host == twin.donor or not any(
            other.kind == "hardware"
            and abs(other.donor - twin.donor) < _NEARBY
            and other.settled not in (None, other.donor)
            for other in self.match.variables
        )
        return Twin(twin.donor, twin.donor, "hardware", "sure") if stays else twin

    def _distance(
        self, pointer: RamPointer, delta: int, start: int = 0, *, steps: bool = False
    ) -> FieldTwin:
        """What the host adds where the donor adds `delta`, to the pointer plus `start`.

        With `steps` the pointer itself moves on. The evidence says what it is, if it is no field.
        """
        spots = sorted(Spot(kind, offset + start) for kind, offset in pointer.spots)
        # Code that serves two kinds may use a field that only the larger has.
        inside = [s for s in spots if s.offset + delta < self.pools.get(s.kind, [BUS_MASK])[0]]
        found = [self._from_spot(s, delta, pointer, steps=steps) for s in inside or spots]
        if len(found) == 1:
            return found[0]
        first = next((twin for twin in found if twin.host is not None), found[0])
        agreed = all(twin.host == first.host for twin in found)
        return attrs.evolve(first, confidence=_weakest(found) if agreed else "ambiguous")

    def _from_spot(self, spot: Spot, delta: int, pointer: RamPointer, *, steps: bool) -> FieldTwin:
        (kind, start), end = spot, spot.offset + delta
        if (kind or steps) and (stride := self.stride(delta, kind)):
            return stride
        is_base = kind == self._accesses.bases.get(GLOBALS) and not self.is_struct(kind)
        is_named = kind and self.named_between(kind + end, kind + end + 1)
        if is_base or (is_named and not self.is_struct(kind)):
            ends = Place(False, kind + start, 0), Place(False, kind + end, 0)
            found = _difference(ends, self.twin(kind + start), self.twin(kind + end))
            if is_base or found.settled is not None:
                return found
        last = self._field(end, kind, pointer)
        if not start:
            return last
        first = self._field(start, kind, pointer)
        found = _difference((Place(True, start, 0), Place(True, end, 0)), first, last)
        if found.host is not None:
            return found
        # A byte that nothing else names belongs to the field before it.
        shift, kinds = (first.host or start) - start, frozenset([kind] * bool(kind))
        stays = kind and last.host is None and not self.may_part(end, shift, kinds)
        return attrs.evolve(found, host=delta, confidence="sure" if stays else "ambiguous")

    def stride(self, distance: int, kind: int = 0) -> FieldTwin | None:
        """The twin of a whole number of structs of this kind, or of any that changes its size."""
        pools = [self.pools[kind]] if kind in self.pools else [] if kind else self.resized()
        for size, host in pools:
            if distance and not distance % size:
                there = None if host is None else distance // size * host
                confidence: Confidence = "sure" if kind else "likely"
                return FieldTwin(
                    distance, there, confidence if there else "unmatched", (STRIDE_NOTE,)
                )
        return None

    def _field(self, offset: int, kind: int, pointer: RamPointer) -> FieldTwin:
        vote = self.match.field(offset)
        anywhere = FieldTwin(offset, vote.host, vote.confidence)
        is_agreed = anywhere.confidence == "sure"
        if not offset and (anywhere.host is None or (is_agreed and not anywhere.host)):
            return FieldTwin(0, 0, "sure")  # any pointer is read this way
        ours, theirs = (
            rom.game and rom.game.id_offset for rom in (self.match.donor, self.match.host)
        )
        is_id = offset == ours and (kind in self._players or anywhere.settled == theirs)
        if is_id and isinstance(theirs, int):
            return FieldTwin(offset, theirs, "sure")
        verdicts = self._verdicts(offset)
        own = verdicts.get(kind) if kind else None
        alike = [verdicts.get(origin) for origin in pointer.origins]
        if not own and (pool := self.pools.get(kind)) and not 0 <= offset < pool.size:
            rest, step = offset % pool.size, self.stride(offset - offset % pool.size, kind)
            inner = self._field(rest, kind, pointer).settled
            if step and step.host and inner is not None and anywhere.host is None:
                return FieldTwin(offset, step.host + inner, "likely")
        twin = own or next((each for each in alike if each and not is_agreed), anywhere)
        if own and own.confidence == "likely" and self._is_corroborated(own, kind):
            twin = own = attrs.evolve(own, confidence="sure")
            verdicts = dict.fromkeys(verdicts, own)
        if twin.confidence != "sure" or twin.host is None:
            by_chance = vote.votes and self.match.are_rough(self._ballots.on(offset).voter).all()
            return attrs.evolve(twin, confidence="ambiguous") if by_chance else twin
        if not own and self._is_doubted(offset, twin.host, kind):
            return FieldTwin(offset, None, "unmatched")
        # The pointer may lead to other kinds than those that were found.
        is_alike = bool(alike) and all(
            each == FieldTwin(offset, twin.host, "sure") for each in alike
        )
        if is_alike or (own and (verdicts[_ALL] == own or pointer.is_whole)):
            return twin
        return attrs.evolve(
            twin, confidence="ambiguous" if pointer.is_followed and not own else "likely"
        )

    def _is_corroborated(self, twin: FieldTwin, kind: int) -> bool:
        """Do all of several closely matched routines agree, and a sure neighbour move alike?"""
        ballots = self._ballots.on(twin.donor)
        ballots = ballots.where(~self.match.are_rough(ballots.voter))
        if len(np.unique(self.match.pairs.donor.routine[ballots.voter])) < _UNANIMOUS:
            return False
        shifts = self.neighbours(twin.donor, frozenset([kind]))
        return bool((ballots.host == twin.host).all()) and (twin.host or 0) - twin.donor in shifts

    def _with_wider(self, offset: int) -> dict[Hashable, FieldTwin]:
        """Of the users of each kind and origin. A part of a wider field moves with that."""
        return {
            users: FieldTwin(offset, twin.host + back, twin.confidence)
            for back in reversed(range(4))
            for users, (twin, size) in self._votes(offset - back).items()
            if twin.host is not None and (not back or size > back)
        }

    def _vote(self, offset: int) -> dict[Hashable, tuple[FieldTwin, int]]:
        """For each kind and origin: its users' verdict, and the widest sure access."""
        ballots, side = self._ballots.on(offset), self.match.pairs.donor
        asked, seen = Counter[tuple[int, int]](), set[tuple[int, int, int]]()
        groups, proved = defaultdict[Hashable, list[int]](list), Counter[Hashable]()
        voters, usual = self._graph.survey.starts[ballots.voter], set[int]()
        columns = voters, side.routine[ballots.voter], ballots.register, ballots.host, ballots.grade
        # The surest first, and those from all over the program: each struct has its own code.
        rows = list(enumerate(np.stack(columns, axis=1).tolist()))
        rough, surely = self.match.are_rough(ballots.voter), np.sum(ballots.grade == SURE)
        support = Counter(ballots.host[~rough].tolist())
        rows.sort(key=lambda row: (-row[1][-1], -support[row[1][-2]], row[0] * _GOLDEN % 1))
        for n, (at, routine, register, host, grade) in rows:
            if (routine, register, host) in seen or asked[register, host] == _WITNESSES:
                continue
            seen.add((routine, register, host))
            asked[register, host] += 1
            pointer = self.pointer(at, register)
            kinds = {spot.kind for spot in pointer.spots if not spot.offset}
            is_stray = OVERWHELMING * support[host] <= surely
            if is_stray and kinds and kinds <= usual:
                continue  # its routine was edited, or has a look-alike
            usual.update(kinds - {0} if grade == SURE and not is_stray else ())
            proved.update({*kinds, *pointer.origins} - {0} if grade == SURE else ())
            # A field has one twin, so less sure code that says otherwise is paired by chance.
            proof = min((proved[kind] for kind in kinds), default=0)
            if 0 in kinds and (rough[n] or is_stray):
                proof = max((proved[each] for each in kinds - {0} or pointer.origins), default=0)
            if kinds and (grade == SURE or proof < 2):
                for users in (_ALL, *kinds, *pointer.origins):
                    groups[users].append(n)
        found, is_agreed = {}, self.match.field(offset).confidence == "sure"
        for users, chosen in groups.items():
            sure = [n for n in chosen if ballots.grade[n] == SURE]
            counted = sure if is_agreed else chosen
            if outcome := ballots.where(np.array(counted, np.int64)).decide():
                twin = FieldTwin(offset, outcome.ranked[0].host, CONFIDENCES[outcome.grade])
                found[users] = (
                    twin,
                    max((self._graph.at(voters.item(n)).size for n in sure), default=0),
                )
        return found

    def dissent(self, at: int, register: int, offset: int, host: int) -> int | None:
        """What other code takes for the twin of this instruction's field, if that is not `host`."""
        twin = self.match.field(offset)
        if twin.host == host and not twin.rivals:
            return None
        ballots, pointer = self._ballots.on(offset), self.pointer(at, register)
        ballots = ballots.where(~self.match.are_rough(ballots.voter))
        starts, votes = self._graph.survey.starts, Counter[int]()
        for there in np.unique(ballots.host).tolist():
            own = ballots.where((ballots.host == there) & (starts[ballots.voter] != at))
            users = starts[own.voter].tolist(), own.register.tolist()
            for other in itertools.islice(map(self.pointer, *users), 4 * _WITNESSES):
                is_known = pointer.kinds and other.kinds
                votes[there] += bool(
                    pointer.spots & other.spots if is_known else pointer.origins & other.origins
                )
        usual = max(votes, key=votes.__getitem__, default=host)
        return usual if votes[usual] > votes[host] else None

    def _is_doubted(self, offset: int, host: int, kind: int) -> bool:
        """Is the twin known only from another kind, while the fields of this one move otherwise?"""
        seen = self._verdicts(offset) if self.fields_move else {}
        for each in ([kind] if kind else self.pools) if seen else ():
            if each in seen or (each in self.pools and offset >= self.pools[each].size):
                continue
            below, above = self.neighbours(offset, frozenset([each]))
            if 0 not in seen:
                differs = {below or 0, above} - {host - offset, None}
            else:  # it may have been seen in this kind too
                differs = set() if host - offset in (below, above) else {below, above} - {None}
            if differs:
                return True
        return False

    def _neighbours(self, offset: int, kinds: Kinds) -> tuple[int | None, int | None]:
        """How far the nearest fields with twins move, below and above."""
        below, above = (next(self.beyond(offset, kinds, way), (0, None)) for way in (-1, 1))
        return below[1], above[1]

    def beyond(self, offset: int, kinds: Kinds, way: int = 1) -> Iterator[tuple[int, int]]:
        """The fields with twins on one side of an offset, nearest first, and how far each moves."""
        end = max((self.pools[k].size for k in kinds if k in self.pools), default=LARGEST_STRUCT)
        offsets = distinct(self._ballots.donor) if kinds else np.array([*self._shifts])
        others = offsets[(offsets > offset) & (offsets < end) if way > 0 else offsets < offset]
        for other in others[::way].tolist():
            votes = (self._votes(other).get(kind, [None])[0] for kind in sorted(kinds))
            hosts = (twin.host for twin in votes if twin and twin.confidence == "sure")
            for host in hosts if kinds else [other + self._shifts[other]]:
                yield other, (host or 0) - other

    def _may_part(self, offset: int, shift: int, kinds: Kinds) -> bool:
        """May the host keep a byte with no twin elsewhere than `shift` bytes on?

        It may if the donor names it, or if the host names that place and fields nearby part.
        """
        if not self.fields_move:
            return False
        for at, slot, *_ in itertools.islice(_touches(self._accesses, offset), 3 * _WITNESSES):
            register = self._graph.at(at).operands[slot].register
            own = self.pointer(at, register).kinds
            if own & kinds if own and kinds else may_be_ram(self.layouts, at, register):
                return True
        theirs = follower_of(self.match.host).accesses
        apart = not {*self.neighbours(offset, kinds)} <= {shift, None}
        return apart and any(_touches(theirs, offset + shift))


def pointer_to(*spots: Spot) -> RamPointer:
    return RamPointer(frozenset(spots), is_whole=True)


def _weakest(twins: Iterable[Twin | FieldTwin]) -> Confidence:
    return min((twin.confidence for twin in twins), key=CONFIDENCES.index)


def _difference(
    ends: tuple[Place, Place], first: Twin | FieldTwin, last: Twin | FieldTwin
) -> FieldTwin:
    note, delta = f"It is the distance from {ends[0]} to {ends[1]}", last.donor - first.donor
    if first.host is None or last.host is None:
        return FieldTwin(delta, None, "unmatched", (note,))
    return FieldTwin(delta, last.host - first.host, _weakest((first, last)), (note,))


def _touches(accesses: Accesses, offset: int) -> Iterator[Touch]:
    for size in (1, 2, 4):
        yield from accesses.exactly(Place(True, offset, size))
    yield from accesses.pointing(Place(True, offset, 4))
