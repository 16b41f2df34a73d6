"""Patches and packages hold no bytes of another game, and a patched set still loads."""

import json
import random
import zipfile
from pathlib import Path

import pytest

import port
from port.cli.main import main
from port.core.errors import PatchError
from port_controls import samples

MINE = random.Random(7).randbytes(400)
THIRD = random.Random(8).randbytes(0x1000)
CODE = 0x1FB00  # in the donor


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, both_games):
    """Runs a command in a workspace whose config names only the host."""
    monkeypatch.chdir(tmp_path)
    games, sets = both_games
    third = '[sets.third]\npath = "third.bin"\nboard = "raw"\nbase_address = 0x1000\n'
    Path("port.toml").write_text(sets + third)
    Path("third.bin").write_bytes(THIRD)
    Path("hack.toml").write_text('format = 1\nhost = "host"\n[binaries.b]\nfile = "b.bin"\n')

    def command(words):
        status = main([*(str(games.get(word, word)) for word in words.split()), "--json"])
        return status, json.loads(capsys.readouterr().out)

    command.games = games
    return command


def blockers(answer):
    return [one["code"] for one in answer["findings"] if one["severity"] == "blocker"]


def idle(draft):
    pass


def build(step):
    Path("b.bin").write_bytes(MINE)
    assert port.build_set(port.open_workspace(), "hack.toml", steps=[step]).result.written


def art(games):
    """A tile that only the donor has."""
    tiles, others = (port.load(games[name]).image.dump("gfx") for name in ("donor", "host"))
    found = (tiles[at : at + 128] for at in range(len(tiles) - 128, 0, -128))
    return next(t for t in found if len(set(t[:32])) > 8 and t[8:24] not in others)


@pytest.mark.parametrize("taken", ["code", "tiles"])
def test_code_that_was_encrypted_anew_and_moved_tiles_are_found(run, taken):
    donor = port.load(run.games["donor"])

    def step(draft):
        if taken == "code":
            at = draft.allocate("moved", 512, code=True)
            draft.write("moved", at, donor.program.opcodes[CODE : CODE + 512], "opcode")
        else:
            draft.write_tiles("art", 0x3F001, art(run.games))

    build(step)
    status, answer = run("patch create host out/mvsc.zip --out p.bps.zip")
    assert (status, blockers(answer)) == (1, ["patch_holds_donor_bytes"])
    assert "the set donor" in answer["findings"][0]["message"]
    assert not Path("p.bps.zip").exists()


def test_a_patch_of_ones_own_work_is_written_unless_a_set_cannot_be_searched(run):
    build(idle)
    with Path("port.toml").open("a") as file:
        file.write('[sets.built]\npath = "out/mvsc.zip"\n')
    status, answer = run("patch create host out/mvsc.zip --out p.bps.zip")
    assert (status, answer["findings"]) == (0, [])
    Path("third.bin").unlink()
    assert blockers(run("patch create host out/mvsc.zip --out q.bps.zip")[1]) == [
        "set_not_searched"
    ]


def test_ips_may_not_spell_out_much_of_a_workspaces_game(run):
    Path("new.bin").write_bytes(THIRD + THIRD[100:900])
    status, answer = run("patch create third.bin new.bin --out p.ips")
    assert (status, blockers(answer)) == (1, ["patch_holds_game_bytes"])
    assert run("patch create third.bin new.bin --out p.bps")[0] == 0


def test_a_package_copies_from_sets_that_the_config_does_not_name(run):
    tile = art(run.games)
    Path("b.bin").write_bytes(data := MINE + THIRD[301:901] + MINE[::-1] + tile)
    made = port.create_package(port.open_workspace(), "hack.toml", "p.json").result
    text = Path("p.json").read_text()
    assert [one.id for one in made.needs] == ["donor", "host", "third"]
    assert MINE[8:-8].hex() in text
    assert not [at for at in range(301, 890) if THIRD[at : at + 8].hex() in text]
    assert not [at for at in range(112) if tile[at : at + 16].hex() in text]
    port.apply_package("p.json", [*run.games.values(), "third.bin"], "player/mvsc.zip")
    assert data in port.load("player/mvsc.zip").program.data


def test_a_package_needs_no_earlier_version_of_itself(run):
    build(idle)
    Path("out/mvsc.zip").rename("first.zip")
    with Path("port.toml").open("a") as file:
        file.write('[sets.first]\npath = "first.zip"\nbase = "host"\n')
    assert not port.create_package(port.open_workspace(), "hack.toml", "p.json").result.written
    made = port.create_package(port.open_workspace(), "hack.toml", "p.json", steps=[idle]).result
    assert [one.id for one in made.needs] == ["host"]


def test_bytes_of_a_file_that_a_package_cannot_copy_are_refused(run):
    program = next(data for name, data in samples.files(samples.DONOR).items() if ".03" in name)
    Path("b.bin").write_bytes(program[CODE : CODE + 200])  # word-swapped, as it was dumped
    with pytest.raises(PatchError, match="the set donor"):
        port.create_package(port.open_workspace(), "hack.toml", "p.json")
    assert not Path("p.json").exists()


@pytest.mark.parametrize(
    ("name", "record"),
    [
        ("mvc.07", "280100 0002 1234"),  # an offset in the joined program
        ("mvsc.key", "00000c 0008 0102030405060708"),  # the master key
    ],
)
def test_a_patch_after_which_the_set_does_not_load_is_refused(run, name, record):
    Path(f"{name}.ips").write_bytes(b"PATCH" + bytes.fromhex(record) + b"EOF")
    status, answer = run(f"patch apply host {name}.ips --out o.zip")
    assert (status, "would no longer load" in answer["error"]["message"]) == (2, True)
    assert not Path("o.zip").exists()


def test_a_patch_may_enlarge_a_set_for_a_board_that_is_named(run):
    Path("mvc.10.ips").write_bytes(b"PATCH" + bytes.fromhex("0ffffe 0002 1234") + b"EOF")
    assert run("patch apply host mvc.10.ips --out o.zip --board cps2-wide")[0] == 0
    with zipfile.ZipFile("o.zip") as made:
        assert len(made.read("mvc.10")) == 1 << 20


def test_new_bytes_in_a_known_game_need_a_donor_or_the_authors_word(run):
    build(idle)
    Path("port.toml").unlink()
    status, answer = run("patch create host out/mvsc.zip --out p.bps.zip")
    assert (status, blockers(answer)) == (1, ["patch_may_hold_donor_bytes"])
    assert not Path("p.bps.zip").exists()
    assert run("patch create host out/mvsc.zip --out p.bps.zip --own-work")[0] == 0
    assert run("patch create host out/mvsc.zip --out q.bps.zip --donor donor")[0] == 0
