"""Struct offsets, distances and strides: the values that a fighter adds to a pointer into RAM."""

import functools
import itertools
from collections.abc import Collection, Iterator
from typing import NamedTuple

import attrs

from port.analysis.dataflow.forward_transfer import VALUE_OF, How, Start, Use
from port.analysis.dataflow.index_ranges import spread
from port.analysis.dataflow.linear import LITERAL, Linear, LinearForms
from port.analysis.field_accesses import Place
from port.analysis.layouts.may_read.model import Read
from port.analysis.layouts.struct_offsets import (
    copied_from,
    is_into_struct,
    may_be_ram,
    ram_bases,
    sources_of,
)
from port.analysis.match.model import FieldTwin
from port.core.address import BUS_MASK
from port.m68k.decode import Instruction, signed
from port.m68k.effects import ADDS, COMPARES, COPIES, SUBTRACTS
from port.m68k.forms import Access, Mode
from port.m68k.text import text
from port.study.fighter.constants import Constant, Load, MovedCode, result_of
from port.study.fighter.model import Doubt, FieldSite
from port.study.fighter.ram_layout import LEAST_STRUCT, STRIDE_NOTE, RamLayout, RamPointer, Spot

_SUMS = (*ADDS, *SUBTRACTS)
_SCALING = (
    *("mulu", "muls", "lsl", "asl", "rol", "lsr", "asr", "and", "andi", "neg"),
    *("add", "sub", "adda", "suba", "movea", "lea"),
)
_WIDTHS = {Mode.INDIRECT: 0, Mode.INDEX: 1, Mode.DISP: 2}
_FARTHEST = 0x4000  # a larger constant is an address
_ADDED = ("struct_offset", "index")
_MAY_BE_TABLE = "It may index a table in the program instead"
_MOST_READS = 16  # of one field


class _Sum(NamedTuple):
    """The instruction `at` adds `scale` times a value to `register` plus `start`."""

    at: int
    register: int
    start: int = 0
    scale: int = 1
    is_field: bool = True  # it may be added to the start of a struct
    is_certain: bool = False  # and that is known to be in RAM


class Offsets:
    """`addresses` are operands that hold an address in RAM, and so no offset."""

    def __init__(self, ram: RamLayout, moved: MovedCode, addresses: Collection[int]) -> None:
        self._ram, self._moved, self._layouts, self._graph = ram, moved, ram.layouts, moved.graph
        self.translated = set[int]()  # instructions whose index is seen to here
        self.doubts: list[Doubt] = []
        self.displacements = [
            site for it in moved.code.values() for site in self._displacements(it)
        ]
        loads = (k for k in moved.loads if k.source != "code" or k.it.address + 2 not in addresses)
        found = [site for load in loads for site in self._of_load(load)]
        found += (*self._strides(), *(self._compared() if ram.fields_move else ()))
        self.constants = {site.at: site for site in reversed(found)}

    def _displacements(self, it: Instruction) -> Iterator[FieldSite]:
        at, game = it.address, self._ram.match.donor.game
        for slot, (mode, access, register, offset, *_) in enumerate(it.operands):
            width = _WIDTHS.get(mode)
            # `(a0,d0.w)` is an array's start, wherever a0 came from.
            if width is None or access is Access.GOTO or (width, offset) == (1, 0):
                continue
            is_variable = self._moved.accesses.variable(at, slot) is not None
            if is_variable or not (pointer := self._ram.pointer(at, register)).spots:
                continue
            steps = it.name == "lea" and it.operands[1].register == register
            twin = self._ram.distance(pointer, offset, steps=steps)
            own = None if twin.confidence == "sure" else self._ram.match.host_operand(at, slot)
            # A short routine may have a look-alike, so its twin does not overrule most others.
            if own is not None and (twin.confidence != "likely" or own == twin.host):
                twin = FieldTwin(offset, own, "sure", twin.evidence)
            self._check_table(at, pointer, twin)
            operand = at + it.extension(slot) + (width == 1) if width else at
            site = Constant(at, operand, width, offset).site(twin)
            if not site.note and access is not Access.ADDRESS:
                is_id = bool(game and game.id_offset in (offset, offset - 1))
                site = attrs.evolve(site, size=it.size, is_id=is_id)
            if offset or not site.note:
                yield site

    def _check_table(self, at: int, pointer: RamPointer, twin: FieldTwin) -> None:
        if pointer.to_table and twin.host not in (None, twin.donor):
            message = f"`{text(self._graph.at(at))}` reaches both a table and a struct. The table "
            message += f"needs the offset {twin.donor:#04x}, and the host's struct {twin.host:#04x}"
            advice = "Replace it with a hook that tells the two apart"
            self.doubts.append(Doubt("field_out_of_reach", at, message, advice))

    def _of_load(self, load: Load) -> Iterator[FieldSite]:
        it = load.it
        if load.source == "code" and (site := self._of_players(load)):
            yield site
        constants = [c for c in self._moved.constants(load) if c.value and not self._ends(load, c)]
        near = [constant for constant in constants if abs(constant.value) < _FARTHEST]
        if not (load.places if load.source == "data" and it.size < 4 else near):
            return
        if not (sums := self._sums(load)):
            return
        if load.source == "data" and load.is_proved:
            others = self._no_offsets(load, sums)
            constants, near = ([c for c in cs if c.at not in others] for cs in (constants, near))
        sign = -1 if load.source == "code" and it.name in SUBTRACTS else 1
        twins = {value: self._twin(sign * value, sums) for value in {c.value for c in near}}
        sites = [c.site(twin, sign) for c in near if (twin := twins[c.value])]
        users, moving = {each.at for each in sums}, [s for s in sites if s.host != s.offset]
        bases = (sources_of(self._layouts, each.at, each.register) for each in sums)
        note = _MAY_BE_TABLE * any("program" in each for each in bases if sites)
        # A rewrite is not sure if the value may be meant as a number too.
        if moving and (note or not self._moved.is_only_for(load, users)):
            unsure = {
                s: attrs.evolve(s, confidence="likely") for s in moving if s.confidence == "sure"
            }
            sites = [unsure.get(site, site) for site in sites]
        self.translated.update(
            s.at for s in sums if sites or (s.is_field and load.source == "data")
        )
        doubted = [site.at for site in sites if site.confidence != "sure" and not load.is_proved]
        is_data = load.source == "data" and any(each.is_field for each in sums)
        if is_data and (near != constants or not self._is_added_whole(load, sites)):
            doubted += load.places
        if not doubted:
            yield from (attrs.evolve(site, note=note or site.note) for site in sites)
        elif self._ram.fields_move:
            for at in sorted(users - {doubt.at for doubt in self.doubts}):
                message = f"`{text(self._graph.at(at))}` takes a struct's offset from data such as "
                message += f"that at {doubted[0]:#08x}, and the host keeps some fields elsewhere"
                advice = 'Give each such word or byte as fields."OFFSET@ADDRESS" = "HOST_OFFSET"'
                self.doubts.append(Doubt("offsets_in_data", at, message, advice))

    def _no_offsets(self, load: Load, sums: list[_Sum]) -> set[int]:
        """The places that it reads, but whose inferred format shows another use."""
        values, users = self._moved.contents.values, {each.at for each in sums}
        added = {p for use, at in values if use.at in users and use.meaning in _ADDED for p in at}
        # One instruction may fetch the operand of every command, of which one adds it.
        if users <= {use.at for use, _ in values if use.meaning == "struct_offset"}:
            return set(load.places) - added
        if any(each.is_certain for each in sums):
            return set()
        return {p for use, at in values if use.meaning == "sound" for p in at} - added

    def _ends(self, load: Load, constant: Constant) -> bool:
        """Is it the value that ends a list?"""
        after = self._graph.after(load.it.address) if load.source == "data" else None
        is_tested = after is not None and self._graph.at(after).name in ("bmi", "bpl")
        return is_tested and constant.value in (-1, 0xFF, -0x8000)

    def _is_added_whole(self, load: Load, sites: list[FieldSite]) -> bool:
        """With no mask or sum on the way, and for an access that stays within one field."""
        for use in self.index_uses(load.read.value, load.read.size):
            it = self._graph.at(use.at)
            base, source = it.operands[use.slot], it.operands[0]
            index = base.index_register if base.index_size else source.register
            in_register = base.index_size or source.mode <= Mode.AN
            is_masked = in_register and spread(self._graph, use.at, index).most is not None
            if is_masked or use.offset or use.stride or not use.scale:
                return False
            pointer, last = self._ram.pointer(use.at, base.register), it.size - 1
            for site in sites if base.index_size and last > 0 and pointer.spots else ():
                end = self._ram.distance(pointer, site.offset + last, base.value).settled
                if site.host is not None and end not in (None, site.host + last):
                    return False
        return True

    def _sums(self, load: Load) -> list[_Sum]:
        """Where the constant is added to a pointer that may lead to RAM."""
        it, origins = load.it, self._layouts.follower.origins
        if load.source == "code" and it.name not in COPIES:
            if it.name not in _SUMS or (target := it.operands[1]).mode > Mode.AN:
                return []
            if self._ram.pointer(it.address, target.register).spots:
                return self._step(it)
            is_constant = origins.constant(it.address, target.register) is not None
            if it.name[-1] == "q" or target.mode is Mode.AN or is_constant:
                return []
        size = min(load.read.size, 2) if load.source == "code" else load.read.size
        found = list(self._as_index(load.read.value, size, is_data=load.source == "data"))
        if load.source == "code" and it.size in (2, 4) and self._ram.fields_move:
            # A pointer may be added to the constant, in place of the other way round.
            uses = self._layouts.uses(load.read.value) if it.name != "move" or it.size == 4 else ()
            added = (u.added for u in uses if u.added and not u.added.narrow and not u.offset)
            found += (_Sum(each.at, each.register) for each in added if each.at in self._moved.code)
        return [s for s in found if s.is_certain or self._ram.pointer(s.at, s.register).spots]

    def _step(self, it: Instruction) -> list[_Sum]:
        """A constant that is added to a pointer in its register."""
        at, register, ram = it.address, it.operands[1].register, self._ram
        spots = ram.pointer(at, register).spots
        if all(ram.is_struct(kind) and not offset for kind, offset in spots):
            return [_Sum(at, register, is_certain=True)]
        if it.name[-1] == "q" or not ram.fields_move:  # `field_spans` sees to steps within a run
            return []
        written = any(use.how is How.WRITE for use in self._layouts.uses(result_of(it)))
        is_certain = written or any(spot.kind for spot in spots)
        may_be = is_certain or may_be_ram(self._layouts, at, register)
        return [_Sum(at, register, is_certain=is_certain)] * may_be

    def index_uses(self, start: Start, size: int = 2) -> list[Use]:
        found = self._layouts.indexes(Read(start.at, 0, 0, size, "opcode", start, None))
        return sorted(found, key=lambda use: use.site)

    def _as_index(self, start: Start, size: int = 2, *, is_data: bool = False) -> Iterator[_Sum]:
        origins = self._layouts.follower.origins
        for use in self.index_uses(start, size):
            operand = self._graph.at(use.at).operands[use.slot]
            if operand.mode > Mode.INDEX:
                continue
            if is_data and use.at in self._through_data:
                yield _Sum(use.at, operand.register, 0, use.scale or 1, is_certain=True)
            elif is_into_struct(self._layouts, use):
                written = operand.mode is Mode.INDEX and operand.access is not Access.READ
                is_certain = written or bool(self._ram.pointer(use.at, operand.register).kinds)
                yield _Sum(use.at, operand.register, 0, use.scale or 1, True, is_certain)
            elif use.scale and ram_bases(self._layouts, use.at, operand.register):
                # In the fighter's own code, an index that varies is part of a run.
                is_fixed = operand.index_size and origins.constant(use.at, operand.index_register)
                if is_data or is_fixed or use.at not in self._moved.code:
                    yield _Sum(use.at, operand.register, operand.value, use.scale, is_field=False)

    @functools.cached_property
    def _through_data(self) -> set[int]:
        """The reads through pointers into RAM that the fighter's data holds."""
        pointers, ram = self._moved.contents.pointers, self._graph.program.ram
        sources = {pointer.source for pointer in pointers if pointer.target in ram}
        return {read.at for source in sources for read in self._layouts.of(source).reads}

    def _twin(self, value: int, sums: list[_Sum]) -> FieldTwin | None:
        """None if it need be no offset, and would stay as it is if it were one."""
        ram, found = self._ram, list[FieldTwin]()
        for at, register, start, scale, is_field, is_certain in sums:
            pointer, offset = ram.pointer(at, register), value * scale
            pointer = pointer if pointer.spots else RamPointer(frozenset([Spot(0, 0)]))
            twin = ram.distance(pointer, offset, start, steps=True)
            vote = ram.match.field(offset)
            if twin.host == vote.host == offset and vote.confidence == "sure" and not twin.evidence:
                twin = attrs.evolve(twin, confidence="sure")
            differs = twin.settled not in (None, offset) or (
                is_field and self._if_moved(abs(offset))
            )
            if is_certain or differs:
                self._check_table(at, pointer, twin)
                found.append(twin)
        stays = {(value, value)} if 0 < len(found) < len(sums) else set()
        if len({(twin.donor, twin.host) for twin in found} | stays) > 1:
            return attrs.evolve(found[0], confidence="ambiguous")
        return max(found, key=lambda twin: twin.confidence != "sure", default=None)

    def _strides(self) -> Iterator[FieldSite]:
        """The factors of the variable parts of addresses. Only a multiplication is rewritten."""
        ram, code = self._ram, self._moved.code
        sums = [each for it in code.values() for each in self._scaled(it)]
        parts = {form.steps for _, form, _ in sums}
        within = {step: [steps for steps in parts if step in steps] for step in map(min, parts)}
        for at, form, pointer in sums:
            if any(form.steps < steps for steps in within[min(form.steps)]):
                continue
            for term in (term for term in form.terms.values() if abs(term.factor) >= LEAST_STRUCT):
                factor, kinds = abs(term.factor), sorted(pointer.kinds)
                found = {ram.stride(factor, kind) for kind in kinds or [0]}
                twin = next(filter(None, found), None)
                if twin and len(found) > 1:
                    twin = attrs.evolve(twin, confidence="likely")
                elif not twin and kinds and (ram.fields_move or any(map(self._differs_at, kinds))):
                    twin = FieldTwin(
                        factor, ram.match.field(factor).host, "ambiguous", (STRIDE_NOTE,)
                    )
                if twin:
                    self.translated |= {at, *form.steps}
                    steps = [code[step] for step in sorted(term.scaled_by or form.steps)]
                    products = [it for it in steps if it.name in ("mulu", "muls")]
                    last = (products or steps)[-1]
                    holds = products and last.operands[0][::3] == (Mode.IMMEDIATE, factor)
                    yield Constant(last.address, last.address + 2, 2 * bool(holds), factor).site(
                        twin
                    )

    def _scaled(self, it: Instruction) -> Iterator[tuple[int, Linear, RamPointer]]:
        """Each address in RAM with a scaled term that this result is, or goes into."""
        forms = self._moved.forms
        if it.name not in _SCALING or (target := it.operands[-1]).mode > Mode.AN:
            return
        form, after = forms.result(it), it.address + it.length
        if (
            all(abs(term.factor) == 1 for term in form.terms.values())
            or after not in self._graph.starts
        ):
            return
        sums = [(it.address, form, after, target.register)] * (target.mode is Mode.AN)
        for use in () if sums else self.index_uses(result_of(it)):
            base = self._graph.at(use.at).operands[use.slot]
            if use.scale and base.mode <= Mode.INDEX:
                whole = form.times(use.scale).plus(forms.before(use.at, base.register))
                sums.append((use.at, whole, use.at, base.register))
        for at, whole, *base_register in sums:
            if may_be_ram(self._layouts, *base_register):
                yield at, whole, self._start_of(whole) or self._ram.pointer(*base_register)

    def _start_of(self, form: Linear) -> RamPointer | None:
        """The places in RAM that the sum starts from."""
        ram, loads = self._ram, (at for at in form.steps if self._graph.at(at).name == "lea")
        named = {self._moved.accesses.variable(at, 0) for at in loads} - {None}
        starts = (at for at in named or [form.constant & BUS_MASK] if at)
        spots = {ram.locate(at) or Spot(at, 0) for at in starts if at in self._graph.program.ram}
        for _, at, operand, *_ in () if spots else form.terms.values():
            if operand and operand.mode is Mode.AN:
                spots |= {spot for spot in ram.pointer(at, operand.register).spots if spot.kind}
        return RamPointer(frozenset(spots)) if spots else None

    def _differs_at(self, variable: int) -> bool:
        """Does a routine that differs in the host take this variable's address?"""
        users = self._moved.accesses.pointing(Place(False, variable, 4))
        return any(self._ram.match.differences_in(touch.address) for touch in users)

    def _compared(self) -> Iterator[FieldSite]:
        """Constants that an offset is compared with. One may be a loop's end, so none is sure."""
        moved, note = self._moved, ("An offset is compared with it",)
        for it in moved.code.values():
            tests = it.name in (*COMPARES, "sub", "subi", "subq", "eori")
            if not tests or it.operands[-1].mode > Mode.LONG:
                continue
            for slot in (0, 1) if it.name in COMPARES else (0,):
                loads = (load for load in moved.sources(it, slot)[0] if load.source == "code")
                twins = [(c, self._if_moved(c.value)) for k in loads for c in moved.constants(k)]
                if any(twin for _, twin in twins) and self._is_offset(it, 1 - slot):
                    yield from (c.site(attrs.evolve(t, evidence=note)) for c, t in twins if t)

    def _if_moved(self, value: int) -> FieldTwin | None:
        """The twin, never sure, of a value that would differ in the host if it were an offset."""
        if not 0 < value < _FARTHEST:
            return None
        twin = self._ram.stride(value) or self._ram.match.field(value)
        if twin.host is None:
            return twin if any(self._ram.neighbours(value, frozenset())) else None
        return None if twin.host == value else attrs.evolve(twin, confidence="likely")

    def _is_offset(self, it: Instruction, slot: int) -> bool:
        """Is the operand added to a struct's start, before or after? Or a distance from one?"""
        at, operand, accesses = it.address, it.operands[slot], self._moved.accesses
        if operand.mode in LITERAL:
            return False
        loads, _ = self._moved.sources(it, slot)
        if any(self._shares_offset(load) for load in loads if load.source == "data"):
            return True
        moves, starts = [(it, slot)], [load.read.value for load in loads]
        if operand.mode <= Mode.AN:
            if is_distance(self._ram, self._moved.forms, at, operand.register):
                return True
            moves = [(move, 0) for move in copied_from(self._graph, at, operand.register)]
            starts += [Start(at, operand.register)] * (it.name in COMPARES)
        for move, own in moves:
            starts.append(Start(move.address, VALUE_OF + own))
            touches = accesses.exactly(place) if (place := accesses.place(move, own)) else ()
            reads = itertools.islice((t for t in touches if t.access is Access.READ), _MOST_READS)
            starts += (Start(touch.address, VALUE_OF + touch.slot) for touch in reads)
        sums = (s for start in starts for s in self._as_index(start))
        return any(each.is_certain and each.scale == 1 for each in sums)

    def _shares_offset(self, load: Load) -> bool:
        """Are some of the bytes that it reads also read as a struct's offset?"""
        reads = (other.read for other in self._moved.sharing(load))
        return any(
            each.is_field for read in reads for each in self._as_index(read.value, read.size)
        )

    def _of_players(self, load: Load) -> FieldSite | None:
        """The sum or exclusive or of two players' addresses, which leads from one to the other."""
        it, (source, target), ram = load.it, load.it.operands, self._ram
        if source.mode is not Mode.IMMEDIATE or it.size < 2 or target.mode > Mode.AN:
            return None
        for pair in itertools.combinations(self._layouts.structs, 2):
            if source.value & 0xFFFF not in (sum(pair) & 0xFFFF, pair[0] ^ pair[1]):
                continue
            uses = self._layouts.uses(load.read.value, 2)
            steps = [it, *(self._graph.at(use.at) for use in uses if use.how is How.NUMBER)]
            reached = any(use.how in (How.READ, How.WRITE) for use in uses)
            is_xor = any(step.name in ("eor", "eori") for step in steps)
            combine = int.__xor__ if is_xor else int.__add__
            offset = signed(combine(*pair), 2)
            if offset != signed(source.value, 2) or not (
                reached or any(map(self._takes_player, steps))
            ):
                continue
            first, second = map(ram.match.twin, pair)
            note = (f"It is the {'exclusive or' if is_xor else 'sum'} of the players' addresses",)
            twin = FieldTwin(offset, None, "unmatched", note)
            if first.host is not None and second.host is not None:
                sure = first.confidence == second.confidence == "sure"
                host = signed(combine(first.host, second.host), 2)
                twin = FieldTwin(offset, host, "sure" if sure else "likely", note)
            return Constant(it.address, it.address + it.size, 2, offset).site(twin)
        return None

    def _takes_player(self, it: Instruction) -> bool:
        player = {Spot(min(self._layouts.structs), 0)}
        return it.name in (*_SUMS, "eor", "eori") and any(
            self._ram.pointer(it.address, operand.register).spots == player
            for operand in it.operands
            if operand.mode <= Mode.AN
        )


def is_distance(ram: RamLayout, forms: LinearForms, at: int, register: int) -> bool:
    """Has a struct's address been subtracted from it?"""
    steps = map(ram.layouts.follower.graph.at, forms.before(at, register).steps)
    taken = ((it.address, it.operands[0]) for it in steps if it.name in ("sub", "suba"))
    return any(o.mode <= Mode.AN and ram.pointer(step, o.register).spots for step, o in taken)
