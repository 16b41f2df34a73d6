"""List a workspace's sets and ports, and the installed plugins, without opening a ROM."""

from typing import TYPE_CHECKING, Literal

import attrs

from port.core.result import Coverage, Finding, Gap, Result, conclude
from port.games.hooks import API_VERSION
from port.games.manager import Plugin, Plugins
from port.workspace.names import spell_fighter

if TYPE_CHECKING:
    from port.workspace.port_toml import Workspace


@attrs.frozen
class PluginLine:
    name: str
    state: Literal["loaded", "broken"]
    package: str
    games: tuple[str, ...]


@attrs.frozen
class PluginList:
    api_version: int
    plugins: tuple[PluginLine, ...]


@attrs.frozen
class SetLine:
    id: str
    file: str
    pinned: bool
    state: Literal["present", "missing", "outside"]  # outside the folders that the server reads


@attrs.frozen
class InventoryPort:
    id: str
    donor: str
    host: str
    fighter: str
    host_id: str | None
    board: str | None


@attrs.frozen
class Inventory:
    sets: tuple[SetLine, ...]
    ports: tuple[InventoryPort, ...]
    plugins: tuple[PluginLine, ...]


def list_plugins(plugins: Plugins) -> Result[PluginList]:
    plugins = plugins.opened()  # a fault in a plugin's data shows only once that is read
    findings = [
        attrs.evolve(f.finding, severity="blocker") if f.refused else f.finding
        for f in plugins.faults
    ]
    record = PluginList(API_VERSION, _plugin_lines(plugins))
    return conclude(record, findings, Coverage("loading the installed plugins"), {})


def list_workspace(workspace: "Workspace", plugins: Plugins) -> Result[Inventory]:
    def line(name: str) -> SetLine:
        path = workspace.unlisted.get(name) or workspace.recipe(name).path
        pinned = name in workspace.sets and workspace.sets[name].sha256 is not None
        if not workspace.may_read(path):
            return SetLine(name, path.name, pinned, "outside")
        return SetLine(name, path.name, pinned, "present" if path.exists() else "missing")

    sets = tuple(map(line, (*workspace.sets, *workspace.unlisted)))
    ports = tuple(
        InventoryPort(
            name, p.donor, p.host, spell_fighter(p.fighter) or "", spell_fighter(p.host_id), p.board
        )
        for name, p in workspace.ports.items()
    )
    findings = [fault.finding for fault in plugins.faults]
    for state, cause, remedy in (
        ("missing", "is not there", "Correct its path in port.toml."),
        ("outside", "lies outside the server's folders", "Allow its folder with --roms."),
    ):
        found = (one for one in sets if one.state == state)
        findings += (
            Finding(f"set_{state}", "warning", s.id, f"{s.file} {cause}.", remedy) for s in found
        )
    unopened = Gap("the sets' contents and hashes", "name a set to check it", needed=False)
    coverage = Coverage("the names of sets, ports and plugins", not_examined=(unopened,))
    return conclude(Inventory(sets, ports, _plugin_lines(plugins)), findings, coverage, {})


def _names(plugin: Plugin) -> tuple[str, ...]:
    return tuple(game.name for game in plugin.games) or plugin.families


def _plugin_lines(plugins: Plugins) -> tuple[PluginLine, ...]:
    loaded = (
        PluginLine(p.name, "loaded", f"{p.distribution} {p.version}", _names(p))
        for p in plugins.loaded
    )
    broken = (
        PluginLine(f.plugin, "broken", f.distribution, ()) for f in plugins.faults if f.refused
    )
    return (*loaded, *broken)
