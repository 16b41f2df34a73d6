"""Full-size sets, with patches as people publish them."""

import json
import zipfile
import zlib

import attrs
import pytest

import port
from port.build.sets import write_folder
from port.cli.main import main
from port.games.manager import load_plugins
from port.ops.registry import OPERATIONS
from port.server.calls import Calls, Reporter
from port.server.gate import ToolGate
from port.server.rom_cache import RomCache
from port.server.tools import Tool
from port.server.watch import Watch
from port_controls.samples import HOST

PALETTES = 0x10803C  # in the third program file, whose bytes are swapped


@pytest.fixture(scope="module")
def host(sample_zip):
    return port.load(sample_zip(HOST))


@pytest.fixture
def patched(host, tmp_path):
    def load(folder, patches):
        (tmp_path / folder).mkdir()
        for name, data in patches.items():
            (tmp_path / folder / name).write_bytes(data)
        return port.load(tmp_path / folder, hack_of=host)

    return load


def file_of(host, region, index):
    return host.image.layout.parts(region)[index].name


def test_a_patch_finds_its_file_by_checksum_or_name(host, patched, make, sample_zip):
    name = file_of(host, "program", 2)
    clean = zipfile.ZipFile(sample_zip(HOST)).read(name)
    by_checksum = patched("a", {"hack.bps": make.bps(clean, 0x803E, b"\x34\x12")})
    by_name = patched("b", {f"My-Hack_{name.upper()}.ips": make.ips({0x803E: b"\x34\x12"})})
    assert by_checksum.program.read(PALETTES + 2, 2, "data") == b"\x12\x34"
    assert by_name.image.sha256 == by_checksum.image.sha256
    assert by_name.image.graphics is host.image.graphics


def test_a_patch_that_fits_no_file_is_refused(host, patched, make):
    name, edit = file_of(host, "program", 2), make.ips({0: b"a"})
    for number, (files, why) in enumerate(
        [
            ({"hack.ips": edit}, "nothing says which file"),
            ({f"{name}.bps": make.bps(b"other", 1, b"a")}, "has none"),
            ({f"{name}.ips": make.ips({0x80000: b"a"})}, "changes the size"),
            ({f"{name}.ips": edit, f"fix_{name}.ips": edit}, "never stacked"),
            ({f"{name}.ips": edit, name: b"whole"}, "both patches and ROM files"),
        ]
    ):
        with pytest.raises(port.PortError, match=why):
            patched(str(number), files)


def test_graphics_are_not_decoded_unless_their_files_differ(host):
    def unread():
        raise AssertionError("graphics were read")

    twin = port.Rom(attrs.evolve(host.image, graphics=unread))
    answer = port.merge(host, [twin, twin])
    assert answer.status == "pass"
    assert {finding.code for finding in answer.findings} == {"no_changes"}
    with pytest.raises(AssertionError, match="graphics were read"):
        port.merge(host, [twin, twin], tiles=True)


@pytest.mark.parametrize(("region", "kind"), [("graphics", "same_tile"), ("samples", "same_sound")])
def test_files_with_the_crc_of_the_base_are_compared_by_contents(host, tmp_path, region, kind):
    name, files = file_of(host, region, 0), dict(host.image.files())
    polynomial = 0x1DB710641  # adding a multiple of it leaves a CRC-32 as it was

    def hack(shift):
        head = int.from_bytes(files[name][:8], "little") ^ polynomial << shift
        data = head.to_bytes(8, "little") + files[name][8:]
        assert zlib.crc32(data) == zlib.crc32(files[name])
        write_folder(tmp_path / f"{shift}/mvsc", files | {name: data})
        return port.load(tmp_path / f"{shift}/mvsc", hack_of=host)

    assert {c.kind for c in port.merge(host, [hack(0), hack(1)]).result.conflicts} == {kind}


def test_two_files_of_one_tile_conflict_and_sound_is_left_open(host, patched, make):
    def hack(folder, lane, region):
        names = (file_of(host, "graphics", lane), file_of(host, region, 0))
        return patched(folder, {f"{name}.ips": make.ips({0: b"\x5a"}) for name in names})

    answer = port.merge(host, [hack("a", 0, "audio"), hack("b", 1, "samples")])
    found = [(c.kind, c.space, c.certain) for c in answer.result.conflicts]
    assert found == [("same_tile", "tiles", True), ("same_sound", "sound", False)]
    assert [hack.tiles_changed for hack in answer.result.hacks] == [1, 1]


@pytest.fixture
def workspace(tmp_path, make):
    (tmp_path / "base.bin").write_bytes(bytes.fromhex("397c00340010 4e75"))
    text = 'format = 1\n[sets.clean]\npath = "base.bin"\nboard = "raw"\nbase_address = 0x1000\n'
    text += "hints = { entries = [0x1000] }\n"
    for name, at in (("one", 3), ("two", 5)):
        (tmp_path / f"{name}.ips").write_bytes(make.ips({at: b"\x44"}))
        text += f'[sets.{name}]\npath = "{name}.ips"\nbase = "clean"\n'
    (tmp_path / "port.toml").write_text(text)
    return tmp_path


def test_the_command_takes_paths_and_ids(workspace, monkeypatch, capsys):
    monkeypatch.chdir(workspace)
    assert main(["merge", "clean", "one.ips", "two", "--json", "--list", "conflicts"]) == 1
    answer = json.loads(capsys.readouterr().out)
    assert [item["kind"] for item in answer["result"]["items"]] == ["same_instruction"]
    unpinned = [f["place"] for f in answer["findings"] if f["code"] == "hash_not_pinned"]
    assert unpinned == ["clean", "two"]


def test_the_tool_takes_ids_and_never_paths(workspace):
    (operation,) = (op for op in OPERATIONS if op.declared.command == "merge")
    tool = Tool("port_merge_classify", operation)
    calls = Calls(RomCache(workspace, [], load_plugins()), Watch(workspace), ToolGate())
    answer = calls.answer(tool, {"original": "clean", "hacks": ["one", "two"]}, Reporter(None))
    assert answer.data["result"]["verdict"] == "conflict"
    with pytest.raises(port.PortError, match="Paths are refused"):
        calls.answer(tool, {"original": "clean", "hacks": ["one", "./two.ips"]}, Reporter(None))
