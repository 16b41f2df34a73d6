"""Find direct conflicts: two hacks change the same unit, blank space or variable."""

from collections.abc import Iterator

import attrs
import numpy as np

from port.analysis.results import xrefs
from port.core.address import BUS_MASK, hex_address
from port.core.masks import Mask
from port.core.ranges import Range, merged
from port.core.words import counted
from port.hacks.blank_tails import may_be_data, possible_end
from port.hacks.copies import view_at
from port.hacks.hack import HackDiff, holders
from port.hacks.model import Conflict, Kind
from port.hacks.units import EditUnit
from port.m68k.decode import decode
from port.m68k.text import text

_SHOWN = 8  # bytes of each hack
_KINDS: dict[EditUnit, Kind] = {
    EditUnit.BYTES: "same_bytes",
    EditUnit.VALUE: "same_value",
    EditUnit.POINTER: "same_pointer",
    EditUnit.INSTRUCTION: "same_instruction",
    EditUnit.ROW: "same_row",
}


@attrs.frozen(eq=False)
class Overlap:
    shared: Mask  # both make the same edit
    conflicts: tuple[Conflict, ...]


def overlap(one: HackDiff, other: HackDiff) -> Overlap:
    baseline, frame = one.baseline, one.baseline.frame
    both = one.claimed & other.claimed
    if not both.any():
        return Overlap(both, ())
    units, programs = one.units + other.units, (one.given.program, other.given.program)
    decrypted = baseline.decrypted | frame.widened(one.rom.survey.decrypted)
    differs = frame.differences(*programs, decrypted, frame.widened(one.rom.survey.code))
    differs |= frame.mask([Range(*sorted(program.range.end for program in programs))])
    clashing = units.around(frame, differs & units.around(frame, both)) & both

    # New material is compared as whole blocks, since different routines may start alike.
    blocks = frame.ranges(both & baseline.blank)
    contested = [r for r in blocks if frame.within(clashing, r.start, r.end).any()]
    in_blocks = frame.mask(contested)
    clashing &= ~in_blocks
    conflicts = [_same_space(one, other, run) for run in contested]
    conflicts += (_same_unit(one, other, run) for run in frame.ranges(clashing))

    # The same hook in both hacks is a conflict if it leads to different code.
    shared, refs = both & ~clashing & ~in_blocks, one.references
    leads_apart = frame.each(shared, holders(refs)) & frame.each(in_blocks, refs.target)
    false = units.around(frame, frame.mask(Range(a, a + 1) for a in holders(refs)[leads_apart]))
    for run in frame.ranges(false):
        detail = (
            f"both edit {baseline.what(run.start)} alike, but to lead to different new material"
        )
        conflicts.append(attrs.evolve(_same_unit(one, other, run), detail=detail))
    return Overlap(shared & ~false, tuple(conflicts))


def _same_space(one: HackDiff, other: HackDiff, run: Range) -> Conflict:
    detail = f"both put new material in the same {counted(run.size, 'blank byte')}"
    return one.conflict(other, "same_space", run, detail)


def _same_unit(one: HackDiff, other: HackDiff, run: Range) -> Conflict:
    baseline = one.baseline
    unit = EditUnit(int(baseline.frame.within(baseline.kinds, run.start, run.end).max()))
    shown = "; ".join(f"{diff.letter} has {_shown(diff, run)}" for diff in (one, other))
    detail = f"both edit {baseline.what(run.start)}: {shown}"
    return one.conflict(other, _KINDS[unit], run, detail)


def _shown(diff: HackDiff, run: Range) -> str:
    program, found = diff.given.program, diff.rom.survey
    if not program.holds(run.start, min(run.size, _SHOWN)):
        return "nothing"
    if found.code[run.start - program.base]:
        start = found.starts.item(int(found.starts.searchsorted(run.start, "right")) - 1)
        if instruction := decode(program.opcodes, start, program.base):
            return " ".join(text(instruction).split())
    shown = program.read(run.start, min(run.size, _SHOWN), view_at(diff.baseline, run.start))
    return shown.hex() + "..." * (run.size > _SHOWN)


def split_values(one: HackDiff, other: HackDiff) -> Iterator[Conflict]:
    """Edits to different bytes of a word of unknown format, or of a long that may be a pointer."""
    baseline, frame = one.baseline, one.baseline.frame
    ours, theirs = (
        (diff.changed & ~rival.claimed & baseline.unformatted).view(np.uint16) > 0
        for diff, rival in ((one, other), (other, one))
    )
    words = frame.whole.start + 2 * np.flatnonzero(ours & theirs)
    longs = frame.whole.start + 2 * np.flatnonzero(ours[:-1] & theirs[1:] | theirs[:-1] & ours[1:])
    programs = (baseline.rom.program, one.given.program, other.given.program)

    def may_point(at: int) -> bool:
        view = view_at(baseline, at)
        return all(p.holds(at, 4) and p.number(at, 4, view) <= BUS_MASK for p in programs)

    spans = [Range(at, at + 2) for at in words.tolist()]
    spans += (Range(at, at + 4) for at in longs.tolist() if may_point(at))
    for run in merged(spans):
        shown = "; ".join(f"{diff.letter} has {_shown(diff, run)}" for diff in (one, other))
        detail = f"they edit different bytes of what may be one number or pointer: {shown}"
        yield one.conflict(other, "may_be_one_value", run, detail, certain=False)


def touching_data(one: HackDiff, other: HackDiff) -> Iterator[Conflict]:
    """New data may go on in bytes that equal the padding, such as a terminator of 0xFF."""
    baseline, frame = one.baseline, one.baseline.frame

    for low, high in ((one, other), (other, one)):
        for run in frame.ranges(low.claimed & baseline.blank):
            beyond = frame.within(high.claimed, run.end, possible_end(low, run))
            if not beyond.any() or frame.has(high.claimed, run.end - 1):
                continue
            if frame.has(low.written_fill, run.end - 1):  # its patch says where it ends
                continue
            start = run.end + int(beyond.argmax())
            between = run.end, start + 1
            if frame.within(low.claimed, *between).any():
                continue
            if not frame.within(baseline.blank, *between).all():
                continue
            if may_be_data(low, run.end - 1):
                owner, rival, verb = low, high, "end"
            elif may_be_data(high, start) and start not in high.references.target:
                owner, rival, verb = high, low, "begin"
            else:
                continue
            detail = (
                f"{owner.letter}'s new data may {verb} in bytes that look like padding, such as a "
                f"terminator or blank rows, and {rival.letter}'s new material lies there"
            )
            yield rival.conflict(
                owner, "may_share_space", Range(run.end - 1, start + 1), detail, certain=False
            )


def same_variables(one: HackDiff, other: HackDiff, shared: Mask) -> Iterator[Conflict]:
    """RAM that the base never names, and that both hacks write to."""
    baseline, written = one.baseline, []
    for diff in (one, other):
        refs = diff.new_references
        refs = refs.where(
            (refs.kind == xrefs.Kind.WRITE) & ~baseline.frame.each(shared, refs.source)
        )
        sizes = zip(refs.target.tolist(), np.maximum(refs.size, 1).tolist(), strict=True)
        written.append({at + n for at, size in sizes for n in range(size)})
    common = (at for at in sorted(written[0] & written[1]) if at in baseline.rom.program.ram)
    used = baseline.references
    for run in merged(Range(at, at + 1) for at in common):
        if not (
            (used.target < run.end) & (used.target + np.maximum(used.size, 1) > run.start)
        ).any():
            detail = f"both write to {hex_address(run.start)}, RAM that the base never names"
            yield one.conflict(other, "same_variable", run, detail, certain=False)
