import importlib
from pathlib import Path

import attrs
import pytest

from port.core.errors import ArgumentError
from port.ops.registry import OPERATIONS
from port.workspace.receipts import ControlOutcome, Figure, NegativeTwin, read_receipt
from port.workspace.source_files import sources_of
from port_controls import checks
from port_controls.figures import describe, with_figures
from port_controls.runner import make_receipt, run_controls, settle, write_receipt
from port_controls.worker import WorkerDied, outcomes_of


def outcome(verdict="pass", name="recall", tier="sample", count=99, floor=0.9):
    figures = (Figure("found", count, 100, floor),)
    return ControlOutcome(
        name, tier, "the linker", verdict, "", (), figures, NegativeTwin("damage", None)
    )


def receipt(*outcomes, source="1"):
    return make_receipt("survey", outcomes, {"survey.py": source})


@pytest.fixture
def path(tmp_path):
    write_receipt(tmp_path / "survey.json", receipt(outcome()))
    return tmp_path / "survey.json"


@pytest.mark.parametrize(
    ("fresh", "strict", "blockers"),
    [
        (receipt(outcome()), True, []),
        (receipt(outcome(count=98)), True, []),
        (receipt(outcome(), source="2"), False, ["receipt_stale"]),
        (receipt(outcome("fail")), False, ["control_failed", "receipt_stale"]),
        (receipt(outcome(), outcome(name="new")), False, ["receipt_stale"]),
        (receipt(outcome(tier="synthetic")), False, ["receipt_stale"]),
        (receipt(), False, ["no_controls", "receipt_stale"]),
        (receipt(outcome("not_run")), False, []),
        (receipt(outcome("not_run"), source="2"), False, ["receipt_stale"]),
        (receipt(outcome("not_run")), True, ["control_not_run"]),
        (receipt(outcome(), outcome("not_run", "dumps", "retail")), True, []),
        (receipt(outcome(floor=0.8)), False, ["floor_lowered"]),
    ],
)
def test_a_plain_run_compares_and_never_writes(path, fresh, strict, blockers):
    before = path.read_bytes()
    _, findings = settle(fresh, path, update=False, strict=strict)
    assert [finding.code for finding in findings if finding.severity == "blocker"] == blockers
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("outcomes", "state"),
    [
        ([outcome()], "written"),
        ([outcome("fail")], "written"),
        ([outcome(), outcome("not_run", "other")], "stale"),
        ([outcome("fail"), outcome("not_run", "other")], "stale"),
        ([outcome(floor=0.8)], "stale"),
    ],
)
def test_update_writes_only_a_complete_run(path, outcomes, state):
    before = read_receipt(path)
    run, _ = settle(receipt(*outcomes, source="2"), path, update=True, strict=False)
    assert run.receipt == state
    assert (read_receipt(path) != before) == (state == "written")


def test_a_missing_receipt_blocks(tmp_path):
    run, [finding] = settle(receipt(outcome()), tmp_path / "none.json", update=False, strict=False)
    assert (run.receipt, finding.severity) == ("missing", "blocker")


def test_a_receipt_of_the_first_format_keeps_its_floors_and_can_be_renewed(tmp_path):
    path = tmp_path / "toy.json"
    path.write_bytes((Path(__file__).parents[1] / "formats/samples/control.json").read_bytes())
    for floor, state in ((0.97, "stale"), (0.98, "written")):
        kept = attrs.evolve(outcome(name="lengths"), figures=(Figure("lengths", 99, 100, floor),))
        fresh = make_receipt("toy", [kept], {"core/toy.py": "1"})
        assert settle(fresh, path, update=True, strict=True)[0].receipt == state
    assert read_receipt(path) == fresh


def test_a_dying_process_is_reported(tmp_path, monkeypatch):
    (tmp_path / "dying.py").write_text("import os\nos._exit(0)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(WorkerDied, match="dying ended"):
        outcomes_of("dying")


def test_a_hanging_process_is_ended_and_reported(tmp_path, monkeypatch):
    (tmp_path / "hanging.py").write_text("import threading\nthreading.Event().wait()")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr("port_controls.worker.PATIENCE", 0.5)
    with pytest.raises(WorkerDied, match="hanging did not end within"):
        outcomes_of("hanging")


def test_an_unknown_module_lists_the_known_ones():
    with pytest.raises(ArgumentError, match="survey"):
        run_controls(["surveys"])


def test_every_list_of_controls_is_registered():
    def controls(name):
        return getattr(importlib.import_module(f"{checks.__name__}.{name}"), "CONTROLS", ())

    every = {
        c for file in Path(checks.__file__).parent.glob("[!_]*.py") for c in controls(file.stem)
    }
    assert every == {control for module in checks.MODULES for control in controls(module)}


def test_a_receipt_covers_each_operation_that_relies_on_it():
    for operation in OPERATIONS:
        vouching = [checks.MODULES[module] for module in operation.declared.controls]
        assert any(operation.function.__module__ in roots for roots in vouching)


def test_editing_the_tile_checks_leaves_the_survey_validated():
    survey, tiles = (sources_of(checks.MODULES[name]) for name in ("survey", "tiles"))
    own = {name for name in tiles if name.startswith(("graphics", "ops/tiles"))}
    assert own
    assert not own & set(survey)
    assert {"boards/cps2/cipher.py", "boards/cps2/cipher_tables.json", "m68k/table.py"} < set(
        survey
    )


def test_a_share_is_never_rounded_up_to_perfection():
    nearly = ControlOutcome(
        "",
        "sample",
        "",
        "pass",
        "",
        (),
        (Figure("", 99_999, 100_000, 0.9),),
        NegativeTwin("", None),
    )
    assert "99,999 of 100,000 (99.99%)" in list(describe(nearly))[-1]


def test_the_page_shows_the_figures_of_the_receipts():
    page = (Path(__file__).parents[2] / "receipts/figures.md").read_text(encoding="utf-8")
    assert page == with_figures(page), "run `python -m port_controls.figures receipts/figures.md`"
