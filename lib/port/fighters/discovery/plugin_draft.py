"""Draft the files of an installable plugin from what discovery found."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import attrs
import tomlkit

from port.analysis.rom import Rom
from port.core.address import hex_address
from port.core.codec import plain
from port.core.errors import ArgumentError
from port.core.words import counted, some
from port.fighters.discovery.format_names import FormatNames
from port.fighters.discovery.model import Discovery
from port.fighters.discovery.run import discover, formats_of, with_discovered
from port.games.hooks import API_VERSION, GROUP
from port.games.records import Game, RecordFormat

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
    inferred = formats_of(rom).inferred
    formats, readers = FormatNames(game, inferred), defaultdict[str, set[int]](set)
    for use in inferred.uses:
        if use.meaning == "read" and use.format in game.inferred:
            readers[formats.of(use.format)].add(use.at)
    game = formats.applied(game)
    title = game.title if game.name != "declared" else name
    revisions = {"drafted": rom.image.sha256} if claim else {}
    game = attrs.evolve(game, name=name, title=title, revisions=revisions, published=None)
    names = {"name": name, "project": name.replace("_", "-"), "package": package, "group": GROUP}
    return {
        "pyproject.toml": _PROJECT.format(**names),
        f"{package}/__init__.py": _HOOK.format(version=API_VERSION),
        f"{package}/game.toml": _game_file(game, found, readers),
    }


def _given(value: object) -> object:
    """Without the keys that say nothing. TOML has no null."""
    if isinstance(value, dict):
        return {key: _given(item) for key, item in value.items() if item not in (None, [], {})}
    return list(map(_given, value)) if isinstance(value, list) else value


def _stated(value: Any, written: Any) -> Any:
    """`written`, which is `value` as plain data, in inline tables and without the defaults."""
    if isinstance(value, tuple):
        return list(map(_stated, value, written))
    if not (attrs.has(type(value)) and isinstance(written, dict)):
        return written
    table = tomlkit.inline_table()
    for key in attrs.fields(type(value)):
        if (item := getattr(value, key.name)) != key.default:
            table[key.name] = _stated(item, written[key.name])
    return table


def _format_text(name: str, record: RecordFormat, readers: set[int]) -> str:
    keys = dict(_stated(record, plain(record)))
    if "fields" in keys:
        keys["fields"].multiline(True)
    read_at = some([hex_address(at) for at in sorted(readers)], 4)
    head = f"# Inferred from its readers at {read_at}.\n" if readers else ""
    lines = (f"{key} = {tomlkit.item(value).as_string()}\n" for key, value in keys.items())
    return f"{head}[records.{tomlkit.key(name).as_string()}]\n{''.join(lines)}"


def _game_file(game: Game, found: Discovery, readers: Mapping[str, set[int]]) -> str:
    """`readers` are the instructions that read each inferred format."""
    data = _given(plain(attrs.evolve(game, records={})))
    assert isinstance(data, dict)
    tables, measured = data.pop("tables", []), {table.name: table for table in found.tables}
    parts = [
        "# Drafted by `portkernel plugin new`. Name the fighters and the tables.\n"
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
    parts += (_format_text(n, each, readers.get(n, set())) for n, each in game.records.items())
    return "\n".join(parts)
