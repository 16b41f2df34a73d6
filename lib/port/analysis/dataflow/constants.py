"""Constant propagation: the constants and table entries that a register may hold."""

from collections import defaultdict
from typing import Literal, NamedTuple

from port.analysis.cfg import Graph
from port.analysis.dataflow.reaching import reaching_definitions
from port.analysis.field_accesses import Accesses, Place
from port.core.address import BUS_MASK
from port.m68k.decode import SP, Instruction, Operand, signed
from port.m68k.effects import COPIES, constant_step
from port.m68k.forms import Access, Mode

ABSOLUTE = (Mode.SHORT, Mode.LONG, Mode.PC_DISP)
_MOST_STEPS = 400  # of all the walks for one question
_MOST_NESTING = 2
_MOST_ITEMS = 64  # that a pointer has been stepped over
_MOST_STORES = 64
_VECTORS = 0x100
_MOST_SUMS = 2  # different amounts added on the way; a loop would give ever more


class Origin(NamedTuple):
    kind: Literal["constant", "directory", "unknown"]  # directory: an entry of the table at `value`
    value: int = 0
    at: int = 0  # the instruction that holds the value
    loose: bool = False  # something unknown was added since


class Trail(NamedTuple):
    address: int  # what does the register hold before this instruction?
    register: int
    calls: tuple[int, ...]
    added: int = 0
    loose: bool = False


UNKNOWN = Origin("unknown")


class Origins:
    def __init__(self, graph: Graph, accesses: Accesses) -> None:
        self._graph, self._accesses = graph, accesses
        self._known: dict[tuple[Trail, int], frozenset[Origin]] = {}
        self._from_callers: set[Trail] = set()
        self.cut_short: set[int] = set()  # instructions at which there are more sums than are given

    def of(
        self, address: int, register: int, calls: tuple[int, ...] = (), nesting: int = 0
    ) -> frozenset[Origin]:
        """`calls` are those that led here. Beyond them, every caller counts."""
        start = Trail(address, register, calls)
        if (found := self._known.get((start, nesting))) is None:
            found = frozenset(self._search(start, nesting))
            if UNKNOWN in found and register in self._accesses.bases:
                found = found - {UNKNOWN} | {Origin("constant", self._accesses.bases[register])}
            self._known[start, nesting] = found
        return found

    def constant(self, address: int, register: int, calls: tuple[int, ...] = ()) -> int | None:
        """The register's value, if it is the same on every path."""
        found = {(o.kind, o.loose, o.value) for o in self.of(address, register, calls)}
        kind, loose, value = min(found)
        return value if len(found) == 1 and kind == "constant" and not loose else None

    def is_passed(self, address: int, register: int, calls: tuple[int, ...] = ()) -> bool:
        """May the value come from a caller beyond `calls`?"""
        self.of(address, register, calls)
        return Trail(address, register, calls) in self._from_callers

    def pointed_at(self, address: int, slot: int) -> Place | None:
        """What `(an)` or `(an)+` names, if one `lea` of a place and only such steps lead here."""
        use, offset = self._graph.at(address), 0
        register = use.operands[slot].register
        for _ in range(_MOST_ITEMS):
            if (found := reaching_definitions(self._graph, address, register).only) is None:
                break
            address, step, register = found[:3]
            if step.name == "lea":
                if (variable := self._accesses.variable(address, 0)) is not None:
                    return Place(False, variable + offset, use.size)
                source = step.operands[0]
                is_field = source.mode is Mode.DISP and source.register not in (SP, register)
                return Place(True, source.value + offset, use.size) if is_field else None
            named = (o for o in step.operands if o.mode <= Mode.INDEX and o.register == register)
            if step.name == "movem" or [o.mode for o in named] != [Mode.POSTINC]:
                break
            offset += step.size
        return None

    def addends(self, address: int, base: Origin) -> set[tuple[int, int | None]]:
        """What makes a base that is used at `address` loose: instructions, each with the register
        that it adds, or None for memory.
        """
        named = (o for o in self._graph.at(address).operands if o.mode <= Mode.INDEX)
        registers = {r for o in named for r in (o.register, o.index_register) if r >= 0}
        found = set[tuple[int, int | None]]()
        for register in registers:
            passed: list[Instruction] = []
            if base not in self._search(Trail(address, register, ()), 0, passed):
                continue
            for step in (step for step in passed if step.name in ("lea", "adda")):
                source = step.operands[0]
                if step.name == "lea" and source.index_size:
                    found.add((step.address, source.index_register))
                elif step.name == "adda" and source.mode is not Mode.IMMEDIATE:
                    found.add((step.address, source.register if source.mode <= Mode.AN else None))
        return found or {(address, None)}

    def _search(
        self, start: Trail, nesting: int, passed: list[Instruction] | None = None
    ) -> set[Origin]:
        """`passed` gets each definition on the way."""
        found, steps = set[Origin](), 0
        queue, seen = [start], defaultdict[object, set[int]](set)
        for address, held, context, added, loose in queue:
            if steps > _MOST_STEPS:
                return found | {UNKNOWN}
            reaching = reaching_definitions(self._graph, address, held, context)
            steps += reaching.steps
            if not reaching.is_complete:
                found.add(UNKNOWN)
            if reaching.passed:
                self._from_callers.add(start)
            for at, instruction, register, calls, _ in reaching.definitions:
                if passed is not None:
                    passed.append(instruction)
                trail = Trail(at, register, calls, added, loose)
                for step in self._across(instruction, trail, nesting):
                    if isinstance(step, Origin):
                        found.add(step)
                    elif step.added in (sums := seen[step[:3], step.loose]):
                        continue
                    elif len(sums) < _MOST_SUMS:
                        sums.add(step.added)
                        queue.append(step)
                    else:
                        self.cut_short.add(start.address)
        return found or {UNKNOWN}

    def _across(self, instruction: Instruction, trail: Trail, nesting: int) -> list[Trail | Origin]:
        """Back over a definition of the trail's register."""
        last = instruction.operands[-1] if instruction.operands else None
        if last is None or last.mode > Mode.AN or last.register != trail.register:
            return [UNKNOWN]
        return self._written(instruction, instruction.operands[0], trail, nesting)

    def _written(
        self, instruction: Instruction, source: Operand, trail: Trail, nesting: int
    ) -> list[Trail | Origin]:
        name, mode = instruction.name, source.mode
        literal = mode in (Mode.IMMEDIATE, Mode.QUICK)
        number = signed(source.value, instruction.size or 4)

        def constant(value: int) -> list[Trail | Origin]:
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
        if (step := constant_step(instruction, trail.register)) is not None:
            return [trail._replace(added=trail.added + step)]
        if name == "adda":
            return [trail._replace(loose=True)]
        if name not in COPIES:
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
        if instruction.name == "movea" and (stored := self._stored(instruction, trail, nesting)):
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

    def _stored(self, load: Instruction, trail: Trail, nesting: int) -> list[Trail | Origin]:
        """What a field or variable can hold, if only addresses in the program are stored in it."""
        source, variable = load.operands[0], self._accesses.variable(load.address, 0)
        if load.size != 4 or (variable is None and source.mode is not Mode.DISP):
            return []
        place = Place(variable is None, source.value if variable is None else variable, 4)
        found: list[Trail | Origin] = []
        for touch in self._accesses.exactly(place):
            store = self._graph.at(touch.address)
            if touch.access is Access.READ or store.name == "clr":
                continue
            value, held = store.operands[0], frozenset([UNKNOWN])
            if store.name == "move" and value.mode is Mode.IMMEDIATE:
                held = frozenset([Origin("constant", value.value, store.address)])
            elif store.name == "move" and value.mode <= Mode.AN and nesting < _MOST_NESTING:
                held = self.of(store.address, value.register, (), _MOST_NESTING)
            for kind, address, at, loose in held:
                is_address = address >= _VECTORS and self._graph.program.holds(address)
                if kind != "constant" or loose or not is_address or len(found) >= _MOST_STORES:
                    return []
                found.append(Origin(kind, address + trail.added, at, trail.loose))
        return [] if any(self._accesses.pointing(place)) else found
