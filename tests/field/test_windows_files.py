"""What Explorer, WSL, Notepad and PowerShell leave in a folder."""

import pytest

import port
from port.build.assemble import objects_for
from port.plan.config.build import BuildConfig
from port.plan.config.material import CodeEntry
from port.workspace.file_index import scan
from port.workspace.find_sets import find_sets

P1 = (bytes(0x100) + b"NEO-GEO\0").ljust(0x8000, b"\0")
SYMBOLS = "start = $200\r\n"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "1-p1.p1").write_bytes(P1)
    return tmp_path


@pytest.mark.parametrize("colon", [":", "\uf03a"])
def test_litter_is_no_part_of_a_set_or_a_workspace(folder, colon):
    marks = (f"1-p{n}.p{n}{colon}Zone.Identifier" for n in (1, 2))
    for name in (*marks, "Thumbs.db", "desktop.ini"):
        (folder / name).write_text("[ZoneTransfer]\r\nZoneId=3\r\n")
    (folder / "$RECYCLE.BIN").mkdir()
    (folder / "$RECYCLE.BIN/deleted.zip").touch()
    for rom in (
        port.load(folder),
        port.load(folder / "1-p1.p1"),
        port.load(folder, board="raw", base=0),
    ):
        assert (rom.program.data, rom.image.findings) == (P1, ())
    assert not list(find_sets(folder))
    assert list(scan(folder).files) == ["1-p1.p1"]


def test_utf16_loads_with_its_mark_and_is_named_without(folder):
    rom, symbols = folder / "1-p1.p1", folder / "a.sym"
    symbols.write_bytes(SYMBOLS.encode("utf-16"))
    assert port.load(rom, symbols=symbols).labels == {"start": 0x200}
    for data in (SYMBOLS.encode("utf-16-be"), b"a = $300\n" + SYMBOLS.encode("utf-16-le")):
        symbols.write_bytes(data)
        with pytest.raises(port.PortError, match="UTF-16"):
            port.load(rom, symbols=symbols)


@pytest.mark.toolchain
def test_a_source_in_utf16_is_assembled(folder):
    (folder / "port.toml").write_text('format = 1\n[sets.a]\npath = "1-p1.p1"\n', "utf-16")
    (folder / "a.s").write_text("moveq #1,d0\r\nrts\r\n", "utf-16")
    config = BuildConfig(format=1, host="a", code={"a": CodeEntry(file="a.s")})
    assert bytes.fromhex("7001 4e75") in objects_for(port.open_workspace(folder), config)["a"]
