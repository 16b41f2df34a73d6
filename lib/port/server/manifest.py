"""Make the answer of `server_manifest`."""

from collections.abc import Mapping
from typing import Literal

import attrs

from port.core.result import Coverage, Finding, Result, Validation, conclude
from port.core.version import VERSION
from port.server import limits
from port.server.rom_cache import RomCache
from port.server.watch import Watch

MANIFEST_TOOL = "server_manifest"
MANIFEST_DESCRIPTION = (
    "This server's version, folders, limits and snapshot id, the tools it offers with the "
    "evidence tier of each, and those it withholds and why."
)


@attrs.frozen
class Offered:
    tool: str
    tier: str | None


@attrs.frozen
class Withheld:
    tool: str
    why: str


@attrs.frozen
class ServerLimits:
    message_bytes: int = limits.MESSAGE_BYTES
    reply_bytes: int = limits.REPLY_BYTES
    default_reply_bytes: int = limits.DEFAULT_REPLY_BYTES
    page_items: int = limits.PAGE_ITEMS


@attrs.frozen
class Manifest:
    version: str
    read_only: bool
    root: str
    roms: tuple[str, ...]
    snapshot: str
    files: int  # in the workspace
    watching: Literal["events", "every_call"]  # how it learns of an edit
    limits: ServerLimits
    exposed: tuple[Offered, ...]
    withheld: tuple[Withheld, ...]


def manifest(
    rom_cache: RomCache, watch: Watch, standings: Mapping[str, Validation]
) -> Result[Manifest]:
    """`standings` are by tool."""
    offered = [Offered(tool, s.tier) for tool, s in standings.items() if s.validated]
    withheld = [Withheld(tool, s.why_not or "") for tool, s in standings.items() if not s.validated]
    findings = [fault.finding for fault in rom_cache.plugins.faults]
    if withheld:
        message = f"{len(withheld)} of {len(standings)} tools have no passing, matching receipt."
        remedy = "The operator reruns the controls that result.withheld names."
        findings.append(Finding("tools_withheld", "review", "server", message, remedy))
    index = watch.index()
    if index.cut_short:
        message = f"The snapshot id covers only the first {len(index.files):,} files."
        findings.append(Finding("root_too_large", "review", "server", message, "Narrow --root."))
    record = Manifest(
        version=VERSION,
        read_only=True,
        root=str(rom_cache.root),
        roms=tuple(map(str, rom_cache.roms)),
        snapshot=index.snapshot,
        files=len(index.files),
        watching="events" if watch.notified else "every_call",
        limits=ServerLimits(),
        exposed=tuple(offered),
        withheld=tuple(withheld),
    )
    return conclude(record, findings, Coverage(f"the receipts of {len(standings)} tools"), {})
