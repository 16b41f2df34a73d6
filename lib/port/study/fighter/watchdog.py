"""Read the watchdog instruction that a game's key names."""

from collections.abc import Iterable

from port.analysis.rom import Rom
from port.boards.cps2.key import decode_key


def watchdog_of(rom: Rom) -> bytes:
    """The instruction that the key names, or nothing. Unused words are 0xFFFF."""
    words = list(decode_key(rom.image.key).watchdog) if rom.image.key else []
    while words and words[-1] == 0xFFFF:
        words.pop()
    return b"".join(word.to_bytes(2) for word in words)


def watchdogs_in(rom: Rom, code: Iterable[int]) -> tuple[int, ...]:
    program, words = rom.program, watchdog_of(rom)
    return tuple(
        at for at in code if words and program.opcodes.startswith(words, at - program.base)
    )
