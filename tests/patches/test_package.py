import json
import random
import re
import zipfile

import pytest

import port
from port.core.errors import FormatError, RomError
from port.plan.model import CopiedFrom
from port_controls import samples

NEW = random.Random(5).randbytes(300)
CODE, TILES = 0x1FB00, 0x1D000  # in the donor


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def steps(draft):
    donor = draft.rom("donor")
    code, tiles = donor.program.opcodes, donor.image.dump("gfx")
    art = next(t for t in range(TILES, 0, -1) if len(set(tiles[t * 128 :][:128])) > 8)
    relocated = code[CODE : CODE + 100] + b"\0\x0f\x80\0" + code[CODE + 104 : CODE + 256]
    at = draft.allocate("moved", len(relocated), code=True)
    draft.write("moved", at, relocated, "opcode", source=CopiedFrom("donor", CODE, "opcode"))
    draft.write_tiles("art", 0x3F000, tiles[art * 128 :][:128], CopiedFrom("donor", art))
    # These two do not say where they are from.
    draft.add("cut", NEW + code[CODE + 301 : CODE + 500] + NEW[::-1])
    draft.write_tiles("pasted", 0x3F001, tiles[art * 128 :][:128] + NEW[:128])


@pytest.fixture(scope="module")
def made(tmp_path_factory, both_games):
    """The package, the set that the builder makes of the same config, and the games."""
    root = tmp_path_factory.mktemp("package")
    games, sets = both_games
    (root / "port.toml").write_text(sets)
    (root / "hack.toml").write_text('format = 1\nhost = "host"\n')
    workspace = port.open_workspace(root)
    packaged = port.create_package(workspace, root / "hack.toml", root / "p.json", steps=[steps])
    assert packaged.result.new_bytes <= 2 * len(NEW) + 128
    built = port.build_set(workspace, root / "hack.toml", steps=[steps])
    return root / "p.json", root / built.result.out, games


def test_a_package_rebuilds_the_builders_set_from_the_games_in_any_order(made, tmp_path):
    package, built, games = made
    port.apply_package(package, [games["host"], games["donor"]], tmp_path / "mvsc.zip")
    assert members(tmp_path / "mvsc.zip") == members(built)


def test_a_players_own_file_for_another_emulator_is_kept(made, tmp_path):
    package, _, games = made
    (tmp_path / "mvsc.mra").write_text("mine")
    for _ in range(2):  # the second time, the RomData file is ours to replace
        result = port.apply_package(package, games.values(), tmp_path / "mvsc.zip")
        assert [f.place for f in result.findings if f.code == "companion_kept"] == ["mvsc.mra"]
        assert [one.kind for one in result.result.companions] == ["romdata"]
    assert (tmp_path / "mvsc.mra").read_text() == "mine"


def test_a_package_holds_new_material_and_no_run_of_a_games_bytes(made):
    package, _, games = made
    held = [bytes.fromhex(run) for run in re.findall(r'"((?:[0-9a-f]{2})+)"', package.read_text())]
    assert any(NEW[8:-8] in run for run in held)
    donor = port.load(games["donor"]).image
    views = [donor.dump(view) for view in ("opcode", "data", "gfx")]
    cuts = [run[at : at + 16] for run in held for at in range(0, len(run) - 15, 16)]
    assert not [cut for cut in cuts if any(cut in view for view in views)]


def test_a_missing_or_wrong_game_writes_nothing_and_gives_both_hashes(made, tmp_path):
    package, _, games = made
    with pytest.raises(RomError) as raised:
        port.apply_package(package, [games["host"]], tmp_path / "mvsc.zip")
    assert all(port.load(path).image.sha256 in str(raised.value) for path in games.values())
    assert "mvsc.zip is another of its sets" in str(raised.value)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("role", "name"),
    [("host", "mvc.13m"), ("donor", "xvs.13m"), ("host", "mvc.10")],  # no copy reads the donor's
)
def test_a_game_with_another_file_is_named_by_that_file(made, tmp_path, role, name):
    package, _, games = made
    files = dict(samples.files(samples.HOST if role == "host" else samples.DONOR))
    files[name] = bytes([files[name][0] ^ 1]) + files[name][1:]
    other = tmp_path / games[role].name
    with zipfile.ZipFile(other, "w") as archive:
        for member, data in files.items():
            archive.writestr(member, data)
    with pytest.raises(RomError, match=re.escape(f"{name} of {other.name}")):
        port.apply_package(package, (games | {role: other}).values(), tmp_path / "o.zip")
    assert not (tmp_path / "o.zip").exists()


def test_a_package_says_what_it_is_and_who_wrote_it(made, tmp_path):
    package, _, games = made
    data = json.loads(package.read_text())
    assert (data["kind"], data["portkernel"]) == ("portkernel port package", port.__version__)
    later, other = tmp_path / "later.json", tmp_path / "other.json"
    later.write_text(json.dumps(data | {"portkernel": "9.1", "format": 9}))
    other.write_text('{"format": 1}')
    for path, said in (
        (later, r"written by portkernel 9\.1"),
        (other, "not a port package"),
        (games["host"], "not a port package"),
    ):
        with pytest.raises(FormatError, match=said):
            port.apply_package(path, [], tmp_path / "o.zip")


@pytest.mark.parametrize(
    "damage",
    [
        {"start": "0x000100"},
        {"set": "nobody"},
        {"size": "0xffffffffff"},
        {"changes": {"0x999": "00"}},
    ],
)
def test_a_damaged_package_is_refused(made, tmp_path, damage):
    package, _, games = made
    data = json.loads(package.read_text())
    next(w for w in data["writes"] if w["purpose"] == "moved")["parts"][0]["copy"] |= damage
    (tmp_path / "p.json").write_text(json.dumps(data))
    with pytest.raises(FormatError, match="package"):
        port.apply_package(tmp_path / "p.json", games.values(), tmp_path / "mvsc.zip")
