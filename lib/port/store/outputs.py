"""Write to a path that the user chose, without losing a file or leaking a game's bytes.

Each output leaves an empty marker, named by the hash of its path and content. Markers lie in the
cache, and in the workspace too, so that they move with it. A lost marker only causes a refusal.
"""

import contextlib
import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from port.core.errors import FileError, PortError
from port.core.paths import is_link, nameable
from port.core.read import file_sha256
from port.store.atomic import spare_inputs, write_bytes
from port.store.ignore import is_tracked, keep_out_of_git, resolved, workspace_around
from port.store.lock import make_ignored
from port.store.protected_paths import protect_workspaces
from port.workspace.cache import cache_folder

MARKERS = ".portkernel"
_MOST_MARKERS = 4096


def write_output(
    path: Path,
    data: bytes,
    inputs: Iterable[Path] = (),
    *,
    force: bool = False,
    shareable: bool = False,
) -> None:
    """Write one output. Git is told to ignore it unless it is `shareable`."""
    write_outputs({path: data}, inputs, force=force, shareable=shareable)


def write_outputs(
    files: dict[Path, bytes],
    inputs: Iterable[Path] = (),
    *,
    force: bool = False,
    shareable: bool = False,
) -> None:
    """If one of them is refused, none is written."""
    inputs = tuple(inputs)
    hashes = {path: hashlib.sha256(data).hexdigest() for path, data in files.items()}
    for path in files:
        protect_workspaces(path)
        check_output(path, hashes[path], inputs, force=force, shareable=shareable)
    for path in files:
        claim_output(path, hashes[path], shareable=shareable)
    for path, data in files.items():
        write_bytes(path, data)


def check_output(
    path: Path,
    sha256: str | None,
    inputs: Iterable[Path] = (),
    *,
    force: bool = False,
    shareable: bool = False,
) -> None:
    """Raise unless `path` may take the content with this hash. It changes nothing."""
    spare_inputs(path, inputs)
    there = os.path.lexists(path)
    if there and not is_link(path):
        old = _sha256(path)
        if old is not None and (old == sha256 or _is_known(resolved(path), old)):
            return
        there = path.stat().st_size > 0  # an empty file, as mktemp leaves, holds no work
    if there and not force:
        raise FileError(
            f"{path} is already there, and portkernel did not write it, or it has changed since",
            "Nothing was changed. Choose another output name, or replace it with --force.",
        )
    if not shareable and is_tracked(path):
        raise FileError(
            f"{path} would hold a game's bytes, and git tracks that name",
            "Nothing was changed. Choose another output name, or run `git rm --cached` on it.",
        )


def claim_output(path: Path, sha256: str, *, shareable: bool = False) -> None:
    """Mark `path` as ours. Call it after `check_output`, and before the rename."""
    if not shareable:
        keep_out_of_git(path)
    for marker in _markers(resolved(path), sha256):
        with contextlib.suppress(OSError, PortError):
            make_ignored(marker.parent)
            marker.touch()
            _trim(marker.parent)


def is_ours(path: Path) -> bool:
    """Did portkernel write this file, and is it unchanged since?"""
    if is_link(path) or not nameable(path).is_file() or (sha256 := _sha256(path)) is None:
        return False
    return _is_known(resolved(path), sha256)


def _sha256(path: Path) -> str | None:
    try:
        return file_sha256(path)
    except FileError:
        return None


def _is_known(path: Path, sha256: str) -> bool:
    return any(map(os.path.lexists, _markers(path, sha256))) or _in_receipt(path, sha256)


def _markers(path: Path, sha256: str) -> Iterator[Path]:
    def name(known_as: Path) -> str:
        return hashlib.sha256(os.fsencode(f"{sha256} {known_as.as_posix()}")).hexdigest()

    if root := workspace_around(path):
        yield root / MARKERS / name(path.relative_to(root))
    with contextlib.suppress(RuntimeError):  # no home folder
        yield cache_folder() / "outputs" / name(path)


def _in_receipt(path: Path, sha256: str) -> bool:
    """A build's receipt names its outputs by hash, in every clone of the workspace."""
    from port.workspace.build_receipts import readable_receipts
    from port.workspace.files import Files

    if (root := workspace_around(path)) is None:
        return False
    files, name = Files(root), path.relative_to(root).as_posix()
    with contextlib.suppress(PortError):
        for receipt in readable_receipts(files).values():
            if any((one.path, one.sha256) == (name, sha256) for one in receipt.companions):
                return True
            if receipt.out == name and files.set_sha256(path) == receipt.candidate_sha256:
                return True
    return False


def _trim(folder: Path) -> None:
    if len(markers := list(folder.glob("[0-9a-f]" * 64))) > _MOST_MARKERS:
        for marker in sorted(markers, key=os.path.getmtime)[: _MOST_MARKERS // 4]:
            marker.unlink()
