"""Reading the survey cache. Whatever is wrong with it only costs the time to survey again."""

import contextlib
import functools
import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import attrs

from port.core.read import read_inside
from port.measure.rom import Rom
from port.records.gate import PACKAGE, digest, hash_source

if TYPE_CHECKING:
    from port.measure.survey.model import Survey

FOLDER_VARIABLE = "PORTKERNEL_CACHE"
SIZE_LIMIT = 256 << 20
ENDING = ".survey"
_SIGNATURE = b"portkernel survey, format 1\n"
# All that the survey may import, since imports only point down, and what stores it.
SOURCES = (
    *(f"{layer}/**/*.py" for layer in ("measure", "games", "boards", "rom", "m68k", "core")),
    *(f"{folder}/**/*.json" for folder in ("measure", "m68k")),
    "records/columns.py",
)


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    chosen = os.environ.get(FOLDER_VARIABLE)
    return Path(chosen).absolute() if chosen else user_cache_path("portkernel", appauthor=False)


@attrs.frozen
class CacheReader:
    """Uses the surveys in a folder, and never changes it."""

    folder: Path | None = attrs.field(default=None, converter=attrs.converters.optional(Path))

    def survey(self, rom: Rom, run: Callable[[], "Survey"]) -> "Survey":
        try:
            path = (self.folder or cache_folder()) / f"{key_of(rom)}{ENDING}"
        except (OSError, TypeError, RuntimeError):  # no source, a hint of a strange type, no home
            return run()
        if (survey := _read(path, rom)) is not None:
            self._used(path)
            return survey
        survey = run()
        self._keep(path, survey)
        return survey

    def _used(self, path: Path) -> None:
        pass

    def _keep(self, path: Path, survey: "Survey") -> None:
        pass


def key_of(rom: Rom) -> str:
    """Of all that a survey is made from. The ROM's key is in it by way of the opcode view."""
    import numpy as np

    from port.records.columns import fingerprint

    return fingerprint([rom.program, rom.game, rom.hints, source_digest(), np.__version__])


@functools.cache
def source_digest() -> str:
    files = (path for pattern in SOURCES for path in PACKAGE.glob(pattern))
    return digest({path.relative_to(PACKAGE).as_posix(): hash_source(path) for path in files})


def entry(name: str, survey: "Survey") -> bytes:
    """The contents of the cache file `name`. The program itself is left out."""
    from port.records.columns import pack

    body = pack(survey, survey.program)
    return _seal(name, body) + body


def _seal(name: str, body: bytes | memoryview) -> bytes:
    """Covers the name too, so that one entry cannot pass for another."""
    seal = hashlib.sha256(name.encode())
    seal.update(body)
    return _SIGNATURE + seal.digest()


def _read(path: Path, rom: Rom) -> "Survey | None":
    from port.measure.survey.model import Survey
    from port.records.columns import unpack

    with contextlib.suppress(Exception):
        data = read_inside(path.parent, path.name, SIZE_LIMIT).data
        body = memoryview(data)[len(_SIGNATURE) + hashlib.sha256().digest_size :]
        if data.startswith(_seal(path.name, body)):
            return unpack(body, Survey, rom.program)
    return None
