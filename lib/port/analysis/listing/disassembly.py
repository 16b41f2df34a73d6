"""Disassembly: instructions where the survey found them, and data between."""

from typing import NamedTuple

import numpy as np

from port.analysis.listing.byte_source import ByteSource, edges, pieces
from port.analysis.listing.comments import ListingComments
from port.analysis.listing.model import LineClass, ListingLine
from port.analysis.listing.names import PlaceNames, addresses_in
from port.analysis.listing.values import dotted
from port.analysis.results.rules import Rule
from port.analysis.results.survey import Survey
from port.analysis.results.xrefs import WIDTHS, Form, Kind, Seen, Xrefs
from port.core import masks
from port.core.address import BUS_MASK
from port.core.ranges import Range
from port.core.result import Listing
from port.m68k.decode import decode
from port.m68k.table import table

LONGEST_LINE = 10
_DATA_LINE = 8
_DIRECTIVES = {1: "dc.b", 2: "dc.w", 4: "dc.l"}


class _Stored(NamedTuple):
    """Pointers and jump-table entries outside instructions, sorted by where they are."""

    refs: Xrefs
    ends: masks.Ints


class Lister:
    def __init__(self, source: ByteSource, names: PlaceNames, survey: Survey | None) -> None:
        self._source, self._names, self._survey = source, names, survey
        self._comments = ListingComments(survey, names) if survey else None

    def surveyed(self, survey: Survey, span: Range) -> Listing[ListingLine]:
        """A line that the range cuts is shown whole, unless it is plain data."""
        whole, stored = survey.program.range, _stored(survey)
        firsts = np.concatenate([survey.starts, stored.refs.operand])
        ends = np.concatenate([survey.starts + survey.lengths, stored.ends])
        inner = masks.from_spans(firsts + 1, ends, whole)  # no line may start here
        cuts = np.append(self._source.changes(whole) | edges(survey.data), True)
        for places in (firsts, ends, self._names.places, np.array([span.start, span.end])):
            cuts[places - whole.start] = True
        cuts[:-1] &= ~inner
        start, end = span.start - whole.start, span.end - whole.start
        while not cuts[start]:
            start -= 1
        while not cuts[end]:
            end += 1
        whole_lines = np.append(inner, False)[np.flatnonzero(cuts[start:end]) + start + 1]
        widest = np.where(whole_lines, end - start, _DATA_LINE)
        bounds = pieces(cuts[start:end], widest) + whole.start + start

        def make(index: int) -> ListingLine:
            at, size = bounds.item(index), bounds.item(index + 1) - bounds.item(index)
            if survey.code[at - whole.start]:
                return self._instruction(at, size)
            row = int(stored.refs.operand.searchsorted(at))
            if row < len(stored.refs) and stored.refs.operand[row] == at:
                return self._pointer(at, size, stored.refs, row)
            return self._data(at, size, "data" if survey.data[at - whole.start] else "unknown")

        return Listing(len(bounds) - 1, make)

    def forced(self, span: Range, room: Range) -> Listing[ListingLine]:
        """One instruction after another from the start of `span`. The last may run on in `room`."""
        data = self._source.array(span).tobytes()
        lengths = table().length[np.frombuffer(data + b"\0", ">u2", (len(data) + 1) // 2)].tobytes()
        starts, offset = [], 0
        while offset < len(data):
            starts.append(offset)
            offset += lengths[offset >> 1]
        starts.append(min(offset, room.end - span.start))

        def make(index: int) -> ListingLine:
            return self._instruction(span.start + starts[index], starts[index + 1] - starts[index])

        return Listing(len(starts) - 1, make)

    def _instruction(self, at: int, size: int) -> ListingLine:
        data, view = self._source.read(at, size, "opcode")
        if (instruction := decode(data, at, at)) is None:
            said = "not a 68000 instruction"
            return ListingLine(
                at, data, view, "unknown", self._names.at(at), _constants(at, data), said
            )
        class_: LineClass = "forced"
        comment, survey = "", self._survey
        if survey and self._comments and view != "data":
            index = int(survey.starts.searchsorted(at))
            if index < len(survey.starts) and survey.starts[index] == at:
                class_ = "inferred" if survey.inferred[index] else "code"
                comment = self._comments.about(at, at + size, addresses_in(instruction))
        text = self._names.text(instruction)
        return ListingLine(at, data, view, class_, self._names.at(at), text, comment)

    def _pointer(self, at: int, size: int, refs: Xrefs, row: int) -> ListingLine:
        decrypted = refs.operand_view[row] == Seen.OPCODE
        data, view = self._source.read(at, size, "opcode" if decrypted else "data")
        target, origin = refs.target.item(row), refs.origin.item(row)
        text = self._names.spell(target)
        if refs.form[row] != Form.LONG:
            text += f"-{self._names.spell(origin)}"
            exact = (int.from_bytes(data) + origin - target) % (1 << 8 * size) == 0
        else:
            exact = int.from_bytes(data) & BUS_MASK == target
            text += f"+${data[0]:x}000000" if data[0] else ""
        comment = self._comments.about(at, at + size, (target,)) if self._comments else ""
        if exact:
            text = f"{_DIRECTIVES[size]} {text}"
        else:  # a scaled entry, or one seen in the other view
            text = _constants(at, data)
            comment = f"to {self._names.spell(target)}; {comment}".removesuffix("; ")
        class_: LineClass = "pointer" if refs.kind[row] == Kind.POINTER else "jump_table"
        return ListingLine(at, data, view, class_, self._names.at(at), text, comment)

    def _data(self, at: int, size: int, class_: LineClass) -> ListingLine:
        data, view = self._source.read(at, size)
        comment = self._comments.about(at, at + size) if self._comments else ""
        if size > 3 and all(0x20 <= byte < 0x7F for byte in data.rstrip(b"\0") or b"\0"):
            comment = f"|{dotted(data)}| {comment}".rstrip()
        return ListingLine(
            at, data, view, class_, self._names.at(at), _constants(at, data), comment
        )


def _stored(survey: Survey) -> _Stored:
    refs = survey.references
    entries = np.isin(refs.rule, (Rule.JUMP_TABLE, Rule.HINTED_TABLE))
    refs = refs.where(((refs.kind == Kind.POINTER) | entries) & (refs.form != Form.IMPLIED))
    refs = refs.where(np.lexsort((~np.isin(refs.kind, (Kind.CALL, Kind.JUMP)), refs.operand)))
    ends, base = refs.operand + WIDTHS[refs.form], survey.program.base
    kept = ~survey.code[refs.operand - base] & ~survey.code[ends - 1 - base]
    kept[1:] &= refs.operand[1:] >= np.maximum.accumulate(ends)[:-1]  # the first of an overlap
    return _Stored(refs.where(kept), ends[kept])


def _constants(at: int, data: bytes) -> str:
    size = 1 if (at | len(data)) & 1 else 2
    return f"{_DIRECTIVES[size]} ${data.hex(',', size).replace(',', ',$')}"
