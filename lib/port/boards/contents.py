"""A set's files under the names that MAME gives them, however its owner keeps it."""

from collections.abc import Mapping
from pathlib import Path

import attrs

from port.boards.load import load_image
from port.core.errors import PortError
from port.rom.containers import Container, Member


@attrs.frozen
class Contents:
    files: Mapping[str, bytes] = attrs.field(repr=False)  # with its key and its parent's files
    others: tuple[Member, ...]  # that are no part of the set
    names: Mapping[str, str]  # of `files`, by the name that each has in the container
    sources: tuple[Path, ...]


def set_contents(container: Container) -> Contents | None:
    """None unless it is a whole set that the catalogue knows."""
    if container.is_file:
        return None
    try:
        image = load_image(container.given)
        if not (image.identity and image.layout and image.read_parts):
            return None
        files, identity = image.read_parts(image.layout.files), image.identity()
    except PortError:
        return None
    members = {member.label: member for member in container.members}
    names = {members[f.found_as].name: f.name for f in identity.files if f.found_as in members}
    others = tuple(m for m in container.members if m.entry.path in identity.unused)
    return Contents(files, others, names, tuple(image.sources))
