"""Lay out blocks and their veneers in groups, each of which can then go anywhere."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import attrs

from port.core.sets import connected
from port.relocate.blocks import BlockCopy
from port.relocate.relocation import Relocation
from port.relocate.veneers import HostPlaces, Veneer, plan_veneers

_SPACER = 2  # a short branch cannot name the word after itself


@attrs.frozen
class Group:
    """Blocks that name each other by offsets. They keep their order and lose their gaps.

    Each offset then keeps its sign and shrinks, so it still reaches.
    """

    first: int  # the old address of its first block
    size: int
    is_code: bool  # some of it is read in the opcode view
    offsets: Mapping[int | Veneer, int]  # of each veneer, and of each block by its index


@attrs.frozen
class BlockLayout:
    copy: BlockCopy
    relocations: Sequence[Relocation]
    twins: Mapping[int, int]
    veneers: Mapping[Relocation, Veneer]
    groups: tuple[Group, ...]  # the largest first

    @property
    def size(self) -> int:
        return sum(group.size for group in self.groups)


def lay_out(copy: BlockCopy, relocations: Sequence[Relocation], host: HostPlaces) -> BlockLayout:
    """Each of `relocations` leads into the blocks, or to a place that has a twin."""
    veneers = plan_veneers(copy, relocations, host)
    beside: dict[int, dict[Veneer, None]] = defaultdict(dict)
    # What is run into must come first, and then what the shortest offsets name.
    for _, veneer in sorted(veneers.items(), key=lambda pair: pair[0].width):
        beside[veneer.block][veneer] = None
    groups = [_group(copy, blocks, beside) for blocks in _tied_blocks(copy, relocations)]
    groups.sort(key=lambda group: -group.size)
    return BlockLayout(copy, relocations, host.twins, veneers, tuple(groups))


def _tied_blocks(copy: BlockCopy, relocations: Iterable[Relocation]) -> list[list[int]]:
    ties = [{block} for block in range(len(copy.blocks))]
    for each in relocations:
        ends = () if each.home is None else map(copy.block_at, (each.home, each.target))
        ties.append({block for block in ends if block is not None})
    return sorted(map(sorted, connected(ties)))


def _group(copy: BlockCopy, blocks: list[int], beside: Mapping[int, Iterable[Veneer]]) -> Group:
    offsets: dict[int | Veneer, int] = {}
    size = gap = 0
    for block in blocks:
        head = [veneer for veneer in beside[block] if veneer.before]
        tail = [veneer for veneer in beside[block] if not veneer.before]
        parts: list[int | Veneer] = [*reversed(head), block, *tail]
        for part in parts:
            runs_on = isinstance(part, Veneer) and part.kind == "run_on"
            offsets[part] = size = size + gap * (not runs_on)
            size += part.size if isinstance(part, Veneer) else copy.blocks[part].size
            gap = 0 if isinstance(part, Veneer) else _SPACER
    views = (view for block in blocks for _, view in copy.stretches(block))
    is_code = len(offsets) > len(blocks) or "opcode" in views
    return Group(copy.blocks[blocks[0]].start, size, is_code, offsets)
