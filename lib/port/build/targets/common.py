"""What the emulators' files share."""

import itertools
import re

import attrs

from port.rom.layout import Layout, Part, Region

MARK = "Written by portkernel"


@attrs.frozen
class Names:
    title: str  # in an emulator's menu
    archive: str  # for a copy of the zip that lies among a player's other sets

    @property
    def plain_title(self) -> str:
        """FBNeo reads a line of 260 bytes at most, and has no escapes."""
        return " ".join(re.sub(r'[^ -~]|["\\]', " ", self.title).split())[:100] or self.archive


@attrs.frozen
class Described:
    text: str
    use: str  # what to do with it


class Unsupported(Exception):
    """The emulator cannot take this set. The message says why."""


def groups(layout: Layout, region: Region) -> list[list[Part]]:
    """Files that are interleaved with each other, in order."""
    parts = sorted(layout.parts(region), key=lambda part: part.offset)
    return [list(group) for _, group in itertools.groupby(parts, lambda part: part.start)]
