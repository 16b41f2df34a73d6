import contextlib
import io
import random
import struct
import zipfile

import py7zr
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from port.core.errors import FileError, PortError, RomError
from port.rom.containers import DEPTH_LIMIT, MEMBER_LIMIT, Container

FILES = {"a.03": random.Random(0).randbytes(300), "b/c.04": b"abc" * 100}


def zipped(files=FILES, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(memory := io.BytesIO(), "w", method) as archive:
        for name, data in files.items():
            with archive.open(name, "w") as member:
                member.write(data)
    return memory.getvalue()


def seven(files=FILES, **options):
    with py7zr.SevenZipFile(memory := io.BytesIO(), "w", **options) as archive:
        for name, data in files.items():
            archive.writestr(data, name)
    return memory.getvalue()


def contents(folder, data):
    (folder / "set.bin").write_bytes(data)
    container = Container(folder / "set.bin")
    paths = [member.entry.path for member in container.members]
    return dict(zip(paths, container.read(container.members), strict=True))


def declaring(data, size):
    """A zip whose directory states this size for its first member."""
    at = data.index(b"PK\x01\x02") + 24
    return data[:at] + struct.pack("<I", size) + data[at + 4 :]


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_LZMA])
def test_the_zip_methods_that_mame_reads(tmp_path, method):
    assert contents(tmp_path, zipped(method=method)) == FILES


@pytest.mark.parametrize(
    "methods", [["COPY"], ["LZMA"], ["BZIP2"], ["DELTA", "LZMA2"], ["X86", "LZMA"]]
)
def test_the_7z_methods_that_can_be_bounded(tmp_path, methods):
    filters = [{"id": getattr(py7zr, f"FILTER_{method}")} for method in methods]
    assert contents(tmp_path, seven(FILES, filters=filters)) == FILES


@pytest.mark.parametrize(
    "methods", ["DEFLATE", "X86 DEFLATE", "DEFLATE64", "ZSTD", "PPMD", "BROTLI"]
)
def test_the_rarer_7z_methods_over_several_blocks(tmp_path, methods):
    filters = [{"id": getattr(py7zr.properties, f"FILTER_{name}")} for name in methods.split()]
    long = random.Random(1).randbytes(9000) + bytes(300_000)
    files = FILES | {"e.06": long, "f.07": b"end"}
    memory = io.BytesIO(seven(files, filters=filters))
    with py7zr.SevenZipFile(memory, "a", filters=[{"id": py7zr.FILTER_DEFLATE}]) as archive:
        archive.writestr(long[::-1], "g.08")
    assert contents(tmp_path, memory.getvalue()) == files | {"g.08": long[::-1]}


def test_a_7z_that_was_added_to_has_several_blocks(tmp_path):
    with py7zr.SevenZipFile(memory := io.BytesIO(seven()), "a") as archive:
        archive.writestr(b"more", "d.05")
    assert contents(tmp_path, memory.getvalue()) == FILES | {"d.05": b"more"}


def test_names_in_a_7z_write_nothing(tmp_path, monkeypatch):
    (inner := tmp_path / "inner").mkdir()
    monkeypatch.chdir(inner)
    with py7zr.SevenZipFile(memory := io.BytesIO(), "w") as archive:
        archive.writestr(b"1", "up.03")
        archive.header.files_info.files[0]["filename"] = "../up.03"
    with pytest.raises(RomError, match=r"\.\./up\.03"):
        contents(inner, memory.getvalue())
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["inner", "set.bin"]


def test_another_zip_method_is_named(tmp_path):
    with pytest.raises(RomError, match=r"a\.03.*method 12.*ordinary zip"):
        contents(tmp_path, zipped(method=zipfile.ZIP_BZIP2))


@pytest.mark.parametrize("make", [zipped, seven])
def test_a_truncated_archive_is_named(tmp_path, make):
    with pytest.raises(RomError, match=r"set\.bin is truncated or damaged.*again"):
        contents(tmp_path, make()[:-40])


@pytest.mark.parametrize("make", [zipped, seven])
def test_a_damaged_member_is_never_returned(tmp_path, make):
    data = bytearray(make())
    data[100] ^= 1
    with pytest.raises(RomError, match="damaged"):
        contents(tmp_path, data)


@pytest.mark.parametrize("hidden", [False, True])
def test_a_password_is_named(tmp_path, hidden):
    with pytest.raises(RomError, match="needs a password"):
        contents(tmp_path, seven(password="x", header_encryption=hidden))


@pytest.mark.parametrize("size", [10, 1000])
def test_a_member_of_another_size_than_listed_is_refused(tmp_path, size):
    with pytest.raises(RomError, match="damaged"):
        contents(tmp_path, declaring(zipped(), size))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: declaring(zipped(), 1 << 30), "unpacks to"),
        (lambda: declaring(zipped(), 300 << 20), "the limit is 268,435,456"),
        (lambda: zipped({str(n): b"" for n in range(MEMBER_LIMIT + 1)}), "more than 4,096 files"),
        (lambda: zipped({f"{n:060000}": b"" for n in range(80)}), "directory of more than"),
        (lambda: zipped({"a/" * (DEPTH_LIMIT + 1) + "x": b""}), "deep"),
    ],
)
def test_limits(tmp_path, make, message):
    with pytest.raises(RomError, match=message):
        contents(tmp_path, make())


def test_a_folder_has_a_depth_limit(tmp_path):
    tmp_path.joinpath(*"a" * (DEPTH_LIMIT + 1)).mkdir(parents=True)
    with pytest.raises(RomError, match="deep"):
        Container(tmp_path)


def test_names_are_only_names(tmp_path):
    (tmp_path / "a.zip").write_bytes(zipped({"../up.03": b"1", "/root.04": b"2", "W\\X.05": b"3"}))
    members = Container(tmp_path / "a.zip").members
    assert {m.name: m.read() for m in members} == {"up.03": b"1", "root.04": b"2", "x.05": b"3"}
    assert [path.name for path in tmp_path.iterdir()] == ["a.zip"]


def test_an_archive_that_changes_after_loading_is_noticed(tmp_path):
    (path := tmp_path / "a.zip").write_bytes(zipped())
    member = Container(path).members[0]
    path.write_bytes(zipped({"other": b"x"}))
    with pytest.raises(FileError, match="changed"):
        member.read()


@pytest.mark.parametrize("data", [zipped(), seven()], ids=["zip", "7z"])
@settings(max_examples=150)
@given(at=st.integers(8, 300), value=st.integers(0, 255))
def test_damage_gives_the_right_bytes_or_our_own_error(tmp_path_factory, data, at, value):
    damaged = bytearray(data)
    damaged[-at] = value
    with contextlib.suppress(PortError):
        found = contents(tmp_path_factory.getbasetemp(), damaged)
        assert set(found.values()) <= set(FILES.values())
