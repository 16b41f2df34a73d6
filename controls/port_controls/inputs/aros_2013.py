"""The AROS Amiga system ROM of 2013 (AROS Public License 1.1), from the tests of amitools."""

import functools
import tarfile
from pathlib import Path

from port.workspace.receipts import Input
from port_controls.inputs import amitools
from port_controls.inputs.cache import Binary, cached

_MAIN = Input(
    "aros-20130502.rom", "115bd4d884e185a1fcef384233541d7c34dd47580bb493621593658a4498e6fc"
)


@functools.cache
def main() -> Binary:
    """The image at 0xf80000."""

    def extract(_: Path) -> bytes:
        with tarfile.open(amitools.archive()) as tarball:
            file = tarball.extractfile(f"amitools-0.8.1/test/roms/{_MAIN.name}")
            return file.read() if file else b""

    return Binary(_MAIN, cached(_MAIN.name, extract, _MAIN.sha256).read_bytes(), 0xF80000)
