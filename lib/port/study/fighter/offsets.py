"""Constants that depend on the layout of RAM: struct offsets, strides and sums of addresses."""

import functools
import itertools
from collections.abc import Iterable, Iterator

import attrs

from port.analysis.dataflow.forward_transfer import VALUE_OF, How, Start, Use
from port.analysis.field_accesses import Place
from port.analysis.layouts.infer import Layouts
from port.analysis.layouts.model import Read
from port.analysis.layouts.struct_offsets import is_into_struct, is_player, ram_bases
from port.analysis.match.model import FieldTwin
from port.analysis.match.run import EngineMatch
from port.m68k.decode import SP, Instruction, signed
from port.m68k.forms import Mode
from port.relocate.relocation import Relocation
from port.study.fighter.model import FieldSite

_LOADS = ("move", "moveq")
_SUMS = ("add", "adda", "addi", "addq", "sub", "suba", "subi", "subq")
_PRODUCTS = ("mulu", "muls", "lsl", "asl")
_LEAST_STRIDE = 0x10  # a smaller factor is the size of an array's element
_FARTHEST = 0x4000  # a larger constant is an address
_WITNESSES = 16


class Offsets:
    def __init__(self, layouts: Layouts, match: EngineMatch) -> None:
        self._layouts, self._match = layouts, match
        self._graph, self._accesses = layouts.follower.graph, layouts.follower.accesses
        self.twin = functools.cache(self._twin)

    @functools.cached_property
    def fields_move(self) -> bool:
        return any(twin.settled not in (None, twin.donor) for twin in self._match.fields)

    def _twin(self, offset: int, of_player: bool) -> FieldTwin:
        """A move is sure only if matched code makes it in the same struct."""
        twin = self._match.field(offset)
        if twin.confidence != "sure" or twin.host == offset:
            return twin
        places = (Place(True, offset, size) for size in (1, 2, 4) if of_player)
        touches = (touch for place in places for touch in self._accesses.exactly(place))
        for at, slot, *_ in itertools.islice(touches, _WITNESSES):
            operand = self._graph.at(at).operands[slot]
            if (
                self._accesses.variable(at, slot) is None
                and is_player(self._layouts, at, operand.register)
                and self._match.twin(at).confidence == "sure"
            ):
                return twin
        return attrs.evolve(twin, confidence="likely")

    def sites(
        self, code: Iterable[Instruction], links: Iterable[Relocation]
    ) -> Iterator[FieldSite]:
        """A constant that `links` has as an address in RAM is left to that."""
        in_ram = {link.operand for link in links if link.target in self._graph.program.ram}
        for it in code:
            if len(it.operands) != 2 or it.operands[0].mode not in (Mode.IMMEDIATE, Mode.QUICK):
                continue
            is_address = it.operands[0].mode is Mode.IMMEDIATE and it.address + 2 in in_ram
            if not it.operands[0].value or is_address:
                continue
            if site := self._of_players(it) or self._site(it):
                yield site

    def _site(self, it: Instruction) -> FieldSite | None:
        target, value = it.operands[1], _value(it)
        if abs(value) >= _FARTHEST or (target.mode, target.register) == (Mode.AN, SP):
            return None
        if it.name in _PRODUCTS:
            return self._stride(it) if target.mode is Mode.DN and self.fields_move else None
        if it.name in _SUMS and target.mode <= Mode.AN:
            if is_player(self._layouts, it.address, target.register):
                return _site(it, self.twin(value, True))
            if it.name[-1] == "q":  # a step within a run of fields
                return None
            if target.mode is Mode.AN:
                moves = self.fields_move and self._is_ram(it)
                return _site(it, self._step(value, it.address, target.register)) if moves else None
            if self._layouts.follower.origins.constant(it.address, target.register) is not None:
                return None
        elif it.name not in _LOADS:
            return None
        if (twin := self.as_index(value, _result(it), 2)) is None:
            return None
        site = _site(it, twin)
        return site if twin.donor == value else attrs.evolve(site, width=0)

    def as_index(self, value: int, start: Start, size: int) -> FieldTwin | None:
        """The field that a value names, once scaled, if it is added to a struct's start."""
        if not (uses := self._indexes(start, size)):
            return None
        offset = value * max(1, *(use.scale for use in uses))
        bases = {base for use in uses for base in ram_bases(self._layouts, use.at, self._base(use))}
        if bases & {*self._accesses.bases.values()} - {*self._layouts.structs}:
            return FieldTwin(offset, None, "unmatched")  # it names a variable
        twin = self.twin(offset, self.of_player(uses))
        direct = self._layouts.uses(start, size)
        others = (u for u in direct if u not in uses and u.how not in (How.PASSED, How.LOST))
        if twin.settled not in (None, offset) and (any(others) or not set(uses) <= set(direct)):
            return attrs.evolve(twin, confidence="likely")  # it may be meant as a number
        return twin

    def indexes(self, it: Instruction) -> list[Use]:
        """Where the constant that this instruction loads or adds is added to a struct's start."""
        return self._indexes(_result(it), 2)

    def _indexes(self, start: Start, size: int) -> list[Use]:
        found = self._layouts.indexes(Read(start.at, 0, 0, size, "opcode", start, None))
        return [use for use in found if is_into_struct(self._layouts, use)]

    def of_player(self, uses: Iterable[Use]) -> bool:
        return all(is_player(self._layouts, use.at, self._base(use)) for use in uses)

    def _base(self, use: Use) -> int:
        return self._graph.at(use.at).operands[use.slot].register

    def _is_ram(self, it: Instruction) -> bool:
        """Of the address register that it changes."""
        return bool(ram_bases(self._layouts, it.address, it.operands[1].register)) or any(
            use.how is How.WRITE for use in self._layouts.uses(_result(it))
        )

    def _stride(self, it: Instruction) -> FieldSite | None:
        """A factor that turns a number into the offset of a struct in a pool."""
        shifts = it.name[0] != "m"
        factor = 1 << it.operands[0].value if shifts else _value(it)
        for use in self._layouts.uses(_result(it), 2):
            if use.how is not How.INDEX or factor * use.scale < _LEAST_STRIDE:
                continue
            operand = self._graph.at(use.at).operands[use.slot]
            if operand.mode <= Mode.INDEX and ram_bases(self._layouts, use.at, operand.register):
                site = _site(it, self._step(factor * use.scale, use.at, operand.register))
                width = 0 if shifts or use.scale > 1 else 2
                note = "It is the distance from one struct or row in RAM to the next"
                return attrs.evolve(site, width=width, note=note)
        return None

    def _step(self, distance: int, at: int, register: int) -> FieldTwin:
        """By the engine's own step through the same pool, if it has one."""
        bases = ram_bases(self._layouts, at, register) - {None}
        for touch in self._accesses.pointing(Place(True, distance, 4)):
            step = self._graph.at(touch.address)
            if step.name != "lea" or self._accesses.variable(step.address, 0) is not None:
                continue
            source, target = step.operands
            theirs = ram_bases(self._layouts, step.address, source.register)
            matched = self._match.twin(step.address).confidence == "sure"
            if source.register == target.register and bases & theirs and matched:
                twin = self._match.field(distance, at=step.address)
                return attrs.evolve(twin, confidence="sure") if twin.settled == distance else twin
        twin = self._match.field(distance)
        return twin if twin.host is None else attrs.evolve(twin, confidence="ambiguous")

    def _of_players(self, it: Instruction) -> FieldSite | None:
        """The sum or exclusive or of two players' addresses, which leads from one to the other."""
        source, target = it.operands
        if source.mode is not Mode.IMMEDIATE or it.size < 2 or target.mode > Mode.AN:
            return None
        for pair in itertools.combinations(self._layouts.structs, 2):
            if source.value & 0xFFFF not in (sum(pair) & 0xFFFF, pair[0] ^ pair[1]):
                continue
            uses = self._layouts.uses(_result(it), 2)
            steps = [it, *(self._graph.at(use.at) for use in uses if use.how is How.NUMBER)]
            reached = any(use.how in (How.READ, How.WRITE) for use in uses)
            if not reached and not any(map(self._takes_player, steps)):
                continue
            is_xor = any(step.name in ("eor", "eori") for step in steps)
            combine = int.__xor__ if is_xor else int.__add__
            if (offset := signed(combine(*pair), 2)) != signed(source.value, 2):
                continue
            first, second = map(self._match.twin, pair)
            twin = FieldTwin(offset, None, "unmatched")
            if first.host is not None and second.host is not None:
                sure = first.confidence == second.confidence == "sure"
                host = signed(combine(first.host, second.host), 2)
                twin = FieldTwin(offset, host, "sure" if sure else "likely")
            note = f"It is the {'exclusive or' if is_xor else 'sum'} of the players' addresses"
            low_word = it.address + it.size
            return attrs.evolve(_site(it, twin), operand=low_word, width=2, sign=1, note=note)
        return None

    def _takes_player(self, it: Instruction) -> bool:
        registers = (operand.register for operand in it.operands if operand.mode <= Mode.AN)
        return it.name in (*_SUMS, "eor", "eori") and any(
            is_player(self._layouts, it.address, register) for register in registers
        )


def _value(it: Instruction) -> int:
    """What the instruction loads, adds or multiplies by."""
    source = it.operands[0]
    value = source.value if source.mode is Mode.QUICK else signed(source.value, it.size)
    value = source.value if it.size == 1 else value
    return -value if it.name.startswith("sub") else value


def _result(it: Instruction) -> Start:
    target = it.operands[1]
    if target.mode <= Mode.AN:
        return Start(it.address + it.length, target.register)
    return Start(it.address, VALUE_OF)


def _site(it: Instruction, twin: FieldTwin) -> FieldSite:
    operand, width = it.address + 2 + (it.size == 1), it.size
    if it.operands[0].mode is Mode.QUICK:
        operand, width = it.address + 1, int(it.name == "moveq")
    sign = -1 if it.name.startswith("sub") else 1
    return FieldSite(
        it.address, operand, width, twin.donor, twin.host, twin.confidence, 0, False, sign
    )
