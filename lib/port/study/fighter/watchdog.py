"""Read the watchdog instruction that a game's key names."""

from port.analysis.rom import Rom
from port.boards.cps2.key import decode_key


def watchdog_of(rom: Rom) -> bytes:
    """The instruction that the key names, or nothing. Unused words are 0xFFFF."""
    words = list(decode_key(rom.image.key).watchdog) if rom.image.key else []
    while words and words[-1] == 0xFFFF:
        words.pop()
    return b"".join(word.to_bytes(2) for word in words)
