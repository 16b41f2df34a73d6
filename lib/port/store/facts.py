"""Add facts to the facts registry."""

from collections.abc import Sequence

import attrs

from port.core.errors import ArgumentError
from port.evidence.facts.model import FACTS_FORMAT, REGISTRY, FactProbe, Recheck, RecordedFact, Tier
from port.evidence.facts.query import game_of
from port.evidence.facts.read import Registry, facts_of, faults, parse_registry, successors
from port.evidence.facts.terms import terms_sha256
from port.store.journal import append, check_length, now
from port.workspace.port_toml import Workspace


def add_fact(
    workspace: Workspace,
    rom: str,
    statement: str,
    *,
    source: str,
    tier: Tier,
    probe: FactProbe | None = None,
    supersedes: Sequence[str] = (),
) -> str:
    """Record a fact about the set `rom` as it is now, and return its id."""
    check_length(statement=statement, source=source)
    rom = workspace.set_id(rom)
    loaded = workspace.rom(rom)
    game, sha256 = game_of(loaded, rom), loaded.image.sha256
    fact = RecordedFact(
        "fact", statement.strip(), game, sha256, source.strip(), tier, now(), rom, probe
    )
    fact = attrs.evolve(fact, terms=terms_sha256(workspace, rom, loaded, probe))

    def make(registry: Registry) -> list[RecordedFact | Recheck]:
        known = facts_of(registry)
        newer = successors(known)
        old = tuple(dict.fromkeys(registry.entry(start, "fact").id for start in supersedes))
        for name in old:
            if name in newer:
                raise ArgumentError(
                    f"{newer[name][0]} has already superseded {name}",
                    "Read it, and supersede that one if it is wrong.",
                )
        new = attrs.evolve(fact, supersedes=old)
        if fault := next(faults(new, known), None):
            raise ArgumentError(fault, "Nothing was added.")
        for name, other in known.items():
            if name not in (*newer, *old) and _gist(other) == _gist(new):
                raise ArgumentError(f"{name} says that already", "Nothing was added.")
        return [new]

    return append(workspace.root, REGISTRY, FACTS_FORMAT, parse_registry, make)[0]


def _gist(fact: RecordedFact) -> RecordedFact:
    return attrs.evolve(fact, recorded="", terms=None)
