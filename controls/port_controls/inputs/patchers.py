"""Two patchers that others wrote: ips-util (Unlicense) and python-bps-continued (WTFPL).

They are imported from their pinned archives, and never installed.
"""

import functools
import hashlib
import importlib
import io
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path
from types import ModuleType

from port.workspace.receipts import Input
from port_controls.inputs import registries
from port_controls.inputs.cache import cached

IPS = Input("ips_util-1.0.whl", "7862e9fbf09d7a9cdfdac05062755a1bad2d64bd54737046b497852b84d98f2b")
BPS = Input(
    "python-bps-continued-7.tar.gz",
    "8c6aa69c70bb26d93f01dbd15b6c6b54a01d3c0132ca82c70bfdadbddc32d19d",
)


@functools.cache
def archives() -> tuple[Path, Path]:
    """Each as a zip that Python can import from."""

    def wheel(scratch: Path) -> bytes:
        return registries.wheel("ips-util==1.0", scratch).read_bytes()

    def source(scratch: Path) -> bytes:
        wanted = "python-bps-continued==7"
        return registries.source_distribution(wanted, BPS.sha256, scratch).read_bytes()

    def zipped(_: Path) -> bytes:
        packed = io.BytesIO()
        with (
            tarfile.open(cached(BPS.name, source, BPS.sha256)) as tarball,
            zipfile.ZipFile(packed, "w") as archive,
        ):
            for member in tarball:
                if member.name.endswith(".py") and (file := tarball.extractfile(member)):
                    archive.writestr(member.name.partition("/")[2], file.read())
        return packed.getvalue()

    return cached(IPS.name, wheel, IPS.sha256), cached(f"bps-{BPS.sha256[:12]}.zip", zipped)


def _module(name: str) -> ModuleType:
    sys.path += [str(path) for path in archives() if str(path) not in sys.path]
    return importlib.import_module(name)


def make_ips(old: bytes, new: bytes) -> bytes:
    return bytes(_module("ips_util").Patch.create(old, new).encode())


def apply_ips(old: bytes, patch: bytes) -> bytes:
    with tempfile.TemporaryDirectory(prefix="portkernel-ips-") as scratch:
        (path := Path(scratch, "patch.ips")).write_bytes(patch)
        return bytes(_module("ips_util").Patch.load(str(path)).apply(old))


def apply_bps(old: bytes, patch: bytes) -> bytes:
    """Empty if the patcher refuses."""
    new = io.BytesIO()
    try:
        _module("bps.apply").apply_to_files(io.BytesIO(patch), io.BytesIO(old), new)
    except _module("bps.validate").CorruptFile:
        return b""
    return new.getvalue()


def make_bps(old: bytes, new: bytes) -> bytes:
    """Its search takes seconds, so its answers are kept."""

    def make(_: Path) -> bytes:
        patch = io.BytesIO()
        _module("bps.io").write_bps(_module("bps.diff").diff_bytearrays(64, old, new), patch)
        return patch.getvalue()

    name = "-".join(hashlib.sha256(data).hexdigest()[:12] for data in (old, new))
    return cached(f"bps-{BPS.sha256[:12]}/{name}.bps", make).read_bytes()
