"""Add files that hold a game's bytes or art to .gitignore."""

import os
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePath

from port.core.errors import FileError, PortError
from port.core.paths import real_path
from port.core.read import read_optional
from port.workspace.names import WORKSPACE_FILE, find_root

IGNORE = ".gitignore"
RUN_FOLDERS = "/runs/*/"
_GIT_SECONDS = 20


def keep_out_of_git(*paths: Path) -> None:
    """Make git ignore these files or folders. Call it before they are written.

    Each gets a line in the nearest .gitignore, unless a line there covers it. Nothing is done for
    a path that is in neither a workspace nor a repository.
    """
    for path in map(resolved, paths):
        if (folder := _nearest(path)) is None:
            continue
        inner = path.relative_to(folder)
        if re.search("[\r\n]", str(inner)):
            raise FileError(f"git cannot be told to ignore {str(path)!r}", "Choose a plain name.")
        try:
            if not _decided(read_lines(folder, IGNORE), inner):
                is_run = _in_run(inner) and os.path.lexists(folder / WORKSPACE_FILE)
                append_lines(folder, IGNORE, [RUN_FOLDERS if is_run else pattern(inner)])
        except PortError as error:
            raise FileError(
                f"{path} would hold a game's bytes, and git cannot be told to ignore it: "
                + error.cause,
                f"It was not written. {error.remedy}",
            ) from None


def is_tracked(path: Path) -> bool:
    """Is it in git's index, where no .gitignore applies, and not asked for by a `!` line?"""
    path = resolved(path)
    top = next((folder for folder in path.parents if os.path.lexists(folder / ".git")), None)
    if top is None or (git := shutil.which("git")) is None:
        return False
    import subprocess

    options = ("-c", "core.fsmonitor=false", "--literal-pathspecs", "ls-files", "--")
    try:
        listed = subprocess.run(
            [git, *options, path.relative_to(top)],
            cwd=top,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_GIT_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    if not listed.stdout or (folder := _nearest(path)) is None:
        return False
    return not _is_wanted(read_lines(folder, IGNORE), path.relative_to(folder))


def resolved(path: Path) -> Path:
    """With the links in its folder resolved. A link under its own name is not followed."""
    return real_path(path) if path.name in ("", "..") else real_path(path.parent) / path.name


def workspace_around(path: Path) -> Path | None:
    return find_root(resolved(path).parent)


def pattern(inner: PurePath) -> str:
    """The .gitignore line for this one path."""
    return "/" + re.sub(r"[][*?\\]| $", r"\\\g<0>", inner.as_posix())


def read_lines(folder: Path, name: str) -> list[str]:
    """Of one of git's files, which need not exist."""
    data = _read(folder, name).removeprefix(b"\xef\xbb\xbf")
    return [os.fsdecode(line) for line in data.splitlines()]


def append_lines(folder: Path, name: str, lines: Iterable[str]) -> None:
    """In one write at the end of the file, so that two processes need no lock."""
    old = _read(folder, name)
    end = b"\r\n" if b"\r\n" in old else b"\n"
    if not (new := b"".join(os.fsencode(line) + end for line in lines)):
        return
    try:
        with (folder / name).open("ab") as file:
            file.write(end + new if old and not old.endswith(b"\n") else new)
    except OSError as error:
        raise FileError(f"cannot write {folder / name}: {error.strerror}", "Check it.") from None


def _read(folder: Path, name: str) -> bytes:
    data = read_optional(folder, name).data
    if b"\0" in data:
        raise FileError(f"{name} looks like UTF-16, which git cannot read", "Save it as UTF-8.")
    return data


def _nearest(path: Path) -> Path | None:
    """The folder whose .gitignore decides whether `path` is ignored."""
    found = None
    for folder in path.parents:
        if os.path.lexists(folder / ".git") or os.path.lexists(folder / WORKSPACE_FILE):
            return found or folder
        if found is None and os.path.lexists(folder / IGNORE):
            found = folder
    return None


def _decided(lines: Sequence[str], inner: PurePath) -> bool:
    """Only plain patterns are understood. A miss costs one redundant line."""
    if _is_wanted(lines, inner):
        return True
    folders = inner.parents[:-1]
    covering = {
        "*",
        pattern(inner),
        *([f"*{inner.suffix}"] if inner.suffix[1:].isalnum() else []),
        *(pattern(folder) + end for folder in folders for end in ("", "/")),
        *(f"{folder.name}/" for folder in folders if folder.name.isalnum()),
        *([RUN_FOLDERS] if _in_run(inner) else []),
    }
    last = next((line for line in reversed(lines) if line in covering or line[:1] == "!"), "!")
    return last[0] != "!"


def _is_wanted(lines: Sequence[str], inner: PurePath) -> bool:
    return f"!{pattern(inner)}" in lines


def _in_run(inner: PurePath) -> bool:
    return inner.parts[0] == "runs" and len(inner.parts) > 2
