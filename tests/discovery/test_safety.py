import attrs
import pytest

from port.analysis.match.report import match_report
from port.analysis.match.run import match_engines
from port.core.errors import ArgumentError
from port.fighters.discovery_report import report_tables
from port.fighters.table_diff import diff_tables
from port.ops.measure import measure_port
from port.relocate.rebase.model import Move
from port.relocate.rebase.plan import plan_rebase
from port.study.id_safety.run import check_id_safety

pytestmark = pytest.mark.toolchain

VAMPIRE = """
    r_a: moveq #0,d0; move.b 0x382(a6),d0; move.b first(pc,d0.w),d1; move.b second(pc,d0.w),d2
         move.b third(pc,d0.w),d3; rts
    first: .fill 16,1,1
    second: .fill 32,1,0x77
    third: .fill 32,1,2
    r_b: nop
    in_memory: andi.b #15,0x382(a6)
    stores: move.b #0x12,0x382(a6); moveq #0x18,d3
    by_register: move.b d3,0x382(a6); rts
    r_c: move.b 0x382(a6),0x0a(a4); rts
    r_d: moveq #15,d0
    on_copy: and.b 0x0a(a6),d0; rts
    r_e: move.b 0x382(a6),d0
    chain: subq.b #3,d0; beq.s out
    next: subi.b #0x10,d0; beq.s out; nop
    out: rts
    r_f: move.b 0x382(a6),d0; move.l #0x20001,d1
    bits: btst d0,d1; sne d2
    narrow: btst d0,0x20(a6); rts
    r_g: cmpi.b #16,0x382(a6); bcc.s out; move.b 0x382(a6),d0; ext.w d0
         move.b guarded(pc,d0.w),d0; rts
    guarded: .fill 16,1,5
    r_h: rts
"""


def serious(built, id):
    hazards = check_id_safety(built.rom, id).result.hazards
    return {
        (built.name(h.address), h.kind): h
        for h in hazards
        if h.severity in ("blocker", "review") and h.kind not in ("alias", "cannot_grow")
    }


def test_what_becomes_of_each_spare_id(program):
    built = program(VAMPIRE, offset=0x382, step=1, cast=16)
    found = serious(built, 0x10)
    assert {key: hazard.becomes for key, hazard in found.items()} == {
        ("first", "overrun"): None,
        ("in_memory", "mask"): 0,
        ("on_copy", "mask"): 0,
        ("narrow", "bit_set"): 0,
        ("r_g", "range_check"): None,
    }
    assert "row of F0 (0x00)" in found["first", "overrun"].detail
    assert "(77)" in found["first", "overrun"].detail
    extra = {id: serious(built, id).keys() - found.keys() for id in (0x11, 0x12, 0x13, 0x18, 0x20)}
    assert extra == {
        0x11: {("bits", "bit_set")},
        0x12: {("stores", "stored")},
        0x13: {("next", "comparison")},
        0x18: {("by_register", "stored")},
        0x20: {("bits", "bit_set"), ("second", "overrun"), ("third", "overrun")},
    }
    assert check_id_safety(built.rom, 3).status == "pass"


def test_arrays_behind_a_directory_are_overrun(program):
    built = program(
        """
        r_a: lea boxes,a0; adda.w 0xb4(a6),a0; movea.l (a0),a0; move.w 0x52(a6),d0; lsl.w #2,d0
        reader: move.w (a0,d0.w),d1; rts
        boxes: .long stand, crouch
        stand: .fill 40,1,9
        crouch: .fill 40,1,8
        """
    )
    severities = [serious(built, id)["reader", "indirect_table"].severity for id in (8, 10)]
    assert severities == ["review", "blocker"]


def test_no_table_is_no_pass_and_bad_ids_are_refused(program):
    rom = program("r_a: rts").rom
    assert check_id_safety(rom, 8).status == "not_checked"
    for id, others in ((7, {}), (0x100, {}), (8, {"donor": rom}), (8, {"fighter": 0})):
        with pytest.raises(ArgumentError):
            check_id_safety(rom, id, **others)


@pytest.mark.parametrize(
    "ask",
    [
        lambda donor, host: report_tables(host, donor),
        lambda donor, host: check_id_safety(host, 2, donor=donor, fighter=0),
        lambda donor, host: measure_port(donor=donor, host=host, fighter=0),
        lambda donor, host: plan_rebase(donor, [Move(donor.program.range, 0x40000)], host=host),
        lambda donor, host: match_report(match_engines(donor, host)),
        diff_tables,
    ],
    ids=["discover", "idsafety", "fit", "rebase", "match", "diff"],
)
def test_two_games_of_one_file_name_both_keep_their_hashes(program, ask):
    rom = program("r_a: move.w 0x52(a6),d0; move.w t(pc,d0.w),d1; rts; t: .fill 4,2,7").rom
    donor, host = (
        attrs.evolve(rom, image=attrs.evolve(rom.image, sha256=n), hint_files={"a.sym": n + "sym"})
        for n in ("1", "2")
    )
    assert sorted(ask(donor, host).meta.inputs.values()) == ["1", "1sym", "2", "2sym"]
