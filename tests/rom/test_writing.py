import zipfile

import pytest

from port.build.sets import write_folder, write_zip
from port.core.errors import FileError

FILES = {"b.04": b"BBBB", "a.03": b"AAAA"}


def test_a_zip_depends_only_on_its_files(tmp_path):
    write_zip(tmp_path / "1.zip", FILES)
    write_zip(tmp_path / "2.zip", dict(reversed(FILES.items())))
    assert (tmp_path / "1.zip").read_bytes() == (tmp_path / "2.zip").read_bytes()
    with zipfile.ZipFile(tmp_path / "1.zip") as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == FILES
        assert {member.date_time[0] for member in archive.infolist()} == {1980}


def test_a_folder_is_written_but_never_replaced(tmp_path):
    write_folder(folder := tmp_path / "new" / "set", FILES)
    with pytest.raises(FileError, match="already exists"):
        write_folder(folder, {"c.05": b""})
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == FILES
    assert list(folder.parent.iterdir()) == [folder]


def test_an_input_is_never_replaced(tmp_path):
    (source := tmp_path / "in.zip").write_bytes(b"mine")
    with pytest.raises(FileError, match="is an input"):
        write_zip(source, FILES, [source])
    with pytest.raises(FileError, match="is an input"):
        write_folder(tmp_path / "inside", FILES, [tmp_path])
    assert source.read_bytes() == b"mine"


@pytest.mark.parametrize("write", [write_zip, write_folder])
@pytest.mark.parametrize("name", ["../x", "a/b", "a\\b", "..", "", "C:x", "NUL.03", "A.03"])
def test_a_name_never_decides_where_we_write(tmp_path, write, name):
    with pytest.raises(FileError, match="plain name"):
        write(tmp_path / "out", FILES | {name: b""})
    assert not any(tmp_path.iterdir())


def test_a_failure_leaves_nothing_behind(tmp_path):
    with pytest.raises(FileError, match="cannot be the name of a file"):
        write_folder(tmp_path / "out", FILES | {"x" * 300: b""})
    assert not any(tmp_path.iterdir())
