"""Speed of decrypting and loading, each against its peer: `python benchmarks/sets.py [RUNS]`.

Exits 1 if either takes more than 1.5 times its peer's time.
"""

import json
import sys
import tempfile
import time
import zipfile
from importlib import resources
from pathlib import Path

import numpy as np

from port.boards.cps2 import catalogue, cipher
from port.boards.cps2.key import Key, encode_key
from port.boards.load import load_image
from port.build.sets import write_zip

TARGET = 1.5
MASTER = 0x0123456789ABCDEF


def pick(values, positions):
    return sum((values >> bit & 1) << i for i, bit in enumerate(positions) if bit >= 0)


def place(values, positions):
    return sum((values >> i & 1) << bit for i, bit in enumerate(positions))


class PeerNetwork:
    """The fastest of six numpy methods tried, with nothing else in its way: boxes merged in pairs,
    rows of 65,536 words, `take`, and round keys computed once for each address."""

    def __init__(self, source):
        self.source = source
        words, halves, indices = np.arange(0x10000), np.arange(0x100), np.arange(0x1000)
        self.left = pick(words, source["group_b"]).astype(np.uint8)
        self.right = pick(words, source["group_a"]).astype(np.uint8)
        self.join = place(words, source["group_b"] + source["group_a"]).astype(np.uint16)
        self.pairs = []
        for boxes in source["rounds"]:
            for low, high in (boxes[:2], boxes[2:]):
                lows = place(np.array(low["table"])[indices & 63], low["outputs"])
                highs = place(np.array(high["table"])[indices >> 6], high["outputs"])
                inputs = pick(halves, low["inputs"] + high["inputs"]).astype(np.uint16)
                self.pairs.append((inputs, (lows | highs).astype(np.uint8)))

    def keys(self, key):
        rounds = [pick(key, self.source["key_bits"][24 * r : 24 * r + 24]) for r in range(4)]
        for r, target, origin in self.source["key_fixups"]:
            rounds[r] ^= (rounds[r] >> origin & 1) << target
        return np.array([[k >> shift & 0xFFF] for k in rounds for shift in (0, 12)], np.uint16)

    def run(self, words, keys):
        left, right = self.left.take(words), self.right.take(words)
        for first in range(0, 8, 2):
            for n in (first, first + 1):
                inputs, outputs = self.pairs[n]
                left ^= outputs.take(inputs.take(right) ^ keys[n])
            left, right = right, left
        return self.join.take(left.astype(np.uint16) << 8 | right)


def peer_decryptor():
    tables = json.loads(
        resources.files(cipher.__package__).joinpath("cipher_tables.json").read_bytes()
    )
    first, second = PeerNetwork(tables["fn1"]), PeerNetwork(tables["fn2"])
    by_seed = np.zeros((8, 1), np.uint16)
    for bit in range(16):
        by_seed = np.hstack([by_seed, by_seed ^ second.keys(pick(1 << bit, tables["seed_bits"]))])

    def decrypt(words):
        seeds = first.run(np.arange(0x10000, dtype=np.uint16), first.keys(MASTER))
        keys = by_seed.take(seeds, axis=1) ^ second.keys(MASTER)
        return np.concatenate([second.run(row, keys) for row in words.reshape(-1, 0x10000)])

    return decrypt


def best_times(runs, *jobs):
    """Milliseconds. The jobs take turns, so that a busy machine slows them alike."""
    times = [[] for _ in jobs]
    for _ in range(runs):
        for job, taken in zip(jobs, times, strict=True):
            start = time.perf_counter()
            job()
            taken.append(1000 * (time.perf_counter() - start))
    return [min(taken) for taken in times]


def report(name, ours, peer, peer_name):
    print(f"{name}: {ours:.0f} ms; {peer_name}: {peer:.0f} ms; ratio {ours / peer:.2f}")
    return ours / peer <= TARGET


def decrypting(runs):
    words = np.random.default_rng(0).integers(0, 0x10000, 1 << 21, np.uint16)
    stored, peer = words.astype(">u2").tobytes(), peer_decryptor()

    def ours():
        cipher._keys_by_address.cache_clear()  # both pay for the key schedule
        return cipher.decrypt(stored, Key(MASTER, 0x400000))

    assert ours() == peer(words).astype(">u2").tobytes()
    return report("decrypt 4 MiB", *best_times(runs, ours, lambda: peer(words)), "fastest method")


def mvsc_sized(values):
    """mvsc's files, filled with random bytes below `values`: 16 deflates to 57%, 256 not at all."""
    random = np.random.default_rng(0)
    parts = catalogue.known_set("mvsc").files
    files = {part.name: random.integers(0, values, part.size, np.uint8).tobytes() for part in parts}
    return files | {"mvsc.key": encode_key(Key(MASTER, 0x100000))}


def loading(runs, name, values):
    with tempfile.TemporaryDirectory() as scratch:
        write_zip(path := Path(scratch, "mvsc.zip"), mvsc_sized(values))

        def program():
            # As in a new process, apart from imports.
            for cached in (catalogue.catalogue, cipher._tables, cipher._keys_by_address):
                cached.cache_clear()
            return load_image(path)

        def inflate():
            with zipfile.ZipFile(path) as archive:
                return [archive.read(member) for member in archive.namelist()]

        whole, peer, alone = best_times(runs, lambda: program().graphics(), inflate, program)
    print(f"load {name} zip, program only: {alone:.0f} ms")
    return report(f"load {name} zip with graphics", whole, peer, "inflating it")


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 9
    met = [decrypting(count), loading(count, "a compressible", 16)]
    loading(count, "an incompressible", 256)  # inflating is a mere copy here, so it has no target
    sys.exit(not all(met))
