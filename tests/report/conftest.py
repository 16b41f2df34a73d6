"""One workspace of the sample games, with markup wherever a person or a plugin chooses the text."""

import functools
import json

import attrs
import pytest

from port.cli.demo_files import write_demo
from port.store.reviews import record_review
from port.views.report.gather import gather
from port.workspace.port_toml import open_workspace
from port_controls.checks.support.ledgers import Project

PLACES = ("title", "game", "name", "mission", "expect", "saw", "owner", "purpose")


def markup(place):
    """It would break out of text, either kind of attribute and a script, and then run."""
    return f"{place}'\"></script><img src=x onerror=\"window.ran='{place}'\">`{{{{7*7}}}}"


@pytest.fixture(scope="session")
def injected():
    return {place: markup(place) for place in PLACES}


@pytest.fixture(scope="session")
def workspace(tmp_path_factory, injected):
    root = tmp_path_factory.mktemp("report")
    write_demo(root)
    text = {place: json.dumps(value) for place, value in injected.items()}

    def edit(path, old="", new="", more=""):
        (root / path).write_text((root / path).read_text().replace(old, new) + more)

    edit("port.toml", more=f"[sets.donor.game]\ntitle = {text['game']}\n")
    edit("port.toml", more=f'[sets.host.game]\nfighters."0x06" = {text["name"]}\n')
    edit("builds/vesper.toml", '"Harbor Clash, with Vesper"', text["title"])
    project = Project(root, ["select"], port="vesper")
    edit("contracts/vesper.toml", '"select works"', text["expect"])
    edit("contracts/vesper.toml", "format = 1\n", f"format = 1\nmission = {text['mission']}\n")
    project.run("first", ["select"])
    record_review(
        project.workspace,
        "vesper",
        "first",
        ["select"],
        accept=False,
        reviewer="R",
        saw=injected["saw"],
    )
    project.write(
        "ledgers/host.toml",
        'format = 1\n[[claims]]\nspace = "program"\nstart = 0x3f0000\nend = 0x3f8000\n'
        f"owner = {text['owner']}\npurpose = {text['purpose']}\n",
    )
    opened = open_workspace(root)
    ports = {"vesper": opened.ports["vesper"]}  # so that basalt is a config alone
    return attrs.evolve(opened, ports=ports, loader=functools.cache(opened.rom))


@pytest.fixture(scope="session")
def report_of(workspace):
    return functools.cache(functools.partial(gather, workspace))
