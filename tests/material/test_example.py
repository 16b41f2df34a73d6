"""examples/new_fighter: a fighter with no donor, from a sheet, a binary, assembly and a hook."""

import functools
import runpy
import shutil
from pathlib import Path

import attrs
import numpy as np
import pytest
from PIL import Image

import port
from port.core.read import Snapshot
from port.plan.load import load_inputs
from port.plan.run import make_plan
from port.rig import mame
from port_controls import samples
from port_controls.samples import HOST, play
from port_controls.samples.watch import watch

EXAMPLE = Path(__file__).parents[2] / "examples/new_fighter"
CONFIG = (EXAMPLE / "bolt.toml").read_text()
CELL, ORIGIN, FLOOR = 96, (48, 80), 206


@pytest.fixture(scope="module")
def workspace(tmp_path_factory, sample_zip):
    root = tmp_path_factory.mktemp("bolt")
    shutil.copy(sample_zip(HOST), root)
    pin = port.load(root / "mvsc.zip").image.sha256
    (root / "port.toml").write_text(f'format = 1\n[sets.host]\npath = "mvsc.zip"\nsha256 = "{pin}"')
    runpy.run_path(str(shutil.copytree(EXAMPLE, root / "bolt") / "draw.py"), run_name="__main__")
    opened = port.open_workspace(root)
    return attrs.evolve(opened, loader=functools.cache(opened.rom))


def checked(workspace, old, new):
    """Like Ember, whose tiles are in bank 2, while the sheet finds room in bank 0."""
    assert old in CONFIG
    config = CONFIG.replace(old, new).replace('like = "Marlin"', 'like = "Ember"')
    text = Snapshot("bolt.toml", config.encode())
    return make_plan(load_inputs(workspace, "bolt", text))


def picking(place):
    """The first turn of the joystick script, after steps to the right on the select screen."""
    script, step = play.joystick(HOST, 1), 8
    chosen, wait = script.holds["P1 Button 1"][0], step * place
    holds = {
        button: tuple(frame + wait * (frame >= chosen) for frame in frames)
        for button, frames in script.holds.items()
    }
    holds["P1 Right"] += tuple(f for f in range(chosen, chosen + wait) if (f - chosen) % step < 3)
    turn = play.Turn(place, script.turns[0].start + wait)
    return play.Script((turn,), turn.beat("walk")[32], holds)


@pytest.mark.mame
@pytest.mark.toolchain
def test_mame_draws_the_sheet_and_runs_the_hook(workspace):
    built = port.build_set(workspace, workspace.root / "bolt/bolt.toml")
    assert built.result.written
    assert not [f for f in built.findings if f.severity != "note" and "bolt" in f.place]

    truth, out = samples.truth(HOST), workspace.root / built.result.out
    script = picking(len(HOST.fighters))
    (turn,) = script.turns
    shot, walk = turn.beat("shot"), turn.beat("walk")
    frames = [*turn.beat("idle")[::8], *shot[12:36:4], *walk[8:32:8]]
    machine = mame.cps2(HOST.set_name, out.parent)
    seen = watch(machine, script, frames, truth, port.load(out).program.data)

    sheet = np.array(Image.open(workspace.root / "bolt/bolt.png").convert("RGBA"))

    def shows(frame, actor):
        """The number of the cell that the screen has where RAM puts the actor, or None."""
        number = seen.picture(frame, actor)
        cell = sheet[:, CELL * number : CELL * (number + 1)]
        rows, columns = np.nonzero(cell[:, :, 3])
        x, y = (seen.read(frame - 3, actor, field) for field in "xy")
        there = seen.screens[frame][rows + FLOOR - y - ORIGIN[1], columns + x - ORIGIN[0]]
        return number if len(rows) and (there == cell[rows, columns, :3]).all() else None

    assert {shows(frame, "player1") for frame in frames} >= {0, 1, 2, 3}
    assert shows(shot[32], "shots") in (4, 5)
    health = [seen.read(frame, "player1", "health") for frame in (shot[0], walk[20], walk[30])]
    assert (health[0], health[2] - health[1]) == (100, 10)


def test_a_sheet_that_fails_is_reported_once_and_not_for_each_label(workspace):
    patch = '\n[patches.p]\nat = 0x108028\nvalue = "bolt_frame_3"\n'
    outcome = checked(workspace, 'bolt.png"', f'lost.png"{patch}[sheets.b]\nfile = "bolt/bolt.png"')
    assert [f.place for f in outcome.findings if f.severity == "blocker"] == ["sheets.bolt"]


@pytest.mark.parametrize(
    ("line", "word", "codes"),
    [
        ("", "4000", ["bank_differs"]),
        ('rows.tile_banks.like = "Bruin"', "6000", []),
        ('rows.tile_banks.data = "4000"', "4000", []),
        ("rows.tile_banks.value = 0x2000", "2000", []),
        ('rows.tile_banks.value = "bolt_palette"', None, ["bad_argument"]),
        ("rows.tile_banks.skip = true", None, ["bad_argument"]),
    ],
)
def test_the_bank_row(workspace, line, word, codes):
    outcome = checked(workspace, 'rows.tile_banks.value = "bolt_bank"', line)
    assert [f.code for f in outcome.findings if f.place == "fighters.bolt"] == codes
    row = samples.truth(HOST).symbols["tile_banks"] + 8
    written = [edit.data.hex() for edit in outcome.result.edits if edit.address == row]
    assert written == [word] * bool(word)
