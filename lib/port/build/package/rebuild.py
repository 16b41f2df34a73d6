"""From a package and the player's own sets to the set that it describes."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import attrs

from port.analysis.rom import Rom
from port.build.compose import compose
from port.build.deliver import stage_set
from port.build.package.format import Needed, Package, content_sha256, read_package
from port.build.package.writes import replay
from port.core.errors import FormatError, PortError, RomError
from port.core.result import Coverage, Result, conclude
from port.core.words import some
from port.ops.support.declare import with_receipts
from port.plan.growth import grown
from port.store.protected_paths import protect_workspaces
from port.store.transaction import together
from port.workspace.argument_checks import checked
from port.workspace.build_receipts import BuiltFile, Companion
from port.workspace.names import is_id
from port.workspace.recipe import Recipe, load_rom


@attrs.frozen
class Rebuilt:
    build: str
    board: str
    out: str
    candidate_sha256: str
    files: tuple[BuiltFile, ...]
    companions: tuple[Companion, ...]
    launch: str | None  # None if no stock emulator runs it


@checked
def apply_package(
    package: str | os.PathLike[str],
    roms: Iterable[str | os.PathLike[str]],
    out: str | os.PathLike[str],
    *,
    force: bool = False,
) -> Result[Rebuilt]:
    """Make a package's set from the sets at `roms`, in any order. Nothing is analysed or run.

    Args:
        force: Replace a file at `out` that portkernel did not write.
    """
    source, out = Path(package), Path(out)
    protect_workspaces(out)
    described = read_package(source)
    if not is_id(described.build) or described.host not in described.sets:
        raise FormatError(f"{source.name} names no build or no host", "Get it again.")
    found = _find(described, [Path(rom) for rom in roms])
    if others := [
        f for name, rom in found.items() for f in _other_files(rom, described.sets[name])
    ]:
        raise RomError(
            f"these files are not the ones that the package was made from: {some(others)}",
            "Nothing was written. Use clean sets.",
        )
    games = {name: rom.image for name, rom in found.items()}
    host = grown(found[described.host], described.grow_to).image
    edits, tiles = replay(described.writes, games)
    composed = compose(host, described.board, edits, tiles, out.name)
    if content_sha256(composed) != described.content_sha256:
        raise FormatError(
            "the package does not make the set that it states", "Nothing was written. Get it again."
        )
    inputs = (source, *(path for image in games.values() for path in image.sources))
    name, title = described.build, described.title
    with together((*host.sources, *inputs), force=force) as staging:
        made = stage_set(staging, Path(), out, host, composed, name, title)
    record = Rebuilt(
        name,
        described.board,
        str(out),
        made.candidate_sha256,
        made.files,
        made.companions,
        made.launch,
    )
    coverage = Coverage(f"rebuilding {name}, to the hash that {source.name} states", (), made.gaps)
    hashes = {name: image.sha256 for name, image in games.items()}
    return with_receipts(conclude(record, made.findings, coverage, hashes), ("build",))


def _find(package: Package, paths: Sequence[Path]) -> dict[str, Rom]:
    found: dict[str, Rom] = {}
    seen: dict[Path, str] = {}
    # Bases first, so that a hack which is given as a patch has one to apply to.
    for name, needed in sorted(package.sets.items(), key=lambda item: item[1].base is not None):
        fitting, strangers = [], []
        for path in paths:
            try:
                rom = load_rom(_recipe(path, needed, found.get(needed.base or "")))
            except PortError as error:
                seen.setdefault(path, f"does not load ({error.cause.rstrip('.')})")
                continue
            seen[path] = f"has {rom.image.sha256}"
            if rom.image.sha256 == needed.sha256:
                fitting.append(rom)
            elif all(rom.image.sha256 != other.sha256 for other in package.sets.values()):
                strangers.append(rom)
            else:
                seen[path] = f"is another of its sets ({rom.image.sha256})"
        if not fitting:
            given = "; ".join(f"{path.name or path} {state}" for path, state in seen.items())
            raise RomError(
                f"the package needs {_called(name, needed)} with the program SHA-256 "
                + needed.sha256
                + (f", and {given}" if given else "")
                + _nearest(strangers, needed),
                f"Nothing was written. Give the clean revision of each of "
                f"{some([_called(*pair) for pair in package.sets.items()])}.",
            )
        # A hack of the graphics alone has its base's program.
        found[name] = min(fitting, key=lambda rom: len(_other_files(rom, needed)))
    return found


def _nearest(roms: Sequence[Rom], needed: Needed) -> str:
    """The files that differ, if one of `roms` has some of the needed ones."""
    files = min((_other_files(rom, needed) for rom in roms), key=len, default=[])
    return f"; these files differ: {some(files)}" if 0 < len(files) < len(needed.files) else ""


def _called(id: str, needed: Needed) -> str:
    """A hack's file often has the name of its base's."""
    return f"{needed.name} (the hack {id})" if needed.base else needed.name


def _recipe(path: Path, needed: Needed, base: Rom | None) -> Recipe:
    return Recipe(path, needed.board, needed.base_address, needed.set, needed.layout, hack_of=base)


def _other_files(rom: Rom, needed: Needed) -> list[str]:
    files = rom.image.identity().files if rom.image.identity else ()
    crcs = {file.name: file.crc32 for file in files}
    return [
        f"{name} of {rom.image.name} ({_crc(crcs.get(name))}, not {crc:08x})"
        for name, crc in needed.files.items()
        # Another version's catalogue may give the file another name.
        if (crcs[name] != crc if name in crcs else crc not in crcs.values())
    ]


def _crc(crc: int | None) -> str:
    return "missing" if crc is None else f"{crc:08x}"
