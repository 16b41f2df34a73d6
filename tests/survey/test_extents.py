"""Where an object ends, and why."""

import random
import re

import pytest

from port.analysis.extents.boundaries import Boundaries, Boundary, Trust
from port.analysis.extents.data_tables import DataTableExtents
from port.analysis.padding import Shortest, fill_runs
from port.core.ranges import Range
from port.games.records import IdTable
from port.rom.image import Program

BODY = "movem.l d2/a2,-(sp); lea 0xff1000,a2; moveq #3,d2; tst.b 8(a2); clr.w 6(a2); jsr start;"
SOURCE = f"""
start: lea table,a0; move.w 4(a6),d0; move.w (a0,d0.w),d1; movea.l inner,a1; move.w (a1),d2; rts
inner: .long pointed
unreached: {BODY} move.w guessed,d0; movem.l (sp)+,d2/a2; rts
table: .fill 8,2,0x0101
pointed: .fill 8,2,0x0202
guessed: .fill 8,2,0x0303
last: .fill 0x2000,1,0xff
"""


@pytest.mark.parametrize("shortest", [Shortest.BLANK, Shortest.UNUSED, Shortest.RUN])
def test_runs_of_fill_are_those_that_a_regular_expression_finds(shortest):
    pick = random.Random(shortest)
    data = b"".join(bytes([pick.choice((0, 0xFF, 7))]) * pick.randint(1, 70) for _ in range(200))
    runs = re.finditer(rb"\x00{%d,}|\xff{%d,}" % (shortest, shortest), data)
    wanted = [(0x100 + run.start(), 0x100 + run.end(), run[0][0]) for run in runs]
    assert sorted(fill_runs(Program.plain(data, 0x100), shortest)) == wanted


@pytest.mark.toolchain
def test_less_trust_ends_an_object_sooner(build):
    made = build(SOURCE)
    at, boundaries = made.at, Boundaries(made.rom.survey)
    assert made.rom.survey.is_inferred(at["unreached"])
    kinds, inside = Boundary.OBJECT | Boundary.PADDING, at["table"] + 1
    assert boundaries.first(kinds, Trust.PROVEN, inside) == (at["last"], "padding")
    assert boundaries.first(kinds, Trust.UNREACHED, inside) == (at["guessed"], "next_data")
    assert boundaries.likely_span(at["table"]) == Range(at["table"], at["pointed"])
    assert boundaries.safe_span(at["table"]) == Range(at["table"], at["guessed"])
    assert boundaries.safe_span(at["guessed"]).end == at["last"] + 4  # a terminator may follow


@pytest.mark.toolchain
def test_a_discovered_length_closes_a_table(build):
    made = build(SOURCE)
    survey, start = made.rom.survey, made.at["table"]
    assert [table.address for table in DataTableExtents(survey).open_at(start + 8)] == [start]
    known = DataTableExtents(survey, [IdTable("speeds", start, 2, "value", "data", count=4)])
    (table,) = survey.data_tables
    assert known.end(table) == (start + 8, "declared")
    assert [len(list(known.open_at(start + size))) for size in (6, 8)] == [1, 0]


@pytest.mark.toolchain
@pytest.mark.parametrize("source", ["(a0)+", "(a0,d0.w)"])
def test_a_movem_is_one_read_of_a_table(build, source):
    made = build(f"start: lea tiles,a0; movem.l {source},d1-d3; rts; tiles: .fill 24,2,0x0202")
    tables = made.rom.survey.data_tables
    assert [(table.address, table.size) for table in tables] == [(made.at["tiles"], 12)]
