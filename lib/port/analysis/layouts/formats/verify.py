"""Check a walk by inferred formats against the program, before anything is built on it."""

from collections.abc import Sequence

import attrs
import numpy as np

from port.analysis.cfg import graph_of
from port.analysis.layouts.formats.inference import Inferred
from port.analysis.record_walk import Walk
from port.analysis.results.survey import Survey
from port.core.address import hex_address
from port.games.records import CODE, TO_FIRST_TARGET
from port.m68k.decode import decode


def fault_in(
    survey: Survey, inferred: Inferred, walk: Walk, numbers: Sequence[int] = ()
) -> str | None:
    """Why the data cannot be in these formats, or is not known whole. None if it fits.

    `numbers` are places that the user knows to hold no address.
    """
    for stop in walk.stops:
        losses = (loss for loss in inferred.losses if loss.format == stop.format)
        loss = next(losses, None) if stop.reason == "unknown" else None
        why = f"{loss.why} (at {hex_address(loss.at)})" if loss else stop.reason
        return f"the record at {hex_address(stop.at)} cannot be read: {why}"
    graph, base = graph_of(survey), survey.program.base
    starts, ends = (walk.spans[walk.spans[:, 3] > 0, n] for n in (0, 1))
    code = survey.derived("reached starts", lambda: survey.starts[~survey.inferred])
    if (inside := code.searchsorted(starts) != code.searchsorted(ends)).any():
        return f"the record at {hex_address(int(starts[inside][0]))} would cover code"
    if (named := _named_in_a_list(survey, inferred, walk)) is not None:
        return f"a list would run on through {hex_address(named)}, where something else starts"
    if clash := _clash(walk, numbers):
        return f"the bytes at {hex_address(clash)} would be a link, and something else"
    handed = 0
    for name in {record.format for record in walk.records} if inferred.handed else ():
        handed |= inferred.handed.get(name or "", 0)
    for link in walk.links:
        if link.to == CODE and link.target not in graph.starts:
            return f"the link at {hex_address(link.operand)} leads to no known code"
        if link.to == CODE and handed and graph.arguments[graph.row(link.target)] & handed:
            return f"the routine at {hex_address(link.target)} may read on in the record"
        if link.to is None and (
            not survey.program.holds(link.target) or survey.code[link.target - base]
        ):
            return f"the link at {hex_address(link.operand)} leads to no data"
    return None


def missed_routines(survey: Survey, inferred: Inferred, walk: Walk) -> list[int]:
    """What the data makes its reader jump to and the survey took for data, if all else fits."""
    program, spans = survey.program, walk.spans
    missed = {
        link.target
        for link in walk.links
        if link.to == CODE and program.holds(link.target) and not link.target % 2
        if not survey.code[link.target - program.base]
        if not ((spans[:, 0] <= link.target) & (link.target < spans[:, 1])).any()
        if decode(program.opcodes, link.target, program.base)
    }
    rest = tuple(link for link in walk.links if link.to != CODE or link.target not in missed)
    fits = missed and not fault_in(survey, inferred, attrs.evolve(walk, links=rest))
    return sorted(missed) if fits else []


def _named_in_a_list(survey: Survey, inferred: Inferred, walk: Walk) -> int | None:
    """Reaching its first target shows where a list ends only if nothing else lies between."""
    lists = {
        name
        for name, record in inferred.records.items()
        if any(field.count == TO_FIRST_TARGET for field in record.fields)
    }
    named = survey.derived("proven targets", lambda: np.unique(survey.proven.target))
    for record in (record for record in walk.records if record.format in lists):
        after = int(named.searchsorted(record.start, "right"))
        if after < len(named) and named[after] < record.end:
            return int(named[after])
    return None


def _clash(walk: Walk, numbers: Sequence[int]) -> int | None:
    """A link that overlaps another, or is among `numbers`."""
    links = np.array(
        sorted({(link.operand, link.size, link.target) for link in walk.links}), np.int64
    )
    starts, sizes, _ = links.reshape(-1, 3).T
    wrong = np.isin(starts, numbers)
    wrong[:-1] |= starts[:-1] + sizes[:-1] > starts[1:]
    return int(starts[wrong][0]) if wrong.any() else None
