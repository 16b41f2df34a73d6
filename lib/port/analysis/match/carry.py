"""Translate a game's declared addresses to another revision of it."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import Any, Literal

import attrs
import tomlkit

from port.analysis.match.model import Carried
from port.analysis.match.run import EngineMatch
from port.core.address import hex_address
from port.core.codec import plain
from port.games.records import Game, IdTable

# What a game declares that holds no address, besides its record formats.
_PORTABLE = ("id_step", "fighters", "reserved_tiles")


def carry(match: EngineMatch, asked: Sequence[int] = ()) -> tuple[Carried, ...]:
    game = match.donor.game
    labels = {**(game.labels if game else {}), **match.donor.hints.labels}

    def one(name: str, kind: Literal["table", "reader", "label", "asked"], at: int) -> Carried:
        twin = match.twin(at)
        return Carried(name, kind, at, twin.settled, twin.confidence)

    found = []
    for table in game.tables if game else ():
        found.append(one(table.name, "table", table.address))
        if table.reader is not None:
            found.append(one(table.name, "reader", table.reader))
    found += [one(name, "label", at) for name, at in labels.items()]
    known = {item.donor for item in found}
    found += [one(f"was_{at:06x}", "asked", at) for at in dict.fromkeys(asked) if at not in known]
    return tuple(found)


def workspace_lines(match: EngineMatch, carried: Sequence[Carried]) -> tuple[str, ...]:
    """For `port.toml`. Whatever has no settled twin is left out, and named in a comment."""
    donor, game = match.donor.image, match.donor.game
    set_id = re.sub(r"[^\w-]", "_", PurePath(match.host.image.name).stem, flags=re.ASCII)
    declared = tomlkit.table()
    if game:
        declared.update(_portable(match, game))
        tables = tomlkit.array()
        for table, item in _tables(match, game, carried):
            tables.add_line(_inline(plain(table)), indent="  ", comment=_origin(item))
            if table.name == game.bank_table:
                declared["bank_table"] = table.name
        tables.add_line(indent="")
        declared["tables"] = tables
    labels = tomlkit.table()
    for item in carried:
        if item.kind in ("label", "asked") and item.host is not None:
            labels[item.name] = tomlkit.item(hex_address(item.host)).comment(_origin(item))
    declared["labels"] = labels
    if game and game.records:
        records = declared["records"] = tomlkit.table()
        for name, record in plain(game)["records"].items():
            records[name] = _inline(record)
    lines = [
        f"# Derived from {donor.name} (SHA-256 {donor.sha256[:16]}...) by the engine match.",
        f"# None of it is confirmed. If the set's id is not {set_id}, change it below.",
        *(
            f"# Not carried: the {item.kind} {item.name}, which is {item.confidence}."
            for item in carried
            if item.host is None
        ),
        *tomlkit.dumps({"sets": {set_id: {"game": declared}}}).splitlines(),
    ]
    return tuple(filter(None, lines))


def _portable(match: EngineMatch, game: Game) -> dict[str, Any]:
    whole = plain(game)
    kept = {key: whole[key] for key in _PORTABLE if whole[key]}
    if game.id_offset is not None and (offset := match.field(game.id_offset).settled) is not None:
        kept["id_offset"] = f"{offset:#04x}"
    return kept


def _tables(
    match: EngineMatch, game: Game, carried: Sequence[Carried]
) -> Iterator[tuple[IdTable, Carried]]:
    items = {(item.kind, item.name): item for item in carried}
    for table in game.tables:
        if (item := items["table", table.name]).host is None:
            continue
        reader = items["reader", table.name].host if table.reader is not None else None
        count = table.count if _ends_alike(match, table, item.host) else None
        yield (
            attrs.evolve(table, address=item.host, reader=reader, count=count),
            item,
        )


def _ends_alike(match: EngineMatch, table: IdTable, there: int) -> bool:
    """A table may have grown. Its count holds only if what follows its last row is unchanged."""
    ours, theirs, here = match.pairs.donor.data, match.pairs.host.data, table.address
    size, room = (table.count or 0) * table.stride, ours.extent(here)
    if room != theirs.extent(there):
        return False
    after = min(table.stride, room - size)
    return after <= 0 or ours.read(here + size, after) == theirs.read(there + size, after)


def _origin(item: Carried) -> str:
    return f"derived from {hex_address(item.donor)}, {item.confidence}"


def _inline(value: Any) -> Any:
    """On one line, and without the nulls that TOML cannot hold."""
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({key: _inline(item) for key, item in value.items() if item is not None})
        return table
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_inline, value))
        return array
    return value
