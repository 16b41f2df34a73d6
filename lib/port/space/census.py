"""The free-space census of a program: a class and a named rule for every byte."""

from collections.abc import Iterable, Iterator

import attrs

from port.analysis.record_walk import Walk, walk_game
from port.analysis.rom import Rom
from port.core import masks
from port.core.address import hex_address
from port.core.ranges import Range, merged, total, without
from port.core.result import Finding, Gap
from port.core.words import counted
from port.games.doubts import published_gaps
from port.games.layout import extent
from port.games.records import Game
from port.space.blanks import candidate_runs, padding_rule, touching
from port.space.model import ProgramSpace
from port.space.possible_pointers import PossiblePointers
from port.space.rule_map import Census, RuleMap
from port.space.rules import Mark, Rule
from port.space.run_uses import RunUses

_LAST_ID = 0xFF  # an id is one byte


def program_census(rom: Rom) -> Census[ProgramSpace]:
    return rom.analysis("program census", Census[ProgramSpace], lambda: _count(rom))


def _count(rom: Rom) -> Census[ProgramSpace]:
    program, survey, hints = rom.program, rom.survey, rom.hints
    whole = program.range
    walked = walk_game(program, rom.game) if rom.game else Walk()
    tables = [extent(rom.game, table) for table in rom.game.tables] if rom.game else []
    declared = masks.from_spans(walked.spans[:, 0], walked.spans[:, 1], whole)
    declared |= masks.from_ranges(tables, whole)
    jump_tables = (table.range for table in survey.jump_tables)
    sized = declared | masks.from_ranges([*hints.data, *jump_tables], whole)
    uses = RunUses(survey, sized)

    map_ = RuleMap(whole)
    map_.cover(Rule.READ_DATA, survey.data)
    map_.cover(Rule.RECORD, declared)
    map_.cover(Rule.INFERRED_CODE, survey.code)
    map_.cover(Rule.REACHED_CODE, uses.reached)
    map_.cover(Rule.HINTED_DATA, hints.data)
    map_.cover(Rule.BOARD_RESERVED, program.reserved)
    map_.cover(Rule.GAME_RESERVED, rom.game.reserved if rom.game else ())
    map_.cover(Rule.HINTED_RESERVED, hints.reserved)
    if program.limit is not None:
        map_.cover(Rule.LIMIT_WORD, [Range(program.limit, program.limit + 2)])

    free, table_room = merged(hints.free), list(_table_room(rom.game)) if rom.game else []
    runs = {
        run: padding_rule(run, program, between_code=uses.between_code(run))
        for run in candidate_runs(program, free)
    }
    unused = [run for run, padding in runs.items() if padding is not Rule.ENCLOSED]
    possible = PossiblePointers(survey, unused, survey.code | declared, hints.not_pointers)
    for run, padding in runs.items():
        marks = [Mark(padding, run.start, run.end), *uses.marks(run, padding), *table_room]
        marks += (Mark(Rule.HINTED_FREE, hint.start, hint.end) for hint in touching(free, run))
        if padding is not Rule.ENCLOSED:
            marks += possible.marks(run, padding, uses.open_from(run))
        for mark in marks:
            map_.mark(mark, run.start, run.end)

    regions = map_.regions()
    seatable, limit = regions.seatable, program.limit
    above = None if limit is None else total(without(seatable, [Range(0, limit)]))
    space = ProgramSpace(
        **regions.totals("code", "data"),
        limit=limit,
        seatable_below_limit=None if above is None else total(seatable) - above,
        seatable_above_limit=above,
    )
    examined = (
        f"{whole.size:,} program bytes",
        f"{counted(len(survey.references), 'reference')} "
        f"from {counted(len(survey.starts), 'instruction')}",
        *([counted(len(walked.records), "declared record")] if walked.records else []),
    )
    gaps = tuple(_gaps(rom, space, walked, possible.ignored))
    # The census weighs every pointer-like value, so it answers without those formats.
    gaps += tuple(attrs.evolve(gap, needed=False) for gap in published_gaps(rom.game))
    in_rom = (hint for hint in hints.free if not program.ram.covers(hint))
    return Census(space, regions, seatable, gaps, tuple(_refused(in_rom, seatable)), examined)


def _table_room(game: Game) -> Iterator[Mark]:
    """A table of unknown count may have a row for any id."""
    for table in game.tables:
        if table.count is None:
            rows = max(_LAST_ID, *game.fighters, 0) // game.id_step + 1
            yield Mark(
                Rule.TABLE_ROOM, table.address, table.address + rows * table.stride, table.address
            )


def _refused(hints: Iterable[Range], seatable: tuple[Range, ...]) -> Iterator[Finding]:
    for hint in hints:
        if refused := without([hint], seatable):
            yield Finding(
                "free_hint_refused",
                "warning",
                str(refused[0]),
                f"{total(refused):,} bytes of the free hint {hint} are not blank, "
                "or are referenced or reserved.",
                "List the regions there. If a table ends sooner, give its length as a data hint.",
            )


def _gaps(rom: Rom, space: ProgramSpace, walked: Walk, ignored: int) -> Iterator[Gap]:
    survey = rom.survey
    if survey.inferred.all():
        yield Gap("what the program reads", "no code was reached: give an entry, or check the key")
    if space.unknown:
        what = f"{counted(space.unknown, 'unknown byte')} ({space.unknown / space.size:.1%})"
        why = "they may hold code or pointers that use padding"
        if ignored:
            why += f"; {ignored:,} isolated longs that point into it were taken for chance"
        yield Gap(what, why, needed=False)
    if survey.unresolved:
        what = f"the targets of unresolved jumps ({len(survey.unresolved):,})"
        yield Gap(what, f"the first is at {hex_address(survey.unresolved[0])}", needed=False)
    if walked.stops:
        first = walked.stops[0]
        why = f"the first, at {hex_address(first.at)}, stopped the walk ({first.reason})"
        yield Gap(counted(len(walked.stops), "declared record"), why, needed=False)
