import json
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

import port
from port.cli.main import main
from port.rom.patches.files import read_patch

GROWS = bytes.fromhex("425053318288816d849780074c6930a493b094e7091807")


def applied(patch, source):
    return read_patch(patch, "test").apply(source)


def test_bps_with_metadata_growth_and_an_overlapping_copy():
    assert applied(GROWS, b"AB") == b"ABABABAB"
    with pytest.raises(port.PortError, match="own checksum"):
        applied(GROWS[:-1] + b"\xf8", b"AB")
    with pytest.raises(port.PortError, match="which is what it makes"):
        applied(GROWS, b"ABABABAB")


def test_ips_around_the_offset_that_spells_eof():
    patch = b"PATCH" + bytes.fromhex("454f45 0002 0001") + b"EOF"
    assert applied(patch, bytes(0x454F50)) == bytes(0x454F46) + b"\1" + bytes(9)
    with pytest.raises(port.PortError, match="0x454f46"):
        applied(b"PATCH" + bytes.fromhex("454f46 0001 01") + b"EOF", b"")


@pytest.mark.parametrize(
    ("source", "body", "target"),
    [
        ("0102", "000003 0001 00 454f46", "01020000"),
        ("01020304", "454f46 000002", "0102"),
        ("01020304", "000001 0000 0004 aa 000002 0001 bb 454f46", "01aabbaaaa"),
    ],
)
def test_ips_grows_cuts_and_repeats(source, body, target):
    assert applied(b"PATCH" + bytes.fromhex(body), bytes.fromhex(source)).hex() == target


@pytest.mark.parametrize(
    ("patch", "why"),
    [
        (b"PATCH", "without EOF"),
        (b"PATCH\0\0\0\0\5ab", "inside the record"),
        (b"PATCH\0\0\0\0\0\0\0aEOF", "is empty"),
        (b"PATCH" + b"\0\0\0\0\0\xff\xffa" * 5000 + b"EOF", "more than 256 MiB"),
        (b"PATCHEOF\n", "has 1 byte after its EOF"),
        (b"BPS1", "too early"),
        (b"UPS1....", "neither"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_patch_is_refused(patch, why):
    with pytest.raises(port.PortError, match=why):
        applied(patch, b"AB")


def test_a_bps_that_lies_is_refused(make):
    for actions, size, why in (
        (make.number(1 << 2 | 2) + make.number(3), None, "outside the file"),
        (make.number(1 << 2 | 3) + make.number(0), None, "outside the file"),
        (make.number(1 << 40), None, "past the size"),
        (make.number(1 << 2 | 1) + b"no", None, "checksum that it states"),
        (b"", 1 << 40, "the limit"),
    ):
        with pytest.raises(port.PortError, match=why):
            applied(make.sealed(b"AB", b"BA", actions, size), b"AB")


@given(st.binary(max_size=24))
def test_any_actions_give_the_stated_target_or_a_clear_error(make, actions):
    try:
        assert applied(make.sealed(b"ABCD", b"ABCDAB", actions), b"ABCD") == b"ABCDAB"
    except port.PortError as error:
        assert "damaged BPS" in error.cause


def test_a_patch_needs_its_base_and_is_never_stacked(tmp_path, make):
    (tmp_path / "base").write_bytes(b"AB")
    (tmp_path / "two").mkdir()
    for name in ("a.bps", "two/a.bps", "two/b.bps", "no-ending"):
        (tmp_path / name).write_bytes(GROWS)
    base = port.load(tmp_path / "base", board="raw", base=0)
    assert port.load(tmp_path / "no-ending", hack_of=base).program.data == b"ABABABAB"
    with pytest.raises(port.PortError, match="--hack-of"):
        port.load(tmp_path / "a.bps")
    with pytest.raises(port.PortError, match="never stacked"):
        port.load(tmp_path / "two", hack_of=base)
    with zipfile.ZipFile(tmp_path / "packed.zip", "w") as archive:
        archive.writestr("hack/a.bps", GROWS)
        archive.writestr("hack/notes.md", "Apply to AB.")
    assert port.load(tmp_path / "packed.zip", hack_of=base).program.data == b"ABABABAB"


def test_the_base_of_a_patch_is_loaded_with_the_options_given(tmp_path, make, capsys):
    (tmp_path / "base.bin").write_bytes(bytes.fromhex("7001 7202 4e75"))
    (tmp_path / "a.ips").write_bytes(make.ips({2: bytes.fromhex("4e75")}))
    loading = ["--board", "raw", "--base", "0x1000", "--entry", "0x1000", "--no-cache", "--json"]
    main(["survey", str(tmp_path / "a.ips"), "--hack-of", str(tmp_path / "base.bin"), *loading])
    assert json.loads(capsys.readouterr().out)["result"]["lists"]["instructions"] == 2
