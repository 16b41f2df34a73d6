"""Read a workspace's files, parsing or hashing each again only when it has changed."""

import hashlib
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar, cast

from port.analysis.rom import SurveyCache
from port.core.errors import FileError, RomError
from port.core.paths import path_inside, real_path
from port.core.read import Snapshot, file_sha256, read_named, settled_stamp, with_contents
from port.workspace.source_index import digest

T = TypeVar("T")


def candidate_sha256(files: Mapping[str, bytes]) -> str:
    """Names a set by all its files: the SHA-256 of `sha256sum`'s listing of them, by name."""
    return digest({name.lower(): hashlib.sha256(data).hexdigest() for name, data in files.items()})


class Files:
    """A cache of parsed and hashed files. Paths are from the root, with forward slashes."""

    def __init__(
        self,
        root: Path,
        may_read: Callable[[Path], bool] = lambda _: True,
        cache: SurveyCache | None = None,
    ) -> None:
        self.root, self._cache = root, cache
        self._may_read = may_read  # asked of sets, which may lie outside the root
        self._kept: dict[tuple[object, object], tuple[object, Any]] = {}

    def exists(self, path: str) -> bool:
        return os.path.lexists(self.root / path)

    def stems(self, folder: str, ending: str) -> list[str]:
        """The names in a folder that have this ending, without it, in order."""
        if not self.exists(folder):
            return []
        try:
            names = os.listdir(path_inside(self.root, folder))  # noqa: PTH208
        except OSError as error:
            raise FileError(f"cannot list {folder}: {error.strerror}", "Check it.") from None
        return sorted(n.removesuffix(ending) for n in names if n.endswith(ending) and n[0] != ".")

    def parsed(self, path: str, parse: Callable[[Snapshot], T]) -> T:
        """`parse` must be the same function each time. Its snapshot is named `path`."""
        inside = path_inside(self.root, path)
        return self._once((path, parse), [inside], lambda: parse(read_named(self.root, path)))

    def sha256(self, path: str) -> str:
        """Of a file of any size."""
        inside = path_inside(self.root, path)
        return self._once((path, "file"), [inside], lambda: file_sha256(inside))

    def set_sha256(self, path: Path) -> str:
        """`candidate_sha256` of a zip, a 7z or a folder, from its bytes and not its directory."""
        if not self._may_read(path):
            raise FileError(
                f"{path} leads outside the folders that may be read",
                "The operator can allow its folder with --roms.",
            )
        return self._once((path, "set"), with_contents(path), lambda: self._set_sha256(path))

    def _set_sha256(self, path: Path) -> str:
        """Hashing an archive is ten times as quick as unpacking it, so the cache goes by that."""
        if self._cache is None or not path.is_file():
            return _hash_set(path)
        packed = file_sha256(path)

        def unpacked() -> str:
            found = _hash_set(path)
            if file_sha256(path) != packed:
                raise FileError(f"{path} changed while it was being read", "Try again.")
            return found

        return self._cache.analysis("candidate", str, (real_path(path).name, packed), unpacked)

    def _once(self, key: tuple[object, object], paths: list[Path], make: Callable[[], T]) -> T:
        identity = {path: settled_stamp(path) for path in paths}
        if all(identity.values()) and (kept := self._kept.get(key)) and kept[0] == identity:
            return cast(T, kept[1])
        value = make()
        self._kept[key] = identity, value
        return value


def _hash_set(path: Path) -> str:
    from port.rom.containers import Container

    container = Container(path)
    if container.links:
        raise RomError(f"{path} holds a link, {container.links[0]}", "Put the real file there.")
    names = ["/".join((*member.folders, member.name)) for member in container.members]
    if not names or len(set(names)) < len(names):
        fault = "two files of one name" if names else "no files"
        raise RomError(f"{path} holds {fault}", "Build it again.")
    contents = container.read(container.members)
    return digest({n: hashlib.sha256(d).hexdigest() for n, d in zip(names, contents, strict=True)})
