"""Text from ROMs, plugins and notes stays text: on the terminal, in CSV and in scripts."""

import base64
import csv
import io
import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
import tomlkit
from hypothesis import given
from hypothesis import strategies as st

import port
from port.analysis.listing.annotations import Annotation
from port.cli import main
from port.core.result import conclude
from port.views.labels import script
from port.views.rows import write_csv
from port.views.words import printable_config

# Each must show the text. TEXT stands for it.
COMMANDS = """
demo --out roms/TEXT
init roms/TEXT.gone
init --host codex --print --roms ../TEXT
identify
identify host
status
measure
report vesper --out TEXT.html
footprint donor --fighter 2
capacity host
tiles --object-ram TEXT.gone
match donor host --carry --list workspace
rows host --fighter 2
idsafety host --id 4
discover host
layouts host
idtables host donor
survey host
read host --at 0x1000
picture host --fighter 2 --out a.png
labels host --format mame --out TEXT.cmd
dump host --view data --out TEXT.bin
check vesper
build vesper --accept-sets
ledger host --release TEXT
rebase host --range 0x1000:0x1004 --to 0x1010
merge host donor donor
package create vesper --out TEXT.zip
patch create roms/TEXT roms/donor.bin --out TEXT.bps
facts
facts --csv
facts add host TEXT --tier declared --source x
acceptance vesper
rig snapshot roms/TEXT.gone --frame 1
rig authorise TEXT --by x
controls TEXT
serve --root TEXT.gone
export --print
plugins
plugin new host --name mine --out TEXT.plugin
completion TEXT
""".strip().splitlines()


def test_on_the_terminal(project, awkward, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(project.root, tmp_path / "copy"))
    (tmp_path / awkward).mkdir()
    config = Path("port.toml")  # an unpinned set's file is named in every answer
    config.write_text(re.sub("sha256 = .*", "", config.read_text(), count=1))
    (tmp_path / "broken.py").write_text(f"raise RuntimeError({awkward!r})")
    (info := tmp_path / "broken-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: broken\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[portkernel]\nbroken = broken\n")
    parser = main.build_parser()
    monkeypatch.setattr(main, "build_parser", lambda *_: parser)
    monkeypatch.setenv("COLUMNS", "2000")
    assert {line.split()[0] for line in COMMANDS} == set(
        parser._subparsers._group_actions[0].choices
    )
    raw, silent = [], []
    for line in COMMANDS:
        with monkeypatch.context() as patch:
            if line == "plugins":
                patch.syspath_prepend(tmp_path)
            main.main([word.replace("TEXT", awkward) for word in shlex.split(line)])
        printed = "".join(capsys.readouterr())
        raw += [line] * (not printed.replace("\n", "").isprintable())
        silent += [line] * ("[red]:smile:" not in printed)
    assert (raw, silent) == ([], [])


@pytest.mark.parametrize("start", ["=", "+", "-", "@", " =", "\uff1d", "a;=", '"=', "\t=", "\r="])
def test_in_csv_no_cell_is_a_formula(start):
    finding = port.Finding("code", "note", "-0x10", f"{start}SUM(A1)", 'two\nlines, "quoted"')
    result = conclude(port.Range(0, 1), [finding], port.Coverage("a test"), {})
    write_csv(file := io.StringIO(), result, "findings", slice(None))
    [row] = csv.DictReader(io.StringIO(file.getvalue()))
    assert row["message"].endswith("SUM(A1)")
    assert all(part.lstrip(' "')[0] not in "=+-@\uff1d\t\r" for part in row["message"].split(";"))
    assert (row["place"], row["next"]) == ("-0x10", r'two\nlines, "quoted"')


TEXT = st.text(st.sampled_from("\"'`$@;|#/\\\n\r\0{}<>!~ a1\u202e") | st.characters(), max_size=400)


@given(TEXT, TEXT)
def test_in_scripts_it_adds_no_command(name, comment):
    """Each script has the lines that it would have for plain words, and nothing else in them."""
    odd = [Annotation(0x1000, "function", f"{name}x", f"{comment}x")]
    plain = [Annotation(0x1000, "function", "NAME", "WORDS")]
    words = "[A-Za-z0-9 _.,:;$()'-]+"
    encoded = re.escape(base64.b64encode(b"WORDS").decode())
    for format in ("mame", "ghidra", "radare2"):
        pattern = re.escape(script(format, plain)).replace("NAME", "[A-Za-z_][A-Za-z0-9_]*")
        pattern = pattern.replace("WORDS", words).replace(encoded, "[A-Za-z0-9+/=]+")
        assert re.fullmatch(pattern, script(format, odd))


def test_a_printed_config_keeps_its_value(awkward):
    value = {"path": f"{awkward}\U000e0001"}
    for dumps, loads in ((tomlkit.dumps, tomlkit.loads), (json.dumps, json.loads)):
        printed = printable_config(dumps(value))
        assert printed.strip().isprintable() and loads(printed) == value
