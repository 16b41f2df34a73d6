"""Find orphans: code and data that a hack left unchanged, but made unreachable.

The program is cut into pieces at every place that something refers to. A piece is an orphan if a
reference that the hack removed led to it, directly or not, and nothing else still does.
"""

import bisect
from collections.abc import Iterator

import attrs
import numpy as np

from port.analysis.cfg import graph_of
from port.analysis.results.survey import Survey
from port.core import masks
from port.core.masks import Ints, Mask
from port.core.ranges import Range
from port.hacks.base import direct_references
from port.hacks.copies import copied_length
from port.hacks.hack import HackDiff, holders

_REACH = 0x1000  # of data of unknown length, from the place that is referred to
_LONGEST_COPY = 0x10000


@attrs.frozen(order=True)
class CopiedRange:
    range: Range
    to: int
    by_reader: bool


@attrs.frozen(eq=False)
class Orphans:
    abandoned: Mask
    sure: Mask  # the part of it that is not merely the possible tail of some data
    copies: tuple[CopiedRange, ...]  # what the hack copied, and redirected a reference to

    def moved_to(self, address: int) -> int | None:
        index = bisect.bisect(self.copies, address, key=lambda copy: copy.range.start)
        if index and address in (copy := self.copies[index - 1]).range:
            return address + copy.to - copy.range.start
        return None


def find_orphans(diff: HackDiff, shared: Mask) -> Orphans:
    """`shared` holds edits that the other hack makes too, which orphan nothing of its."""
    baseline, frame = diff.baseline, diff.baseline.frame
    if not (diff.claimed & ~baseline.blank & ~shared).any():
        return Orphans(frame.empty(), frame.empty(), ())
    old, new = _edges(baseline.survey, frame.whole), _edges(diff.rom.survey, frame.whole)
    edited = frame.each(diff.claimed, old[0])
    new = new[:, frame.each(diff.claimed & ~_dead_tails(diff, old, new), new[0])]
    cuts = _cuts(diff, old, new)
    old_pieces, new_pieces = (cuts.searchsorted(edges, "right") - 1 for edges in (old, new))

    lost = old_pieces[1, edited & ~frame.each(shared, old[0])]
    suspect = _downstream(old_pieces, lost, np.ones(len(cuts), np.bool_))
    suspect &= ~frame.each(diff.claimed, cuts)  # what the hack wrote counts as reachable
    now = np.hstack([old_pieces[:, ~edited], new_pieces])
    dead = suspect & ~_downstream(now, now[1, ~suspect[now[0]]], suspect)

    starts, ends = cuts[dead], np.append(cuts[1:], frame.whole.end)[dead]
    abandoned = masks.from_spans(starts, ends, frame.whole) & ~baseline.blank
    copies = tuple(sorted(_copies(diff, cuts)))
    sure = abandoned & (baseline.known | frame.mask(copy.range for copy in copies))
    near = masks.from_spans(starts, starts + _REACH, frame.whole)
    return Orphans(sure | (abandoned & near), sure, copies)


def _edges(survey: Survey, whole: Range) -> Ints:
    """The graph's edges, as two rows: references, each jump to its table, and code that runs on."""
    refs, runs_on = direct_references(survey), graph_of(survey).falls
    following = survey.starts + survey.lengths
    # After a call with inline data, the next instruction is where it comes back.
    following[:-1] = np.where(np.diff(survey.starts) < 0x100, survey.starts[1:], following[:-1])
    # A jump table that nothing names lies at a distance from its jump, or in a larger record.
    ways = [
        (t.table - 1 if t.format == "long_pointer" else t.site, t.table) for t in survey.jump_tables
    ]
    tables = np.array(ways, np.int64).reshape(-1, 2)
    tables = tables[~np.isin(tables[:, 1], refs.target)]
    edges = np.hstack(
        [[holders(refs), refs.target], [survey.starts[runs_on], following[runs_on]], tables.T]
    )
    return edges[:, ((edges >= whole.start) & (edges < whole.end)).all(axis=0)]


def _dead_tails(diff: HackDiff, old: Ints, new: Ints) -> Mask:
    """What follows a return or jump that was written into old code, with nothing leading to it.

    The rest of a cut instruction, or nops that pad it, can read as code that runs on.
    """
    baseline, frame, survey = diff.baseline, diff.baseline.frame, diff.rom.survey
    starts, whole = survey.starts, frame.whole

    def among(addresses: Ints, others: Ints) -> Mask:
        return frame.each(masks.at_points(others, whole), addresses)

    ran_on = among(new[0], starts) & ~among(new[0], holders(direct_references(survey)))
    entries = baseline.survey.starts[~among(baseline.survey.starts, old[1])]
    kept = old[1, ~frame.each(diff.claimed, old[0])]
    hinted = np.array(diff.rom.hints.entries, np.int64)
    named = np.concatenate([new[1, ~ran_on], kept, entries, hinted])
    run_into, dead = among(starts, new[1, ran_on]), np.zeros(len(starts), np.bool_)
    suspects = frame.each(diff.claimed & baseline.code, starts) & ~among(starts, named)
    for k in np.flatnonzero(suspects).tolist():
        dead[k] = not run_into[k] or dead[k - 1]
    return masks.from_spans(starts[dead], (starts + survey.lengths)[dead], frame.whole)


def _cuts(diff: HackDiff, old: Ints, new: Ints) -> Ints:
    """A table of known length stays whole, though code may name a column or a row of it."""
    baseline, frame, survey = diff.baseline, diff.baseline.frame, diff.baseline.survey
    whole = [*baseline.tables, *(jumps.range for jumps in survey.jump_tables)]
    inner = frame.mask(Range(r.start + 1, r.end) for r in whole if r.size) & ~baseline.code

    def marked(*addresses: Ints) -> Mask:
        return masks.at_points(np.concatenate(addresses), frame.whole)

    # Straight code is one piece, up to the next instruction that nothing runs into.
    starts = marked(survey.starts)
    run_into = marked(old[1, frame.each(starts, old[0])])
    cuts = (marked(survey.references.target, new[1]) | (starts & ~run_into)) & ~inner
    for mask in (baseline.code, baseline.blank, diff.claimed):
        cuts[1:] |= mask[1:] != mask[:-1]
    cuts |= marked(np.array([frame.whole.start, *(at for r in whole for at in (r.start, r.end))]))
    return frame.whole.start + np.flatnonzero(cuts)


def _downstream(edges: Ints, seeds: Ints, allowed: Mask) -> Mask:
    """The pieces that `seeds` lead to through `allowed` ones, themselves included."""
    edges = edges[:, edges[0] != edges[1]]
    edges = edges[:, allowed[edges[0]]]
    order = np.argsort(edges[0], kind="stable")
    first = masks.as_ints(edges[0, order].searchsorted(np.arange(len(allowed) + 1)))
    targets, is_open = masks.as_ints(edges[1, order]), bytearray(allowed)
    pending = masks.distinct(seeds[allowed[seeds]]).tolist()
    while pending:
        if is_open[piece := pending.pop()]:
            is_open[piece] = False
            pending += targets[first[piece] : first[piece + 1]]
    return allowed & ~np.frombuffer(is_open, np.bool_)


def _copies(diff: HackDiff, cuts: Ints) -> Iterator[CopiedRange]:
    baseline, hack = diff.baseline, diff.given.program
    game = baseline.rom.game
    declared = set()
    for was, span in zip(game.tables if game else (), baseline.tables, strict=True):
        if (to := diff.tables[was.name].address) != was.address:
            declared.add(was.address)
            yield CopiedRange(span, to, by_reader=True)
    for old, new, by_reader in diff.redirects:
        if old not in declared and baseline.frame.has(diff.claimed, new):
            ends = baseline.survey.functions if baseline.frame.has(baseline.code, old) else cuts
            if size := copied_length(baseline, hack, old, new, _to_next(ends, old)):
                yield CopiedRange(Range(old, old + size), new, by_reader)


def _to_next(places: Ints, start: int) -> int:
    after = places[places.searchsorted(start, "right") :][:1].tolist()
    return min([_LONGEST_COPY, *(end - start for end in after)])
