"""A build config: `builds/ID.toml`. docs/build-config.md describes every key."""

from collections.abc import Iterator, Mapping

import attrs

from port.core.codec import check_format, structure
from port.core.errors import FormatError
from port.core.read import Snapshot
from port.plan.fighter.config import FighterEntry
from port.plan.graphics.config import SheetEntry
from port.plan.material.config import BinaryEntry, CodeEntry, HookEntry, PatchEntry
from port.records.names import is_id
from port.records.workspace import Workspace

CONFIG_FORMAT = 1
BUILDS = "builds"


@attrs.frozen
class BuildConfig:
    format: int
    host: str
    board: str | None = None  # default: the host's
    title: str | None = None
    out: str | None = None  # from the workspace's folder; default: out/SET.zip
    ledger: str | None = None  # default: the host's id
    code_above_limit: bool = False
    merge: tuple[str, ...] = ()  # ids of hacks of the host
    fighters: Mapping[str, FighterEntry] = attrs.field(factory=dict)
    sheets: Mapping[str, SheetEntry] = attrs.field(factory=dict)
    binaries: Mapping[str, BinaryEntry] = attrs.field(factory=dict)
    code: Mapping[str, CodeEntry] = attrs.field(factory=dict)
    hooks: Mapping[str, HookEntry] = attrs.field(factory=dict)
    patches: Mapping[str, PatchEntry] = attrs.field(factory=dict)

    @property
    def ledger_name(self) -> str:
        return self.ledger or self.host


def parse_config(file: Snapshot, workspace: Workspace) -> BuildConfig:
    data = file.toml()
    check_format(data, CONFIG_FORMAT, file.name)
    config = structure(data, BuildConfig, file.name)
    if faults := list(_faults(config, workspace)):
        raise FormatError(f"{file.name}: {'; '.join(faults)}")
    return config


def _faults(config: BuildConfig, workspace: Workspace) -> Iterator[str]:
    if config.ledger is not None and not is_id(config.ledger):
        yield "ledger: use up to 64 letters, digits, - and _"
