"""Speed and memory of the engine match, both surveys included: `python benchmarks/match.py [RUNS]`.

The donor is several builds of Lua and zlib. The host has them in reverse order and at other
addresses, and each Lua is the edited one: fields inserted, functions removed, link order shuffled.
Exits 1 on a miss.
"""

import pickle
import re
import subprocess
import sys
import time
from pathlib import Path

from _programs import DISTINCT, joined

from port.analysis.match.report import match_report
from port.analysis.match.run import match_engines
from port.analysis.rom import Rom
from port.rom.image import Image, Program
from port_controls.inputs import compiled
from port_controls.inputs.lua_sibling import sibling

# With every build there twice, nearly every routine has an equal rival.
CASES = {"full": DISTINCT, "doubled": DISTINCT * 2}
SECONDS, MEGABYTES, GROWTH = 15, 1000, 1.5  # growth is of the time for each instruction


def siblings(chosen):
    """Each in 4 MiB for every 300,000 instructions."""
    count = sum(len(compiled.link(n, compiled.LOW, o).truth.instructions) for n, o in chosen)
    donor, _ = joined(chosen, count * 0x400000 // 300_000 & ~1)
    image = bytearray(0x1000)
    for name, level in reversed(chosen):
        image += b"\xff" * (-len(image) % 0x1000)
        base = len(image)
        edited = sibling(base, level).program if name == "lua" else compiled.link(name, base, level)
        image += edited.data
    filler = joined([], max(len(donor.data) - len(image), 0))[0].data
    return donor, Program.plain(bytes(image) + filler)


def measure():
    """In a process of its own, so that the peak is the match's."""
    roms = [Rom(Image("program", "raw", p, "")) for p in pickle.load(sys.stdin.buffer)]
    start = time.process_time()
    counts = [len(rom.survey.starts) for rom in roms]
    surveyed = time.process_time()
    report = match_report(match_engines(*roms)).result
    functions = report.functions[:]
    end = time.process_time()
    status = Path("/proc/self/status").read_text(encoding="utf-8")
    peak = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6
    settled = sum(twin.settled is not None for twin in functions)
    share = settled / (len(functions) + len(report.unmatched))
    figures = (end - start, end - surveyed, peak, counts, share, len(report.differences))
    pickle.dump(figures, sys.stdout.buffer)


def main(runs):
    rates, met = [], []
    for case, chosen in CASES.items():
        job = {"input": pickle.dumps(siblings(chosen)), "stdout": subprocess.PIPE}
        command = [sys.executable, __file__, "measure"]
        seconds, alone, peak, counts, share, differences = min(
            pickle.loads(subprocess.run(command, check=True, **job).stdout) for _ in range(runs)
        )
        print(
            f"{counts[0]:,} and {counts[1]:,} instructions: {seconds:.1f} s of CPU, {alone:.1f} s "
            f"after the surveys, {peak:.0f} MB; {share:.0%} of routines settled, "
            f"{differences:,} differences"
        )
        rates.append(seconds / sum(counts))
        if case == "full":
            met += [min(counts) >= 300_000, seconds <= SECONDS, peak <= MEGABYTES]
    print(f"time for each instruction, doubled against full: {rates[-1] / rates[0]:.2f}")
    return not all([*met, rates[-1] <= GROWTH * rates[0]])


if __name__ == "__main__":
    if sys.argv[1:] == ["measure"]:
        measure()
    else:
        sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 3))
