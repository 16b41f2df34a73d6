"""Check a declared format against the inferred one, by walking the same data with both."""

import functools
from collections.abc import Iterable, Iterator, Set

import attrs

from port.analysis.cfg import graph_of
from port.analysis.layouts.formats.field_places import Readers, field_places, items_in
from port.analysis.layouts.formats.inference import Inferred
from port.analysis.record_walk import RecordSpan, Root, Walk, walk
from port.analysis.results.survey import Survey
from port.core.address import hex_address
from port.core.result import Finding
from port.games.records import FIELD_SIZES, Game
from port.m68k.text import text
from port.rom.image import Program

_MEND = "Correct the declaration: a port uses it, and not the inferred format."
_MARK = "If these tiles should come along with a fighter, declare their record's `sprite`."


def disagreements(
    survey: Survey,
    game: Game,
    inferred: Inferred,
    roots: Iterable[Root],
    derived: str,
    asked: Set[int] = frozenset(),
) -> Iterator[Finding]:
    """The first from each root, since one wrong field misplaces all that follows.

    `derived` is the inferred format of the roots. `game` holds both. Pointers at `asked` are
    known to be left out.
    """
    ours = list(dict.fromkeys(Root(root.address, root.format) for root in roots))
    theirs = [Root(root.address, derived) for root in ours]
    game = _where_both_know(survey.program, game, inferred, ours, theirs, asked)
    for own, other in zip(ours, theirs, strict=True):
        yield from _Comparison(survey, game, inferred, own, other).findings()


def _where_both_know(
    program: Program,
    game: Game,
    inferred: Inferred,
    ours: list[Root],
    theirs: list[Root],
    asked: Set[int],
) -> Game:
    """Without what lies behind a link that either side does not follow."""
    walks = walk(program, game, ours), walk(program, game, theirs)
    ends = {link.operand for each in walks for link in each.links if link.to is None}
    unshared = {link.operand for link in walks[0].links} - {k.operand for k in walks[1].links}
    if not (ends or unshared or asked):
        return game
    records, readers = dict(game.records), Readers(program, game, theirs, inferred.uses)
    for (name, key), places in field_places(program, game, [*ours, *theirs]).items():
        fields = list(records[name].fields)
        for n, field in enumerate(fields):
            if field.name != key or field.type not in ("pointer", "offset") or not places:
                continue
            is_unread = places <= unshared and not readers.of(places)  # no code says what it is
            if is_unread or (name in inferred.records and not asked.isdisjoint(places)):
                fields[n] = attrs.evolve(field, to=None, type="u16", count=0, signed=False)
            elif places <= ends or (field.to and name not in inferred.records and places & ends):
                fields[n] = attrs.evolve(field, to=None)
        records[name] = attrs.evolve(records[name], fields=tuple(fields))
    return attrs.evolve(game, records=records)


@attrs.define(slots=False)
class _Comparison:
    survey: Survey
    game: Game
    inferred: Inferred
    own: Root
    other: Root

    @functools.cached_property
    def _ours(self) -> Walk:
        return walk(self.survey.program, self.game, [self.own])

    @functools.cached_property
    def _theirs(self) -> Walk:
        return walk(self.survey.program, self.game, [self.other])

    @functools.cached_property
    def _readers(self) -> Readers:
        return Readers(self.survey.program, self.game, [self.other], self.inferred.uses)

    def findings(self) -> Iterator[Finding]:
        yield from self._links() or self._sprites() or self._palettes()

    def _links(self) -> list[Finding]:
        ours, theirs = ({k.operand: k for k in each.links} for each in (self._ours, self._theirs))
        agreed = {(k.operand, k.size, k.target) for k in self._ours.links}
        for at, link in theirs.items():
            kind = "a pointer" if link.origin is None else "an offset"
            says = f"{kind} to {hex_address(link.target)}"
            if at not in ours:
                return [self._finding(at, f"the code follows {says} that is not declared")]
            if (at, link.size, link.target) not in agreed:
                target = hex_address(ours[at].target)
                return [self._finding(at, f"it leads to {target}, but the code takes it as {says}")]
        extra = (at for at in ours if at not in theirs)
        return [self._finding(at, "the code follows no link there") for at in extra][:1]

    def _sprites(self) -> list[Finding]:
        ours, theirs = ({s.address: s for s in each.sprites} for each in (self._ours, self._theirs))
        drawn = {(s.address, s.tile, s.attributes, s.bank) for s in self._theirs.sprites}
        if theirs and not ours:
            how = "the code draws it as a tile, but no `sprite` says so, and its tiles do not move"
            return [
                attrs.evolve(self._finding(next(iter(theirs)), how), severity="warning", next=_MARK)
            ]
        for at in (at for at in theirs if at not in ours):
            return [self._finding(at, "the code draws a sprite that is not declared")]
        for at, own in ours.items():
            if (other := theirs.get(at)) is None:
                return [self._finding(at, "the code draws no sprite there", overruns=bool(theirs))]
            if (at, own.tile, own.attributes, own.bank) in drawn:
                continue
            if own.tile != other.tile:
                declared, found = (self.game.records[s.format].sprite for s in (own, other))
                assert declared and found
                how = f"its bias is {declared.bias:#x}, but the code adds {found.bias:#x}"
            elif own.attributes >> 8 != other.attributes >> 8:
                how = f"its attributes are {own.attributes:#06x}, not {other.attributes:#06x}"
            elif other.bank is not None and own.bank not in (None, other.bank):
                how = f"its bank is {own.bank}, but the code draws from bank {other.bank}"
            else:
                continue
            return [self._finding(at, how)]
        return []

    def _palettes(self) -> list[Finding]:
        read = {r.start: r for r in self._theirs.records if self._is_palettes(r)}
        for own in filter(self._is_palettes, self._ours.records):
            if (other := read.get(own.start)) and other.end > own.end:
                how = f"its size is {own.range.size:#x}, but the code reads {other.range.size:#x}"
                return [self._finding(own.start, how)]
        return []

    def _is_palettes(self, record: RecordSpan) -> bool:
        return self.game.records[record.format or ""].palettes

    def _finding(self, at: int, how: str, overruns: bool = False) -> Finding:
        use = self._readers.nearest(at)
        by = f" See {hex_address(use.at)}: {text(graph_of(self.survey).at(use.at))}." if use else ""
        message = f"At {hex_address(at)}, {how}.{by}"
        sites = (use.at,) if use else ()
        return Finding(
            "format_disagrees", "review", self._blame(at, overruns), message, _MEND, sites
        )

    def _blame(self, at: int, overruns: bool) -> str:
        """The field at the address or, if its record is misplaced, the one that leads there."""
        before = (record for record in self._ours.records if record.start <= at)
        holder = max(before, key=lambda r: (at < r.end, r.start), default=None)
        if holder is None or holder.format is None:
            return self.own.format
        name, record = holder.format, self.game.records[holder.format]
        is_placed = any(other.start == holder.start for other in self._theirs.records)
        starts = [start for start in items_in(holder, record) if start <= at]
        is_list = len(items_in(holder, record)) > 1 or record.sprite
        if not is_placed or (is_list and (overruns or at >= holder.end)):
            for parent in dict.fromkeys(each.format or "" for each in self._ours.records):
                for field in self.game.records[parent].fields:
                    if field.type == "inline" and field.to == name:
                        return f"{parent}.{field.name}"
        offset = at - starts[-1]
        for field in record.fields:
            into, size = offset - field.at, FIELD_SIZES.get(field.type, 0)
            if field.count != 0 and into >= 0 and (into < size or (size and field.count != 1)):
                return f"{name}.{field.name}"
        return f"{name}+{offset:#04x}" if record.fields else name
