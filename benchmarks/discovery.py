"""Speed of id-table discovery, after the survey: `python benchmarks/discovery.py`.

The programs are builds of Lua and zlib. The byte at +4 stands in for the id. Exits 1 if the time
for each read of it grows by more than half from the small program to the large one.
"""

import sys
import time

from _programs import big_program

from port.analysis.rom import Rom
from port.fighters.discovery.run import discover, with_field
from port.rom.image import Image

GROWTH = 1.5


def main():
    each = []
    for instructions in (150_000, 300_000):
        rom = Rom(Image("program", "raw", big_program(instructions), ""))
        surveyed = len(rom.survey.starts)
        start = time.process_time()
        found = discover(with_field(rom, 4, 1, 1))
        seconds = time.process_time() - start
        each.append(seconds / found.reads)
        print(f"{surveyed:,} instructions, {found.reads:,} reads: {seconds:.1f} s")
    return each[1] > GROWTH * each[0]


if __name__ == "__main__":
    sys.exit(main())
