from pathlib import Path
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from port.analysis.results.rules import Rule
from port.analysis.rom import Rom
from port.analysis.survey_report.report import survey_report
from port.core.errors import ArgumentError
from port.core.ranges import Range
from port.games.hints import Hints
from port.relocate.rebase.model import Why
from port.rom.image import Image, Program

SOURCE = """
start:  lea 0xff8000,a5; bsr.s leaf; call: bsr.s user; move.w d0,-8(a5); rts
leaf:   tst.w d0; beq.s done; more: moveq #1,d0
done:   rts
user:   lea sizes(pc),a0; andi.w #3,d0; lsl.w #2,d0; reader: move.w 2(a0,d0.w),d0; rts
sizes:  .word 1,2,3,4,5,6,7,8
lost:   movem.l d2-d3/a2,-(sp); move.w 0x52(a6),d2; moveq #0,d3; move.b 6(a6),d3
        add.w d3,d2; move.w d2,0x60(a6); bsr.w leaf; movem.l (sp)+,d2-d3/a2; rts
"""


@pytest.fixture
def made(build):
    return build(SOURCE)


def part(made, first, last):
    return survey_report(made.rom, within=Range(made.at[first], made.at[last])).result


def test_unreached_code_is_marked_inferred(made):
    evidence = {i.address: i.evidence for i in survey_report(made.rom).result.instructions}
    assert evidence == {at: "reached" if at < made.at["lost"] else "inferred" for at in made.starts}


def test_blocks_and_functions(made):
    at, report = made.at, part(made, "leaf", "user")
    assert [(b.start, b.end) for b in report.blocks] == [
        (at["leaf"], at["more"]), (at["more"], at["done"]), (at["done"], at["user"]),
    ]  # fmt: skip
    assert [(f.address, f.callers) for f in report.functions] == [(at["leaf"], 2)]


def test_what_enters_and_leaves_a_range(made):
    leaf, user = part(made, "leaf", "user"), part(made, "user", "sizes")
    assert leaf.self_contained and [r.kind for r in leaf.entering] == ["call", "call"]
    assert user.self_contained is False
    assert [(r.to, r.kind, r.view) for r in user.leaving] == [(made.at["sizes"], "address", "data")]
    assert part(made, "user", "lost").self_contained is None  # nothing shows where the table ends


def test_running_on_across_an_edge_counts(made):
    report = part(made, "more", "done")
    assert [r.kind for r in (*report.entering, *report.leaving)] == ["falls_through"] * 2
    assert report.self_contained is False


def test_a_table_gets_its_reader_stride_view_and_bound(made):
    (table,) = survey_report(made.rom).result.tables
    assert (table.address, table.reader) == (made.at["sizes"] + 2, made.at["reader"])
    assert (table.stride, table.view, table.count, table.bound) == (4, "data", 4, "mask")


@pytest.mark.parametrize("mask", ["moveq #6,d0; and.w d7,d0", "moveq #6,d1; and.w d1,d0"])
def test_a_mask_in_a_register_bounds_a_table(build, mask):
    made = build(f"start: {mask}; move.w rows(pc,d0.w),d0; rts; rows: .word 1,2,3,4")
    assert [(t.stride, t.count, t.bound) for t in made.rom.survey.data_tables] == [(2, 4, "mask")]


def test_globals_are_found_through_their_base_register(made):
    writes = [r for r in survey_report(made.rom).result.references if r.kind == "write"]
    assert [(r.to, r.rule) for r in writes] == [(0xFF7FF8, "global_base")]


def test_why_leads_back_to_the_entry_or_the_guess(made):
    chain = survey_report(made.rom, why=made.at["reader"]).result.why
    assert [link.rule for link in chain] == ["call", "return", "hinted_entry"]
    assert chain[0].source == made.at["call"]
    assert survey_report(made.rom, why=made.at["lost"]).result.why[0].rule == "code_like"


def test_a_data_hint_keeps_bytes_from_being_code(build):
    made = build(SOURCE, hints=lambda at: {"data": (Range(at["lost"], at["lost"] + 0x40),)})
    assert made.rom.survey.starts.tolist() == [at for at in made.starts if at < made.at["lost"]]


def test_an_unresolved_jump_is_no_pass(build):
    assert survey_report(build("start: rts").rom).status == "pass"
    answer = survey_report(build("start: jmp (a0)").rom)
    assert (answer.status, answer.findings[0].code) == ("not_checked", "unresolved_jump")


@pytest.mark.parametrize("entry", [0x1001, 0x2000])
def test_an_impossible_entry_is_refused(entry):
    image = Image("x", "raw", Program.plain(b"Nu" * 4, 0x1000), "")
    with pytest.raises(ArgumentError, match=f"{entry:#08x}"):
        survey_report(Rom(image, hints=Hints(entries=(entry,))))


IDIOMS = "4e75 4efb 303b 0006 0002 4ed0 207b 6100 41fa 4e90 2f3c 0000 205f 6002 60fe 4cdf 4bf9 48e7"
WORDS = st.sampled_from(IDIOMS.split()).map(bytes.fromhex)


@given(st.lists(WORDS | st.binary(min_size=2, max_size=2), min_size=1), st.booleans(), st.data())
def test_any_bytes_are_accounted_for(words, vectors, data):
    program = Program.plain(b"".join(words) + b"\0" * vectors, has_vectors=vectors)
    rom = Rom(Image("x", "raw", program, ""), hints=Hints(entries=(0,)))
    report = survey_report(rom, why=data.draw(st.integers(0, len(program.data) - 1))).result
    assert report.code_bytes + report.data_bytes + report.unknown_bytes == len(program.data)
    assert all(program.holds(item.address, item.length) for item in report.instructions)
    assert report.why


def test_a_routine_cut_off_by_the_end_is_a_stop():
    image = Image("x", "raw", Program.plain(bytes.fromhex("61024e7548e7")), "")
    stops = Rom(image, hints=Hints(entries=(0,))).survey.stops
    assert [(stop.at, stop.reason) for stop in stops] == [(4, "truncated")]


def test_the_manual_names_every_rule_and_cause():
    docs = Path(__file__).parents[2] / "docs"
    names = {"survey.md": [rule.name.lower() for rule in Rule], "rebase.md": get_args(Why)}
    for page, wanted in names.items():
        text = (docs / page).read_text(encoding="utf-8")
        assert [name for name in wanted if f"`{name}`" not in text] == []
