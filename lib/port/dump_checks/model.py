"""What the retail controls find. It goes into receipts, so it holds no byte of a ROM or key."""

from typing import Literal

import attrs

from port.games.published import TableCheck

Verdict = Literal["pass", "fail", "not_run"]


@attrs.frozen
class Check:
    """`count` of `of` were right. A failure makes every measurement of the dump untrustworthy."""

    name: Literal["checksums", "reset_vector", "code", "readers"]
    verdict: Verdict
    count: int
    of: int
    detail: str


@attrs.frozen
class DumpReport:
    set: str
    catalogue: str
    plugin: str | None
    program_sha256: str
    opcodes_sha256: str  # of the decrypted program: it tells keys apart, and gives none away
    checks: tuple[Check, ...]
    damaged: tuple[str, ...] = ()  # files, by the catalogue's names
    tables: tuple[TableCheck, ...] = ()
