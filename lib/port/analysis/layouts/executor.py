"""Symbolic execution: run a record's reader from one state to the next ones, each state once."""

from collections.abc import Callable

from port.analysis.layouts import states
from port.analysis.layouts.branches import both, cases, outcomes
from port.analysis.layouts.environment import Environment, Ports, overlap
from port.analysis.layouts.events import (
    RESTING,
    STACK,
    VARIABLE,
    Escape,
    Flags,
    Guard,
    Kept,
    Link,
    Location,
    Next,
    State,
    Step,
    Value,
)
from port.analysis.layouts.operands import ADDED, Operands
from port.analysis.layouts.states import ANCHOR, SUM, lead_of
from port.analysis.layouts.symbolic import (
    FIXED,
    LONG,
    OWN,
    UNKNOWN,
    Lead,
    Number,
    Pointer,
    applied,
    combined,
    constant,
    mask_of,
    mixed,
)
from port.core.address import BUS_MASK
from port.m68k.decode import SP, signed
from port.m68k.effects import ADDS, COMPARES, COPIES, SUBTRACTS, by_opcode
from port.m68k.forms import (
    AN,
    CONDITIONS,
    DN,
    IMMEDIATE,
    INDEX,
    LIST,
    PC_DISP,
    POSTINC,
    PREDEC,
    Access,
    Flow,
)

_MOST_CALLS = 8
_MOST_KEPT = 48  # values in memory; every state holds a copy of them all
_ZERO = constant(0)
_LOGIC = {"and": "and", "andi": "and", "or": "or", "ori": "or", "eor": "eor", "eori": "eor"}
_SHIFTS = {"lsl": "lsl", "asl": "lsl", "lsr": "lsr", "asr": "asr", "rol": "rol", "ror": "rol"}
_BITS = {"btst": None, "bclr": "and", "bset": "or", "bchg": "eor"}


class Executor:
    def __init__(self, env: Environment, ports: Ports, modulus: int = 0) -> None:
        self.env, self.ports, self.modulus = env, ports, modulus
        self.is_label = env.graph.entered.tobytes()
        self.sets_flags = by_opcode().flags.tobytes()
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
        if loads is None or (is_pointer and kind == VARIABLE and not (loads or indirect)):
            return Step([((), Escape("lost", RESTING))], [])
        onward = [states.resumed(state, *load) for load in loads]
        onward += (states.resumed_within(state, self.env.graph.at(r.use.at), r) for r in indirect)
        return Step([], [((), each) for each in dict.fromkeys(onward)])


def _is_tracked(value: Value) -> bool:
    if isinstance(value, Number):
        return bool(value.cells) and value.cells[0].scope != FIXED
    return not isinstance(value, Location)


class _Run(Operands):
    def __init__(self, executor: Executor, state: State) -> None:
        super().__init__(executor.env, executor.ports, executor.modulus, state)
        self._executor, self._first = executor, state

    def state(self, at: int) -> State:
        memory = tuple(sorted(self.memory.items()))
        return State(
            at, self.calls, tuple(self.registers), memory, self.flags, False, self.has_called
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
            self._execute()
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
                self._execute()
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
                    registers[SUM] = _ZERO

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

    # Control flow.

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
        if self._executor.sets_flags[it.opcode] or it.flow is Flow.CALL:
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

    def _stored_pointers(self) -> list[Kept]:
        held = self.memory.items()
        return [k for k, v in held if isinstance(v, Pointer) and k.location.kind != STACK]

    def _may_withdraw(self, at: int) -> bool:
        """Is a stored pointer about to be overwritten, as at the end of a list?"""
        stored = (kept.location[:2] for kept in self._stored_pointers())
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
            ended, more = outcomes(Flags(count, _ZERO, 2), "eq")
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
        self.has_called = bool(self._stored_pointers())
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

    # Data.

    def _execute(self) -> None:
        it, flags = self.it, self.flags
        if self._executor.sets_flags[it.opcode]:
            self.flags = None
        _HANDLERS.get(it.name, _Run._other)(self)
        if not self._executor.sets_flags[it.opcode]:
            self.flags = flags
        self.registers[SUM] = UNKNOWN

    def _test(
        self, value: Value, size: int, carry: Number | None = None, ordered: bool = True
    ) -> None:
        if isinstance(value, Number) and (
            value.operations is not None or value.constant(size) is not None
        ):
            self.flags = Flags(value, _ZERO, size, ordered, carry)

    def _move(self) -> None:
        size = self.it.size
        value = self.get(0, size)
        if self.it.name == "movea" and size == 2:
            value, size = applied(self.as_number(value, 2), ("extend", 4, 2)), 4
            value = self.named(known) if (known := value.constant()) is not None else value
        self.put(1, value, size)
        self._test(value, size)

    def _lea(self) -> None:
        address = self.address(0, 0)
        if self.it.name == "lea":
            self.put(1, address, 4)
        else:
            self._push(address)

    def _push(self, value: Value) -> None:
        self.registers[SP] = self.plus(self.registers[SP], -4)
        self.store(self.registers[SP], value, 4)

    def _link(self) -> None:
        register, registers = self.it.operands[0].register, self.registers
        if self.it.name == "link":
            self._push(registers[register])
            registers[register] = registers[SP]
            registers[SP] = self.plus(registers[SP], signed(self.it.operands[1].value, 2))
        elif isinstance(frame := registers[register], Location):
            registers[register], registers[SP] = self.load(frame, 4), self.plus(frame, 4)
        else:
            registers[register] = UNKNOWN

    def _movem(self) -> None:
        it, size = self.it, self.it.size
        stores = it.operands[0].mode is LIST
        listed = [n for n in range(16) if it.operands[not stores].value >> n & 1]
        values, memory = [self.registers[n] for n in listed], it.operands[stores]
        first = self.address(stores, size * len(listed))
        for n, register in enumerate(listed):
            address = self.plus(first, n * size)
            if stores:
                self.store(address, values[n], size, n * size)
            elif register != memory.register or memory.mode not in (POSTINC, PREDEC):
                value = self.load(address, size, memory.mode >= PC_DISP)
                if size == 2:
                    value = applied(self.as_number(value, 2), ("extend", 4, 2))
                self.registers[register] = value

    def _exchange(self) -> None:
        a, b = (operand.register for operand in self.it.operands)
        self.registers[a], self.registers[b] = self.registers[b], self.registers[a]

    def _clear(self) -> None:
        self.put(0, _ZERO, self.it.size)
        self._test(_ZERO, self.it.size)

    def _compare(self) -> None:
        it, size = self.it, self.it.size
        right = _ZERO if it.name == "tst" else self.get(0, size)
        left = self.get(len(it.operands) - 1, size)
        for one in (left, right):
            self.use(self.as_number(one, size) if isinstance(one, Number) else one, "tested")
            if isinstance(one, Pointer) and it.name == "cmpa":
                self.note(Escape("compared", it.address))
        if isinstance(left, Number) and isinstance(right, Number) and it.name != "cmpa":
            self.flags = Flags(left, right, size)
        elif isinstance(left, Number) and isinstance(right, Number) and right.constant(size) == 0:
            self.flags = Flags(left, _ZERO, 4)

    def _modify(self, size: int, change: Callable[[Value], Value]) -> Value:
        """Replace the last operand by what `change` makes of it."""
        slot = len(self.it.operands) - 1
        operand = self.it.operands[slot]
        if operand.mode <= AN:
            result = self.registers[operand.register] = change(self.registers[operand.register])
        elif operand.mode >= IMMEDIATE:
            result = UNKNOWN
        else:
            address = self.address(slot, size)
            old = self.load(address, size)
            result = change(old)
            if (
                old == UNKNOWN
                and not isinstance(address, Pointer)
                and self.it.address not in self.ports
            ):
                self.use(result, "added")
            else:
                self.store(address, result, size)
        return result

    def _in_place(self, value: Value, size: int) -> Number:
        """The bytes above `size` stay, so a long field is not narrowed."""
        return value if isinstance(value, Number) else self.as_number(value, size)

    def _add(self) -> None:
        it, is_add = self.it, self.it.name in ADDS
        source, size, (first, last) = self.get(0, it.size), it.size, it.operands
        amount = source.settled(size) if isinstance(source, Number) else None

        def change(old: Value) -> Value:
            if (
                last.mode is AN or (size == 4 and not isinstance(old, Number))
            ) and amount is not None:
                return self.plus(old, signed(amount, size) * (1 if is_add else -1))
            if last.mode is AN and is_add:
                index = first.register if first.mode <= AN else None
                return self.sum(old, last.register, source, index, size)
            pointers = [each for each in (old, source) if isinstance(each, Pointer)]
            if is_add and size == 4 and last.mode is DN and len(pointers) == 1:
                return pointers[0] if self.modulus else Pointer(pointers[0].offset, ADDED)
            left, right = self._in_place(old, size), self.as_number(source, size)
            if not is_add:
                self.flags = Flags(left, right, size)
            if first == last._replace(access=first.access) and first.mode is DN:
                return (
                    self._shifted(left, "lsl", size, 1)
                    if is_add
                    else applied(left, ("and", size, 0))
                )
            result = self._arithmetic("add" if is_add else "sub", size, left, right)
            if is_add:
                self._test(result, size, ordered=False)
            return result

        self._modify(size, change)

    def _arithmetic(self, name: str, size: int, left: Number, right: Number) -> Number:
        by = right.settled(size) if left.fields else right.constant(size)
        if by is not None:
            return applied(
                left, ("add", size, -by & mask_of(size)) if name == "sub" else (name, size, by)
            )
        if name != "sub" and right.fields and (by := left.settled(size)) is not None:
            return applied(right, (name, size, by))
        return combined(name, size, left, right)

    def _logic(self) -> None:
        name, size = _LOGIC[self.it.name], self.it.size
        source = self.get(0, size)

        def change(old: Value) -> Value:
            mask = source.constant(3) if isinstance(source, Number) else None
            if (name, size, mask) == ("and", 4, BUS_MASK) and not isinstance(old, Number):
                return old
            return self._arithmetic(
                name, size, self._in_place(old, size), self.as_number(source, size)
            )

        self._test(self._modify(size, change), size)

    def _shifted(self, number: Number, name: str, size: int, by: int) -> Number:
        result, last_out = (
            applied(number, (name, size, by)),
            8 * size - by if name == "lsl" else by - 1,
        )
        is_known = name != "rol" and 0 <= last_out < 8 * size
        self._test(
            result, size, applied(number, ("and", size, 1 << last_out)) if is_known else None, False
        )
        return result

    def _shift(self) -> None:
        it, size = self.it, self.it.size
        count = self.as_number(self.get(0, 1), 1) if len(it.operands) == 2 else constant(1)

        def change(old: Value) -> Value:
            number = self._in_place(old, size)
            if (by := count.constant(1)) is None:
                return mixed(number)
            by = -by % (8 * size) if it.name == "ror" else by % 64
            return self._shifted(number, _SHIFTS[it.name], size, by)

        self._modify(size, change)

    def _bit(self) -> None:
        it, name = self.it, _BITS[self.it.name]
        bit = self.as_number(self.get(0, 1), 1).constant(1)
        size = 4 if it.operands[1].mode is DN else 1

        def change(old: Value) -> Value:
            number = self._in_place(old, size)
            self.use(number, "tested")
            if bit is None:
                return mixed(number)
            mask = 1 << bit % (8 * size)
            self._test(applied(number, ("and", size, mask)), size, ordered=False)
            return (
                applied(number, (name, size, ~mask & LONG if name == "and" else mask))
                if name
                else old
            )

        if name:
            self._modify(size, change)
        elif isinstance(value := self.get(1, size), Number):
            change(value)

    def _unary(self) -> None:
        it = self.it
        operation = {
            "neg": ("neg", it.size, 0),
            "not": ("eor", it.size, LONG),
            "swap": ("swap", 4, 0),
            "ext": ("extend", it.size, it.size // 2),
        }[it.name]
        size = operation[1]
        result = self._modify(size, lambda old: applied(self._in_place(old, size), operation))
        self._test(result, size, ordered=it.name != "neg")

    def _multiply(self) -> None:
        source = self.as_number(self.get(0, 2), 2)

        def change(old: Value) -> Value:
            number, by = self.as_number(old, 2), source.constant(2)
            return mixed(number, source) if by is None else applied(number, (self.it.name, 4, by))

        self._modify(4, change)

    def _other(self) -> None:
        """Whatever it writes is made of all that it reads."""
        it, size, numbers = self.it, self.it.size or 4, list[Number]()
        for slot, operand in enumerate(it.operands):
            if operand.access is Access.READ:
                numbers.append(self.as_number(self.get(slot, size), size))
            elif operand.access is Access.WRITE:
                self.put(slot, mixed(*numbers), size)
            elif slot == len(it.operands) - 1:
                self._modify(size, lambda old: mixed(*numbers, self._in_place(old, size)))


_HANDLERS: dict[str, Callable[[_Run], None]] = {
    name: handler
    for names, handler in (
        ((*COPIES, "movep"), _Run._move),
        (("lea", "pea"), _Run._lea),
        (("link", "unlk"), _Run._link),
        (("movem",), _Run._movem),
        (("exg",), _Run._exchange),
        (("clr",), _Run._clear),
        ((*COMPARES, "tst"), _Run._compare),
        ((*ADDS, *SUBTRACTS), _Run._add),
        (_LOGIC, _Run._logic),
        (_SHIFTS, _Run._shift),
        (_BITS, _Run._bit),
        (("neg", "not", "swap", "ext"), _Run._unary),
        (("mulu", "muls"), _Run._multiply),
    )
    for name in names
}
