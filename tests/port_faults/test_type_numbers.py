"""Numbers that a fighter carries into the engine's tables. The donor's own run is the truth."""

import re

import pytest

from port import idsafety, open_workspace

SHOTS, EFFECTS = 0xFF9400, 0xFFB000
DISPATCH = "moveq #0,d0; move.b 2(a6),d0; lsl.w #2,d0; movea.l {0}(pc,d0.w),a0; jmp (a0);"
ALLOCATE = "moveq #3,d1; 1: tst.b (a4); beq.s 2f; lea 0x80(a4),a4; dbra d1,1b; 2: rts;"
GAME = """
START; bsr.w frame; bra.s start
frame: CODE; bsr.w shots; bsr.w effects; {more}; rts
ROWS code
shots: lea 0x1400(a5),a6; {st}
st: .long s0,s1; .if DONOR; .long C_shot; .else; {host_shots}; .endif
s0: addq.w #1,0x10(a6); rts
s1: subq.w #1,0x14(a6); rts
.if DONOR; C_shot: addq.w #7,0x50(a6); {shot}; rts; .else; B_shot: not.l 0x30(a6); rts; .endif
effects: lea 0x3000(a5),a6; {et}
et: .long e0,e1,e2
e0: clr.w 0x20(a6); rts
e1: not.w 0x22(a6); rts
e2: subq.w #3,0x24(a6); rts
new_shot: lea 0x1400(a5),a4; {allocate}
new_effect: lea 0x3000(a5),a4; {allocate}
spawn: move.b d0,2(a4); rts
{engine}
A_code: bsr.w new_shot; bsr.w new_effect; moveq #1,d0; bsr.w spawn; rts
B_code: bsr.w new_effect; bsr.w new_shot; moveq #2-DONOR,d0; {b}; rts
.if DONOR; C_code: {c}; rts; .endif
"""
PARTS = {
    "st": DISPATCH.format("st"),
    "et": DISPATCH.format("et"),
    "allocate": ALLOCATE,
    **dict.fromkeys(("more", "host_shots", "shot", "engine", "b"), ""),
}
TAKEN = {"host_shots": ".long B_shot", "b": "bsr.w spawn"}  # the host has its own type 2
TWINS = ("twin_unsure", "twin_missing")
UNKNOWN_POOL = "movea.w 0x34(a6),a4; move.b #2,2(a4)"
POINTS_AT_SHOTS = {0xFF8434: 0x94}
MAY_DIFFER = (SHOTS + 2, EFFECTS + 2, *range(0xFF848C, 0xFF8490))  # types, and a pointer


@pytest.fixture
def games(pair):
    return lambda **parts: pair(GAME.format_map(PARTS | parts))


def offered(finding):
    return re.findall("`(.*?)`", finding.next)


def same_place(finding):
    """Only variables have no twin, and both games keep those at one address."""
    key, guess = re.search(r'map\."(\w+)" = "(\w+)"', finding.next).groups()
    return f'map."{key}" = "{key if key.startswith("0xff") else guess}"'


def offered_accept(finding):
    return "accept = [" + re.search(r'"\w+@\w+"', finding.next)[0] + "]"


def answer(games, lines=""):
    """Take the first line that each finding offers, as often as new ones come."""
    asked = []
    for _ in range(4):
        port = games.port(lines)
        twins = [f for f in port.open if f.code in TWINS]
        if port.codes == ["twin_suspect"]:  # a variable in the host's pool is indeed the twin
            lines += f"\n{offered_accept(port.open[0])}"
            continue
        if not (twins or port.open):
            break
        assert {f.code for f in port.open} <= {"type_needed", "short_table", *TWINS}, port.open
        asked += [f for f in port.open if f not in twins]
        more = [same_place(f) for f in twins]
        lines = "\n".join([lines, *more, *(offered(f)[0] for f in port.open if f not in twins)])
    return port, asked


def played(game, id, ram=None):
    written = game.run("frame", id, ram=ram)
    return {at: byte for at, byte in written.items() if at not in MAY_DIFFER}


def plays_right(games, port, ram=None):
    assert port.open == []
    assert played(port.built, 3, ram) == played(games.donor, 2, ram)
    for id in (0, 1):
        assert port.built.run("frame", id, ram=ram) == games.host.run("frame", id, ram=ram)
    return True


STORES = {
    "named": "lea 0x1400(a5),a4; move.b #2,2(a4)",
    "variable": "move.b #2,0x1402(a5)",
    "allocated": "jsr new_shot:l; move.b #2,2(a4)",
    "in_a_long": "jsr new_shot:l; move.l #0x01000207,(a4)",
    "in_a_run": "jsr new_shot:l; move.w #0x101,(a4)+; move.b #2,(a4)+",
    "indexed": "lea 0x1400(a5),a4; move.w 0x50(a6),d1; lsl.w #7,d1; move.b #2,2(a4,d1.w)",
    "indexed_from_the_field": "lea 0x1402(a5),a4; move.w 0x50(a6),d1; move.b #2,(a4,d1.w)",
    "offset_as_index": "jsr new_shot:l; moveq #2,d1; move.b #2,(a4,d1.w)",
    "through_its_address": "jsr new_shot:l; lea 2(a4),a3; move.b #2,(a3)",
    "passed": "jsr new_shot:l; moveq #2,d0; jsr spawn:l",
    "both_pools": "jsr new_shot:l; move.b #2,2(a4); jsr new_effect:l; move.b #2,2(a4)",
    "tested": "jsr new_shot:l; move.b #2,2(a4); move.b 2(a4),d3; cmpi.b #2,d3; seq 0x51(a6)",
}


@pytest.mark.parametrize(("store", "host"), [("named", {}), *((each, TAKEN) for each in STORES)])
def test_a_handler_in_one_of_two_tables_is_installed_unasked(games, store, host):
    both = games(c=STORES[store], **host)
    port, asked = answer(both)
    assert asked == []
    assert plays_right(both, port)


FREE_LISTS = {
    "stack": (
        "take: movea.w 0x90(a5),a4; movea.w (a4)+,a4; addq.w #2,0x90(a5); rts",
        "movea.w 0x90(a5),a4; move.w a0,-(a4); move.w a4,0x90(a5)",
    ),
    "chain": (
        "take: movea.w 0x90(a5),a4; move.w 8(a4),0x90(a5); rts",
        "move.w 0x90(a5),8(a0); move.w a0,0x90(a5)",
    ),
}


@pytest.mark.parametrize("kind", FREE_LISTS)
def test_a_free_list_says_which_pool_it_serves(games, kind):
    take, give = FREE_LISTS[kind]
    both = games(
        engine=f"{take}; give: lea 0x1400(a5),a0; {give}; rts",
        more="bsr.w give; bsr.w take; bsr.w give",
        c="jsr take:l; move.b #2,2(a4)",
        **TAKEN,
    )
    port, asked = answer(both)
    assert asked == []
    assert plays_right(both, port, {0xFF8090: 0x94, SHOTS: 0x94})


def test_a_type_that_nobody_is_seen_to_choose_is_asked_about(games):
    both = games(c="jsr new_shot:l; addq.l #1,a4; move.b #2,1(a4)", b="bsr.w spawn")
    port, (finding,) = answer(both)
    assert finding.code == "short_table"
    assert played(port.built, 3) == played(both.donor, 2)


def test_a_test_for_the_type_in_the_donors_engine_is_reported(games):
    test = ".if DONOR; cmpi.b #2,2(a6); seq 0x61(a6); .endif"
    both = games(c=STORES["named"], more="bsr.w odd", engine=f"odd: lea 0x1400(a5),a6; {test}; rts")
    (finding,) = both.port().open
    assert f'"type_suspect@{both.donor.at["odd"] + 4:#08x}"' in finding.next


def test_a_type_for_the_other_pool_leaves_the_handler_behind(games):
    both = games(c="jsr new_effect:l; move.b #2,2(a4)")
    port, asked = answer(both)
    assert asked == []
    assert plays_right(both, port)
    assert both.donor.read(both.donor.at["C_shot"], 6) not in port.built.data


def test_a_free_entry_is_given_unasked_to_a_store_in_an_unknown_pool(games):
    both = games(c=UNKNOWN_POOL)
    port, asked = answer(both)
    assert asked == []
    assert plays_right(both, port, ram=POINTS_AT_SHOTS)
    assert plays_right(both, port, ram={0xFF8434: 0xB0})


def test_an_unknown_pool_is_asked_about_and_the_line_installs_the_handler(games):
    both = games(c=UNKNOWN_POOL, **TAKEN)
    port, asked = answer(both)
    assert [f.place for f in asked] == [f'fighters.c.types."{both.donor.at["st"]:#08x}:0x02"']
    assert plays_right(both, port, ram=POINTS_AT_SHOTS)
    left = both.port(offered(asked[0])[1])
    assert plays_right(both, left, ram={0xFF8434: 0xB0})


@pytest.mark.parametrize(
    "store", [UNKNOWN_POOL, "movea.w 0x34(a6),a4; moveq #2,d3; move.b #2,(a4,d3.w)"]
)
@pytest.mark.parametrize("host", [{}, TAKEN], ids=["free", "taken"])
def test_a_brought_handler_is_installed_or_blocks(games, store, host):
    both = games(c=store, **host)
    handler, table = both.donor.at["C_shot"], both.donor.at["st"]
    lines = f'bring = [{handler}]\naccept = ["handler_may_be_own@{handler:#x}"]'
    port = both.port(lines)
    if host:
        assert port.codes == ["type_needed"]
        assert both.port(f'{lines}\ntypes."{table:#x}:2" = "leave"').codes == ["type_suspect"]
    else:
        assert plays_right(both, port, ram=POINTS_AT_SHOTS)


def test_a_brought_routine_has_its_types_settled_too(games):
    helper = "helper: lea 0x1400(a5),a4; move.b #2,2(a4); rts"
    both = games(
        engine=f".if DONOR; {helper}; .endif",
        more=".if DONOR; tst.b 0x70(a5); beq.s 1f; bsr.w helper; 1:; .endif",
        c="jsr helper:l",
    )
    port, asked = answer(both, f"bring = [{both.donor.at['helper']}]")
    assert asked == []
    assert plays_right(both, port)


def test_two_tables_on_one_pool_get_one_number(games):
    hits = f"hits: lea 0x1400(a5),a6; {DISPATCH.format('ht')} ht: .long h0,h1"
    hits += "; .if DONOR; .long h1; .else; .long h0,h0; .endif"
    hits += "; h0: addq.w #5,0x60(a6); rts; h1: move.w #9,0x62(a6); not.b 0x64(a6); rts"
    both = games(c=STORES["named"], more="bsr.w hits", engine=hits, **TAKEN)
    port, asked = answer(both)
    assert asked == []
    assert plays_right(both, port)


def test_a_table_of_data_by_the_same_type_is_reported(games):
    sizes = "sizes: lea 0x1400(a5),a6; moveq #0,d0; move.b 2(a6),d0; move.b wide(pc,d0.w),0x61(a6)"
    sizes += "; rts; wide: .byte 4,5; .if DONOR; .byte 6,0; .endif"
    both = games(c=STORES["named"], more="bsr.w sizes", engine=sizes)
    (finding,) = both.port().open
    assert finding.code == "short_table"
    assert f"{both.host.at['wide']:#08x}" in finding.message


def test_a_number_that_selects_nothing_is_refused(games):
    both = games(c=STORES["named"])
    left = both.plan(f'types."{both.donor.at["st"]:#x}:2" = 300').open
    assert any("selects no entry" in finding.message for finding in left)


def test_a_masked_index_needs_a_patch_and_says_so(games):
    masked = DISPATCH.format("st").replace("lsl.w", "andi.w #1+2*DONOR,d0; lsl.w")
    both = games(c=STORES["named"], st=masked)
    (finding,) = both.port().open
    line, accept = offered(finding)[0], re.search(r'("\S+") to accept', finding.next)[1]
    assert both.port(line).codes == ["type_suspect"]
    assert both.port(f"{line}\naccept = [{accept}]").open == []


TASK = """
BARE; movea.l #task,a2; trap #1; movea.l 0x6008(a5),a1; jmp (a1)
.org 0x480,0xff; task: lea 0x400(a5),a6; jsr animate:l; bsr.w frame; bra.s task
"""


def test_an_engine_that_runs_as_a_task_gets_the_same_checks(pair):
    source = GAME.format_map(PARTS | TAKEN | {"c": STORES["allocated"]})
    both = pair(source.replace("START; bsr.w frame; bra.s start", TASK))
    port, asked = answer(both)
    assert asked == []
    assert plays_right(both, port)


CLASSES = """
START; bsr.w frame; bra.s start
frame: CODE; ROW boxes; adda.w 2(a0),a0; move.l a0,0x8c(a6); bsr.w hit; rts
hit: moveq #0,d0; move.b 0x95(a6),d0; lsl.w #3,d0; movea.l 0x8c(a6),a3; adda.w d0,a3
move.w (a3),0x54(a6); moveq #0,d0; {read}
react: add.w d0,d0; move.w ct(pc,d0.w),d1; jmp ct(pc,d1.w)
ct: .word k0-ct,k1-ct; .if DONOR; .word k2-ct; .endif
k0: addq.w #1,0x60(a6); rts
k1: not.w 0x62(a6); rts
.if DONOR; k2: subi.w #77,0x54(a6); rts; .endif
ROWS code; A_code: moveq #0,d0; bra.w react; B_code: moveq #1,d0; bra.w react
.if DONOR; C_code: not.w 0x54(a6); {c}; rts; .endif
ROWS boxes
.org 0x12340,0xff
A_boxes: .word 0,4, 2,2,0,2, 2,2,1,2
.if DONOR; C_boxes: .word 0,4, 7,7,1,7, 7,7,{k},7; .endif
B_boxes: .word 0,4, 2,2,1,2, 2,2,2*DONOR,2
"""
READS = {
    "direct": "move.b 5(a3),d0",
    "copied": "move.b 5(a3),0x70(a6); bsr.s 1f; rts; 1: move.b 0x70(a6),d0",
    "indexed": "moveq #4,d2; move.w (a3,d2.w),d0",
}
SECOND_BOX = {0xFF8495: 1}


@pytest.mark.parametrize("read", READS)
def test_a_class_that_the_host_has_raises_no_question(pair, read):
    both = pair(CLASSES.format(read=READS[read], k=0, c=""))
    assert plays_right(both, both.port(), ram=SECOND_BOX)


@pytest.mark.parametrize("read", READS)
def test_a_class_that_only_the_donor_has_is_found_in_the_data(pair, read):
    both = pair(CLASSES.format(read=READS[read], k=2, c=""))
    port, asked = answer(both)
    assert asked == []
    assert plays_right(both, port, SECOND_BOX)


def test_a_class_in_the_data_can_become_one_of_the_hosts(pair):
    both = pair(CLASSES.format(read=READS["direct"], k=2, c=""))
    port = both.port(f'types."{both.donor.at["ct"]:#x}:2" = 1')
    wanted = pair(CLASSES.format(read=READS["direct"], k=1, c="")).donor
    assert played(port.built, 3, SECOND_BOX) == played(wanted, 2, SECOND_BOX)


def test_a_number_that_is_passed_in_a_register_is_found(pair):
    both = pair(CLASSES.format(read=READS["direct"], k=0, c="moveq #2,d0; jsr react:l"))
    port, asked = answer(both)
    assert asked == []
    assert plays_right(both, port)


def test_values_that_cannot_be_read_are_asked_about(pair):
    both = pair(CLASSES.format(read="move.b 5(a3),d0; eor.b d2,d0", k=2, c=""))
    (finding,) = both.port().open
    assert finding.code == "short_table"
    accept = re.search(r'("\S+") to accept', finding.next)[1]
    assert both.port(f"accept = [{accept}]").open == []
    port = both.port("\n".join(offered(finding)))
    assert plays_right(both, port, SECOND_BOX)


@pytest.mark.parametrize(
    ("read", "k", "severity"),
    [("", 0, "note"), ("", 2, "blocker"), ("; eor.b d2,d0", 0, "review")],
)
def test_id_safety_reads_the_same_values(pair, read, k, severity):
    both = pair(CLASSES.format(read=READS["direct"] + read, k=k, c=""))
    donor, host = map(open_workspace(both.root).rom, ("donor", "host"))
    hazards = idsafety(host, id=3, donor=donor, fighter="C").result.hazards
    found = [(h.address, h.severity) for h in hazards if h.kind == "short_table"]
    assert found == [(both.donor.at["ct"], severity)]
