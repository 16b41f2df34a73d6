import json
import subprocess
import sys
import tomllib

import pytest

import port
from port.cli.main import main
from port.core.errors import ArgumentError
from port.ops.registry import OPERATIONS
from port.server.tools import by_name
from port_controls.samples import HOST, truth


@pytest.mark.toolchain
def test_rows_marks_the_tables_that_it_discovered(sample_zip):
    rom = port.load(sample_zip(HOST))
    rows = port.rows(rom, fighter=8).result.rows
    assert [row.table for row in rows if row.source == "declared"] == [
        t.name for t in rom.game.tables
    ]
    expected = {table.address + 4 * table.stride for table in truth(HOST).id_tables.values()}
    assert {row.address for row in rows} == expected
    assert [row.whose for row in rows if row.verdict == "folded"] == [(0,)]


def test_one_tool_answers_three_questions():
    tool = by_name(OPERATIONS)["port_idtables"]
    asked = ({"old": "a", "new": "b"}, {"rom": "a", "donor": "b"}, {"rom": "a", "id": 8})
    chosen = [tool.choose(arguments).operation.declared.command for arguments in asked]
    assert chosen == ["idtables", "discover", "idsafety"]
    with pytest.raises(ArgumentError, match="old and new; or rom; or rom and id"):
        tool.choose({"old": "a"})
    with pytest.raises(ArgumentError, match="'fighter' was unexpected"):
        tool.choose(mixed := {"rom": "a", "fighter": 2}).read(mixed)


def test_a_draft_is_refused_a_name_that_is_taken(tmp_path, capsys):
    assert main(["plugin", "new", "a.zip", "--name", "mvsc", "--out", str(tmp_path / "a")]) == 2
    assert "--name mvsc_mine" in capsys.readouterr().err
    assert not (tmp_path / "a").exists()


@pytest.mark.toolchain
def test_a_drafted_plugin_is_chosen_for_its_program(program, tmp_path, capsys):
    built = program(
        """
        r_a: move.w 0x52(a6),d0; add.w d0,d0; movea.l code(pc,d0.w),a0; jmp (a0)
        code: .long r_a, r_b, r_b, r_b
        r_b: rts
        """
    )
    (image := tmp_path / "game.bin").write_bytes(built.data)
    raw = [str(image), "--board", "raw", "--base", "0x21000", "--entry", "0x21000"]
    out = tmp_path / "draft"
    words = ["plugin", "new", *raw, "--name", "my_game", "--id-offset", "0x52", "--out", str(out)]
    assert main(words) == 0
    assert main(words) == 2  # nothing is replaced
    assert "not an empty folder" in capsys.readouterr().err

    # As an editable install leaves it, without needing a build backend.
    project = tomllib.loads((out / "pyproject.toml").read_text())["project"]
    [(name, module)] = project["entry-points"]["portkernel"].items()
    (info := out / "portkernel_my_game-0.1.0.dist-info").mkdir()
    (info / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    (info / "entry_points.txt").write_text(f"[portkernel]\n{name} = {module}\n")
    command = [sys.executable, "-m", "port", "rows", *raw, "--fighter", "2", "--json"]
    ran = subprocess.run(command, cwd=out, capture_output=True, check=False)
    [row] = json.loads(ran.stdout)["result"]["rows"]
    assert (row["source"], int(row["target"], 16)) == ("declared", built.at["r_b"])
