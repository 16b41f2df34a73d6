"""A slip in a config is named, with what to write."""

import pytest

import port
from port.core.errors import FormatError


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('format = "1"\nhost = "host"', "Write format = 1, without quotes"),
        ('format = 1.0\nhost = "host"', "format is 1.0"),
        ('format = 1\nhost = "host"\n[[hooks]]\nat = 1', "[hooks.NAME], not [[hooks]]"),
        ('format = 1\nhost = "host"\n[[hooks.a]]\nat = 1', "[hooks.a], not [[hooks.a]]"),
        ('format = 1\nhost = "hots"', "no set has the id 'hots', try host"),
    ],
)
def test_the_error_says_what_to_write(tmp_path, text, said):
    (tmp_path / "port.toml").write_text('format = 1\n[sets.host]\npath = "host.bin"\n')
    (tmp_path / "q.toml").write_text(text)
    with pytest.raises(FormatError) as caught:
        port.build_set(port.open_workspace(tmp_path), tmp_path / "q.toml")
    assert said in f"{caught.value.cause} {caught.value.remedy}"
