"""A tiny game, laid out by hand, so that each test can state what is where."""

import hashlib

import pytest

from port.analysis.rom import Rom
from port.games.declare import overlay
from port.rom.image import Image, Program

PIECES = {
    0x000: "00ff0000" + "00000400" * 63,
    # Loop: call the row of `moves` for the id at 0x52(a6), then the engine's own routine.
    0x400: "302e0052 e548 41f900000800 20700000 4e90 4eb900000500 60e6",
    0x500: "7000 4e75",
    # Ann calls the engine and a routine that she shares with Bob. Cy reads a word of his own.
    0x600: "7001 4eb900000500 4eb900000700 4e75",
    0x620: "7002 4eb900000700 4e75",
    0x640: "7003 41fa0006 3210 4e75 1234",
    0x700: "7009 4e75",
    0x800: "00000600 00000620 00000640 00000600",  # moves; id 3 copies Ann
    0x810: "00000a00 00000a10 00000a20 00000a00",  # looks
    0x820: "00000b00 00000b10 00000b20 00000b00",  # colours, with no format
    0x830: "0010 0020 0020 0010",  # speeds
    0xA00: "0001 00000a08 0000 0002 00000000",
    0xA10: "0003 00000a18 0000 0004 00000000",
    0xA20: "0005 00000000",
    0xB00: "f111" * 8 + "f222" * 8 + "f333" * 8,
}


def table(name, address, kind, stride=4, **rest):
    shape = {"address": address, "stride": stride, "kind": kind, "view": "data", "count": 4}
    return {"name": name} | shape | rest


GAME = overlay(
    None,
    {
        "fighters": {"0": "Ann", "1": "Bob", "2": "Cy"},
        "tables": [
            table("moves", 0x800, "code_pointer"),
            table("looks", 0x810, "data_pointer", record="look"),
            table("colours", 0x820, "data_pointer"),
            table("speeds", 0x830, "value", 2),
        ],
        "records": {
            "look": {
                "size": 6,
                "fields": [{"name": "next", "at": 2, "type": "pointer", "to": "look"}],
            }
        },
    },
    "test",
)
# Id 3 with rows of its own.
FINISHED = {
    0x660: "7004 4e75",
    0xA30: "0006 00000000",
    0xB30: "f444" * 8,
    0x80C: "00000660",
    0x81C: "00000a30",
    0x82C: "00000b30",
    0x836: "0040",
}


@pytest.fixture
def build():
    def build(changes=None, *, finished=False, game=GAME, **declared):
        data = bytearray(b"\xff" * 0x1000)
        for pieces in (PIECES, FINISHED if finished else {}, changes or {}):
            for at, text in pieces.items():
                data[at : at + len(bytes.fromhex(text))] = bytes.fromhex(text)
        program = Program.plain(bytes(data), has_vectors=True)
        image = Image("tiny.bin", "raw", program, hashlib.sha256(data).hexdigest())
        return Rom(image, overlay(game, declared, "test") if declared else game)

    return build
