"""Lock a file, so that two writers that read, change and write it lose no work."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from port.core.errors import FileError
from port.core.paths import is_link

FOLDER = ".locks"
PATIENCE = 30.0  # seconds


@contextlib.contextmanager
def locked(path: Path, timeout: float = PATIENCE) -> Iterator[None]:
    """Keep other threads and processes that ask for `path` waiting. It need not exist yet.

    Read the file inside the block, and replace it there with `atomic.writing`: readers then need
    no lock. The system frees the lock of a process that dies. Do not nest it for one path.
    """
    import filelock

    # Beside the file, not in a user's cache: every account and container must meet the same lock.
    folder = Path(os.path.realpath(path.parent)) / FOLDER
    lock = filelock.FileLock(folder / f"{path.name}.lock", timeout=timeout)
    try:
        make_ignored(folder)
        lock.acquire()
    except filelock.Timeout:
        raise FileError(
            f"another portkernel has kept {path} locked for {timeout:g} s",
            "Nothing was changed. Wait for it to end, or stop it, and try again.",
        ) from None
    except OSError as error:
        raise FileError(f"cannot lock {path}: {error.strerror}", "Nothing was changed.") from None
    try:
        yield
    finally:
        lock.release()


def make_ignored(folder: Path) -> None:
    if is_link(folder):
        raise FileError(f"{folder} is a symbolic link", "Remove it.")
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(FileExistsError), (folder / ".gitignore").open("xb") as file:
        file.write(b"*\n")
