"""A game's art and bytes are found in another arrangement, and one's own are not mistaken."""

import json
import random
import runpy
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import port
from port.boards.cps2.graphics import decode_tiles, encode_tiles
from port.build.leak_search import Haystack, Sample, Search
from port.build.pixels import Quarters
from port.cli.main import main
from port.plan.graphics.cutting import tiles_of

EXAMPLE = Path(__file__).parents[2] / "examples/new_fighter/draw.py"
PROGRAM = random.Random(1).randbytes(0x2000)


def cut(pens):
    return encode_tiles(tiles_of(pens[: len(pens) // 16 * 16, : pens.shape[1] // 16 * 16]))


def painting(seed, pens=16):
    return np.random.default_rng(seed).integers(0, pens, (96, 96), np.uint8)


def taken(game, new):
    return Quarters(cut(game)).taken(data := cut(new), np.ones(len(data), bool))


@pytest.mark.parametrize("turn", range(8))
def test_pixels_are_found_on_any_grid_in_any_orientation_with_any_pens(turn):
    pens = np.random.default_rng(turn).permutation(16)
    moved = pens[painting(0)][2 * turn + 1 :, 15 - turn :]
    assert taken(painting(0), np.rot90(moved if turn < 4 else moved.T, turn)).all()


@pytest.mark.parametrize("pens", [2, 16])
def test_other_art_is_not(pens):
    assert not taken(painting(0, pens), painting(1, pens)).any()


def test_plain_shapes_are_anyones():
    y, x = np.mgrid[:96, :96]
    for shape in ((x + y) % 2, (x + y) // 3 % 4, x % 16, np.hypot(x - 48, y - 48) < 40):
        assert not taken(shape.astype(np.uint8), shape.astype(np.uint8)).any()


def reordered(program, data):
    game = Haystack("game", (program,), programs=(program,))
    return Search([Sample(data, 0, any_order=True)]).marks(game)[0]


@pytest.mark.parametrize(
    ("start", "order"),
    [(0, "10"), (1, "10"), (0, "3210"), (2, "3210"), (0, "2301"), (0, "02"), (0, "13")],
)
def test_bytes_are_found_in_the_orders_of_rom_files(start, order):
    picks = list(map(int, order))
    units = np.frombuffer(PROGRAM, np.uint8, 400, 0x100 + start).reshape(
        -1, max(picks) // 2 * 2 + 2
    )
    assert reordered(PROGRAM, units[:, picks].tobytes()).all()


def test_a_counting_table_is_anyones():
    assert not reordered(np.arange(200, dtype=">u2").tobytes(), bytes(range(200))).any()


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, both_games):
    monkeypatch.chdir(tmp_path)
    games, sets = both_games
    Path("port.toml").write_text(sets)

    def command(words, config=None):
        if config:
            Path("q.toml").write_text(f'format = 1\nhost = "host"\n{config}')
        status = main([*(str(games.get(word, word)) for word in words.split()), "--json"])
        return status, json.loads(capsys.readouterr().out)

    command.games = games
    return command


def codes(answer):
    return [one["code"] for one in answer["findings"]]


def test_a_picture_of_the_donor_is_shared_only_on_request(run):
    run("picture donor --fighter Vesper --out vs.png")
    Image.open("vs.png").crop((3, 1, 115, 113)).save("one.png")
    status, answer = run("package create q.toml --out q.json", '[sheets.s]\nfile = "one.png"\n')
    message = answer["error"]["message"]
    assert (status, "sheets.s" in message, "the set donor" in message) == (2, True, True)
    assert not Path("q.json").exists()
    status, answer = run("package create q.toml --out q.json --allow-game-bytes")
    assert (status, "package_holds_game_bytes" in codes(answer)) == (0, True)
    assert run("build q.toml")[0] == 0
    status, answer = run("patch create host out/mvsc.zip --out p.bps.zip")
    assert (status, "patch_holds_donor_bytes" in codes(answer)) == (1, True)


def test_swapped_opcodes_are_refused(run):
    code = port.load(run.games["donor"]).program.opcodes[0x1F400:][:3650]
    Path("b.bin").write_bytes(np.frombuffer(code, np.uint16).byteswap().tobytes())
    status, answer = run("package create q.toml --out q.json", '[binaries.b]\nfile = "b.bin"\n')
    assert (status, "binaries.b" in answer["error"]["message"]) == (2, True)
    assert run("build q.toml")[0] == 0
    status, answer = run("patch create host out/mvsc.zip --out p.bps.zip")
    assert (status, "patch_holds_donor_bytes" in codes(answer)) == (1, True)


def test_original_art_and_strokes_on_the_hosts_tiles_are_shared(run):
    runpy.run_path(EXAMPLE)["main"](Path())
    tiles = decode_tiles(port.load(run.games["host"]).image.dump("gfx")[: 0x10000 * 128])
    number = int((tiles[:, :, 1:] != tiles[:, :, :-1]).sum(axis=(1, 2)).argmax())
    tile = tiles[number].copy()
    tile[:, 0] ^= 1
    picture = Image.fromarray(tile).convert("P")
    picture.putpalette([17 * (n // 3) for n in range(48)])
    picture.save("over.png", transparency=15)
    sheets = '[sheets.s]\nfile = "bolt.png"\npalettes = 2\n[sheets.r]\nfile = "over.png"\n'
    config = f"{sheets}replace = {number}\nkeep_indices = true\n"
    status, answer = run("package create q.toml --out q.json", config)
    assert status == 0, answer["findings"]
    (repaint,) = (
        w for w in json.loads(Path("q.json").read_text())["writes"] if ".r." in w["purpose"]
    )
    assert not any(part.get("new") for part in repaint["parts"])
    assert run("build q.toml")[0] == 0
    assert run("patch create host out/mvsc.zip --out p.bps.zip")[0] == 0
