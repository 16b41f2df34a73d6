"""The MCP server's memory, speed and economy: `python benchmarks/server.py`.

It serves a large workspace with misleading notes. Exits 1 on a miss.
"""

import json
import re
import statistics
import sys
import tempfile
import time
from pathlib import Path

from _mcp import serving, validated_kernel

from port.ops.context.text import file_id
from port.workspace.file_index import scan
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
RECORDS = (
    "port.toml",
    "builds/*",
    "ledgers/*",
    "contracts/*",
    "acceptance/*.jsonl",
    "receipts/*/*",
)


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
    return {"schemas": seen < SCHEMA_BYTES, "idle memory": idle < IDLE_MB}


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
        first, before = client.ms, client.cpu_seconds() * 1000
        median = statistics.median(
            client.call(tool, **arguments) and client.ms for _ in range(REPEATS)
        )
        cpu = (client.cpu_seconds() * 1000 - before) / REPEATS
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
    listing, before = (time.process_time() - start) * 1000, client.cpu_seconds() * 1000
    snapshots = {client.call("harness_snapshot")["meta"]["snapshot"] for _ in range(REPEATS)}
    call = (client.cpu_seconds() * 1000 - before) / REPEATS
    print(f"CPU to list the workspace once: {listing:.0f} ms; for a call: {call:.1f} ms")
    project.write("runs/diagnostic-7/frame-7.json", "{}")
    snapshots.add(client.call("blocker_summary", port=PORT)["meta"]["snapshot"])
    print(f"the first call after editing an artifact: {client.ms:,.0f} ms")
    return {"no rescan": call < listing / 4, "a new snapshot id": len(snapshots) == 2}


def main():
    with tempfile.TemporaryDirectory(prefix="portkernel-bench-") as scratch:
        home = Path(scratch).resolve()
        kernel = validated_kernel(home / "kernel")
        project = Misleading(home / "large")
        project.crowd(RUNS, EACH, DIARY)
        project.move_on()
        project.break_config()
        with serving(kernel, project.root, "--no-cache") as client:
            targets = at_rest(client) | recall(client, project) | repeating(client, ON_LARGE)
            targets |= rescanning(client, project)
    for missed in (name for name, met in targets.items() if not met):
        print(f"missed: {missed}")
    return int(not all(targets.values()))


if __name__ == "__main__":
    sys.exit(main())
