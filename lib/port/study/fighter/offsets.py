"""Constants that depend on the layout of RAM: struct offsets, strides and sums of addresses."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping

import attrs

from port.analysis.dataflow.forward_transfer import VALUE_OF, How, Start, Use
from port.analysis.dataflow.linear import LITERAL, LinearForms
from port.analysis.layouts.model import Read
from port.analysis.layouts.struct_offsets import (
    copied_from,
    is_into_struct,
    is_player,
    may_be_ram,
    ram_bases,
    sources_of,
)
from port.analysis.match.model import FieldTwin, Twin
from port.fighters.contents.trace import FighterContents
from port.m68k.decode import SP, Instruction, signed
from port.m68k.effects import ADDS, COMPARES, COPIES, SUBTRACTS
from port.m68k.forms import Access, Mode
from port.m68k.text import text
from port.relocate.relocation import Relocation
from port.study.fighter.literals import Literals, literal_site
from port.study.fighter.model import Doubt, FieldSite
from port.study.fighter.ram_layout import Kinds, RamLayout
from port.study.fighter.strides import pool_strides

_SUMS = (*ADDS, *SUBTRACTS)

_FARTHEST = 0x4000  # a larger constant is an address


class OffsetConstants:
    def __init__(
        self, ram: RamLayout, code: Mapping[int, Instruction], contents: FighterContents
    ) -> None:
        self.ram, self.code, self._contents = ram, code, contents
        self._layouts, self._match = ram.layouts, ram.match
        follower = ram.layouts.follower
        self._graph, self._accesses = follower.graph, follower.accesses
        self.forms, self.literals = LinearForms(self._graph, code), Literals(follower, code)
        # The instructions whose index is made of offsets or strides that are seen to.
        self.translated = set(contents.struct_offsets)

    def sites(self, links: Iterable[Relocation]) -> Iterator[FieldSite]:
        """A constant that `links` has as an address in RAM is left to that."""
        in_ram = {link.operand for link in links if link.target in self._graph.program.ram}
        found: dict[int, FieldSite] = {}
        for it in self.code.values():
            if len(it.operands) != 2 or it.operands[0].mode not in LITERAL:
                continue
            is_address = it.operands[0].mode is Mode.IMMEDIATE and it.address + 2 in in_ram
            if is_address or not it.operands[0].value:
                continue
            if site := self._of_players(it) or self._site(it):
                found[it.address] = site
        for site, users in pool_strides(self.ram, self.forms, self.code):
            self.translated |= users
            found.setdefault(site.at, site)
        for site in (*self._added(), *self._compared()) if self.ram.fields_move else ():
            found.setdefault(site.at, site)
        return iter(found.values())

    def _site(self, it: Instruction) -> FieldSite | None:
        target, value = it.operands[1], _value(it)
        if abs(value) >= _FARTHEST or (target.mode, target.register) == (Mode.AN, SP):
            return None
        if it.name in _SUMS and target.mode <= Mode.AN:
            kinds = self.ram.kinds(it.address, target.register)
            if is_player(self._layouts, it.address, target.register) or (
                kinds and kinds <= self.ram.pools.keys()
            ):
                return _site(
                    it, self.ram.stride(value, kinds, sure=False) or self.ram.twin(value, kinds)
                )
            if it.name[-1] == "q":  # a step within a run of fields
                return None
            if self.ram.fields_move and self._is_struct(it, value):
                return _site(it, self.ram.stride(value, kinds) or self.ram.guess(value))
            if target.mode is Mode.AN:
                return None
            if self._layouts.follower.origins.constant(it.address, target.register) is not None:
                return None
        elif it.name not in COPIES:
            return None
        if (twin := self.as_index(value, _result(it), 2)) is None:
            return None
        site = _site(it, twin)
        if any(
            "program" in sources_of(self._layouts, u.at, self._base(u)) for u in self.indexes(it)
        ):
            site = attrs.evolve(site, note="It may index a table in the program instead")
        return site if twin.donor == value else attrs.evolve(site, width=0)

    def _is_struct(self, it: Instruction, value: int) -> bool:
        """Does the register that it adds to point at one?"""
        at, target = it.address, it.operands[1]
        if target.mode is Mode.DN and not self._struct_in(it, 1):
            return False
        if ram_bases(self._layouts, at, target.register) or any(
            use.how is How.WRITE for use in self._layouts.uses(_result(it))
        ):
            return True
        return bool(self._if_moved(abs(value))) and may_be_ram(self._layouts, at, target.register)

    def _struct_in(self, it: Instruction, slot: int) -> tuple[int, int] | None:
        """The address register that this operand is a copy of, and where, if it may lead to RAM."""
        at, operand = it.address, it.operands[slot]
        if operand.mode is Mode.DN or operand.index_size:
            register = operand.index_register if operand.index_size else operand.register
            terms = [*self.forms.before(at, register).terms.values()]
            if len(terms) != 1 or terms[0].factor != 1 or terms[0].operand is None:
                return None
            at, operand = terms[0].at, terms[0].operand
        is_struct = operand.mode is Mode.AN and may_be_ram(self._layouts, at, operand.register)
        return (at, operand.register) if is_struct else None

    def _added(self) -> Iterator[FieldSite]:
        """Constants to which a struct's address is added, in place of the other way round."""
        for it in self.code.values():
            sums = [(n, n) for n, operand in enumerate(it.operands) if operand.mode is Mode.INDEX]
            if it.name in ("add", "adda") and it.operands[1].mode <= Mode.AN:
                sums.append((1, 0))
            for own, other in sums:
                if struct := self._struct_in(it, other):
                    for load in self.literals.in_register(it.address, it.operands[own].register):
                        if 0 < abs(value := _value(load)) < _FARTHEST:
                            self.translated.add(it.address)
                            yield _site(load, self.ram.twin(value, self.ram.kinds(*struct)))

    def as_index(self, value: int, start: Start, size: int) -> FieldTwin | None:
        """The field that a value names, once scaled, if it is added to a struct's start."""
        if not (uses := self._indexes(start, size)):
            return self._within(value, start, size)
        self.translated.update(use.at for use in uses)
        offset = value * max(1, *(use.scale for use in uses))
        bases = {base for use in uses for base in ram_bases(self._layouts, use.at, self._base(use))}
        if bases & {*self._accesses.bases.values()} - {*self._layouts.structs}:
            return FieldTwin(offset, None, "unmatched")  # it names a variable
        kinds = self.kinds(uses)
        twin = self.ram.stride(offset, kinds, sure=False) or self.ram.twin(offset, kinds)
        if not (bases or self._is_written(uses) or self._if_moved(offset)):
            return None  # it indexes a table, or is the same if it does not
        direct = self._layouts.uses(start, size)
        others = (u for u in direct if u not in uses and u.how not in (How.PASSED, How.LOST))
        tables = ("program" in sources_of(self._layouts, u.at, self._base(u)) for u in uses)
        if twin.settled not in (None, offset) and any((*others, *tables, *{*uses} - {*direct})):
            return attrs.evolve(twin, confidence="likely")  # it may be meant as a number
        return twin

    def _is_written(self, uses: Iterable[Use]) -> bool:
        operands = (self._graph.at(use.at).operands[use.slot] for use in uses)
        return any(o.mode is Mode.INDEX and o.access is not Access.READ for o in operands)

    def _within(self, value: int, start: Start, size: int) -> FieldTwin | None:
        """The distance between two fields or variables, if it is added to the first."""
        origins = self._layouts.follower.origins
        for use in self._all_indexes(start, size) if self.ram.fields_move else ():
            operand = self._graph.at(use.at).operands[use.slot]
            # In the fighter's own code, an index that varies is part of a run.
            varies = use.at in self.code and (
                not operand.index_size or origins.constant(use.at, operand.index_register) is None
            )
            for distance in () if varies else self._distances(use, [value * use.scale]):
                self.translated.add(use.at)
                return FieldTwin(value * use.scale, distance, "likely")
        return None

    def _distances(self, use: Use, indexes: Iterable[int]) -> Iterator[int]:
        """What each index would have to be in the host, where that is another value."""
        operand = self._graph.at(use.at).operands[use.slot]
        if operand.mode > Mode.INDEX:
            return
        for base in ram_bases(self._layouts, use.at, operand.register):
            inside = None if base is None else self.ram.locate(base + operand.value)
            twin: Callable[[int], FieldTwin | Twin] = self._match.field
            if base is None or inside:
                start = inside[1] if inside else operand.value
            else:
                start, twin = base + operand.value, self._match.twin
            if (first := twin(start).settled if start else 0) is None:
                continue
            for index in indexes:
                step = self.ram.stride(index, frozenset(inside[:1])) if inside else None
                last = first + step.host if step and step.host else twin(start + index).settled
                if last not in (None, first + index):
                    yield (last or 0) - first

    def in_data(self) -> Iterator[Doubt]:
        """Indexes in the fighter's data that lead from one field to another, which moves apart."""
        contents, ram = self._contents, self._graph.program.ram
        sources = (pointer.source for pointer in contents.pointers if pointer.target in ram)
        through_data = {read.at for source in sources for read in self._layouts.of(source).reads}
        done = set(contents.struct_offsets)
        for read, places in contents.reads() if self.ram.fields_move else ():
            for use in sorted(self._layouts.indexes(read), key=lambda use: use.site):
                if use.at in done or not use.scale:
                    continue
                program, signed = self._graph.program, read.size > 1
                values = (program.number(at, read.size, read.view, signed=signed) for at in places)
                indexes = (v * use.scale for v in values if abs(v * use.scale) < _FARTHEST)
                if use.at in through_data or any(True for _ in self._distances(use, set(indexes))):
                    done.add(use.at)
                    message = f"`{text(self._graph.at(use.at))}` takes an index from the fighter's "
                    message += "data, and the host keeps what that leads to at another distance"
                    advice = 'Give each such word or byte as fields."INDEX@ADDRESS" = "HOST_INDEX"'
                    yield Doubt("offsets_in_data", use.at, message, advice)
        self.translated |= done

    def reads_data(self, at: int) -> bool:
        """Is this instruction seen to read the fighter's data?"""
        return at in self._readers

    @functools.cached_property
    def _readers(self) -> dict[int, bool]:
        """For each reader of the fighter's data: is an offset read from the same bytes?"""
        found: dict[int, bool] = {}
        formats = (each for own in self._contents.readers.values() for each in own)
        for layout in {*(layout for _, layout in self._contents.read_as), *formats}:
            offsets = [read for read in layout.reads if self._indexes(read.value, read.size)]
            for read in layout.reads:
                shared = (o.covers(read.offset) or read.covers(o.offset) for o in offsets)
                found[read.at] = found.get(read.at, False) or any(shared)
        return found

    def indexes(self, it: Instruction) -> list[Use]:
        """Where the constant that this instruction loads or adds is added to a struct's start."""
        return [] if it.name in COMPARES else self._indexes(_result(it), 2)

    def _all_indexes(self, start: Start, size: int) -> list[Use]:
        found = self._layouts.indexes(Read(start.at, 0, 0, size, "opcode", start, None))
        return sorted(found, key=lambda use: use.site)

    def _indexes(self, start: Start, size: int) -> list[Use]:
        return [use for use in self._all_indexes(start, size) if is_into_struct(self._layouts, use)]

    def kinds(self, uses: Iterable[Use]) -> Kinds:
        """Of the structs that are indexed. Empty if one is not known."""
        each = [self.ram.kinds(use.at, self._base(use)) for use in uses]
        return frozenset().union(*each) if all(each) else frozenset()

    def _base(self, use: Use) -> int:
        return self._graph.at(use.at).operands[use.slot].register

    def _compared(self) -> Iterator[FieldSite]:
        """Constants that an offset is compared with. One may be a loop's end, so none is sure."""
        for it in self.code.values():
            if (
                it.name not in (*COMPARES, "sub", "subi", "subq", "eori")
                or it.operands[-1].mode > Mode.LONG
            ):
                continue
            for slot in (0, 1) if it.name in COMPARES else (0,):
                twins = [
                    (k, self._if_moved(-_value(k) if k.name in SUBTRACTS else _value(k)))
                    for k in self.literals.of(it, slot)
                ]
                if any(twin for _, twin in twins) and self._is_offset(it, 1 - slot):
                    for site in (_site(load, twin) for load, twin in twins if twin):
                        yield attrs.evolve(site, sign=1, note="An offset is compared with it")

    def _if_moved(self, value: int) -> FieldTwin | None:
        """The twin, never sure, of a value that would differ in the host if it were an offset."""
        if not 0 < value < _FARTHEST:
            return None
        twin = self.ram.stride(value, frozenset()) or self._match.field(value)
        if twin.host is None:
            return twin if any(self.ram.neighbours(value, frozenset())) else None
        return None if twin.host == value else attrs.evolve(twin, confidence="likely")

    def is_distance(self, at: int, register: int) -> bool:
        """Has a struct's address been subtracted from it?"""
        steps = map(self._graph.at, self.forms.before(at, register).steps)
        return any(step.name in ("sub", "suba") and self._struct_in(step, 0) for step in steps)

    def _is_offset(self, it: Instruction, slot: int) -> bool:
        """Is the operand added to a struct's start, before or after? Or a distance from one?"""
        at, operand = it.address, it.operands[slot]
        if operand.mode in LITERAL:
            return False
        loads = [(it, slot)]
        starts = []
        if operand.mode <= Mode.AN:
            if self.is_distance(at, operand.register):
                return True
            loads = [(load, 0) for load in copied_from(self._graph, at, operand.register)]
            starts += [_result(load) for load in self.literals.of(it, slot)]
            starts += [Start(at, operand.register)] * (it.name in COMPARES)
        for load, own in loads:
            if self._readers.get(load.address):
                return True
            starts.append(Start(load.address, VALUE_OF + own))
            if place := self._accesses.place(load, own):
                reads = (t for t in self._accesses.exactly(place) if t.access is Access.READ)
                starts += (Start(t.address, VALUE_OF + t.slot) for t in itertools.islice(reads, 16))
        uses = (use for start in starts for use in self._indexes(start, 2) if use.scale == 1)
        return any(
            ram_bases(self._layouts, u.at, self._base(u)) or self._is_written([u]) for u in uses
        )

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
    return literal_site(it, twin.donor, twin.host, twin.confidence)
