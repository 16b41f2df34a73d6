"""The gate: a tool leaves `tools/list` when its module is edited, until its controls are rerun.

It all happens in a temporary checkout, with a real server process on real pipes. The checkout
starts with stand-in receipts, so this control does not depend on the committed ones.
"""

import contextlib
import json
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from port_controls.checks import MODULES
from port_controls.checks.support.checkout import Checkout
from port_controls.control import Figure, Trial, Unavailable, control, holds, same

TOOLS = {
    "server_manifest",
    "artifact_lookup",
    "artifact_read_json",
    "blocker_summary",
    "context_search",
    "evidence_matrix",
    "handoff_packet",
    "harness_snapshot",
    "port_brief",
    "preflight_status",
    "topic_brief",
    "topic_list",
    "port_games",
    "port_facts",
    "port_codeblock_survey",
    "port_capacity",
    "port_rebase_plan",
    "port_directory_rows",
    "port_idtables",
    "port_tiles",
    "port_read",
    "port_engine_match",
    "port_footprint",
    "port_layouts",
    "port_merge_classify",
    "port_ledger",
    "port_check",
}
MODULE, TOOL, FILE = "facts", "port_facts", "ops/facts.py"  # its controls are the quickest

_COMMENT = "\n# A comment.\n"
_EDIT = "\nEDITED = True\n"
_BLIND_GATE = "\ndef _matches(package, file):\n    return True\n"
_PATIENCE = 600  # seconds


class Watched(Checkout):
    """A checkout whose server and controls can be run."""

    def start(self, *arguments: str) -> subprocess.Popen[str]:
        return subprocess.Popen(
            self.command(*arguments),
            cwd=self.root,
            env=self.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )

    def rerun(self, module: str) -> None:
        printed, _ = self.start("controls", module, "--update", "--json").communicate()
        for outcome in json.loads(printed)["result"]["modules"][0]["controls"]:
            if outcome["verdict"] == "not_run":
                raise Unavailable(outcome["reason"])

    @contextlib.contextmanager
    def serving(self) -> Iterator[subprocess.Popen[str]]:
        client = {"name": "gate control", "version": "1"}
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
        with self.start("serve", "--root", str(self.root)) as server:
            watchdog = threading.Timer(_PATIENCE, server.kill)
            watchdog.start()
            try:
                _send(server, method="initialize", params=hello, id=0)
                _send(server, method="notifications/initialized")
                yield server
            finally:
                watchdog.cancel()
                server.kill()


def _tools(server: subprocess.Popen[str]) -> tuple[set[str], dict[str, str], bool]:
    """The tools listed, why each other one is withheld, and whether `TOOL` takes calls."""
    listed = _send(server, method="tools/list", id=1)
    manifest, call = (
        _send(server, method="tools/call", params={"name": name, "arguments": {}}, id=name)
        for name in ("server_manifest", TOOL)
    )
    withheld = manifest["result"]["structuredContent"]["result"]["withheld"]
    names = {tool["name"] for tool in listed["result"]["tools"]}
    return names, {entry["tool"]: entry["why"] for entry in withheld}, "error" not in call


def _send(server: subprocess.Popen[str], **message: object) -> Any:
    assert server.stdin and server.stdout
    print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
    return json.loads(server.stdout.readline()) if "id" in message else None


@control(
    tier="synthetic",
    truth="a known edit to a copy of the kernel, watched through a real server's pipes",
    twin="the copy's gate ignores the hashes of the source",
)
def edit_withholds_tool(trial: Trial) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory(prefix="portkernel-gate-") as scratch:
        copy = Watched.made_in(Path(scratch))
        (copy.root / "port.toml").write_text("format = 1\n", encoding="utf-8")
        if trial.damaged:
            copy.append("workspace/gate.py", _BLIND_GATE)
        copy.vouch(*MODULES)
        with copy.serving() as server:
            yield from _edit_and_rerun(trial, copy, server)


def _edit_and_rerun(trial: Trial, copy: Watched, server: subprocess.Popen[str]) -> Iterator[Figure]:
    before, _, _ = _tools(server)
    yield same("tools listed before the edit", sorted(before & TOOLS), sorted(TOOLS))

    copy.append(FILE, _COMMENT)
    yield same("tools listed after a comment is added", sorted(_tools(server)[0]), sorted(before))

    trial.uses_bytes(f"the edit to {FILE}", _EDIT.encode())
    copy.append(FILE, _EDIT)
    listed, withheld, callable_ = _tools(server)
    yield holds("the edited module's tool is not listed", TOOL not in listed)
    yield holds("a call to it is refused", not callable_)
    yield holds("the manifest names the edited file", FILE in withheld.get(TOOL, ""))
    yield same("other tools still listed", sorted(listed), sorted(before - {TOOL}))

    copy.rerun(MODULE)
    listed, _, callable_ = _tools(server)
    yield same("tools listed after its controls are rerun", sorted(listed), sorted(before))
    yield holds("a call to it is taken again", callable_)


CONTROLS = [edit_withholds_tool]
