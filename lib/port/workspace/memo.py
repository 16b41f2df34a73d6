"""Memoise what is worked out about a workspace until it changes. The server keeps one memo."""

from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, TypeVar, cast

from port.workspace.file_index import FileIndex, scan
from port.workspace.files import Files

T = TypeVar("T")


class Memo:
    def __init__(self, root: Path, may_read: Callable[[Path], bool]) -> None:
        self.files = Files(root, may_read)  # outlives `clear`: it knows when each file changes
        self._index: FileIndex | None = None
        self._kept: dict[Hashable, Any] = {}

    @property
    def index(self) -> FileIndex:
        if self._index is None:
            self._index = scan(self.files.root)
        return self._index

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._kept:
            self._kept[key] = make()
        return cast(T, self._kept[key])

    def clear(self, index: FileIndex) -> None:
        """Something has changed, and this is how the workspace stands now."""
        self._index = index
        self._kept.clear()
