"""Formats are inferred from readers of many spellings. The assembler's labels are the truth.

In each case's data, a label `p1`, `p2`... marks every pointer or offset, and `end` follows the
last byte that belongs to what `data` leads to.
"""

import pytest

from port.analysis.dataflow.analyses import analyses_of
from port.analysis.field_accesses import Place
from port.analysis.layouts.formats.inference import Inference, new_executor
from port.analysis.layouts.formats.read_places import places_of
from port.analysis.layouts.formats.verify import fault_in
from port.analysis.layouts.indirect_reads import indirect_reads
from port.analysis.record_walk import Root, walk
from port.games.records import Game
from port.games.validate import game_faults
from port_controls.checks.support.loaded import raw_rom
from port_controls.inputs.snippets import link_snippet

BASE = 0x10000
SHOW = "show: move.w (a1),d5; add.w d5,0x10(a6); rts"
LEAVES = "one: .word 1; two: .word 2; end: .long one,two,one,two"


class Case:
    def __init__(self, code, data):
        source = f"start: lea 0xff8400,a6; bsr.w main; bra.s start; main: {code}; {SHOW}; {data}"
        program, self.at = link_snippet(source.replace(";", "\n"), BASE)
        self.rom = raw_rom(program, BASE, [BASE])
        inference = Inference(new_executor(analyses_of(self.rom.survey), [0xFF8400]))
        self.answer = inference.at(self.at["data"])
        self.found = inference.found
        self.game = Game("test", "", records=self.found.records)
        self.root = Root(self.at["data"], self.answer.format)
        self.walk = walk(self.rom.program, self.game, [self.root])
        self.fault = fault_in(self.rom.survey, self.found, self.walk)

    def labels(self, letter):
        return sorted(
            at for name, at in self.at.items() if name[0] == letter and name[1:].isdigit()
        )

    def places(self, meaning):
        found = places_of(self.rom.program, self.game, [self.root], self.found.uses)
        return sorted({at for use, places in found if use.meaning == meaning for at in places})

    def is_exact(self):
        assert self.fault is None
        assert game_faults(self.game) == []
        assert sorted({link.operand for link in self.walk.links}) == self.labels("p")
        assert max(record.end for record in self.walk.records) == self.at["end"]


ITEM = "movea.l (a0)+,a1; bsr.w show"
TWO = "p1: .long one; p2: .long two"
# A frame stays in the struct, and is stepped on a later call.
PLAY = "tst.b 0x50(a6); bne.s 8f; lea data:l,a0; bra.s 7f; 8: {step}; 7: {load}; rts"
LOAD = "move.l a0,0x1c(a6); move.w (a0),0x20(a6); movea.l 2(a0),a1; bsr.w show"
FRAMES = "data: .word 0x300; p1: .long one; .word 0x380; p2: .long two; p3: .long data"
SCRIPT = (
    "data: .byte 2,0; p1: .long one; .byte 4,7; .long 0x10020; .byte 2,0; p2: .long two; .byte 0,0"
)
HANDLERS = (
    "stop: rts; look: addq.l #1,a0; movea.l (a0)+,a1; bsr.w show; bra.s 1b;"
    "push: addq.l #1,a0; move.l (a0)+,d0; add.l d0,0x14(a6); bra.s 1b"
)
EXACT = {
    "count less one, dbra": (f"move.w (a0)+,d7; 1: {ITEM}; dbra d7,1b", f".word 1; {TWO}"),
    "count, subq": (f"move.w (a0)+,d7; 1: {ITEM}; subq.w #1,d7; bne.s 1b", f".word 2; {TWO}"),
    "count, tested first": (
        f"move.w (a0)+,d7; bra.s 2f; 1: {ITEM}; 2: dbra d7,1b",
        f".word 2; {TWO}",
    ),
    "byte count with flags": (
        f"move.b 1(a0),d7; andi.w #15,d7; subq.w #1,d7; addq.l #2,a0; 1: {ITEM}; dbra d7,1b",
        f".byte 9,0x82; {TWO}",
    ),
    "count on the stack": (
        f"move.w (a0)+,-(sp); 1: {ITEM}; subq.w #1,(sp); bpl.s 1b; addq.l #2,sp",
        f".word 1; {TWO}",
    ),
    "count after the pointer": (
        "movea.l (a0),a2; move.w 4(a0),d7; 1: movea.l (a2)+,a1; bsr.w show; dbra d7,1b",
        f"p3: .long 1f; .word 1; 1: {TWO}",
    ),
    "constant count, upwards": (
        f"moveq #0,d7; 1: {ITEM}; addq.w #1,d7; cmpi.w #2,d7; bne.s 1b",
        TWO,
    ),
    "a field after the list": (
        f"move.w (a0)+,d7; 1: add.w (a0)+,d4; dbra d7,1b; {ITEM}",
        ".word 2,1,1,1; p1: .long two",
    ),
    "ended by null": (
        "1: move.l (a0)+,d0; beq.s 2f; movea.l d0,a1; bsr.w show; bra.s 1b; 2:",
        f"{TWO}; .long 0",
    ),
    "ended by a negative long": (
        "1: move.l (a0)+,d0; bmi.s 2f; movea.l d0,a1; bsr.w show; bra.s 1b; 2:",
        f"{TWO}; .long -1",
    ),
    "ended by a value": (
        f"1: cmpi.w #0x7fff,(a0)+; beq.s 2f; {ITEM}; bra.s 1b; 2:",
        ".word -1; p1: .long one; .word 0; p2: .long two; .word 0x7fff",
    ),
    "last item flagged, by carry": (
        f"1: move.w (a0)+,d3; {ITEM}; add.w d3,d3; bcc.s 1b",
        ".word 5; p1: .long one; .word 0x8005; p2: .long two",
    ),
    "a test that always holds": (
        f"moveq #0,d0; move.b (a0),d0; cmpi.w #0x100,d0; bcc.s 1f; addq.l #2,a0; {ITEM}; 1:",
        ".word 0; p1: .long two",
    ),
    "24-bit pointer": (
        "move.b (a0),0x30(a6); move.l (a0),d0; andi.l #0xffffff,d0; movea.l d0,a1; bsr.w show",
        "p1: .long two+0x84000000",
    ),
    "variant by tag": (
        "movem.l (a0),d0-d1; tst.l d0; beq.s 1f; movea.l d1,a0; bra.w main+6; 1: add.l d1,0x14(a6)"
        "; movea.l 8(a0),a1; bsr.w show",
        ".long 1; p1: .long 1f; 1: .long 0,0x10020; p2: .long two",
    ),
    "list of offsets": (
        f"move.w 0x40(a6),d0; add.w d0,d0; adda.w (a0,d0.w),a0; {ITEM}",
        "p3: .word p1-data; p4: .word p2-data; " + TWO,
    ),
    "offset from its own place": (
        f"addq.l #2,a0; adda.w (a0),a0; {ITEM}",
        ".word 0; p2: .word p1-p2; .long one; p1: .long two",
    ),
    "a length to skip": (
        f"moveq #0,d0; move.b (a0),d0; add.w d0,d0; adda.w d0,a0; {ITEM}",
        ".byte 3,0; .long one; p1: .long two",
    ),
    "byte opcodes, word offsets": (
        "1: moveq #0,d0; move.b (a0)+,d0; move.w 2f(pc,d0.w),d0; jmp 2f(pc,d0.w);"
        f"2: .word stop-2b,look-2b,push-2b; {HANDLERS}",
        SCRIPT,
    ),
    "byte opcodes, handlers' addresses": (
        "1: move.b (a0)+,d0; ext.w d0; add.w d0,d0; lea 2f(pc),a3; movea.l (a3,d0.w),a3; jmp (a3);"
        f"2: .long stop,look,push; {HANDLERS}",
        SCRIPT,
    ),
    "byte opcodes, compared": (
        f"1: move.b (a0)+,d0; subq.b #2,d0; beq.s look; bpl.s push; {HANDLERS}",
        SCRIPT,
    ),
    "lengths from a table": (
        "1: moveq #0,d0; move.b (a0),d0; beq.s 3f; cmpi.b #2,d0; bne.s 2f; movea.l 2(a0),a1;"
        "bsr.w show; 2: move.b 4f(pc,d0.w),d0; adda.w d0,a0; bra.s 1b; 3: rts;"
        "4: .byte 2,0,6,0,6,0",
        SCRIPT,
    ),
    "pointer on the stack": (
        "move.l a0,-(sp); bsr.s 1f; addq.l #4,sp; rts; 1: link a4,#0; movea.l 8(a4),a2;"
        "movea.l 4(a2),a1; bsr.w show; unlk a4",
        ".long one; p1: .long two",
    ),
}
STEPS = {
    "flag in the record": "movea.l 0x1c(a6),a0; tst.b 1(a0); lea 6(a0),a0; bpl.s 7f;"
    "movea.l (a0),a0",
    "flag in a copy": "movea.l 0x1c(a6),a0; addq.l #6,a0; btst #7,0x21(a6); beq.s 7f;"
    "movea.l (a0),a0",
    "copy tested before the load": "subq.b #1,0x20(a6); bne.s 9f; tst.b 0x21(a6); bmi.s 1f;"
    "movea.l 0x1c(a6),a0; addq.l #6,a0; bra.s 7f; 9: rts; 1: movea.l 0x1c(a6),a0; movea.l 6(a0),a0",
}


@pytest.mark.parametrize("name", EXACT)
def test_every_pointer_and_the_end_are_found(name):
    code, data = EXACT[name]
    Case(f"lea data:l,a0; {code}; rts", f"data: {data}; {LEAVES}").is_exact()


@pytest.mark.parametrize("name", STEPS)
def test_frames_go_on_from_a_struct_field(name):
    Case(PLAY.format(step=STEPS[name], load=LOAD), f"{FRAMES}; {LEAVES}").is_exact()


NOT_KNOWN = {
    "a count from elsewhere": f"move.w 0x40(a6),d7; 1: {ITEM}; dbra d7,1b",
    "rows of numbers": "move.w 0x40(a6),d0; move.w (a0,d0.w),0x10(a6)",
    "copied away": "movea.l 0x44(a6),a1; move.l (a0)+,(a1)+",
    "stored in an array": "move.w 0x40(a6),d0; lea 0xff9000,a1; move.l a0,(a1,d0.w); tst.w (a0)",
    "an address from two words": "move.w (a0)+,d0; swap d0; move.w (a0),d0; movea.l d0,a1;"
    "bsr.w show",
    "a short address": "movea.w (a0),a1; bsr.w show",
    "handed to unknown code": "tst.w (a0)+; movea.l 0x44(a6),a1; jmp (a1)",
    "a long stored in any field": "move.w (a0)+,d0; move.l (a0),(a6,d0.w)",
    "handed to hardware": "move.l (a0),0xa00000",
    "aligned": f"tst.b (a0)+; move.l a0,d0; addq.l #1,d0; andi.w #-2,d0; movea.l d0,a0; {ITEM}",
}


@pytest.mark.parametrize("name", NOT_KNOWN)
def test_a_reader_that_is_lost_gives_no_format(name):
    case = Case(f"lea data:l,a0; {NOT_KNOWN[name]}; rts", f"data: {TWO}; {LEAVES}")
    assert case.fault and case.found.losses


def test_frames_whose_first_is_loaded_by_a_copy_of_the_code():
    step = f"{STEPS['flag in a copy']}; 7: {LOAD}; rts"
    code = f"tst.b 0x50(a6); bne.s 8f; lea data:l,a0; {LOAD}; rts; 8: {step}"
    Case(code, f"{FRAMES}; {LEAVES}").is_exact()


def test_a_pointer_that_is_stored_only_for_a_call_is_followed():
    code = "lea data:l,a0; move.l a0,0x1c(a6); bsr.s 1f; clr.l 0x1c(a6); rts;"
    code += f"1: movea.l 0x1c(a6),a0; {ITEM}; rts"
    Case(code, f"data: p1: .long two; {LEAVES}").is_exact()


@pytest.mark.parametrize(
    "load",
    [
        "lea 0x18(a6),a2; movea.l 4(a2),a1",
        "lea 0x16(a6),a2; tst.w (a2)+; tst.l (a2)+; movea.l (a2)+,a1",
        "movem.l 0x14(a6),d0/a0/a1",
        "bsr.s 2f; movea.l 4(a2),a1; bra.w show; 2: lea 0x18(a6),a2; rts",
        "lea 0x18(a6),a2; bsr.s 2f; rts; 2: movea.l 4(a2),a1",
        "move.w 0x40(a6),d0; movea.l 0x14(a6,d0.w),a1",
        "move.w 0x40(a6),d0; lea 0x14(a6,d0.w),a2; movea.l (a2),a1",
        "lea 0x14(a6),a2; movem.l (a2)+,d0/a0/a1",
        "lea 0x14(a6),a2; move.w 0x40(a6),d0; movea.l (a2,d0.w),a1",
        "lea 0x14(a6),a2; adda.w 0x40(a6),a2; movea.l (a2),a1",
        "lea 0x14(a6),a2; moveq #2,d7; 2: movea.l (a2)+,a1; bsr.w show; dbra d7,2b",
    ],
)
def test_a_field_is_read_through_the_address_of_an_earlier_one(load):
    code = f"bsr.s 1f; {load}; bra.w show; 1: lea data:l,a0; move.l (a0),0x1c(a6); rts"
    Case(code, f"data: p1: .long two; {LEAVES}").is_exact()


@pytest.mark.parametrize(
    "load",
    [
        "lea 0x38(a6),a2; bsr.s 2f; rts; 2: bsr.s 3f; rts; 3: bsr.s 4f; rts; 4: movea.l 4(a2),a1",
        "lea 0x14(a6),a2; move.w 0x40(a6),d0; movea.l (a2,d0.w),a1",
    ],
)
def test_a_field_whose_readers_are_out_of_reach_is_not_taken_for_unread(load):
    code = f"bsr.s 1f; {load}; bra.w show; 1: lea data:l,a0; move.l (a0),0x3c(a6); rts"
    source = f"start: lea 0xff8400,a6; bsr.w main; bra.s start; main: {code}; {SHOW}"
    program, _ = link_snippet(f"{source}; data: .long two; {LEAVES}".replace(";", "\n"), BASE)
    analyses = analyses_of(raw_rom(program, BASE, [BASE]).survey)
    assert any(read.is_lost for read in indirect_reads(analyses, Place(True, 0x3C, 4), []))


def test_a_pointer_that_is_loaded_by_another_name_before_it_is_cleared_is_followed():
    code = "lea data:l,a0; move.l a0,0x1c(a6); movea.w 0x32(a6),a4; movea.l 0x1c(a4),a0;"
    Case(f"{code} clr.l 0x1c(a6); {ITEM}; rts", f"data: p1: .long two; {LEAVES}").is_exact()


def test_a_list_ends_where_its_stored_pointer_is_cleared():
    code = (
        "tst.b 0x50(a6); bne.s 8f; lea data:l,a0; bra.s 7f;"
        "8: move.l 0x1c(a6),d0; beq.s 9f; movea.l d0,a0; movea.l 2(a0),a1; bsr.w show;"
        "addq.l #6,a0; 7: move.l a0,0x1c(a6); move.w (a0),0x20(a6); bne.s 9f; clr.l 0x1c(a6);"
        "9: rts"
    )
    data = "data: .word 3; p1: .long one; .word 4; p2: .long two; .word 0"
    Case(code, f"{data}; {LEAVES}").is_exact()


def test_a_routine_returns_only_to_callers_that_can_have_called_it():
    code = (
        "lea data:l,a2; bsr.s 1f; bra.s 3f;"
        "1: move.w (a2)+,d0; bmi.s 2f; movea.l (a2)+,a1; bsr.s 3f; bra.s 1b; 2: rts;"
        "3: bsr.w show; rts"
    )
    data = "data: .word 3; p1: .long one; .word 4; p2: .long two; .word -1"
    Case(code, f"{data}; {LEAVES}").is_exact()


def test_a_list_does_not_run_on_through_other_data():
    code = "lea data:l,a0; move.w 0x40(a6),d0; movea.l (a0,d0.w),a1; bsr.w show;"
    case = Case(f"{code} move.l speed:l,0x14(a6); rts", f"data: {TWO}; speed: .long two; {LEAVES}")
    assert "something else starts" in case.fault


def test_inference_gives_up_beyond_its_budget():
    case = Case(PLAY.format(step=STEPS["flag in a copy"], load=LOAD), f"{FRAMES}; {LEAVES}")
    executor, data = new_executor(analyses_of(case.rom.survey), []), case.at["data"]
    inference, named_at = Inference(executor), [case.at["main"] + 6]
    found = [inference.useful_at(data, named_at) for _ in range(3)]
    inference._paths.work += 40_000
    assert found == [case.answer.format] * 3
    assert inference.useful_at(data, named_at) is None


def test_an_opcode_with_no_handler_stops_the_walk():
    code, data = EXACT["byte opcodes, word offsets"]
    case = Case(f"lea data:l,a0; {code}", f"data: {data.replace('4,7', '6,7')}; {LEAVES}")
    assert [(stop.at, stop.reason) for stop in case.walk.stops] == [(case.at["p1"] + 4, "unknown")]


def test_a_named_routine_that_reads_on_in_the_script_is_not_passed_over():
    code = "lea data:l,a2; 1: move.l (a2)+,d0; beq.s 2f; movea.l d0,a0; jsr (a0); bra.s 1b; 2: rts"
    data = "data: p1: .long own; .long 0; end:"
    Case(f"bsr.w own; {code}; own: addq.w #1,(a6); rts", data).is_exact()
    assert "read on" in Case(f"bsr.w own; {code}; own: move.l (a2)+,(a6); rts", data).fault


DRAW = (
    "lea 0x708000,a1; move.l a1,0xff8010; movea.l 0xff8010,a1; bsr.s 5f; move.l a1,0xff8010; rts;"
    "5: lea data:l,a0; move.w (a0)+,d7; 1: {}; dbra d7,1b; rts"
)
PLACE = "move.w (a0)+,(a1)+; move.w (a0)+,d0; andi.w #0x3ff,d0; {} ,d0; move.w d0,(a1)+"
SPRITES = "data: .word 1, 8,9; t1: .word 0x10,0x1100, 8,9; t2: .word 0x20,0; end:"


@pytest.mark.parametrize(
    ("bank", "words", "tiles", "fixed"),
    [
        ("or.w 0x18(a6)", "move.l (a0)+,(a1)+", [0x10, 0x20], None),
        ("ori.w #0x4000", "move.l (a0)+,(a1)+", [0x10, 0x20], 2),
        (
            "or.w 0x18(a6)",
            "move.w #0x800,d0; add.w (a0)+,d0; move.w d0,(a1); move.w (a0)+,2(a1); addq.l #4,a1",
            [0x810, 0x820],
            None,
        ),
    ],
)
def test_what_reaches_object_ram_is_a_sprite(bank, words, tiles, fixed):
    case = Case(DRAW.format(f"{PLACE.format(bank)}; {words}"), SPRITES)
    case.is_exact()
    drawn = [(use.address, use.tile, use.attributes, use.bank) for use in case.walk.sprites]
    assert drawn == list(zip(case.labels("t"), tiles, [0x1100, 0], [fixed] * 2, strict=True))


def test_a_tile_code_with_an_unknown_bias_is_no_sprite():
    words = "move.w (a0)+,d0; add.w 0x1a(a6),d0; move.w d0,(a1)+; move.w (a0)+,(a1)+"
    assert "tile code" in Case(DRAW.format(f"{PLACE.format('or.w d3')}; {words}"), SPRITES).fault


def test_what_reaches_palette_ram_is_palettes():
    copy = "lea data:l,a0; lea 0x90c040,a1; moveq #31,d0; 1: move.w (a0)+,(a1)+; dbra d0,1b; rts"
    case = Case(f"move.w #0x90c0,0x80410a; {copy}", "data: .fill 32,2,1; end: .word 0")
    case.is_exact()
    assert case.found.records[case.answer.format].palettes


def test_operands_have_the_meaning_of_their_own_command():
    code = (
        "lea data:l,a0; 1: move.w (a0)+,d0; jmp 2f(pc,d0.w); 2: bra.w 3f; bra.w 4f; bra.w 5f;"
        "bra.w 6f; 3: move.w 0x60(a6),d0; lea 0x618001,a1; movep.w d0,0(a1); rts;"
        "4: move.w (a0)+,0x60(a6); bra.s 1b; 5: move.w (a0)+,d0; move.w (a0)+,(a6,d0.w);"
        "bra.s 1b;"
        "6: move.w (a0)+,d0; lea table:l,a1; move.b (a1,d0.w),0x62(a6); bra.s 1b"
    )
    data = "data: .word 4; s1: .word 8, 8; f1: .word 4,4, 12; i1: .word 4, 0; end: table: .fill 8"
    case = Case(code, data)
    case.is_exact()
    for meaning, letter in (("sound", "s"), ("struct_offset", "f"), ("index", "i")):
        assert case.places(meaning) == case.labels(letter)
    assert {use.table for use in case.found.uses if use.meaning == "index"} == {case.at["table"]}
