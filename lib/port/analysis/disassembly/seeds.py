"""Disassembly seeds: the board's entry points, a plugin's facts and the user's hints."""

from collections.abc import Iterator

import numpy as np

from port.analysis.disassembly.explore import Explorer
from port.analysis.disassembly.tracer import DATA, INSIDE, PLAUSIBLE, READ, START, Tracer
from port.analysis.record_walk import Walk
from port.analysis.results.rules import Rule
from port.analysis.results.survey import Stop
from port.analysis.superset.sweep import Sweep
from port.analysis.vectors import vectors
from port.core import masks
from port.core.address import hex_address
from port.core.errors import ArgumentError
from port.core.ranges import Range, without
from port.games.hints import Hints
from port.games.records import CODE
from port.rom.image import Program

_INTERRUPTS = range(0x64, 0x80, 4)
_TRAP = 0x4E40


def mark_data(tracer: Tracer, walk: Walk, hints: Hints) -> None:
    program = tracer.code.program
    reserved = without(program.reserved, _past_the_vectors(program))
    data, read = (
        np.array([(span.start, span.end) for span in spans], np.int64).reshape(-1, 2)
        for spans in (hints.data, reserved)
    )
    for spans, mark in (data, DATA), (read, READ), (walk.spans, READ):
        starts, ends = spans[:, :2].T - program.base
        tracer.cover_all(starts >> 1, (ends + 1) >> 1, mark)


def _past_the_vectors(program: Program) -> list[Range]:
    """A program may end its vector table among the traps, and keep code in the rest."""
    end = program.base + 0x100
    slots = range(end - 0x80, end, 4) if program.has_vectors and program.holds(end) else ()
    return [Range(at, end) for at in slots if program.number(at, 1, "data") not in (0, 0xFF)][:1]


def enter(explorer: Explorer, walk: Walk, hints: Hints) -> None:
    tracer, sweep = explorer.tracer, explorer.code.sweep
    whole = sweep.program.range
    data = masks.from_ranges(hints.data, whole)
    for entry in hints.entries:
        if entry in whole and data[entry - whole.start]:
            raise ArgumentError(
                f"{hex_address(entry)} is given as an entry and as data", "Drop one of the hints."
            )
        tracer.trace(_word(sweep, entry, "the entry"), Rule.HINTED_ENTRY)
    given = [(at, target) for at, _, target in vectors(sweep.program)]
    for at, target in (*given, *((-1, entry) for entry in sweep.program.entries)):
        # Unused vectors hold anything.
        if (index := sweep.index(target)) >= 0 and tracer.code.scores_over(index, 2 * PLAUSIBLE):
            tracer.trace(index, Rule.VECTOR, sweep.index(at))
    for link in walk.links:
        if link.to == CODE and sweep.index(link.target) >= 0:
            tracer.trace(sweep.index(link.target), Rule.DECLARED_ENTRY, sweep.index(link.operand))
    for table in hints.tables:
        _word(sweep, table.address & ~1, "the table")
        least = {"word_offset": 2, "long_pointer": 4}.get(table.format or "", 1) * table.count
        if table.count < 1 or not sweep.program.holds(table.address, least):
            raise ArgumentError(
                f"the table at {hex_address(table.address)} cannot have {table.count:,} entries",
                f"The program spans {sweep.program.range}.",
            )
        if table.format:
            explorer.dispatcher.take(
                table, _word(sweep, table.site or table.address & ~1, "the jump")
            )


def enter_used_vectors(explorer: Explorer) -> None:
    """Follow interrupts, and the traps that claimed code takes, however their handlers score."""
    tracer, code = explorer.tracer, explorer.code
    while waiting := [
        (at, index) for at, index, used in _unfollowed(explorer) if used and tracer.decodes(index)
    ]:
        for at, index in waiting:
            tracer.trace(index, Rule.VECTOR, code.sweep.index(at))
        explorer.settle()


def vector_stops(explorer: Explorer) -> Iterator[Stop]:
    """The vectors that were not followed, though they are used or their targets could run."""
    tracer, sweep = explorer.tracer, explorer.code.sweep
    for _, index, used in _unfollowed(explorer):
        if tracer.decodes(index) or (used and sweep.stored[index] not in (0, 0xFFFF)):
            yield Stop(sweep.address(index), "vector")


def _unfollowed(explorer: Explorer) -> Iterator[tuple[int, int, bool]]:
    """Each vector whose target is not code: where it is, the target's word, and if it is used."""
    tracer, sweep = explorer.tracer, explorer.code.sweep
    left = [
        (at, index)
        for at, _, target in vectors(sweep.program)
        if (index := sweep.index(target)) >= 0
        and tracer.mark[index] != START
        and tracer.mark[sweep.index(at)] not in (START, INSIDE)
    ]
    words = sweep.words[explorer.starts()] if left else sweep.words[:0]
    traps = 0x80 + 4 * (words[words & 0xFFF0 == _TRAP] & 15)
    used = {*_INTERRUPTS, *traps.tolist()}
    return ((at, index, at - sweep.program.base in used) for at, index in left)


def enter_known_code(tracer: Tracer, hints: Hints) -> None:
    sweep = tracer.code.sweep
    for span in hints.code:
        index = _word(sweep, span.start, "the code")
        while index < sweep.count and sweep.address(index) < span.end:
            if tracer.mark[index] != START:
                tracer.trace(index, Rule.HINTED_CODE)
            index += tracer.code.length[index]
    for address in sorted(hints.executed):  # a trace also holds RAM and other ROMs
        if (index := sweep.index(address)) >= 0 and tracer.mark[index] != START:
            tracer.trace(index, Rule.EXECUTED)


def _word(sweep: Sweep, address: int, what: str) -> int:
    if (index := sweep.index(address)) < 0:
        fault = "odd" if address & 1 else "outside the program"
        raise ArgumentError(
            f"{what} at {hex_address(address)} is {fault}",
            f"Give an even address in {sweep.program.range}.",
        )
    return index
