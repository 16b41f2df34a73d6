"""`measure` on third-party programs: rows of Lua's string library stand in for fighters."""

import functools
from collections.abc import Iterator

import attrs

from port.analysis.rom import Rom
from port.core.ranges import Range, total, without
from port.fighters.discovery.run import with_game
from port.games.hints import Hints
from port.games.records import Game
from port.ops.measure import measure_port
from port_controls.checks.support.loaded import load_file
from port_controls.checks.support.table_inputs import lua_rom
from port_controls.control import Figure, Trial, control, none_of, share
from port_controls.inputs import airstriker, compiled
from port_controls.inputs.lua_sibling import sibling

_FORMAT = 4  # the row of string.format, which has the most code of its own
_ROOM = 0x20000  # of padding after a host


@functools.cache
def with_strlib(rom: Rom) -> Rom:
    """Lua with no other table, and without the null row that ends this one."""
    assert rom.game
    (table,) = (table for table in rom.game.tables if table.name == "strlib.code")
    assert table.count
    return with_game(rom, Game("lua", "Lua", tables=(attrs.evolve(table, count=table.count - 1),)))


def _padded(data: bytes) -> bytes:
    return data + b"\xff" * (_ROOM + -len(data) % _ROOM)


@control(
    tier="third_party",
    truth="the symbols and relocations of Lua and of an edited Lua",
    twin="the host is loaded two bytes too high",
)
def lua_port(trial: Trial) -> Iterator[Figure]:
    donor = with_strlib(lua_rom(trial, compiled.LOW))
    old, new = compiled.link("lua", compiled.LOW).truth, trial.uses(sibling().program)
    shift = 2 * trial.damaged
    entries = tuple(symbol.address + shift for symbol in new.truth.functions)
    host = Rom(load_file(_padded(new.data), "raw", new.base + shift), hints=Hints(entries=entries))
    fit = measure_port(donor=donor, host=host, fighter=_FORMAT).result
    names = {symbol.address: symbol.name for symbol in old.functions}
    in_host = {(symbol.name, symbol.address) for symbol in new.truth.functions}
    twins = [twin for twin in fit.twins if twin.donor in names]
    derived = {(names[twin.donor], twin.host) for twin in twins if twin.source == "derived"}
    yield share("twins used unasked that have the same name", len(derived & in_host), len(derived))
    yield share("functions with such a twin", len(derived & in_host), len(twins), floor=0.9)
    blocks = [piece.range for piece in fit.pieces if piece.owners == (_FORMAT,)]
    relocations = {one.site for one in old.relocations if any(one.site in b for b in blocks)}
    listed = {site.address for site in fit.sites}
    yield share("relocations in its bytes listed", len(relocations & listed), len(relocations))
    longs = {site.address for site in fit.sites if site.action == "rewrite" and len(site.old) == 4}
    known = {one.site for one in old.relocations}
    yield share("longs rewritten that are relocations", len(longs & known), len(longs))


@control(
    tier="third_party",
    truth="the bytes that MAME read while playing Airstriker, which is the host",
    twin="the host is its header and 64 KiB of padding",
)
def lua_into_airstriker(trial: Trial) -> Iterator[Figure]:
    donor = with_strlib(lua_rom(trial, compiled.LOW))
    data = trial.uses(airstriker.rom()).data
    data = data[:0x200].ljust(0x10000, b"\xff") if trial.damaged else _padded(data)
    host = Rom(load_file(data, "megadrive"))
    fit = measure_port(donor=donor, host=host, fighter=_FORMAT).result
    seats = [Range(seat.start, seat.end) for seat in fit.placements]
    clear = without(seats, [Range(0, int(airstriker.bytes_read().max()) + 1)])
    yield share("bytes seated after all that the game reads", total(clear), total(seats))
    guessed = sum(twin.source == "derived" for twin in fit.twins)
    yield none_of("needs with no twin used, since the two share no code", guessed, len(fit.twins))
