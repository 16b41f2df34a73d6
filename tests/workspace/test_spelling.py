"""A workspace as another editor, system or typist leaves it builds the same bytes."""

import hashlib
import os
import unicodedata

import pytest

import port
from port.build.claims import claim, release
from port.cli.add_sets import enlist
from port.cli.port_toml_text import table
from port.core.read import Snapshot, read_inside
from port.evidence.acceptance.judge import judge
from port.evidence.facts.query import list_facts
from port.store.facts import add_fact
from port.workspace.allocations import ledger_names, read_ledger
from port.workspace.ledger_report import allocations

PROGRAM = bytes.fromhex("4e75").ljust(0x100, b"\x55")
DIGEST = hashlib.sha256(PROGRAM).hexdigest()
BUILT = PROGRAM[:0xAB] + b"\xca\xfe" + PROGRAM[0xAD:0xC0] + b"new!" + PROGRAM[0xC4:]
PLAIN = {
    "port.toml": f"""format = 1
[sets.host]
path = "roms/game.raw"
board = "raw"
base_address = 0x1000
sha256 = "{DIGEST}"
symbols = ["notes/names.txt"]
hints = {{ entries = [0x1000], reserved = ["0x10e0:0x10f0"] }}
[ports.first]
donor = "host"
host = "host"
fighter = 0x0a
""",
    "builds/hack.toml": """format = 1
host = "host"
out = "out/new.bin"
patches.p = { at = "place", bytes = "cafe", view = "data" }
patches.q = { at = 0x10c0, bytes = "6e657721", view = "data" }
""",
    "notes/names.txt": "place = 0x10ab\n",
}


def loud(text):
    for word in (DIGEST, "cafe", "0x10ab", "0x10c0", "0x10e0:0x10f0", "0x0a", '"host"'):
        text = text.replace(word, word.upper())
    return text.replace("sets.host", "sets.Host")


def dollars(text):
    return (
        text.replace("0x", "$")
        .replace('"cafe"', '"$ca $fe"')
        .replace('"$10e0:$10f0"', "$10e0:$10f0")
    )


def backslashes(text):
    return text.replace("/", "\\")


@pytest.fixture
def write(tmp_path):
    def written(respell=str, encoding="utf-8", newline="\n"):
        for folder in ("roms", "builds", "notes"):
            (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / "roms/game.raw").write_bytes(PROGRAM)
        for name, text in PLAIN.items():
            mark = "\ufeff" * encoding.endswith("-be")
            (tmp_path / name).write_text(mark + respell(text), encoding, newline=newline)
        return port.open_workspace(tmp_path)

    return written


@pytest.mark.parametrize(
    ("respell", "encoding", "newline"),
    [
        (str, "utf-8", "\n"),
        (loud, "utf-8-sig", "\r\n"),
        (dollars, "utf-16", "\r\n"),
        (backslashes, "utf-16-be", "\n"),
    ],
)
def test_the_same_set_is_built(write, tmp_path, respell, encoding, newline):
    workspace = write(respell, encoding, newline)
    hints = workspace.rom("HOST").hints
    assert (hints.entries, hints.reserved) == ((0x1000,), (port.Range(0x10E0, 0x10F0),))
    assert workspace.port("FIRST").fighter == 10 and workspace.port("first").host in workspace.sets
    assert port.build_set(workspace, "HACK").result.build == "hack"
    assert (tmp_path / "out/new.bin").read_bytes() == BUILT


def test_respelling_a_host_never_gives_it_a_second_ledger(write, tmp_path):
    port.build_set(write(), "hack")
    port.build_set(write(loud), "hack")
    assert ledger_names(tmp_path) == ["host"]


def test_records_are_found_under_any_case_of_their_ids(write, tmp_path):
    workspace = write()
    claim(workspace, "HOST", "program", port.Range(0x1080, 0x1090), "Ada", "a table")
    assert len(allocations(workspace, "Host", "ADA", {}).result.claims) == 1
    release(workspace, "hOsT", "ada")
    assert ledger_names(tmp_path) == ["host"] and not read_ledger(tmp_path, "host").claims
    add_fact(workspace, "HOST", "It returns at once.", source="a test", tier="declared")
    assert [len(list_facts(workspace, rom=rom).result.facts) for rom in ("host", "Host")] == [1, 1]
    assert judge(workspace, "FIRST").result.port == "first"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_init_adds_to_a_file_in_its_own_encoding(write, tmp_path, encoding):
    write(str, encoding, "\r\n")
    before = (tmp_path / "port.toml").read_bytes()
    (cartridge := tmp_path / "été.md").write_bytes((bytes(0x100) + b"SEGA").ljust(0x8000, b"\0"))
    enlist(tmp_path, [cartridge])
    assert (tmp_path / "port.toml").read_bytes().startswith(before)
    paths = [entry.path for entry in port.open_workspace(tmp_path).sets.values()]
    assert paths == ["roms/game.raw", "été.md"]


def test_ids_that_differ_only_in_case_are_named(write, tmp_path):
    workspace = write()
    if not (twin := tmp_path / "builds/Hack.toml").exists():  # it does where case is ignored
        twin.write_text(PLAIN["builds/hack.toml"], "utf-8")
        with pytest.raises(port.PortError, match="Hack and hack differ only in letter case"):
            port.build_set(workspace, "hack")
    with pytest.raises(port.PortError, match="HOST and host differ only in letter case"):
        write(lambda text: text.replace("[sets.host]", '[sets.HOST]\npath = "a"\n[sets.host]'))


@pytest.mark.parametrize(("typed", "stored"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_accents_may_be_composed_in_the_config_and_not_on_disk(write, tmp_path, typed, stored):
    in_config, on_disk = (unicodedata.normalize(form, "jeux d'été") for form in (typed, stored))
    workspace = write(lambda text: text.replace("roms/", f"{in_config}\\"))
    (tmp_path / "roms").rename(tmp_path / on_disk)
    assert workspace.rom("host").image.sha256 == DIGEST
    assert read_inside(tmp_path, f"{in_config}/game.raw").data == PROGRAM


@pytest.mark.parametrize("path", ["..\\x", "é\\..\\..\\x", "\\etc\\é"])
def test_a_windows_path_cannot_leave_the_workspace_either(tmp_path, path):
    with pytest.raises(port.PortError, match="outside"):
        read_inside(tmp_path, path)


@pytest.mark.skipif(os.name == "nt", reason="no file there has such a name")
def test_init_spells_any_path_so_that_it_is_read_back(tmp_path):
    path = 'a\tb\\n"c'
    text = table("set", {"path": path})
    assert Snapshot("x", text.encode()).toml(paths=("path",)) == {"set": {"path": path}}
    (tmp_path / path).write_bytes(b"x")
    assert read_inside(tmp_path, path).data == b"x"
