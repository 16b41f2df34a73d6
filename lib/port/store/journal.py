"""Append to a journal: the facts registry or a review ledger."""

import datetime
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from port.core.errors import ArgumentError, FileError, FormatError
from port.core.paths import path_inside
from port.core.read import TEXT_LIMIT, Snapshot, read_named
from port.store.atomic import write_bytes
from port.store.lock import locked
from port.workspace.sealed import Journal, journal_line

T = TypeVar("T")
LONGEST_TEXT = 1000  # so that any one entry fits in a default reply


def now() -> str:
    return datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def check_length(**texts: str) -> None:
    for name, text in texts.items():
        if len(text) > LONGEST_TEXT:
            raise ArgumentError(
                f"the {name} has {len(text):,} characters; the limit is {LONGEST_TEXT:,}",
                "Put the rest in a note, and name that.",
            )


def append(
    root: Path,
    name: str,
    newest: int,
    parse: Callable[[Snapshot], Journal[T]],
    make: Callable[[Journal[T]], Sequence[T]],
) -> list[str]:
    """Add what `make` returns, all or none, and give the new ids.

    `make` runs under the lock, so what it checks in the journal still holds when it is written.
    The file is replaced whole: a full disk or a kill cannot leave half a line.
    """
    path = path_inside(root, name)
    with locked(path):
        file = read_named(root, name) if path.exists() else Snapshot(name, b"")
        journal = parse(file)
        if journal.faults:
            line, fault = journal.faults[0]
            remedy = f"{journal.remedy} Nothing was added."
            raise FormatError(f"{name}, line {line}: {fault}", remedy)
        data = file.text().encode()
        data += b"\n" if data and not data.endswith(b"\n") else b""
        ids = [entry.id for entry in journal.entries[-1:]]
        held = len(ids)
        for record in make(journal):
            new, text = journal_line(record, newest, ids[-1] if ids else None)
            ids.append(new)
            data += text
        if len(data) > TEXT_LIMIT:
            raise FileError(f"{name} would pass its limit of {TEXT_LIMIT:,} bytes")
        if ids[held:]:
            write_bytes(path, data)
    return ids[held:]
