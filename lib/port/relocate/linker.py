"""Link laid-out blocks: apply every relocation for their new places, and fill their veneers."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import attrs

from port.core.address import BUS_MASK
from port.core.ranges import Range
from port.m68k import encode
from port.m68k.decode import Instruction, decode
from port.m68k.forms import Mode
from port.relocate import trampoline
from port.relocate.layout import BlockLayout
from port.relocate.rebase.model import Move, RebaseSite, Why
from port.relocate.relocation import Relocation, around
from port.relocate.veneers import Veneer, detour_code
from port.rom.image import View


class Chunk(NamedTuple):
    """Bytes to write, as the 68000 reads them."""

    group: int  # its index in the layout
    address: int
    data: bytes
    view: View
    origin: int | None  # the donor's address of what it was made from


class LinkedBlocks:
    """The blocks of `layout`, with each of its groups at one of `starts`.

    `pointers` are the places of longs that lead into the blocks. The layout is left as it is.
    """

    def __init__(self, layout: BlockLayout, starts: Sequence[int], pointers: Sequence[int]) -> None:
        self._layout, self._old, self._pointers = layout, layout.copy, pointers
        self._new = layout.copy.copy()
        placed = [
            (part, number, start + offset)
            for number, (group, start) in enumerate(zip(layout.groups, starts, strict=True))
            for part, offset in group.offsets.items()
        ]
        self._groups = {part: number for part, number, _ in placed}
        self._starts = {part: start for part, _, start in placed}
        self.moves = tuple(Move(span, self._starts[n]) for n, span in enumerate(self._old.blocks))
        self.unreached: list[Relocation] = []  # left as they were
        self.outward: list[tuple[int, View]] = []  # the new places of longs that name the host
        # Where each byte of a displaced instruction is, up to the first operand that was widened.
        self.displaced: dict[int, int] = {}
        self._detours: dict[Veneer, bytes] = {}
        self._link()

    def chunks(self) -> Iterator[Chunk]:
        for block, move in enumerate(self.moves):
            for span, view in self._new.stretches(block):
                data = self._new.get(span.start, span.size)
                yield Chunk(self._groups[block], span.start + move.shift, data, view, span.start)
        for veneer in dict.fromkeys(self._layout.veneers.values()):
            group, at = self._groups[veneer], self._starts[veneer]
            if veneer.kind != "detour":
                yield Chunk(group, at, encode.jump(self.place(veneer.target)), "opcode", None)
            elif code := self._detours.get(veneer):
                yield Chunk(group, at, code, "opcode", veneer.served[0].source)

    def sites(self) -> list[RebaseSite]:
        """Each relocation whose bytes change or cannot, as `rebase` lists it."""
        old, stuck = self._old, set(self.unreached)
        plain = (
            Relocation(at, at, 4, "long", int.from_bytes(old.get(at + 1, 3)))
            for at in self._pointers
        )
        sites = (self._site(each, each in stuck) for each in (*plain, *self._layout.relocations))
        changed = (site for site in sites if site.new != site.old)
        return sorted(changed, key=lambda site: site.address)

    def place(self, address: int) -> int:
        """Where the build has a place of the donor: in a moved block, or as its twin."""
        block = self._old.block_at(address)
        return self._layout.twins[address] if block is None else address + self.moves[block].shift

    def _link(self) -> None:
        self._new.shift_pointers(self._pointers, [move.shift for move in self.moves])
        veneers = self._layout.veneers
        detours = {each: veneer for each, veneer in veneers.items() if veneer.kind == "detour"}
        named = {each.source: set[int]() for each in detours}  # the twins in each detour
        for each in self._layout.relocations:
            is_outward = self._old.block_at(each.target) is None
            if each not in detours and not self._apply(each, veneers.get(each)):
                self.unreached.append(each)
            elif is_outward and each.source in named:
                named[each.source].add(self.place(each.target))
            elif is_outward and each.form == "long":
                self.outward.append((self.place(each.operand), self._old.view(each.operand)))
        # A detour takes its instruction along, so all else in that must be rewritten first.
        for veneer in dict.fromkeys(veneers.values()):
            if veneer.kind != "detour":
                self.outward.append((self._starts[veneer] + 2, "opcode"))
            elif not self._divert(veneer, named[veneer.served[0].source]):
                self.unreached += veneer.served

    def _apply(self, relocation: Relocation, stub: Veneer | None) -> bool:
        if relocation.form == "falls":
            return True
        copy, at, origin = self._new, relocation.operand, relocation.origin
        target = self._starts[stub] if stub else self.place(relocation.target)
        if stub and relocation.form == "short":  # `jsr (x).w` becomes `jsr stub(pc)`
            if reaches := target in around(here := self.place(at)):
                copy.put(at - 2, encode.with_pc_offset(copy.get(at - 2, 4), 0, target - here))
            return reaches
        if relocation.home is not None and origin is not None:
            # Reaching the host's own bytes would be luck, and would end with the next build.
            leaves = copy.block_at(relocation.target) is None and not stub
            if leaves or copy.block_at(relocation.home) is None:
                return False
            origin += self.place(relocation.home) - relocation.home
        if (field := relocation.encode(target, origin, copy.get(at, 1))) is not None:
            copy.put(at, field)
        return field is not None

    def _divert(self, veneer: Veneer, twins: Collection[int]) -> bool:
        source, there = veneer.served[0].source, self._starts[veneer]
        targets = {each: self.place(each.target) for each in veneer.served}
        here, instruction = self.place(source), self._instruction(source)
        code = detour_code(self._new, targets, here, keep_view=veneer.keep_view)
        way_in = trampoline.entry_jump(Range(here, here + instruction.length), there)
        if code is None or way_in is None:
            return False
        self._detours[veneer] = code
        if trampoline.stays_whole(instruction):
            kept = range(min(each.operand for each in veneer.served) - source)
            self.displaced |= {source + offset: there + offset for offset in kept}
        self._new.put(source, way_in)
        self.outward += ((there + at, "opcode") for at in _longs_naming(code, twins))
        return True

    def _instruction(self, source: int) -> Instruction:
        instruction = decode(self._old.get(source, 10), source, source)
        assert instruction is not None  # it has a veneer
        return instruction

    def _site(self, relocation: Relocation, is_stuck: bool) -> RebaseSite:
        span = Range(relocation.operand, relocation.operand + relocation.width)
        target, veneer = self.place(relocation.target), self._layout.veneers.get(relocation)
        why: Why = "mapped" if self._old.block_at(relocation.target) is None else "moved"
        if is_stuck:
            why = "fixed_distance" if relocation.form == "fixed" else "out_of_reach"
        elif veneer:
            why, target = "repaired", self._starts[veneer]
            if veneer.kind == "detour" or relocation.form == "short":
                source = relocation.source
                span = Range(source, source + self._instruction(source).length)
        site = RebaseSite.remark(span.start, why, relocation.target, inside=True)
        return attrs.evolve(
            site,
            action="review" if is_stuck else "rewrite",
            source=relocation.source,
            new_target=target,
            old=self._old.get(span.start, span.size),
            new=None if is_stuck else self._new.get(span.start, span.size),
            view=self._old.view(span.start),
        )


def _longs_naming(code: bytes, targets: Collection[int]) -> Iterator[int]:
    """The offsets in `code` of the long operands that hold one of `targets`."""
    at = 0
    while instruction := decode(code, at):
        for slot, operand in enumerate(instruction.operands):
            is_long = operand.mode is Mode.IMMEDIATE and instruction.size == 4
            if (is_long or operand.mode is Mode.LONG) and operand.value & BUS_MASK in targets:
                yield at + instruction.extension(slot)
        at += instruction.length
