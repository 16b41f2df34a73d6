"""Blockers come first, many to a page, and all can be reached."""

import pytest

from port_controls.checks.support.misleading import Misleading

PATCHES = 13
GAPS = "".join(f'[code.c{n}]\nsource = "rts"\n' for n in range(12))


@pytest.fixture(scope="module")
def client(kernel, tmp_path_factory):
    project = Misleading(tmp_path_factory.mktemp("paged"), ("jab",))
    for n in range(PATCHES):
        patch = f'[patches.p{n}]\nat = {0x1002 + 2 * n}\nbytes = "4e71"\nexpect = "{n:04x}"\n'
        project.append("builds/vesper.toml", patch)
    project.append("builds/vesper.toml", GAPS)
    with kernel.serve("--root", project.root) as server:
        yield server


def own(told):
    """Each patch's blocker quotes what that patch expects."""
    return [n for n in range(PATCHES) if any(f"not {n:04x}" in one["message"] for one in told)]


def test_a_check_gives_its_blockers_before_its_coverage(client):
    assert len(own(client.call("port_check", build="vesper")["findings"])) >= 8
    assert len(client.last_line) < 8000
    page = client.call("port_check", build="vesper", list="findings")["result"]["items"]
    assert len(own(page)) >= 8
    assert own(client.pages("port_check", build="vesper", list="findings")) == [*range(PATCHES)]


def test_a_limit_gives_the_findings_and_the_coverage_whole(client):
    whole = client.call("port_check", build="vesper", limit=50)
    assert own(whole["findings"]) == [*range(PATCHES)]
    assert {"abridged", "clipped"}.isdisjoint(one["code"] for one in whole["findings"])
    assert whole["coverage"]["not_examined"]


def test_every_blocker_of_a_port_has_its_own_message(client):
    assert len(client.call("blocker_summary", port="vesper")["result"]["items"]) >= 8
    assert own(client.pages("blocker_summary", port="vesper")) == [*range(PATCHES)]
    assert own(client.pages("port_brief", port="vesper", list="blockers")) == [*range(PATCHES)]
    brief = client.call("port_brief", port="vesper", limit=50)["result"]
    assert own(brief["blockers"]) == [*range(PATCHES)]
