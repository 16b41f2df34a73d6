"""The package file. docs/patches.md describes it."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import attrs

from port.build.built_set import Made
from port.core.address import Address, Offset
from port.core.codec import check_format, plain, structure
from port.core.errors import FormatError
from port.core.read import read_given
from port.core.version import VERSION
from port.rom.layout import Crc, Layout
from port.workspace.files import candidate_sha256

PACKAGE_FORMAT = 1
KIND = "portkernel port package"
SIZE_LIMIT = 64 << 20
Region = Literal["opcode", "data", "gfx"]  # a view of the program, or the unshuffled graphics


@attrs.frozen
class Needed:
    """A set that the player brings, and how to load it."""

    name: str  # its file's, where the package was made
    sha256: str  # of the program
    board: str
    set: str | None = None
    base_address: Address | None = None
    layout: Layout | None = None
    base: str | None = None  # the set that it is a hack of
    files: Mapping[str, Crc] = attrs.field(factory=dict)


@attrs.frozen
class Copy:
    set: str
    view: Region
    start: Address
    size: Address
    changes: Mapping[Offset, bytes] = attrs.field(factory=dict)  # the relocations


@attrs.frozen
class Part:
    """One of the two."""

    copy: Copy | None = None
    new: bytes | None = None


@attrs.frozen
class Write:
    view: Region
    at: Address
    purpose: str
    parts: tuple[Part, ...]


@attrs.frozen
class Package:
    format: int
    build: str
    host: str
    board: str
    content_sha256: str  # of the set that it must make
    sets: Mapping[str, Needed]
    writes: tuple[Write, ...]
    title: str | None = None
    grow_to: Address | None = None
    kind: str | None = None  # `KIND`, for whoever finds the file
    portkernel: str | None = None  # the version that wrote it


def content_sha256(made: Made) -> str:
    """Whether a set carries the sound chip's image, and what a lone file is called, may vary."""
    if made.layout is None:
        return hashlib.sha256(*made.files.values()).hexdigest()
    return candidate_sha256({part.name: made.files[part.name] for part in made.layout.files})


def package_text(package: Package) -> str:
    """One write a line."""
    data = _without_nulls({"kind": None, "portkernel": None} | plain(package))  # those two first
    writes = ",\n".join(json.dumps(write) for write in data.pop("writes"))
    return (
        f'{json.dumps(data, indent=1).removesuffix("}").rstrip()},\n "writes": [\n{writes}\n]}}\n'
    )


def read_package(path: Path) -> Package:
    file = read_given(path, SIZE_LIMIT)
    if not file.data.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith((b"{", b"[")):  # no JSON
        raise _not_one(file.name)
    data = file.json()
    if not isinstance(data, dict) or data.get("kind", KIND if "writes" in data else None) != KIND:
        raise _not_one(file.name)
    name, version = file.name, data.get("portkernel")
    if isinstance(version, str) and version != VERSION:
        name += f" (written by portkernel {version[:40]})"
    check_format(data, PACKAGE_FORMAT, name)
    return structure(data, Package, name)


def _not_one(name: str) -> FormatError:
    return FormatError(
        f"{name} is not a port package",
        "Give the file that `portkernel package create` wrote, and then your sets.",
    )


def _without_nulls(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _without_nulls(value) for key, value in data.items() if value is not None}
    return list(map(_without_nulls, data)) if isinstance(data, list) else data
