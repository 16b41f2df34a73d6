"""Binaries and code: assembling, placing and linking."""

import hashlib

import attrs
import pytest

from port.core.errors import FileError, FormatError
from port.rig.programs import MissingProgram
from port.rig.toolchain import run_tool
from port.workspace.allocations import Ledger

pytestmark = pytest.mark.toolchain
FREE = [(0x1800, 0x2000)]


def code(source, name="new", more=""):
    return f"[code.{name}]\nsource = '''\n{source}\n'''\n{more}\n"


@pytest.fixture(scope="module")
def plain(host):
    return host("4e75 7a05 4e75", free=FREE, labels={"five": 0x1002, "lives": 0xFF8400})


@pytest.fixture(scope="module")
def keyed(host):
    return host("4e75", size=0x4000, free=[*FREE, (0x4800, 0x5000)], encrypted=True)


def test_code_calls_the_host_and_labels_that_come_later(plan, plain):
    first = code("bsr.w five; jsr later; move.w blob+2,d2; move.w #blob_end,(lives).w; rts")
    config = first + code(".globl later; later: moveq #7,d1; rts", "other")
    made = plan(plain, config + '[binaries.blob]\nfile = "b"', {"b": b"\1\2\3\4"})
    run = made.run(made.labels["new"])
    assert made.plan.complete and not made.found
    assert (run.returned, run.registers[5], run.registers[1]) == (True, 5, 7)
    assert run.registers[2] == 0x304
    assert int.from_bytes(run.memory[0xFF8400:0xFF8402]) == made.labels["blob"] + 4


def test_row_09_odd_word_access_blocks_and_code_is_aligned(plan, host):
    rom = host("4e75", size=0x2000, free=[(0x2000, 0x2100)])
    config = '[binaries.three]\nfile = "b"\nat = 0x2000\n'
    source = ".word 0x4a38, 0x8401, 0x4a78, 0x8401, 0x4e75"
    made = plan(rom, config + code(source), {"b": b"abc"})
    assert (made.labels["three"], made.labels["new"]) == (0x2000, 0x2004)
    [finding] = made.found
    assert (finding.code, finding.severity) == ("odd_address", "blocker")
    assert ".text+0x4 " in finding.message


def test_row_11_code_is_stored_for_its_side_of_the_limit(plan, host):
    rom = host("4e75", size=0x4000, free=[(0x3FFE, 0x4004)], encrypted=True)
    below = plan(rom, code('.section .s,"ax"; rts'))
    assert below.labels["new"] == 0x3FFE
    assert below.program.read(0x3FFE, 2, "opcode") == b"\x4e\x75"
    assert below.program.read(0x3FFE, 2, "data") != b"\x4e\x75"
    two = code('.section .s,"ax"; rts') + code('.section .s,"ax"; rts', "other")
    assert plan(rom, two).codes == ["no_room"]
    above = plan(rom, "code_above_limit = true\n" + two)
    assert above.labels["other"] == 0x4002
    assert above.program.read(0x4002, 2, "data") == b"\x4e\x75"
    assert [f.code for f in above.found if "MiSTer" in f.message] == ["code_above_limit"]
    assert not plan(rom, code("rts", more="at = 0x4000")).plan.complete


def test_each_section_is_stored_for_the_view_that_reads_it(plan, keyed):
    source = """moveq #2,d3; move.w near(pc,d3.w),d0; lea beside(pc),a0; move.w (a0),d1
        move.w far,d2; rts
        .section .near,"a"; near: .word 0, 0x1111
        .section .beside,"a"; beside: .word 0x2222
        .section .rodata; .globl far; far: .word 0x3333"""
    made = plan(keyed, code(source))
    assert made.run(made.labels["new"]).registers[:3] == (0x1111, 0x2222, 0x3333)
    assert made.labels["far"] > 0x4000  # it leaves the encrypted range to code
    assert not made.found


@pytest.mark.parametrize(
    ("source", "more"),
    [
        ("lea x(pc),a0; move.w (a0),d0; rts; x: .word 0x1234", ""),
        ("move.w (x).l,d0; rts; x: .word 0x1234", ""),
        ("move.w x(pc),d0; rts; .data; x: .word 0x1234", 'views = { ".data" = "data" }'),
    ],
)
def test_a_read_through_the_wrong_view_warns_and_does_get_noise(plan, keyed, source, more):
    made = plan(keyed, code(source, more=more))
    assert made.codes == ["wrong_view"]
    assert made.run(made.labels["new"]).registers[0] != 0x1234


def test_short_fields_decide_where_blocks_go(plan, host):
    free = [(0x1800, 0x1900), (0x20000, 0x20006), (0x30000, 0x30020)]
    rom = host("4e75", size=0x30000, free=free, labels={"home": 0x1000})
    assert plan(rom, code("nop; rts")).labels["new"] == 0x20000
    assert plan(rom, code("bra.w home")).labels["new"] == 0x1800
    pair = plan(rom, code("bra.w other") + code("nop; nop; rts", "other"))
    assert (pair.labels["new"], pair.labels["other"]) == (0x30000, 0x30004)
    chain = plan(rom, code("bra.w other") + code("bra.w home", "other"))
    assert chain.plan.complete and chain.labels["new"] < 0x1900


def test_every_field_out_of_reach_is_named(plan, host):
    labels = {"home": 0x1000, "high": 0x9000}
    rom = host("4e75", size=0x30000, free=[(0x30000, 0x30020)], labels=labels)
    made = plan(rom, code("bsr.w home; bsr.s home; moveq #home,d0; rts"))
    assert made.codes == ["out_of_reach"] * 3
    assert "16-bit field at .text+0x2" in made.found[0].message
    # GNU ld takes this one, and the 68000 would go to 0xff9000.
    assert plan(rom, code("jmp (high).w")).codes == ["out_of_reach"]
    assert plan(rom, code("move.w #high,d0; rts")).codes == []
    next_word = code("bra.s other", more="at = 0x30000") + code("rts", "other", "at = 0x30002")
    assert plan(rom, next_word).codes == ["out_of_reach"]


def test_a_compiled_object_with_variables_and_a_global_offset_table(plan, keyed, tmp_path):
    (tmp_path / "a.c").write_text(
        "extern const short blob[]; short total; extern void absent(void) __attribute__((weak));"
        "int add(void) { if (absent) absent(); total += blob[1]; return total + 1; }"
    )
    run_tool("gcc", "-O1", "-fpic", "-fcommon", "-c", "a.c", folder=tmp_path)
    config = '[binaries.blob]\nfile = "b"\n[code.c]\nfile = "a.o"\n'
    assert plan(keyed, config, {"b": b"\0\0\1\2"}).codes == ["ram_needed"]
    made = plan(keyed, config + "ram = 0xff9000", assemble=False)
    run = made.run(made.labels["add"])
    assert made.plan.complete and not made.found
    assert (run.registers[0], bytes(run.memory[0xFF9000:0xFF9002])) == (0x103, b"\1\2")


@pytest.mark.parametrize(
    ("config", "expected", "words"),
    [
        (code("jsr fife; jsr fife; jmp nowhere"), ["unknown_label"] * 2, "Did you mean five?"),
        (code("jmp shy") + code("shy: rts", "b"), ["unknown_label"], ".globl shy to code.b"),
        (code(".globl five; five: rts"), ["label_taken"], "the host"),
        (code(".globl x; x: rts") + code(".globl x; x: rts", "b"), ["label_taken"], "this build"),
        (code("jmp x; .section .mine; x: rts"), ["bad_format"], '.section .mine, "ax"'),
        (code("move.l #x@TLSLE,d0"), ["bad_format"], "threads"),
        (code("clr.w x; rts; .data; x: .word 1"), ["writes_to_rom"], ".bss"),
        (code("nop; .word 0x49c0; rts"),
         ["not_68000"], "68000"),
        (code("rts", more="views = { nope = 'data' }"), ["unknown_section"], ".text"),
        (code(".bss; .space 4", more="ram = 0x1000"), ["not_ram"], "0xff0000"),
        (code(".bss; .space 4", more="ram = 0xff0000")
         + code(".bss; .space 4", "b", "ram = 0xff0002"), ["ram_overlaps"], "code.new"),
        (code("rts", more="at = 0x1002"), ["not_seatable"], "hints.free"),
        ('[code.a]\nfile = "cut.o"', ["bad_format"], "damaged"),
        ('[binaries.a]\nfile = "absent"\n' + code("jmp a"), ["bad_file"], "absent"),
    ],
)  # fmt: skip
def test_faults_name_their_cause(plan, plain, config, expected, words):
    made = plan(plain, config, {"cut.o": b"\x7fELF\1\2\1"})
    assert made.codes == expected
    assert words in made.found[0].message + made.found[0].next


def test_unassembled_source_is_not_checked_and_its_labels_are_no_blockers(plan, host):
    rom = host("7001 7202 7403 4e75", free=FREE)
    config = code(".globl mine; mine: rts") + '[hooks.h]\nat = 0x1000\ncall = "mine"\n'
    config += '[patches.p]\nat = 0x1100\nvalue = "new"\n'
    made = plan(rom, config, assemble=False)
    assert (made.outcome.status, made.codes, made.plan.complete) == ("not_checked", [], False)
    wrong = plan(rom, config.replace('"mine"', '"mien"') + 'expect = "00"', assemble=False)
    assert sorted(wrong.codes) == ["unexpected_bytes", "unknown_label"]


def test_includes_are_found_and_hashed(plan, plain):
    files = {
        "src/a.s": '.include "my defs.inc"\nmoveq #SIX+MORE,d0\nrts\n.incbin "../art/x.bin"',
        "src/my defs.inc": "SIX = 6",
        "art/x.bin": b"ab",
    }
    made = plan(plain, '[code.a]\nfile = "src/a.s"\ndefines = { MORE = -2 }', files)
    assert made.program.read(made.labels["a"], 6, "data") == b"\x70\x04\x4e\x75ab"
    assert files.keys() <= made.outcome.meta.inputs.keys()
    assert made.outcome.meta.inputs["art/x.bin"] == hashlib.sha256(b"ab").hexdigest()


def test_an_include_from_outside_the_workspace_is_refused(plan, plain, tmp_path_factory):
    outside = tmp_path_factory.mktemp("elsewhere") / "x.inc"
    outside.write_text("rts\n")
    with pytest.raises(FileError, match="outside the workspace"):
        plan(plain, code(f'.include "{outside}"'))


def test_assembler_errors_name_file_and_line_for_every_source(plan, plain):
    with pytest.raises(FormatError) as raised:
        config = '[code.a]\nfile = "src/a.s"\n' + code("nop\nnop\n.byte 300")
        plan(plain, config, {"src/a.s": "nop\nextb.l d0\n"})
    assert "src/a.s:2: Error" in str(raised.value)
    assert "code.new.source:3: Warning" in str(raised.value)


def test_a_missing_assembler_says_what_to_install(plan, plain, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(MissingProgram, match="binutils-m68k-linux-gnu"):
        plan(plain, code("rts"))
    assert plan(plain, '[binaries.a]\nfile = "b"', {"b": b"1"}).plan.complete


def test_blocks_stay_put_when_another_is_added_before_them(plan, plain):
    config = code("bra.w other") + code("rts", "other")
    first = plan(plain, config)
    again = plan(
        plain, code("nop; bra.w new", "z") + config, ledger=Ledger(claims=first.plan.claims)
    )
    assert again.plan.complete and first.labels.items() <= again.labels.items()


def test_a_config_lists_all_its_faults(plan, plain):
    config = """merge = ["host"]
        code.a = { ram = 1 }
        hooks.h = { at = 0, call = 0, changes = ["sp"] }
        patches.p = { at = 0, value = 1 }
        patches.q = { table = "t", bytes = "00", size = 1 }"""
    with pytest.raises(FormatError) as raised:
        plan(plain, config)
    paths = ("merge[0]", "code.a.file", "code.a.ram", "hooks.h.changes", "patches.p.size")
    assert all(f"{path}:" in str(raised.value) for path in (*paths, "patches.q.id"))


def test_an_address_above_the_limit_needs_the_option_too(plan, keyed):
    config = code("rts", more="at = 0x4800")
    assert not plan(keyed, config).plan.complete
    assert plan(keyed, "code_above_limit = true\n" + config).plan.complete


@pytest.mark.parametrize(
    "source", ["lea x,a0; move.w (a0),d0; rts; x: .word 1", "clr.w 0x1100; rts", ".word 0x49c0"]
)
def test_code_that_would_misbehave_stops_the_build(plan, keyed, source):
    assert not plan(keyed, code(source)).plan.complete


def test_a_call_that_the_survey_missed_is_not_left_on_the_old_routine(plan, host):
    rom = host("6102 4e75 7001 4e75 4afc 4afc 4eb9 0000 1004", free=FREE)
    assert not plan(rom, code("rts", more="replaces = 0x1004")).plan.complete


def test_a_hook_near_a_computed_jump_of_unknown_targets_is_a_review(plan, host):
    rom = host("7001 7202 7403 4ef1 0000", free=FREE)
    made = plan(rom, code("rts") + '[hooks.h]\nat = 0x1000\ncall = "new"')
    assert (made.codes, made.plan.complete) == (["hook_may_be_entered"], False)


def test_a_block_past_what_a_console_can_read_is_a_review(plan, host):
    rom = host("4e75", base=0x3FF000)
    rom = attrs.evolve(rom, image=attrs.evolve(rom.image, board="megadrive"))
    assert plan(rom, "grow_to = 0x401000\n" + code("rts")).codes == ["needs_mapper"]
