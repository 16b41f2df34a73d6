import json
import subprocess

import pytest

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
def test_a_bad_message_is_refused_and_serving_goes_on(server, line, code, id):
    server.write(line)
    reply = server.read()
    assert (reply["error"]["code"], reply["id"]) == (code, id)
    assert len(server.last_line) < 500
    assert server.call("server_manifest")["status"] == "pass"


def test_unknown_tools_and_parameters_are_protocol_errors(server):
    assert server.ask("tools/call", name="port_write")["error"]["code"] == -32602
    assert server.ask("tools/call", name="port_games", argument={})["error"]["code"] == -32602


def test_calls_wait_for_the_whole_handshake(kernel, root):
    with kernel.serve("--root", root, era=None) as server:
        server.notify("notifications/initialized")  # too early to count
        assert "error" in server.ask("tools/list")
        assert "result" in server.initialize()
        assert "error" in server.ask("tools/list")
        server.notify("notifications/initialized")
        assert "port_games" in server.tools()
        assert "error" in server.initialize()


def test_a_client_need_not_wait_for_replies(kernel, root):
    with kernel.serve("--root", root, era=None) as server:
        hello = {"capabilities": {}, "clientInfo": {"name": "test", "version": "0"}}
        server.send("initialize", protocolVersion="2025-11-25", **hello)
        server.notify("notifications/initialized")
        for id in range(2, 80):
            server.send("tools/call", id=id, name="port_games", arguments={"rom": "small"})
        replies = [json.loads(line) for line in server.process.communicate()[0].splitlines()]
    assert sorted(reply["id"] for reply in replies if "result" in reply) == list(range(1, 80))


def test_closing_stdin_answers_what_was_asked_and_exits_0(kernel, root):
    with kernel.serve("--root", root) as server:
        server.send("tools/call", id=5, name="port_codeblock_survey", arguments={"rom": "nops"})
        out, err = server.process.communicate()
        assert json.loads(out)["result"]["structuredContent"]["status"] == "pass"
        assert (server.process.returncode, err) == (0, b"")


def test_a_broken_stdout_exits_4(kernel, root):
    with kernel.serve("--root", root) as server:
        server.process.stdout.close()
        server.send("tools/list")
        assert server.process.wait() == 4
        assert server.process.stderr.read() == b""


@pytest.mark.parametrize("fault", ["--root", "--roms", "port.toml"])
def test_a_bad_configuration_exits_3(kernel, root, fault):
    arguments = {"--root": root, "--roms": root}
    if fault == "port.toml":
        (root / fault).write_text("format = ")
    else:
        arguments[fault] = root / "absent"
    command = kernel.command("serve", *(word for pair in arguments.items() for word in pair))
    done = subprocess.run(command, env=kernel.env, input="", capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (3, "")
    assert fault in done.stderr
    assert "Traceback" not in done.stderr
