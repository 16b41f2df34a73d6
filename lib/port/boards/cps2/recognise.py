"""Which catalogued sets have exactly this program. Names never count, and no file is read again."""

import hashlib
import zlib
from collections.abc import Mapping

import numpy as np

from port.boards.cps2.catalogue import catalogue
from port.rom.catalogue import KnownSet
from port.rom.image import Image
from port.rom.lanes import extract


def program_sets(image: Image) -> tuple[tuple[KnownSet, ...], str | None]:
    """The sets whose program files all match by CRC-32 and SHA-1, and the program's family.

    The family is also given if only some files match, as in a hack or a damaged dump.
    """
    if image.layout is None or not image.program.data:
        return (), None
    cells = np.frombuffer(image.program.data, np.uint8)
    files = {part.offset: extract(cells, part) for part in image.layout.parts("program")}
    found = {at: (len(data), zlib.crc32(data)) for at, data in files.items()}
    listed = catalogue()
    genuine = {
        at: checksum
        for at, checksum in found.items()
        if checksum in listed.sha1 and listed.sha1[checksum] == hashlib.sha1(files[at]).hexdigest()
    }
    if not genuine:
        return (), None
    near = [known for known in listed.sets.values() if _program(known).items() & genuine.items()]
    exact = tuple(known for known in near if _program(known) == genuine == found)
    families = {known.family for known in exact or near}
    return exact, families.pop() if len(families) == 1 else None


def _program(known: KnownSet) -> Mapping[int, tuple[int, int | None]]:
    return {part.offset: part.checksum for part in known.files if part.region == "program"}
