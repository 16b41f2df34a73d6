"""Pair each of the donor's id tables with the host's table that does the same job."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal

import attrs

from port.analysis.extents.id_tables import IDS
from port.analysis.match.run import match_engines
from port.analysis.rom import Rom
from port.core.address import Address
from port.fighters.discovery.model import DiscoveredTable
from port.fighters.discovery.run import discover_tables, with_discovered
from port.fighters.discovery.shapes import Shape, likeness, paths_of
from port.fighters.ownership import find_ownership

_MOST_READERS = 6
_LEAST_LIKENESS = 0.25
_VARIED = 4  # different values, for equal rows to be no chance
_LEAD = 0.1  # over the best rival, for shape alone to decide


@attrs.frozen
class TablePair:
    donor: Address | None
    host: Address | None  # for an `ambiguous` pair, only the first of its rivals
    donor_name: str | None
    host_name: str | None
    confidence: Literal["sure", "likely", "ambiguous", "unmatched"]
    donor_count: int | None
    host_count: int | None
    rivals: tuple[Address, ...]
    evidence: str


def pair_tables(
    donor: Rom,
    host: Rom,
    owners: tuple[Mapping[str, str], Mapping[str, str]] = ({}, {}),
) -> tuple[TablePair, ...]:
    """The donor's tables in order, then the host's that are left over.

    `owners` name, for each game, the fighter in whose code a table lies. One wrestler's table of
    holds looks just like another's, so it pairs only with the same fighter's.
    """
    ours, theirs = discover_tables(donor), discover_tables(host)

    def whose(i: int, j: int) -> set[str | None]:
        return {owners[0].get(ours[i].name), owners[1].get(theirs[j].name)}

    shapes = {table.name: _shapes(host, table) for table in theirs}
    our_parts, their_parts = _parts(ours), _parts(theirs)
    scores: dict[tuple[int, int], float] = {}
    for i, table in enumerate(ours):
        own = _shapes(donor, table)
        for j, other in enumerate(theirs):
            strangers = len(whose(i, j) - {None}) > 1
            (part, parts), (its_part, its_parts) = our_parts[i], their_parts[j]
            strangers |= parts == its_parts and part != its_part
            if (table.kind, table.stride) == (other.kind, other.stride) and not strangers:
                best = likeness(own, shapes[other.name])
                if best >= _LEAST_LIKENESS:
                    scores[i, j] = best
    by_donor: dict[int, list[int]] = {i: [] for i in range(len(ours))}
    by_host: dict[int, list[int]] = {j: [] for j in range(len(theirs))}
    for i, j in sorted(scores, key=lambda pair: -scores[pair]):
        by_donor[i].append(j)
        by_host[j].append(i)

    def clear(i: int, j: int) -> bool:
        others = [(i, k) for k in by_donor[i] if k != j] + [(k, j) for k in by_host[j] if k != i]
        return all(scores[other] <= scores[i, j] - _LEAD for other in others)

    chosen: dict[int, tuple[int, Literal["sure", "likely"], str]] = {}
    for i, table in enumerate(ours):
        named = (j for j, t in enumerate(theirs) if t.is_declared and t.name == table.name)
        if table.is_declared and (twin := next(named, None)) is not None:
            chosen[i] = twin, "sure", "both are declared under this name"
    taken = {j for j, *_ in chosen.values()}
    for i, j in _same_rows(donor, host):
        if i not in chosen and j not in taken and len(whose(i, j) - {None}) < 2:
            chosen[i] = j, "sure", "it has the same rows for the fighters of both games"
    taken = {j for j, *_ in chosen.values()}
    for i, table in enumerate(ours):
        if i in chosen or not theirs:
            continue
        j = next(iter(by_donor[i]), -1)
        if j >= 0 and j not in taken and clear(i, j) and scores[i, j] >= 0.5:
            evidence = f"its reader is {scores[i, j]:.0%} alike, and no other comes close"
            chosen[i] = j, "sure" if scores[i, j] >= 0.7 else "likely", evidence
        elif (j := _matched(donor, host, table, theirs)) >= 0 and j not in taken:
            chosen[i] = j, "likely", "the engine match pairs their readers"
        if i in chosen and len(whose(i, j)) > 1:
            del chosen[i]
        taken = {j for j, *_ in chosen.values()}

    pairs = []
    for i, table in enumerate(ours):
        close = [j for j in by_donor[i] if j not in taken][:4]
        if i in chosen:
            j, confidence, evidence = chosen[i]
            pairs.append(_pair(table, theirs[j], confidence, [], evidence))
        elif close:
            evidence = f"its reader is {scores[i, close[0]]:.0%} alike, which does not settle it"
            rivals = [theirs[j] for j in close[1:]]
            pairs.append(_pair(table, theirs[close[0]], "ambiguous", rivals, evidence))
        else:
            pairs.append(_pair(table, None, "unmatched", [], "no reader in the host is like its"))
    offered = {address for pair in pairs for address in (pair.host, *pair.rivals)}
    left = (table for table in theirs if table.address not in offered)
    why = "no reader in the donor is like its"
    return (*pairs, *(_pair(None, table, "unmatched", [], why) for table in left))


def _parts(tables: tuple[DiscoveredTable, ...]) -> list[tuple[int, int]]:
    """For each table: its rank among those that a reader reaches from one base, and their number.

    They are the halves of a table, or the columns of its rows. Their code is the same.
    """
    sharing: dict[tuple[int, tuple[int, ...]], set[int]] = defaultdict(set)
    for table in tables:
        for reader in table.readers:
            sharing[reader.address, reader.names_table].add(table.address)
    found = []
    for table in tables:
        group = sorted({at for r in table.readers for at in sharing[r.address, r.names_table]})
        found.append((group.index(table.address), len(group)))
    return found


def table_owners(rom: Rom, also: Iterable[int] = ()) -> dict[str, str]:
    """The fighter whose response to each opponent a table holds, by the table's name."""
    wide = with_discovered(rom)
    if not (wide.game and wide.game.fighters):
        return {}
    hosts = find_ownership(wide, wide.game, also=also).hosts
    return {name: wide.game.fighters.get(id, f"{id:#04x}") for name, id in hosts.items()}


def common_cast(donor: Rom, host: Rom) -> list[tuple[int, int]]:
    """The donor's and the host's id of each fighter that both games have under one name."""
    theirs = {name: id for id, name in host.game.fighters.items()} if host.game else {}
    ours = donor.game.fighters if donor.game else {}
    return [(id, theirs[name]) for id, name in sorted(ours.items()) if name in theirs]


def _same_rows(donor: Rom, host: Rom) -> Iterator[tuple[int, int]]:
    """Tables of values that agree on the common cast, where no other does."""
    common = [pair for pair in common_cast(donor, host) if max(pair) < IDS]
    groups: dict[tuple[bytes, ...], tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, rom in enumerate((donor, host)):
        for index, table in enumerate(discover_tables(rom)):
            rows = [table.readers[0].rows[pair[side]] for pair in common]
            places = [table.address + row * table.stride for row in rows if row is not None]
            there = all(rom.program.holds(at, table.size) for at in places)
            if there and table.kind in ("value", "record") and not table.across:
                values = tuple(rom.program.read(at, table.size, table.view) for at in places)
                if len(set(values)) >= _VARIED:
                    groups[values][side].append(index)
    yield from ((i[0], j[0]) for i, j in groups.values() if len(i) == len(j) == 1)


def _pair(
    donor: DiscoveredTable | None,
    host: DiscoveredTable | None,
    confidence: Literal["sure", "likely", "ambiguous", "unmatched"],
    rivals: list[DiscoveredTable],
    evidence: str,
) -> TablePair:
    return TablePair(
        donor.address if donor else None,
        host.address if host else None,
        donor.name if donor else None,
        host.name if host else None,
        confidence,
        donor.count if donor else None,
        host.count if host else None,
        tuple(table.address for table in rivals),
        evidence,
    )


def _matched(
    donor: Rom, host: Rom, table: DiscoveredTable, theirs: tuple[DiscoveredTable, ...]
) -> int:
    """The one table of the same kind that the twins of this one's readers read, or -1."""
    match = match_engines(donor, host)
    twins = {match.twin(reader.address).settled for reader in table.readers}
    found = [
        j
        for j, other in enumerate(theirs)
        if other.kind == table.kind and any(reader.address in twins for reader in other.readers)
    ]
    return found[0] if len(found) == 1 else -1


def _shapes(rom: Rom, table: DiscoveredTable) -> set[Shape]:
    """For each reader: the code around it, and around the instruction that names the table."""
    paths = paths_of(rom)
    places = dict.fromkeys((r.address, r.names_table[0]) for r in table.readers)
    return {
        paths.shape(reader, through=through)
        | paths.shape(holder if abs(holder - reader) > 32 else reader, through=through)
        for reader, holder in list(places)[:_MOST_READERS]
        for through in (False, True)
    }
