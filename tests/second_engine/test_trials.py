import sys
import tomllib
from collections import Counter

import attrs
import pytest

import port
from port_controls.second_engine import report
from port_controls.second_engine.__main__ import main
from port_controls.second_engine.generator.cast import TICKS
from port_controls.second_engine.generator.recipe import EASY, FEATURES, USUAL, Recipe
from port_controls.second_engine.judge.audit import Audit
from port_controls.second_engine.judge.causes import causes
from port_controls.second_engine.judge.play import Comparison, Log, Round, Tick, compare
from port_controls.second_engine.pair import pair_of
from port_controls.second_engine.porter import moving
from port_controls.second_engine.porter.port_files import PortFiles
from port_controls.second_engine.porter.question import Question
from port_controls.second_engine.porter.run import answer
from port_controls.second_engine.trial import Judgement, Outcome

EVERYTHING = Recipe(1, frozenset(FEATURES))


def log(changes=None):
    ticks = {(0, tick): Tick(7 * (tick % 2), b"\1\2") for tick in range(1, TICKS)} | (changes or {})
    return Log([Round(0x11, 0, 2)], ["p1.x", "p1.hp"], {k: v for k, v in ticks.items() if v})


@pytest.mark.parametrize(
    ("tick", "fault"),
    [
        (None, "crashed or hung"),
        (Tick(7, b"\1\3"), "differs in p1.hp"),
        (Tick(8, b"\1\2"), "differs in the picture"),
    ],
)
def test_one_odd_tick_is_a_fault(tick, fault):
    assert not compare(log(), log()).faults
    assert compare(log(), log({(0, 9): tick})).faults == (f"0x11 against 0x00, tick 9: {fault}",)


def outcome(faults):
    """None for a refusal."""
    played = Comparison(1, 1, 1, 1, ())
    judgement = None if faults is None else Judgement(Audit(1, faults), {"cast": played})
    return Outcome(10, 0, Counter(), (), (), judgement)


def test_a_run_fails_on_a_wrong_build_or_too_few_easy_ones():
    right, refused, wrong = outcome(()), outcome(None), outcome(("left behind",))
    assert not report.failure([right] * 18 + [refused] * 2, EASY)
    assert report.failure([right] * 17 + [refused] * 3, EASY)
    assert not report.failure([refused] * 20, USUAL)
    assert report.failure([right] * 19 + [wrong], USUAL)
    assert report.total([right, refused, wrong]).startswith(
        "1 right, 1 refused (no true cause 1), 1 wrong; 30 config lines"
    )


def test_a_bare_run_fails_on_any_port_that_misses_a_target():
    def port_with(lines=25, real=11, false=4, faults=()):
        findings = Counter({("any", "real"): real, ("any", "false_alarm"): false})
        return attrs.evolve(outcome(faults), config_lines=lines, findings=findings)

    assert not report.missed_target([port_with(), port_with(real=0, false=0)])
    for worse in {"lines": 26}, {"real": 12}, {"real": 10, "false": 5}, {"faults": None}:
        assert report.missed_target([port_with(), port_with(**worse)])


def finding(code, address, message="", offer=""):
    return port.Finding(code, "blocker", f"fighters.newcomer, donor {address:#08x}", message, offer)


@pytest.mark.toolchain
@pytest.mark.parametrize(
    ("label", "named"),
    [
        ("Sable_anim_d", {"code_anim"}),
        ("fx_types", {"two_pools"}),
        ("Sable_throw", {"throw_lists"}),
        ("classes", {"data_class"}),
        ("physics", set()),
        ("Sable_anim_a", set()),
    ],
)
def test_a_refusal_names_the_feature_that_it_points_at(label, named):
    pair = pair_of(EVERYTHING, "Sable")
    assert causes(pair, finding("any", pair.donor.truth.labels[label])) == named


@pytest.mark.toolchain
def test_the_porter_follows_the_linker_and_not_the_guess(tmp_path):
    files = PortFiles(pair := pair_of(EVERYTHING), tmp_path)
    donor, host = pair.donor.truth.labels, pair.host.truth.labels
    at, own = donor["physics"], donor["newlib"]
    offer = f'add map."{at:#08x}" = "{host["face"]:#08x}"'
    assert moving.twin(Question(finding("twin_unsure", at, offer=offer), files)) == "misled"
    offer = f'add map."{own:#08x}" = "HOST_ADDRESS", or "{own:#08x}" to bring = [...]'
    assert moving.twin(Question(finding("twin_missing", own, offer=offer), files)) == "real"
    assert files.lines == {f'map."{at:#08x}"': f'"{host["physics"]:#08x}"'}
    assert files.lists == {"bring": [f"{own:#08x}"]}
    place, message = f"rows.table_{host['face']:06x}", f"The table at {host['face']:#08x}"
    assert (
        answer(Question(port.Finding("row_needed", "blocker", place, message, ""), files)) is None
    )


@pytest.mark.toolchain
def test_the_porter_writes_no_line_that_is_not_offered(tmp_path):
    files = PortFiles(pair := pair_of(EVERYTHING), tmp_path)
    own = pair.donor.truth.labels["newlib"]
    offer = f'add map."{own:#08x}" = "HOST_ADDRESS"'
    assert answer(Question(finding("twin_missing", own, offer=offer), files)) is None
    assert answer(Question(finding("donor_watchdog", own, offer="Use a hook."), files)) is None
    assert files.config == PortFiles(pair, tmp_path).config


@pytest.mark.toolchain
def test_a_pointer_that_the_message_leaves_out_keeps_a_finding_open(tmp_path):
    files = PortFiles(pair := pair_of(EVERYTHING), tmp_path)
    number, pointer = (pair.host.truth.labels[name] for name in ("t_walk", "t_init"))
    offer = 'at the top of the config, add "table_named_elsewhere@t#1" to accept = [...].'

    def answered(*sites):
        message = f"At {number:#08x} and 1 other."
        asked = port.Finding("table_named_elsewhere", "review", "t", message, offer, sites)
        return answer(Question(asked, files)), files.accepted

    assert answered(number, pointer) == (None, [])
    assert answered(number, number + 4) == ("false_alarm", ["table_named_elsewhere@t#1"])


@pytest.mark.toolchain
def test_a_bare_port_declares_four_things_and_counts_any_more(tmp_path):
    files = PortFiles(pair_of(EVERYTHING), tmp_path, "bare")
    files.save()
    for one in tomllib.loads((tmp_path / "port.toml").read_text())["sets"].values():
        assert one["game"].keys() == {"id_offset", "fighters", "labels"}
        assert one["game"]["labels"].keys() == {"roster"}
    assert (files.declared_lines, files.config_lines) == (0, 5)
    files.tables.append("t_walk")
    files.entries.append(0x400)
    assert [table.name for table in files.save().rom("vsavj").game.tables] == ["t_walk"]
    assert (files.declared_lines, files.config_lines) == (4, 9)


@pytest.mark.toolchain
@pytest.mark.parametrize("whole_table", [False, True])
def test_the_porter_sorts_a_group_of_doubts(tmp_path, whole_table):
    files = PortFiles(pair := pair_of(EVERYTHING), tmp_path)
    start = pair.donor.truth.labels["Sable_ptr_records1"]  # a pointer, then two numbers
    span = f"{start:#08x}:{start + 12:#08x}"
    message = f"It may be either, as may 2 other values, at {start + 4:#08x}, {start + 8:#08x}."
    offer = f'add "{start:#08x}" to pointers = [...], or to not_pointers = [...]'
    offer += f', or add "{span}" to not_pointers for all the rest' if whole_table else ""
    moving.pointer_or_number(Question(finding("pointer_or_number", start, message, offer), files))
    assert files.lists == {
        "pointers": [f"{start:#08x}", f"{start + 8:#08x}"],
        "not_pointers": [span if whole_table else f"{start + 4:#08x}"],
    }


@pytest.mark.toolchain
@pytest.mark.parametrize(("bank", "lines"), [(1, {"keep_sprites": '["face"]'}), (2, {})])
def test_the_porter_leaves_only_the_portraits_tiles_behind(tmp_path, bank, lines):
    files = PortFiles(pair_of(EVERYTHING), tmp_path)
    offer = 'Free some, or write keep_sprites = ["face"] under [fighters.newcomer].'
    answer(Question(finding("tiles_do_not_fit", 0, f"No room in bank {bank}.", offer), files))
    assert files.lines == lines


def run(monkeypatch, *words):
    monkeypatch.setattr(sys, "argv", ["second_engine", *map(str, words)])
    with pytest.raises(SystemExit) as ended:
        main()
    return ended.value.code


@pytest.mark.toolchain
def test_it_writes_a_workspace_and_never_replaces_one(monkeypatch, tmp_path, capsys):
    words = ("--first", 2, "--count", 1, "--without", "hard", "--write-only", "--out", tmp_path)
    assert not run(monkeypatch, *words)
    assert port.open_workspace(tmp_path / "2").rom("vsav2").game.fighters[0x11] == "Rook"
    config = tmp_path / "2/builds/newcomer.toml"
    config.write_text("my work")
    assert run(monkeypatch, *words) == 2
    assert "already exists" in capsys.readouterr().err
    assert config.read_text() == "my work"


@pytest.mark.parametrize(
    "words", [["--count", "0"], ["--host-id", "3"], ["--with", "luck"], ["--write-only"]]
)
def test_bad_options_are_named(monkeypatch, capsys, words):
    assert run(monkeypatch, *words) == 2
    assert words[-1] in capsys.readouterr().err.splitlines()[-1]
