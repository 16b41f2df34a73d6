"""Weak pointers: longs in range that the survey took for numbers, graded by any further sign."""

from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from port.analysis.cfg import graph_of
from port.analysis.padding import Shortest, fill_runs
from port.analysis.results.rules import Rule
from port.analysis.results.survey import Survey
from port.analysis.results.xrefs import Kind, Seen, Xrefs
from port.analysis.superset.longs import Longs, longs_into, longs_of
from port.core import masks
from port.core.masks import Ints, Mask, distinct
from port.core.ranges import Range
from port.m68k.forms import Flow, Mode
from port.m68k.table import table

_STRIDES = (4, 6, 8, 12, 16)
_NEIGHBOURHOOD = 0x10000
_SMALL = 0x100
_MOST_ROWS = 256
_RECORD = 0x20  # bytes from where something is pointed at, in which its own pointers are sought
_MOST_LINKS = 2
_MOST_AHEAD = 12  # instructions from taking an address to using it


def weak_pointers(survey: Survey, into: Sequence[Range], skipped: Mask) -> Xrefs:
    """The constants, and the longs outside `skipped`, that lead `into` these ranges unproven."""
    program, refs = survey.program, survey.references
    sure = refs.where(refs.proven & ~survey.from_inferred_code(refs))
    skipped, taken = skipped.copy(), sure.operand - program.base
    skipped[taken[(taken >= 0) & (taken < len(skipped))]] = True
    named = np.concatenate([sure.target, survey.functions])
    views = {Seen.DATA: program.data}
    if program.opcodes != program.data:  # code that the survey missed, and its tables
        limit = program.range.end if program.limit is None else program.limit
        views[Seen.OPCODE] = program.opcodes[: max(limit - program.base + 2, 0)]
    found = [_constants(survey, into)]
    for seen, view in views.items():
        longs = longs_of(view)
        places, targets = longs_into(view, [Range(max(program.base, 1), program.range.end)])
        places, targets = (column[~skipped[2 * places]] for column in (places, targets))
        holders, wanted = program.base + 2 * places, masks.inside(targets, into)
        chained = _chained(survey, holders, targets) if seen is Seen.DATA else np.zeros_like(wanted)
        places, holders, targets = (column[wanted] for column in (places, holders, targets))
        read = np.isin(places, np.concatenate([*_read_as_longs(survey, longs, seen)]))
        in_a_row = _in_a_row(survey, longs, places, named)
        rule = np.select([read, in_a_row], [Rule.READ_AS_LONG, Rule.IN_A_ROW], Rule.IN_RANGE)
        found.append(Xrefs.of_longs(holders, targets, seen, rule))
        chained = chained[wanted] & ~read
        found.append(Xrefs.of_longs(holders[chained], targets[chained], seen, Rule.CHAINED))
    return Xrefs.joined(*found)


def _read_as_longs(survey: Survey, longs: Longs, seen: Seen) -> Iterator[Ints]:
    """The indexes of the longs that code reads. A table goes on while it could hold pointers."""
    refs, whole = survey.references, survey.program.range
    # Outside the encrypted range, pc-relative reads see the stored bytes too.
    reads = (
        (refs.kind == Kind.READ) & (refs.size == 4) & ((refs.view == seen) | (seen is Seen.DATA))
    )
    yield (refs.target[reads] - whole.start) // 2
    is_number = masks.at_points(survey.numbers, whole)[::2]
    for found in survey.data_tables:
        in_view = found.view == seen.name.lower() or seen is Seen.DATA
        if found.size == 4 and in_view and not is_number[found.reader - whole.start >> 1]:
            first, step = (found.address - whole.start) // 2, max((found.stride or 4) // 2, 1)
            rows = longs[first::step][: found.count or _MOST_ROWS]
            ended = (rows != 0) & (rows != 0xFFFFFFFF) & (rows >= whole.end)
            ended |= is_number[first::step][: len(rows)]
            count = len(rows) if found.count or not ended.any() else int(ended.argmax())
            yield np.arange(first, first + count * step, step)


def _chained(survey: Survey, holders: Ints, targets: Ints) -> Mask:
    """Does a chain of pointers lead to each long from an address that code names?

    A link lies early in what the one before points at, or in a row of links from there.
    """
    plausible = (targets % 2 == 0) & ~is_word_pair(targets)
    linked, starts = np.zeros(len(holders), np.bool_), _followed(survey)
    named = survey.proven.target
    for _ in range(_MOST_LINKS):
        if not len(starts := distinct(starts[~survey.code[starts - survey.program.base]])):
            break
        fences = distinct(np.append(starts, named))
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


def _in_a_row(survey: Survey, longs: Longs, places: Ints, named: Ints) -> Mask:
    """Is each long one of three, evenly spaced, of which the others look like pointers?

    Those that lead into the same padding as it does are no support.
    """
    whole, own = survey.program.range, longs[places].astype(np.int64)
    found = (own % 2 == 0) & (~is_word_pair(own) | (own & 0xFFFF == 0))
    places, targets = places[found, None], own[found, None]
    runs = sorted(fill_runs(survey.program, Shortest.RUN))
    starts, ends, _ = np.array([(-1, -1, 0), *runs], np.int64).T
    run = starts.searchsorted(targets, "right") - 1
    run[targets >= ends[run]] = 0
    is_named, in_a_row = masks.at_points(named, whole), np.zeros(len(places), np.bool_)
    for stride in _STRIDES:
        near = places + np.array([-2, -1, 1, 2]) * (stride // 2)
        others = longs[np.clip(near, 0, len(longs) - 1)].astype(np.int64)
        plausible = (others >= whole.start) & (others < whole.end) & (others % 2 == 0)
        plausible &= ((others < starts[run]) | (others >= ends[run])) & ~is_word_pair(others)
        far = plausible & (np.abs(others - targets) >= _NEIGHBOURHOOD)
        plausible[far] = is_named[others[far] - whole.start]
        pairs = plausible[:, :-1] & plausible[:, 1:] & (others[:, :-1] != others[:, 1:])
        in_a_row |= pairs.any(axis=1)
    found[found] = in_a_row
    return np.asarray(found)


def _followed(survey: Survey) -> Ints:
    """Addresses that code takes, and then stores or loads a pointer through."""
    program, known, refs, starts = survey.program, table(), survey.references, survey.starts
    first, last = graph_of(survey).opcodes, len(starts) - 1
    onward = np.minimum(np.arange(len(starts)) + 1, last)  # into calls, and along jumps
    goes = refs.where(refs.kind <= Kind.JUMP)
    goes = goes.where(
        np.isin(goes.source, starts, kind="table") & np.isin(goes.target, starts, kind="table")
    )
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


def _constants(survey: Survey, into: Sequence[Range]) -> Xrefs:
    """The long constants that were taken for numbers. Those that are moved or added may not be."""
    program, known, first = survey.program, table(), graph_of(survey).opcodes
    rows = np.flatnonzero(((known.mode[0] == Mode.IMMEDIATE) & (known.size == 4)).take(first))
    operands = survey.starts[rows] + 2
    values = longs_of(program.opcodes)[(operands - program.base) // 2].astype(np.int64)
    kept = masks.inside(values, into) & ~np.isin(operands, survey.references.operand, kind="table")
    carried = known.named("move", "movea", "add", "adda", "addi").take(first[rows])
    carried &= ~is_word_pair(values) | (values & 0xFFFF == 0)
    rule = np.where(carried, Rule.MOVED_CONSTANT, Rule.IN_RANGE)
    found = Xrefs.of_longs(operands[kept], values[kept], Seen.OPCODE, rule[kept])
    kind = np.full(len(found), Kind.IMMEDIATE_ADDRESS)
    return attrs.evolve(found, source=found.operand - 2, kind=kind)


def is_word_pair(longs: Ints | int) -> Mask:
    """Looks like two small words, such as a pair of coordinates."""
    return np.asarray((longs + _SMALL) & 0xFFFF < 2 * _SMALL)
