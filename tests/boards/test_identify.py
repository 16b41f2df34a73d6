import zlib

import attrs
import pytest

from port.analysis.identify import identify
from port.analysis.rom import Rom
from port.boards.load import load_image
from port.core.codec import plain
from port.games.records import Game


def identified(path, **options):
    return identify(Rom(load_image(path, allow_missing=True, **options)))


def states(answer):
    return {file.name: file.state for file in answer.result.files if file.state != "matching"}


def findings(answer):
    return {finding.code: finding for finding in answer.findings}


def test_an_exact_set(sets, pack, ending):
    rom = Rom(load_image(pack(f"x{ending}", sets["duelu"])), Game("duel_plugin", "Duel"))
    answer = identify(rom)
    found = answer.result
    assert (answer.status, found.match, states(answer)) == ("pass", "exact", {})
    assert (found.game, found.revision, found.plugin) == ("duel", "duelu", "duel_plugin")
    assert (found.key, found.limit) == ("live", 0x4000)
    assert plain(answer)["result"]["limit"] == "0x004000"


def test_coverage_says_which_hashes_came_from_the_directory(sets, pack, ending):
    answer = identified(pack(f"duel{ending}", sets["duel"]))
    trusted = {file.region for file in answer.result.files if file.hashed == "directory"}
    assert trusted == ({"graphics", "audio"} if ending else set())
    assert any("directory" in line for line in answer.coverage.examined) == bool(ending)


def test_a_hack_names_its_closest_revision_and_both_checksums(sets, pack, ending):
    answer = identified(pack(f"hack{ending}", sets["duelu"] | {"dl.04": bytes(0x8000)}))
    assert states(answer) == {"dl.04": "modified"}
    assert answer.result.description.startswith("a modified duel; the closest revision is duelu")
    (file,) = (file for file in answer.result.files if file.name == "dl.04")
    assert file.crc32 == zlib.crc32(bytes(0x8000))
    assert file.expected_crc32 == zlib.crc32(sets["duel"]["dl.04"])


def test_revisions_that_are_equally_close_are_named(sets, pack):
    answer = identified(pack("hack.zip", sets["duel"] | {"dle.03a": bytes(0x8000)}))
    assert answer.result.revision == "duel"
    assert "duelr1" in findings(answer)["revision_uncertain"].message


@pytest.mark.parametrize("name", ["duel", "dueld"])
def test_names_and_a_dead_key_do_not_make_a_game(sets, pack, ending, name):
    files = {file: data[::-1] for file, data in sets[name].items()}
    found = identified(pack(f"{name}{ending}", files)).result
    assert found.description == f"{name}'s layout, contents unknown"
    assert (found.game, found.revision, found.title, found.layout) == (None, None, None, name)


def test_an_original_beside_a_patched_file_is_a_finding_in_archives(sets, pack, ending):
    files = sets["duel"] | {"dl.04": bytes(0x8000), "backup/old.bin": sets["duel"]["dl.04"]}
    answer = identified(pack(f"duel{ending}", files))
    assert states(answer) == {"dl.04": "modified"}
    warning = findings(answer).get("original_beside_patch")
    assert "backup/old.bin" in warning.message if ending else warning is None


def test_a_file_padded_back_to_its_crc_is_still_modified(sets, pack):
    original = sets["duel"]["dl.04"]
    polynomial = (0x1DB710641).to_bytes(5, "little")  # adding it anywhere keeps the CRC-32
    forged = bytes(a ^ b for a, b in zip(original, polynomial, strict=False)) + original[5:]
    answer = identified(pack("duel.zip", sets["duel"] | {"dl.04": forged}))
    assert states(answer) == {"dl.04": "modified"} and "same_crc" in findings(answer)


@pytest.mark.parametrize(
    ("name", "key"), [("dl.04", "not_read"), ("duel.key", "missing"), ("dl.13m", "live")]
)
def test_an_incomplete_set_lists_what_it_lacks(sets, pack, name, key):
    del sets["duel"][name]
    answer = identified(pack("duel.zip", sets["duel"]))
    assert (answer.status, answer.result.match, answer.result.key) == ("blocked", "incomplete", key)
    assert states(answer) == {name: "missing"}
    assert bool(answer.meta.inputs) == bool(answer.result.program_sha256) == (key == "live")


def test_a_missing_parent_is_the_remedy(sets, pack):
    own = {name: sets["duelu"][name] for name in ("dlu.03b", "duelu.key")}
    assert "duel.zip" in findings(identified(pack("duelu.zip", own)))["missing_files"].next


def test_a_wrong_size_blocks(sets, pack):
    answer = identified(pack("duel.zip", sets["duel"] | {"dl.13m": b"ab"}))
    assert answer.status == "blocked" and findings(answer)["wrong_size"].place == "duel.zip/dl.13m"


def test_a_merged_archive_lists_its_other_sets(sets, pack):
    assert identified(pack("duel.zip", sets["duel"] | sets["duelu"])).result.other_sets == (
        "duelu",
    )


@pytest.mark.parametrize(("start", "warned"), [("0400", False), ("0401", True)])
def test_a_start_that_cannot_be_code_is_a_warning(sets, pack, start, warned):
    first = (bytes(6) + bytes.fromhex(start)[::-1]).ljust(0x8000, b"\0")
    answer = identified(pack("dueld.zip", sets["dueld"] | {"dld.03": first}))
    assert answer.result.key == "dead"
    assert ("bad_reset_vector" in findings(answer)) == warned


def test_an_image_without_a_catalogue_is_not_named(tmp_path):
    (tmp_path / "a.bin").write_bytes(b"Nu")
    found = attrs.asdict(identified(tmp_path / "a.bin", board="raw", base=0).result)
    assert (found["game"], found["key"], found["program_size"]) == (None, "none", 2)


def test_the_verdict_says_when_only_the_layout_matches(sets, pack):
    files = {file: data[::-1] for file, data in sets["duel"].items()}
    assert "layout of duel.zip alone" in identified(pack("duel.zip", files)).coverage.scope
    assert "files of exact.zip" in identified(pack("exact.zip", sets["duel"])).coverage.scope
