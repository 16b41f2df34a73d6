"""The discovered tables and counts of two builds, lined up under the same names."""

from collections.abc import Iterator, Mapping

import attrs

from port.analysis.rom import Rom
from port.core.result import Gap
from port.fighters.discovery.model import DiscoveredTable
from port.fighters.discovery.run import discover_tables, knows_id_field, with_game
from port.fighters.table_pairing import pair_tables
from port.games.records import Game, IdTable

_INSTRUCTION = 6  # bytes: enough to hold a table's address


@attrs.frozen
class Lineup:
    old: Rom
    new: Rom
    searched: bool = False  # discovery ran on both
    discovered: frozenset[str] = frozenset()  # declared for neither
    unpaired: Mapping[str, Gap] = attrs.field(factory=dict)
    # Tables that are not compared row by row, because ids do not map plainly to rows.
    irregular: tuple[tuple[DiscoveredTable, DiscoveredTable], ...] = ()


def line_up(old: Rom, new: Rom) -> Lineup:
    """Both builds with the tables that discovery finds in both, and the counts that it measures."""
    if not (old.game and new.game and knows_id_field(old) and knows_id_field(new)):
        return Lineup(old, new)
    games = old.game, new.game
    left, right = ({table.name: table for table in game.tables} for game in games)
    ours, theirs = ({t.name: t for t in discover_tables(rom)} for rom in (old, new))
    measured = {name: (ours.get(name), theirs.get(name)) for name in left if name in right}
    for name in measured:
        ours.pop(name, None)
        theirs.pop(name, None)
    discovered, irregular = set(), []
    for a, b in _twins(old, new, ours, theirs):
        declared = left[a.name] if a.is_declared else right[b.name] if b.is_declared else None
        if declared and (a.is_declared == b.is_declared or not _fits(declared, games)):
            continue  # the declarations disagree, which is reported with them
        if declared is None and not (a.regular and b.regular):
            irregular.append((a, b))
            continue
        shape = declared or a.declared()
        for side, found in ((left, a), (right, b)):
            reader = found.readers[0].address
            there = attrs.evolve(shape, address=found.address, reader=reader, count=None)
            side.setdefault(shape.name, there)
        measured[shape.name] = a, b
        if declared is None:
            discovered.add(shape.name)
    for name, found_in_each in measured.items():
        left[name], right[name] = _counted(left[name], right[name], *found_in_each)
    why = "It was discovered in the {} build, and has no sure twin. Declare it for both."
    unpaired = {
        name: Gap(name, why.format(side))
        for side, rest in (("old", ours), ("new", theirs))
        for name, table in rest.items()
        if not table.is_declared
    }
    old, new = (
        with_game(rom, attrs.evolve(game, tables=tuple(tables.values())))
        for rom, game, tables in zip((old, new), games, (left, right), strict=True)
    )
    return Lineup(old, new, True, frozenset(discovered), unpaired, tuple(irregular))


def _fits(table: IdTable, games: tuple[Game, Game]) -> bool:
    return table.record is None or all(table.record in game.records for game in games)


def _twins(
    old: Rom, new: Rom, ours: dict[str, DiscoveredTable], theirs: dict[str, DiscoveredTable]
) -> Iterator[tuple[DiscoveredTable, DiscoveredTable]]:
    """Pair by the code that reads them, never by address alone. What is paired is taken out."""
    for a in list(ours.values()):
        if stayed(a, old, new):
            there = (t for t in theirs.values() if (t.address, t.stride) == (a.address, a.stride))
            if b := next(there, None):
                yield ours.pop(a.name), theirs.pop(b.name)
    if ours and theirs:
        for pair in pair_tables(old, new, by_owner=False):
            if pair.is_settled and pair.donor_name in ours and pair.host_name in theirs:
                yield ours.pop(pair.donor_name), theirs.pop(pair.host_name)
    # An edit to its rows can hide a table from discovery, though its reader still reads it.
    for rest in (ours, theirs):
        for table in list(rest.values()):
            if not table.is_declared and stayed(table, old, new):
                yield rest.pop(table.name), table


def stayed(table: DiscoveredTable, old: Rom, new: Rom) -> bool:
    """Is one of its readers, with the instructions that hold its address, the same in both?"""

    def same(at: int) -> bool:
        first, second = (
            program.read(at, _INSTRUCTION, "opcode") if program.holds(at, _INSTRUCTION) else None
            for program in (old.program, new.program)
        )
        return first is not None and first == second

    return any(all(map(same, (r.address, *r.names_table))) for r in table.readers)


def _counted(
    first: IdTable, second: IdTable, a: DiscoveredTable | None, b: DiscoveredTable | None
) -> tuple[IdTable, IdTable]:
    """A declared count holds. Failing that, the build's measured one, and then the other's."""
    before, after = (
        table.count or (found.count if found and found.stride == table.stride else None)
        for table, found in ((first, a), (second, b))
    )
    if first.address == second.address:
        before = before or after
        # A spoilt row ends a table for discovery. It is a changed row, not a missing one.
        after = second.count or max(before or 0, after or 0) or None
    return attrs.evolve(first, count=before), attrs.evolve(second, count=after or before)
