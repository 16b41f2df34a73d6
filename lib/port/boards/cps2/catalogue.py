"""MAME's CPS-2 sets. `python -m port.build.catalogue` regenerates catalogue.json."""

import difflib
import functools
import json
from collections.abc import Mapping
from importlib import resources

import attrs

from port.core.errors import RomError
from port.rom.layout import Layout, Part

# What MAME's driver does and its listing leaves out.
_GRAPHICS_SIZES = {"avsp": 0x1000000, "1944d": 0x2000000}  # by set or family
_PROGRAM_FILLS = {"choko": 0xFF}
_AUDIO_SIZE = 0x50000
UNSUPPORTED = {"gigaman2": "a bootleg on other hardware, with its own graphics order and no key"}


@attrs.frozen
class KnownSet:
    name: str
    title: str
    parent: str | None
    files: tuple[Part, ...]

    @property
    def family(self) -> str:
        return self.parent or self.name

    @property
    def layout(self) -> Layout:
        if self.name in UNSUPPORTED:
            raise RomError(
                f"{self.name} cannot be loaded: it is {UNSUPPORTED[self.name]}",
                f"Use {self.parent}, or load its program alone with --board raw.",
            )
        sizes = {"audio": _AUDIO_SIZE}
        if size := _GRAPHICS_SIZES.get(self.name) or _GRAPHICS_SIZES.get(self.family):
            sizes["graphics"] = size
        return Layout(self.files, "cps2", sizes, _PROGRAM_FILLS.get(self.name, 0))


@attrs.frozen(eq=False)
class Catalogue:
    source: str
    sets: Mapping[str, KnownSet]
    sha1: Mapping[tuple[int, int | None], str]  # by size and CRC-32

    def get(self, name: str) -> KnownSet:
        if found := self.sets.get(name.lower()):
            return found
        close = difflib.get_close_matches(name.lower(), self.sets)
        raise RomError(
            f"{self.source} has no CPS-2 set named {name!r}",
            f"Did you mean {' or '.join(close)}?" if close else "Use MAME's name, such as mvsc.",
        )


@functools.cache
def catalogue() -> Catalogue:
    return parse_catalogue(resources.files(__package__).joinpath("catalogue.json").read_bytes())


def known_set(name: str) -> KnownSet:
    return catalogue().get(name)


def parse_catalogue(text: bytes) -> Catalogue:
    """Files are stored once, and each set lists the numbers of its own."""
    stored = json.loads(text)
    parts = [Part(*row[:6]) for row in stored["files"]]
    return Catalogue(
        source=stored["source"],
        sets={
            name: KnownSet(name, title, parent, tuple(parts[number] for number in numbers))
            for name, title, parent, numbers in stored["sets"]
        },
        sha1={(row[3], row[5]): row[6] for row in stored["files"]},
    )
