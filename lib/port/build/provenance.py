"""Which games a build read, down to the files that the pin in port.toml does not cover."""

from collections.abc import Iterator, Mapping
from pathlib import PurePath

from port.analysis.rom import Rom
from port.core.errors import RomError
from port.core.result import Finding
from port.core.words import some
from port.plan.config.build import BuildConfig
from port.workspace import build_receipts
from port.workspace.build_receipts import BuildReceipt, SetRead
from port.workspace.port_toml import Workspace


def sets_read(workspace: Workspace, sets: Mapping[str, Rom], host: str) -> dict[str, SetRead]:
    return {
        name: SetRead(
            sets[name].image.sha256,
            build_receipts.entry_sha256(workspace, name),
            build_receipts.file_crcs(sets[name]),
            build_receipts.twins_sha256(workspace, name, host),
            build_receipts.facts_sha256(sets[name]),
            build_receipts.content_sha256(sets[name]),
        )
        for name in sorted(sets)
    }


def ports_read(workspace: Workspace, config: BuildConfig) -> dict[str, str]:
    named = {entry.port for entry in config.fighters.values() if entry.port}
    return {name: build_receipts.port_sha256(workspace, name) for name in sorted(named)}


def other_boards(workspace: Workspace, config: BuildConfig, board: str) -> Iterator[Finding]:
    """A config takes no board from its ports, since they may differ."""
    for name in ports_read(workspace, config):
        if (wanted := workspace.ports[name].board) not in (None, board):
            message = f"This set is for {board}, and [ports.{name}] is for {wanted}."
            remedy = f'If that is not meant, put board = "{wanted}" at the top of the config.'
            yield Finding("port_differs", "warning", name, message, remedy)


def refuse_changed(workspace: Workspace, sets: Mapping[str, Rom], last: BuildReceipt) -> None:
    """A new pin says that the change is meant. Nothing else does."""
    for name, rom in sorted(sets.items()):
        then, entry, now = last.sets.get(name), workspace.sets.get(name), rom.image.sha256
        if then is None or (entry and entry.sha256 and now != then.sha256):
            continue
        changes = build_receipts.changed_files(rom, then)
        if now != then.sha256:
            changes.append(f"its program has SHA-256 {now}, and had {then.sha256}")
        if changes:
            raise RomError(
                f"{name} is not the set that {last.build} was last built from: "
                + "; ".join(changes),
                "Nothing was written. Put that set back, or build with --accept-sets if the "
                "change is meant.",
            )


def refuse_bad_dumps(
    workspace: Workspace, sets: Mapping[str, Rom], last: BuildReceipt | None
) -> None:
    """Unless port.toml calls the set a hack, or an earlier build accepted it."""
    for name, rom in sorted(sets.items()):
        is_known = workspace.lineage(name)[1:] or (last and name in last.sets)
        if not is_known and (doubt := next(doubts(name, rom), None)):
            raise RomError(
                f"{name} may be a bad dump. {doubt.message.rstrip('.')}",
                "Nothing was written. Use a clean set, or build with --accept-sets if the change "
                "is meant.",
            )


def doubts(name: str, rom: Rom) -> Iterator[Finding]:
    """A catalogued program with other graphics, sound or key is a bad dump or a hack."""
    files = rom.image.identity().files if rom.image.identity else ()
    stock = all(file.state == "matching" for file in files if file.region == "program")
    changes = [
        f"{file.name} (CRC-32 {file.crc32:08x}, not {file.expected_crc32:08x})"
        for file in files
        if file.state == "modified"
    ]
    if stock and changes:
        yield Finding(
            "files_modified",
            "warning",
            name,
            f"Its program is as MAME lists it, but not {some(changes)}.",
            "Use a clean set, unless the change is meant: players will not have these files.",
        )


def hint_files(workspace: Workspace, name: str, rom: Rom) -> dict[str, str]:
    """The hashes of a set's symbol files and traces, where they lie inside the workspace."""
    entry = workspace.sets.get(name)
    paths = map(PurePath, (*entry.symbols, *entry.traces) if entry else ())
    return {
        path.as_posix(): rom.hint_files[path.name]
        for path in paths
        if path.name in rom.hint_files and not path.anchor and not {"..", "~"} & {*path.parts}
    }
