import json

import pytest

from port.workspace.gate import receipt_path, standing
from port.workspace.receipts import ControlOutcome, NegativeTwin
from port.workspace.source_files import sources_of
from port_controls.runner import make_receipt, write_receipt

TREE = {
    "__init__.py": "import port.tiles",
    "core/__init__.py": "import port.core.setup",
    "core/setup.py": "",
    "core/late.py": "def show():\n    import port.views.html\n",
    "core/table.json": "{\n}\n",
    "core/data/more.txt": "",
    "core/unused.py": "",
    "views/__init__.py": "",
    "views/html.py": "import port.tiles",
    "named.py": "",
    "tiles.py": "",
    "survey.py": """
if TYPE_CHECKING:
    from port.tiles import Tile
def survey():
    from port.core import late, Record
    importlib.import_module("port.named")
""",
}


def outcome(tier, verdict="pass"):
    return ControlOutcome(tier, tier, "truth", verdict, "", (), (), NegativeTwin("damage", None))


def issue(package, *outcomes):
    receipt = make_receipt("survey", outcomes, sources_of(["port.survey"], package))
    write_receipt(receipt_path("survey", package), receipt, package)


@pytest.fixture
def package(tmp_path):
    package = tmp_path / "lib/port"
    for name, text in TREE.items():
        (package / name).parent.mkdir(parents=True, exist_ok=True)
        (package / name).write_text(text)
    issue(package, outcome("sample"), outcome("third_party"), outcome("synthetic"))
    return package


def test_sources_are_what_a_module_runs_and_the_data_beside_it(package):
    assert list(sources_of(["port.survey"], package)) == [
        "core/__init__.py",
        "core/data/more.txt",
        "core/late.py",
        "core/setup.py",
        "core/table.json",
        "named.py",
        "survey.py",
    ]
    assert "core/unused.py" in sources_of(["port.core"], package)


def test_a_matching_receipt_gives_the_highest_tier(package):
    validation = standing("survey", package)
    assert (validation.validated, validation.tier) == (True, "third_party")


@pytest.mark.parametrize("name", ["survey.py", "core/late.py", "core/table.json"])
def test_an_edited_or_deleted_source_is_named(package, name):
    for change in (lambda path: path.write_text("x = 1"), lambda path: path.unlink()):
        change(package / name)
        validation = standing("survey", package)
        assert not validation.validated
        assert f"port/{name} changed" in validation.why_not


def test_other_modules_and_line_endings_do_not_matter(package):
    (package / "tiles.py").write_text("edited = True")
    for name in ("survey.py", "core/table.json"):
        (package / name).write_bytes(TREE[name].replace("\n", "\r\n").encode())
    assert standing("survey", package).validated


def test_one_failed_control_withholds_the_module(package):
    issue(package, outcome("third_party"), outcome("sample", "fail"))
    assert "controls failed" in standing("survey", package).why_not


def test_comments_and_formatting_change_neither_the_standing_nor_the_receipt(package):
    before = standing("survey", package), receipt_path("survey", package).read_bytes()
    (package / "core/table.json").write_text("{}")
    (package / "core/late.py").write_text(
        '"""Late."""\n\n\ndef show(\n):  # why\n\t"Show."\n\timport port.views.html'
    )
    assert standing("survey", package) == before[0]
    (package / "named.py").write_text("edited = True")
    issue(package, outcome("sample"), outcome("third_party"), outcome("synthetic"))
    assert receipt_path("survey", package).read_bytes() == before[1]
    assert standing("survey", package).digest not in (None, before[0].digest)


def test_unchanged_files_are_not_parsed(package, monkeypatch):
    monkeypatch.setattr("port.workspace.gate.code_hash", None)
    assert standing("survey", package).validated


def test_renewing_one_module_does_not_vouch_for_another_that_shares_a_file(package):
    (package / "core/late.py").write_text("edited = True")
    receipt = make_receipt("core", [outcome("sample")], sources_of(["port.core"], package))
    write_receipt(receipt_path("core", package), receipt, package)
    assert standing("core", package).validated
    assert "core/late.py changed" in standing("survey", package).why_not


def test_a_file_edited_while_the_controls_ran_is_not_vouched_for(package):
    receipt = make_receipt("survey", [outcome("sample")], sources_of(["port.survey"], package))
    (package / "named.py").write_text("edited = True")
    write_receipt(receipt_path("survey", package), receipt, package)
    assert "named.py changed" in standing("survey", package).why_not


@pytest.mark.parametrize(
    "edit",
    [
        lambda index: index["files"].pop(),
        lambda index: index["files"].clear(),
        lambda index: index["files"][0].pop(),
        lambda index: index["files"][0].__setitem__(1, "0"),
        lambda index: index["files"][0].__setitem__(3, []),
        lambda index: index["modules"].clear(),
        lambda index: index.pop("modules"),
        lambda index: index.update(format=2),
    ],
)
def test_an_altered_index_is_refused(package, edit):
    path = receipt_path("sources", package)
    edit(index := json.loads(path.read_text()))
    path.write_text(json.dumps(index))
    assert "sources.json" in standing("survey", package).why_not


@pytest.mark.parametrize("change", [{"tier": "retail"}, {"controls": []}, {"format": 1}])
def test_a_receipt_that_the_index_does_not_record_is_refused(package, change):
    path = receipt_path("survey", package)
    path.write_text(json.dumps(json.loads(path.read_text()) | change, indent=1) + "\n")
    assert "not the one that sources.json records" in standing("survey", package).why_not


@pytest.mark.parametrize("change", [{"format": 3}, {"module": "tiles"}, {"tier": 1}])
def test_an_altered_receipt_is_refused(package, change):
    path = receipt_path("survey", package)
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    assert "unreadable" in standing("survey", package).why_not


@pytest.mark.parametrize("content", [b"", b"[]", b"<<<<<<< HEAD", b"\xff"])
def test_a_broken_or_missing_receipt_is_refused(package, content):
    receipt_path("survey", package).write_bytes(content)
    assert "unreadable" in standing("survey", package).why_not
    assert "no receipt" in standing("tiles", package).why_not


def test_an_installed_package_reads_the_receipts_that_came_with_it(package):
    (package.parent / "port_receipts").mkdir()
    assert not standing("survey", package).validated
    for name in ("survey.json", "sources.json"):
        (package.parents[1] / "receipts" / name).rename(package.parent / "port_receipts" / name)
    assert standing("survey", package).validated
