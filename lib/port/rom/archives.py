"""Listing and reading zip and 7z archives. Nothing is ever extracted to disk."""

import abc
import contextlib
import functools
import hashlib
import io
import os
import struct
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import attrs

from port.core.errors import FileError, PortError, RomError
from port.core.read import stamp_of
from port.core.threads import in_threads
from port.rom import sevenzip

DIRECTORY_LIMIT = 4 << 20
MEMBER_LIMIT = 4096
_WORTH_THREADS = 8 << 20
_LONGEST_LINK = 4096
_LOCAL_HEADER = struct.Struct("<26x2H")  # the sizes of the name and extra field that follow it
# MAME reads no other method, and Python cannot bound how far bzip2 expands.
_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_LZMA)
_REPACK = "Pack the files again as an ordinary zip, or unpack them into a folder."


@attrs.frozen
class Entry:
    index: int  # an archive can hold one name twice
    path: str
    size: int
    crc32: int | None = None  # as the archive's directory states it


@attrs.frozen
class Packed:
    """A deflated member of a zip, as the zip holds it."""

    data: bytes = attrs.field(repr=False)
    size: int  # unpacked
    crc32: int
    flags: int = attrs.field(eq=False)


class Archive(abc.ABC):
    """Opened anew for each read, so that an image holds no file open."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._stamp: tuple[int, ...] | None = None

    @abc.abstractmethod
    def entries(self) -> list[Entry]: ...

    @abc.abstractmethod
    def read(self, entries: Sequence[Entry]) -> Iterator[bytes]: ...

    def packed(self, entry: Entry) -> Packed | None:
        """None unless it can be copied into another zip as it is."""
        return None

    @functools.cached_property
    def sha256(self) -> str:
        with self._opened() as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    @contextlib.contextmanager
    def _opened(self) -> Iterator["_File"]:
        flags = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)
        try:
            self._check_unchanged(self.path.lstat())  # without O_NOFOLLOW, this catches a link
            raw = io.FileIO(self.path, opener=lambda path, mode: os.open(path, mode | flags))
        except OSError as error:
            raise FileError(
                f"cannot read {self.path}: {error.strerror}", "Check the path."
            ) from None
        with _File(raw) as file:
            self._check_unchanged(os.fstat(file.fileno()))
            try:
                yield file
            except PortError:
                raise
            except MemoryError:  # LZMA takes as much for its dictionary as the archive asks
                raise RomError(f"{self.path} needs more memory than there is", _REPACK) from None
            except Exception as error:  # on damaged input, both libraries raise almost anything
                raise RomError(
                    f"{self.path} is truncated or damaged ({str(error)[:120] or repr(error)})",
                    "Copy or download it again.",
                ) from None
            self._check_unchanged(os.fstat(file.fileno()))

    def _check_unchanged(self, status: os.stat_result) -> None:
        stamp = stamp_of(status)
        if self._stamp not in (None, stamp):
            raise FileError(f"{self.path} changed after it was opened", "Load it again.")
        self._stamp = stamp

    def _locked(self) -> RomError:
        return RomError(f"{self.path} needs a password", _REPACK)


def _long_directory(path: object) -> RomError:
    return RomError(
        f"{path} has a directory of more than {DIRECTORY_LIMIT >> 20} MiB",
        "It is damaged, or far more than one set. " + _REPACK,
    )


def too_many_files(path: Path) -> RomError:
    return RomError(f"{path} holds more than {MEMBER_LIMIT:,} files", "Give the path of one set.")


class _File(io.BufferedReader):
    """Can refuse a long read, which is how both libraries fetch an archive's directory."""

    longest: int | None = None

    def read(self, size: int | None = -1, /) -> bytes:
        if self.longest and size and size > self.longest:
            raise _long_directory(self.name)
        return super().read(size)


class Zip(Archive):
    def entries(self) -> list[Entry]:
        with self._opened() as file:
            file.longest = DIRECTORY_LIMIT
            members = enumerate(zipfile.ZipFile(file).infolist())
            return [
                Entry(index, member.filename, member.file_size, member.CRC)
                for index, member in members
                if not member.filename.endswith("/")
            ]

    def read(self, entries: Sequence[Entry]) -> Iterator[bytes]:
        with self._opened() as file, zipfile.ZipFile(file) as archive:
            members = [archive.infolist()[entry.index] for entry in entries]
            inflate = functools.partial(self._inflate, archive)
            is_small = sum(entry.size for entry in entries) < _WORTH_THREADS
            yield from map(inflate, members) if is_small else in_threads(inflate, members)

    def packed(self, entry: Entry) -> Packed | None:
        with self._opened() as file, zipfile.ZipFile(file) as archive:
            member = archive.infolist()[entry.index]
            is_padded = member.compress_size > 2 * member.file_size + 64
            if member.compress_type != zipfile.ZIP_DEFLATED or member.flag_bits & 1 or is_padded:
                return None
            archive.open(member).close()  # which checks its local header
            file.seek(member.header_offset)
            file.seek(sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))), os.SEEK_CUR)
            data = file.read(member.compress_size)
            return Packed(data, member.file_size, member.CRC, member.flag_bits)

    def _inflate(self, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
        if member.flag_bits & 1:
            raise self._locked()
        if member.compress_type not in _ZIP_METHODS:
            raise RomError(
                f"{member.filename} in {self.path} is packed with method {member.compress_type}, "
                "which is not store, deflate or LZMA",
                _REPACK,
            )
        # A member may hold more than it declares. LZMA expands all it is given, so it gets little.
        step = 4096 if member.compress_type == zipfile.ZIP_LZMA else member.file_size + 1
        with archive.open(member) as stream:
            return b"".join(iter(lambda: stream.read(step), b""))


class SevenZip(Archive):
    def entries(self) -> list[Entry]:
        import py7zr

        with self._opened() as file:
            file.longest = DIRECTORY_LIMIT
            try:
                sevenzip.check_directory(file, MEMBER_LIMIT, DIRECTORY_LIMIT)
                archive = py7zr.SevenZipFile(file)
            except sevenzip.TooMany:
                raise too_many_files(self.path) from None
            except sevenzip.TooLarge:
                raise _long_directory(self.path) from None
            except sevenzip.OtherMethod:
                raise RomError(
                    f"{self.path} is packed with a method, or a chain of them, that is not read",
                    _REPACK,
                ) from None
            except py7zr.PasswordRequired:
                raise self._locked() from None
            if archive.needs_password():
                raise self._locked()
            return [
                Entry(index, member.filename, member.uncompressed, member.crc32)
                for index, member in enumerate(archive.files)
                # Even these are unpacked on the way to a file, so a large one has to count.
                if member.uncompressed > _LONGEST_LINK
                or not (member.is_directory or member.is_symlink)
            ]

    def read(self, entries: Sequence[Entry]) -> Iterator[bytes]:
        """All in one pass: a solid archive can only be unpacked from its start."""
        import py7zr
        from py7zr.io import BytesIOFactory

        memory = BytesIOFactory(max(entry.size for entry in entries))
        with self._opened() as file, py7zr.SevenZipFile(file) as archive:
            sevenzip.hold_back(archive)
            archive.extract(targets=[entry.path for entry in entries], factory=memory)
            for entry in entries:
                stream = memory.products[Path(entry.path).as_posix().lstrip("/")]
                stream.seek(0)
                data = stream.read()
                if entry.crc32 not in (None, zlib.crc32(data)):  # py7zr goes by name alone
                    raise RomError(f"{self.path} holds {entry.path} twice", _REPACK)
                yield data
