"""Time every operation through the command line, Python and MCP. docs/benchmarks.md has the method.

Times are seconds of CPU. Exits 1 on a miss. Linux only.
"""

import argparse
import functools
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import _workspaces
import attrs
from _jobs import NOTE, jobs
from _mcp import megabytes, serving, validated_kernel

import port
from port.workspace.cache import FOLDER_VARIABLE

HELP, HANDSHAKE, CACHED, REPEATED_CALL, MEGABYTES = 0.3, 1.0, 1.0, 0.02, 500
GROWTH = 1.2  # ten times the input may take twelve times as long
# They read or write every file of a set, or draw, so no cache makes them quick.
UNCACHED = ("build", "report", "package", "patch", "merge", "picture", "dump")
COLUMNS = ("command", "again", "MB", "Python", "again", "MCP", "again")


# A new process starts with its parent's peak memory, so a small one stands in between.
_LAUNCHER = """
import os, sys
command, to_stderr = sys.argv[1:], [(os.POSIX_SPAWN_DUP2, 2, 1)]
child = os.posix_spawn(command[0], command, os.environ, file_actions=to_stderr)
_, status, used = os.wait4(child, 0)
print(os.waitstatus_to_exitcode(status), used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6)
"""


def run_command(kernel, root, words, **variables):
    """CPU seconds and peak megabytes, with those of any process that it starts."""
    command = [sys.executable, "-S", "-c", _LAUNCHER, *kernel.command(*words.split())]
    settings = {"cwd": root, "env": kernel.env | variables, "capture_output": True, "text": True}
    done = subprocess.run(command, check=True, **settings)
    status, seconds, peak = map(float, done.stdout.split())
    # Status 1 is a verdict, but a refused build has skipped its work.
    if status not in (0, int(not words.startswith("build"))) or "Traceback" in done.stderr:
        sys.exit(f"portkernel {words} failed:\n{done.stderr}")
    return seconds, peak


def twice(clock, work):
    times = [clock()]
    for _ in range(2):
        work()
        times.append(clock())
    return times[1] - times[0], times[2] - times[1]


def through_commands(kernel, root, chosen):
    """The first run fills the cache, and the second finds it full."""
    for job in (job for job in chosen if job.command):
        (first, peak), (again, _) = (run_command(kernel, root, job.command) for _ in range(2))
        print(f"{job.name}: {first:.2f} s, {again:.2f} s, {peak:.0f} MB", file=sys.stderr)
        yield job.name, (first, again, peak)


def through_python(kernel, root, games, chosen):
    command = [sys.executable, __file__, "--worker", root, games, *(job.name for job in chosen)]
    return json.loads(subprocess.check_output(command, env=kernel.env))


def python_worker(root, games, *names):
    """As in a notebook: one process, which keeps each set loaded."""
    opened = port.open_workspace(root)
    load = functools.cache(functools.partial(opened.rom, cache=port.Cache()))
    workspace, times = attrs.evolve(opened, loader=load), {}
    for job in jobs(_workspaces.games_of(games), root):
        if job.python and job.name in names:
            times[job.name] = twice(time.process_time, functools.partial(job.python, workspace))
    print(json.dumps([times, megabytes("self", "VmHWM")]))


def through_mcp(kernel, root, chosen):
    with serving(kernel, root) as client:
        times = {"initialize": (client.cpu_seconds(), None)}
        times["tools/list"] = twice(client.cpu_seconds, lambda: client.ask("tools/list"))
        for job in (job for job in chosen if job.tool):
            call = functools.partial(client.call, job.tool[0], **job.tool[1])
            times[job.name] = twice(client.cpu_seconds, call)
        return times, megabytes(client.process.pid, "VmHWM")


def starting(kernel, root):
    tab = {"_ARGCOMPLETE": "1", "COMP_LINE": "portkernel status ", "COMP_POINT": "18"}
    tab["_ARGCOMPLETE_STDOUT_FILENAME"] = os.devnull
    for name, words, variables in (("--help", "--help", {}), ("Tab", "", tab)):
        runs = [run_command(kernel, root, words, **variables) for _ in range(3)]
        yield name, (runs[0][0], *min(runs))


def measure(kernel, root, games, only):
    """A row of COLUMNS for each job, and how many instructions the host has."""
    (root / NOTE).write_text("# Notes\n\nThe build is nearly done.\n", encoding="utf-8")
    ids = _workspaces.games_of(games)
    chosen = [job for job in jobs(ids, root) if not only or job.name in only]
    rows = defaultdict(lambda: [None] * len(COLUMNS))
    for name, figures in (*starting(kernel, root), *through_commands(kernel, root, chosen)):
        rows[name][:3] = figures
    peaks = []
    for at, (times, peak) in (
        (3, through_python(kernel, root, games, chosen)),
        (5, through_mcp(kernel, root, chosen)),
    ):
        peaks.append(peak)
        for name, figures in times.items():
            rows[name][at : at + 2] = figures
    host = port.open_workspace(root).rom(ids.host, cache=port.Cache())
    return rows, len(host.survey.starts), peaks


def show(title, rows):
    print(f"\n{title}\n\n| Job | {' | '.join(COLUMNS)} |\n|---|{'--:|' * len(COLUMNS)}")
    for name, row in rows.items():
        forms = (".2f", ".2f", ".0f", ".2f", ".2f", ".2f", ".3f")
        cells = ("" if x is None else format(x, form) for x, form in zip(row, forms, strict=True))
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


def misses(rows):
    for name, (_, again, peak, _, _, first_call, call) in rows.items():
        cached = None if name.startswith(UNCACHED) else again
        for what, figure, most in (
            ("again", cached, HELP if name in ("--help", "Tab") else CACHED),
            ("in MB", peak, MEGABYTES),
            ("through MCP", first_call if name == "initialize" else None, HANDSHAKE),
            ("again through MCP", call, REPEATED_CALL),
        ):
            if figure is not None and figure > most:
                yield f"`{name}` {what}: {figure:.3g}, over {most}"


def steep(small, full):
    """Jobs whose first time or memory grows faster than the code does."""
    (small_rows, few), (full_rows, many) = small, full
    for name, row in full_rows.items():
        for what, at in (("time", 0), ("memory", 2)):
            if row[at] and (ratio := row[at] / small_rows[name][at]) > GROWTH * many / few:
                yield f"`{name}`: {ratio:.1f} times the {what} for {many / few:.1f} times the code"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", nargs="+", choices=_workspaces.NAMES, default=_workspaces.NAMES)
    parser.add_argument("--seed", type=int, help="of the second engine; default: a fresh one")
    parser.add_argument("--only", nargs="+", metavar="JOB", help="time just these jobs")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the workspaces, for reuse")
    args = parser.parse_args()
    seed = random.randrange(1000, 1_000_000) if args.seed is None else args.seed
    missed, measured = [], {}
    with tempfile.TemporaryDirectory(prefix="portkernel-bench-") as scratch:
        home = Path(scratch).resolve()
        kernel = validated_kernel(home / "kernel")
        for games in args.games:
            title = f"{games}-{seed}" if games.startswith("second") else games
            if not (kept := (args.keep or home / "kept").resolve() / title).exists():
                _workspaces.write(games, seed, home / "new")
                shutil.move(home / "new", kept)
            os.environ[FOLDER_VARIABLE] = str(home / f"cache-{games}")
            root = shutil.copytree(kept, home / games)
            rows, instructions, (python, server) = measure(kernel, root, games, args.only)
            peaks = f"peak memory: Python {python:.0f} MB, server {server:.0f} MB"
            show(f"{title}, {instructions:,} instructions; {peaks}", rows)
            measured[games] = rows, instructions
            missed += (f"{title}: {miss}" for miss in misses(rows))
            if small := games.endswith("-full") and measured.get(games.removesuffix("-full")):
                missed += (f"{title}: {miss}" for miss in steep(small, measured[games]))
    print("", *(f"missed: {miss}" for miss in missed), sep="\n")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(python_worker(*sys.argv[2:]) if sys.argv[1:2] == ["--worker"] else main())
