"""Speed and memory of the survey, beside its peers: `python benchmarks/survey.py [RUNS]`.

Start-up (imports, opcode tables, opening the file) is left out on every side. Exits 1 on a miss.
"""

import ctypes
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import capstone
import libr
from _programs import big_program, joined

from port.measure.survey.run import run_survey
from port.rom.image import Program
from port_controls.inputs import compiled

# A process of its own, so that the peak is the survey's. ru_maxrss would carry over from this one.
PEAK = """
import pickle, re, sys
from port.measure.survey.run import run_survey
run_survey(pickle.load(sys.stdin.buffer))
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status", encoding="utf-8").read())[1])
"""


def timed(job, *arguments):
    start = time.perf_counter()
    job(*arguments)
    return time.perf_counter() - start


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


def main(runs):
    link = compiled.link("lua")
    lua = Program.plain(link.data, link.base)
    run_survey(lua)
    ours, sweep, aaa = best(
        runs, lambda: timed(run_survey, lua), lambda: capstone_sweep(lua), lambda: radare2_aaa(lua)
    )
    big = big_program(300_000)
    (large,) = best(runs, lambda: timed(run_survey, big))
    peak = subprocess.run(
        [sys.executable, "-c", PEAK], input=pickle.dumps(big), capture_output=True, check=True
    )
    megabytes = int(peak.stdout) * 1024 / 1e6
    one, ten = (joined([("lua", "-Os")] * n, n * 0x60000)[0] for n in (1, 10))
    # Ten short runs in a row meet as much of the machine's noise as one long run.
    small, tenfold = best(
        runs,
        lambda: sum(timed(run_survey, one) for _ in range(10)) / 10,
        lambda: timed(run_survey, ten),
    )
    count = len(run_survey(big).starts)
    rows = [
        (f"Lua: {ours:.2f} s; capstone {sweep:.2f} s, {sweep / ours:.1f} times", sweep >= 2 * ours),
        (f"Lua: {ours:.2f} s; radare2 aaa {aaa:.2f} s, {aaa / ours:.1f} times", aaa > ours),
        (f"4 MiB, {count:,} instructions: {large:.2f} s", large <= 3),
        (f"4 MiB, peak memory: {megabytes:.0f} MB", megabytes <= 500),
        (
            f"ten times the code: {small:.2f} s to {tenfold:.2f} s, {tenfold / small:.1f} times",
            tenfold <= 12 * small,
        ),
    ]
    for text, met in rows:
        print(f"{'met  ' if met else 'SHORT'} {text}")
    return not all(met for _, met in rows)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 5))
