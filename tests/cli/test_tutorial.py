"""The tutorial, followed step by step. Each excerpt of output must be in what was last printed."""

import os
import re
import shlex
import shutil
import subprocess
import zipfile
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs/tutorial.md"


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {info.filename: info.CRC for info in archive.infolist()}


def test_the_tutorial(cli, demo):
    printed = ""
    for language, text in re.findall(r"```(\w+)\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL):
        if language == "toml":
            verb, name = re.match(r"# (Add|Write) to (\S+)", text).groups()
            with Path(name).open("a" if verb == "Add" else "x", encoding="utf-8") as file:
                file.write(text)
        elif language == "text":
            for excerpt in text.split("...\n"):
                assert " ".join(excerpt.split()) in printed
        else:
            for words in map(shlex.split, text.splitlines()):
                if words[:2] == ["portkernel", "demo"]:
                    shutil.copytree(demo[0], words[-1])
                elif words[0] == "portkernel":
                    ran = cli(*words[1:])
                    assert ran.status in (0, 1), ran.err
                    printed = ran.prose
                elif words[0] == "cd":
                    os.chdir(words[1])
                elif words[0] != "mame":  # the controls run the set below in MAME
                    subprocess.run(words, check=True)
    proven = members(demo[0] / "out/mvsc.zip")
    assert members("out/mvsc.zip") == members("player/mvsc.zip") == proven
