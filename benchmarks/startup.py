"""How long `--help` and Tab take: `python benchmarks/startup.py [RUNS]`.

Each time is the least of RUNS new processes. Exits 1 if any `--help` takes more than 0.3 s of CPU.
"""

import argparse
import os
import resource
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

from port.cli.main import build_parser

TARGET = 0.3
PROGRAM = str(Path(sysconfig.get_path("scripts"), "portkernel"))


def commands(parser):
    yield parser.prog.split()[1:]
    groups = [a.choices for a in parser._actions if isinstance(a, argparse._SubParsersAction)]
    for group in (*groups, parser.actions):
        for child in group.values():
            yield from commands(child)


def cpu():
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def timed(command, runs, **settings):
    """Seconds of CPU, and on the clock."""
    times = []
    for _ in range(runs):
        began = cpu(), time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **settings)
        times.append((cpu() - began[0], time.perf_counter() - began[1]))
    return tuple(map(min, zip(*times, strict=True)))


def tab(runs):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "port.toml").write_text("format = 1\n[ports.first]\n", encoding="utf-8")
        line, answer = "portkernel status ", Path(folder, "answer")
        asking = {
            "_ARGCOMPLETE": "1",
            "_ARGCOMPLETE_STDOUT_FILENAME": str(answer),
            "COMP_LINE": line,
            "COMP_POINT": str(len(line)),
        }
        times = timed([PROGRAM], runs, cwd=folder, env=os.environ | asking)
        assert answer.read_text(encoding="utf-8").strip() == "first"
        return times


def main():
    runs = int(sys.argv[1]) if sys.argv[1:] else 3
    helps = {
        " ".join(words): timed([PROGRAM, *words, "--help"], runs)
        for words in commands(build_parser())
    }
    slowest = max(helps, key=helps.get)
    rows = {
        "Python alone": timed([sys.executable, "-c", ""], runs),
        "--help": helps[""],
        f"slowest of {len(helps)}: {slowest} --help": helps[slowest],
        "Tab, for a port's id": tab(runs),
    }
    for name, (used, waited) in rows.items():
        print(f"{name:48} {used:.3f} s of CPU  {waited:.3f} s on the clock")
    return int(helps[slowest][0] > TARGET)


if __name__ == "__main__":
    sys.exit(main())
