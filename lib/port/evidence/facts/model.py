"""The records of the facts registry: facts, probes and rechecks."""

from typing import Literal

import attrs

from port.core.result import Listing

REGISTRY = "facts.jsonl"
FACTS_FORMAT = 1

# Strongest first: by a probe that can be run again; seen in an emulator or on a board;
# stated by a document or a person; reasoned.
Tier = Literal["measured", "observed", "declared", "inferred"]


@attrs.frozen
class FactProbe:
    """How a fact was measured, and what that gave."""

    command: str  # `bytes`, or an operation that takes one ROM
    arguments: tuple[str, ...]  # for `bytes`, START:END and the view
    value: str  # for `bytes`, hex digits or a hash; otherwise JSON
    field: str | None = None  # a JSON pointer into the operation's answer


@attrs.frozen
class RecordedFact:
    kind: Literal["fact"]
    statement: str
    game: str
    rom_sha256: str  # of the program, as port.toml pins it
    source: str
    tier: Tier
    recorded: str  # UTC
    set: str | None = None  # the workspace's id for the ROM, at the time
    probe: FactProbe | None = None
    supersedes: tuple[str, ...] = ()
    terms: str | None = None  # `terms_sha256` when it was measured


@attrs.frozen
class Recheck:
    """A measured fact's probe, run again."""

    kind: Literal["recheck"]
    fact: str
    rom_sha256: str
    value: str
    recorded: str
    terms: str | None = None


State = Literal["contradicted", "current", "unchecked", "stale", "superseded"]


@attrs.frozen
class FactLine:
    id: str
    state: State
    tier: Tier
    game: str
    set: str | None
    statement: str
    source: str
    rom_sha256: str
    recorded: str
    probe: str | None  # in words
    why: str | None  # for its state


@attrs.frozen
class Facts:
    current: int
    contradicted: int
    unchecked: int  # their ROM is not loaded, their terms have changed, or the registry is damaged
    stale: int
    superseded: int
    facts: Listing[FactLine]
