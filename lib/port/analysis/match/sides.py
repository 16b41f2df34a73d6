"""Cut a program into routines, and hash each for comparison."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from port.analysis.cfg import graph_of
from port.analysis.match.data import Data
from port.analysis.match.tokens import Role, Tokens, mix, tokens_of, unique_in_both
from port.analysis.results.survey import Survey
from port.analysis.results.xrefs import Kind
from port.analysis.rom import Rom
from port.analysis.superset.code_score import Words
from port.core import masks
from port.core.masks import Ints, Mask
from port.core.ranges import Range
from port.m68k.forms import Flow

_NOP, _PUSH_LIST, _LINK, _LOWER_STACK = 0x4E71, 0x48E7, 0x4E50, 0x4FEF
_NEARLY_ALL = 0.8
_PASSES = 3
_SORTS = 128
_TELLING_RUN, _OPENING = 4, 8  # instructions


class Hashes(NamedTuple):
    """By routine."""

    shape: Ints
    exact: Ints
    content: Ints  # as `exact`, with the data that it names
    glance: Ints  # as `content`, by the data's first bytes


class Side:
    """A routine is the instructions from one entry up to the next, and is known by its number.

    Tokens and data are read when they are first needed, which a cached match may never do.
    """

    def __init__(self, rom: Rom, heads: Ints, hashes: Hashes | None = None) -> None:
        self.rom, self.heads, count = rom, heads, len(rom.survey.starts)
        self.sizes = np.diff(heads, append=count)
        # Of each instruction.
        self.routine: NDArray[Any] = np.arange(len(heads), dtype=np.int32).repeat(self.sizes)
        self.bounds: list[int] = [*heads.tolist(), count]
        self.hashes = hashes or self._hashes()
        self.shape, self.exact, self.content, self.glance = self.hashes

    @functools.cached_property
    def tokens(self) -> Tokens:
        return tokens_of(self.rom.survey)

    @functools.cached_property
    def data(self) -> Data:
        return self.rom.survey.derived(Data, lambda: Data(self.rom.survey, self.tokens))

    @functools.cached_property
    def exits(self) -> Ints:
        """The instructions that name one in another routine."""
        rows = np.flatnonzero(self.tokens.goes >= 0)
        return np.asarray(rows[self.routine[self.tokens.goes[rows]] != self.routine[rows]])

    @functools.cached_property
    def loaded(self) -> tuple[Ints, Ints, Ints]:
        """Each instruction that names data, and the two fingerprints of that."""
        slot, rows = self.tokens.operands[Role.DATA]
        addresses, each = np.unique(self.tokens.value[slot, rows], return_inverse=True)
        prints = np.array(list(map(self.data.fingerprints, addresses.tolist())), np.int64)
        whole, head = prints.reshape(-1, 2)[each].T
        return rows, whole, head

    @functools.cached_property
    def tables(self) -> dict[int, int]:
        """By instruction: the table of pointers or offsets that it names or jumps by."""
        slot, rows = self.tokens.operands[Role.DATA]
        listed = self.data.have_rows(addresses := self.tokens.value[slot, rows])
        found = dict(zip(rows[listed].tolist(), addresses[listed].tolist(), strict=True))
        return found | {
            self.tokens.at(each.site): each.table for each in self.rom.survey.jump_tables
        }

    def bags(self) -> NDArray[np.uint16]:
        """By routine: how many instructions it has of each sort."""
        cells = self.routine * _SORTS + self.tokens.loose % _SORTS
        return (
            np.bincount(cells, minlength=len(self) * _SORTS).astype(np.uint16).reshape(-1, _SORTS)
        )

    def _hashes(self) -> Hashes:
        (rows, whole, head), weights = self.loaded, self._weights(np.arange(len(self.routine)))
        tokens = self.tokens.shape, self.tokens.exact
        shape, exact = (np.add.reduceat(weights * each, self.heads) for each in tokens)
        return Hashes(shape, exact, *(mix(exact, self.digest(rows, n)) for n in (whole, head)))

    def __len__(self) -> int:
        return len(self.heads)

    def digest(self, rows: Ints, values: Ints) -> Ints:
        """For each routine, a hash of the values that some of its instructions have."""
        found = np.zeros(len(self), np.int64)
        np.add.at(found, self.routine[rows], self._weights(rows) * values)
        return found

    def _weights(self, rows: Ints) -> Ints:
        """An odd number for each place in a routine."""
        weights = mix(np.arange(self.sizes.max())) | 1
        return np.asarray(weights[rows - self.heads[self.routine[rows]]])

    def span(self, routine: int) -> slice:
        return slice(self.bounds[routine], self.bounds[routine + 1])

    def entry(self, routine: int) -> int:
        return int(self.rom.survey.starts[self.bounds[routine]])


def sides(donor: Rom, host: Rom) -> tuple[Side, Side]:
    tokens = tokens_of(donor.survey), tokens_of(host.survey)
    entries = _entries(donor.survey, tokens[0]), _entries(host.survey, tokens[1])
    # An entry that only one program shows, by calling it, is an entry in the other too.
    for key in (_runs, _openings):
        ours, theirs = unique_in_both(*map(key, tokens))
        entries[0][ours] = entries[1][theirs] = entries[0][ours] | entries[1][theirs]
    return Side(donor, np.flatnonzero(entries[0])), Side(host, np.flatnonzero(entries[1]))


def _runs(tokens: Tokens) -> tuple[Ints, Ints]:
    """The first instruction and a hash of each straight run that is long enough to tell."""
    heads = np.flatnonzero(np.roll(tokens.ends, 1))
    sizes = np.diff(heads, append=len(tokens))
    weights = mix(np.arange(sizes.max()))[np.arange(len(tokens)) - heads.repeat(sizes)]
    keys = np.add.reduceat(weights * tokens.shape, heads)
    return heads[sizes >= _TELLING_RUN], keys[sizes >= _TELLING_RUN]


def _openings(tokens: Tokens) -> tuple[Ints, Ints]:
    """The same for the very words, up to a call. A routine may follow one that does not return."""
    pauses = tokens.ends | (tokens.graph.flows == Flow.CALL) | (tokens.word == _NOP)
    heads = np.flatnonzero(np.roll(pauses, 1))
    sizes, keys = np.diff(heads, append=len(tokens)), np.zeros(len(heads), np.int64)
    for n in range(_OPENING):
        rows = heads[sizes > n] + n
        fields = tokens.value[:, rows] * (tokens.role[:, rows] == Role.FIELD)
        keys[sizes > n] = mix(keys[sizes > n], tokens.exact[rows], fields[0] << 16 ^ fields[1])
    return heads[sizes >= _TELLING_RUN], keys[sizes >= _TELLING_RUN]


def _entries(survey: Survey, tokens: Tokens) -> Mask:
    """The survey's functions, and routines that are only jumped to or pointed at."""
    refs, word, graph = survey.references, tokens.word, graph_of(survey)
    source, target = graph.rows(refs.source), graph.rows(refs.target)

    def reached(*kinds: Kind) -> Mask:
        return np.bincount(target[np.isin(refs.kind, kinds)] + 1, minlength=len(tokens) + 1)[1:] > 0

    entries = np.isin(tokens.starts, survey.functions)
    entries[:1] = True
    opens, landing = np.roll(tokens.ends, 1), reached(Kind.JUMP, Kind.BRANCH)
    calls = graph.flows == Flow.CALL
    # A call that the survey takes to return may not, and linkers pad with nop.
    paused = np.roll(calls | (word == _NOP), 1) & ~opens & ~landing
    pointed = reached(Kind.IMMEDIATE_ADDRESS, Kind.POINTER) & ~landing
    entries |= (opens | paused) & pointed | paused & reached(Kind.ADDRESS)
    framed = (word & 0xFFF8 == _LINK) | (word == _PUSH_LIST) & ~paused
    entries |= (opens | paused) & framed & ~landing
    entries |= paused & _after_last_calls(tokens, calls, entries, landing | opens)

    jumps = (refs.kind <= Kind.BRANCH) & (source >= 0) & (target >= 0)
    inner = _within_frames(word, entries & (framed | reached(Kind.CALL)), source, target, refs.kind)
    # Cases have offsets. What a table of whole addresses leads to are routines.
    by_address = [each.site for each in survey.jump_tables if each.format == "long_pointer"]
    handlers = target[jumps & np.isin(refs.source, by_address)]
    entries[handlers] |= opens[handlers]
    entries &= ~inner
    for _ in range(_PASSES):
        routine = np.cumsum(entries)
        # If one row of a table leads to another routine, it is a table of routines.
        leaving = source[jumps & (routine[source] != routine[target])]
        far = target[jumps & np.isin(source, leaving)]
        entries[far] |= opens[far] & ~inner[far]
    return entries


def _after_last_calls(tokens: Tokens, calls: Mask, entries: Mask, reached: Mask) -> Mask:
    """What follows a call to a routine that, by the look of its other calls, never returns."""
    sites = np.flatnonzero(calls[:-1] & (tokens.goes[:-1] >= 0))
    callee = tokens.goes[sites]
    every, ending, explained = (
        np.bincount(callee[chosen], minlength=len(tokens))[callee]
        for chosen in (slice(None), entries[sites + 1], (entries | reached)[sites + 1])
    )
    after = np.zeros(len(tokens), dtype=np.bool_)
    after[sites + 1] = (ending >= 3) & (explained >= _NEARLY_ALL * every)
    return after


def _within_frames(word: Words, certain: Mask, source: Ints, target: Ints, kind: Ints) -> Mask:
    """What a routine with a stack frame branches across. Pointers there are to its own labels."""
    owner = np.maximum.accumulate(np.where(certain, np.arange(len(word)), 0))
    first = word[owner]
    framed = (first & 0xFFF8 == _LINK) | np.isin(first, (_PUSH_LIST, _LOWER_STACK))
    local = np.isin(kind, (Kind.JUMP, Kind.BRANCH)) & (source >= 0) & (target >= 0)
    local &= owner[source] == owner[target]
    low, high = np.sort([source[local], target[local]], axis=0)
    return np.asarray(framed & masks.from_spans(low + 1, high + 1, Range(0, len(word))))
