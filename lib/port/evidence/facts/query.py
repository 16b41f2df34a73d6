"""List the recorded facts, each with its state."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import get_args

from port.analysis.rom import Rom
from port.core.result import Coverage, Finding, Gap, Listing, Result, conclude
from port.core.words import counted, some
from port.evidence.facts.model import REGISTRY, FactLine, Facts, RecordedFact, State, Tier
from port.evidence.facts.read import Registry, facts_of, in_words, read_registry, successors
from port.evidence.facts.standing import FactStanding, SetLoader, rechecks_of, standing
from port.workspace.port_toml import Workspace

_UNPROVEN = Gap(
    "whether the statements are true", "a probe checks only its own value", needed=False
)


def game_of(rom: Rom, name: str) -> str:
    """The plugin's name for it, or MAME's, or else the workspace's."""
    if rom.game:
        return rom.game.name
    identity = rom.image.identity() if rom.image.identity else None
    # A layout alone says nothing about the contents.
    known = identity and identity.match not in ("layout", "unknown") and identity.family
    return known or name


def is_about(workspace: Workspace, name: str, rom: Rom) -> Callable[[RecordedFact], bool]:
    """A test for the facts of this set, of its game and of its bases, whatever their hash."""
    game, family = game_of(rom, name), workspace.lineage(name)
    return lambda f: f.game == game or f.set in family or f.rom_sha256 == rom.image.sha256


def list_facts(
    workspace: Workspace,
    *,
    rom: str | None = None,
    game: str | None = None,
    text: str | None = None,
    history: bool = False,
) -> Result[Facts]:
    registry = read_registry(workspace.files())
    facts, rechecks, sets = facts_of(registry), rechecks_of(registry), SetLoader(workspace)
    newer = successors(facts)
    chosen = {name: fact for name, fact in facts.items() if _matches(name, fact, game, text)}
    if rom is not None:
        rom = workspace.set_id(rom)
        loaded = sets.loaded[rom] = workspace.rom(rom)
        about, sha256 = is_about(workspace, rom, loaded), loaded.image.sha256
        chosen = {n: f for n, f in chosen.items() if about(f) or sha256 in rechecks.get(n, ())}
    lines = []
    for name, fact in reversed(chosen.items()):
        if name in newer:
            found = FactStanding("superseded", fact.set, f"by {some(newer[name])}")
        else:
            found = standing(fact, rechecks.get(name, {}), sets, rom)
        if registry.faults and found.state == "current":
            found = FactStanding("unchecked", found.set, "a damaged line may supersede it")
        lines.append(_line(name, fact, found))
    lines.sort(key=lambda f: (get_args(State).index(f.state), get_args(Tier).index(f.tier)))
    count = Counter(line.state for line in lines)
    shown = Listing.of(line for line in lines if history or line.state != "superseded")
    record = Facts(**{state: count[state] for state in get_args(State)}, facts=shown)
    findings = (*_damage(registry), *_findings(lines, newer))
    reasons = dict.fromkeys(line.why or "" for line in lines if line.state == "unchecked")
    gaps = (*(Gap("whether some facts are current", why) for why in reasons), _UNPROVEN)
    asked = {" about": rom, " of the game": game, " that mention": text}
    among = "".join(f"{words} {value[:80]}" for words, value in asked.items() if value)
    inputs = {n: one.image.sha256 for n, one in sets.loaded.items() if isinstance(one, Rom)}
    inputs |= {REGISTRY: registry.sha256} if registry.sha256 else {}
    scope = f"the standing of {counted(len(shown), 'fact')}{among}"
    return conclude(record, findings, Coverage(scope, not_examined=gaps), inputs)


def _matches(name: str, fact: RecordedFact, game: str | None, text: str | None) -> bool:
    said = " ".join((name, fact.statement, fact.source, in_words(fact.probe) if fact.probe else ""))
    mentions = all(word in said.casefold() for word in (text or "").casefold().split())
    return mentions and (game is None or game.casefold() == fact.game.casefold())


def _line(name: str, fact: RecordedFact, found: FactStanding) -> FactLine:
    return FactLine(
        name,
        found.state,
        fact.tier,
        fact.game,
        found.set,
        fact.statement,
        fact.source,
        fact.rom_sha256,
        fact.recorded,
        in_words(fact.probe) if fact.probe else None,
        found.why,
    )


def _damage(registry: Registry) -> Iterator[Finding]:
    for line, fault in registry.faults:
        message = f"This line of the registry is invalid: {fault}."
        yield Finding("registry_damaged", "blocker", f"{REGISTRY}:{line}", message, registry.remedy)


def _findings(lines: Sequence[FactLine], newer: Mapping[str, list[str]]) -> Iterator[Finding]:
    for line in lines:
        if line.state == "contradicted":
            message = f"Recorded as {line.probe}, but {line.why}."
            remedy = f"Find out why, then `portkernel facts supersede {line.id}`."
            yield Finding("fact_contradicted", "blocker", line.id, message, remedy)
        if len(rivals := [name for name in newer.get(line.id, ()) if name not in newer]) > 1:
            message = f"{some(rivals)} each supersede it, and may disagree."
            remedy = "Supersede them all with one fact."
            yield Finding("facts_diverge", "review", line.id, message, remedy)
    if stale := [line.id for line in lines if line.state == "stale"]:
        message = f"{counted(len(stale), 'fact is', 'facts are')} about another ROM: {some(stale)}."
        remedy = "Do not rely on them. `portkernel facts recheck` carries measured ones over."
        yield Finding("facts_stale", "warning", REGISTRY, message, remedy)
