"""Only proof rewrites a value. The source says which values are addresses."""

import json
from pathlib import Path

import pytest

from port.analysis.xrefs.record_pointers import RecordPointers
from port.core.ranges import Range
from port.relocate.rebase.model import Move
from port.relocate.rebase.plan import plan_rebase
from port_controls.checks.support.loaded import raw_rom

CASES = json.loads(Path(__file__).with_name("handwritten.json").read_text())["cases"]
DATA = ".org 0x2550,0xff; x: .fill 0x20,2,0x4141; end:"
PHYSICS = "move.l 0x40(a6),d0; add.l d0,0x10(a6);"
CALLED = "bsr.w f; halt: bra.s halt; f:"

# What follows `start:`. The constant is in the instruction at `s`.
CONSTANTS = {
    "read through a field": ("s: move.l #x,0x34(a6); movea.l 0x34(a4),a0; st (a0)", "rewrite"),
    "copied between fields": (
        "s: move.l #x,0x34(a6); move.l 0x34(a6),0x38(a4); move.l 0x38(a6),d0;"
        "movea.l d0,a1; move.w 2(a1),d1",
        "rewrite",
    ),
    "through a variable with two names": (
        "lea 0xff8000,a5; s: move.l #x,0x80(a5); movea.l 0xff8080,a0; tst.w (a0)",
        "rewrite",
    ),
    "on the stack": (f"s: move.l #x,-(sp); {CALLED} movea.l 4(sp),a0; tst.w (a0)", "rewrite"),
    "in a frame": (
        f"s: move.l #x,-(sp); {CALLED} link a6,#-4; move.l 8(a6),-4(a6); movea.l -4(a6),a0;"
        "tst.w (a0); unlk a6",
        "rewrite",
    ),
    "returned": ("bsr.w s; movea.l d0,a0; tst.w (a0); rts; s: move.l #x,d0", "rewrite"),
    "the end of a walk": ("lea 0x20000,a0; l: tst.w (a0)+; s: cmpa.l #x,a0; bne.s l", "rewrite"),
    "another argument": (
        f"s: move.l #x,-(sp); pea 0xff0000; {CALLED} movea.l 4(sp),a0; tst.w (a0)",
        "review",
    ),
    "never read": ("s: move.l #x,0x34(a6)", "review"),
    "compared with something else": ("movea.l #x,a0; move.w (a0),d2; s: cmpi.l #x,d4", "review"),
    "a field with two uses": (
        f"s: move.l #x,0x40(a6); {PHYSICS} movea.l 0x40(a4),a0; tst.w (a0)",
        "review",
    ),
    "a field that is also given a speed": (
        "s: move.l #x,0x40(a6); move.l #-0x28000,0x40(a6); movea.l 0x40(a4),a0; tst.w (a0)",
        "review",
    ),
    "a base whose sum is kept": ("move.w 4(a6),d0; s: addi.l #x,d0; move.l d0,0x20(a6)", "review"),
    "a speed": (f"s: move.l #x,0x40(a6); {PHYSICS} nop", None),
    "a speed by way of a field": (
        f"s: move.l #x,0x60(a6); move.l 0x60(a6),d1; neg.l d1; move.l d1,0x40(a6); {PHYSICS} nop",
        None,
    ),
    "a speed that is subtracted": (
        "s: move.l #x,0x44(a6); move.l 0x14(a6),d0; sub.l 0x44(a6),d0; move.l d0,0x14(a6)",
        None,
    ),
}


def moved(made, first, last="end"):
    answer = plan_rebase(made.rom, [Move(Range(made.at[first], made.at[last]), 0x300000)])
    return {site.address: site.action for site in answer.result.sites}, answer


@pytest.mark.toolchain
@pytest.mark.parametrize("name", CONSTANTS)
def test_a_constant_is_what_it_is_used_as(build, name):
    source, action = CONSTANTS[name]
    made = build(f"start: {source}; rts; {DATA}")
    assert moved(made, "x")[0].get(made.at["s"] + 2) == action


@pytest.mark.toolchain
def test_an_offset_from_the_frame_pointer_is_no_address_in_ram(build):
    made = build(
        "start: link a6,#-0x210; move.l a6,d0; s: addi.l #-0x210,d0; movea.l d0,a0; clr.w (a0);"
        "unlk a6; rts"
    )
    assert made.at["s"] not in made.rom.survey.references.source


@pytest.mark.toolchain
def test_unread_speeds_are_one_review(build):
    speeds = [round((2.1 + 0.05 * n) * 0x10000) for n in range(6)]
    made = build(
        f"start: rts; t: .long {str(speeds)[1:-1]}; .org 0x1000; x: .fill 0x3800,2,0x4141; end:",
        base=0x20000,
    )
    sites, answer = moved(made, "x")
    assert sites == {made.at["t"] + 4 * n: "review" for n in range(6)}
    asked = [finding.place for finding in answer.findings if finding.code == "pointer_or_number"]
    assert asked == [f"{made.at['t']:#08x}"]


@pytest.mark.toolchain
def test_each_field_is_one_review(build):
    stores = "".join(f"move.l #x+{2 * n},{0x40 + n % 2 * 4}(a6);" for n in range(1, 7))
    sites, answer = moved(build(f"start: {stores} rts; {DATA}"), "x")
    asked = [finding.message for finding in answer.findings if finding.code == "pointer_or_number"]
    assert len(sites) == 6
    assert [message[:18] for message in asked] == ["the field +0x44: 3", "the field +0x40: 3"]


@pytest.mark.toolchain
@pytest.mark.parametrize(
    ("use", "action"),
    [(PHYSICS, None), ("movea.l 0x40(a6),a1; tst.w (a1);", "rewrite"), ("", "review")],
)
def test_a_table_is_what_its_field_is_used_as(build, use, action):
    made = build(
        f"start: lea t(pc),a0; lsl.w #2,d0; move.l (a0,d0.w),0x40(a6); {use} rts;"
        f"t: .long x+2,x+6,x+12; {DATA}"
    )
    sites = moved(made, "x")[0]
    assert [sites.get(made.at["t"] + 4 * n) for n in range(3)] == [action] * 3


@pytest.mark.toolchain
def test_a_table_that_names_known_objects_needs_no_reader(build):
    routines = "".join(f"r{n}: addq.w #1,0x50(a6); rts;" for n in range(3))
    made = build(f"start: bsr.w r0; bsr.w r1; bra.w r2; t: .long r2,r0,r1; {routines} end:")
    sites = moved(made, "r0")[0]
    assert [sites.get(made.at["t"] + 4 * n) for n in range(3)] == ["rewrite"] * 3


@pytest.mark.toolchain
def test_numbers_after_such_a_table_are_not_taken_with_it(build):
    made = build(
        "start: tst.w x; tst.w x+8; lea t(pc),a0; lsl.w #2,d0; movea.l (a0,d0.w),a0; tst.w (a0);"
        f"rts; t: .long x,x+8,x+0x12,x+0x1a; {DATA}"
    )
    sites = moved(made, "x")[0]
    assert [sites[made.at["t"] + 4 * n] for n in range(4)] == ["rewrite"] * 2 + ["review"] * 2


@pytest.mark.toolchain
def test_a_scripts_operand_is_not_proven_by_another_commands_handler(build):
    made = build(
        "start: lea script(pc),a2; next: move.w (a2)+,d0; move.w t(pc,d0.w),d0; jmp t(pc,d0.w);"
        "t: .word push-t,show-t; push: move.l (a2)+,d0; add.l d0,0x10(a6); bra.s next;"
        "show: movea.l (a2)+,a0; move.w (a0),0x20(a6); bra.s next;"
        f"script: .word 0; speed: .long x+6; .word 2; picture: .long x+12; {DATA}"
    )
    sites = moved(made, "x")[0]
    assert (sites.get(made.at["speed"]), sites[made.at["picture"]]) == (None, "rewrite")


@pytest.mark.toolchain
@pytest.mark.parametrize(
    "reader",
    [
        "move.w t(pc,d0.w),d0; lea t(pc,d0.w),a0; tst.w (a0)",
        "lea t(pc),a0; adda.w t(pc,d0.w),a0; tst.w (a0)",
        "lea t(pc),a0; adda.w (a0,d0.w),a0; adda.w (a0,d1.w),a0; jmp (a0)",
    ],
)
def test_an_offset_is_rewritten_when_its_target_moves(build, reader):
    made = build(
        f"start: {reader}; rts; t: .word a-t,b-t; a: .word f-a; b: .word f-b; end: f: st 2(a6); rts"
    )
    at = made.at
    plan = plan_rebase(made.rom, [Move(Range(at["b"], at["end"]), at["t"] + 0x100)]).result
    assert [(s.action, s.new) for s in plan.sites if s.address == at["t"] + 2] == [
        ("rewrite", b"\1\0")
    ]


@pytest.mark.toolchain
@pytest.mark.parametrize("reader", ["move.w 0x40(a0),d0", "move.w 0x40(a0,d1.w),d0"])
def test_a_base_that_serves_what_is_across_an_edge_is_reviewed(build, reader):
    made = build(f"start: lea x-0x40:l,a0; {reader}; rts; {DATA}")
    assert moved(made, "x")[0][made.at["start"] + 2] == "review"


@pytest.mark.toolchain
def test_numbers_that_fall_in_a_row_of_returns_name_nothing(build):
    made = build("start: rts; x: .fill 0x100,2,0x4e75; end: t: .long x+0x1a,x+0x66,x+0xcc")
    assert "rewrite" not in moved(made, "x")[0].values()


@pytest.mark.toolchain
@pytest.mark.parametrize(
    ("hint", "actions"),
    [("entries", ["review"]), ("pointers", ["rewrite"]), ("not_pointers", [])],
)
def test_a_hint_settles_a_doubted_offset(build, hint, actions):
    made = build(
        "start: lea t(pc),a0; adda.w (a0,d0.w),a0; tst.w (a0); rts; t: .word a-t,b-t;"
        "other: bra.s start; a: .word 1; b: .word 2; end:",
        hints=lambda at: {
            "entries": (at["start"], at["other"]),
            **({} if hint == "entries" else {hint: (at["t"] + 2,)}),
        },
    )
    at = made.at
    plan = plan_rebase(made.rom, [Move(Range(at["b"], at["end"]), at["t"] + 0x100)]).result
    assert [(s.action, s.new) for s in plan.sites if s.address == at["t"] + 2] == [
        (action, b"\1\0") for action in actions
    ]


@pytest.mark.toolchain
def test_longs_that_read_as_short_strings_are_no_objects(build):
    longs = ",".join(str(0x3E4727 + 5 * n) for n in range(8))
    made = build(f"start: rts; t: .long x+1,x+5,x+9,x+13,x+17; .word 0; x: .long {longs},0; end:")
    assert "rewrite" not in moved(made, "x")[0].values()


@pytest.mark.toolchain
def test_words_beside_a_handler_are_not_taken_for_one(build):
    made = build(
        "start: lea t(pc),a0; movea.l (a0,d0.w),a0; move.l a0,8(a6); movea.l 8(a4),a1; jmp (a1);"
        f"t: .long f; n: .word 2,0x3552; f: rts; {DATA}"
    )
    assert moved(made, "x")[0].get(made.at["n"]) != "rewrite"


def addresses(case, key):
    return {a for span in case.get(key, ()) for a in range(*(int(n, 16) for n in span.split(":")))}


def loaded(case):
    return raw_rom(bytes.fromhex(case["hex"]), int(case["base"], 16), [int(case["entry"], 16)])


@pytest.mark.parametrize("case", [c for c in CASES if "range" in c], ids=lambda case: case["name"])
def test_no_site_is_wrong_or_missed(case):
    span = Range(*(int(edge, 16) for edge in case["range"].split(":")))
    sites = plan_rebase(loaded(case), [Move(span, int(case["to"], 16))]).result.sites
    rewritten, reviewed = (
        {s.address + n for s in sites if s.action == action for n in range(len(s.old))}
        for action in ("rewrite", "review")
    )
    assert addresses(case, "must_rewrite") <= rewritten
    assert not addresses(case, "must_not_rewrite") & rewritten
    assert addresses(case, "must_rewrite_or_review") <= rewritten | reviewed


@pytest.mark.parametrize("case", [c for c in CASES if "range" not in c], ids=lambda c: c["name"])
def test_the_code_is_found_exactly(case):
    assert loaded(case).survey.starts.tolist() == [
        int(at, 16) for at in case["instructions"].split()
    ]


def scripted(build, command, rest):
    """A script that starts by showing `x`. Its commands differ in size, and one is `command`."""
    return build(
        "start: lea script(pc),a0; next: moveq #0,d0; move.b (a0)+,d0; moveq #0,d1;"
        "move.b (a0)+,d1; add.w d0,d0; move.w t(pc,d0.w),d0; jmp t(pc,d0.w);"
        f"t: .word show-t,other-t,next-t,push-t; other: {command}; bra.s next;"
        "push: move.w (a0)+,0x10(a6); bra.s next;"
        "show: move.w (a0)+,0x22(a6); move.l (a0)+,d0; move.l d0,0x30(a6); bsr.s draw; bra.s next;"
        "draw: movea.l 0x30(a6),a1; move.w (a1),0x20(a6); rts;"
        f"x: .word 1,2; end: .word 3; script: .word 0; time: .word 2; picture: .long x; {rest}",
        base=0x20000,
    )


@pytest.mark.toolchain
@pytest.mark.parametrize("word", [0, 4, 0xFFFF])  # null, an address at each word, padding
def test_a_long_script_may_skip_by_its_operand(build, word):
    made = scripted(build, "adda.w d1,a0", f".fill 1500,2,{word}; .org 0x20004,0xff; .word 1,2")
    assert made.at["picture"] in moved(made, "x")[0]


@pytest.mark.toolchain
@pytest.mark.parametrize("fill", [0xFF, 0x01])
def test_a_relative_jump_does_not_lead_through_all_the_padding(build, monkeypatch, fill):
    visits, visit = [], RecordPointers._visit
    monkeypatch.setattr(RecordPointers, "_visit", lambda *a: visits.append(a) or visit(*a))
    made = scripted(build, "adda.w (a0),a0", f".word 0x100,0x41; .fill 0x20000,1,{fill}")
    assert made.at["picture"] in moved(made, "x")[0]
    assert len(visits) < 10_000


@pytest.mark.toolchain
@pytest.mark.parametrize("command", ["adda.w (a0),a0", "lsl.w #2,d1; movea.l (a0,d1.w),a0"])
def test_one_commands_table_or_offset_proves_nothing_of_another(build, command):
    refs = (made := scripted(build, command, ".fill 0x20,2,0x200")).rom.survey.references
    assert made.at["time"] not in refs.operand[refs.proven]
