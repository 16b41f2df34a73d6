"""The forward dataflow driver: follows values through registers, the stack, calls and returns.

It is sparse: a domain sees only the instructions that touch a holder of its values. Each callee
is summarised once for each state that enters it. A walk that reaches a limit calls `give_up`.
"""

import abc
import enum
from collections.abc import Hashable, Iterable, Sequence
from typing import Generic, NamedTuple, TypeVar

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
_CALL, _TRAP, _JUMP, _RETURN = map(int, (Flow.CALL, Flow.TRAP, Flow.JUMP, Flow.RETURN))


class Limits(NamedTuple):
    steps: int  # in one routine and all that it jumps to: branches, and uses of the values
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

    __slots__ = ("bases", "held", "key", "moved", "passed", "registers", "slots")

    def __init__(self, held: Held[V], key: int) -> None:
        self.held, self.key = held, key
        self.registers = self.bases = 0
        self.slots = [holder for holder, _ in held if holder > FLAGS]
        for holder, _ in held:
            if holder > FLAGS:
                self.bases |= 1 << base_of(holder)
            else:
                self.registers |= 1 << holder if holder >= 0 else -1
        self.moved: dict[int, _Holding[V] | None] = {}  # by the change of the stack pointer
        self.passed: dict[int, _Holding[V] | None] = {}  # to a callee, by the bytes of arguments


class _Summary(NamedTuple):
    found: Sequence  # type: ignore[type-arg]
    exits: Sequence  # type: ignore[type-arg]  # a holding and a path for each state at a return
    height: int  # of the calls that it entered; more than any limit if it was cut short by one


class ForwardWalk(abc.ABC, Generic[V, P, R]):
    """A domain subclasses this. Answers do not depend on the order of the questions."""

    also_watches = 0  # BRANCHES, to see every conditional branch

    def __init__(self, code: ControlFlow, limits: Limits) -> None:
        self.code, self._limits = code, limits
        self._holdings: dict[Held[V], _Holding[V]] = {}
        self._summaries: dict[tuple[int, P] | tuple[int, P, int], _Summary] = {}
        self._followed: dict[tuple[int, P, tuple[int, ...], int], Sequence[R]] = {}
        self._returned: dict[tuple[tuple[int, ...], int, P, int], Sequence[R]] = {}
        self._ways: dict[int, list[int]] = {}

    @abc.abstractmethod
    def step(
        self, at: int, encoding: Encoding, held: Held[V], path: P, found: list[R]
    ) -> Iterable[tuple[Held[V], P]]:
        """The states after an instruction. Stack slots are by the registers before it."""

    @abc.abstractmethod
    def join(self, at: int, held: Held[V], old: P, new: P, found: list[R]) -> P | None:
        """A second path brings the same values here. Returns the path to go on with, if any."""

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

    def follow(self, at: int, held: Held[V], path: P, calls: tuple[int, ...] = ()) -> Sequence[R]:
        """`calls` led here, innermost last. Beyond them, a return goes to every caller."""
        return self._outward(at, self._holding(held), path, calls, self._limits.returns)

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
    ) -> Sequence[R]:
        if (key := (holding.key + at, path, calls, returns)) in self._followed:
            return self._followed[key]
        own, exits, _ = self._summary(at, holding, path, self._limits.depth, False)
        for call in reversed(calls):
            own = list(self.lifted(own, self.entered(path, None), call))
        if not exits:
            return own
        code, found = self.code, list(own)
        for left, so_far in exits:
            fresh = self.entered(so_far, None)
            if not calls:
                found += self.lifted(self._to_callers(at, left, fresh, returns), so_far, None)
            elif result := self._part(left, code.clobbers(calls[-1]) | 1 << FLAGS, False):
                for after in code.successors(calls[-1]):
                    found += self._outward(after, result, so_far, calls[:-1], returns)
            if self._is_full(at, holding, found):
                break
        self._followed[key] = found
        return found

    def _to_callers(self, at: int, left: _Holding[V], path: P, returns: int) -> Sequence[R]:
        code, callers = self.code, self.code.callers(at)
        if (key := (callers, left.key, path, returns)) in self._returned:
            return self._returned[key]
        found: list[R] = []
        further = returns - 1 if len(callers) <= self._limits.callers else 0
        registers = [holder for holder, _ in left.held if holder < FLAGS]
        for call in callers:
            wanted = sum(1 << register for register in registers if code.is_result(call, register))
            result = self._part(left, wanted | 1 << FLAGS, False)
            for after in code.successors(call) if result else ():
                assert result is not None
                if returns:
                    found += self._outward(after, result, path, (), further)
                elif any(code.may_read(after, r) for r in registers if wanted >> r & 1):
                    self.give_up(after, result.held, Limit.RETURNS, found)
            if (found and not returns) or self._is_full(at, left, found):
                break
        self._returned[key] = found
        return found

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
    ) -> _Summary:
        start, known = holding.key + at + called, self._summaries
        if (found := known.get((start, path))) is not None and found.height <= depth:
            return found
        if (found := known.get((start, path, depth))) is None:
            found = self._walk(at, holding, path, depth, called)
            known[(start, path) if found.height <= depth else (start, path, depth)] = found
        return found

    def _walk(self, start: int, first: _Holding[V], path: P, depth: int, called: bool) -> _Summary:
        """One routine. Positions are word indexes here, which makes the inner loop quick."""
        code, encodings, ways = self.code, self.code.encodings, self._ways
        base, words, starts = encodings.base, encodings.words, code.starts
        raw, decoded, (stops, lengths, flows) = encodings.code, encodings.known, encodings.opcodes
        also, (steps_left, most_found, *_) = self.also_watches, self._limits
        found: list[R] = []
        exits: list[tuple[_Holding[V], P]] = []
        seen: dict[int, P] = {}
        visits: dict[int, int] = {}
        height = 0
        # `own` bytes of the stack are this routine's, and may be arguments for its callees.
        todo = [(start - base >> 1, first, path, 0 if called else _ANY_DEPTH)]
        while todo:
            i, holding, path, own = todo.pop()
            while True:
                concerns = holding.registers | holding.bases | also
                watch, word = concerns | LEAVES, words[i]
                while not stops[word] & watch:
                    i += lengths[word]
                    word = words[i]
                if starts[i] != 1:
                    break
                at, flow, after, touched = base + 2 * i, flows[word], i + lengths[word], False
                if stops[word] & concerns:
                    encoding = decoded.get(raw[2 * i : 2 * after]) or encodings.at(at)
                    touched = bool(encoding.named & (holding.registers | also))
                    touched |= holding.registers < 0
                    for low, high in encoding.slots if holding.slots else ():
                        for slot in holding.slots:
                            touched |= low <= slot <= high + 3
                    if not (touched or flow):
                        if encoding.defined & holding.bases:
                            own -= encoding.stack or 0
                            if not (moved := self._moved(at, encoding, holding, found)):
                                break
                            holding = moved
                        i = after
                        continue
                if (key := holding.key + i) in seen:
                    if (joined := self.join(at, holding.held, seen[key], path, found)) is None:
                        break
                    path = joined
                elif holding.slots:
                    visits[i] = count = visits.get(i, 0) + 1
                    if count > _MOST_SLOTS:
                        self.give_up(at, holding.held, Limit.STACK, found)
                        break
                seen[key] = path
                if len(found) > most_found and self._is_full(at, holding, found):
                    return _Summary(found, exits, height)
                if (steps_left := steps_left - 1) < 0:
                    for n, left, _, _ in [(i, holding, path, own), *todo]:
                        self.give_up(base + 2 * n, left.held, Limit.STEPS, found)
                    return _Summary(found, exits, height)
                if not flow:
                    if not touched:
                        i = after
                        continue
                    own -= encoding.stack or 0
                    for held, onward in self.step(at, encoding, holding.held, path, found):
                        new: _Holding[V] | None = self._holding(held)
                        if new and encoding.defined & new.bases:
                            new = self._moved(at, encoding, new, found)
                        if new:
                            todo.append((after, new, onward, own))
                    break
                if (ahead := ways.get(i)) is None:  # the next instruction is taken first
                    ahead = ways[i] = [to - base >> 1 for to in reversed(code.successors(at))]
                if flow < _CALL and not touched:
                    for to in ahead:
                        todo.append((to, holding, path, own))
                    break
                states = [(holding, path)]
                if touched:
                    stepped = self.step(at, encoding, holding.held, path, found)
                    states = [(self._holding(held), onward) for held, onward in stepped]
                for holding, path in states:
                    if flow == _RETURN:
                        if holding.registers and (holding, path) not in exits:
                            exits.append((holding, path))
                        continue
                    if not touched and flow <= _JUMP and code.is_open(at):
                        self.give_up(at, holding.held, Limit.UNKNOWN_CODE, found)
                    if flow in (_CALL, _TRAP):
                        pushed = own if flow == _CALL else None
                        back, below = self._call(at, holding, path, pushed, depth, found)
                        height = max(height, below)
                        todo += [(to, *state, own) for state in back for to in ahead]
                        continue
                    for to in ahead:
                        taken = self.along(at, base + 2 * to, holding.held, path, found)
                        if taken is not None:
                            todo.append((to, holding, taken, own))
                break
        return _Summary(found, exits, height)

    def _call(
        self,
        at: int,
        holding: _Holding[V],
        path: P,
        own: int | None,
        depth: int,
        found: list[R],
    ) -> tuple[list[tuple[_Holding[V], P]], int]:
        """The states after a call, and the height of the calls entered. A trap has no `own`."""
        code, height, states = self.code, 0, []
        clobbered = code.clobbers(at) | 1 << FLAGS if holding.registers else 0
        for entry in code.callees(at):
            if not (passed := self._passed(entry, holding, own or 0)):
                continue
            if not depth:
                self.give_up(at, passed.held, Limit.DEPTH, found)
                height = _ANY_DEPTH
                continue
            inner = self._summary(entry, passed, self.entered(path, at), depth - 1, True)
            height = max(height, inner.height + 1)
            if inner.found:
                found += self.lifted(inner.found, path, at)
                if self._is_full(at, holding, found):
                    return [], height
            for left, so_far in inner.exits:
                # What the callee leaves alone goes round it.
                if result := self._part(left, code.clobbers(at) | 1 << FLAGS, False):
                    states.append((result, self.returned(path, so_far)))
        # A trap's handler is taken to save what it uses.
        if kept := self._part(holding, ~(1 << FLAGS if own is None else clobbered), True):
            states.append((kept, path))
        return states, height

    def _passed(self, entry: int, holding: _Holding[V], own: int) -> _Holding[V] | None:
        """A routine gets the registers that it reads, and what its caller has just pushed."""
        key = max(min(own, _ARGUMENTS), 0) << FLAGS if holding.slots else 0
        for holder, _ in holding.held if holding.registers else ():
            if holder < FLAGS and self.code.may_read(entry, holder):
                key |= 1 << holder
        if key not in holding.passed:
            passed = tuple(
                (holder + 4 * (holder > FLAGS), value)
                for holder, value in holding.held
                if holder == FLAGS
                or (key >> holder & 1 if holder < FLAGS else 0 <= holder - STACK < key >> FLAGS)
            )
            holding.passed[key] = self._holding(passed) if passed else None
        return holding.passed[key]

    def _moved(
        self, at: int, encoding: Encoding, holding: _Holding[V], found: list[R]
    ) -> _Holding[V] | None:
        """After an instruction that changes a register by which slots are known."""
        change, name = encoding.stack, encoding.instruction.name
        is_plain = change is not None and holding.bases == 1 << SP and name != "link"
        if is_plain and change in holding.moved:
            return holding.moved[change]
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
        moved = self._holding(tuple(sorted(kept.items()))) if kept else None
        if is_plain and change is not None:
            holding.moved[change] = moved
        return moved
