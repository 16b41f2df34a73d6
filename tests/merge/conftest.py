import struct
import zlib

import pytest

import port


def number(value):
    """BPS's variable-length number, from its specification."""
    out = bytearray()
    while True:
        low, value = value & 0x7F, value >> 7
        if not value:
            return bytes([*out, 0x80 | low])
        out.append(low)
        value -= 1


class Patches:
    @staticmethod
    def ips(edits):
        records = (at.to_bytes(3) + len(data).to_bytes(2) + data for at, data in edits.items())
        return b"PATCH" + b"".join(records) + b"EOF"

    @staticmethod
    def sealed(old, new, actions, size=None):
        body = b"BPS1" + number(len(old)) + number(size or len(new)) + number(0) + actions
        body += struct.pack("<II", zlib.crc32(old), zlib.crc32(new))
        return body + struct.pack("<I", zlib.crc32(body))

    @staticmethod
    def bps(old, at, data):
        """Replaces bytes that do not start the file."""
        actions = number(at - 1 << 2) + number(len(data) - 1 << 2 | 1) + data
        if rest := len(old) - at - len(data):
            actions += number(rest - 1 << 2)
        return Patches.sealed(old, old[:at] + data + old[at + len(data) :], actions)

    number = staticmethod(number)


@pytest.fixture(scope="session")
def make():
    return Patches


@pytest.fixture
def merged(tmp_path):
    """Merges hacks of a raw image at 0x1000. Each is hex by address, or whole bytes."""

    def laid(image, edits):
        if isinstance(edits, bytes):
            return edits
        image = bytearray(image)
        for at, digits in edits.items():
            data = bytes.fromhex(digits)
            image += b"\xff" * (at - 0x1000 - len(image))
            image[at - 0x1000 : at - 0x1000 + len(data)] = data
        return bytes(image)

    def load(name, data, **options):
        (tmp_path / name).write_bytes(data)
        return port.load(tmp_path / name, board="raw", base=0x1000, **options)

    def merge(base, *hacks, **options):
        image = laid(b"\xff" * 0x1000, base)
        original = load("base", image, **({"entries": [0x1000]} | options))
        return port.merge(original, [load(f"{n}", laid(image, h)) for n, h in enumerate(hacks)])

    return merge
