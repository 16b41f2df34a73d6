"""A screen and a sound device of the tests' own, and a workspace with a contract."""

import contextlib
import io
import json
import os
import shutil
import struct
import subprocess
import tempfile
import time
import zlib
from pathlib import Path

import pytest

from port.cli.main import main
from port.rig.programs import XDOTOOL, find_program
from port_controls import samples

CONTRACT = """
format = 1
candidate = "out/mvsc"

[[lanes]]
id = "select"
expect = "Start leads to the select screen."
artifacts = ["snapshot"]

[[lanes]]
id = "again"
expect = "The recording leads there too."
evidence = ["evidence_replay"]
"""


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in an empty folder, and gives its JSON: a result, or an error."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        with contextlib.redirect_stdout(io.StringIO()) as out:
            main([*map(str, words), "--json"])
        return json.loads(out.getvalue())

    return run


@pytest.fixture(scope="session")
def host_files():
    return samples.files(samples.HOST)


@pytest.fixture
def workspace(tmp_path, host_files):
    (tmp_path / "port.toml").write_text("format = 1\n")
    (tmp_path / "contracts").mkdir()
    (tmp_path / "contracts/first.toml").write_text(CONTRACT)
    (tmp_path / "out/mvsc").mkdir(parents=True)
    for name, data in host_files.items():
        (tmp_path / "out/mvsc" / name).write_bytes(data)
    yield tmp_path
    shutil.rmtree(tmp_path / "out")


@pytest.fixture(scope="session")
def recording():
    """A .inp as MAME's ioport.cpp lays it out, with one port in these states."""

    def make(states, system="mvsc", frames=None):
        period = 10**18 * 512 * 262 // 8_000_000
        body = b"".join(
            struct.pack("<iqIII", *divmod(frame * period, 10**18), 1 << 20, 0xFFFF, state)
            for frame, state in zip(frames or range(len(states)), states, strict=True)
        )
        header = struct.pack("<8s8xB3x12s32s", b"MAMEINP", 3, system.encode(), b"MAME 0.251")
        return header + zlib.compress(body)

    return make


@pytest.fixture(scope="session")
def promptly():
    """A command's prefix. A run is timed, so where it can, it goes ahead of other tests."""
    return ["nice", "-n", "-15"] if os.geteuid() == 0 else []


@contextlib.contextmanager
def _server(command, **settings):
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, **settings) as process:
        try:
            yield process
        finally:
            process.terminate()


@pytest.fixture(scope="session")
def _servers(promptly):
    xvfb, pulseaudio, _ = map(find_program, ("Xvfb", "pulseaudio", XDOTOOL))
    screen = [xvfb, "-displayfd", "1", "-screen", "0", "400x300x24", "-nolisten", "tcp", "-noreset"]
    with contextlib.ExitStack() as stack:
        home = stack.enter_context(tempfile.TemporaryDirectory())  # a socket's path must be short
        socket = Path(home, "sound")
        speakers = [pulseaudio, "-n", "--exit-idle-time=-1", "--use-pid-file=no"]
        speakers += ["-L", "module-null-sink norewinds=1"]
        speakers += ["-L", f"module-native-protocol-unix socket={socket} auth-anonymous=1"]
        private = {"HOME": home, "XDG_RUNTIME_DIR": home}
        stack.enter_context(_server([*promptly, *speakers], env=private))
        x = stack.enter_context(_server([*promptly, *screen], stdout=subprocess.PIPE))
        display = f":{int(x.stdout.readline())}"
        deadline = time.monotonic() + 30
        while not socket.exists():
            assert time.monotonic() < deadline, "pulseaudio did not start"
            time.sleep(0.05)
        yield {**private, "DISPLAY": display, "PULSE_SERVER": f"unix:{socket}"}


@pytest.fixture
def desktop(_servers, monkeypatch):
    for name, value in _servers.items():
        monkeypatch.setenv(name, value)
