"""A workspace's files by name, size and time, and one id for them all. No file is opened."""

import contextlib
import hashlib
import os
import stat
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import attrs

MOST_FILES = 200_000
ROOT = "./"
_NOT_ENTERED = ("__pycache__", "node_modules")
_TICK = 20_000_000  # ns; a file system's clock is coarser than it looks


class Stamp(NamedTuple):
    size: int
    modified: int  # ns
    changed: int  # ns; unlike `modified`, it cannot be set back
    regular: bool  # and not a link, a pipe or a device


@attrs.frozen(eq=False)
class Index:
    snapshot: str  # changes with any edit
    files: Mapping[str, Stamp]  # by path from the root, with forward slashes, in order
    unseen: tuple[str, ...]  # folders that could not be listed, or lay beyond MOST_FILES

    @property
    def cut_short(self) -> bool:
        return len(self.files) >= MOST_FILES


def scan(root: Path, entering: Callable[[str], object] = lambda _: None) -> Index:
    """Links are not followed, and names that start with a dot are left out.

    `entering` is told each folder just before it is listed.
    """
    files, unseen = _walk(root, entering)
    newest = max((stamp.changed for stamp in files.values()), default=0)
    if 0 <= (age := time.time_ns() - newest) < _TICK:
        # Another edit within this tick would leave the same stamp, so let the tick pass.
        time.sleep((_TICK - age) / 1e9)
        files, unseen = _walk(root, entering)
    ordered = dict(sorted(files.items()))
    listing = "".join(f"{path}\0{s[0]} {s[1]} {s[2]}\0" for path, s in ordered.items())
    return Index(hashlib.sha256(os.fsencode(listing)).hexdigest()[:16], ordered, tuple(unseen))


def _walk(root: Path, entering: Callable[[str], object]) -> tuple[dict[str, Stamp], list[str]]:
    files: dict[str, Stamp] = {}
    unseen, pending = [], [(str(root), "")]
    while pending and len(files) < MOST_FILES:
        folder, prefix = pending.pop()
        entering(folder)
        try:
            with os.scandir(folder) as listing:
                entries = [entry for entry in listing if entry.name[0] != "."]
        except OSError:
            unseen.append(prefix or ROOT)
            continue
        for entry in entries:
            with contextlib.suppress(OSError):  # it has just been removed
                s = entry.stat(follow_symlinks=False)
                if not stat.S_ISDIR(s.st_mode):
                    stamp = Stamp(s.st_size, s.st_mtime_ns, s.st_ctime_ns, stat.S_ISREG(s.st_mode))
                    files[prefix + entry.name] = stamp
                elif entry.name not in _NOT_ENTERED:
                    pending.append((entry.path, f"{prefix}{entry.name}/"))
    return files, sorted([*unseen, *(prefix for _, prefix in pending)])
