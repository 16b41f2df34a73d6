"""`merge = [...]`."""

import attrs
import pytest

from port.analysis.rom import Rom
from port.rom.image import Program

POINTER = "207a 0006 4e75 ffff 0002 1000"  # movea.l 0x1008(pc),a0


def hacked(rom, edits, **image):
    data = bytearray(rom.program.data)
    for at, digits in edits.items():
        new = bytes.fromhex(digits)
        data[at - rom.program.base : at - rom.program.base + len(new)] = new
    program = attrs.evolve(rom.program, data=bytes(data), opcodes=bytes(data))
    return Rom(attrs.evolve(rom.image, program=program, **image))


def test_row_23_one_pointer_conflicts_and_identical_edits_merge(plan, host):
    rom = host(POINTER)
    a, b = (hacked(rom, {0x1008: long}) for long in ("00031000", "00022000"))
    refused = plan(rom, 'merge = ["one", "two"]', hacks={"one": a, "two": b})
    [finding] = refused.found
    assert (finding.severity, refused.plan.edits) == ("blocker", ())
    assert all(word in finding.message for word in ("0x001008", "A is one", "B is two"))
    more = hacked(a, {0x1400: "1234"})
    made = plan(rom, 'merge = ["one", "two"]', hacks={"one": a, "two": more})
    assert made.plan.complete and made.program.data == more.program.data
    assert {(e.purpose, e.source.set) for e in made.plan.edits} == {
        ("merge.one", "one"),
        ("merge.two", "two"),
    }


def test_what_is_undecided_is_refused(plan, host):
    rom = host("4e75")
    hacks = {"one": hacked(rom, {0x1400: "01"}), "two": hacked(rom, {0x1401: "02"})}
    made = plan(rom, 'merge = ["one", "two"]', hacks=hacks)
    assert (made.codes, made.plan.complete) == (["may_be_one_value"], False)


def test_nothing_is_put_over_a_hack(plan, host):
    rom = host(bytes.fromhex("41f9 0000 1010 3018 4e75").ljust(0x800, b"\1") + b"\xff" * 0x800)
    blob, files = '[binaries.b]\nfile = "b"\n', {"b": b"ab"}
    start = plan(rom, blob, files).labels["b"]
    # Its list ends in a word that equals the padding.
    hacks = {"one": hacked(rom, {0x1002: f"{start:08x}", start: "0001 0002 ffff"})}
    made = plan(rom, 'merge = ["one"]\n' + blob, hacks=hacks)
    assert made.plan.complete and made.labels["b"] >= start + 6
    over = 'merge = ["one"]\n[patches.p]\nat = 0x1004\nbytes = "00"'
    assert plan(rom, over, hacks=hacks).codes == ["written_twice"]


def test_a_hook_knows_where_a_hack_jumps(plan, host):
    rom = host("7001 7202 7403 6100 0004 4e75 4e71 4e75", free=[(0x1800, 0x1900)])
    config = "[hooks.h]\nat = 0x1000\ncall = 0x100e\n"
    assert plan(rom, config).plan.complete
    hacks = {"one": hacked(rom, {0x100C: "67f4"})}
    assert plan(rom, 'merge = ["one"]\n' + config, hacks=hacks).codes == ["hook_entered"]


def test_the_checksums_of_cartridge_hacks_are_no_conflict(plan, host):
    rom = host("4e75", base=0)
    rom = attrs.evolve(rom, image=attrs.evolve(rom.image, board="megadrive"))
    hacks = {
        n: hacked(rom, {0x18E: d, at: d}) for n, at, d in (("a", 0x400, "11"), ("b", 0x500, "22"))
    }
    made = plan(rom, 'merge = ["a", "b"]', hacks=hacks)
    assert [(edit.address, edit.data) for edit in made.plan.edits] == [
        (0x400, b"\x11"),
        (0x500, b"\x22"),
    ]


@pytest.mark.parametrize(
    ("data", "code"), [(b"", "not_of_this_base"), (b"more", "hack_resizes_program")]
)
def test_what_cannot_be_taken_is_refused(plan, host, data, code):
    rom = host("4e75")
    program = Program.plain(rom.program.data + data if data else bytes(range(256)) * 16, 0x1000)
    hack = Rom(attrs.evolve(rom.image, program=program))
    assert plan(rom, 'merge = ["one"]', hacks={"one": hack}).codes == [code]


def test_a_hook_may_not_call_the_middle_of_a_hacks_instruction(plan, host):
    rom = host("7001 7202 7403 6100 0004 4e75 4e71 4e71 4e75", free=[(0x1800, 0x1900)])
    hacks = {"one": hacked(rom, {0x100C: "303c 0001"})}
    config = 'merge = ["one"]\n[hooks.h]\nat = 0x1000\ncall = '
    assert plan(rom, f"{config}0x100c", hacks=hacks).plan.complete
    assert plan(rom, f"{config}0x100e", hacks=hacks).codes == ["not_code"]


def test_nothing_is_put_in_the_blank_rows_of_a_hacks_table(plan, host):
    """andi.w #$1e,d0; lea $1820,a0; move.w (a0,d0.w),d0: sixteen rows, of which two are written."""
    rom = host("4ef9 0000 1006 4e75", free=[(0x1800, 0x1880)])
    edits = {0x1002: "00001800", 0x1800: "0240001e 41f900001820 30300000 4e75", 0x1820: "11112222"}
    config = 'merge = ["one"]\n[binaries.b]\nfile = "b"\n'
    made = plan(rom, config, {"b": bytes(20)}, hacks={"one": hacked(rom, edits)})
    assert made.plan.complete and made.labels["b"] >= 0x1840
