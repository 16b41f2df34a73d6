"""Load the installed plugins, and again when one is edited, installed or removed."""

import importlib
import sys
import threading
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path

from port.core.open_hook import on_open
from port.core.read import file_stamp
from port.games import hooks
from port.games.manager import Plugins, load_plugins


class InstalledPlugins:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._search_path = _stamps(map(Path, sys.path))
        self._entries = _entries()
        self._load()

    def current(self) -> Plugins:
        """The same object for as long as nothing has changed."""
        with self._lock:
            entries = self._entries
            if (search_path := _stamps(map(Path, sys.path))) != self._search_path:
                self._search_path, self._entries = search_path, _entries()
            if entries.keys() != self._entries.keys() or _stamps(self._files) != self._files:
                for name in self._modules():
                    del sys.modules[name]
                importlib.invalidate_caches()
                self._load()
            return self._plugins

    def _load(self) -> None:
        files: dict[Path, object] = {}

        def note(path: Path, _: bool) -> None:
            if path.suffix != ".pyc":
                files.setdefault(path, file_stamp(path))

        with on_open(note):
            self._plugins = load_plugins(self._entries.values())
        self._files = _stamps(self._sources()) | files

    def _modules(self) -> list[str]:
        packages = {entry.module.partition(".")[0] for entry in self._entries.values()} - {"port"}
        return [name for name in list(sys.modules) if name.partition(".")[0] in packages]

    def _sources(self) -> Iterator[Path]:
        """With the data beside them, which a plugin may read only when its game is wanted."""
        for name in self._modules():
            if file := getattr(sys.modules[name], "__file__", None):
                yield Path(file)
                yield from Path(file).parent.glob("*.toml")


def _entries() -> dict[tuple[str, str], metadata.EntryPoint]:
    return {(one.name, one.value): one for one in metadata.entry_points(group=hooks.GROUP)}


def _stamps(paths: Iterable[Path]) -> dict[Path, object]:
    return {path: file_stamp(path) for path in paths}
