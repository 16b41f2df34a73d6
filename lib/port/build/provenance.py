"""Which games a build read, down to the files that the pin in port.toml does not cover."""

import zlib
from collections.abc import Iterator, Mapping
from pathlib import PurePath

from port.core.errors import RomError
from port.core.result import Finding
from port.core.words import some
from port.measure.rom import Rom
from port.records.builds import BuildReceipt, SetRead, entry_sha256
from port.records.workspace import Workspace


def sets_read(workspace: Workspace, sets: Mapping[str, Rom]) -> dict[str, SetRead]:
    return {name: _set_read(workspace, name, sets[name]) for name in sorted(sets)}


def _set_read(workspace: Workspace, name: str, rom: Rom) -> SetRead:
    image = rom.image
    files = {image.name: zlib.crc32(image.program.data)}
    if image.identity:
        files = {f.name: f.crc32 for f in image.identity().files if f.crc32 is not None}
    return SetRead(image.sha256, entry_sha256(workspace, name), files)


def refuse_changed(workspace: Workspace, sets: Mapping[str, Rom], last: BuildReceipt) -> None:
    """A new pin says that the change is meant. Nothing else does."""
    for name, now in sets_read(workspace, sets).items():
        then, entry = last.sets.get(name), workspace.sets.get(name)
        if then is None or (entry and entry.sha256 and now.sha256 != then.sha256):
            continue
        changes = [
            f"{file} has CRC-32 {crc32:08x}, and had {then.files[file]:08x}"
            for file, crc32 in now.files.items()
            if then.files.get(file, crc32) != crc32
        ]
        if now.sha256 != then.sha256:
            changes.append(f"its program has SHA-256 {now.sha256}, and had {then.sha256}")
        if changes:
            raise RomError(
                f"{name} is not the set that {last.build} was last built from: "
                + "; ".join(changes),
                "Nothing was written. Put that set back, or build with --accept-sets if the "
                "change is meant.",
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
