"""`[fighters.NAME]` of a build config."""

from collections import ChainMap
from collections.abc import Iterator, Mapping
from typing import Literal

import attrs

from port.boards.cps2.sprites import BANK_TILES, SHEET_WIDTH
from port.core.address import Address, Tile, parse_hex
from port.core.errors import ArgumentError
from port.core.ranges import Range
from port.plan.config.ids import IN_DONOR, LEAVE, RowEntry
from port.plan.config.sheets import BANKS
from port.workspace.port_toml import PortEntry

NOBODY = "nobody"


@attrs.frozen
class FighterEntry:
    port: str | None = None  # a port of port.toml, which gives the next three and `map`
    donor: str = ""  # the id of a set
    fighter: int | str = ""
    id: int | str | None = None  # a new id in the host
    replace: int | str | None = None  # or the host's fighter whose place it takes
    # What the kernel could not settle in the fighter's own bytes; see docs/porting.md.
    map: Mapping[str, int | str] = attrs.field(factory=dict)  # the donor's places in the host
    bring: tuple[int | str, ...] = ()  # routines, data or ranges of the donor to move along
    fields: Mapping[str, int | str] = attrs.field(factory=dict)  # by OFFSET or OFFSET@ADDRESS
    ids: Mapping[str, int | str] = attrs.field(factory=dict)  # by FIGHTER or FIGHTER@ADDRESS
    pointers: tuple[int | str, ...] = ()
    not_pointers: tuple[int | str, ...] = ()
    watchdog: Literal["host", "keep"] | None = None
    accept: tuple[str, ...] = ()  # findings, as CODE@ADDRESS
    without: tuple[Literal["sound", "portraits", "cpu_opponents"], ...] = ()
    # Its tiles; see docs/porting.md.
    tiles: tuple[Range, ...] | None = None  # of the donor, that no declared record names
    tile_shift: Tile = 0  # added to their codes, in 16 bits
    donor_bank: int | None = None  # where the donor declares none
    host_bank: int | None = None
    bank_stores: Mapping[Address, Literal["follow", "keep"]] = attrs.field(factory=dict)
    keep_sprites: tuple[str, ...] = ()  # formats whose tile codes stay as they are
    accept_formats: tuple[str, ...] = ()  # copied though the host's differ
    # How the host learns the id; see docs/new-ids.md.
    like: int | str | None = None  # the host's fighter to follow where the donor has no answer
    rows: Mapping[str, RowEntry] = attrs.field(factory=dict)  # by the host's table
    masks: Mapping[str, Literal["widen", "leave"]] = attrs.field(factory=dict)  # by address
    tests: Mapping[str, int | str] = attrs.field(factory=dict)  # "leave", or a host's fighter
    # For each of the host's fighters, or "others": the donor's fighter that it counts as.
    opponents: Mapping[str, int | str] = attrs.field(factory=dict)
    types: Mapping[str, int | str] = attrs.field(factory=dict)  # "TABLE:NUMBER" of the donor
    roster: bool | str = True  # false, or the list's address; default: the label `roster`


def with_ports(entry: FighterEntry, host: str, ports: Mapping[str, PortEntry]) -> FighterEntry:
    """`entry`, filled in from port.toml. What it says itself comes first."""
    if port := ports.get(entry.port or ""):
        entry = attrs.evolve(
            entry,
            donor=entry.donor or port.donor,
            fighter=port.fighter if entry.fighter == "" else entry.fighter,
            id=port.host_id if entry.id is None and entry.replace is None else entry.id,
        )
    # A twin is a fact about two games, so it holds for every fighter, unless ports disagree.
    kin = [other for other in ports.values() if (other.donor, other.host) == (entry.donor, host)]
    pairs = [pair for other in kin for pair in other.map.items()]
    agreed = {old: new for old, new in pairs if all(n == new for o, n in pairs if o == old)}
    own = port.map if port in kin and port else {}
    inherited = {old: new for old, new in {**agreed, **own}.items() if old not in entry.map}
    return attrs.evolve(entry, map=ChainMap(dict(entry.map), inherited) if inherited else entry.map)


def own_map(entry: FighterEntry) -> Mapping[str, int | str]:
    """The lines of `map` that are not port.toml's, which serve other fighters too."""
    return entry.map.maps[0] if isinstance(entry.map, ChainMap) else entry.map


def with_own_map(entry: FighterEntry, own: dict[str, int | str]) -> FighterEntry:
    inherited = entry.map.maps[1:] if isinstance(entry.map, ChainMap) else []
    return attrs.evolve(entry, map=ChainMap(own, *inherited) if inherited else own)


def parse_offset(value: int | str) -> int:
    """A displacement from an address register, which may be negative."""
    text = value.strip() if isinstance(value, str) else hex(value)
    offset = -parse_hex(text[1:]) if text[:1] == "-" else parse_hex(text.removeprefix("+"))
    if not -0x8000 <= offset < 0x8000:
        raise ArgumentError(f"{text} is too far for a field", "Give an offset within 32 KiB.")
    return offset


def faults(entry: FighterEntry, host: str, ports: Mapping[str, PortEntry]) -> Iterator[str]:
    """Of an entry that `with_ports` has filled in."""
    if entry.port is not None and entry.port not in ports:
        yield f"port: port.toml has no port {entry.port[:80]!r}"
    else:
        if entry.port is not None and host and ports[entry.port].host != host:
            yield f"port: its host is {ports[entry.port].host}, and this build's is {host}"
        named = {"donor": entry.donor, "fighter": entry.fighter}
        # With neither, it starts as the host's fighter that it is `like`.
        from_host = entry.like is not None and set(named.values()) == {""}
        for key, value in named.items():
            if value == "" and not from_host:
                yield f"{key}: is required, unless `port` names a port of port.toml"
        if (entry.id is None) == (entry.replace is None):
            yield "id: give either id, for a new one, or replace, for one of the host's fighters"
    for key, value in entry.fields.items():
        try:
            parse_offset(key.partition("@")[0])
            parse_offset(value)
        except ArgumentError as error:
            yield f'fields."{key}": {error.cause}'
    for place in set(entry.pointers) & set(entry.not_pointers):
        yield f"not_pointers: {place} is among the pointers too"
    yield from _id_faults(entry)
    yield from _tile_faults(entry)


def _id_faults(entry: FighterEntry) -> Iterator[str]:
    for name, row in entry.rows.items():
        if sum(v is not None and v is not False for v in attrs.astuple(row)) != 1:
            yield f"rows.{name}: give exactly one of like, donor, value, data and skip = true"
    for key, said in entry.tests.items():
        if key.startswith(IN_DONOR) and said != LEAVE:
            yield f'tests."{key}": can only be "{LEAVE}"; `opponents` says who counts as whom'
    for key in entry.types:
        try:
            _, _ = map(parse_hex, key.split(":"))
        except (ArgumentError, ValueError):
            yield f'types."{key}": write the donor\'s table and number, as in "0x01fd1a:0x06"'


def given_types(entry: FighterEntry) -> dict[tuple[int, ...], int | str]:
    return {tuple(map(parse_hex, k.split(":"))): v for k, v in entry.types.items()}


def _tile_faults(entry: FighterEntry) -> Iterator[str]:
    for key, bank in (("donor_bank", entry.donor_bank), ("host_bank", entry.host_bank)):
        if bank is not None and not 0 <= bank < BANKS:
            yield f"{key}: must be from 0 to {BANKS - 1}"
    for index, tiles in enumerate(entry.tiles or ()):
        if not tiles.size or tiles.end > BANKS * BANK_TILES:
            yield f"tiles[{index}]: must hold tiles, all below {BANKS * BANK_TILES:#x}"
    if entry.tile_shift % SHEET_WIDTH or entry.tile_shift >= BANK_TILES:
        yield "tile_shift: must be a multiple of 0x10 below 0x10000, so that blocks stay whole"
    elif entry.tile_shift and not entry.tiles:
        yield "tile_shift: moves only the ranges in tiles, and there are none"
