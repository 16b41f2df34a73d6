"""Fighters by id or by name."""

from port.analysis.rom import Rom
from port.core.address import parse_hex
from port.core.errors import ArgumentError
from port.games.doubts import NAME_THE_BASE
from port.games.records import Game

_HIGHEST_ID = 0xFFFF


def who(game: Game, id: int) -> str:
    return f"{game.fighters[id]} ({id:#04x})" if id in game.fighters else f"id {id:#04x}"


def fighter_id(rom: Rom | None, given: int | str) -> int:
    """A name in any case, or an id in hex. An id needs no name: a new fighter has none yet."""
    fighters = rom.game.fighters if rom and rom.game else {}
    if isinstance(given, str):
        named = [id for id, name in fighters.items() if name.casefold() == given.strip().casefold()]
        if len(named) > 1:
            ids = " and ".join(f"{id:#04x}" for id in named)
            raise ArgumentError(f"{given!r} is the name of {ids}", "Give the id.")
        if named:
            return named[0]
    try:
        if (id := parse_hex(given)) <= _HIGHEST_ID:
            return id
    except ArgumentError:
        pass
    names = (
        f", or a name: {', '.join(fighters.values())}" if fighters else " (no names are declared)"
    )
    give = f"{NAME_THE_BASE} Otherwise give" if rom and rom.game is None else "Give"
    raise ArgumentError(
        f"{given!r} is neither an id nor a fighter's name{f' in {rom.image.name}' if rom else ''}",
        f"{give} an id in hex, such as 0x2c{names}.",
    )
