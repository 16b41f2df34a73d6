"""Pair each of the donor's id tables with the host's table that does the same job."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import attrs

from port.analysis.extents.id_tables import IDS
from port.analysis.match.model import Confidence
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
    confidence: Confidence
    donor_count: int | None
    host_count: int | None
    rivals: tuple[Address, ...]
    evidence: str

    @property
    def is_settled(self) -> bool:
        return self.confidence in ("sure", "likely")


def pair_tables(donor: Rom, host: Rom, *, by_owner: bool = True) -> tuple[TablePair, ...]:
    """The donor's tables in order, then the host's that are left over.

    One wrestler's table of holds looks just like another's. With `by_owner`, a table that lies in a
    fighter's code pairs only with the same fighter's.
    """

    def pair() -> tuple[TablePair, ...]:
        return tuple(_Pairing(donor, host, by_owner).pairs())

    return donor.analysis("table pairs", tuple[TablePair, ...], pair, host, by_owner)


class _Pairing:
    """Tables are known by their places in `ours`, the donor's, and in `theirs`."""

    def __init__(self, donor: Rom, host: Rom, by_owner: bool) -> None:
        self._donor, self._host = donor, host
        self.ours, self.theirs = discover_tables(donor), discover_tables(host)
        self._owners = [_owners(rom) if by_owner else {} for rom in (donor, host)]
        self._scores = dict(sorted(self._scored(), key=lambda item: -item[1]))
        self._chosen: dict[int, tuple[int, Confidence, str]] = {}
        self._taken: set[int] = set()
        for i, j, confidence, evidence in self._proposals():
            if i not in self._chosen and j not in self._taken:
                self._chosen[i] = j, confidence, evidence
                self._taken.add(j)

    def _whose(self, i: int, j: int) -> set[str | None]:
        return {self._owners[0].get(self.ours[i].name), self._owners[1].get(self.theirs[j].name)}

    def _scored(self) -> Iterator[tuple[tuple[int, int], float]]:
        """How alike the readers are, for the tables that may be twins."""
        ours, theirs = (
            [(t, part, _shapes(rom, t)) for t, part in zip(tables, _parts(tables), strict=True)]
            for rom, tables in ((self._donor, self.ours), (self._host, self.theirs))
        )
        for i, (a, (part, parts), own) in enumerate(ours):
            for j, (b, (its_part, its_parts), other) in enumerate(theirs):
                if (a.kind, a.stride) != (b.kind, b.stride) or len(self._whose(i, j) - {None}) > 1:
                    continue
                is_other_part = parts == its_parts and part != its_part
                if not is_other_part and (score := likeness(own, other)) >= _LEAST_LIKENESS:
                    yield (i, j), score

    def _proposals(self) -> Iterator[tuple[int, int, Confidence, str]]:
        """The best evidence first."""
        declared = {table.name: j for j, table in enumerate(self.theirs) if table.is_declared}
        for i, table in enumerate(self.ours):
            if table.is_declared and table.name in declared:
                yield i, declared[table.name], "sure", "both are declared under this name"
        for i, j in _same_rows(self._donor, self._host):
            if len(self._whose(i, j) - {None}) < 2:
                yield i, j, "sure", "it has the same rows for the fighters of both games"
        for (i, j), score in self._scores.items():
            if score < 0.5 or len(self._whose(i, j)) > 1:
                continue
            rivals = (s for (a, b), s in self._scores.items() if (a == i) != (b == j))
            if next(rivals, 0) <= score - _LEAD:
                evidence = f"its reader is {score:.0%} alike, and no other comes close"
                yield i, j, "sure" if score >= 0.7 else "likely", evidence
        owned = [pair for pair in self._scores if None not in self._whose(*pair)]
        for i, j in owned:
            if sum((a == i) + (b == j) for a, b in owned) == 2:
                yield i, j, "likely", "it is the same fighter's only table that is read so"
        for i, table in enumerate(self.ours):
            if i not in self._chosen and self.theirs:
                j = _matched(self._donor, self._host, table, self.theirs)
                if j >= 0 and len(self._whose(i, j)) == 1:
                    yield i, j, "likely", "the engine match pairs their readers"

    def pairs(self) -> Iterator[TablePair]:
        offered = set(self._taken)
        for i, table in enumerate(self.ours):
            close = [j for a, j in self._scores if a == i and j not in self._taken][:4]
            if i in self._chosen:
                j, confidence, evidence = self._chosen[i]
                yield _pair(table, self.theirs[j], confidence, evidence)
            elif close:
                offered.update(close)
                why = (
                    f"its reader is {self._scores[i, close[0]]:.0%} alike, which does not settle it"
                )
                first, *rivals = (self.theirs[j] for j in close)
                yield _pair(table, first, "ambiguous", why, rivals)
            else:
                yield _pair(table, None, "unmatched", "no reader in the host is like its")
        places = {self.theirs[j].address for j in offered}
        for table in (table for table in self.theirs if table.address not in places):
            yield _pair(None, table, "unmatched", "no reader in the donor is like its")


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


def _owners(rom: Rom) -> dict[str, str]:
    """The fighter whose response to each opponent a table holds, by the table's name."""
    wide = with_discovered(rom)
    if not (wide.game and wide.game.fighters):
        return {}
    hosts = find_ownership(wide, wide.game).hosts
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
    confidence: Confidence,
    evidence: str,
    rivals: Iterable[DiscoveredTable] = (),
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
    """The one table of the same kind that the twins of this one's readers read, or -1.

    Tables that share a reader are told apart by the instructions that name them.
    """
    match = match_engines(donor, host)
    twins = {match.twin(reader.address).settled for reader in table.readers}
    found = [
        j
        for j, other in enumerate(theirs)
        if other.kind == table.kind and any(reader.address in twins for reader in other.readers)
    ]
    if len(found) > 1:
        names = {match.twin(at).settled for reader in table.readers for at in reader.names_table}
        found = [j for j in found if any(names & {*r.names_table} for r in theirs[j].readers)]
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
