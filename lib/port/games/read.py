"""Reading a game's description, and refusing a faulty one."""

import sys
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import attrs

from port.core.address import parse_hex
from port.core.codec import check_format, structure
from port.core.errors import FileError, FormatError, PortError
from port.core.ranges import Range, parse_range
from port.core.read import TEXT_LIMIT, read_given
from port.core.schema import fields_of, hex_of
from port.games.records import Game, IdTable, RecordFormat
from port.games.validate import game_faults

FORMAT = 1


def read_game(package_or_path: str | Path) -> Game:
    """Read a game file, the `game.toml` of a folder, or that of a plugin, given its `__name__`."""
    module = sys.modules.get(package_or_path) if isinstance(package_or_path, str) else None
    if module is None:
        path = Path(package_or_path)
    elif file := getattr(module, "__file__", None):
        path = Path(file).parent
    else:
        raise FileError(f"the module {package_or_path} has no folder", "Give the file's path.")
    snapshot = read_given(path / "game.toml" if path.is_dir() else path, TEXT_LIMIT)
    data = snapshot.toml()
    check_format(data, FORMAT, snapshot.name)
    del data["format"]
    return to_game(data, snapshot.name)


def to_game(data: Mapping[str, Any], source: str) -> Game:
    """Build a game from plain data, or raise one error that lists every fault."""
    game: Game | None = _well_typed(data, Game)
    faults = game_faults(game) if game else _type_faults(data, source) + _other_faults(data)
    if game is None or faults:
        raise FormatError(f"{source}: " + "; ".join(faults), "Correct the game's description.")
    return game


def _type_faults(data: Mapping[str, Any], source: str) -> list[str]:
    try:
        game = structure(dict(data), Game, source)
    except FormatError as error:
        return [error.cause.removeprefix(f"{source}: ")]
    if len(game.fighters) < len(data.get("fighters", ())):
        return ["fighters: one id is listed twice"]
    return ["a whole number is written with a decimal point"]  # JSON Schema lets 4.0 through


def _other_faults(data: Mapping[str, Any]) -> list[str]:
    """Check the parts that are well typed, so that one run shows their faults too."""
    tables, records = data.get("tables", []), data.get("records", {})
    if not isinstance(tables, list) or not isinstance(records, dict):
        return []
    typed = {name: _well_typed(record, RecordFormat) for name, record in records.items()}
    parts = {key: _well_typed(data.get(key), hint) for _, key, hint in fields_of(Game)}
    parts["tables"] = parts["tables"] or tuple(
        filter(None, (_well_typed(table, IdTable) for table in tables))
    )
    parts["records"] = {name: record or RecordFormat(1) for name, record in typed.items()}
    if len(parts["tables"]) < len(tables):
        parts["bank_table"] = None
    sound = {key: part for key, part in parts.items() if part is not None}
    faults = game_faults(attrs.evolve(Game("unnamed", ""), **sound))
    # The fields of a record that could not be read are not missing.
    return [f for f in faults if all(typed.values()) or "no field named" not in f]


def _well_typed(value: Any, kind: Any) -> Any:
    """What `structure` would give, or None where it must explain a fault.

    Plugins load on every command, and importing its libraries takes longer than all the rest.
    """
    try:
        return _convert(value, kind)
    except (PortError, TypeError, KeyError):
        return None


def _convert(value: Any, kind: Any) -> Any:
    if kind in (str, int, bool, type(None)):
        if type(value) is kind:
            return value
        raise TypeError
    if hex_of(kind):
        return parse_hex(value)
    origin, args = typing.get_origin(kind), typing.get_args(kind)
    if kind is Range and isinstance(value, str):
        return parse_range(value)
    if origin is Literal and value in args:
        return value
    if origin is tuple and isinstance(value, list):
        return tuple(_convert(item, args[0]) for item in value)
    if origin is Mapping and isinstance(value, dict):
        items = {_convert(key, args[0]): _convert(item, args[1]) for key, item in value.items()}
        if len(items) == len(value):
            return items
    elif origin is None and kind is not Range and isinstance(value, dict):
        hints = {key: hint for _, key, hint in fields_of(kind)}
        return kind(**{key: _convert(item, hints[key]) for key, item in value.items()})
    elif origin not in (None, Literal, tuple, Mapping):  # a union of two
        return _convert(value, args[type(value) is args[1]])
    raise TypeError
