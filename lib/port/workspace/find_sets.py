"""Find what may be ROM sets in a folder, by name and size alone."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from port.core.litter import is_litter
from port.rom.layout import file_number
from port.workspace.names import new_id

_ARCHIVES = (".zip", ".7z")
_IMAGES = (".md", ".gen", ".smd", ".bin")
_SMALLEST_IMAGE = 0x8000  # keeps a README.md out
_KEY_SIZE = 20
_DEPTH = 3


def find_sets(folder: Path, depth: int = _DEPTH) -> Iterator[Path]:
    """Archives, cartridge dumps and folders of ROM files, in order of name."""
    try:
        with os.scandir(folder) as scan:
            kept = (e for e in scan if e.name[0] != "." and not is_litter(e.name))
            entries = sorted(kept, key=lambda e: e.name)
    except OSError:
        return
    names = [entry.name.lower() for entry in entries]
    loose = not any(name.endswith(_ARCHIVES) for name in names)
    if loose and _is_set(entries):
        yield folder
        return
    for entry, name in zip(entries, names, strict=True):
        if _is_folder(entry):
            if depth:
                yield from find_sets(Path(entry.path), depth - 1)
        elif name.endswith(_ARCHIVES) or (name.endswith(_IMAGES) and _is_large(entry)):
            yield Path(entry.path)


def with_ids(paths: Iterable[Path], taken: Iterable[str]) -> dict[str, Path]:
    """Name each set after its file or, if that name is taken, after its folder and file."""
    used = {name.lower() for name in taken}
    named = {}
    for path in paths:
        name = new_id(path.stem, ())
        if name in used:
            name = new_id(f"{path.parent.name}-{path.stem}", used)
        used.add(name)
        named[name] = path
    return named


def _is_set(entries: list[os.DirEntry[str]]) -> bool:
    """Whether a folder is one set: it has large numbered files, or large files and a key."""
    large = [entry for entry in entries if not _is_folder(entry) and _is_large(entry)]
    if sum(file_number(entry.name) is not None for entry in entries) >= 2:
        return any(file_number(entry.name) is not None for entry in large)
    keys = (e for e in entries if e.name.lower().endswith((".key", ".bin", ".rom")))
    return len(large) >= 2 and any(_size(entry) == _KEY_SIZE for entry in keys)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False


def _is_large(entry: os.DirEntry[str]) -> bool:
    return _size(entry) >= _SMALLEST_IMAGE


def _size(entry: os.DirEntry[str]) -> int:
    try:
        return entry.stat().st_size
    except OSError:
        return 0
