"""Find and run the external programs that the rig needs."""

import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from port.core.errors import PortError

MAME = "mame"
XDOTOOL = "xdotool"
CROSS = "m68k-linux-gnu-"

# gcc only recommends the C library's headers, and compiling anything real needs them.
DEBIAN_PACKAGES: Mapping[str, str] = {
    MAME: "mame",
    "node": "nodejs",
    f"{CROSS}gcc": "gcc-m68k-linux-gnu libc6-dev-m68k-cross",
    **{
        f"{CROSS}{tool}": "binutils-m68k-linux-gnu"
        for tool in ("as", "ld", "nm", "objcopy", "objdump")
    },
}


class MissingProgram(PortError):
    """An outside program is not installed. `install` is the line that fixes it on Debian."""

    def __init__(self, program: str) -> None:
        self.program = program
        self.install = f"sudo apt-get install {DEBIAN_PACKAGES.get(program, program)}"
        super().__init__(
            f"{program} is not installed or not on PATH", remedy=f"On Debian, run: {self.install}"
        )


class ProgramFailed(PortError):
    """An outside program ran and did not do its job."""


def find_program(name: str) -> Path:
    """The program's path. Debian keeps MAME in /usr/games, which root's PATH leaves out."""
    found = shutil.which(name) or shutil.which(name, path="/usr/games")
    if found is None:
        raise MissingProgram(name)
    return Path(found)


def run_program(
    name: str,
    arguments: Sequence[str | Path],
    *,
    folder: Path,
    stdin: bytes = b"",
    environment: Mapping[str, str] | None = None,
    timeout: float = 600,
) -> bytes:
    """Run a program in `folder` and return its standard output."""
    try:
        done = subprocess.run(
            [find_program(name), *arguments],
            cwd=folder,
            input=stdin,
            capture_output=True,
            env={**os.environ, **(environment or {})},
            timeout=timeout,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise ProgramFailed(
            f"{name} did not finish within {timeout:g} s", remedy="Give it less to do."
        ) from None
    if done.returncode:
        said = (done.stderr or done.stdout).decode(errors="replace").strip().splitlines()
        raise ProgramFailed(
            "\n".join([f"{name} exited with status {done.returncode}:", *said[-20:]]),
            remedy="Correct what it reports and run it again.",
        )
    return done.stdout
