"""A rebase runs the readers of data. The source says which values are addresses."""

import pytest

from port.core.ranges import Range
from port.relocate.rebase.model import Move
from port.relocate.rebase.plan import plan_rebase

pytestmark = pytest.mark.toolchain

DATA = ".org 0x2550,0xff; x: .fill 0x80,2,0x4141; end:"
PIXELS = ".long x+0x12,x+0x16,x+0x24,x+0x36"  # numbers, which happen to lie in the program
PORT = "0xc00000"


def planned(build, source):
    """The action at each label that has one, and the answer."""
    made = build(f"start: {source}; {DATA}")
    answer = plan_rebase(made.rom, [Move(Range(made.at["x"], made.at["end"]), 0x300000)])
    names = {at: name for name, at in made.at.items()}
    sites = [site for site in answer.result.sites if site.why != "open_table"]
    return {names.get(site.address, site.address): site.action for site in sites}, answer, made.at


def test_counted_lists_in_a_row_are_told_apart(build):
    sites, _, _ = planned(
        build,
        "lea t,a6; move.w (a6)+,d7; 1: move.w (a6)+,d0; move.w (a6)+,d1; dbra d7,1b;"
        "move.w (a6)+,d7; 2: movea.l (a6)+,a0; bsr.s show; dbra d7,2b; rts;"
        f"show: move.w (a0),{PORT}; rts; t: .word 3; {PIXELS}; .word 1;"
        "a: .long x+6; b: .long x+40",
    )
    assert sites == {"a": "rewrite", "b": "rewrite"}


def test_an_end_is_an_address_if_its_start_is(build):
    sites, _, _ = planned(
        build,
        "lea t,a6; move.l (a6)+,d3; move.l (a6)+,d0; sub.l d3,d0; lsr.w #1,d0; movea.l d3,a0;"
        f"1: move.w (a0)+,{PORT}; subq.w #1,d0; bne.s 1b; rts; t: .long x+6; b: .long x+40",
    )
    assert sites == {"t": "rewrite", "b": "rewrite"}


def test_a_script_goes_on_where_its_variable_is_loaded(build):
    sites, _, _ = planned(
        build,
        "move.l #t,0xff0010; 1: bsr.s step; bra.s 1b; step: movea.l 0xff0010,a1; move.w (a1)+,d0;"
        "beq.s 3f; cmpi.w #1,d0; beq.s 2f; movea.l (a1)+,a0; tst.b (a0); move.l a1,0xff0010; rts;"
        "2: move.w (a1)+,d1; move.w (a1)+,d2; move.l a1,0xff0010; 3: rts;"
        "t: .word 1; .long x+6; .word 2; a: .long x+12; .word 1; .long x+18; .word 2;"
        "b: .long x+24; .word 0",
    )
    assert sites == {"a": "rewrite", "b": "rewrite"}


@pytest.mark.parametrize(("to", "asked"), [(PORT, 0), ("0xff2000", 4)])
def test_longs_that_go_to_a_port_are_numbers_and_a_copy_in_ram_may_be_anything(build, to, asked):
    source = f"lea {to},a1; lea t,a0; moveq #3,d0; 1: move.l (a0)+,(a1); dbra d0,1b; rts"
    sites, _, _ = planned(build, f"{source}; t: {PIXELS}")
    assert list(sites.values()) == ["review"] * asked


@pytest.mark.parametrize(
    "copy",
    [
        "move.b (a0)+,(a1)+",
        "move.b (a0)+,d1; move.b d1,(a1)+",
        "move.w (a0)+,(a1); addq.l #2,a1",
        "move.l (a0)+,(a2)+",
    ],
)
def test_a_block_that_is_copied_may_hold_pointers(build, copy):
    source = f"lea 0x900000,a2; lea 0xff2000,a1; lea t,a0; moveq #15,d0; 1: {copy}; dbra d0,1b; rts"
    assert len(planned(build, f"{source}; t: {PIXELS}")[0]) == 4


def test_a_loop_of_unknown_length_proves_only_its_first_round(build):
    sites, _, _ = planned(
        build,
        "lea t,a6; move.w 0xff0000,d7; 1: movea.l (a6)+,a0; tst.w (a0); move.w (a6)+,d0;"
        "tst.w d0; beq.s 2f; addq.l #2,a6; 2: dbra d7,1b; rts;"
        "t: .long x+6; .word 0; speed: .long x+12; .word 0",
    )
    assert sites == {"t": "rewrite", "speed": "review"}


@pytest.mark.parametrize(
    "handing",
    [
        "move.l #blob,d7; lsr.l #1,d7; movep.l d7,3(a6)",
        "lea blob,a0; move.l a0,d0; move.b d0,0xa01000; lsr.l #8,d0; move.b d0,0xa01001",
        "move.l #0x96109500,(a6)+; move.w #0x9701,(a6)+",
    ],
)
def test_data_that_is_handed_to_hardware_is_one_gap(build, handing):
    sites, answer, at = planned(build, f"{handing}; rts; .org 0x1000,0xff; blob: {PIXELS}")
    assert at["blob"] == 0x22000
    assert not sites
    assert sum("handed to DMA" in gap.what for gap in answer.coverage.not_examined) == 1


def test_a_table_after_such_data_is_still_asked_about(build):
    sites, _, _ = planned(
        build,
        "move.l #blob,d7; lsr.l #1,d7; movep.l d7,3(a6); move.l #t,0x40(a6); rts;"
        f".org 0x1000,0xff; blob: .fill 8,2,0x1111; t: {PIXELS}",
    )
    assert list(sites.values()) == ["review"] * 4


def test_a_round_constant_that_is_handed_to_hardware_is_reviewed(build):
    made = build(
        "start: lsl.l #5,d7; s: addi.l #x,d7; lsr.l #1,d7; movep.l d7,3(a6); rts;"
        ".org 0x10000,0x41; x: .fill 0x80,2,0x4141; end:"
    )
    plan = plan_rebase(made.rom, [Move(Range(made.at["x"], made.at["end"]), 0x300000)]).result
    assert [(s.address, s.action) for s in plan.sites] == [(made.at["s"] + 2, "review")]


def test_only_the_bytes_of_a_dma_source_that_change_are_reviewed(build):
    made = build(
        "start: s: move.l #0x97019610,(a6)+; move.w #0x9500,(a6)+; rts;"
        ".org 0x1000,0xff; x: .fill 0x80,2,0x4141; end:",
    )
    plan = plan_rebase(made.rom, [Move(Range(made.at["x"], made.at["end"]), 0x322000)]).result
    assert [(s.address, s.target) for s in plan.sites] == [(made.at["s"] + 3, 0x22000)]


def test_a_word_that_is_read_through_names_the_top_of_ram(build):
    made = build("start: movea.w #0x9000,a1; move.w (a1),d0; rts")
    assert [(ref.source, ref.target) for ref in made.rom.survey.proven] == [
        (made.at["start"], 0xFF9000)
    ]


@pytest.mark.parametrize(("first", "last", "moved"), [("x", "y", "tb"), ("y", "end", "")])
def test_an_end_moves_with_what_it_ends(build, first, last, moved):
    made = build(
        "start: lea t,a6; movea.l (a6)+,a0; movea.l (a6)+,a1; 1: move.w (a0)+,0xc00000;"
        "cmpa.l a1,a0; bne.s 1b; rts; t: .long x; b: .long y;"
        ".org 0x2550,0xff; x: .fill 9,2,0x4141; y: .fill 9,2,0x4242; end:"
    )
    plan = plan_rebase(made.rom, [Move(Range(made.at[first], made.at[last]), 0x300000)]).result
    assert [s.address for s in plan.sites if s.action == "rewrite"] == [made.at[n] for n in moved]


def test_an_address_that_is_hashed_is_still_asked_about(build):
    source = "lea t,a0; move.l (a0),d0; divu.w #53,d0; rts; t: .long x+6,x+12,x+18"
    assert planned(build, source)[0]["t"] == "review"
