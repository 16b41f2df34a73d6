"""Match two engines (binary diffing), and look up the twin of an address or a field.

match = match_engines(donor, host)
match.twin(0x1A40)                # a routine, an instruction, a table or a variable
match.field(0x210, at=0x26510)    # a struct's field, as that instruction means it
match.twin(0x1A40).settled        # the host's address if it is sure or likely, else None
"""

import bisect
import functools

import attrs
import numpy as np

from port.analysis.cfg import graph_of
from port.analysis.match import keys
from port.analysis.match.bases import Bases
from port.analysis.match.differences import MatchedCode, Mismatch, describe, places
from port.analysis.match.grades import CLOSE, Grades, grade
from port.analysis.match.instructions import place_instructions
from port.analysis.match.model import (
    AMBIGUOUS,
    CONFIDENCES,
    LIKELY,
    SURE,
    UNMATCHED,
    Difference,
    FieldRival,
    FieldTwin,
    Kind,
    Rival,
    Twin,
)
from port.analysis.match.pairs import Pairing, Shares
from port.analysis.match.routines import Routines, RoutineTwins, place_routines
from port.analysis.match.search import search
from port.analysis.match.sides import Hashes, Side, sides
from port.analysis.match.tokens import Role, occurrences
from port.analysis.match.votes import Ballots
from port.analysis.rom import Rom
from port.core.address import hex_address
from port.core.errors import ArgumentError
from port.core.masks import Ints, Mask, distinct
from port.core.progress import stage
from port.core.result import Listing

_WINDOWS = (32, 128)  # bytes of unreferenced data that are looked for in the host
_VARIED = 6  # different bytes that such a window must hold
_QUORUM = 3  # sure votes
_BETWEEN = "its close neighbours on both sides moved alike"


def match_engines(donor: Rom, host: Rom) -> "EngineMatch":
    """The search is done once for two ROMs, and is kept in the cache."""
    for rom in (donor, host):
        if not len(rom.survey.starts):
            raise ArgumentError(
                f"no code was found in {rom.image.name}, so there is nothing to match",
                "Check its key, board and base address, or give an entry.",
            )

    def match() -> EngineMatch:
        found = host.analysis("matched", Matched, lambda: _matched(donor, host), donor)
        return EngineMatch(donor, host, found)

    return host.once("engine_match", match, given=donor)


@attrs.frozen(eq=False)
class Matched:
    """What the search finds, as a record that the cache can hold."""

    heads: tuple[Ints, Ints]  # the donor's routines, and the host's
    hashes: tuple[Hashes, Hashes]
    partner: Ints
    likeness: Shares
    twin: Ints
    grades: Grades
    placed: Ints
    grade: Ints
    routines: RoutineTwins
    table_votes: Ints  # as the columns of `Ballots`, from the rows of tables that are in step


def _matched(donor: Rom, host: Rom) -> Matched:
    stage("comparing instructions")
    pairs = search(*sides(donor, host))
    stage("grading pairs")
    grades, ours, theirs = grade(pairs), pairs.donor, pairs.host
    placed = place_instructions(pairs, grades)
    routines = place_routines(pairs, grades, *placed)
    rows = [
        (lead.donor, lead.host, min(routines.grade.item(source), LIKELY), ours.bounds[source], 0)
        for source, leads in pairs.leads.items()
        for lead in leads.data
        if lead.firm
    ]
    return Matched(
        (ours.heads, theirs.heads),
        (ours.hashes, theirs.hashes),
        pairs.partner,
        pairs.likeness,
        pairs.twin,
        grades,
        *placed,
        routines,
        np.array(rows, dtype=np.int64).reshape(-1, 5).T.copy(),
    )


class EngineMatch:
    def __init__(self, donor: Rom, host: Rom, found: Matched) -> None:
        self.donor, self.host, self._table_votes = donor, host, found.table_votes
        ours, theirs = map(Side, (donor, host), found.heads, found.hashes)
        self.pairs = Pairing(ours, theirs, found.partner, found.likeness, found.twin)
        # By donor instruction: the host's, or -1, and how far that can be trusted.
        self.placed, self.grade = found.placed, found.grade
        self.routines = Routines(self.pairs, found.grades, found.routines)
        self._variable = functools.cache(self._vote_on_variable)
        self._field = functools.cache(self._vote_on_field)

    def twin(self, address: int) -> Twin:
        """The host's counterpart of any address: of code, of data, in RAM or in hardware."""
        program, side = self.donor.program, self.pairs.donor
        if not program.holds(address):
            return self._variable(address)
        if not self.donor.survey.code[address - program.base]:
            return self._voted(self._tables, address, "table") or self._in_data(address)
        index = int(self.donor.survey.starts.searchsorted(address, "right")) - 1
        routine = self.routines.twin(side.routine.item(index))
        return routine if address == routine.donor else self._in_code(address, index, routine)

    def field(
        self, offset: int, *, at: int | None = None, register: int | None = None
    ) -> FieldTwin:
        """The host's counterpart of an offset in a struct.

        One offset can belong to several structs. `at`, a donor instruction that uses it, says which
        is meant; so, more weakly, does the `register` that points at it (8-15 for a0-a7).
        """
        return self._field(offset, at, register)

    def _vote_on_field(self, offset: int, at: int | None, register: int | None) -> FieldTwin:
        ballots, basis, cap = self.field_votes.on(offset), "", SURE
        if at is not None:
            index, register = self._field_operand(offset, at)
            own = (ballots.voter == index) & (ballots.register == register)
            if own.any():
                ballots, basis = ballots.where(own), "its own twin in the host"
            elif len(ballots.host):
                ballots, shared = self._like(ballots, index, register)
                cap, basis = LIKELY, "routines that use most nearly the same fields"
                if shared < 2 and self._is_foreign(at, register, self.field_votes.on(offset)):
                    cap, basis = AMBIGUOUS, "its base register is loaded from somewhere else"
        elif register is not None and (ballots.register == register).any():
            ballots, basis = ballots.where(ballots.register == register), f"through a{register - 8}"
        if (outcome := ballots.decide()) is None:
            host = self.field_votes.between(offset)
            if host is None:
                return FieldTwin(offset, None, "unmatched")
            return FieldTwin(offset, host, "likely", (_BETWEEN,))
        winner, *others = outcome.ranked
        starts = self.donor.survey.starts
        rivals = tuple(FieldRival(c.host, c.votes, starts.item(c.example)) for c in others)
        confidence = CONFIDENCES[min(outcome.grade, cap)]
        evidence = (outcome.evidence, basis) if basis else (outcome.evidence,)
        return FieldTwin(offset, winner.host, confidence, evidence, winner.votes, rivals)

    def host_operand(self, at: int, slot: int) -> int | None:
        """The value in this operand's place, if the instruction has a sure twin."""
        index = self.pairs.donor.tokens.at(at)
        if self.grade[index] < SURE:
            return None
        operands = (
            graph_of(self.host.survey).at(self.host.survey.starts.item(self.placed[index])).operands
        )
        return operands[slot].value if slot < len(operands) else None

    def are_rough(self, instructions: Ints) -> Mask:
        """Are they in routines that are only roughly alike, where some pair by chance?"""
        likeness = self.pairs.likeness[self.pairs.donor.routine[instructions]]
        return np.asarray((likeness < CLOSE) & (self.grade[instructions] < SURE))

    def _is_foreign(self, at: int, register: int, ballots: Ballots) -> bool:
        """Does the register get its value in a way in which no sure voter's does?"""
        base, sure = self.bases.of(at, register), ballots.where(ballots.grade == SURE)
        voters = self.donor.survey.starts[sure.voter].tolist(), sure.register.tolist()
        known = (each.origins for each in map(self.bases.of, *voters))
        return base.is_followed and bool(base.origins.difference(*known))

    @functools.cached_property
    def bases(self) -> Bases:
        return Bases(self.pairs.donor, self.routines.grade == SURE)

    @functools.cached_property
    def functions(self) -> Listing[Twin]:
        return self._listed(np.flatnonzero(self.routines.grade > UNMATCHED))

    @functools.cached_property
    def unmatched(self) -> Listing[Twin]:
        return self._listed(np.flatnonzero(self.routines.grade == UNMATCHED))

    @functools.cached_property
    def tables(self) -> Listing[Twin]:
        addresses = np.unique(self._tables.donor)
        return Listing(len(addresses), lambda k: self.twin(addresses.item(k)))

    @functools.cached_property
    def variables(self) -> Listing[Twin]:
        addresses = np.unique(self._variables.donor)
        return Listing(len(addresses), lambda k: self.twin(addresses.item(k)))

    @functools.cached_property
    def fields(self) -> Listing[FieldTwin]:
        offsets = np.unique(self.field_votes.donor)
        return Listing(len(offsets), lambda k: self.field(offsets.item(k)))

    @functools.cached_property
    def differences(self) -> Listing[Difference]:
        found = self._places
        return Listing(len(found), lambda k: describe(self._placement, found[k]))

    def differences_in(self, address: int) -> tuple[Difference, ...]:
        """Of the routine that has an instruction at `address`."""
        side = self.pairs.donor
        if (index := side.tokens.at(address)) < 0:
            return ()
        span = side.span(side.routine.item(index))
        first, last = (bisect.bisect(self._places, (end,)) for end in (span.start, span.stop))
        return tuple(describe(self._placement, place) for place in self._places[first:last])

    @functools.cached_property
    def _placement(self) -> MatchedCode:
        return MatchedCode(self.pairs, self.placed, self.grade, self.routines)

    @functools.cached_property
    def _places(self) -> list[Mismatch]:
        return places(self._placement)

    def _listed(self, routines: Ints) -> Listing[Twin]:
        return Listing(len(routines), lambda k: self.routines.twin(routines.item(k)))

    def _ballots(self, role: Role) -> list[Ints]:
        slot, i, ours, theirs = keys.operand_pairs(self.pairs, self.placed, role)
        return [
            ours,
            theirs,
            self.grade[i],
            i,
            self.pairs.donor.tokens.register[slot, i].astype(np.int64),
        ]

    @functools.cached_property
    def _variables(self) -> Ballots:
        ours, theirs, grades, voter, register = self._ballots(Role.VARIABLE)
        outvoted = self.are_rough(voter) & (occurrences(ours, ours[grades == SURE]) >= _QUORUM)
        return Ballots.of(ours, theirs, grades * ~outvoted, voter, register)

    @functools.cached_property
    def field_votes(self) -> Ballots:
        ours, theirs, grades, voter, register = self._ballots(Role.FIELD)
        # `lea 32(a0),a0` more often steps to the next record than to a field.
        word = self.pairs.donor.tokens.word[voter]
        steps = (word & 0xF1F8 == 0x41E8) & (word >> 9 & 7 == word & 7)
        return Ballots.of(ours, theirs, np.minimum(grades, SURE - steps), voter, register)

    @functools.cached_property
    def _tables(self) -> Ballots:
        """The operands' votes, and those of the rows of tables that are in step."""
        return Ballots.of(*np.hstack([np.stack(self._ballots(Role.DATA)), self._table_votes]))

    def _voted(self, ballots: Ballots, address: int, kind: Kind) -> Twin | None:
        if (outcome := ballots.on(address).decide()) is None:
            return None
        winner, *others = outcome.ranked
        rivals = tuple(Rival(count.host, count.votes) for count in others)
        confidence = CONFIDENCES[outcome.grade]
        return Twin(
            address, winner.host, kind, confidence, (outcome.evidence,), winner.votes, rivals
        )

    def _vote_on_variable(self, address: int) -> Twin:
        kind: Kind = "variable" if address in self.donor.program.ram else "hardware"
        if voted := self._voted(self._variables, address, kind):
            return voted
        if (host := self._variables.between(address)) is None:
            return Twin(address, None, kind, "unmatched")
        return Twin(address, host, kind, "likely", (_BETWEEN,))

    def _in_code(self, address: int, index: int, routine: Twin) -> Twin:
        inside = f"in the routine at {hex_address(routine.donor)}"
        other, into = self.placed.item(index), address - self.donor.survey.starts.item(index)
        if other < 0 or (
            into and self.donor.survey.lengths[index] != self.host.survey.lengths[other]
        ):
            return Twin(address, None, "instruction", "unmatched", (inside,))
        host, confidence = (
            self.host.survey.starts.item(other) + into,
            CONFIDENCES[self.grade[index]],
        )
        return Twin(address, host, "instruction", confidence, (inside, *routine.evidence))

    def _in_data(self, address: int) -> Twin:
        """Data that no matched code names: part of a table that is named, or found by its bytes."""
        ours, theirs = self.pairs.donor.data, self.pairs.host.data
        before = int(self._tables.donor.searchsorted(address)) - 1
        if (
            before >= 0
            and (table := self.twin(self._tables.donor.item(before))).settled is not None
        ):
            into, start = address - table.donor, table.host or 0
            size = min(into + 2, ours.extent(table.donor), theirs.extent(start))
            if into < size and not ours.differs(table.donor, theirs, start, size).any():
                evidence = f"{into:#x} bytes into equal data at {hex_address(table.donor)}"
                return Twin(address, start + into, "table", "likely", (evidence,))
        for size in _WINDOWS:
            window = ours.read(address, size)
            if len(set(window)) >= _VARIED and (found := theirs.search(window)):
                alone = len(found) == 1 and len(ours.search(window)) == 1
                if alone or size == _WINDOWS[-1]:
                    confidence = CONFIDENCES[LIKELY if alone else AMBIGUOUS]
                    evidence = f"the same {len(window)} bytes"
                    rivals = tuple(map(Rival, found[1:]))
                    return Twin(address, found[0], "table", confidence, (evidence,), 0, rivals)
        return Twin(address, None, "unknown", "unmatched")

    def _field_operand(self, offset: int, at: int) -> tuple[int, int]:
        tokens = self.pairs.donor.tokens
        index = tokens.at(at)
        uses = (tokens.role[:, index] == Role.FIELD) & (tokens.value[:, index] == offset)
        if index < 0 or not uses.any():
            raise ArgumentError(
                f"no instruction at {hex_address(at)} uses the field {offset:#x}",
                "Give the address of one that does, or leave it out.",
            )
        return index, tokens.register.item(int(uses.argmax()), index)

    @functools.cached_property
    def _field_users(self) -> tuple[Ints, Ints]:
        """Each distinct pair of a voter's routine and register, and its offset. In that order."""
        fields = self.field_votes
        users = self.pairs.donor.routine[fields.voter].astype(np.int64) * 16 + fields.register
        pairs = distinct(users << 16 | fields.donor & 0xFFFF)
        return pairs >> 16, pairs & 0xFFFF

    def _like(self, ballots: Ballots, index: int, register: int) -> tuple[Ballots, int]:
        """The votes of the routines that share most offsets of one register, and how many."""
        side = self.pairs.donor
        tokens, span = side.tokens, side.span(side.routine.item(index))
        own = (tokens.role[:, span] == Role.FIELD) & (tokens.register[:, span] == register)
        users, offsets = self._field_users
        users = users[np.isin(offsets, tokens.value[:, span][own] & 0xFFFF)]
        voters = side.routine[ballots.voter] * 16 + ballots.register
        shared = users.searchsorted(voters, "right") - users.searchsorted(voters)
        score = 2 * shared + (ballots.register == register)
        return ballots.where(score >= score.max() - (score.max() > 4)), int(shared.max())
