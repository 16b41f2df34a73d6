"""A client of the MCP server over real pipes, and a copy of the kernel to serve. Linux only."""

import compileall
import contextlib
import json
import re
import subprocess
import time
from pathlib import Path

from port_controls.checks import MODULES
from port_controls.checks.support.checkout import Checkout


def validated_kernel(folder):
    """A compiled copy with stand-in receipts, so that every tool is offered, as in a release."""
    kernel = Checkout.made_in(folder).vouch(*MODULES)
    compileall.compile_dir(kernel.package, quiet=2)
    return kernel


def megabytes(pid, field):
    """`field` is VmRSS for the memory now, or VmHWM for its peak."""
    status = Path(f"/proc/{pid}/status").read_text(encoding="utf-8")
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) * 1024 / 1e6


class Client:
    """`ms` and `bytes` are the time on the clock and the size of the last reply."""

    def __init__(self, process):
        self.process = process
        hello = {"capabilities": {}, "clientInfo": {"name": "benchmark", "version": "1"}}
        self.ask("initialize", protocolVersion="2025-06-18", **hello)
        self._send(method="notifications/initialized")

    def _send(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def ask(self, method, **params):
        start = time.perf_counter()
        self._send(id=1, method=method, params=params)
        line = self.process.stdout.readline()
        self.ms, self.bytes = (time.perf_counter() - start) * 1000, len(line)
        reply = json.loads(line)
        if "error" in reply or reply["result"].get("isError"):
            raise RuntimeError(f"{method} {params} failed: {reply}")
        return reply["result"]

    def call(self, tool, /, **arguments):
        return self.ask("tools/call", name=tool, arguments=arguments)["structuredContent"]

    def cpu_seconds(self):
        return time.clock_gettime(~self.process.pid << 3 | 2)  # as clock_getcpuclockid gives it

    @property
    def megabytes(self):
        return megabytes(self.process.pid, "VmRSS")


@contextlib.contextmanager
def serving(kernel, root, *options):
    command = kernel.command("serve", "--root", root, *options)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=kernel.env, **pipes) as process:
        yield Client(process)
