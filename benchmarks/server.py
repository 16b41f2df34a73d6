"""The MCP server on a large workspace with misleading notes: `python benchmarks/server.py`.

It runs a copy of the kernel with stand-in receipts, over real pipes. Exits 1 on a miss.
"""

import compileall
import json
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from port.records.acceptance.read import pin_of
from port.records.files import Files
from port_controls.checks import MODULES
from port_controls.checks.support.checkout import Checkout
from port_controls.checks.support.misleading import MOVES, PORT, Misleading

RUNS, EACH, DIARY, REPEATS = 200, 50, 60, 50
IDLE_MB, REPEATED_MS, SCHEMA_BYTES = 120, 20, 24_000
CALLS = {
    "server_manifest": {},
    "harness_snapshot": {},
    "blocker_summary": {"port": PORT},
    "port_brief": {"port": PORT},
    "evidence_matrix": {"port": PORT},
    "preflight_status": {},
    "context_search": {"query": "is vesper nearly done?"},
    "artifact_lookup": {"query": "frame"},
    "handoff_packet": {"role": "parity_analysis"},
    "topic_list": {},
    "port_facts": {},
    "port_codeblock_survey": {"rom": "host", "list": "instructions"},
}
RECORDS = (
    "port.toml",
    "builds/*",
    "ledgers/*",
    "contracts/*",
    "acceptance/*.jsonl",
    "receipts/*/*",
)


def seeded(root):
    project, chance, files = Misleading(root), random.Random(0), Files(root)
    for number in range(RUNS):
        run = f"diagnostic-{number}"
        paths = [f"runs/{run}/frame-{frame}.json" for frame in range(EACH)]
        for path in paths:
            project.write(
                path, json.dumps({"verdict": "PASS", "tiles": chance.sample(range(999), 9)})
            )
        pins = tuple(pin_of(files, "tiles", path) for path in paths)
        project.run(run, (), evidence_class="diagnostic_tiles", artifacts=pins)
    for day in range(DIARY):
        lines = (
            f"Looked at Vesper's {chance.choice(MOVES)} again; it seems fine." for _ in range(30)
        )
        date = f"2025-{9 + day // 30:02}-{1 + day % 30:02}"
        project.write(f"notes/diary/{date}.md", f"# {date}\n\n" + "\n".join(lines))
    project.move_on()
    project.break_config()
    return project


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

    @property
    def megabytes(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmRSS:\s*(\d+)", status)[1]) * 1024 / 1e6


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
        text = "".join(path.read_text() for path in paths)
        found = sum(re.search(rf"\b{re.escape(place)}\b", text) is not None for place in places)
        print(f"reading the {name}: {len(paths)} calls, {len(text):,} bytes, at most {found} found")


def measure(client, project):
    tools = client.ask("tools/list")["tools"]
    schemas = len(
        json.dumps([(one["name"], one["description"], one["inputSchema"]) for one in tools])
    )
    manifest, idle = client.call("server_manifest")["result"], client.megabytes
    print(
        f"{len(tools)} tools in {schemas:,} bytes; {manifest['files']:,} files; idle {idle:.0f} MB"
    )

    named, size, calls = ask_for_blockers(client)
    found = len(named & project.planted)
    print(
        f"blocker_summary: {calls} calls, {size:,} bytes, {found} of {len(project.planted)} found, "
        f"{len(named) - found} false; the first takes {client.ms:,.0f} ms"
    )
    reading(project)

    medians = {}
    for tool, arguments in CALLS.items():
        times = [client.call(tool, **arguments) and client.ms for _ in range(REPEATS + 1)]
        medians[tool] = statistics.median(times[1:])
        print(
            f"{tool}: first {times[0]:,.0f} ms, then {medians[tool]:.1f} ms, {client.bytes:,} bytes"
        )
    print(f"after every call: {client.megabytes:.0f} MB")

    project.write("runs/diagnostic-7/frame-7.json", "{}")
    changed = client.call("blocker_summary", port=PORT)["meta"]["snapshot"] != manifest["snapshot"]
    print(f"after editing an artifact: {client.ms:,.0f} ms, and a new snapshot id: {changed}")
    sizes = schemas < SCHEMA_BYTES and idle < IDLE_MB
    return sizes and changed and named == project.planted and max(medians.values()) < REPEATED_MS


def main():
    with tempfile.TemporaryDirectory(prefix="portkernel-bench-") as scratch:
        project = seeded(Path(scratch, "workspace").resolve())
        kernel = Checkout.made_in(Path(scratch, "kernel")).vouch(*MODULES)
        compileall.compile_dir(kernel.package, quiet=2)  # as installing it does
        command = kernel.command("serve", "--root", project.root, "--no-cache")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, env=kernel.env, **pipes) as process:
            return not measure(Client(process), project)


if __name__ == "__main__":
    sys.exit(main())
