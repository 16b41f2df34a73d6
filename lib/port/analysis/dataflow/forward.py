"""The forward dataflow driver: follows values through registers, the stack, calls and returns.

It is sparse: a domain sees only the instructions that touch a holder of its values. Each callee
is summarised once for each state that enters it. A walk that reaches a limit calls `give_up`.
"""

import abc
import enum
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from port.analysis.dataflow.forward_code import (
    FLAGS,
    LEAVES,
    STACK,
    ControlFlow,
    Encoding,
    base_of,
    slot_at,
)
from port.m68k.decode import SP
from port.m68k.forms import Flow

V = TypeVar("V", bound=Hashable)  # a value
P = TypeVar("P", bound=Hashable)  # what is known of the path that led here
R = TypeVar("R")  # what a walk reports
Held = tuple[tuple[int, V], ...]  # sorted by holder

_ARGUMENTS = 32  # bytes of the stack that a routine may take its arguments from
_ANY_DEPTH = 1 << 16
_MOST_SLOTS = 16  # states with stack slots at one instruction; a loop that pushes has no end
_SP = 1 << SP
_NONE: Any = frozenset()
_CALL, _TRAP, _JUMP, _RETURN = map(int, (Flow.CALL, Flow.TRAP, Flow.JUMP, Flow.RETURN))


class Limits(NamedTuple):
    steps: int  # in one routine and all that it jumps to: branches, and uses of the values
    beyond: int  # steps in its callees, or in its callers, after which no more of them are entered
    found: int
    depth: int  # of calls
    returns: int  # to callers, from a routine that the walk did not enter by a call
    callers: int  # what this many callers get is not handed on by them


class Limit(enum.Enum):
    """Why a walk gives up."""

    STEPS = enum.auto()
    DEPTH = enum.auto()
    RETURNS = enum.auto()
    STACK = enum.auto()  # the stack pointer or the frame pointer gets a value that is not known
    UNKNOWN_CODE = enum.auto()


class _Holding(Generic[V]):
    """One for each different `held`, so that states compare quickly."""

    __slots__ = (
        "bases",
        "concerns",
        "held",
        "is_kept",
        "is_pushed",
        "key",
        "moved",
        "passed",
        "registers",
        "slots",
    )

    def __init__(self, held: Held[V], key: int) -> None:
        self.held, self.key = held, key
        self.registers = self.bases = 0
        self.slots = [holder for holder, _ in held if holder > FLAGS]
        for holder, _ in held:
            if holder > FLAGS:
                self.bases |= 1 << base_of(holder)
            else:
                self.registers |= 1 << holder if holder >= 0 else -1
        self.concerns = self.registers | self.bases
        self.is_kept = bool(self.slots or self.registers >> FLAGS)  # liveness says nothing of it
        # Its slots are all on the stack as it stands, where no push overwrites them.
        self.is_pushed = self.bases == 1 << SP and min(self.slots) >= STACK + 3
        self.is_pushed &= not self.registers >> SP & 1
        self.moved: dict[int, _Holding[V] | None] = {}  # by the change of the stack pointer
        self.passed: dict[int, _Holding[V] | None] = {}  # to a callee, by the bytes of arguments


class _Summary(Generic[V, P, R]):
    """What a walk from one place gives."""

    __slots__ = ("callees", "cost", "exits", "found", "height")

    def __init__(self) -> None:
        self.found: list[R] = []
        self.exits: list[tuple[_Holding[V], P]] = []  # the states at a return
        self.height = 0  # of the calls that it entered; above any limit if one cut it short
        self.cost = 0  # steps, with those of other routines
        self.callees: set[_Summary[V, P, R]] = _NONE  # while it is being made


class _Ways(NamedTuple):
    """Out of one instruction."""

    ahead: list[int]  # word indexes, with the next instruction last
    is_open: bool
    callees: Sequence[int]
    clobbered: int


class ForwardWalk(abc.ABC, Generic[V, P, R]):
    """A domain subclasses this. Answers do not depend on the order of the questions."""

    also_watches = 0  # BRANCHES, to see every conditional branch
    # If not, a summary that the depth cut short serves at every depth, and recursion costs less.
    is_order_free = True
    is_enough: Callable[[R], bool] | None = None  # a result after which a routine's walk may end

    def __init__(self, code: ControlFlow, limits: Limits) -> None:
        self.code, self._limits = code, limits
        self._holdings: dict[Held[V], _Holding[V]] = {}
        self._summaries: dict[tuple[int, P] | tuple[int, P, int], _Summary[V, P, R]] = {}
        self._followed: dict[tuple[int, P, tuple[int, ...], int], _Summary[V, P, R]] = {}
        self._returned: dict[tuple[tuple[int, ...], int, P, int], _Summary[V, P, R]] = {}
        self._new: Callable[[], _Summary[V, P, R]] = _Summary
        self.ways: dict[int, _Ways] = {}  # walks over the same code may share them

    @abc.abstractmethod
    def step(
        self, at: int, encoding: Encoding, held: Held[V], path: P, found: list[R]
    ) -> Iterable[tuple[Held[V], P]]:
        """The states after an instruction. Stack slots are by the registers before it."""

    @abc.abstractmethod
    def join(self, at: int, held: Held[V], old: P, new: P, found: list[R]) -> P | None:
        """Another path brings the same values here. Returns the path to go on with, if any."""

    @abc.abstractmethod
    def give_up(self, at: int, held: Held[V], why: Limit, found: list[R]) -> None:
        """The values are not followed from here on."""

    @abc.abstractmethod
    def entered(self, path: P, call: int | None) -> P:
        """The path that a callee starts with, or without a `call`, a caller after a return."""

    @abc.abstractmethod
    def returned(self, outer: P, inner: P) -> P:
        """The path after a call."""

    @abc.abstractmethod
    def lifted(self, found: Sequence[R], path: P, call: int | None) -> Iterable[R]:
        """What was found after `entered`, in the terms of the walk that entered."""

    def along(self, at: int, to: int, held: Held[V], path: P, found: list[R]) -> P | None:
        """The path on one way out of a branch that `step` has seen, if it can be taken."""
        return path

    def condensed(self, found: list[R]) -> list[R]:
        """What is worth keeping of one routine's results."""
        return found

    def follow(self, at: int, held: Held[V], path: P, calls: tuple[int, ...] = ()) -> Sequence[R]:
        """`calls` led here, innermost last. Beyond them, a return goes to every caller."""
        return self._outward(at, self._holding(held), path, calls, self._limits.returns).found

    def within(self, at: int, held: Held[V], path: P) -> Sequence[R]:
        """As `follow`, up to the routine's return."""
        return self._summary(at, self._holding(held), path, self._limits.depth, False).found

    def _holding(self, held: Held[V]) -> _Holding[V]:
        if (found := self._holdings.get(held)) is None:
            found = self._holdings[held] = _Holding(held, len(self._holdings) << 25)
        return found

    def _part(self, holding: _Holding[V], registers: int, slots: bool) -> _Holding[V] | None:
        """Only these registers, and all or none of the stack slots."""
        if not holding.registers & ~registers and (slots or not holding.slots):
            return holding
        if not (holding.registers & registers or (slots and holding.slots)):
            return None
        kept = (x for x in holding.held if (slots if x[0] > FLAGS else registers >> x[0] & 1))
        return self._holding(tuple(kept))

    def _outward(
        self, at: int, holding: _Holding[V], path: P, calls: tuple[int, ...], returns: int
    ) -> _Summary[V, P, R]:
        own = self._summary(at, holding, path, self._limits.depth, False)
        if not (own.exits or calls) or self._has_enough(own.found):
            return own
        if (key := (holding.key + at, path, calls, returns)) in self._followed:
            return self._followed[key]
        code, whole = self.code, self._new()
        whole.found, whole.cost = list(own.found), own.cost
        for call in reversed(calls):
            whole.found = list(self.lifted(whole.found, self.entered(path, None), call))
        for left, so_far in own.exits:
            if not calls:
                outer = self._to_callers(at, left, self.entered(so_far, None), returns)
                whole.found += self.lifted(outer.found, so_far, None)
                whole.cost += outer.cost
            elif result := self._part(left, code.clobbers(calls[-1]) | 1 << FLAGS, False):
                for after in code.successors(calls[-1]):
                    whole.found += self._outward(after, result, so_far, calls[:-1], returns).found
            if self._is_full(at, holding, whole.found):
                break
        self._followed[key] = whole
        return whole

    def _to_callers(self, at: int, left: _Holding[V], path: P, returns: int) -> _Summary[V, P, R]:
        code, callers, limits = self.code, self.code.callers(at), self._limits
        if (key := (callers, left.key, path, returns)) in self._returned:
            return self._returned[key]
        whole = self._new()
        further = returns - 1 if len(callers) <= limits.callers else 0
        registers = [holder for holder, _ in left.held if holder < FLAGS]
        for call, after in ((each, to) for each in callers for to in code.successors(each)):
            wanted = [register for register in registers if code.is_result(call, register)]
            if not (result := self._part(left, sum(1 << r for r in (*wanted, FLAGS)), False)):
                continue
            if returns and whole.cost <= limits.beyond:
                outer = self._outward(after, result, path, (), further)
                whole.found += outer.found
                whole.cost += outer.cost
                if self._is_full(after, result, whole.found):
                    break
            elif any(code.may_read(after, register) for register in wanted):
                self.give_up(after, result.held, Limit.RETURNS, whole.found)
                break
        self._returned[key] = whole
        return whole

    def _has_enough(self, found: list[R], start: int = 0) -> bool:
        return self.is_enough is not None and any(map(self.is_enough, found[start:]))

    def _is_full(self, at: int, holding: _Holding[V], found: list[R]) -> bool:
        """Gives up if so."""
        if len(found) <= (most := self._limits.found):
            return False
        found[:] = dict.fromkeys(found)
        if len(found) <= most // 2:
            return False
        del found[most - 1 :]
        self.give_up(at, holding.held, Limit.STEPS, found)
        return True

    def _summary(
        self, at: int, holding: _Holding[V], path: P, depth: int, called: bool
    ) -> _Summary[V, P, R]:
        start, known = holding.key + at + called, self._summaries
        if (found := known.get((start, path))) is not None and found.height <= depth:
            return found
        if (found := known.get((start, path, depth))) is None:
            found = self._new()
            found.callees = set()
            steps = self._walk(at, holding, path, depth, 0 if called else _ANY_DEPTH, found)
            found.found, found.cost = self.condensed(found.found), found.cost + steps
            found.callees = _NONE
            found.height *= self.is_order_free
            known[(start, path) if found.height <= depth else (start, path, depth)] = found
        return found

    def _walk(
        self,
        start: int,
        first: _Holding[V],
        path: P,
        depth: int,
        own: int,
        summary: _Summary[V, P, R],
    ) -> int:
        """Walks one routine, and returns the steps taken. Positions are word indexes here.

        `own` bytes of the stack are this routine's, and may be arguments for its callees.
        """
        code, encodings, known_ways = self.code, self.code.encodings, self.ways
        base, words, starts, live = encodings.base, encodings.words, code.starts, code.live
        raw, decoded = encodings.code, encodings.known
        stops, lengths, flows, stack = encodings.opcodes
        also, (most_steps, beyond, most_found, *_) = self.also_watches, self._limits
        checked = 0 if self.is_enough else most_found
        most_steps = most_steps if own else min(most_steps, beyond)
        found, exits, steps = summary.found, summary.exits, 0
        seen: dict[int, P] = {}
        visits: dict[int, int] = {}
        todo = [(start - base >> 1, first, path, own)] if start < base + 2 * len(words) else []
        while todo:
            i, holding, path, own = todo.pop()
            while True:
                concerns = holding.concerns | also
                watch, word = concerns | LEAVES, words[i]
                while not stops[word] & watch:
                    i += lengths[word]
                    word = words[i]
                if starts[i] != 1 or (live and not (concerns & live[i] or holding.is_kept)):
                    break
                at, flow, after, touched = base + 2 * i, flows[word], i + lengths[word], False
                if not (met := stops[word] & concerns):
                    pass
                elif met == _SP and holding.is_pushed and (change := stack[word]) is not None:
                    if change:
                        moved = holding.moved.get(change) or self._shifted(holding, change)
                        if not moved:
                            break
                        i, holding, own = after, moved, own - change
                        continue
                else:
                    encoding = decoded.get(raw[2 * i : 2 * after]) or encodings.at(at)
                    touched = encoding.named & (holding.registers | also) != 0
                    if holding.registers < 0:
                        touched = True
                    for slot in holding.slots:
                        for low, high in encoding.slots:
                            touched |= low <= slot <= high + 3
                    if not (touched or flow):
                        if encoding.defined & holding.bases:
                            own -= (change := encoding.stack or 0)
                            if encoding.instruction.name == "link" and holding.bases >> SP:
                                todo.append((after, self._by_sp(holding, change), path, own))
                            if not (moved := self._moved(at, encoding, holding, found)):
                                break
                            holding = moved
                        i = after
                        continue
                if (key := holding.key + i) in seen:
                    if (old := seen[key]) == path:
                        break
                    if (joined := self.join(at, holding.held, old, path, found)) is None:
                        break
                    path = joined
                elif holding.slots:
                    visits[i] = count = visits.get(i, 0) + 1
                    if count > _MOST_SLOTS:
                        self.give_up(at, holding.held, Limit.STACK, found)
                        break
                seen[key] = path
                if len(found) > checked:
                    if self._has_enough(found, checked) or self._is_full(at, holding, found):
                        return steps
                    checked = len(found) if self.is_enough else most_found
                if (steps := steps + 1) > most_steps:
                    for n, left, _, _ in [(i, holding, path, own), *todo]:
                        self.give_up(base + 2 * n, left.held, Limit.STEPS, found)
                    return steps
                if not (flow or touched):
                    i = after
                    continue
                if not flow:
                    own -= encoding.stack or 0
                    for held, onward in self.step(at, encoding, holding.held, path, found):
                        new: _Holding[V] | None = self._holding(held)
                        if new and encoding.defined & new.bases:
                            new = self._moved(at, encoding, new, found)
                        if new:
                            todo.append((after, new, onward, own))
                    break
                ahead, is_open, _, _ = ways = known_ways.get(i) or self._ways(at, flow)
                if touched:
                    stepped = self.step(at, encoding, holding.held, path, found)
                    states = [(self._holding(held), onward) for held, onward in stepped]
                else:
                    if is_open:
                        self.give_up(at, holding.held, Limit.UNKNOWN_CODE, found)
                    if (flow < _CALL or flow == _JUMP) and ahead:
                        for to in ahead:
                            todo.append((to, holding, path, own))
                        i = todo.pop()[0]
                        continue
                    states = [(holding, path)]
                for holding, path in states:
                    if flow == _RETURN:
                        if holding.registers and (holding, path) not in exits:
                            exits.append((holding, path))
                    elif _CALL <= flow <= _TRAP:
                        pushed = own if flow == _CALL else None
                        back = self._call(at, ways, holding, path, pushed, depth, summary)
                        for left, onward in back:
                            for to in ahead:
                                todo.append((to, left, onward, own))
                    else:
                        for to in ahead:
                            taken: P | None = path
                            if touched:
                                taken = self.along(at, base + 2 * to, holding.held, path, found)
                            if taken is not None:
                                todo.append((to, holding, taken, own))
                break
        return steps

    def _ways(self, at: int, flow: int) -> _Ways:
        code, base = self.code, self.code.encodings.base
        ahead = [to - base >> 1 for to in reversed(code.successors(at))]
        if _CALL <= flow <= _TRAP:
            ways = _Ways(ahead, code.is_open(at), code.callees(at), code.clobbers(at) | 1 << FLAGS)
        else:
            ways = _Ways(ahead, flow == _JUMP and code.is_open(at), (), 0)
        self.ways[at - base >> 1] = ways
        return ways

    def _call(
        self,
        at: int,
        ways: _Ways,
        holding: _Holding[V],
        path: P,
        own: int | None,
        depth: int,
        outer: _Summary[V, P, R],
    ) -> list[tuple[_Holding[V], P]]:
        """The states after a call, or with no `own`, after a trap."""
        found, states, (_, _, callees, clobbered) = outer.found, [], ways
        # A routine gets the registers that it reads, and what its caller has just pushed.
        pushed = max(min(own, _ARGUMENTS), 0) << FLAGS if own and holding.slots else 0
        for entry in callees:
            given = pushed
            for holder, _ in holding.held if holding.registers else ():
                if holder < FLAGS and self.code.may_read(entry, holder):
                    given |= 1 << holder
            known = holding.passed
            if not (passed := known[given] if given in known else self._passed(holding, given)):
                continue
            if not depth or outer.cost > self._limits.beyond:
                self.give_up(at, passed.held, Limit.STEPS if depth else Limit.DEPTH, found)
                outer.height = outer.height if depth else _ANY_DEPTH
                continue
            inner = self._summary(entry, passed, self.entered(path, at), depth - 1, True)
            if inner not in outer.callees:
                outer.callees.add(inner)
                outer.height = max(outer.height, inner.height + 1)
                outer.cost += inner.cost
            if inner.found:
                found += self.lifted(inner.found, path, at)
                if self._is_full(at, holding, found):
                    return []
            for left, so_far in inner.exits:
                # What the callee leaves alone goes round it.
                if result := self._part(left, clobbered, False):
                    states.append((result, self.returned(path, so_far)))
        lost = 1 << FLAGS if own is None else clobbered  # a trap's handler saves what it uses
        if kept := self._part(holding, ~lost, True) if holding.registers & lost else holding:
            states.append((kept, path))
        return states

    def _passed(self, holding: _Holding[V], given: int) -> _Holding[V] | None:
        """`given` has a bit for each register, and above them the bytes of arguments."""
        passed = tuple(
            (holder + 4 * (holder > FLAGS), value)
            for holder, value in holding.held
            if holder == FLAGS
            or (given >> holder & 1 if holder < FLAGS else 0 <= holder - STACK < given >> FLAGS)
        )
        holding.passed[given] = self._holding(passed) if passed else None
        return holding.passed[given]

    def _shifted(self, holding: _Holding[V], change: int) -> _Holding[V] | None:
        """After a constant is added to the stack pointer. What lies below it is gone."""
        if change not in holding.moved:
            kept = tuple(
                (holder - change * (base_of(holder) == SP), value)
                for holder, value in holding.held
                if base_of(holder) != SP or holder - STACK >= change
            )
            holding.moved[change] = self._holding(kept) if kept else None
        return holding.moved[change]

    def _by_sp(self, holding: _Holding[V], change: int) -> _Holding[V]:
        """After `link`, arguments can still be read by the stack pointer too."""
        held = ((h - change, value) for h, value in holding.held if base_of(h) == SP)
        return self._holding(tuple(held))

    def _moved(
        self, at: int, encoding: Encoding, holding: _Holding[V], found: list[R]
    ) -> _Holding[V] | None:
        """After an instruction that changes a register by which slots are known."""
        change, name = encoding.stack, encoding.instruction.name
        if change is not None and holding.bases == 1 << SP and name != "link":
            return self._shifted(holding, change)
        frame = encoding.instruction.operands[0].register if name in ("link", "unlk") else None
        kept = {}
        for holder, value in holding.held:
            base = base_of(holder)
            distance = holder - slot_at(base, 0)
            if not (base and encoding.defined >> base & 1):
                kept[holder] = value
            elif name == "unlk":
                if base == frame and distance >= 4:
                    kept[STACK + distance - 4] = value
            elif base == SP and change is not None:
                if frame is not None:
                    kept[slot_at(frame, distance + 4)] = value
                elif distance >= change:  # what lies below the stack pointer is gone
                    kept[holder - change] = value
            else:
                self.give_up(at, ((holder, value),), Limit.STACK, found)
        return self._holding(tuple(sorted(kept.items()))) if kept else None
