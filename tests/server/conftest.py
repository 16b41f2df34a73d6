"""Real servers on real pipes.

They run a copy of the kernel that has stand-in receipts, so that these tests do not depend on
the committed receipts being current, and the server needs no way around its gate.
"""

import compileall
import contextlib
import hashlib
import json
import shutil
import subprocess

import pytest

from port_controls.checks import MODULES
from port_controls.checks.support.checkout import Checkout

HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "test", "version": "0"},
}
MODERN = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}
NOPS = bytes.fromhex("4e71") * 100_000 + bytes.fromhex("4e75")
SMALL = bytes.fromhex("4eb900001008 4e75 7001 4e75") + bytes(0x400)  # jsr; rts; moveq; rts


class Kernel(Checkout):
    def copied_to(self, folder):
        """One that a test may edit."""
        return Kernel(shutil.copytree(self.root, folder))

    @contextlib.contextmanager
    def serve(self, *arguments, era="handshake"):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen(self.command("serve", *arguments), env=self.env, **pipes) as process:
            try:
                yield Client(process, era)
            finally:
                process.kill()


class Client:
    """`era` is "handshake", "modern", or None for a connection on which nothing was said yet."""

    def __init__(self, process, era):
        self.process, self.era, self.last_line = process, era, b""
        if era == "handshake":
            assert self.initialize()["result"]["protocolVersion"] == "2025-06-18"
            self.notify("notifications/initialized")

    def write(self, line):
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def read(self):
        self.last_line = self.process.stdout.readline()
        assert self.last_line, self.process.stderr.read().decode()
        return json.loads(self.last_line)

    def notify(self, method, **params):
        self.write(json.dumps({"jsonrpc": "2.0", "method": method, "params": params}).encode())

    def send(self, method, id=1, **params):
        params |= {"_meta": MODERN} if self.era == "modern" else {}
        message = {"jsonrpc": "2.0", "id": id, "method": method, "params": params}
        self.write(json.dumps(message).encode())

    def ask(self, method, **params):
        self.send(method, **params)
        return self.read()

    def initialize(self):
        return self.ask("initialize", **HELLO)

    def tools(self):
        return {tool["name"]: tool for tool in self.ask("tools/list")["result"]["tools"]}

    def call(self, tool, **arguments):
        reply = self.ask("tools/call", name=tool, arguments=arguments)["result"]
        assert not reply["isError"], reply
        assert json.loads(reply["content"][0]["text"]) == reply["structuredContent"]
        return reply["structuredContent"]

    def pages(self, tool, **arguments):
        """Every item of a list, from replies of the default size."""
        items, paging = [], {}
        while paging is not None:
            result = self.call(tool, **arguments, **paging)["result"]
            assert len(self.last_line) < 8000
            assert result["page"]["start"] == len(items)
            items += result["items"]
            paging = result["page"]["next_cursor"] and {"cursor": result["page"]["next_cursor"]}
        assert result["page"]["total"] == len(items)
        return items

    def error(self, tool, **arguments):
        reply = self.ask("tools/call", name=tool, arguments=arguments)["result"]
        assert reply["isError"]
        assert "structuredContent" not in reply
        return json.loads(reply["content"][0]["text"])["error"]


def add_raw_set(root, name, data, path=None):
    path = path or root / f"{name}.raw"
    path.write_bytes(data)
    with (root / "port.toml").open("a") as file:
        file.write(
            f"[sets.{name}]\npath = {json.dumps(str(path))}\n"
            f'sha256 = "{hashlib.sha256(data).hexdigest()}"\n'
            'board = "raw"\nbase_address = 0x1000\n'
            "hints = { entries = [0x1000], labels = { start = 0x1000 } }\n"
        )
    return path


def make_root(folder):
    folder.mkdir(exist_ok=True)
    (folder / "port.toml").write_text("format = 1\n")
    add_raw_set(folder, "small", SMALL)
    add_raw_set(folder, "nops", NOPS)
    return folder


@pytest.fixture(scope="session")
def kernel(tmp_path_factory):
    copy = Kernel.made_in(tmp_path_factory.mktemp("kernel"))
    compileall.compile_dir(copy.package, quiet=2)  # or each server would compile it again
    return copy.vouch(*MODULES)


@pytest.fixture
def root(tmp_path):
    return make_root(tmp_path / "root")


@pytest.fixture(scope="session")
def new_root():
    return make_root


@pytest.fixture(scope="session")
def add_set():
    return add_raw_set


@pytest.fixture(scope="session")
def server(kernel, tmp_path_factory):
    """Shared, since a start costs 1.5 s. So each test also shows that it kept serving.

    It may also read a folder `roms` beside its root, which it is given through a link.
    """
    home = tmp_path_factory.mktemp("served")
    (home / "roms").mkdir()
    (home / "collection").symlink_to(home / "roms")
    with kernel.serve("--root", make_root(home / "root"), "--roms", home / "collection") as client:
        client.home = home
        yield client


@pytest.fixture(scope="session")
def modern_server(kernel, tmp_path_factory):
    """Its root has no port.toml."""
    home = tmp_path_factory.mktemp("modern")
    for folder in ("root", "roms"):
        (home / folder).mkdir()
    with kernel.serve("--root", home / "root", "--roms", home / "roms", era="modern") as client:
        client.home = home
        yield client


@pytest.fixture(params=["server", "modern_server"])
def either_era(request):
    return request.getfixturevalue(request.param)
