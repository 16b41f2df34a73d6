"""The bar, on a real pseudo-terminal. Each test waits for what it sees, never for a time."""

import contextlib
import json
import os
import select
import signal
import subprocess
import sys
import time

import pytest

pty = pytest.importorskip("pty")

# The survey stops at a checkpoint until stdin closes. It waits in short turns: Python would not
# notice a signal that came just before one endless read.
SLOW = """
import select, signal, sys, threading
from port.cli import main, progress
from port.core.progress import stage
from port.analysis.survey import run

def held(*given, survey=run.run_survey):
    stage("tracing \\x1b[2J", 1, 4)
    if sys.argv[1] == "wait":
        while not select.select([sys.stdin], [], [], 0.05)[0]:
            pass
    else:
        print("threads:", threading.active_count())
    return survey(*given)

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits SIG_IGN
signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])  # and the mask is inherited too
run.run_survey, progress.DELAY = held, float(sys.argv[2])
sys.exit(main.main([*"survey code --board raw --base 0 --entry 0".split(), *sys.argv[3:]]))
"""
BAR = b"[======                  ]"


@pytest.fixture
def start(tmp_path):
    (tmp_path / "code").write_bytes(bytes.fromhex("4e75"))
    with contextlib.ExitStack() as stack:

        def started(*words, piped=None):
            ours, theirs = pty.openpty()
            stack.callback(os.close, ours)
            streams = {n: subprocess.PIPE if n == piped else theirs for n in ("stdout", "stderr")}
            child = subprocess.Popen(
                [sys.executable, "-c", SLOW, *words, "--no-cache"],
                cwd=tmp_path,
                env={**os.environ, "TERM": "xterm", "NO_COLOR": "1"},
                stdin=subprocess.PIPE,
                **streams,
            )
            os.close(theirs)
            stack.enter_context(child)
            stack.callback(child.kill)
            return child, ours

        yield started


def read(terminal, until=None):
    seen, deadline = b"", time.monotonic() + 120  # for all of it, since a bar never stops drawing
    with contextlib.suppress(OSError):  # how Linux says that the other end has closed
        while not (until and until in seen):
            left = deadline - time.monotonic()
            assert left > 0 and select.select([terminal], [], [], left)[0], seen[-1000:]
            if not (more := os.read(terminal, 4096)):
                break
            seen += more
    return seen


def on_screen(data):
    """What is left once each carriage return has had its effect."""
    lines = []
    for row in data.decode().split("\n"):
        line = ""
        for part in row.split("\r"):
            line = part + line[len(part) :]
        lines.append(line.rstrip())
    return "\n".join(lines)


def test_long_work_gets_a_bar_that_leaves_no_trace(start):
    child, terminal = start("wait", "0", "--json")
    seen = read(terminal, until=b"1/4")
    assert BAR in seen and rb"tracing \x1b[2J 1/4" in seen and b"\x1b" not in seen
    child.stdin.close()
    assert json.loads(on_screen(seen + read(terminal)))["result"]["code_bytes"] == 2


def test_ctrl_c_clears_it_and_ends_quietly(start):
    child, terminal = start("wait", "0")
    seen = read(terminal, until=BAR)
    child.send_signal(signal.SIGINT)
    assert (on_screen(seen + read(terminal)), child.wait()) == ("", 130)


def test_work_within_the_delay_gets_none(start):
    _, terminal = start("go", "3600", "--json")
    before, _, _ = read(terminal).partition(b"{")
    assert before == b"threads: 2\r\n"


@pytest.mark.parametrize("piped", ["stdout", "stderr"])
def test_with_either_stream_piped_nothing_draws(start, piped):
    child, terminal = start("go", "0", "--json", piped=piped)
    streams = dict.fromkeys(("stdout", "stderr"), read(terminal))
    streams[piped] = getattr(child, piped).read()
    assert streams["stderr"].strip() == b"threads: 1"
    assert json.loads(streams["stdout"])["result"]["code_bytes"] == 2
