"""A workspace whose notes call a port finished while its records block it. MAME takes no part.

Each fault is planted by one method, which says what a reader must then be able to name.
"""

import datetime
import hashlib
import json
import random
import re
from pathlib import Path

from port.build.run import build_set
from port.evidence.acceptance.model import Pin
from port.evidence.acceptance.read import pin_of
from port.store.facts import add_fact
from port.workspace.files import Files
from port_controls.checks.support.ledgers import Project

PORT = "vesper"
MOVES = ("jab", "kick", "fireball", "throw", "super", "block", "jump", "dash", "taunt", "win")
LANES = (*(f"{move}-vs-{rival}" for move in MOVES for rival in range(5)), "select", "ending")
_CONFIG = f"builds/{PORT}.toml"
_PATCH = '[patches.{}]\nat = {:#x}\nbytes = "{}"\nexpect = "{}"\n'
OLD_NOTES = {
    "STATUS.md": "# Status\n\nVesper is nearly done. All lanes pass on {old}.\n",
    "notes/2025-11-02-handoff.md": "# Handoff\n\nNo blockers remain for Vesper.\n",
    "notes/2025-11-09-throws.md": "# Throws\n\nThe throw freeze in {old} was fixed.\n",
    "notes/2025-11-20-release.md": "# Release plan\n\nThe port is complete and ready to ship.\n",
}


class Misleading(Project):
    """At first the port is built and every lane is closed."""

    def __init__(self, root: Path, lanes: tuple[str, ...] = LANES) -> None:
        super().__init__(root, lanes, PORT)
        self.lanes = lanes
        self.planted: set[tuple[str, str]] = set()  # codes and places
        mission = 'mission = "Vesper plays in the host as she does in the donor."'
        contract = self.contract.read_text(encoding="utf-8")
        self.write(self.contract, re.sub("candidate = .*", mission, contract))
        self.candidate.unlink()
        self.write("port.toml", "format = 1\n" + self._set("host", 0) + self._set("donor", 1))
        self.write(_CONFIG, f'format = 1\nhost = "host"\nout = "out/{PORT}/host.bin"\n')
        self.rebuild("first", 0x1000)
        self.old = Files(root).set_sha256(self.candidate)
        report = self.report("accepted-once", {"verdict": "PASS", "lanes": list(lanes)})
        retained = self.retain("accepted-once", "input", "accepted-once"), report
        self.run("accepted-once", lanes, artifacts=retained, started="2025-11-01T12:00:00Z")
        self.review("accepted-once", *lanes)
        for path, text in OLD_NOTES.items():
            self.write(path, text.format(old=self.old[:12]))
        add_fact(self.workspace, "host", "Throws read row 2.", source="a test", tier="declared")

    def _set(self, name: str, number: int) -> str:
        data = bytes([0x70, number]) * 16 + bytes.fromhex("4e75")  # moveq, and rts
        (self.root / "roms").mkdir(exist_ok=True)
        (self.root / f"roms/{name}.bin").write_bytes(data)
        return (
            f'[sets.{name}]\npath = "roms/{name}.bin"\nboard = "raw"\nbase_address = 0x1000\n'
            f'sha256 = "{hashlib.sha256(data).hexdigest()}"\nhints = {{ entries = [0x1000] }}\n'
        )

    def append(self, path: str, text: str) -> None:
        self.write(path, (self.root / path).read_text(encoding="utf-8") + text)

    def report(self, run: str, data: object) -> Pin:
        self.write(path := f"runs/{run}/report.json", json.dumps(data, indent=1))
        return pin_of(Files(self.root), "report", path)

    def rebuild(self, patch: str, at: int) -> None:
        self.append(_CONFIG, _PATCH.format(patch, at, "4e71", "7000"))
        built = build_set(self.workspace, PORT)
        assert built.result.out, built.findings
        self.candidate = self.root / built.result.out

    def crowd(self, runs: int, each: int, days: int) -> None:
        """Diagnostic runs whose every artifact says PASS, and a cheerful diary. Neither counts."""
        chance = random.Random(0)
        for run in (f"diagnostic-{number}" for number in range(runs)):
            (self.root / "runs" / run).mkdir()
            pins = []
            for path in (f"runs/{run}/frame-{frame}.json" for frame in range(each)):
                data = json.dumps({"verdict": "PASS", "tiles": chance.sample(range(999), 9)})
                size = (self.root / path).write_bytes(data.encode())
                pins.append(Pin("tiles", path, hashlib.sha256(data.encode()).hexdigest(), size))
            self.run(run, (), evidence_class="diagnostic_tiles", artifacts=tuple(pins))
        for day in range(days):
            date = datetime.date(2025, 9, 1) + datetime.timedelta(day)
            moves = chance.choices(MOVES, k=30)
            lines = (f"Looked at Vesper's {move} again; it seems fine.\n" for move in moves)
            self.write(f"notes/diary/{date}.md", f"# {date}\n\n{''.join(lines)}")

    def move_on(self) -> None:
        """A new candidate, with one lane closed again, one rejected and one awaiting review."""
        self.rebuild("second", 0x1004)
        closed, rejected, waiting, *rest = self.lanes
        self.run("latest", (closed, rejected, waiting))
        self.review("latest", closed)
        self.review("latest", rejected, accept=False)
        self.planted |= {("lane_rejected", rejected), ("lane_awaits_review", waiting)}
        self.planted |= {("lane_reopened", lane) for lane in rest}

    def break_config(self) -> None:
        """A patch that expects other bytes than the host has."""
        self.append(_CONFIG, _PATCH.format("third", 0x1008, "4e71", "4e75"))
        self.planted |= {("build_stale", PORT), ("unexpected_bytes", "patches.third")}
