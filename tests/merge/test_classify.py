import random

import pytest

import port
from port.hacks.run import compare, diff_hacks

# Calls two routines. The first reads a table of words, the second one of pointers.
BASE = {
    0x1000: "4eb900001020 4eb900001040 60f2",
    0x1020: "41f900001100 30300000 397c00340010 4e75",
    0x1040: "41f900001120 20700000 7001 7202 4e75",
    0x1100: "0111 0222 0333 0444",
    0x1120: "00001140 00001150 00001140",
    0x1140: "0102030405060708090a0b0c0d0e0f10 1112131415161718191a1b1c1d1e1f20",
}
TABLES = ["speeds=0x1100,value,data,stride=2,count=3", "colours=0x1120,data_pointer,data,count=3"]


def kinds(answer):
    return [c.kind + "?" * (not c.certain) for c in answer.result.conflicts]


def test_halves_of_a_pointer_conflict_and_identical_edits_merge(tmp_path, make):
    clean = bytes.fromhex("00021000")
    (tmp_path / "base").write_bytes(clean)
    (tmp_path / "a.bps").write_bytes(make.bps(clean, 1, b"\x03"))
    (tmp_path / "b.bps").write_bytes(make.bps(clean, 2, b"\x20"))

    def merge(names, **hints):
        base = port.load(tmp_path / "base", board="raw", base=0, hints=port.Hints(**hints))
        return port.merge(base, [port.load(tmp_path / f"{n}.bps", hack_of=base) for n in names])

    known = merge("ab", pointers=(0,))
    assert (known.status, kinds(known)) == ("blocked", ["same_pointer"])
    assert "A has 00031000; B has 00022000" in known.findings[0].message
    twice = merge("aa", pointers=(0,))
    assert twice.status == "pass"
    assert [(e.start, e.end, e.verdict) for e in twice.result.edits] == [(0, 4, "identical")]
    unknown = merge("ab")
    assert (unknown.status, kinds(unknown)) == ("not_checked", ["may_be_one_value?"])


MOVES_SPEEDS = {0x1022: "00001800", 0x1800: "0111 0222 0333 0444"}
CASES = {
    "two instructions": ({0x104B: "05"}, {0x104D: "06"}, []),
    "one instruction": ({0x102D: "40"}, {0x102F: "12"}, ["same_instruction"]),
    "one word of data": ({0x1144: "aa"}, {0x1145: "bb"}, ["may_be_one_value?"]),
    "data apart": ({0x1144: "aa"}, {0x1149: "bb"}, []),
    "the old table": (MOVES_SPEEDS, {0x1102: "0999"}, ["edits_moved"]),
    "a move that both make": (MOVES_SPEEDS, MOVES_SPEEDS | {0x1100: "0999"}, []),
    "a new reader of the old table": (
        MOVES_SPEEDS,
        {0x1008: "00001900", 0x1900: "303900001100 4ef900001040"},
        ["points_into_moved"],
    ),
    "a new reader of an edited table": (
        {0x1100: "0999"},
        {0x1008: "00001900", 0x1900: "303900001100 4ef900001040"},
        [],
    ),
    "a routine that is no longer called": (
        {0x1006: "4e714e714e71"},
        {0x104B: "05"},
        ["edits_abandoned"],
    ),
    # The rest of the lea, `0000 1100`, reads as an ori that runs on into the old code.
    "a return over the first instruction": ({0x1020: "4e75"}, {0x102D: "40"}, ["edits_abandoned"]),
    "a return padded with nops": ({0x1020: "4e75 4e71 4e71"}, {0x102D: "40"}, ["edits_abandoned"]),
    "nops alone": ({0x1020: "4e71 4e71 4e71"}, {0x102D: "40"}, []),
    "a return that is branched over": ({0x1020: "6602 4e75 4e71"}, {0x102D: "40"}, []),
    "data that may end in a terminator": (
        {0x1120: "00001800", 0x1800: "11112222 ffffffff"},
        {0x1124: "00001804", 0x1804: "33334444"},
        ["may_share_space?"],
    ),
    "data of unknown length, which may end in blank rows": (
        {0x1120: "00001800", 0x1800: "11112222 ffffffff"},
        {0x1124: "00001840", 0x1840: "33334444"},
        ["may_share_space?"],
    ),
    # andi.w #$1e,d0; lea $1820,a0; move.w (a0,d0.w),d0: sixteen words, of which two are written.
    "a masked table whose blank rows the other fills": (
        {0x1002: "00001800", 0x1800: "0240001e 41f900001820 30300000 4e75", 0x1820: "11112222"},
        {0x1008: "0000183c", 0x183C: "7606 4ef900001040"},
        ["may_share_space?"],
    ),
    "a new table whose index nothing bounds": (
        {0x1002: "00001800", 0x1800: "41f900001820 30300000 4e75", 0x1820: "11112222"},
        {0x1008: "00001a00", 0x1A00: "7606 4ef900001040"},
        ["may_share_space?"],
    ),
    "a masked table that ends before the other begins": (
        {0x1002: "00001800", 0x1800: "0240001e 41f900001820 30300000 4e75", 0x1820: "11112222"},
        {0x1008: "00001840", 0x1840: "7606 4ef900001040"},
        [],
    ),
    "a constant with room for a terminator": (
        {0x1002: "00001800", 0x1800: "303900001820 4ef900001020", 0x1820: "1111"},
        {0x1008: "00001826", 0x1826: "7606 4ef900001040"},
        [],
    ),
    "data behind a replaced routine": (
        {0x1040: "4e75"},
        {0x1124: "00001144"},
        ["edits_abandoned?", "points_into_abandoned?"],
    ),
    "blank space that the other reads": (
        {0x1022: "00001900"},
        {0x1008: "00001900", 0x1900: "7405 4ef900001040"},
        ["points_into_overwritten"],
    ),
    "blocks back to back": (
        {0x1002: "00001800", 0x1800: "7405 4ef900001020"},
        {0x1008: "00001808", 0x1808: "7606 4ef900001040"},
        [],
    ),
    "one hook to different code": (
        {0x1002: "00001800", 0x1800: "7405 4ef900001020"},
        {0x1002: "00001800", 0x1800: "7606 4ef900001020"},
        ["same_instruction", "same_space"],
    ),
    "one variable": (
        {0x1002: "00001800", 0x1800: "427900ff9000 4ef900001020"},
        {0x1008: "00001900", 0x1900: "527900ff9000 4ef900001040"},
        ["same_variable?"],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_pair_in_either_order(merged, name):
    one, other, expected = CASES[name]
    assert kinds(merged(BASE, one, other)) == kinds(merged(BASE, other, one)) == expected


def test_a_patch_claims_the_fill_that_it_writes(merged, tmp_path, make):
    merged(BASE, {}, {})
    base = port.load(tmp_path / "base", board="raw", base=0x1000, entries=[0x1000])

    def patched(name, at, digits):
        (tmp_path / name).write_bytes(make.ips({at - 0x1000: bytes.fromhex(digits)}))
        return port.load(tmp_path / name, hack_of=base)

    ended = patched("a.ips", 0x1800, "11112222 ffffffff ffffffff")
    for at, expected in ((0x1804, ["same_space"]), (0x1808, ["same_space"]), (0x180C, [])):
        assert kinds(port.merge(base, [ended, patched("b.ips", at, "33334444")])) == expected


def test_three_hacks_are_judged_in_pairs(merged):
    answer = merged(BASE, {0x104B: "05"}, {0x104B: "05", 0x102D: "40"}, {0x102F: "12"}).result
    assert [pair.verdict for pair in answer.pairs] == ["compatible", "compatible", "conflict"]
    assert [(e.start, e.verdict, e.hacks) for e in answer.edits] == [
        (0x102A, "conflict", ("B", "C")),
        (0x104A, "identical", ("A", "B")),
    ]


def test_a_rebase_is_offered_only_for_a_block_whose_references_are_known(merged):
    hooked = {0x1002: "00001800", 0x1800: "7405 7606 4ef900001020"}
    unnamed = {0x1800: "0102030405060708"}
    answer = merged(BASE, hooked, unnamed)
    (conflict,) = answer.result.conflicts
    assert (answer.status, answer.result.verdict) == ("blocked", "needs_rebase")
    assert (conflict.rebase.hack, conflict.rebase.range) == ("A", port.Range(0x1800, 0x180A))
    assert "--range 0x001800:0x00180a" in answer.findings[0].next
    (conflict,) = merged(BASE, unnamed, {0x1804: "a1a2a3a4a5"}).result.conflicts
    assert (conflict.rebase_settles, conflict.rebase) == ("unknown", None)


def test_a_spare_id_is_taken_through_different_tables(merged):
    answer = merged(BASE, {0x1104: "0999"}, {0x1128: "00001148"}, tables=TABLES)
    assert kinds(answer) == ["same_id"]
    assert [hack.ids_taken for hack in answer.result.hacks] == [(2,), (2,)]
    assert kinds(merged(BASE, {0x1102: "0999"}, {0x1124: "00001148"}, tables=TABLES)) == []


def test_a_row_added_behind_a_table_that_the_other_moves(merged):
    moves = {0x1042: "00001800", 0x1800: "00001140 00001150 00001140"}
    answer = merged(BASE, moves, {0x112C: "00001148"}, tables=TABLES)
    assert kinds(answer) == ["edits_moved"]
    assert [hack.ids_taken for hack in answer.result.hacks] == [(), (3,)]


def test_sizes(merged, tmp_path):
    assert merged(BASE, {0x2800: "ff" * 0x800, 0x104B: "05"}, {0x104D: "06"}).status == "pass"
    short = (tmp_path / "base").read_bytes()[:0x800]
    assert merged(BASE, short, {0x104D: "06"}).status == "pass"
    late = {0x1008: "00001900", 0x1900: "7405 4ef900001040"}
    assert kinds(merged(BASE, short, late)) == ["cut_off"]


def test_a_stranger_is_not_compared(merged):
    noise = random.Random(1).randbytes
    answer = merged(BASE | {0x1200: noise(0xC00).hex()}, {0x104B: "05"}, noise(0x1000))
    assert (answer.status, answer.result.verdict) == ("not_checked", "not_checked")
    assert [(f.code, f.place) for f in answer.findings] == [("not_of_this_base", "B")]


def test_a_build_may_merge_a_single_hack(tmp_path):
    roms = []
    for name, code in (("base", "7001 4e75"), ("hack", "7002 4e75")):
        (tmp_path / name).write_bytes(bytes.fromhex(code))
        roms.append(port.load(tmp_path / name, board="raw", base=0x1000, entries=[0x1000]))
    assert compare(diff_hacks(roms[0], roms[1:])).coverage.scope == "combining 1 hack of base"


def test_one_hack_is_too_few(merged):
    with pytest.raises(port.PortError, match="2 to 16 hacks"):
        merged(BASE, {0x104B: "05"})
