"""Veneers: code beside a moved block, for references whose own form cannot reach their target.

Whether a reference gets one never depends on where its block lands, so sizes are known first.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal

import attrs

from port.m68k.decode import decode
from port.m68k.encode import JUMP_SIZE
from port.relocate import trampoline
from port.relocate.blocks import BlockCopy
from port.relocate.relocation import Relocation
from port.rom.image import View

_LONGEST = 10  # bytes of an instruction


@attrs.frozen
class HostPlaces:
    """What the blocks may name in the host."""

    twins: Mapping[int, int]  # by their address in the donor
    view_of: Callable[[int], View | None]  # "data" where nothing is encrypted; None if unknown
    may_move: Callable[[int], bool]  # may the build move what is there?
    is_table: Callable[[int], bool]  # is data known to start there?


@attrs.frozen
class Veneer:
    """A `stub` is a jump, and so is a `run_on`, which the block's last instruction runs into.

    A `detour` is an instruction in a form that reaches, and a jump back.
    """

    kind: Literal["run_on", "stub", "detour"]
    block: int
    before: bool  # the block; otherwise after it
    target: int  # in the donor
    size: int = JUMP_SIZE
    served: tuple[Relocation, ...] = ()  # by a detour: the operands of its instruction
    keep_view: bool = False


def plan_veneers(
    copy: BlockCopy, relocations: Iterable[Relocation], host: HostPlaces
) -> dict[Relocation, Veneer]:
    """Relocations that share a veneer have equal ones."""
    found: dict[Relocation, Veneer | None] = {}
    operands: dict[int, list[Relocation]] = defaultdict(list)
    for each in relocations:
        twin = None if copy.block_at(each.target) is not None else host.twins[each.target]
        if each.form == "short":
            is_far = twin is None or each.encode(twin) is None or host.may_move(twin)
        else:
            is_far = each.form in ("offset", "falls") and twin is not None
        if not is_far:
            continue
        block, before = _side(copy, each)
        if each.form == "falls":
            found[each] = Veneer("run_on", block, False, each.target)
        elif each.takes_stub:
            found[each] = Veneer("stub", block, before, each.target)
        elif each.in_code:
            found[each] = None
            operands[each.source].append(each)
    for served in operands.values():
        found |= dict.fromkeys(served, _detour(copy, served, host))
    return {each: veneer for each, veneer in found.items() if veneer}


def detour_code(
    copy: BlockCopy, targets: Mapping[Relocation, int], at: int, *, keep_view: bool
) -> bytes | None:
    """For the instruction that holds these operands, as rewritten so far for the address `at`."""
    source = next(iter(targets)).source
    code = copy.get(source, _LONGEST)
    if (instruction := decode(code, at, at)) is None:
        return None
    code, by_slot = code[: instruction.length], {}
    for each, target in targets.items():
        if (slot := trampoline.slot_at(instruction, each.operand - source)) is None:
            return None
        by_slot[slot] = target
    return trampoline.detour(instruction, code, targets=by_slot, keep_view=keep_view)


def _side(copy: BlockCopy, relocation: Relocation) -> tuple[int, bool]:
    """Its block, and whether its veneer goes before that."""
    block, at = copy.block_at(relocation.operand), relocation.operand
    assert block is not None  # only what the blocks hold is relocated
    if relocation.form == "short":
        return block, at - copy.blocks[block].start < copy.blocks[block].end - at
    # An offset reached its target, so it reaches the edge that lay between them.
    return block, relocation.target < at


def _detour(copy: BlockCopy, served: Sequence[Relocation], host: HostPlaces) -> Veneer | None:
    first = served[0]
    view: View | None = "opcode"  # as the blocks' own data is stored, if they read it pc-relatively
    for each in (each for each in served if each.form == "offset"):
        twin = host.twins[each.target]
        # An index may start above 0, so a base that lies outside may serve a table of the blocks.
        if each.width == 1 and not host.is_table(twin):
            return None
        if each.use == "fetch":
            view = host.view_of(twin)
    keep_view = view == "opcode"
    code = detour_code(copy, dict.fromkeys(served, 0), first.source, keep_view=keep_view)
    if code is None or view is None:
        return None
    return Veneer("detour", *_side(copy, first), first.target, len(code), tuple(served), keep_view)
