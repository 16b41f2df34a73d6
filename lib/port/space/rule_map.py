"""A rule for each byte of a range, and the regions that they make."""

from collections.abc import Iterable
from typing import Any, Generic, TypeVar

import attrs
import numpy as np
from numpy.typing import NDArray

from port.core import masks
from port.core.masks import Ints, Mask
from port.core.ranges import Range
from port.core.result import Finding, Gap, Listing
from port.space.model import Class, Region
from port.space.rules import MEANING, Mark, Rule

S = TypeVar("S")


@attrs.frozen(eq=False)
class Regions:
    """Columns with a row for each run of bytes that one rule has won."""

    edges: Ints  # with the end of the last
    rules: NDArray[np.uint8]
    by: NDArray[np.int32]  # the address plus one

    @property
    def listing(self) -> Listing[Region]:
        return Listing(len(self.rules), self._region)

    @property
    def seatable(self) -> tuple[Range, ...]:
        first, last = (self.edges[at].tolist() for at in masks.runs(self._of_class("seatable")))
        return tuple(map(Range, first, last))

    def totals(self, *classes: Class) -> dict[str, Any]:
        """The fields that `ProgramSpace` and `RamSpace` share, and the sizes of more classes."""
        sizes, largest = np.diff(self.edges), max(self.seatable, key=lambda r: r.size, default=None)
        classes += ("unknown", "seatable", "referenced", "reserved", "doubtful")
        return {
            **{class_: int(sizes[self._of_class(class_)].sum()) for class_ in classes},
            "size": int(sizes.sum()),
            "largest_run": largest.size if largest else 0,
            "largest_run_at": largest,
        }

    def _of_class(self, class_: Class) -> Mask:
        return np.isin(self.rules, [rule for rule in Rule if MEANING[rule][0] == class_])

    def _region(self, index: int) -> Region:
        rule, by = Rule(self.rules.item(index)), self.by.item(index)
        class_, evidence = MEANING[rule]
        start, end = self.edges[index : index + 2].tolist()
        return Region(start, end, class_, rule.name.lower(), evidence, by - 1 if by else None)


@attrs.frozen(eq=False)
class Census(Generic[S]):
    space: S
    columns: Regions
    seatable: tuple[Range, ...]
    gaps: tuple[Gap, ...]
    findings: tuple[Finding, ...] = ()
    examined: tuple[str, ...] = ()

    @property
    def regions(self) -> Listing[Region]:
        return self.columns.listing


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

    def regions(self) -> Regions:
        starts = np.flatnonzero(np.diff(self.rules, prepend=~self.rules[:1]))
        edges = np.append(starts, self.whole.size) + self.whole.start
        return Regions(edges, self.rules[starts], self._by[starts])
