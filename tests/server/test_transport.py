import json
import subprocess

import pytest

from port.core.errors import PortError
from port.games.manager import load_plugins
from port.server.rom_cache import RomCache

CALL = (
    '{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"port_games","arguments":%s}}'
)


@pytest.mark.parametrize(
    ("line", "code", "id"),
    [
        (b"hello", -32700, None),
        (b"[" * 100_000, -32700, None),
        (b'{"jsonrpc":"2.0","id":7,"method":"p\xffng"}', -32700, None),
        (b'[{"jsonrpc":"2.0","id":7,"method":"ping"}]', -32600, None),
        (b'{"jsonrpc":"2.0","id":7,"id":8,"method":"ping"}', -32600, None),
        (b'{"jsonrpc":"2.0","id":1.5,"method":"ping"}', -32600, None),
        (b'{"jsonrpc":"2.0","id":1.0,"method":"ping"}', -32600, None),
        (b'{"jsonrpc":"2.0","id":true,"method":"ping"}', -32600, None),
        (b'{"jsonrpc":"2.0","id":null,"method":"ping"}', -32600, None),
        (b'{"jsonrpc":"2.0","id":"a","method":"ping","extra":1}', -32600, "a"),
        (b'{"jsonrpc":"1.0","id":7,"method":"ping"}', -32600, 7),
        ((CALL % '{"rom":"a","rom":"b"}').encode(), -32600, 7),
        ((CALL % '{"limit":NaN}').encode(), -32600, 7),
        ((CALL % '{"limit":1e999}').encode(), -32600, 7),
        ((CALL % r'{"rom":"\ud800"}').encode(), -32600, 7),
        ((CALL % json.dumps({"rom": "a" * (3 << 20)})).encode(), -32600, None),
    ],
    ids=lambda value: ascii(value[-40:]) if isinstance(value, bytes) else "",
)
def test_a_bad_message_is_refused_and_serving_goes_on(either_era, line, code, id):
    server = either_era
    server.write(line)
    reply = server.read()
    assert (reply["error"]["code"], reply["id"]) == (code, id)
    assert len(server.last_line) < 500
    assert server.call("server_manifest")["status"] == "pass"


def test_unknown_tools_and_parameters_are_protocol_errors(either_era):
    server = either_era
    assert server.ask("tools/call", name="port_write")["error"]["code"] == -32602
    assert server.ask("tools/call", name="port_games", argument={})["error"]["code"] == -32602
    assert server.ask("resources/list")["error"]["code"] == -32601


def test_calls_wait_for_the_handshake_and_are_answered_after_stdin_closes(kernel, root):
    with kernel.serve("--root", root, era=None) as server:
        assert server.ask("tools/call", name="port_games", arguments={})["error"]["code"] == -32600
        server.notify("notifications/initialized")  # too early to count
        assert "error" in server.ask("tools/list")
        assert "result" in server.initialize()
        for method in ("tools/list", "prompts/list"):
            assert server.ask(method)["error"]["code"] == -32600
        server.notify("notifications/initialized")
        assert "port_games" in server.tools()
        assert "error" in server.initialize()

        for id in range(60):  # more than there are worker threads
            server.send("tools/call", id=id, name="port_games", arguments={"rom": "small"})
        out, err = server.process.communicate()
        assert (server.process.returncode, err) == (0, b"")
    replies = [json.loads(line) for line in out.splitlines()]
    assert sorted(one["id"] for one in replies if not one["result"]["isError"]) == list(range(60))


def test_a_client_need_not_wait_for_replies_and_a_broken_stdout_exits_4(kernel, root):
    with kernel.serve("--root", root, era=None) as server:
        hello = {"capabilities": {}, "clientInfo": {"name": "test", "version": "0"}}
        server.send("initialize", protocolVersion="2025-11-25", **hello)
        server.notify("notifications/initialized")
        server.send("tools/call", id=2, name="port_games", arguments={})
        assert "result" in server.read() and not server.read()["result"]["isError"]

        server.process.stdout.close()
        server.send("prompts/list")
        assert server.process.wait() == 4
        assert server.process.stderr.read() == b""


def test_a_bad_configuration_exits_3(kernel, root):
    for fault, folders in (
        ("--root", (root / "absent", [])),
        ("--roms", (root, [root / "absent"])),
    ):
        with pytest.raises(PortError, match=fault):
            RomCache(*folders, load_plugins())
    (root / "port.toml").write_text("format = ")
    command = kernel.command("serve", "--root", root)
    done = subprocess.run(command, env=kernel.env, input="", capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (3, "")
    assert "port.toml" in done.stderr
    assert "Traceback" not in done.stderr
