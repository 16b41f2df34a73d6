"""Diff one hack against the base: its changed bytes, moved tables and new references."""

import functools
from collections.abc import Mapping

import attrs
import numpy as np

from port.analysis.padding import Shortest, fill_runs
from port.analysis.results.xrefs import Form, Xrefs
from port.analysis.rom import Rom
from port.core.masks import Mask
from port.core.ranges import Range
from port.games.hints import Hints
from port.games.records import Game, IdTable
from port.hacks.base import Baseline, direct_references
from port.hacks.common_arrays import close_gaps
from port.hacks.copies import Redirect, find_copy, redirects
from port.hacks.model import Conflict, Kind
from port.hacks.units import EditUnits

_HOLE = 16  # bytes inside new material that may equal the fill that they replaced
_INNER_FILL = 0x1000  # bytes of another fill between two pieces of new material
_PADDING = 0x1000  # bytes of written fill that only pad an image


@attrs.frozen(eq=False)
class HackDiff:
    """`given` is the hack as it was loaded, and `letter` its name in the results."""

    letter: str
    baseline: Baseline
    given: Rom

    def conflict(
        self, other: "HackDiff", kind: Kind, place: Range, detail: str, certain: bool = True
    ) -> Conflict:
        hacks = (self.letter, other.letter)
        return Conflict(kind, hacks, "program", place.start, place.end, detail, certain)

    @functools.cached_property
    def changed(self) -> Mask:
        """The bytes that differ from the base. Added or dropped padding is no edit."""
        baseline, frame = self.baseline, self.baseline.frame
        base, hack = baseline.rom.program, self.given.program
        differs = frame.differences(base, hack, baseline.decrypted, baseline.code)
        tail = frame.mask([Range(*sorted((base.range.end, hack.range.end)))])
        if hack.range.end <= base.range.end:
            differs |= tail & ~baseline.blank
        else:
            differs |= tail
        if (differs & baseline.blank).any():  # nor is padding that only got another fill
            fill = frame.mask(Range(run.start, run.end) for run in fill_runs(hack, Shortest.RUN))
            differs &= ~(fill & baseline.blank & ~self._between(differs & ~fill))
        return differs

    def _between(self, material: Mask) -> Mask:
        """Fill that was written inside new material, such as a table of zeros, belongs to it."""
        return close_gaps(material, _INNER_FILL, self.baseline.blank)

    @functools.cached_property
    def redirects(self) -> tuple[Redirect, ...]:
        return tuple(dict.fromkeys(redirects(self.baseline, self.given.program, self.changed)))

    @functools.cached_property
    def tables(self) -> Mapping[str, IdTable]:
        """The base's id tables, each where this hack has it."""
        game = self.baseline.rom.game
        return {t.name: self._placed(t) for t in game.tables} if game else {}

    def _placed(self, table: IdTable) -> IdTable:
        baseline, own = self.baseline, self.given.game
        for declared in own.tables if own else ():
            if declared.name == table.name and declared.address != table.address:
                return declared
        new = next((r.new for r in self.redirects if r.old == table.address), None)
        readers = baseline.references_to(table.address).source
        if new is None and len(readers):
            touched = [baseline.frame.within(self.changed, at, at + 4).any() for at in readers]
            if all(touched):  # hooked or moved, so only its content shows where it went
                new = find_copy(baseline, self.given.program, self.changed, table.address)
        return table if new is None else attrs.evolve(table, address=new, reader=None)

    @functools.cached_property
    def rom(self) -> Rom:
        """The hack with the base's facts, so that the two surveys differ only where they do."""
        base = self.baseline.rom
        if self.given.program == base.program:
            return attrs.evolve(base, image=self.given.image)
        game: Game | None = self.given.game
        if base.game:
            game = attrs.evolve(base.game, tables=tuple(self.tables.values()))
        hints = self._hints(base.hints)
        if (game, hints) == (self.given.game, self.given.hints):
            return self.given  # with the survey that it may already have
        return attrs.evolve(self.given, game=game, hints=hints)

    def _hints(self, inherited: Hints) -> Hints:
        frame, own = self.baseline.frame, self.given.hints

        def intact(start: int, end: int) -> bool:
            holds = self.given.program.holds(start)
            return holds and not frame.within(self.changed, start, end).any()

        entries = [at for at in inherited.entries if intact(at, at + 2)]
        return attrs.evolve(
            own,
            entries=(*own.entries, *entries),
            data=(*own.data, *(r for r in inherited.data if intact(r.start, r.end))),
            pointers=(*own.pointers, *inherited.pointers),
            not_pointers=(*own.not_pointers, *inherited.not_pointers),
        )

    @functools.cached_property
    def units(self) -> EditUnits:
        """The base's and the hack's own, where the hack changes them."""
        frame, changed = self.baseline.frame, self.changed
        units = self.baseline.units.touched(frame, changed)
        return units + EditUnits.of(self.rom).touched(frame, changed) if changed.any() else units

    @functools.cached_property
    def claimed(self) -> Mask:
        """Its changes, widened to whole units and whole blocks of new material."""
        baseline = self.baseline
        changed = self.units.around(baseline.frame, self.changed)
        return close_gaps(changed | self.written_fill, _HOLE, baseline.blank)

    @functools.cached_property
    def written_fill(self) -> Mask:
        """Bytes beside its changes that its patch writes, though they equal the padding."""
        frame = self.baseline.frame
        if not (written := self.given.image.written):
            return frame.empty()
        return frame.mask(
            run
            for run in frame.ranges(frame.mask(written) & self.baseline.blank & ~self.changed)
            if run.size < _PADDING and frame.within(self.changed, run.start - 1, run.end + 1).any()
        )

    @functools.cached_property
    def runs(self) -> tuple[Range, ...]:
        return self.baseline.frame.ranges(self.claimed)

    @functools.cached_property
    def references(self) -> Xrefs:
        """The references whose operands lie in its changes."""
        if not self.changed.any():
            return Xrefs.of(())
        refs = direct_references(self.rom.survey)
        return refs.where(self.baseline.frame.each(self.claimed, holders(refs)))

    @functools.cached_property
    def new_references(self) -> Xrefs:
        """Those of `references` that the base does not have in the same place."""
        refs, old = self.references, self.baseline.survey.references
        old = old.where(self.baseline.frame.each(self.claimed, holders(old)))
        now, before = (holders(r) << 24 | r.target for r in (refs, old))
        return refs.where(~np.isin(now, before))


def holders(refs: Xrefs) -> np.typing.NDArray[np.int64]:
    """The byte whose change would change each reference."""
    return np.where(refs.form == Form.IMPLIED, refs.source, refs.operand)
