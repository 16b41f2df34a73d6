"""A fighter's data comes whole, with its addresses relocated, or the build is refused.

Each port is run on an independent 68000, and must write to RAM what the donor does.
"""

import re

import pytest

from port.fighters.discovery.run import known_game
from port.workspace.port_toml import open_workspace

pytestmark = pytest.mark.toolchain


def plays_right(games, port, ram=None):
    assert port.open == []
    got, wanted = port.built.run("start", 3, ram=ram), games.donor.run("start", 2, ram=ram)
    assert got == wanted != games.donor.run("start", 0, ram=ram)


def with_c(code, engine="", data=""):
    return (
        f"START; CODE; bra.w start; {engine}; ROWS code; PLAIN; .if DONOR; C_code: {code}; .endif;"
        f".org 0x12340,0xff; .if DONOR; {data}; .endif"
    )


def test_a_speed_that_is_only_added_stays_as_it_is(pair):
    games = pair(
        "START; CODE; move.l 0x40(a6),d0; add.l d0,0x10(a6); move.l 0x44(a6),d0; sub.l d0,0x14(a6);"
        "bra.s start; ROWS code; PLAIN; .if DONOR;"
        "C_code: move.l #0x2c550,0x40(a6); move.l #0x2c550,0x44(a6); rts;"
        ".org 0x2c500,0xff; .fill 0x50,1,0x41; .fill 0x30,1,0x42; .endif"
    )
    plays_right(games, games.port())


def test_unreferenced_longs_do_not_cut_data(pair):
    games = pair(
        "START; CODE; ROW boxes; move.w 0x94(a6),d0; move.w (a0,d0.w),0x10(a6); bra.s start; OWN;"
        "ROWS boxes; .org 0x12340,0xff; A_boxes: .fill 16,2,0x4141;"
        ".if DONOR; C_boxes: .fill 8,2,0x4343; .fill 8,2,0x4444; .endif;"
        "B_boxes: .fill 16,2,0x4242;"
        ".if DONOR; .org 0x21000,0xff; .long 0x12340,0x12370,0x12380,0x12360; .endif"
    )
    plays_right(games, games.port(), ram={0xFF8495: 30})


PLAY = "play: add.w d0,d0; adda.w (a0,d0.w),a0; move.w (a0),0x24(a6); %s rts"
LIST = (
    "lc: .word (c0-lc)&0xffff,(c1-lc)&0xffff; c0: .word 0x4343,0x4343; c0b: .word 0x4444,0x4444;"
    ".long c0b; c1: .word 0x4545,0x4545; c1b: .word 0x4646,0x4646; .long c1b"
)


def test_a_list_that_code_names_is_not_cut_at_its_own_loop(pair):
    loop = "movea.l 8(a0),a0; move.w (a0),0x26(a6);"
    games = pair(with_c("movea.l #lc,a0; moveq #1,d0; jmp play:l", PLAY % loop, LIST))
    plays_right(games, games.port(f'map."{games.donor.at["play"]:#x}" = "%(play)#x"'))


def test_pointers_that_nothing_is_seen_to_read_are_one_question(pair):
    keep = "move.l a0,0x1c(a6);"
    games = pair(with_c("movea.l #lc,a0; moveq #1,d0; jmp play:l", PLAY % keep, LIST))
    at, twin = games.donor.at, f'map."{games.donor.at["play"]:#x}" = "%(play)#x"\n'
    asked = games.port(twin).open
    assert {finding.code for finding in asked} == {"pointer_or_number"}
    port = games.port(twin + f'pointers = ["{at["c0b"] + 4:#x}", "{at["c1b"] + 4:#x}"]')
    ram = port.built.run("start", 3)
    frame = int.from_bytes(bytes(ram[0xFF841C + n] for n in range(4)))
    assert port.built.read(frame, 8).hex() == "4545454546464646"
    assert port.built.long(frame + 8) == frame + 4


def test_overlapping_declared_pointers_are_a_finding(pair):
    games = pair(
        "START; CODE; ROW pics; movea.l (a0),a0; move.w (a0),0x10(a6); bra.s start; OWN; ROWS pics;"
        "A_pics: .word 0,0,0; B_pics: .word 0,0,0; .if DONOR; C_pics: .word 1,2,0x10;"
        ".org 0x10002,0xff; .word 0x4141; .org 0x20010,0xff; .word 0x4242; .endif",
        [table("pics", "two")],
        "records.frame = { size = 2, fields = [] }\n"
        "records.two = { size = 6, fields = ["
        '{ name = "a", at = 0, type = "pointer", to = "frame" },'
        ' { name = "b", at = 2, type = "pointer", to = "frame" }] }',
    )
    assert games.port().codes == ["pointers_overlap"]


def table(name, record):
    return (
        f'{{ name = "{name}", address = %({name})d, stride = 4, kind = "data_pointer", '
        f'view = "data", count = 4, record = "{record}" }}'
    )


def scripted(interpreter, script):
    return (
        f"START; CODE; ROW script; movea.l a0,a2; bsr.w run; bra.w start; OWN; ROWS script;"
        f"{interpreter}; .org 0x12340,0xff; A_script: .word 0; B_script: .word 0;"
        f".if DONOR; C_script: {script}; .endif"
    )


def test_records_chained_inline_keep_the_operands_that_are_not_declared(pair):
    games = pair(
        scripted(
            "run: move.w (a2)+,d0; move.l (a2)+,d1; add.l d1,0x10(a6); move.l (a2)+,d1;"
            "add.l d1,0x14(a6); tst.w d0; bne.s run; rts",
            ".word 1; .long 0x51525354,0x55565758; .word 1; .long 0x11121314,0x15161718;"
            ".word 0; .long 0x01020304,0x05060708",
        ),
        [table("script", "command")],
        "records.frame = { size = 2, fields = [] }\n"
        'records.command = { size = 2, fields = [{ name = "op", at = 0, type = "u16" }, '
        '{ name = "next", at = 10, type = "inline", to = "command", '
        'unless = { field = "op", equals = 0 } }] }',
    )
    plays_right(games, games.port())


def test_pointers_in_a_list_of_no_format_are_all_relocated(pair):
    spawn = (
        "spawn: move.w (a0)+,d0; bmi.s 1f; add.w d0,0x10(a6); movea.l (a0)+,a1; move.w (a1),d0;"
        "add.w d0,0x24(a6); move.l (a0)+,d0; add.l d0,0x40(a6); bra.s spawn; 1: rts"
    )
    data = (
        "list: .word 5; .long f0,0x12360; .word 6; .long f1,0x20000; .word 7; .long f0,0x28000;"
        ".word 0x8000; .org 0x20000,0xff; f0: .word 0x111; .org 0x21230,0xff; f1: .word 0x222"
    )
    games = pair(with_c("lea list:l,a0; jmp spawn:l", spawn, data))
    plays_right(games, games.port(f'map."{games.donor.at["spawn"]:#x}" = "%(spawn)#x"'))


COMMANDS = (
    "run: move.w (a2)+,d0; move.w t(pc,d0.w),d0; jmp t(pc,d0.w);"
    "t: .word (done-t)&0xffff,(call-t)&0xffff,(push-t)&0xffff,(poke-t)&0xffff; done: rts;"
    "call: movea.l (a2)+,a0; jsr (a0); bra.s run;"
    "push: move.l (a2)+,d0; add.l d0,0x10(a6); bra.s run;"
    "poke: move.w (a2)+,d0; move.w (a2)+,(a6,d0.w); bra.s run"
)


CALLS = (
    ".word 2; .long C_hook; .word 4; .long 0x12340; .word 0;"
    "C_hook: addq.w #7,0x50(a6); addq.w #1,0x52(a6); not.w 0x10(a6); rts"
)


def test_a_routine_that_only_a_script_calls_comes_along(pair):
    games = pair(scripted(COMMANDS, CALLS))
    plays_right(games, games.port())


def test_the_hosts_scripts_get_a_format_though_only_they_name_a_routine(pair):
    games = pair(
        f"START; CODE; ROW script; movea.l a0,a2; bsr.w run; bra.w start; {COMMANDS}; OWN;"
        f"ROWS script; .org 0x12340,0xff; A_script: {CALLS.replace('C_', 'A_')};"
        f"B_script: .word 0; .if DONOR; C_script: {CALLS}; .endif"
    )

    def has_format(rom):
        [table] = (t for t in known_game(rom).tables if t.address == games.host.at["script"])
        return table.record is not None

    port = games.port()
    assert not has_format(open_workspace(games.root).rom("host"))
    assert has_format(port.result.result.host)
    plays_right(games, port)
    assert port.built.run("start", 0) == games.host.run("start", 0)


def test_a_routine_comes_along_from_a_script_that_only_code_names(pair):
    code = f"lea calls:l,a2; jmp run:l; calls: {CALLS}"
    source = with_c(code, f"{COMMANDS}; idle: .word 0")
    games = pair(source.replace("CODE;", "CODE; lea idle:l,a2; bsr.w run;", 1))
    plays_right(games, games.port())


def test_a_call_in_a_script_of_no_known_format_is_asked_about_with_its_other_longs(pair):
    script = (
        ".word 2; call_at: .long C_hook; .word 4; speed_at: .long 0x12340; .word 0;"
        "C_hook: addq.w #7,0x50(a6); addq.w #1,0x52(a6); not.w 0x10(a6); rts"
    )
    games = pair(
        scripted(COMMANDS.replace("done: rts", "done: move.l a2,d3; swap d3; rts"), script)
    )
    at = games.donor.at
    [asked] = games.port().open
    assert asked.code == "pointer_or_number"
    named = {int(n, 16) for n in re.findall(r"0x\w{6}\b", asked.place + " " + asked.message)}
    assert {at["call_at"], at["speed_at"]} <= named
    assert {at["call_at"], at["speed_at"]} <= set(asked.sites)
    rest = re.search(r'"0x\w+:0x\w+"', asked.next)[0]
    lines = f'pointers = ["{at["call_at"]:#x}"]\nnot_pointers = [{rest}]'
    assert games.port(lines).codes == ["may_be_code"]  # the survey has the hook as data
    with (games.root / "port.toml").open("a") as file:
        file.write(f"[sets.donor.hints]\nentries = [{at['C_hook']}]\n")
    plays_right(games, games.port(f"{lines}\nbring = [{at['C_hook']}]"))


MOVED = ".if DONOR; LIFE = 0x210; .else; LIFE = 0x270; .endif;"
WOUND = "wound: subq.w #1,LIFE(a6); addq.w #3,0x60(a6); not.w 0x62(a6); tst.w LIFE(a6); rts;"


def test_a_struct_offset_in_a_script_is_translated(pair):
    interpreter = WOUND + COMMANDS.replace("done: rts", "done: bra.s wound")
    port = pair(MOVED + scripted(interpreter, ".word 6,LIFE,0x55,0")).port()
    assert port.open == []
    assert port.built.run("start", 3)[0xFF8671] == 0x54


def test_an_operand_that_all_commands_fetch_is_an_offset_only_where_it_is_added(pair):
    interpreter = WOUND + (
        "run: move.w (a2)+,d0; move.w (a2)+,d1; move.w 1f(pc,d0.w),d0; jmp 1f(pc,d0.w);"
        "1: .word wound-1b,poke-1b,put-1b; poke: move.w (a2)+,(a6,d1.w); bra.s run;"
        "put: move.w d1,0x50(a6); bra.s run;"
    )
    games = pair(MOVED + scripted(interpreter, ".word 2,LIFE,0x55,4,0x210,0,0"))
    port = games.port('fields."0x210" = "0x270"')
    assert port.open == []
    ram = port.built.run("start", 3)
    after = ram[0xFF8671], ram[0xFF8451]
    assert after == (0x54, 0x10)


def test_a_struct_offset_in_a_script_of_no_known_format_blocks_until_it_is_given(pair):
    lost = "done: move.l a2,d3; swap d3; bra.s wound"
    interpreter = WOUND + COMMANDS.replace("done: rts", lost)
    games = pair(MOVED + scripted(interpreter, ".word 6; offset_at: .word LIFE,0x55,0"))
    [asked] = games.port().open
    assert asked.code == "offsets_in_data"
    accept = re.search(r'"offsets_in_data@\w+"', asked.next)[0]
    line = f'fields."0x210@{games.donor.at["offset_at"]:#x}" = "0x270"'
    assert games.port(f"{line}\naccept = [{accept}]").built.run("start", 3)[0xFF8671] == 0x54


@pytest.mark.parametrize(
    "test",
    [
        "move.w a6,d0; cmpi.w #FIRST&0xffff,d0",
        "move.w a6,d1; move.w d1,d0; subi.w #FIRST&0xffff,d0",
        "cmpa.w #FIRST,a6",
        "cmpi.w #FIRST&0xffff,0x32(a6)",
    ],
)
def test_the_low_word_of_a_struct_follows_the_struct(pair, test):
    games = pair(
        ".if DONOR; FIRST = -0x6800; .else; FIRST = -0x7c00; .endif;"
        "BARE; lea FIRST,a6; move.w a6,0x32(a6); jsr animate:l; CODE; bra.s start;"
        f"ROWS code; PLAIN; .if DONOR; C_code: {test}; seq 0x50(a6); rts; .endif"
    )
    port = games.port('map."0xff9800" = "0xff8400"')
    assert port.built.run("start", 3)[0xFF8450] == 0xFF


def test_data_whose_address_is_lost_blocks(pair):
    games = pair(
        with_c(
            "lea words:l,a0; movea.w 0x32(a6),a1; move.l a0,(a1)+; rts", data="words: .word 0x4141"
        )
    )
    assert games.port().codes == ["data_unexplained"]


DRAW = "draw: lea 0x708000,a1; move.w (a0)+,d0; addi.w #0x10,d0; move.w d0,4(a1); rts"
FRAMES = (
    'records.frame = { size = 2, fields = [{ name = "tile", at = 0, type = "u16" }], '
    'sprite = { tile = "tile" } }'
)


def test_sprite_data_of_no_format_blocks(pair):
    games = pair(with_c("lea art:l,a0; jmp draw:l", DRAW, "art: .word 0x4141"), declared=FRAMES)
    assert "sprites_undeclared" in games.port().codes


CHAIN = (
    "records.frame = { size = 2, fields = [] }\n"
    'records.link = { size = 6, fields = [{ name = "next", at = 2, type = "pointer", to = "%s" }] }'
)
FOLLOW = "run: move.w (a2),d0; add.w d0,0x10(a6); move.l 2(a2),d0; movea.l d0,a2; bne.s run; rts"


def test_data_that_a_declared_format_s_reader_reads_has_that_format(pair):
    source = scripted(FOLLOW, ".word 1; .long 0; more: .word 2; .long last; last: .word 3; .long 0")
    source = source.replace(
        "OWN;", "ROWS code; PLAIN; .if DONOR; C_code: lea more:l,a2; jmp run:l; .endif;"
    )
    source = source.replace("script: .word 0;", "script: .word 0,0,0;")
    source = source.removesuffix(".endif") + ".fill 0x4000,2,0x4141; .endif"
    games = pair(source, [table("script", "link")], CHAIN % "link")
    port = games.port(f'map."{games.donor.at["run"]:#x}" = "%(run)#x"')
    plays_right(games, port)
    assert sum(len(edit.data) for edit in port.result.result.edits) < 0x400


def test_a_pointer_that_a_format_leaves_out_is_asked_about(pair):
    source = scripted(FOLLOW, ".word 1; next_at: .long last; last: .word 3; .long 0")
    source = source.replace("script: .word 0;", "script: .word 0,0,0;")
    declared = "records.frame = { size = 2, fields = [] }\nrecords.link = { size = 6, fields = [] }"
    games = pair(source, [table("script", "link")], declared)
    assert games.port().codes == ["pointer_or_number"]
    plays_right(games, games.port(f'pointers = ["{games.donor.at["next_at"]:#x}"]'))


def test_a_number_that_is_declared_as_a_pointer_is_a_review(pair):
    reader = "run: move.l 2(a2),d0; add.l d0,0x10(a6); rts"
    source = scripted(reader, ".word 1; .long last; last: .word 3; .long 0")
    source = source.replace("script: .word 0;", "script: .word 0,0,0;")
    assert pair(source, [table("script", "link")], CHAIN % "link").port().codes == [
        "format_disagrees"
    ]
    undeclared = pair(source)
    plays_right(undeclared, undeclared.port())


def test_a_test_for_a_fighter_whom_both_games_have_is_no_question(pair):
    games = pair(with_c("movea.w 0x32(a6),a4; cmpi.b #1,0x382(a4); seq 0x54(a6); rts"))
    port = games.port()
    assert [port.built.run("start", 3, other)[0xFF8454] for other in (0, 1)] == [0, 0xFF]


def test_a_variable_that_the_host_lacks_needs_free_ram(pair):
    games = pair(
        with_c("addq.w #1,0xffd000; rts", engine="life: subq.w #1,0xff3270; rts").replace(
            "CODE;", "CODE; bsr.w life;", 1
        )
    )
    assert games.port().codes == ["twin_missing"]
    assert games.port('map."0xffd000" = "0xff3270"').codes == ["twin_suspect"]
    claims = games.port('map."0xffd000" = "0xff5000"').result.result.claims
    assert [(c.start, c.end) for c in claims if c.space == "ram"] == [(0xFF5000, 0xFF5002)]


COLOURS = "colours: .fill 16,2,0x4141; .fill 0xc000,2,0x4242"


def test_a_counted_loop_ends_data_that_nothing_else_ends(pair):
    copy = "lea colours:l,a0; moveq #15,d7; 1: move.w (a0)+,d0; add.w d0,0x10(a6); dbra d7,1b; rts"
    games = pair(with_c(copy, data=COLOURS))
    plays_right(games, port := games.port())
    assert sum(len(edit.data) for edit in port.result.result.edits) < 0x800


def test_data_that_runs_on_for_long_is_named_as_the_cause(pair):
    scan = "lea colours:l,a0; 1: move.w (a0)+,d0; add.w d0,0x10(a6); tst.b 0x94(a6); bne.s 1b; rts"
    assert "data_unexplained" in pair(with_c(scan, data=COLOURS)).port().codes


def test_a_list_is_copied_as_far_as_its_terminator(pair):
    scan = "lea colours:l,a0; 1: move.w (a0)+,d0; add.w d0,0x10(a6); btst #0,d0; bne.s 1b; rts"
    games = pair(with_c(scan, data=COLOURS))
    plays_right(games, games.port())


def test_a_flag_in_a_pointer_s_top_byte_is_kept(pair):
    read = "lea own:l,a0; move.b (a0),0x10(a6); movea.l (a0),a1; move.w (a1),0x12(a6); rts"
    games = pair(with_c(read, data="own: .long far+0x84000000; far: .word 0x4141"))
    plays_right(games, games.port())


@pytest.mark.parametrize(
    "read",
    [
        "move.w 0x94(a6),d0; andi.w #7,d0; subq.w #4,d0; add.w d0,d0; move.w (a0,d0.w),0x10(a6)",
        "moveq #3,d1; 1: move.w -(a0),d0; add.w d0,0x10(a6); dbra d1,1b",
    ],
)
def test_rows_before_the_label_come_along(pair, read):
    data = ".word 0x4141,0x4242,0x4343,0x4444; middle: .word 5,6,7,8"
    games = pair(with_c(f"lea middle:l,a0; {read}; rts", data=data))
    plays_right(games, games.port())


def test_a_record_that_is_copied_by_words_may_hold_pointers(pair):
    copy = (
        "lea own:l,a0; lea 0x30(a6),a1; moveq #1,d0; 1: move.w (a0)+,(a1)+; dbra d0,1b;"
        "movea.l 0x30(a6),a1; move.w (a1),0x10(a6); clr.l 0x30(a6); rts"
    )
    games = pair(with_c(copy, data="own: .long far; far: .word 0x4141"))
    assert games.port().codes == ["pointer_or_number"]
    plays_right(games, games.port(f'pointers = ["{games.donor.at["own"]:#x}"]'))


@pytest.mark.parametrize("index", ["", "adda.w 0x94(a6),a0;"], ids=["record", "rows"])
def test_a_pointer_that_is_loaded_through_an_earlier_field_is_relocated(pair, index):
    read = (
        f"lea own:l,a0; {index} move.l (a0),0x44(a6); bsr.s 1f; clr.l 0x44(a6); rts;"
        "1: lea 0x40(a6),a1; movea.l 4(a1),a1; move.w (a1),0x10(a6); rts"
    )
    games = pair(with_c(read, data="own: .long far; .org 0x21230,0xff; far: .word 0x4141"))
    plays_right(games, games.port())


@pytest.mark.parametrize(
    "load",
    [
        "lea 0x10(a6),a1; movea.l 0x60(a1),a1",
        "lea 0x10(a6),a1; bsr.s 2f; bra.s 3f; 2: movea.l 0x60(a1),a1; rts; 3:",
        "move.w 0x94(a6),d0; addi.w #0x60,d0; movea.l 0x10(a6,d0.w),a1",
    ],
    ids=["lea", "call", "index"],
)
def test_a_pointer_that_is_loaded_through_a_distant_field_is_no_number(pair, load):
    read = (
        "lea own:l,a0; move.l (a0),0x70(a6); bsr.s 1f; clr.l 0x70(a6); rts;"
        f"1: {load}; move.w (a1),0x10(a6); rts"
    )
    games = pair(with_c(read, data="own: .long far; .org 0x21230,0xff; far: .word 0x4141"))
    if "d0" in load:
        assert games.port().codes == ["pointer_or_number"]
    else:
        plays_right(games, games.port())


def test_an_address_that_is_shifted_out_of_data_blocks(pair):
    read = "lea own:l,a0; move.l (a0),d0; lsr.l #8,d0; movea.l d0,a1; move.w (a1),0x10(a6); rts"
    games = pair(with_c(read, data="own: .long 0x1234407; .word 0x4141"))
    assert games.port().codes == ["address_computed"]


JUMPS = (
    "run: move.w (a2)+,d0; move.w t(pc,d0.w),d0; jmp t(pc,d0.w); done: rts;"
    "t: .word (done-t)&0xffff,(skip-t)&0xffff,(goto-t)&0xffff,(poke-t)&0xffff;"
    "skip: move.w (a2)+,d0; adda.w d0,a2; bra.s run; goto: movea.l (a2),a2; bra.s run;"
    "poke: movea.w (a2)+,a0; move.w (a2)+,(a0); addq.w #1,SHAKE; not.w 0x62(a6); bra.s run"
)


def test_a_script_with_relative_jumps_and_short_addresses_is_asked_about(pair):
    script = (
        ".word 2,2,0,4; jump_at: .long rest; .word 0; rest: .word 6; short_at: .word SHAKE,0x4141,0"
    )
    moved = ".if DONOR; SHAKE = -0x7000; .else; SHAKE = -0x6f00; .endif;"
    games = pair(moved + scripted(JUMPS, script))
    at = games.donor.at
    asked = " ".join(f.place + f.message for f in games.port().open)
    assert all(f"{at[name]:#08x}" in asked for name in ("jump_at", "short_at"))
    lines = f'pointers = ["{at["jump_at"]:#x}", "{at["short_at"]:#x}"]\n'
    port = games.port(lines + 'not_pointers = ["0x12340:0x12400"]\nmap."0xff9000" = "0xff9100"')
    assert port.open == []
    assert [port.built.run("start", 3)[0xFF9100 + n] for n in (0, 1)] == [0x41, 0x42]


def test_code_that_draws_its_own_sprites_blocks(pair):
    assert pair(with_c("move.w #0x123,0x708004; rts")).port().codes == ["sprites_undeclared"]
