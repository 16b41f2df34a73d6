"""A set's files apart from its program, compared by size and CRC-32 so that none is unpacked."""

from collections.abc import Iterator, Mapping, Sequence

from port.core.result import Gap
from port.measure.merge.model import Conflict, Edit
from port.measure.merge.side import Side
from port.rom.image import Image
from port.rom.layout import Checksum, Part, Region

SOUND: tuple[Region, ...] = ("audio", "samples", "other")
Place = tuple[Region, int]


def checksums(image: Image, regions: Sequence[Region]) -> dict[Place, tuple[Part, Checksum | None]]:
    """By where each file loads, since hacks rename them. None for a missing file."""
    if image.layout is None or image.identity is None:
        return {}
    found = {
        file.name: None if file.size is None else (file.size, file.crc32)
        for file in image.identity().files
    }
    parts = (part for part in image.layout.files if part.region in regions)
    return {(part.region, part.offset): (part, found.get(part.name)) for part in parts}


def changed_files(
    base: Image, hack: Image, regions: Sequence[Region]
) -> dict[Place, tuple[Part, Checksum | None]]:
    """A file that the hack leaves out is the base's, as MAME would take it from the parent."""
    old = {place: checksum for place, (_, checksum) in checksums(base, regions).items()}
    new = checksums(hack, regions)
    return {at: file for at, file in new.items() if file[1] and file[1] != old.get(at)}


def hides_changes(base: Image, hack: Image) -> bool:
    """Was its program padded back to the base's CRC-32s? Then its graphics' prove nothing."""
    is_set = base.identity is not None
    return is_set and base.sha256 != hack.sha256 and not changed_files(base, hack, ["program"])


class Sound:
    """Sound has no declared format, so files are compared whole."""

    def __init__(self, base: Image, sides: Sequence[Side]) -> None:
        self._base = base
        self._changed: Mapping[str, Mapping[Place, tuple[Part, Checksum | None]]] = {
            side.letter: changed_files(base, side.given.image, SOUND) for side in sides
        }
        self._images = {side.letter: side.given.image for side in sides}

    def conflicts(self, one: str, other: str) -> Iterator[Conflict]:
        """Even different files may clash: the Z80 program says where each sample lies."""
        ours, theirs = ({(at, f[1]) for at, f in self._changed[h].items()} for h in (one, other))
        if not (ours <= theirs or theirs <= ours):
            parts = {hack: [p for p, _ in self._changed[hack].values()] for hack in (one, other)}
            names = (f"{hack} in {', '.join(p.name for p in own)}" for hack, own in parts.items())
            part, detail = parts[one][0], f"both change the sound: {'; '.join(names)}"
            yield Conflict("same_sound", (one, other), "sound", part.start, part.end, detail, False)

    def edits(self, undecided: set[str]) -> Iterator[Edit]:
        for place in sorted({at for files in self._changed.values() for at in files}):
            files = {hack: own[place] for hack, own in self._changed.items() if place in own}
            (part, _), *_ = files.values()
            agreed = len({checksum for _, checksum in files.values()}) == 1
            hacks = tuple(files)
            if not agreed or (len(hacks) == 1 and hacks[0] in undecided):
                yield Edit("sound", part.start, part.end, "undecided", hacks, part.name)
            elif len(hacks) == 1:
                yield Edit("sound", part.start, part.end, "only", hacks, part.name)
            else:
                yield Edit("sound", part.start, part.end, "identical", hacks, part.name)

    def gaps(self) -> Iterator[Gap]:
        if checksums(self._base, SOUND):
            why = "they are compared whole, by size and CRC-32"
            yield Gap("what sound files hold", why, needed=False)
        for hack, image in self._images.items():
            if lacking := [p.name for p, found in checksums(image, SOUND).values() if not found]:
                why = "it lacks them, so they are taken to be the base's"
                yield Gap(f"{hack}'s {', '.join(lacking)}", why, needed=False)
