"""Which objects in RAM an operand addresses. Structs of two pools may have the same offsets."""

from collections import defaultdict
from typing import NamedTuple

from port.analysis.dataflow.constants import UNKNOWN, Origin, Origins, Trail
from port.core.address import BUS_MASK
from port.fighters.discovery.flow import Follower
from port.fighters.ownership.free_lists import listed
from port.m68k.decode import Instruction
from port.m68k.forms import Flow, Mode

_MOST_CALLS = 4
_MOST_STEPS = 300


class Pool(NamedTuple):
    first: int  # the first object that the code looks at
    step: int  # to the next; 0 for a lone object, 1 if it is unknown

    def holds(self, address: int) -> bool:
        """Its length is not known, so this is an upper bound."""
        steps, rest = divmod(address - self.first, self.step) if self.step else (-1, 0)
        return address == self.first or (steps >= 0 and not rest)


Where = frozenset[Pool | None]  # None: on some path it is unknown


def may_meet(one: Where, other: Where) -> bool:
    """May an object be among both?"""
    pairs = ((a, b) for a in one for b in other)
    return any(not a or not b or a.holds(b.first) or b.holds(a.first) for a, b in pairs)


class Pools(Origins):
    """Origins that are also followed into the routines that return them, and through free lists."""

    def __init__(self, follower: Follower) -> None:
        super().__init__(follower.graph, follower.accesses)
        self._where: dict[tuple[int, int, tuple[int, ...]], Where] = {}
        self._returns: dict[int, list[int]] = {}
        self._members: dict[int, list[Origin]] = {}

    def where(self, address: int, register: int, calls: tuple[int, ...] = ()) -> Where:
        if (key := (address, register, calls)) not in self._where:
            self._where[key] = self._find(*key)
        return self._where[key]

    def _find(self, address: int, register: int, calls: tuple[int, ...]) -> Where:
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

    def gates(self, address: int, register: int | None) -> frozenset[int]:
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
            stores = listed(self._graph, self._accesses, load)
            found = {origin for store in stores for origin in self.of(*store)}
            self._members[load.address] = sorted(o for o in found if o.kind == "constant")
        return self._members[load.address]

    def ends(self, entry: int) -> list[int]:
        """A routine's returns. Empty if it may leave in another way."""
        if entry not in self._returns:
            graph, queue = self._graph, [entry]
            for at in queue:
                queue += (to for to in graph.successors(at) if to not in queue)
                if len(queue) > _MOST_STEPS:
                    break
            ends = [at for at in queue if not graph.successors(at)]
            whole = len(queue) <= _MOST_STEPS and all(graph.at(e).name == "rts" for e in ends)
            self._returns[entry] = ends if whole else []
        return self._returns[entry]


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
