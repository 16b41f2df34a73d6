"""A workspace with a contract, a made-up candidate and made-up runs. MAME takes no part."""

import json
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs

from port.core.result import Result
from port.evidence.acceptance.credit import REQUESTED
from port.evidence.acceptance.judge import judge
from port.evidence.acceptance.model import RUN_FORMAT, Acceptance, Conditions, Pin, RunReceipt
from port.evidence.acceptance.read import pin_of, read_contract
from port.store.reviews import record_review
from port.store.runs import write_run_receipt
from port.workspace.files import Files
from port.workspace.port_toml import Workspace, open_workspace

ALL_MET = Conditions(**dict.fromkeys(attrs.fields_dict(Conditions), True))


class Project:
    def __init__(self, root: Path, lanes: Sequence[str], port: str = "first") -> None:
        self.root, self.port = root, port
        self.candidate = root / "out" / port / "mvsc.zip"
        self.contract = root / "contracts" / f"{port}.toml"
        self.ledger = root / "acceptance" / f"{port}.jsonl"
        if not (root / "port.toml").exists():
            self.write("port.toml", "format = 1\n")
        tables = "".join(f'[[lanes]]\nid = "{n}"\nexpect = "{n} works"\n' for n in lanes)
        self.write(self.contract, f'format = 1\ncandidate = "out/{port}/mvsc.zip"\n{tables}')
        self.build()

    @property
    def workspace(self) -> Workspace:
        return open_workspace(self.root)

    def write(self, path: str | Path, text: str) -> None:
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(text.encode())

    def build(self, program: bytes = b"program", graphics: bytes = b"graphics") -> None:
        self.candidate.parent.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(self.candidate, "w") as archive:
            archive.writestr("mvc.13m", graphics)
            archive.writestr("mvce.03a", program)

    def retain(self, run: str, role: str, text: str) -> Pin:
        self.write(path := f"runs/{run}/{role}", text)
        return pin_of(Files(self.root), role, path)

    def run(self, name: str, lanes: Sequence[str], **changes: Any) -> RunReceipt:
        """A run that meets every rule, but for the `changes` to its receipt."""
        files = Files(self.root)
        candidate = files.set_sha256(self.candidate)
        contract = read_contract(files, self.port).sha256
        receipt = RunReceipt(
            RUN_FORMAT,
            name,
            "evidence_live",
            candidate,
            "2026-01-31T12:00:00Z",
            port=self.port,
            contract_sha256=contract,
            lanes=tuple(lanes),
            mame_sha256="a" * 64,
            qsound_sha256="b" * 64,
            arguments=("mvsc", "-window", "-throttle", "-speed", "1", "-record", "input.inp"),
            conditions=ALL_MET,
            exit_status=0,
            artifacts=(self.retain(name, "input", name), self.retain(name, "snapshot", "picture")),
        )
        asked = json.dumps({key: changes.get(key, getattr(receipt, key)) for key in REQUESTED})
        request = self.retain(name, "request", asked)
        allowed = self.retain(name, "authorisation", json.dumps({"request_sha256": request.sha256}))
        receipt = attrs.evolve(receipt, **{"request": request, "authorisation": allowed, **changes})
        write_run_receipt(self.root, receipt)
        return receipt

    def review(self, run: str, *lanes: str, accept: bool = True) -> list[str]:
        saw = "it worked" if accept else "it froze"
        return record_review(
            self.workspace, self.port, run, lanes, accept=accept, reviewer="Reviewer", saw=saw
        )

    def judge(self) -> Result[Acceptance]:
        return judge(self.workspace, self.port)

    def states(self) -> dict[str, str]:
        return {lane.id: lane.state for lane in self.judge().result.lanes}
