"""Add the ROM sets in a folder to a workspace's port.toml."""

import contextlib
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import attrs

from port.analysis.identify import identify
from port.boards.cps2.catalogue import catalogue
from port.boards.cps2.reset import reset_findings
from port.cli import port_toml_text as workspace_text
from port.cli.git_files import rom_files, write_git_files
from port.core.errors import FileError, FormatError, PortError, RomError
from port.core.read import Snapshot, read_inside
from port.core.result import Coverage, Finding, Result, conclude
from port.core.words import counted
from port.games.manager import Plugins, load_plugins
from port.rom.containers import Container
from port.rom.patches.files import holds_patches
from port.store.atomic import write_bytes
from port.workspace.find_sets import find_sets, with_ids
from port.workspace.names import WORKSPACE_FILE
from port.workspace.port_toml import Workspace, parse_workspace
from port.workspace.recipe import Recipe, load_rom

# Beyond this a folder is a whole MAME collection, where opening every archive takes minutes.
MANY_SETS = 200
_WORTH_SAYING = 20


@attrs.frozen
class AddedSet:
    id: str
    file: str
    title: str
    plugin: str | None  # the game whose facts it gets
    sha256: str


@attrs.frozen
class AddedSets:
    file: str
    added: tuple[AddedSet, ...]
    kept: int


def enlist(root: Path, folders: Sequence[Path]) -> Result[AddedSets]:
    root = Path(os.path.realpath(root))
    file, before = root / WORKSPACE_FILE, _text(root)
    workspace = parse_workspace(
        root, Snapshot(str(file), (before or workspace_text.HEADER).encode())
    )
    listed = {os.path.realpath(workspace.recipe(name).path) for name in workspace.sets}
    findings: list[Finding] = []
    found = {os.path.realpath(p): p for folder in folders for p in _candidates(folder, findings)}
    paths = with_ids((path for real, path in found.items() if real not in listed), workspace.sets)
    plugins = load_plugins()
    if len(paths) > _WORTH_SAYING:
        print(f"Reading {counted(len(paths), 'set')}...", file=sys.stderr, flush=True)
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        outcomes = list(pool.map(lambda name: _examine(name, paths[name], plugins), paths))
    added = [one for outcome in outcomes for one in outcome if isinstance(one, AddedSet)]
    failed = [one for outcome in outcomes for one in outcome if isinstance(one, Finding)]
    if not added and not listed & found.keys():
        raise _nothing_in(folders, failed)
    if added:
        tables = "".join(
            workspace_text.set_table(a.id, paths[a.id], root, a.sha256, a.title) for a in added
        )
        if before is None:
            text = workspace_text.HEADER + tables + workspace_text.next_steps(*_example_port(added))
        else:
            text = _appended(before, tables)
        _save(root, before, text)
    findings += write_git_files(root, _sets(workspace, paths, added))
    record = AddedSets(str(file), tuple(added), len(workspace.sets))
    inputs = {one.id: one.sha256 for one in added}
    return conclude(
        record, failed + findings, Coverage(f"{counted(len(added), 'set')} added"), inputs
    )


def _sets(
    workspace: Workspace, found: Mapping[str, Path], added: Sequence[AddedSet]
) -> Iterator[Path]:
    """The paths that hold a game's bytes. A lone file that does not load may be the user's own."""
    loaded = {one.id for one in added}
    for name, path in found.items():
        yield from [path] if name in loaded else rom_files(path) if path.is_dir() else ()
    for name, entry in workspace.sets.items():
        path = workspace.recipe(name).path
        with contextlib.suppress(PortError):
            if not (entry.base and holds_patches(Container(path))):
                yield path


def _example_port(added: Sequence[AddedSet]) -> tuple[str, str]:
    """Choose the donor and host for port.toml's example: the manual's pair, if present."""
    ids = [one.id for one in added]
    hosts = [name for name in ids if name != "xmvsf"] or ids
    host = "mvsc" if "mvsc" in ids else hosts[-1]
    donors = [name for name in ids if name != host] or ids
    return "xmvsf" if "xmvsf" in ids else donors[0], host


def _text(root: Path) -> str | None:
    there = os.path.lexists(root / WORKSPACE_FILE)
    return read_inside(root, WORKSPACE_FILE).text() if there else None


def _candidates(folder: Path, findings: list[Finding]) -> Iterator[Path]:
    if not folder.exists():
        raise FileError(f"{folder} does not exist", "Name a folder of ROM sets.")
    paths = list(find_sets(folder)) if folder.is_dir() else [folder]
    if len(paths) > MANY_SETS:
        names = catalogue().sets
        known = [path for path in paths if re.split("[^a-z0-9]", path.name.lower())[0] in names]
        others = counted(len(paths) - len(known), "set has", "sets have")
        verb = "was" if len(paths) - len(known) == 1 else "were"
        message = f"{others} no CPS-2 set's name and {verb} not opened."
        remedy = "Add a renamed set or a hack by its path: portkernel init PATH."
        findings.append(Finding("not_opened", "note", str(folder), message, remedy))
        paths = known
    yield from paths


def _examine(name: str, path: Path, plugins: Plugins) -> list[AddedSet | Finding]:
    place = str(path)  # sets in different folders often share a name
    try:
        place.encode()
        rom = load_rom(Recipe(path), plugins=plugins)
        found = identify(rom).result
    except UnicodeEncodeError:
        return [Finding("not_loaded", "warning", place, "Its path is not text.", "Rename it.")]
    except PortError as error:
        return [Finding("not_loaded", "warning", place, error.cause, error.remedy)]
    title = rom.game.title if rom.game else found.description
    added = AddedSet(name, path.name, title, rom.game.name if rom.game else None, rom.image.sha256)
    # The pin is the program's, so it still holds once the key is replaced.
    wrong = (attrs.evolve(f, severity="warning", place=place) for f in reset_findings(rom.image))
    return [added, *wrong]


def _nothing_in(folders: Sequence[Path], failed: Sequence[Finding]) -> PortError:
    where = ", ".join(map(str, folders))
    if not failed:
        return FileError(
            f"there is no ROM set in {where}", "Name a folder of zips, 7z files or set folders."
        )
    reasons = " ".join(f"{f.place}: {f.message.rstrip('.')}. {f.next}" for f in failed[:5])
    more = f" {len(failed) - 5} more failed." if failed[5:] else ""
    return RomError(f"no set in {where} could be loaded, so nothing was written", reasons + more)


def _appended(text: str, tables: str) -> str:
    added = tables if text.endswith("\n") else f"\n{tables}"
    return text + (added.replace("\n", "\r\n") if "\r\n" in text else added)


def _save(root: Path, before: str | None, text: str) -> None:
    file = root / WORKSPACE_FILE
    try:
        parse_workspace(root, Snapshot(str(file), text.encode()))
    except FormatError:
        raise FormatError(
            f"{file} holds its sets in an inline table, which cannot be added to",
            "Write each as [sets.ID]. Nothing was changed.",
        ) from None
    if _text(root) != before:
        raise FileError(f"{file} was edited meanwhile", "Nothing was changed. Try again.")
    old = b"" if before is None else read_inside(root, WORKSPACE_FILE).data
    encoding = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}.get(old[:2], "utf-8")
    write_bytes(file, old + text.removeprefix(before or "").encode(encoding))
