import tomllib

import pytest
import tomlkit
from hypothesis import given
from hypothesis import strategies as st

from port.core.errors import FormatError
from port.core.read import Snapshot
from port.core.toml import parse_toml


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("a = $1F", "a = 31"),
        ("a = [0X1f, -$10, +0x10]", "a = [31, -16, 16]"),
        ("a = $10:0X20", 'a = "$10:0X20"'),
        ("map = { $1a40 = $1b10 }", 'map = { "$1a40" = 0x1b10 }'),
        ("a = $1 # $2\nb = '$3'\nc = \"$4\"", "a = 1\nb = '$3'\nc = '$4'"),
        (
            'a = $1\nb = """\nmove #$10, d0 "x" $2\n"""',
            "a = 1\nb = '''\nmove #$10, d0 \"x\" $2\n'''",
        ),
        (r'path = "C:\users\new\roms"', 'path = "C:/users/new/roms"'),
        (r'path = ["a\tb", "c\d"]', 'path = ["a/tb", "c/d"]'),
        (r'path = "a\\b\u00e9"', "path = 'a\\b\u00e9'"),
        ('path = "a"\ntitle = "a\\tb"', 'path = "a"\ntitle = "a\tb"'),
    ],
)
def test_what_can_only_mean_one_thing_is_mended(typed, meant):
    assert parse_toml(typed, "x", paths=("path",)) == tomllib.loads(meant)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("a = \u201cb\u201d", "curly quotes"),
        ("a =\xa01", "invisible"),
        ("a = 1f00", "0x1000 or"),
        ("a = 001000", "0x1000 or"),
        ("a = 1\r\n; remark", "starts with #"),
        ("a = True", "lower case"),
        ("a = mvsc.zip", "in quotes"),
        (r'title = "a\q"', "starts an escape"),
        ("a = 0x1" + "0" * 16, "64 bits"),
    ],
)
def test_other_faults_name_their_cause(typed, cause):
    with pytest.raises(FormatError, match=rf"x\.toml.*{cause}"):
        parse_toml(typed, "x.toml")


@pytest.mark.parametrize(
    ("data", "cause"),
    [("a = 1".encode("utf-16-le"), "UTF-16 without"), ('a = "é"'.encode("cp1252"), "byte 5 ")],
)
def test_an_encoding_that_cannot_be_told_is_named(data, cause):
    with pytest.raises(FormatError, match=cause):
        Snapshot("x", data).toml()


texts = st.text("$0xX1f:.\\\"'#= \n[", max_size=12)


@given(st.dictionaries(texts, texts | st.lists(texts | st.integers(-99, 99), max_size=3)))
def test_mending_leaves_valid_toml_as_it_is(data):
    assert parse_toml("mend = $1\n" + tomlkit.dumps(data), "x") == {"mend": 1} | data
