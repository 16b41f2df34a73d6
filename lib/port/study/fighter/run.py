"""Study a fighter for a host. It depends only on the two ROMs and their hints."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence

from port.analysis.match.run import EngineMatch, match_engines
from port.analysis.rom import Rom
from port.boards.cps2.sprites import OBJECT_RAM
from port.core.address import hex_address
from port.core.errors import ArgumentError
from port.core.progress import stage
from port.core.ranges import Range
from port.core.result import Result
from port.fighters.contents.run import find_material
from port.fighters.discovery.run import (
    GIVE_THE_FIELD,
    discover,
    discover_tables,
    follower_of,
    knows_id_field,
)
from port.fighters.footprint.model import Footprint
from port.fighters.footprint.run import describe, is_lower_bound
from port.fighters.ownership import Material
from port.fighters.selections import selections_of
from port.relocate.relocation import Relocation
from port.study.fighter.address_parts import AddressParts
from port.study.fighter.constants import MovedCode
from port.study.fighter.data_doubts import data_doubts
from port.study.fighter.dependencies import Dependencies
from port.study.fighter.extent import Extent, find_extent, idle
from port.study.fighter.field_spans import Runs
from port.study.fighter.flag_bits import FlagBits
from port.study.fighter.id_constants import id_sites
from port.study.fighter.missed_code import missed_code
from port.study.fighter.model import Dependency, Doubt, FighterStudy, HostStruct, SoundSite, Unsure
from port.study.fighter.offsets import Offsets
from port.study.fighter.ram_layout import RamLayout
from port.study.fighter.references import References
from port.study.fighter.sprite_bits import sprite_doubts
from port.study.fighter.watchdog import watchdogs_in

_UNCERTAIN = ("no_known_row", "fighter_is_an_alias")


def study_of(
    donor: Rom, id: int, host: Rom, bring: tuple[Range, ...] = (), pointers: tuple[int, ...] = ()
) -> FighterStudy:
    study = functools.partial(study_fighter, donor, id, host, bring, pointers)
    return donor.analysis(f"fighter {id}", FighterStudy, study, host, bring, pointers)


def study_fighter(
    donor: Rom, id: int, host: Rom, bring: Sequence[Range] = (), pointers: Sequence[int] = ()
) -> FighterStudy:
    """In `bring`, an empty range names the start of a routine or of data."""
    stage("finding the fighter's bytes")
    own = find_material(donor, id)
    footprint = describe(donor, own, list_tiles=False)
    name = footprint.result.name or f"id {id:#04x}"
    if (ownership := own.ownership) is None:
        raise ArgumentError("no id table of the donor is declared or found", GIVE_THE_FIELD)
    match = match_engines(donor, host)
    taken = find_extent(donor, own, ownership, match, bring, pointers)
    if not (blocks := taken.blocks):
        raise ArgumentError(f"the rows of {name} lead to nothing but the engine", "Check the id.")
    stage("reading the fighter's references")
    refs = References(donor, host, own, ownership, taken)
    ram, links = RamLayout(match), refs.links(pointers)
    selections = selections_of(donor, id, blocks, taken.contents)
    assert selections
    moved = MovedCode(ram.layouts, selections, taken.contents)
    known = {link.operand for link in links if not link.doubt}
    parts = AddressParts(ram, moved)
    words = {link.operand: link for link in parts.relocations() if link.operand not in known}
    links = [*(link for link in links if link.operand not in words), *words.values()]
    links += parts.moved_low_words(blocks, tuple(links))
    offsets = Offsets(ram, moved, {k.operand for k in links if k.target in donor.program.ram})
    flags = FlagBits(ram, moved)
    constants = [*reversed(offsets.constants.values()), *flags.sites]
    # The survey takes a long that is added to an unknown register for an address.
    numbers = {site.operand for site in constants if site.width == 4}
    links = [link for link in links if link.operand not in numbers]
    fields = [*sorted(offsets.displacements, key=lambda site: site.offset), *constants]
    unsure = list(refs.unsure(links))
    linked = (link.operand for link in links if not link.doubt)
    if compared := tuple(link.operand for link in words.values() if link.doubt):
        unsure.append(Unsure("the data that pointers are compared with", compared))
    unsure += moved.unsure_arguments([*linked, *(at for group in unsure for at in group.operands)])

    def is_plain(link: Relocation) -> bool:
        return link.form == "long" and not link.doubt and refs.holds(link.target)

    rows = {
        row.table.name: row.target
        for row in ownership.cast.rows_of(id)
        if row.target is not None and not refs.holds(row.target)
        if row.table.name not in ownership.hosts
    }
    outside = {link.target for link in links if not refs.holds(link.target)} | {*rows.values()}
    doubts = [*refs.doubts(), *_overlaps(links)]
    doubts += data_doubts(donor, id, taken.contents)
    doubts += sprite_doubts(donor, taken.contents, selections.runs)
    doubts += (*offsets.doubts, *parts.doubts(links, (site.at for site in constants)))
    engine = Dependencies(ram, moved, ownership, id, outside)
    runs = Runs(ram, moved, offsets, engine.callees.addresses())
    runs.check_lengths(outside)
    doubts += (*runs.doubts.values(), *flags.doubts)
    doubts += missed_code(donor.survey, taken.contents)
    anyway = find_extent(donor, own, ownership, match, (), pointers).blocks if bring else ()
    row_starts = [row.target for row in ownership.cast.rows_of(id) if row.target is not None]
    doubts += _incomplete(donor, own, footprint, taken, row_starts)
    doubts += _draws_itself(links)
    doubts += engine.doubts
    return FighterStudy(
        fighter=id,
        name=name,
        blocks=blocks,
        decrypted=refs.decrypted(),
        pointers=tuple(link.operand for link in links if is_plain(link)),
        unsure=tuple(unsure),
        roots=taken.contents.roots,
        links=tuple(link for link in links if not is_plain(link)),
        row_targets=rows,
        rows_into_blocks=tuple(refs.rows_into_blocks()),
        evidence=refs.evidence(),
        needs=tuple(_needs(donor, ram, engine, sorted(outside))),
        fields=tuple(dict.fromkeys(fields)),
        runs=runs.runs,
        host_struct=_host_struct(host, match),
        ids=tuple(id_sites(donor, moved.code, refs.holds, id)),
        watchdogs=watchdogs_in(donor, moved.code),
        sounds=_sounds(donor, moved.code),
        host_tables={table.name: table.range for table in discover_tables(host)},
        idle=tuple(idle(ownership.xref_graph, match, bring, anyway, blocks, links, row_starts)),
        doubts=tuple(dict.fromkeys(doubts)),
        gaps=tuple(gap for gap in footprint.coverage.not_examined if gap.needed),
    )


def _incomplete(
    donor: Rom, own: Material, footprint: Result[Footprint], taken: Extent, rows: Sequence[int]
) -> Iterator[Doubt]:
    """Why the fighter may have more bytes, or more tests of an id, than were found."""
    at, name = taken.blocks[0].start, footprint.result.name or f"id {own.id:#04x}"
    for found in (found for found in footprint.findings if found.code in _UNCERTAIN):
        yield Doubt(
            found.code, at, f"{found.place}: {found.message}", found.next.rstrip("."), False
        )
    gaps = [gap for gap in own.gaps if gap.needed]
    unread = any(span.start in rows and not how.reads for span, how in taken.contents.read_as)
    if not gaps and unread and is_lower_bound(donor, own, footprint.result):
        gaps = [gap for gap in footprint.coverage.not_examined if gap.needed]
    if gaps:
        why = " ".join(f"Not examined: {gap.what}. {gap.why}" for gap in gaps).rstrip(".")
        advice = "Declare what is missing in the donor's plugin or in port.toml"
        yield Doubt(
            "fighter_incomplete", at, f"{name} may have bytes that were not found. {why}", advice
        )
    if not knows_id_field(donor):
        message = f"The id field is not known, so no test of an id in {name}'s code was found"
        yield Doubt("id_field_unknown", at, message, GIVE_THE_FIELD.rstrip("."))


def _draws_itself(links: Iterable[Relocation]) -> Iterator[Doubt]:
    for link in (link for link in links if link.target in OBJECT_RAM and not link.doubt):
        message = "Its code names object RAM, and the tiles that it draws there are not moved"
        advice = 'List them as tiles = ["START:END"]'
        yield Doubt("sprites_undeclared", link.source, message, advice)


def _overlaps(links: Iterable[Relocation]) -> Iterator[Doubt]:
    spans = sorted({(link.operand, link.width) for link in links if link.width and not link.doubt})
    for (first, width), (second, _) in itertools.pairwise(spans):
        if second < first + width:
            message = f"This address or offset overlaps another at {hex_address(second)}"
            advice = "Correct the record format that declares them"
            yield Doubt("pointers_overlap", first, message, advice)


def _sounds(donor: Rom, code: Iterable[int]) -> tuple[SoundSite, ...] | None:
    """Calls of the routines whose label has the word sound in it, and which take one register."""
    follower = follower_of(donor)
    graph, found = follower.graph, list[SoundSite]()
    entries = {
        at for name, at in donor.labels.items() if "sound" in name.lower() and at in graph.starts
    }
    for at, entry in ((c, to) for c in code for to in graph.targets.get(c, ()) if to in entries):
        read = [register for register in range(8) if follower.liveness.is_argument(entry, register)]
        number = follower.origins.constant(at, read[0]) if len(read) == 1 else None
        found.append(SoundSite(at, number & 0xFFFF if number and number < 0 else number))
    return tuple(found) if entries else None


def _host_struct(host: Rom, match: EngineMatch) -> HostStruct:
    sure = (twin for twin in match.fields if twin.confidence == "sure")
    twins = {twin.host: twin.donor for twin in sure if twin.host is not None}
    if not knows_id_field(host):
        return HostStruct(None, None, twins)
    field, structs = discover(host).field, sorted(discover(host).structs)
    gaps = (b - a for a, b in itertools.pairwise(structs) if b - a > field.offset)
    return HostStruct(
        Range(field.offset, field.offset + field.size), min(gaps, default=None), twins
    )


def _needs(
    donor: Rom, ram: RamLayout, engine: Dependencies, addresses: Iterable[int]
) -> Iterator[Dependency]:
    program, match = donor.program, ram.match
    labels = {address: name for name, address in donor.labels.items()}
    for address in addresses:
        label = labels.get(address)
        twin = ram.twin(address)
        found = label, twin.host, twin.confidence, tuple(rival.host for rival in twin.rivals)
        if not program.holds(address):
            yield Dependency(address, "variable" if address in program.ram else "hardware", *found)
        elif donor.survey.code[address - program.base]:
            told = tuple(engine.of_routine(address))
            places = tuple(match.differences_in(address)) if told else ()
            yield Dependency(address, "routine", *found, told, places)
        else:
            yield Dependency(address, "table", *found, tuple(engine.of_data(address, twin.host)))
