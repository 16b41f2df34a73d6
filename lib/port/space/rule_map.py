"""A rule for each byte of a range, and the regions that they make."""

from collections.abc import Iterable

import attrs
import numpy as np
from numpy.typing import NDArray

from port.core import masks
from port.core.masks import Ints, Mask
from port.core.ranges import Range
from port.core.result import Listing
from port.space.model import Class, Region
from port.space.rules import MEANING, Mark, Rule


@attrs.frozen(eq=False)
class Regions:
    """Columns with a row for each run of bytes that one rule has won."""

    edges: Ints  # with the end of the last
    rules: NDArray[np.uint8]
    by: NDArray[np.int32]  # the address plus one

    @property
    def listing(self) -> Listing[Region]:
        return Listing(len(self.rules), self._region)

    def _region(self, index: int) -> Region:
        rule, by = Rule(self.rules.item(index)), self.by.item(index)
        class_, evidence = MEANING[rule]
        start, end = self.edges[index : index + 2].tolist()
        return Region(start, end, class_, rule.name.lower(), evidence, by - 1 if by else None)


class RuleMap:
    """The winning rule for each byte."""

    def __init__(self, whole: Range) -> None:
        self.whole = whole
        self.rules = np.zeros(whole.size, np.uint8)
        self._by = np.zeros(whole.size, np.int32)  # the address plus one

    def cover(self, rule: Rule, where: Mask | Iterable[Range]) -> None:
        """Use this before `mark`."""
        if isinstance(where, np.ndarray):
            np.maximum(self.rules, where.view(np.uint8) * np.uint8(rule), out=self.rules)
            return
        for span in where:
            self.mark(Mark(rule, span.start, span.end), self.whole.start, self.whole.end)

    def mark(self, mark: Mark, start: int, end: int) -> None:
        """Apply the part of `mark` that lies between `start` and `end`."""
        if (start := max(mark.start, start)) < (end := min(mark.end, end)):
            cells = slice(start - self.whole.start, end - self.whole.start)
            won = self.rules[cells] < mark.rule
            self.rules[cells][won] = mark.rule
            self._by[cells][won] = 0 if mark.by is None else mark.by + 1

    def regions(self) -> tuple[Regions, dict[Class, int], tuple[Range, ...]]:
        """With the size of each class, and the seatable ranges."""
        changes = np.flatnonzero(self.rules[1:] != self.rules[:-1]) + 1
        edges = np.unique(np.concatenate([[0], changes, [self.whole.size]]))
        rules, by = self.rules[edges[:-1]], self._by[edges[:-1]]
        edges += self.whole.start
        sizes = {class_: 0 for class_, _ in MEANING.values()}
        lengths = np.diff(edges)
        for rule, (class_, _) in MEANING.items():
            sizes[class_] += int(lengths[rules == rule].sum())
        free = np.isin(rules, [rule for rule in Rule if MEANING[rule][0] == "seatable"])
        first, last = (edges[index].tolist() for index in masks.runs(free))
        return Regions(edges, rules, by), sizes, tuple(map(Range, first, last))
