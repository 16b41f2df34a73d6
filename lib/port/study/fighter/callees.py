"""The call graph below the engine's routines that a fighter runs, walked in both games at once."""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from port.analysis.cfg import jump_targets
from port.analysis.match.model import LIKELY
from port.analysis.match.run import EngineMatch
from port.analysis.match.sides import Side
from port.analysis.results.survey import JumpTable
from port.core.masks import Ints
from port.fighters.selections import Selections


class Callee(NamedTuple):
    """A routine of the donor, by its number in the match, and what the host runs in its place."""

    routine: int
    host: int  # -1 if that is not known
    # The match takes all cases of a jump table for one routine. They are compared run by run.
    run: tuple[int, int] | None = None  # the first instruction in each game; the host's may be -1

    @property
    def key(self) -> tuple[int, int]:
        return self.routine, self.run[0] if self.run else -1


class Callees:
    def __init__(self, match: EngineMatch, own: Selections, named: Iterable[int]) -> None:
        """`named` are the addresses outside the fighter that it holds."""
        self._match, self._own, self._named = match, own, set(named)
        program, code = match.donor.program, match.donor.survey.code
        entries = (at for at in self._named if program.holds(at) and code[at - program.base])
        self._donor, self._host = match.pairs.donor, match.pairs.host
        self._shapes = self._donor.tokens.shape, self._host.tokens.shape
        self._graph = own.numbers.graph
        self._jumps = {jumps.site: jumps for jumps in own.tables}
        self._host_jumps = {jumps.site: jumps for jumps in match.host.survey.jump_tables}
        cases = (to for jumps in own.by_data for to in jump_targets(match.donor.survey, jumps))
        rows = (row for row in map(self._donor.tokens.at, cases) if row >= 0)
        self._by_runs = {
            routine
            for row in rows
            if self._donor.bounds[routine := self._donor.routine.item(row)] != row
        }
        roots = {at: self._entered(at, match.twin(at).host) for at in sorted(entries)}
        # The fighter also runs the handler of each type that it stores.
        self.handlers = dict(self._selected())
        # A routine is told of once: under its own name if it has one, or else its first caller's.
        sure = (root for at, root in roots.items() if match.twin(at).confidence == "sure")
        self._seen = seen = {root.key for root in sure}
        self.below: dict[int, list[Callee]] = {}
        for at, root in sorted(roots.items(), key=lambda item: item[1].key not in seen):
            self.below[at] = self._walk(root, seen)
        self.handlers = {at: root for at, root in self.handlers.items() if at not in roots}
        new = {root.key: at for at, root in reversed(self.handlers.items()) if root.key not in seen}
        seen.update(new)
        for at, root in self.handlers.items():
            self.below[at] = self._walk(root, seen) if new.get(root.key) == at else []
        self._reached = np.zeros(len(self._donor.routine), np.bool_)
        for callee in (callee for found in self.below.values() for callee in found):
            self._reached[self.spans(callee)[0].start : self._stop(callee)] = True

    def holds(self, at: int) -> bool:
        """Is this instruction in a routine that the fighter runs?"""
        index = self._donor.tokens.at(at)
        return index >= 0 and bool(self._reached[index])

    def addresses(self) -> Iterator[int]:
        """Of the instructions that it runs."""
        yield from self._donor.tokens.starts[self._reached].tolist()

    def of(self, here: int, there: int | None) -> Callee:
        index = int(self._donor.tokens.starts.searchsorted(here, "right")) - 1
        routine, other = self._donor.routine.item(index), self._host.tokens.at(there or -1)
        if self._match.routines.grade[routine] >= LIKELY:
            other = self._match.routines.host.item(routine)
        return Callee(routine, self._host.routine.item(other) if other >= 0 else -1)

    def _entered(self, here: int, there: int | None) -> Callee:
        """As `of`, but of a routine with cases only the run that starts here."""
        whole = self.of(here, there)
        if whole.routine not in self._by_runs or not self.is_matched(whole):
            return whole
        there = there or self._match.twin(here).settled
        run = self._donor.tokens.at(here), self._host.tokens.at(there or -1)
        return whole._replace(run=run) if run[0] >= 0 else whole

    def spans(self, callee: Callee) -> tuple[slice, slice]:
        """Its instructions in each game."""
        if callee.run is None:
            return self._donor.span(callee.routine), self._host.span(callee.host)
        ours, theirs = callee.run
        span = _run(self._donor, ours, self._donor.bounds[callee.routine + 1])
        # Where it runs into the next routine, the host need not have an entry.
        falls = not self._donor.tokens.ends[span.stop - 1]
        limit = theirs + span.stop - ours if falls else len(self._host.tokens)
        return span, _run(self._host, theirs, limit) if theirs >= 0 else slice(0, 0)

    def _stop(self, callee: Callee) -> int:
        """Where it ends. The match may append a loop that nothing leads to, such as a task."""
        span, tokens = self.spans(callee)[0], self._donor.tokens
        starts = tokens.starts[span].tolist()

        def is_entered(at: int, first: int) -> bool:
            inner, calls = self._graph.predecessors(at)
            outer = (way for way in inner if not first <= way <= starts[-1])
            return bool(calls) or at in self._named or any(outer)

        for n in (np.flatnonzero(tokens.ends[span][:-1]) + 1).tolist():
            loops = any(self._graph.predecessors(starts[n])[0])
            if loops and not any(is_entered(at, starts[n]) for at in starts[n:]):
                return int(span.start + n)
        return int(span.stop)

    def entry(self, callee: Callee) -> int:
        return self._donor.tokens.starts.item(self.spans(callee)[0].start)

    def _walk(
        self, root: Callee, seen: set[tuple[int, int]], only: int | None = None
    ) -> list[Callee]:
        queue = [root]
        seen.add(root.key)
        for callee in queue:
            for here, there in self._onward(callee):
                stays = self._own.is_own(here) or not self._own.is_anothers(here)
                found = self._entered(here, there)
                if stays and found.key not in seen and only in (None, found.routine):
                    seen.add(found.key)
                    queue.append(found)
        return queue

    def around(self, at: int) -> Iterator[Callee]:
        """What the fighter may run of this instruction's routine, if `below` does not have it."""
        if (whole := self.of(at, None)).key in self._seen:
            return
        entry = self.entry(whole)
        self._by_runs.add(whole.routine)
        root = self._entered(entry, self._match.twin(entry).settled)
        if self.is_matched(root) and root.key not in self._seen:
            yield from self._walk(root, self._seen, root.routine)

    def instructions(self, callee: Callee) -> Iterator[tuple[int, int]]:
        """Each by its index in the match, with the host's or -1."""
        span, other = self.spans(callee)
        twins = self._match.placed[span].tolist()
        if callee.run and self.first_edit(callee, self._shapes) is None:
            twins = list(range(other.start, other.stop))
        elif not self.is_matched(callee):
            start, same = self._host.bounds[callee.host], self.is_same_code(callee)
            twins = [start + n if same else -1 for n in range(len(twins))]
        return zip(range(span.start, span.stop), twins, strict=True)

    def first_edit(self, callee: Callee, tokens: tuple[Ints, Ints]) -> int | None:
        """How far into two runs the first tokens differ."""
        ours, theirs = (each[span] for each, span in zip(tokens, self.spans(callee), strict=True))
        common = min(len(ours), len(theirs))
        unequal = np.flatnonzero(ours[:common] != theirs[:common]).tolist()
        return min(unequal, default=None if len(ours) == len(theirs) else common - 1)

    def is_matched(self, callee: Callee) -> bool:
        return bool(self._match.routines.grade[callee.routine] >= LIKELY)

    def is_same_code(self, callee: Callee) -> bool:
        ours, theirs = self._donor.exact[callee.routine], self._host.exact[callee.host]
        return callee.host >= 0 and bool(ours == theirs)

    def _onward(self, callee: Callee) -> Iterator[tuple[int, int | None]]:
        ours, theirs = self._donor.tokens, self._host.tokens
        if not (self.is_matched(callee) or self.is_same_code(callee)):
            return
        count = self._stop(callee) - self.spans(callee)[0].start
        for i, j in itertools.islice(self.instructions(callee), count):
            at = ours.starts.item(i)
            if jumps := self._jumps.get(at):
                twin = self._host_jumps.get(theirs.starts.item(j)) if j >= 0 else None
                yield from self._cases(jumps, twin, self._taken(jumps))
            elif (to := ours.goes.item(i)) >= 0:
                there = theirs.goes.item(j) if j >= 0 else -1
                yield ours.starts.item(to), theirs.starts.item(there) if there >= 0 else None
        if (after := self._graph.after(at)) is not None:
            yield after, theirs.starts.item(j + 1) if 0 <= j < len(theirs) - 1 else None

    def _taken(self, jumps: JumpTable) -> Iterable[int]:
        """The entries that the fighter may select."""
        feed, switch = self._own.feed(jumps), self._own.switches.get(jumps)
        known = {pick.entry for pick in feed.picks} | {c.entry for c in self._own.choices(jumps)}
        is_state = switch is not None and not switch.is_by_type
        return sorted(known) if known and not (feed.lost or is_state) else range(jumps.entries)

    def _cases(
        self, jumps: JumpTable, twin: JumpTable | None, entries: Iterable[int]
    ) -> Iterator[tuple[int, int | None]]:
        """A handler that is not matched is held against the host's of the same number."""
        ours = list(jump_targets(self._match.donor.survey, jumps))
        theirs = dict(enumerate(jump_targets(self._match.host.survey, twin))) if twin else {}
        for entry in (entry for entry in entries if entry < len(ours)):
            if ours[entry] in self._graph.starts and not self._own.is_own(ours[entry]):
                there = self._match.twin(ours[entry]).settled
                yield ours[entry], there if there in theirs.values() else theirs.get(entry)

    def _selected(self) -> Iterator[tuple[int, Callee]]:
        for jumps, feed in self._own.by_data.items():
            switch = self._own.switches.get(jumps)
            entries = {pick.entry for pick in feed.picks if pick.datum or switch}
            if switch and switch.is_by_type:
                entries |= {choice.entry for choice in self._own.choices(jumps) if choice.sure}
            twin = self._host_jumps.get(self._match.twin(jumps.site).settled or -1)
            for here, there in self._cases(jumps, twin, sorted(entries)):
                # `type_needed` asks for a type with no twin, and for an opcode with no entry.
                if self._match.twin(here).settled is not None or (there and not switch):
                    yield here, self._entered(here, there)


def _run(side: Side, first: int, limit: int) -> slice:
    """From this instruction up to a jump or return, or else to `limit`."""
    ends = side.tokens.ends[first:limit]
    return slice(first, first + (int(ends.argmax()) + 1 if ends.any() else len(ends)))
