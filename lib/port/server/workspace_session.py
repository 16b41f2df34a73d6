"""Give operations a memoised workspace, and drop the memo when anything changes."""

from pathlib import Path

import attrs

from port.analysis.rom import Rom
from port.server.rom_cache import RomCache, identities
from port.workspace.file_index import FileIndex
from port.workspace.files import Files
from port.workspace.memo import WorkspaceMemo
from port.workspace.port_toml import Workspace


class WorkspaceSession:
    """The snapshot id covers only the root, so it also tracks each set that is used."""

    def __init__(self, rom_cache: RomCache) -> None:
        self._rom_cache = rom_cache
        self._memo = WorkspaceMemo(Files(rom_cache.root, self._may_read, rom_cache.cache))
        self._snapshot: str | None = None
        self._used: dict[Path, list[object]] = {}
        self._plugins = rom_cache.plugins
        self._edition = 0

    def workspace(self, index: FileIndex) -> tuple[Workspace, int]:
        """The workspace, and an edition number that rises when earlier answers may be stale."""
        if index.snapshot != self._snapshot or index.cut_short or not self.holds():
            self._snapshot, self._used, self._plugins = index.snapshot, {}, self._rom_cache.plugins
            self._memo.clear(index)
            self._edition += 1
        lent = attrs.evolve(
            self._rom_cache.described(), loader=self._rom, may_read=self._may_read, memo=self._memo
        )
        return lent, self._edition

    def holds(self) -> bool:
        """Whether what the snapshot id leaves out is as it was when it was used."""
        sets = all(identities([path]) == was for path, was in self._used.items())
        return sets and self._plugins is self._rom_cache.plugins

    def _may_read(self, path: Path) -> bool:
        if (allowed := self._rom_cache.may_read(path)) and path not in self._used:
            self._used[path] = identities([path])
        return allowed

    def _rom(self, name: str) -> Rom:
        workspace = self._rom_cache.knowing(name)
        for each in workspace.lineage(name):  # first, since loading may fail
            self._may_read(workspace.recipe(each).path)
        rom = self._rom_cache.rom(name)
        for path in rom.image.sources:
            self._may_read(path)
        return rom
