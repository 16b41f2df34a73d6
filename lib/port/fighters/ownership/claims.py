"""Who reaches each byte."""

import bisect
import copy
import functools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import attrs

from port.analysis.record_walk import Row, Walk, walk_rows
from port.analysis.results.survey import JumpTable
from port.analysis.rom import Rom
from port.core.address import FighterId
from port.core.ranges import Range, merged, without
from port.core.result import Evidence
from port.fighters.ownership.cast import Cast
from port.fighters.ownership.engine import Engine, anchors, open_ends, readers
from port.fighters.ownership.reachability import Reach, Terrain
from port.fighters.ownership.type_numbers import Switch, numbers_of
from port.fighters.ownership.unlinked_code import blocks_in, stretches
from port.games.layout import extent, known_rows
from port.games.records import Game, IdTable
from port.rom.image import View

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
_Walker = Callable[[tuple[Row, ...]], Walk]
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


@attrs.frozen(eq=False)
class Ownership:
    cast: Cast
    terrain: Terrain
    pieces: tuple[Piece, ...]  # sorted, and never overlapping
    walks: Mapping[int, Walk]
    hosts: Mapping[str, int]  # the tables that lie in a fighter's code, and that fighter
    walk: _Walker  # from any rows
    _switches: Callable[[], list[Switch]]

    @property
    def switches(self) -> list[Switch]:
        """The engine's jump tables that a stored number indexes."""
        return self._switches()

    @functools.cached_property
    def _starts(self) -> list[int]:
        return [piece.range.start for piece in self.pieces]

    def at(self, address: int) -> Piece | None:
        index = bisect.bisect(self._starts, address) - 1
        return self.pieces[index] if index >= 0 and address in self.pieces[index].range else None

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
    return rom.once("ownership", lambda: _follow_rows(rom, game, *ids), given=(game, ids))


class _Settled(NamedTuple):
    pieces: tuple[Piece, ...]
    hosts: dict[str, int]
    roots: set[int]
    tables: list[JumpTable]  # the engine's


def _follow_rows(rom: Rom, game: Game, also: tuple[int, ...], new: tuple[int, ...]) -> Ownership:
    cast = Cast(rom.program, game, also, new)
    walk = functools.cache(functools.partial(walk_rows, rom.program, game))
    rows = (row for id in cast.ids for row in cast.rows_of(id))
    terrain = Terrain(rom, rows, _walks(cast, walk, {}, ()).values())
    settle = functools.partial(_settled, rom, cast, terrain, walk)
    found = rom.analysis("pieces", _Settled, settle, game, also, new)
    terrain.roots = found.roots
    terrain.reroute(_type_choices(rom, found.tables))
    switches = functools.cache(lambda: _switches(rom, found.tables))
    walks = _walks(cast, walk, found.hosts, ())
    return Ownership(cast, terrain, found.pieces, walks, found.hosts, walk, switches)


def _settled(rom: Rom, cast: Cast, plain: Terrain, walk: _Walker) -> _Settled:
    game, walks, terrain = cast.game, _walks(cast, walk, {}, ()), copy.copy(plain)
    engine = Engine(cast, terrain, walks)
    tables = _engine_tables(terrain, engine.reach())
    if handlers := terrain.reroute(_type_choices(rom, tables)):
        engine = Engine(cast, terrain, walks)
        if common := _common(cast, terrain, engine, walks, handlers):
            terrain.roots |= common
            engine = Engine(cast, terrain, walks)

    # A table that only one fighter reads holds that fighter's response to each opponent. Its rows
    # must not hand that code to the opponents, so look for its readers without them.
    blocks = engine.reach().blocks
    unread = [t.name for t in game.tables if not blocks.intersection(_readers(terrain, t))]
    partial = _walks(cast, walk, {}, unread) if 0 < len(unread) < len(game.tables) else walks
    pieces = _settle(cast, terrain, engine, partial, {}, handlers)
    trial = Ownership(cast, terrain, pieces, partial, {}, walk, list)
    hosts = {t.name: host for t in game.tables if (host := _host(trial, t)) is not None}
    if hosts or partial is not walks:
        pieces = _settle(cast, terrain, engine, _walks(cast, walk, hosts, ()), hosts, handlers)
    return _Settled(pieces, hosts, terrain.roots, tables)


def _engine_tables(terrain: Terrain, engine: Reach) -> list[JumpTable]:
    return [
        jumps
        for jumps in terrain.survey.jump_tables
        if jumps.table not in terrain.tables and terrain.block_at(jumps.site) in engine.blocks
    ]


def _switches(rom: Rom, tables: list[JumpTable]) -> list[Switch]:
    return numbers_of(rom).switches(tables) if tables else []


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
    cast: Cast, terrain: Terrain, engine: Engine, walks: dict[int, Walk], handlers: set[int]
) -> set[int]:
    """A handler that most of the cast choose is a service of the engine, as a hit state is."""
    blocks, voters = engine.reach().blocks, cast.owners(walks)
    votes = Counter(
        handler
        for id in voters
        for handler in handlers & terrain.reach(open_ends(walks[id]), blocks).blocks
    )
    return {handler for handler, n in votes.items() if n > 1 and 2 * n > len(voters)}


def _walks(
    cast: Cast,
    walk: _Walker,
    hosts: Mapping[str, int],
    skip: Sequence[str],
) -> dict[int, Walk]:
    rows = defaultdict(list)
    for name, table in cast.rows.items():
        for id, row in table.items():
            if name not in skip:
                rows[hosts.get(name, id)].append(row)
    return {id: walk(tuple(rows[id])) for id in cast.ids}


def _readers(terrain: Terrain, table: IdTable) -> list[int]:
    return readers(terrain, table.address, table.reader)


def _host(trial: Ownership, table: IdTable) -> int | None:
    pieces = [trial.at(reader) for reader in _readers(trial.terrain, table)]
    owners = {piece.owners if piece and not piece.engine else () for piece in pieces}
    return only[0] if len(owners) == 1 and len(only := owners.pop()) == 1 else None


def _settle(
    cast: Cast,
    terrain: Terrain,
    whole: Engine,
    walks: dict[int, Walk],
    hosts: dict[str, int],
    handlers: set[int],
) -> tuple[Piece, ...]:
    spans = stretches(terrain, anchors(cast, terrain, walks))
    adopted = {id: [b for s in own for b in blocks_in(terrain, s)] for id, own in spans.items()}
    engine = whole.reach(set().union(*adopted.values()))

    claims: dict[_Claim, list[Range]] = defaultdict(list)
    _claim(claims, terrain, ENGINE, engine, set())
    tables = [extent(cast.game, table) for table in cast.game.tables if table.name not in hosts]
    reaches = {id: terrain.reach(open_ends(walk), engine.blocks) for id, walk in walks.items()}
    followed = set().union(*(reach.blocks for reach in reaches.values()))
    for id, walk in walks.items():
        for view in ("data", "opcode"):
            records = (r.range for r in walk.records if r.format and r.view == view)
            claims[_Claim(id, False, view, "record")] += without(records, tables)
        ends = open_ends(walk)
        targets = {target for target, _ in ends}
        reached = reaches[id]
        if chosen := handlers & reached.blocks - targets:
            _claim(claims, terrain, id, reached, targets, "number")
        plain = terrain.reach(ends, engine.blocks | chosen) if chosen else reached
        _claim(claims, terrain, id, plain, targets)
        # Lying among one fighter's code counts for nothing where another is known to get there.
        near = ((block, None) for block in adopted.get(id, ()) if block not in followed)
        more = terrain.reach(near, engine.blocks | reached.blocks)
        _claim(claims, terrain, id, more, set(), "stretch")
        claims[_Claim(id, False, "data", "stretch")] += spans.get(id, ())
    for table in cast.game.tables:
        claim = _Claim(hosts.get(table.name, ENGINE), False, table.view, "record")
        claims[claim].append(extent(cast.game, table))
    return tuple(_sweep(cast, claims))


def _claim(
    claims: dict[_Claim, list[Range]],
    terrain: Terrain,
    who: int,
    reach: Reach,
    from_rows: set[int],
    code_rule: Rule = "flow",
) -> None:
    claims[_Claim(who, True, "opcode", code_rule)] += terrain.spans(reach.blocks)
    for start, view in reach.data:
        span = terrain.boundaries.with_terminator(terrain.boundaries.likely_span(start))
        size = terrain.bytes_read(start)
        claims[_Claim(who, False, view, "row" if start in from_rows else "pointed_at")].append(span)
        if code_rule != "stretch" and size and terrain.program.holds(start, size):
            claims[_Claim(who, False, view, "read")].append(Range(start, start + size))


def _sweep(cast: Cast, claims: Mapping[_Claim, list[Range]]) -> Iterator[Piece]:
    changes: dict[int, set[_Claim]] = defaultdict(set)
    for claim, spans in claims.items():
        for span in merged(spans):
            changes[span.start].add(claim)
            changes[span.end].add(claim)
    judge = functools.cache(functools.partial(_judge, cast))
    active: frozenset[_Claim] = frozenset()
    start, held = 0, None
    for address in sorted(changes):
        active ^= changes[address]
        verdict = judge(active) if active else None
        if verdict != held:
            if held:
                yield attrs.evolve(held, range=Range(start, address))
            start, held = address, verdict


def _judge(cast: Cast, active: frozenset[_Claim]) -> Piece:
    """What a set of claims on one byte comes to. The caller fills in the range."""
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
    return Piece(Range(0, 0), kind, best.view, evidence, best.rule, owners, borrowers, engine)
