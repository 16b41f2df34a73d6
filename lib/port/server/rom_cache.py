"""Load only the sets in the server's folders, and keep the last few in memory."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import attrs

from port.analysis.rom import Rom
from port.core.errors import ArgumentError, FileError, RomError
from port.core.progress import stage
from port.core.read import file_stamp, read_inside, with_contents
from port.games.manager import Plugins
from port.server.limits import KEPT_ROMS
from port.server.plugins import InstalledPlugins
from port.workspace.cache import CacheReader
from port.workspace.find_sets import find_sets, with_ids
from port.workspace.names import WORKSPACE_FILE, is_id
from port.workspace.port_toml import SetEntry, Workspace, load_set, parse_workspace
from port.workspace.recipe import Recipe
from port.workspace.retail_receipts import receipt_names

_Described = list[tuple[Recipe, SetEntry | None]]  # a set and its bases


@attrs.frozen
class _Kept:
    described: _Described
    files: list[object]
    rom: Rom
    receipts: list[str]  # they are only ever added or removed
    plugins: Plugins

    def is_current(self, described: _Described, receipts: list[str], plugins: Plugins) -> bool:
        same = (self.described, self.receipts) == (described, receipts) and self.plugins is plugins
        return same and self.files == identities(self.rom.image.sources)


class RomCache:
    """Not thread-safe: the server runs one call at a time."""

    def __init__(
        self,
        root: Path,
        roms: Sequence[Path],
        plugins: Plugins | InstalledPlugins,
        cache: CacheReader | None = None,
    ) -> None:
        self.root = _folder(root, "--root")
        self.roms = tuple(_folder(folder, "--roms") for folder in roms)
        self._plugins = plugins
        self.cache = cache
        self._text: bytes | None = None
        self._workspace = Workspace(self.root)
        self._kept: dict[str, _Kept] = {}
        self._reread()

    @property
    def plugins(self) -> Plugins:
        given = self._plugins
        return given if isinstance(given, Plugins) else given.current()

    def workspace(self) -> Workspace:
        """As it stands now, with the sets in the folders that port.toml does not name."""
        self._reread()
        workspace = self._workspace
        listed = {Path(os.path.realpath(workspace.recipe(name).path)) for name in workspace.sets}
        folders = self.roms if self._text is not None else (*self.roms, self.root)
        paths = dict.fromkeys(path for folder in folders for path in find_sets(folder))
        unlisted = with_ids((path for path in paths if path not in listed), workspace.sets)
        self._workspace = attrs.evolve(workspace, unlisted=unlisted)
        return self._workspace

    def described(self) -> Workspace:
        """As port.toml stands now. The folders are not scanned again."""
        self._reread()
        return self._workspace

    def rom(self, name: str, allow_missing: bool = False) -> Rom:
        workspace = self.knowing(name)
        name = workspace.set_id(name)
        described = [(workspace.recipe(n), workspace.sets.get(n)) for n in workspace.lineage(name)]
        named = [recipe.path for recipe, _ in described]
        self._confine(named)
        for path in (p for recipe, _ in described for p in (*recipe.symbols, *recipe.traces)):
            if not Path(os.path.realpath(path)).is_relative_to(self.root):
                raise FileError(
                    f"{path} leads outside the server's root",
                    "Keep symbol files and traces in the workspace's folder.",
                )
            named.append(path)
        kept = self._kept.pop(name, None)
        receipts, plugins = receipt_names(self.root), self.plugins
        if not (kept and kept.is_current(described, receipts, plugins)):
            stage(f"loading {name}")
            before = identities(named)
            recipe = attrs.evolve(described[0][0], allow_missing=allow_missing, cache=self.cache)
            rom = load_set(workspace, name, recipe, plugins)
            if before != identities(named):
                raise FileError(f"{named[0]} changed while it was being read", "Try again.")
            kept = _Kept(described, identities(rom.image.sources), rom, receipts, plugins)
        self._confine(kept.rom.image.sources)  # a clone brings in its parent
        if kept.rom.program.data:
            self._kept[name] = kept  # last in the order of use
        if len(self._kept) > KEPT_ROMS:
            del self._kept[next(iter(self._kept))]
        for control in kept.rom.controls:
            if not (control.validated or allow_missing):  # port_games still says what is wrong
                raise RomError(f"{name} is refused: {control.why_not}", "Ask the operator.")
        return kept.rom

    def holds(self, rom: Rom) -> bool:
        return any(kept.rom is rom for kept in self._kept.values())

    def may_read(self, path: Path) -> bool:
        real = Path(os.path.realpath(path))
        return any(real.is_relative_to(folder) for folder in (self.root, *self.roms))

    def knowing(self, name: str) -> Workspace:
        """The workspace, scanned again if this id is new or has lost its file."""
        if not is_id(name):
            raise ArgumentError(
                f"{name[:80]!r} is not an id", "Paths are refused. port_games lists the ids."
            )
        self._reread()
        name = self._workspace.set_id(name)
        found = self._workspace.unlisted.get(name)
        known = name in self._workspace.sets or (found and found.exists())
        return self._workspace if known else self.workspace()

    def _reread(self) -> None:
        if not os.path.lexists(self.root / WORKSPACE_FILE):
            if self._text is not None:
                self._text, self._workspace = None, Workspace(self.root)
        elif (file := read_inside(self.root, WORKSPACE_FILE)).data != self._text:
            self._text, self._workspace = file.data, parse_workspace(self.root, file)

    def _confine(self, paths: Iterable[Path]) -> None:
        for path in paths:
            if not self.may_read(path):
                raise FileError(
                    f"{path} leads outside the folders that this server may read",
                    "The operator can allow its folder with --roms.",
                )


def _folder(given: Path, option: str) -> Path:
    folder = Path(os.path.realpath(given))
    if not (folder.is_dir() and os.access(folder, os.R_OK | os.X_OK)):
        raise FileError(f"{option} {given} is not a folder that can be read", "Check the path.")
    return folder


def identities(sources: Iterable[Path]) -> list[object]:
    """Changes with any file of a set. port.toml is compared by what it says of that set."""
    sets = (source for source in sources if source.name != WORKSPACE_FILE)
    # The folder too: a missing parent set may have come.
    return [(p, file_stamp(p)) for one in sets for p in (one.parent, *with_contents(one))]
