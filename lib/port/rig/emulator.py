"""Find a MAME binary, hash it, and ask it which files a system needs."""

import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from xml.etree import ElementTree

import attrs

from port.boards.cps2.catalogue import QSOUND_NAME
from port.core.errors import ArgumentError, FileError
from port.core.read import open_given, stream_sha256
from port.rig.programs import MAME, ProgramFailed, find_program, run_program


@attrs.frozen
class ListedFile:
    size: int
    crc32: str | None
    sha1: str | None


@attrs.frozen
class System:
    name: str
    mame_version: str
    files: Mapping[str, ListedFile]
    qsound: ListedFile | None


def find_mame(given: Path | None) -> Path:
    """The real path of the binary that was named, or of the one on PATH."""
    if given is None:
        return find_program(MAME).resolve()
    if (found := shutil.which(given.absolute())) is None:
        raise FileError(f"{given} is not a program", "Give the path of a MAME binary.")
    return Path(os.path.realpath(found))


def binary_sha256(path: Path) -> str:
    with open_given(path) as file:
        if file.read(2) == b"#!":
            raise FileError(
                f"{path} is a script, so its hash would not pin the MAME that it starts",
                "Name the binary itself with --mame.",
            )
        return stream_sha256(file)


def is_system_name(name: str) -> bool:
    """Whether MAME would read this as a name, and not as a pattern or an option."""
    return name.replace("_", "").isalnum()


def describe(mame: Path, names: Sequence[str]) -> System:
    """The first of these systems that this MAME has."""
    for name in names:
        if (system := _listed(mame, name)) is not None:
            return system
    raise ArgumentError(
        f"{mame} lists no system called {' or '.join(names)}",
        "Name the system with --system, or a MAME that has it with --mame.",
    )


def _listed(mame: Path, name: str) -> System | None:
    if not is_system_name(name):
        return None
    try:
        with tempfile.TemporaryDirectory(prefix="portkernel-mame-") as scratch:
            text = run_program(str(mame), ["-noreadconfig", "-listxml", name], folder=Path(scratch))
        listing = ElementTree.fromstring(text)
    except (ProgramFailed, ElementTree.ParseError):
        return None
    machine = listing.find(f"machine[@name='{name}']")
    if machine is None or machine.get("runnable") == "no":
        return None
    dumped = (rom for rom in machine.iter("rom") if rom.get("status") != "nodump")
    qsound = listing.find(f"machine/rom[@name='{QSOUND_NAME}']")
    return System(
        name,
        listing.get("build", "unknown"),
        {rom.attrib["name"]: _file(rom) for rom in dumped if rom is not qsound},
        None if qsound is None else _file(qsound),
    )


def _file(rom: ElementTree.Element) -> ListedFile:
    return ListedFile(int(rom.attrib["size"]), rom.get("crc"), rom.get("sha1"))
