import json
import random
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

import port
from port.build.sets import write_zip
from port.cli.main import main
from port.core.errors import PatchError

NOISE = random.Random(1).randbytes(4096)
UNIQUE = bytes(random.Random(2).sample(range(256), 256))


@pytest.fixture
def patch(tmp_path, monkeypatch, capsys):
    """Runs `portkernel patch` over these files, and gives the exit status and the JSON."""
    monkeypatch.chdir(tmp_path)

    def run(words, **files):
        for name, data in files.items():
            if isinstance(data, dict):
                write_zip(tmp_path / f"{name}.zip", data)
            else:
                (tmp_path / name).write_bytes(data)
        return main(["patch", *words.split(), "--json"]), json.loads(capsys.readouterr().out)

    return run


def codes(answer):
    return [finding["code"] for finding in answer["findings"]]


@st.composite
def hacks(draw):
    old = (
        draw(st.binary(max_size=60)) * draw(st.integers(1, 4)) + NOISE[: draw(st.integers(0, 300))]
    )
    cuts = st.tuples(st.integers(0, 400), st.integers(0, 80)).map(lambda c: old[c[0] :][: c[1]])
    runs = st.tuples(st.binary(min_size=1, max_size=3), st.integers(1, 40)).map(
        lambda r: r[0] * r[1]
    )
    return old, b"".join(draw(st.lists(cuts | runs | st.binary(max_size=20) | st.just(old))))


@pytest.mark.parametrize("format", ["ips", "bps"])
@given(hack=hacks())
def test_a_patch_rebuilds_the_new_file(format, hack):
    old, new = hack
    assert port.apply_patch(old, port.create_patch(old, new, format)) == new


def test_row_24_no_record_starts_where_the_offset_spells_eof():
    old = bytes(0x454F50)
    new = old[:0x454F46] + b"\1" + old[0x454F47:]
    assert (
        port.create_patch(old, new, "ips") == b"PATCH" + bytes.fromhex("454f45 0002 0001") + b"EOF"
    )
    new = old[:0x444F47] + (b"\1\2" * 0x8001)[:0x10001] + old[0x454F48:]
    made = port.create_patch(old, new, "ips")
    assert made.count(b"EOF") == 1
    assert port.apply_patch(old, made) == new


def test_row_25_ips_at_its_size_boundaries():
    assert port.apply_patch(b"\1\2", port.create_patch(b"\1\2", b"\1\2\0\0", "ips")) == b"\1\2\0\0"
    assert port.create_patch(b"\1\2\3\4", b"\1\2", "ips") == b"PATCHEOF\0\0\2"
    old = bytes(1 << 24)
    assert port.create_patch(old, old[:-1] + b"\1", "ips") == b"PATCH\xff\xff\xff\0\1\1EOF"
    old = bytes(0x1010001)
    with pytest.raises(PatchError, match=r"0x1010000.*BPS"):
        port.create_patch(old, old[:-1] + b"\1", "ips")


def test_row_26_a_bps_with_metadata_growth_and_an_overlapping_copy(patch, tmp_path):
    made = bytes.fromhex("425053318288816d849780074c6930a493b094e7091807")
    assert patch("apply old p --out new", old=b"AB", p=made)[0] == 0
    assert (tmp_path / "new").read_bytes() == b"ABABABAB"
    status, answer = patch("apply old p --out other", p=made[:-1] + bytes([made[-1] ^ 0xFF]))
    assert (status, answer["error"]["code"]) == (2, "bad_patch")
    assert not (tmp_path / "other").exists()


@pytest.mark.parametrize(("source", "target"), [(0, 2048), (3, 2053), (2501, 7)])
def test_row_29_moved_bytes_are_copied_by_bps_and_named_for_ips(patch, tmp_path, source, target):
    old, new = bytearray(4096), bytearray(4096)
    old[source : source + 256] = new[target : target + 256] = UNIQUE
    assert codes(patch("create old new --out p.bps", old=old, new=new)[1]) == []
    made = (tmp_path / "p.bps").read_bytes()
    assert len(made) < 50
    assert not any(UNIQUE[at : at + 3] in made for at in range(254))
    assert "patch_holds_game_bytes" in codes(patch("create old new --out p.ips")[1])


def test_a_patch_with_a_donors_bytes_is_written_only_on_request(patch, tmp_path):
    files = {"old": bytes(999), "new": bytes(101) + NOISE[77:677] + bytes(298), "donor": NOISE}
    assert codes(patch("create old new --out p.bps", **files)[1]) == ["patch_may_hold_donor_bytes"]
    status, answer = patch("create old new --out q.bps --donor donor")
    [finding] = answer["findings"]
    assert (status, (tmp_path / "q.bps").exists()) == (1, False)
    assert "600 bytes of the donor" in finding["message"]
    assert "package create" in finding["next"]
    assert patch("create old new --out q.bps --donor donor --allow-game-bytes")[0] == 0
    assert NOISE[77:677] in (tmp_path / "q.bps").read_bytes()
    assert codes(patch("create old new --out p.bps --donor other", other=NOISE[::-1])[1]) == []


@pytest.mark.parametrize("format", ["ips", "bps"])
def test_row_16_patches_aimed_at_a_zip_apply_to_its_members(patch, tmp_path, format):
    old = {"p.03": b"AAAA", "p.04": b"CCCC", "p.05": b"DDDD"}
    new = old | {"p.03": b"AAAB", "p.05": b"DDDDE"}
    status, answer = patch(f"create old.zip new.zip --out p.{format}", old=old, new=new)
    assert status == 2
    assert f"p.{format}.zip" in answer["error"]["remedy"]
    assert patch(f"create old.zip new.zip --out p.{format}.zip")[0] == 0
    assert patch(f"apply old.zip p.{format}.zip --out made.zip")[0] == 0
    with zipfile.ZipFile(tmp_path / "made.zip") as made:
        assert {name: made.read(name) for name in made.namelist()} == new


def test_an_ips_that_names_no_member_is_refused_until_one_is_given(patch):
    files = {"old": {"p.03": b"AAAA", "p.04": b"AAAA"}, "p": b"PATCH\0\0\3\0\1BEOF"}
    assert patch("apply old.zip p --out new.zip", **files)[0] == 2
    [file] = patch("apply old.zip p --out new.zip --member P.04")[1]["result"]["files"]
    assert (file["name"], file["new_crc32"]) == ("p.04", "0x0204594b")


def test_no_output_replaces_an_input(patch, tmp_path):
    assert patch("apply old p --out old", old=b"AAAA", p=b"PATCH\0\0\3\0\1BEOF")[0] == 2
    assert (tmp_path / "old").read_bytes() == b"AAAA"
