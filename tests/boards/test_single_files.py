import random
import struct
import subprocess
import sys

import pytest

from port.boards.load import load_image
from port.core.errors import ArgumentError, FileError, RomError
from port.core.ranges import Range

NOISE = random.Random(0).randbytes(0x4000)
PLAIN = NOISE[:0x100] + b"SEGA" + NOISE[0x104:]
VECTORS = struct.pack(">64I", 0xFF8000, *[0x300] * 63).ljust(0x4000, b"\0")


def swapped(data):
    return bytes(data[at ^ 1] for at in range(len(data)))


def smd(data):
    return bytes(0x200) + data[1::2] + data[0::2]


@pytest.fixture
def file(tmp_path):
    def write(data, name="game.bin"):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return write


@pytest.mark.parametrize("form", [bytes, swapped, smd])
def test_row_18_a_cartridge_is_told_by_content(file, pack, form):
    assert (swapped(PLAIN)[0x100:0x104], len(smd(PLAIN))) == (b"ESAG", 0x4200)
    assert (smd(PLAIN)[0x280:0x282], smd(PLAIN)[0x2280:0x2282]) == (b"EA", b"SG")
    zipped = pack("game.zip", {"Game (U).md": form(PLAIN), "readme.txt": b"x"})
    for image in (load_image(file(form(PLAIN))), load_image(zipped)):
        assert (image.board, image.program.data) == ("megadrive", PLAIN)
        assert image.program.reserved == (Range(0, 0x200),) and image.program.has_vectors


@pytest.mark.parametrize("form", [bytes, swapped, smd])
def test_a_cartridge_without_a_header_needs_its_board(file, form):
    with pytest.raises(RomError, match="--board raw --base"):
        load_image(file(form(VECTORS)))
    assert load_image(file(form(VECTORS)), board="megadrive").program.data == VECTORS


def test_what_is_no_cartridge_is_refused(file, pack):
    with pytest.raises(RomError, match="no Mega Drive header"):
        load_image(file(NOISE), board="megadrive")
    with pytest.raises(RomError, match="ends inside a block"):
        load_image(file(smd(PLAIN)[:-2]))
    with pytest.raises(RomError, match=r"several cartridges: a\.md, b\.md"):
        load_image(pack("two.zip", {"a.md": PLAIN, "b.md": PLAIN}))


@pytest.mark.parametrize(
    ("data", "base", "vectors"), [(VECTORS, 0, True), (VECTORS, 0x1000, False), (NOISE, 0, False)]
)
def test_a_raw_image_has_vectors_only_where_they_show(file, data, base, vectors):
    program = load_image(file(data), board="raw", base=base).program
    assert (program.base, program.data, program.opcodes) == (base, data, data)
    assert program.has_vectors == bool(program.reserved) == vectors


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"board": "raw"}, "--base"),
        ({"board": "raw", "base": 1}, "even base"),
        ({"board": "raw", "base": 0xFFFFF0}, "16 MiB"),
        ({"base": 0}, "--board raw"),
        ({"board": "snes"}, "cps2, "),
        ({"board": "megadrive", "set": "mvsc"}, "no set name"),
    ],
)
def test_options_that_make_no_sense(file, options, message):
    with pytest.raises(ArgumentError, match=message):
        load_image(file(PLAIN), **options)


def test_a_cartridge_has_no_graphics_view(file):
    with pytest.raises(ArgumentError, match="no graphics region"):
        load_image(file(PLAIN)).dump("gfx")


def test_absent_empty_and_foreign_files(file, tmp_path):
    with pytest.raises(FileError, match=r"nothing\.zip"):
        load_image(tmp_path / "nothing.zip")
    with pytest.raises(RomError, match="is empty"):
        load_image(file(b""))
    with pytest.raises(RomError, match=r"a\.rar is not a zip or 7z.*Unpack"):
        load_image(file(b"Rar!" + NOISE, "a.rar"))


def test_the_entry_point_is_light():
    code = "import sys, port.boards.load; print({'numpy', 'py7zr'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
