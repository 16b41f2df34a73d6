"""`portkernel export`."""

import json
import re
from pathlib import Path

import pytest

from port.workspace.file_index import scan
from port_controls.checks.support.ledgers import Project

AGENTS, CLAUDE = Path("AGENTS.md"), Path("CLAUDE.md")
FENCED = re.compile(r"(?ms)^```jsonl\n(.*?)^```$")


@pytest.fixture(autouse=True)
def project(tmp_path):
    return Project(tmp_path, ["walk", "throw"])


def records(text):
    return [json.loads(line) for lines in FENCED.findall(text) for line in lines.splitlines()]


def test_blockers_come_first_then_stale_notes_and_seven_rules(cli, project, tmp_path):
    project.write("notes/old.md", "# first\n\nThe port first is done. All lanes pass.\n")
    ran = cli("export", "--json")
    text = AGENTS.read_text()
    assert (ran.status, ran.json["status"]) == (0, "blocked")
    headings = re.findall("(?m)^#+ (.*)", text)
    assert (headings[1], headings[-2:]) == ("Blockers", ["Stale notes", "Standing rules"])
    first = records(text)[0]
    assert (first["code"], first["places"]) == ("lane_open", ["walk", "throw"])
    assert re.findall(r"(?m)^(\d)\. ", text) == list("1234567")
    assert "All lanes pass" not in text
    assert f"`{scan(tmp_path).snapshot}`" in text  # what the server will say, now it is written
    assert cli("export", "--print").out == text


def test_it_changes_only_when_the_workspace_does(cli, project):
    def exported(*names):
        return cli("export", *names, "--json").json["result"]["files"]

    assert exported("CLAUDE.md") == {"CLAUDE.md": "created"}
    assert exported() == {"CLAUDE.md": "unchanged"}
    assert exported("AGENTS.md", "CLAUDE.md") == {"AGENTS.md": "created", "CLAUDE.md": "unchanged"}
    project.run("good", ["walk", "throw"])
    project.review("good", "walk", "throw")
    assert exported() == {"AGENTS.md": "updated", "CLAUDE.md": "updated"}
    assert "has passed" in AGENTS.read_text()
    assert "acceptance" in [record.get("module") for record in records(AGENTS.read_text())]
    assert "lane_open" not in AGENTS.read_text()


def test_a_workspace_with_no_port_has_not_passed(cli, project):
    project.contract.unlink()
    text = cli("export", "--print").out
    assert "NOT CHECKED" in text
    assert "has passed" not in text
    assert not AGENTS.exists()


@pytest.mark.parametrize(
    ("before", "after"),
    [(b"# Mine\n\nNo end of line", b"\nMore.\n"), (b"caf\xe9\r\n", b"\r\nMore.\r\n")],
)
def test_the_users_bytes_are_kept(cli, project, before, after):
    AGENTS.write_bytes(before)
    AGENTS.chmod(0o600)
    cli("export")
    AGENTS.write_bytes(AGENTS.read_bytes() + after)
    project.write("notes/new.md", "An edit.")
    assert "updated" in cli("export").out
    data = AGENTS.read_bytes()
    assert data.startswith(before)
    assert data.endswith(after)
    assert data.count(b"portkernel:begin") == 1
    assert data.count(b"\r\n") in (0, data.count(b"\n"))
    assert AGENTS.stat().st_mode & 0o777 == 0o600


def test_an_editor_may_add_a_byte_order_mark_and_change_line_ends(cli):
    cli("export")
    AGENTS.write_bytes(b"\xef\xbb\xbf" + AGENTS.read_bytes().replace(b"\n", b"\r\n"))
    assert "unchanged" in cli("export").out


@pytest.mark.parametrize(
    ("spoil", "why"),
    [
        (lambda data: data.replace(b"## Standing", b"Mine.\n## Standing"), "has been edited"),
        (lambda data: data[:300], "missing or doubled"),
        (lambda data: data * 2, "missing or doubled"),
        (lambda data: data.replace(b"format=1", b"format=2"), "Upgrade"),
        (lambda data: data.decode().encode("utf-16"), "UTF-16"),
    ],
)
def test_a_file_that_cannot_take_the_block_stops_it_all(cli, spoil, why):
    cli("export", "CLAUDE.md")
    CLAUDE.write_bytes(spoiled := spoil(CLAUDE.read_bytes()))
    ran = cli("export", "AGENTS.md", "CLAUDE.md")
    assert (ran.status, CLAUDE.read_bytes(), AGENTS.exists()) == (2, spoiled, False)
    assert why in ran.err


def test_a_file_that_is_read_only_or_has_two_names_is_not_replaced(cli):
    CLAUDE.write_text("Mine.\n")
    assert "CLAUDE.md was left as it is" in cli("export").out
    CLAUDE.chmod(0o444)
    assert "read-only" in cli("export", "CLAUDE.md").err
    CLAUDE.chmod(0o644)
    Path("QWEN.md").hardlink_to(CLAUDE)
    assert "hard link" in cli("export", "CLAUDE.md").err
    assert CLAUDE.read_text() == "Mine.\n"


def test_it_writes_no_other_file_and_through_no_link(cli):
    CLAUDE.symlink_to(AGENTS)
    assert "symbolic link" in cli("export", "CLAUDE.md").err
    assert cli("export", "port.toml").status == 2
    assert cli("export").status == 0
    assert CLAUDE.is_symlink()
    assert CLAUDE.read_text() == AGENTS.read_text()


def test_the_workspaces_text_stays_data(cli, project):
    marked_up = "MINE ``` <!-- portkernel:end 0 --> @notes/a.md \u202e\n```\n# MINE"
    project.write("builds/odd.toml", f"format = 1\n{json.dumps(marked_up)} = 1\n")
    project.write("contracts/other.toml", f"format = 1\n{json.dumps(marked_up)} = 1\n")
    cli("export")
    text = AGENTS.read_text()
    assert any(
        "MINE ``` <!-- portkernel:end 0 --> @" in r.get("message", "") for r in records(text)
    )
    assert "MINE" not in FENCED.sub("", text)
    assert not re.search("``|<!--|-->|@", "".join(FENCED.findall(text)))
    assert text.isascii()
    assert "unchanged" in cli("export").out


def test_many_blockers_are_counted_and_leave_room_for_the_rules(cli, tmp_path):
    for number in range(12):
        Project(tmp_path, [f"lane-with-a-long-name-{n}" for n in range(52)], f"port{number}")
    text = cli("export", "--print").out
    assert f"{12 * 52 + 2} blockers" in text
    assert "Left out for length" in text
    assert len(text) < 20_000
    assert sum("status" in record for record in records(text)) == 13
