"""Read the cache of surveys and analyses. A damaged or missing entry only costs time."""

import contextlib
import functools
import glob
import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import attrs

from port.analysis.rom import Rom
from port.core.errors import RomError
from port.core.read import read_inside
from port.workspace.gate import PACKAGE, source_hash
from port.workspace.source_index import digest

if TYPE_CHECKING:
    from port.analysis.results.survey import Survey

T = TypeVar("T")
FOLDER_VARIABLE = "PORTKERNEL_CACHE"
SIZE_LIMIT = 256 << 20
ENDING, ANALYSIS = ".survey", ".analysis"
_SIGNATURE = b"portkernel survey, format 1\n"
# All that the survey may import, since imports only point down, and what stores it.
SOURCES = (
    *(f"{layer}/**/*.py" for layer in ("analysis", "games", "boards", "rom", "m68k", "core")),
    *(f"{folder}/**/*.json" for folder in ("analysis", "m68k")),
    "workspace/cache_codec.py",
)
PLANNER_SOURCES = ("**/*.py", "boards/**/*.json")  # what an analysis adds to those
_NOTHING = object()


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    chosen = os.environ.get(FOLDER_VARIABLE)
    return Path(chosen).absolute() if chosen else user_cache_path("portkernel", appauthor=False)


@attrs.frozen
class CacheReader:
    """Uses the entries in a folder, and never changes it."""

    folder: Path | None = attrs.field(default=None, converter=attrs.converters.optional(Path))

    def survey(self, rom: Rom, run: Callable[[], "Survey"]) -> "Survey":
        from port.analysis.results.survey import Survey

        return self._recall(lambda: key_of(rom) + ENDING, Survey, rom.program, run)

    def has_survey(self, rom: Rom) -> bool:
        """Is there an entry, sound or not?"""
        with contextlib.suppress(OSError, TypeError, RuntimeError):
            return ((self.folder or cache_folder()) / (key_of(rom) + ENDING)).exists()
        return False

    def analysis(
        self, name: str, kind: type[T], given: tuple[object, ...], run: Callable[[], T]
    ) -> T:
        return self._recall(lambda: analysis_key(name, given) + ANALYSIS, kind, _NOTHING, run)

    def _recall(
        self, name: Callable[[], str], kind: type[T], shared: object, run: Callable[[], T]
    ) -> T:
        try:
            path = (self.folder or cache_folder()) / name()
        except (OSError, TypeError, RuntimeError):  # no source, a hint of a strange type, no home
            return run()
        if (record := _read(path, kind, shared)) is not None:
            self._used(path)
            return record
        record = run()
        self._keep(path, record, shared)
        return record

    def _used(self, path: Path) -> None:
        pass

    def _keep(self, path: Path, record: object, shared: object) -> None:
        pass


def key_of(rom: Rom) -> str:
    """Of all that a survey is made from. The ROM's key is in it by way of the opcode view."""
    import numpy as np

    from port.workspace.cache_codec import fingerprint

    given = rom.once(
        "fingerprint", lambda: fingerprint([rom.program, rom.game, rom.hints, rom.origin])
    )
    return fingerprint([given, source_digest(), np.__version__])


def analysis_key(name: str, given: tuple[object, ...]) -> str:
    from port.workspace.cache_codec import fingerprint

    def known_by(rom: Rom) -> object:
        # Answers name their inputs, and the key holds the watchdog's instruction.
        return key_of(rom), rom.inputs, sorted(rom.hinted_tables), rom.image.board, rom.image.key

    parts = [known_by(part) if isinstance(part, Rom) else part for part in given]
    return fingerprint([name, parts, source_digest(PLANNER_SOURCES)])


def graphics_key(rom: Rom) -> str | None:
    """For an analysis that reads tiles. None if there are none, or they cannot be read."""
    if (graphics := rom.image.graphics) is None:
        return None
    if key := graphics.key():
        return key
    with contextlib.suppress(RomError):
        return rom.once("graphics key", lambda: hashlib.sha256(graphics()).hexdigest())
    return None


@functools.cache
def source_digest(patterns: tuple[str, ...] = SOURCES) -> str:
    # With pathlib this takes three times as long, and every command pays for it.
    found = (glob.glob(pattern, root_dir=PACKAGE, recursive=True) for pattern in patterns)  # noqa: PTH207
    names = (name.replace(os.sep, "/") for some in found for name in some)
    return digest({name: source_hash(PACKAGE, name) for name in names})


def entry(name: str, record: object, shared: object) -> bytes:
    """The contents of the cache file `name`. `shared`, a survey's program, is left out."""
    from port.workspace.cache_codec import pack

    body = pack(record, shared, with_bytes=name.endswith(ANALYSIS))
    return _seal(name, body) + body


def _seal(name: str, body: bytes | memoryview) -> bytes:
    """Covers the name too, so that one entry cannot pass for another."""
    seal = hashlib.sha256(name.encode())
    seal.update(body)
    return _SIGNATURE + seal.digest()


def _read(path: Path, kind: type[T], shared: object) -> T | None:
    from port.workspace.cache_codec import unpack

    with contextlib.suppress(Exception):
        data = read_inside(path.parent, path.name, SIZE_LIMIT).data
        body = memoryview(data)[len(_SIGNATURE) + hashlib.sha256().digest_size :]
        if data.startswith(_seal(path.name, body)):
            return unpack(body, kind, shared)
    return None
