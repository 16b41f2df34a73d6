"""The 20-byte key file."""

import struct

import attrs

from port.core.errors import ArgumentError, RomError

KEY_SIZE = 20
LIMIT_STEP = 0x4000
_BITS = 8 * KEY_SIZE


@attrs.frozen
class Key:
    master: int = attrs.field(repr=False)  # 64 bits
    # Encryption runs from address 0 to here. None for a dead key, which encrypts nothing in ROM.
    limit: int | None
    # The three words of the instruction that a board must keep executing. MAME ignores them.
    watchdog: tuple[int, int, int] = (0xFFFF, 0xFFFF, 0xFFFF)

    def __attrs_post_init__(self) -> None:
        if not 0 <= self.master < 1 << 64:
            raise ArgumentError("a master key has 64 bits")
        if self.limit is not None and self.limit not in range(LIMIT_STEP, 0x1000001, LIMIT_STEP):
            raise ArgumentError(
                f"a key cannot have the limit {self.limit:#x}",
                "Use a multiple of 0x4000, from 0x4000 to 0x1000000.",
            )


DEAD_KEY = Key((1 << 64) - 1, None)


def decode_key(data: bytes, name: str = "the key") -> Key:
    if len(data) != KEY_SIZE:
        raise RomError(
            f"{name} has {len(data):,} bytes, but a CPS-2 key has {KEY_SIZE}",
            "Use the key file of a current MAME set.",
        )
    bits = f"{int.from_bytes(data):0{_BITS}b}"
    words = struct.unpack(">10H", int((bits[-2:] + bits[:-2])[::-1], 2).to_bytes(KEY_SIZE))
    return Key(
        master=words[2] << 48 | words[3] << 32 | words[0] << 16 | words[1],
        limit=None if words[9] == 0xFFFF else ((~words[9] & 0x3FF) + 1) * LIMIT_STEP,
        watchdog=(words[6], words[5], words[4]),
    )


def encode_key(key: Key) -> bytes:
    # Words 7 and 8 place the object registers, and are the same in every live key.
    tail = (0xFFFF,) * 3
    if key.limit is not None:
        tail = (0x4000, 0x0900, ~(key.limit // LIMIT_STEP - 1) & 0x3FF)
    halves = key.master & 0xFFFFFFFF, key.master >> 32
    packed = struct.pack(">2I6H", *halves, *reversed(key.watchdog), *tail)
    bits = f"{int.from_bytes(packed):0{_BITS}b}"[::-1]
    return int(bits[2:] + bits[:2], 2).to_bytes(KEY_SIZE)
