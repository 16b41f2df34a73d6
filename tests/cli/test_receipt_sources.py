"""Every kernel file that runs for an answer is in a receipt that the answer cites."""

import functools
import importlib
import pkgutil
import shlex
import shutil
import sys
import threading
from pathlib import Path

import port
from port.cli import main
from port.ops.context.tools import CONTEXT_OPERATIONS
from port.ops.registry import OPERATIONS
from port.relocate.rebase import apply
from port.workspace.gate import PACKAGE
from port.workspace.source_files import sources_of
from port_controls.checks import MODULES, rebase
from port_controls.control import Trial, passes

COMMANDS = """
    identify host
    identify
    survey host --list jump_tables
    read host --at 0x6d0 --count 4
    capacity host --tiles
    rebase host --range 0x400:0x440 --to 0xf0000 --out moved.bin
    rows host --fighter 0x08
    idtables host host
    discover host
    idsafety host --id 0x08
    layouts donor --fighter vesper
    footprint donor --fighter vesper
    tiles donor --fighter vesper --host host
    match donor host --at 0x400
    merge host host host
    facts
    ledger host --allocate 16 --owner someone --purpose test
    measure vesper
    check vesper
    build vesper
    status
    report vesper --out report.html
    acceptance
    acceptance vesper
    package create vesper --out vesper.port.json
    package apply vesper.port.json roms/donor/xmvsf.zip roms/host/mvsc.zip --out again/mvsc.zip
    patch create old.bin new.bin --out new.bps
    patch apply old.bin new.bps --out patched.bin
    dump host --view opcode --out host.op
    picture donor --fighter Vesper --out vesper.png
    labels host --format mame --out host.cmd
    plugins
    controls --roms roms/host
"""
LINES = [shlex.split(line) for line in COMMANDS.strip().splitlines()]
CITE_NO_RECEIPT = {"demo", "init", "rig", "plugin", "serve", "export", "completion"}
listed = functools.cache(lambda module: set(sources_of(MODULES[module])))


def test_every_command_is_tried():
    [commands] = main.build_parser()._subparsers._group_actions
    assert {words[0] for words in LINES} == commands.choices.keys() - CITE_NO_RECEIPT


def test_each_file_that_runs_is_in_a_cited_receipt(cli, demo, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(demo[0], tmp_path / "demo"))
    Path("old.bin").write_bytes(bytes(64))
    Path("new.bin").write_bytes(bytes(range(64)))
    for module in pkgutil.walk_packages(port.__path__, "port."):  # so that only calls are seen
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
    parser = main.build_parser()
    monkeypatch.setattr(main, "build_parser", lambda *_: parser)
    ran, unlisted = set(), {}

    def note(frame, *_):
        ran.add(frame.f_code.co_filename)

    for words in LINES:
        ran.clear()
        for start in (threading.settrace, sys.settrace):
            start(note)
        try:
            done = cli(*words, "--json")
        finally:
            for stop in (sys.settrace, threading.settrace):
                stop(None)
        assert done.status in (0, 1), (words, done.err)
        cited = {one["module"] for one in done.json["meta"]["controls"]} & MODULES.keys()
        own = (Path(name) for name in ran if Path(name).is_relative_to(PACKAGE))
        files = {path.relative_to(PACKAGE).as_posix() for path in own}
        assert "cli/main.py" in files
        if missing := files.difference(*map(listed, cited)):
            unlisted[" ".join(words)] = sorted(missing)
    assert unlisted == {}


def test_each_tool_of_the_server_is_in_its_receipt_with_the_server():
    server = {path.relative_to(PACKAGE).as_posix() for path in PACKAGE.glob("server/*.py")}
    for operation in (*OPERATIONS, *CONTEXT_OPERATIONS):
        own = sources_of([operation.function.__module__]).keys()
        assert (server | own).difference(*map(listed, operation.declared.controls)) == set()


def test_a_control_fails_if_moved_blocks_are_zeros(monkeypatch):
    def zeros(rom, plan):
        return [bytes(len(block)) for block in apply.moved_blocks(rom, plan)]

    monkeypatch.setattr(rebase, "moved_blocks", zeros)
    assert not passes(next(iter(rebase.amiga_programs.check(Trial(damaged=False)))))
    assert "relocate/rebase/apply.py" in listed("rebase")
