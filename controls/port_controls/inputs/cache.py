"""Where fetched and compiled inputs are kept between runs."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from attrs import field, frozen
from filelock import FileLock
from platformdirs import user_cache_path

from port.core.ranges import Range
from port.store.atomic import write_bytes
from port.store.cache import Cache
from port.workspace.receipts import Input
from port_controls.control import Unavailable

FOLDER_VARIABLE = "PORTKERNEL_INPUTS"
RUN_VARIABLE = "PORTKERNEL_CONTROLS_RUN"


@frozen
class Binary:
    """A flat 68000 image and the address it runs at."""

    identity: Input
    data: bytes = field(repr=False)
    base: int

    @property
    def span(self) -> Range:
        return Range(self.base, self.base + len(self.data))


def cache_folder() -> Path:
    chosen = os.environ.get(FOLDER_VARIABLE)
    return Path(chosen).absolute() if chosen else user_cache_path("portkernel-inputs")


def run_cache() -> Cache | None:
    """Shares analyses among the modules of one run of the controls, for which it starts empty."""
    return Cache(Path(folder)) if (folder := os.environ.get(RUN_VARIABLE)) else None


def cached(name: str, make: Callable[[Path], bytes], sha256: str | None = None) -> Path:
    """The cached file `name`, made by `make(scratch_folder)` if it is absent or has the wrong hash.

    Of several processes that want the same file, one makes it and the others wait.
    """
    path = cache_folder() / name

    def right(data: bytes) -> bool:
        return sha256 is None or hashlib.sha256(data).hexdigest() == sha256

    def ready() -> bool:
        return path.is_file() and right(path.read_bytes())

    if ready():
        return path
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(f"{path}.lock").acquire()
    except OSError as error:
        raise Unavailable(
            f"cannot keep inputs in {path.parent}: {error.strerror}",
            f"Set {FOLDER_VARIABLE} to a folder that you can write.",
        ) from None
    with lock, tempfile.TemporaryDirectory(prefix="portkernel-input-") as scratch:
        if not ready():
            if not right(data := make(Path(scratch))):
                raise Unavailable(
                    f"the registry's {name} does not have the pinned SHA-256 {sha256}",
                    f"Put the right file at {path}.",
                )
            write_bytes(path, data)
    return path
