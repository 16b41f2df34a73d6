"""Zips, 7z archives, folders and single files, told apart by content and read on demand."""

import os
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import attrs

from port.core.errors import FileError, RomError
from port.core.litter import is_litter
from port.core.paths import is_link
from port.core.read import read_inside
from port.rom.archives import MEMBER_LIMIT, Archive, Entry, Packed, SevenZip, Zip, too_many_files
from port.rom.layout import REGION_LIMIT, Checksum

SIZE_LIMIT = 768 << 20  # of all members of an archive together, unpacked
DEPTH_LIMIT = 8  # folders within folders

_SIGNATURES = {b"PK\x03\x04": Zip, b"PK\x05\x06": Zip, b"7z\xbc\xaf\x27\x1c": SevenZip}
_JUNK_STEMS = {"readme", "read me", "read_me", "license", "licence", "changelog"}
_JUNK_ENDINGS = (".txt", ".nfo", ".diz", ".url", ".htm", ".html", ".pdf", ".png", ".jpg", ".sfv")
_ONE_SET = "Give the path of one set."


@attrs.frozen(eq=False)
class Member:
    container: "Container" = attrs.field(repr=False)
    entry: Entry
    folders: tuple[str, ...]  # in lower case, like the name
    name: str

    @property
    def size(self) -> int:
        return self.entry.size

    @property
    def label(self) -> str:
        if self.container.is_file:
            return self.container.name
        return f"{self.container.name}/{self.entry.path}"

    @property
    def checksum(self) -> Checksum:
        """From the archive's directory if that states one; otherwise the file is read, once."""
        return self.size, self.container.crc32(self)

    def read(self) -> bytes:
        (data,) = self.container.read([self])
        return data

    def packed(self) -> Packed | None:
        return self.container.archive.packed(self.entry) if self.container.archive else None


class Container:
    """The files at a path, without what operating systems and packers leave beside them."""

    def __init__(self, given: Path) -> None:
        self.given = given
        self.name = Path(os.path.normpath(given.absolute())).name
        self.links: list[str] = []  # inside a folder; never followed
        self.archive: Archive | None = None
        self._crcs: dict[Member, int] = {}
        try:
            self.path = Path(os.path.realpath(given))
            self.is_folder = self.path.is_dir()
            entries = self._entries()
        except (OSError, ValueError) as error:
            why = getattr(error, "strerror", error)
            raise FileError(f"cannot read {given}: {why}", "Check the path.") from None
        self.is_archive = self.archive is not None
        self.is_file = not (self.is_folder or self.is_archive)
        self.members = tuple(self._members(entries))

    @property
    def stem(self) -> str:
        return self.name.lower().partition(".")[0]

    def crc32(self, member: Member) -> int:
        if member.entry.crc32 is not None:
            return member.entry.crc32
        if member not in self._crcs:
            self._crcs[member] = zlib.crc32(member.read())
        return self._crcs[member]

    def read(self, members: Sequence[Member]) -> Iterator[bytes]:
        """One at a time, so that a caller need not hold them all."""
        for member in members:
            if member.size > REGION_LIMIT:
                raise RomError(
                    f"{member.label} has {member.size:,} bytes; the limit is {REGION_LIMIT:,}",
                    "Check that it is a ROM.",
                )
        self._check_total(sum(member.size for member in members))
        if self.archive and members:
            found = self.archive.read([member.entry for member in members])
        else:
            root = self.path if self.is_folder else self.path.parent
            found = (read_inside(root, m.entry.path, REGION_LIMIT).data for m in members)
        for member, data in zip(members, found, strict=True):
            if len(data) != member.size:
                raise RomError(
                    f"{member.label} was listed with {member.size:,} bytes but has {len(data):,}",
                    "It is damaged, or changed after it was opened. Load it again.",
                )
            yield data

    def neighbours(self) -> Iterator[Path]:
        """What lies beside it and, if it was given through a link, beside the link's target."""
        for folder in dict.fromkeys([self.given.absolute().parent.resolve(), self.path.parent]):
            try:
                with os.scandir(folder) as items:
                    paths = sorted(item.path for item in items if not item.is_symlink())
            except OSError:
                continue
            yield from (p for p in map(Path, paths) if p != self.path and not is_litter(p.name))

    def _entries(self) -> list[Entry]:
        if self.is_folder:
            return self._walk()
        size = self.path.stat().st_size
        if not self.path.is_file():
            raise FileError(f"{self.given} is not a regular file or a folder", "Check the path.")
        with self.path.open("rb") as file:
            head = file.read(8)
        kind = next((kind for mark, kind in _SIGNATURES.items() if head.startswith(mark)), None)
        if kind is None:
            return [Entry(0, self.path.name, size)]
        self.archive = kind(self.path)
        entries = self.archive.entries()
        self._check_count(len(entries))
        self._check_total(sum(entry.size for entry in entries))
        return entries

    def _walk(self) -> list[Entry]:
        found: list[tuple[str, int]] = []
        pending, seen = [""], 0
        while pending:
            prefix = pending.pop()
            self._check_depth(prefix.count("/"))
            with os.scandir(self.path / prefix) as items:
                for item in items:
                    seen += 1
                    self._check_count(seen)
                    if _is_junk(item.name.lower()):
                        continue
                    if is_link(Path(item.path)):
                        self.links.append(prefix + item.name)
                    elif item.is_dir():
                        pending.append(f"{prefix}{item.name}/")
                    elif item.is_file():
                        found.append((prefix + item.name, item.stat().st_size))
        return [Entry(index, path, size) for index, (path, size) in enumerate(sorted(found))]

    def _members(self, entries: list[Entry]) -> Iterator[Member]:
        for entry in entries:
            steps = entry.path.lower().replace("\\", "/").split("/")
            steps = [step for step in steps if step not in ("", ".", "..")]
            self._check_depth(len(steps) - 1)
            if steps and (self.is_file or not any(map(_is_junk, steps))):
                yield Member(self, entry, tuple(steps[:-1]), steps[-1])

    def _check_count(self, count: int) -> None:
        if count > MEMBER_LIMIT:
            raise too_many_files(self.given)

    def _check_total(self, total: int) -> None:
        if total > SIZE_LIMIT:
            has = "holds" if self.is_folder else "unpacks to"
            raise RomError(
                f"{self.given} {has} {total:,} bytes; the limit is {SIZE_LIMIT:,}", _ONE_SET
            )

    def _check_depth(self, depth: int) -> None:
        if depth > DEPTH_LIMIT:
            raise RomError(f"{self.given} has folders more than {DEPTH_LIMIT} deep", _ONE_SET)


def read_members(members: Sequence[Member]) -> Iterator[bytes]:
    """Read members of any containers in order, opening each container once."""
    streams = {
        container: container.read([member for member in members if member.container is container])
        for container in dict.fromkeys(member.container for member in members)
    }
    for member in members:
        yield next(streams[member.container])
    for stream in streams.values():
        next(stream, None)  # at its end, an archive checks that it has not changed


def _is_junk(name: str) -> bool:
    stem = name.partition(".")[0]
    return not stem or stem in _JUNK_STEMS or is_litter(name) or name.endswith(_JUNK_ENDINGS)
