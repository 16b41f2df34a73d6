"""Draft the files of an installable plugin from what discovery found."""

import re

import attrs
import tomlkit

from port.analysis.rom import Rom
from port.core.address import hex_address
from port.core.codec import plain
from port.core.errors import ArgumentError
from port.core.words import counted
from port.fighters.discovery.formats import as_declared
from port.fighters.discovery.model import Discovery
from port.fighters.discovery.run import discover, with_discovered
from port.games.hooks import API_VERSION, GROUP
from port.games.records import Game

_PROJECT = """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "portkernel-{project}"
version = "0.1.0"
dependencies = ["portkernel"]

[project.entry-points.{group}]
{name} = "{package}"

[tool.hatch.build.targets.wheel]
packages = ["{package}"]
"""
_HOOK = """\
import port

API_VERSION = {version}


@port.hookimpl
def games():
    return [port.read_game(__name__)]
"""


def check_name(name: str) -> None:
    if not re.fullmatch(r"[a-z]([a-z0-9_]{0,38}[a-z0-9])?", name):
        raise ArgumentError(
            f"{name!r} cannot name a plugin",
            "Use lower-case letters, digits and '_', as in mvsc_us.",
        )


def draft_plugin(rom: Rom, name: str, *, claim: bool = True) -> dict[str, str]:
    """Text by path. With `claim`, the plugin is chosen for this program by its hash."""
    check_name(name)
    found, game, package = discover(rom), with_discovered(rom).game, f"{name}_plugin"
    assert game
    game = as_declared(game)
    title = game.title if game.name != "declared" else name
    revisions = {"drafted": rom.image.sha256} if claim else {}
    game = attrs.evolve(game, name=name, title=title, revisions=revisions, published=None)
    names = {"name": name, "project": name.replace("_", "-"), "package": package, "group": GROUP}
    return {
        "pyproject.toml": _PROJECT.format(**names),
        f"{package}/__init__.py": _HOOK.format(version=API_VERSION),
        f"{package}/game.toml": _game_file(game, found),
    }


def _given(value: object) -> object:
    """Without the keys that say nothing. TOML has no null."""
    if isinstance(value, dict):
        return {key: _given(item) for key, item in value.items() if item not in (None, [], {})}
    return list(map(_given, value)) if isinstance(value, list) else value


def _game_file(game: Game, found: Discovery) -> str:
    data = _given(plain(game))
    assert isinstance(data, dict)
    tables, measured = data.pop("tables", []), {table.name: table for table in found.tables}
    parts = [
        "# Drafted by `portkernel plugin new`. Name the fighters and the tables, and add formats.\n"
        + tomlkit.dumps({"format": 1, **data})
    ]
    if not game.fighters:
        parts.append('# [fighters]\n# 0x00 = "Name"\n')
    for table in tables:
        note = "Declared; no read of the id was found to lead here."
        if own := measured.pop(table["name"], None):
            length = (
                f"bounded by {own.bound}" if own.count else f"at most {counted(own.room, 'row')}"
            )
            note = f"{own.confidence}; {length.replace('_', ' ')}"
        parts.append(f"# {note}\n[[tables]]\n{tomlkit.dumps(table)}")
    for left in measured.values():
        if left.across:
            place = hex_address(left.address)
            parts.append(f"# Each row at {place} has {left.count} columns, one for each id.\n")
            continue
        why = left.evidence if left.confidence == "possible" else "not every id has its own row"
        lines = ["[[tables]]", *tomlkit.dumps(_given(plain(left.declared()))).splitlines()]  # type: ignore[arg-type]
        parts.append("".join(f"# {line}\n" for line in (f"Left out: {why}.", *lines)))
    for indirect in found.indirect:
        if indirect.confidence != "possible":
            where = f" at {hex_address(indirect.address)}" if indirect.address is not None else ""
            reader = hex_address(indirect.reader)
            parts.append(f"# {reader} indexes by id through: {indirect.through}{where}.\n")
    return "\n".join(parts)
