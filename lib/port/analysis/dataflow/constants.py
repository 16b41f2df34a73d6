"""What a register holds at an instruction, found by walking backward."""

from collections import defaultdict
from typing import Literal, NamedTuple

from port.analysis.cfg import Graph
from port.analysis.field_accesses import Accesses, Place
from port.core.address import BUS_MASK
from port.m68k.decode import Instruction, Operand, signed
from port.m68k.forms import Access, Flow, Mode

ABSOLUTE = (Mode.SHORT, Mode.LONG, Mode.PC_DISP)
_MOST_STEPS = 400  # each passes a straight run of instructions
_MOST_NESTING = 2
_MOST_STORES = 64
_VECTORS = 0x100
_MOST_SUMS = 2  # different amounts added on the way; a loop would give ever more


class Origin(NamedTuple):
    kind: Literal["constant", "directory", "unknown"]  # directory: an entry of the table at `value`
    value: int = 0
    at: int = 0  # the instruction that holds the value
    loose: bool = False  # something unknown was added since


class _Trail(NamedTuple):
    address: int  # what does the register hold before this instruction?
    register: int
    calls: tuple[int, ...]
    added: int = 0
    loose: bool = False


UNKNOWN = Origin("unknown")


class Origins:
    def __init__(self, graph: Graph, accesses: Accesses) -> None:
        self._graph, self._accesses = graph, accesses
        self._known: dict[_Trail, frozenset[Origin]] = {}
        self._from_callers: set[_Trail] = set()
        self.cut_short: set[int] = set()  # instructions at which there are more sums than are given

    def of(
        self, address: int, register: int, calls: tuple[int, ...] = (), nesting: int = 0
    ) -> frozenset[Origin]:
        """`calls` are those that led here. Beyond them, every caller counts."""
        start = _Trail(address, register, calls)
        if start not in self._known:
            found = frozenset(self._search(start, nesting))
            if UNKNOWN in found and register in self._accesses.bases:
                found = found - {UNKNOWN} | {Origin("constant", self._accesses.bases[register])}
            self._known[start] = found
        return self._known[start]

    def constant(self, address: int, register: int, calls: tuple[int, ...] = ()) -> int | None:
        """The register's value, if it is the same on every path."""
        found = {(o.kind, o.loose, o.value) for o in self.of(address, register, calls)}
        kind, loose, value = min(found)
        return value if len(found) == 1 and kind == "constant" and not loose else None

    def is_passed(self, address: int, register: int, calls: tuple[int, ...] = ()) -> bool:
        """May the value come from a caller beyond `calls`?"""
        self.of(address, register, calls)
        return _Trail(address, register, calls) in self._from_callers

    def addends(self, address: int, base: Origin) -> set[tuple[int, int | None]]:
        """What makes a base that is used at `address` loose: instructions, each with the register
        that it adds, or None for memory.
        """
        named = (o for o in self._graph.at(address).operands if o.mode <= Mode.INDEX)
        registers = {r for o in named for r in (o.register, o.index_register) if r >= 0}
        starts = (_Trail(address, register, ()) for register in registers)
        found = set[tuple[int, int | None]]()
        for start in starts:
            passed: list[_Trail] = []
            if base not in self._search(start, 0, passed):
                continue
            for trail in passed:
                step = self._graph.at(trail.address)
                source = step.operands[0] if step.operands else None
                if not source or (step.operands[-1].mode, step.operands[-1].register) != (
                    Mode.AN,
                    trail.register,
                ):
                    continue
                if step.name == "lea" and source.index_size:
                    found.add((step.address, source.index_register))
                elif step.name == "adda" and source.mode is not Mode.IMMEDIATE:
                    found.add((step.address, source.register if source.mode <= Mode.AN else None))
        return found or {(address, None)}

    def _search(
        self, start: _Trail, nesting: int, passed: list[_Trail] | None = None
    ) -> set[Origin]:
        """`passed` gets each instruction on the way."""
        graph, found = self._graph, set[Origin]()
        queue, seen = [start], defaultdict[object, set[int]](set)
        for trail in queue:
            inner, calls = graph.predecessors(graph.skip_back(trail.address, trail.register))
            if trail.calls:
                calls = [call for call in calls if call == trail.calls[-1]]
            elif calls:
                self._from_callers.add(start)
            if len(queue) > _MOST_STEPS or not (inner or calls):
                found.add(UNKNOWN)
                continue
            steps: list[_Trail | Origin] = [
                trail._replace(address=call, calls=trail.calls[:-1]) for call in calls
            ]
            for before in inner:
                steps += self._across(crossing := _Trail(before, *trail[1:]), nesting)
                if passed is not None:
                    passed.append(crossing)
            for step in steps:
                if isinstance(step, Origin):
                    found.add(step)
                elif step.added not in (sums := seen[step[:3]]) and len(sums) < _MOST_SUMS:
                    sums.add(step.added)
                    queue.append(step)
                elif step.added not in sums:
                    self.cut_short.add(start.address)
        return found or {UNKNOWN}

    def _across(self, trail: _Trail, nesting: int) -> list[_Trail | Origin]:
        if self._graph.flow(trail.address) == Flow.CALL:
            changed = self._graph.effect_of_call(trail.address)[1]
        else:
            changed = self._graph.registers(trail.address)[1]
        if not changed >> trail.register & 1:
            return [trail]
        instruction = self._graph.at(trail.address)
        operands = instruction.operands
        if not operands or operands[-1].mode > Mode.AN or instruction.flow is Flow.CALL:
            return [UNKNOWN]
        if instruction.name == "exg":
            other = operands[operands[0].register == trail.register]
            return [trail._replace(register=other.register)]
        if operands[-1].register != trail.register:
            return [UNKNOWN]
        return self._written(instruction, operands[0], trail, nesting)

    def _written(
        self, instruction: Instruction, source: Operand, trail: _Trail, nesting: int
    ) -> list[_Trail | Origin]:
        name, mode = instruction.name, source.mode
        literal = mode in (Mode.IMMEDIATE, Mode.QUICK)
        number = signed(source.value, instruction.size or 4)

        def constant(value: int) -> list[_Trail | Origin]:
            return [Origin("constant", value + trail.added, instruction.address, trail.loose)]

        if name == "lea":
            if (variable := self._accesses.variable(instruction.address, 0)) is not None:
                return constant(variable)
            if mode in ABSOLUTE:
                return constant(source.value)
            if mode is Mode.PC_INDEX:
                return [Origin("constant", source.value + trail.added, instruction.address, True)]
            loose = trail.loose or mode is Mode.INDEX
            added = trail.added + source.value
            return [trail._replace(register=source.register, added=added, loose=loose)]
        if name == "clr":
            return constant(0)
        if name in ("adda", "addq", "addi", "suba", "subq", "subi") and literal:
            return [trail._replace(added=trail.added + (number if name[0] == "a" else -number))]
        if name == "adda":
            return [trail._replace(loose=True)]
        if name not in ("move", "movea", "moveq"):
            return [UNKNOWN]
        if literal:
            return constant(number)
        if mode <= Mode.AN:
            return [trail._replace(register=source.register)]
        program = self._graph.program
        if mode in ABSOLUTE and program.holds(source.value, instruction.size):
            view: Literal["opcode", "data"] = "opcode" if mode is Mode.PC_DISP else "data"
            return constant(program.number(source.value, instruction.size, view, signed=True))
        if instruction.size == 4 and mode is Mode.PC_INDEX:
            return [Origin("directory", source.value, instruction.address)]
        if instruction.name == "movea" and (stored := self._stored(instruction, trail)):
            return stored
        if instruction.size == 4 and mode <= Mode.INDEX and nesting < _MOST_NESTING:
            return [
                Origin("directory", (base.value + source.value) & BUS_MASK, instruction.address)
                if base.kind == "constant"
                and (base.loose or mode is Mode.INDEX)
                and program.holds(base.value + source.value)
                else UNKNOWN
                for base in self.of(instruction.address, source.register, trail.calls, nesting + 1)
            ]
        return [UNKNOWN]

    def _stored(self, load: Instruction, trail: _Trail) -> list[_Trail | Origin]:
        """What a field or variable can hold, if only addresses in the program are stored in it."""
        source, variable = load.operands[0], self._accesses.variable(load.address, 0)
        if load.size != 4 or (variable is None and source.mode is not Mode.DISP):
            return []
        place = Place(variable is None, source.value if variable is None else variable, 4)
        found: list[_Trail | Origin] = []
        for touch in self._accesses.exactly(place):
            store = self._graph.at(touch.address)
            if touch.access is Access.READ or store.name == "clr":
                continue
            value = store.operands[0]
            if (store.name, value.mode) != ("move", Mode.IMMEDIATE) or len(found) >= _MOST_STORES:
                return []
            if not self._graph.program.holds(value.value) or value.value < _VECTORS:
                return []
            found.append(Origin("constant", value.value + trail.added, store.address, trail.loose))
        return [] if any(self._accesses.pointing(place)) else found
