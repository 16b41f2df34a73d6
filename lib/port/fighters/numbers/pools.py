"""Which objects in RAM an operand addresses. Structs of two pools may have the same offsets."""

import functools
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from port.analysis.dataflow.analyses import Analyses
from port.analysis.dataflow.constants import UNKNOWN, Origin, Origins, Trail
from port.analysis.dataflow.reaching import reaching_definitions
from port.analysis.field_accesses import Place
from port.core.address import BUS_MASK
from port.m68k.decode import Instruction
from port.m68k.forms import Access, Flow, Mode

_MOST_CALLS = 4
_MOST_STEPS = 300
_THROUGH = (Mode.INDIRECT, Mode.POSTINC, Mode.PREDEC)
_NEAR = 4  # instructions between the load of a free list's pointer and its use


class Pool(NamedTuple):
    first: int  # the first object that the code looks at
    step: int  # to the next; 0 for a lone object, 1 if it is unknown

    def holds(self, address: int) -> bool:
        """Its length is not known, so this is an upper bound."""
        steps, rest = divmod(address - self.first, self.step) if self.step else (-1, 0)
        return address == self.first or (steps >= 0 and not rest)

    def has(self, other: "Pool") -> bool:
        """Is it the same pool, or may it be one object of this one?"""
        return other.first == self.first or (not other.step and self.holds(other.first))


Where = frozenset[Pool | None]  # None: on some path it is unknown


def may_meet(one: Where, other: Where) -> bool:
    """May an object be among both?"""
    pairs = ((a, b) for a in one for b in other)
    return any(not a or not b or a.holds(b.first) or b.holds(a.first) for a, b in pairs)


class Pools(Origins):
    """Origins that are also followed into the routines that return them, and through free lists."""

    def __init__(self, analyses: Analyses) -> None:
        super().__init__(analyses.graph, analyses.accesses)
        self.where, self.gates = functools.cache(self._where), functools.cache(self._gates)
        self.ends = functools.cache(self._ends)
        self._members: dict[int, list[Origin]] = {}

    def _where(self, address: int, register: int, calls: tuple[int, ...] = ()) -> Where:
        found: set[Pool | None] = set()
        loads: dict[int, list[Origin]] = defaultdict(list)
        for origin in self.of(address, register, calls):
            if origin.kind == "constant":
                loads[origin.at].append(origin)
            else:
                found.add(None)
        return frozenset(found.union(self._pool(*load) for load in loads.items()))

    def _pool(self, at: int, origins: list[Origin]) -> Pool:
        """A loop shows as two values from one load: the nearer one is its first object."""
        named = self._accesses.variable(at, 0)
        if named is None:
            named = self._graph.at(at).operands[0].value & BUS_MASK if at else 0
        values = sorted({o.value & BUS_MASK for o in origins}, key=lambda v: abs(v - named))
        if any(origin.loose for origin in origins):
            return Pool(values[0], 1)
        return Pool(values[0], values[1] - values[0] if len(values) > 1 else 0)

    def _gates(self, address: int, register: int | None) -> frozenset[int]:
        """The entries of jump tables that are the only ways here since the register was set."""
        graph, found, bit = self._graph, set(), 0 if register is None else 1 << register
        queue, seen = [address], {address}
        for at in queue:
            inner, calls = graph.predecessors(at)
            for before in (*inner, *calls):
                source = graph.at(before)
                if source.flow in (Flow.CALL, Flow.JUMP) and self._is_dispatch(before, at):
                    found.add(at)
                elif graph.registers(before)[1] & bit or len(queue) > _MOST_STEPS:
                    return frozenset()
                elif before not in seen:
                    seen.add(before)
                    queue.append(before)
        return frozenset(found)

    def _is_dispatch(self, source: int, target: int) -> bool:
        targets = self._graph.targets.get(source, ())
        return len(targets) > 1 and target in targets

    def _across(self, instruction: Instruction, trail: Trail, nesting: int) -> list[Trail | Origin]:
        graph, steps = self._graph, super()._across(instruction, trail, nesting)
        if steps != [UNKNOWN]:
            return steps
        entries = graph.targets.get(trail.address, ())
        if moved := stepped_by(instruction, trail.register):
            return [trail._replace(added=trail.added + moved)]
        if instruction.name == "movea" and instruction.operands[1].register == trail.register:
            members = self._listed(instruction) if not trail.loose else ()
            return [each._replace(value=each.value + trail.added) for each in members] or steps
        if instruction.flow is not Flow.CALL or len(entries) != 1:
            return steps
        if len(trail.calls) >= _MOST_CALLS or not (ends := self.ends(entries[0])):
            return steps
        return [trail._replace(address=end, calls=(*trail.calls, trail.address)) for end in ends]

    def _listed(self, load: Instruction) -> list[Origin]:
        """A free list serves one pool, so any one store to it that is known will do."""
        if load.address not in self._members:
            self._members[load.address] = []  # what a search that comes back here sees
            puts = (it for it in self._list_stores(load) if it.operands[0].mode is Mode.AN)
            found = {o for it in puts for o in self.of(it.address, it.operands[0].register)}
            self._members[load.address] = sorted(o for o in found if o.kind == "constant")
        return self._members[load.address]

    def _list_stores(self, load: Instruction) -> list[Instruction]:
        """The stores to the linked list or stack of free objects that a `movea` takes one from."""
        source = load.operands[0]
        if (head := self._variable(load)) is not None:
            # Any variable may hold a pointer, so the head must also be taken from an object's link.
            stores = (t.address for t in self._accesses.exactly(head) if t.access is Access.WRITE)
            moves = [it for it in map(self._graph.at, stores) if it.name == "move"]
            is_linked = any(it in moves for it in self._through(head, 0, Mode.INDIRECT, Mode.DISP))
            return moves if is_linked else []
        if source.mode not in _THROUGH:
            return []
        found = reaching_definitions(self._graph, load.address, source.register).only
        stack = self._variable(found.instruction) if found else None
        return list(self._through(stack, 1, *_THROUGH)) if stack else []

    def _variable(self, load: Instruction) -> Place | None:
        at = self._accesses.variable(load.address, 0) if load.name == "movea" else None
        return None if at is None else Place(False, at, load.size)

    def _through(self, pointer: Place, slot: int, *modes: Mode) -> Iterator[Instruction]:
        """The moves, just after a load of the variable, whose operand goes through it."""
        graph = self._graph
        for load in (graph.at(t.address) for t in self._accesses.exactly(pointer) if not t.slot):
            at: int | None = load.address
            for _ in range(_NEAR if load.name == "movea" else 0):
                if (at := at and graph.after(at)) and (it := graph.at(at)).name == "move":
                    operand = it.operands[slot]
                    if operand.mode in modes and operand.register == load.operands[1].register:
                        yield it

    def _ends(self, entry: int) -> list[int]:
        """A routine's returns. Empty if it may leave in another way."""
        graph, queue = self._graph, [entry]
        for at in queue:
            queue += (to for to in graph.successors(at) if to not in queue)
            if len(queue) > _MOST_STEPS:
                return []
        ends = [at for at in queue if not graph.successors(at)]
        return ends if all(graph.at(end).name == "rts" for end in ends) else []


def stepped_by(instruction: Instruction, register: int) -> int:
    """What a store through `(An)+` adds to this register. 0 for any other instruction."""
    if instruction.name not in ("move", "clr"):
        return 0
    *sources, to = instruction.operands
    if any(
        source.mode in (Mode.POSTINC, Mode.PREDEC) and source.register == register
        for source in sources
    ):
        return 0
    return instruction.size if (to.mode, to.register) == (Mode.POSTINC, register) else 0
