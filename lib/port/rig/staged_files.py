"""Gather and check the files of an evidence run: the candidate's, and a QSound image."""

import hashlib
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from port.boards.cps2.catalogue import QSOUND_NAME, catalogue
from port.core.errors import RomError
from port.core.words import some
from port.rig.emulator import System
from port.rom.choose import choose_set
from port.rom.containers import Container

_QSOUND_SETS = ("qsound_hle", "qsound")  # where MAME looks for it
_WHOLE = "The candidate must be one whole set, so that its hash covers all that runs."


def candidate_files(path: Path) -> dict[str, bytes]:
    """Read once: the same bytes are hashed and staged."""
    container = Container(path)
    names = [member.name for member in container.members]
    if container.links or any(m.folders for m in container.members) or len(set(names)) < len(names):
        raise RomError(f"{path} holds links, folders or two files of one name", _WHOLE)
    return dict(zip(names, container.read(container.members), strict=True))


def system_names(path: Path) -> list[str]:
    """MAME goes by a set's name. If that is none of its own, the files may still tell."""
    container = Container(path)
    choice = choose_set(container, catalogue(), None)
    return list(dict.fromkeys([container.stem, *([choice.known.name] if choice else [])]))


def check_loadable(path: Path, files: Mapping[str, bytes], system: System) -> None:
    """Refuse a candidate of which this MAME would run something other than the whole."""
    if system.qsound is None:
        raise RomError(f"{system.name} has no QSound", "The rig runs CPS-2 sets only.")
    if missing := [name for name in system.files if name not in files]:
        raise RomError(f"{path} lacks {some(missing)}, which {system.name} needs", _WHOLE)
    fork = "Name a MAME that has its board with --mame, and its name for the set with --system."
    if odd := [name for name, listed in system.files.items() if len(files[name]) != listed.size]:
        raise RomError(f"this MAME wants another size of {some(odd)} than {path} has", fork)
    if spare := [name for name in files if name not in (*system.files, QSOUND_NAME)]:
        # Inside a zip, MAME prefers a matching checksum to a matching name.
        listed = {file.crc32 for file in system.files.values()}
        originals = [name for name in spare if f"{zlib.crc32(files[name]):08x}" in listed]
        raise RomError(
            f"{path} holds {some(spare)}, for which {system.name} has no place",
            f"Remove {some(originals)}: MAME would load that in place of the patched file."
            if originals
            else f"Remove what is not part of the set. {fork}",
        )


def qsound_image(given: Path | None, candidate: Path, files: Mapping[str, bytes]) -> bytes:
    """The one that was named; else the candidate's own; else MAME's device set beside it."""
    carried = files.get(QSOUND_NAME)
    if given is not None:
        if (image := _image_in(given)) is None:
            raise RomError(f"{given} holds no {QSOUND_NAME}", "Name the image, or its zip.")
        if carried not in (None, image):
            raise RomError(
                f"{candidate} carries another {QSOUND_NAME}, which MAME would load instead",
                "Take it out of the candidate, or leave out --qsound.",
            )
        return image
    if (image := carried or next(filter(None, map(_image_in, _beside(candidate))), None)) is None:
        raise RomError(
            f"there is no {QSOUND_NAME} in {candidate} or beside it",
            "Name your QSound image, or the qsound_hle.zip that holds it, with --qsound.",
        )
    return image


def is_known(image: bytes, system: System) -> bool:
    return system.qsound is not None and hashlib.sha1(image).hexdigest() == system.qsound.sha1


def _beside(candidate: Path) -> Iterator[Path]:
    names = (name + ending for name in _QSOUND_SETS for ending in (".zip", ".7z", ""))
    return filter(Path.exists, (candidate.parent / name for name in names))


def _image_in(path: Path) -> bytes | None:
    container = Container(path)
    found = (m for m in container.members if container.is_file or m.name == QSOUND_NAME)
    return next((member.read() for member in found), None)
