"""Speculative disassembly of code that no path reaches. The surest guesses go first."""

import numpy as np

from port.analysis.disassembly.explore import Explorer
from port.analysis.disassembly.tracer import FREE, INSIDE, PLAUSIBLE, READ, START
from port.analysis.results.rules import Rule
from port.analysis.superset.code import NOP, RTS
from port.analysis.superset.longs import longs_into
from port.analysis.superset.sweep import dispatches
from port.analysis.superset.value_score import value_worth
from port.core.masks import Ints
from port.core.progress import tracked
from port.core.ranges import Range
from port.m68k.decode import signed
from port.m68k.forms import Flow

# Bits by which a run must be likelier as code. Noise reaches n bits at one offset in 2**n.
_ALONE = (64, 32)
_ADDRESS_TAKEN, _ADDRESS_TAKEN_ANYWHERE = 5, 20
_POINTER_ROW = 5
_POINTED_AT, _AMONG_CODE = 3, 18
_NEAR = 0x100  # words: what lies among code has some within this distance
_LIKELY_POINTER = 6
_INLINE_CALL = 20  # undoes the cost of the data after such a call, and credits the call
_AFTER_CODE = 7
_BETWEEN_CODE, _SMALL_ROUTINE = -2, -4
_ROUTINES_IN_A_ROW = 4
_MOST_FOR_PLACE, _AFTER_END = 18, 8
_ORI = 0x40  # first words below this are ori.b
_CALL, _TRAP = int(Flow.CALL), int(Flow.TRAP)
_LONGEST_TABLE = 128  # words


def infer(explorer: Explorer) -> None:
    if not explorer.tracer.guessing:
        explorer.tracer.guessing = True
        _reserve_tables(explorer)
    guesser = _Guesser(explorer)
    for least in tracked("inferring code", _ALONE):
        guesser.code_like(least)
    while True:
        explorer.settle()
        claimed = len(explorer.tracer.causes)
        guesser.address_taken()
        guesser.pointer_rows()
        guesser.after_code()
        if len(explorer.tracer.causes) == claimed:
            guesser.among_code()
        if len(explorer.tracer.causes) == claimed:
            return


def _reserve_tables(explorer: Explorer) -> None:
    """Small offsets read as `ori.b`. Keep guesses off a table until its jump is claimed."""
    code = explorer.code
    jumps = dispatches(code.sweep.words).tolist()
    for jump in (jump for jump in jumps if jump not in explorer.dispatcher.sites):
        first = at = jump + 2
        end = first + _LONGEST_TABLE  # a table ends where the nearest thing it leads to begins
        for word in code.words[first : min(end, code.sweep.count)]:
            if at >= end or word & 1:
                break
            if word < 0x8000 and first + word // 2 < end:
                end = first + word // 2
            at += 1
        targets = (first + signed(code.words[i], 2) // 2 for i in range(first, at))
        if at == end < first + _LONGEST_TABLE and all(
            to == end or (0 <= to < code.sweep.count and code.follows_an_end(to)) for to in targets
        ):
            explorer.tracer.cover(first, end, READ)


def _long_targets(explorer: Explorer) -> tuple[Ints, Ints]:
    """Every long that points at something that could be code, and its target."""
    sweep = explorer.code.sweep
    program, places, targets = sweep.program, [], []
    inside = [Range(max(program.base, 0x100), max(program.base + 2 * sweep.count, 0x100))]
    differ = sweep.stored != sweep.words
    encrypted = 2 * (len(differ) + 1 - int(differ[::-1].argmax())) if differ.any() else 0
    for view in (program.data, program.opcodes[:encrypted]):
        at, values = longs_into(view, inside)
        offset = values - program.base
        fits = (offset & 1 == 0) & (sweep.score.take(offset >> 1) >= _POINTED_AT)
        places.append(at[fits])
        targets.append(offset[fits] >> 1)
    return np.concatenate(places), np.concatenate(targets)


class _Guesser:
    def __init__(self, explorer: Explorer) -> None:
        self._explorer = explorer
        self._tracer = explorer.tracer
        self._code = explorer.code
        self._marks = np.frombuffer(self._tracer.mark, np.uint8)
        self._places, self._targets = _long_targets(explorer)
        program = self._code.program
        addresses = (program.base + 2 * words for words in (self._targets, self._places))
        self._likely = value_worth(program, *addresses) >= _LIKELY_POINTER
        labelled = self._code.sweep.entered | self._code.sweep.taken
        labelled[self._targets[self._likely]] = True
        self._labelled, self._read = labelled.data, self._code.sweep.read.data

    def _claim(self, start: int, rule: Rule, source: int = -1) -> None:
        self._tracer.trace(start, rule, source)
        if self._tracer.indirect:
            self._explorer.dispatcher.resolve_new(calls=False)

    def _own_score(self, start: int) -> float:
        """A run's score without that of any claimed code it runs into."""
        tracer, code, i = self._tracer, self._code, start
        if tracer.mark[start] != FREE or tracer.run_end(start) is None:
            return -np.inf
        if start in self._explorer.indexed:
            return -np.inf  # a table's base may lie inside a routine, but hardly at its start
        mark, flows, lengths = tracer.mark, code.flow, code.length
        while not mark[i] and flows[i] <= _TRAP:
            i += lengths[i]
        return code.score[start] - (max(code.score[i], 0) if tracer.mark[i] == START else 0)

    def code_like(self, least: float) -> None:
        mark, sweep = self._tracer.mark, self._code.sweep
        for i in np.flatnonzero((sweep.score >= least) & (self._marks == FREE)).tolist():
            while mark[i] == FREE and self._own_score(i) >= least:
                start = i
                while (better := self._best_start(start)) != start:
                    start = better
                self._claim(start, Rule.CODE_LIKE)
                if (
                    mark[start] == FREE
                    or self._code.words[i] == NOP
                    or self._tracer.run_end(i) == start
                ):
                    break  # what lies before the best start is left to the weaker rules

    def _best_start(self, first: int) -> int:
        """The data before a routine may decode into it. Choose where the code really begins."""
        code, mark = self._code, self._tracer.mark
        words, flows, scores = code.words, code.flow, code.score
        best, best_score, i = first, -np.inf, first
        last = min(first + 24, code.sweep.count) - 1
        for start in range(first, last + 1):
            if start > last or mark[start] != FREE or (start == i and flows[i] > _TRAP):
                break
            if start == i:
                last = i if flows[i] == _CALL and words[best] >= _ORI else last
                i += code.length[i]
            if scores[start] + _MOST_FOR_PLACE <= best_score:
                continue
            labelled = self._labelled[start]
            if words[start] == NOP and not labelled:
                continue  # alignment
            place = 10 * labelled - 12 * self._read[start]
            place -= 30 * (words[start] < _ORI and not labelled)  # small numbers read as it
            place += 6 * (start == first and mark[start - 1] != FREE)
            if scores[start] + place + _AFTER_END <= best_score:
                continue
            place += _AFTER_END * code.follows_an_end(start) - 10 * self._ends_text(start)
            hopeful = scores[start] + place > best_score
            if hopeful and (score := self._own_score(start) + place) > best_score:
                best, best_score = start, score
        return best

    def _ends_text(self, i: int) -> bool:
        """A string's last letter and its terminator read as a `move`."""
        tail = self._code.program.data[max(2 * i - 5, 0) : 2 * i + 2]
        return tail[-1] == 0 and all(0x20 <= letter < 0x7F for letter in tail[:-1])

    def address_taken(self) -> None:
        taken = self._explorer.taken
        while taken:
            target, load = taken.pop()
            if self._tracer.mark[target] or self._code.score[target] <= PLAUSIBLE:
                continue
            least = (
                _ADDRESS_TAKEN if self._code.is_placed(target, load) else _ADDRESS_TAKEN_ANYWHERE
            )
            if self._with_inline_data(target) >= least:
                self._claim(target, Rule.ADDRESS_TAKEN, load)

    def pointer_rows(self) -> None:
        marks, sweep, places, targets = self._marks, self._code.sweep, self._places, self._targets
        outside = ~np.isin(marks[places], (START, INSIDE))
        places, targets = places[outside], targets[outside]
        # A routine's first word comes after a return or a jump, or after something claimed.
        heads = (marks[targets - 1] != FREE) | (sweep.words[targets - 1] == RTS)
        good = np.zeros(len(marks) + 16, dtype=np.bool_)
        good[places[heads & (marks[targets] != INSIDE)]] = True
        in_row = np.zeros(len(places), dtype=np.bool_)
        for step in (2, 4, 6, 8):
            in_row |= good[places - step] | good[places + step]
        chosen = in_row & (marks[targets] == FREE) & (heads | (sweep.score[targets] > 16))
        for place, target in zip(places[chosen].tolist(), targets[chosen].tolist(), strict=True):
            if self._own_score(target) >= _POINTER_ROW:
                self._claim(target, Rule.POINTER_ROW, place)

    def among_code(self) -> None:
        """Code keeps company with code, so less evidence will do there."""
        marks, sweep = self._marks, self._code.sweep
        pages = np.logical_or.reduceat(marks == START, np.arange(0, len(marks), _NEAR))
        pages = np.convolve(pages, [1, 1, 1], "full")[1:-1] > 0
        open_ = np.repeat(pages, _NEAR)[: len(marks)] & (marks == FREE) & ~sweep.read
        chosen = (
            self._likely & open_[self._targets] & ~np.isin(marks[self._places], (START, INSIDE))
        )
        for place, target in zip(
            self._places[chosen].tolist(), self._targets[chosen].tolist(), strict=True
        ):
            if self._own_score(target) >= _POINTED_AT and self._ends_well(target):
                self._claim(target, Rule.POINTED_AT, place)
        for i in np.flatnonzero(open_ & (sweep.score >= _AMONG_CODE)).tolist():
            if self._own_score(i) >= _AMONG_CODE and self._ends_well(i):
                self._claim(self._best_start(i), Rule.AMONG_CODE)

    def _ends_well(self, i: int) -> bool:
        """Does the run end in a jump or return of its own?"""
        code, mark = self._code, self._tracer.mark
        while not mark[i] and code.flow[i] < Flow.TRAP:
            i += code.length[i]
        return not mark[i] and code.flow[i] <= Flow.RETURN

    def _with_inline_data(self, start: int) -> float:
        """The score of a run whose first call may be followed by its arguments."""
        code, i = self._code, start
        while code.flow[i] <= Flow.BRANCH and i < start + 16:
            i += code.length[i]
        data = self._tracer.routines.inline.get(i)
        return self._own_score(start) + _INLINE_CALL * bool(
            data and data.size not in (0, "unknown")
        )

    def after_code(self) -> None:
        tracer, code, sweep = self._tracer, self._code, self._code.sweep
        while tracer.ends:
            if tracer.mark[end := tracer.ends.pop()] != FREE or self._claim_if_led_to(end):
                continue
            if code.pads(end) and tracer.mark[end - 2] == START:
                tracer.pad(end)
                end += 1
            i = self._aligned(end, (0, 0xFFFF, NOP))
            if tracer.mark[i] == FREE and not sweep.read[i]:
                fills = i == self._aligned(end, (NOP,)) and self._fills_gap(i)
                if fills or self._own_score(i) >= _AFTER_CODE:
                    self._claim(i, Rule.AFTER_CODE)

    def _claim_if_led_to(self, i: int) -> bool:
        """A run may score badly, if code leads to it and it fits in beside code."""
        tracer, call = self._tracer, self._tracer.previous(i)
        ways = [(Rule.RETURN, call)] if call is not None else []
        ways += [(Rule.BRANCH, at) for at in tracer.jumps_to.get(i, ())]
        ways += [(Rule.CALL, at) for at in tracer.calls_to.get(i, ())]
        if not (ways and tracer.decodes(i)):
            return False
        follows = call is None and tracer.mark[i - 1] in (START, INSIDE)
        if follows or tracer.mark[tracer.run_end(i) or i] == START:
            tracer.trace(i, *ways[0], sure=i)
        return tracer.mark[i] == START

    def _aligned(self, end: int, fills: tuple[int, ...]) -> int:
        i, most = end, min(end + 8, self._code.sweep.count)
        while self._tracer.mark[i] == FREE and self._code.words[i] in fills and i < most:
            i += 1
        return i

    def _fills_gap(self, i: int) -> bool:
        """Do runs that could be code lead exactly to the next code, or make a row of routines?

        Small routines are much alike, and so score no better than a table's rows.
        """
        tracer, sweep = self._tracer, self._code.sweep
        for _ in range(_ROUTINES_IN_A_ROW):
            if (end := tracer.run_end(i)) is None or sweep.read[i]:
                return False
            returns = self._code.words[end - 1] == RTS and self._code.words[i] >= _ORI
            least = _SMALL_ROUTINE if returns else np.inf if sweep.taken[i] else _BETWEEN_CODE
            if self._own_score(i) < least:
                return False
            if tracer.mark[end] == START or not (returns or self._code.follows_an_end(end)):
                return tracer.mark[end] == START
            if tracer.mark[i := self._aligned(end, (NOP,))] == START:
                break
        return True
