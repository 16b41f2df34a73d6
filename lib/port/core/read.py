"""Read a file into an immutable snapshot, or raise a clear error."""

import contextlib
import hashlib
import os
import re
import stat
import time
from collections.abc import Container, Iterator
from pathlib import Path, PurePath
from typing import Any, BinaryIO, cast

import attrs

from port.core.errors import FileError, FormatError
from port.core.json import strict_json
from port.core.paths import path_inside, real_path
from port.core.toml import parse_toml

TEXT_LIMIT = 16 << 20
VALUE_LIMIT = 1 << 22  # in a JSON file: three bytes of it can take seventy of memory
_TICK = 50_000_000  # ns; a file system's clock is coarser than it looks
_WHOLE_SECONDS_TICK = 2_000_000_000  # as on FAT
_UNMARKED = re.compile(rb"(?:[\t\n\r -~]\0){4}")


@attrs.frozen
class Snapshot:
    name: str
    data: bytes = attrs.field(repr=False)

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.data).hexdigest()

    @property
    def is_utf16(self) -> bool:
        """Notepad and PowerShell write it, with a mark, when asked for "Unicode"."""
        return self.data[:2] in (b"\xff\xfe", b"\xfe\xff")

    def text(self) -> str:
        # PowerShell's >> also appends it, with no mark, to a file in any encoding.
        if not self.is_utf16 and b"\0" in self.data and _UNMARKED.search(self.data):
            raise FormatError(
                f"{self.name} looks like UTF-16 without a byte order mark, in whole or in part",
                "Save it as UTF-8.",
            )
        try:
            return self.data.decode("utf-16" if self.is_utf16 else "utf-8-sig")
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


def read_given(path: Path, limit: int) -> Snapshot:
    """Read a file that the operator named. Links are resolved once, here."""
    return _read(real_path(path), limit)


def open_given(path: Path) -> contextlib.AbstractContextManager[BinaryIO]:
    """As `read_given`, for a file too large to hold. It must not change before it is closed."""
    return _opened(real_path(path))


def read_optional(root: Path, relative: str | PurePath) -> Snapshot:
    """As `read_inside`, but a file that is not there is empty."""
    there = os.path.lexists(root / relative)
    return read_inside(root, relative) if there else Snapshot(str(root / relative), b"")


def file_sha256(path: Path) -> str:
    """Of a file of any size."""
    with open_given(path) as file:
        return stream_sha256(file)


def stream_sha256(file: BinaryIO) -> str:
    """Of all of it, wherever its position is."""
    file.seek(0)
    return hashlib.file_digest(cast(Any, file), "sha256").hexdigest()


def stamp_of(status: os.stat_result) -> tuple[int, ...]:
    """Changes when the file is replaced or written to."""
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def file_stamp(path: Path | str) -> tuple[int, ...] | None:
    """With the time of change, which cannot be set back. None if there is no such file."""
    try:
        return *stamp_of(status := os.stat(path)), status.st_ctime_ns  # noqa: PTH116
    except (OSError, ValueError):
        return None


def settled_stamp(path: Path | str) -> tuple[int, ...] | None:
    """None also while the file is so new that another edit could keep its times."""
    if (stamp := file_stamp(path)) is None:
        return None
    now, tick = time.time_ns(), _TICK if stamp[-1] % 10**9 else _WHOLE_SECONDS_TICK
    return stamp if all(abs(now - then) >= tick for then in stamp[-2:]) else None


def with_contents(path: Path) -> list[Path]:
    """The path and, if it is a folder, all that is in it."""
    return [path, *(sorted(path.rglob("*")) if path.is_dir() else ())]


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
