import hashlib

import pytest

import port
from port.workspace.find_sets import find_sets, with_ids

# rts; then a table of two pointers at 0x1010, and what they point at
PROGRAM = bytes.fromhex("4e75") + bytes(14) + bytes.fromhex("00001018 0000101c 11111111 22222222")
DIGEST = hashlib.sha256(PROGRAM).hexdigest()
SET = f"""format = 1
[sets.game]
path = "game.raw"
board = "raw"
base_address = 0x1000
sha256 = "{DIGEST}"
"""
GAME = """
[sets.game.game]
fighters = { "0x00" = "First", "0x01" = "Second" }
[[sets.game.game.tables]]
name = "frames"
address = 0x1010
stride = 4
kind = "data_pointer"
view = "data"
count = 2
"""


@pytest.fixture
def write(tmp_path):
    (tmp_path / "game.raw").write_bytes(PROGRAM)

    def write(text):
        (tmp_path / "port.toml").write_text(text)
        return tmp_path

    return write


def test_a_set_loads_with_its_hints_and_declared_game(write):
    hints = '[sets.game.hints]\nentries = ["$1000"]\nreserved = ["0x1002:0x1010"]\n'
    rom = port.open_workspace(write(SET + hints + GAME)).rom("game")
    assert rom.hints == port.Hints(entries=(0x1000,), reserved=(port.Range(0x1002, 0x1010),))
    assert port.rows(rom, fighter="second").result.rows[0].target == 0x101C


def test_the_workspace_is_found_upward(write, monkeypatch):
    root = write(SET)
    (root / "a/b").mkdir(parents=True)
    monkeypatch.chdir(root / "a/b")
    assert port.open_workspace().rom("game").image.sha256 == DIGEST


def test_another_revision_is_refused_with_both_hashes(write):
    root = write(SET)
    (root / "game.raw").write_bytes(PROGRAM * 2)
    with pytest.raises(port.PortError) as caught:
        port.open_workspace(root).rom("game")
    assert DIGEST in caught.value.cause
    assert hashlib.sha256(PROGRAM * 2).hexdigest() in caught.value.cause
    assert "sha256" in caught.value.remedy


def test_a_set_with_no_pin_never_passes(write):
    assert port.identify(port.open_workspace(write(SET)).rom("game")).status == "pass"
    answer = port.identify(port.open_workspace(write(SET.split("sha256")[0])).rom("game"))
    assert answer.status == "not_checked"
    assert DIGEST in answer.findings[0].next


def test_a_hack_inherits_from_its_base_and_says_so(write):
    hack = PROGRAM[:20] + bytes.fromhex("00001018") + PROGRAM[24:]
    entry = SET.removeprefix("format = 1").replace("game", "hack")
    root = write(
        SET + GAME + entry.replace(DIGEST, hashlib.sha256(hack).hexdigest()) + 'base="game"'
    )
    (root / "hack.raw").write_bytes(hack)
    answer = port.rows(port.open_workspace(root).rom("hack"), fighter=1)
    assert answer.result.rows[0].target == 0x1018
    assert "facts_inherited" in [finding.code for finding in answer.findings]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "no format number"),
        ("format = 2", "Upgrade"),
        ("format = 1\nsets = 3", "sets"),
        ("format = 1\n[sets]\ngame = 3", "sets.game"),
        (SET + "bord = 1", "bord"),
        (SET + "game = 1", "sets.game.game"),
        (SET + 'base = "0x1000"', "base_address"),
        (SET + 'base = "game"', "leads back"),
        (SET + 'hints.entries = ["1000"]', "0x1000"),
        (SET + "game.id_step = true", "sets.game.game"),
        (SET.replace(DIGEST, "abc"), "64 hex digits"),
        (SET.replace("sets.game", 'sets."a.zip"'), "not an id"),
        (SET.replace("game.raw", "gone.raw"), "gone.raw"),
        (SET + '[ports.p]\ndonor = "game"\nhost = "gone"\nfighter = 1', "ports.p.host"),
    ],
)
def test_a_fault_is_named(write, text, complaint):
    with pytest.raises(port.PortError, match=complaint):
        port.open_workspace(write(text)).rom("game")


def test_a_linked_port_toml_is_refused(write, tmp_path):
    (write(SET) / "port.toml").rename(tmp_path / "real.toml")
    (tmp_path / "port.toml").symlink_to("real.toml")
    with pytest.raises(port.PortError, match="symbolic link"):
        port.open_workspace(tmp_path)


def test_sets_are_found_by_name_and_get_distinct_ids(tmp_path):
    large = ("a/mvsc.zip", "b/mvsc.7z", "Cart (U).md", "loose/mvc.03", "loose/mvc.04", ".git/x.zip")
    small = ("README.md", "notes/day-01", "notes/day-02", "notes/kept.zip.txt")
    for name in large + small:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(bytes(0x8000 if name in large else 1))
    found = with_ids(find_sets(tmp_path), ["loose"])
    assert {name: str(path.relative_to(tmp_path)) for name, path in found.items()} == {
        "cart-u": "Cart (U).md",
        "mvsc": "a/mvsc.zip",
        "b-mvsc": "b/mvsc.7z",
        f"{tmp_path.name}-loose": "loose",
    }
