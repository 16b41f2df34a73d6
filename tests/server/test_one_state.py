"""A reply is about one state of the workspace and the plugins, and has that state's id."""

import hashlib
import itertools
import sys

import pytest

import port
from port.ops.context.tools import CONTEXT_OPERATIONS
from port.server.calls import Calls
from port.server.gate import ToolGate
from port.server.plugins import InstalledPlugins
from port.server.rom_cache import RomCache
from port.server.tools import by_name
from port.server.watch import Watch
from port_controls.checks.support.misleading import Misleading

CONFIG = "builds/vesper.toml"
PLUGIN = """
import pathlib, port
API_VERSION = 1
@port.hookimpl
def games():
    return [port.read_game(pathlib.Path(__file__).parent / "data/facts.txt")]
"""


@pytest.fixture
def project(tmp_path):
    return Misleading(tmp_path / "project", ("jab",))


def asker(project):
    calls = Calls(RomCache(project.root, (), InstalledPlugins()), Watch(project.root), ToolGate())

    def ask(name, listener=lambda *_: None, **arguments):
        tool = by_name(CONTEXT_OPERATIONS)[name].choose(arguments)
        return calls.answer(tool, arguments, listener).data

    return ask


def while_planning(edit, times):
    count = itertools.count()
    return lambda stage, *_: stage.startswith("planning") and next(count) < times and edit()


@pytest.mark.parametrize("tool", ["harness_snapshot", "blocker_summary", "topic_list"])
def test_an_edit_during_a_call_gives_the_state_after_it(project, tool):
    during = asker(project)(tool, while_planning(project.break_config, 1))
    assert during == asker(project)(tool)
    assert during["status"] == "blocked"


def test_a_workspace_that_never_rests_gets_no_answer(project):
    restless = while_planning(lambda: project.append(CONFIG, "# more\n"), 99)
    with pytest.raises(port.PortError, match="Ask again"):
        asker(project)("harness_snapshot", restless)


def test_a_source_in_a_folder_that_the_id_leaves_out_is_watched(project):
    project.write(".vscode/data.bin", "ab")
    project.write(CONFIG, "grow_to = 0x1200\n" + (project.root / CONFIG).read_text())
    project.append(CONFIG, '[binaries.data]\nfile = ".vscode/data.bin"\n')
    port.build_set(project.workspace, "vesper")
    ask = asker(project)
    assert ask("port_brief", port="vesper")["result"]["build_state"] == "current"
    project.write(".vscode/data.bin", "abcd")
    assert ask("port_brief", port="vesper")["result"]["build_state"] == "stale"


@pytest.fixture
def plugin(project, tmp_path, monkeypatch):
    """The folder of an installed plugin that puts a label on the host."""
    site, host = tmp_path / "site", (project.root / "roms/host.bin").read_bytes()
    files = {
        "own-1.dist-info/METADATA": "Name: own\nVersion: 1\n",
        "own-1.dist-info/entry_points.txt": "[portkernel]\nown = own_plugin\n",
        "own_plugin/__init__.py": PLUGIN,
        "own_plugin/data/facts.txt": 'format = 1\nname = "own"\ntitle = "Own"\n'
        f'revisions.a = "{hashlib.sha256(host).hexdigest()}"\nlabels.spot = 0x1010\n',
    }
    for name, text in files.items():
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).write_text(text)
    monkeypatch.syspath_prepend(site)
    yield site / "own_plugin"
    sys.modules.pop("own_plugin", None)


@pytest.mark.parametrize(
    "code", ["", pytest.param('[code.x]\nsource = "rts"\n', marks=pytest.mark.toolchain)]
)
def test_a_changed_plugin_ends_acceptance_everywhere(project, plugin, code):
    project.write(CONFIG, "grow_to = 0x1200\n" + (project.root / CONFIG).read_text())
    project.append(CONFIG, f'[patches.spot]\nat = "spot"\nbytes = "4e71"\n{code}')
    assert port.build_set(project.workspace, "vesper").result.written
    project.run("again", project.lanes)
    project.review("again", *project.lanes)
    ask, facts = asker(project), plugin / "data/facts.txt"

    def verdicts():
        local = (port.acceptance, port.blocker_summary)
        said = {tool(project.workspace, "vesper").status for tool in local}
        return said | {
            ask(tool, port="vesper")["status"] for tool in ("port_brief", "evidence_matrix")
        }

    assert verdicts() == {"pass"}
    facts.write_text((old := facts.read_text()).replace("0x1010", "0x1012"))
    assert verdicts() == {"blocked"}
    assert ask("port_brief", port="vesper")["result"]["build_state"] == "stale"
    facts.write_text(old)
    assert verdicts() == {"pass"}
    (plugin / "__init__.py").write_text("API_VERSION = 1\n")
    assert ask("port_brief", port="vesper")["status"] == "blocked"
