"""Compare a set's sound and graphics files by their hashes, since a CRC-32 can be forged."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence

from port.analysis.rom import Rom
from port.core.result import Gap
from port.hacks.hack import HackDiff
from port.hacks.model import Conflict, HackEdit
from port.rom.image import Image
from port.rom.layout import Part, Region

SOUND: tuple[Region, ...] = ("audio", "samples", "other")
Place = tuple[Region, int]


def digests(rom: Rom, regions: Sequence[Region]) -> dict[Place, tuple[Part, str | None]]:
    """By where each file loads, since hacks rename them. None for a missing file."""
    return rom.once(f"digests of {', '.join(regions)}", lambda: _digests(rom.image, regions))


def _digests(image: Image, regions: Sequence[Region]) -> dict[Place, tuple[Part, str | None]]:
    if image.layout is None or image.identity is None or image.files is None:
        return {}
    states = {file.name: file for file in image.identity().files if file.size is not None}
    parts = [part for part in image.layout.files if part.region in regions]
    readable = [p for p in parts if p.name in states and states[p.name].size == p.size]
    # A file of the wrong size cannot be read, and differs from any that can.
    found = {name: f"{file.size} {file.crc32}" for name, file in states.items()}
    for name, data in image.files.read([part.name for part in readable]).items():
        found[name] = hashlib.sha256(data).hexdigest()
    return {(part.region, part.offset): (part, found.get(part.name)) for part in parts}


def changed_files(
    base: Rom, hack: Rom, regions: Sequence[Region]
) -> dict[Place, tuple[Part, str | None]]:
    """A file that the hack leaves out is the base's, as MAME would take it from the parent."""
    old = {place: digest for place, (_, digest) in digests(base, regions).items()}
    new = digests(hack, regions)
    return {at: file for at, file in new.items() if file[1] and file[1] != old.get(at)}


class Sound:
    """Sound has no declared format, so files are compared whole."""

    def __init__(self, base: Rom, diffs: Sequence[HackDiff]) -> None:
        self._base = base
        self._changed: Mapping[str, Mapping[Place, tuple[Part, str | None]]] = {
            diff.letter: changed_files(base, diff.given, SOUND) for diff in diffs
        }
        self._hacks = {diff.letter: diff.given for diff in diffs}

    def conflicts(self, one: str, other: str) -> Iterator[Conflict]:
        """Even different files may clash: the Z80 program says where each sample lies."""
        ours, theirs = ({(at, f[1]) for at, f in self._changed[h].items()} for h in (one, other))
        if not (ours <= theirs or theirs <= ours):
            parts = {hack: [p for p, _ in self._changed[hack].values()] for hack in (one, other)}
            names = (f"{hack} in {', '.join(p.name for p in own)}" for hack, own in parts.items())
            part, detail = parts[one][0], f"both change the sound: {'; '.join(names)}"
            yield Conflict("same_sound", (one, other), "sound", part.start, part.end, detail, False)

    def edits(self, undecided: set[str]) -> Iterator[HackEdit]:
        for place in sorted({at for files in self._changed.values() for at in files}):
            files = {hack: own[place] for hack, own in self._changed.items() if place in own}
            (part, _), *_ = files.values()
            agreed = len({digest for _, digest in files.values()}) == 1
            hacks = tuple(files)
            if not agreed or (len(hacks) == 1 and hacks[0] in undecided):
                yield HackEdit("sound", part.start, part.end, "undecided", hacks, part.name)
            elif len(hacks) == 1:
                yield HackEdit("sound", part.start, part.end, "only", hacks, part.name)
            else:
                yield HackEdit("sound", part.start, part.end, "identical", hacks, part.name)

    def gaps(self) -> Iterator[Gap]:
        if digests(self._base, SOUND):
            why = "they are compared whole"
            yield Gap("what sound files hold", why, needed=False)
        for hack, rom in self._hacks.items():
            if lacking := [p.name for p, found in digests(rom, SOUND).values() if not found]:
                why = "it lacks them, so they are taken to be the base's"
                yield Gap(f"{hack}'s {', '.join(lacking)}", why, needed=False)
