"""Symbolic control flow: run a record's reader from one state to the next ones, each once."""

from port.analysis.layouts.symbolic import states
from port.analysis.layouts.symbolic.branches import both, cases, outcomes
from port.analysis.layouts.symbolic.environment import Environment, Ports, overlap
from port.analysis.layouts.symbolic.events import (
    RESTING,
    STACK,
    VARIABLE,
    Escape,
    Flags,
    Guard,
    Link,
    Location,
    Next,
    State,
    Step,
    Value,
)
from port.analysis.layouts.symbolic.instructions import ZERO, Instructions
from port.analysis.layouts.symbolic.states import ANCHOR, SUM, lead_of
from port.analysis.layouts.symbolic.values import (
    FIXED,
    OWN,
    UNKNOWN,
    Lead,
    Number,
    Pointer,
    applied,
    mask_of,
)
from port.core.address import BUS_MASK
from port.m68k.decode import SP, signed
from port.m68k.forms import AN, CONDITIONS, DN, IMMEDIATE, INDEX, Access, Flow

_MOST_CALLS = 8
_MOST_KEPT = 48  # values in memory; every state holds a copy of them all


class Executor:
    def __init__(self, env: Environment, ports: Ports, modulus: int = 0) -> None:
        self.env, self.ports, self.modulus = env, ports, modulus
        self.is_label = env.graph.entered.tobytes()
        # A routine that writes to hardware is followed even if it is given nothing of the record.
        self.outputs = {call for uses in ports.values() for calls, _ in uses for call in calls[-1:]}
        self._steps: dict[State, Step] = {}

    def step(self, state: State) -> Step:
        if (found := self._steps.get(state)) is None:
            found = self._resume(state) if state.at == RESTING else _Run(self, state).finish()
            self._steps[state] = found
        return found

    def cut(self, state: State) -> Step:
        """In place of `step`, at the head of a loop: each pointer starts a record of its own."""
        run = _Run(self, state)
        if state.at != RESTING:
            run.follow_leads(state.at, range(SP))
            run.rest()
        arrival = run.state(state.at) if state.at != RESTING else state
        held = [v for k, v in arrival.memory if state.at == RESTING or k.location.kind == STACK]
        for pointer in sorted({v for v in (*arrival.registers, *held) if isinstance(v, Pointer)}):
            first, lent = states.entered(arrival, pointer, self.env.program.holds)
            run.note(Next(pointer, first, arrival, lent))
        return run.step

    def _resume(self, state: State) -> Step:
        ((kind, at, _), size), value = state.memory[0]
        is_pointer = isinstance(value, Pointer)
        loads = self.env.loads(kind, at, size, not is_pointer)
        indirect = self.env.indirect(kind, at, size)
        is_unread = is_pointer and kind == VARIABLE and not (loads or indirect)
        if loads is None or is_unread or any(read.is_lost for read in indirect):
            return Step([((), Escape("lost", RESTING))], [])
        onward = [states.resumed(state, *load) for load in loads]
        onward += (states.resumed_within(state, self.env.graph.at(r.use.at), r) for r in indirect)
        return Step([], [((), each) for each in dict.fromkeys(onward)])


def _is_tracked(value: Value) -> bool:
    if isinstance(value, Number):
        return bool(value.cells) and value.cells[0].scope != FIXED
    return not isinstance(value, Location)


class _Run(Instructions):
    def __init__(self, executor: Executor, state: State) -> None:
        super().__init__(executor.env, executor.ports, executor.modulus, state)
        self._executor, self._first = executor, state

    def state(self, at: int) -> State:
        memory = tuple(sorted(self.memory.items()))
        return State(
            at, self.calls, tuple(self.registers), memory, self.flags, False, self.is_exposed
        )

    def finish(self) -> Step:
        graph, at = self.env.graph, self._first.at
        if self._first.is_fresh and not self._lead_in(at):
            return self.step
        while True:
            self.it = it = graph.at(at)
            self._follow_operands()
            if it.flow is not Flow.NEXT:
                self._leave()
                return self.step
            if self._forks():
                return self.step
            self.execute()
            after = graph.after(at)
            if after is None or self._executor.is_label[graph.row(after)]:
                self._arrive(after)
                return self.step
            at = after

    def _lead_in(self, start: int) -> bool:
        """Run what comes before, for its constants and tests. False if that rules `start` out."""
        before = self.env.lead_in(start)
        for at, then in zip(before, [*before[1:], start], strict=False):
            self.it = it = self.env.graph.at(at)
            if it.flow is Flow.NEXT:
                self._follow_operands()
                self.execute()
            elif it.flow is Flow.BRANCH and not it.name.startswith("db"):
                ways = outcomes(self.flags, CONDITIONS[it.opcode >> 8 & 15])
                way = ways[then == at + it.length]
                if way is None or (guard := both(self.guard, way)) is None:
                    return False
                self.guard = guard
            elif it.flow is Flow.BRANCH:
                self.registers[it.operands[0].register] = UNKNOWN
        return True

    # A field becomes a link when it is used as an address, under the conditions that hold then.

    def _follow_operands(self) -> None:
        it, registers = self.it, self.registers
        for slot, operand in enumerate(it.operands):
            is_base = AN < operand.mode <= INDEX
            if operand.mode is AN and it.name in ("adda", "suba") and slot:
                is_base = it.operands[0].mode < IMMEDIATE
            if is_base and (lead := lead_of(registers[operand.register])):
                self._follow(lead, it.address)
            is_indexed = operand.mode is INDEX and operand.access is not Access.ADDRESS
            if (
                is_indexed
                and registers[SUM] == UNKNOWN
                and isinstance(registers[operand.register], Pointer)
            ):
                registers[SUM] = self.address(slot, it.size)
                if lead := lead_of(registers[SUM]):
                    self._follow(lead, it.address)
                    registers[SUM] = ZERO

    def _follow(self, lead: Lead, at: int) -> None:
        first, lent = states.followed(self.state(at), lead)
        self.note(Link(lead._replace(offset=0), first, at, lent))
        for n, value in enumerate(self.registers):
            if states.offset_from(lead, value) is not None:
                self.registers[n] = UNKNOWN
        self.memory = {k: v for k, v in self.memory.items() if states.offset_from(lead, v) is None}

    def follow_leads(self, at: int, registers: range) -> None:
        for n in registers:
            if lead := lead_of(self.registers[n]):
                self._follow(lead, at)

    def rest(self) -> None:
        """A stored pointer goes on at the loads of its place."""
        for kept, value in self.memory.items():
            if isinstance(value, Pointer) and kept.location.kind != STACK:
                self.step.states.append(
                    (self.guard, states.resting(kept, value, self.memory.items()))
                )

    def _forks(self) -> bool:
        """A pointer that is stepped by what a table gives for a byte goes on in each way."""
        it = self.it
        if it.name != "adda" or it.operands[0].mode is not DN:
            return False
        by, pointer = (self.registers[operand.register] for operand in it.operands)
        if not (isinstance(pointer, Pointer) and isinstance(by, Number) and by.is_looked_up):
            return False
        if by.cells[0].size != 1 or by.cells[0].scope != OWN:
            return False
        for amount, guard in cases(by, mask_of(it.size), None).items():
            if amount is None:
                self._lose(guard)
            else:
                self.registers[it.operands[1].register] = self.plus(
                    pointer, signed(amount, it.size)
                )
                self._arrive(self.env.graph.after(it.address), guard)
        return True

    def _lose(self, way: Guard = ()) -> None:
        if (guard := both(self.guard, way)) is not None:
            self.step.events.append((guard, Escape("lost", self.it.address)))

    def _arrive(self, at: int | None, way: Guard | None = ()) -> None:
        """Go on at a label, with only what may still be read."""
        if way is None or (guard := both(self.guard, way)) is None:
            return
        saved = self.registers, self.memory, self.guard, self.flags
        self.registers, self.memory, self.guard = list(self.registers), dict(self.memory), guard
        if at is not None:
            self._prune(at)
            self.follow_leads(at, range(8, SP))
        if at is None or not (self._is_alive() or self._may_withdraw(at)):
            self.rest()
        elif len(self.memory) > _MOST_KEPT:
            self._lose()
        else:
            self.step.states.append((guard, self.state(at)))
        self.registers, self.memory, self.guard, self.flags = saved

    def _prune(self, at: int) -> None:
        env, registers = self.env, self.registers
        registers[SUM] = registers[ANCHOR] = UNKNOWN
        for n in range(SP):
            if (value := registers[n]) is not UNKNOWN:
                if self.calls or _is_tracked(value):
                    is_wanted = env.is_wanted(at, n, self.calls)
                else:
                    is_wanted = env.is_argument(at, n)
                registers[n] = value if is_wanted else UNKNOWN
        if isinstance(top := registers[SP], Location):
            for kept in [k for k in self.memory if k.location.kind == STACK]:
                if top.at - 0x8000 < kept.location.at < top.at:
                    del self.memory[kept]
        else:
            # What lay on the stack can no longer be told apart.
            if any(map(_is_tracked, self._stacked())):
                self._lose()
            self.memory = {k: v for k, v in self.memory.items() if k.location.kind != STACK}
            registers[SP] = states.EMPTY[SP]
        it = env.graph.at(at)
        if env.sets_flags[it.opcode] or it.flow is Flow.CALL:
            self.flags = None

    def _stacked(self) -> list[Value]:
        return [value for kept, value in self.memory.items() if kept.location.kind == STACK]

    def _is_alive(self) -> bool:
        if any(map(_is_tracked, self.registers)):
            return True
        places = [self._location(value) for value in self.registers[8:SP]]
        return any(
            kept.location.kind == STACK
            or any(place and overlap(kept, place, 4) is not None for place in places)
            for kept, value in self.memory.items()
            if _is_tracked(value)
        )

    def _may_withdraw(self, at: int) -> bool:
        """Is a stored pointer about to be overwritten, as at the end of a list?"""
        stored = (kept.location[:2] for kept in self.stored_pointers())
        return any(place in self.env.overwritten(at) for place in stored)

    def _leave(self) -> None:
        it, after = self.it, self.env.graph.after(self.it.address)
        if it.flow is Flow.BRANCH:
            self._branch(after)
        elif it.flow is Flow.RETURN:
            self._return()
        elif it.flow is Flow.TRAP:
            self.flags = None
            self.rest()
            self._arrive(after)
        elif it.flow in (Flow.CALL, Flow.JUMP):
            self._jump(after)

    def _branch(self, after: int | None) -> None:
        it = self.it
        target = it.operands[-1].value if it.operands[-1].value in self.env.graph.starts else None
        taken, passed = outcomes(self.flags, CONDITIONS[it.opcode >> 8 & 15])
        if not it.name.startswith("db"):
            self._arrive(target, taken)
            self._arrive(after, passed)
            return
        self._arrive(after, taken)
        if passed is not None and (guard := both(self.guard, passed)) is not None:
            self.guard, register = guard, it.operands[0].register
            count = self.as_number(self.registers[register], 2)
            ended, more = outcomes(Flags(count, ZERO, 2), "eq")
            self.registers[register] = applied(count, ("add", 2, 0xFFFF))
            self._arrive(target, more)
            self.registers[register] = UNKNOWN
            self._arrive(after, ended)

    def _return(self) -> None:
        top = self.registers[SP]
        if isinstance(top, Location) and _is_tracked(target := self.load(top, 4)):
            self.use(target, "address")
            self._lose()
        self.registers[SP] = self.plus(top, 4)
        if self.calls:
            *outer, back = self.calls
            self.calls = tuple(outer)
            self._arrive(back)
            return
        self.rest()
        self.memory = {}
        self.registers[SP] = states.EMPTY[SP]
        held = (n for n in range(SP) if _is_tracked(self.registers[n]))
        for back in sorted({at for n in held for at in self.env.returns(self.it.address, n)}):
            self._arrive(back)

    def _jump(self, after: int | None) -> None:
        it, env = self.it, self.env
        targets = env.targets(it.address)
        address = self.address(0, 0) if it.operands[0].mode < IMMEDIATE else UNKNOWN
        ways: dict[int | None, Guard] = dict.fromkeys(targets, ())
        if isinstance(address, Pointer):
            self.note(Escape("lost" if address.row.stride else "run", it.address))
            return
        if self._is_named_routine():
            ways = {}
            if self._pointers():
                self.note(Escape("handed", it.address, self._pointers()))
        elif isinstance(address, Number) and address.cells and _is_tracked(address):
            if not targets:
                self.use(address, "address")
            elif address.operations is not None and address.cells[0].size < 4:
                ways = cases(address, BUS_MASK, targets)
        if not (targets or self._is_named_routine()) and self._pointers():
            self._lose()
        if (stray := ways.pop(None, None)) is not None and self._pointers(in_memory=True):
            self._lose(stray)
        if it.flow is Flow.JUMP:
            for target, way in ways.items():
                self._arrive(target, way)
            if not ways:
                self.rest()
        else:
            self._call(ways, after)

    def _pointers(self, in_memory: bool = False) -> int:
        """A bit for each register that holds the pointer."""
        values = [*self.registers[:SP], *(self.memory.values() if in_memory else ())]
        return sum(1 << n for n, value in enumerate(values) if isinstance(value, Pointer))

    def _is_named_routine(self) -> bool:
        """Was this jump's target just made a link? That routine may read on in the record."""
        at = self.it.address
        return any(isinstance(event, Link) and event.at == at for _, event in self.step.events)

    def _call(self, ways: dict[int | None, Guard], after: int | None) -> None:
        env, at, self.flags = self.env, self.it.address, None
        self.is_exposed = bool(self.stored_pointers())
        clobbered, passed = env.graph.clobbers(at), [] if ways else [self.guard[:0]]
        held = [n for n in range(SP) if _is_tracked(self.registers[n])]
        on_stack = any(map(_is_tracked, self._stacked()))
        is_needed = after in self._executor.outputs or any(
            clobbered >> n & 1 and after and env.is_argument(after, n) for n in held
        )
        for target, way in ways.items():
            assert target is not None
            is_given = any(env.is_argument(target, n) for n in held)
            if not (is_needed or is_given or (on_stack and env.takes_stack(target))):
                passed.append(way)
            elif len(self.calls) >= _MOST_CALLS or after in self.calls:
                if self._pointers() or any(isinstance(v, Pointer) for v in self._stacked()):
                    self._lose(way)
                passed.append(way)
            else:
                calls, top = self.calls, self.registers[SP]
                self.calls, self.registers[SP] = (
                    (*calls, after) if after else (),
                    self.plus(top, -4),
                )
                self._arrive(target, way)
                self.calls, self.registers[SP] = calls, top
        for n in range(SP):
            if clobbered >> n & 1:
                self.registers[n] = UNKNOWN
        for way in dict.fromkeys(passed):
            self._arrive(after, way)
