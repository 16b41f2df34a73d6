"""Keep the workspace's file index current, listing it again only after a change.

Linux queues an inotify event before the write returns, so an empty queue proves that nothing was
edited. Where there is no such proof, every call compares the files' sizes and times.
"""

import contextlib
import ctypes
import errno
import os
import sys
import threading
import time
from pathlib import Path

from port.workspace.file_index import ROOT, FileIndex, scan

# Modify, attrib, close after writing, moved from and to, create, delete, delete and move self.
_EVENTS = 0x2 | 0x4 | 0x8 | 0x40 | 0x80 | 0x100 | 0x200 | 0x400 | 0x800
# Nobody but this kernel writes these. A network or host share changes without an event.
_LOCAL = frozenset(
    {"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "tmpfs", "overlay"}
)
_TRUST_SECONDS = 60  # a write through a memory map, or a hard link elsewhere, raises no event


class Watch:
    """Make it before the audit hook is set, which forbids loading native libraries."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._lock = threading.Lock()
        self._events = _Events.opened(root)
        self._scan()

    @property
    def notified(self) -> bool:
        return self._events is not None

    def index(self) -> FileIndex:
        with self._lock:
            quiet = self._events is not None and not self._events.came()
            quiet = quiet and self._index.holds(self._root)
            gone = ROOT in self._index.unseen  # so nothing is watched
            if not quiet or gone or time.monotonic() > self._trusted_until:
                self._scan()
            return self._index

    def _scan(self) -> None:
        self._index = scan(self._root, self._entering)
        self._trusted_until = time.monotonic() + _TRUST_SECONDS

    def _entering(self, folder: str) -> None:
        if self._events and not self._events.watch(folder):
            self._events.close()
            self._events = None


class _Events:
    def __init__(self, libc: ctypes.CDLL, descriptor: int) -> None:
        self._add_watch = libc.inotify_add_watch
        self._descriptor = descriptor

    @staticmethod
    def opened(root: Path) -> "_Events | None":
        if sys.platform != "linux" or not _is_local(root):
            return None
        libc = ctypes.CDLL(None, use_errno=True)
        descriptor = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        return _Events(libc, descriptor) if descriptor >= 0 else None

    def watch(self, folder: str) -> bool:
        """False if the system has no watch to spare. A folder that is gone or shut needs none."""
        added = self._add_watch(self._descriptor, os.fsencode(folder), _EVENTS) >= 0
        return added or ctypes.get_errno() in (errno.ENOENT, errno.EACCES)

    def came(self) -> bool:
        """Since the last time of asking."""
        some = False
        with contextlib.suppress(BlockingIOError):
            while os.read(self._descriptor, 1 << 16):
                some = True
        return some

    def close(self) -> None:
        os.close(self._descriptor)


def _is_local(root: Path) -> bool:
    """Its own file system, and any that is mounted inside it."""
    try:
        lines = os.fsdecode(Path("/proc/self/mounts").read_bytes()).splitlines()
    except OSError:
        return False
    kinds = {Path(at.replace(r"\040", " ")): kind for _, at, kind, *_ in map(str.split, lines)}
    own = next((kinds[folder] for folder in (root, *root.parents) if folder in kinds), None)
    return {own, *(kind for at, kind in kinds.items() if at.is_relative_to(root))} <= _LOCAL
