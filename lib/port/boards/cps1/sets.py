"""Loading a CPS-1 program: by the catalogue, or as bare files."""

import contextlib
import functools
import hashlib
import zlib
from collections.abc import Mapping, Sequence
from importlib import resources

import attrs
import numpy as np

from port.boards.cps1.bare import join_bare
from port.boards.raw import VECTORS
from port.boards.request import Request
from port.core.errors import ArgumentError, PortError, RomError
from port.core.result import Finding
from port.core.words import some
from port.rom.catalogue import Catalogue, KnownSet, parse_catalogue
from port.rom.containers import Container, Member
from port.rom.identity import FileState, Identity, Match
from port.rom.image import Image, Program
from port.rom.lanes import place
from port.rom.layout import Part

_SCRAMBLED = {"pang3"}
_LARGEST_FILE = 0x80000
_Found = Mapping[Part, Member]


@functools.cache
def catalogue() -> Catalogue:
    """The program files of Capcom's own sets. Neither names nor contents give their order."""
    return parse_catalogue(resources.files(__package__).joinpath("catalogue.json").read_bytes())


def load(container: Container, request: Request) -> Image | None:
    if request.set and request.set not in catalogue().sets:
        if request.board is None:
            return None
        raise ArgumentError(f"no CPS-1 set is called {request.set!r}", "Use MAME's short name.")
    if chosen := _choose(container, request):
        return _listed(container, request, *chosen)
    if request.board is None:
        return None
    data, members, findings = join_bare(container)
    image = _image(container, data, members, findings)
    return attrs.evolve(image, rearranged=data != members[0].read())


def _image(
    container: Container,
    data: bytes,
    members: Sequence[Member],
    findings: tuple[Finding, ...] = (),
    identity: Identity | None = None,
) -> Image:
    return Image(
        container.name,
        "cps1",
        Program(data, data, has_vectors=True, reserved=(VECTORS,)),
        hashlib.sha256(data).hexdigest(),
        tuple(dict.fromkeys([container.path, *(member.container.path for member in members)])),
        identity=(lambda: identity) if identity else None,
        findings=findings,
    )


class _Files:
    """A container's files by name and by checksum. Loose ones are read only for good reason."""

    def __init__(self, container: Container, *, hash_loose: bool) -> None:
        small = [member for member in container.members if member.size <= _LARGEST_FILE]
        self._by_name = {(member.name, member.size): member for member in small}
        self._by_hash = {m.checksum: m for m in small if hash_loose or m.entry.crc32 is not None}

    def find(self, listed: KnownSet) -> _Found:
        """A patched file that keeps its name wins over the original, as on CPS-2."""
        found = {
            part: self._by_name.get((part.name, part.size)) or self._by_hash.get(part.checksum)
            for part in listed.files
        }
        return {part: member for part, member in found.items() if member}

    def matches(self, listed: KnownSet) -> int:
        return sum(part.checksum in self._by_hash for part in listed.files)


def _choose(container: Container, request: Request) -> tuple[KnownSet, _Found] | None:
    sets, names = catalogue().sets, catalogue().regions
    likely = request.board or request.set or any(m.name in names for m in container.members)
    files = _Files(container, hash_loose=bool(likely))
    if request.set:
        return sets[request.set], files.find(sets[request.set])
    fits = {name: found for name, listed in sets.items() if (found := files.find(listed))}
    if not fits:
        return None

    def score(name: str) -> tuple[int, ...]:
        listed = sets[name]
        lacking = len(listed.files) - len(fits[name])
        return len(fits[name]), files.matches(listed), name == container.stem, -lacking

    # In a split clone or a merged archive, the name says which set is meant, as it does for MAME.
    best = max(fits, key=score)
    whole = [name for name in fits if len(fits[name]) == len(sets[name].files)]
    held = {*fits[best].values()}
    if rivals := [name for name in whole if not held.issuperset(fits[name].values())]:
        if container.stem not in (best, *rivals):
            raise RomError(
                f"{container.given} holds several sets: {some(sorted([best, *rivals]), 20)}",
                "Choose one with --set NAME, or give the archive that set's name.",
            )
        best = container.stem
    if best not in whole and not files.matches(sets[best]) and container.stem != best:
        return None  # a name or two prove nothing
    return sets[best], fits[best]


def _from_parent(container: Container, listed: KnownSet) -> _Found:
    for path in container.neighbours():
        if path.name.lower().partition(".")[0] == listed.parent:
            with contextlib.suppress(PortError):
                found = _Files(Container(path), hash_loose=True).find(listed)
                shared = catalogue().inherited(listed)
                return {part: member for part, member in found.items() if part.checksum in shared}
    return {}


def _listed(container: Container, request: Request, listed: KnownSet, found: _Found) -> Image:
    if listed.family in _SCRAMBLED:
        raise RomError(
            f"{container.given} is {listed.name}, whose program is scrambled from 0x80000 up",
            "Save the program from MAME's debugger, and load that file with --board cps1.",
        )
    if len(found) < len(listed.files):
        found = {**_from_parent(container, listed), **found}
    stored = {part: member.read() for part, member in found.items()}
    identity = _identity(listed, found, stored)
    if missing := [part.name for part in listed.files if part not in found]:
        if request.allow_missing:
            return _image(container, b"", (), identity=identity)
        raise RomError(
            f"{container.given} is the CPS-1 set {listed.name}, but lacks {some(missing)}",
            "Give a folder or archive with all its program files, at their listed sizes"
            + (f", or put {listed.parent}.zip beside it." if listed.parent else "."),
        )
    data = np.zeros(max(part.end for part in listed.files), np.uint8)
    for part, file in stored.items():
        place(data, part, file)
    return _image(container, data.tobytes(), list(found.values()), identity=identity)


def _identity(listed: KnownSet, found: _Found, stored: Mapping[Part, bytes]) -> Identity:
    def state(part: Part) -> FileState:
        if (data := stored.get(part)) is None:
            return FileState(part.name, "program", "missing", part.size, part.crc32)
        same = hashlib.sha1(data).hexdigest() == catalogue().sha1[part.checksum]
        return FileState(
            part.name,
            "program",
            "matching" if same else "modified",
            part.size,
            part.crc32,
            found_as=found[part].label,
            size=len(data),
            crc32=zlib.crc32(data),
            hashed="computed",
        )

    files = tuple(map(state, listed.files))
    states = {file.state for file in files}
    match: Match = "incomplete" if "missing" in states else "exact"
    if "modified" in states or "matching" not in states:
        match = "modified" if "matching" in states else "layout"
    source = f"{catalogue().source}'s list of program files"
    parent = listed.parent if "missing" in states else None
    return Identity(
        match, listed.name, listed.family, listed.title, source, "catalogue", files,
        missing_parent=parent,
    )  # fmt: skip
