"""Finding and loading plugins. A broken one is named, and the others carry on."""

import contextlib
import io
from collections.abc import Iterable
from importlib import metadata

import attrs
import pluggy

from port.core.codec import plain
from port.core.errors import PortError
from port.core.result import Finding
from port.games import hooks
from port.games.read import to_game
from port.games.records import Game


@attrs.frozen
class Plugin:
    name: str  # of its entry point
    distribution: str
    version: str
    games: tuple[Game, ...]


@attrs.frozen
class Fault:
    plugin: str
    distribution: str
    cause: str
    refused: bool = True

    @property
    def finding(self) -> Finding:
        outcome = "was not loaded" if self.refused else "misbehaves"
        return Finding(
            "plugin_fault",
            "warning",
            self.plugin,
            f"The plugin {self.plugin} {outcome}: {self.cause.rstrip('.')}.",
            f"Fix, upgrade or uninstall {self.distribution}.",
        )


@attrs.frozen
class Plugins:
    loaded: tuple[Plugin, ...] = ()
    faults: tuple[Fault, ...] = ()

    @property
    def games(self) -> dict[str, Game]:
        return {game.name: game for plugin in self.loaded for game in plugin.games}


def load_plugins(entry_points: Iterable[metadata.EntryPoint] | None = None) -> Plugins:
    """Load every installed plugin, or just `entry_points`.

    Of two that clash the later is refused. Bundled ones come first, then the rest by name.
    """
    if entry_points is None:
        entry_points = metadata.entry_points(group=hooks.GROUP)
    loaded: list[Plugin] = []
    faults: list[Fault] = []
    claims: dict[str, str] = {}
    for entry in sorted(entry_points, key=_order):
        package, version = _distribution(entry)
        # Stdout carries JSON results and the MCP protocol.
        printed = io.BytesIO()
        stdout = io.TextIOWrapper(printed, "utf-8", "replace", write_through=True)
        try:
            _refuse_clashes([f"the plugin name {entry.name}"], claims)
            with contextlib.redirect_stdout(stdout):
                games = _games_of(entry)
            wanted = _claims_of(entry.name, games)
            _refuse_clashes(wanted, claims)
        except (Exception, SystemExit) as error:
            cause = str(error) if isinstance(error, PortError) else f"it raised {error!r}"
            faults.append(Fault(entry.name, package, cause))
            continue
        claims |= dict.fromkeys(wanted, f"the plugin {entry.name} of {package}")
        loaded.append(Plugin(entry.name, package, version, games))
        if not printed.closed and (text := printed.getvalue()[:60].decode(errors="replace")):
            faults.append(Fault(entry.name, package, f"it printed {text!r}", refused=False))
    return Plugins(tuple(loaded), tuple(faults))


def _order(entry: metadata.EntryPoint) -> tuple[bool, str, str]:
    return not entry.value.startswith("port_plugins."), entry.name, entry.value


def _distribution(entry: metadata.EntryPoint) -> tuple[str, str]:
    if entry.dist is None:
        return entry.value, ""
    about = entry.dist.metadata
    return about["Name"], about["Version"]


def _games_of(entry: metadata.EntryPoint) -> tuple[Game, ...]:
    module = entry.load()
    wanted = getattr(module, "API_VERSION", None)
    if type(wanted) is not int:
        raise PortError("it states no API version", f"Set API_VERSION = {hooks.API_VERSION} in it.")
    if wanted != hooks.API_VERSION:
        raise PortError(f"it is written for plugin API {wanted}, and this is {hooks.API_VERSION}")
    # A manager of its own, because pluggy ends a call at the first plugin that raises.
    manager = pluggy.PluginManager(hooks.GROUP)
    manager.add_hookspecs(hooks)
    manager.register(module, entry.name)
    manager.check_pending()
    if not manager.hook.games.get_hookimpls():
        raise PortError("it implements no hook", "Mark its games() with @port.hookimpl.")
    games = []
    for answer in manager.hook.games():
        for game in answer if isinstance(answer, Iterable) else [None]:
            if not isinstance(game, Game):
                raise PortError("games() must return a list of Game records")
            # One that was built in Python has passed no check yet.
            games.append(to_game(plain(game), f"the game {game.name}"))
    if not games:
        raise PortError("games() returned no game")
    return tuple(games)


def _claims_of(name: str, games: Iterable[Game]) -> list[str]:
    claims = [f"the plugin name {name}"]
    for game in games:
        claims.append(f"the game name {game.name}")
        claims += (f"the revision {digest}" for digest in game.revisions.values())
    return claims


def _refuse_clashes(wanted: list[str], claims: dict[str, str]) -> None:
    for claim in wanted:
        if claim in claims:
            raise PortError(f"{claim} is taken by {claims[claim]}")
        if wanted.count(claim) > 1:
            raise PortError(f"it declares {claim} twice")
