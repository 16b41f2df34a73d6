import json
import re

import pytest

from port.store.facts import add_fact
from port_controls.checks.support.misleading import PORT, Misleading

# A formula, markup for HTML, rich and MathJax, a colour, a title, a C1 control and a bidi override.
AWKWARD = '=1+1<img src=x onerror="x">[red]:smile:$x$\x1b[31m\x1b]0;x\x07\x9b2J\u202eEND'


@pytest.fixture(scope="session")
def awkward():
    return AWKWARD


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """A small workspace with that text wherever someone else could have put it."""
    made = Misleading(tmp_path_factory.mktemp("awkward"), ("jab", "kick", "throw", "super"))
    quoted, root = json.dumps(AWKWARD), made.root
    (root / "roms/host.bin").rename(root / f"roms/{AWKWARD}")
    text = (root / "port.toml").read_text()
    made.write("port.toml", text.replace('"roms/host.bin"', json.dumps(f"roms/{AWKWARD}")))
    made.append("port.toml", f'[ports.{PORT}]\ndonor = "donor"\nhost = "host"\nfighter = 2\n')
    for name in ("host", "donor"):
        made.append(
            "port.toml",
            f"""
[sets.{name}.game]
title = {quoted}
id_step = 2
id_offset = 0x52
fighters = {{ "0x00" = "Plain", "0x02" = {quoted} }}
labels = {{ {quoted} = 0x1000 }}
[[sets.{name}.game.tables]]
name = {quoted}
address = 0x1010
stride = 2
kind = "value"
view = "data"
count = 3
""",
        )
    config = root / f"builds/{PORT}.toml"
    made.write(config, f"title = {quoted}\n{config.read_text()}")
    contract = made.contract.read_text()
    made.write(made.contract, re.sub('"Vesper plays.*', lambda _: quoted, contract))
    made.append(made.contract, f'[[lanes]]\nid = "odd"\nexpect = {quoted}\n')
    made.write("notes/throws.md", f"# Throws {AWKWARD}\n\nThe throw {AWKWARD}\n")
    add_fact(made.workspace, "host", AWKWARD, source=AWKWARD, tier="declared")
    mixed = {AWKWARD: [{AWKWARD: 1}, {"other": AWKWARD}, 3]}
    made.run(
        "odd", ("jab",), artifacts=(made.retain("odd", "input", "x"), made.report("odd", mixed))
    )
    return made
