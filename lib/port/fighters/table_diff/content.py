"""Is what two rows point at equivalent?"""

from collections import deque

from port.analysis.record_walk import Row, walk_rows
from port.fighters.ownership import Ownership
from port.fighters.table_diff.code import compare_code
from port.fighters.table_diff.data import compare_bytes, compare_walks
from port.fighters.table_diff.pairs import Pair, Step


class Comparison:
    """Follows two builds in step, as far as the fighter's material goes.

    Blanking addresses alone would confuse routines that differ only in what they call or load, so
    each address is followed in turn. Of the engine, only the first routine and its data are looked
    at, and only if they moved: a change there is not a change to the fighter.
    """

    def __init__(self, old: Ownership, new: Ownership) -> None:
        self.old, self.new = old, new
        self._steps: dict[Pair, Step] = {}
        self._jump_tables = [
            {table.table for table in side.xref_graph.survey.jump_tables} for side in (old, new)
        ]

    def rows(self, a: Row, b: Row) -> Step:
        old, new = self.old.xref_graph.program, self.new.xref_graph.program
        first = walk_rows(old, self.old.cast.game, [a])
        second = walk_rows(new, self.new.cast.game, [b])
        outcome = compare_walks(old, new, first, second, b.address)
        todo = deque((pair, 0) for pair in outcome.pairs)
        seen = set()
        while todo and outcome.state != "differs":
            pair, depth = todo.popleft()
            if pair in seen:
                continue
            seen.add(pair)
            engine = self.old.is_engine(pair.old) and self.new.is_engine(pair.new)
            if engine and pair.old == pair.new:
                continue
            if pair not in self._steps:
                self._steps[pair] = self._step(pair)
            step = self._steps[pair]
            outcome.inferred |= step.inferred or pair.guessed
            if step.state == "differs" and not (engine and depth):
                outcome.differs(step.at or pair.new)
            elif step.state != "equal":
                # Another routine, or the same one edited? Nothing here can tell.
                outcome.undecided(step.at or pair.new)
            onward = [p for p in step.pairs if p.view or not engine]
            todo += ((next_pair, depth + 1) for next_pair in onward)
        return outcome

    def _step(self, pair: Pair) -> Step:
        old, new = self.old.xref_graph, self.new.xref_graph
        a, b = pair.old, pair.new
        if not (old.program.holds(a) and new.program.holds(b)):
            same = a == b or (a, b) == (old.program.range.end, new.program.range.end)
            return Step() if same else Step().differs(b)
        if pair.guessed and (old.padding.at(a) or new.padding.at(b)):
            return Step().differs(b)  # two numbers, which any padding would make alike
        if pair.view is None:
            step = compare_code(self.old, self.new, pair)
            # The survey only guessed that this is code, and data would differ where pointers moved.
            doubtful = step.state == "differs" and new.survey.is_inferred(b)
            return Step().undecided(step.at or b) if doubtful else step
        if (name := _table_at(self.old, a)) and name == _table_at(self.new, b):
            return Step()  # its rows are compared apart
        if a in self._jump_tables[0] and b in self._jump_tables[1]:
            return Step()  # the dispatch compares its cases
        if old.is_code(a) or new.is_code(b):
            # The base of a table whose first rows are never used can lie in the code before it.
            return self._bases(pair)
        return compare_bytes(old, new, a, b, pair.view)

    def _bases(self, pair: Pair) -> Step:
        a, b = self.old.xref_graph.block_at(pair.old), self.new.xref_graph.block_at(pair.new)
        if a is None or b is None or pair.old - a != pair.new - b:
            return Step().undecided(pair.new)
        step = Step(inferred=True, pairs=[Pair(a, b, None)])
        ends = self.old.xref_graph.ends[a], self.new.xref_graph.ends[b]
        if not self.new.xref_graph.is_code(ends[1]):
            step.pairs.append(Pair(*ends, pair.view))
        return step


def _table_at(ownership: Ownership, address: int) -> str | None:
    return next((t.name for t in ownership.cast.game.tables if t.address == address), None)
