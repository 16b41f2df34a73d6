"""The verdict on one row."""

from collections.abc import Sequence
from typing import NamedTuple

import attrs

from port.analysis.extents.id_tables import IDS
from port.analysis.record_walk import Row, row, walk_rows
from port.core.address import BUS_MASK
from port.core.ranges import Range
from port.core.result import Evidence
from port.core.words import counted
from port.fighters.discovery.model import DiscoveredTable
from port.fighters.ownership import Ownership
from port.fighters.ownership.cast import is_link
from port.fighters.rows.model import DirectoryRow, Verdict
from port.games.layout import extent, known_rows, row_address, rows_of_room
from port.games.records import IdTable


class _Ruling(NamedTuple):
    verdict: Verdict
    detail: str
    whose: Sequence[int] = ()
    evidence: Evidence = "measured"


def judge(
    ownership: Ownership, table: IdTable, id: int, discovered: DiscoveredTable | None = None
) -> DirectoryRow:
    game = ownership.cast.game
    measured = discovered is not None and not discovered.is_declared
    by_discovery = measured or table.count is None  # if it was counted at all
    if discovered and table.count is None and discovered.stride == table.stride:
        table = attrs.evolve(table, count=discovered.count)
    found = row(ownership.xref_graph.program, game, table, id)
    if found is None:
        ruling = _Ruling("past_end", "lies outside the program")
    else:
        ruling = _past_end(ownership, found) or _content(ownership, found)
        unvouched = table.count is None and id // game.id_step >= known_rows(game, table)
        # An alias is wrong whether or not the table is this long.
        if unvouched and ruling.verdict not in ("past_end", "alias"):
            detail = f"the table's count is unknown; if this is a row, it {ruling.detail}"
            ruling = _Ruling("unknown", detail, ruling.whose, "inferred")
    if discovered and ruling.verdict in ("past_end", "unknown"):
        ruling = _folded(ownership, discovered, id) or ruling
    if by_discovery and ruling.verdict == "past_end" and ruling.evidence == "declared":
        ruling = ruling._replace(evidence="measured")
    return DirectoryRow(
        table.name,
        table.kind,
        table.view,
        row_address(game, table, id),
        found.content if found else None,
        found.target if found else None,
        ruling.verdict,
        tuple(ruling.whose),
        ruling.evidence,
        ruling.detail,
        ownership.hosts.get(table.name),
        "measured" if measured else "declared",
    )


def _folded(ownership: Ownership, table: DiscoveredTable, id: int) -> _Ruling | None:
    step = ownership.cast.game.id_step
    rows = {reader.rows[id] if id < IDS else id // step for reader in table.readers}
    if id // step in rows:
        return None
    whose = sorted(row * step for row in rows if row is not None)
    if not whose:
        return _Ruling("folded", "is never read: a test keeps this id away")
    detail = f"is never read: a mask gives this id the row of {ownership.cast.names(whose)}"
    return _Ruling("folded", detail, whose)


def _past_end(ownership: Ownership, found: Row) -> _Ruling | None:
    cast, table = ownership.cast, found.table
    index = found.id // cast.game.id_step
    in_code = any(map(ownership.xref_graph.is_code, range(found.address, found.range.end)))
    room = rows_of_room(cast.game, table)
    evidence: Evidence
    if table.count is not None and index >= table.count:
        why, evidence = f"the table has {counted(table.count, 'row')}", "declared"
    elif table.count is None and room is not None and index >= room:
        why, evidence = f"the next table leaves room for {counted(room, 'row')}", "inferred"
    elif table.count is None and in_code and index >= known_rows(cast.game, table):
        why, evidence = "the table ends before this", "inferred"
    else:
        return None
    scrambled = found.address <= (ownership.xref_graph.program.limit or -1)
    for other in cast.game.tables:
        if found.address in extent(cast.game, other):
            number, within = divmod(found.address - other.address, other.stride)
            if within < other.row_size:
                whose = number * cast.game.id_step
                detail = f"{why}; it would read the row of {cast.name(whose)} in {other.name}"
                detail += ", scrambled by the other view" * (other.view != table.view and scrambled)
                return _Ruling("past_end", detail, [whose], evidence)
    piece = ownership.at(found.address)
    there = "instructions" if in_code else "whatever follows"
    if piece and piece.owners:
        there = f"{piece.kind} of {cast.names(piece.owners)}"
    elif ownership.xref_graph.padding.at(found.address):
        there = "padding"
    return _Ruling(
        "past_end", f"{why}; it would read {there}", piece.owners if piece else (), evidence
    )


def _content(ownership: Ownership, found: Row) -> _Ruling:
    cast = ownership.cast
    others = [id for id in cast.holders(found) if id != found.id]
    # A spare id that copies a fighter takes nothing from that fighter.
    rivals = [id for id in cast.owners(cast.holders(found)) if id != found.id]
    if found.target is not None and (ruling := _invalid(ownership, found, found.target)):
        return ruling
    peers = cast.rows[found.table.name].values()
    if is_link(found.table) and not found.target and not any(peer.target for peer in peers):
        return _Ruling("invalid", "is null, like every row: this may be no table", (), "inferred")
    if cast.is_default(found):
        what = "holds what" if found.target is None else "points where the row of"
        verb = "have" if found.target is None else "does"
        return _Ruling("default", f"{what} most of the cast {verb}", rivals, "inferred")
    if is_link(found.table) and found.target is None:
        if cast.originals.intersection(others):
            return _Ruling("default", f"is null, as for {cast.names(rivals or others)}", rivals)
        return _Ruling("empty", "is null")
    if found.target is None or found.table.name in ownership.hosts:
        if rivals:
            return _Ruling("equal", f"equals the row of {cast.names(rivals)}", rivals)
    elif rivals:
        return _same_pointer(ownership, found, found.target, rivals)
    elif ruling := _elsewhere(ownership, found, found.target):
        return ruling
    if ruling := _borrows(ownership, found):
        return ruling
    copies = f", and is copied by {cast.names(others)}" if others else ""
    return _Ruling("own", f"is its own{copies}")


def _invalid(ownership: Ownership, found: Row, target: int) -> _Ruling | None:
    xref_graph, code = ownership.xref_graph, found.table.kind.startswith("code")
    if not xref_graph.program.holds(target):
        # Some tables hold addresses in RAM.
        peers = ownership.cast.rows[found.table.name].values()
        near = [p for p in peers if p.id != found.id and (p.target or 0) >> 16 == target >> 16]
        usual = 2 * len(near) >= len(peers) and target != BUS_MASK
        return None if usual else _Ruling("invalid", "points outside the program")
    if code and target % 2:
        return _Ruling("invalid", "points at code at an odd address")
    padding = xref_graph.padding.at(target)
    # Data may begin with zeros, or end in them and be followed by padding.
    if padding and padding.covers(Range(target, target + 32)):
        return _Ruling("empty", "points into padding", (), "inferred")
    if code and target not in xref_graph.ends:
        return _Ruling("invalid", "does not point at the start of an instruction")
    return None


def _same_pointer(ownership: Ownership, found: Row, target: int, rivals: list[int]) -> _Ruling:
    cast, names = ownership.cast, ownership.cast.names(rivals)
    named_by_engine = any(
        edge.direct and ownership.is_engine(edge.source)
        for edge in ownership.xref_graph.entering(target)
    )
    engines = ownership.is_engine(target) or named_by_engine
    if engines and len(cast.owners(cast.holders(found))) > 1:
        return _Ruling("default", f"points into the engine, as for {names}", rivals)
    if engines and cast.elders.get(found.id) not in rivals:
        return _Ruling("shared", f"points at what {names} and the engine both use", rivals)
    copied = found.id not in cast.owners(cast.holders(found))
    if copied and (len(rivals) == 1 or cast.elders.get(found.id) in rivals):
        return _Ruling("alias", f"is the same pointer as that of {names}", rivals)
    return _Ruling("shared", f"is the same pointer as that of {names}", rivals)


def _elsewhere(ownership: Ownership, found: Row, target: int) -> _Ruling | None:
    """No other row of this table points here. Does the place belong to someone all the same?"""
    cast, piece = ownership.cast, ownership.at(target)
    if piece and piece.engine:
        return _Ruling("default", "points into the engine", (), piece.evidence)
    if piece and piece.owners and found.id not in piece.owners:
        verdict: Verdict = "inside" if len(piece.owners) == 1 else "shared"
        # A row points exactly here, even if the end of what it points at is a guess.
        exact = piece.rule == "row" and piece.range.start == target
        detail = f"points into {piece.kind} of {cast.names(piece.owners)}"
        return _Ruling(verdict, detail, piece.owners, "measured" if exact else piece.evidence)
    if found.id in cast.originals or found.table.record or found.table.kind.startswith("code"):
        return None
    # With no format, go by the smallest thing that the table's other rows point at.
    starts = {
        peer.target: cast.holders(peer)[0]
        for peer in cast.rows[found.table.name].values()
        if peer.target is not None and peer.target != target and peer.id not in cast.new
        if ownership.xref_graph.program.holds(peer.target)
    }
    spans = [ownership.xref_graph.boundaries.likely_span(start) for start in starts]
    least = min((span.size for span in spans if span.end != target), default=0)
    for span in spans:
        if span.end == target and span.size < least:
            whose = starts[span.start]
            detail = f"points only {counted(span.size, 'byte')} past the start"
            detail += f" of data of {cast.name(whose)}"
            return _Ruling("inside", detail, [whose], "inferred")
    return None


def _borrows(ownership: Ownership, found: Row) -> _Ruling | None:
    cast = ownership.cast
    if found.table.record is None or found.table.name in ownership.hosts:
        return None
    walk = walk_rows(ownership.cast.program, ownership.cast.game, [found])
    for link in walk.links:
        piece = ownership.at(link.target)
        if piece and len(piece.owners) == 1 and piece.owners != (found.id,):
            detail = f"leads at {link.operand:#08x} into {piece.kind} of {cast.names(piece.owners)}"
            return _Ruling("borrows", detail, piece.owners, "declared")
    if walk.stops and found.id not in cast.originals:
        stop = walk.stops[0]
        detail = f"leads to no valid {stop.format} at {stop.at:#08x} ({stop.reason})"
        return _Ruling("invalid", detail, (), "inferred")
    return None
