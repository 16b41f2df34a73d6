"""`init --host`. The files and shapes are those of each host's own manual."""

import json
import shlex
import tomllib
from pathlib import Path

import pytest

from port.cli.main import build_parser

FILES = {
    "claude-code": (".mcp.json", "mcpServers"),
    "codex": (".codex/config.toml", "mcp_servers"),
    "qwen-code": (".qwen/settings.json", "mcpServers"),
    "opencode": ("opencode.json", "mcp"),
    "cursor": (".cursor/mcp.json", "mcpServers"),
}


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    (tmp_path / "port.toml").write_text("format = 1\n")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return tmp_path.resolve()


def put(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text.encode())
    return Path(name)


def served(entry):
    """The entry's command line, as portkernel's own parser takes it."""
    words = entry["command"] if entry.get("type") == "local" else [entry["command"], *entry["args"]]
    assert Path(words[0]).is_absolute()
    assert Path(words[0]).exists()
    return build_parser().parse_args(words[words.index("serve") :])


@pytest.mark.parametrize("host", FILES)
def test_each_host_gets_its_project_file_once(cli, root, host):
    name, table = FILES[host]
    printed = cli("init", "--host", host, "--print").out
    assert [path.name for path in root.iterdir()] == ["port.toml"]
    assert cli("init", "--host", host).status == 0
    assert Path(name).read_text() == printed
    config = (tomllib if host == "codex" else json).loads(printed)
    assert served(config[table]["portkernel"]).root == root
    assert cli("init", "--host", host, "--json").json["result"]["action"] == "unchanged"


def test_openclaw_has_no_project_file_so_it_is_only_printed(cli, root):
    ran = cli("init", "--host", "openclaw")
    entry = ran.json["mcp"]["servers"]["portkernel"]
    assert served(entry).root == root
    *command, argument = shlex.split(ran.err.removeprefix("Run: "))
    assert (command, json.loads(argument)) == (["openclaw", "mcp", "set", "portkernel"], entry)
    assert [path.name for path in root.iterdir()] == ["port.toml"]


def test_a_new_workspace_may_read_the_folders_of_its_sets(cli, root, cartridge):
    put("roms/a.md", "").write_bytes(cartridge())
    made = cli("init", "roms", "--root", "new", "--host", "cursor", "--json").json["result"]
    assert (len(made["added"]), made["host"]["action"]) == (1, "created")
    config = json.loads(Path("new/.cursor/mcp.json").read_text())
    assert served(config["mcpServers"]["portkernel"]).roms == [root / "roms"]


@pytest.mark.parametrize(
    ("host", "name", "before", "after"),
    [
        ("claude-code", ".mcp.json", '{"mcpServers": {', '"other": {"command": "x"}}}'),
        ("cursor", ".cursor/mcp.json", '\ufeff{\r\n\t"mcpServers": {', "}\r\n}\r\n"),
        ("qwen-code", ".qwen/settings.json", "{ // mine", '\n"ui": {"mcpServers": {}}\n}'),
        (
            "opencode",
            "opencode.jsonc",
            '/* "mcp": { */ {\n  "$schema": "https://x/{",\n  "mcp": /* { */ {',
            '\n    // kept\n    "other": {"command": ["a,]", "\\"//"],},\n  },\n}\n',
        ),
        ("opencode", "opencode.json", '{"mcp": {', '"servers": {"other": {"command": ["x"]}}}}'),
        ("codex", ".codex/config.toml", "# mine\n[mcp_servers.other]\ncommand = 'x' # kept", ""),
    ],
)
def test_merging_only_inserts(cli, host, name, before, after):
    file = put(name, before + after)
    file.chmod(0o600)
    assert cli("init", "--host", host, "--json").json["result"]["action"] == "updated"
    text = file.read_bytes().decode()
    assert text.startswith(before)
    assert text.endswith(after)
    assert text.count("\r\n") in (0, text.count("\n"))
    assert file.stat().st_mode & 0o777 == 0o600
    assert cli("init", "--host", host, "--json").json["result"]["action"] == "unchanged"
    if host == "claude-code":
        assert list(json.loads(text)["mcpServers"]) == ["portkernel", "other"]


@pytest.mark.parametrize(
    ("host", "text", "why"),
    [
        ("claude-code", '{"mcpServers": ', "cannot be read"),
        ("claude-code", '{"a": 1, "a": 2}', "duplicate key"),
        ("claude-code", "[]", "not a table"),
        ("claude-code", '{"mcpServers": null}', "not a table"),
        ("claude-code", '{"mcpServers": {"portkernel": {"command": "mine"}}}', "another way"),
        ("claude-code", '{"mcpServers": {"portkernel": null}}', "without rewriting"),
        ("opencode", '{"mcp": {"servers": {"portkernel": {"command": ["mine"]}}}}', "another way"),
        ("codex", "mcp_servers = { other = { command = 'x' } }", "without rewriting"),
    ],
)
def test_what_cannot_be_merged_is_left_alone_and_printed(cli, host, text, why):
    file = put(FILES[host][0], text)
    ran = cli("init", "--host", host)
    assert (ran.status, file.read_text()) == (1, text)
    assert why in ran.err
    assert ran.out == cli("init", "--host", host, "--print").out


def test_a_profile_is_never_touched(cli, root, monkeypatch):
    profile = put("home/.codex/config.toml", "")
    Path(".codex").symlink_to(profile.parent)
    assert "symbolic link" in cli("init", "--host", "codex").err
    put("home/port.toml", "format = 1\n")
    assert "your own profile" in cli("init", "--host", "codex", "--root", "home").err
    assert profile.read_text() == ""
    put("other/port.toml", "format = 1\n")
    monkeypatch.setenv("CODEX_HOME", str(root / "other/.codex"))
    assert "your own profile" in cli("init", "--host", "codex", "--root", "other").err
    assert not Path("other/.codex").exists()


@pytest.mark.parametrize(
    "words", [(), (".", "--print"), ("--host", "vim"), ("--host", "codex", "--roms", "nowhere")]
)
def test_bad_usage(cli, words):
    assert cli("init", *words).status == 2


def test_a_path_that_a_host_would_expand_is_not_written(cli, root):
    (root.parent / "${HOME}").mkdir(exist_ok=True)
    ran = cli("init", "--host", "cursor", "--roms", root.parent / "${HOME}")
    assert (ran.status, "variable" in ran.err, Path(".cursor").exists()) == (1, True, False)
