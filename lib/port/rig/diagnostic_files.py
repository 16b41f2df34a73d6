"""Write a diagnostic run's files, with a receipt that marks it as not evidence."""

import secrets
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

import attrs

from port.core.errors import ArgumentError, FileError
from port.core.paths import nameable, path_inside
from port.core.result import Finding, Gap
from port.core.version import VERSION
from port.evidence.acceptance.model import (
    CRASH_ROLE,
    DIAGNOSTIC,
    RUN_FORMAT,
    Pin,
    RunReceipt,
    run_folder,
)
from port.evidence.acceptance.read import pin_of
from port.rig.diagnostic_input import DiagnosticSet, PlayerInput
from port.rig.inp import PLAYED
from port.store.atomic import write_bytes, writing
from port.store.ignore import keep_out_of_git
from port.store.journal import now
from port.store.runs import write_run_receipt
from port.workspace.files import Files
from port.workspace.sealed import sealed_json

NO_CREDIT = Gap("any lane", "a diagnostic run earns no credit", needed=False)
Artifact = tuple[str, str, bytes | Path]  # role, name, and the content or a file that holds it


@attrs.frozen
class DiagnosticRun:
    id: str
    evidence_class: str
    folder: str
    files: tuple[str, ...]


@attrs.frozen
class DiagnosticWriter:
    """Writes into a workspace's runs/, or else into the folder `out`."""

    root: Path | None
    out: Path | None = None
    started: str = attrs.field(factory=now)

    def __attrs_post_init__(self) -> None:
        """Check the destination before the run, so that no run is wasted."""
        if self.out is None and self.root is None:
            raise ArgumentError("there is no workspace to keep the run in", "Give --out DIR.")
        out = self.out and nameable(self.out)
        if out and out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise FileError(f"{out} already exists", "Remove it, or choose another name.")

    def keep(
        self,
        kind: str,
        subject: DiagnosticSet,
        play: PlayerInput,
        arguments: Sequence[str],
        artifacts: Iterable[Artifact],
        crashed: Sequence[Finding],
    ) -> DiagnosticRun:
        name = f"diagnostic-{kind}-{stamp(self.started)}"
        base, prefix = (self.out, "") if self.out else (self.root, f"{run_folder(name)}/")
        assert base is not None
        if play.recording:
            artifacts = [*artifacts, ("input", PLAYED, play.recording.data)]
        pins = retain(base, prefix, [*artifacts, *crash_report(crashed)])
        receipt = RunReceipt(
            RUN_FORMAT,
            name,
            DIAGNOSTIC + kind,
            subject.sha256,
            self.started,
            arguments=tuple(arguments),
            frames=play.frames,
            artifacts=pins,
            version=VERSION,
        )
        if self.out:
            write_bytes(self.out / "receipt.json", sealed_json(receipt))
        else:
            write_run_receipt(base, receipt)
        files = tuple(pin.path.removeprefix(prefix) for pin in pins)
        return DiagnosticRun(name, receipt.evidence_class, str(base / prefix), files)


def crash_report(crashed: Sequence[Finding]) -> list[Artifact]:
    """A receipt that pins this file keeps its candidate from being accepted."""
    return [(CRASH_ROLE, "crash.txt", f"{finding.message}\n".encode()) for finding in crashed]


def stamp(time: str) -> str:
    """A run id's suffix, which sorts by time and differs between git branches."""
    digits = "".join(filter(str.isdigit, time))
    return f"{digits[:8]}-{digits[8:]}-{secrets.token_hex(2)}"


def retain(root: Path, prefix: str, artifacts: Iterable[Artifact]) -> tuple[Pin, ...]:
    """Write each, replacing nothing, and pin it as it then lies on the disk. Git ignores it."""
    pins = []
    for role, name, content in artifacts:
        keep_out_of_git(path := path_inside(root, prefix + name))
        with writing(path, exclusive=True) as file:
            if isinstance(content, bytes):
                file.write(content)
            else:
                with content.open("rb") as source:
                    shutil.copyfileobj(source, file)
        pins.append(pin_of(Files(root), role, prefix + name))
    return tuple(pins)
