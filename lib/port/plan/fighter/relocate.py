"""Rewriting each reference for the blocks' new places, and writing the result."""

from collections import Counter
from collections.abc import Mapping, Sequence

from port.core.address import BUS_MASK, hex_address
from port.core.words import counted
from port.m68k.decode import signed
from port.plan.draft import Draft
from port.plan.fighter.bridges import Bridge, detour_code, fits_short, instruction_at
from port.plan.fighter.copy import Copy
from port.plan.fighter.layout import Layout
from port.plan.fighter.targets import Targets
from port.plan.newcomer import Newcomer
from port.plan.reporter import Voice
from port.plan.step_notes import Link as Field
from port.relocate.rebase import widen
from port.study.fighter.model import Link

_TO_PC_RELATIVE = 0b010  # turns the mode of `jsr (x).w` into that of `jsr x(pc)`
_WORD = range(-0x8000, 0x8000)


class Relocation:
    def __init__(
        self,
        copy: Copy,
        targets: Targets,
        bridges: Mapping[Link, Bridge],
        layout: Layout,
        voice: Voice,
    ) -> None:
        self._copy, self._targets, self._bridges = copy, targets, bridges
        self._layout, self._voice = layout, voice
        self._shifts = [layout.starts[n] - block.start for n, block in enumerate(copy.blocks)]
        self._detours: dict[Bridge, bytes] = {}
        self._outward: list[Field] = []  # the longs that name something of the host

    def rewrite(self) -> None:
        copy, links = self._copy, self._targets.links
        # All are read before any is written, since a wrong declaration can make two overlap.
        targets = {at: int.from_bytes(copy.get(at + 1, 3)) for at in self._targets.pointers}
        for at, target in targets.items():
            self._put_long(at, self._place(target))
        detours = {link: b for link, b in self._bridges.items() if b.kind == "detour"}
        rivals = Counter(link.source for link in detours)
        baseless = [link for link in links if link.form == "global" and link.origin is None]
        if baseless:
            self._no_base(baseless)
        for link in links:
            if link not in detours and link not in baseless and not self._rewrite(link):
                self._out_of_reach(link)
        # A detour takes its instruction along, so all else in that must be rewritten first.
        for link, bridge in detours.items():
            if rivals[link.source] > 1 or not self._detour(link, bridge):
                self._out_of_reach(link)

    def write(self, draft: Draft, newcomer: Newcomer) -> None:
        draft.links += self._outward
        for block, purpose in self._layout.purposes.items():
            for span, view in self._copy.stretches(block):
                data, source = (
                    self._copy.get(span.start, span.size),
                    newcomer.source(span.start, view),
                )
                draft.write(purpose, self._place(span.start), data, view, source=source)
        for bridge in dict.fromkeys(self._bridges.values()):
            purpose, at = self._layout.purposes[bridge.block], self._layout.starts[bridge]
            if bridge.kind != "detour":
                draft.write(purpose, at, widen.jump(self._place(bridge.target)), "opcode")
                draft.links.append(Field(at + 2, "opcode"))
            elif code := self._detours.get(bridge):
                draft.write(
                    purpose, at, code, "opcode", source=newcomer.source(bridge.source, "opcode")
                )

    def _place(self, address: int) -> int:
        block = self._copy.block_at(address)
        return self._targets.twins[address] if block is None else address + self._shifts[block]

    def _put_long(self, operand: int, target: int) -> None:
        self._copy.put(operand + 1, (target & BUS_MASK).to_bytes(3))  # the top byte may hold flags

    def _rewrite(self, link: Link) -> bool:
        copy, bridge = self._copy, self._bridges.get(link)
        target = self._layout.starts[bridge] if bridge else self._place(link.target)
        if link.form == "long":
            self._put_long(link.operand, target)
            if copy.block_at(link.target) is None:
                self._outward.append(Field(self._place(link.operand), copy.view(link.operand)))
        elif link.form == "short" and bridge:
            if (offset := target - self._place(link.operand)) not in _WORD:
                return False
            mode = copy.get(link.operand - 1, 1)[0] | _TO_PC_RELATIVE
            copy.put(link.operand - 1, bytes([mode]) + offset.to_bytes(2, signed=True))
        elif link.form == "low_word":
            copy.put(link.operand, (target & 0xFFFF).to_bytes(2))
        elif link.form == "short":
            copy.put(link.operand, (target & 0xFFFF).to_bytes(2))
            return fits_short(target)
        elif link.form != "falls":
            return self._put_offset(link, target, bridged=bridge is not None)
        return True

    def _put_offset(self, link: Link, target: int, *, bridged: bool) -> bool:
        if link.origin is None:
            return False
        origin = link.origin
        if link.home is not None:
            # Reaching the host's own bytes would be luck, and would end with the next build.
            leaves = self._copy.block_at(link.target) is None and not bridged
            if leaves or self._copy.block_at(link.home) is None:
                return False
            origin += self._place(link.home) - link.home
        if (offset := signed(target - origin, 3)) not in range(*link.reach):
            return False
        self._copy.put(link.operand, (offset % (1 << 8 * link.width)).to_bytes(link.width))
        return True

    def _detour(self, link: Link, bridge: Bridge) -> bool:
        copy, target = self._copy, self._place(link.target)
        here, there = self._place(link.source), self._layout.starts[bridge]
        instruction, made = instruction_at(copy, link.source), detour_code(copy, link, target)
        if instruction is None or made is None or there - here - 2 not in _WORD:
            return False
        self._detours[bridge] = made[0] + widen.jump(here + instruction.length)
        copy.put(link.source, widen.branch_away(here, there, instruction.length))
        if copy.block_at(link.target) is None:
            self._outward.append(Field(there + made[1], "opcode"))
        return True

    def _no_base(self, links: Sequence[Link]) -> None:
        message = f"It names variables from a base register in {counted(len(links), 'place')}, "
        message += "and no register of the host is seen to hold one base throughout"
        remedy = "give the host's code that loads the base as hints.entries in port.toml"
        self._voice.say("out_of_reach", "blocker", links[0].source, message, remedy)

    def _out_of_reach(self, link: Link) -> None:
        target = hex_address(link.target)
        message = f"Its reference to {target} has a form that cannot reach that in the host"
        advice = "Replace it with a hook"
        if link.home is not None:
            low, high = sorted((link.home, link.target))
            leaves = self._copy.block_at(link.target) is None and link.form == "offset"
            wanted = target if leaves else f"{hex_address(low)}:{hex_address(high + 2)}"
            advice = self._voice.add(f'"{wanted}" to bring = [...]')
        self._voice.ask("out_of_reach", "blocker", link.source, message, advice)
