"""Parse the facts registry, and run a `bytes` probe."""

import hashlib
from collections.abc import Iterator, Mapping
from typing import Any, cast

from port.analysis.rom import Rom
from port.core.codec import structure
from port.core.errors import ArgumentError
from port.core.ranges import parse_range
from port.core.read import Snapshot
from port.evidence.facts.model import FACTS_FORMAT, REGISTRY, FactProbe, Recheck, RecordedFact
from port.rom.image import View
from port.workspace.files import Files
from port.workspace.sealed import Journal, is_sha256, parse_journal

Registry = Journal[RecordedFact | Recheck]
BYTES = "bytes"
_SPELLED_OUT = 16  # more are hashed, so that a registry never holds a piece of a game


def read_registry(files: Files) -> Registry:
    return files.parsed(REGISTRY, parse_registry) if files.exists(REGISTRY) else Journal()


def parse_registry(file: Snapshot) -> Registry:
    registry = parse_journal(file, FACTS_FORMAT, _record)
    known = facts_of(registry)
    return registry.checked(lambda record: faults(record, known))


def _record(data: Any) -> RecordedFact | Recheck:
    if data.get("kind") == "recheck":
        return structure(data, Recheck, "it")
    return structure(data, RecordedFact, "it")


def facts_of(registry: Registry) -> dict[str, RecordedFact]:
    return {e.id: e.record for e in registry.entries if isinstance(e.record, RecordedFact)}


def successors(facts: Mapping[str, RecordedFact]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name, fact in facts.items():
        for old in fact.supersedes:
            found.setdefault(old, []).append(name)
    return found


def faults(record: RecordedFact | Recheck, known: Mapping[str, RecordedFact]) -> Iterator[str]:
    if not is_sha256(record.rom_sha256):
        yield "its ROM hash is not a SHA-256"
    for name in record.supersedes if isinstance(record, RecordedFact) else (record.fact,):
        if name not in known:
            yield f"it names {name[:20]}, which is no fact here"
    if isinstance(record, RecordedFact):
        if not (record.statement.strip() and record.source.strip()):
            yield "a fact needs a statement and a source"
        if (record.tier == "measured") != (record.probe is not None):
            yield "a fact is `measured` if, and only if, it has a probe that can be run again"


def bytes_value(rom: Rom, arguments: tuple[str, ...]) -> str:
    if len(arguments) != 2 or arguments[1] not in ("data", "opcode"):
        raise ArgumentError("a probe of bytes takes a range and a view, data or opcode")
    span = parse_range(arguments[0])
    if not span.size:
        raise ArgumentError(f"the range {span} is empty", "Its end is not part of it.")
    data = rom.program.read(span.start, span.size, cast(View, arguments[1]))
    return data.hex() if len(data) <= _SPELLED_OUT else f"sha256:{hashlib.sha256(data).hexdigest()}"


def in_words(probe: FactProbe) -> str:
    words = (probe.command, *probe.arguments, *filter(None, [probe.field]))
    return f"{' '.join(words)} = {probe.value}"
