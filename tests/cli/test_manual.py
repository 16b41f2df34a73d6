"""The manual's examples run, and its tables of names are complete."""

import re
from pathlib import Path

import port
from port.ops.registry import OPERATIONS

DOCS = Path(__file__).parents[2] / "docs"


def example(page, language):
    return re.search(f"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)[1]


def test_the_python_example(demo, monkeypatch, capsys):
    monkeypatch.chdir(demo[0])
    exec(example("python.md", "python"), {})
    assert "['cps2-turbo', 'cps2-wide', 'cps2x']" in capsys.readouterr().out


def test_the_workspace_examples(tmp_path):
    (tmp_path / "port.toml").write_text(example("workspace.md", "toml"))
    assert port.open_workspace(tmp_path).ports["first"].map == {"0x001a40": 0x1B10}
    (tmp_path / "port.toml").write_text(example("rom-sets.md", "toml"))
    assert port.open_workspace(tmp_path).sets["big"].layout.board == "cps2-turbo"


def test_every_public_name_keyword_and_tool_is_documented():
    python, mcp = ((DOCS / page).read_text() for page in ("python.md", "mcp.md"))
    assert [name for name in port.__all__ if f"`{name}" not in python] == []
    for operation in OPERATIONS:
        line = re.search(rf"(?m)^\| `{operation.function.__name__}\(.*", python)[0]
        assert [p.name for p in operation.parameters if p.name not in line] == []
        assert f"`{operation.declared.tool}`" in mcp
