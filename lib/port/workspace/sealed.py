"""Read and write records with a SHA-256 seal, by which an edit shows.

A seal is no signature. It catches a slip or a wishful edit, not someone who computes a new one.
"""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, TypeVar

import attrs

from port.core.codec import check_format, plain, structure
from port.core.errors import ArgumentError, FormatError, LaterFormatError, PortError
from port.core.json import strict_json
from port.core.read import Snapshot

T = TypeVar("T")
ID_DIGITS = 12
RESTORE = "Restore it from version control."


def seal_of(data: Any) -> str:
    """The same whatever the order of keys, the spacing and the line endings."""
    text = json.dumps(data, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def is_sha256(text: str | None) -> bool:
    return re.fullmatch("[0-9a-f]{64}", text or "") is not None


@attrs.frozen
class JournalEntry(Generic[T]):
    id: str  # the start of its seal, so two branches never give out the same one
    line: int
    record: T


@attrs.frozen
class Journal(Generic[T]):
    """An append-only file with one JSON record on each line."""

    entries: tuple[JournalEntry[T], ...] = ()
    faults: tuple[tuple[int, str], ...] = ()  # a line, and what is wrong with it
    sha256: str | None = None  # None if there is no file yet
    remedy: str = RESTORE  # for the faults

    def checked(self, faults_of: Callable[[T], Iterable[str]]) -> "Journal[T]":
        """With the faults that only the reader of these records can see."""
        more = ((e.line, fault) for e in self.entries for fault in faults_of(e.record))
        return attrs.evolve(self, faults=tuple(sorted((*self.faults, *more))))

    def entry(self, start: str, noun: str) -> JournalEntry[T]:
        """By its id, or by four or more digits that start only one."""
        found = [e for e in self.entries if len(start) >= 4 and e.id.startswith(start.lower())]
        if len(found) != 1:
            which = "more than one" if found else "no"
            raise ArgumentError(
                f"{which} {noun} has the id {start[:40]!r}", "Give four or more of its digits."
            )
        return found[0]


def journal_line(record: object, newest: int, after: str | None) -> tuple[str, bytes]:
    """An id and its line. `after` is the last id before it, so that a removed line shows."""
    body = {"format": newest, "after": after, **plain(record)}
    name = seal_of(body)[:ID_DIGITS]
    text = json.dumps({"id": name, **body}, ensure_ascii=False)
    try:
        return name, f"{text}\n".encode()
    except UnicodeEncodeError:
        raise FormatError("the text is not valid Unicode", "Retype it.") from None


def parse_journal(file: Snapshot, newest: int, read: Callable[[Any], T]) -> Journal[T]:
    """A bad line becomes a fault and the others are still read. Lines may be in any order, or
    repeated, as a merge of two branches leaves them."""
    entries: dict[str, JournalEntry[T]] = {}
    faults, follows, named, remedy = [], {}, set(), RESTORE
    for number, text in _lines(file):
        try:
            data = strict_json(text)
            named.add(str(data.get("id")) if isinstance(data, dict) else "")
            check_format(data, newest, "it")
            name = data.pop("id", None)
            if name != seal_of(data)[:ID_DIGITS]:
                raise FormatError("it was edited after it was recorded")
            follows[number] = data.pop("after", None)
            del data["format"]
            entries.setdefault(name, JournalEntry(name, number, read(data)))
        except ValueError as error:
            faults.append((number, f"it is not JSON ({error})"))
        except PortError as error:
            faults.append((number, error.cause[:300]))
            if isinstance(error, LaterFormatError):  # restoring the file would lose that line
                remedy = error.remedy
    for number, after in follows.items():
        if after is not None and str(after) not in named:
            faults.append((number, f"the entry {str(after)[:20]} before it was removed"))
    return Journal(tuple(entries.values()), tuple(sorted(faults)), file.sha256, remedy)


def _lines(file: Snapshot) -> Iterator[tuple[int, str]]:
    # Not splitlines, which also splits at separators that JSON text may hold.
    return ((n, text) for n, text in enumerate(file.text().split("\n"), 1) if text.strip())


def sealed_json(record: object) -> bytes:
    body = plain(record)
    return (json.dumps({**body, "seal": seal_of(body)}, indent=2) + "\n").encode()


def parse_sealed(file: Snapshot, newest: int, kind: type[T], source: str) -> tuple[T, str]:
    """The record and its seal."""
    data = file.json()
    check_format(data, newest, source)
    seal = data.pop("seal", None)
    if seal != seal_of(data):
        raise FormatError(f"{source} was edited after it was written", RESTORE)
    return structure(data, kind, source), seal
