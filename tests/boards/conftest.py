"""Sets as people have them, judged against a small stand-in catalogue.

No retail file can be here, so real hashes cannot be matched. The stand-in is made by the same
generator from a listing of invented games.
"""

import contextlib
import hashlib
import random
import zipfile
import zlib

import py7zr
import pytest

from port.boards.cps2.catalogue import catalogue
from port.build.catalogue import catalogue_text
from port.rom.catalogue import parse_catalogue

KEY = bytes.fromhex("ff000240000a39ca39ca39cbb99aa88b31122003")
DEAD = b"\xff" * 20


def noise(seed, size=0x8000):
    return random.Random(seed).randbytes(size)


SHARED = {
    "dl.04": noise(4),
    **{f"dl.{n}m": noise(n, 0x1000) for n in (13, 15, 17, 19)},
    "dl.01": noise(1),
}
SETS = {
    "duel": {"dle.03a": noise("e"), **SHARED, "duel.key": KEY},
    "duelu": {"dlu.03b": noise("u"), **SHARED, "duelu.key": KEY[:15] + b"u" + KEY[16:]},
    "duelr1": {"dle.03a": noise("r1"), **SHARED, "duel.key": KEY},  # the parent's names
    "dueld": {"dld.03": noise("d"), **SHARED, "phoenix.key": DEAD},
    **{f"game{n}": {f"g{n}.03": noise(f"g{n}"), "phoenix.key": DEAD} for n in range(5)},
}


def rom_element(name, data):
    number = name.partition(".")[2][:2]
    region, offset = {
        "03": ("maincpu", 0),
        "04": ("maincpu", 0x8000),
        "01": ("audiocpu", 0),
        "ke": ("key", 0),
    }.get(number) or ("gfx", int(number) - 13)
    return (
        f'<rom name="{name}" size="{len(data)}" crc="{zlib.crc32(data):08x}" region="{region}" '
        f'sha1="{hashlib.sha1(data).hexdigest()}" offset="{offset:x}"/>'
    )


@contextlib.contextmanager
def _knowing(sets):
    machines = ""
    for name, files in sets.items():
        clone = 'cloneof="duel"' if name.startswith("duel") and name != "duel" else ""
        roms = "".join(rom_element(*file) for file in files.items())
        title = f"<description>Title of {name}</description>"
        machines += f'<machine name="{name}" {clone}>{title}{roms}</machine>'
    stand_in = parse_catalogue(catalogue_text(f'<mame build="0.0">{machines}</mame>'.encode()))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("port.boards.cps2.catalogue.parse_catalogue", lambda _: stand_in)
        catalogue.cache_clear()
        try:
            yield
        finally:
            catalogue.cache_clear()


@pytest.fixture(scope="session")
def knowing():
    """Inside `with knowing(sets)`, the kernel knows these sets instead of MAME's."""
    return _knowing


@pytest.fixture
def sets():
    """The stand-in's sets, as files by name."""
    with _knowing(SETS):
        yield {name: dict(files) for name, files in SETS.items()}


@pytest.fixture
def pack(tmp_path):
    """Write files as a zip, a 7z or a folder: by the name's ending unless `kind` says otherwise."""

    def write(name, files, kind=None):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        kind = kind or path.suffix.lower()
        if kind == ".zip":
            with zipfile.ZipFile(path, "w") as archive:
                for member, data in files.items():
                    archive.writestr(member, data)
        elif kind == ".7z":
            with py7zr.SevenZipFile(path, "w") as archive:
                for member, data in files.items():
                    archive.writestr(data, member)
        else:
            for member, data in files.items():
                (path / member).parent.mkdir(parents=True, exist_ok=True)
                (path / member).write_bytes(data)
        return path

    return write


@pytest.fixture(params=[".zip", ".7z", ""], ids=["zip", "7z", "folder"])
def ending(request):
    return request.param
