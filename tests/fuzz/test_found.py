"""One test for each kind of fault that fuzzing has found."""

import json
import struct
import zlib

import pytest
from fuzz import game
from fuzz.world import text_seed

import port
from port.core.read import Snapshot
from port.plan.graphics.png import read_png
from port.workspace.sealed import sealed_json

LONG = "x" * 300
NO_NAME = "cannot be the name of a file"


@pytest.mark.parametrize("path", [LONG, "\0", "\ud800"], ids=["long", "nul", "surrogate"])
def test_a_receipt_names_a_file_that_cannot_be(world, path):
    name = "receipts/builds/cartridge.json"
    receipt = json.loads((world.records / name).read_bytes())
    with world.holding(name, json.dumps({**receipt, "out": path}).encode()):
        assert NO_NAME in port.acceptance(world.workspace, "cartridge").result.candidate.why_unknown


def test_a_run_retains_a_file_whose_name_is_too_long(world):
    name = "receipts/runs/one.json"
    receipt = json.loads((world.records / name).read_bytes())
    del receipt["seal"]
    receipt["artifacts"][0]["path"] = LONG
    with world.holding(name, sealed_json(receipt)):
        pins = port.preflight_status(world.workspace, "first").result.pins
    assert [pin.state for pin in pins if NO_NAME in (pin.why or "")] == ["unreadable"]


def test_a_set_has_a_name_that_is_too_long(world):
    text = text_seed("port.toml").replace(b"tiny.zip", LONG.encode())
    with world.holding("port.toml", text), pytest.raises(port.PortError, match=NO_NAME):
        port.preflight_status(port.open_workspace(world.root))


@pytest.mark.parametrize("side", [8, 10_000, 100_000])
def test_a_second_png_header_cannot_get_past_the_size_limit(side):
    sound, header = game.sheet(), b"IHDR" + struct.pack(">2I5B", side, side, 8, 3, 0, 0, 0)
    chunk = struct.pack(">I17sI", 13, header, zlib.crc32(header))
    with pytest.raises(port.PortError, match="damaged PNG"):
        read_png(Snapshot("a.png", sound[:33] + chunk + sound[33:]))
