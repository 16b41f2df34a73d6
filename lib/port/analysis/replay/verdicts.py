"""Settle the survey's doubts by what the readers were seen to do with each value."""

from collections import defaultdict
from collections.abc import Sequence

import attrs
import numpy as np

from port.analysis.cfg import graph_of
from port.analysis.replay.machine import Did, Event, Read
from port.analysis.replay.paths import Paths
from port.analysis.replay.values import Source, Trust
from port.analysis.results.survey import Survey
from port.analysis.results.xrefs import LOWEST, Form, Kind
from port.analysis.superset.longs import longs_into, longs_of
from port.core import masks
from port.core.masks import Ints, Mask
from port.core.ranges import Range
from port.m68k.forms import Mode
from port.m68k.table import table

# Instructions that are run.
_FEWEST_STEPS, _STEPS_FOR_DOUBT, _MOST_STEPS, _STEPS_FOR_CONSTANT = 10_000, 150, 1_000_000, 300
_SMALLEST = 0x400  # of the constants that are followed
_OF_ENDS = {Did.PAIRED, Did.USED}
_Key = tuple[int, int]  # a source's site and value


@attrs.frozen
class Verdicts:
    """Each list has the addresses of longs: stored ones, and the operands of instructions."""

    pointers: tuple[int, ...] = ()
    possible: tuple[int, ...] = ()  # used as an address on some path, or handed to hardware
    numbers: tuple[int, ...] = ()  # an operand among them is only doubted
    unlikely: tuple[int, ...] = ()  # counted with, or read in parts if a loop goes that far
    handed: tuple[int, ...] = ()  # the addresses of data that hardware is told to read
    ends: tuple[int, ...] = ()  # they name the end of an object, and not the start of the next


def replay(survey: Survey, within: Sequence[Range]) -> Verdicts:
    """From the addresses in these ranges that code names. The effort follows their doubts."""
    whole, doubts = survey.program.range, survey.unproven
    longs = 2 * longs_into(survey.program.data, [Range(max(whole.start, LOWEST), whole.end)])[0]
    longs = whole.start + longs[~survey.code[longs]]
    if not (seeds := _seeds(survey, longs, within)):
        return Verdicts()
    count = np.count_nonzero(masks.inside(doubts.operand, within))
    budget = min(_FEWEST_STEPS + _STEPS_FOR_DOUBT * int(count), _MOST_STEPS)
    paths, doubted = Paths(survey, longs), frozenset(doubts.operand.tolist())
    for is_proven, most in (False, _STEPS_FOR_CONSTANT), (True, budget * 2 // 3):
        last = paths.steps + budget
        for at in sorted(
            seeds, key=lambda at: (at not in doubted, -paths.doubts_in(seeds[at].value))
        ):
            if (at in paths.proven or not seeds[at].trust) == is_proven and paths.steps < last:
                paths.follow(seeds[at], min(most, last - paths.steps))
    return _judged(survey, seeds, paths)


def _seeds(survey: Survey, longs: Ints, within: Sequence[Range]) -> dict[int, Source]:
    """By operand: constants that may be addresses, and addresses of data that may hold one."""
    program, known, first = survey.program, table(), graph_of(survey).opcodes
    whole, proven = program.range, survey.proven
    refs = proven.where(
        (proven.kind == Kind.ADDRESS)
        | (proven.kind == Kind.IMMEDIATE_ADDRESS)
        | ((proven.kind == Kind.TABLE) & (proven.size == 0))
    )
    refs = refs.where(masks.inside(refs.target, within))
    refs = refs.where(~survey.code[refs.target - whole.start])
    labels = masks.distinct(np.append(proven.target[proven.kind != Kind.POINTER], whole.end))
    ends = labels[labels.searchsorted(refs.target, "right")]
    # `lea` also loads small numbers.
    may_be_number = (refs.form == Form.LONG) & (refs.target <= 0xFFFF)
    refs = refs.where((longs.searchsorted(ends) > longs.searchsorted(refs.target)) | may_be_number)
    found = {
        ref.operand: Source(
            ref.source,
            ref.target,
            Trust(ref.kind == Kind.ADDRESS and ref.target <= 0xFFFF and ref.form == Form.LONG),
        )
        for ref in refs
    }

    carries = known.named("move", "movea", "add", "adda", "addi")
    sites = survey.starts[(carries & (known.mode[0] == Mode.IMMEDIATE) & (known.size == 4))[first]]
    values = longs_of(program.opcodes)[sites + 2 - whole.start >> 1].astype(np.int64)
    chosen = masks.inside(values, within) & ~np.isin(sites + 2, proven.operand)
    chosen &= values >= _SMALLEST
    chosen[chosen] = ~survey.code[values[chosen] - whole.start]
    constants = zip(sites[chosen].tolist(), values[chosen].tolist(), strict=True)
    return {at + 2: Source(at, value, Trust.DIRECT) for at, value in constants} | found


def _judged(survey: Survey, seeds: dict[int, Source], paths: Paths) -> Verdicts:
    program, base = survey.program, survey.program.base
    did: dict[_Key, set[Did]] = defaultdict(set)
    cells: dict[int, dict[_Key, bool]] = defaultdict(dict)  # who loads each, and whether surely
    used: dict[_Key, Trust] = {}  # on a sure path
    pieces: dict[_Key, set[object]] = defaultdict(set)  # in which it is handed to hardware
    ports: dict[_Key, set[object]] = defaultdict(set)
    events = list(dict.fromkeys(paths.events))
    for what, source, is_sure, other in events:
        key = source[:2]
        if what is Did.LOADED:
            assert isinstance(other, int)
            cells[other][key] = is_sure or cells[other].get(key, False)
        elif what is Did.OUTPUT:
            ports[key].add(other)
        elif what is Did.HANDED:
            pieces[key].add(other)
        if what is not Did.LOADED and (what is not Did.USED or source.trust is not Trust.SHIFTED):
            did[key].add(what)
        if (what is Did.USED and is_sure) or not source.trust:
            used[key] = min(source.trust, used.get(key, Trust.SHIFTED))
    ending, ends = _pair_ends(events, used, did), []

    parts = _PartsRead(survey, paths.reads)
    doubted = frozenset(survey.unproven.operand.tolist())
    pointers, possible, numbers, unlikely, handed = [], [], set[int](), set[int](), set[int]()
    constants = {at: {source[:2]: True} for at, source in seeds.items()}
    output = {
        at: set[object]().union(*(ports[key] for key in keys))
        for at, keys in cells.items()
        if all(did[key] == {Did.OUTPUT} for key in keys)
    }
    # One long at a port may be a DMA source. A run of them at one port is what the chip shows.
    streamed = {at for at, to in output.items() if to in (output.get(at - 4), output.get(at + 4))}
    for at, loads in (constants | cells).items():
        seen, value = set[Did]().union(*(did[key] for key in loads)), next(iter(loads))[1]
        is_data = value < program.range.end and not survey.code[value - base]
        # A length is handed over too, but in no more than two bytes.
        count = max(len(pieces[key]) for key in loads)
        if is_data and count >= (3 if value <= 0xFFFF and at not in paths.proven else 1):
            handed.add(value)
            possible.append(at)
        trust = min((used.get(key, Trust.WEAK) for key in loads if loads[key]), default=Trust.WEAK)
        # The survey has followed constants through variables, and has seen all their writers.
        enough = Trust.VARIABLE if at in doubted and at in cells else Trust.DIRECT
        if all(key in ending and key not in paths.followed for key in loads) and seen <= _OF_ENDS:
            ends.append(at)
        if at in cells and at in paths.proven:
            continue
        is_agreed = Did.COUNTED not in seen and parts.agree(at) and at not in paths.assumed
        if Did.USED in seen and trust <= enough and is_agreed:
            pointers.append(at)
        elif Did.USED in seen:
            possible += [at] * (
                at in doubted or trust < Trust.WEAK or (at in cells and any(loads.values()))
            )
        elif at in streamed:
            (numbers if any(loads.values()) else unlikely).add(at)
        elif seen == {Did.COUNTED} and (value > 0xFFFF) == (at in cells):
            # That is no proof: addresses are hashed too, and a word can hold a low one.
            (unlikely if at in cells else numbers).add(at)
        elif at in paths.among_numbers and seen <= {Did.COUNTED}:
            unlikely.add(at)

    longs = survey.unproven.where(survey.unproven.kind == Kind.POINTER)
    longs = longs.where((longs.form == Form.LONG) & ~np.isin(longs.target, list(paths.computed)))
    surely, maybe = parts.only(longs.operand)
    numbers.update(longs.operand[surely].tolist())
    unlikely.update(longs.operand[maybe].tolist())
    kept = {*pointers, *possible}
    lists = pointers, set(possible) - set(pointers), numbers - kept, unlikely - kept, handed, ends
    return Verdicts(*(tuple(sorted(each)) for each in lists))


def _pair_ends(
    events: list[Event], used: dict[_Key, Trust], did: dict[_Key, set[Did]]
) -> set[_Key]:
    """What an address is compared with or taken from, and lies beyond it, is its object's end."""
    ends = set()
    for what, one, is_sure, other in events:
        if what is Did.PAIRED and isinstance(other, Source) and one.value != other.value:
            start, end = sorted((one, other), key=lambda source: source.value)
            if start[:2] in used:
                ends.add(end[:2])
                did[end[:2]].add(Did.USED)
                if is_sure:
                    used.setdefault(end[:2], max(used[start[:2]], end.trust))
    return ends


class _PartsRead:
    """Which bytes are read how. Masks take offsets into the program."""

    def __init__(self, survey: Survey, reads: list[Read]) -> None:
        self._base, size = survey.program.base, len(survey.program.data)
        at, width, copier, sure = np.array(list(set(reads)), np.int64).reshape(-1, 4).T
        every, at, is_sure = Range(-4, size + 4), at - self._base, sure > 0
        is_long = width == 4

        def marked(rows: Mask) -> Mask:
            return np.roll(masks.from_spans(at[rows], (at + width)[rows], every), -4)

        # A block that one instruction copies, piece by piece, may hold anything.
        pieces = copier << 32 | at
        in_block = (copier > 0) & (
            np.isin(pieces + width, pieces) | np.isin(pieces - width, pieces)
        )
        self._surely, self._maybe = (
            marked(~is_long & is_sure & ~in_block),
            marked(~is_long & ~in_block),
        )
        self._long, self._sure_long = (
            np.roll(masks.at_points(at[rows], every), -4) for rows in (is_long, is_long & is_sure)
        )
        self._copied = marked(~is_long & in_block)

    def agree(self, address: int) -> bool:
        """Is the long only ever read whole? Its top byte may hold flags."""
        at = address - self._base
        overlapped = self._sure_long[at - 2] or self._sure_long[at + 2]
        return not (overlapped or self._surely[at + 1 : at + 4].any())

    def only(self, addresses: Ints) -> tuple[Mask, Mask]:
        """Is each surely read in parts and never whole, and may it be?"""
        at = addresses - self._base
        surely = self._surely[at + 1] | self._surely[at + 2] | self._surely[at + 3]
        surely |= self._sure_long[at - 2] | self._sure_long[at + 2]
        maybe = self._maybe[at + 1] & self._maybe[at + 3] | self._long[at - 2] & self._long[at + 2]
        return surely & ~self._long[at], maybe & ~self._long[at]
