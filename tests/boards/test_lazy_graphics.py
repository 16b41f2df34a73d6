import random
import zipfile

import numpy as np
import pytest

from port.boards.cps2.graphics import SHUFFLE_BLOCK
from port.boards.load import load_image
from port.build.sets import write_zip
from port.rom.containers import Container
from port.rom.lanes import place, write_back
from port.rom.layout import Layout, Part

MIB = 1 << 20
LAYOUT = Layout(
    (
        Part("p", "program", 0, 0x8000, "swapped"),
        Part("k", "key", 0, 20, "plain"),
        *(Part(f"a{n}", "graphics", 2 * n, MIB * 3 // 4, "word_of_8") for n in range(4)),
        Part("b", "graphics", 4 * MIB - 15, 0x100, "byte_of_8"),
        Part("c", "graphics", 6 * MIB - 0x9000, 0x9000, "banked"),
    )
)


@pytest.fixture
def files():
    made = {part.name: random.Random(part.name).randbytes(part.size) for part in LAYOUT.files}
    return made | {"k": b"\xff" * 20}


@pytest.fixture
def load(tmp_path):
    def loaded(files, name="set.zip"):
        write_zip(tmp_path / name, files)
        return load_image(tmp_path / name, layout=LAYOUT)

    return loaded


@pytest.fixture
def unpacked(monkeypatch):
    seen, read = [], Container.read
    monkeypatch.setattr(
        Container, "read", lambda c, ms: seen.extend(m.name for m in ms) or read(c, ms)
    )
    return seen


def test_slices_and_pieces_are_those_of_the_whole_region(files, load):
    whole, lazy = load(files).graphics(), load(files).graphics
    assert b"".join(lazy.pieces()) == whole
    for edge in range(SHUFFLE_BLOCK, len(whole) + 2 * SHUFFLE_BLOCK, SHUFFLE_BLOCK):
        assert lazy[edge - 300 : edge + 300] == whole[edge - 300 : edge + 300]


def test_a_slice_unpacks_only_the_files_under_it_and_once(files, load, unpacked):
    graphics = load(files).graphics
    unpacked.clear()
    assert graphics[0:128] != graphics[128:256]
    assert unpacked == ["a0", "a1", "a2", "a3"]


def test_pieces_unpack_each_file_once_and_keep_none(files, load, unpacked):
    graphics = load(files).graphics
    unpacked.clear()
    for _ in range(2):
        assert sum(map(len, graphics.pieces())) == graphics.size
    assert unpacked == ["a0", "a1", "a2", "a3", "b", "c"] * 2


def test_a_file_is_written_back_from_each_block_that_it_lies_in(files):
    for part in LAYOUT.parts("graphics"):
        data = bytearray(part.size)
        for base in range(0, part.end, SHUFFLE_BLOCK):
            block = np.zeros(SHUFFLE_BLOCK, np.uint8)
            place(block, part, files[part.name], base)
            write_back(block, part, data, base)
        assert data == files[part.name]


def test_sets_share_only_files_that_are_packed_alike(files, load, unpacked):
    host, changed = load(files).files, files | {"b": bytes(0x100)}
    host()
    other = load(changed, "other.zip").files
    unpacked.clear()
    other.share(host)
    assert (other(), unpacked) == (changed, ["b"])


def test_our_zip_is_the_one_that_zipfile_writes(files, tmp_path):
    write_zip(tmp_path / "ours.zip", files)
    with zipfile.ZipFile(tmp_path / "theirs.zip", "w") as archive:
        for name in sorted(files):
            member = zipfile.ZipInfo(name)
            member.create_system, member.external_attr = 3, 0o100644 << 16
            archive.writestr(member, files[name], zipfile.ZIP_DEFLATED)
    assert (tmp_path / "ours.zip").read_bytes() == (tmp_path / "theirs.zip").read_bytes()
