"""Giving a fighter's blocks, and their bridges, a place in the host."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import attrs

from port.plan.draft import Draft
from port.plan.fighter.bridges import Bridge
from port.plan.fighter.copy import Copy
from port.study.fighter.model import Link

_SPACER = 2  # a short branch cannot name the word after itself


@attrs.define
class Layout:
    starts: dict[int | Bridge, int] = attrs.field(factory=dict)  # by a block's index, or a bridge
    purposes: dict[int, str] = attrs.field(factory=dict)  # by a block's index


def lay_out(
    draft: Draft, key: str, copy: Copy, links: Iterable[Link], bridges: Mapping[Link, Bridge]
) -> Layout | None:
    """None if some group has no room.

    Blocks that name each other by offsets form a group, which keeps its order and loses its
    gaps. Each offset then keeps its sign and shrinks, so it still reaches.
    """
    beside: dict[int, dict[Bridge, None]] = defaultdict(dict)
    for _, bridge in sorted(bridges.items(), key=lambda pair: pair[0].width):  # nearest first
        beside[bridge.block][bridge] = None
    packed = [(group, *_packed(copy, group, beside)) for group in _groups(copy, links)]
    layout = Layout()
    for group, offsets, size in sorted(packed, key=lambda item: -item[2]):
        code = any(view == "opcode" for block in group for _, view in copy.stretches(block))
        code |= any(beside[block] for block in group)
        purpose = f"{key}.{'code' if code else 'data'}@{copy.blocks[group[0]].start:06x}"
        with draft.step(purpose):
            start = draft.allocate(purpose, size, code=code)
            layout.starts |= {part: start + offset for part, offset in offsets.items()}
            layout.purposes |= dict.fromkeys(group, purpose)
    return layout if len(layout.purposes) == len(copy.blocks) else None


def _groups(copy: Copy, links: Iterable[Link]) -> list[list[int]]:
    groups = {block: [block] for block in range(len(copy.blocks))}
    for link in links:
        ends = () if link.home is None else map(copy.block_at, (link.home, link.target))
        tied = [groups[block] for block in ends if block is not None]
        if len(tied) == 2 and tied[0] is not tied[1]:
            small, large = sorted(tied, key=len)
            large += small
            groups |= dict.fromkeys(small, large)
    return sorted(map(sorted, {id(group): group for group in groups.values()}.values()))


def _packed(
    copy: Copy, group: list[int], beside: Mapping[int, Iterable[Bridge]]
) -> tuple[dict[int | Bridge, int], int]:
    offsets: dict[int | Bridge, int] = {}
    size = gap = 0
    for block in group:
        head = [bridge for bridge in beside[block] if bridge.before]
        tail = [bridge for bridge in beside[block] if not bridge.before]
        parts: list[int | Bridge] = [*reversed(head), block, *tail]
        for part in parts:
            runs_on = isinstance(part, Bridge) and part.kind == "run_on"
            offsets[part] = size = size + gap * (not runs_on)
            size += part.size if isinstance(part, Bridge) else copy.blocks[part].size
            gap = 0 if isinstance(part, Bridge) else _SPACER
    return offsets, size
