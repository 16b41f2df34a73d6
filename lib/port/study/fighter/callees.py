"""The call graph below the engine's routines that a fighter runs, walked in both games at once."""

import functools
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from port.analysis.cfg import graph_of, jump_targets
from port.analysis.layouts.struct_offsets import ram_bases
from port.analysis.match.keys import majority, operand_pairs
from port.analysis.match.model import LIKELY, Difference
from port.analysis.match.run import EngineMatch
from port.analysis.match.sides import Side
from port.analysis.match.tokens import Role, find
from port.analysis.results.survey import JumpTable
from port.core.address import hex_address
from port.core.masks import Ints, Mask
from port.fighters.dataflow import layouts_of
from port.fighters.discovery.run import discover, known_game, knows_id_field
from port.fighters.selections import Selections
from port.m68k.effects import ADDS
from port.m68k.forms import Access, Flow, Mode
from port.m68k.text import text

_MOST_VOTES = 32
_PLACES = (Role.VARIABLE, Role.FIELD)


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
            self._reached[self._spans(callee)[0]] = True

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
        if whole.routine not in self._by_runs or not self._is_matched(whole):
            return whole
        there = there or self._match.twin(here).settled
        run = self._donor.tokens.at(here), self._host.tokens.at(there or -1)
        return whole._replace(run=run) if run[0] >= 0 else whole

    def _spans(self, callee: Callee) -> tuple[slice, slice]:
        """Its instructions in each game."""
        if callee.run is None:
            return self._donor.span(callee.routine), self._host.span(callee.host)
        ours, theirs = callee.run
        span = _run(self._donor, ours, self._donor.bounds[callee.routine + 1])
        # Where it runs into the next routine, the host need not have an entry.
        falls = not self._donor.tokens.ends[span.stop - 1]
        limit = theirs + span.stop - ours if falls else len(self._host.tokens)
        return span, _run(self._host, theirs, limit) if theirs >= 0 else slice(0, 0)

    def entry(self, callee: Callee) -> int:
        return self._donor.tokens.starts.item(self._spans(callee)[0].start)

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
        if self._is_matched(root) and root.key not in self._seen:
            yield from self._walk(root, self._seen, root.routine)

    def instructions(self, callee: Callee) -> Iterator[tuple[int, int]]:
        """Each by its index in the match, with the host's or -1."""
        span, other = self._spans(callee)
        twins = self._match.placed[span].tolist()
        if callee.run and self._first_edit(callee, self._shapes) is None:
            twins = list(range(other.start, other.stop))
        elif not self._is_matched(callee):
            start, same = self._host.bounds[callee.host], self._is_same_code(callee)
            twins = [start + n if same else -1 for n in range(len(twins))]
        return zip(range(span.start, span.stop), twins, strict=True)

    def _first_edit(self, callee: Callee, tokens: tuple[Ints, Ints]) -> int | None:
        """How far into two runs the first tokens differ."""
        ours, theirs = (each[span] for each, span in zip(tokens, self._spans(callee), strict=True))
        common = min(len(ours), len(theirs))
        unequal = np.flatnonzero(ours[:common] != theirs[:common]).tolist()
        return min(unequal, default=None if len(ours) == len(theirs) else common - 1)

    def _is_matched(self, callee: Callee) -> bool:
        return bool(self._match.routines.grade[callee.routine] >= LIKELY)

    def _is_same_code(self, callee: Callee) -> bool:
        ours, theirs = self._donor.exact[callee.routine], self._host.exact[callee.host]
        return callee.host >= 0 and bool(ours == theirs)

    def _onward(self, callee: Callee) -> Iterator[tuple[int, int | None]]:
        ours, theirs = self._donor.tokens, self._host.tokens
        if not (self._is_matched(callee) or self._is_same_code(callee)):
            return
        for i, j in self.instructions(callee):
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

    def differences(self, callee: Callee, *, is_named: bool = False) -> Iterator[str]:
        """In its own instructions. The data that they name is not compared here.

        Unless the fighter names the routine, what cannot matter to it is left out.
        """
        if self._is_matched(callee):
            for found in self._edits(callee):
                if found.kind == "table" or self._is_tile_bias(found):
                    continue
                if is_named or self._matters(callee, found):
                    yield told(found)
            yield from self._other_fields(callee)
        elif callee.host >= 0 and not (self._is_same_code(callee) and self._names_alike(callee)):
            here, there = hex_address(self.entry(callee)), self._host.entry(callee.host)
            yield f"the code at {here} where the host's has other code, at {hex_address(there)}"

    def _edits(self, callee: Callee) -> Iterator[Difference]:
        """Of a run, those in it. Where the match has paired it with other code, it is compared."""
        every = self._match.differences_in(entry := self.entry(callee))
        if callee.run is None:
            yield from every
            return
        (span, other), ours, theirs = self._spans(callee), self._donor.tokens, self._host.tokens
        last = ours.starts[span.stop - 1]
        yield from (each for each in every if entry <= each.donor <= last and each.kind != "code")
        in_step = np.array_equal(self._match.placed[span], np.r_[other])
        n = self._first_edit(callee, self._shapes if in_step else (ours.exact, theirs.exact))
        # With no twin, it is a case that `type_needed` asks for, or the way to it has differed.
        if n is not None and callee.run[1] >= 0:
            here, there = ours.starts.item(span.start + n), theirs.starts.item(other.start + n)
            shown = text(ours.graph.at(here)), text(theirs.graph.at(there))
            yield Difference(entry, "code", here, there, *shown, "likely")

    def _is_tile_bias(self, found: Difference) -> bool:
        """Does each game add a bias that it declares? The graphics step allows for those."""
        for side, at in ((self._donor, found.donor), (self._host, found.host)):
            it, game = side.tokens.graph.at(at), known_game(side.rom)
            records = game.records.values() if game else ()
            biases = {record.sprite.bias for record in records if record.sprite}
            if it.name not in ADDS or it.operands[0].value not in biases:
                return False
        return found.kind == "constant"

    def _other_fields(self, callee: Callee) -> Iterator[str]:
        """Where the host's takes another field of a player than its other code does."""
        span, (rows, registers, ours, theirs, is_odd) = (
            self._spans(callee)[0],
            self._fields,
        )
        starts, layouts = self._donor.tokens.starts, layouts_of(self._match.donor)

        def of_player(n: int) -> bool:
            bases = ram_bases(layouts, starts.item(rows[n]), registers.item(n))
            return not bases.isdisjoint(layouts.structs)

        for n in np.flatnonzero(is_odd & (rows >= span.start) & (rows < span.stop)).tolist():
            alike = np.flatnonzero(ours == ours[n])[:_MOST_VOTES].tolist() if of_player(n) else ()
            votes = Counter(theirs.item(each) for each in alike if of_player(each))
            if (usual := votes.most_common(1)) and usual[0][1] > max(votes[theirs[n]], 1):
                place = hex_address(starts.item(rows[n]))
                yield f"the field {ours[n]:#x} at {place} where the host's has {theirs[n]:#x}, " + (
                    f"though its twin is {usual[0][0]:#x}"
                )

    @functools.cached_property
    def _fields(self) -> tuple[Ints, Ints, Ints, Ints, Mask]:
        """Matched operands: instruction, register, both offsets, and whether most say otherwise."""
        slot, rows, ours, theirs = operand_pairs(self._match.pairs, self._match.placed, Role.FIELD)
        values, usual = majority(ours, theirs)
        registers = self._donor.tokens.register[slot, rows].astype(np.int64)
        return rows, registers, ours, theirs, usual[find(values, ours)] != theirs

    def _matters(self, callee: Callee, found: Difference) -> bool:
        if found.kind != "code":
            return found.kind != "constant" or found.donor not in self._by_id
        span, other = self._spans(callee)
        twins = self._match.pairs.twin[span]
        extra = np.r_[span][twins < 0], np.setdiff1d(np.r_[other], twins)
        sides = zip((self._donor, self._host), extra, self._shared_places, strict=True)
        return not any(map(len, extra)) or not all(
            _keeps_books(side, index, shared) for side, each, shared in sides for index in each
        )

    @functools.cached_property
    def _by_id(self) -> set[int]:
        """Instructions that hold an id or a set of ids. The table step deals with those."""
        donor, origins = self._match.donor, self._own.numbers.origins
        found = {use.address for use in discover(donor).uses} if knows_id_field(donor) else set()
        held = (
            (at, o.register)
            for at in found
            for o in self._graph.at(at).operands
            if o.mode is Mode.DN
        )
        return found | {origin.at for each in held for origin in origins.of(*each)}

    @functools.cached_property
    def _shared_places(self) -> tuple[set[int], set[int]]:
        """In each game, the variables and fields that matched code names, or the fighter."""
        placed, starts = self._match.placed, self._donor.tokens.starts
        rows = np.flatnonzero((placed >= 0) | self._own.are_own(starts)), placed[placed >= 0]
        ours, theirs = (
            set(np.unique(tokens.value[:, each][np.isin(tokens.role[:, each], _PLACES)]).tolist())
            for tokens, each in zip((self._donor.tokens, self._host.tokens), rows, strict=True)
        )
        return ours | self._named, theirs

    def _names_alike(self, callee: Callee) -> bool:
        """Do two routines of the same instructions name the same variables and fields?"""
        ours, theirs = self._donor.tokens, self._host.tokens
        span, other = self._donor.span(callee.routine), self._host.span(callee.host)
        for slot, n in np.argwhere(np.isin(ours.role[:, span], _PLACES)):
            value = ours.value.item(slot, span.start + n)
            is_field = ours.role[slot, span.start + n] == Role.FIELD
            twin = self._match.field(value) if is_field else self._match.twin(value)
            if twin.confidence == "sure" and twin.host != theirs.value[slot, other.start + n]:
                return False
        return True


def told(found: Difference) -> str:
    place = hex_address(found.donor)
    return f"`{found.in_donor}` at {place} where the host's has `{found.in_host}`"


def _run(side: Side, first: int, limit: int) -> slice:
    """From this instruction up to a jump or return, or else to `limit`."""
    ends = side.tokens.ends[first:limit]
    return slice(first, first + (int(ends.argmax()) + 1 if ends.any() else len(ends)))


def _keeps_books(side: Side, index: int, shared: set[int]) -> bool:
    """Does the instruction only change a variable or field that the other game lacks?"""
    graph, at = graph_of(side.rom.survey), side.tokens.starts.item(index)
    slot = len(graph.at(at).operands) - 1
    if slot < 0 or graph.flow(at) != Flow.NEXT or graph.registers(at)[1]:
        return False
    variable = side.tokens.value.item(slot, index)
    is_written = graph.at(at).operands[slot].access in (Access.WRITE, Access.MODIFY)
    role = side.tokens.role[slot, index]
    in_ram = role == Role.FIELD or (role == Role.VARIABLE and variable in graph.program.ram)
    return bool(is_written and in_ram and variable not in shared)
