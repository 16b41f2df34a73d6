"""What a fighter depends on in the engine: tables, callees, tile codes and palettes.

A finding must come exactly if the build, with that finding accepted, acts otherwise than the donor
does on the emulated 68000.
"""

import re

import pytest

GAME = """
START; bsr.w frame; bra.s start
frame: CODE; {frame}; rts
ROWS code
{engine}
.even
A_code: {a}; addq.w #1,0x50(a6); rts
B_code: subq.w #2,0x52(a6); rts
.if DONOR; C_code: {c}; rts; .endif
"""


def accepting(games, lines="", codes=()):
    """The findings that are left after twins are confirmed, and the port with those accepted."""
    port = games.port(lines)
    for finding in (f for f in port.open if f.code in ("twin_unsure", "twin_missing")):
        key = re.search(r'map\."(\w+)"', finding.next)[1]
        names = [name for name, at in games.donor.at.items() if at == int(key, 16)]
        lines += f'\nmap."{key}" = "{games.host.at[names[0]] if names else int(key, 16):#08x}"'
        port = None
    port = port or games.port(lines)
    offers = [re.search(r'"\w+@\w+"', finding.next)[0] for finding in port.open]
    accepted = games.port(f"{lines}\naccept = [{', '.join(offers)}]") if offers else port
    assert accepted.open == []
    return port.open, accepted


def judged(pair, **parts):
    games = pair(GAME.format_map({"frame": "", "a": ""} | parts))
    found, port = accepting(games)
    runs = port.built.run("frame", 3), games.donor.run("frame", 2)
    assert bool(found) == (runs[0] != runs[1]), found
    return games, found


def either(donor, host):
    return f".if DONOR; {donor}; .else; {host}; .endif"


WORDS = "table: .word 11,12;" + either(".word 13,14", ".word 23") + "; .even; after: rts"
LOOKUP = "look: add.w d0,d0; lea table:l,a0; move.w (a0,d0.w),0x60(a6); rts;"
BY_FIELD = "use: moveq #0,d0; move.b 0x62(a6),d0; bsr.w look; rts;" + LOOKUP
POINTERS = "look: lsl.w #2,d0; lea table(pc),a0; movea.l (a0,d0.w),a0; move.l (a0),0x60(a6); rts;"
RECORDS = "x0: .long 1; x1: .long 2; x2: .long 3+DONOR"
CALLED = {"a": "moveq #0,d0; jsr look:l", "c": "moveq #{},d0; jsr look:l"}
STORED = {"frame": "bsr.w use", "a": "move.b #1,0x62(a6)", "engine": BY_FIELD + WORDS}
TABLES = {
    "in_a_register": CALLED | {"engine": LOOKUP + WORDS},
    "in_a_field": STORED | {"c": "move.b #{},0x62(a6)"},
    "in_its_data": STORED
    | {"c": "lea 1f(pc),a1; move.b 1(a1),0x62(a6); rts; 1: .byte 0,{}; .even"},
    "pointers": CALLED
    | {"engine": POINTERS + "table: .long x0,x1,x2;" + either("", "nop") + ";" + RECORDS},
    "offsets": CALLED
    | {
        "engine": "look: add.w d0,d0; lea table(pc),a0; adda.w (a0,d0.w),a0; move.l (a0),0x60(a6);"
        "rts; table: .word x0-table,x1-table,x2-table;" + either("", ".word 0") + ";" + RECORDS
    },
    "records": CALLED
    | {
        "engine": "look: mulu #6,d0; lea table(pc),a0; adda.w d0,a0; move.w (a0)+,0x60(a6);"
        "move.l (a0),0x64(a6); rts; table: .word 1,2,3,4,5,6,7,8,9+DONOR"
    },
    "based_before_its_start": CALLED
    | {
        "engine": "look: add.w d0,d0; move.w table-2(pc,d0.w),0x60(a6); rts; table: .word 5,6+DONOR"
    },
}


@pytest.mark.parametrize(
    ("form", "number"),
    [*((form, 2) for form in TABLES), ("in_a_field", 1), ("pointers", 1), ("offsets", 1)],
)
def test_a_number_whose_entry_differs_is_refused(pair, form, number):
    parts = TABLES[form] | {"c": TABLES[form]["c"].format(number)}
    games, found = judged(pair, **parts)
    table = games.donor.at["table"] - 2 * (form == "based_before_its_start")
    assert [(f.code, f.place[-8:]) for f in found] == [("entry_differs", f"{table:#08x}")] * (
        number == 2
    )


def test_a_number_past_the_hosts_end_is_refused(pair):
    _, [found] = judged(pair, **STORED, c="move.b #3,0x62(a6)")
    assert "fighter's 0x03" in found.message


SPAWNS = "new: lea 0x1400(a5),a4; rts; use: lea 0x1400(a5),a6; moveq #0,d0; move.b 3(a6),d0;"
WAYS = {
    "a_run": (SPAWNS, "jsr new:l; move.w #0x100,(a4)+; move.w #{},(a4)+"),
    "a_high_byte": ("use: move.w 0x62(a6),d0; lsr.w #8,d0;", "move.b #{},0x62(a6)"),
    "a_queue": (
        "put: movea.l 0x40(a5),a0; move.w d0,(a0)+; move.l a0,0x40(a5); rts;"
        "use: lea 0x100(a5),a0; move.l a0,0x40(a5); CODE; lea 0x100(a5),a0; move.w (a0)+,d0;",
        "moveq #{},d0; jsr put:l",
    ),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_number_is_followed_through_memory(pair, way):
    engine, store = WAYS[way]
    engine += f"bsr.w look; rts; {LOOKUP}{WORDS}"
    _, [found] = judged(
        pair, frame="bsr.w use", engine=engine, a=store.format(1), c=store.format(2)
    )
    assert found.code == "entry_differs"


def test_a_number_that_is_worked_out_is_refused(pair):
    _, [found] = judged(pair, **STORED, c="move.b #1,0x62(a6); addq.b #1,0x62(a6)")
    assert "could not be worked out" in found.message


@pytest.mark.parametrize("number", [1, 2])
def test_a_table_that_its_own_code_reads(pair, number):
    c = f"moveq #{2 * number},d0; lea table:l,a0; move.w (a0,d0.w),0x66(a6)"
    _, found = judged(pair, **STORED, c=c)
    assert len(found) == (number == 2)


def test_a_reader_that_two_tables_share_keeps_them_apart(pair):
    engine = "theirs: lea table:l,a0; look: move.w (a0,d0.w),0x60(a6); rts;" + WORDS
    c = "lea 1f(pc),a0; moveq #4,d0; jsr look:l; rts; 1: .word 1,2,3"
    assert judged(pair, engine=engine, a="moveq #0,d0; jsr theirs:l", c=c)[1] == []


@pytest.mark.parametrize("number", [1, 2])
def test_a_number_in_its_row_of_an_id_table(pair, number):
    engine = f"""use: moveq #0,d0; move.b 0x382(a6),d0; lea classes:l,a0; move.b (a0,d0.w),d0
    bsr.w look; rts; classes: .byte 1,2,{number},1; {LOOKUP}{WORDS}"""
    _, found = judged(pair, frame="bsr.w use", engine=engine, c="st 0x50(a6)")
    assert [f.code for f in found] == ["entry_differs"] * (number == 2)


HANDLERS = """use: moveq #0,d0; move.b 0x62(a6),d0; lsl.w #2,d0; movea.l types(pc,d0.w),a0; jmp (a0)
types: .long h0; {}; h0: addq.w #1,0x70(a6); not.w 0x72(a6); neg.w 0x74(a6); rts
h1: subq.w #{},0x76(a6); eori.w #5,0x78(a6); st 0x7a(a6); clr.w 0x7c(a6); not.l 0x90(a6); rts
h2: ori.w #9,0x80(a6); addq.l #3,0x84(a6); not.b 0x88(a6); neg.l 0x8c(a6); st 0x94(a6); rts"""


def test_a_handler_that_differs_is_seen_through_its_type(pair):
    engine = HANDLERS.format(".long h1,h2", "2+DONOR")
    _, [found] = judged(pair, **STORED | {"engine": engine}, c="move.b #1,0x62(a6)")
    assert found.code == "twin_differs"


def test_a_type_that_is_worked_out_is_refused_if_the_order_differs(pair):
    engine = HANDLERS.format(either(".long h1,h2", ".long h2,h1"), 2)
    engine += "; init: jsr h1:l; jsr h2:l; rts"
    parts = {"frame": "bsr.w use; bsr.w init", "engine": engine}
    _, [found] = judged(pair, **parts, c="addq.b #1,0x62(a6)")
    assert found.code == "type_suspect"


OUTER = "outer: addq.w #3,0x60(a6); not.w 0x62(a6); {}; rts; .org 0x1000,0xff;"
MIDDLE = "middle: subq.w #5,0x64(a6); neg.w 0x66(a6); jmp inner:l;"
INNER = "inner: addq.w #1,0x68(a6); eori.w #9,0x6a(a6); {}; rts;"
CALLS = {
    "a_constant": ("jsr middle:l", MIDDLE + INNER.format("addq.w #1+{0},0x6c(a6)")),
    "other_code": (
        "jsr inner:l",
        "inner: .if {0}; not.l 0x6c(a6); .else; st 0x70(a6); .endif; rts",
    ),
    "data": ("jsr inner:l", INNER.format("move.w datum(pc),0x6c(a6)") + "datum: .word 4+{0}"),
    "data_behind_a_pointer": (
        "jsr inner:l",
        INNER.format("movea.l datum(pc),a0; move.w (a0),0x6c(a6)")
        + "datum: .long 1f; 1: .word {0}",
    ),
    "a_state": (
        "move.w 0x6e(a6),d0; move.w 1f(pc,d0.w),d0; jmp 1f(pc,d0.w); 1: .word inner-1b,other-1b",
        INNER.format("addq.w #1+{0},0x6c(a6)") + "other: clr.w 0x6e(a6); rts",
    ),
}


@pytest.mark.parametrize(
    ("kind", "differs"), [*((kind, True) for kind in CALLS), ("data_behind_a_pointer", False)]
)
def test_a_difference_is_seen_through_calls(pair, kind, differs):
    call, inner = CALLS[kind]
    engine = OUTER.format(call) + inner.format("DONOR" if differs else "0")
    games, found = judged(pair, engine=engine, a="jsr outer:l", c="jsr outer:l")
    assert [f.code for f in found] == ["twin_differs"] * differs
    for finding in found:
        named = (int(at, 16) for at in re.findall(r"0x\w{6}", finding.message))
        assert any(0 <= at - games.donor.at["inner"] < 0x20 for at in named)


def test_a_callee_that_takes_another_field_is_seen(pair):
    engine = OUTER.format("tst.w 0x70(a6); clr.w 0x70(a6); jsr inner:l")
    engine += INNER.format("st 0x74-4*DONOR(a6)")
    _, [found] = judged(pair, engine=engine, a="jsr outer:l", c="jsr outer:l")
    assert "the field 0x70" in found.message


def test_bringing_the_callers_too_gives_the_donors_behaviour(pair):
    engine = OUTER.format("jsr inner:l") + INNER.format("addq.w #1+DONOR,0x6c(a6)")
    games = pair(GAME.format(frame="", engine=engine, a="jsr outer:l", c="jsr outer:l"))
    outer, inner = (f'"{games.donor.at[name]:#08x}"' for name in ("outer", "inner"))
    assert games.port(f"bring = [{outer}]").codes == ["twin_differs"]
    port = games.port(f"bring = [{outer}, {inner}]")
    assert port.built.run("frame", 3) == games.donor.run("frame", 2)


DRAW = "draw: lea 0x700000,a1; put: move.w 0x10(a6),(a1)+; move.w 0x14(a6),(a1)+; {}; rts"
TILES = {
    "in_a_register": (DRAW.format("move.w d2,(a1)+; clr.w (a1)+"), "move.w #0x1234,d2; jsr draw:l"),
    "in_a_field": (DRAW.format("move.w 0x60(a6),(a1)+; clr.w (a1)+"), "move.w #0x1234,0x60(a6)"),
    "in_a_long": (DRAW.format("move.l 0x60(a6),(a1)+"), "move.l #0x12340001,0x60(a6)"),
    "through_a_variable": (
        "draw: move.l #0x700000,0x20(a5); bsr.w put; rts; put: movea.l 0x20(a5),a1;"
        "move.w 0x60(a6),d4; movem.w d2-d5,(a1); addq.l #8,0x20(a5); rts",
        "move.w #0x1234,0x60(a6)",
    ),
    "through_a_buffer": (
        "draw: lea 0x2000(a5),a1; move.w 0x60(a6),4(a1); lea 0x2000(a5),a0; lea 0x700000,a1;"
        "moveq #7,d0; 1: move.l (a0)+,(a1)+; dbra d0,1b; rts",
        "move.w #0x1234,0x60(a6)",
    ),
    "on_the_stack": (
        DRAW.format("move.w 4(sp),(a1)+"),
        "move.w #0x1234,-(sp); jsr draw:l; addq.l #2,sp",
    ),
    "a_place": (DRAW.format("move.w 0x60(a6),(a1)+; clr.w (a1)+"), "move.w #0x1234,0x10(a6)"),
}


@pytest.mark.parametrize("form", TILES)
def test_a_tile_code_in_its_code_is_refused(pair, form):
    engine, c = TILES[form]
    frame = "" if "draw" in c else "bsr.w draw"
    games = pair(GAME.format(frame=frame, engine=engine, a=c.replace("0x1234", "0x77"), c=c))
    found = [f for f in games.port().open if not f.code.startswith("twin")]
    written = games.donor.run("frame", 2)
    is_code = (written.get(0x700004), written.get(0x700005)) == (0x12, 0x34)
    assert is_code == (form != "a_place")
    assert [f.code for f in found] == ["sprites_undeclared"] * is_code


COPY = "copy: move.l (a0)+,(a1)+; dbra d0,copy; rts;"
FIXED = (
    "colours: move.w #0x9140,0x80410a; lea fixed:l,a0; lea 0x914000+32*{first},a1;"
    "moveq #{longs}-1,d0; bsr.w copy; rts;" + COPY + "fixed: .fill 16,2,0xf00; .fill 16,2,{second}"
)
OWN = (
    "colours: move.w #0x9140,0x80410a; ROW own; moveq #4,d0; add.b 0x70(a6),d0; lsl.w #5,d0;"
    "lea 0x914000,a1; adda.w d0,a1; moveq #{}-1,d0; bra.w copy;" + COPY + "ROWS own;"
    "A_own: .fill 32,2,1; B_own: .fill 32,2,2; .if DONOR; C_own: .fill 32,2,3; .endif"
)
BY_NUMBER = (
    "colours: lea fixed:l,a0; moveq #8,d0; bsr.w load; lea fixed+32:l,a0; moveq #9,d0; load:"
    "lsl.w #5,d0; lea 0x914000,a1; adda.w d0,a1; moveq #7,d0;" + COPY + "fixed: .fill 16,2,0xf00;"
    ".fill 16,2,DONOR"
)
# The engine, the number in the record, and the palette that it then draws with.
PALETTES = {
    "the_same": (FIXED.format(first=8, longs=16, second="0xf0+DONOR"), 8, 8),
    "other_colours": (FIXED.format(first=8, longs=16, second="0xf0+DONOR"), 9, 9),
    "elsewhere": (FIXED.format(first="(7+DONOR)", longs=16, second="0xf0"), 9, 9),
    "not_loaded": (FIXED.format(first=8, longs="8+8*DONOR", second="0xf0"), 9, 9),
    "by_a_routine": (BY_NUMBER, 9, 9),
    "its_first": (OWN.format("8+8*DONOR"), 0, 4),
    "its_second": (OWN.format("16"), 1, 5),
    "its_second_not_loaded": (OWN.format("8+8*DONOR"), 1, 5),
}
SPRITE = """records.frame = { size = 2, fields = [] }
records.sprite = { size = 4, sprite = { tile = "tile", attributes = "attr" }, fields = [
  { name = "tile", at = 0, type = "u16" }, { name = "attr", at = 2, type = "u16" }] }"""
SPRITES = (
    '{ name = "art", address = %(art)d, stride = 4, kind = "data_pointer", view = "data", '
    'count = 4, record = "sprite" }'
)


@pytest.mark.parametrize("form", PALETTES)
def test_a_palette_that_the_host_loads_otherwise_is_refused(pair, form):
    engine, number, palette = PALETTES[form]
    engine += f"""; draw: ROW art; move.l (a0),0x700004; rts; ROWS art
    A_art: .word 1,0; B_art: .word 2,0; .if DONOR; C_art: .word 3,{number}; .endif"""
    source = GAME.format(frame="bsr.w colours; bsr.w draw", engine=engine, a="", c="st 0x50(a6)")
    games = pair(source, [SPRITES], SPRITE)
    found, port = accepting(games, 'keep_sprites = ["sprite"]')
    runs = port.built.run("frame", 3), games.donor.run("frame", 2)
    ours, theirs = ([run.get(0x914000 + 32 * palette + n) for n in range(32)] for run in runs)
    assert None not in theirs
    assert [f.code for f in found] == ["palette_differs"] * (ours != theirs)


USES = "use: addq.w #1,0x60(a6); not.w 0x62(a6); neg.w 0x64(a6); rts;"
READ = "read: ROW rec; {}; rts; ROWS rec; A_rec: .word 1,2,3; B_rec: .word 4,5,6;"
READ += ".if DONOR; C_rec: .word 7,8,9; .endif;" + USES
DIRECT = "move.w (a0),0x60(a6); move.w 2(a0),0x62(a6)"
HELD = "move.w (a0)+,d0; move.w (a0)+,d1; {}; st 0x66(a6); move.w d{},0x60(a6); move.w d{},0x62(a6)"
READERS = {
    "the_same": (HELD.format("", 0, 1), HELD.format("", 0, 1)),
    "other_offsets": (DIRECT, "move.w 2(a0),0x60(a6); move.w (a0),0x62(a6)"),
    "other_fields": (DIRECT, "move.w (a0),0x62(a6); move.w 2(a0),0x60(a6)"),
    "other_registers": (HELD.format("", 0, 1), HELD.format("", 1, 0)),
    "another_scale": (HELD.format("", 0, 1), HELD.format("add.w d0,d0", 0, 1)),
    "other_code": (f"{DIRECT}; st 0x66(a6)", f"{DIRECT}; st 0x66(a6); not.w 0x62(a6)"),
    "another_step": ("addq.l #2,a0; move.w (a0),0x60(a6)", "addq.l #4,a0; move.w (a0),0x60(a6)"),
}


@pytest.mark.parametrize("form", READERS)
def test_a_record_that_the_host_reads_otherwise_is_refused(pair, form):
    engine = READ.format(either(*READERS[form]))
    _, found = judged(pair, frame="bsr.w use; bsr.w read", engine=engine, c="st 0x50(a6)")
    assert {f.code for f in found} == ({"twin_differs"} if form != "the_same" else set())


def test_a_field_that_another_struct_outvotes_is_no_difference(pair):
    others = "lea 0x2000(a5),a4;" + "addq.w #1,0x70-8*DONOR(a4); not.w 0x20(a4);" * 6
    engine = READ.format("move.w (a0),0x68(a6); st 0x66(a6); move.w 2(a0),0x70(a6)")
    engine += f"back: move.w 0x68(a6),0x72(a6); tst.w 0x70(a6); rts; other: {others}; rts"
    source = GAME.format(frame="bsr.w read; bsr.w back; bsr.w other", engine=engine, a="", c="nop")
    assert pair(source).port().open == []


def test_inline_arguments_in_another_order_are_refused(pair):
    order = "move.w (a0)+,{}(a6); move.w (a0)+,{}(a6)"
    engine = "set: movea.l (sp),a0;" + either(order.format(0x60, 0x62), order.format(0x62, 0x60))
    call = "jsr set:l; .word 3,4"
    parts = {"frame": "bsr.w use", "engine": f"{engine}; move.l a0,(sp); rts; {USES}"}
    _, found = judged(pair, **parts, a=call, c=call)
    assert {f.code for f in found} == {"twin_differs"}


def test_data_whose_only_reader_has_no_twin_is_refused(pair):
    inner = "inner: ROW moves; move.w (a0)+,0x60(a6); move.w (a0)+,0x62(a6); not.w 0x64(a6); rts"
    hosts = "ROW moves; move.l (a0),d1; swap d1; move.l d1,0x60(a6); not.w 0x64(a6)"
    engine = f"use: neg.w 0x66(a6); {either('bsr.w inner', hosts)}; eori.w #5,0x68(a6); rts\n"
    engine += f"{either(inner, '')}\n"
    engine += "ROWS moves; A_moves: .word 1,2; B_moves: .word 3,4\n"
    engine += ".if DONOR; C_moves: .word 5,6; .endif\n"
    games = pair(GAME.format(frame="bsr.w use", engine=engine, a="", c="st 0x50(a6)"))
    ours, theirs = (f"table_{game.at['moves']:06x}" for game in (games.donor, games.host))
    [found], port = accepting(games, f'rows.{theirs} = {{ donor = "{ours}" }}')
    assert "Its routine has no twin" in found.message
    assert port.built.run("frame", 3) != games.donor.run("frame", 2)


@pytest.mark.parametrize("place", ["0xff9000", "0x6a(a6)"])
@pytest.mark.parametrize("tested", [1, 7])
def test_a_value_that_the_host_sets_otherwise_is_refused_if_it_is_tested(pair, place, tested):
    engine = f"mode: move.w #2-DONOR,{place}; not.w 0x60(a6); neg.w 0x62(a6); st 0x64(a6); rts"
    c = f"cmpi.w #{tested},{place}; seq 0x50(a6)"
    game = GAME.replace("frame: CODE", "frame: bsr.w mode; CODE")
    games = pair(game.format(frame=f"clr.w {place}", engine=engine, a="", c=c))
    found, port = accepting(games)
    differs = port.built.run("frame", 3) != games.donor.run("frame", 2)
    assert [f.code for f in found] == ["twin_differs"] * differs
    assert differs == (tested == 1)


# The host has one more opcode, and its `twice` and the third entry of `table` differ.
INTERPRETER = f"""
run: ROW script; movea.l a0,a3
next: move.w (a3)+,d0; move.w ops(pc,d0.w),d0; jmp ops(pc,d0.w)
ops: .word end-ops,keep-ops,twice-ops,effect-ops; {either("", ".word more-ops")}
end: rts
keep: move.w (a3)+,0x70(a6); bra.s next
twice: move.w (a3)+,d0; {either("", "add.w d0,d0")}; add.w d0,0x72(a6); bra.s next
effect: move.w (a3)+,d0; bsr.w look; bra.s next
{either("", "more: move.l (a3)+,0x70(a6); bra.s next")}
{LOOKUP}{WORDS}
ROWS script; A_script: .word 2,1,4,1,6,0,0; B_script: .word 0
.if DONOR; C_script: .word {{}},0; .endif
"""
KEEP, TWICE, EFFECT = 2, 4, 6
SCRIPTS = {
    "operands_that_look_like_opcodes": ((KEEP, TWICE, KEEP, EFFECT, KEEP, 2), None),
    "an_opcode_that_looks_like_an_effect": ((EFFECT, 1, KEEP, 3), None),
    "an_effect_that_differs": ((KEEP, 1, EFFECT, 2), ("entry_differs", "table")),
    "a_handler_that_differs": ((KEEP, 1, TWICE, 5), ("twin_differs", "twice")),
}


@pytest.mark.parametrize("form", SCRIPTS)
def test_a_script_depends_on_its_own_opcodes_and_operands(pair, form):
    words, cause = SCRIPTS[form]
    engine = INTERPRETER.format(",".join(map(str, words)))
    games, found = judged(pair, frame="bsr.w run", engine=engine, c="st 0x50(a6)")
    expected = [(cause[0], f"{games.donor.at[cause[1]]:#08x}")] if cause else []
    assert [(f.code, f.place[-8:]) for f in found] == expected


SWITCH = "switch: movea.l (sp)+,a0; add.w d0,d0; adda.w {}(a0,d0.w),a0; jmp (a0);"
CASES = "moveq #1,d0; jsr switch:l; 1: .word 2f-1b,3f-1b,2f-1b; rts; 2: st FIELD(a6); rts;"
CASES += "3: not.w FIELD(a6)"


def test_the_cases_of_an_inline_switch_get_the_hosts_fields(pair):
    engine = "FIELD = 0x68-8*DONOR;" + SWITCH.format(0)
    games = pair(GAME.format(frame="tst.w FIELD(a6)", engine=engine, a=CASES, c=CASES))
    port = games.port('fields."0x60" = "0x68"')
    assert port.open == []
    moved = {at + 8: byte for at, byte in games.donor.run("frame", 2).items()}
    assert port.built.run("frame", 3) == moved != {}


def test_an_inline_switch_that_reads_another_entry_is_refused(pair):
    engine = "FIELD = 0x60;" + SWITCH.format("2-2*DONOR")
    _, [found] = judged(pair, engine=engine, a=CASES, c=CASES)
    assert found.code == "twin_differs"


@pytest.mark.parametrize(("second", "stored"), [("d2", "d2"), ("d1", "d0")])
def test_a_callee_may_rename_its_registers_but_not_take_other_values(pair, second, stored):
    body = "move.w 0x60(a6),d0; not.w 0x70(a6); move.w 0x70(a6),{}; neg.w 0x72(a6);"
    body += "move.w {},0x74(a6)"
    inner = either(body.format("d1", "d1"), body.format(second, stored))
    engine = OUTER.format("jsr inner:l") + INNER.format(inner)
    _, found = judged(pair, engine=engine, a="jsr outer:l", c="jsr outer:l")
    assert [f.code for f in found] == ["twin_differs"] * (second != stored)


def test_a_task_that_follows_a_routine_is_no_part_of_it(pair):
    games = pair(
        """START; lea task(pc),a0; move.l a0,0x90(a5); CODE; bsr.w gain; bra.s start
        ROWS code; PLAIN; .if DONOR; C_code: jsr gain:l; not.w 0x50(a6); rts; .endif
        gain: addq.w #3,0x54(a6); rol.w 0x56(a6); eori.w #0x123,0x58(a6); st 0x5a(a6); rts
        task: bsr.s tick; bra.s task
        tick: move.w #7+DONOR,0x92(a5); addq.w #1,0x94(a5); rol.w 0x96(a5); not.w 0x98(a5); rts"""
    )
    assert games.port(f'map."{games.donor.at["gain"]:#x}" = %(gain)d').codes == []
