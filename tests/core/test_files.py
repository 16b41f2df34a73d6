import pytest

from port.core.errors import FileError, FormatError
from port.core.read import Snapshot, read_given, read_inside
from port.core.result import Coverage, Finding, Gap, conclude
from port.rig.diagnostic_files import DiagnosticWriter
from port.store.atomic import write_bytes, writing
from port.workspace.port_toml import open_workspace


def test_links_are_followed_only_where_the_operator_gave_them(tmp_path):
    (tmp_path / "real").write_bytes(b"abc")
    (tmp_path / "link").symlink_to("real")
    assert read_given(tmp_path / "link", 3).data == b"abc"
    with pytest.raises(FileError, match="symbolic link"):
        read_inside(tmp_path, "link")


@pytest.mark.parametrize(
    ("name", "cause"), [("../x", "outside"), ("gone", "cannot read"), ("big", "limit")]
)
def test_refused_reads_name_their_cause(tmp_path, name, cause):
    (tmp_path / "big").write_bytes(b"12345")
    with pytest.raises(FileError, match=cause):
        read_inside(tmp_path, name, limit=4)


@pytest.mark.parametrize("name", ["a" * 300, "a\0"], ids=["long", "nul"])
@pytest.mark.parametrize(
    "use",
    [
        lambda path: write_bytes(path, b""),
        lambda path: DiagnosticWriter(None, path),
        open_workspace,
    ],
    ids=["output", "run", "workspace"],
)
def test_a_name_that_no_file_can_have_is_refused(tmp_path, name, use):
    with pytest.raises(FileError, match="cannot be the name of a file"):
        use(tmp_path / name)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("text", ['{"a":1,"a":2}', "[NaN]", "[1e999]", "[" * 100_000])
def test_loose_json_is_refused(text):
    with pytest.raises(FormatError, match=r"x\.json"):
        Snapshot("x.json", text.encode()).json()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_toml_as_editors_save_it(encoding):
    assert Snapshot("x", 'a = "é"\r\n'.encode(encoding)).toml() == {"a": "é"}


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    write_bytes(tmp_path / "out", b"old")
    with pytest.raises(FileError, match="No space"), writing(tmp_path / "out") as file:
        file.write(b"new")
        raise OSError(28, "No space left on device")
    assert [(p.name, p.read_bytes()) for p in tmp_path.iterdir()] == [("out", b"old")]


@pytest.mark.parametrize("source", ["set/file", "set"])
def test_an_input_is_never_replaced(tmp_path, source):
    write_bytes(tmp_path / "set/file", b"rom")
    with pytest.raises(FileError, match="is an input"):
        write_bytes(tmp_path / "set/file", b"new", [tmp_path / source])
    assert (tmp_path / "set/file").read_bytes() == b"rom"


@pytest.mark.parametrize(
    ("severity", "needed", "status"),
    [
        ("warning", False, "pass"),
        ("note", True, "not_checked"),
        ("review", False, "not_checked"),
        ("blocker", True, "blocked"),
    ],
)
def test_what_is_left_open_never_passes(severity, needed, status):
    coverage = Coverage("x", not_examined=(Gap("a", "b", needed),))
    assert conclude(1, [Finding("c", severity, "", "", "")], coverage, {}).status == status
