"""Does a twin keep its contract? The same constants, fields and dataflow, and no more code."""

import functools
from collections.abc import Collection, Iterator

import numpy as np

from port.analysis.dataflow.analyses import analyses_of
from port.analysis.dataflow.forward_transfer import VALUE_OF, How, Start, Use
from port.analysis.dataflow.reaching import reaching_definitions
from port.analysis.field_accesses import Place
from port.analysis.layouts.struct_offsets import sources_of
from port.analysis.match.model import Difference
from port.analysis.match.sides import Side
from port.analysis.match.tokens import Role
from port.core.address import hex_address
from port.fighters.discovery.run import discover, known_game, knows_id_field
from port.m68k.decode import SP
from port.m68k.effects import ADDS
from port.m68k.forms import Access, Flow, Mode
from port.m68k.text import text
from port.study.fighter.callees import Callee, Callees
from port.study.fighter.constants import MovedCode
from port.study.fighter.ram_layout import RamLayout
from port.study.fighter.watchdog import watchdogs_in

_PLACES = (Role.VARIABLE, Role.FIELD)


class Contracts:
    """The data that a routine names is not compared here."""

    def __init__(
        self, ram: RamLayout, moved: MovedCode, callees: Callees, named: Collection[int]
    ) -> None:
        self._ram, self._moved, self._callees, self._named = ram, moved, callees, named
        self._match, self._own = ram.match, moved.own
        self._donor, self._host = ram.match.pairs.donor, ram.match.pairs.host
        self._ours, self._theirs = self._donor.tokens, self._host.tokens
        self.stored_otherwise = functools.cache(self._stored_otherwise)

    def differences(
        self, callee: Callee, *, is_named: bool = False, of_colours: bool = False
    ) -> Iterator[str]:
        """Unless the fighter names the routine, what cannot matter to it is left out.

        `of_colours` also leaves out an address that both games take alike, as a RAM test does.
        """
        callees = self._callees
        if callees.is_matched(callee):
            found = (d for d in self._edits(callee) if d.kind != "table" and not self._is_bias(d))
            found = (d for d in found if not self._is_watchdog(d))
            found = (d for d in found if not (of_colours and self._is_same_address(d)))
            yield from (told(each) for each in found if is_named or self._matters(callee, each))
            twins = {i: j for i, j in callees.instructions(callee) if j >= 0}
            yield from self._other_fields(twins)
            yield from self._other_flow(twins)
        elif callee.host >= 0 and not (callees.is_same_code(callee) and self._names_alike(callee)):
            here, there = hex_address(callees.entry(callee)), self._host.entry(callee.host)
            yield f"the code at {here} where the host's has other code, at {hex_address(there)}"

    def _is_watchdog(self, found: Difference) -> bool:
        """Each game feeds its own."""
        places = (self._match.donor, found.donor), (self._match.host, found.host)
        return found.kind == "constant" and all(watchdogs_in(rom, [at]) for rom, at in places)

    def _is_same_address(self, found: Difference) -> bool:
        is_same = found.kind == "variable" and found.in_donor == found.in_host
        return is_same and self._ours.graph.at(found.donor).name == "lea"

    def of_read(self, at: int, slot: int, *, is_tile: bool) -> Iterator[str]:
        """How the twin of an instruction that reads a record reads other bytes, or uses them so.

        Each game may add its own bias to a tile code.
        """
        if (there := self._twin(at)) is None:
            return
        ours, theirs = self._ours.graph.at(at), self._theirs.graph.at(there)
        twin = f"The host's `{text(theirs)}`, at {hex_address(there)},"
        if (ours.size, len(ours.operands)) != (theirs.size, len(theirs.operands)):
            yield f"{twin} reads another size"
            return
        source, other = ours.operands[slot], theirs.operands[slot]
        if max(source.mode, other.mode) <= Mode.INDEX:
            if source.value != other.value:
                yield f"{twin} reads at another place"
            for use, kept in self._stores(Start(at, source.register), Start(there, other.register)):
                if kept and not any(each.stride or each.offset == use.offset for each in kept):
                    yield f"{twin} steps on by another size before {hex_address(kept[0].at)}"
        values = Start(at, VALUE_OF + slot), Start(there, VALUE_OF + slot)
        for use, kept in self._stores(*values, ours.size or 4):
            offsets = {use.offset & 0xFFFF}
            if is_tile and offsets <= _biases(self._donor):
                offsets |= _biases(self._host)
            if not any(k.scale == use.scale and k.offset & 0xFFFF in offsets for k in kept):
                store = hex_address(use.at)
                yield f"{twin} hands on another value than the donor stores at {store}"

    def _twin(self, at: int) -> int | None:
        there = self._match.twin(at).settled
        return there if there is not None and there in self._theirs.graph.starts else None

    def _stores(self, ours: Start, theirs: Start, size: int = 4) -> Iterator[tuple[Use, list[Use]]]:
        """Each store of the donor's value, with those of the host's value that may be its twin."""
        stores = [use for use in self._ram.layouts.uses(ours, size) if use.how is How.STORED]
        uses = analyses_of(self._match.host.survey).values.uses(theirs, size) if stores else ()
        if any(use.how is How.LOST for use in uses):
            return
        others, routine = [use for use in uses if use.how is How.STORED], self._ours.graph.routine
        for use in (use for use in stores if not use.stride):
            if (there := self._twin(use.at)) is not None:
                yield use, [each for each in others if each.at == there]
            elif others and routine(use.at) == routine(ours.at):
                yield use, others

    def _stored_otherwise(self, place: Place) -> list[tuple[Difference, tuple[int, int]]]:
        """The engine's stores of a constant that is another in the host, with both."""
        stores = (
            t.address for t in self._moved.accesses.touching(place) if t.access is Access.WRITE
        )
        return [
            (
                found,
                (
                    self._ours.graph.at(at).operands[0].value,
                    self._theirs.graph.at(found.host).operands[0].value,
                ),
            )
            for at in stores
            for found in self._match.differences_in(at)
            if (found.donor, found.kind) == (at, "constant")
            if not (self._own.is_own(at) or self._own.is_anothers(at))
        ]

    def _edits(self, callee: Callee) -> Iterator[Difference]:
        """Of a run, those in it. Where the match has paired it with other code, it is compared."""
        every = self._match.differences_in(entry := self._callees.entry(callee))
        if callee.run is None:
            yield from every
            return
        (span, other), ours, theirs = self._callees.spans(callee), self._ours, self._theirs
        last = ours.starts[span.stop - 1]
        yield from (each for each in every if entry <= each.donor <= last and each.kind != "code")
        in_step = np.array_equal(self._match.placed[span], np.r_[other])
        tokens = (ours.shape, theirs.shape) if in_step else (ours.exact, theirs.exact)
        # With no twin, it is a case that `type_needed` asks for, or the way to it has differed.
        if (n := self._callees.first_edit(callee, tokens)) is not None and callee.run[1] >= 0:
            here, there = ours.starts.item(span.start + n), theirs.starts.item(other.start + n)
            shown = text(ours.graph.at(here)), text(theirs.graph.at(there))
            yield Difference(entry, "code", here, there, *shown, "likely")

    def _is_bias(self, found: Difference) -> bool:
        """Does each game add a tile bias that it declares? The graphics step allows for those."""
        for side, at in ((self._donor, found.donor), (self._host, found.host)):
            if found.kind != "constant" or (it := side.tokens.graph.at(at)).name not in ADDS:
                return False
            if it.operands[0].value not in _biases(side):
                return False
        return True

    def _other_fields(self, twins: dict[int, int]) -> Iterator[str]:
        """Where the host's takes another field than its other code does, or another of a record."""
        ours, theirs = self._ours, self._theirs
        for i, j, slot in ((i, j, slot) for i, j in twins.items() for slot in (0, 1)):
            if not ours.role[slot, i] == theirs.role[slot, j] == Role.FIELD:
                continue
            at, register = ours.starts.item(i), ours.register.item(slot, i)
            here, there = ours.value.item(slot, i), theirs.value.item(slot, j)
            what = f"the field {here:#x} at {hex_address(at)} where the host's has {there:#x}"
            if (usual := self._ram.dissent(at, register, here, there)) is not None:
                yield f"{what}, though its twin is {usual:#x}"
            elif here != there and self._is_record(at, register):
                yield f"{what}, in a record"

    def _is_record(self, at: int, register: int) -> bool:
        in_ram = self._ram.pointer(at, register).kinds
        return not in_ram and "program" in sources_of(self._ram.layouts, at, register)

    def _other_flow(self, twins: dict[int, int]) -> Iterator[str]:
        """Where registers are not just renamed: an operand gets its value from another place."""
        ours, theirs = self._ours, self._theirs
        if all(ours.shape[i] == theirs.shape[j] for i, j in twins.items()):
            return
        places = {ours.starts.item(i): theirs.starts.item(j) for i, j in twins.items()}
        for here, there in places.items():
            it, twin = ours.graph.at(here), theirs.graph.at(there)
            for one, other in zip(it.operands, twin.operands, strict=False):
                is_set = one.mode <= Mode.AN and one.access is Access.WRITE
                if is_set or max(one.mode, other.mode) > Mode.INDEX or one.register == SP:
                    continue
                found = reaching_definitions(ours.graph, here, one.register).definitions
                wanted = {places[each.at] for each in found if each.at in places}
                given = reaching_definitions(theirs.graph, there, other.register).definitions
                if wanted != {each.at for each in given} & {*places.values()}:
                    what = f"`{text(it)}` at {hex_address(here)}"
                    yield f"{what} where the host's `{text(twin)}` takes another value"

    def _matters(self, callee: Callee, found: Difference) -> bool:
        if found.kind != "code":
            return found.kind != "constant" or found.donor not in self._by_id
        span, other = self._callees.spans(callee)
        twins = self._match.pairs.twin[span]
        extra = np.r_[span][twins < 0], np.setdiff1d(np.r_[other], twins)
        sides = zip((self._donor, self._host), extra, self._shared_places, strict=True)
        return not any(map(len, extra)) or not all(
            _keeps_books(side, index, shared) for side, each, shared in sides for index in each
        )

    @functools.cached_property
    def _by_id(self) -> set[int]:
        """Instructions that hold an id or a set of ids. The table step deals with those."""
        donor, origins = self._match.donor, self._ram.layouts.follower.origins
        found = {use.address for use in discover(donor).uses} if knows_id_field(donor) else set()
        operands = ((at, o) for at in found for o in self._ours.graph.at(at).operands)
        loads = (origins.of(at, o.register) for at, o in operands if o.mode is Mode.DN)
        return found | {origin.at for each in loads for origin in each}

    @functools.cached_property
    def _shared_places(self) -> tuple[set[int], set[int]]:
        """In each game, the variables and fields that matched code names, or the fighter."""
        placed = self._match.placed
        rows = (
            np.flatnonzero((placed >= 0) | self._own.are_own(self._ours.starts)),
            placed[placed >= 0],
        )
        ours, theirs = (
            set(np.unique(tokens.value[:, each][np.isin(tokens.role[:, each], _PLACES)]).tolist())
            for tokens, each in zip((self._ours, self._theirs), rows, strict=True)
        )
        return {*ours, *self._named}, theirs

    def _names_alike(self, callee: Callee) -> bool:
        """Do two routines of the same instructions name the same variables and fields?"""
        (span, other), ours = self._callees.spans(callee), self._ours
        for slot, n in np.argwhere(np.isin(ours.role[:, span], _PLACES)):
            value = ours.value.item(slot, span.start + n)
            is_field = ours.role[slot, span.start + n] == Role.FIELD
            twin = self._match.field(value) if is_field else self._match.twin(value)
            if twin.confidence == "sure" and twin.host != self._theirs.value[slot, other.start + n]:
                return False
        return True


def told(found: Difference) -> str:
    place = hex_address(found.donor)
    return f"`{found.in_donor}` at {place} where the host's has `{found.in_host}`"


def _biases(side: Side) -> set[int]:
    records = game.records.values() if (game := known_game(side.rom)) else ()
    return {each.sprite.bias for each in records if each.sprite}


def _keeps_books(side: Side, index: int, shared: set[int]) -> bool:
    """Does the instruction only change a variable or field that the other game lacks?"""
    graph, at = side.tokens.graph, side.tokens.starts.item(index)
    slot = len(graph.at(at).operands) - 1
    if slot < 0 or graph.flow(at) != Flow.NEXT or graph.registers(at)[1]:
        return False
    variable = side.tokens.value.item(slot, index)
    is_written = graph.at(at).operands[slot].access in (Access.WRITE, Access.MODIFY)
    role = side.tokens.role[slot, index]
    in_ram = role == Role.FIELD or (role == Role.VARIABLE and variable in graph.program.ram)
    return bool(is_written and in_ram and variable not in shared)
