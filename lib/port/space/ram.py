"""The census of work RAM: a class and a named rule for every byte."""

from port.analysis.dataflow.intervals import exactly
from port.analysis.rom import Rom
from port.core.ranges import Range
from port.core.result import Gap
from port.space.model import RamSpace
from port.space.ram_bases import RamUses
from port.space.rule_map import Census, RuleMap
from port.space.rules import ROOM, Rule

_UNSEEN = Gap(
    "RAM that is named only by code or data that the survey missed",
    "only a trace of the game shows that an address is never used",
    needed=False,
)


def ram_census(rom: Rom) -> Census[RamSpace]:
    return rom.analysis("RAM census", Census[RamSpace], lambda: _count(rom))


def _count(rom: Rom) -> Census[RamSpace]:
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
    regions = map_.regions()
    no_stack = Gap("the stack", "no reached code shows where it is, so no RAM is offered", False)
    gaps = (_UNSEEN if is_known else no_stack,)
    return Census(RamSpace(**regions.totals()), regions, regions.seatable, gaps)
