"""Read retail receipts: what the controls found in a user's own dumps.

They are never replaced. Each run that finds something new adds one, and the newest counts.
"""

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePath

import attrs

from port.core.codec import structure
from port.core.errors import PortError
from port.core.read import read_inside
from port.core.result import Finding, Validation
from port.dump_checks.model import DumpReport
from port.games.published import TableCheck
from port.rom.image import Image
from port.workspace.gate import RETAIL

RETAIL_FORMAT = 1
FOLDER = PurePath("receipts", "retail")
_RERUN = "`portkernel controls --roms DIR` checks it again"
_NAME = re.compile(r"(\w+)-([0-9a-f]{16})-([0-9]{1,9})\.json")


@attrs.frozen
class RetailReceipt:
    format: int
    version: str  # of portkernel
    dump: DumpReport


@attrs.frozen
class RetailStanding:
    """What the receipts say about one loaded ROM."""

    tables: tuple[TableCheck, ...] = ()
    controls: tuple[Validation, ...] = ()


def receipt_names(root: Path) -> list[str]:
    try:
        return sorted(name for name in os.listdir(root / FOLDER) if _NAME.fullmatch(name))  # noqa: PTH208
    except OSError:
        return []


def next_path(root: Path, dump: DumpReport) -> Path:
    number = max((number for number, _ in _numbered(root, dump.program_sha256)), default=0) + 1
    return root / FOLDER / f"{dump.set}-{dump.program_sha256[:16]}-{number}.json"


def read_receipts(root: Path, sha256: str) -> Iterator[tuple[str, RetailReceipt | PortError]]:
    """Those of one program, under any key, by name and newest first."""
    for _, name in sorted(_numbered(root, sha256), reverse=True):
        try:
            data = read_inside(root, FOLDER / name).json()
            receipt = structure(data, RetailReceipt, name, newest=RETAIL_FORMAT)
        except PortError as error:
            yield name, error
        else:
            if receipt.dump.program_sha256 == sha256:
                yield name, receipt


def retail_standing(root: Path | None, image: Image, *, hack: bool) -> RetailStanding:
    """What the receipts say of this image. A `hack` is excused its checksums."""
    if root is None or not (stored := list(read_receipts(root, image.sha256))):
        return RetailStanding()
    opcodes = hashlib.sha256(image.program.opcodes).hexdigest()
    dumps: list[DumpReport] = []
    for name, receipt in stored:
        if isinstance(receipt, RetailReceipt):
            dumps += [receipt.dump] if receipt.dump.opcodes_sha256 == opcodes else []
        elif not dumps:  # it may be the one that failed
            why = f"its retail receipt is unreadable ({receipt.cause})"
            return RetailStanding(controls=_refusal(name.partition("-")[0], why))
    if not dumps:
        return RetailStanding()
    newest = dumps[0]
    for check in newest.checks:
        if check.verdict == "fail" and check.name != "checksums":
            why = f"its retail control {check.name} failed ({check.detail.rstrip('.')})"
            return RetailStanding(controls=_refusal(newest.set, why))
    # Another copy of the same program can have other graphics, so look at this one's files.
    if not hack and image.identity and (damaged := {n for dump in dumps for n in dump.damaged}):
        files = (file for file in image.identity().files if file.state != "missing")
        if still := [f.name for f in files if f.name in damaged and f.state != "matching"]:
            why = f"{', '.join(still)} failed the retail checksums (for a hack, name its base)"
            return RetailStanding(newest.tables, _refusal(newest.set, why))
    if any(check.verdict != "pass" for check in newest.checks):
        return RetailStanding(newest.tables)
    return RetailStanding(newest.tables, (Validation(RETAIL + newest.set, True, "retail"),))


def failure_findings(controls: tuple[Validation, ...], place: str) -> Iterator[Finding]:
    for control in controls:
        if not control.validated:
            message = f"No measurement of {place} can be trusted: {control.why_not}."
            remedy = "Replace the files or the key. If they are right, report this as a bug."
            yield Finding("retail_control_failed", "review", place, message, remedy)


def _refusal(set_name: str, why: str) -> tuple[Validation, ...]:
    return (Validation(RETAIL + set_name, False, why_not=f"{why}; {_RERUN}"),)


def _numbered(root: Path, sha256: str) -> list[tuple[int, str]]:
    matches = filter(None, map(_NAME.fullmatch, receipt_names(root)))
    return [(int(match[3]), match[0]) for match in matches if sha256.startswith(match[2])]
