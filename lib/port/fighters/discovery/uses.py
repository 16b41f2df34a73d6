"""List the tests, masks and copies of the id, and the tables that have no fixed address."""

from collections.abc import Iterable, Iterator, Mapping

from port.analysis.dataflow.constants import Origin
from port.analysis.extents.id_tables import IDS, IdTableExtents
from port.analysis.layouts.may_read.flow import Layouts
from port.analysis.layouts.struct_offsets import may_be_ram
from port.core.address import BUS_MASK
from port.fighters.discovery.columns import MOST_STRIDE
from port.fighters.discovery.model import CONFIDENCES, DirectoryReading, IdUse, IndirectTable
from port.fighters.discovery.reads import IdRead, IdReads, stored_constant
from port.fighters.numbers.flow import Follower
from port.fighters.numbers.values import Event, Site
from port.games.records import IdTable
from port.m68k.forms import Mode
from port.m68k.text import text
from port.rom.image import Program, View


def id_uses(follower: Follower, reads: IdReads, step: int) -> list[IdUse]:
    found: dict[tuple[int, str, int | None], IdUse] = {}
    for use in sorted(_uses(follower, reads, step), key=_rank):
        found.setdefault((use.address, use.kind, use.constant), use)
    return sorted(found.values(), key=lambda use: (use.address, use.kind))


def _rank(use: IdUse) -> tuple[int, int]:
    return CONFIDENCES.index(use.confidence), use.outcomes.count(None)


def _uses(follower: Follower, reads: IdReads, step: int) -> Iterator[IdUse]:
    def spelled(address: int) -> str:
        return text(follower.graph.at(address))

    believed = [read for read in reads.reads if read.grade.confidence != "possible"]
    compared = {side for read in believed for side in read.notes.compared}
    for read in reads.reads:
        source = read.address, read.grade.confidence, read.on_copy
        for event, alive in read.notes.events.items():
            outcomes = _outcomes(event, alive, step)
            if _matters(event, outcomes, step):
                width = event.holds if event.kind == "bit_set" else 0
                what = spelled(event.address), event.constant, outcomes, event.detail, width
                yield IdUse(event.address, event.kind, *(source + what))
        for address, why in _not_understood(follower.graph.program, read, compared, step):
            yield IdUse(address, "lost", *source, spelled(address), detail=why)
        for address, place in read.notes.copies:
            if place in reads.copies:
                detail = ", ".join(filter(None, (f"to {place}", reads.copies[place])))
                yield IdUse(address, "copy", *source, spelled(address), detail=detail)
    for touch, grade in reads.stores:
        if (constant := stored_constant(follower, touch)) is not None:
            outcomes = tuple(int(id == constant) for id in range(IDS))
            source = touch.address, grade.confidence, False
            yield IdUse(
                touch.address, "stored", *source, spelled(touch.address), constant, outcomes
            )


def _not_understood(
    program: Program, read: IdRead, compared: set[tuple[int, int]], step: int
) -> Iterator[tuple[int, str]]:
    """Comparisons that give no test, and indexing that gives no table."""
    for address, slot in read.notes.compared:
        if (address, 1 - slot) not in compared:  # two ids, as in a mirror match, single out nobody
            yield address, "compared with a value that is not known, as in a list of ids"
    for site, alive in read.notes.sites.items():
        curve = site.index.curve
        varies = len({curve.values.item(id) for id in range(0, IDS, step) if alive >> id & 1}) > 1
        if site in read.notes.widened or not varies:
            continue
        if not (line := curve.line(step, alive)) or line[1] > MOST_STRIDE:
            yield site.address, "indexes something that has no even rows"
            continue
        starts = [(b.value + line[0]) & BUS_MASK for b in site.bases if b.kind == "constant"]
        if any(not program.holds(start) and start not in program.ram for start in starts):
            yield site.address, "indexes something outside the program and its RAM"


def _outcomes(event: Event, alive: int, step: int) -> tuple[int | None, ...]:
    if event.kind == "lost":
        return ()
    if event.kind == "mask" and event.curve:
        values = event.curve.folds(step)
    elif event.kind in ("bit_set", "changed") and event.curve:
        values = event.curve.values.tolist()
    else:
        values = [event.holds >> id & 1 for id in range(IDS)]
    return tuple(value if alive >> id & 1 else None for id, value in enumerate(values))


def _matters(event: Event, outcomes: tuple[int | None, ...], step: int) -> bool:
    """A mask that only clears the high byte, or a test that no id can meet, is none."""
    if event.kind == "mask":
        return any(outcomes[id] not in (None, id) for id in range(0, IDS, step))
    if event.kind in ("comparison", "range_check", "bit_test"):
        return {0, 1} <= set(outcomes[::step])
    return True


def indirect_tables(
    follower: Follower, found: Iterable[tuple[IdRead, Site, Origin, int]], tables: Mapping[int, int]
) -> list[IndirectTable]:
    """`tables` has the rows of each id table, by its address. A directory may be one."""
    graph, layout = follower.graph, IdTableExtents(follower.graph.survey, tables)
    best: dict[tuple[int, int], IndirectTable] = {}
    layouts = Layouts(follower, (), ())
    for read, site, base, stride in sorted(
        found, key=lambda item: CONFIDENCES.index(item[0].grade.confidence)
    ):
        if (key := (site.address, base.value)) in best:
            continue
        grade = read.grade.confidence
        if base.kind == "directory":
            relative = graph.at(base.at).operands[0].mode is Mode.PC_INDEX
            view: View = "opcode" if relative else "data"
            directory = IdTable("", base.value, 4, "data_pointer", view)
            rows = layout.room(directory, base.value, tables.get(base.value, 0)).rows
            targets = {layout.target(directory, row) or 0 for row in range(rows)}
            arrays = tuple(sorted(filter(graph.program.holds, targets - {0})))
            best[key] = IndirectTable(site.address, stride, "directory", base.value, arrays, grade)
        elif base.kind == "unknown":
            if not (read.on_copy and _reads_a_record(layouts, read.address)):
                best[key] = IndirectTable(site.address, stride, "pointer", None, (), grade)
        elif base.value & BUS_MASK in graph.program.ram:
            best[key] = IndirectTable(site.address, stride, "ram", base.value, (), grade)
    return [best[key] for key in sorted(best)]


def _reads_a_record(layouts: Layouts, at: int) -> bool:
    """A record in the program has a field at the offset of a copy of the id, and no such copy."""
    source = layouts.follower.graph.at(at).operands[0]
    return source.mode is Mode.DISP and not may_be_ram(layouts, at, source.register)


def directory_readings(
    found: Iterable[tuple[IdRead, Site, Origin, int]], step: int
) -> dict[int, DirectoryReading]:
    readings: dict[int, DirectoryReading] = {}
    for read, site, base, stride in (each for each in found if each[2].kind == "directory"):
        reading = readings.setdefault(base.value, DirectoryReading())
        line = site.index.curve.line(step, read.notes.sites[site])
        reading.regular &= not site.index.loose and line == (0, stride)
        reading.loaders.add(base.at)
        for cell, uses in (item for item in read.notes.cells.items() if item[0].site == site):
            reading.regular &= 0 <= cell.offset <= stride - cell.size
            known = reading.uses.setdefault((cell.offset, cell.size), set())
            known.update(use for use in uses if isinstance(use, str | int))
    return readings
