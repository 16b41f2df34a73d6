"""MAME runs its script in the `read` control. Neither Ghidra nor radare2 runs here."""

import base64
import re
from unittest.mock import MagicMock

import pytest

from port.analysis.listing.annotations import Annotation
from port.views.labels import script

AWKWARD = 'a";quit\n`id` $(id) @ 0 | > x //\\ \u202e'
LINES = {
    "mame": r'//.*|comadd 0x\w+,"[^"\\/\n]*"',
    "radare2": r"#.*|e [\w.=]+|fs [\w*]+|(f \w+ 1|af \w+|CCu base64:[\w+/=]+) @ 0x\w+",
}


def run_in_ghidra(path):
    """Against stand-ins for the functions of its flat API."""
    api = MagicMock()
    api.getSourceFile().getAbsolutePath.return_value = path
    api.toAddr.side_effect = int
    api.getFunctionAt.return_value = api.getPreComment.return_value = None
    names = "getSourceFile toAddr createLabel currentProgram disassemble getFunctionAt"
    names += " createFunction getPreComment setPreComment"
    exec(path.read_text(), {name: getattr(api, name) for name in names.split()})
    return api


@pytest.mark.parametrize("format", LINES)
def test_text_stays_text(format):
    notes = [
        Annotation(0x1000, "function", AWKWARD, AWKWARD),
        Annotation(0x1002, "label", AWKWARD, ""),
    ]
    text = script(format, notes)
    assert all(re.fullmatch(LINES[format], line, re.ASCII) for line in text.splitlines())
    assert len(set(re.findall(r"a__quit\w+", text))) == 2


def test_text_stays_text_in_ghidra(tmp_path):
    (tmp_path / "a.py").write_text(
        script("ghidra", [Annotation(0x1000, "label", AWKWARD, AWKWARD)])
    )
    [((address, name, _), _)] = run_in_ghidra(tmp_path / "a.py").createLabel.call_args_list
    assert (address, name.isidentifier()) == (0x1000, True)


def test_the_command_writes_functions_tables_and_labels(built, command, tmp_path):
    at, symbols = built.at, ("--symbols", built.folder / "a.nm")
    command("labels", *symbols, "--format", "ghidra", "--out", tmp_path / "a.py")
    api = run_in_ghidra(tmp_path / "a.py")
    api.createFunction.assert_any_call(at["helper"], "helper")
    api.createLabel.assert_any_call(at["counter"], "counter", True)
    comments = dict(call.args for call in api.setPreComment.call_args_list)
    assert comments[at["cases"]].startswith("jump table of 2 (word_offset")

    command("labels", *symbols, "--format", "radare2", "--out", tmp_path / "a.r2")
    encoded = re.search(rf"base64:(\S+) @ {at['helper']:#08x}", (tmp_path / "a.r2").read_text())[1]
    assert base64.b64decode(encoded).startswith(b"function, reached: a call leads here")


def test_it_never_replaces_a_symbol_file(command, tmp_path):
    (file := tmp_path / "a.sym").write_text("start = $21000")
    reply = command("labels", "--symbols", file, "--format", "mame", "--out", file, "--json")
    assert "is an input" in reply["error"]["message"]
