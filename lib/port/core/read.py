"""The read path: a file becomes an immutable snapshot, or a clear error."""

import contextlib
import errno
import hashlib
import json
import math
import os
import stat
import unicodedata
from collections.abc import Container, Iterator
from pathlib import Path, PurePath
from typing import Any, BinaryIO, cast

import attrs

from port.core.errors import FileError, FormatError
from port.core.toml import parse_toml

TEXT_LIMIT = 16 << 20
VALUE_LIMIT = 1 << 22  # in a JSON file: three bytes of it can take seventy of memory
_JUNCTION = 0xA0000003  # the reparse tag of Windows' other kind of link


@attrs.frozen
class Snapshot:
    name: str
    data: bytes = attrs.field(repr=False)

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.data).hexdigest()

    def text(self) -> str:
        # Notepad and PowerShell write UTF-16 with a mark when asked for "Unicode".
        utf16 = self.data[:2] in (b"\xff\xfe", b"\xfe\xff")
        try:
            return self.data.decode("utf-16" if utf16 else "utf-8-sig")
        except UnicodeDecodeError as error:
            raise FormatError(
                f"{self.name}: byte {error.start} is not valid text", "Save the file as UTF-8."
            ) from None

    def toml(self, paths: Container[str] = ()) -> dict[str, Any]:
        """`paths` are the keys whose values are paths, in which a backslash is no escape."""
        return parse_toml(self.text(), self.name, paths)

    def json(self) -> Any:
        if sum(map(self.data.count, (b",", b"[", b"{"))) > VALUE_LIMIT:
            raise FormatError(f"{self.name} holds more than {VALUE_LIMIT:,} values", "Check it.")
        try:
            return strict_json(self.text())
        except ValueError as error:
            raise FormatError(f"{self.name} is not valid JSON: {error}") from None


def read_inside(root: Path, relative: str | PurePath, limit: int = TEXT_LIMIT) -> Snapshot:
    """Read a file below `root`, which the operator gave, following no link on the way."""
    return _read(path_inside(root, relative), limit)


def read_named(root: Path, relative: str) -> Snapshot:
    """As `read_inside`, but messages about its contents call it `relative`."""
    return Snapshot(relative, read_inside(root, relative).data)


def path_inside(root: Path, relative: str | PurePath) -> Path:
    """Where `relative` lies below `root`. It is an error if it leaves, or passes through a link."""
    inner = PurePath(as_on_disk(root, relative))
    if inner.anchor or ".." in inner.parts:
        raise FileError(f"{relative} lies outside {root}", "Use a path inside that folder.")
    path = root
    nameable(root / inner)
    for part in inner.parts:
        path /= part
        if is_link(path):
            raise FileError(f"{path} is a symbolic link", "Put the real file or folder there.")
    return path


def located(root: Path, path: str) -> Path:
    """A path that a workspace gives. It may leave `root`, and may start with ~."""
    expanded = os.path.expanduser(as_on_disk(root, path))  # noqa: PTH111 (it never raises)
    return nameable(root / as_on_disk(root, expanded))


def as_on_disk(root: Path, path: str | PurePath) -> str:
    """A path written on Windows or macOS works anywhere, unless a file has that very name."""
    text = str(path)
    if (text.isascii() and "\\" not in text) or os.path.lexists(root / text):
        return text
    if (text := text.replace("\\", "/")).isascii():
        return text
    found = PurePath()
    for part in PurePath(text).parts:  # macOS stores an accent apart from its letter
        forms = (part, *(unicodedata.normalize(form, part) for form in ("NFC", "NFD")))
        found /= next((form for form in forms if os.path.lexists(root / found / form)), part)
    return found.as_posix()


def is_link(path: Path) -> bool:
    try:
        status = path.lstat()
    except (OSError, ValueError):
        return False
    return stat.S_ISLNK(status.st_mode) or getattr(status, "st_reparse_tag", 0) == _JUNCTION


def read_given(path: Path, limit: int) -> Snapshot:
    """Read a file that the operator named. Links are resolved once, here."""
    return _read(real_path(path), limit)


def open_given(path: Path) -> contextlib.AbstractContextManager[BinaryIO]:
    """As `read_given`, for a file too large to hold. It must not change before it is closed."""
    return _opened(real_path(path))


def stream_sha256(file: BinaryIO) -> str:
    """Of all of it, wherever its position is."""
    file.seek(0)
    return hashlib.file_digest(cast(Any, file), "sha256").hexdigest()


def stamp_of(status: os.stat_result) -> tuple[int, ...]:
    """Changes when the file is replaced or written to."""
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def real_path(path: Path) -> Path:
    """With every link resolved."""
    return Path(os.path.realpath(nameable(path)))


def nameable(path: Path) -> Path:
    """After this, `exists` and `is_dir` answer for it. They raise for a name that cannot be."""
    try:
        path.lstat()
    except (OSError, ValueError) as error:
        if not isinstance(error, OSError) or error.errno == errno.ENAMETOOLONG:
            cause = f"{str(path)[-80:]!r} cannot be the name of a file"
            raise FileError(cause, "Check the path.") from None
    return path


def _read(path: Path, limit: int) -> Snapshot:
    with _opened(path) as file:
        if (size := os.fstat(file.fileno()).st_size) > limit:
            raise FileError(f"{path} has {size:,} bytes; the limit is {limit:,}", "Check the path.")
        data = file.read(size + 1)
    if len(data) != size:
        raise _changed(path)
    return Snapshot(str(path), data)


def _changed(path: Path) -> FileError:
    return FileError(f"{path} changed while it was being read", "Try again.")


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    # Where O_NOFOLLOW is missing, comparing lstat with fstat catches a link all the same.
    flags = os.O_RDONLY
    for name in ("O_NOFOLLOW", "O_BINARY", "O_NONBLOCK"):
        flags |= getattr(os, name, 0)
    try:
        before = path.lstat()
        if not stat.S_ISREG(before.st_mode):
            raise FileError(f"{path} is not a regular file")
        with os.fdopen(os.open(path, flags), "rb") as file:
            at = os.fstat(file.fileno())
            yield file
            seen = {stamp_of(s) for s in (before, at, os.fstat(file.fileno()), path.lstat())}
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}", "Check the path.") from None
    if len(seen) > 1:
        raise _changed(path)


def strict_json(text: str) -> Any:
    """Parse JSON. Duplicate keys and non-finite numbers raise ValueError, as bad syntax does."""
    try:
        return json.loads(
            text, object_pairs_hook=_unique, parse_float=_finite, parse_constant=_finite
        )
    except RecursionError:
        raise ValueError("nested too deeply") from None


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"duplicate key {key[:40]!r}")
        found[key] = value
    return found


def _finite(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError("non-finite number")
    return value
