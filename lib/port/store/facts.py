"""Write the facts registry: add a fact, or run the probes again and record what is new."""

from collections.abc import Callable, Sequence
from typing import Literal

import attrs

from port.core.errors import ArgumentError, PortError
from port.core.result import Coverage, Finding, Gap, Result, conclude
from port.core.words import counted
from port.evidence.facts.model import FACTS_FORMAT, REGISTRY, FactProbe, Recheck, RecordedFact, Tier
from port.evidence.facts.query import game_of, is_about
from port.evidence.facts.read import (
    Registry,
    facts_of,
    faults,
    parse_registry,
    read_registry,
    successors,
)
from port.evidence.facts.standing import rechecks_of, terms_sha256
from port.store.journal import append, check_length, now
from port.workspace.files import Files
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


Prober = Callable[[Workspace, str, FactProbe], str]
Outcome = Literal["holds", "contradicted", "carried_over", "differs"]
# By whether the ROM is the same, and whether the value is.
_OUTCOMES: dict[tuple[bool, bool], Outcome] = {
    (True, True): "holds",
    (True, False): "contradicted",
    (False, True): "carried_over",
    (False, False): "differs",
}


@attrs.frozen
class Rechecked:
    id: str
    set: str
    outcome: Outcome
    expected: str
    found: str


@attrs.frozen
class Rechecks:
    rechecks: tuple[Rechecked, ...]


def recheck(
    workspace: Workspace, ids: Sequence[str], rom: str | None, prober: Prober
) -> Result[Rechecks]:
    """A probe that cannot run is a gap. It neither confirms nor contradicts."""
    chosen = _chosen(workspace, read_registry(Files(workspace.root)), ids, rom)
    lines, records, gaps, inputs = [], [], [], {}
    for name, (fact, probe) in chosen.items():
        where = rom or _home(workspace, fact)
        try:
            loaded = workspace.rom(where)
            sha256 = inputs[where] = loaded.image.sha256
            value = prober(workspace, where, probe)
        except PortError as error:
            gaps.append(Gap(name, str(error)))
            continue
        terms = terms_sha256(workspace, where, loaded, probe)
        records.append(Recheck("recheck", name, sha256, value, now(), terms))
        outcome = _OUTCOMES[sha256 == fact.rom_sha256, value == probe.value]
        lines.append(Rechecked(name, where, outcome, probe.value, value))

    def news(registry: Registry) -> list[RecordedFact | Recheck]:
        """Leaves out what the registry says already, so that a daily recheck adds nothing."""
        said = {(name, f.rom_sha256): (p.value, f.terms) for name, (f, p) in chosen.items()}
        for name, last in rechecks_of(registry).items():
            said |= {(name, sha256): (one.value, one.terms) for sha256, one in last.items()}
        return [r for r in records if (r.value, r.terms) != said.get((r.fact, r.rom_sha256))]

    append(workspace.root, REGISTRY, FACTS_FORMAT, parse_registry, news)
    if not chosen:
        gaps.append(Gap("facts", "there is no measured fact to recheck"))
    findings = [_finding(line) for line in lines if line.expected != line.found]
    coverage = Coverage(f"the probes of {counted(len(lines), 'fact')}", not_examined=tuple(gaps))
    return conclude(Rechecks(tuple(lines)), findings, coverage, inputs)


def _chosen(
    workspace: Workspace, registry: Registry, ids: Sequence[str], rom: str | None
) -> dict[str, tuple[RecordedFact, FactProbe]]:
    facts = facts_of(registry)
    newer = successors(facts)
    measured = {n: (f, f.probe) for n, f in facts.items() if f.probe and n not in newer}
    named = [registry.entry(start, "fact").id for start in ids]
    for name in named:
        if name not in measured:
            why = "was superseded" if name in newer else "has no probe"
            raise ArgumentError(
                f"{name} {why}", "Only measured facts that are not superseded can be rechecked."
            )
    if named:
        return {name: measured[name] for name in named}
    if rom is None:
        return measured
    about = is_about(workspace, rom, workspace.rom(rom))
    return {name: pair for name, pair in measured.items() if about(pair[0])}


def _home(workspace: Workspace, fact: RecordedFact) -> str:
    """The fact's set, or the set that pins its ROM if that was renamed."""
    if fact.set and fact.set in workspace.sets:
        return fact.set
    pinning = (n for n, s in workspace.sets.items() if (s.sha256 or "").lower() == fact.rom_sha256)
    return next(pinning, fact.set or fact.game)


def _finding(line: Rechecked) -> Finding:
    message = f"It was {line.expected}, and {line.set} gives {line.found}."
    remedy = f"Find out why, then `portkernel facts supersede {line.id}`."
    return Finding(f"fact_{line.outcome}", "blocker", line.id, message, remedy)
