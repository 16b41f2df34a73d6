"""The ids in a fighter's code: tested, stored, or handed on as in `moveq #6,d0; jsr lookup`."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from port.analysis.dataflow.forward_transfer import How, Use
from port.analysis.extents.id_tables import IDS
from port.analysis.field_accesses import Place, Touch
from port.analysis.layouts.accesses import Naming, Reached, namings_in, reached
from port.analysis.rom import Rom
from port.core.ranges import Range
from port.fighters.dataflow import layouts_of
from port.fighters.discovery.columns import find_columns
from port.fighters.discovery.grades import Grade
from port.fighters.discovery.model import DiscoveredTable
from port.fighters.discovery.reads import IdRead
from port.fighters.discovery.run import discover, discover_tables, follower_of, knows_id_field
from port.fighters.numbers.curves import Curve
from port.fighters.numbers.values import Notes, Number
from port.m68k.decode import Instruction
from port.m68k.effects import COPIES
from port.m68k.forms import Access, Mode
from port.m68k.text import text
from port.study.fighter.model import IdSite

_MOST_COPIES = 2  # fields or variables that a constant is followed through
_MOST_LOADS = 100  # of one of them; more are of many structs, which share its offset


class _Use(NamedTuple):
    fighter: int | None  # None for a use that is not known to be of an id
    sure: bool = False
    scaled: bool = False  # the constant is an offset into the table, and not the id itself


def id_sites(
    donor: Rom, code: Mapping[int, Instruction], is_own: Callable[[int], bool], own: int
) -> Iterator[IdSite]:
    """A constant is sure if it is used as that id, and as nothing else."""
    if not knows_id_field(donor):
        return
    search, found = _Search(donor, is_own), discover(donor)
    for use in (use for use in found.uses if use.kind in ("comparison", "stored")):
        met = [id for id in found.field.ids if use.outcomes[id]] if use.address in code else []
        if met:
            it, fighter = code[use.address], use.constant if use.constant in met else min(met)
            operand = _operand(it) if it.operands[0][::3] == (Mode.IMMEDIATE, fighter) else None
            # Zero is id 0 however the id was scaled on its way to a register.
            sure = use.confidence != "possible" and (fighter != 0 or use.address == use.id_read)
            yield IdSite(it.address, use.instruction, fighter, operand, use.kind == "stored", sure)
    for at in code:
        yield from filter(None, [search.site(at, own)])
        yield from search.fixed_rows(at)


class _Search:
    def __init__(self, donor: Rom, is_own: Callable[[int], bool]) -> None:
        found, self._is_own = discover(donor), is_own
        self._follower, self._field, self._cast = follower_of(donor), found.field, found.cast
        self._tables = [table for table in discover_tables(donor) if table.regular]
        self._indirect = {t.reader for t in found.indirect if t.confidence != "possible"}
        self._stores = {use.address for use in found.uses if use.kind == "stored"}
        self._id_ends = {
            base + found.field.offset + found.field.size for base in (0, *found.structs)
        }
        self._spans = [(table.range, table) for table in self._tables]
        self._layouts = layouts_of(donor)
        self._identity = Number(Curve.identity())
        self._loads: dict[tuple[Place, Curve], list[Notes]] = {}

    def site(self, at: int, own: int) -> IdSite | None:
        instruction = self._follower.graph.at(at)
        if instruction.name not in COPIES or at in self._stores:
            return None
        source = instruction.operands[0]
        if source.mode not in (Mode.IMMEDIATE, Mode.QUICK) or not 0 <= source.value < IDS:
            return None
        touch, value = Touch(at, 0, instruction.size, Access.READ), source.value
        notes = self._follower.follow(touch, self._identity, doubtful=True)
        # Zero is stored everywhere, and mostly means "none".
        uses = set(self._uses(notes, value, _MOST_COPIES if value or not own else 0))
        fighter = next((id for id in self._cast if any(use.fighter == id for use in uses)), None)
        if fighter is None:
            return None
        is_plain = fighter == value and not any(use.scaled for use in uses)
        operand = _operand(instruction) if is_plain else None
        sure = all(use.sure and use.fighter == fighter for use in uses)
        return IdSite(at, text(instruction), fighter, operand, True, sure)

    def fixed_rows(self, at: int) -> Iterator[IdSite]:
        """Reads of one fighter's row with no index, as in `lea weights,a0; move.w 2(a0),d0`.

        An address inside the table has no sure twin, so `map` asks about the row that it names.
        """
        for naming in namings_in(self._follower.graph.at(at)):
            spans = () if self._is_own(naming.address) else self._spans
            for table in (table for span, table in spans if naming.address in span):
                for found in reached(self._layouts, naming.start):
                    if found.use.how is How.READ and not found.indexes:
                        yield from self._rows_read(table, naming, found)

    def _rows_read(self, table: DiscoveredTable, naming: Naming, read: Reached) -> Iterator[IdSite]:
        use, step, into = read.use, self._field.step, naming.address - table.address
        named, first = into // table.stride, (into + read.offset) // table.stride
        last = IDS if read.stride else (into + read.offset + use.size - 1) // table.stride
        if named and named == first == last:
            return
        it = self._follower.graph.at(use.at if self._is_own(use.at) else naming.start.at)
        scale, rest = divmod(table.stride, step)
        operand, row = None, (0, scale)
        if first == last and not (named or rest) and self._is_only_base(use, naming.start.at):
            start = use.at + it.extension(use.slot)
            operand = Range(start, start + 2)
            row = it.operands[use.slot].value - first * table.stride, scale
        for fighter in (id for id in self._cast if first <= id // step <= last):
            yield IdSite(it.address, text(it), fighter, operand, True, True, row)

    def _is_only_base(self, use: Use, load: int) -> bool:
        """Does the fighter read at a displacement from that address, and from no other?"""
        operand = self._follower.graph.at(use.at).operands[use.slot]
        if operand.mode is not Mode.DISP or not self._is_own(use.at):
            return False
        return [each.at for each in self._follower.origins.of(use.at, operand.register)] == [load]

    def _uses(self, notes: Notes, value: int, copies_left: int) -> Iterator[_Use]:
        if notes.sites:
            yield from self._rows(notes, value)
        for (at, place), number in notes.copies.items():
            if place.at + place.size in self._id_ends and not number.loose:
                if not (at in self._stores and self._is_own(at)):  # that store is a site itself
                    yield _Use(number.curve.values.item(value), True)
                continue
            yield _Use(None)  # other structs have a field at that offset too
            if copies_left and not number.loose:
                for later in self._after(place, number):
                    yield from self._uses(later, value, copies_left - 1)
        for at, slot in notes.compared:
            is_id = not self._is_own(at) and self._names_id(at, 1 - slot)
            yield _Use(value if is_id else None)
        if any(event.kind != "mask" for event in notes.events):
            yield _Use(None)

    def _rows(self, notes: Notes, value: int) -> Iterator[_Use]:
        """Whose rows the constant picks."""
        follower, step = self._follower, self._field.step
        read = IdRead(0, Grade("possible", ""), False, notes)
        columns, elsewhere = find_columns(follower.graph.program, follower.origins, [read], step)
        for _, site, *_ in elsewhere:
            yield _Use(value if site.address in self._indirect else None)
        for column in columns:
            table = next(
                (t for t in self._tables if 0 <= column.address - t.address < t.stride), None
            )
            for reader in column.readers:
                if (row := reader.rows[value]) is None:
                    continue
                if table is None or row * column.stride % table.stride:
                    yield _Use(None)
                    continue
                fighter = row * column.stride // table.stride * step
                yield _Use(fighter, not reader.second_indexes, column.stride != table.stride)

    def _after(self, place: Place, number: Number) -> list[Notes]:
        """What becomes of a number that is stored here."""
        if (key := (place, number.curve)) not in self._loads:
            touches = self._follower.accesses.touching(place)
            loads = [touch for touch in touches if touch.access is Access.READ]
            self._loads[key] = [
                self._follower.follow(touch, number, doubtful=True)
                for touch in (loads if len(loads) <= _MOST_LOADS else ())
            ]
        return self._loads[key]

    def _names_id(self, at: int, slot: int) -> bool:
        instruction = self._follower.graph.at(at)
        operand, variable = instruction.operands[slot], self._follower.accesses.variable(at, slot)
        named = variable is not None or operand.mode is Mode.DISP
        return named and (variable or operand.value) + instruction.size in self._id_ends


def _operand(instruction: Instruction) -> Range:
    at, size = instruction.address, instruction.size
    if instruction.name == "moveq":
        return Range(at + 1, at + 2)
    end = at + 2 + max(size, 2)
    return Range(end - size, end)
