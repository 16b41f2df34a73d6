"""Speed and memory of the survey, beside its peers: `python benchmarks/survey.py [RUNS]`.

In CPU seconds. Start-up (imports, opcode tables, opening the file) is left out on every side.
Exits 1 on a miss.
"""

import ctypes
import pickle
import struct
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import capstone
import libr
from _programs import big_program, joined

from port.analysis.survey.run import run_survey
from port.core.ranges import Range
from port.games.hints import Hints
from port.m68k import decode
from port.rom.image import Program
from port_controls.inputs import compiled

BASE = 0x1000
# A process of its own, so that the peak is the survey's. ru_maxrss would carry over from this one.
PEAK = """
import pickle, re, sys
from port.analysis.survey.run import run_survey
run_survey(*pickle.load(sys.stdin.buffer))
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status", encoding="utf-8").read())[1])
"""


def timed(job, *arguments):
    start = time.process_time()
    job(*arguments)
    return time.process_time() - start


def survey(given):
    decode._shape.cache_clear()  # a user surveys each program once
    return timed(run_survey, *given)


def peak_megabytes(given):
    peak = subprocess.run(
        [sys.executable, "-c", PEAK], input=pickle.dumps(given), capture_output=True, check=True
    )
    return int(peak.stdout) * 1024 / 1e6


def allocated_megabytes(given):
    """The most that the survey itself holds at once."""
    decode._shape.cache_clear()
    tracemalloc.start()
    run_survey(*given)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def links(count):
    return (joined([("lua", "-Os")] * count, count * 0x60000)[0],)


def jump_tables(size, entries=256):
    """Nothing but checked jumps through tables of word offsets, each of which leads to the next."""
    jump = bytes.fromhex("d040 303b0006 4efb0002")
    table = struct.pack(">H", 2 * entries) * entries
    one = struct.pack(">4H", 0x0C40, entries - 1, 0x6200, len(jump + table) + 2) + jump + table
    program = Program.plain(one * (size // len(one)) + bytes.fromhex("4e75"), BASE)
    return program, None, Hints(entries=(BASE,))


def hinted(count):
    """Short routines with data between them, and a hint for each of both."""
    starts = range(BASE, BASE + 16 * count, 16)
    program = Program.plain(bytes.fromhex("70014e75").ljust(16, b"\0") * count, BASE)
    hints = Hints(entries=tuple(starts), data=tuple(Range(at + 4, at + 16) for at in starts))
    return program, None, hints


def capstone_sweep(program):
    decoder = capstone.Cs(capstone.CS_ARCH_M68K, capstone.CS_MODE_M68K_000)
    decoder.detail = decoder.skipdata = True
    return timed(lambda: [i.operands for i in decoder.disasm(program.data, program.base) if i.id])


def radare2_aaa(program):
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "image.bin")
        path.write_bytes(program.data)
        core = libr.r_core.r_core_new()

        def command(text):
            line = ctypes.create_string_buffer(text.encode())
            return ctypes.string_at(libr.r_core.r_core_cmd_str(core, line))

        command(f"e scr.interactive=false; on {path} {program.base:#x} rx")
        command("e asm.arch=m68k; e asm.bits=32; e asm.cpu=68000; e cfg.bigendian=true")
        command(f"s {program.base:#x}")
        seconds = timed(command, "aaa")
        if int(command("aflc")) < 100:
            sys.exit("radare2 did not analyse the program, so its time means nothing")
        libr.r_core.r_core_free(core)
    return seconds


def best(runs, *jobs):
    """The jobs take turns, so that a busy spell slows them alike."""
    return [
        min(times) for times in zip(*([job() for job in jobs] for _ in range(runs)), strict=True)
    ]


def tenfold(runs, name, one, ten):
    # Ten short runs in a row meet as much of the machine's noise as one long run.
    small, large = best(runs, lambda: sum(survey(one) for _ in range(10)) / 10, lambda: survey(ten))
    yield (
        f"ten times {name}: {small:.3f} s to {large:.3f} s, {large / small:.1f} times",
        large <= 12 * small,
    )
    small, large = allocated_megabytes(one), allocated_megabytes(ten)
    yield (
        f"ten times {name}: {small:.0f} MB to {large:.0f} MB, {large / small:.1f} times",
        large <= 12 * small,
    )


def rows(runs):
    link = compiled.link("lua")
    lua = Program.plain(link.data, link.base)
    run_survey(lua)
    ours, sweep, aaa = best(
        runs, lambda: survey((lua,)), lambda: capstone_sweep(lua), lambda: radare2_aaa(lua)
    )
    yield f"Lua: {ours:.2f} s; capstone {sweep:.2f} s, {sweep / ours:.1f} times", sweep >= 5 * ours
    yield f"Lua: {ours:.2f} s; radare2 aaa {aaa:.2f} s, {aaa / ours:.1f} times", aaa > ours

    big = (big_program(300_000),)
    (seconds,) = best(runs, lambda: survey(big))
    yield f"4 MiB, {len(run_survey(*big).starts):,} instructions: {seconds:.2f} s", seconds <= 3
    yield f"4 MiB, peak memory: {(peak := peak_megabytes(big)):.0f} MB", peak <= 500
    tables = jump_tables(4 << 20)
    seconds, peak = survey(tables), peak_megabytes(tables)
    yield f"4 MiB of jump tables: {seconds:.1f} s, peak memory {peak:.0f} MB", peak <= 500

    yield from tenfold(runs, "the code", links(1), links(10))
    yield from tenfold(runs, "the jump tables", jump_tables(100_000), jump_tables(1_000_000))
    yield from tenfold(runs, "10,000 entry and data hints", hinted(10_000), hinted(100_000))


def main(runs):
    missed = False
    for text, met in rows(runs):
        print(f"{'met  ' if met else 'SHORT'} {text}", flush=True)
        missed |= not met
    return missed


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 5))
