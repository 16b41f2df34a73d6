"""Resolve indirect flow: follow claimed code through jump tables, registers and stored handlers."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from port.analysis.dataflow.forward_code import Encodings
from port.analysis.dataflow.forward_transfer import ACCESSES, How, Use
from port.analysis.dataflow.nearby_uses import NearbyUses
from port.analysis.dataflow.strided_values import Slot, slot_of
from port.analysis.disassembly.claimed_code import ClaimedCode
from port.analysis.disassembly.jump_tables import Dispatcher
from port.analysis.disassembly.tracer import PLAUSIBLE, READ, START, Tracer
from port.analysis.results.rules import Rule
from port.analysis.results.xrefs import Kind
from port.analysis.superset.code import Code
from port.analysis.superset.operands import operand_references
from port.core.masks import Ints, distinct
from port.core.progress import stage
from port.games.hints import TableHint
from port.m68k.decode import SP
from port.m68k.effects import COMPARES, by_opcode
from port.m68k.table import table

_HANDLER, _HANDLER_ANYWHERE = -4, 10  # bits
_NOT_ROUTINES = {
    Rule.BRANCH,
    Rule.RETURN,
    Rule.INLINE_DATA,
    Rule.JUMP_TABLE,
    Rule.REGISTER,
    Rule.HINTED_TABLE,
    Rule.EXECUTED,
}


class Explorer:
    """All positions are word indexes."""

    def __init__(
        self, code: Code, declared_counts: Mapping[int, int], hinted: Sequence[TableHint]
    ) -> None:
        self.code = code
        self.tracer = Tracer(code)
        self.dispatcher = Dispatcher(self.tracer, declared_counts, hinted)
        self.encodings = Encodings(code.program)
        self._nearby = NearbyUses(ClaimedCode(self.tracer, self.encodings))
        self.uses: dict[int, list[Use]] = {}  # of each constant, by address
        self.stored: dict[Slot, list[tuple[int, int]]] = defaultdict(list)  # target, and load
        self.taken: list[tuple[int, int]] = []  # the same, for addresses not seen used as data
        self.indexed: set[int] = set()  # words whose address is loaded, and read with an index
        self.passed_on: list[tuple[int, int]] = []  # all that were ever in `taken`
        self._marks = np.frombuffer(self.tracer.mark, np.uint8)
        self._examined = np.zeros(len(code.words), dtype=np.bool_)

    def starts(self) -> Ints:
        return np.flatnonzero(self._marks == START)

    def functions(self) -> Ints:
        tracer = self.tracer
        # A guess may have entered a routine in the middle, before its real start was found.
        entered = [
            run
            for run, (rule, _) in tracer.causes.items()
            if rule not in _NOT_ROUTINES
            and not self.code.pads(run)
            and (rule <= Rule.DECLARED_ENTRY or not (run in tracer.jumps_to or tracer.before[run]))
        ]
        entries = distinct(np.array([*tracer.calls_to, *entered], dtype=np.int64))
        return np.extract(self._marks[entries] == START, entries)

    def settle(self) -> None:
        while True:
            stage("tracing code")
            self.dispatcher.resolve_new()
            if self.dispatcher.requeue_stale():
                continue
            fresh = np.flatnonzero((self._marks == START) > self._examined)
            if not len(fresh):
                return
            self._examined[fresh] = True
            self._examine(fresh)
            self._enter_handlers()

    def drop_guessed_labels(self) -> None:
        """Once all code is claimed, only what it names may end a table."""
        self.tracer.labels &= self.tracer.named
        self.settle()

    def _examine(self, starts: Ints) -> None:
        """Mark what these instructions read, and follow the addresses that they load."""
        tracer, program = self.tracer, self.code.program
        refs = operand_references(self.code.sweep, starts)
        refs = refs.where((refs.target >= program.base) & (refs.target <= program.range.end))
        offsets = refs.target - program.base
        tracer.name(offsets[refs.kind != Kind.IMMEDIATE_ADDRESS] >> 1)
        # An indexed base may lie before its table, inside code that is not yet claimed.
        read = (refs.size > 0) & (refs.kind != Kind.TABLE)
        tracer.cover_all(offsets[read] >> 1, (offsets + refs.size + 1)[read] >> 1, READ)
        loads = (refs.kind == Kind.ADDRESS) | (refs.kind == Kind.IMMEDIATE_ADDRESS)
        loads |= (refs.kind == Kind.TABLE) & (refs.size == 0) & (refs.view == 0)
        sources, offsets = (refs.source[loads] - program.base) >> 1, offsets[loads]
        # Most are only pushed, stored or compared, which says nothing unless they could be code.
        sweep, first = self.code.sweep, self.code.sweep.words[sources]
        idle = table().named("pea", "move", *COMPARES)[first] & (refs.kind[loads] != Kind.TABLE)
        idle &= by_opcode().defined[first] & ~np.uint16(1 << SP) == 0
        idle &= (offsets & 1 == 1) | (sweep.score[offsets >> 1] <= PLAUSIBLE)
        even = idle & (offsets & 1 == 0)
        self.passed_on += zip((offsets[even] >> 1).tolist(), sources[even].tolist(), strict=True)
        for load, offset in zip(sources[~idle].tolist(), offsets[~idle].tolist(), strict=True):
            if offset >> 1 in tracer.calls_to and not offset & 1:
                continue  # a routine's address, which needs no further proof
            source = program.base + 2 * load
            self.uses[source] = uses = self._nearby.of(source)
            if any(use.how in (*ACCESSES, How.GOTO) for use in uses):
                tracer.name(offset >> 1)
            for use in uses:
                if use.how in ACCESSES and not use.added:
                    at = offset + use.offset
                    tracer.cover(at >> 1, (at + use.size + 1) >> 1, READ)
                elif use.how in ACCESSES:
                    self.indexed.add(offset + use.offset >> 1)
                elif use.how in (How.STORED, How.ACCUMULATED) and not (offset & 1 or use.offset):
                    store = self.encodings.at(use.at).instruction
                    if use.slot and (slot := slot_of(store.operands[use.slot])):
                        self.stored[slot].append((offset >> 1, load))
            if not offset & 1 and all(use.how in (How.STORED, How.GOTO) for use in uses):
                self.taken.append((offset >> 1, load))
                self.passed_on.append((offset >> 1, load))

    def _enter_handlers(self) -> None:
        slots = {slot for site in self.dispatcher.sites.values() for slot in site.slots}
        for slot in sorted(slots):
            for target, load in self.stored.get(slot, ()):
                # Any struct can have a field at this offset, and any number can be stored in it.
                least = _HANDLER if self.code.is_placed(target, load) else _HANDLER_ANYWHERE
                likely = self.code.score[target] > least and not self.code.reads_as_numbers(target)
                if likely and self.tracer.admits(target):
                    self.tracer.trace(target, Rule.STORED_HANDLER, load)
