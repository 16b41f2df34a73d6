"""Which game's facts hold for an image. Its file name never counts."""

from collections.abc import Sequence
from typing import Literal

import attrs

from port.core.errors import ArgumentError
from port.core.result import Finding
from port.games.doubts import NAME_THE_BASE
from port.games.inherit import inherit
from port.games.manager import Plugins
from port.games.published import TableCheck, for_sets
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
    checks: Sequence[TableCheck] = (),
) -> Choice:
    """Choose by the name of a `plugin` or game, else by hash, else as a hack of `base`.

    `base_game` holds the base's facts if they are not simply those that its hash gives.
    `checks` are what a receipt says about the published tables of this very program.
    """
    if plugin is not None and plugin not in plugins.games:
        plugins = plugins.opened(lambda one: plugin in (one.name, *one.families))
    named = None if plugin is None else _named(plugins, plugin, image)
    for game in [named] if named else plugins.games.values():
        if revision := _revision(game, image):
            return Choice(game, "plugin" if named else "hash", revision)
    listed = _by_catalogue(plugins, image, named, checks)
    # A revision for which no table is published has more to gain from a base.
    if (found := listed.game) and (base is None or found.tables):
        return listed
    if base is not None:
        chosen = Choice(base_game) if base_game else choose_game(plugins, base, plugin=plugin)
        if chosen.game is None and listed.game:
            return listed
        if chosen.game is None:
            message = f"No plugin knows {base.name}, so {image.name} inherits nothing from it."
            remedy = "Name the base's plugin, or declare its facts in the workspace."
            return Choice(None, findings=(_warning("unknown_base", base, message, remedy),))
        game, findings = inherit(chosen.game, base, image)
        return Choice(game, "base", findings=chosen.findings + findings)
    if named is None:
        return listed
    message = f"{image.name} is no listed revision of {named.name}: its facts are taken on trust."
    remedy = f"{NAME_THE_BASE} Each fact is then checked against it."
    return Choice(
        named, "plugin", findings=(_warning("unlisted_revision", image, message, remedy),)
    )


def _by_catalogue(
    plugins: Plugins, image: Image, named: Game | None, checks: Sequence[TableCheck]
) -> Choice:
    """Retail programs are known by the catalogue's checksums, as nobody here has their SHA-256."""
    if not image.board.startswith("cps2"):
        return Choice(None)
    from port.boards.cps2.recognise import program_sets

    exact, family = program_sets(image)
    owner = next((one for one in plugins.loaded if family in one.families), None)
    if owner is None and named is None:
        return Choice(None)
    if not exact:
        message = f"{image.name} is a changed or damaged {family}, so it gets none of its facts."
        return Choice(None, findings=(_warning("modified_program", image, message, NAME_THE_BASE),))
    opened = plugins.opened(lambda one: one is owner)
    for game in [named] if named else opened.games.values():
        if game.published and game.published.family == family:
            sets = [known.name for known in exact]
            found = for_sets(game, sets, image.program, checks)
            return Choice(found, "plugin" if named else "hash", sets[0])
    return Choice(None, findings=tuple(f.finding for f in opened.faults if f not in plugins.faults))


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
    waiting = (one.name for one in plugins.loaded if one.waiting)
    installed = ", ".join([*plugins.games, *waiting]) or "none"
    raise ArgumentError(f"no plugin or game is named {name!r}", f"Installed games: {installed}.")
