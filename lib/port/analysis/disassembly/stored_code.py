"""Reachability through stored addresses: guessed code that reached code turns out to start.

A game that runs as tasks hands each entry to a scheduler, by way of traps, tables, slots and
stacks. Guessing finds such code long before the pointers are proven that show it to be reached.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from port.analysis.disassembly.explore import Explorer
from port.analysis.results.rules import Rule
from port.analysis.results.xrefs import Kind, Xrefs
from port.core.masks import Ints, Mask
from port.m68k.forms import Flow

_LOAD_SP, _TO_USP = range(0x2E40, 0x2E7C), 0x4E60  # movea.l of no constant to sp; move a0,usp


class StoredCode:
    """Positions are word indexes."""

    def __init__(self, explorer: Explorer, starts: Ints, inferred: Mask, operands: Xrefs) -> None:
        """`inferred` has a row for each of `starts`, and is corrected in place."""
        self._explorer, self._starts, self._inferred = explorer, starts, inferred
        self._base = base = explorer.code.program.base
        self._guessed = np.zeros(len(explorer.code.words), np.bool_)
        self._guessed[starts] = inferred
        taken = (operands.kind == Kind.ADDRESS) | (operands.kind == Kind.IMMEDIATE_ADDRESS)
        loads = operands.source[taken & operands.proven] - base >> 1
        targets, kept = np.array(explorer.passed_on, np.int64).reshape(-1, 2).T
        chosen = self._guessed[targets] & np.isin(kept, loads) & self._has_scheduler()
        # The code whose address each instruction only stores or hands on.
        self._kept = dict(zip(kept[chosen].tolist(), targets[chosen].tolist(), strict=True))

    def reached_first(self, refs: Xrefs, jumped_to: Mapping[int, int]) -> Iterator[Xrefs]:
        """`refs` in batches, of which only the last is of code that is not reached.

        The caller follows each into the data. It adds to `jumped_to` the addresses that are jumped
        to, each with the long that holds it.
        """
        index, guessed = self._explorer.code.sweep.index, self._guessed
        found = [(target, load) for load, target in self._kept.items() if not guessed[load]]
        while True:
            self._reach(found)
            waits = guessed[refs.source - self._base >> 1]
            if waits.all():
                break
            yield refs.where(~waits)
            refs, found = (
                refs.where(waits),
                [(index(to), index(at)) for to, at in jumped_to.items()],
            )
        self._inferred[:] = guessed[self._starts]
        if len(refs):
            yield refs

    def _has_scheduler(self) -> bool:
        """Does reached code jump through an address that it cannot tell, or switch stacks?"""
        code, reached = self._explorer.code, self._starts[~self._inferred]
        first = code.sweep.words[reached]
        switches = (first >= _LOAD_SP.start) & (first < _LOAD_SP.stop) | (first & 0xFFF8 == _TO_USP)
        return bool(switches.any()) or any(
            not (self._guessed[at] or site.complete or site.returns)
            and (code.flow[at] != Flow.RETURN or bool(site.slots))
            for at, site in self._explorer.dispatcher.sites.items()
        )

    def _reach(self, handlers: list[tuple[int, int]]) -> None:
        """Each is given with what holds its address."""
        tracer, code, guessed = self._explorer.tracer, self._explorer.code, self._guessed
        todo = [(handler, Rule.STORED_HANDLER, holder) for handler, holder in handlers]
        while todo:
            i, rule, source = todo.pop()
            if i >= 0 and guessed[i]:
                tracer.causes[i] = rule, source
            while i >= 0 and guessed[i]:
                guessed[i], flow, after = False, code.flow[i], i + code.length[i]
                if i in self._kept:
                    todo.append((self._kept[i], Rule.STORED_HANDLER, i))
                if flow:
                    rule = Rule.CALL if flow in (Flow.CALL, Flow.TRAP) else Rule.BRANCH
                    todo += ((to, rule, i) for to in self._explorer.dispatcher.targets(i))
                if after in tracer.inline:
                    todo.append((after + tracer.inline[after], Rule.INLINE_DATA, i))
                i = after if tracer.previous(after) == i else -1
                if i >= 0 and guessed[i]:
                    tracer.causes.pop(i, None)
