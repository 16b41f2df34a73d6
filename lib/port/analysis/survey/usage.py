"""What is a value used for? Dataflow through registers, the stack, calls, variables and fields.

A field is known by its offset alone, so one offset in two kinds of struct counts as one field.
A field therefore proves something only if all its readers and writers agree.
"""

import bisect
import enum
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from port.analysis.disassembly.explore import Explorer
from port.analysis.disassembly.growing_graph import GrowingGraph
from port.analysis.results.xrefs import Xrefs
from port.analysis.superset.sweep import operand_addresses
from port.analysis.survey.stack import stack_effects
from port.analysis.survey.uses import COMPARES, SOURCE, Added, Holder, How, Use, Walk, listed
from port.analysis.xrefs.base_registers import global_references
from port.analysis.xrefs.pointer_score import LOWEST
from port.core.masks import Ints
from port.m68k.decode import SP
from port.m68k.forms import Access, Flow, Mode
from port.m68k.table import table

_FIELD, _NOWHERE = 1 << 24, -1  # a place is a variable's address, or this plus a field's offset
_MOST_HOLDERS = 24
_MOST_PLACES = 32
_MOST_WAYS = 48  # out of one jump or return
_LINK = 0x4E50


class Fate(enum.Flag):
    """Everything that is seen to happen to a value."""

    NOTHING = 0
    ACCESSED = enum.auto()  # memory is read or written through it
    JUMPED = enum.auto()
    DIRECTLY = enum.auto()  # either of those, without passing through a variable or a field
    INDEXED = enum.auto()  # added to something that may be the base, and the sum is an address
    ADDED = enum.auto()  # added, subtracted or negated, and the result is kept in memory
    SCALED = enum.auto()  # shifted, masked or used in part, or kept where numbers are kept
    ESCAPES = enum.auto()  # it goes where its use cannot be seen
    ADDRESS = ACCESSED | JUMPED
    COUNTED = ADDED | SCALED

    @property
    def is_address(self) -> bool:
        return Fate.DIRECTLY in self or bool(self & Fate.ADDRESS and not self & Fate.COUNTED)

    @property
    def is_number(self) -> bool:
        return Fate.ADDED in self and not self & (Fate.ADDRESS | Fate.INDEXED | Fate.ESCAPES)


class _Local(NamedTuple):
    """What happens to a value before it is next stored, and where it is stored."""

    fate: Fate
    stores: frozenset[tuple[int, Added | None]]


class Usage:
    """For a finished exploration. All positions are word indexes."""

    def __init__(self, explorer: Explorer, reached: Ints) -> None:
        """`reached` are the instructions that a path from an entry reaches."""
        self._explorer, self._tracer, self._code = explorer, explorer.tracer, explorer.code
        self.evaluator = GrowingGraph(explorer.tracer).strided_values()
        sweep = explorer.code.sweep
        self.starts, self.functions = explorer.starts(), explorer.functions()
        self.inferred = ~np.isin(self.starts, reached, kind="table")
        self.variables = global_references(sweep, self.starts, self.inferred, self.functions)
        self.stack = stack_effects(sweep, self.starts)
        self._functions: list[int] = self.functions.tolist()
        self._uses: dict[Holder, list[Use]] = {}
        self._locals: dict[Holder | int, _Local] = {}
        self._fates: dict[Holder | int, Fate] = {}
        self._bases: dict[Added, bool] = {}
        self._targets: dict[int, Sequence[int]] = {}
        self._index_places(self.starts, self.functions, self.variables)

    def of_source(self, site: int) -> Fate:
        """The fate of the first operand of an instruction: its constant, or what it reads."""
        return self.of(Holder(site, SOURCE))

    def of_constant(self, site: int) -> Fate:
        """The same for a constant, which is followed further."""
        holder = Holder(site, SOURCE)
        uses = Walk(self._tracer, self).run(holder, until_used=True)
        if uses and uses[-1].is_address:
            return Fate.DIRECTLY | (Fate.JUMPED if uses[-1].how is How.GOTO else Fate.ACCESSED)
        self._uses[holder] = uses
        return self.of(holder)

    def of(self, holder: Holder) -> Fate:
        if holder not in self._fates:
            fate, stores = self._local(holder)
            if fate & Fate.ADDRESS:
                fate |= Fate.DIRECTLY
            else:
                for place, added in stores:
                    fate |= self._of_sum(place, added) if added else self._of_place(place)
            self._fates[holder] = fate
        return self._fates[holder]

    def of_counterpart(self, site: int) -> Fate:
        """The fate of what a constant is compared with, or subtracted from."""
        other = self._code.at(site).operands[-1]
        if other.mode > Mode.AN:
            place = self.place(site, 1)
            return Fate.NOTHING if place is None else self._of_place(place)
        fate = Fate.NOTHING
        if self._code.at(site).name in COMPARES:
            fate = self.of(Holder(site, other.register))
        found = self.evaluator.definitions(other.register, site)
        for setter, instruction, *_ in found.definitions[:_MOST_WAYS]:
            if instruction.name in ("move", "movea", "lea") and instruction.size in (0, 4):
                fate |= self.of_source(setter)
                if (place := self.place(setter, 0)) is not None:
                    fate |= self._of_place(place)
        return fate

    def uses(self, holder: Holder) -> list[Use]:
        """Up to the next arithmetic or store."""
        if holder not in self._uses:
            self._uses[holder] = Walk(self._tracer, self).run(holder)
        return self._uses[holder]

    def place(self, site: int, operand: int) -> int | None:
        """The variable or field that is the first (0) or second (1) operand, if it is a long."""
        row = int(self._sites.searchsorted(site))
        found = row < len(self._sites) and self._sites.item(row) == site
        return place if found and (place := self._places.item(operand, row)) >= 0 else None

    def readers(self, place: int) -> list[int]:
        """The instructions that read a variable or field as a long."""
        first, last = self._read_places.searchsorted((place, place + 1))
        return list(self._read_sites[first:last].tolist())

    def loaded_by(self, site: int) -> Iterator[tuple[int, Holder]]:
        """For an instruction that reads longs: the offset of each, and what holds it."""
        instruction = self._code.at(site)
        if instruction.operands[-1].mode is Mode.LIST:
            after = site + self._code.length[site]
            for n, register in enumerate(listed(instruction.operands[-1])):
                yield 4 * n, Holder(after, register)
        elif (
            len(instruction.operands) == 2
            and Mode.AN < instruction.operands[0].mode < Mode.IMMEDIATE
        ):
            yield 0, Holder(site, SOURCE)

    def is_base(self, added: Added) -> bool:
        """Of two things added, the one that is scaled, bounded or narrow is not the base."""
        if added.narrow or added.register == SP:
            return added.narrow
        if added not in self._bases:
            other = self.evaluator.spread(added.register, added.site)
            scaled = other.stride > 1 or bool(other.span)
            self._bases[added] = scaled or self.evaluator.narrow(added.register, added.site)
        return self._bases[added]

    def targets(self, jump: int) -> Sequence[int]:
        if jump not in self._targets:
            self._targets[jump] = self._find_targets(jump)
        return self._targets[jump]

    def _find_targets(self, jump: int) -> Sequence[int]:
        if self._code.flow[jump] == Flow.TRAP:
            handler = self._code.trap_handler(jump)
            return () if handler is None else (handler,)
        site, index = self._explorer.dispatcher.sites.get(jump), self._code.sweep.index
        ways = chain.from_iterable(edges.targets for edges in site.edges) if site else ()
        found = set(map(index, islice(ways, _MOST_WAYS)))
        return sorted(at for at in found if at >= 0)

    def return_sites(self, rts: int, register: int) -> Sequence[int]:
        routine = bisect.bisect(self._functions, rts)
        calls = self._tracer.calls_to.get(self._functions[routine - 1], ()) if routine else ()
        if not calls or not self._tracer.routines.called_by(calls[0]).changes >> register & 1:
            return ()
        return [call + self._code.length[call] for call in calls[:_MOST_WAYS]]

    def is_frame_pointer(self, register: int, at: int) -> bool:
        return bisect.bisect(self._functions, at) << 4 | register in self._frames

    def _local(self, start: Holder) -> _Local:
        if start in self._locals:
            return self._locals[start]
        fate, stores = Fate.NOTHING, set()
        todo: list[tuple[Holder, Added | None]] = [(start, None)]
        seen = {start}
        while todo and not fate & Fate.ADDRESS:
            holder, before = todo.pop()
            if not (uses := self.uses(holder)):
                fate |= Fate.ESCAPES
            for use in uses:
                added = before or (None if use.added is None or use.added.narrow else use.added)
                if use.how in (How.ACCESS, How.GOTO):
                    kind = Fate.ACCESSED if use.how is How.ACCESS else Fate.JUMPED
                    fate |= Fate.INDEXED if added and not self.is_base(added) else kind
                elif not before and self._ends_a_walk(use):
                    fate |= Fate.ACCESSED
                elif use.how is How.NUMBER:
                    fate |= Fate.SCALED
                elif use.how in (How.STORED, How.ADDED):
                    place = self.place(use.site, 1)
                    if use.how is How.ADDED:
                        fate, added = fate | Fate.ADDED, Added(SP, use.site)
                    if place is not None:
                        stores.add((place, added))
                    elif use.how is How.STORED:
                        fate |= Fate.ESCAPES
                elif use.then and len(seen) >= _MOST_HOLDERS:
                    fate |= Fate.ESCAPES
                elif use.then and use.then not in seen:
                    seen.add(use.then)
                    todo.append((use.then, added))
        self._locals[start] = _Local(fate, frozenset(stores))
        return self._locals[start]

    def _ends_a_walk(self, use: Use) -> bool:
        """Is the value compared with a pointer, or is a pointer subtracted from it?"""
        instruction = self._code.at(use.site)
        if use.how is How.COMPARED and instruction.size == 4:
            others = [o for o in instruction.operands if o.mode is Mode.AN]
        elif use.how is How.CHANGED and use.added and instruction.name in ("sub", "suba"):
            others = [o for o in instruction.operands[:1] if o.mode <= Mode.AN]
        else:
            return False
        uses = (found for o in others for found in self.uses(Holder(use.site, o.register)))
        return any(found.how is How.ACCESS and not found.added for found in uses)

    def _local_of_place(self, place: int) -> _Local:
        """What the readers of a variable or field do with it."""
        if place in self._locals:
            return self._locals[place]
        readers = self.readers(place)
        fate = Fate.NOTHING if readers else Fate.ESCAPES
        fate |= Fate.SCALED if place in self._numeric else Fate.NOTHING
        stores: set[tuple[int, Added | None]] = set()
        for site in readers:
            instruction = self._code.at(site)
            if instruction.name in COMPARES or instruction.name in ("addq", "subq"):
                continue
            if (
                instruction.operands[-1].access is Access.MODIFY
                and self.place(site, len(instruction.operands) - 1) == place
            ):
                fate |= Fate.ADDED if instruction.name[:3] in ("add", "sub", "neg") else Fate.SCALED
                continue
            local = self._local(next(self.loaded_by(site))[1])
            fate |= local.fate
            stores |= local.stores
            if fate & Fate.ADDRESS and fate & Fate.COUNTED:
                break  # nothing more can be proved
        self._locals[place] = _Local(fate, frozenset(stores))
        return self._locals[place]

    def _of_place(self, start: int) -> Fate:
        """The fate of what a variable or field holds, and of its copies in others."""
        if start not in self._fates:
            fate, seen, todo = Fate.NOTHING, {start}, [start]
            while todo and not fate & Fate.ADDRESS:
                own, stores = self._local_of_place(todo.pop(0))
                fate |= own
                for place, added in sorted(stores, key=lambda store: store[0]):
                    if added:
                        fate |= self._of_sum(place, added)
                    elif len(seen) >= _MOST_PLACES:
                        fate |= Fate.ESCAPES
                    elif place not in seen:
                        seen.add(place)
                        todo.append(place)
            self._fates[start] = fate
        return self._fates[start]

    def _of_sum(self, place: int, added: Added) -> Fate:
        """The fate of one term of a sum that is kept in `place`."""
        kept, stores = self._local_of_place(place)
        if kept & Fate.ADDRESS:
            return kept if self.is_base(added) else Fate.INDEXED | (kept & Fate.COUNTED)
        summed = Fate.ADDED in kept or any(further for _, further in stores)
        return Fate.ADDED if summed else kept & Fate.SCALED | Fate.ESCAPES

    def _index_places(self, starts: Ints, functions: Ints, variables: Xrefs) -> None:
        known, sweep = table(), self._code.sweep
        base, words = sweep.program.base, sweep.words.take(starts)
        links = starts[words & 0xFFF8 == _LINK]
        frames = functions.searchsorted(links, "right") << 4 | 8 | sweep.words[links] & 7
        self._frames = set(frames.tolist())
        self._sites = at = starts[known.size.take(words) == 4]
        first, routine = sweep.words.take(at), functions.searchsorted(at, "right") << 4
        variables = variables.where(np.argsort(variables.operand))
        operands, targets = np.append(variables.operand, 1 << 32), np.append(variables.target, 0)
        self._places = np.full((2, len(at)), _NOWHERE)
        for slot, places in enumerate(self._places):
            mode, register = known.mode[slot].take(first), known.register[slot].take(first)
            extension = at + known.at[slot].take(first) // 2
            field = (mode == Mode.DISP) & (register != SP) & ~np.isin(routine | register, frames)
            places[field] = _FIELD + sweep.words.take(extension[field]).astype(np.int64)
            # A store to a struct that an index chooses. Such reads are mostly of tables.
            offset = sweep.words.take(extension) & 0xFF
            chosen = (mode == Mode.INDEX) & (known.access[slot].take(first) == Access.WRITE)
            chosen &= (offset > 0) & (offset < 0x80) & (register != SP)
            places[chosen] = _FIELD + offset[chosen].astype(np.int64)
            row = operands.searchsorted(base + 2 * extension)
            based = field & (operands[row] == base + 2 * extension)
            places[based] = targets[row[based]]
            absolute = (mode == Mode.SHORT) | (mode == Mode.LONG)
            places[absolute] = operand_addresses(sweep.words, base, at[absolute], slot)
        access = known.access.take(first, axis=1)
        read = (self._places >= 0) & ((access == Access.READ) | (access == Access.MODIFY))
        order = np.argsort(self._places[read], kind="stable")
        self._read_places, self._read_sites = (
            self._places[read][order],
            np.stack([at, at])[read][order],
        )
        # A place that is given a constant which can be no address holds numbers.
        given = known.named("move")[first] & (known.mode[0].take(first) == Mode.IMMEDIATE)
        value = sweep.words.take(at + 1).astype(np.int64) << 16 | sweep.words.take(at + 2)
        no_address = ((value > 0) & (value < LOWEST)) | ((value >> 24 > 0) & (value < 0xFFFF0000))
        self._numeric = set(self._places[1][given & no_address].tolist())
