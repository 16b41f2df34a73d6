import hashlib

import pytest

from port.core.errors import ArgumentError
from port.games.choose import choose_game
from port.games.manager import Fault, Plugin, Plugins
from port.games.records import Game, IdTable
from port.rom.image import Image, Program


def image(*patches, name="hack.zip"):
    data = bytearray(range(256))
    for start, end in patches:
        data[start:end] = b"\xee" * (end - start)
    return Image(name, "raw", Program.plain(bytes(data)), hashlib.sha256(data).hexdigest())


BASE = image(name="base.zip")
GAME = Game(
    "mine",
    "Mine",
    {"r1": BASE.sha256},
    tables=(
        IdTable("read", 0x20, 4, "code_pointer", "opcode", 4, reader=0x10),
        IdTable("banks", 0x80, 2, "value", "data", 4),
    ),
    bank_table="banks",
    labels={"loop": 0xC0, "ram": 0xFF8000},
)
PLUGINS = Plugins((Plugin("pack", "pack", "1", (GAME,)),), (Fault("poor", "poor", "it broke"),))


def codes(choice):
    return {finding.code for finding in choice.findings}


def test_the_hash_decides_and_the_file_name_does_not():
    choice = choose_game(PLUGINS, image(name="other.zip"))
    assert (choice.game, choice.by, choice.revision, choice.findings) == (GAME, "hash", "r1", ())
    assert choose_game(PLUGINS, image((0, 1), name="mine.zip")).game is None


@pytest.mark.parametrize("name", ["mine", "pack"])
def test_a_named_plugin_is_taken_on_trust(name):
    choice = choose_game(PLUGINS, image((0, 1)), plugin=name)
    assert (choice.game, codes(choice)) == (GAME, {"unlisted_revision"})


@pytest.mark.parametrize(("name", "message"), [("nope", "games: mine"), ("poor", "it broke")])
def test_a_name_that_gives_no_game(name, message):
    with pytest.raises(ArgumentError, match=message):
        choose_game(PLUGINS, BASE, plugin=name)


def test_changed_rows_keep_their_table():
    choice = choose_game(PLUGINS, image((0x20, 0x30), (0x80, 0x82)), base=BASE)
    assert (choice.game.tables, choice.game.labels) == (GAME.tables, GAME.labels)
    (unsure,) = (f for f in choice.findings if f.code == "table_unconfirmed")
    assert unsure.message.endswith(": banks.")


def test_facts_over_changed_bytes_are_dropped():
    choice = choose_game(PLUGINS, image((0x14, 0x16), (0x80, 0x88), (0xC2, 0xC4)), base=BASE)
    assert (choice.game.tables, choice.game.bank_table) == ((), None)
    assert list(choice.game.labels) == ["ram"]
    assert {"table_not_inherited", "label_not_inherited"} <= codes(choice)


@pytest.mark.parametrize("reader", ["41f900000080", "303b003e", "41fa003e"])
def test_with_no_declared_reader_the_code_that_names_a_table_decides(reader):
    def variant(code, *patches):
        data = bytearray(image(*patches).program.data)
        data[0x40 : 0x40 + len(code)] = code
        return Image("x", "raw", Program.plain(bytes(data)), "")

    def tables(hack):
        choice = choose_game(PLUGINS, hack, base=variant(code), base_game=GAME)
        return [table.address for table in choice.game.tables]

    code = bytes.fromhex(reader)
    assert tables(variant(code, (0x80, 0x88))) == [0x20, 0x80]
    # The old copy is still there. Each operand ends 0x10 lower.
    assert tables(variant(code[:-1] + bytes([code[-1] - 0x10]))) == [0x20, 0x70]
    assert tables(variant(b"\x4e\x71" * (len(code) // 2))) == [0x20]


def test_an_unknown_base_gives_nothing_unless_its_facts_are_given():
    assert codes(choose_game(Plugins(), image((0, 1)), base=BASE)) == {"unknown_base"}
    choice = choose_game(Plugins(), image((0, 1)), base=BASE, base_game=GAME)
    assert choice.game.tables == GAME.tables
