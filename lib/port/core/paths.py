"""Resolve the paths that users write, and keep them inside a folder."""

import errno
import os
import stat
import unicodedata
from pathlib import Path, PurePath

from port.core.errors import FileError, wrong_type

_JUNCTION = 0xA0000003  # the reparse tag of Windows' other kind of link


def check_path(name: str, value: object) -> None:
    """Refuse a Python caller's argument that is no path."""
    if not isinstance(value, str | os.PathLike):
        raise wrong_type(name, "a path", value, "Give a str or a Path.")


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


def path_from(root: Path, path: Path) -> str:
    """How a record names `path`, so that `located` finds it again after the two have moved."""
    try:
        return PurePath(os.path.relpath(path, root)).as_posix()
    except ValueError:  # on another drive
        return path.as_posix()


def leaves(path: str) -> bool:
    """Whether a path from a folder leads out of it."""
    return bool(PurePath(path).anchor) or ".." in PurePath(path).parts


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


def real_path(path: Path) -> Path:
    """With every link resolved."""
    return Path(os.path.realpath(nameable(path)))


def nameable(path: Path) -> Path:
    """Refuse a path that no file can have, for which `exists` and `is_dir` would raise."""
    try:
        path.lstat()
    except (OSError, ValueError) as error:
        if not isinstance(error, OSError) or error.errno == errno.ENAMETOOLONG:
            cause = f"{str(path)[-80:]!r} cannot be the name of a file"
            raise FileError(cause, "Check the path.") from None
    return path
