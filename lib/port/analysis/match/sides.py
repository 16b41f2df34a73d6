"""Cut a program into routines, and hash each for comparison."""

import functools
from typing import NamedTuple

import numpy as np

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
_TELLING_RUN = 4  # instructions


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
        self.routine: Ints = np.arange(len(heads)).repeat(self.sizes)  # of each instruction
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
    def leaves(self) -> Mask:
        """By instruction: does it name one in another routine?"""
        goes = self.tokens.goes
        return np.asarray((goes >= 0) & (self.routine[goes] != self.routine))

    @functools.cached_property
    def loaded(self) -> Ints:
        """By instruction: a fingerprint of the data that it names."""
        return np.asarray(self._fingerprints(0).sum(0))

    @functools.cached_property
    def tables(self) -> Ints:
        """By instruction: the table of pointers or offsets that it names or jumps by, or -1."""
        tokens, found = self.tokens, np.full(len(self.routine), -1)
        slot, named = np.nonzero(tokens.role == Role.DATA)
        addresses = tokens.value[slot, named]
        np.maximum.at(found, named, np.where(self.data.have_rows(addresses), addresses, -1))
        for jumps in self.rom.survey.jump_tables:
            if (site := tokens.at(jumps.site)) >= 0:
                found[site] = jumps.table
        return found

    def _fingerprints(self, which: int) -> Ints:
        named, found = self.tokens.role == Role.DATA, np.zeros(self.tokens.role.shape, np.int64)
        addresses, each = np.unique(self.tokens.value[named], return_inverse=True)
        prints = [self.data.fingerprints(address)[which] for address in addresses.tolist()]
        found[named] = np.array(prints, np.int64)[each]
        return found

    def _hashes(self) -> Hashes:
        shape, exact, head = self.tokens.shape, self.tokens.exact, self._fingerprints(1)
        columns = (shape,), (exact,), (exact, self.loaded), (exact, *head)
        return Hashes(*(self.digest(*each) for each in columns))

    def __len__(self) -> int:
        return len(self.heads)

    def digest(self, *columns: Ints, only: Mask | None = None) -> Ints:
        """For each routine, a hash of its instructions' values in `columns`; 0 if not in `only`."""
        found, only = np.zeros(len(self), np.int64), self.sizes > 0 if only is None else only
        at, sizes = np.flatnonzero(only.repeat(self.sizes)), self.sizes[only]
        position = at - self.heads[only].repeat(sizes)
        mixed = mix(position, *(column[at] for column in columns))
        found[only] = np.add.reduceat(mixed, sizes.cumsum() - sizes)
        return found

    def span(self, routine: int) -> slice:
        return slice(self.bounds[routine], self.bounds[routine + 1])

    def entry(self, routine: int) -> int:
        return int(self.rom.survey.starts[self.bounds[routine]])


def sides(donor: Rom, host: Rom) -> tuple[Side, Side]:
    tokens = tokens_of(donor.survey), tokens_of(host.survey)
    entries = _entries(donor.survey, tokens[0]), _entries(host.survey, tokens[1])
    # An entry that only one program shows, by calling it, is an entry in the other too.
    ours, theirs = unique_in_both(*map(_runs, tokens))
    entries[0][ours] = entries[1][theirs] = entries[0][ours] | entries[1][theirs]
    return Side(donor, np.flatnonzero(entries[0])), Side(host, np.flatnonzero(entries[1]))


def _runs(tokens: Tokens) -> tuple[Ints, Ints]:
    """The first instruction and a hash of each straight run that is long enough to tell."""
    opens = np.roll(tokens.ends, 1)
    heads = np.flatnonzero(opens)
    position = np.arange(len(tokens)) - heads[np.cumsum(opens) - 1]
    keys = np.add.reduceat(mix(position, tokens.shape), heads)
    telling = np.diff(heads, append=len(tokens)) >= _TELLING_RUN
    return heads[telling], keys[telling]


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
