"""A set's files under the names that MAME gives them, however its owner keeps it."""

from collections import Counter
from collections.abc import Mapping

import attrs

from port.boards.cps2.catalogue import QSOUND_NAME
from port.boards.cps2.sets import qsound_member
from port.boards.load import load_image
from port.core.errors import PortError
from port.rom.containers import Container, Member
from port.rom.image import Image


@attrs.frozen
class Contents:
    files: Mapping[str, bytes] = attrs.field(repr=False)  # with its key and its parent's files
    others: Mapping[str, Member]  # no part of the set, by name; left out if that is not unique
    names: Mapping[str, str]  # of `files`, by the name that each has in the container
    image: Image


def set_contents(container: Container, like: Image | None = None) -> Contents | None:
    """None unless it is a whole set that the catalogue knows. It may share files with `like`."""
    if container.is_file:
        return None
    try:
        image = load_image(container.given)
        if not (image.identity and image.layout and image.files):
            return None
        if like and like.files:
            image.files.share(like.files)
        names = [part.name for part in image.layout.files]
        files, identity = image.files.hold(names), image.identity()
    except PortError:
        return None
    members = {member.label: member for member in container.members}
    renamed = {members[f.found_as].name: f.name for f in identity.files if f.found_as in members}
    qsound = qsound_member(container)
    unused = [m for m in container.members if m.entry.path in identity.unused and m is not qsound]
    counts = Counter([*files, *(member.name for member in unused)])
    others = {member.name: member for member in unused if counts[member.name] == 1}
    if qsound and QSOUND_NAME not in files:
        others[QSOUND_NAME] = qsound
    return Contents(files, others, renamed, image)
