"""The format of `receipts/sources.json`: which source each module's controls ran on.

A file has one row for each version that a receipt is about, so one module can be renewed alone.
"""

import functools
import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import attrs

from port.core.codec import check_format
from port.core.errors import FormatError
from port.core.read import TEXT_LIMIT, Snapshot, read_given

SOURCES_FORMAT = 1
INDEX_NAME = "sources.json"


class SourceFile(NamedTuple):
    path: str  # inside the package
    code: str  # its `code_hash`
    text: str  # the `text_hash` of a file with that code, which saves parsing it
    modules: str  # whose receipts are about it, between spaces


class ModuleEntry(NamedTuple):
    module: str
    digest: str  # of its files' code hashes
    receipt: str  # the `text_hash` of its receipt


@attrs.frozen
class SourceIndex:
    modules: tuple[ModuleEntry, ...] = ()
    files: tuple[SourceFile, ...] = ()

    def files_of(self, module: str) -> list[SourceFile]:
        return [file for file in self.files if f" {module} " in f" {file.modules} "]

    def sources_of(self, module: str, receipt: str) -> dict[str, str]:
        """The code hash of each file, or nothing unless they were recorded with this receipt."""
        sources = {file.path: file.code for file in self.files_of(module)}
        return sources if (module, digest(sources), receipt) in self.modules else {}

    def with_module(
        self, module: str, receipt: str, sources: Mapping[str, str], texts: Mapping[str, str]
    ) -> "SourceIndex":
        """Replace one module's record. `texts` has the text hash of files that have that code."""
        users = {(f.path, f.code): set(f.modules.split()) - {module} for f in self.files}
        text = {(f.path, f.code): f.text for f in self.files}
        for version in sources.items():
            users.setdefault(version, set()).add(module)
            text[version] = texts.get(version[0], text.get(version, ""))
        files = (SourceFile(*v, text[v], " ".join(sorted(users[v]))) for v in users if users[v])
        others = (entry for entry in self.modules if entry.module != module)
        modules = (*others, ModuleEntry(module, digest(sources), receipt))
        return SourceIndex(tuple(sorted(modules)), tuple(sorted(files)))

    def text(self) -> str:
        """JSON, with a row on each line."""

        def rows(items: Iterable[tuple[str, ...]]) -> str:
            return "[" + ",".join(f"\n  {json.dumps(item)}" for item in items) + "\n ]"

        lists = f'"modules": {rows(self.modules)},\n "files": {rows(self.files)}'
        return f'{{\n "format": {SOURCES_FORMAT},\n {lists}\n}}\n'


def digest(sources: Mapping[str, str]) -> str:
    """One hash for a set of files, given each one's hash by path."""
    listing = "".join(f"{sources[name]}  {name}\n" for name in sorted(sources))
    return hashlib.sha256(listing.encode()).hexdigest()


def read_index(folder: Path) -> SourceIndex:
    """The index in a folder of receipts. It is empty if there is none."""
    path = folder / INDEX_NAME
    return parse_index(read_given(path, TEXT_LIMIT)) if path.exists() else SourceIndex()


@functools.lru_cache(1)  # every answer asks
def parse_index(file: Snapshot) -> SourceIndex:
    data = file.json()
    check_format(data, SOURCES_FORMAT, INDEX_NAME)
    try:
        modules = tuple(map(ModuleEntry._make, data["modules"]))
        files = tuple(map(SourceFile._make, data["files"]))
        if all(type(cell) is str for row in (*modules, *files) for cell in row):
            return SourceIndex(modules, files)
    except (KeyError, TypeError):
        pass
    raise FormatError(f"{INDEX_NAME} is incomplete or was edited")
