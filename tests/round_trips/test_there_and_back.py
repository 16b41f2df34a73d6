"""Round trips through the cipher, graphics, sets, packages and journals.

Those of keys, tiles, sprites, patches and allocation ledgers are with their modules' tests.
"""

import hashlib
import random

import numpy as np
import py7zr
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import port
from port.boards.cps2.cipher import decrypt, store
from port.boards.cps2.graphics import SHUFFLE_BLOCK, colour, shuffle, unshuffle
from port.boards.cps2.key import DEAD_KEY, Key, encode_key
from port.boards.cps2.regions import join_region, split_regions
from port.boards.load import load_image
from port.build.sets import write_folder, write_zip
from port.core.codec import structure
from port.core.read import Snapshot
from port.evidence.acceptance.model import Review
from port.plan.graphics.png import colour_word
from port.rom.layout import STEPS, Layout, Part
from port.workspace.sealed import journal_line, parse_journal

few = settings(max_examples=10)
seeds = st.integers(0, 1 << 32)


def noise(seed, size):
    return random.Random(seed).randbytes(size)


@given(st.integers(0, (1 << 64) - 1), seeds, st.sets(st.integers(0, 31)))
def test_each_stored_word_reads_back_in_the_view_it_was_stored_for(master, seed, fetched):
    key, base, plain = Key(master, 0x4000), 0x3FE0, noise(seed, 64)  # across the key's limit
    stored = store(plain, key, [port.Range(base + 2 * n, base + 2 * n + 2) for n in fetched], base)
    opcodes = decrypt(stored, key, base)
    words = ((opcodes if n in fetched else stored)[2 * n : 2 * n + 2] for n in range(32))
    assert b"".join(words) == plain


@few
@given(seeds, st.integers(1, 2))
def test_shuffling_undoes_unshuffling(seed, blocks):
    original = np.frombuffer(noise(seed, blocks * SHUFFLE_BLOCK), np.uint8)
    unshuffle(region := original.copy())
    assert not np.array_equal(region, original)
    shuffle(region)
    assert np.array_equal(region, original)


@given(st.integers(0, 0xFFFF))
def test_a_colour_of_the_board_gets_a_word_of_just_that_colour(word):
    assert colour(colour_word(colour(word))) == colour(word)


@st.composite
def sets(draw):
    """A layout of any kinds of interleaving, with gaps, and its files."""
    parts, at = [Part("a.key", "key", 0, 20, "plain")], 0
    for load in draw(st.lists(st.sampled_from(sorted(STEPS)), min_size=1, max_size=4)):
        (width, stride), size = STEPS[load], 8 * draw(st.integers(1, 40))
        for lane in range(0, stride, width):
            parts.append(Part(f"a.{len(parts):02}", "program", at + lane, size, load))
        at = parts[-1].end + 8 * draw(st.integers(0, 2))
    seed = draw(seeds)
    files = {part.name: noise(f"{seed}{part.name}", part.size) for part in parts}
    return Layout(tuple(parts)), files | {"a.key": encode_key(DEAD_KEY)}


@given(sets())
def test_any_layout_splits_into_the_files_it_was_joined_from(made):
    layout, files = made
    regions = {region: join_region(layout, region, files) for region in ("program", "key")}
    assert split_regions(layout, regions) == files


def write_7z(path, files):
    with py7zr.SevenZipFile(
        path, "w", filters=[{"id": py7zr.FILTER_LZMA2, "preset": 0}]
    ) as archive:
        for name, data in files.items():
            archive.writestr(data, name)


@pytest.mark.parametrize("write", [write_zip, write_7z, write_folder])
@few
@given(made=sets())
def test_a_written_set_loads_as_the_same_files(tmp_path_factory, write, made):
    layout, files = made
    write(path := tmp_path_factory.mktemp("set") / "a", files)
    image = load_image(path, layout=layout)
    assert image.files() == files
    program = {name: data for name, data in files.items() if name != "a.key"}
    assert split_regions(layout, {"program": image.program.data}) == program


HOST = noise("host", 0x400)
quoted = st.builds(lambda at, size: HOST[at:][:size], st.integers(0, 0x3FF), st.integers(1, 40))
contents = st.lists(quoted | st.binary(min_size=1, max_size=20), min_size=1, max_size=3)


@settings(max_examples=15)
@given(st.dictionaries(st.integers(0, 7), contents.map(b"".join), min_size=1, max_size=4))
def test_a_package_rebuilds_what_its_config_says(tmp_path_factory, writes):
    root, expected = tmp_path_factory.mktemp("package"), bytearray(HOST)
    config = 'format = 1\nhost = "a"\n'
    for slot, data in writes.items():
        expected[0x80 * slot : 0x80 * slot + len(data)] = data
        config += f'patches.p{slot} = {{at = {0x1000 + 0x80 * slot}, bytes = "{data.hex()}", '
        config += 'view = "data"}\n'
    entry = 'sets.a = {path = "a.bin", board = "raw", base_address = 0x1000, sha256 = '
    entry += f'"{hashlib.sha256(HOST).hexdigest()}"}}'
    (root / "a.bin").write_bytes(HOST)
    (root / "port.toml").write_text(f"format = 1\n{entry}\n")
    (root / "hack.toml").write_text(config)
    port.create_package(port.open_workspace(root), root / "hack.toml", root / "p.json")
    port.apply_package(root / "p.json", [root / "a.bin"], root / "b.bin")
    assert (root / "b.bin").read_bytes() == expected


words = st.text(st.characters(codec="utf-8") | st.sampled_from('\r\n\x85\u2028"\\'), max_size=20)


@given(st.lists(st.tuples(words, words), max_size=4), st.sampled_from([b"\n", b"\r\n"]))
def test_a_journal_reads_back_as_written(texts, newline):
    reviews = [Review("a", "b", "c", "accepted", who, saw, "", "", "", "") for who, saw in texts]
    ids, data = [None], b""
    for review in reviews:
        name, line = journal_line(review, 1, ids[-1])
        ids.append(name)
        data += line.replace(b"\n", newline)
    journal = parse_journal(Snapshot("a", data), 1, lambda line: structure(line, Review, "it"))
    assert journal.faults == ()
    assert [(e.id, e.record) for e in journal.entries] == list(zip(ids[1:], reviews, strict=True))
