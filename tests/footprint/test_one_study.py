"""`measure`, `rebase`, `check` and `build` give one port the same bytes and the same blockers."""

import functools
import zipfile
from types import SimpleNamespace

import attrs
import pytest

import port
from port.cli.demo_files import write_demo
from port.cli.main import main
from port.plan.load import load_inputs
from port.plan.run import make_plan
from port_controls.samples import DONOR, truth
from port_controls.second_engine.generator.recipe import FEATURES, Recipe
from port_controls.second_engine.pair import pair_of
from port_controls.second_engine.porter.port_files import PortFiles

# `measure` also tells of the host as it stands. A build does this work, or asks under another code.
WORK_OF_A_BUILD = ("row_", "id_")
# The two ROMs settle all that these name, so only the host's tables stop them.
SETTLED = ("fighters.vesper", "fighters.basalt")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    write_demo(root := tmp_path_factory.mktemp("demo"))
    opened = port.open_workspace(root)
    return attrs.evolve(opened, loader=functools.cache(opened.rom))


def asked(workspace, donor, host, fighter, id):
    """Each command's answer for a config that settles nothing."""
    name = fighter.lower()
    text = f'format = 1\nhost = "{host}"\nledger = "bare"\n[fighters.{name}]\n'
    text += f'donor = "{donor}"\nfighter = "{fighter}"\nid = {id}\n'
    (workspace.root / "builds/bare.toml").write_text(text)
    games = {"donor": workspace.rom(donor), "host": workspace.rom(host)}
    return SimpleNamespace(
        key=f"fighters.{name}",
        measure=port.measure_port(**games, fighter=fighter, host_id=id),
        rebase=port.rebase(games["donor"], host=games["host"], fighter=fighter),
        check=port.check(workspace, "bare"),
        build=port.build_set(workspace, "bare"),
        edits=make_plan(load_inputs(workspace, "bare")).result.edits,
    )


@pytest.fixture(
    scope="module",
    params=["Vesper", "Basalt", pytest.param("second engine", marks=pytest.mark.toolchain)],
)
def answers(request, tmp_path_factory):
    if request.param != "second engine":
        return asked(request.getfixturevalue("demo"), "donor", "host", request.param, 8)
    pair = pair_of(Recipe(1, frozenset(FEATURES)))
    workspace = PortFiles(pair, tmp_path_factory.mktemp("second")).save()
    sets = (game.side.set_name for game in (pair.donor, pair.host))
    return asked(workspace, *sets, pair.fighter, pair.host_id)


def stops(answer, key):
    found = (f for f in answer.findings if f.severity in ("blocker", "review"))
    return {(f.code, f.severity, f.place.removeprefix(f"{key}, "), f.message) for f in found}


def test_the_same_findings_stop_each(answers):
    check, build, measure, rebase = (
        stops(getattr(answers, name), answers.key)
        for name in ("check", "build", "measure", "rebase")
    )
    assert check == build and not answers.build.result.written
    assert rebase < check <= measure
    assert rebase or answers.key in SETTLED
    assert {stop for stop in check if stop[0].startswith(("twin_", "field_"))} <= rebase
    assert all(stop[0].startswith(WORK_OF_A_BUILD) for stop in measure - check)


def test_each_moves_the_same_bytes_to_the_same_places(answers):
    fit, plan = answers.measure.result, answers.rebase.result
    blocks = (f"{answers.key}.code@", f"{answers.key}.data@")
    claimed = [c for c in answers.check.result.claims if c.purpose.startswith(blocks)]
    needed = sum(claim.end - claim.start for claim in claimed)
    assert fit.program.needed == fit.code_bytes + fit.data_bytes == needed
    assert [(p.name, p.start) for p in fit.placements] == [(str(m.range), m.to) for m in plan.moves]
    assert list(fit.sites) == list(plan.sites)

    own = [edit for edit in answers.edits if edit.purpose.startswith(blocks)]
    written = {e.address + n: byte for e in own for n, byte in enumerate(e.data)}
    rewrites = [site for site in plan.sites if site.action == "rewrite"]
    assert len(rewrites) > 100
    for site in rewrites:
        [at] = (site.address + m.shift for m in plan.moves if site.address in m.range)
        assert bytes(written[at + n] for n in range(len(site.new))) == site.new, site


def test_the_built_set_holds_what_was_measured_and_the_linker_agrees(demo):
    donor, host, known = demo.rom("donor"), demo.rom("host"), truth(DONOR)
    maps = list(load_inputs(demo, "vesper").config.fighters["vesper"].map.items())
    plan = port.rebase(donor, host=host, fighter="Vesper", maps=maps).result
    built = port.load(demo.root / port.build_set(demo, "vesper").result.out).program
    inside = [site for site in plan.sites if site.inside]
    for site in inside:
        [at] = (site.address + m.shift for m in plan.moves if site.address in m.range)
        assert built.read(at, len(site.old), site.view) == site.new, site
    longs = (one.address for one in known.relocations if one.size == 4 and not one.relative)
    moved = {at for at in longs if any(at in move.range for move in plan.moves)}
    assert moved and moved <= {site.address for site in inside}


def test_a_donor_without_its_graphics_is_still_measured(demo, tmp_path):
    whole = demo.rom("donor")
    graphics = {part.name for part in whole.image.layout.parts("graphics")}
    source = demo.root / "roms/donor/xmvsf.zip"
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(tmp_path / source.name, "w") as new:
        for name in set(old.namelist()) - graphics:
            new.writestr(name, old.read(name))
    answers = [
        port.measure_port(donor=donor, host=demo.rom("host"), fighter="Vesper", host_id=8)
        for donor in (whole, port.load(tmp_path / source.name))
    ]
    assert answers[0].result.program == answers[1].result.program
    assert [any(f.place == "a build" for f in a.findings) for a in answers] == [False, True]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "nothing is to move"),
        ("--fighter Vesper", "moves to a host"),
        ("--fighter Vesper --host host --to 0x1000", "moves to a host"),
        ("--fighter Vesper --host host --out moved.bin", "not whole"),
    ],
)
def test_rebase_refuses_what_describes_no_move(demo, capsys, words, cause):
    assert main(["rebase", "donor", "--root", str(demo.root), *words.split()]) == 2
    assert cause in capsys.readouterr().err
