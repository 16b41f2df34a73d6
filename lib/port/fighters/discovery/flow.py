"""Follows one read of the id along every path: into routines, and back out to their callers."""

import functools
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from typing import NamedTuple

from port.analysis.dataflow.analyses import Analyses
from port.analysis.field_accesses import Touch
from port.core.progress import stage
from port.fighters.discovery.model import UseKind
from port.fighters.discovery.operands import FRAME, STACK
from port.fighters.discovery.per_id_values import EVERY_ID
from port.fighters.discovery.transfer import Machine
from port.fighters.discovery.values import Event, Flags, Notes, Number, Value
from port.m68k.decode import SP, Instruction
from port.m68k.forms import CONDITIONS, Flow, Mode

# The limits make the whole search linear in the number of reads.
_MOST_STEPS = 2500
_MOST_DOUBTFUL_STEPS = 150  # from a read that may not be of the id
_MOST_IDLE = 150  # instructions in a row that use nothing from the id
_MOST_ROW_STEPS = 50
_MOST_VISITS = 12  # of one instruction, with different values: a loop that counts from the id
_MOST_DEPTH = 4
_MOST_RETURNS = 2
_KEEPS_FLAGS = frozenset(
    {"movea", "lea", "pea", "movem", "movep", "adda", "suba", "exg", "nop", "link", "unlk"}
    | {"bra", "bsr", "jmp", "jsr", "rts", "st", "sf"}
)
_Frame = tuple[int | None, int]


class _State(NamedTuple):
    address: int
    held: tuple[tuple[int, Value], ...]
    sp: int
    frame: _Frame
    calls: tuple[tuple[int, int, _Frame], ...]  # each call on the way, with the stack at the time
    outermost: int  # an instruction of the routine that those calls started from
    returns: int
    flags: Flags | None


def condition_of(instruction: Instruction) -> str | None:
    """What a conditional branch, or an instruction like `seq`, tests."""
    name = instruction.name
    return name[1:] if name[0] in "bs" and name[1:] in CONDITIONS[2:] else None


def keeps_flags(instruction: Instruction) -> bool:
    """Are the condition codes after it what they were before?"""
    name, operands = instruction.name, instruction.operands
    if name in ("addq", "subq"):
        return operands[-1].mode is Mode.AN
    return name in _KEEPS_FLAGS or name[:2] == "db" or condition_of(instruction) is not None


class Follower(Analyses):
    def follow(
        self, read: Touch, number: Number, *, doubtful: bool = False, into: int | None = None
    ) -> Notes:
        """If `read` is a `movem`, `into` is the register that gets the number."""
        stage("following the id")
        graph, notes = self.graph, Notes()
        machine = Machine(graph, self.accesses, self.origins, notes)
        machine.into = into
        frame = graph.frame_register(read.address), FRAME
        start = _State(read.address, (), STACK, frame, (), read.address, 0, None)
        queue = deque([(start, self._guarded(read, number), 0)])
        seen: dict[_State, int] = {}
        visits: Counter[tuple[int, object]] = Counter()
        numbers: dict[int, set[Value]] = defaultdict(set)  # that each instruction was given
        for _ in range(_MOST_DOUBTFUL_STEPS if doubtful else _MOST_STEPS):
            if not queue:
                return _with_untested(notes)
            state, machine.alive, idle = queue.popleft()
            machine.given = (read.slot, number) if state is start else None
            after, used = self._execute(machine, state)
            if any(isinstance(value, Number) for _, value in after.held):
                idle = 0 if used else idle + 1
            else:  # only rows are left, and what they are shows soon
                idle += _MOST_IDLE // _MOST_ROW_STEPS
            for step, alive in self._onward(after, machine):
                step = self._pruned(step)
                if self._is_parked(after, step):
                    notes.lose(after.address, "shares its register with another value")
                known = seen.get(step, 0)
                if not (step.held or step.flags) or not alive & ~known:
                    continue
                held = {value for _, value in step.held if isinstance(value, Number)}
                if idle > _MOST_IDLE:
                    self._give_up(step, step.address, notes, "is kept for too long")
                elif known or visits[step.address, step.calls] < _MOST_VISITS:
                    visits[step.address, step.calls] += not known
                    seen[step] = known | alive
                    numbers[step.address] |= held
                    queue.append((step, alive, idle))
                elif held - numbers[step.address]:
                    notes.lose(step.address, "counts a loop")
        if any(isinstance(value, Number) for state, *_ in queue for _, value in state.held):
            notes.lose(read.address, "has too many paths")
        return notes

    def _give_up(self, state: _State, at: int, notes: Notes, why: str) -> None:
        """The id is lost if the code from `at` on reads a register that holds it."""
        held = (key for key, value in state.held if key < SP and isinstance(value, Number))
        if any(self.liveness.is_argument(at, register) for register in held):
            notes.lose(state.address, why)

    def _is_parked(self, state: _State, pruned: _State) -> bool:
        """Was the id just moved up in a register, whose low part is then overwritten?"""
        instruction = self.graph.at(state.address)
        if instruction.name not in ("swap", "lsl", "asl", "rol", "ror"):
            return False
        register = instruction.operands[-1].register
        value = dict(state.held).get(register)
        return isinstance(value, Number) and register not in dict(pruned.held)

    def _pruned(self, state: _State) -> _State:
        live = self.liveness.is_live
        held = tuple(item for item in state.held if item[0] > SP or live(state.address, item[0]))
        return state if len(held) == len(state.held) else state._replace(held=held)

    def _guarded(self, read: Touch, number: Number) -> int:
        """The ids that pass the tests of the same operand which lead straight to this read."""
        graph, alive, at = self.graph, EVERY_ID, read.address
        operand = graph.at(at).operands[read.slot]
        trail: list[int] = [at]
        for _ in range(12):
            inner, calls = graph.predecessors(trail[-1])
            if calls or len(inner) != 1 or graph.registers(inner[0])[1] >> operand.register & 1:
                break
            test = graph.at(inner[0])
            same = test.name == "cmpi" and test.operands[1][2:] == operand[2:]
            if same and test.size == read.size and len(trail) > 1:
                branch = graph.at(trail[-1])
                condition = condition_of(branch) if branch.flow is Flow.BRANCH else None
                ids = number.curve.holds(condition or "", test.operands[0].value, test.size)
                if ids is not None:
                    alive &= ~ids if graph.after(branch.address) == trail[-2] else ids
            trail.append(inner[0])
        return alive

    def _execute(self, machine: Machine, state: _State) -> tuple[_State, bool]:
        instruction = self.graph.at(state.address)
        named = self.graph.registers(state.address)[0]
        used = machine.given is not None or any(named >> key & 1 for key, _ in state.held)
        flags = state.flags if state.flags and keeps_flags(instruction) else None
        stacks = named >> SP or instruction.name in ("pea", "link", "unlk")
        if not (used or stacks or (state.frame[0] and named >> state.frame[0] & 1)):
            return (state if flags is state.flags else state._replace(flags=None)), False
        machine.held, machine.sp, machine.frame = dict(state.held), state.sp, state.frame
        machine.calls = tuple(call for call, *_ in state.calls)
        machine.run(instruction)
        if machine.flags and instruction.name[:3] == "cmp" and _tells_apart(machine.flags):
            machine.notes.comparisons.add(state.address)
        # What lies below the stack pointer is gone.
        held = tuple(sorted((k, v) for k, v in machine.held.items() if not SP <= k < machine.sp))
        after = state._replace(
            held=held, sp=machine.sp, frame=machine.frame, flags=machine.flags or flags
        )
        return after, used or held != state.held

    def _onward(self, state: _State, machine: Machine) -> Iterator[tuple[_State, int]]:
        graph, here, alive, notes = self.graph, state.address, machine.alive, machine.notes
        instruction = graph.at(here)
        if instruction.flow is Flow.CALL:
            yield from ((step, alive) for step in self._call(state, notes))
        elif instruction.flow is Flow.RETURN:
            pushed = dict(state.held).get(state.sp + 3) if instruction.name == "rts" else None
            if isinstance(pushed, Number):
                notes.lose(here, "is returned to")
            machine.jump_to(pushed)  # a push and a return make a jump
            yield from ((step, alive) for step in self._return(state, notes))
        else:
            taken = _test(state.flags, instruction, alive, notes)
            after = graph.after(here)
            for to in graph.successors(here):
                ids = alive
                if taken is not None and instruction.flow is Flow.BRANCH:
                    ids &= ~taken if to == after else taken
                yield _State(to, *state[1:]), ids

    def _call(self, state: _State, notes: Notes) -> Iterator[_State]:
        graph, here = self.graph, state.address
        changed = graph.effect_of_call(here)[1]
        # The routine gets the registers that it reads, and what this one has just pushed.
        top = min(state.sp + 32, state.calls[-1][1] - 4 if state.calls else STACK)
        pushed = tuple(item for item in state.held if state.sp <= item[0] < top)
        if len(state.calls) < _MOST_DEPTH:
            calls = (*state.calls, (here, state.sp, state.frame))
            for entry in graph.targets.get(here, ()):
                reads = functools.partial(self.liveness.is_argument, entry)
                passed = (
                    *(item for item in state.held if item[0] < SP and reads(item[0])),
                    *pushed,
                )
                yield _State(entry, passed, state.sp - 4, (None, FRAME), calls, *state[5:])
        else:
            for entry in graph.targets.get(here, ()):
                self._give_up(state, entry, notes, "is passed too many calls deep")
        if (after := graph.after(here)) is not None:
            kept = tuple(item for item in state.held if item[0] > SP or not changed >> item[0] & 1)
            yield state._replace(address=after, held=kept, flags=None)

    def _return(self, state: _State, notes: Notes) -> Iterator[_State]:
        graph = self.graph
        registers = tuple(item for item in state.held if item[0] < SP)
        if state.calls:
            call, sp, frame = state.calls[-1]
            # What the routine leaves alone has gone round it already.
            changed = graph.effect_of_call(call)[1]
            held = tuple(item for item in registers if changed >> item[0] & 1)
            if (after := graph.after(call)) is not None:
                yield _State(after, held, sp, frame, state.calls[:-1], *state[5:])
        elif state.returns < _MOST_RETURNS:
            for call in graph.callers(state.outermost):
                if (after := graph.after(call)) is not None:
                    frame = graph.frame_register(call), FRAME
                    yield _State(
                        after, registers, STACK, frame, (), call, state.returns + 1, state.flags
                    )
        else:
            for after in filter(None, map(graph.after, graph.callers(state.outermost))):
                self._give_up(state, after, notes, "is returned too many calls up")


def _tells_apart(flags: Flags) -> bool:
    """A watchdog's comparison, with a constant that no id comes near, does not."""
    return bool(flags.curve.holds("eq", flags.other, flags.size, flags.swapped))


def _with_untested(notes: Notes) -> Notes:
    """The flags of a comparison that nothing tests got somewhere that was not seen."""
    for address in notes.comparisons - {event.address for event in notes.events}:
        notes.lose(address, "is compared, and what tests the result was not found")
    return notes


def _test(flags: Flags | None, instruction: Instruction, alive: int, notes: Notes) -> int | None:
    """The ids for which this instruction's condition holds, if it is one on the id."""
    if flags and instruction.name[:2] == "db" and instruction.name[2:] in CONDITIONS[2:]:
        notes.lose(flags.address, "ends a loop")
    if flags is None or (condition := condition_of(instruction)) is None:
        return None
    taken = flags.curve.holds(condition, flags.other, flags.size, flags.swapped)
    if taken is not None:
        equality = condition in ("eq", "ne")
        holds = EVERY_ID & ~taken if condition == "ne" else taken
        kind: UseKind = "comparison" if equality else "range_check"
        notes.events[Event(flags.address, kind, None, flags.other, holds)] |= alive
    return taken
