"""Ways of indexing by id that the sample games do not use."""

import pytest

from port.analysis.cfg import jump_targets
from port.analysis.rom import Rom
from port.core.errors import ArgumentError
from port.fighters.discovery.run import discover, discover_tables, with_discovered, with_field
from port.fighters.table_pairing import pair_tables

pytestmark = pytest.mark.toolchain


def test_vampires_byte_id(program):
    built = program(
        """
        r_a: moveq #0,d0; move.b 0x382(a6),d0; add.w d0,d0; move.w banks(pc,d0.w),0x18(a6); rts
        banks: .fill 32,2,0x2000
        r_b: move.b 0x382(a6),d0; ext.w d0; add.w d0,d0
             move.w jumps(pc,d0.w),d1; jmp jumps(pc,d1.w)
        jumps: .rept 32; .word r_c-jumps; .endr
        r_c: moveq #0,d0; move.b 0x382(a6),d0; lea first(pc),a0; move.b (a0,d0.w),d1
             lea second(pc),a0; move.b (a0,d0.w),d2; lsl.w #4,d0; add.w 0x10(a6),d0
             lea stages(pc),a0; move.b (a0,d0.w),d3; rts
        r_d: move.b 0x383(a6),d0; ext.w d0; move.b other(pc,d0.w),d0; rts
        other: .fill 32,1,3
        r_e: rts
        first: .fill 16,1,1
        second: .fill 32,1,2
        stages: .fill 32*16,1,4
        r_f: rts
        """,
        offset=0x382,
        step=1,
        cast=16,
    )
    assert built.found.field.size == 1
    assert built.shapes == {
        "banks": (2, "value", "opcode", 32),
        "jumps": (2, "code_offset", "opcode", 32),
        "first": (1, "value", "data", 16),
        "second": (1, "value", "data", 32),
        "stages": (16, "record", "data", 32),
    }


def test_scaling_by_multiply_by_sums_and_from_the_low_byte(program):
    built = program(
        """
        r_a: move.w 0x52(a6),d0; mulu.w #10,d0; lea twenty,a0; adda.l d0,a0; move.l a0,4(a6); rts
        r_b: move.w 0x52(a6),d0; move.w d0,d1; add.w d0,d0; add.w d1,d0
             lea six,a1; move.w (a1,d0.w),d2; move.l 2(a1,d0.w),d3; add.l d3,8(a6); rts
        r_c: moveq #0,d3; move.b 0x53(a6),d3; asl.w #2,d3; addi.l #eight,d3; movea.l d3,a2
             movem.w (a2),d0-d3; rts
        r_d: movea.w 0x52(a6),a0; adda.l #two,a0; move.w (a0),d0; rts
        r_e: move.w 0x52(a6),d0; add.w d0,d0; jmp ladder(pc,d0.w)
        ladder: bra.w r_a; bra.w r_b; bra.w r_c; bra.w r_d
        twenty: .fill 80,1,1
        six: .fill 24,1,2
        eight: .fill 32,1,3
        two: .fill 8,1,4
        r_f: rts
        """
    )
    assert built.shapes == {
        "twenty": (20, "record", "data", 4),
        "six": (6, "record", "data", 4),
        "eight": (8, "record", "data", 4),
        "two": (2, "value", "data", 4),
        "ladder": (4, "record", "opcode", 4),
    }


def test_through_routines_the_stack_and_returns(program):
    built = program(
        """
        r_a: move.w 0x52(a6),d0; lea mine,a0; bsr lookup; move.w 0x54(a6),d0; lea not_mine,a0
             bsr lookup; rts
        lookup: move.w (a0,d0.w),d1; rts
        r_b: move.w 0x52(a6),-(sp); bsr framed; addq.l #2,sp; rts
        framed: link a4,#-4; move.w 8(a4),-2(a4); move.w -2(a4),d2; lea pushed,a0
             move.w (a0,d2.w),d0; unlk a4; rts
        r_c: bsr get; lea returned,a0; move.w (a0,d0.w),d0; rts
        get: move.w 0x52(a6),d0; rts
        r_d: move.w 0x52(a6),d2; movem.l d2-d3,-(sp); bsr spoil; lea not_mine,a0
             move.w (a0,d2.w),d0; movem.l (sp)+,d2-d3; lea saved,a0; move.w (a0,d2.w),d0; rts
        spoil: move.w 0x10(a6),d2; rts
        r_e: lea near,a0; bsr own; lea far,a0; bra own
        own: move.w 0x52(a6),d0; move.w (a0,d0.w),d0; rts
        mine: .fill 4,2,1
        not_mine: .fill 4,2,1
        pushed: .fill 4,2,1
        returned: .fill 4,2,1
        saved: .fill 4,2,1
        near: .fill 4,2,1
        far: .fill 4,2,1
        r_f: rts
        """
    )
    expected = ("mine", "pushed", "returned", "saved", "near", "far")
    assert built.shapes == dict.fromkeys(expected, (2, "value", "data", 4))


def test_a_players_id_by_its_address_and_a_copy_of_a_copy(program):
    built = program(
        """
        r_a: lea 0xff3000,a6; move.w 0x52(a6),d0; add.w d0,d0; move.w d0,0x90(a4); rts
        r_b: move.w 0x90(a6),0xff8000; rts
        r_c: move.w 0xff8000,d0; move.l copied(pc,d0.w),d1; add.l d1,0x10(a6); rts
        copied: .fill 4,4,0x21000
        r_d: moveq #0,d0; move.b 0xff3053,d0; move.w direct(pc,d0.w),d0; rts
        direct: .fill 4,2,7
        r_e: rts
        """
    )
    assert built.shapes == {
        "copied": (4, "value", "opcode", 4),
        "direct": (2, "value", "opcode", 4),
    }


def test_push_boxes_by_box_first_and_tables_in_ram(program):
    built = program(
        """
        r_a: moveq #0,d0; move.b 0xb4(a6),d0; add.w d0,d0; lea boxes,a0; movea.l (a0,d0.w),a0
             move.w 0x52(a6),d0; lsl.w #2,d0; lea (a0,d0.w),a0; move.w (a0)+,d1; rts
        r_b: move.w 0x52(a6),d0; lea 0xff9000,a0; addq.w #1,(a0,d0.w); rts
        r_c: movea.l 0x6c(a6),a0; move.w 0x52(a4),d0; move.w (a0,d0.w),d0; rts
        boxes: .long stand, crouch
        stand: .fill 32,1,9
        crouch: .fill 32,1,8
        """
    )
    at = built.at
    assert built.tables == {}
    assert [(t.through, t.address, t.stride, t.arrays) for t in built.found.indirect] == [
        ("directory", at["boxes"], 8, (at["stand"], at["crouch"])),
        ("ram", 0xFF9000, 2, ()),
        ("pointer", None, 2, ()),
    ]


def test_the_same_offset_in_other_structs_invents_nothing(program):
    built = program(
        """
        r_a: move.w 0x52(a6),d0; move.w real(pc,d0.w),0x10(a6); rts
        real: .fill 8,2,1
        r_b: move.w 0x52(a6),d0; move.w too(pc,d0.w),0x10(a6); rts
        too: .fill 8,2,1
        r_counter: addq.w #2,0x52(a6); move.w 0x52(a6),d0; move.w wave(pc,d0.w),0x10(a6); rts
        wave: .fill 8,2,1
        r_in_rom: lea real(pc),a0; move.w 0x52(a0),d0; move.w fixed(pc,d0.w),d0; rts
        fixed: .fill 8,2,1
        r_states: move.w 0x52(a6),d0; move.w states(pc,d0.w),d0; jmp states(pc,d0.w)
        states: .word r_a-states, r_b-states
        r_long: clr.l 0x50(a2); move.w 0x52(a2),d0; move.w half(pc,d0.w),d0; rts
        half: .fill 8,2,1
        r_unknown: move.w 0x52(a1),d0; move.w odd(pc,d0.w),d0; rts
        odd: .fill 6,2,1
        r_frame: link a3,#0; move.w 0x52(a3),d0; move.w local(pc,d0.w),d0; unlk a3; rts
        local: .fill 8,2,1
        r_mixed: move.w 0x52(a6),0x20(a6); move.w 0x30(a6),0x20(a4); rts
        r_scratch: move.w 0x20(a6),d0; move.w scratch(pc,d0.w),d0; rts
        scratch: .fill 11,2,1
        r_end: rts
        """,
        cast=8,
    )
    assert set(built.tables) == {"real", "too"}
    doubted = {built.name(t.address) for t in built.found.tables} - {"real", "too"}
    assert doubted == {"wave", "fixed", "states", "half", "odd", "scratch"}
    assert len(with_discovered(with_discovered(built.rom)).game.tables) == 2


def test_a_count_is_unknown_unless_something_fixes_it(program):
    built = program(
        """
        r_a: move.w 0x52(a6),d0; lea loose,a0; move.w (a0,d0.w),d1
             cmpi.w #12,d0; bcc.s out; lea checked,a0; move.w (a0,d0.w),d1
             subq.w #4,d0; bmi.s out; lea late,a0; move.w (a0,d0.w),d1
        out: rts
        r_b: move.w 0x52(a6),d0; andi.w #0x7e,d0; lea wide,a0; move.w (a0,d0.w),d1; rts
        loose: .fill 100,2,1
        checked: .fill 100,2,1
        late: .fill 100,2,1
        wide: .fill 100,2,1
        """
    )
    assert {name: (t.count, t.bound, t.first_row) for name, t in built.tables.items()} == {
        "loose": (None, "unknown", 0),
        "checked": (6, "check", 0),
        "late": (6, "check", 2),
        "wide": (None, "unknown", 0),
    }
    assert len(with_discovered(built.rom).game.tables) == 3  # no plugin could declare `late`


def test_columns_that_lead_somewhere_are_tables_of_their_own(program):
    built = program(
        """
        r_a: move.w 0x52(a6),d0; lsl.w #2,d0; lea rows(pc),a0; adda.w d0,a0
             move.w 4(a0),d1; movea.l (a0),a1; jmp (a1)
        rows: .rept 4; .long r_a; .word 1, 2; .endr
        r_b: rts
        """
    )
    tables = discover_tables(built.rom)
    assert [(t.address - built.at["rows"], t.kind, t.size, t.count) for t in tables] == [
        (0, "code_pointer", 4, 4),
        (4, "value", 2, 4),
    ]


def test_readers_that_cannot_be_told_apart_are_not_paired_with_confidence(program):
    reader = "r_{0}: move.w 0x52(a6),d0; move.w {0}(pc,d0.w),d1; rts\n{0}: .fill 4,2,1\n"
    donor = program(reader.format("a") + "r_z: rts")
    host = program(reader.format("a") + reader.format("b") + "r_z: rts")
    [pair] = pair_tables(donor.rom, host.rom)
    assert pair.confidence == "ambiguous"
    assert {pair.host, *pair.rivals} == {host.at["a"], host.at["b"]}


def test_the_field_must_be_known_and_sensible(program):
    rom = program("r_a: rts").rom
    bare = Rom(rom.image, hints=rom.hints)
    assert discover_tables(bare) == ()
    assert with_discovered(bare) is bare
    with pytest.raises(ArgumentError, match="--id-offset"):
        discover(bare)
    for field in ((0x8000,), (0x52, 0), (0x52, None, 3), (0x52, 1)):
        with pytest.raises(ArgumentError):
            with_field(rom, *field)


def test_sums_in_an_address_register_rotations_and_a_choice_of_tables(program):
    built = program(
        """
        r_a: move.w 0x52(a6),d0; lea twice,a0; adda.w d0,a0; adda.w d0,a0; move.l (a0),d1
             lea thrice,a1; adda.w d0,a1; adda.w d0,a1; lea (a1,d0.w),a1; move.l a1,8(a6); rts
        r_b: move.w 0x52(a6),d0; ror.w #8,d0; lsr.w #5,d0; lea turned,a0; pea (a0,d0.w)
             bsr r_e; addq.l #4,sp; rts
        r_c: lea left,a0; tst.b 4(a6); beq.s chosen; lea 8(a0),a0
        chosen: move.w 0x52(a6),d0; move.w (a0,d0.w),d1; rts
        r_d: lea thrice+6,a0; move.l a0,8(a6); rts
        twice: .fill 16,1,0x81
        thrice: .fill 24,1,1
        turned: .fill 64,1,1
        left: .fill 8,1,1
        right: .fill 8,1,1
        r_e: rts
        """
    )
    assert built.shapes == {
        "twice": (4, "value", "data", 4),
        "thrice": (6, "record", "data", 4),
        "turned": (16, "record", "data", 4),
        "left": (2, "value", "data", 4),
        "right": (2, "value", "data", 4),
    }


@pytest.mark.parametrize(
    ("format", "dispatch", "entry"),
    [
        ("word_pointer", "movea.w ways(pc,d0.w),a0; jmp (a0)", ".word {}"),
        ("long_pointer", "add.w d0,d0; movea.l ways(pc,d0.w),a0; jmp (a0)", ".long {}"),
        ("word_offset", "move.w ways(pc,d0.w),d0; jmp ways(pc,d0.w)", ".word {}-ways"),
    ],
)
def test_a_jump_tables_entries_are_read_at_their_own_width(build, format, dispatch, entry):
    built = build(
        f"""
        start: move.w 2(a6),d0; andi.w #2,d0; {dispatch}
        ways: {entry.format("first")}; {entry.format("second")}
        first: moveq #1,d2; rts
        second: moveq #2,d2; rts
        """,
        base=0x1000,
    )
    (jumps,) = built.rom.survey.jump_tables
    assert jumps.format == format
    assert list(jump_targets(built.rom.survey, jumps)) == [built.at["first"], built.at["second"]]


@pytest.mark.parametrize("elsewhere", ["", "r_c: movea.l 0x14(a1),a0; tst.w (a0); rts"])
@pytest.mark.parametrize("load", ["move.l 0x14(a6),d0", "add.l 0x14(a6),d0"])
def test_a_speed_is_no_pointer_though_another_struct_has_one_there(program, elsewhere, load):
    built = program(
        f"""
        r_a: move.w 0x52(a6),d0; add.w d0,d0; move.l speeds(pc,d0.w),0x14(a6); rts
        speeds: .long far+0x10, far+0x30, far+0x20, far+0x40
        r_b: {load}; add.l d0,0x10(a6); rts
        {elsewhere}
        far: .fill 0x80,1,0x77
        """
    )
    assert built.tables["speeds"].kind in ("value", "record")
