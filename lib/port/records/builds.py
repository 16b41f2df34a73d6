"""The build receipt: what one build read, and what it wrote. It holds no time and no machine."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import attrs

from port.core.address import Address
from port.core.codec import check_format, plain, structure
from port.core.errors import PortError
from port.core.read import Snapshot
from port.core.result import Finding, Gap
from port.records.files import Files
from port.records.names import WORKSPACE_FILE, check_id, is_id
from port.records.workspace import Workspace
from port.rom.layout import Crc

BUILD_FORMAT = 1
BUILD_RECEIPTS = "receipts/builds"
CompanionKind = Literal["romdata", "mra", "driver"]


@attrs.frozen
class BuiltFile:
    """One file of the set, as it was read back."""

    name: str
    size: int
    crc32: Crc
    sha1: str
    sha256: str
    state: Literal["unchanged", "changed", "new"]  # beside the host's file of that name


@attrs.frozen
class Companion:
    """A file beside the set, for another emulator."""

    kind: CompanionKind
    path: str  # from the workspace's folder, like every path here
    size: int
    sha256: str
    use: str = ""  # what to do with it


@attrs.frozen
class SetRead:
    sha256: str  # of the program, as port.toml pins it
    entry: str  # `entry_sha256` at the time
    files: Mapping[str, Crc] = attrs.field(factory=dict)  # graphics, sound and the key too


@attrs.frozen
class BuildReceipt:
    format: int
    build: str
    version: str  # of portkernel
    config: str  # its path
    config_sha256: str
    host: str
    board: str
    set: str | None  # the name that MAME runs it under; None if it is no MAME set
    out: str
    candidate_sha256: str  # of all its files, in any container: `files.candidate_sha256`
    program_sha256: str  # what port.toml would pin
    files: tuple[BuiltFile, ...]
    companions: tuple[Companion, ...] = ()
    sets: Mapping[str, SetRead] = attrs.field(factory=dict)
    material: Mapping[str, str] = attrs.field(factory=dict)  # path -> SHA-256
    objects: Mapping[str, str] = attrs.field(factory=dict)  # what was assembled, by name
    steps: tuple[str, ...] = ()  # a porter's own, by name. Their source is not hashed.
    labels: Mapping[str, Address] = attrs.field(factory=dict)
    findings: tuple[Finding, ...] = ()
    not_checked: tuple[Gap, ...] = ()


def receipt_path(build: str) -> str:
    check_id(build, "a build's id")
    return f"{BUILD_RECEIPTS}/{build}.json"


def receipt_text(receipt: BuildReceipt) -> str:
    return json.dumps(plain(receipt), indent=1) + "\n"


def parse_build_receipt(file: Snapshot) -> BuildReceipt:
    data = file.json()
    check_format(data, BUILD_FORMAT, file.name)
    return structure(data, BuildReceipt, file.name)


def built_ids(files: Files) -> list[str]:
    return list(filter(is_id, files.stems(BUILD_RECEIPTS, ".json")))


def read_build_receipt(files: Files, build: str) -> BuildReceipt | None:
    """None if it was never built."""
    path = receipt_path(build)
    return files.parsed(path, parse_build_receipt) if files.exists(path) else None


def entry_sha256(workspace: Workspace, name: str) -> str:
    """Of what port.toml says about a set and its bases, apart from where they lie."""
    said = []
    for recipe in map(workspace.recipe, workspace.lineage(name)):
        keys = ("board", "base_address", "set", "layout", "plugin", "hints", "game")
        said.append({key: value for key, value in _said(recipe).items() if key in keys})
    return hashlib.sha256(json.dumps(said, sort_keys=True, default=str).encode()).hexdigest()


def _said(record: attrs.AttrsInstance) -> dict[str, Any]:
    """Without defaults, so that a key added by a later version makes no receipt stale."""

    def is_given(field: "attrs.Attribute[Any]", value: object) -> bool:
        default: Any = field.default
        return bool(value != (default.factory() if hasattr(default, "factory") else default))

    return attrs.asdict(record, filter=is_given)


def stale_inputs(workspace: Workspace, files: Files, receipt: BuildReceipt) -> list[str]:
    """Why building again may give another set. It loads no ROM, so it goes by their pins."""
    read = {receipt.config: receipt.config_sha256, **receipt.material}
    return [*_changed(files, read), *_changed_sets(workspace, receipt)]


def stale_outputs(files: Files, receipt: BuildReceipt) -> list[str]:
    """Which outputs are not the ones that the receipt describes. It hashes the whole set."""
    faults = list(_changed(files, {one.path: one.sha256 for one in receipt.companions}))
    if not files.exists(receipt.out):
        return [f"{receipt.out} is missing", *faults]
    try:
        same = files.set_sha256(files.root / receipt.out) == receipt.candidate_sha256
    except PortError as error:
        return [error.cause, *faults]
    return faults if same else [f"{receipt.out} is not what {receipt.build} built", *faults]


def _changed(files: Files, hashes: Mapping[str, str]) -> Iterator[str]:
    for path, sha256 in hashes.items():
        try:
            if not files.exists(path):
                yield f"{path} is missing"
            elif files.sha256(path) != sha256:
                yield f"{path} has changed"
        except PortError as error:
            yield error.cause


def _changed_sets(workspace: Workspace, receipt: BuildReceipt) -> Iterator[str]:
    for name, read in receipt.sets.items():
        if (entry := workspace.sets.get(name)) is None:
            yield f"{WORKSPACE_FILE} no longer has the set {name}"
        elif entry.sha256 is not None and entry.sha256.lower() != read.sha256:
            yield f"{WORKSPACE_FILE} pins another program as {name}"
        elif entry_sha256(workspace, name) != read.entry:
            yield f"[sets.{name}] in {WORKSPACE_FILE} has changed"
