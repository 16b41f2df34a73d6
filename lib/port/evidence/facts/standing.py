"""Decide whether a fact is current, stale or contradicted, by the workspace's ROMs."""

import re
from collections.abc import Iterator

import attrs

from port.analysis.rom import Rom
from port.core.errors import PortError
from port.evidence.facts.model import FactProbe, Recheck, RecordedFact, State
from port.evidence.facts.read import BYTES, Registry, bytes_value
from port.workspace.build_receipts import entry_sha256, file_crcs
from port.workspace.port_toml import Workspace
from port.workspace.sealed import seal_of


@attrs.frozen
class FactStanding:
    state: State
    set: str | None = None  # where it holds, or else where it was recorded
    why: str | None = None


class SetLoader:
    """Loads each set at most once, and only when its pinned hash does not give the answer."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.loaded: dict[str, Rom | PortError] = {}

    def rom(self, name: str) -> Rom | PortError:
        if name not in self.loaded:
            try:
                self.loaded[name] = self.workspace.rom(name)
            except PortError as error:
                self.loaded[name] = error
        return self.loaded[name]

    def maybe(self, hashes: set[str], own: str | None) -> Iterator[str]:
        """The sets that may have one of these hashes, a fact's own first."""
        sets = self.workspace.sets
        for name in sorted(sets, key=lambda name: name != own):
            pin = sets[name].sha256
            if pin.lower() in hashes if pin else name == own:
                yield name


def rechecks_of(registry: Registry) -> dict[str, dict[str, Recheck]]:
    """The last of each fact on each ROM, by the file's order: clocks differ."""
    found: dict[str, dict[str, Recheck]] = {}
    for one in (entry.record for entry in registry.entries):
        if isinstance(one, Recheck):
            found.setdefault(one.fact, {})[one.rom_sha256] = one
    return found


def standing(
    fact: RecordedFact, rechecks: dict[str, Recheck], sets: SetLoader, only: str | None
) -> FactStanding:
    """In the set `only`, or else in whichever set of the workspace has the fact's ROM."""
    names = [only] if only else sets.maybe({fact.rom_sha256, *rechecks}, fact.set)
    found = [_in_set(fact, rechecks, name, sets) for name in names]
    order = ("contradicted", "current", "unchecked", "stale")
    nowhere = FactStanding("stale", fact.set, f"no set here has its ROM, {fact.rom_sha256[:12]}")
    return min(found, key=lambda one: order.index(one.state), default=nowhere)


def _in_set(
    fact: RecordedFact, rechecks: dict[str, Recheck], name: str, sets: SetLoader
) -> FactStanding:
    if isinstance(rom := sets.rom(name), PortError):
        return FactStanding("unchecked", name, f"{name} was not loaded: {rom.cause[:300]}")
    sha256 = rom.image.sha256
    last, same_rom = rechecks.get(sha256), sha256 == fact.rom_sha256
    value = last.value if last else None
    if fact.probe and fact.probe.command == BYTES:  # it costs nothing, so it is always run
        try:
            value = bytes_value(rom, fact.probe.arguments)
        except PortError as error:
            value = f"an error ({error.cause})"
    agrees = fact.probe is not None and value == fact.probe.value
    if value is not None and not agrees:
        where = "the same ROM" if same_rom else f"{name}, which is another ROM,"
        return FactStanding("contradicted" if same_rom else "stale", name, f"{where} gives {value}")
    terms = terms_sha256(sets.workspace, name, rom, fact.probe)
    if fact.probe is None:
        if same_rom and fact.terms not in (None, terms):  # 0.1.0 recorded no terms for these
            return FactStanding("stale", name, f"the graphics, sound or key of {name} have changed")
    elif (last or same_rom) and terms != (last or fact).terms:
        why = f"the hints, files or sets behind {name} have changed; `facts recheck` measures again"
        return FactStanding("unchecked", name, why)
    if last and agrees:
        return FactStanding("current", name, f"rechecked on {sha256[:12]} at {last.recorded}")
    if same_rom:
        return FactStanding("current", name)
    hint = "; its bytes are the same there, so a recheck would carry it over" * agrees
    return FactStanding("stale", name, f"{name} is another ROM, {sha256[:12]}{hint}")


def terms_sha256(workspace: Workspace, name: str, rom: Rom, probe: FactProbe | None) -> str | None:
    """The set's entry, hint files and other files, and the entries of the sets that it names.

    Only the files for a fact that has no probe, and None if its probe runs at every reading.
    """
    if probe is None:
        return seal_of({"files": sorted(file_crcs(rom).values())})
    if probe.command == BYTES:
        return None
    words = {word.lower() for given in probe.arguments for word in re.split("[=,]", given)}
    others = {
        other: [entry.sha256, entry_sha256(workspace, other)]
        for other, entry in workspace.sets.items()
        if other.lower() in words
    }
    files = sorted(file_crcs(rom).values()), sorted(rom.hint_files.values())
    return seal_of({"entry": entry_sha256(workspace, name), "files": files, "others": others})
