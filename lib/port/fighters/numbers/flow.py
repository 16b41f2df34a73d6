"""Forward dataflow of one read of a number, such as the id, with the values that take each path."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from port.analysis.cfg import Graph, graph_of
from port.analysis.dataflow.analyses import Analyses
from port.analysis.dataflow.forward import ForwardWalk, Held, Limit, Limits
from port.analysis.dataflow.forward_code import FLAGS, Encoding
from port.analysis.dataflow.forward_transfer import RETURN_ADDRESS, VALUE_OF
from port.analysis.field_accesses import Touch
from port.analysis.results.survey import Survey
from port.core.masks import Mask
from port.core.progress import stage
from port.fighters.numbers.curves import EVERY_ID, Curve
from port.fighters.numbers.places import Places
from port.fighters.numbers.pools import Pools
from port.fighters.numbers.transfer import IdTransfer
from port.fighters.numbers.values import Event, Flags, Notes, Number, UseKind, Value
from port.m68k.decode import SP, Instruction
from port.m68k.effects import effects
from port.m68k.forms import CONDITIONS, Flow

# The limits make the whole search linear in the number of reads.
_THOROUGH = Limits(steps=2500, beyond=25_000, found=0, depth=6, returns=2, callers=1 << 16)
_BRIEF = _THOROUGH._replace(steps=150)  # from a read that may not be of the id
_MOST_VISITS = 12  # of one instruction, with different values: a loop that counts from the id
_GIVEN_UP = {
    Limit.STEPS: "has too many paths",
    Limit.DEPTH: "is passed too many calls deep",
    Limit.RETURNS: "is returned too many calls up",
    Limit.UNKNOWN_CODE: "is handed to code whose address is not known",
    Limit.STACK: "is on a stack that is moved",
}


class _Path(NamedTuple):
    alive: int  # the ids that can take it
    calls: tuple[int, ...] = ()


def condition_of(instruction: Instruction) -> str | None:
    """What a conditional branch, or an instruction like `seq`, tests."""
    name = instruction.name
    return name[1:] if name[0] in "bs" and name[1:] in CONDITIONS[2:] else None


class Follower(Analyses):
    """A program's analyses, with those that follow a number and tell objects apart."""

    def __init__(self, graph: Graph, ignored: Mask | None = None) -> None:
        super().__init__(graph, ignored)
        self.pools = Pools(self)
        self.places = Places(self, self.pools)
        self.identity = Number(Curve.identity())
        self.trace = functools.cache(self._trace)

    def _trace(self, read: Touch, curve: Curve | None = None, into: int | None = None) -> Notes:
        """Follow a read briefly. Its value is `curve` of the number, or else the number."""
        return self.follow(read, Number(curve or self.identity.curve), doubtful=True, into=into)

    def follow(
        self, read: Touch, number: Number, *, doubtful: bool = False, into: int | None = None
    ) -> Notes:
        """If `read` is a `movem`, `into` is the register that gets the number."""
        stage("following the id")
        walk = _IdWalk(self, _BRIEF if doubtful else _THOROUGH, read.address, into)
        given = ((VALUE_OF + read.slot, number),)
        walk.follow(read.address, given, _Path(self._guarded(read, number)))
        notes = walk.notes
        # The flags of a comparison that nothing tests got somewhere that was not seen.
        for address in notes.comparisons - {event.address for event in notes.events}:
            if walk.is_whole:
                notes.lose(address, "is compared, and what tests the result was not found")
        return notes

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


def plain_follower(survey: Survey) -> Follower:
    """With no instruction left out."""
    return survey.derived(Follower, lambda: Follower(graph_of(survey)))


class _IdWalk(ForwardWalk[Value | Flags, _Path, None]):
    """What it finds goes into `notes`."""

    def __init__(self, analyses: Analyses, limits: Limits, read: int, into: int | None) -> None:
        super().__init__(analyses.code, limits)
        self._graph, self._liveness, self._read = analyses.graph, analyses.liveness, read
        self.notes, self._steps_left, self.is_whole = Notes(), limits.steps, True
        self._machine = IdTransfer(analyses, self.notes, into)
        self._visits: dict[tuple[int, tuple[int, ...]], set[Held[Value | Flags]]] = defaultdict(set)
        self._numbers: dict[int, set[Number]] = defaultdict(set)  # that each instruction was given

    def step(
        self, at: int, encoding: Encoding, held: Held[Value | Flags], path: _Path, found: list[None]
    ) -> Iterable[tuple[Held[Value | Flags], _Path]]:
        if not self._may_visit(at, held, path):
            return ()
        instruction, machine = self._graph.at(at), self._machine
        flags = next((value for _, value in held if isinstance(value, Flags)), None)
        self._note_test(flags, instruction, path.alive)
        machine.run(instruction, {k: v for k, v in held if not isinstance(v, Flags)}, *path)
        if machine.flags and instruction.name[:3] == "cmp" and _tells_apart(machine.flags):
            self.notes.comparisons.add(at)
        if instruction.name == "rts" and self._follows_push(at):  # the two make a jump
            machine.jump_to(pushed := machine.held.get(RETURN_ADDRESS))
            if isinstance(pushed, Number):
                self.notes.lose(at, "is returned to")
        after: dict[int, Value | Flags] = dict(self._live(instruction, machine.held))
        if flags := machine.flags or (None if effects(instruction).flags else flags):
            after[FLAGS] = flags
        return [(tuple(sorted(after.items())), path)] if after else ()

    def _follows_push(self, at: int) -> bool:
        """Else it may be a stale argument, of a call that was wrongly taken to return."""
        graph = self._graph
        ways = map(graph.at, graph.predecessors(graph.skip_back(at, SP))[0])
        return any(way.flow is Flow.NEXT and effects(way).stack in (-4, 0) for way in ways)

    def _may_visit(self, at: int, held: Held[Value | Flags], path: _Path) -> bool:
        if not self._steps_left:
            self.give_up(at, held, Limit.STEPS, [])
            return False
        self._steps_left -= 1
        visits = self._visits[at, path.calls]
        numbers = {holder: value for holder, value in held if isinstance(value, Number)}
        if held in visits or len(visits) < _MOST_VISITS:
            visits.add(held)
            self._numbers[at].update(numbers.values())
            return True
        for holder, number in numbers.items():
            if number not in self._numbers[at]:
                head = self._graph.skip_back(at, holder) if 0 <= holder < FLAGS else at
                self.notes.lose(head, "counts a loop")
        return False

    def _live(self, instruction: Instruction, held: dict[int, Value]) -> dict[int, Value]:
        """Without the registers that nothing reads, so that paths which differ in them join."""
        if instruction.flow is not Flow.NEXT:
            return held
        after, live = instruction.address + instruction.length, self._liveness.is_live
        if after not in self._graph.starts:
            return {}
        kept = {k: value for k, value in held.items() if k > FLAGS or live(after, k)}
        if instruction.name in ("swap", "lsl", "asl", "rol", "ror"):
            # The id is moved up in a register, whose low part is then overwritten.
            register = instruction.operands[-1].register
            if isinstance(held.get(register), Number) and register not in kept:
                self.notes.lose(instruction.address, "shares its register with another value")
        return kept if self._is_used else held  # until then, unknown code may be its reader

    @property
    def _is_used(self) -> bool:
        notes = self.notes
        tested = any(event.kind != "mask" for event in notes.events)
        return bool(notes.sites or notes.copies or notes.comparisons or notes.compared or tested)

    def _note_test(self, flags: Flags | None, instruction: Instruction, alive: int) -> None:
        if flags and instruction.name[:2] == "db" and instruction.name[2:] in CONDITIONS[2:]:
            self.notes.lose(flags.address, "ends a loop")
        if flags and (taken := _taken(flags, instruction)) is not None:
            condition = condition_of(instruction)
            holds = EVERY_ID & ~taken if condition == "ne" else taken
            kind: UseKind = "comparison" if condition in ("eq", "ne") else "range_check"
            self.notes.events[Event(flags.address, kind, None, flags.other, holds)] |= alive

    def along(
        self, at: int, to: int, held: Held[Value | Flags], path: _Path, found: list[None]
    ) -> _Path | None:
        flags = dict(held).get(FLAGS)
        if not isinstance(flags, Flags) or (taken := _taken(flags, self._graph.at(at))) is None:
            return path
        if len(set(self._graph.successors(at))) == 1 and self._graph.after(at):
            return path
        alive = path.alive & (~taken if to == self._graph.after(at) else taken)
        return _Path(alive, path.calls) if alive else None

    def join(
        self, at: int, held: Held[Value | Flags], old: _Path, new: _Path, found: list[None]
    ) -> _Path | None:
        return _Path(old.alive | new.alive, new.calls) if new.alive & ~old.alive else None

    def give_up(self, at: int, held: Held[Value | Flags], why: Limit, found: list[None]) -> None:
        """The id is lost if it is on the stack, or in a register that is still read."""
        if why is Limit.UNKNOWN_CODE and (self._is_used or self._graph.flow(at) == Flow.TRAP):
            return  # it is left over
        holders = [holder for holder, value in held if isinstance(value, Number)]
        if why is not Limit.STEPS:
            if holders:
                self.notes.lose(at, _GIVEN_UP[why])
        elif any(not 0 <= each < FLAGS or self._liveness.is_live(at, each) for each in holders):
            self.is_whole = False
            self.notes.lose(self._read, _GIVEN_UP[why])

    def entered(self, path: _Path, call: int | None) -> _Path:
        return path if call is None else _Path(path.alive, (*path.calls, call))

    def returned(self, outer: _Path, inner: _Path) -> _Path:
        return _Path(inner.alive, outer.calls)

    def lifted(self, found: Sequence[None], path: _Path, call: int | None) -> Iterable[None]:
        return found


def _tells_apart(flags: Flags) -> bool:
    """A watchdog's comparison, with a constant that no id comes near, does not."""
    return bool(flags.curve.holds("eq", flags.other, flags.size, flags.swapped))


def _taken(flags: Flags, instruction: Instruction) -> int | None:
    """The ids for which this instruction's condition holds, if it has one."""
    condition = condition_of(instruction)
    return (
        flags.curve.holds(condition, flags.other, flags.size, flags.swapped) if condition else None
    )
