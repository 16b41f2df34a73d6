"""Running one target under atheris, in its own process. A fault is kept, and the run goes on."""

import mmap
import os
import re
import resource
import signal
import struct
import time
import traceback
from pathlib import Path
from random import Random
from types import FrameType
from typing import NoReturn

import atheris

from fuzz.target import Target
from port.core.errors import PortError

HANG_SECONDS = 10  # of CPU time, for one input, with the coverage counters on
IDLE_SECONDS = 90  # of the clock, for a hang that waits
MEMORY_MIB = 1024
LONGEST = 1 << 16
# Under atheris a process grows with every input, so it is replaced once it has grown by this.
_SLACK_MIB = 512
_WORN = 3  # its exit status then
_COUNT = struct.Struct("Q")


def fuzz(name: str, target: Target, seconds: float, folder: Path) -> int:
    """Returns the number of executions. Each kind of fault leaves its input in `faults/`."""
    corpus, faults = folder / "corpus" / name, folder / "faults" / name
    for each in (corpus, faults, folder / "logs"):
        each.mkdir(parents=True, exist_ok=True)
    for old in faults.iterdir():  # tried again, so a fault stays until it is fixed
        old.unlink() if old.suffix == ".txt" else old.replace(corpus / old.name)
    for number, seed in enumerate(target.seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    count, end = mmap.mmap(-1, _COUNT.size), time.monotonic() + seconds
    while (left := round(end - time.monotonic())) > 0:  # a hang ends the process
        if (child := os.fork()) == 0:
            log = os.open(folder / "logs" / name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
            os.dup2(log, 1), os.dup2(log, 2)
            try:
                _child(target, left, corpus, faults, count)
            finally:
                traceback.print_exc()
                os._exit(1)
        if not (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])):
            break
        if not (found := [path.read_bytes() for path in faults.iterdir()]) and status != _WORN:
            raise SystemExit(f"The fuzzer failed: see {folder / 'logs' / name}")
        for path in corpus.iterdir():  # or the next process would stop at the same input
            if path.read_bytes() in found:
                path.unlink()
    return int(_COUNT.unpack(count)[0])


def _peak_mib() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10


def _child(target: Target, seconds: int, corpus: Path, faults: Path, count: mmap.mmap) -> None:
    current, at_start = b"", _peak_mib()

    def keep(kind: str, stack: traceback.StackSummary, text: str) -> None:
        ours = [frame for frame in stack if f"{os.sep}port{os.sep}" in frame.filename] or stack
        where = f"{Path(ours[-1].filename).stem}-{ours[-1].name}-{ours[-1].lineno}"
        path = faults / re.sub(r"[^\w-]", "", f"{kind}-{where}")
        if not path.exists() or len(current) < path.stat().st_size:
            path.write_bytes(current)
            path.with_suffix(".txt").write_text(text, errors="backslashreplace", encoding="utf-8")

    def hung(_: int, frame: FrameType | None) -> NoReturn:
        stack = traceback.extract_stack(frame)
        keep("Hang", stack, "".join(stack.format()))
        os._exit(1)

    def one(data: bytes) -> None:
        nonlocal current
        current, before = data, _peak_mib()
        _COUNT.pack_into(count, 0, _COUNT.unpack(count)[0] + 1)
        signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS)
        try:
            target.run(data)
        except PortError:
            pass
        except Exception as error:
            stack = traceback.extract_tb(error.__traceback__)
            keep(type(error).__name__, stack, traceback.format_exc())
        signal.setitimer(signal.ITIMER_PROF, 0)
        if (grown := _peak_mib() - before) > MEMORY_MIB:
            keep("Memory", traceback.extract_stack(), f"It took {grown} MiB more.")
        if _peak_mib() > at_start + _SLACK_MIB:
            os._exit(_WORN)

    def blind(data: bytes) -> bytes:
        return bytes(atheris.Mutate(data, len(data) + 256))

    def mutate(data: bytes, most: int, seed: int) -> bytes:
        return target.mutate(data, Random(seed), blind)[:most]

    signal.signal(signal.SIGPROF, hung)
    resource.setrlimit(resource.RLIMIT_DATA, (2 * MEMORY_MIB << 20,) * 2)
    options = {
        "max_total_time": seconds,
        "max_len": LONGEST,
        "timeout": IDLE_SECONDS,
        "report_slow_units": IDLE_SECONDS,
        "rss_limit_mb": 0,
        "artifact_prefix": f"{faults}{os.sep}",
    }
    arguments = ["fuzz", str(corpus), *(f"-{key}={value}" for key, value in options.items())]
    atheris.Setup(arguments, one, custom_mutator=mutate)
    atheris.Fuzz()
