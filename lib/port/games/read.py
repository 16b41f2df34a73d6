"""Reading a game's description, and refusing a faulty one."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs

from port.core.codec import check_format, structure
from port.core.errors import FileError, FormatError
from port.core.read import TEXT_LIMIT, read_given
from port.core.schema import fields_of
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
    try:
        game = structure(dict(data), Game, source)
    except FormatError as error:
        faults = [error.cause.removeprefix(f"{source}: "), *_other_faults(data)]
    else:
        if not (faults := game_faults(game)):
            return game
    raise FormatError(f"{source}: " + "; ".join(faults), "Correct the game's description.")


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
    try:
        return structure(value, kind, "")
    except FormatError:
        return None
