"""What the symbolic executor asks of a program: who loads a place, who wants a register."""

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence

from port.analysis.dataflow.analyses import Analyses
from port.analysis.field_accesses import Place, Touch
from port.analysis.layouts.indirect_reads import IndirectRead, indirect_reads
from port.analysis.layouts.symbolic.events import FIELD, VARIABLE, Kept, Location, Meaning
from port.core.address import BUS_MASK
from port.m68k.decode import SP
from port.m68k.effects import ADDS, SUBTRACTS, by_opcode
from port.m68k.forms import Access, Flow, Mode

_LEAD_IN = 8  # instructions
_MOST_LOADS, _MOST_TOUCHES = 2000, 20000
_FEW_CALLERS = 32
_A5 = 13
_STRUCT = 0x400  # a variable this near after a player's struct may be one of its fields
_PROLOGUE = 12  # instructions
_LOOKUP = 0x400  # bytes of a table whose end is not known

# For each store to hardware: the calls that led to it, and what its first word is there.
Ports = Mapping[int, Sequence[tuple[tuple[int, ...], Meaning]]]


class Environment:
    def __init__(self, analyses: Analyses, structs: Sequence[int]) -> None:
        """`structs` are the players'."""
        self.analyses, self.structs = analyses, structs
        self.graph, self.program = analyses.graph, analyses.graph.program
        self.sets_flags = by_opcode().flags.tobytes()
        self.variable = analyses.accesses.variable
        self.is_argument = analyses.liveness.is_argument
        self._is_live = analyses.liveness.is_live
        self.jump_tables = {table.table: table for table in self.graph.survey.jump_tables}
        self.loads = functools.cache(self._loads)
        self.is_counter = functools.cache(self._is_counter)
        self.returns = functools.cache(self._returns)
        self.indirect = functools.cache(self._indirect)
        self.overwritten = functools.cache(self._overwritten)
        self.takes_stack = functools.cache(self._takes_stack)

    def lead_in(self, at: int) -> list[int]:
        """The instructions that always run just before this one."""
        found = [at]
        while len(found) <= _LEAD_IN:
            inner, calls = self.graph.predecessors(found[-1])
            if calls or len(inner) != 1 or inner[0] in found:
                break
            if self.graph.flow(inner[0]) in (Flow.CALL, Flow.TRAP):
                break
            found.append(inner[0])
        return found[:0:-1]

    def is_wanted(self, at: int, register: int, calls: tuple[int, ...]) -> bool:
        """May it be read from here on? Beyond `calls`, a caller of this very code may."""
        if self.is_argument(at, register):
            return True
        if not self._is_live(at, register):
            return False
        if calls:
            return self.is_wanted(calls[-1], register, calls[:-1])
        return bool(self.returns(at, register))

    def _returns(self, at: int, register: int, depth: int = 2) -> tuple[int, ...]:
        """Where a return after this instruction brings the register to code that may read it."""
        places = list(filter(None, map(self.graph.after, self.graph.callers(at))))
        climbs = depth and len(places) <= _FEW_CALLERS
        return tuple(
            place
            for place in places
            if self.is_argument(place, register)
            or (
                climbs
                and self._is_live(place, register)
                and self.returns(place, register, depth - 1)
            )
        )

    def _takes_stack(self, entry: int) -> bool:
        """Does the routine seem to have arguments on the stack?"""
        at: int | None = entry
        for _ in range(_PROLOGUE):
            if at is None:
                break
            it = self.graph.at(at)
            if it.name == "link" or any(
                o.mode is Mode.DISP and o.register == SP for o in it.operands
            ):
                return True
            at = self.graph.after(at)
        return False

    def _overwritten(self, start: int) -> set[tuple[int, int]]:
        """The kind and place of each long that is written in the next few instructions."""
        found, queue = set[tuple[int, int]](), [start]
        for at in itertools.islice(queue, _LEAD_IN):
            it = self.graph.at(at)
            onward = [self.graph.after(at)] if it.flow in (Flow.NEXT, Flow.BRANCH) else []
            if it.flow in (Flow.BRANCH, Flow.JUMP):
                onward.append(it.operands[-1].value)
            queue += (to for to in onward if to and to in self.graph.starts and to not in queue)
            if it.size == 4 and it.operands and (last := it.operands[-1]).access is Access.WRITE:
                if (variable := self.variable(at, len(it.operands) - 1)) is not None:
                    found.add((VARIABLE, variable))
                elif last.mode is Mode.DISP:
                    found.add((FIELD, last.value))
        return found

    def targets(self, at: int) -> list[int]:
        stored = self.graph.survey.handlers.get(at, ())
        found = {*self.graph.targets.get(at, ()), *stored}
        return sorted(target for target in found if target in self.graph.starts)

    def base(self, at: int, register: int) -> int | None:
        """The address in a register that was loaded before the run began."""
        found = self.analyses.origins.constant(at, register)
        return None if found is None else found & BUS_MASK

    def is_struct(self, at: int, register: int) -> bool:
        origins = self.analyses.origins.of(at, register)
        return any(o.kind == "constant" and o.value & BUS_MASK in self.structs for o in origins)

    def table(self, address: int, is_fetched: bool) -> bytes:
        jumps, start = self.jump_tables.get(address), address - self.program.base
        view = self.program.opcodes if is_fetched else self.program.data
        return view[start : start + (jumps.range.size if jumps else _LOOKUP)]

    def _aliases(self, location: Location) -> Iterator[tuple[bool, int]]:
        yield location.kind == FIELD, location.at
        for struct in self.structs:
            if location.kind == FIELD:
                yield False, struct + location.at
            elif 0 <= location.at - struct < _STRUCT:
                yield True, location.at - struct

    def _loads(
        self, kind: int, at: int, size: int, parts: bool
    ) -> list[tuple[int, Location]] | None:
        """The instructions that may read this place, each with what it calls the place.

        With `parts`, also those that read some of it, or more. None if there are too many.
        """
        accesses, found = self.analyses.accesses, dict[tuple[int, Location], None]()
        for is_field, start in self._aliases(Location(kind, at)):
            shifts = dict.fromkeys(accesses.pointing(Place(is_field, start, size)), 0)
            for n, width in _overlapping(size) if parts else [(0, size)]:
                shifts |= dict.fromkeys(accesses.exactly(Place(is_field, start + n, width)), n)
            if len(shifts) > _MOST_TOUCHES:
                return None
            for touch in self._of_one_struct(list(shifts)) if is_field else shifts:
                if touch.access is Access.WRITE:
                    continue
                if (variable := self.variable(touch.address, touch.slot)) is not None:
                    found[touch.address, Location(VARIABLE, variable - shifts[touch])] = None
                else:
                    register = self.graph.at(touch.address).operands[touch.slot].register
                    found[touch.address, Location(FIELD, start, register)] = None
        return list(found) if len(found) <= _MOST_LOADS else None

    def _indirect(self, kind: int, at: int, size: int) -> list[IndirectRead]:
        """Those that `loads` does not list, since they name an earlier place."""
        found = list[IndirectRead]()
        for is_field, start in self._aliases(Location(kind, at)):
            reads = list(indirect_reads(self.analyses, Place(is_field, start, size), self.structs))
            touches = [read.touch for read in reads]
            kept = self._of_one_struct(touches) if is_field else touches
            found += (read for read in reads if read.touch in kept and read.is_hidden)
        return found

    def _of_one_struct(self, touches: list[Touch]) -> list[Touch]:
        """Many structs share an offset, and so do the variables behind a5.

        Code that no path reaches counts if it holds the struct in a register that the rest does.
        """
        graph, held = self.graph, {}
        for touch in touches:
            register = graph.at(touch.address).operands[touch.slot].register
            if register != _A5 or self.base(touch.address, _A5) in (None, *self.structs):
                held[touch] = register
        usual = {n for touch, n in held.items() if not graph.survey.is_inferred(touch.address)}
        return [touch for touch, n in held.items() if n in usual or not usual]

    def _is_counter(self, kind: int, at: int, size: int) -> bool:
        """Does any code count with this byte or word? It then stops being a copy of its field."""
        for is_field, start in self._aliases(Location(kind, at)):
            places = (Place(is_field, start + n, width) for n, width in _overlapping(size))
            touches = [touch for place in places for touch in self.analyses.accesses.exactly(place)]
            reads = {touch.address for touch in touches if touch.access is Access.READ}
            for touch in (touch for touch in touches if touch.access is not Access.READ):
                store = self.graph.at(touch.address)
                if store.name in (*ADDS, *SUBTRACTS):
                    return True
                if store.operands[0].mode is Mode.DN and reads & {*self.lead_in(touch.address)}:
                    return True
        return False


def _overlapping(size: int) -> list[tuple[int, int]]:
    """The offset and size of each access that shares a byte with a place of this size."""
    return [(n, width) for width in (1, 2, 4) for n in range(1 - width, size)]


def overlap(kept: Kept, location: Location, size: int) -> int | None:
    """How far into `kept` these bytes start, if they share any."""
    (kind, at, register), width = kept
    if kind != location.kind or register != location.register:
        return None
    return location.at - at if -size < location.at - at < width else None
