"""Which game's facts hold for an image. Its file name never counts."""

from typing import Literal

import attrs

from port.core.errors import ArgumentError
from port.core.result import Finding
from port.games.inherit import inherit
from port.games.manager import Plugins
from port.games.records import Game
from port.rom.image import Image


@attrs.frozen
class Choice:
    game: Game | None
    by: Literal["hash", "plugin", "base"] | None = None
    revision: str | None = None
    # What could not be confirmed. Add them to any answer that rests on the game's facts.
    findings: tuple[Finding, ...] = ()


def choose_game(
    plugins: Plugins,
    image: Image,
    *,
    plugin: str | None = None,
    base: Image | None = None,
    base_game: Game | None = None,
) -> Choice:
    """Choose by the name of a `plugin` or game, else by hash, else as a hack of `base`.

    `base_game` holds the base's facts if they are not simply those that its hash gives.
    """
    named = None if plugin is None else _named(plugins, plugin, image)
    for game in [named] if named else plugins.games.values():
        if revision := _revision(game, image):
            return Choice(game, "plugin" if named else "hash", revision)
    if base is not None:
        chosen = Choice(base_game) if base_game else choose_game(plugins, base, plugin=plugin)
        if chosen.game is None:
            message = f"No plugin knows {base.name}, so {image.name} inherits nothing from it."
            remedy = "Name the base's plugin, or declare its facts in the workspace."
            return Choice(None, findings=(_warning("unknown_base", base, message, remedy),))
        game, findings = inherit(chosen.game, base, image)
        return Choice(game, "base", findings=chosen.findings + findings)
    if named is None:
        return Choice(None)
    message = f"{image.name} is no listed revision of {named.name}: its facts are taken on trust."
    remedy = "If this is a hack, name its base set, so that each fact is checked against it."
    return Choice(
        named, "plugin", findings=(_warning("unlisted_revision", image, message, remedy),)
    )


def _warning(code: str, image: Image, message: str, remedy: str) -> Finding:
    return Finding(code, "warning", image.name, message, remedy)


def _revision(game: Game, image: Image) -> str | None:
    return next((name for name, digest in game.revisions.items() if digest == image.sha256), None)


def _named(plugins: Plugins, name: str, image: Image) -> Game:
    if name in plugins.games:
        return plugins.games[name]
    for plugin in plugins.loaded:
        if plugin.name == name:
            fitting = [game for game in plugin.games if _revision(game, image)] or plugin.games
            if len(fitting) == 1:
                return fitting[0]
            games = ", ".join(game.name for game in plugin.games)
            raise ArgumentError(f"the plugin {name} has several games", f"Name one of: {games}.")
    for fault in plugins.faults:
        if fault.plugin == name:
            raise ArgumentError(fault.finding.message, fault.finding.next)
    installed = ", ".join(plugins.games) or "none"
    raise ArgumentError(f"no plugin or game is named {name!r}", f"Installed games: {installed}.")
