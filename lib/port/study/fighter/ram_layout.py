"""The structs in the donor's RAM, and where the host keeps the fields of each kind.

A kind of struct is named by the address of its first: the players are one kind, each pool another.
"""

import bisect
import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import attrs
import numpy as np

from port.analysis.cfg import graph_of
from port.analysis.dataflow.loops import loop_around
from port.analysis.field_accesses import Accesses, Place, Touch
from port.analysis.layouts.infer import Layouts
from port.analysis.layouts.struct_offsets import may_be_ram, ram_bases
from port.analysis.match.keys import operand_pairs
from port.analysis.match.model import LIKELY, FieldTwin, Twin
from port.analysis.match.run import EngineMatch
from port.analysis.match.tokens import Role
from port.fighters.discovery.run import follower_of

LEAST_STRUCT = 0x10  # a smaller stride is the size of an array's element
LARGEST_STRUCT = 0x400  # where nothing shows a struct's size
_WITNESSES = 24  # routines that are asked which kinds have a field
_MOST_SLOTS = 64
_NEARBY = 0x10000  # bytes within which hardware addresses may belong to one buffer

Kinds = frozenset[int]  # empty if not known


class StructPool(NamedTuple):
    size: int
    host: int | None  # the size there


class RamLayout:
    def __init__(self, layouts: Layouts, match: EngineMatch) -> None:
        self.layouts, self.match = layouts, match
        self._graph, self._accesses = layouts.follower.graph, layouts.follower.accesses
        self.kinds = functools.cache(self._kinds)
        self.twin = functools.cache(self._twin)
        self.is_doubted = functools.cache(self._is_doubted)
        self.lengths = functools.cache(self._lengths)
        self._witnessed = functools.cache(self._witnesses)

    @functools.cached_property
    def _shifts(self) -> dict[int, int]:
        """Of each field with a twin, in order."""
        found = ((twin.donor, twin.settled) for twin in self.match.fields)
        return {offset: host - offset for offset, host in found if host is not None}

    @functools.cached_property
    def fields_move(self) -> bool:
        """Does a field or the size of a struct differ in the host?"""
        return any(self._shifts.values()) or bool(self.resized(frozenset()))

    @functools.cached_property
    def structs_move(self) -> bool:
        moved = (self.match.twin(start).host != start for start in self.pools)
        return any(moved) or bool(self.resized(frozenset())) or not self.pools

    @functools.cached_property
    def pools(self) -> dict[int, StructPool]:
        """By kind: the players, and each array that matched code steps through."""
        found: dict[int, StructPool] = {}
        if len(players := sorted(self.layouts.structs)) > 1:
            first, second = (self.match.twin(start).settled for start in players[:2])
            spacing = None if first is None or second is None else second - first
            found[players[0]] = StructPool(players[1] - players[0], spacing)
        for at, size, host in self._steps:
            bases = ram_bases(self.layouts, at, self._graph.at(at).operands[1].register)
            starts = {base for base in bases if base is not None}
            # The second round of the loop shows in the bases. A step to a field has none.
            for start in sorted(s for s in starts if s + size in starts and s - size not in starts):
                known = found.setdefault(start, StructPool(size, host))
                if known.size == size and known.host != host:
                    found[start] = StructPool(size, host if start in players[:1] else None)
        return dict(sorted(found.items()))

    def _lengths(self, kind: int) -> tuple[int, int] | None:
        """How many structs a pool has in the donor and in the host, by the engine's loops."""
        graphs = self._graph, graph_of(self.match.host.survey)
        for at, _, _ in self._steps:
            if self.kinds(at, self._graph.at(at).operands[1].register) == {kind}:
                steps = zip(graphs, (at, self.match.twin(at).host or 0), strict=True)
                loops = (step in graph.starts and loop_around(graph, step) for graph, step in steps)
                ours, theirs = (loop.rounds() if loop else None for loop in loops)
                if ours and theirs:
                    return ours, theirs
        return None

    def hardware_twin(self, address: int) -> Twin:
        """Games lay out graphics RAM as they like. Elsewhere an address stays as it is."""
        twin = self.match.twin(address)
        if twin.host == address or not any(
            other.kind == "hardware"
            and abs(other.donor - address) < _NEARBY
            and other.settled not in (None, other.donor)
            for other in self.match.variables
        ):
            return Twin(address, address, "hardware", "sure")
        return twin

    @functools.cached_property
    def _steps(self) -> list[list[int]]:
        """Each matched `lea N(an),an` and `adda #N,an`, with N in both games."""
        match, first = self.match, self._graph.opcodes
        is_lea = (first & 0xF1F8 == 0x41E8) & (first >> 9 & 7 == first & 7)
        is_step = (is_lea | (first & 0xF0FF == 0xD0FC)) & (match.grade >= LIKELY)
        twins = np.where(is_step, match.placed, -1)
        found = (
            operand_pairs(match.pairs, twins, role)[1:] for role in (Role.FIELD, Role.CONSTANT)
        )
        rows, ours, theirs = np.hstack([*found])
        steps = np.stack([self._graph.survey.starts[rows], ours, theirs], axis=1)
        return sorted(steps[(ours >= LEAST_STRUCT) & (theirs > 0) & (ours < 0x8000)].tolist())

    def resized(self, kinds: Kinds) -> list[StructPool]:
        """Those of these kinds, or of any, whose size is not surely the same in the host."""
        pools = (pool for kind, pool in self.pools.items() if kind in kinds or not kinds)
        return [pool for pool in pools if pool.host != pool.size and (kinds or pool.host)]

    def stride(self, distance: int, kinds: Kinds, *, sure: bool = True) -> FieldTwin | None:
        """The twin of a whole number of structs of these kinds, or of any that changes its size."""
        pools = [self.pools[kind] for kind in sorted(kinds) if kind in self.pools]
        for size, host in pools if kinds else self.resized(kinds):
            if distance and not distance % size:
                if host is None:
                    return FieldTwin(distance, None, "unmatched")
                known = len(pools) == len(kinds) and len({*pools}) == 1 and (sure or host == size)
                return FieldTwin(distance, distance // size * host, "sure" if known else "likely")
        return None

    def guess(self, distance: int) -> FieldTwin:
        """For a distance that need not be the field of that offset."""
        twin = self.match.field(distance)
        return twin if twin.host is None else attrs.evolve(twin, confidence="ambiguous")

    def is_foreign(self, offset: int, kinds: Kinds) -> bool:
        """Is its twin known only from other kinds?"""
        seen = self._witnessed(offset).keys()
        return bool(kinds and seen) and None not in seen and not kinds & seen

    def locate(self, address: int) -> tuple[int, int] | None:
        """The kind and offset, if this lies in a player's struct or in one of a pool."""
        players = sorted(self.layouts.structs)
        size = self.pools[players[0]].size if len(players) > 1 else LARGEST_STRUCT
        for start in players:
            if 0 <= address - start < size:
                return players[0], address - start
        kind = max((s for s in self.pools if s <= address and s not in players), default=0)
        if not kind:
            return None
        slot, offset = divmod(address - kind, self.pools[kind].size)
        return None if slot and slot >= (self.lengths(kind) or [0])[0] else (kind, offset)

    def variable_twin(self, address: int) -> Twin:
        """One that lies in a struct follows the struct and the field."""
        twin = self.match.twin(address)
        if twin.settled is not None:
            return twin
        is_inside = self.locate(address) is not None  # or else it may be the end of a pool
        inside = self.locate(address - (not is_inside))
        if inside is None or not (is_inside or self.lengths(inside[0])):
            return twin
        kind, offset = inside[0], inside[1] * is_inside
        start = address - offset if is_inside and kind in self.layouts.structs else kind
        struct, field = self.match.twin(start), self.twin(offset, frozenset([kind]))
        step = self.stride(address - offset - start, frozenset([kind]))
        parts = struct.settled, field.settled if offset else 0, step.settled if step else 0
        if None in parts:
            return twin
        sure = (
            struct.confidence == field.confidence == "sure" and not step
        )  # the pool may be shorter
        return Twin(address, sum(filter(None, parts)), twin.kind, "sure" if sure else "likely")

    @functools.cached_property
    def variables(self) -> list[int]:
        """Those that the donor names, in order."""
        targets = self._graph.survey.references.target
        return list(np.unique(targets[targets >= self._graph.program.ram.start]).tolist())

    def kind_of(self, base: int) -> int:
        if base in self.layouts.structs:
            return min(self.layouts.structs)
        start = max((start for start in self.pools if start <= base), default=None)
        if start is None or start in self.layouts.structs:
            return base
        slot, rest = divmod(base - start, self.pools[start].size)
        return start if slot < _MOST_SLOTS and not rest else base

    def _kinds(self, at: int, register: int) -> Kinds:
        bases = ram_bases(self.layouts, at, register)
        return frozenset(self.kind_of(base) for base in bases if base is not None)

    def _twin(self, offset: int, kinds: Kinds) -> FieldTwin:
        """For a value that is no operand. A move is sure only if it is seen in these kinds."""
        twin = self.match.field(offset)
        if twin.confidence != "sure" or twin.host is None:
            return twin
        if twin.host == offset:
            sure = not self.is_doubted(offset, offset, kinds)
        else:
            sure = bool(kinds) and kinds <= self._witnessed(offset).keys()
        return twin if sure else attrs.evolve(twin, confidence="likely")

    def _is_doubted(self, offset: int, host: int, kinds: Kinds) -> bool:
        """Is the twin known only from another kind, while the fields of this one move otherwise?"""
        if not self.fields_move:
            return False
        seen = self._witnessed(offset)
        for kind in kinds or self.pools:
            if kind in seen or (kind in self.pools and offset >= self.pools[kind].size):
                continue
            below, above = self.neighbours(offset, frozenset([kind]))
            if seen and None not in seen:
                differs = {below or 0, above} - {host - offset, None}
            else:  # it may have been seen in this kind too
                differs = set() if host - offset in (below, above) else {below, above} - {None}
            if differs:
                return True
        return False

    def neighbours(self, offset: int, kinds: Kinds) -> tuple[int | None, int | None]:
        """How far the nearest fields with twins move, below and above."""
        below, above = (next(self.beyond(offset, kinds, way), (0, None)) for way in (-1, 1))
        return below[1], above[1]

    def beyond(self, offset: int, kinds: Kinds, way: int = 1) -> Iterator[tuple[int, int]]:
        """The fields with twins on one side of an offset, nearest first, and how far each moves."""
        offsets = list(self._shifts)
        end = max((self.pools[k].size for k in kinds if k in self.pools), default=LARGEST_STRUCT)
        if way > 0:
            offsets = offsets[bisect.bisect(offsets, offset) : bisect.bisect_left(offsets, end)]
        else:
            offsets = offsets[: bisect.bisect_left(offsets, offset)][::-1]
        for other in offsets:
            seen = self._witnessed(other)
            for kind in sorted(kinds & seen.keys()) if kinds else list(seen)[:1]:
                yield other, seen[kind] - other

    def _witnesses(self, offset: int) -> dict[int | None, int]:
        """The host's offset by kind, as surely matched code has it. None is a kind not known."""
        found: dict[int | None, int] = {}
        asked = set[tuple[int, int]]()
        for at, slot, *_ in _touches(self._accesses, offset):
            register = self._graph.at(at).operands[slot].register
            user = self._graph.routine(at), register
            if user in asked or self._accesses.variable(at, slot) is not None:
                continue
            if (host := self.host_operand(at, slot)) is not None:
                found |= dict.fromkeys(self.kinds(at, register) or [None], host)
                asked.add(user)
                if len(asked) == _WITNESSES:
                    break
        return found

    def host_operand(self, at: int, slot: int) -> int | None:
        it, twin = self._graph.at(at), self.match.twin(at)
        if twin.confidence != "sure" or twin.host is None:
            return None
        if it.name == "lea" and it.operands[0].register == it.operands[1].register:
            return None  # a step to the next struct
        operands = graph_of(self.match.host.survey).at(twin.host).operands
        return operands[slot].value if slot < len(operands) else None

    def may_part(self, offset: int, shift: int, kinds: Kinds) -> bool:
        """May the host keep a byte with no twin elsewhere than `shift` bytes on?

        It may if the donor names it, or if the host names that place and fields nearby part.
        """
        if not self.fields_move:
            return False
        for at, slot, *_ in itertools.islice(_touches(self._accesses, offset), _WITNESSES):
            register = self._graph.at(at).operands[slot].register
            own = self.kinds(at, register)
            if own & kinds if own and kinds else may_be_ram(self.layouts, at, register):
                return True
        theirs = follower_of(self.match.host).accesses
        apart = not {*self.neighbours(offset, kinds)} <= {shift, None}
        return apart and any(_touches(theirs, offset + shift))

    def is_used_otherwise(self, variable: int) -> bool:
        """Does a routine that differs in the host take this variable's address?"""
        users = (touch.address for touch in self._accesses.pointing(Place(False, variable, 4)))
        return any(self.match.differences_in(at) for at in users)


def _touches(accesses: Accesses, offset: int) -> Iterator[Touch]:
    for size in (1, 2, 4):
        yield from accesses.exactly(Place(True, offset, size))
    yield from accesses.pointing(Place(True, offset, 4))
