"""A player's own keys, as MAME keeps them."""

import pytest

from port.core.errors import FormatError
from port.rig.controller import controller_file

KEYS = """<?xml version="1.0" encoding="{}"?>
<mameconfig><system><input>
<port type="P1_BUTTON1"><newseq type="standard">KEYCODE_Z</newseq></port>
</input></system></mameconfig>
"""


def saved(folder, encoding):
    (path := folder / "default.cfg").write_text(KEYS.format(encoding), "ascii")
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "windows-1252"])
def test_the_keys_are_taken(tmp_path, encoding):
    assert b"KEYCODE_Z" in controller_file(saved(tmp_path, encoding))


@pytest.mark.parametrize("encoding", ["ansi", "shift_jis"])
def test_an_encoding_that_cannot_be_read_is_named_as_the_cause(tmp_path, encoding):
    with pytest.raises(FormatError, match="declares an encoding"):
        controller_file(saved(tmp_path, encoding))
