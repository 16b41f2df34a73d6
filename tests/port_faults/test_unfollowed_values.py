"""Numbers and registers that pass between a fighter and the engine by ways that are hard to follow.

Each port must be refused, and act otherwise than the donor once the finding is accepted.
"""

import re

import pytest

GAME = """
START; bsr.w frame; bra.s start
frame: {before}; CODE; {frame}; rts
ROWS code
{engine}
.even
A_code: {a}; addq.w #1,0x50(a6); rts
B_code: subq.w #2,0x52(a6); rts
.if DONOR; C_code: {c}; rts; .endif
"""
LIST = range(0xFF848C, 0xFF8490)  # holds a pointer
TABLE = "table: .word 11,12+DONOR,13+DONOR; after: rts"
LOOK = "look: add.w d0,d0; lea table:l,a0; move.w (a0,d0.w),0x60(a6); rts;"
CALLED = {"engine": f"{LOOK} rand: move.w 0x40(a5),d0; not.w d0; rts; {TABLE}"}
CALLED["a"] = "jsr rand:l; moveq #0,d0; jsr look:l"
STORED = {"frame": "bsr.w use", "a": "clr.b 0x62(a6)"}
WORK = "addq.w #3,0x60(a6); not.w 0x62(a6); eori.w #5,0x64(a6); neg.w 0x66(a6);"
NUMBERS = {
    "a_condition": CALLED | {"c": "tst.w 0x50(a6); seq d0; andi.w #1,d0; jsr look:l"},
    "a_masked_result": CALLED | {"c": "jsr rand:l; andi.w #1,d0; jsr look:l"},
    "a_table_with_no_twin": STORED
    | {
        "engine": "use: moveq #0,d0; move.b 0x62(a6),d0; .if DONOR;"
        f"{LOOK}{TABLE}; .else; move.w #11,0x60(a6); rts; .endif",
        "c": "move.b #2,0x62(a6)",
    },
    "a_field_that_holds_its_own_lists_too": STORED
    | {
        "frame": "bsr.w use; move.l #table,0x8c(a6); bsr.w use",
        "engine": "use: movea.l 0x8c(a6),a0; moveq #0,d0; move.b 0x62(a6),d0; add.w d0,d0;"
        f"move.w (a0,d0.w),0x60(a6); rts; {TABLE}",
        "c": "lea 1f:l,a0; move.l a0,0x8c(a6); move.b #2,0x62(a6); rts; 1: .word 1,2,3",
    },
    "a_type_from_its_data": {
        "frame": "bsr.w use",
        "engine": "use: lea 0x1400(a5),a6; moveq #0,d0; move.b 2(a6),d0; lsl.w #2,d0;"
        "movea.l types(pc,d0.w),a0; jmp (a0); types: .long h0,h1; h0: addq.w #1,0x70(a6); rts;"
        f"h1: moveq #0,d0; move.b 3(a6),d0; {LOOK}{TABLE}",
        "a": "lea 0x1400(a5),a4; move.b #1,2(a4); clr.b 3(a4)",
        "c": "lea 0x1400(a5),a4; lea 1f(pc),a0; move.b (a0),2(a4); move.b #2,3(a4); rts;"
        "1: .byte 1,0",
    },
}
REGISTERS = {
    "the_hosts_routine_changes_another": {
        "engine": f"work: {WORK} .if DONOR; moveq #9,d1; .else; moveq #9,d2; .endif; rts",
        "a": "jsr work:l",
        "c": "moveq #5,d2; jsr work:l; move.w d2,0x70(a6)",
    },
    "only_the_donor_hands_one_over": {
        "before": f"{WORK} .if DONOR; moveq #7,d4; .endif",
        "c": "move.w d4,0x70(a6)",
    },
    "the_host_needs_one_kept": {
        "before": f"{WORK} .if !DONOR; moveq #0,d6; .endif",
        "frame": ".if DONOR; clr.w 0x70(a6); .else; move.w d6,0x70(a6); .endif",
        "c": "moveq #1,d6",
    },
}


@pytest.mark.parametrize(
    ("code", "way"),
    [*(("entry_differs", way) for way in NUMBERS), *(("twin_differs", way) for way in REGISTERS)],
)
def test_it_is_refused(pair, code, way):
    parts = dict.fromkeys(("before", "frame", "engine", "a"), "") | (NUMBERS | REGISTERS)[way]
    games = pair(GAME.format_map(parts))
    lines = ""
    for finding in (f for f in games.plan().open if f.code in ("twin_unsure", "twin_missing")):
        key = re.search(r'map\."(\w+)"', finding.next)[1]
        name = next((name for name, at in games.donor.at.items() if at == int(key, 16)), None)
        lines += f'map."{key}" = "{games.host.at.get(name, int(key, 16)):#08x}"\n'
    port = games.port(lines)
    [finding] = port.open
    assert finding.code == code
    offer = re.search(r'"\w+@\w+"', finding.next)[0]
    built = games.plan(f"{port.lines}\naccept = [{offer}]").built
    ours, theirs = (
        {at: byte for at, byte in game.run("frame", id).items() if at not in LIST}
        for game, id in ((built, 3), (games.donor, 2))
    )
    assert ours != theirs
