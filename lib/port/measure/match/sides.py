"""Each program cut into routines, with the hashes by which they are compared."""

import numpy as np

from port.core.masks import Ints, Mask
from port.m68k.forms import Flow
from port.m68k.table import table
from port.measure.match.data import Data
from port.measure.match.tokens import Role, Tokens, find, mix, tokenise, unique_in_both
from port.measure.rom import Rom
from port.measure.survey.model import Kind, Survey

_NOP, _PUSH_LIST, _LINK = 0x4E71, 0x48E7, 0x4E50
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
    (left, left_keys), (right, right_keys) = map(_runs, tokens)
    ours, theirs = unique_in_both(left_keys, right_keys)
    either = entries[0][left[ours]] | entries[1][right[theirs]]
    entries[0][left[ours]] = entries[1][right[theirs]] = either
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
    entries = np.isin(tokens.starts, survey.functions)
    entries[:1] = True
    opens = np.roll(tokens.ends, 1)
    # A call that the survey takes to return may not, and linkers pad with nop.
    may_open = opens | np.roll((table().flow[word] == Flow.CALL) | (word == _NOP), 1)
    source, target = find(tokens.starts, refs.source), find(tokens.starts, refs.target)
    taken = np.isin(refs.kind, (Kind.IMMEDIATE_ADDRESS, Kind.POINTER)) & (target >= 0)
    jumps = (refs.kind <= Kind.BRANCH) & (source >= 0) & (target >= 0)
    pointed = np.setdiff1d(target[taken], target[jumps])
    entries[pointed] |= may_open[pointed]
    entries |= (
        may_open
        & ((word == _PUSH_LIST) & opens | (word & 0xFFF8 == _LINK))
        & ~np.isin(np.arange(len(tokens)), target[jumps])
    )
    source, target = source[jumps], target[jumps]
    for _ in range(_PASSES):
        routine = np.cumsum(entries)
        # If one row of a table leads to another routine, it is a table of routines.
        far = target[np.isin(source, source[routine[source] != routine[target]])]
        entries[far] |= opens[far]
    return entries
