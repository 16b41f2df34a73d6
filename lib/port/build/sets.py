"""Write the files of a set as a zip or a folder: whole or not at all, the same bytes every time."""

import secrets
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from port.build.packing import deflated, repacked, zip_pieces
from port.core.errors import FileError
from port.core.threads import in_threads
from port.rom.image import Image
from port.store.atomic import write_bytes, writing

_RESERVED = {"con", "prn", "aux", "nul"} | {f"{p}{n}" for p in ("com", "lpt") for n in range(1, 10)}


def zipped(path: Path, files: Mapping[str, bytes], like: Image | None = None) -> bytes:
    """The zip that is meant for `path`. What the set `like` has packed is not packed again."""
    check_names(path, files)
    if like:
        return b"".join(zip_pieces(repacked(files, like.files)))
    packed = in_threads(lambda data: deflated(data, fast=False), files.values())
    return b"".join(zip_pieces(dict(zip(files, packed, strict=True))))


def write_zip(path: Path, files: Mapping[str, bytes], inputs: Iterable[Path] = ()) -> None:
    data = zipped(path, files)
    with writing(path, inputs) as file:
        file.write(data)


def write_folder(path: Path, files: Mapping[str, bytes], inputs: Iterable[Path] = ()) -> None:
    """`path` must be new or empty, since a folder cannot be replaced in one step."""
    check_names(path, files)
    if any(path.resolve().is_relative_to(source.resolve()) for source in inputs):
        raise FileError(f"{path} is an input of this command", "Choose another output name.")
    draft = path.absolute().parent / f".{secrets.token_hex(6)}.part"
    try:
        if path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise FileError(f"{path} already exists", "Remove it, or choose another output name.")
        draft.mkdir(parents=True)
        for name, data in files.items():
            write_bytes(draft / name, data)
        if path.exists():
            path.rmdir()
        draft.rename(path)
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror}", "Nothing was changed.") from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def check_names(path: Path, files: Mapping[str, bytes]) -> None:
    """A name may come from an archive or a layout, and must never decide where we write."""
    seen: set[str] = set()
    for name in files:
        odd = not name.strip(". ") or not name.isprintable() or set(name) & set('/\\:*?"<>|')
        if odd or name.lower().partition(".")[0] in _RESERVED or name.lower() in seen:
            raise FileError(
                f"cannot write {name!r} into {path}",
                "Give each file a plain name of its own, without folders.",
            )
        seen.add(name.lower())
