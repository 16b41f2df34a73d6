import gzip
import hashlib
from pathlib import Path

import attrs
import pytest

import port
from port.games.manager import load_plugins
from port.server.rom_cache import RomCache

TRACE = """\
021000: lea     $2103c.l, A0
021006: move.l  #$4e754e75, $ff8000.l

   (loops for 12 instructions)

D0=0000 A0: 00021000 021010: cmpi.w  #$1, D0
   (interrupted at 021014, IRQ 2)
0038: push af
FF8100: rts
a note from tracelog
021014: bhi     $2102e
0210"""


@pytest.fixture
def load(built, tmp_path):
    def with_file(key, text, encoding="utf-8"):
        (tmp_path / "file").write_bytes(text if isinstance(text, bytes) else text.encode(encoding))
        return built.load(**{key: tmp_path / "file"})

    return with_file


@pytest.mark.parametrize(
    ("file", "says_code"), [("a.elf", True), ("a.sysv", True), ("a.nm", False), ("a.map", False)]
)
def test_the_gnu_tools_files(built, file, says_code):
    rom, at = built.load(symbols=[built.folder / file]), built.at
    assert all(rom.labels[name] == at[name] for name in ("start", "helper", "greeting", "counter"))
    assert "LIVES" not in rom.labels
    assert (at["lonely"] in rom.hints.entries) == says_code
    assert at["greeting"] not in rom.hints.entries  # although it is in .text
    digest = hashlib.sha256((built.folder / file).read_bytes()).hexdigest()
    assert port.read(rom, at="helper").meta.inputs[file] == digest


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "line",
    [
        "face = $2100A",
        "face = 0X2100a; // comment",
        "face:\tEQU\t$02100a ; comment",
        "face equ 135178",
        "face equ 2100Ah",
        ".set face, 0x2100a",
        "#define face (0x2100a)",
        "base = $21000\r\nface = base + $a",
        "02100a face",
        "Address,Name\r\n0x2100a,face",
        "$2100a: face  # comment",
        "face 0x2100a l",
        'sep=;\r\n"Name";"Location";"Type"\r\n"face";"0002100a";"Label"\r\n;;',
    ],
)
def test_a_symbol_as_people_write_it(load, line, encoding):
    assert load("symbols", f"; notes\r\n\r\n{line}\r\n", encoding).labels["face"] == 0x2100A


def test_repeated_local_names_and_the_users_own(built, tmp_path):
    (tmp_path / "nm").write_text(
        "00021000 t loop\n00021006 t loop\nffff8000 B x\n00021010 T mine\n"
    )
    rom = built.load(symbols=tmp_path / "nm", hints=port.Hints(labels={"mine": 0x21014}))
    expected = {"loop_021000": 0x21000, "loop_021006": 0x21006, "x": 0xFF8000, "mine": 0x21014}
    assert rom.labels == expected


@pytest.mark.parametrize(
    ("key", "text", "cause"),
    [
        ("symbols", "a = $100\nb = 21000", "line 2: 'b = 21000' could be hex or decimal"),
        ("symbols", "\n21000 start", "line 2: .* could be hex or decimal"),
        ("symbols", "beef face", "line 1: .* which is the address"),
        ("symbols", "a = ff8000", "line 1: .* not marked"),
        ("symbols", "a = $100\na = $102", "line 2: .* disagrees with line 1"),
        ("symbols", "what is this", "line 1: .* not a name and an address"),
        ("symbols", "name,address\na,**$100**", "line 2: .* not a name and an address"),
        ("symbols", "; nothing", "holds no symbols"),
        ("symbols", b"\x7fELF\x01\x02", "damaged ELF"),
        ("traces", "21000\n21006", "line 1: .* could be hex or decimal"),
        ("traces", "0x21000\nstart", "line 2: .* is not an address"),
        ("traces", "0038: push af", "no instruction of this program"),
        ("traces", "021000: rts\n021006: nop", "not a trace of this program"),
        ("traces", gzip.compress(TRACE.encode())[:-20], "damaged gzip"),
        ("traces", bytes(64), "not lines of text"),
    ],
)
def test_what_is_unclear_is_refused(load, key, text, cause):
    with pytest.raises(port.PortError, match=cause):
        load(key, text)


def test_an_object_file_has_no_addresses(built):
    with pytest.raises(port.PortError, match="not linked"):
        built.load(symbols=built.folder / "a.o")


@pytest.mark.parametrize(
    "data", [TRACE, gzip.compress(TRACE.encode()), TRACE.replace("\n", "\r\n").encode("utf-16")]
)
def test_a_trace(load, data, monkeypatch):
    monkeypatch.setattr("port.workspace.hints.traces._CHUNK", 50)
    rom = load("traces", data)
    assert rom.hints.executed == (0x21000, 0x21006, 0x21010, 0x21014)
    (note,) = rom.findings
    assert "other CPUs (1), addresses outside the program (1), other lines (2)" in note.message


def test_what_ran_is_code(built, load):
    lonely = built.at["lonely"]
    assert port.read(built.rom, at=lonely).result.lines[0].class_ != "code"
    rom = load("traces", f"# ran\n$21000\n{lonely:06X}\n")
    assert port.read(rom, at=lonely).result.lines[0].class_ == "code"


@pytest.mark.parametrize(
    ("hints", "cause"),
    [
        ({"pointers": (0x21000,), "not_pointers": (0x21000,)}, "in both"),
        ({"pointers": (0x10,)}, "not in the program"),
        (
            {"code": (port.Range(0x21000, 0x21008),), "data": (port.Range(0x21006, 0x21010),)},
            "overlaps",
        ),
        ({"tables": (port.TableHint(0x21000, 0),)}, "count of 0"),
    ],
)
def test_hints_that_cannot_be_true(built, hints, cause):
    with pytest.raises(port.PortError, match=cause):
        built.load(hints=port.Hints(**hints))


def test_the_server_notices_edits_and_stays_in_its_root(built, tmp_path):
    root, symbols = tmp_path / "root", tmp_path / "root/a.sym"
    root.mkdir()
    (root / "port.toml").write_text(
        f"format = 1\n[sets.a]\npath = '{built.folder / 'a.bin'}'\nboard = 'raw'\n"
        "base_address = 0x21000\nsymbols = ['a.sym']\n"
    )
    rom_cache = RomCache(root, [built.folder], load_plugins())
    for name in ("one", "another"):
        symbols.write_text(f"{name} = $21000")
        assert rom_cache.rom("a").labels == {name: 0x21000}
    assert rom_cache.rom("a") is rom_cache.rom("a")
    symbols.unlink()
    symbols.symlink_to(built.folder / "a.nm")
    with pytest.raises(port.PortError, match="outside the server's root"):
        rom_cache.rom("a")
    assert "helper" in port.open_workspace(root).rom("a").labels


def test_the_manuals_example(tmp_path):
    page = (Path(__file__).parents[2] / "docs/hints.md").read_text()
    (tmp_path / "port.toml").write_text(page.split("```toml")[1].split("```")[0])
    hints = port.open_workspace(tmp_path).sets["host"].hints
    assert hints.tables == (port.TableHint(0x14000, 9, "word_offset", 0x13FFC),)
    assert [key for key in attrs.fields_dict(port.Hints) if f"`{key}`" not in page] == []
