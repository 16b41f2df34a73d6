"""Data that nothing names: noise, longs that look like pointers, tile maps and small numbers."""

import numpy as np


def filler(size: int, seed: int, *, lookalikes: bool) -> bytes:
    """Without `lookalikes`, no long in it points into the program."""
    r, data = np.random.default_rng(seed), bytearray()
    while len(data) < size:
        kind, count = r.integers(4), int(r.integers(64, 1024))
        if kind == 0:
            data += r.integers(0, 256, 4 * count).astype("u1").tobytes()
        elif kind == 1:
            data += (r.integers(0, 0x1F0000, count // 8) * 2).astype(">u4").tobytes()
        elif kind == 2:
            codes, attributes = np.arange(count) + r.integers(0x8000), r.integers(0, 32, count)
            data += np.stack([codes, attributes], 1).astype(">u2").tobytes()
        else:
            data += r.integers(-64, 64, 2 * count).astype(">i2").tobytes()
    if lookalikes:
        return bytes(data[:size])
    return bytes(np.frombuffer(data, "u1", size) | 0x40)
