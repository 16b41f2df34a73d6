"""The base game's code, data, padding and references, as masks to compare hacks with."""

import functools

import attrs
import numpy as np
from numpy.typing import NDArray

from port.analysis.padding import Shortest, fill_runs
from port.analysis.results.rules import Rule
from port.analysis.results.survey import Survey
from port.analysis.results.xrefs import Kind, Xrefs
from port.analysis.rom import Rom
from port.core.masks import Mask
from port.core.ranges import Range
from port.games.layout import extent
from port.hacks.common_arrays import Frame
from port.hacks.units import EditUnit, EditUnits

_LIVE_FILL = 0x100  # bytes of fill that count as data after a place that code reads or indexes


def direct_references(survey: Survey) -> Xrefs:
    """All but jumps through a register, whose address is in the instruction that loads it."""
    return survey.references.where(survey.references.rule != Rule.REGISTER)


@attrs.frozen(eq=False)
class Baseline:
    rom: Rom
    frame: Frame

    @property
    def survey(self) -> Survey:
        return self.rom.survey

    @property
    def is_one_file(self) -> bool:
        return self.rom.image.board in ("raw", "megadrive")

    @functools.cached_property
    def code(self) -> Mask:
        return self.frame.widened(self.survey.code)

    @functools.cached_property
    def decrypted(self) -> Mask:
        return self.frame.widened(self.survey.decrypted)

    @functools.cached_property
    def tables(self) -> tuple[Range, ...]:
        game = self.rom.game
        return tuple(extent(game, table) for table in game.tables) if game else ()

    @functools.cached_property
    def known(self) -> Mask:
        """Code, and data that something is known to read."""
        data: Mask = self.frame.widened(self.survey.data)
        return self.code | data | self.frame.mask(self.tables)

    @functools.cached_property
    def blank(self) -> Mask:
        """Where a hack's bytes are new material. Whether it was really free is not judged here."""
        frame, program, refs = self.frame, self.rom.program, self.survey.references
        fill = frame.mask(Range(run.start, run.end) for run in fill_runs(program, Shortest.RUN))
        read = refs.target[np.isin(refs.kind, (Kind.READ, Kind.TABLE, Kind.ADDRESS))]
        live = frame.mask(
            Range(at, at + _LIVE_FILL) for at in read[frame.each(fill, read)].tolist()
        )
        beyond = frame.mask([Range(program.range.end, frame.whole.end)])
        blank: Mask = (fill & ~live & ~self.known) | beyond
        return blank

    @functools.cached_property
    def units(self) -> EditUnits:
        return EditUnits.of(self.rom)

    @functools.cached_property
    def kinds(self) -> NDArray[np.uint8]:
        return self.units.kinds_by_byte(self.frame)

    @functools.cached_property
    def unformatted(self) -> Mask:
        """Data of unknown format: nothing shows where one value ends and the next begins."""
        tables = (t for t in self.survey.data_tables if t.size == 1 == t.stride and t.count)
        bytewise = self.frame.mask(Range(t.address, t.address + (t.count or 0)) for t in tables)
        unformatted: Mask = (self.kinds == EditUnit.BYTES) & ~self.blank & ~bytewise
        return unformatted

    @functools.cached_property
    def references(self) -> Xrefs:
        return direct_references(self.survey)

    def references_to(self, address: int) -> Xrefs:
        return self.references.into(address, address + 1)

    def unit(self, address: int) -> EditUnit:
        return EditUnit(self.kinds.item(address - self.frame.whole.start))

    def row(self, address: int) -> str | None:
        game = self.rom.game
        for table, span in zip(game.tables if game else (), self.tables, strict=True):
            index, inside = divmod(address - table.address, table.stride)
            if game and address in span and inside < table.row_size:
                return f"row {index * game.id_step:#04x} of {table.name}"
        return None

    def what(self, address: int) -> str:
        if self.frame.has(self.blank, address):
            return "blank space"
        unit = self.unit(address)
        return (unit is EditUnit.ROW and self.row(address)) or _WORDS[unit]


_WORDS = {
    EditUnit.BYTES: "data",
    EditUnit.VALUE: "a value",
    EditUnit.POINTER: "a pointer",
    EditUnit.INSTRUCTION: "code",
    EditUnit.ROW: "a row",
}
