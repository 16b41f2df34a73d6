"""Labels: the name that an address was given, or one made from the address."""

import functools

import numpy as np

from port.analysis.results.survey import Survey
from port.analysis.results.xrefs import Kind
from port.analysis.rom import Rom
from port.core.address import LABEL_STEMS, hex_address
from port.core.masks import Ints
from port.m68k.decode import Instruction, decode
from port.m68k.forms import Mode
from port.m68k.text import text

_ADDRESSING = (Mode.SHORT, Mode.LONG, Mode.PC_DISP, Mode.PC_INDEX, Mode.BRANCH8, Mode.BRANCH16)


class PlaceNames:
    """Without a survey, there are only the given names."""

    def __init__(self, rom: Rom, survey: Survey | None) -> None:
        self.program = rom.program
        self._labels = labels = rom.labels
        # Of several names for one place, the user's comes before the plugin's.
        self.given: dict[int, str] = {}
        for name in (*rom.hints.labels, *labels):
            self.given.setdefault(labels[name], name)
        self._stems = np.zeros(self.program.range.size, np.uint8)  # 1 + index into LABEL_STEMS
        self._code = survey.code if survey else None
        if survey is not None:
            self._generate(survey)

    def _generate(self, survey: Survey) -> None:
        refs, whole = survey.references, self.program.range
        targets = refs.target[(refs.target >= whole.start) & (refs.target < whole.end)]
        in_code = survey.code[targets - whole.start]
        for stem, places in (
            ("dat", targets[~in_code]),
            ("loc", targets[in_code]),
            ("tbl", [table.address for table in survey.data_tables]),
            ("sub", survey.functions),
            ("jtb", [table.table for table in survey.jump_tables]),
        ):
            self._stems[self._offsets(places)] = 1 + LABEL_STEMS.index(stem)
        # No line starts inside an instruction, and a jump's anchor is no place of its own.
        inside = survey.code.copy()
        inside[survey.starts - whole.start] = False
        self._stems[inside] = 0
        named = refs.target[refs.kind != Kind.ANCHOR]
        anchors = self._offsets(np.setdiff1d(refs.target[refs.kind == Kind.ANCHOR], named))
        self._stems[anchors[self._stems[anchors] == 1 + LABEL_STEMS.index("dat")]] = 0

    def _offsets(self, places: Ints | list[int]) -> Ints:
        offsets = np.asarray(places, np.int64) - self.program.base
        return offsets[(offsets >= 0) & (offsets < len(self._stems))]

    @functools.cached_property
    def places(self) -> Ints:
        """Every named address in the program, sorted."""
        offsets = np.union1d(np.flatnonzero(self._stems), self._offsets(list(self.given)))
        return offsets + self.program.base

    def at(self, address: int) -> str | None:
        if address in self.given or not self.program.holds(address):
            return self.given.get(address)
        if not (stem := self._stems.item(address - self.program.base)):
            return None
        name = f"{LABEL_STEMS[stem - 1]}_{address:06x}"
        return None if name in self._labels else name  # it would be read back as another place

    def spell(self, address: int) -> str:
        return self.at(address) or f"${address:x}"

    @functools.cached_property
    def _routines(self) -> Ints:
        starts = self._stems[self.places - self.program.base] == 1 + LABEL_STEMS.index("sub")
        marks: Ints = self.places[starts | np.isin(self.places, list(self.given))]
        return marks

    def within(self, address: int) -> str | None:
        """As `sub_001234+0x1c`, which is accepted back as an address."""
        in_code = self._code is not None and self._code[address - self.program.base]
        landmarks = self._routines if in_code else self.places
        before = int(landmarks.searchsorted(address, side="right")) - 1
        if before < 0:
            return None
        place = landmarks.item(before)
        name = self.at(place) or hex_address(place)
        return name if place == address else f"{name}+{address - place:#x}"

    def text(self, instruction: Instruction) -> str:
        return text(instruction, {at: self.spell(at) for at in addresses_in(instruction)})

    def instruction(self, address: int) -> str:
        found = decode(self.program.opcodes, address, self.program.base)
        return self.text(found) if found else ""


def addresses_in(instruction: Instruction) -> set[int]:
    """Those that its text shows as addresses."""
    return {operand.value for operand in instruction.operands if operand.mode in _ADDRESSING}
