"""Game data that a workspace or a command line adds to a plugin's, or gives in its place."""

from collections.abc import Iterable, Mapping
from typing import Any, get_args

import attrs

from port.core.address import parse_address
from port.core.codec import plain
from port.core.errors import ArgumentError
from port.games.read import to_game
from port.games.records import LINK_SIZES, Game, RowKind
from port.rom.image import View

TABLE_SYNTAX = "NAME=ADDRESS,KIND,VIEW[,stride=N][,count=N][,id_step=N][,record=NAME]"
_REMEDY = f"Write {TABLE_SYNTAX}, as in frames=0x8a918,data_pointer,data,count=19."


def overlay(game: Game | None, declared: Mapping[str, Any], source: str) -> Game:
    """`game` with the keys of a partial `game.toml` laid over it. `source` is named in errors.

    Tables merge by name and then by key; fighters, records, labels and revisions by name; reserved
    ranges add up. Any other key replaces the game's. Fighters added to a cast are newcomers,
    unless the declaration lists those itself.
    """
    data = plain(game or Game("declared", "Declared by the user"))
    for key, value in declared.items():
        held = data.get(key)
        if key == "tables" and isinstance(value, list):
            data[key] = _merge_tables(held, value)
        elif key == "fighters" and isinstance(value, dict):
            renamed = set(map(_id_or_text, value))
            data[key] = {k: v for k, v in held.items() if _id_or_text(k) not in renamed} | value
        elif isinstance(held, dict) and isinstance(value, dict):
            data[key] = held | value
        elif isinstance(held, list) and isinstance(value, list):
            data[key] = held + value
        else:
            data[key] = value
    merged = to_game(data, source)
    if game is None or not game.fighters or "newcomers" in declared:
        return merged
    added = merged.fighters.keys() - game.fighters.keys()
    return attrs.evolve(merged, newcomers=tuple(sorted({*game.newcomers, *added})))


def reshaped(before: Game | None, after: Game | None) -> frozenset[str]:
    """The tables of `after` that are new, or lie or are read otherwise than `before`."""
    old, new = (
        {(t.name, t.address, t.stride, t.kind, t.view) for t in (game.tables if game else ())}
        for game in (before, after)
    )
    return frozenset(shape[0] for shape in new - old)


def _id_or_text(key: str) -> int | str:
    try:
        return parse_address(key)
    except ArgumentError:
        return key  # `to_game` reports it


def _merge_tables(held: list[dict[str, Any]], declared: list[Any]) -> list[Any]:
    merged = list(held)
    places = {table["name"]: index for index, table in enumerate(held)}
    for table in declared:
        name = table.get("name") if isinstance(table, dict) else None
        if isinstance(name, str) and name in places:
            index = places.pop(name)  # a second mention is appended, and refused as a duplicate
            merged[index] = merged[index] | table
        else:
            merged.append(table)
    return merged


def declare_tables(
    game: Game | None, texts: Iterable[str], labels: Mapping[str, int] | None = None
) -> Game | None:
    """`game` with tables given as text. For a table it has, give only what differs."""
    for text in texts:
        table = _parse_table(text, labels)
        declared: dict[str, Any] = {"tables": [table]}
        if "id_step" in table:
            declared["id_step"] = table.pop("id_step")
        if table["name"] not in [known.name for known in (game.tables if game else ())]:
            if table.get("kind") in LINK_SIZES:
                table.setdefault("stride", LINK_SIZES[table["kind"]])
            if missing := [key for key in ("kind", "view", "stride") if key not in table]:
                raise ArgumentError(f"the table {text!r} lacks its {', '.join(missing)}", _REMEDY)
        game = overlay(game, declared, f"the table {text!r}")
    return game


def _parse_table(text: str, labels: Mapping[str, int] | None) -> dict[str, Any]:
    first, *parts = (part.strip() for part in text.split(","))
    name, equals, address = first.partition("=")
    if not (name and equals):
        raise ArgumentError(f"{text!r} does not describe a table", _REMEDY)
    table: dict[str, Any] = {"name": name, "address": parse_address(address, labels)}
    for part in parts:
        key, value = _parse_part(part, labels)
        if key in table:
            raise ArgumentError(f"the table {text!r} gives its {key} twice", _REMEDY)
        table[key] = value
    return table


def _parse_part(part: str, labels: Mapping[str, int] | None) -> tuple[str, int | str]:
    key, equals, value = part.partition("=")
    if not equals and part in (*get_args(RowKind), *get_args(View)):
        return "view" if part in get_args(View) else "kind", part
    if equals and key in ("kind", "view", "record"):
        return key, value
    if equals and key == "reader":
        return key, parse_address(value, labels)
    if equals and key in ("stride", "count", "size", "id_step"):
        try:
            return key, int(value.replace("$", "0x"), 0)
        except ValueError:
            raise ArgumentError(f"{part!r} does not give a number", _REMEDY) from None
    kinds, views = ", ".join(get_args(RowKind)), " or ".join(get_args(View))
    raise ArgumentError(
        f"{part!r} is not part of a table", f"{_REMEDY} KIND is one of {kinds}; VIEW is {views}."
    )
