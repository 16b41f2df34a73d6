"""Change instructions. One that outgrows its place gives way to a jump, with its neighbours.

Nothing written here alters a register, a flag or the stack, or the view that a read sees.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence

import attrs

from port.core.address import hex_address
from port.core.ranges import Range
from port.m68k.decode import SP, Instruction, decode
from port.m68k.forms import Flow, Mode
from port.plan import seats
from port.plan.draft import Draft
from port.plan.model import Blocked, Source
from port.plan.owner import OwnerKind
from port.plan.step_notes import Abandoned
from port.relocate import opcodes
from port.relocate.opcodes import JUMP_SIZE, NOP
from port.relocate.rebase.widen import jump
from port.rom.image import View
from port.study.tables.model import Spot

_LONGEST = 10
_SHORT_ADDRESSES = Range(0, 0x8000)
_Piece = tuple[bytes, Source | None]


@attrs.frozen
class Gate:
    """Room just before a table for an instruction that must lie within 128 bytes of it."""

    purpose: str
    address: int
    target: int


@attrs.define
class Change:
    spot: Spot
    before: bytes = b""
    code: bytes | None = None  # in the instruction's place; it must run at any address
    after: bytes = b""
    gate: Gate | None = None


def origin(draft: Draft, address: int, view: View) -> Source | None:
    """Where this byte of the build came from."""
    for edit in draft.edits.under(Range(address, address + 1)):
        skip = address - edit.address
        return edit.source and attrs.evolve(edit.source, start=edit.source.start + skip)
    return Source(draft.config.host, address, view)


def room_near(draft: Draft, size: int, window: Range) -> bool:
    return seats.largest(seats.clipped(draft.free(code=True), window), 2, 0) >= size


def around(address: int) -> Range:
    """What a word displacement reaches from here."""
    return Range(max(address - 0x8000, 0), address + 0x8000)


class Rewriter:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._changes: dict[int, Change] = {}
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

    def change(self, spot: Spot) -> Change:
        return self._changes.setdefault(spot.address, Change(spot))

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
                    self._patch(address, change.code, origin(self._draft, address, "opcode"))

    def _fits(self, change: Change) -> bool:
        length = self.at(change.spot.address)[0].length
        grows = change.code is not None and len(change.code) > length
        return not (change.before or change.after or change.gate or grows)

    def _open(self, spot: Spot, windows: list[list[int]]) -> None:
        """Choose the instructions that give way: the fewest that make room for a jump."""
        run, here = spot.run, spot.run.index(spot.address)
        taken = windows[-1][-1] if windows else -1
        if here and run[here - 1] == taken and self._can_move([taken, spot.address]):
            windows[-1].append(spot.address)
            return
        spans = itertools.product(range(here + 1), range(here + 1, len(run) + 1))
        options = [run[i:j] for i, j in spans if run[i] > taken and self._can_move(run[i:j])]
        options = [option for option in options if self._span(option).size >= 4]
        if not options:
            raise self._no_detour(
                spot.address, "it and its neighbours are too short, or cannot move"
            )

        def cost(option: Sequence[int]) -> tuple[bool, int, int]:
            leaving = sum(self.at(at)[0].flow is not Flow.NEXT for at in option)
            return self._span(option).size < JUMP_SIZE, len(option), leaving

        windows.append(list(min(options, key=cost)))

    def _span(self, window: Sequence[int]) -> Range:
        return Range(window[0], window[-1] + self.at(window[-1])[0].length)

    def _can_move(self, window: Sequence[int]) -> bool:
        for address, following in itertools.zip_longest(window, window[1:]):
            instruction, _ = self.at(address)
            if following not in (None, address + instruction.length):
                return False
            if following and instruction.flow > Flow.BRANCH:
                return False
            stacked = any(
                SP in (o.register, o.index_register)
                for o in instruction.operands
                if o.mode < Mode.IMMEDIATE
            )
            if instruction.flow is Flow.TRAP or (instruction.flow is Flow.CALL and stacked):
                return False
            change = self._changes.get(address)
            if not (change and change.gate) and self._body(address) is None:
                return False
        return True

    def _body(self, address: int) -> bytes | None:
        change = self._changes.get(address)
        return change.code if change and change.code else opcodes.anywhere(*self.at(address))

    def _detour(self, window: Sequence[int]) -> None:
        span = self._span(window)
        parts = [part for address in window for part in self._parts(address, span.end)]
        stages = [(gated, list(group)) for gated, group in itertools.groupby(parts, _is_gated)]
        # Each stage ends with a jump to the next, so the last is placed first.
        onward = span.end
        for number, (gated, stage) in reversed(list(enumerate(stages))):
            for part in reversed(stage) if gated else ():
                assert isinstance(part, Change)
                onward = self._fill_gate(part, onward)
            if not gated:
                pieces = [part for part in stage if not isinstance(part, Change)]
                name = f"{_purpose(span.start)}.stub{number or ''}"
                onward = self._add(name, [*pieces, (jump(onward), None)])
        self._patch(span.start, self._way_in(span, onward), None, span.size)
        gone = Range(span.start + 2, span.end)
        self._draft.abandoned.append(Abandoned("displaced", _purpose(span.start), gone, onward))

    def _parts(self, address: int, back: int) -> Iterator[_Piece | Change]:
        change = self._changes.get(address) or Change(Spot(address, ()))
        source = origin(self._draft, address, "opcode")
        if change.before:
            yield change.before, None
        if change.gate:
            yield change
        elif (body := self._body(address)) and self.at(address)[0].flow is Flow.CALL:
            call = opcodes.call_returning_to(body, back)
            yield from ((call[:JUMP_SIZE], None), (call[JUMP_SIZE:], source))
        elif body:
            yield body, source
        if change.after:
            yield change.after, None

    def _fill_gate(self, change: Change, onward: int) -> int:
        gate, address = change.gate, change.spot.address
        assert gate
        instruction, code = self.at(address)
        offset = opcodes.extension(code, opcodes.slot_of(instruction, Mode.PC_INDEX) or 0)
        calls = instruction.flow is Flow.CALL
        distance = gate.target - (gate.address + JUMP_SIZE * calls + offset)
        if not opcodes.reaches(distance, 1):
            raise self._no_detour(address, "too much lies between it and the row that it reads")
        code = code[: offset + 1] + distance.to_bytes(1, signed=True) + code[offset + 2 :]
        source = origin(self._draft, address, "opcode")
        # Gates that run into each other can give way together, if a later build moves the table.
        adjoins = onward == gate.address + len(code) + JUMP_SIZE
        way_on = NOP * (JUMP_SIZE // 2) if adjoins else jump(onward)
        pieces: list[_Piece] = [(code, source), (way_on, None)]
        if calls:
            call = opcodes.call_returning_to(code, onward)
            pieces = [(call[:JUMP_SIZE], None), (call[JUMP_SIZE:], source)]
        self._write(gate.purpose, gate.address, pieces)
        return gate.address

    def _way_in(self, span: Range, stub: int) -> bytes:
        if span.size >= JUMP_SIZE:
            return jump(stub)
        for window in (around(span.start + 2), _SHORT_ADDRESSES):
            if stub not in window and room_near(self._draft, JUMP_SIZE, window):
                stub = self._add(f"{_purpose(span.start)}.hop", [(jump(stub), None)], window)
            if stub in window:
                short = window is _SHORT_ADDRESSES
                return (
                    opcodes.words(0x4EF8, stub)
                    if short
                    else opcodes.words(0x6000, stub - span.start - 2)
                )
        raise Blocked(
            "id_reader_stuck",
            hex_address(span.start),
            "Only four bytes can give way here, and so short a jump reaches no free space.",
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

    def _add(self, purpose: str, pieces: list[_Piece], within: Range | None = None) -> int:
        size = sum(len(data) for data, _ in pieces)
        address = self._draft.allocate(purpose, size, code=True, within=within)
        self._write(purpose, address, pieces)
        return address

    def _write(self, purpose: str, address: int, pieces: list[_Piece]) -> None:
        for data, source in pieces:
            self._draft.write(purpose, address, data, "opcode", source=source)
            address += len(data)

    def _patch(self, address: int, code: bytes, source: Source | None, size: int = 0) -> None:
        code += NOP * (((size or self.at(address)[0].length) - len(code)) // 2)
        self._draft.revise(
            _purpose(address), address, code, "opcode", source=source, over=[OwnerKind.MERGE]
        )


def _is_gated(part: _Piece | Change) -> bool:
    return isinstance(part, Change)


def _purpose(address: int) -> str:
    return f"tables.code@{address:06x}"
