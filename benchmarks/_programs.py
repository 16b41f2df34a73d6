"""Large programs made of real compiled code, for the benchmarks."""

import itertools

import numpy as np

from port.rom.image import Program
from port_controls import samples
from port_controls.inputs import compiled

BUILDS = [(name, level) for name in compiled.NAMES for level in compiled.LEVELS]
DISTINCT = [*BUILDS, ("lua", "-O1"), ("lua", "-O3")]  # as much code as there is with no repeat


def joined(builds, size):
    """The builds linked end to end, then game data and noise up to `size`."""
    image, count = bytearray(0x1000), 0
    for name, level in builds:
        image += b"\xff" * (-len(image) % 0x1000)
        program = compiled.link(name, len(image), level)
        image += program.data
        count += len(program.truth.instructions)
    rest = max(size - len(image), 0)
    image += samples.program(samples.DONOR)[0x100000:][: rest // 2]
    image += np.random.default_rng(0).bytes(max(size - len(image), 0))
    return Program.plain(bytes(image)), count


def big_program(instructions):
    """At least so many instructions of Lua and zlib, in 4 MiB for each 300,000."""
    builds, chosen, count = itertools.cycle(BUILDS), [], 0
    while count < instructions:
        name, level = next(builds)
        chosen.append((name, level))
        count += len(compiled.link(name, compiled.LOW, level).truth.instructions)
    return joined(chosen, instructions * 0x400000 // 300_000 & ~1)[0]
