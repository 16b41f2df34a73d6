"""Measure each fighter that a report is about."""

import functools
from collections.abc import Iterator

import attrs

from port.core.result import Result
from port.fighters.lookup import fighter_id
from port.ops.measure import measure_entry
from port.plan.config.build import BuildConfig
from port.study.fit import PortFit
from port.views.report.missing import Missing, attempt
from port.workspace.port_toml import PortEntry, Workspace


@attrs.frozen
class Fighter:
    name: str
    game: str  # the donor's title, or its id
    entry: PortEntry
    measured: Result[PortFit] | Missing


def fighters_of(workspace: Workspace, port: str, config: BuildConfig | None) -> list[Fighter]:
    """Each once. Where both port.toml and the config name one, it is measured as `measure` does."""
    entries: dict[object, PortEntry] = {}
    for entry in _entries(workspace, port, config):
        id = attempt(functools.partial(donor_id, workspace, entry))
        entries.setdefault((entry.donor, entry.fighter if isinstance(id, Missing) else id), entry)
    return [_measured(workspace, entry) for entry in entries.values()]


def donor_id(workspace: Workspace, entry: PortEntry) -> int:
    return fighter_id(workspace.rom(entry.donor), entry.fighter)


def title_of(workspace: Workspace, name: str) -> str:
    rom = attempt(lambda: workspace.rom(name))
    return name if isinstance(rom, Missing) or rom.game is None else rom.game.title or name


def _entries(workspace: Workspace, port: str, config: BuildConfig | None) -> Iterator[PortEntry]:
    own = workspace.ports.get(port)
    if own and (config is None or config.host == own.host):
        yield own
    if config:
        for one in config.fighters.values():
            id = one.replace if one.id is None else one.id
            if one.donor:
                yield PortEntry(one.donor, config.host, one.fighter, id, config.board, one.map)


def _measured(workspace: Workspace, entry: PortEntry) -> Fighter:
    measured = attempt(lambda: measure_entry(workspace, entry))
    given = entry.fighter if isinstance(entry.fighter, str) else f"fighter {entry.fighter:#04x}"
    name = None if isinstance(measured, Missing) else measured.result.name
    return Fighter(name or given, title_of(workspace, entry.donor), entry, measured)
