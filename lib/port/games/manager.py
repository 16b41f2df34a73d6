"""Finding and loading plugins. A broken one is named, and the others carry on."""

import contextlib
import io
import threading
from collections.abc import Callable, Iterable, Iterator
from importlib import metadata

import attrs
import pluggy

from port.core.codec import plain
from port.core.errors import PortError
from port.core.result import Finding
from port.games import hooks
from port.games.read import to_game
from port.games.records import Game

# Plugins are opened from worker threads, and two redirections at once would lose stdout.
_REDIRECTING = threading.RLock()


@attrs.frozen
class Plugin:
    name: str  # of its entry point
    distribution: str
    version: str
    games: tuple[Game, ...]
    # A plugin that names its families has no games until one of those is wanted.
    families: tuple[str, ...] = ()
    waiting: metadata.EntryPoint | None = attrs.field(default=None, eq=False)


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

    def opened(self, wanted: Callable[[Plugin], bool] = lambda _: True) -> "Plugins":
        """These plugins, with the games of those waiting ones that are `wanted`."""
        plugins = self
        for plugin in self.loaded:
            if plugin.waiting and wanted(plugin):
                others = tuple(other for other in plugins.loaded if other is not plugin)
                package = plugin.distribution, plugin.version
                plugins = _add(Plugins(others, plugins.faults), plugin.waiting, package, wait=False)
        places = [plugin.name for plugin in self.loaded]
        loaded = sorted(plugins.loaded, key=lambda plugin: places.index(plugin.name))
        return Plugins(tuple(loaded), plugins.faults)


def load_plugins(entry_points: Iterable[metadata.EntryPoint] | None = None) -> Plugins:
    """Load every installed plugin, or just `entry_points`.

    Of two that clash the later is refused. Bundled ones come first, then the rest by name.
    """
    if entry_points is None:
        entry_points = metadata.entry_points(group=hooks.GROUP)
    plugins = Plugins()
    packages: dict[object, tuple[str, str]] = {}  # parsing a package's metadata is slow
    for entry in sorted(entry_points, key=_order):
        if (owner := entry.dist or entry.value) not in packages:
            packages[owner] = _distribution(entry)
        plugins = _add(plugins, entry, packages[owner], wait=True)
    return plugins


def _add(
    plugins: Plugins, entry: metadata.EntryPoint, package: tuple[str, str], *, wait: bool
) -> Plugins:
    claims = {
        claim: f"the plugin {other.name} of {other.distribution}"
        for other in plugins.loaded
        for claim in _claims_of(other)
    }
    # Stdout carries JSON results and the MCP protocol.
    printed = io.BytesIO()
    stdout = io.TextIOWrapper(printed, "utf-8", "replace", write_through=True)
    try:
        _refuse_clashes([f"the plugin name {entry.name}"], claims)
        with _REDIRECTING, contextlib.redirect_stdout(stdout):
            hook = _hooks_of(entry)
            families = _families_of(hook)
            if families and wait:
                plugin = Plugin(entry.name, *package, (), families, entry)
            else:
                games = _games_of(hook, families)
                families = tuple(game.published.family for game in games if game.published)
                plugin = Plugin(entry.name, *package, games, families)
        _refuse_clashes(_claims_of(plugin), claims)
    except (Exception, SystemExit) as error:
        cause = str(error) if isinstance(error, PortError) else f"it raised {error!r}"
        return Plugins(plugins.loaded, (*plugins.faults, Fault(entry.name, package[0], cause)))
    faults = plugins.faults
    if not printed.closed and (text := printed.getvalue()[:60].decode(errors="replace")):
        faults += (Fault(entry.name, package[0], f"it printed {text!r}", refused=False),)
    return Plugins((*plugins.loaded, plugin), faults)


def _order(entry: metadata.EntryPoint) -> tuple[bool, str, str]:
    return not entry.value.startswith("port_plugins."), entry.name, entry.value


def _distribution(entry: metadata.EntryPoint) -> tuple[str, str]:
    if entry.dist is None:
        return entry.value, ""
    about = entry.dist.metadata
    return about["Name"], about["Version"]


def _hooks_of(entry: metadata.EntryPoint) -> pluggy.HookRelay:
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
    return manager.hook


def _families_of(hook: pluggy.HookRelay) -> tuple[str, ...]:
    families = []
    for answer in hook.families():
        for name in answer if isinstance(answer, list | tuple | set | Iterator) else [None]:
            if not isinstance(name, str):
                raise PortError("families() must return a list of set names")
            families.append(name)
    return tuple(families)


def _games_of(hook: pluggy.HookRelay, families: tuple[str, ...]) -> tuple[Game, ...]:
    games = []
    for answer in hook.games():
        for game in answer if isinstance(answer, Iterable) else [None]:
            if not isinstance(game, Game):
                raise PortError("games() must return a list of Game records")
            # One that was built in Python has passed no check yet.
            games.append(to_game(plain(game), f"the game {game.name}"))
    if not games:
        raise PortError("games() returned no game")
    published = [game.published for game in games if game.published]
    if any(one.chosen or any(t.state != "unverified" for t in one.tables) for one in published):
        raise PortError("it sets `chosen` or a table's `state`, which only a ROM can decide")
    described = {game.published.family if game.published else None for game in games}
    if families and described != set(families):
        raise PortError("families() must name the `published.family` of each of its games")
    return tuple(games)


def _claims_of(plugin: Plugin) -> list[str]:
    claims = [f"the plugin name {plugin.name}"]
    claims += (f"the family {family}" for family in plugin.families)
    for game in plugin.games:
        claims.append(f"the game name {game.name}")
        claims += (f"the revision {digest}" for digest in game.revisions.values())
    return claims


def _refuse_clashes(wanted: list[str], claims: dict[str, str]) -> None:
    for claim in wanted:
        if claim in claims:
            raise PortError(f"{claim} is taken by {claims[claim]}")
        if wanted.count(claim) > 1:
            raise PortError(f"it declares {claim} twice")
