"""The bytes that make up one fighter."""

from collections.abc import Iterator

import attrs

from port.analysis.record_walk import WalkStop
from port.analysis.record_walk.tables import check_id
from port.analysis.rom import Rom
from port.core.address import Address, FighterId
from port.core.errors import ArgumentError
from port.core.ranges import Range, merged, total
from port.core.result import Gap
from port.core.words import counted
from port.fighters.ownership.claims import Ownership, Piece, find_ownership
from port.games.doubts import NAME_THE_BASE, published_gaps
from port.games.records import Game

DECLARE = (
    f"{NAME_THE_BASE} Otherwise declare a table in a plugin, in the workspace or on the command "
    "line: its name, address, kind of row and view."
)


@attrs.frozen
class Material:
    """What a fighter's rows reach, leaving out the engine."""

    id: FighterId
    private: tuple[Piece, ...]
    shared: tuple[Piece, ...]  # with other fighters, or borrowed from them: see their `owners`
    alias_of: FighterId | None  # the fighter that most of this id's pointers are copied from
    stops: tuple[WalkStop, ...]  # where its records could not be followed
    unresolved: tuple[Address, ...]  # jumps and calls in its code whose targets are not known
    gaps: tuple[Gap, ...]  # why there may be more, for the coverage of an answer that uses this
    ownership: Ownership | None = attrs.field(default=None, eq=False, repr=False)

    @property
    def ranges(self) -> tuple[Range, ...]:
        """The private pieces, joined where they touch."""
        return merged(piece.range for piece in self.private)

    @property
    def size(self) -> int:
        return total(self.ranges)


def material(rom: Rom, id: int) -> Material:
    game = rom.game or Game("unknown", "")
    check_id(game, id)
    if not game.tables:
        gap = Gap("the fighter's code and data", f"No id table is declared. {DECLARE}")
        return Material(id, (), (), None, (), (), (gap,))
    ownership = find_ownership(rom, game, also=[id])
    if id not in ownership.cast.ids:
        known = ", ".join(map(ownership.cast.name, sorted(game.fighters))) or "none is named"
        raise ArgumentError(f"no table has a row for id {id:#04x}", f"The fighters: {known}.")
    reached = [p for p in ownership.pieces if not p.engine and id in p.owners + p.borrowers]
    private = tuple(piece for piece in reached if piece.owners == (id,))
    owned = set(private)
    found = Material(
        id,
        private,
        tuple(piece for piece in reached if piece.owners != (id,)),
        ownership.cast.elders.get(id),
        ownership.walk_of(id).stops,
        tuple(at for at in rom.survey.unresolved if ownership.at(at) in owned),
        (),
        ownership,
    )
    return attrs.evolve(found, gaps=tuple(_gaps(ownership, found)))


def _gaps(ownership: Ownership, found: Material) -> Iterator[Gap]:
    tables = ownership.cast.game.tables
    if not any(piece.kind == "code" for piece in found.private + found.shared):
        declared = any(table.kind.startswith("code") for table in tables)
        why = "Its rows lead to none outside the engine." if declared else "No table leads to code."
        yield Gap("the fighter's code", why, needed=not declared)
    yield from published_gaps(ownership.cast.game)
    if found.stops:
        first = found.stops[0]
        times = counted(len(found.stops), "time")
        why = f"The walk stopped {times}, first at {first.at:#08x} ({first.reason})."
        yield Gap("some of the fighter's records", why)
    if found.unresolved:
        why = f"The first of {len(found.unresolved)} is at {found.unresolved[0]:#08x}."
        yield Gap("code behind unresolved jumps", f"{why} Give their targets as entries.")
    if inferred := total(piece.range for piece in found.private if piece.evidence == "inferred"):
        why = "They are data with no format, or code that no row or call leads to."
        yield Gap(f"the bounds of {counted(inferred, 'inferred byte')}", why, needed=False)
    if not ownership.cast.program.has_vectors:
        why = "The program has no vectors, so all that the rows reach counts as fighters'."
        yield Gap("which code is the engine's", why, needed=False)
