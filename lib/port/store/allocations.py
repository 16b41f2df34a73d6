"""Write an allocation ledger. Hold `ledger_lock` from reading it to replacing it."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from port.core.read import read_optional
from port.store.atomic import write_bytes
from port.store.lock import locked
from port.workspace.allocations import Claim, Ledger, ledger_path

_PATIENCE = 300.0  # seconds: the holder may be in the middle of a whole build
_HEADER = "# Written by `portkernel build` and `portkernel ledger`"
_CODE = re.compile(r"""(?:"(?:\\.|[^"\\])*"|'[^']*'|[^#])*""")  # a line, up to its comment
_RANGE = re.compile(r"\b(start|end|by_hand) *= *\w+|[\s,]")


def ledger_lock(root: Path, name: str) -> contextlib.AbstractContextManager[None]:
    return locked(root / ledger_path(name), _PATIENCE)


def updated_text(root: Path, name: str, ledger: Ledger) -> str:
    """One claim a line, in order. The old file's comments stay above their claims, or go on top."""
    comments = _comments(read_optional(root, ledger_path(name)).text())
    header, *lines = _lines(ledger)
    body = [kept for line in lines for kept in (*comments.pop(_subject(line), ()), line)]
    orphans = (comment for group in comments.values() for comment in group)
    return "".join(f"{line}\n" for line in (header, *orphans, *body))


def write_ledger(root: Path, name: str, ledger: Ledger) -> None:
    write_bytes(root / ledger_path(name), updated_text(root, name, ledger).encode())


def _comments(text: str) -> dict[str, list[str]]:
    """The file's comments, by the line that each stands on or above."""
    found: dict[str, list[str]] = {}
    pending: list[str] = []
    for line in text.replace("\r\n", "\n").split("\n"):
        comment = _CODE.sub("", line, count=1)
        if comment and not comment.startswith(_HEADER):
            pending.append(comment)
        if subject := _subject(line.removesuffix(comment)):
            found.setdefault(subject, []).extend(pending)
            pending = []
    return {**found, "": pending}


def _subject(line: str) -> str:
    """A key for a claim's line that stays the same when the claim moves."""
    return _RANGE.sub("", line)


def _lines(ledger: Ledger) -> Iterator[str]:
    yield f"{_HEADER}."
    yield f"format = {ledger.format}"
    if ledger.host:
        yield f"host = {_quoted(ledger.host)}"
    yield "claims = ["
    yield from map(_line, sorted(ledger.claims))
    yield "]"


def _line(claim: Claim) -> str:
    by_hand = ", by_hand = true" * claim.by_hand
    return (
        f'  {{ space = "{claim.space}", start = {claim.start:#08x}, end = {claim.end:#08x}, '
        f"owner = {_quoted(claim.owner)}, purpose = {_quoted(claim.purpose)}{by_hand} }},"
    )


def _quoted(text: str) -> str:
    plain = (c if c.isprintable() and c not in '"\\' else f"\\U{ord(c):08x}" for c in text)
    return f'"{"".join(plain)}"'
