"""An audit hook that stops this process writing, spawning or connecting.

It guards against mistakes, in a plugin above all. It is not a sandbox.
"""

import os
import sys
from typing import Any

_WRITE = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_DENIED = frozenset(
    {
        *("subprocess.Popen", "os.system", "os.exec", "os.fork", "os.forkpty"),
        *("os.posix_spawn", "os.spawn", "os.startfile"),
        *("socket.connect", "socket.bind", "socket.sendto", "socket.sendmsg"),
        *("socket.getaddrinfo", "socket.gethostbyname"),
        *("os.remove", "os.rename", "os.mkdir", "os.rmdir", "os.link", "os.symlink"),
        *("os.truncate", "os.chmod", "os.chown", "os.utime"),
        *("sqlite3.connect", "ctypes.dlopen", "ctypes.dlsym"),
    }
)


def forbid_side_effects() -> None:
    """For the rest of the process. Import what loads native libraries first."""
    sys.dont_write_bytecode = True
    sys.addaudithook(_deny)


def _deny(event: str, args: tuple[Any, ...]) -> None:
    # A descriptor is already open: stdout is one.
    if event in _DENIED or (event == "open" and not isinstance(args[0], int) and args[2] & _WRITE):
        raise PermissionError(f"the server is read-only: {event}")  # importlib expects this class
