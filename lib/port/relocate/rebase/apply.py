"""Apply a rebase plan's rewrites, and give the moved blocks as bytes."""

from collections.abc import Iterator

import numpy as np

from port.analysis.rom import Rom
from port.core.ranges import Range
from port.relocate.rebase.model import RebasePlan, Stretch


def rewritten(rom: Rom, plan: RebasePlan) -> bytes:
    """The whole program before anything moves, with every `rewrite` applied.

    Each byte is as the 68000 reads it: by `plan.views` in the blocks, elsewhere by the survey.
    """
    program, decrypted = rom.program, rom.survey.decrypted.copy()
    for stretch, old in moved_stretches(plan):
        decrypted[old.start - program.base : old.end - program.base] = stretch.view == "opcode"
    views = (np.frombuffer(view, np.uint8) for view in (program.opcodes, program.data))
    image = bytearray(np.where(decrypted, *views).tobytes())
    for site in (site for site in plan.sites if site.action == "rewrite"):
        image[site.address - program.base : site.range.end - program.base] = site.new or b""
    return bytes(image)


def moved_blocks(rom: Rom, plan: RebasePlan) -> tuple[bytes, ...]:
    """Each of `plan.moves` with its tail, rewritten and not encrypted. See `plan.views`."""
    image, base = rewritten(rom, plan), rom.program.base
    tails = {addition.tail_of: addition.new for addition in plan.additions}
    return tuple(
        image[move.range.start - base : move.range.end - base] + tails.get(move.range.start, b"")
        for move in plan.moves
    )


def moved_stretches(plan: RebasePlan) -> Iterator[tuple[Stretch, Range]]:
    """Each stretch of the blocks themselves, and where it was."""
    for move in plan.moves:
        for stretch in plan.views:
            if stretch.start in move.destination:
                yield stretch, Range(stretch.start - move.shift, stretch.end - move.shift)
