"""Who reaches each byte."""

import bisect
import functools
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import attrs
import numpy as np

from port.analysis.record_walk import Row, Walk, walk_rows
from port.analysis.results.survey import JumpTable
from port.analysis.rom import Rom
from port.core import masks
from port.core.address import FighterId
from port.core.masks import Ints, Mask
from port.core.ranges import Range, without
from port.core.result import Evidence
from port.fighters.discovery.run import follower_of
from port.fighters.numbers.switches import Switch
from port.fighters.ownership.cast import Cast
from port.fighters.ownership.engine import Engine, anchors, readers
from port.fighters.ownership.row_data import RowData, RowWalks
from port.fighters.ownership.unlinked_code import blocks_in, stretches
from port.fighters.ownership.xref_graph import Reach, XrefGraph, data_places
from port.games.layout import extent, known_rows
from port.games.records import Game
from port.rom.image import VIEWS, View

ENGINE = -1
# How a byte was claimed, the firmest first.
_RULES: dict[str, Evidence] = {
    "flow": "measured",  # control flow from a row or a vector
    "record": "declared",  # a record format
    "read": "measured",  # an instruction reads exactly these bytes
    "number": "inferred",  # the fighter stores the number that selects it in an engine's table
    "row": "inferred",  # a row or record points here; it ends at the next thing known
    "pointed_at": "inferred",  # code points here; likewise
    "stretch": "inferred",  # it lies among the fighter's code, and only tables lead to it
}
Rule = Literal["flow", "record", "read", "number", "row", "pointed_at", "stretch"]
_Spans = tuple[Ints, Ints]
# The fields of a `Piece` after its range.
_Verdict = tuple[
    Literal["code", "data"],
    View,
    Evidence,
    Rule,
    tuple[FighterId, ...],
    tuple[FighterId, ...],
    bool,
]
_Choice = tuple[int, int, int]  # a store, the handler that it selects, and its slot in the table


@attrs.frozen
class Piece:
    """A range whose bytes all have the same users."""

    range: Range
    kind: Literal["code", "data"]
    view: View
    evidence: Evidence
    rule: Rule
    owners: tuple[FighterId, ...]
    borrowers: tuple[FighterId, ...]  # spare, new or copied ids that reach it too
    engine: bool  # reached without passing through a fighter's row


class _Claim(NamedTuple):
    who: int
    code: bool
    view: View
    rule: Rule


class _Settled(NamedTuple):
    pieces: tuple[Piece, ...]
    hosts: dict[str, int]
    roots: set[int]
    tables: list[JumpTable]  # the engine's


class Ownership:
    """The pieces come from the cache. What they were made from is made again only on demand."""

    def __init__(self, rom: Rom, game: Game, also: tuple[int, ...], new: tuple[int, ...]) -> None:
        self._rom, self.cast = rom, Cast(rom.program, game, also, new)
        self._walks: dict[int, Walk] = {}
        self._found = rom.analysis("pieces", _Settled, self._settled, game, also, new)
        self.pieces = self._found.pieces  # sorted, and never overlapping
        self.hosts = self._found.hosts  # the tables that lie in a fighter's code, and that fighter
        self._starts = [piece.range.start for piece in self.pieces]

    @functools.cached_property
    def xref_graph(self) -> XrefGraph:
        graph = self._whole_graph()
        graph.roots = self._found.roots
        graph.reroute(_type_choices(self._rom, self._found.tables))
        return graph

    @functools.cached_property
    def switches(self) -> list[Switch]:
        """The engine's jump tables that a stored number indexes."""
        return _switches(self._rom, self._found.tables)

    @functools.cached_property
    def _row_walks(self) -> RowWalks:
        return RowWalks(self._rom, self.cast.game)

    def _whole_graph(self) -> XrefGraph:
        rows = (row for id in self.cast.ids for row in self.cast.rows_of(id))
        return XrefGraph(self._rom, rows, [*_walks(self.cast, self._row_walks, {}, ()).values()])

    def _settled(self) -> _Settled:
        self.xref_graph = self._whole_graph()
        return _settled(self._rom, self.cast, self.xref_graph, self._row_walks)

    def walk_of(self, id: int) -> Walk:
        """From the id's rows, and from all rows of the tables that lie in its code."""
        if id not in self._walks:
            rows = _rows_by_id(self.cast, self.hosts, ())[id]
            self._walks[id] = walk_rows(self.cast.program, self.cast.game, rows)
        return self._walks[id]

    def at(self, address: int) -> Piece | None:
        return _piece_at(self.pieces, self._starts, address)

    def owners_at(self, address: int) -> tuple[int, ...]:
        """Empty for the engine, and for what nobody is known to reach."""
        return piece.owners if (piece := self.at(address)) else ()

    def is_engine(self, address: int) -> bool:
        piece = self.at(address)
        return piece is not None and piece.engine


def find_ownership(
    rom: Rom, game: Game, also: Iterable[int] = (), new: Iterable[int] = ()
) -> Ownership:
    """Follow the rows of every known id, and of `also` and `new`. A `new` id only borrows."""
    new = tuple(new)
    # Of `also`, only the highest counts, and only if it lengthens a table.
    rows = min((known_rows(game, t) for t in game.tables if t.count is None), default=math.inf)
    last = max(also, default=0)
    ids = (last,) if last // game.id_step >= rows else (), new
    return rom.once("ownership", lambda: Ownership(rom, game, *ids), given=(game, ids))


def _settled(rom: Rom, cast: Cast, xref_graph: XrefGraph, walk: RowWalks) -> _Settled:
    game, walks = cast.game, _walks(cast, walk, {}, ())
    engine = Engine(cast, xref_graph, walks)
    tables = _engine_tables(xref_graph, engine.reach())
    if handlers := xref_graph.reroute(_type_choices(rom, tables)):
        engine = Engine(cast, xref_graph, walks)
        if common := _common(cast, xref_graph, engine, walks, handlers):
            xref_graph.roots |= common
            engine = Engine(cast, xref_graph, walks)

    # A table that only one fighter reads holds that fighter's response to each opponent. Its rows
    # must not hand that code to the opponents, so look for its readers without them.
    blocks = engine.reach().blocks
    unread = [t.name for t in game.tables if not blocks.intersection(readers(xref_graph, t))]
    partial = _walks(cast, walk, {}, unread) if 0 < len(unread) < len(game.tables) else walks
    pieces = _settle(cast, xref_graph, engine, partial, {}, handlers)
    hosts = dict(_hosts(xref_graph, pieces, game))
    if hosts or partial is not walks:
        pieces = _settle(cast, xref_graph, engine, _walks(cast, walk, hosts, ()), hosts, handlers)
    return _Settled(pieces, hosts, xref_graph.roots, tables)


def _engine_tables(xref_graph: XrefGraph, engine: Reach) -> list[JumpTable]:
    return [
        jumps
        for jumps in xref_graph.survey.jump_tables
        if jumps.table not in xref_graph.tables and xref_graph.block_at(jumps.site) in engine.blocks
    ]


def _switches(rom: Rom, tables: list[JumpTable]) -> list[Switch]:
    return follower_of(rom).switches(tables) if tables else []


def _type_choices(rom: Rom, tables: list[JumpTable]) -> list[_Choice]:
    """The stores of a type that are surely meant for their table."""

    def find() -> list[_Choice]:
        return [
            (choice.at, choice.handler, switch.jumps.table + choice.entry * switch.jumps.stride)
            for switch in _switches(rom, tables)
            if switch.is_by_type
            for choice in switch.choices
            if choice.sure
        ]

    return rom.analysis("type choices", list[_Choice], find, tables)


def _common(
    cast: Cast, xref_graph: XrefGraph, engine: Engine, walks: dict[int, RowData], handlers: set[int]
) -> set[int]:
    """A handler that most of the cast choose is a service of the engine, as a hit state is."""
    blocks, voters = engine.reach().blocks, cast.owners(walks)
    votes = Counter(
        handler
        for id in voters
        for handler in handlers & xref_graph.reach(walks[id].open_ends, blocks).blocks
    )
    return {handler for handler, n in votes.items() if n > 1 and 2 * n > len(voters)}


def _rows_by_id(cast: Cast, hosts: Mapping[str, int], skip: Sequence[str]) -> dict[int, list[Row]]:
    rows: dict[int, list[Row]] = {id: [] for id in cast.ids}
    for name, table in cast.rows.items():
        for id, row in table.items():
            if name not in skip:
                rows[hosts.get(name, id)].append(row)
    return rows


def _walks(
    cast: Cast, walk: RowWalks, hosts: Mapping[str, int], skip: Sequence[str]
) -> dict[int, RowData]:
    return {id: walk.of(rows) for id, rows in _rows_by_id(cast, hosts, skip).items()}


def _hosts(xref_graph: XrefGraph, pieces: Sequence[Piece], game: Game) -> Iterator[tuple[str, int]]:
    """The tables that only one fighter's code reads."""
    starts = [piece.range.start for piece in pieces]
    for table in game.tables:
        found = (_piece_at(pieces, starts, reader) for reader in readers(xref_graph, table))
        owners = {piece.owners if piece else () for piece in found}
        if len(owners) == 1 and len(only := owners.pop()) == 1:
            yield table.name, only[0]


def _piece_at(pieces: Sequence[Piece], starts: Sequence[int], address: int) -> Piece | None:
    index = bisect.bisect(starts, address) - 1
    return pieces[index] if index >= 0 and address in pieces[index].range else None


def _settle(
    cast: Cast,
    xref_graph: XrefGraph,
    whole: Engine,
    walks: dict[int, RowData],
    hosts: dict[str, int],
    handlers: set[int],
) -> tuple[Piece, ...]:
    spans = stretches(xref_graph, anchors(cast, xref_graph, walks))
    adopted = {id: [b for s in own for b in blocks_in(xref_graph, s)] for id, own in spans.items()}
    engine = whole.reach(set().union(*adopted.values()))

    claims: dict[_Claim, list[_Spans]] = defaultdict(list)
    _claim(claims, xref_graph, ENGINE, engine, set())
    tables = [extent(cast.game, table) for table in cast.game.tables if table.name not in hosts]
    reaches = {id: xref_graph.reach(walk.open_ends, engine.blocks) for id, walk in walks.items()}
    followed = set().union(*(reach.blocks for reach in reaches.values()))
    for id, walk in walks.items():
        for seen, view in enumerate(VIEWS):
            starts, stops = masks.joined(*(c[walk.views == seen] for c in (walk.starts, walk.ends)))
            records = without(map(Range, starts.tolist(), stops.tolist()), tables)
            claims[_Claim(id, False, view, "record")].append(_spans(records))
        ends = walk.open_ends
        targets = {target for target, _ in ends}
        reached = reaches[id]
        if chosen := handlers & reached.blocks - targets:
            _claim(claims, xref_graph, id, reached, targets, "number")
        plain = xref_graph.reach(ends, engine.blocks | chosen) if chosen else reached
        _claim(claims, xref_graph, id, plain, targets)
        # Lying among one fighter's code counts for nothing where another is known to get there.
        near = ((block, None) for block in adopted.get(id, ()) if block not in followed)
        more = xref_graph.reach(near, engine.blocks | reached.blocks)
        _claim(claims, xref_graph, id, more, set(), "stretch")
        claims[_Claim(id, False, "data", "stretch")].append(_spans(spans.get(id, ())))
    for table in cast.game.tables:
        claim = _Claim(hosts.get(table.name, ENGINE), False, table.view, "record")
        claims[claim].append(_spans([extent(cast.game, table)]))
    return tuple(_sweep(cast, claims))


def _claim(
    claims: dict[_Claim, list[_Spans]],
    xref_graph: XrefGraph,
    who: int,
    reach: Reach,
    from_rows: set[int],
    code_rule: Rule = "flow",
) -> None:
    claims[_Claim(who, True, "opcode", code_rule)].append(xref_graph.block_spans(reach.blocks))
    if not reach.data:
        return
    (starts, views), program = data_places(reach.data), xref_graph.program
    ends = xref_graph.boundaries.with_terminators(xref_graph.boundaries.likely_ends(starts))
    read = starts + xref_graph.bytes_read(starts)
    is_read = (read <= program.range.end) & ~masks.inside(read - 1, program.holes)
    by_row = np.isin(starts, np.fromiter(from_rows, np.int64))
    rules: list[tuple[Rule, Mask, Ints]] = [("row", by_row, ends), ("pointed_at", ~by_row, ends)]
    rules += [("read", is_read, read)] if code_rule != "stretch" else []
    for (seen, view), (rule, holds, stops) in itertools.product(enumerate(VIEWS), rules):
        these = holds & (views == seen)
        claims[_Claim(who, False, view, rule)].append((starts[these], stops[these]))


def _spans(ranges: Iterable[Range]) -> _Spans:
    starts, ends = np.array([(r.start, r.end) for r in ranges], np.int64).reshape(-1, 2).T
    return starts, ends


def _sweep(cast: Cast, claims: Mapping[_Claim, list[_Spans]]) -> Iterator[Piece]:
    changes: dict[int, set[_Claim]] = defaultdict(set)
    for claim, spans in claims.items():
        for edges in masks.joined(*map(np.concatenate, zip(*spans, strict=True))):
            for address in edges.tolist():
                changes[address].add(claim)
    judge = functools.cache(functools.partial(_judge, cast))
    active: frozenset[_Claim] = frozenset()
    start, held = 0, None
    for address in sorted(changes):
        active ^= changes[address]
        verdict = judge(active) if active else None
        if verdict != held:
            if held:
                yield Piece(Range(start, address), *held)
            start, held = address, verdict


def _judge(cast: Cast, active: frozenset[_Claim]) -> _Verdict:
    """What a set of claims on one byte comes to."""
    claims = [claim for claim in active if claim.code or claim.rule != "stretch"] or list(active)
    # Data that rows lead to stays the fighter's, though an undeclared table may lead there too.
    if any(claim.who != ENGINE and claim.rule in ("record", "row") for claim in claims):
        claims = [claim for claim in claims if claim.who != ENGINE]
    users = {claim.who for claim in claims} - {ENGINE}
    engine = any(claim.who == ENGINE for claim in claims)
    owners = () if engine else cast.owners(users)
    order = list(_RULES)
    best = min(
        (claim for claim in claims if claim.who in (owners or (ENGINE,))),
        key=lambda claim: (not claim.code, order.index(claim.rule), claim.view),
    )
    kind: Literal["code", "data"] = "code" if best.code else "data"
    borrowers = tuple(sorted(users.difference(owners)))
    evidence = _RULES[best.rule]
    return kind, best.view, evidence, best.rule, owners, borrowers, engine
