"""Finding a set's files, wherever and however they are kept."""

import hashlib

import pytest

from port.boards.load import load_image
from port.core.errors import RomError
from port.core.ranges import Range
from port.rom.containers import Container
from port.rom.layout import Layout, Part


def patched(data):
    return bytes([data[0] ^ 1]) + data[1:]


def own(sets, clone):
    return {name: data for name, data in sets[clone].items() if sets["duel"].get(name) != data}


def inside(folder, files):
    return {f"{folder}/{name}": data for name, data in files.items()}


def merged(sets):
    files = dict(sets["duel"])
    for clone in ("duelu", "duelr1", "dueld"):
        files |= inside(clone, own(sets, clone))
    return files


def test_row_16_every_container_gives_the_same_image(sets, pack, ending):
    files = sets["duel"]
    image = load_image(pack(f"duel{ending}", files))
    stored = files["dle.03a"] + files["dl.04"]
    assert (image.program.data[0::2], image.program.data[1::2]) == (stored[1::2], stored[0::2])
    assert image.sha256 == hashlib.sha256(image.program.data).hexdigest()
    assert image.dump("gfx")[:4] == files["dl.13m"][:2] + files["dl.15m"][:2]
    assert image.files() == files


def test_row_11_vectors_and_the_word_at_the_limit_are_reserved(sets, pack):
    program = load_image(pack("duel.zip", sets["duel"])).program
    assert (program.limit, program.has_vectors) == (0x4000, True)
    assert program.reserved == (Range(0, 0x100), Range(0x4000, 0x4002))
    assert program.opcodes[0x4002:] == program.data[0x4002:]
    assert program.opcodes[0x4000:0x4002] != program.data[0x4000:0x4002]


def test_a_dead_key_leaves_one_view(sets, pack):
    program = load_image(pack("dueld.zip", sets["dueld"])).program
    assert (program.limit, program.opcodes) == (None, program.data)


@pytest.mark.parametrize(("name", "kind"), [("a.zip", ".7z"), ("a.7z", ".zip"), ("a.bin", ".zip")])
def test_containers_are_told_by_content(sets, pack, name, kind):
    assert load_image(pack(name, sets["duel"], kind)).files() == sets["duel"]


def test_upper_case_a_folder_junk_and_accents_change_nothing(sets, pack, ending):
    files = {f"Düel (E)/{name.upper()}": data for name, data in sets["duel"].items()}
    files |= {"__MACOSX/._dle.03a": b"x", "README.TXT": b"x", ".DS_Store": b"x"}
    image = load_image(pack(f"mes jeux/é à{ending}", files))
    assert image.files() == sets["duel"]
    assert (image.identity().match, image.identity().unused) == ("exact", ())


def test_row_15_renamed_files_are_found_by_hash(sets, pack, ending):
    files = {f"OLD_{n:02}.BIN": data for n, data in enumerate(sets["duelu"].values())}
    image = load_image(pack(f"x{ending}", files))
    assert (image.identity().set, image.files()) == ("duelu", sets["duelu"])


def test_a_hash_beats_a_name(sets, pack, ending):
    files = sets["duel"] | {"dle.03a": sets["duel"]["dl.04"], "dl.04": sets["duel"]["dle.03a"]}
    assert load_image(pack(f"duel{ending}", files)).files() == sets["duel"]
    assert load_image(pack(f"b/duel{ending}", sets["duelu"])).identity().set == "duelu"


@pytest.mark.parametrize("older", ["dle.03", "DLE_03.BIN", "myhack.03"])
def test_a_patched_file_is_found_by_number_and_size(sets, pack, older):
    files = sets["duel"]
    files[older] = patched(files.pop("dle.03a"))
    assert load_image(pack("duel.zip", files)).files()["dle.03a"] == files[older]


def test_two_candidates_for_one_file_are_named(sets, pack):
    files = sets["duel"]
    original = files.pop("dle.03a")
    files |= {"a/dle.03a": patched(original), "b/dle.03a": original[::-1]}
    with pytest.raises(RomError, match=r"a/dle\.03a, duel\.zip/b/dle\.03a"):
        load_image(pack("duel.zip", files))


@pytest.mark.parametrize("wanted", [None, "duelu", "duelr1", "DUELD"])
def test_row_15_each_set_comes_out_of_a_merged_archive(sets, pack, ending, wanted):
    image = load_image(pack(f"duel{ending}", merged(sets)), set=wanted)
    assert image.files() == sets[(wanted or "duel").lower()]


def test_a_flat_merged_archive_goes_by_its_name_or_asks(sets, pack):
    files = sets["duel"] | sets["duelu"]
    assert load_image(pack("duelu.zip", files)).files() == sets["duelu"]
    with pytest.raises(RomError, match=r"holds 2 sets: duel, duelu.*--set"):
        load_image(pack("all.zip", files))


def test_a_patched_parent_in_a_merged_archive_is_not_swapped_for_a_clone(sets, pack):
    files = merged(sets) | {"dle.03a": patched(sets["duel"]["dle.03a"])}
    path = pack("duel.zip", files)
    assert load_image(path).files()["dle.03a"] == files["dle.03a"]
    assert load_image(path, set="duelr1").files() == sets["duelr1"]


def test_a_clone_never_stands_in_for_a_file_that_a_merged_parent_lacks(sets, pack):
    files = merged(sets)
    del files["dle.03a"]
    with pytest.raises(RomError, match=r"lacks dle\.03a"):
        load_image(pack("duel.zip", files))


@pytest.mark.parametrize("clone", ["duelu", "duelr1"])
def test_a_split_clone_finds_its_parent_in_any_container(sets, pack, ending, clone):
    parent = pack(f"DUEL{ending}", sets["duel"])
    image = load_image(pack(f"{clone}.zip", own(sets, clone)))
    assert image.files() == sets[clone]
    assert parent in image.sources


def test_row_15_a_split_clone_without_its_parent_names_it(sets, pack):
    with pytest.raises(RomError, match=r"duelu\.zip lacks dl\.04.*parent set, duel\.zip"):
        load_image(pack("duelu.zip", own(sets, "duelu")))


def test_a_linked_clone_finds_the_parent_beside_its_target(sets, pack, tmp_path):
    pack("store/duel.zip", sets["duel"])
    (tmp_path / "duelu.zip").symlink_to(pack("store/duelu.zip", own(sets, "duelu")))
    assert load_image(tmp_path / "duelu.zip").files() == sets["duelu"]


def test_links_inside_a_set_are_not_followed(sets, pack):
    elsewhere = pack("elsewhere", {"dl.04": sets["duel"].pop("dl.04")})
    folder = pack("duel", sets["duel"])
    (folder / "dl.04").symlink_to(elsewhere / "dl.04")
    with pytest.raises(RomError, match="Links inside a set are not followed"):
        load_image(folder)


@pytest.mark.parametrize("name", ["DUEL.KEY", "renamed.key"])
def test_the_key_may_lie_beside_the_set(sets, pack, ending, tmp_path, name):
    key = sets["duel"].pop("duel.key")
    (tmp_path / name).write_bytes(key)
    (tmp_path / "another.key").write_bytes(bytes(20))
    image = load_image(pack(f"duel{ending}", sets["duel"]))
    assert image.key == key and tmp_path / name in image.sources


def test_row_13_a_missing_or_short_key_is_named(sets, pack):
    key = sets["duel"].pop("duel.key")
    with pytest.raises(RomError, match=r"lacks duel\.key.*beside it"):
        load_image(pack("duel.zip", sets["duel"]))
    with pytest.raises(RomError, match=r"duel\.key has 19 bytes"):
        load_image(pack("duel.zip", sets["duel"] | {"duel.key": key[:19]}))


def test_only_a_changed_program_may_bring_another_key(sets, pack):
    files = sets["duel"] | {"phoenix.key": b"\xff" * 20}
    del files["duel.key"]
    with pytest.raises(RomError, match=r"lacks duel\.key"):
        load_image(pack("duel.zip", files))
    files["dle.03a"] = patched(files["dle.03a"])
    path = pack("duel.zip", files)
    path.with_suffix(".key").write_bytes(sets["duel"]["duel.key"])  # the set's own key comes first
    assert load_image(path).program.limit is None


def test_missing_or_short_graphics_fail_only_when_asked_for(sets, pack, ending):
    short = load_image(pack(f"a/duel{ending}", sets["duel"] | {"dl.15m": b""}))
    with pytest.raises(RomError, match=r"dl\.15m has 0 bytes"):
        short.graphics()
    del sets["duel"]["dl.15m"]
    lacking = load_image(pack(f"b/duel{ending}", sets["duel"]))
    with pytest.raises(RomError, match=r"lacks dl\.15m"):
        lacking.graphics()


def test_a_short_program_file_is_named(sets, pack):
    with pytest.raises(RomError, match=r"dl\.04 has 2 bytes.*32,768"):
        load_image(pack("duel.zip", sets["duel"] | {"dl.04": b"ab"}))


def test_graphics_are_read_only_when_asked_for_and_once(sets, pack, ending, monkeypatch):
    seen, read = [], Container.read
    monkeypatch.setattr(Container, "read", lambda c, ms: seen.extend(ms) or read(c, ms))
    files = sets["duel"] | {"dle.03a": patched(sets["duel"]["dle.03a"])}
    image = load_image(pack(f"duel{ending}", files))
    if ending:
        image.identity()
    assert {member.name for member in seen} == {"dle.03a", "dl.04", "duel.key"}
    assert image.graphics() is image.graphics()
    assert "dl.13m" in {member.name for member in seen}


def test_an_unknown_game_is_refused_with_remedies(sets, pack):
    files = {"zz.03": bytes(64), "zz.04": bytes(64), "phoenix.key": b"\xff" * 20}
    with pytest.raises(RomError, match=r"zz\.zip is not a known game.*--board.*layout"):
        load_image(pack("zz.zip", files))
    with pytest.raises(RomError, match="Did you mean duel"):
        load_image(pack("zz.zip", files), set="dule")


def test_a_folder_of_archives_says_so(sets, pack):
    with pytest.raises(RomError, match=r"holds archives.*duel\.zip"):
        load_image(pack("roms/duel.zip", sets["duel"]).parent)


PINNED = Layout(
    (Part("p.03", "program", 0, 4, "plain", 0x9B0D08F1), Part("k.key", "key", 0, 20, "plain"))
)


def test_row_15_a_declared_checksum_finds_a_renamed_file(pack, ending):
    files = {"OLD_03.BIN": b"AAAA", "clone/p.03": b"BBBB", "k.key": b"\xff" * 20}
    assert load_image(pack(f"p{ending}", files), layout=PINNED).program.data == b"AAAA"


def test_row_15_of_two_files_with_one_name_the_clone_gets_its_own(pack, ending):
    path = pack(f"p{ending}", {"p.03": b"AAAA", "clone/p.03": b"BBBB", "k.key": b"\xff" * 20})
    clone = Layout((Part("p.03", "program", 0, 4, "plain", 0x39DA1B3F), PINNED.files[1]))
    assert load_image(path, layout=clone).program.data == b"BBBB"
    assert load_image(path, layout=PINNED).program.data == b"AAAA"


def test_row_17_a_declared_checksum_that_differs_shows_both(pack):
    with pytest.raises(RomError, match=r"p\.03 has CRC-32 0204594b.*9b0d08f1"):
        load_image(pack("p.zip", {"p.03": b"AAAB", "k.key": b"\xff" * 20}), layout=PINNED)


@pytest.mark.parametrize("other", ["game0.zip", "more/game0.7z"])
def test_a_collection_is_not_taken_for_its_one_unpacked_set(sets, pack, other):
    folder = pack("roms/loose/duel", sets["duel"])
    pack(f"roms/{other}", sets["game0"])
    with pytest.raises(RomError, match=r"holds archives.*game0"):
        load_image(folder.parents[1])


def test_a_set_may_keep_an_archive_beside_its_files(sets, pack):
    folder = pack("roms/duel", sets["duel"])
    pack("roms/duel/backup.zip", sets["duel"])
    assert load_image(folder.parent).identity().match == "exact"
