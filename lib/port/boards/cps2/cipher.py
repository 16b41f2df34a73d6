"""The opcode cipher. All bytes here are in 68000 order.

Two Feistel networks: the first turns an address into a seed, which changes the keys of the
second, which turns the stored word into the plain one. The tables carry their own credit.
"""

import functools
import json
from collections.abc import Iterable, Sequence
from importlib import resources
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from port.boards.cps2.key import Key
from port.core.address import hex_address
from port.core.errors import ArgumentError
from port.core.ranges import Range, merged

ROM_SPACE = 0x400000  # nothing above it is decrypted, whatever the key's limit
_PERIOD = 0x10000  # words, after which the keys repeat
_FORWARDS, _BACKWARDS = (0, 1, 2, 3), (3, 2, 1, 0)

Words = NDArray[np.uint16]


def decrypt(stored: bytes, key: Key, address: int = 0) -> bytes:
    """The opcode view of bytes stored at `address`. Past `encrypted_range` they are unchanged."""
    return _convert(stored, key, address, _FORWARDS)


def encrypt(plain: bytes, key: Key, address: int = 0) -> bytes:
    """What to store at `address` so that the opcode view shows `plain`."""
    return _convert(plain, key, address, _BACKWARDS)


def store(plain: bytes, key: Key, opcode_ranges: Iterable[Range], address: int = 0) -> bytes:
    """What to store so that `opcode_ranges` read right in the opcode view, the rest as data.

    The opcode view serves code, pc-relative operands and the reset vectors (0:8). The cipher works
    on words, so a range that starts or ends inside a word takes the whole word.
    """
    stored, encrypted = bytearray(plain), encrypt(plain, key, address)
    whole = Range(address, address + len(plain))
    for span in merged(opcode_ranges):
        if not whole.covers(span):
            raise ArgumentError(f"the range {span} lies outside the bytes to store, {whole}")
        part = slice((span.start - address) & ~1, (span.end - address + 1) & ~1)
        stored[part] = encrypted[part]
    return bytes(stored)


def encrypted_range(key: Key) -> Range:
    """Where the two views differ. As in MAME, that includes the word at the limit itself."""
    return Range(0, 0 if key.limit is None else min(key.limit + 2, ROM_SPACE))


def _convert(data: bytes, key: Key, address: int, order: Sequence[int]) -> bytes:
    if address < 0 or (address | len(data)) & 1:
        raise ArgumentError(
            f"{len(data)} bytes at {hex_address(address)} are not whole words",
            "The cipher needs an even address and an even length.",
        )
    first = address // 2
    count = min(len(data), encrypted_range(key).end - address) // 2
    if count <= 0:
        return bytes(data)
    network, keys = _tables().second, _keys_by_address(key.master)
    words = np.frombuffer(data, ">u2").copy()
    done = 0
    while done < count:  # a period at a time, which also keeps the work in the CPU's cache
        column = (first + done) % _PERIOD
        size = min(count - done, _PERIOD - column)
        row = words[done : done + size]
        row[:] = network.run(row, keys[:, column : column + size], order)
        done += size
    return words.tobytes()


@attrs.frozen
class _Network:
    """Each round's four s-boxes are merged into two, so there are eight boxes and 12-bit keys."""

    split: Words  # word -> left << 8 | right
    join: Words  # the reverse, with the halves changing places
    inputs: Words  # [box, half] -> 12 index bits
    outputs: NDArray[np.uint8]  # [box, index]
    key_bits: Words  # [box, bit of the 64-bit key] -> what that bit adds to the box's key

    def keys(self, key: int) -> Words:
        """Round keys are linear under XOR, so they are the sum of what each set bit adds."""
        chosen = self.key_bits[:, [bit for bit in range(64) if key >> bit & 1]]
        keys: Words = np.bitwise_xor.reduce(chosen, axis=1, keepdims=True)
        return keys

    def run(self, words: Words, keys: Words, order: Sequence[int]) -> Words:
        both = self.split.take(words)
        left, right = (both >> 8).astype(np.uint8), both.astype(np.uint8)
        for round_ in order:
            half = right.astype(np.intp)
            for box in (2 * round_, 2 * round_ + 1):
                index = self.inputs[box].take(half, mode="wrap")  # never wraps; skips a check
                index ^= keys[box]
                left ^= self.outputs[box].take(index, mode="wrap")
            left, right = right, left
        return self.join.take(left.astype(np.uint16) << 8 | right)


@attrs.frozen
class _Tables:
    first: _Network
    second: _Network
    keys_by_seed: Words  # [box, seed] -> what the seed adds to the second network's key


@functools.lru_cache(maxsize=4)
def _keys_by_address(master: int) -> Words:
    tables = _tables()
    addresses = np.arange(_PERIOD, dtype=np.uint16)
    seeds = tables.first.run(addresses, tables.first.keys(master), _FORWARDS)
    return tables.keys_by_seed.take(seeds, axis=1) ^ tables.second.keys(master)


@functools.cache
def _tables() -> _Tables:
    source = json.loads(resources.files(__package__).joinpath("cipher_tables.json").read_bytes())
    second = _network(source["fn2"])
    subkeys = [_picked(1 << bit, source["seed_bits"]) for bit in range(16)]
    by_bit = np.hstack([second.keys(subkey) for subkey in subkeys])
    return _Tables(_network(source["fn1"]), second, np.stack([_linear(row) for row in by_bit]))


def _network(source: dict[str, Any]) -> _Network:
    inputs, outputs = [], []
    for boxes in source["rounds"]:
        for low, high in (boxes[:2], boxes[2:]):
            wires = low["inputs"] + high["inputs"]
            inputs.append(_linear([_picked(1 << bit, wires) for bit in range(8)]))
            lows, highs = (_placing(box["outputs"])[box["table"]] for box in (low, high))
            outputs.append((highs[:, None] | lows).ravel().astype(np.uint8))

    key_bits = np.equal.outer(source["key_bits"], np.arange(64)).reshape(4, 24, 64)
    for round_, target, origin in source["key_fixups"]:
        key_bits[round_, target] ^= key_bits[round_, origin]
    weights = 1 << np.arange(12)[:, None]

    a, b = source["group_a"], source["group_b"]
    return _Network(
        split=_linear([_picked(1 << bit, a + b) for bit in range(16)]),
        join=_placing(b + a),
        inputs=np.stack(inputs),
        outputs=np.stack(outputs),
        key_bits=(key_bits.reshape(8, 12, 64) * weights).sum(axis=1).astype(np.uint16),
    )


def _picked(value: int, positions: Sequence[int]) -> int:
    """The number whose bit i is bit `positions[i]` of `value`; -1 stands for no bit."""
    return sum((value >> bit & 1) << i for i, bit in enumerate(positions) if bit >= 0)


def _placing(positions: Sequence[int]) -> Words:
    """The table that moves bit i to `positions[i]`."""
    return _linear([1 << bit for bit in positions])


def _linear(by_bit: Sequence[int]) -> Words:
    """The whole table of a function that is linear under XOR, from its value for each bit."""
    table = np.zeros(1 << len(by_bit), np.uint16)
    for bit, value in enumerate(by_bit):
        table[1 << bit : 2 << bit] = table[: 1 << bit] ^ value
    return table
