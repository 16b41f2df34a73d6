"""The files of a set: a layout bound to the members that fill it, which are read on demand."""

import hashlib
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal

import attrs

from port.core.errors import RomError
from port.core.words import some
from port.rom.archives import Packed
from port.rom.choose import Choice
from port.rom.containers import Member, read_members
from port.rom.finder import Finder
from port.rom.identity import FileState, Identity, Match
from port.rom.layout import Layout, Part


@attrs.frozen(eq=False)
class RomSet:
    layout: Layout
    finder: Finder
    choice: Choice | None
    placed_by: Literal["catalogue", "declaration", "numbering"]
    carried: Mapping[str, Member] = attrs.field(factory=dict)  # with the set, in no region
    patched: Mapping[str, bytes] = attrs.field(factory=dict)  # these stand in for their members
    _held: dict[str, bytes] = attrs.field(factory=dict, init=False)
    _sha256: dict[str, str] = attrs.field(factory=dict, init=False)

    def __call__(self) -> dict[str, bytes]:
        """Every file, under the layout's names."""
        return self.hold(self.names)

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*(part.name for part in self.layout.files), *self.carried]))

    @property
    def sources(self) -> tuple[Path, ...]:
        return self.finder.container.path, *self.finder.parent_paths, *self.finder.keys_read

    def missing(self, parts: Sequence[Part]) -> list[Part]:
        return [part for part in parts if self.finder.find(part) is None]

    def members(self, names: Sequence[str]) -> list[Member]:
        """Of these files, or an error if one is missing or is not what the layout wants."""
        parts = [part for part in self.layout.files if part.name in names]
        if missing := self.missing(parts):
            raise self._lacking(missing)
        found = dict(self.carried)
        for part, member in self._members(parts).items():
            self._check(part, member)
            found[part.name] = member
        return [found[name] for name in names]

    def stream(self, names: Sequence[str]) -> Iterator[bytes]:
        """These files in order. None is kept."""
        known = {**self._held, **self.patched}
        read = read_members(self.members([name for name in names if name not in known]))
        for name in names:
            data = known[name] if name in known else next(read)
            if name not in self._sha256:
                self._sha256[name] = hashlib.sha256(data).hexdigest()
            yield data
        next(read, None)  # at its end, an archive checks that it has not changed

    def read(self, names: Sequence[str]) -> dict[str, bytes]:
        return dict(zip(names, self.stream(names), strict=True))

    def hold(self, names: Sequence[str]) -> dict[str, bytes]:
        """As `read`, and they are kept until `release`."""
        self._held.update(files := self.read(names))
        return files

    def release(self, names: Iterable[str]) -> None:
        for name in names:
            self._held.pop(name, None)

    def packed(self, name: str) -> Packed | None:
        return None if name in self.patched else self.members([name])[0].packed()

    def share(self, other: "RomSet") -> None:
        """Hold each file that `other` holds and that is packed alike, with no need to unpack it."""
        for name in other._held.keys() & self.names:
            if (packed := self.packed(name)) and packed == other.packed(name):
                self._held[name], self._sha256[name] = other._held[name], other._sha256[name]

    def hashes(self) -> dict[str, str]:
        """The SHA-256 of every file. What was read before is not read again."""
        deque(self.stream([name for name in self.names if name not in self._sha256]), maxlen=0)
        return dict(self._sha256)

    def key(self, names: Sequence[str]) -> str | None:
        """Stands for the layout and these files' bytes. None unless all lie in archives."""
        try:
            members = self.members(names)
        except RomError:
            return None
        found = [
            (m.entry.index, m.container.archive.sha256) for m in members if m.container.archive
        ]
        if len(found) < len(names) or self.patched.keys() & names:
            return None
        return hashlib.sha256(repr((self.layout, found)).encode()).hexdigest()

    def _check(self, part: Part, member: Member) -> None:
        if member.size != part.size:
            raise RomError(
                f"{member.label} has {member.size:,} bytes, but {part.name} should have "
                f"{part.size:,}",
                "Use the key file of a current MAME set."
                if part.region == "key"
                else "Replace the file, or declare a layout with its size in the workspace.",
            )
        if part.name in self.finder.pinned and member.checksum != part.checksum:
            raise RomError(
                f"{member.label} has CRC-32 {member.checksum[1]:08x}, but the layout wants "
                f"{part.crc32:08x} for {part.name}",
                "Use the revision that the layout was written for, or correct its crc32.",
            )

    def identity(self) -> Identity:
        """Graphics and sound in an archive are judged by its directory, and are not unpacked."""
        members = self._members(self.layout.files)
        computed = [
            member
            for part, member in members.items()
            if part.region in ("program", "key") or member.entry.crc32 is None
        ]
        digests = (hashlib.sha1(data).hexdigest() for data in read_members(computed))
        sha1 = dict(zip(computed, digests, strict=True))
        files = tuple(self._state(part, sha1) for part in self.layout.files)
        used = set(members.values())
        known = self.choice.known if self.choice else None
        return Identity(
            match=self._match(files),
            set=known.name if known else None,
            family=known.family if known else None,
            title=known.title if known else None,
            catalogue=self.finder.catalogue.source,
            placed_by=self.placed_by,
            files=files,
            unused=tuple(m.entry.path for m in self.finder.container.members if m not in used),
            equally_close=self.choice.equally_close if self.choice else (),
            other_sets=self.choice.other_sets if self.choice else (),
            missing_parent=self._missing_parent(self.missing(self.layout.files)),
        )

    def _members(self, parts: Sequence[Part]) -> dict[Part, Member]:
        return {part: found.member for part in parts if (found := self.finder.find(part))}

    def _state(self, part: Part, sha1: Mapping[Member, str]) -> FileState:
        state = FileState(part.name, part.region, "missing", part.size, part.crc32)
        if (found := self.finder.find(part)) is None:
            return state
        member = found.member
        # Hacks are often padded back to the original's CRC-32, which SHA-1 shows.
        listed = self.finder.catalogue.sha1.get(part.checksum)
        forged = listed is not None and sha1.get(member, listed) != listed
        same = member.checksum == part.checksum and not forged
        # In a folder, MAME goes by the name.
        shadow = found.original if member.container.is_archive else None
        return attrs.evolve(
            state,
            state="unlisted" if part.crc32 is None else "matching" if same else "modified",
            found_as=member.label,
            size=member.size,
            crc32=member.checksum[1],
            hashed="computed" if member in sha1 else "directory",
            shadowed_by=shadow.label if shadow else None,
        )

    def _match(self, files: Sequence[FileState]) -> Match:
        if self.choice is None:
            return "unknown"
        listed = {part.checksum for part in self.choice.known.files}
        matching = {(file.size, file.crc32) for file in files if file.state == "matching"}
        if not (matching & listed) - self.finder.catalogue.common:
            return "layout"
        if any(file.state in ("modified", "unlisted") for file in files):
            return "modified"
        return "exact" if matching >= listed else "incomplete"

    def _missing_parent(self, missing: Sequence[Part]) -> str | None:
        inherited = any(part.checksum in self.finder.inherited for part in missing)
        if self.choice and inherited and not self.finder.parent_paths:
            return self.choice.known.parent
        return None

    def _lacking(self, missing: Sequence[Part]) -> RomError:
        container = self.finder.container
        names = some([part.name for part in missing])
        cause = f"{container.given} lacks {names}"
        if self.choice:
            cause += f", which {self.choice.known.name} needs"
        if links := [link for link in container.links if Path(link).name.lower() in names.lower()]:
            remedy = f"Links inside a set are not followed: put the real file at {some(links)}."
        elif parent := self._missing_parent(missing):
            remedy = f"Put its parent set, {parent}.zip, beside it, or use a non-merged set."
        elif all(part.region == "key" for part in missing):
            remedy = f"Older sets come without a key: put {names} into the set or beside it."
        else:
            remedy = "Add what is missing; `portkernel identify` lists every file."
        return RomError(cause, remedy)
