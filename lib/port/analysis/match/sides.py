"""Each program cut into routines, with the hashes by which they are compared."""

import numpy as np

from port.analysis.match.data import Data
from port.analysis.match.tokens import Role, Tokens, find, mix, tokenise, unique_in_both
from port.analysis.results.survey import Survey
from port.analysis.results.xrefs import Kind
from port.analysis.rom import Rom
from port.core import masks
from port.core.masks import Ints, Mask
from port.core.ranges import Range
from port.m68k.forms import Flow
from port.m68k.table import table

_NOP, _PUSH_LIST, _LINK, _LOWER_STACK = 0x4E71, 0x48E7, 0x4E50, 0x4FEF
_NEARLY_ALL = 0.8
_PASSES = 3
_TELLING_RUN = 4  # instructions


class Side:
    """A routine is the instructions from one entry up to the next, and is known by its number."""

    def __init__(self, rom: Rom, tokens: Tokens, entries: Mask) -> None:
        self.rom, self.tokens = rom, tokens
        self.data = Data(rom.survey, tokens)
        self.heads = np.flatnonzero(entries)
        self.routine = np.cumsum(entries) - 1  # of each instruction
        self.sizes = np.diff(self.heads, append=len(tokens))
        self.bounds: list[int] = [*self.heads.tolist(), len(tokens)]
        self._position = np.arange(len(tokens)) - self.heads[self.routine]
        self.leaves = (tokens.goes >= 0) & (self.routine[tokens.goes] != self.routine)

        named = tokens.role == Role.DATA
        addresses, which = np.unique(tokens.value[named], return_inverse=True)
        prints = np.array([self.data.fingerprints(a) for a in addresses.tolist()], dtype=np.int64)
        whole, head = np.zeros((2, *named.shape), dtype=np.int64)
        whole[named], head[named] = prints.reshape(-1, 2)[which].T
        self.loaded: Ints = whole.sum(0)  # by instruction: a fingerprint of the data it names

        self.shape = self.digest(tokens.shape)
        self.exact = self.digest(tokens.exact)
        self.content = self.digest(tokens.exact, self.loaded)
        self.glance = self.digest(tokens.exact, *head)  # as `content`, by the data's first bytes

        # By instruction, the table of pointers or offsets that it names or jumps through, or -1.
        listing = named & self.data.have_rows(tokens.value)
        self.tables = np.where(listing, tokens.value, -1).max(0)
        for jumps in rom.survey.jump_tables:
            if (site := tokens.at(jumps.site)) >= 0:
                self.tables[site] = jumps.table

    def __len__(self) -> int:
        return len(self.heads)

    def digest(self, *columns: Ints) -> Ints:
        """For each routine, a hash of its instructions' values in `columns`."""
        return np.add.reduceat(mix(self._position, *columns), self.heads)

    def span(self, routine: int) -> slice:
        return slice(self.bounds[routine], self.bounds[routine + 1])

    def entry(self, routine: int) -> int:
        return int(self.tokens.starts[self.bounds[routine]])


def sides(donor: Rom, host: Rom) -> tuple[Side, Side]:
    tokens = tokenise(donor.survey), tokenise(host.survey)
    entries = _entries(donor.survey, tokens[0]), _entries(host.survey, tokens[1])
    # An entry that only one program shows, by calling it, is an entry in the other too.
    ours, theirs = unique_in_both(*map(_runs, tokens))
    entries[0][ours] = entries[1][theirs] = entries[0][ours] | entries[1][theirs]
    return Side(donor, tokens[0], entries[0]), Side(host, tokens[1], entries[1])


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
    refs, word = survey.references, tokens.word
    source, target = find(tokens.starts, refs.source), find(tokens.starts, refs.target)

    def reached(*kinds: Kind) -> Mask:
        return np.isin(np.arange(len(tokens)), target[np.isin(refs.kind, kinds)])

    entries = np.isin(tokens.starts, survey.functions)
    entries[:1] = True
    opens, landing = np.roll(tokens.ends, 1), reached(Kind.JUMP, Kind.BRANCH)
    calls = table().flow[word] == Flow.CALL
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


def _within_frames(word: Ints, certain: Mask, source: Ints, target: Ints, kind: Ints) -> Mask:
    """What a routine with a stack frame branches across. Pointers there are to its own labels."""
    owner = np.maximum.accumulate(np.where(certain, np.arange(len(word)), 0))
    first = word[owner]
    framed = (first & 0xFFF8 == _LINK) | np.isin(first, (_PUSH_LIST, _LOWER_STACK))
    local = np.isin(kind, (Kind.JUMP, Kind.BRANCH)) & (source >= 0) & (target >= 0)
    local &= owner[source] == owner[target]
    low, high = np.sort([source[local], target[local]], axis=0)
    return np.asarray(framed & masks.from_spans(low + 1, high + 1, Range(0, len(word))))
