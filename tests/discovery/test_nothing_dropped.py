"""Each use of the id is understood or listed, and a count stops where its table does."""

import tomllib

import attrs
import pytest

from port.fighters.discovery.plugin_draft import draft_plugin
from port.fighters.discovery.run import with_discovered
from port.fighters.discovery_report import lost_uses, report_tables
from port.study.id_safety.run import check_id_safety

pytestmark = pytest.mark.toolchain

PLAIN = """
    r_p: move.b 0x102(a6),d0; ext.w d0; move.b p(pc,d0.w),d1; move.b q(pc,d0.w),d1; rts
    p: .byte 1,2,3,4,5,6,7,8
    q: .byte 1,2,3,4,5,6,7,8
    r_q: move.b 0x102(a6),d0; cmp.b 0x102(a4),d0; seq d1; rts
"""
BYTE = {"offset": 0x102, "step": 1, "cast": 8}


def lost(built):
    return {built.name(use.address) for use in built.found.uses if use.kind == "lost"}


def test_the_id_in_a_wider_read_or_behind_its_address(program):
    built = program(
        PLAIN
        + """
        r_a: move.w 0x102(a6),d0; lsr.w #8,d0; move.b high(pc,d0.w),d1; rts
        high: .fill 8,1,1
        r_b: lea 0x102(a6),a3; moveq #0,d0; move.b (a3),d0; move.b pointed(pc,d0.w),d1; rts
        pointed: .fill 8,1,1
        r_c: move.l 0x102(a6),d0; rol.l #8,d0; andi.w #0xff,d0; move.b long(pc,d0.w),d1; rts
        long: .fill 8,1,1
        r_d: move.w 0x102(a6),d0; andi.w #0xff,d0; move.b neighbours(pc,d0.w),d1; rts
        neighbours: .fill 8,1,1
        r_e: rts
        """,
        **BYTE,
    )
    names = ("p", "q", "high", "pointed", "long")
    assert built.shapes == dict.fromkeys(names, (1, "value", "opcode", 8))
    assert not lost(built)
    assert report_tables(built.rom).status == "pass"
    assert sum(h.kind == "overrun" for h in check_id_safety(built.rom, 9).result.hazards) == 5


@pytest.mark.parametrize(
    "code",
    [
        "move.b 0x102(a6),d0; 1: addq.l #2,a0; here: dbra d0,1b",
        "move.b 0x102(a6),d0; here: addq.l #2,a0; subq.b #1,d0; bpl.s here",
        "move.b 0x102(a6),d0; 1: move.b (a0)+,d1; here: cmp.b d1,d0; bne.s 1b",
        "move.b 0x102(a6),d0; here: not.b d0",
        "move.b 0x102(a6),d0; here: mulu 4(a6),d0",
        "move.b 0x102(a6),d0; here: swap d0; move.w 4(a6),d0; swap d0",
        "move.b 0x102(a6),d0; neg.w d0; lea q,a0; here: move.b (a0,d0.w),d1",
        "move.b 0x102(a6),d0; here: movem.w d0-d1,(a0)",
        "nop; here: move.l 0x100(a6),(a0)",
        "nop; here: pea 0x102(a6); bsr r_q; addq.l #4,sp",
    ],
)
def test_a_use_that_is_not_understood_is_listed_and_is_no_pass(program, code):
    built = program(f"{PLAIN}\nr_a: {code}; rts", **BYTE)
    assert lost(built) == {"here"}
    for answer in report_tables(built.rom), check_id_safety(built.rom, 7, new=True):
        assert answer.status != "pass"
        told = [finding for finding in answer.findings if finding.code == "id_lost"]
        assert [finding.severity for finding in told] == ["review"]


def test_a_push_and_a_return_is_a_jump(program):
    built = program(
        """
        r_a: move.w 0x52(a6),d0; add.w d0,d0; lea code,a0; move.l (a0,d0.w),-(sp); rts
        code: .long one, two, one, two
        r_b: rts
        one: nop
        two: moveq #1,d0; rts
        """
    )
    assert built.shapes == {"code": (4, "code_pointer", "data", 4)}


def test_a_cast_larger_than_the_tables(program):
    last = """
        r_a: move.w 0x52(a6),d0; lea values,a0; move.w (a0,d0.w),d1
             add.w d0,d0; lea links,a0; movea.l (a0,d0.w),a0; tst.w (a0); rts
        values: .word 1,2,3,4,5; .fill 200,1,0xff
        links: .fill 5,4,0x21000; .fill 200,1,0xff
    """
    built = program(last, cast=23)
    assert {name: t.count for name, t in built.tables.items()} == {"values": 5, "links": 5}
    assert "cast_disagrees" in {finding.code for finding in report_tables(built.rom).findings}
    # Alone, a table of values cannot show whether its last rows are -1.
    built = program(last.replace("movea.l (a0,d0.w),a0;", ""), cast=23)
    assert built.tables["values"].count is None


def test_a_matchup_table_is_declared_once(program):
    built = program(
        PLAIN
        + """
        r_a: moveq #0,d0; moveq #0,d1; move.b 0x102(a6),d0; move.b 0x102(a4),d1
             lsl.w #3,d0; add.w d1,d0; lea both,a0; move.b (a0,d0.w),d2; rts
        both: .fill 64,1,1
        r_b: rts
        """,
        **BYTE,
    )
    drafted = tomllib.loads(draft_plugin(built.rom, "a")["a_plugin/game.toml"])["tables"]
    assert [table["stride"] for table in drafted] == [1, 1, 8]
    installed = attrs.evolve(built.rom, game=with_discovered(built.rom).game)
    assert report_tables(installed).findings == ()
    assert len(with_discovered(installed).game.tables) == 3
    hazards = check_id_safety(installed, 8).result.hazards
    assert sum(h.kind == "overrun" and h.address == built.at["both"] for h in hazards) == 2


def test_a_wider_field_of_another_struct_is_not_the_id(program):
    readers = "\n".join(f"r_{n}: tst.b 0x102(a6); clr.w 0x20(a6); rts" for n in range(8))
    built = program(
        f"""{PLAIN}{readers}
        r_other: clr.l 4(a2); move.l 0x100(a2),d0; clr.l 8(a2); clr.l 12(a2); rts
        r_alone: move.l 0x100(a1),(a0); rts
        r_usual: nop; usual: move.l 0x100(a6),(a0); rts
        r_shares: clr.w 0x20(a3); shares: move.l 0x100(a3),(a0); rts
        """,
        **BYTE,
    )
    assert {built.name(use.address) for use in lost_uses(built.found)} == {"usual", "shares"}
