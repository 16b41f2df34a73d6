"""`controls --roms`, on the sample host under a stand-in catalogue entry."""

import json
import os

import attrs
import pytest

import port
from port.boards.cps2.key import encode_key
from port.build.sets import write_folder
from port.cli.main import main
from port.core.errors import FileError, RomError
from port.games.records import PublishedTable
from port.server.rom_cache import RomCache
from port.store.atomic import writing
from port.workspace.recipe import Recipe, load_rom
from port_controls import samples, standin
from port_controls.dumps import run_dumps
from port_plugins import sample_host

FILES = standin.files()
DECLARED = {table.name: table for table in sample_host.games()[0].tables}


def published(like, **changes):
    t = DECLARED[like]
    table = PublishedTable(t.name, "standin", t.address, ("linker",), t.stride, t.kind, t.view)
    return attrs.evolve(table, **{"reader": t.reader} | changes)


PLUGINS = standin.plugins(
    [
        published("tile_banks", stride=None, view=None),
        published("init_code", address=0x3F0000),
        published("vitality", stride=4),
        published("palettes", reader=0x000400),
    ]
)


@pytest.fixture(autouse=True)
def listed():
    with standin.catalogued("standin", FILES):
        yield


def dump(root, name="standin", **changed):
    files = FILES | {f"standin.{ending}": data for ending, data in changed.items()}
    write_folder(root / "roms" / name, {k: v for k, v in files.items() if v is not None})
    return root / "roms" / name


def check(root, plugins=PLUGINS):
    return run_dumps([root / "roms"], root, plugins=plugins)


def load(root, name="standin", **options):
    return load_rom(Recipe(root / "roms" / name, root=root, **options), PLUGINS)


def failed(result):
    return [c.name for run in result.result.dumps for c in run.report.checks if c.verdict == "fail"]


def test_wrong_facts_are_marked_one_by_one_and_refuse_nothing(tmp_path):
    dump(tmp_path)
    assert "tile_banks" not in load(tmp_path).labels
    result = check(tmp_path)
    (run,) = result.result.dumps
    assert (result.status, run.verdict) == ("not_checked", "pass")
    verdicts = [table.verdict for table in run.report.tables]
    assert verdicts == ["confirmed", "contradicted", "contradicted", "unconfirmed"]

    rom = RomCache(tmp_path, [], PLUGINS).rom("standin")
    assert rom.game.tables[0] == attrs.evolve(DECLARED["tile_banks"], count=None)
    assert [table.name for table in rom.game.tables] == ["tile_banks", "palettes"]
    answer = port.identify(rom)
    said = {finding.code: finding.message for finding in answer.findings}
    assert "tile_banks" in said["facts_verified"]
    assert "tile_banks" not in said["facts_unverified"]
    assert "init_code, vitality" in said["fact_contradicted"]
    assert answer.meta.controls[-1] == port.Validation("retail:standin", True, "retail")

    dump(tmp_path, "hack", **{"10": bytes(0x80000)})
    hack = load(tmp_path, "hack", hack_of=rom)
    assert "tile_banks" in hack.labels
    assert "facts_verified" not in {finding.code for finding in hack.findings}


def test_a_wrong_key_is_refused_until_it_is_replaced(tmp_path):
    folder = dump(tmp_path, key=encode_key(samples.DONOR.key))
    rom_cache = RomCache(tmp_path, [], PLUGINS)
    rom_cache.rom("standin")
    result = check(tmp_path)
    assert result.status == "blocked"
    assert {"reset_vector", "code"} & set(failed(result))
    with pytest.raises(RomError, match="standin is refused: its retail control"):
        rom_cache.rom("standin")
    answer = port.identify(rom_cache.rom("standin", allow_missing=True))
    assert (answer.status, answer.meta.controls[-1].validated) == ("blocked", False)

    assert check(tmp_path).result == result.result
    (receipt,) = (tmp_path / "receipts/retail").iterdir()
    assert json.loads(receipt.read_text())["format"] == 1
    (folder / "standin.key").write_bytes(FILES["standin.key"])
    assert rom_cache.rom("standin").controls == ()

    receipt.write_text("{")
    with pytest.raises(RomError, match="receipt is unreadable"):
        RomCache(tmp_path, [], PLUGINS).rom("standin")


def test_a_damaged_file_refuses_that_copy_alone(tmp_path):
    dump(tmp_path, **{"11": bytes(0x100)})
    assert failed(check(tmp_path, standin.plugins([]))) == ["checksums"]
    assert "standin.11" in load(tmp_path).controls[0].why_not
    dump(tmp_path, "good")
    good = load(tmp_path, "good")
    assert good.controls == load(tmp_path, hack_of=good).controls == ()


def test_a_survey_that_lacks_the_published_readers_is_refused(tmp_path):
    dump(tmp_path)
    tables = [published("vitality", name=f"t{n}", reader=0x3F0000 + 2 * n) for n in range(5)]
    assert failed(check(tmp_path, standin.plugins(tables))) == ["readers"]
    assert not load(tmp_path).controls[0].validated


def test_the_command(tmp_path, capsys, sample_zip):
    def run(*arguments):
        status = main(["controls", "--root", str(tmp_path), *map(str, arguments)])
        return status, capsys.readouterr().out

    status, out = run(
        "--roms", sample_zip(samples.HOST), "--roms", dump(tmp_path, key=None), "--json"
    )
    assert (status, json.loads(out)["result"]["retail"]) == (1, "not_run")
    assert "lacks standin.key" in out
    assert not (tmp_path / "receipts").exists()
    status, out = run("--roms", dump(tmp_path, "whole"))
    assert (status, "Receipt: receipts/retail/standin-" in out) == (0, True)
    assert run("--roms", tmp_path / "nowhere")[0] == run("--roms", tmp_path, "--update")[0] == 2


@pytest.mark.parametrize("links", [True, False])
def test_a_receipt_replaces_nothing(tmp_path, monkeypatch, links):
    def refuse(*_):
        raise PermissionError

    if not links:
        monkeypatch.setattr(os, "link", refuse)
    with writing(tmp_path / "r", exclusive=True) as file:
        file.write(b"first")
    with pytest.raises(FileError), writing(tmp_path / "r", exclusive=True) as file:
        file.write(b"second")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"first"]
