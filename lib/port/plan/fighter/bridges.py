"""Code beside a block, for references whose own form cannot reach their target in the host.

Whether a reference gets one never depends on where its block lands, so sizes are known first.
"""

from collections.abc import Callable, Iterator
from typing import Literal

import attrs

from port.core.ranges import Range
from port.m68k.decode import Instruction, decode, signed
from port.m68k.forms import Flow, Mode
from port.plan.fighter.copy import Copy
from port.plan.fighter.targets import Targets
from port.relocate.rebase import widen
from port.rom.image import Program
from port.study.fighter.model import Link

JUMP_SIZE = 6
_PC_RELATIVE = (Mode.PC_DISP, Mode.PC_INDEX)


@attrs.frozen
class Bridge:
    """A `stub` is a jump. A `detour` is the instruction in a long form, and a jump back."""

    kind: Literal["run_on", "stub", "detour"]
    block: int
    before: bool  # the block; otherwise after it
    target: int  # in the donor
    size: int = JUMP_SIZE
    source: int = 0  # of a detour


def fits_short(address: int) -> bool:
    return -0x8000 <= signed(address, 3) < 0x8000


def plan_bridges(
    copy: Copy, targets: Targets, host: Program, may_move: Callable[[int], bool]
) -> dict[Link, Bridge]:
    """Links that share a stub have equal bridges. `may_move` is asked of places in the host."""
    found: dict[Link, Bridge] = {}
    for link in targets.links:
        twin = None if copy.block_at(link.target) is not None else targets.twins[link.target]
        short = link.form == "short" and (twin is None or not fits_short(twin) or may_move(twin))
        if short or (link.form in ("offset", "falls") and twin is not None):
            found.update((link, bridge) for bridge in _bridge(copy, link, twin, host))
    return found


def instruction_at(copy: Copy, address: int) -> Instruction | None:
    return decode(copy.get(address, 10), address, address)


def detour_code(copy: Copy, link: Link, target: int) -> tuple[bytes, int] | None:
    """The long form, as rewritten so far, and where in it the address lies."""
    instruction = instruction_at(copy, link.source) if link.in_code else None
    if instruction is None or instruction.flow is not Flow.NEXT:
        return None
    modes = [operand.mode for operand in instruction.operands]
    if link.form == "short" and any(mode in _PC_RELATIVE for mode in modes):
        return None
    code, offset = copy.get(link.source, instruction.length), link.operand - link.source
    new = widen.widened(instruction, code, offset, target, 0)
    return None if new is None else (new, offset & ~1)


def _bridge(copy: Copy, link: Link, twin: int | None, host: Program) -> Iterator[Bridge]:
    block = copy.block_at(link.operand)
    assert block is not None  # a link is one that the blocks hold
    span = copy.blocks[block]
    # An offset reached its target, so it reaches the edge that lay between them.
    before = link.target < link.operand
    if link.form == "short":
        before = link.operand - span.start < span.end - link.operand
    if link.form == "falls":
        yield Bridge("run_on", block, False, link.target)
    elif link.use == "go" and (link.form == "offset" or link.in_code):
        yield Bridge("stub", block, before, link.target)
    elif not _is_ciphertext(link, twin, host) and (made := detour_code(copy, link, 0)):
        yield Bridge("detour", block, before, link.target, len(made[0]) + JUMP_SIZE, link.source)


def _is_ciphertext(link: Link, twin: int | None, host: Program) -> bool:
    """A long address would read the stored bytes, where the original read them decrypted."""
    encrypted = Range(0, 0 if host.limit is None else host.limit + 2)
    return link.use == "fetch" and twin is not None and twin in encrypted
