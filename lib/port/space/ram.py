"""The census of work RAM: a class and a named rule for every byte."""

import attrs

from port.analysis.dataflow.intervals import exactly
from port.analysis.rom import Rom
from port.core.ranges import Range
from port.core.result import Gap, Listing
from port.space.model import RamSpace, Region
from port.space.ram_bases import RamUses
from port.space.rule_map import Regions, RuleMap
from port.space.rules import ROOM, Rule

_UNSEEN = Gap(
    "RAM that is named only by code or data that the survey missed",
    "only a trace of the game shows that an address is never used",
    needed=False,
)


@attrs.frozen(eq=False)
class RamCensus:
    space: RamSpace
    columns: Regions
    seatable: tuple[Range, ...]
    gaps: tuple[Gap, ...]

    @property
    def regions(self) -> Listing[Region]:
        return self.columns.listing


def ram_census(rom: Rom) -> RamCensus:
    return rom.analysis("RAM census", RamCensus, lambda: _count(rom))


def _count(rom: Rom) -> RamCensus:
    ram, uses = rom.program.ram, RamUses(rom.survey)
    marks = dict.fromkeys(uses.marks())
    labelled = (uses.base(at, exactly(0), None) for at in rom.labels.values() if at in ram)
    map_ = RuleMap(ram)
    # Without a known stack, or with no code reached, any address could be in use.
    is_known = any(mark.rule is Rule.STACK for mark in marks) and not rom.survey.inferred.all()
    if is_known:
        map_.cover(Rule.UNUSED_RAM, [ram])
        map_.cover(Rule.GUARD, [Range(ram.end - ROOM, ram.end)])
    for mark in (*marks, *labelled):
        map_.mark(mark, ram.start, ram.end)
    map_.cover(Rule.HINTED_FREE, rom.hints.free)
    map_.cover(Rule.BOARD_RESERVED, rom.program.reserved_ram)
    map_.cover(Rule.GAME_RESERVED, rom.game.reserved if rom.game else ())
    map_.cover(Rule.HINTED_RESERVED, rom.hints.reserved)
    regions, sizes, seatable = map_.regions()
    largest = max(seatable, key=lambda run: run.size, default=None)
    space = RamSpace(
        size=ram.size,
        unknown=sizes["unknown"],
        seatable=sizes["seatable"],
        referenced=sizes["referenced"],
        reserved=sizes["reserved"],
        doubtful=sizes["doubtful"],
        largest_run=largest.size if largest else 0,
        largest_run_at=largest,
    )
    no_stack = Gap("the stack", "no reached code shows where it is, so no RAM is offered", False)
    return RamCensus(space, regions, seatable, (_UNSEEN,) if is_known else (no_stack,))
