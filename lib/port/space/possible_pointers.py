"""Values that could be pointers into a run of padding, and could be numbers.

Megabytes of data hold thousands of them by chance, so only those with a further sign count.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from port.analysis.padding import FillRun, Shortest
from port.analysis.results.survey import Survey
from port.analysis.results.xrefs import Kind, Seen
from port.core.masks import Ints, Mask
from port.m68k.forms import Flow, Mode
from port.m68k.table import table
from port.space.object_starts import Access, Base, guessed, stored_guesses
from port.space.rules import LONG_REACH, REACH, ROOM, SHORT_REACH, Mark, Rule
from port.space.uses import tail

Longs = NDArray[np.uint32]  # the one at every even address

_AT_START = 4  # the run may have swallowed the last long of what comes before it
_STRIDES = (4, 6, 8, 12, 16)
_NEIGHBOURHOOD = 0x10000
_SMALL = 0x100
_MOST_ROWS = 256
_RECORD = 0x20  # bytes from where something is pointed at, in which its own pointers are sought
_MOST_LINKS = 2
_MOST_AHEAD = 12  # instructions from taking an address to using it


class Strays:
    def __init__(self, survey: Survey, explained: Mask, numbers: Sequence[int]) -> None:
        """`numbers` are the addresses of longs that the user says are no pointers."""
        program, refs = survey.program, survey.references
        self.whole = program.range
        self.ignored = 0
        sure = refs.where(~guessed(survey, refs))
        self._named = np.union1d(sure.target, survey.functions)
        self._likely = refs.source[stored_guesses(refs)]
        self._constants = _constants(survey, np.union1d(refs.operand, numbers).astype(np.int64))

        settled = explained.copy()
        taken = np.concatenate([sure.operand, np.array(numbers, np.int64)]) - program.base
        settled[taken[(taken >= 0) & (taken < len(settled))]] = True
        views = {Seen.DATA: program.data}
        if program.limit is not None:  # code that the survey missed, and its tables
            views[Seen.OPCODE] = program.opcodes[: max(program.limit - program.base, 0)]
        self._views = []
        for seen, view in views.items():
            words = np.frombuffer(view, ">u2", len(view) // 2).astype(np.uint32)
            longs = np.asarray(words[:-1] << 16 | words[1:], np.uint32)
            places = np.flatnonzero((longs >= max(program.base, 1)) & (longs < self.whole.end))
            places = places[~settled[2 * places]]
            read = np.isin(places, list(self._read_as_longs(survey, longs, seen)))
            if seen is Seen.DATA:
                linked = places[self._linked(longs, places, survey) & ~read]
                self._links = program.base + 2 * linked, longs[linked].astype(np.int64)
            self._views.append((longs, places, longs[places].astype(np.int64), read))

    def marks(self, run: FillRun, padding: Rule, open_from: int) -> Iterator[Mark]:
        """`open_from` is where an object that ends in the run can start."""
        yield from self._weighed(run, padding, open_from, *self._constants)
        yield from self._weighed(run, padding, open_from, *self._links)
        for longs, places, targets, read in self._views:
            sources = self.whole.start + 2 * places[read]
            yield from self._weighed(run, padding, open_from, sources, targets[read])
            inside = (targets >= run.start) & (targets < run.end) & ~read
            places, targets = places[inside], targets[inside]
            weighty = (targets <= run.start + _AT_START) | self._in_a_row(longs, places, run)
            weighty |= run.size < Shortest.GAP  # few hit so small a run, and little is lost
            self.ignored += int(np.count_nonzero(~weighty))
            sources = self.whole.start + 2 * places[weighty]
            for target, source in _distinct(targets[weighty], sources):
                yield _possible(run, padding, target, source)

    def _weighed(
        self, run: FillRun, padding: Rule, open_from: int, sources: Ints, targets: Ints
    ) -> Iterator[Mark]:
        """For values that code handles: its constants, and the longs that it reads or is led to."""
        near = (targets >= max(open_from, run.start - REACH)) & (targets < run.end)
        sources, targets = sources[near], targets[near]
        likely = set(sources[np.isin(sources, self._likely)].tolist())
        for target, source in _distinct(targets, sources):
            # Speeds and scales are longs too, and round ones.
            numeric = source not in likely and (target % 0x100 == 0 or _two_numbers(target))
            if target < run.start:
                if not numeric:
                    yield tail(run, Base(target, Access.POINTED, REACH, False, source), padding)
            elif numeric and target > run.start + _AT_START:
                yield Mark(Rule.POSSIBLE_POINTER, target, target + SHORT_REACH, source)
            else:
                yield _possible(run, padding, target, source)

    def _read_as_longs(self, survey: Survey, longs: Longs, seen: Seen) -> Iterator[int]:
        """The index of each long that code reads. A table goes on while it could hold pointers."""
        refs, base = survey.references, self.whole.start
        # Outside the encrypted range, pc-relative reads see the stored bytes too.
        read = (
            (refs.kind == Kind.READ)
            & (refs.size == 4)
            & ((refs.view == seen) | (seen is Seen.DATA))
        )
        yield from ((refs.target[read] - base) // 2).tolist()
        for found in survey.data_tables:
            if found.size == 4 and (found.view == seen.name.lower() or seen is Seen.DATA):
                first, step = (found.address - base) // 2, max((found.stride or 4) // 2, 1)
                rows = longs[first::step][: found.count or _MOST_ROWS]
                ended = (rows != 0) & (rows != 0xFFFFFFFF) & (rows >= self.whole.end)
                count = len(rows) if found.count or not ended.any() else int(ended.argmax())
                yield from range(first, first + count * step, step)

    def _linked(self, longs: Longs, places: Ints, survey: Survey) -> Mask:
        """Does a chain of pointers lead to each long from an address that code names?

        A link lies early in what the one before points at, or in a row of links from there.
        """
        base, targets = self.whole.start, longs[places].astype(np.int64)
        plausible = (targets % 2 == 0) & ~_two_numbers(targets)
        holders, linked = base + 2 * places, np.zeros(len(places), np.bool_)
        starts, code = _followed(survey), survey.code
        named = survey.references.target[survey.references.proven]
        for _ in range(_MOST_LINKS):
            if not len(starts := np.unique(starts[~code[starts - base]])):
                break
            fences = np.union1d(starts, named)
            last = fences[np.maximum(fences.searchsorted(holders, "right") - 1, 0)]
            found = plausible & ~linked & (holders >= last) & (holders < last + _RECORD)
            found[found] = np.isin(last[found], starts)
            edge = np.flatnonzero(found & (holders == last))
            for _ in range(_MOST_ROWS):
                after = np.minimum(holders.searchsorted(holders[edge] + 4), len(holders) - 1)
                goes_on = (holders[after] == holders[edge] + 4) & plausible[after] & ~found[after]
                if not len(edge := after[goes_on]):
                    break
                found[edge] = True
            linked |= found
            starts = targets[found]
        return linked

    def _in_a_row(self, longs: Longs, places: Ints, run: FillRun) -> Mask:
        """Is each long one of three, evenly spaced, of which the others point outside the run?"""
        targets = longs[places].astype(np.int64)
        found = np.zeros(len(places), np.bool_)
        for stride in _STRIDES:
            near = places[:, None] + np.array([-2, -1, 1, 2]) * (stride // 2)
            others = longs[np.clip(near, 0, len(longs) - 1)].astype(np.int64)
            plausible = (
                (others >= self.whole.start)
                & (others < self.whole.end)
                & ((others < run.start) | (others >= run.end))
                & (others % 2 == 0)
                & ~_two_numbers(others)
            )
            far = plausible & (np.abs(others - targets[:, None]) >= _NEIGHBOURHOOD)
            plausible[far] = np.isin(others[far], self._named, kind="table")
            pairs = plausible[:, :-1] & plausible[:, 1:] & (others[:, :-1] != others[:, 1:])
            found |= pairs.any(axis=1)
        found &= (targets % 2 == 0) & (~_two_numbers(targets) | (targets & 0xFFFF == 0))
        return found


def _followed(survey: Survey) -> Ints:
    """Addresses that code takes, and then stores or loads a pointer through."""
    program, known, refs, starts = survey.program, table(), survey.references, survey.starts
    words = np.frombuffer(program.opcodes, ">u2", len(program.opcodes) // 2)
    first, last = words[(starts - program.base) // 2], len(starts) - 1
    onward = np.minimum(np.arange(len(starts)) + 1, last)  # into calls, and along jumps
    goes = refs.where(refs.kind <= Kind.JUMP)
    goes = goes.where(np.isin(goes.source, starts) & np.isin(goes.target, starts))
    onward[starts.searchsorted(goes.source)] = starts.searchsorted(goes.target)
    source, register = known.mode[0][first], known.register[0][first]
    is_long = known.size[first] == 4
    reads = is_long & (source > Mode.AN) & (source <= Mode.INDEX)
    stores = is_long & (source <= Mode.AN) & (known.mode[1][first] > Mode.AN)
    follows = reads & known.named("movea")[first] | stores & known.named("move")[first]

    taken = np.isin(refs.kind, (Kind.TABLE, Kind.ADDRESS, Kind.IMMEDIATE_ADDRESS)) & (
        refs.size == 0
    )
    inside = (refs.target >= program.base) & (refs.target < program.range.end)
    refs = refs.where(taken & inside & refs.proven)
    at = np.minimum(starts.searchsorted(refs.source), last)
    held, followed = known.register[1][first[at]], known.mode[1][first[at]] > Mode.AN
    is_open = ~followed
    for _ in range(_MOST_AHEAD):
        at = onward[at]
        uses = is_open & (register[at] == held)
        followed |= uses & follows[at]
        is_open &= ~(uses & reads[at]) & (known.flow[first[at]] < Flow.RETURN)
    return np.asarray(refs.target[followed], np.int64)


def _constants(survey: Survey, settled: Ints) -> tuple[Ints, Ints]:
    """The instructions that move or add a long constant that is not `settled`, and its value."""
    program, known = survey.program, table()
    words = np.frombuffer(program.opcodes, ">u2", len(program.opcodes) // 2)
    at = (survey.starts - program.base) // 2
    first = words[at]
    long = (known.mode[0][first] == Mode.IMMEDIATE) & (known.size[first] == 4)
    carries = known.named("move", "movea", "add", "adda", "addi")[first]
    chosen = long & carries & ~np.isin(survey.starts + 2, settled)
    values = words[at[chosen] + 1].astype(np.int64) << 16 | words[at[chosen] + 2]
    could_be = ~_two_numbers(values) | (values & 0xFFFF == 0)
    return survey.starts[chosen][could_be], values[could_be]


def _possible(run: FillRun, padding: Rule, target: int, source: int) -> Mark:
    # With only its length to show that it is padding, the run may be one object.
    whole = padding is Rule.LONG_RUN and target <= run.start + _AT_START
    return Mark(
        Rule.POSSIBLE_POINTER, target - ROOM, target + (LONG_REACH if whole else REACH), source
    )


def _distinct(targets: Ints, sources: Ints) -> Iterator[tuple[int, int]]:
    return iter(dict(zip(targets.tolist(), sources.tolist(), strict=True)).items())


def _two_numbers(longs: Ints | int) -> Mask:
    """Looks like two small words, such as a pair of coordinates."""
    return np.asarray((longs + _SMALL) & 0xFFFF < 2 * _SMALL)
