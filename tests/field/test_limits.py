import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from port.build.package import format as package
from port.core import read, toml
from port.ops.context.notes import NOTE_BYTES
from port.plan.graphics import png
from port.plan.load import MATERIAL_LIMIT
from port.rig.inp import INP_LIMIT
from port.rom import archives, containers
from port.rom.layout import REGION_LIMIT
from port.rom.patches import files, ips
from port.views import sprites
from port.workspace.file_index import MOST_FILES
from port.workspace.hints.files import SYMBOLS_LIMIT
from port.workspace.hints.symbols import LINE_LIMIT

ROOT = Path(__file__).parents[2]
LIMITS = {
    "files in an archive or folder": archives.MEMBER_LIMIT,
    "folders within folders": containers.DEPTH_LIMIT,
    "an archive's directory": archives.DIRECTORY_LIMIT,
    "an archive, unpacked": containers.SIZE_LIMIT,
    "one file, or one region": REGION_LIMIT,
    "one patch": files.SIZE_LIMIT,
    "the patches in an archive or folder": files.BUNDLE_LIMIT,
    "the files that those patches make": files.SET_LIMIT,
    "records in an IPS patch": ips.RECORD_LIMIT,
    "bytes that an IPS patch writes, repeats included": ips.WRITE_LIMIT,
    "the file that a BPS patch makes": REGION_LIMIT,
    "a port package": package.SIZE_LIMIT,
    "bytes that a package copies": 2 * REGION_LIMIT,
    "a config, ledger or receipt": read.TEXT_LIMIT,
    "a note that the [context tools](context.md#notes) read": NOTE_BYTES,
    "nesting in TOML": toml.DEPTH_LIMIT,
    "values in a JSON file": read.VALUE_LIMIT,
    "a binary, source file or PNG in a build": MATERIAL_LIMIT,
    "pixels in a PNG that is read": png.PIXEL_LIMIT,
    "pixels in a sprite sheet that is drawn": sprites.PIXEL_LIMIT,
    "a symbol file": SYMBOLS_LIMIT,
    "characters in a line of a symbol file": LINE_LIMIT,
    "an input recording, unpacked": INP_LIMIT,
    "files in a workspace that the server indexes": MOST_FILES,
}


def test_the_manual_states_the_limits_that_the_code_has():
    page = (ROOT / "docs/limits.md").read_text("utf-8")
    rows = re.findall(r"(?m)^\| ([^|]+) \| ([\d,]+)( MiB)? \|$", page)
    stated = {what: int(n.replace(",", "")) << (20 if mib else 0) for what, n, mib in rows}
    assert stated == LIMITS


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
def test_what_is_past_a_limit_is_refused_under_a_1_gb_cap_and_a_real_set_is_not():
    command = [sys.executable, ROOT / "benchmarks/limits.py", "--json"]
    report = json.loads(subprocess.check_output(command, timeout=300))
    assert [row for row in report["refusals"] if row["expected"] not in row["said"]] == []
    kinds = {row["case"].split()[0] for row in report["refusals"]}
    assert kinds >= {"zip", "7z", "IPS", "BPS", "package", "PNG"}
    assert max(len(row["said"]) for row in report["refusals"]) < 4000
    assert report["written"] == []
