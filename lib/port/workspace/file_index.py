"""List a workspace's files by name, size and time, and hash that into a snapshot id."""

import contextlib
import hashlib
import os
import re
import stat
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import attrs

from port.core.litter import is_litter
from port.workspace.names import AGENT_FILES

MOST_FILES = 200_000
ROOT = "./"
# Other programs' own folders, and files that are still being written.
_IGNORED = re.compile(
    r"__pycache__|node_modules|\.(git|hg|svn|jj|locks|nox|tox|idea|vscode"
    r"|claude|codex|cursor|qwen|opencode|openclaw|\w+_cache|.*\.(part|sw.))"
)
_VERDICT_INPUTS = re.compile(r"port\.toml$|(builds|contracts|ledgers|acceptance|receipts/builds)/")
_MOST_POLLED = 500  # each costs every call of the server a few microseconds
_VIRTUAL_ENVIRONMENT = "pyvenv.cfg"
_TICK = 20_000_000  # ns; a file system's clock is coarser than it looks


class Stamp(NamedTuple):
    size: int
    modified: int  # ns
    changed: int  # ns; unlike `modified`, it cannot be set back
    regular: bool  # and not a link, a pipe or a device
    linked: bool = False  # it has another name


@attrs.frozen(eq=False)
class FileIndex:
    snapshot: str  # changes with any edit
    files: Mapping[str, Stamp]  # by path from the root, with forward slashes, in order; none hidden
    unseen: tuple[str, ...]  # folders that could not be listed, or lay beyond MOST_FILES
    cut_short: bool
    # Checked on every call: what a verdict rests on, and hard links, since a write through a
    # link elsewhere raises no event here.
    polled: Mapping[str, Stamp] = attrs.field(factory=dict)

    def holds(self, root: Path) -> bool:
        """Whether the polled files are as they were."""
        try:
            return all(_stamp(os.lstat(f"{root}/{path}")) == s for path, s in self.polled.items())
        except OSError:
            return False


def scan(root: Path, entering: Callable[[str], object] = lambda _: None) -> FileIndex:
    """Links are not followed. A hidden file counts towards the id, since a build may read it.

    `entering` is told each folder just before it is listed.
    """
    files, unseen = _walk(root, entering)
    newest = max((stamp.changed for stamp in files.values()), default=0)
    if 0 <= (age := time.time_ns() - newest) < _TICK:
        # Another edit within this tick would leave the same stamp, so let the tick pass.
        time.sleep((_TICK - age) / 1e9)
        files, unseen = _walk(root, entering)
    for name in AGENT_FILES:  # no answer rests on them, and an export in one quotes the id
        files.pop(name, None)
    digest, shown = hashlib.sha256(), {}
    for path in sorted(files):
        stamp = files[path]
        digest.update(os.fsencode(f"{path}\0{stamp.size} {stamp.modified} {stamp.changed}\0"))
        if "/." not in f"/{path}":
            shown[path] = stamp
    polled = [path for path in files if _VERDICT_INPUTS.match(path)]
    polled += (path for path, stamp in files.items() if stamp.linked)
    kept = {path: files[path] for path in polled[:_MOST_POLLED]}
    return FileIndex(digest.hexdigest()[:16], shown, tuple(unseen), len(files) >= MOST_FILES, kept)


def _stamp(s: os.stat_result) -> Stamp:
    return Stamp(s.st_size, s.st_mtime_ns, s.st_ctime_ns, stat.S_ISREG(s.st_mode), s.st_nlink > 1)


def _walk(root: Path, entering: Callable[[str], object]) -> tuple[dict[str, Stamp], list[str]]:
    files: dict[str, Stamp] = {}
    unseen, pending = [], [(str(root), "")]
    while pending and len(files) < MOST_FILES:
        folder, prefix = pending.pop()
        entering(folder)
        try:
            with os.scandir(folder) as listing:
                entries = [
                    e for e in listing if not (_IGNORED.fullmatch(e.name) or is_litter(e.name))
                ]
        except OSError:
            unseen.append(prefix or ROOT)
            continue
        if prefix and any(entry.name == _VIRTUAL_ENVIRONMENT for entry in entries):
            continue
        for entry in entries:
            with contextlib.suppress(OSError):  # it has just been removed
                s = entry.stat(follow_symlinks=False)
                if not stat.S_ISDIR(s.st_mode):
                    files[prefix + entry.name] = _stamp(s)
                else:
                    pending.append((entry.path, f"{prefix}{entry.name}/"))
    return files, sorted([*unseen, *(prefix for _, prefix in pending)])
