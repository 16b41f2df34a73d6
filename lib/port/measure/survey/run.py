"""The survey from start to finish."""

from collections.abc import Iterator

import numpy as np

from port.core.address import BUS_MASK, hex_address
from port.core.errors import ArgumentError
from port.games.hints import Hints
from port.games.records import CODE, Game
from port.measure.survey.code import Code
from port.measure.survey.collect import collect
from port.measure.survey.explore import Explorer
from port.measure.survey.infer import infer
from port.measure.survey.model import Survey
from port.measure.survey.rules import Rule
from port.measure.survey.sweep import Sweep, sweep
from port.measure.survey.tracer import DATA, PLAUSIBLE, READ
from port.measure.walk import Walk, walk_game
from port.rom.image import Program, View

_VECTORS = range(4, 0x100, 4)


def run_survey(program: Program, game: Game | None = None, hints: Hints | None = None) -> Survey:
    hints = hints or Hints()
    swept = sweep(program)
    walk = walk_game(program, game, sprites=False) if game else Walk()
    counts = {t.address: t.count for t in game.tables if t.count} if game else {}
    explorer = Explorer(Code(swept), counts)
    tracer, base = explorer.tracer, program.base

    for known, mark in (
        (hints.data, DATA),
        ((*program.reserved, *(r.range for r in walk.records)), READ),
    ):
        for extent in known:
            tracer.cover((extent.start - base) >> 1, (extent.end - base + 1) >> 1, mark)
    for entry in hints.entries:
        if swept.index(entry) < 0:
            fault = "odd" if entry & 1 else "outside the program"
            raise ArgumentError(
                f"the entry {hex_address(entry)} is {fault}",
                f"Give an even address in {program.range}.",
            )
        tracer.trace(swept.index(entry), Rule.HINTED_ENTRY)
    for vector, entry in vectors(swept):
        tracer.trace(entry, Rule.VECTOR, vector)
    for link in walk.links:
        if link.to == CODE and swept.index(link.target) >= 0:
            tracer.trace(swept.index(link.target), Rule.DECLARED_ENTRY, swept.index(link.operand))
    explorer.settle()
    reached = explorer.starts()
    infer(explorer)
    return collect(explorer, ~np.isin(explorer.starts(), reached), walk, hints)


def vectors(swept: Sweep) -> Iterator[tuple[int, int]]:
    """The word index of each exception vector that leads to something like code, and of that."""
    program = swept.program
    for offset in _VECTORS if program.has_vectors else ():
        if program.holds(program.base + offset, 4):
            # Only the reset vector is fetched as program.
            view: View = "opcode" if offset == 4 else "data"
            entry = swept.index(program.number(program.base + offset, 4, view) & BUS_MASK)
            if entry >= 4 and swept.score[entry] > 2 * PLAUSIBLE:
                yield offset >> 1, entry
