"""The sections of a build config that bring new material."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

import attrs

from port.core.address import Address
from port.m68k.text import REGISTERS
from port.rom.image import View
from port.workspace.port_toml import Workspace

_MOST_HACKS = 16
FLAGS = "ccr"
SAVED = REGISTERS[:15]  # a hook cannot hand on a change to the stack pointer


@attrs.frozen
class BinaryEntry:
    file: str
    view: View | None = None  # default: that of what it replaces, or else data
    align: int = 2
    at: int | str | None = None
    replaces: int | str | None = None  # a place of the host, or START:END


@attrs.frozen
class CodeEntry:
    file: str | None = None  # GNU as source, or an ELF object
    source: str | None = None
    defines: Mapping[str, int] = attrs.field(factory=dict)
    views: Mapping[str, View] = attrs.field(factory=dict)  # by section
    ram: Address | None = None  # where .bss goes
    at: int | str | None = None
    replaces: int | str | None = None


@attrs.frozen
class HookEntry:
    at: int | str
    call: int | str
    when: Literal["before", "after", "instead"] = "before"  # of the instruction at `at`
    changes: tuple[str, ...] = ()  # registers, and ccr, that keep what the routine left in them
    expect: bytes | None = None


@attrs.frozen
class PatchEntry:
    at: int | str | None = None
    table: str | None = None
    id: int | str | None = None
    bytes_: bytes | None = None
    value: int | str | None = None
    size: int | None = None
    relative_to: int | str | None = None
    view: View | None = None
    expect: bytes | None = None


def faults(
    binaries: Mapping[str, BinaryEntry],
    code: Mapping[str, CodeEntry],
    hooks: Mapping[str, HookEntry],
    patches: Mapping[str, PatchEntry],
) -> Iterator[str]:
    yield from (f"binaries.{n}.{f}" for n, e in binaries.items() for f in _binary_faults(e))
    yield from (f"code.{n}.{f}" for n, e in code.items() for f in _code_faults(e))
    yield from (f"hooks.{n}.{f}" for n, e in hooks.items() for f in _hook_faults(e))
    yield from (f"patches.{n}.{f}" for n, e in patches.items() for f in _patch_faults(e))


def merge_faults(hacks: Sequence[str], host: str, workspace: Workspace) -> Iterator[str]:
    if len(hacks) > _MOST_HACKS:
        yield f"merge: takes up to {_MOST_HACKS} hacks"
    for number, name in enumerate(hacks):
        if name in hacks[:number]:
            yield f"merge[{number}]: {name} is named twice"
        elif host and name in workspace.sets and host not in workspace.lineage(name)[1:]:
            yield f'merge[{number}]: {name} is no hack of the host: it lacks base = "{host}"'


def _binary_faults(entry: BinaryEntry) -> Iterator[str]:
    yield from _path_faults(entry.file)
    if not 1 <= entry.align <= 0x10000:
        yield "align: give 1 to 0x10000"


def _code_faults(entry: CodeEntry) -> Iterator[str]:
    if (entry.file is None) == (entry.source is None):
        yield "file: give either file or source"
    elif entry.file is not None:
        yield from _path_faults(entry.file)
    for name in entry.defines:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            yield f"defines: {name!r} is not a symbol's name"
    if entry.ram is not None and entry.ram % 2:
        yield "ram: is odd"


def _hook_faults(entry: HookEntry) -> Iterator[str]:
    for name in entry.changes:
        if name not in (*SAVED, FLAGS):
            yield f"changes: {name!r} is none of d0 to d7, a0 to a6 and {FLAGS}"
    if entry.expect == b"":
        yield "expect: is empty"


def _patch_faults(entry: PatchEntry) -> Iterator[str]:
    if (entry.at is None) == (entry.table is None):
        yield "at: give either at, or table and id"
    elif (entry.table is None) != (entry.id is None):
        yield "id: table and id go together"
    if (entry.bytes_ is None) == (entry.value is None):
        yield "bytes: give either bytes or value"
    elif entry.value is None:
        given = {"size": entry.size, "relative_to": entry.relative_to}
        yield from (f"{key}: only a value has one" for key in given if given[key] is not None)
    elif entry.size is None and entry.table is None and not _is_pointer(entry):
        yield "size: say how many bytes the value takes: 1, 2 or 4"
    if entry.size not in (None, 1, 2, 4):
        yield "size: give 1, 2 or 4"
    contents = {"bytes": entry.bytes_, "expect": entry.expect}
    yield from (f"{key}: is empty" for key in contents if contents[key] == b"")


def _is_pointer(entry: PatchEntry) -> bool:
    is_label = isinstance(entry.value, str) and not re.match(r"\s*[0-9$]", entry.value)
    return is_label and entry.relative_to is None


def _path_faults(path: str) -> Iterator[str]:
    if not path or "\0" in path:
        yield "file: is not a path"
