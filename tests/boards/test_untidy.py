"""However a set is kept, every command from `identify` to `package` gives the clean result."""

import hashlib
import json
import random
import unicodedata
import zipfile
import zlib
from pathlib import Path

import pytest

from port.boards.cps2.cipher import store
from port.boards.cps2.key import Key, encode_key
from port.boards.words import swapped
from port.cli.main import main
from port.core.ranges import Range

KEY = Key(0x0123456789ABCDEF, 0x4000)
NFC, NFD = (unicodedata.normalize(form, "mes jeux/é à") for form in ("NFC", "NFD"))
CONFIG = """format = 1
host = "duelu"
[patches]
low = { at = 0x5000, bytes = "1234", view = "data" }
high = { at = 0x9000, bytes = "5678", view = "data" }
"""


def noise(seed, size):
    return random.Random(seed).randbytes(size)


def first_file(region):
    plain = bytes.fromhex("00ff8000" + "00000100" * 63 + "4e71 60fc") + region
    return swapped(store(plain.ljust(0x8000, b"\xff"), KEY, [Range(0, 8), Range(0x100, 0x104)]))


SHARED = {
    "dl.04a": bytes(0x8000),
    **{f"dl.{n}m": noise(n, 0x1000) for n in (13, 15, 17, 19)},
    "dl.01": noise(1, 0x8000),
}
PARENT = {"dle.03a": first_file(b"EURO"), "duel.key": encode_key(KEY), **SHARED}
OWN = {"dlu.03b": first_file(b"USA "), "duelu.key": encode_key(KEY)}
CLEAN = OWN | SHARED
NO_KEY = {name: data for name, data in CLEAN.items() if name != "duelu.key"}
JUNK = {"__MACOSX/duelu/._dl.01": b"x", ".DS_Store": b"x", "README.md": b"x", "Thumbs.db": b"x"}

# What the config makes of it, worked out without the builder. The files hold swapped words.
BUILT = CLEAN | {
    "dlu.03b": OWN["dlu.03b"][:0x5000] + b"\x34\x12" + OWN["dlu.03b"][0x5002:],
    "dl.04a": bytes(0x1000) + b"\x78\x56" + bytes(0x6FFE),
}
SHA256 = hashlib.sha256(swapped(CLEAN["dlu.03b"] + CLEAN["dl.04a"])).hexdigest()


def named(rename, files=CLEAN):
    return {rename(name): data for name, data in files.items()}


def renamed(name):
    return f"OLD_{zlib.crc32(name.encode()):08X}.BIN"


# Each is what lies in a folder of ROMs. The first entry is the set.
KEPT = {
    "clean": {"duelu.zip": CLEAN},
    "upper case": {"DUELU.ZIP": named(str.upper)},
    "renamed": {"duelu.7z": named(renamed)},
    "renamed and loose": {"duelu": named(renamed)},
    "folder and junk": {"duelu.zip": named("Duel (USA)\\roms\\{}".format) | JUNK},
    "older names": {"duelu.zip": named(lambda name: name.rstrip("abm"))},
    "key beside": {"duelu.zip": NO_KEY, "": {"DUELU.KEY": CLEAN["duelu.key"]}},
    "split clone": {"duelu.zip": OWN, "duel.7z": PARENT},
    "merged": {"duelu.zip": PARENT | named("duelu/{}".format, OWN)},
    "composed accents": {f"{NFC}/duelu.zip": named(f"{NFC}/{{}}".format)},
    "decomposed accents": {f"{NFD}/duelu.7z": named(f"{NFD}/{{}}".format)},
}


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.fixture
def run(knowing, tmp_path, monkeypatch, capsys):
    def command(*words):
        main([*map(str, words), "--json"])
        answer = json.loads(capsys.readouterr().out)
        assert answer.get("status") not in (None, "blocked"), answer
        return answer

    (work := tmp_path / NFD / "work").mkdir(parents=True)
    (work / "builds").mkdir()
    (work / "builds/hack.toml").write_text(CONFIG, "utf-8")
    monkeypatch.chdir(work)
    with knowing({"duel": PARENT, "duelu": CLEAN}):
        yield command


@pytest.mark.parametrize("way", KEPT)
def test_every_command_gives_the_clean_result(run, pack, tmp_path, way):
    theirs, *_ = (pack(f"roms/{name}", files) for name, files in KEPT[way].items())
    clean = pack("clean/duelu.zip", CLEAN)

    assert run("identify", theirs)["result"]["match"] == "exact"
    added = run("init", tmp_path / "roms")["result"]["added"]
    assert {one["id"]: one["sha256"] for one in added}["duelu"] == SHA256
    run("build", "hack")
    assert members("out/duelu.zip") == BUILT

    run("package", "create", "hack", "--out", "hack.json")
    run("patch", "create", theirs, "out/duelu.zip", "--out", "hack.bps.zip")
    assert sorted(members("hack.bps.zip")) == ["dl.04a.bps", "dlu.03b.bps"]
    run("patch", "create", clean, "out/duelu.zip", "--out", "hack.ips.zip")
    for given, patch in ((theirs, "hack.ips.zip"), (clean, "hack.bps.zip")):
        run("patch", "apply", given, patch, "--out", "patched.zip")
        spare = PARENT.keys() - BUILT.keys() if way == "merged" else ()
        assert {n: d for n, d in members("patched.zip").items() if n not in spare} == BUILT
    for given in (theirs, clean):
        run("package", "apply", "hack.json", given, "--out", "again/duelu.zip")
        assert Path("again/duelu.zip").read_bytes() == Path("out/duelu.zip").read_bytes()


def test_a_renamed_sound_chip_image_is_carried_into_the_build(run, pack, monkeypatch):
    image = noise("qsound", 0x6000)
    monkeypatch.setattr("port.boards.cps2.sets._QSOUND_CHECKSUM", (0x6000, zlib.crc32(image)))
    run("init", theirs := pack("duelu.zip", CLEAN | {"QSOUND.BIN": image}))
    run("build", "hack")
    run("patch", "create", theirs, "out/duelu.zip", "--out", "hack.bps.zip")
    run("patch", "apply", theirs, "hack.bps.zip", "--out", "patched.zip")
    assert members("out/duelu.zip") == members("patched.zip") == BUILT | {"dl-1425.bin": image}


def test_a_member_is_named_as_its_owner_or_as_mame_calls_it(run, pack):
    theirs, built = pack("duelu.zip", named(renamed)), pack("built.zip", BUILT)
    for member in (renamed("dl.04a"), "DL.04A"):
        run("patch", "create", theirs, built, "--member", member, "--out", "x.ips")
        run("patch", "apply", theirs, "x.ips", "--member", member, "--out", "patched.zip")
        assert members("patched.zip") == CLEAN | {"dl.04a": BUILT["dl.04a"]}


@pytest.mark.parametrize("start", ["../../../", "{outside}/", "..\\..\\", "C:\\Windows\\"])
def test_member_names_never_decide_where_anything_is_written(run, pack, tmp_path, start):
    start = start.format(outside=tmp_path / "outside")
    theirs = pack("duelu.zip", named(lambda name: start + name, CLEAN | {"stray.dat": b"x"}))
    run("patch", "create", theirs, pack("built.zip", BUILT), "--out", "hack.bps.zip")
    patches = pack("p.zip", named(lambda name: start + name, members("hack.bps.zip")))
    before = set(tmp_path.rglob("*"))
    run("init", theirs)
    run("build", "hack")
    run("patch", "apply", theirs, patches, "--out", "patched.zip")
    assert members("out/duelu.zip") == BUILT
    assert members("patched.zip") == BUILT | {"stray.dat": b"x"}
    new = {path.relative_to(Path.cwd()).parts[0] for path in set(tmp_path.rglob("*")) - before}
    of_init = {"port.toml", ".gitattributes", ".gitignore"}
    assert new <= {*of_init, "out", "ledgers", "receipts", ".locks", ".portkernel", "patched.zip"}
