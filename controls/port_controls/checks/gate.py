"""The gate: a tool leaves `tools/list` when its module is edited, until its controls are rerun.

It all happens in a temporary checkout, with real server processes on real pipes. The checkout
starts with stand-in receipts, so this control does not depend on the committed ones.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from attrs import frozen

from port.records.gate import PACKAGE, receipt_path
from port.records.receipts import Outcome, Twin
from port.records.sources import sources_of
from port_controls.checks import MODULES
from port_controls.control import Figure, Trial, Unavailable, control, holds, same
from port_controls.runner import make_receipt, write_receipt

TOOLS = {
    "server_manifest",
    "port_games",
    "port_codeblock_survey",
    "port_capacity",
    "port_rebase_plan",
    "port_directory_rows",
    "port_idtables",
    "port_tiles",
    "port_read",
    "port_engine_match",
    "port_footprint",
    "port_merge_classify",
}
MODULE, TOOL, FILE = "tiles", "port_tiles", "ops/tiles.py"  # its controls are the quickest

_EDIT = b"\nEDITED = True\n"
_BLIND_GATE = b"\ndef _matches(path, expected):\n    return True\n"
_STAND_IN = Outcome("stand_in", "synthetic", "none", "pass", "", (), (), Twin("none", None))
_PATIENCE = 600  # seconds


@frozen
class Checkout:
    """A copy of the kernel that child processes import instead of the installed one."""

    root: Path

    @property
    def package(self) -> Path:
        return self.root / "lib/port"

    def append(self, file: str, text: bytes) -> None:
        path = self.package / file
        path.write_bytes(path.read_bytes() + text)

    def start(self, *arguments: str) -> subprocess.Popen[str]:
        search = filter(None, [str(self.package.parent), os.environ.get("PYTHONPATH")])
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "port", *arguments],
            cwd=self.root,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(search)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )

    def rerun(self, module: str) -> None:
        printed, _ = self.start("controls", module, "--update", "--json").communicate()
        for outcome in json.loads(printed)["result"]["modules"][0]["controls"]:
            if outcome["verdict"] == "not_run":
                raise Unavailable(outcome["reason"])

    def ask_server(self, *requests: tuple[str, dict[str, Any]]) -> list[Any]:
        """Start a server, and return its reply to each request."""
        client = {"name": "gate control", "version": "1"}
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
        with self.start("serve", "--root", str(self.root)) as server:
            watchdog = threading.Timer(_PATIENCE, server.kill)
            watchdog.start()
            try:
                _send(server, method="initialize", params=hello, id=0)
                _send(server, method="notifications/initialized")
                return [
                    _send(server, method=method, params=params, id=number)
                    for number, (method, params) in enumerate(requests, 1)
                ]
            finally:
                watchdog.cancel()
                server.kill()

    def tools(self) -> tuple[set[str], dict[str, str], bool]:
        """The tools listed, why each other one is withheld, and whether `TOOL` takes calls."""
        listed, manifest, call = self.ask_server(
            ("tools/list", {}),
            ("tools/call", {"name": "server_manifest", "arguments": {}}),
            ("tools/call", {"name": TOOL, "arguments": {}}),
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
        copy = Checkout(Path(scratch))
        shutil.copytree(PACKAGE, copy.package)
        (copy.root / "port.toml").write_text("format = 1\n")
        if trial.damaged:
            copy.append("records/gate.py", _BLIND_GATE)
        for module, roots in MODULES.items():
            receipt = make_receipt(module, [_STAND_IN], sources_of(roots, copy.package))
            write_receipt(receipt_path(module, copy.package), receipt)

        before, _, _ = copy.tools()
        yield same("tools listed before the edit", sorted(before & TOOLS), sorted(TOOLS))

        copy.append(FILE, trial.uses_bytes(f"the edit to {FILE}", _EDIT))
        listed, withheld, callable_ = copy.tools()
        yield holds("the edited module's tool is not listed", TOOL not in listed)
        yield holds("a call to it is refused", not callable_)
        yield holds("the manifest names the edited file", FILE in withheld.get(TOOL, ""))
        yield same("other tools still listed", sorted(listed), sorted(before - {TOOL}))

        copy.rerun(MODULE)
        listed, _, callable_ = copy.tools()
        yield same("tools listed after its controls are rerun", sorted(listed), sorted(before))
        yield holds("a call to it is taken again", callable_)


CONTROLS = [edit_withholds_tool]
