"""CPS-1 and Neo Geo programs, in the forms that people have them."""

import hashlib
import random
import struct
import zlib

import attrs
import pytest

import port
from port.boards.cps1 import sets
from port.boards.cps1.sets import catalogue
from port.boards.load import load_image
from port.build.sets import write_folder, write_zip
from port.cli.main import main
from port.core.errors import ArgumentError, RomError
from port.core.ranges import Range

MIB = 0x100000


def noise(seed, size, start=b""):
    return start + random.Random(seed).randbytes(size - len(start))


def swapped(data):
    turned = bytearray(data)
    turned[0::2], turned[1::2] = data[1::2], data[0::2]
    return bytes(turned)


def header():
    vectors = struct.pack(">64I", 0x10F300, 0xC00402, *[0xC00426] * 62)
    return (vectors + b"NEO-GEO\0").ljust(0x122, b"\0") + bytes.fromhex("4ef9 00000200 4e75")


P1, P2 = noise(1, MIB, header()), noise(2, MIB)
# Its start, 0x00000a1e, is as plausible with its bytes swapped.
CPS1 = struct.pack(">64I", 0xFFFF8000, *[0xA1E] * 63) + bytes.fromhex("7001 4e75") * 0xFC0


@pytest.fixture
def folder(tmp_path):
    def write(files, name="set"):
        write_folder(tmp_path / name, files)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "files",
    [
        {"a.bin": swapped(P2 + P1)},
        {"a.bin": swapped(P1 + P2)},
        {"a.bin": P2 + P1},
        {"1-p1.p1": swapped(P1), "1-p2.sp2": swapped(P2), "1-c1.c1": P2, "sp-s2.sp1": P2},
        {"x_p1.rom": P1[:0x80000], "x_p2.rom": P1[0x80000:], "x_p3.rom": P2},
        {"a": (P1 + P2)[1::2], "b": (P1 + P2)[0::2]},
    ],
)
def test_a_neo_geo_program_is_told_by_content(folder, files):
    image = load_image(folder(files))
    program = image.program
    assert (image.board, image.findings, program.entries) == ("neogeo", (), (0x122, 0x128))
    assert program.read(0, MIB, "data") == P1 and program.read(2 * MIB, MIB, "opcode") == P2
    assert program.holes == (Range(MIB, 2 * MIB),) and program.ram == Range(MIB, 0x110000)
    for address in (MIB - 1, MIB, 2 * MIB - 1):
        with pytest.raises(ArgumentError, match="0x000000:0x100000, 0x200000:0x300000"):
            program.read(address, 2, "data")


@pytest.mark.parametrize(("at", "cpu_address_of_file_start"), [(0x100100, 0x200000), (0x100, 0)])
def test_row_19_the_header_says_whether_the_halves_are_swapped(
    folder, at, cpu_address_of_file_start
):
    p1 = bytearray(b"AB".ljust(2 * MIB, b"\0"))
    p1[at : at + 8] = bytes.fromhex("45 4e 2d 4f 45 47 00 4f")
    program = load_image(folder({"a.p1": bytes(p1)})).program
    assert program.read(0x100, 7, "data") == b"NEO-GEO"
    assert program.read(cpu_address_of_file_start, 2, "data") == b"BA"


def test_a_short_p1_leaves_a_larger_hole(folder):
    program = load_image(folder({"a.p1": P1[:0x1000], "a.sp2": P2[:0x1000]})).program
    assert program.holes == (Range(0x1000, 2 * MIB),)
    assert program.read(2 * MIB, 0x1000, "data") == P2[:0x1000]


def test_what_is_left_out_is_said(folder):
    banked = folder({"a-p1.p1": P1, "a-p2.sp2": P2 + P1[::-1]})
    rom = port.load(banked)
    assert rom.program.read(2 * MIB, MIB, "data") == P2 and rom.program.range.end == 3 * MIB
    found = port.identify(rom)
    assert (found.status, found.findings[0].code) == ("not_checked", "banks_left_out")
    assert load_image(folder({"a.p1": P1, "a.sp2": P2 + P2}, "hack")).sha256 != rom.image.sha256
    assert [f.code for f in load_image(banked / "a-p1.p1").findings] == ["files_left_out"]


def test_a_p1_that_calls_into_the_window_needs_its_p2(folder):
    calls = P1[:0x200] + bytes.fromhex("4eb900200100 41f900234560 4ef900200400") + P1[0x212:]
    assert [f.code for f in load_image(folder({"a.p1": calls})).findings] == ["files_left_out"]
    assert load_image(folder({"a.p1": calls, "a.p2": P2}, "whole")).findings == ()
    assert load_image(folder({"a.p1": P1}, "small")).findings == ()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.p1": P2}, "no Neo Geo header"),
        ({"a.p1": P1, "a.ep1": P1[:0x1000]}, "several Neo Geo programs"),
        ({"a.p1": P1, "a.p3": P2}, "numbers of a.p3"),
        ({"a.p1": P1[:0x1001]}, "inside a word"),
        ({"a.p1": P1[0::2], "a.p2": P1[1::2], "a.p3": P2}, "Join"),
    ],
)
def test_a_doubtful_neo_geo_program_is_refused(folder, files, message):
    with pytest.raises(RomError, match=message):
        load_image(folder(files), board="neogeo")


@pytest.mark.parametrize(("data", "board"), [(P1, None), (CPS1, "cps1")], ids=["neogeo", "cps1"])
@pytest.mark.parametrize("given", ["even", "odd"])
def test_half_of_a_pair_finds_the_other(folder, data, board, given):
    path = folder({"even": data[0::2], "odd": data[1::2], "other": P2[: len(data) // 2]}) / given
    image = load_image(path, board=board)
    assert image.program.data == data and {s.name for s in image.sources} == {"even", "odd"}
    with pytest.raises(RomError, match=r"every second byte|no 68000 vector table"):
        load_image(folder({given: path.read_bytes()}, "alone") / given, board=board)


def test_the_hole_is_neither_space_nor_code_and_the_header_is_rebased(folder):
    code = bytes.fromhex("4df9 00108000 4eb9 00200000 4ef9 00c00444")  # lea RAM, jsr P2, jmp BIOS
    p1 = (header().ljust(0x200, b"\0") + code).ljust(0x8000, b"\xff")
    p2 = bytes.fromhex("7001 4e75").ljust(0x8000, b"\xff")
    hints = port.Hints(free=(Range(MIB, 2 * MIB),))
    rom = port.load(folder({"a.p1": p1, "a.sp2": p2}), hints=hints)
    reached = rom.survey.starts[~rom.survey.inferred].tolist()
    assert reached == [0x122, 0x128, 0x200, 0x206, 0x20C, 0x200000, 0x200002]
    assert port.survey(rom).status == "pass"
    with pytest.raises(ArgumentError, match="not all in the program"):
        port.rebase(rom, ranges=["0x100000:0x100010"], to=[0x4000])
    regions = port.capacity(rom).result.regions
    seatable = [Range(r.start, r.end) for r in regions if r.class_ == "seatable"]
    assert seatable and not any(r.overlaps(Range(0x8000, 2 * MIB)) for r in seatable)
    moved = port.rebase(rom, ranges=["0x200:0x212"], to=[0x204000]).result
    assert [(site.address, site.action) for site in moved.sites] == [(0x124, "rewrite")]
    assert port.rebase(rom, ranges=["0x200:0x212"], to=[0x180000]).status == "blocked"


@pytest.mark.parametrize(
    ("files", "assumed"),
    [
        ({"a": CPS1}, []),
        ({"a": swapped(CPS1)}, []),
        ({"p9": swapped(CPS1[:0x3000]), "p10": swapped(CPS1[0x3000:])}, ["note"]),
        ({"a": CPS1[1::2], "b": CPS1[0::2]}, ["note"]),
        (
            {f"{n}": CPS1[n // 2 * 0x2000 :][n % 2 : 0x2000 : 2] for n in range(4)},
            ["review"],
        ),
    ],
)
def test_an_unlisted_cps1_program_needs_its_board(folder, files, assumed):
    path = folder(files)
    with pytest.raises(RomError, match="--board cps1"):
        load_image(path)
    image = load_image(path, board="cps1")
    assert image.program.data == CPS1 and [f.severity for f in image.findings] == assumed


def test_cps1_files_that_sort_wrongly_are_refused(folder):
    with pytest.raises(RomError, match="sort in order of address"):
        load_image(folder({"23": CPS1, "22": P2[:0x4000]}), board="cps1")


@pytest.fixture
def listed(monkeypatch):
    """sf2ce and a clone that shares its last file, with the checksums of invented contents."""
    contents, known, sha1 = {}, {}, {}
    for name in ("sf2ce", "sf2ceua"):
        real = catalogue().sets[name]
        files = contents[name] = {part.name: noise(part.name, part.size) for part in real.files}
        parts = tuple(attrs.evolve(p, crc32=zlib.crc32(files[p.name])) for p in real.files)
        sha1 |= {p.checksum: hashlib.sha1(files[p.name]).hexdigest() for p in parts}
        known[name] = attrs.evolve(real, files=parts)
    stand_in = attrs.evolve(catalogue(), sets=known, sha1=sha1)
    monkeypatch.setattr(sets, "catalogue", lambda: stand_in)
    return contents


def test_a_listed_cps1_set_is_found_by_checksum_and_compared(listed, tmp_path, folder):
    files = listed["sf2ce"]
    write_zip(tmp_path / "x.zip", {f"{9 - n}.bin": data for n, data in enumerate(files.values())})
    rom = port.load(tmp_path / "x.zip")
    assert rom.program.data == swapped(b"".join(files.values()))
    found = port.identify(rom).result
    assert (found.board, found.match, found.revision, found.key) == (
        "cps1",
        "exact",
        "sf2ce",
        "none",
    )
    hack = folder(files | {"s92_21a.6f": bytes(0x80000)})
    states = [file.state for file in port.identify(port.load(hack)).result.files]
    assert states == ["matching", "matching", "modified"]


def test_split_and_merged_cps1_sets(listed, tmp_path):
    parent, clone = listed["sf2ce"], listed["sf2ceua"]
    split, whole = tmp_path / "sf2ceua.zip", swapped(b"".join(clone.values()))
    write_zip(split, {name: data for name, data in clone.items() if name not in parent})
    with pytest.raises(RomError, match=r"lacks .*s92_21a\.6f.*sf2ce\.zip beside"):
        load_image(split)
    assert port.identify(port.load(split, allow_missing=True)).result.match == "incomplete"
    write_zip(tmp_path / "sf2ce.zip", parent)
    assert load_image(split).program.data == whole
    write_zip(tmp_path / "both.zip", parent | clone)
    with pytest.raises(RomError, match="several sets: sf2ce, sf2ceua"):
        load_image(tmp_path / "both.zip")
    assert load_image(tmp_path / "both.zip", set="sf2ceua").program.data == whole


@pytest.mark.parametrize(
    ("board", "program"), [("neogeo", P1[:0x1000]), ("cps1", CPS1)], ids=["neo", "cps1"]
)
def test_an_ips_patch_is_never_laid_over_a_program_in_another_order(tmp_path, board, program):
    plain, turned, patch = (tmp_path / name for name in ("a.p1", "b.p1", "hack.ips"))
    plain.write_bytes(program)
    turned.write_bytes(swapped(program))
    patch.write_bytes(b"PATCH" + bytes.fromhex("000400 0002 4e71") + b"EOF")
    hack = port.load(patch, hack_of=port.load(plain, board=board))
    assert hack.program.read(0x400, 2, "data") == b"\x4e\x71"
    with pytest.raises(port.PortError, match=r"word-swapped.*patch apply"):
        port.load(patch, hack_of=port.load(turned, board=board))
    assert main(["patch", "apply", str(turned), str(patch), "--out", str(tmp_path / "c.p1")]) == 0
    assert port.load(tmp_path / "c.p1", board=board).program.read(0x400, 2, "data") == b"\x71\x4e"
