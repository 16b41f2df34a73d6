import hashlib
import io
import json
import zipfile
import zlib

import attrs
import pytest

import port
from port.boards.cps2.catalogue import known_set
from port.boards.load import load_image
from port.build import compose, run
from port.build.built_set import Made
from port.build.enlarge import enlarged
from port.build.sets import write_zip
from port.build.targets.mame import refuse_rivals
from port.cli.main import main
from port.rom.layout import Part
from port.workspace.build_receipts import read_build_receipt, stale_inputs, stale_outputs
from port.workspace.files import Files

TILE = bytes(range(128))


def tile_at(number):
    return lambda draft: draft.write_tiles("tile", number, TILE)


def codes(result):
    return [finding.code for finding in result.findings]


def test_row_27_a_changed_file_is_reported_as_read_back(project, capsys, monkeypatch):
    project.config("hack", '[patches.one]\nat = "0x4801"\nview = "data"\nbytes = "5a"')
    monkeypatch.chdir(project.root)
    assert main(["build", "hack"]) == 0
    said, first = capsys.readouterr().out, project.snapshot()
    changed = bytearray(project.files["t.04"])
    changed[0x800] = 0x5A
    assert project.built() == project.files | {"t.04": changed}
    (line,) = (line for line in said.splitlines() if "CRC32" in line)
    hashes = f"CRC32 {zlib.crc32(changed):08x} SHA-1 {hashlib.sha1(changed).hexdigest()}"
    assert " ".join(line.split()) == f"t.04 16,384 {hashes}"

    monkeypatch.chdir(project.root.parent)
    assert main(["build", str(project.root / "builds/hack.toml"), "--json"]) == 0
    assert project.snapshot() == first
    listing = "".join(
        f"{hashlib.sha256(data).hexdigest()}  {name}\n" for name, data in project.built().items()
    )
    candidate = json.loads(capsys.readouterr().out)["result"]["candidate_sha256"]
    assert candidate == hashlib.sha256(listing.encode()).hexdigest()


def test_a_rebuild_gives_the_bytes_of_a_first_build_whatever_lay_there(project):
    project.build(tile_at(5))
    first = project.out.read_bytes()
    with zipfile.ZipFile(project.out) as archive:
        at = archive.getinfo("t.13m").header_offset + 60
    repacked = project.built()
    project.out.write_bytes(first[:at] + b"damage" + first[at + 6 :])
    project.build(tile_at(5), force=True)
    assert project.built() == repacked
    assert project.out.read_bytes() == first
    for lying in (lambda: write_zip(project.out, repacked), lambda: project.out.write_text("?")):
        lying()
        project.build(tile_at(5), force=True)
        assert project.out.read_bytes() == first


def test_a_tile_lands_where_mames_unshuffle_finds_it(project):
    """The second half of a 2 MiB block is its odd units of eight bytes, a word from each file."""
    project.build(tile_at(0x2001))
    for lane, name in enumerate(("t.13m", "t.15m", "t.17m", "t.19m")):
        expected = bytearray(project.files[name])
        for unit in range(16):
            at = 2 * (2 * (16 + unit) + 1)
            expected[at : at + 2] = TILE[8 * unit + 2 * lane :][:2]
        assert project.built()[name] == expected


def flipped(made, name, at):
    data = bytearray(made.files[name])
    data[at] ^= 1
    return attrs.evolve(made, files={**made.files, name: bytes(data)})


@pytest.mark.parametrize(
    ("name", "at", "fault"),
    [
        ("t.03", 0x1000, "opcode view lacks poke@1000"),
        ("t.03", 0x1002, "view has changed at 0x001002"),
        ("t.04", 0x3FFE, "view has changed at 0x007fff"),
        ("t.13m", 0, "graphics lack tile"),
        ("t.19m", 0x7FFFF, "tile 0x03fff has changed"),
        ("t.key", 0, "t.key has changed"),
        ("t.11m", 0, "t.11m has changed"),
    ],
)
def test_a_set_that_is_not_the_plan_replaces_nothing(project, monkeypatch, name, at, fault):
    monkeypatch.setattr(run, "compose", lambda *given: flipped(compose.compose(*given), name, at))
    before = project.snapshot()
    with pytest.raises(port.PortError, match=fault):
        project.build(project.poke(0x1000, b"\x4e\x75", "opcode"), tile_at(0))
    assert project.snapshot() == before


def test_a_blocked_plan_leaves_no_trace(project):
    before = project.snapshot(hidden=True)
    result = project.build(project.poke(0x4800, b"a"), project.poke(0x4800, b"b"))
    assert (result.status, result.result.written) == ("blocked", False)
    assert project.snapshot(hidden=True) == before


def test_what_the_plan_left_open_is_listed_and_the_build_passes(project):
    def doubtful(draft):
        draft.gaps.append(port.Gap("sound", "it is not ported"))

    result = project.build(doubtful)
    receipt = read_build_receipt(Files(project.root), "hack")
    assert (result.status, receipt.steps) == ("pass", ("doubtful",))
    assert port.Gap("sound", "it is not ported", needed=False) in receipt.not_checked


def test_row_17_another_revision_writes_nothing_and_shows_both_hashes(project):
    other = project.files | {"t.04": project.files["t.04"][:-1] + b"B"}
    pin = project.workspace.sets["host"].sha256
    write_zip(project.host, other)
    before = project.snapshot(hidden=True)
    with pytest.raises(port.PortError, match=f"mvsc.zip .* SHA-256 [0-9a-f]{{64}}.* {pin}"):
        project.build()
    assert project.snapshot(hidden=True) == before


def test_row_17_the_last_build_pins_what_the_workspace_does_not(project):
    project.build()
    tiles = b"B" + project.files["t.13m"][1:]
    write_zip(project.host, project.files | {"t.13m": tiles})
    before, had = project.snapshot(), zlib.crc32(project.files["t.13m"])
    with pytest.raises(port.PortError, match=f"t.13m .*{zlib.crc32(tiles):08x}.*{had:08x}"):
        project.build()
    assert project.snapshot() == before
    assert project.build(accept_sets=True).status == project.build().status == "pass"


def test_a_change_that_keeps_the_crc_is_noticed(project):
    project.build()
    old = project.files["t.13m"]
    polynomial = bytes.fromhex("410671db01")
    forged = bytes(a ^ b for a, b in zip(old, polynomial, strict=False)) + old[5:]
    assert zlib.crc32(forged) == zlib.crc32(old)
    write_zip(project.host, project.files | {"t.13m": forged})
    assert "set_altered" in port.blocker_summary(project.workspace).result.by_code
    with pytest.raises(port.PortError, match="the same CRC-32s"):
        project.build()


def test_a_bad_dump_is_built_on_only_when_asked(project):
    host = project.workspace.rom("host")
    states = {"program": "matching", "graphics": "modified"}
    files = tuple(
        attrs.evolve(file, state=states.get(file.region, "matching"), expected_crc32=0)
        for file in host.image.identity().files
    )
    identity = attrs.evolve(host.image.identity(), files=files)
    dump = attrs.evolve(host, image=attrs.evolve(host.image, identity=lambda: identity))
    workspace = attrs.evolve(project.workspace, loader=lambda _: dump)
    with pytest.raises(port.PortError, match=r"bad dump.*t\.13m"):
        port.build_set(workspace, "hack")
    assert port.build_set(workspace, "hack", accept_sets=True).result.written
    assert "files_modified" in codes(port.build_set(workspace, "hack"))


def test_a_stock_program_built_for_turbo_is_no_pass(project):
    project.config("hack", 'board = "cps2-turbo"')
    result = project.build()
    assert (result.status, result.result.written) == ("not_checked", True)


def test_the_receipt_tells_what_is_stale(project):
    (project.root / "art.bin").write_bytes(b"ab")
    project.build(lambda draft: draft.patch("art", 0x4800, draft.file("art.bin").data))
    files = Files(project.root)
    receipt = read_build_receipt(files, "hack")
    assert stale_inputs(project.workspace, files, receipt) == stale_outputs(files, receipt) == []
    assert str(project.root) not in (project.root / "receipts/builds/hack.json").read_text()

    project.config("hack", "# edited")
    (project.root / "art.bin").unlink()
    toml = project.root / "port.toml"
    toml.write_text(toml.read_text().replace("0x6000", "0x7000"))
    assert stale_inputs(project.workspace, files, receipt) == [
        "builds/hack.toml has changed",
        "art.bin is missing",
        "[sets.host] in port.toml has changed",
    ]
    project.config("other")
    project.build(name="other", force=True)
    assert stale_outputs(files, receipt)[0] == "out/mvsc.zip is not what hack built"


@pytest.mark.parametrize(
    ("out", "fault"),
    [
        ("roms/mvsc.zip", "is an input"),
        ("../mvsc.zip", "lies outside"),
        ("mine.zip", "portkernel did not write it"),
        ("out/mvsc.7z", "to be a zip"),
        ("", "not a file's name"),
        ("mine.zip/mvsc.zip", "cannot write"),
    ],
)
def test_an_output_never_costs_a_file(project, out, fault):
    (project.root / "mine.zip").write_text("mine")
    project.config("hack", f'out = "{out}"')
    before = project.snapshot()
    with pytest.raises(port.PortError, match=fault):
        project.build()
    assert project.snapshot() == before


def test_no_original_is_left_for_mame_to_prefer(project):
    with zipfile.ZipFile(project.host, "a") as archive:
        archive.writestr("t.04.orig", project.files["t.04"])
    project.build(project.poke(0x4800, b"a"))
    assert project.built().keys() == project.files.keys()

    (project.root / "out/mvsc").mkdir()
    (project.root / "out/mvsc/t.04").write_bytes(project.files["t.04"])
    with pytest.raises(port.PortError, match=r"MAME would load .*mvsc/t\.04"):
        project.build(project.poke(0x4800, b"b"))


def test_a_changed_file_with_a_twin_is_refused(tmp_path):
    twins = tuple(Part(name, "program", 0, 4, "plain", 0x9B0D08F1) for name in "ab")
    known = attrs.evolve(known_set("mvsc"), files=twins)
    refuse_rivals(
        tmp_path / "mvsc.zip", Made("cps2", {"a": b"AAAA", "b": b"AAAA"}, {}, None, known)
    )
    made = Made("cps2", {"a": b"AAAB", "b": b"AAAA"}, {}, None, known)
    with pytest.raises(port.PortError, match="would load b in place of a"):
        refuse_rivals(tmp_path / "mvsc.zip", made)


def test_a_stock_set_gets_no_new_file(project):
    with pytest.raises(port.PortError, match="holds tile 0x04000"):
        project.build(tile_at(0x4000))


@pytest.mark.parametrize(
    ("name", "board", "mebibytes", "numbers"),
    [
        ("mvsc", "cps2-wide", 33, [31, 33, 35, 37]),
        ("mvsc", "cps2x", 100, [31, 33, 35, 37, 32, 34, 36, 38]),
        ("sfa", "cps2-turbo", 33, [21, 23, 25, 27, 31, 33, 35, 37]),
        ("ssf2t", "cps2-wide", 17, [22, 24, 26, 28]),
    ],
)
def test_the_loader_places_new_files_as_the_builder_does(tmp_path, name, board, mebibytes, numbers):
    stock = known_set(name).layout
    layout = enlarged(stock, board, mebibytes << 20, name)
    assert [p.name for p in layout.files[len(stock.files) :]] == [f"{name}.{n}m" for n in numbers]
    assert layout.size("graphics") >= mebibytes << 20
    with zipfile.ZipFile(path := tmp_path / f"{name}.zip", "w") as archive:
        for part in layout.files:  # only the directory is read
            archive.writestr(part.name, part.name)
            archive.getinfo(part.name).file_size = part.size
        archive.filelist = [info for info in archive.filelist if ".key" not in info.filename]
    found = load_image(path, board=board, allow_missing=True).layout
    assert found.files == tuple(attrs.evolve(part, crc32=None) for part in layout.files)


def one_file(root, data, entry):
    (root / "game.bin").write_bytes(data)
    (root / "port.toml").write_text(f'format = 1\n[sets.host]\npath = "game.bin"\n{entry}\n')


def cartridge(size=0x400, last=0):
    data = bytearray(size)
    data[:8] = bytes.fromhex("00fffe00 00000200")
    data[0x100:0x104] = b"SEGA"
    data[0x1A4:0x1A8] = last.to_bytes(4)
    return bytes(data)


def test_row_28_the_checksum_is_repaired(project):
    one_file(project.root, cartridge(), "")
    result = project.build(project.poke(0x200, bytes.fromhex("ffff 0002 1234")))
    built = io.BytesIO(cartridge())
    for at, data in ((0x18E, "1235"), (0x200, "ffff 0002 1234")):
        built.seek(at)
        built.write(bytes.fromhex(data))
    assert (project.root / "out/game.md").read_bytes() == built.getvalue()
    assert (result.status, result.result.launch) == ("pass", "mame genesis -cart out/game.md")
    assert "checksum_wrong" in codes(project.build(project.poke(0x18E, b"\0\7")))
    assert (project.root / "out/game.md").read_bytes() == built.getvalue()


@pytest.mark.parametrize(("size", "last"), [(0x400002, 0x3FFFFF), (0x800, 0x3FF)])
def test_row_28_the_last_address_never_changes_silently(project, size, last):
    one_file(project.root, cartridge(size, last), "")
    result = project.build(project.poke(size - 2, b"ab"))
    assert "header_end" in codes(result)
    assert (project.root / "out/game.md").read_bytes() == cartridge(size, last)[:-2] + b"ab"


def test_a_raw_image_is_built_at_its_base(project):
    one_file(project.root, b"AAAA", 'board = "raw"\nbase_address = 0x1000')
    (file,) = project.build(project.poke(0x1003, b"B")).result.files
    assert (project.root / "out/game.bin").read_bytes() == b"AAAB"
    assert (file.size, file.crc32) == (4, 0x0204594B)
    (project.root / "game.bin").write_bytes(b"AAAB")
    with pytest.raises(port.PortError, match=r"game\.bin has CRC-32 0204594b, and had 9b0d08f1"):
        project.build()  # with no pin
