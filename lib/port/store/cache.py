"""Write the cache. Entries appear whole and never change, so no lock is needed."""

import contextlib
import os
import re
import time
from pathlib import Path

import attrs

from port.core.errors import FileError
from port.store.atomic import write_bytes
from port.store.ignore import IGNORE, append_lines, read_lines, workspace_around
from port.workspace.cache import ANALYSIS, ENDING, SIZE_LIMIT, CacheReader, entry

# The folder may be one that the user keeps other things in. Only these names are ever removed.
_ENTRY = re.compile(rf"[0-9a-f]{{64}}({re.escape(ENDING)}|{re.escape(ANALYSIS)})")
_DRAFT = re.compile(r"\.[0-9a-f]{12}\.part")
_ABANDONED = 24 * 3600  # seconds after which a draft's writer must have been killed


def _keep_out_of_git(folder: Path) -> None:
    """Analyses may hold pieces of the games, and the user may keep the cache in a workspace."""
    if workspace_around(folder / IGNORE):
        folder.mkdir(parents=True, exist_ok=True)
        held = read_lines(folder, IGNORE)
        append_lines(folder, IGNORE, (f"*{e}" for e in (ENDING, ANALYSIS) if f"*{e}" not in held))


@attrs.frozen
class Cache(CacheReader):
    """Keeps surveys and the planner's analyses on disk, for `load(..., cache=Cache())`.

    Args:
        folder: Where to keep them. By default, where the command line does.
        limit: In bytes. Beyond it, the entries that were used longest ago are removed.
    """

    limit: int = SIZE_LIMIT

    def _used(self, path: Path) -> None:
        # The access time, since a reader takes a new modification time for a changing file.
        with contextlib.suppress(OSError):
            os.utime(path, ns=(time.time_ns(), path.stat().st_mtime_ns))

    def _keep(self, path: Path, record: object, shared: object) -> None:
        with contextlib.suppress(FileError, OSError, TypeError):
            data = entry(path.name, record, shared)
            if len(data) <= min(self.limit, SIZE_LIMIT):
                _keep_out_of_git(path.parent)
                write_bytes(path, data)
                self._used(path)
                self._trim(path.parent)

    def _trim(self, folder: Path) -> None:
        entries = []
        for path in folder.iterdir():
            with contextlib.suppress(OSError):  # another process may be trimming too
                if _ENTRY.fullmatch(path.name):
                    status = path.lstat()
                    entries.append((status.st_atime_ns, status.st_size, path))
                elif (
                    _DRAFT.fullmatch(path.name) and time.time() - path.lstat().st_mtime > _ABANDONED
                ):
                    path.unlink()
        room = self.limit
        for _, size, path in sorted(entries, reverse=True):
            if (room := room - size) < 0:
                with contextlib.suppress(OSError):
                    path.unlink()
