"""The MCP server's memory, speed and economy: `python benchmarks/server.py`.

It serves a large workspace with misleading notes, and then the demo's. It runs a copy of the
kernel with stand-in receipts, over real pipes, and reads Linux's /proc. Exits 1 on a miss.
"""

import compileall
import contextlib
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from port.cli.demo_files import write_demo
from port.ops.context.text import file_id
from port.workspace.file_index import scan
from port_controls.checks import MODULES
from port_controls.checks.support.checkout import Checkout
from port_controls.checks.support.misleading import PORT, Misleading

RUNS, EACH, DIARY, REPEATS = 200, 50, 60, 30
IDLE_MB, REPEATED_MS, SCHEMA_BYTES, REPLY_BYTES = 120, 20, 24_000, 8000
ON_LARGE = {
    "server_manifest": {},
    "harness_snapshot": {},
    "blocker_summary": {"port": PORT},
    "port_brief": {"port": PORT},
    "evidence_matrix": {"port": PORT},
    "preflight_status": {},
    "context_search": {"query": "is vesper nearly done?"},
    "artifact_lookup": {"query": "frame"},
    "artifact_read_json": {"artifact": file_id("receipts/runs/diagnostic-7.json")},
    "handoff_packet": {"role": "parity_analysis"},
    "topic_list": {},
    "topic_brief": {"topic": file_id("STATUS.md")},
    "port_facts": {},
    "port_ledger": {},
}
ON_DEMO = {
    "port_games": {"rom": "host"},
    "port_codeblock_survey": {"rom": "host", "list": "instructions"},
    "port_read": {"rom": "host", "at": "0x400"},
    "port_capacity": {"rom": "host", "blocks": [4096], "tiles": True},
    "port_rebase_plan": {"rom": "host", "ranges": ["$400:$900"], "to": ["$f0000"]},
    "port_directory_rows": {"rom": "host", "fighter": 8},
    "port_idtables": {"rom": "host", "id": 8},
    "port_footprint": {"rom": "donor", "fighter": "Vesper"},
    "port_tiles": {"rom": "donor", "fighter": "Vesper"},
    "port_engine_match": {"donor": "donor", "host": "host"},
    "port_merge_classify": {"original": "host", "hacks": ["host", "donor"]},
    "port_check": {"build": "vesper"},
    "harness_snapshot": {},
}
RECORDS = (
    "port.toml",
    "builds/*",
    "ledgers/*",
    "contracts/*",
    "acceptance/*.jsonl",
    "receipts/*/*",
)


class Client:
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
        return json.loads(line)["result"]

    def call(self, tool, **arguments):
        return self.ask("tools/call", name=tool, arguments=arguments)["structuredContent"]

    def _from_proc(self, name):
        return Path(f"/proc/{self.process.pid}/{name}").read_text(encoding="utf-8")

    @property
    def cpu_ms(self):
        fields = self._from_proc("stat").rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) * 1000 / os.sysconf("SC_CLK_TCK")

    @property
    def megabytes(self):
        return int(re.search(r"VmRSS:\s*(\d+)", self._from_proc("status"))[1]) * 1024 / 1e6


@contextlib.contextmanager
def serving(kernel, root):
    command = kernel.command("serve", "--root", root, "--no-cache")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=kernel.env, **pipes) as process:
        yield Client(process)


def ask_for_blockers(client):
    """The codes and places named, and the bytes and calls that it took."""
    named, size, calls, paging = set(), 0, 0, {}
    while paging is not None:
        page = client.call("blocker_summary", port=PORT, **paging)["result"]
        size, calls = size + client.bytes, calls + 1
        named |= {(one["code"], place) for one in page["items"] for place in one["places"]}
        paging = page["page"]["next_cursor"] and {"cursor": page["page"]["next_cursor"]}
    return named, size, calls


def reading(project):
    """A call for each file. A blocker counts as found if its place is so much as mentioned."""
    root = project.root
    records = [path for pattern in RECORDS for path in root.glob(pattern) if path.is_file()]
    cited = [path for path in records if "diagnostic" not in path.name]
    notes = list(root.rglob("*.md"))
    places = [place.rpartition(".")[2] for _, place in project.planted]
    for name, paths in (
        ("notes", notes),
        ("records, less diagnostics", cited),
        ("both, whole", notes + records),
    ):
        text = "".join(path.read_text(encoding="utf-8") for path in paths)
        found = sum(re.search(rf"\b{re.escape(place)}\b", text) is not None for place in places)
        print(f"reading the {name}: {len(paths)} calls, {len(text):,} bytes, at most {found} found")


def at_rest(client):
    tools = client.ask("tools/list")["tools"]
    seen = len(json.dumps([(one["name"], one["description"], one["inputSchema"]) for one in tools]))
    files, idle = client.call("server_manifest")["result"]["files"], client.megabytes
    print(f"{len(tools)} tools in {seen:,} bytes; {files:,} files; idle {idle:.0f} MB")
    targets = {"schemas": seen < SCHEMA_BYTES, "idle memory": idle < IDLE_MB}
    return targets | {"every tool timed": {one["name"] for one in tools} == {*ON_LARGE, *ON_DEMO}}


def recall(client, project):
    named, size, calls = ask_for_blockers(client)
    found = len(named & project.planted)
    print(
        f"blocker_summary: {calls} calls, {size:,} bytes, {found} of {len(project.planted)} found, "
        f"{len(named) - found} false; the first takes {client.ms:,.0f} ms"
    )
    reading(project)
    return {"blocker recall": named == project.planted}


def repeating(client, calls):
    """The server's CPU time stands beside the clock's, since a busy machine inflates that less."""
    targets = {}
    for tool, arguments in calls.items():
        client.call(tool, **arguments)
        first, before = client.ms, client.cpu_ms
        median = statistics.median(
            client.call(tool, **arguments) and client.ms for _ in range(REPEATS)
        )
        cpu = (client.cpu_ms - before) / REPEATS
        print(
            f"{tool}: first {first:,.0f} ms, then {median:.1f} ms ({cpu:.1f} of CPU), "
            f"{client.bytes:,} bytes"
        )
        targets[f"{tool}'s time, {median:.1f} ms"] = median < REPEATED_MS
        targets[f"{tool}'s size, {client.bytes:,} bytes"] = client.bytes < REPLY_BYTES
    print(f"after every call: {client.megabytes:.0f} MB")
    return targets


def rescanning(client, project):
    """A call that listed the workspace could not cost a small part of listing it."""
    start = time.process_time()
    scan(project.root)
    listing, before = (time.process_time() - start) * 1000, client.cpu_ms
    snapshots = {client.call("harness_snapshot")["meta"]["snapshot"] for _ in range(REPEATS)}
    call = (client.cpu_ms - before) / REPEATS
    print(f"CPU to list the workspace once: {listing:.0f} ms; for a call: {call:.1f} ms")
    project.write("runs/diagnostic-7/frame-7.json", "{}")
    snapshots.add(client.call("blocker_summary", port=PORT)["meta"]["snapshot"])
    print(f"the first call after editing an artifact: {client.ms:,.0f} ms")
    return {"no rescan": call < listing / 4, "a new snapshot id": len(snapshots) == 2}


def main():
    with tempfile.TemporaryDirectory(prefix="portkernel-bench-") as scratch:
        home = Path(scratch).resolve()
        kernel = Checkout.made_in(home / "kernel").vouch(*MODULES)
        compileall.compile_dir(kernel.package, quiet=2)  # as installing it does
        project = Misleading(home / "large")
        project.crowd(RUNS, EACH, DIARY)
        project.move_on()
        project.break_config()
        with serving(kernel, project.root) as client:
            targets = at_rest(client) | recall(client, project) | repeating(client, ON_LARGE)
            targets |= rescanning(client, project)
        print("\nthe demo's workspace")
        (home / "demo").mkdir()
        write_demo(home / "demo")
        with serving(kernel, home / "demo") as client:
            targets |= repeating(client, ON_DEMO)
    for missed in (name for name, met in targets.items() if not met):
        print(f"missed: {missed}")
    return int(not all(targets.values()))


if __name__ == "__main__":
    sys.exit(main())
