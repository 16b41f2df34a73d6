"""Free-space candidates: what the length and place of a run of fill say about its being unused."""

import bisect
from collections.abc import Iterator, Sequence

from port.analysis.padding import FillRun, Shortest, fill_runs
from port.core.ranges import Range
from port.rom.image import Program
from port.space.rules import GUARD, Rule

_FOOTER = 0x100
_ALIGNMENT = {0xFF: 0x1000, 0x00: 0x10000}  # by fill byte


def round_end(run: FillRun) -> int | None:
    """The round address it stops at. What starts there may begin with a few fill bytes."""
    past = run.end % _ALIGNMENT[run.fill]
    return run.end - past if past <= GUARD and past < run.size else None


def candidate_runs(program: Program, hinted: Sequence[Range]) -> Iterator[FillRun]:
    """The long runs, and the short ones that a hint calls free. `hinted` is merged."""
    for run in fill_runs(program, Shortest.BLANK if hinted else Shortest.RUN):
        shared = (min(run.end, at.end) - max(run.start, at.start) for at in touching(hinted, run))
        if run.size >= Shortest.RUN or any(size >= Shortest.BLANK for size in shared):
            yield run


def touching(spans: Sequence[Range], run: FillRun) -> Sequence[Range]:
    """Those of the merged `spans` that share a byte with the run."""
    first = bisect.bisect(spans, run.start, key=lambda span: span.end)
    return spans[first : bisect.bisect_left(spans, run.end, first, key=lambda span: span.start)]


def padding_rule(run: FillRun, program: Program, *, between_code: bool) -> Rule:
    """Why the run is taken for padding, or ENCLOSED if there is no reason to."""
    # Some images close with a footer of checksums or vectors.
    at_end = program.range.end - run.end <= (_FOOTER if run.size >= Shortest.GAP else 0)
    if run.size < Shortest.RUN:
        return Rule.ENCLOSED
    if run.fill == 0x00:
        # A linker's image can end in zeros too, but hardly at a round size.
        round_size = 0 in (program.range.end % Shortest.GAP, len(program.data) % Shortest.GAP)
        if run.size >= Shortest.GAP and at_end and round_size:
            return Rule.END_OF_IMAGE
        return Rule.TO_BOUNDARY if run.size >= Shortest.GAP and round_end(run) else Rule.ENCLOSED
    if at_end:
        return Rule.END_OF_IMAGE
    if run.size >= Shortest.PADDING and round_end(run):
        return Rule.TO_BOUNDARY
    if run.size >= Shortest.PADDING and between_code:
        return Rule.BETWEEN_CODE
    return Rule.LONG_RUN if run.size >= Shortest.GAP else Rule.ENCLOSED
