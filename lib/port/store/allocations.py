"""Writing an allocation ledger. Hold `ledger_lock` from reading it to replacing it."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from port.records.allocations import Claim, Ledger, ledger_path
from port.store.atomic import write_bytes
from port.store.lock import locked

_PATIENCE = 300.0  # seconds: the holder may be in the middle of a whole build


def ledger_lock(root: Path, name: str) -> contextlib.AbstractContextManager[None]:
    return locked(root / ledger_path(name), _PATIENCE)


def ledger_text(ledger: Ledger) -> str:
    """One claim a line, in order, so that it diffs and merges well."""
    return "".join(f"{line}\n" for line in _lines(ledger))


def write_ledger(root: Path, name: str, ledger: Ledger) -> None:
    write_bytes(root / ledger_path(name), ledger_text(ledger).encode())


def _lines(ledger: Ledger) -> Iterator[str]:
    yield "# Written by `portkernel build` and `portkernel ledger`, which keep no comments."
    yield f"format = {ledger.format}"
    if ledger.host:
        yield f"host = {_quoted(ledger.host)}"
    yield "claims = ["
    yield from map(_line, sorted(ledger.claims))
    yield "]"


def _line(claim: Claim) -> str:
    return (
        f'  {{ space = "{claim.space}", start = {claim.start:#08x}, end = {claim.end:#08x}, '
        f"owner = {_quoted(claim.owner)}, purpose = {_quoted(claim.purpose)} }},"
    )


def _quoted(text: str) -> str:
    plain = (c if c.isprintable() and c not in '"\\' else f"\\U{ord(c):08x}" for c in text)
    return f'"{"".join(plain)}"'
