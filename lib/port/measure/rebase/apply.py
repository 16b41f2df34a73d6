"""The bytes that a plan leads to."""

import numpy as np

from port.measure.rebase.model import RebasePlan
from port.measure.rom import Rom


def rewritten(rom: Rom, plan: RebasePlan) -> bytes:
    """The whole program before anything moves, with every `rewrite` applied.

    Each byte is as the 68000 reads it: decrypted where `Survey.decrypted` says so.
    """
    program = rom.program
    views = (np.frombuffer(view, np.uint8) for view in (program.opcodes, program.data))
    image = bytearray(np.where(rom.survey.decrypted, *views).tobytes())
    for site in plan.sites:
        if site.action == "rewrite" and site.new is not None:
            at = site.address - program.base
            image[at : at + len(site.new)] = site.new
    return bytes(image)


def moved_blocks(rom: Rom, plan: RebasePlan) -> tuple[bytes, ...]:
    """Each of `plan.moves`, rewritten and not encrypted. `plan.views` says how to store them."""
    image, base = rewritten(rom, plan), rom.program.base
    return tuple(image[move.range.start - base : move.range.end - base] for move in plan.moves)
