"""Find a fighter's bytes: what its rows reach, and what pointers in its data lead to."""

import attrs

from port.analysis.record_walk import Root
from port.analysis.rom import Rom
from port.fighters.contents.pieces import seeds_of, with_contents
from port.fighters.contents.trace import FighterContents, trace_contents
from port.fighters.discovery.run import formats_of, with_discovered
from port.fighters.ownership import Material, Ownership, material

_MOST_SURVEYS = 3  # a routine that a script calls may start another script


def find_material(rom: Rom, id: int) -> Material:
    own = material(with_discovered(rom), id)
    if own.ownership is None:
        return own
    return with_contents(own, own.ownership, contents_of(rom, own, own.ownership))


def contents_of(rom: Rom, own: Material, ownership: Ownership) -> FighterContents:
    def trace() -> FighterContents:
        return trace_contents(rom, ownership, own.id, seeds_of(own))

    return rom.once("contents", trace, given=(ownership, own.id))


def named_records(rom: Rom, id: int) -> tuple[Root, ...]:
    """Records of a declared format that the fighter's code names, and no row leads to."""
    own = material(with_discovered(rom), id)
    return contents_of(rom, own, own.ownership).roots if own.ownership else ()


def with_script_routines(rom: Rom, id: int, surveys: int = _MOST_SURVEYS) -> Rom:
    """`rom`, surveyed again if scripts call routines that its survey took for data."""

    def missed() -> tuple[int, ...]:
        own = material(with_discovered(rom), id)
        return contents_of(rom, own, own.ownership).missed if own.ownership else ()

    if not (surveys and (found := rom.analysis("missed routines", tuple[int, ...], missed, id))):
        return rom
    return with_script_routines(_with_routines(rom, found), id, surveys - 1)


def with_cast_routines(rom: Rom, surveys: int = _MOST_SURVEYS) -> Rom:
    """The same for the scripts that the id tables lead to, whoever's they are."""
    found = tuple(sorted({at for table in formats_of(rom).tables for at in table.missed}))
    if not surveys or set(found) <= set(rom.hints.executed):
        return rom
    return with_cast_routines(_with_routines(rom, found), surveys - 1)


def _with_routines(rom: Rom, found: tuple[int, ...]) -> Rom:
    # As `entries` they would be roots of the engine, and no fighter's.
    hints = attrs.evolve(rom.hints, executed=tuple(sorted({*rom.hints.executed, *found})))
    return rom.once("with routines", lambda: attrs.evolve(rom, hints=hints), found)
