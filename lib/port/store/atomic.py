"""Write files atomically, and never over an input."""

import contextlib
import os
import secrets
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from port.core.errors import FileError
from port.core.paths import nameable

_PAUSES = (0.01, 0.05, 0.2, 0)  # seconds


@contextlib.contextmanager
def writing(
    path: Path, inputs: Iterable[Path] = (), *, exclusive: bool = False
) -> Iterator[BinaryIO]:
    """A file that takes the name `path` only once the block has ended without an error.

    If `exclusive`, it replaces nothing: a name that is taken is an error.
    """
    spare_inputs(path, inputs)
    draft = path.parent / f".{secrets.token_hex(6)}.part"
    try:
        with write_errors(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            (_create if exclusive else replace)(draft, path)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


@contextlib.contextmanager
def write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror}", "Nothing was changed.") from None


def write_bytes(path: Path, data: bytes, inputs: Iterable[Path] = ()) -> None:
    with writing(path, inputs) as file:
        file.write(data)


def write_new(path: Path, data: bytes) -> None:
    """A name that is taken is an error."""
    with writing(path, exclusive=True) as file:
        file.write(data)


def _create(draft: Path, path: Path) -> None:
    try:
        os.link(draft, path)
    except FileExistsError:
        raise
    except (OSError, AttributeError):  # no hard links, as on FAT: claim the name, then fill it
        path.touch(exist_ok=False)
        replace(draft, path)


def replace(new: Path, path: Path) -> None:
    """Rename over `path`, with retries: Windows refuses while another program has it open."""
    for pause in _PAUSES:
        try:
            new.replace(path)
            return
        except PermissionError:
            time.sleep(pause)
    raise FileError(
        f"cannot replace {path}: it is open in another program, or is protected",
        "Nothing was changed. Close MAME, or whatever has it open, and try again.",
    )


def spare_inputs(path: Path, inputs: Iterable[Path]) -> None:
    if not nameable(path).exists():
        return
    if not path.is_file():
        raise FileError(f"{path} exists and is not a regular file", "Choose another output name.")
    for source in filter(Path.exists, inputs):
        if path.samefile(source) or source.resolve() in path.resolve().parents:
            raise FileError(f"{path} is an input of this command", "Choose another output name.")
