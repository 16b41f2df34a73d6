"""Runs the commands on stdin, a JSON list, in a Python that lacks what Windows lacks.

Prints each exit status, after importing every module of the kernel but the server's.
"""

import contextlib
import importlib
import json
import os
import pkgutil
import signal
import sys

# These choose their system calls by the system's name, which cannot be feigned. They come first.
for library in ("asyncio", "subprocess", "shutil", "tempfile", "platformdirs", "psutil"):
    importlib.import_module(library)

OS = """O_NOFOLLOW O_NONBLOCK O_CLOEXEC O_DIRECTORY O_PATH O_TMPFILE link fork killpg setsid getpgid
getuid geteuid fchmod fchown chown pread pwrite fdatasync statvfs mkfifo sched_getaffinity"""
SIGNALS = "SIGHUP SIGKILL SIGPIPE SIGALRM SIGUSR1 alarm setitimer pthread_sigmask"
for module, names in ((os, OS), (signal, SIGNALS)):
    for name in names.split():
        vars(module).pop(name, None)
for name in ("fcntl", "pwd", "grp", "termios", "tty", "pty"):
    sys.modules[name] = None


def without_dir_fd(call):
    def checked(*arguments, **options):
        if any(key.endswith("dir_fd") and fd is not None for key, fd in options.items()):
            raise NotImplementedError("dir_fd unavailable on this platform")
        return call(*arguments, **options)

    return checked


for call in list(os.supports_dir_fd):
    if hasattr(os, call.__name__):
        setattr(os, call.__name__, without_dir_fd(call))
os.supports_dir_fd.clear()
sys.modules["shutil"]._use_fd_functions = False

kernel = importlib.import_module("port")
for found in pkgutil.walk_packages(kernel.__path__, "port."):
    # The MCP library, too, chooses by the system's name.
    if not found.name.startswith(("port.__main__", "port.server.")):
        importlib.import_module(found.name)

with contextlib.redirect_stdout(sys.stderr):
    statuses = [sys.modules["port.cli.main"].main(words) for words in json.load(sys.stdin)]
print(json.dumps(statuses))
