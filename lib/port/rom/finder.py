"""Finding the member that holds each file of a set: by hash, by name, then by number and size."""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

import attrs

from port.core.errors import RomError
from port.core.words import some
from port.rom.catalogue import Catalogue, KnownSet
from port.rom.containers import Container, Member
from port.rom.layout import Part, file_number, file_stem


@attrs.frozen
class Found:
    member: Member
    original: Member | None = None  # an unmodified copy beside a patched `member`


class Finder:
    """Looks in the container, then in a split clone's parent, then beside it for a key."""

    def __init__(
        self,
        container: Container,
        catalogue: Catalogue,
        known: KnownSet | None,
        pinned: frozenset[str] = frozenset(),
    ) -> None:
        self.container, self.catalogue, self.known = container, catalogue, known
        self.pinned = pinned  # files that must have their part's CRC-32
        self.inherited = catalogue.inherited(known) if known else {}
        self.keys_read: list[Path] = []
        self._found: dict[Part, Found | None] = {}

    @functools.cached_property
    def parent_paths(self) -> tuple[Path, ...]:
        if not (self.known and self.known.parent):
            return ()
        names = {self.known.parent + ending for ending in ("", ".zip", ".7z")}
        return tuple(path for path in self.container.neighbours() if path.name.lower() in names)

    def find(self, part: Part) -> Found | None:
        if part not in self._found:
            self._found[part] = next(filter(None, self._search(part)), None)
        return self._found[part]

    def peek(self, part: Part) -> Member | None:
        """The member with the part's name, or its older name, found without reading anything."""
        members = self.container.members
        named = [m for m in members if m.name == part.name.lower()] or [
            m for m in members if file_stem(m.name) == file_stem(part.name.lower())
        ]
        return min(named, key=self._distance, default=None)

    @functools.cached_property
    def _parents(self) -> list[Container]:
        return [Container(path) for path in self.parent_paths]

    def _search(self, part: Part) -> Iterator[Found | None]:
        own = self.container.members
        yield self._among(own, part, part.name)
        if part.region == "key":
            yield self._only_key(part)
            yield self._key_beside(part)
        if theirs := self.inherited.get(part.checksum):
            yield from (self._among(parent.members, part, theirs) for parent in self._parents)
        # Last, the weakest evidence: the right name on another revision's file.
        yield self._nearest([m for m in own if m.name == part.name.lower()], part)

    def _among(self, members: Sequence[Member], part: Part, name: str) -> Found | None:
        named = sorted((m for m in members if m.name == name.lower()), key=self._distance)
        if named and self._matches(named[0], part):
            return Found(named[0])
        original = min(
            (m for m in members if self._may_hold(m, part) and self._matches(m, part)),
            key=self._distance,
            default=None,
        )
        if original and part.name in self.pinned:
            return Found(original)
        # A patched file keeps its name. It is what its owner means, even beside the original.
        patched = self._nearest([m for m in named if self._unknown(m)], part)
        if original:
            nearer = patched and self._distance(patched.member) <= self._distance(original)
            if patched and nearer and patched.member.size == part.size:
                return Found(patched.member, original)
            return Found(original)
        return patched or self._by_number(members, part)

    def _by_number(self, members: Sequence[Member], part: Part) -> Found | None:
        if (number := file_number(part.name)) is None:
            return None
        taken = {other.name for other in self.known.files} if self.known else set()
        alike = [
            m
            for m in members
            if (file_number(m.name), m.size) == (number, part.size)
            and m.name not in taken
            and self._unknown(m)
        ]
        older = [m for m in alike if file_stem(m.name) == file_stem(part.name.lower())]
        return self._nearest(older or alike, part)

    def _key_beside(self, part: Part) -> Found | None:
        names = (part.name.lower(), f"{self.container.stem}.key")
        keys = [
            p for p in self.container.neighbours() if p.suffix.lower() == ".key" and p.is_file()
        ]
        path = next((p for name in names for p in keys if p.name.lower() == name), None)
        if path is None:
            alike = (p for p in keys if p.stat().st_size == part.size)
            path = next((p for p in alike if self._matches(Container(p).members[0], part)), None)
        if path is None or not (beside := Container(path)).is_file:
            return None
        self.keys_read.append(path)
        return Found(beside.members[0])

    def _only_key(self, part: Part) -> Found | None:
        """A hack may bring a key of its own, or the dead one. A retail program can use neither."""
        programs = [p for p in self.known.files if p.region == "program"] if self.known else []
        first = self.find(programs[0]) if programs else None
        if first is None or self._matches(first.member, programs[0]):
            return None
        keys = [m for m in self.container.members if m.name.endswith(".key")]
        if len(keys) == 1 and (self._unknown(keys[0]) or keys[0].checksum in self.catalogue.common):
            return Found(keys[0])
        return None

    def _nearest(self, members: Sequence[Member], part: Part) -> Found | None:
        """Of members that only their names speak for."""
        if len({m.folders for m in self.container.members}) > 1:
            members = [
                m for m in members if not (other := self._other_clone(m)) or part in other.files
            ]
        if not members:
            return None
        least = min(map(self._distance, members))
        nearest = [m for m in members if self._distance(m) == least]
        if len(nearest) > 1 and len({m.checksum for m in nearest}) > 1:
            raise RomError(
                f"different files could be {part.name}: {some([m.label for m in nearest])}",
                "Keep only the one you mean.",
            )
        return Found(nearest[0])

    def _distance(self, member: Member) -> tuple[int, int]:
        """The set's own folder comes first, and the folders of other clones last."""
        if self.known and member.folders[-1:] == (self.known.name,):
            return 0, len(member.folders)
        return (2 if self._other_clone(member) else 1), len(member.folders)

    def _other_clone(self, member: Member) -> KnownSet | None:
        """The clone in whose folder it lies, unless that is this set."""
        owner = self.catalogue.sets.get(member.folders[-1]) if member.folders else None
        return owner if self.known and owner and owner.parent and owner is not self.known else None

    def _may_hold(self, member: Member, part: Part) -> bool:
        """Spares reading loose graphics in search of a program file."""
        region = self.catalogue.regions.get(member.name, part.region)
        return member.entry.crc32 is not None or region == part.region

    def _matches(self, member: Member, part: Part) -> bool:
        plausible = part.crc32 is not None and member.size == part.size
        return plausible and member.checksum == part.checksum

    def _unknown(self, member: Member) -> bool:
        return member.checksum not in self.catalogue.sha1
