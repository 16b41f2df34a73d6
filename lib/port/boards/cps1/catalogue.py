"""The program files of Capcom's own CPS-1 sets. Neither names nor contents give their order."""

import functools
import json
from collections.abc import Mapping
from importlib import resources

import attrs

from port.rom.layout import Part


@attrs.frozen
class Listed:
    name: str
    title: str
    parent: str | None
    files: tuple[Part, ...]
    sha1: Mapping[str, str]  # by file name
    source: str

    @property
    def family(self) -> str:
        return self.parent or self.name


@functools.cache
def catalogue() -> Mapping[str, Listed]:
    data = json.loads(resources.files(__package__).joinpath("catalogue.json").read_bytes())
    return {
        name: Listed(
            name,
            title,
            parent,
            tuple(Part(row[0], "program", *row[1:5]) for row in rows),
            {row[0]: row[5] for row in rows},
            data["source"],
        )
        for name, (title, parent, rows) in data["sets"].items()
    }
