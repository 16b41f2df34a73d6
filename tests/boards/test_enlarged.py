import tomllib
from pathlib import Path

import pytest

from port.boards.cps2.catalogue import known_set
from port.boards.cps2.graphics import TILE_SIZE
from port.boards.cps2.profiles import PROFILES
from port.boards.load import SET_BOARDS, load_image
from port.core.codec import structure
from port.core.errors import FormatError, RomError
from port.core.ranges import Range
from port.rom.layout import Layout

MIB = 1 << 20
DEAD = b"\xff" * 20


def marked(mark, size):
    return mark.ljust(size, b"\0")


def stock(name, graphics=None):
    """A set's program and key, and its graphics if their files are given a size."""
    layout = known_set(name).layout
    files = {part.name: bytes(part.size) for part in layout.parts("program")}
    if graphics:
        files |= {
            p.name: marked(p.name[-3:-1].encode(), graphics) for p in layout.parts("graphics")
        }
    return files | {f"{name}.key": DEAD}


def test_every_board_with_tiles_can_be_loaded():
    assert tuple(profile.name for profile in PROFILES) == SET_BOARDS


def test_64_mib_of_graphics_need_a_board_or_a_layout(pack):
    path = pack("mvsc.zip", stock("mvsc", 8 * MIB))
    for board in (None, "cps2"):
        with pytest.raises(RomError, match=r"mvc\.13m has 8,388,608.*--board cps2-turbo.*layout"):
            load_image(path, board=board)
    for board in ("cps2-turbo", "cps2x"):
        image = load_image(path, board=board)
        assert (image.board, image.identity().placed_by) == (board, "numbering")
    graphics = image.graphics()
    assert (len(graphics), graphics[:8]) == (64 * MIB, b"13151719")
    assert graphics[0x40000 * TILE_SIZE :][:8] == b"14161820"


def test_wide_adds_program_graphics_and_samples(pack):
    files = stock("vsav") | {f"vsw.{n}": marked(b"%d" % n, MIB // 2) for n in range(41, 45)}
    files |= {f"vsw.{n}m": bytes(MIB // 2) for n in (31, 33, 35, 37, 21, 22)}
    path = pack("vsavw.zip", files)
    with pytest.raises(RomError, match=r"no place for vsavw\.zip/vsw\.41.*--board.*layout"):
        load_image(path)
    with pytest.raises(RomError, match=r"6 MiB of program.*--board cps2-turbo.*layout"):
        load_image(path, board="cps2")
    image = load_image(path, board="cps2-wide")
    assert (image.program.range.end, image.program.read(0x500000, 2, "opcode")) == (6 * MIB, b"34")
    assert Range(0x400000, 0x400010) in image.program.reserved
    places = {part.name: (part.region, part.offset) for part in image.layout.files}
    assert places["vsw.33m"] == ("graphics", 0x2000002)
    assert places["vsw.22m"] == ("samples", 0x880000)


def test_turbo_files_are_big_endian_and_already_interleaved(pack):
    files = {
        "mix.03": marked(b"AB", 6 * MIB),
        "mix.13m": marked(b"0123456789abcdef", 2 * MIB),
        "mix.21m": marked(b"second", 2 * MIB),
        "phoenix.key": DEAD,
    }
    image = load_image(pack("mix.zip", files), board="cps2-turbo")
    assert image.program.data == files["mix.03"]
    assert [image.graphics()[at:][:6] for at in (0, MIB, 2 * MIB)] == [
        b"012345",
        b"89abcd",
        b"second",
    ]
    assert image.identity().match == "unknown"


def test_an_unlisted_stock_set_loads_by_its_numbers(pack):
    files = {"zz.03": marked(b"AB", MIB // 2), "zz.04": marked(b"CD", MIB // 2), "zz.key": DEAD}
    files |= {f"zz.{n}m": marked(b"%d" % n, MIB // 2) for n in (14, 16, 18, 20)}
    image = load_image(pack("zz.zip", files), board="cps2")
    assert image.program.read(0x80000, 2, "data") == b"DC"
    assert image.graphics()[8 * MIB :][:8] == b"14161820"


@pytest.mark.parametrize("odd", ["zz.05", "zz.13m", "zz.77"])
def test_a_number_that_fits_nowhere_is_not_guessed(pack, odd):
    files = {"zz.03": bytes(MIB // 2), odd: bytes(MIB // 2), "zz.key": DEAD}
    with pytest.raises(RomError, match=f"where these go: zz.zip/{odd}"):
        load_image(pack("zz.zip", files), board="cps2")


def test_a_board_does_not_excuse_a_truncated_file(pack):
    files = stock("mvsc") | {"mvc.05a": bytes(0x40000)}
    with pytest.raises(RomError, match=r"mvc\.05a has 262,144 bytes"):
        load_image(pack("mvsc.zip", files), board="cps2-turbo")


DECLARED = """
board = "cps2x"
files = [
  { name = "a.bin", region = "program", offset = 0, size = "0x200", load = "swapped" },
  { name = "b.bin", region = "program", offset = "$410000", size = 0x10, load = "plain" },
  { name = "my.key", region = "key", offset = 0, size = 20, load = "plain" },
]
"""


def test_a_layout_declared_in_toml(pack):
    layout = structure(tomllib.loads(DECLARED), Layout, "port.toml")
    path = pack("x.zip", {"A.BIN": marked(b"AB", 0x200), "b.bin": b"CD" * 8, "my.key": DEAD})
    image = load_image(path, layout=layout)
    program = image.program
    assert (image.board, program.data[:2], program.data[0x410000:]) == ("cps2x", b"BA", b"CD" * 8)
    assert program.reserved == (Range(0, 0x100), Range(0x200, 0x410000))
    assert load_image(path, layout=image.layout).program == program


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ('"0x200"', '"0x201"', "a.bin a size"),
        ('"b.bin"', '"A.bin"', "a.bin twice"),
        ('"$410000"', '"0x7fffffff"', "beyond the limit"),
        ('"swapped"', '"sideways"', "sideways"),
    ],
)
def test_a_faulty_layout_is_explained(old, new, fault):
    with pytest.raises(FormatError, match=f"port.toml.*{fault}"):
        structure(tomllib.loads(DECLARED.replace(old, new)), Layout, "port.toml")


def test_the_layout_in_the_manual_loads(pack):
    page = (Path(__file__).parents[2] / "docs" / "rom-sets.md").read_text(encoding="utf-8")
    stated = tomllib.loads(page.partition("```toml")[2].partition("```")[0])["sets"]["big"]
    layout = structure(stated["layout"], Layout, "port.toml")
    path = pack(stated["path"], {"big.p1": bytes(6 * MIB), "phoenix.key": DEAD})
    image = load_image(path, layout=layout)
    assert (image.board, image.layout.size("graphics")) == ("cps2-turbo", 64 * MIB)
