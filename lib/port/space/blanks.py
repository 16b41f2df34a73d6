"""Runs of one fill byte, and what their shape and place say about their being padding."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from port.core import masks
from port.core.ranges import Range
from port.rom.image import Program
from port.space.rules import GUARD, SHORTEST_RUN, Rule

SHORTEST_HINTED_RUN = 8
LONG_RUN = 0x1000
SHORTEST_PLACED_RUN = 0x100  # of 0xFF, to a boundary or between routines
FOOTER = 0x100
BOUNDARY = {0xFF: 0x1000, 0x00: 0x10000}  # by fill byte


class Run(NamedTuple):
    start: int
    end: int
    fill: int

    @property
    def size(self) -> int:
        return self.end - self.start

    @property
    def boundary(self) -> int | None:
        """The round address it stops at. What starts there may begin with a few fill bytes."""
        past = self.end % BOUNDARY[self.fill]
        return self.end - past if past <= GUARD and past < self.size else None


def iter_runs(program: Program, hinted: Sequence[Range]) -> Iterator[Run]:
    """Runs in the stored bytes, and those that are blank only once decrypted."""
    views = [program.data]
    if program.limit is not None:
        views.append(program.opcodes[: max(program.limit - program.base, 0)])
    for view in views:
        cells = np.frombuffer(view, np.uint8)
        for fill in BOUNDARY:
            starts, ends = (edge + program.base for edge in masks.runs(cells == fill))
            wanted = ends - starts >= SHORTEST_RUN
            for hint in hinted:
                shared = np.minimum(ends, hint.end) - np.maximum(starts, hint.start)
                wanted |= shared >= SHORTEST_HINTED_RUN
            for start, end in zip(starts[wanted].tolist(), ends[wanted].tolist(), strict=True):
                yield Run(start, end, fill)


def padding_rule(run: Run, program: Program, *, between_code: bool) -> Rule:
    """Why the run is taken for padding, or ENCLOSED if there is no reason to."""
    # Some images close with a footer of checksums or vectors.
    at_end = program.range.end - run.end <= (FOOTER if run.size >= LONG_RUN else 0)
    if run.size < SHORTEST_RUN:
        return Rule.ENCLOSED
    if run.fill == 0x00:
        # A linker's image can end in zeros too, but hardly at a round size.
        round_end = 0 in (program.range.end % LONG_RUN, len(program.data) % LONG_RUN)
        if run.size >= LONG_RUN and at_end and round_end:
            return Rule.END_OF_IMAGE
        return Rule.TO_BOUNDARY if run.size >= LONG_RUN and run.boundary else Rule.ENCLOSED
    if at_end:
        return Rule.END_OF_IMAGE
    if run.size >= SHORTEST_PLACED_RUN and run.boundary:
        return Rule.TO_BOUNDARY
    if run.size >= SHORTEST_PLACED_RUN and between_code:
        return Rule.BETWEEN_CODE
    return Rule.LONG_RUN if run.size >= LONG_RUN else Rule.ENCLOSED
