"""The jobs of a port on games of full size, against release 0.1.0, in CPU time and memory.

Each job is a new process on one core, and the releases take turns. Exits 1 on a miss.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from _games import write_workspace
from build import vesper

from port.workspace.cache import FOLDER_VARIABLE

RELEASE = "d1c530f"
MOST_MEGABYTES = 500
MEASURE = "measure --donor donor --host host --fighter Vesper --host-id 0x08"
# Each job's command, whether the cache is emptied first, and how many times as fast it should be.
JOBS = {
    "`measure`, empty cache": (MEASURE, True, 4),
    "`measure` again": (MEASURE, False, 15),
    "`rows` for another id": ("rows host --fighter 0x0a", False, 6),
    "`idsafety` for another id": ("idsafety host --id 0x0c", False, 6),
    "`footprint` of another fighter": ("footprint donor --fighter Basalt", False, 4),
    "`build`, empty cache": ("build vesper", True, 3),
    "`report`, after the build": ("report vesper", False, 8),
    "`build` again": ("build vesper", False, 1),
    "`check` again": ("check vesper", False, 2),
}


def install_release(folder):
    repository, source = Path(__file__).parents[1], folder / "source"
    source.mkdir(parents=True)
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=repository)
    subprocess.run(["tar", "-x"], input=archive, cwd=source, check=True)
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    subprocess.run([folder / "venv/bin/pip", "install", "--quiet", source], check=True)
    return folder / "venv/bin/portkernel"


def run(program, root, command, empty):
    """CPU seconds and peak megabytes, with those of any process that it starts."""
    if empty:
        shutil.rmtree(root / "cache", ignore_errors=True)
    environment = os.environ | {FOLDER_VARIABLE: str(root / "cache")}
    with tempfile.TemporaryFile("w+") as output:
        words = [*program, *command.split()]
        process = subprocess.Popen(words, cwd=root, env=environment, stdout=output, stderr=output)
        _, status, used = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        text = output.read()
    refused = command.startswith("build") and not any(root.glob("out/**/*.zip"))
    if process.returncode not in (0, 1) or refused or "Traceback" in text:
        sys.exit(f"{' '.join(map(str, words))} failed:\n{text}")
    return used.ru_utime + used.ru_stime, used.ru_maxrss >> 10


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", type=Path, help="0.1.0's portkernel; default: install it")
    parser.add_argument("--games", type=Path, help="a workspace that _games.py has written")
    args = parser.parse_args()
    met = []
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as scratch:
        old, new = Path(scratch, "old"), Path(scratch, "new")
        if args.games:
            shutil.copytree(args.games, old)
        else:
            # In another process, since each job would inherit the peak memory of this one.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(write_workspace, old).result()
        shutil.copytree(old, new)
        for root in (old, new):
            (root / "builds").mkdir(exist_ok=True)
            (root / "builds/vesper.toml").write_text(vesper(old=root is old), encoding="utf-8")
        release = args.release or install_release(Path(scratch, "release"))
        for name, (command, empty, target) in JOBS.items():
            before, _ = run([release.absolute()], old, command, empty)
            now, megabytes = run([sys.executable, "-m", "port"], new, command, empty)
            met += [before >= target * now, megabytes <= MOST_MEGABYTES]
            print(
                f"{name}: {before:.1f} s, now {now:.1f} s: {before / now:.1f} times "
                f"(target: {target}); {megabytes} MB (at most {MOST_MEGABYTES})",
                flush=True,
            )
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
