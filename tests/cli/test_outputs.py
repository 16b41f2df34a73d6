"""An output's name is one slip away from a ROM that git cannot bring back."""

import shutil

import pytest

import port
from port.core.errors import FileError

KEPT = (
    "roms/donor/xmvsf.zip",
    "port.toml",
    "builds/basalt.toml",
    "ledgers/host.toml",
    "receipts/builds/vesper.json",
)
WRITERS = (
    "dump host --view data",
    "labels host --format mame",
    "rebase host --range 0x400:0x410 --to 0x1000",
    "patch create roms/host/mvsc.zip out/mvsc.zip",
    "patch apply roms/host/mvsc.zip hack.bps",
    "package create vesper",
    "package apply vesper.port.json",
)


@pytest.fixture
def root(cli, demo, tmp_path):
    shutil.copytree(demo[0], tmp_path, dirs_exist_ok=True)
    return tmp_path


def test_no_command_writes_over_a_set_or_a_record(cli, root):
    for name in KEPT:
        before = (root / name).read_bytes()
        for command in WRITERS:
            ran = cli(*command.split(), "--out", name)
            assert (ran.status, "would replace" in ran.err) == (2, True), (command, name)
        assert (root / name).read_bytes() == before


def test_a_set_is_spared_from_outside_the_workspace_and_through_a_link(root, tmp_path_factory):
    away = tmp_path_factory.mktemp("away")
    (root / "roms").rename(away / "roms")
    (root / "roms").symlink_to(away / "roms")
    with pytest.raises(FileError, match="the set donor"):
        port.create_package(port.open_workspace(root), "vesper", away / "roms/donor/xmvsf.zip")


def test_the_library_spares_them_too(root, monkeypatch):
    monkeypatch.chdir(root.parent)
    with pytest.raises(FileError, match="the set host"):
        port.apply_package("vesper.port.json", [], root / "roms/host/mvsc.zip")


def test_an_earlier_output_and_an_unpinned_hack_are_written_again(cli, root):
    with (root / "port.toml").open("a") as file:
        file.write('[sets.hack]\npath = "hack.bin"\nbase = "host"\n')
    for name in ("hack.bin", "builds/cut.bin"):
        assert cli("labels", "host", "--format", "mame", "--out", name).status == 0
        assert cli("dump", "host", "--view", "data", "--out", name).status == 0
        assert (root / name).stat().st_size == 4 << 20


def test_slips_with_the_demos_config_are_named(cli, root):
    assert "give vesper" in cli("build", "vesper.toml").err
    text = (root / "builds/vesper.toml").read_text()
    findings = port.check(port.open_workspace(root), text=text).findings
    (remedy,) = {finding.next for finding in findings if finding.code == "claimed_by_another"}
    assert "`build`" in remedy
    assert "--release" not in remedy
