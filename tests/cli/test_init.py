import hashlib
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

import port


@pytest.fixture
def roms(tmp_path, cartridge):
    folder = tmp_path / "my roms"
    folder.mkdir()
    (folder / "first.md").write_bytes(cartridge(1))
    (folder / "broken.zip").write_bytes(b"PK\x03\x04 and no more")
    return folder


def test_it_pins_what_loads_and_names_what_does_not(cli, roms, cartridge):
    ran = cli("init", roms)
    assert ran.status == 0
    assert "broken.zip" in ran.out
    assert tomllib.loads(Path("port.toml").read_text())["sets"] == {
        "first": {"path": "my roms/first.md", "sha256": hashlib.sha256(cartridge(1)).hexdigest()}
    }
    assert cli("identify", "first").status == 0


def test_the_commented_examples_work_once_uncommented(cli, roms):
    cli("init", roms)
    text = Path("port.toml").read_text()
    Path("port.toml").write_text(re.sub(r"(?m)^# (?=\[|\w+ = )", "", text))
    workspace = port.open_workspace()
    assert workspace.ports["first"].fighter == 2
    assert workspace.rom("first").labels == {"animations": 0x1000, "main_loop": 0x400}
    assert cli("rows", "first", "--fighter", "second", "--json").json["result"]["rows"]
    assert cli("measure", "first").status == 1


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_second_run_only_appends(cli, roms, cartridge, newline):
    cli("init", roms)
    file = Path("port.toml")
    edited = (file.read_text().replace("[sets.first]", "[sets.second]") + "# mine").encode()
    file.write_bytes(edited := edited.replace(b"\n", newline.encode()))
    assert cli("init", roms).status == 0
    assert file.read_bytes() == edited
    (roms / "second.md").write_bytes(cartridge(2))
    assert [one["id"] for one in cli("init", roms, "--json").json["result"]["added"]] == [
        "my-roms-second"
    ]
    assert file.read_bytes().startswith(edited)
    assert list(port.open_workspace().sets) == ["second", "my-roms-second"]


@pytest.mark.parametrize("text", ["format = ", "format = 1\nsets = {}\n"])
def test_a_file_that_it_cannot_add_to_is_left_alone(cli, roms, text):
    Path("port.toml").write_text(text)
    assert cli("init", roms).status == 2
    assert Path("port.toml").read_text() == text


def test_nothing_is_written_if_nothing_loads(cli, roms):
    (roms / "first.md").unlink()
    ran = cli("init", roms)
    assert (ran.status, Path("port.toml").exists()) == (2, False)
    assert "broken.zip" in ran.err


def test_of_a_whole_collection_only_cps2_names_are_opened(cli, roms, demo):
    for number in range(2000):
        (roms / f"game{number}.zip").touch()
    shutil.copy(demo[0] / "roms/host/mvsc.zip", roms)
    answer = cli("init", roms, "--root", "elsewhere", "--json").json
    assert [one["plugin"] for one in answer["result"]["added"]] == ["sample_host"]
    assert [finding["code"] for finding in answer["findings"]] == ["not_opened"]
    assert cli("identify", "mvsc", "--root", "elsewhere").status == 0


def test_a_failure_is_named_by_its_path(cli, roms):
    (found,) = cli("init", roms, "--json").json["findings"]
    assert found["place"] == str(roms / "broken.zip")


def test_the_example_port_is_the_manuals(cli, roms, cartridge):
    for serial, name in enumerate(("mvsc", "xmvsf"), 2):
        (roms / f"{name}.md").write_bytes(cartridge(serial))
    cli("init", roms)
    assert '# donor = "xmvsf"\n# host = "mvsc"' in Path("port.toml").read_text()


@pytest.mark.skipif(not shutil.which("git"), reason="git is the judge")
def test_git_ignores_the_sets_and_leaves_hashed_files_alone(cli, roms, cartridge):
    def git(*words):
        return subprocess.run(["git", *words], capture_output=True, text=True, check=True).stdout

    (roms / "second [!].md").write_bytes(cartridge(2))
    Path(".gitignore").write_bytes(b"*.zip\r\nmine")
    cli("init", roms)
    ignore = Path(".gitignore").read_bytes()
    assert ignore.startswith(b"*.zip\r\nmine\r\nout/\r\n")
    assert ignore.count(b"*.zip") == 1
    git("init")
    untracked = git("ls-files", "--others", "--exclude-per-directory=.gitignore").split()
    assert untracked == [".gitattributes", ".gitignore", "port.toml"]
    hashed = ("runs/a/report.json", "builds/a.toml", "code/a.s")
    assert git("check-attr", "text", *hashed).count("text: unset") == 3
    assert "merge: union" in git("check-attr", "merge", "acceptance/a.jsonl")


def test_a_git_file_in_utf16_is_left_alone_with_the_cause(cli, roms):
    Path(".gitignore").write_text("mine\n", "utf-16")
    ran = cli("init", roms)
    assert (ran.status, Path(".gitignore").read_text("utf-16")) == (1, "mine\n")
    assert "UTF-16" in ran.out
