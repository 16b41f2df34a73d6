"""Find what a hack moved, by the references that it redirected and by content."""

import re
from collections.abc import Iterator
from typing import NamedTuple, get_args

import numpy as np

from port.analysis.results.xrefs import WIDTHS, Kind
from port.core.masks import Mask
from port.hacks.base import Baseline
from port.m68k.decode import decode
from port.m68k.forms import Flow
from port.relocate.relocation import Relocation
from port.rom.image import Program, View

_PROBE = 32  # bytes that are looked for
_FEWEST_VALUES = 5  # different bytes among them; fewer would be found anywhere
_ROUTINE_PROBE = 8  # the shortest routine that can be told from others


class Redirect(NamedTuple):
    old: int
    new: int
    by_reader: bool  # an instruction reads data there, or takes its address


def redirects(baseline: Baseline, hack: Program, changed: Mask) -> Iterator[Redirect]:
    """The base's references that now lead elsewhere, in instructions that are otherwise kept."""
    frame, base, refs = baseline.frame, baseline.rom.program, baseline.survey.references
    widths = WIDTHS[refs.form]
    hit = np.any([frame.each(changed, refs.operand + n) & (n < widths) for n in range(4)], axis=0)
    for ref in refs.where(hit):
        in_code, opcode_end = (
            frame.has(baseline.code, ref.operand),
            min(ref.operand, ref.source + 2),
        )
        if not hack.holds(ref.operand, ref.width):
            continue
        if in_code and frame.within(changed, ref.source, opcode_end).any():
            continue
        field = hack.read(ref.operand, ref.width, ref.stored_in)
        new = Relocation.of(baseline.survey, ref).decode(field)
        if new != ref.target and hack.holds(new) and base.holds(ref.target):
            yield Redirect(ref.target, new, in_code and ref.kind > Kind.BRANCH)


def copied_length(baseline: Baseline, hack: Program, old: int, new: int, most: int) -> int:
    """How much of what starts at `old` stands at `new`, allowing for edits. 0 if it is no copy."""
    base = baseline.rom.program
    size = min(most, base.range.end - old, hack.range.end - new)
    if size <= 0:
        return 0
    was = np.frombuffer(base.read(old, size, view_at(baseline, old)), np.uint8)
    # The copy may be stored for the other view, as when a pc-relative table goes out of reach.
    equal = max(
        (was == np.frombuffer(hack.read(new, size, view), np.uint8) for view in get_args(View)),
        key=np.count_nonzero,
    )
    # Zeros agree by chance, so they count for neither.
    score = np.cumsum(np.where(equal, was != 0, -1))
    return int(size - score[::-1].argmax()) if score.max() >= min(4, (size + 1) // 2) else 0


def find_copy(baseline: Baseline, hack: Program, changed: Mask, old: int) -> int | None:
    """Where the hack put the bytes that start at `old`, apart from the addresses in them."""
    frame, base, refs = baseline.frame, baseline.rom.program, baseline.survey.references
    end = _probe_end(baseline, old)
    view = view_at(baseline, old)
    cells: list[int | None] = list(base.read(old, end - old, view))
    inside = refs.where((refs.operand >= old) & (refs.operand < end))
    for operand, width in zip(inside.operand.tolist(), WIDTHS[inside.form].tolist(), strict=True):
        for index in range(operand - old, min(operand + width, end) - old):
            cells[index] = None
    if len(set(cells)) < _FEWEST_VALUES or len(cells) < _ROUTINE_PROBE:
        return None
    parts = (b"." if cell is None else re.escape(bytes([cell])) for cell in cells)
    pattern = re.compile(b"".join(parts), re.DOTALL)
    for match in pattern.finditer(hack.view(view)):
        at = hack.base + match.start()
        was_there = pattern.match(base.view(view), match.start())
        written = np.count_nonzero(frame.within(changed, at, at + len(cells)))
        if not was_there and 2 * written > len(cells):
            return at
    return None


def _probe_end(baseline: Baseline, start: int) -> int:
    """Short of the next routine, which need not have moved along."""
    base, at = baseline.rom.program, start
    end = min(start + _PROBE, base.range.end)
    while at < end and baseline.frame.has(baseline.code, at):
        if (instruction := decode(base.opcodes, at, base.base)) is None:
            break
        at += instruction.length
        if instruction.flow > Flow.TRAP and at - start >= _ROUTINE_PROBE:
            return at
    return min([end, *(span.end for span in baseline.tables if start in span)])


def view_at(baseline: Baseline, address: int) -> View:
    return "opcode" if baseline.frame.has(baseline.decrypted, address) else "data"
