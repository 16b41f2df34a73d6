"""Recursive traversal: follow execution from a start, and claim the instructions on the way."""

from collections import defaultdict

import numpy as np

from port.analysis.disassembly.routines import CallSummaries
from port.analysis.results.rules import Rule
from port.analysis.results.survey import Stop
from port.analysis.superset.code import RTS, Code
from port.analysis.superset.sweep import INDIRECT
from port.core import masks
from port.core.masks import Ints
from port.m68k.forms import Flow

# What a word is. READ is data as far as anyone has seen, which only a real path can overrule.
FREE, START, INSIDE, READ, DATA = range(5)
PLAUSIBLE = -14  # a run that scores less is not entered on a guess
_HOPELESS = -36  # nor this, even after a call in reached code
_RIVAL = 8  # a run that scores more may take the first instructions of a guess
_PUSHES = (0x2F00, 0x2E80, 0x4840)  # move.l to -(sp) and to (sp), and pea
_INSIDE = bytes([INSIDE])
# Looking up a member of an enum takes as long as claiming an instruction.
_BY_CALL, _BY_BRANCH, _BY_RETURN = Rule.CALL, Rule.BRANCH, Rule.RETURN
_BRANCH, _CALL, _TRAP, _JUMP, _RETURN = range(Flow.BRANCH, Flow.RETURN + 1)
_INVALID = int(Flow.INVALID)


class Tracer:
    """All positions are word indexes."""

    def __init__(self, code: Code) -> None:
        self.code = code
        self.routines = CallSummaries(code)
        self.mark = bytearray(len(code.words))
        # Words that something refers to, so that no table of unknown length runs over them.
        # `labels` starts with what likely code names. `named` has only what claimed code names.
        self.labels = code.sweep.read | code.sweep.loaded | code.sweep.entered
        self.named = np.zeros_like(self.labels)
        self.before = bytearray(len(code.words))  # the length of the instruction that runs into it
        self.junction = bytearray(len(code.words))  # there may be other ways in
        self.touches = self.routines.touches
        self.guessing = False
        self.causes: dict[int, tuple[Rule, int]] = {}  # why each run was entered, and from where
        self.jumps_to: dict[int, list[int]] = defaultdict(list)
        self.calls_to: dict[int, list[int]] = defaultdict(list)
        self.no_return: set[int] = set()  # calls that the next word does not follow
        self.inline: dict[int, int] = {}  # where data after a call starts, and its words
        self.stops: dict[int, Stop] = {}
        self._linked: set[int] = set()
        # Logs that the other passes work through.
        self.indirect: list[int] = []  # jumps and calls through a register
        self.ends: list[
            int
        ] = []  # after each run that does not go on; and runs that scored too low
        self.joins: list[int] = []  # claimed instructions that gained a way in

    def cover(self, start: int, end: int, mark: int) -> None:
        """Mark the free words of a range as data."""
        start, end = max(start, 0), min(end, self.code.sweep.count)
        self.mark[start:end] = self.mark[start:end].replace(b"\0", bytes([mark]))

    def cover_all(self, starts: Ints, ends: Ints, mark: int) -> None:
        """The same for many ranges."""
        starts, ends = np.maximum(starts, 0), np.minimum(ends, self.code.sweep.count)
        marks = np.frombuffer(self.mark, np.uint8)
        words = masks.spread(starts, ends)
        marks[words[marks[words] == FREE]] = mark

    def name(self, words: Ints | int) -> None:
        """Note that claimed code uses the addresses of these words."""
        self.labels[words] = self.named[words] = True

    def is_guess(self, i: int) -> bool:
        """Does a run start here that was only guessed, with an instruction that leads nowhere?"""
        rule = self.causes.get(i, (Rule.VECTOR,))[0]
        led_to = i in self.jumps_to or i in self.calls_to or self.before[i]
        return rule.evidence == "inferred" and not led_to and not self.code.flow[i]

    def retract(self, i: int) -> None:
        """Give up the first instruction of a guessed run."""
        after, cause = i + self.code.length[i], self.causes.pop(i)
        self.mark[i:after], self.before[after] = bytes(after - i), 0
        if self.mark[after] == START:
            self.causes.setdefault(after, cause)

    def clear_way(self, start: int) -> None:
        """A guess may have begun in the last words of this run, which something leads to."""
        code, mark = self.code, self.mark
        run = code.run(start) if code.score[start] > _RIVAL else []
        if run and code.flow[run[-1]] >= _JUMP and all(mark[i] != START for i in run):
            for i in range(start + 1, run[-1] + code.length[run[-1]]):
                if mark[i] == START and self.is_guess(i):
                    self.retract(i)

    def pad(self, i: int) -> None:
        """Claim a `nop` that nothing runs. It leads nowhere either."""
        self.mark[i], self.causes[i] = START, (Rule.AFTER_CODE, -1)

    def previous(self, i: int) -> int | None:
        """The instruction that runs on into `i`."""
        return i - self.before[i] if self.before[i] else None

    def run_end(self, start: int) -> int | None:
        """Where the run from `start` ends or meets claimed code; None if it overlaps anything."""
        mark, flows, lengths, i = self.mark, self.code.flow, self.code.length, start
        while not mark[i] and flows[i] < _CALL:
            i += lengths[i]
        if mark[i] != START and flows[i] != _INVALID:
            i += lengths[i]
        return i if mark.count(FREE, start, i) == i - start else None

    def admits(self, i: int) -> bool:
        """Could code start here?"""
        if self.mark[i] == START:
            return True
        return self.code.scores_over(i, PLAUSIBLE) and self.run_end(i) is not None

    def decodes(self, i: int) -> bool:
        """Is there a valid run here that overlaps nothing, however it scores?"""
        code = self.code
        valid = not code.reads_as_numbers(i) and code.words[i] and code.run(i)
        return bool(valid) and self.run_end(i) is not None

    def link(self, source: int, target: int, rule: Rule) -> None:
        """Record a jump or call that had to be worked out, and follow it."""
        is_call = self.code.flow[source] == _CALL and self.code.target[source] < 0
        edges = self.calls_to if is_call else self.jumps_to
        if self.mark[source] != START:  # a table that was given without its jump
            self.trace(target, rule, source)
        elif source << 32 | target not in self._linked:
            self._linked.add(source << 32 | target)
            edges[target].append(source)
            self.junction[target] = True
            if self.mark[target] == START:
                self.joins.append(target)
            else:
                self.trace(target, rule, source)

    def trace(self, start: int, rule: Rule, source: int = -1, sure: int = -1) -> None:
        """Claim the run from `start`, and every run that it leads to. `sure` needs no score."""
        code, mark, before, junction = self.code, self.mark, self.before, self.junction
        flows, lengths, targets, scores = code.flow, code.length, code.target, code.score
        jumps_to, calls_to, joins, run_end = self.jumps_to, self.calls_to, self.joins, self.run_end
        todo, guessing, causes = [(start, rule, source)], self.guessing, self.causes
        returns, inline = self.routines.returns, self.routines.inline
        while todo:
            i, rule, source = todo.pop()
            if mark[i] == START:
                joins.append(i)
                continue
            is_doubted = guessing and scores[i] <= PLAUSIBLE and i != sure
            if is_doubted and not code.scores_over(i, PLAUSIBLE):
                self.ends.append(i)
                continue
            if (end := run_end(i)) is None and guessing and source >= 0:
                self.clear_way(i)
                end = run_end(i)
            if end is not None:
                mark[i:end] = _INSIDE * (end - i)
            elif guessing:
                continue
            else:
                end = self._overlay(i)
            causes[i] = rule, source
            while i < end:
                mark[i], length = START, lengths[i]
                if flow := flows[i]:
                    if _CALL <= flow <= _TRAP:
                        after = i + length
                        if returns[i] and i not in inline and scores[after] > _HOPELESS:
                            todo.append((after, _BY_RETURN, i))
                            before[after] = length
                        else:
                            self._resume(i, after, todo)
                    elif flow >= _JUMP:
                        self.ends.append(i + length)
                    if (target := targets[i]) >= 0:
                        (calls_to if flow == _CALL else jumps_to)[target].append(i)
                        junction[target] = True
                        if mark[target] == START:
                            joins.append(target)
                        else:
                            todo.append((target, _BY_CALL if flow == _CALL else _BY_BRANCH, i))
                    elif flow == _TRAP and (handler := code.trap_handler(i)) is not None:
                        calls_to[handler].append(i)  # it is entered as a vector
                        junction[handler] = True
                        joins.append(handler)
                    elif target == INDIRECT and self._is_indirect(i):
                        self.indirect.append(i)
                    if flow != _BRANCH:
                        break
                i += length
                before[i] = length
            else:
                if mark[i] == START:
                    joins.append(i)
                else:
                    self._stop(i)

    def _overlay(self, i: int) -> int:
        """Mark the extension words of a real run that crosses claimed words, and return its end."""
        mark, flows, lengths = self.mark, self.code.flow, self.code.length
        while mark[i] not in (START, DATA) and flows[i] != _INVALID:
            after = i + lengths[i]
            if mark[i] or START in mark[i:after]:
                self.cover(i + 1, after, INSIDE)  # overlapping instructions: rare, but real
            else:
                mark[i + 1 : after] = _INSIDE * (after - i - 1)
            if flows[i] >= _CALL:
                return after
            i = after
        return i

    def _is_indirect(self, i: int) -> bool:
        if self.code.flow[i] != _RETURN:
            return self.code.flow[i] in (_CALL, _JUMP)
        # `move.l X,-(sp)` and `rts` jump to X. A handler may have built any exception frame.
        words, before = self.code.words, self.before[i]
        return words[i] != RTS or (before > 0 and words[i - before] & 0xFFC0 in _PUSHES)

    def _resume(self, call: int, after: int, todo: list[tuple[int, Rule, int]]) -> None:
        """Queue the place that a call returns to, if it does."""
        routines, back = self.routines, after
        if data := routines.inline.get(call):
            routines.exits.add(data.exit)
            if data.size == "text":
                end = self.code.program.data.find(0, 2 * after)
                back = end // 2 + 1 if end >= 0 else -1
            else:
                back = -1 if data.size == "unknown" else after + (data.size + 1) // 2
                self.indirect += [call] if routines.switch_of(call) else []
        if after < back <= self.code.sweep.count:
            self.inline[after] = back - after
            self.cover(after, back, READ)
        if routines.returns[call] and after <= back <= self.code.sweep.count:
            if self.mark[back] == START or self.code.scores_over(back, _HOPELESS):
                todo.append((back, Rule.RETURN if back == after else Rule.INLINE_DATA, call))
                if back == after:
                    self.before[after] = after - call
                    return
            elif back == after and self.code.flow[call] == _CALL:  # a trap may end the task
                self._stop(after)
        self.no_return.add(call)
        self.ends.append(after)

    def _stop(self, i: int) -> None:
        sweep = self.code.sweep
        if i + self.code.length[i] > sweep.count:
            self.stops[i] = Stop(sweep.address(i), "truncated")
        else:
            illegal = self.code.flow[i] == Flow.INVALID and self.mark[i] != DATA
            self.stops[i] = Stop(sweep.address(i), "illegal" if illegal else "data")
