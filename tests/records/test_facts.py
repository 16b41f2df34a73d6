import hashlib
import json
import re

import pytest

import port
from port_controls import samples

CODE = bytes.fromhex("7001 7202 4e75") + bytes(0x3A)
OBSERVED = ("--tier", "observed", "--source", "MAME")
INSTRUCTIONS = ("--measure", "survey --list instructions", "--field", "/result/page/total")


@pytest.fixture(autouse=True)
def install(tmp_path):
    def write(pinned=True, **images):
        text = "format = 1\n"
        for name, data in images.items():
            (tmp_path / f"{name}.bin").write_bytes(data)
            text += f'[sets.{name}]\npath = "{name}.bin"\nboard = "raw"\nbase_address = 0\n'
            text += "hints.entries = [0]\n"
            text += f'sha256 = "{hashlib.sha256(data).hexdigest()}"\n' * pinned
        (tmp_path / "port.toml").write_text(text)

    write(host=CODE)
    return write


@pytest.fixture
def add(cli):
    def run(*words, action=("add", "host")):
        status, data = cli("facts", *action, *words, "--json")
        assert status == 0, data
        return data["result"]["items"][0]

    return run


def states(*rom, **asked):
    result = port.facts(port.open_workspace(), *rom, **asked)
    return {line.statement: line.state for line in result.result.facts}


def test_a_fact_has_its_game_hash_source_and_tier(cli, add):
    fact = add("d0 starts at \u2028[bold]one", "--bytes", "0x0:0x2", "--source", "Ana")
    assert (fact["game"], fact["source"], fact["tier"]) == ("host", "Ana", "measured")
    assert fact["rom_sha256"] == hashlib.sha256(CODE).hexdigest()
    assert fact["probe"] == "bytes 0x000000:0x000002 data = 7001"
    status, text = cli("facts")
    assert (status, fact["id"] in text, "[bold]one" in text) == (0, True, True)
    assert add("all", "--bytes", "0x0:0x40")["probe"].endswith(f"sha256:{fact['rom_sha256']}")
    assert list(states(text="D0 ana")) == [fact["statement"]]
    assert states(game="another") == {}


def test_superseding_keeps_the_history_and_happens_once(cli, add):
    old = add("four", *OBSERVED)["id"]
    new = add("five", *OBSERVED, action=("supersede", old[:4]))["id"]
    assert states() == {"five": "current"}
    assert states(history=True) == {"five": "current", "four": "superseded"}
    assert f"{new} has already superseded" in cli("facts", "supersede", old, "six", *OBSERVED)[1]


@pytest.mark.parametrize("pinned", [True, False])
def test_facts_about_another_hash_are_stale_until_rechecked(cli, add, install, pinned, tmp_path):
    add("kept", "--bytes", "0x0:0x2")
    add("changed", "--bytes", "0x2:0x4")
    add("seen", *OBSERVED)
    install(pinned, host=CODE.replace(b"\x72\x02", b"\x72\x03"))
    assert set(states().values()) == set(states("host").values()) == {"stale"}
    status, data = cli("facts", "recheck", "--json")
    assert status == 1
    assert [line["outcome"] for line in data["result"]["rechecks"]] == ["carried_over", "differs"]
    assert states() == {"kept": "current", "changed": "stale", "seen": "stale"}
    before = (tmp_path / "facts.jsonl").read_bytes()
    cli("facts", "recheck")
    assert (tmp_path / "facts.jsonl").read_bytes() == before


def test_a_fact_follows_its_rom_and_not_its_name(add, install):
    add("seen", *OBSERVED)
    install(host=CODE[::-1], renamed=CODE, donor=bytes(8))
    assert (states(), states("host")) == ({"seen": "current"}, {"seen": "stale"})
    assert (states("renamed"), states("donor")) == ({"seen": "current"}, {})


def test_a_pin_is_not_taken_on_trust(cli, add, tmp_path):
    add("kept", "--bytes", "0x0:0x2")
    (tmp_path / "host.bin").write_bytes(CODE[::-1])
    assert states() == {"kept": "unchecked"}
    for words in (("facts",), ("facts", "recheck")):
        assert cli(*words, "--json")[1]["status"] == "not_checked"


def test_a_measurement_that_changes_on_the_same_rom_is_contradicted(cli, add, tmp_path):
    assert add("three instructions", *INSTRUCTIONS)["probe"].endswith("= 3")
    assert cli("facts", "recheck")[0] == 0
    workspace = (tmp_path / "port.toml").read_text()
    (tmp_path / "port.toml").write_text(workspace.replace("[0]", "[0]\nhints.data = ['0x2:0x6']"))
    assert states() == {"three instructions": "unchecked"}
    assert cli("facts", "recheck")[0] == 1
    assert states() == {"three instructions": "contradicted"}
    assert "fact_contradicted" in cli("facts")[1]
    (tmp_path / "port.toml").write_text(workspace)
    assert cli("facts", "recheck")[0] == 0
    assert states() == {"three instructions": "current"}


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (("x",), "needs its evidence"),
        (("x", "--tier", "measured", "--source", "me"), "invalid choice"),
        ((" ", *OBSERVED), "needs a statement"),
        (("x" * 1001, *OBSERVED), "the limit is 1,000"),
        (("\udcff", *OBSERVED), "not valid Unicode"),
        (("x", "--bytes", "0x0:0x1000"), "not all in the program"),
        (("x", "--bytes", "0x2:0x2"), "empty"),
        (("x", "--measure", "identify"), "go together"),
        (("x", "--measure", "'", "--field", "/status"), "cannot be read"),
        (("x", "--measure", "dump --out a", "--field", "/status"), "no measurement"),
        (("x", "--measure", "rebase --range 0x0:0x2 --to 0x8 --out a", "--field", "/a"), "--out"),
        (("x", "--measure", "identify", "--field", "/nothing"), "Its keys are: status"),
    ],
)
def test_bad_input_adds_nothing(cli, tmp_path, words, said):
    status, text = cli("facts", "add", "host", *words)
    assert status == 2
    assert said in text
    assert not (tmp_path / "facts.jsonl").exists()


def test_a_lost_correction_does_not_bring_the_old_fact_back(cli, add, tmp_path):
    old = add("four", *OBSERVED)["id"]
    add("five", *OBSERVED, action=("supersede", old))
    add("other", *OBSERVED)
    assert "says that already" in cli("facts", "add", "host", "other", *OBSERVED)[1]
    first, second, third = (tmp_path / "facts.jsonl").read_text().splitlines(True)
    for middle in ("", second.replace("observed", "measured")):
        (tmp_path / "facts.jsonl").write_text(first + middle + third)
        assert states() == {"four": "unchecked", "other": "unchecked"}
        assert "registry_damaged" in cli("facts")[1]
        assert "Nothing was added" in cli("facts", "add", "host", "more", *OBSERVED)[1]


def test_two_branches_merge_and_their_disagreement_shows(cli, add, tmp_path):
    path, old = tmp_path / "facts.jsonl", add("four", *OBSERVED)["id"]
    base, branches, ids = path.read_text(), "", []
    for statement in ("five", "six"):
        path.write_text(base)
        ids.append(add(statement, *OBSERVED, action=("supersede", old))["id"])
        branches += path.read_text()
    path.write_text(branches.rstrip())
    assert [f["code"] for f in cli("facts", "--json")[1]["findings"]] == ["facts_diverge"]
    add("seven", *OBSERVED, action=("supersede", ",".join(ids)))
    assert (cli("facts")[0], states()) == (0, {"seven": "current"})
    assert {json.loads(line)["format"] for line in path.read_text().splitlines()} == {1}


def test_a_long_reading_is_stored_as_a_hash(cli, add):
    fact = add("code", "--measure", "read --at 0x0 --type bytes", "--field", "/result/items")
    assert re.fullmatch("sha256:[0-9a-f]{64}", fact["probe"].split(" = ")[1])
    assert cli("facts", "recheck")[0] == 0


def test_an_observed_fact_is_stale_once_the_graphics_change(add, tmp_path):
    files = dict(samples.files(samples.HOST))
    (tmp_path / "set").mkdir()
    for name, data in files.items():
        (tmp_path / "set" / name).write_bytes(data)
    (tmp_path / "port.toml").write_text('format = 1\n[sets.host]\npath = "set"\n')
    add("The logo is red", *OBSERVED)
    assert states() == {"The logo is red": "current"}
    (tmp_path / "set/mvc.13m").write_bytes(b"\x5a" + files["mvc.13m"][1:])
    assert states() == {"The logo is red": "stale"}
