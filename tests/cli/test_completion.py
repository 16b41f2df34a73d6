"""Completion, through the script that each shell is given."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

BASH = """
eval "$(portkernel completion bash)"
function=$(complete -p portkernel | sed 's/.*-F \\([^ ]*\\).*/\\1/')
for COMP_LINE in "$@"; do
    COMP_POINT=${#COMP_LINE} COMP_TYPE=9
    $function portkernel 2>/dev/null
    echo ${COMPREPLY[*]}
done
"""
OFFERS = {
    "cap": "capacity",
    "survey ho": "host hot.zip",
    "measure ": "vesper",
    "status ": "vesper wide",
    "build w": "wide",
    "facts ad": "add",
    "facts add host x --ti": "--tier",
    "rig snapshot do": "donor",
    "tiles --board cps2-w": "cps2-wide",
    "measure --root 'another one' ": "other",
    "measure --root builds ": "",
}


@pytest.fixture
def shell(tmp_path):
    (tmp_path / "port.toml").write_text(
        'format = 1\n[sets.host]\n[sets.donor]\n[sets."ho$(x)"]\n[ports.vesper]\n'
    )
    for name, text in {
        "builds/wide.toml": "",
        "builds/port.toml.bak": "",
        "hot.zip": "",
        "another one/port.toml": "[ports.other]",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run(name, *words):
        if not shutil.which(name):
            pytest.skip(f"{name} is not installed")
        env = {**os.environ, "PATH": path, "HOME": str(tmp_path / "builds")}
        done = subprocess.run([name, *words], cwd=tmp_path, env=env, capture_output=True, text=True)
        return done.stdout.splitlines()

    return run


def test_bash(shell):
    lines = shell("bash", "-c", BASH, "bash", *(f"portkernel {typed}" for typed in OFFERS))
    assert dict(zip(OFFERS, lines, strict=True)) == OFFERS


def test_fish(shell):
    script = "portkernel completion fish | source; complete -C 'portkernel status v'"
    assert [line.split()[0] for line in shell("fish", "--no-config", "-c", script)] == ["vesper"]
