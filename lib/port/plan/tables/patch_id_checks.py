"""Patch a mask, bit set or comparison of the id. Each function returns False if it cannot."""

from collections.abc import Collection, Mapping

from port.analysis.extents.id_tables import IDS
from port.m68k import encode
from port.plan.tables.rewrite import Rewriter
from port.study.tables.model import IdCheck


def widen(code: Rewriter, check: IdCheck, ids: Collection[int], step: int) -> bool:
    """Add bits at the top of a mask that keeps an id's low bits, until it keeps all of `ids`."""
    mask = _widened(check, ids, step)
    return mask is not None and _set_constant(code, check, mask)


def can_widen(code: Rewriter, check: IdCheck, ids: Collection[int], step: int) -> bool:
    mask = _widened(check, ids, step)
    return mask is not None and _with_constant(code, check, mask) is not None


def _widened(check: IdCheck, ids: Collection[int], step: int) -> int | None:
    mask, outcomes = check.use.constant or 0, check.use.outcomes
    period = next((id for id in range(step, IDS, step) if outcomes[id] not in (None, id)), 0)
    if not mask or not ids or period.bit_count() != 1:
        return None
    if any(outcomes[id] not in (None, id % period) for id in range(0, IDS, step)):
        return None
    more = max(ids).bit_length() - (period - 1).bit_length()
    return mask | ((1 << more) - 1) << mask.bit_length()


def set_members(code: Rewriter, check: IdCheck, members: Mapping[int, bool]) -> bool:
    use = check.use
    bits = use.constant or 0
    for id, member in members.items():
        if (bit := use.outcomes[id]) is not None:
            if bit >= use.width and member != check.use.has(id):
                return False
            bits = bits & ~(1 << bit) | (member and bit < use.width) << bit
    return bits == use.constant or (
        use.instruction[:4] == "btst" and _set_constant(code, check, bits)
    )


def can_treat_as(code: Rewriter, check: IdCheck, step: int) -> bool:
    """Is it the id itself that is compared, and with a constant in the instruction?"""
    use, constant = check.use, check.use.constant
    if constant is None or encode.comparing(*code.at(check.spot.address), 0) is None:
        return False
    alive = [id for id in range(0, IDS // 2, step) if use.outcomes[id] is not None]
    tests = (constant.__eq__, constant.__lt__, constant.__le__)
    return any(len({test(id) == use.outcomes[id] for id in alive}) == 1 for test in tests)


def treat_as(code: Rewriter, check: IdCheck, taken_for: Mapping[int, int], step: int) -> bool:
    """For each of these ids, the comparison leaves the flags that it would for the other."""
    if not taken_for:
        return True
    if not can_treat_as(code, check, step):
        return False
    instruction, original = code.at(check.spot.address)
    before = b""
    for id, other in taken_for.items():
        flags = encode.flags_of_comparing(other, check.use.constant or 0, instruction.size)
        flags += encode.branch(2 + len(before) + len(original))
        test = encode.comparing(instruction, original, id) or b""
        before = test + encode.skip_unless_equal(len(flags)) + flags + before
    code.change(check.spot).guard = before
    return True


def _with_constant(code: Rewriter, check: IdCheck, value: int) -> bytes | None:
    return encode.with_constant(*code.at(check.holder.address), value) if check.holder else None


def _set_constant(code: Rewriter, check: IdCheck, value: int) -> bool:
    new = _with_constant(code, check, value)
    if check.holder and new:
        code.change(check.holder).code = new
    return bool(new)
