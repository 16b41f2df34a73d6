"""Rewrite instructions of the host. One that outgrows its place moves to a trampoline.

The rewriting itself alters no register, flag or stack, nor the view that a read sees.
"""

import functools
import itertools
from collections.abc import Sequence

import attrs

from port.core.address import hex_address
from port.core.ranges import Range
from port.m68k import encode
from port.m68k.decode import Instruction, decode
from port.m68k.encode import BRANCH_SIZE, JUMP_SIZE
from port.m68k.forms import Flow, Mode
from port.plan.draft import Draft
from port.plan.model import Blocked, CopiedFrom
from port.plan.owner import OwnerKind
from port.plan.step_notes import Abandoned
from port.plan.stubs import has_room, move_into, source_at, write_stub
from port.relocate import trampoline
from port.relocate.relocation import Relocation, around
from port.relocate.trampoline import CannotDisplace, StubPart, Trampoline
from port.study.tables.model import Spot

_LONGEST = 10  # bytes of an instruction


@attrs.frozen
class Gate:
    """Room just before a table for an instruction that must lie within 128 bytes of it."""

    purpose: str
    address: int
    target: int


@attrs.define
class Rewrite:
    """What runs in an instruction's place. All of it must run at any address."""

    spot: Spot
    before: bytes = b""
    guard: bytes = b""  # runs after `before`, and may branch over the instruction as it stands
    code: bytes | None = None
    after: bytes = b""
    gate: Gate | None = None


class Rewriter:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._changes: dict[int, Rewrite] = {}
        self.remedies: dict[int, str] = {}  # by instruction: the line that leaves it as it is
        self.at = functools.cache(self._decode)

    def _decode(self, address: int) -> tuple[Instruction, bytes]:
        """The instruction as the build has it so far."""
        size = min(_LONGEST, self._draft.host.program.range.end - address)
        code = self._draft.read(address, size, "opcode")
        if (instruction := decode(code, address, address)) is None:
            raise Blocked(
                "id_code_overwritten",
                hex_address(address),
                "An earlier edit left no instruction here, where the id is used.",
                "Drop that edit.",
            )
        return instruction, code[: instruction.length]

    def change(self, spot: Spot) -> Rewrite:
        return self._changes.setdefault(spot.address, Rewrite(spot))

    def gate_size(self, spot: Spot) -> int:
        instruction, _ = self.at(spot.address)
        return instruction.length + JUMP_SIZE  # a jump back, or the return address of a call

    def finish(self) -> None:
        self.at.cache_clear()  # numbers have been patched meanwhile
        windows: list[list[int]] = []
        for address, change in sorted(self._changes.items()):
            if self._fits(change) or (windows and address in windows[-1]):
                continue
            with self._draft.step(_purpose(address)):
                self._open(change.spot, windows)
        displaced = set(itertools.chain(*windows))
        for window in windows:
            with self._draft.step(_purpose(window[0])):
                self._detour(window)
        for address, change in sorted(self._changes.items()):
            if change.code and address not in displaced and self._fits(change):
                with self._draft.step(_purpose(address)):
                    self._patch(address, change.code, source_at(self._draft, address, "opcode"))

    def _fits(self, change: Rewrite) -> bool:
        length = self.at(change.spot.address)[0].length
        grows = change.code is not None and len(change.code) > length
        return not (change.before or change.guard or change.after or change.gate or grows)

    def _open(self, spot: Spot, windows: list[list[int]]) -> None:
        """Choose the instructions to displace: the cheapest that make room for a jump."""
        run, here = spot.run, spot.run.index(spot.address)
        taken = windows[-1][-1] if windows else -1
        if here and run[here - 1] == taken and self._can_move([taken, spot.address]):
            windows[-1].append(spot.address)
            return
        spans = itertools.product(range(here + 1), range(here + 1, len(run) + 1))
        options = [run[i:j] for i, j in spans if run[i] > taken and self._can_move(run[i:j])]
        options = [option for option in options if self._span(option).size >= BRANCH_SIZE]
        if not options:
            raise self._no_detour(
                spot.address, "it and its neighbours are too short, or cannot move"
            )
        windows.append(list(min(options, key=self._cost)))

    def _cost(self, window: Sequence[int]) -> tuple[int, ...]:
        span, code = self._span(window), [self.at(address)[0] for address in window]
        is_short = span.size < JUMP_SIZE
        reached = (has_room(self._draft, JUMP_SIZE, w) for w in trampoline.entry_windows(span))
        plain = (each for each in code if not self._change_at(each.address).gate)
        costly = sum(trampoline.is_costly(each) for each in plain)
        leaving = sum(each.flow is not Flow.NEXT for each in code)
        return is_short and not any(reached), costly, is_short, len(window), leaving

    def _change_at(self, address: int) -> Rewrite:
        return self._changes.get(address) or Rewrite(Spot(address, ()))

    def _span(self, window: Sequence[int]) -> Range:
        return Range(window[0], window[-1] + self.at(window[-1])[0].length)

    def _can_move(self, window: Sequence[int]) -> bool:
        """Nobody asked for this detour, so no call or trap may get another return address."""
        for address, following in itertools.zip_longest(window, window[1:]):
            instruction, change = self.at(address)[0], self._change_at(address)
            if following not in (None, address + instruction.length):
                return False
            if (following or change.after) and instruction.flow > Flow.BRANCH:
                return False
            calls = instruction.flow in (Flow.CALL, Flow.TRAP)
            if calls and not trampoline.can_return_in_place(instruction):
                return False
            if change.guard and change.code and len(change.code) != instruction.length:
                return False
            try:
                if not change.gate:
                    self._move(Trampoline(), change)
            except CannotDisplace:
                return False
        return True

    def _move(self, stub: Trampoline, change: Rewrite) -> None:
        address = change.spot.address
        instruction, code = self.at(address)
        if change.code:
            stub.add(change.code, address)
        else:
            move_into(self._draft, stub, instruction, code, is_last=True)

    def _detour(self, window: Sequence[int]) -> None:
        span, stub = self._span(window), Trampoline()
        stages: list[Trampoline | Rewrite] = []  # stubs, and between them the gates
        for change in map(self._change_at, window):
            stub.add(change.before + change.guard)
            if change.gate:
                stages += [stub, change] if stub else [change]
                stub = Trampoline()
            else:
                self._move(stub, change)
            stub.add(change.after)
        stages += [stub] if stub else []
        # Gates in a row count as one stage, in the names that ledgers hold.
        runs = enumerate(itertools.groupby(stages, type))
        numbered = [(number, stage) for number, (_, run) in runs for stage in run]
        # Each stage ends with a jump to the next, so the last is placed first.
        onward = span.end
        for number, stage in reversed(numbered):
            if isinstance(stage, Rewrite):
                onward = self._fill_gate(stage, onward)
            else:
                name = f"{_purpose(span.start)}.stub{number or ''}"
                onward = self._add(name, stage.finish(onward))
        self._patch(span.start, self._way_in(span, onward), None, span.size)
        gone = Range(span.start + 2, span.end)
        self._draft.abandoned.append(Abandoned("displaced", _purpose(span.start), gone, onward))

    def _fill_gate(self, change: Rewrite, onward: int) -> int:
        gate, address = change.gate, change.spot.address
        assert gate
        instruction, code = self.at(address)
        offset = instruction.extension(encode.slot_of(instruction, Mode.PC_INDEX) or 0)
        push = encode.push_address(onward) if instruction.flow is Flow.CALL else b""
        pc = gate.address + len(push) + offset
        if (distance := Relocation.field(pc + 1, 1, pc).encode(gate.target)) is None:
            raise self._no_detour(address, "too much lies between it and the row that it reads")
        code = code[: offset + 1] + distance + code[offset + 2 :]
        # Gates that run into each other can be displaced together, if the table moves again.
        adjoins = onward == gate.address + len(code) + JUMP_SIZE
        way_on = encode.padded(b"", JUMP_SIZE) if adjoins else encode.jump(onward)
        pieces = [StubPart(code, address), StubPart(way_on)]
        if push:
            pieces = [StubPart(push), StubPart(encode.as_jump(code), address)]
        write_stub(self._draft, gate.purpose, gate.address, pieces)
        return gate.address

    def _way_in(self, span: Range, stub: int) -> bytes:
        for window in trampoline.entry_windows(span):
            if stub not in window and has_room(self._draft, JUMP_SIZE, window):
                stub = self._add(
                    f"{_purpose(span.start)}.hop", [StubPart(encode.jump(stub))], window
                )
            if code := trampoline.entry_jump(span, stub):
                return code
        raise Blocked(
            "id_reader_stuck",
            hex_address(span.start),
            "Only four bytes can be replaced here, and so short a jump reaches no free space.",
            f"Add six bytes that you know to be free, within {around(span.start + 2)}, to "
            f"hints.free under [sets.{self._draft.config.host}] in port.toml.",
        )

    def _no_detour(self, address: int, why: str) -> Blocked:
        return Blocked(
            "id_reader_stuck",
            hex_address(address),
            f"This instruction must be replaced by a longer one, but {why}.",
            self.remedies.get(address, "Rewrite it with a hook."),
        )

    def _add(self, purpose: str, pieces: list[StubPart], within: Range | None = None) -> int:
        size = trampoline.size_of(pieces)
        address = self._draft.allocate(purpose, size, code=True, within=within)
        write_stub(self._draft, purpose, address, pieces)
        return address

    def _patch(self, address: int, code: bytes, source: CopiedFrom | None, size: int = 0) -> None:
        code = encode.padded(code, size or self.at(address)[0].length)
        self._draft.revise(
            _purpose(address), address, code, "opcode", source=source, over=[OwnerKind.MERGE]
        )


def _purpose(address: int) -> str:
    return f"tables.code@{address:06x}"
