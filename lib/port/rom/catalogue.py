"""An emulator's list of the sets of one board."""

import difflib
import functools
import json
from collections import Counter
from collections.abc import Mapping

import attrs

from port.core.errors import RomError
from port.rom.layout import Checksum, Layout, Part, Region

_MANY_GAMES = 5


@attrs.frozen
class KnownSet:
    name: str
    title: str
    parent: str | None
    board: str
    files: tuple[Part, ...]
    sizes: Mapping[str, int] = attrs.field(factory=dict)
    program_fill: int = 0
    refusal: str | None = None  # why it cannot be loaded
    # Where the parent runs on another board: the names that it gives to files of this set.
    merges: Mapping[str, str] = attrs.field(factory=dict)

    @property
    def family(self) -> str:
        return self.parent or self.name

    @property
    def layout(self) -> Layout:
        if self.refusal:
            raise RomError(
                f"{self.name} cannot be loaded: it is {self.refusal}",
                f"Use {self.family}, or load one file with --board raw.",
            )
        return Layout(self.files, self.board, self.sizes, self.program_fill)


@attrs.frozen(eq=False)
class Catalogue:
    source: str
    sets: Mapping[str, KnownSet]
    sha1: Mapping[Checksum, str]
    regions: Mapping[str, Region]  # by file name

    def get(self, name: str) -> KnownSet:
        if found := self.sets.get(name.lower()):
            return found
        close = difflib.get_close_matches(name.lower(), self.sets)
        raise RomError(
            f"{self.source} has no set named {name!r} for this board",
            f"Did you mean {' or '.join(close)}?" if close else "Use MAME's short name.",
        )

    def inherited(self, known: KnownSet) -> Mapping[Checksum, str]:
        """The files that a split clone can leave out, with their names in the parent."""
        if parent := self.sets.get(known.parent or ""):
            return {part.checksum: part.name for part in parent.files}
        return {p.checksum: known.merges[p.name] for p in known.files if p.name in known.merges}

    @functools.cached_property
    def common(self) -> frozenset[Checksum]:
        """Keys that many games share, such as the dead key, and which therefore identify none."""
        uses = {
            (part.checksum, known.family)
            for known in self.sets.values()
            for part in known.files
            if part.region == "key"
        }
        games = Counter(checksum for checksum, _ in uses)
        return frozenset(checksum for checksum, count in games.items() if count >= _MANY_GAMES)


def parse_catalogue(text: bytes) -> Catalogue:
    """Files are stored once, and each set lists the numbers of its own."""
    stored = json.loads(text)
    parts = [Part(*row[:6]) for row in stored["files"]]
    return Catalogue(
        source=stored["source"],
        sets={
            name: KnownSet(
                name, title, parent, stored["board"], tuple(parts[n] for n in numbers), **exceptions
            )
            for name, title, parent, numbers, exceptions in stored["sets"]
        },
        sha1={(row[3], row[5]): row[6] for row in stored["files"]},
        regions={part.name: part.region for part in parts},
    )
