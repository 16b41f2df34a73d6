"""Read a build's receipt, and find which of its inputs and outputs have changed."""

import contextlib
import functools
import hashlib
import json
import zlib
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import attrs

from port.analysis.rom import Rom
from port.core.address import Address
from port.core.codec import plain, structure
from port.core.errors import FormatError, LaterFormatError, PortError
from port.core.paths import leaves, located
from port.core.read import Snapshot, file_sha256
from port.core.result import Finding, Gap
from port.rom.layout import Crc
from port.workspace.allocations import claims_sha256, ledger_path, read_ledger
from port.workspace.cache import PLANNER_SOURCES, SOURCES, source_digest
from port.workspace.files import Files
from port.workspace.gate import BUILD_CONTROLS, ReceiptCheck
from port.workspace.names import BUILD_RECEIPTS as BUILD_RECEIPTS
from port.workspace.names import BUILDS, WORKSPACE_FILE, check_id, is_id, spelled
from port.workspace.port_toml import Workspace

BUILD_FORMAT = 2  # format 1 had no `kernel`, `facts`, `content` or pins of steps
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
    twins: str | None = None  # `twins_sha256` at the time
    facts: str | None = None  # `facts_sha256` at the time
    content: str | None = None  # `content_sha256` at the time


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
    steps: tuple[str, ...] = ()  # a porter's own, by name
    labels: Mapping[str, Address] = attrs.field(factory=dict)
    findings: tuple[Finding, ...] = ()
    not_checked: tuple[Gap, ...] = ()
    left_open: tuple[str, ...] = ()  # the gaps (in format 1, reviews too) of its plan
    plan_sha256: str | None = None  # of what its plan writes
    ports: Mapping[str, str] = attrs.field(factory=dict)  # those its config names: `port_sha256`
    ledger: str | None = None  # its name
    claims_sha256: str | None = None  # of the build's own claims in it
    kernel: str | None = None  # `kernel_sha256` at the time
    step_files: Mapping[str, str] = attrs.field(factory=dict)  # the steps' source and data
    unpinned_steps: tuple[str, ...] = ()  # those whose source is in no file

    @property
    def sources(self) -> dict[str, str]:
        """The SHA-256 of each file that it read, but for the sets. A path may leave the root."""
        return {self.config: self.config_sha256, **self.material, **self.step_files}

    @property
    def rebuild(self) -> str:
        """What to do to build it again."""
        if self.steps:
            return f"Run the script that builds {self.build} with your own steps."
        usual = self.config == f"{BUILDS}/{self.build}.toml"
        return f"Run `portkernel build {self.build if usual else self.config}`."


def receipt_path(build: str) -> str:
    check_id(build, "a build's id")
    return f"{BUILD_RECEIPTS}/{build}.json"


def receipt_text(receipt: BuildReceipt) -> str:
    return json.dumps(plain(receipt), indent=1) + "\n"


def parse_build_receipt(file: Snapshot) -> BuildReceipt:
    return structure(file.json(), BuildReceipt, file.name, newest=BUILD_FORMAT)


def built_ids(files: Files) -> list[str]:
    return list(filter(is_id, files.stems(BUILD_RECEIPTS, ".json")))


def read_build_receipt(files: Files, build: str) -> BuildReceipt | None:
    """None if it was never built."""
    path = receipt_path(build)
    receipt = files.parsed(path, parse_build_receipt) if files.exists(path) else None
    if receipt and receipt.build.lower() != build.lower():
        raise FormatError(f"{path} is the receipt of {receipt.build[:80]}", "Build it again.")
    return receipt


def last_receipt(files: Files, build: str) -> BuildReceipt | None:
    """The one that building `build` replaces. A later version's is an error, a damaged one None."""
    try:
        return read_build_receipt(files, spelled(build, built_ids(files), "build"))
    except LaterFormatError:
        raise
    except PortError:
        return None


def readable_receipts(files: Files) -> dict[str, BuildReceipt]:
    """By build. A damaged one is left out: it is an output like any other, and is written anew."""
    found = {}
    for build in built_ids(files):
        with contextlib.suppress(PortError):
            if receipt := read_build_receipt(files, build):
                found[build] = receipt
    return found


def entry_sha256(workspace: Workspace, name: str) -> str:
    """Hash what port.toml says about a set and its bases, apart from their paths."""
    said = []
    for recipe in map(workspace.recipe, workspace.lineage(name)):
        keys = ("board", "base_address", "set", "layout", "plugin", "hints", "game")
        said.append({key: value for key, value in _given_fields(recipe).items() if key in keys})
    return _sha256(said)


def port_sha256(workspace: Workspace, name: str) -> str:
    """Hash what a config takes from [ports.NAME]."""
    return _sha256(_given_fields(attrs.evolve(workspace.ports[name], board=None)))


def twins_sha256(workspace: Workspace, donor: str, host: str) -> str | None:
    """Hash the maps of every port between the two, since each fighter inherits them all."""
    kin = (port for port in workspace.ports.values() if (port.donor, port.host) == (donor, host))
    pairs = {(old, str(new)) for port in kin for old, new in port.map.items()}
    return _sha256(sorted(pairs)) if pairs else None


def facts_sha256(rom: Rom) -> str:
    """Hash all that plugins, port.toml and symbol files say of a set. It varies by kernel."""
    from port.workspace.cache_codec import fingerprint

    return fingerprint([rom.game, rom.hints, sorted(rom.hinted_tables)])


@functools.cache
def kernel_sha256() -> str:
    """Hash the code that builds. While its control receipts hold, comments do not count."""
    standings = list(map(ReceiptCheck().standing, BUILD_CONTROLS))
    if all(one.validated for one in standings):
        return _sha256([one.digest for one in standings])
    return source_digest((*SOURCES, *PLANNER_SOURCES))


def file_crcs(rom: Rom) -> dict[str, int]:
    if (image := rom.image).identity:
        return {f.name: f.crc32 for f in image.identity().files if f.crc32 is not None}
    return {image.name: zlib.crc32(image.program.data)}


def content_sha256(rom: Rom) -> str | None:
    """Hash all of a set's files, since a hack may keep their CRC-32s for an emulator."""
    if (files := rom.image.files) is None:
        return None

    def hashed() -> str:
        return _sha256(sorted(files.hashes().values()))

    key = files.key(files.names)
    return rom.analysis("content", str, hashed, key) if key else hashed()


def changed_files(rom: Rom, then: SetRead) -> list[str]:
    """Describe each file that differs from the receipt's. A one-file set may be renamed."""
    now = file_crcs(rom)
    changes = [
        f"{file} has CRC-32 {now[file]:08x}, and had {crc32:08x}"
        if file in now
        else f"{file} is gone"
        for file, crc32 in then.files.items()
        if now.get(file, None if rom.image.identity else crc32) != crc32
    ]
    if not changes and then.content and then.content != content_sha256(rom):
        return ["its files have other bytes, though the same CRC-32s"]
    return changes


def _sha256(said: object) -> str:
    return hashlib.sha256(json.dumps(said, sort_keys=True, default=str).encode()).hexdigest()


def _given_fields(record: attrs.AttrsInstance) -> dict[str, Any]:
    """The fields that differ from their defaults, so that a new key stales no receipt."""

    def is_given(field: "attrs.Attribute[Any]", value: object) -> bool:
        default: Any = field.default
        return bool(value != (default.factory() if hasattr(default, "factory") else default))

    return attrs.asdict(record, filter=is_given)


def stale_inputs(workspace: Workspace, files: Files, receipt: BuildReceipt) -> list[str]:
    """Why building again may give another set. It loads no ROM, so it goes by their pins."""
    hidden = unreadable_sources(workspace, receipt)
    read = {path: sha256 for path, sha256 in receipt.sources.items() if path not in hidden}
    if files.exists(usual := f"{BUILDS}/{receipt.build}.toml"):  # though built from another path
        read[usual] = receipt.config_sha256
    settings = (*_changed_sets(workspace, receipt), *_changed_ports(workspace, receipt))
    return [*_changed(files, read), *settings, *_changed_claims(workspace, receipt)]


def unreadable_sources(workspace: Workspace, receipt: BuildReceipt) -> list[str]:
    """Those outside the workspace that a server may not open."""
    # A server watches each path that it is asked about, even in a folder that its index skips.
    barred = (p for p in receipt.sources if not workspace.may_read(located(workspace.root, p)))
    return list(filter(leaves, barred))


def source_sha256(files: Files, path: str) -> str:
    return file_sha256(located(files.root, path)) if leaves(path) else files.sha256(path)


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
            elif source_sha256(files, path) != sha256:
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
        elif twins_sha256(workspace, name, receipt.host) != read.twins:
            yield f"the map of a port from {name} in {WORKSPACE_FILE} has changed"


def _changed_ports(workspace: Workspace, receipt: BuildReceipt) -> Iterator[str]:
    for name, sha256 in receipt.ports.items():
        if name not in workspace.ports:
            yield f"{WORKSPACE_FILE} no longer has the port {name}"
        elif port_sha256(workspace, name) != sha256:
            yield f"[ports.{name}] in {WORKSPACE_FILE} has changed"


def _changed_claims(workspace: Workspace, receipt: BuildReceipt) -> Iterator[str]:
    if receipt.ledger is None:
        return
    try:
        claims = read_ledger(workspace.root, receipt.ledger).claims
    except PortError as error:
        yield error.cause
        return
    own = [claim for claim in claims if claim.is_from(receipt.build)]
    if claims_sha256(own) != receipt.claims_sha256:
        yield f"{ledger_path(receipt.ledger)} no longer has just the claims that it made"
    for other in (claim for claim in claims if not claim.is_from(receipt.build)):
        if any(map(other.overlaps, own)):
            yield f"{other.owner} has claimed {other.place}, which it uses"
