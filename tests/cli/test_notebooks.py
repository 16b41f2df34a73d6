"""The notebooks run in a real kernel, and conclude what the sample games' linker knows."""

import json
import re
import shutil
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from port_controls.samples import DONOR, HOST, truth

FOLDER = Path(__file__).parents[2] / "notebooks"
FIT, SOMEONE_ELSE = "will-this-fighter-fit", "why-does-my-new-id-show-someone-else"


def read(name):
    return nbformat.read(FOLDER / f"{name}.ipynb", as_version=4)


def run(folder, asked):
    """For each notebook, the values of these expressions at its end, with tables as rows.

    The manual's example runs last.
    """
    book, ends = nbformat.v4.new_notebook(), []
    for name, expressions in asked.items():
        dump = f"json.dumps([{expressions}], default=lambda table: table.to_dict('records'))"
        ends.append(nbformat.v4.new_code_cell(f"import json\nprint({dump})\n%reset -f"))
        book.cells += [*read(name).cells, ends[-1]]
    manual = (FOLDER.parent / "docs/views.md").read_text()
    example = re.search("(?s)```python\n(.*?)```", manual)[1]
    book.cells.append(
        nbformat.v4.new_code_cell(f"__import__('os').chdir('portkernel-demo')\n{example}")
    )
    NotebookClient(book, timeout=300, resources={"metadata": {"path": str(folder)}}).execute()
    outputs = [output for cell in book.cells for output in cell.get("outputs", ())]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    assert sum("<img" in output.get("data", {}).get("text/html", "") for output in outputs) == 5
    return [json.loads(cell.outputs[0].text) for cell in ends]


def test_they_are_committed_without_outputs_and_use_the_public_api():
    assert {path.stem for path in FOLDER.glob("*.ipynb")} == {FIT, SOMEONE_ELSE}
    for cell in (*read(FIT).cells, *read(SOMEONE_ELSE).cells):
        assert not cell.get("outputs") and not cell.get("execution_count")
        if cell.cell_type == "code":
            assert not re.search(r"from port|import port\S|\._[a-z]", cell.source)


@pytest.mark.toolchain
def test_their_conclusions_are_true(demo, tmp_path, monkeypatch):
    """They share a kernel, which is slow to start, and find the demo already written."""
    shutil.copytree(demo[0], tmp_path / "portkernel-demo")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path / "jupyter"))  # no kernel of the user's
    asked = {
        FIT: "answer, seats, compared.result.stock_differs",
        SOMEONE_ELSE: "lookalikes, aliases, masks, is_vesper, after",
    }
    fit, someone_else = run(tmp_path, asked)
    check_fit(*fit)
    check_id(*someone_else)


def check_fit(answer, seats, misdrawn):
    donor, free_tiles = truth(DONOR), sum(span.size for span in HOST.free_tiles)
    for row, id, fits in zip(answer, (DONOR.ordinary, DONOR.giant), ("yes", "no"), strict=True):
        assert row["program.needed"] == sum(span.size for span in donor.footprint(id))
        assert row["tiles.needed"] == len(donor.tiles[id])
        assert (len(donor.tiles[id]) <= free_tiles) == (fits == "yes")
        assert (row["program.fits"], row["tiles.fits"]) == ("yes", fits)
    padding = truth(HOST).padding
    assert seats and misdrawn
    assert all(any(p.start <= s["start"] and s["end"] <= p.end for p in padding) for s in seats)


def check_id(lookalikes, aliases, masks, is_vesper, after):
    host = truth(HOST)
    assert lookalikes == [HOST.fighter(HOST.spare_aliases).name.title()]
    spare = [row for table in host.id_tables.values() for row in table.rows if row.id == HOST.spare]
    pointing = {row.address for row in spare if row.target and row.aliases == HOST.spare_aliases}
    assert {int(row["address"], 16) for row in aliases} == pointing
    planted = sorted((t.address, "overruns" in t.detail) for t in host.traps if t.kind == "id_mask")
    assert [(int(m["address"], 16), m["severity"] != "blocker") for m in masks] == planted
    assert is_vesper and after and "alias" not in {row["verdict"] for row in after}
