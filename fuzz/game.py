"""A CPS-2 game of 16 KiB and material for it, small enough to plan in milliseconds."""

import io
import struct

from PIL import Image

from port.boards.cps2.cipher import store
from port.boards.cps2.key import Key, encode_key
from port.boards.words import swapped
from port.core.ranges import Range

KEY = Key(0x0123456789ABCDEF, 0x4000)
_PIECES = {
    0x000: "00ff8000 00000400",
    0x400: "4df9 00ff8400"  # lea $ff8400,a6
    "7000 102e 0052 d040"  # the fighter's id, doubled
    "41f9 00001000 2070 0000 4e90"  # jsr through moves
    "7000 102e 0052 43f9 00001010 3231 0000"  # a word of speeds
    "7000 102e 0052 d040 45f9 00001020 2472 0000"  # a pointer of poses
    "4eb9 00000480 6000 ffbc",  # jsr helper; bra start
    0x480: "526e 0010 4e75",  # helper: addq.w #1,$10(a6); rts
    0x490: "0c2e 0000 0052 6604 6100 ffe6 4e75",  # Ann: cmpi.b #0,$52(a6); bne; bsr helper; rts
    0x4A0: "43f9 00001050 3d51 0012 4eb9 00000480 4e75",  # Bob: lea, move, jsr helper; rts
    0x1000: "00000490 000004a0",
    0x1010: "0003 0005",
    0x1020: "00001030 00001040",
    0x1030: "0010 0000",
    0x1040: "0020 0001",
    0x1050: "1234",
    0x2000: "ff" * 0x1000,
}


def plain_program() -> bytes:
    program = bytearray(b"\x4a\xfc\xa5\x5a" * 0x1000)
    for at, digits in _PIECES.items():
        data = bytes.fromhex(digits)
        program[at : at + len(data)] = data
    return bytes(program)


def set_files() -> dict[str, bytes]:
    stored = store(plain_program(), KEY, [Range(0, 0x1000)])
    art = (b"\x5a" * 0x400).ljust(0x80000, b"\xff")
    graphics = {f"tiny.{socket}m": art for socket in (13, 15, 17, 19)}
    return {"tiny.03": swapped(stored), **graphics, "tiny.key": encode_key(KEY)}


def sheet(bits: int = 8) -> bytes:
    picture = Image.frombytes("P", (32, 16), bytes(n // 5 % 15 for n in range(512)))
    picture.putpalette([17 * (n * step % 16) for n in range(16) for step in (1, 3, 5)])
    picture.save(file := io.BytesIO(), "PNG", transparency=0, bits=bits)
    return file.getvalue()


def elf(*, linked: bool) -> bytes:
    """`extra: jsr helper; lea words,a0; rts`, and `words: .long extra`."""
    names = b"\0.text\0.rodata\0.bss\0.rela.text\0.rela.rodata\0.symtab\0.strtab\0"
    names += b"extra\0words\0helper\0"
    base = 0x490 if linked else 0
    entries = ((b"", 0, 0, 0), (b"words", base, 1, 2), (b"extra", base, 0x12, 1))
    symbols = b"".join(
        struct.pack(">IIIBxH", names.index(name), value, 0, info, section)
        for name, value, info, section in (*entries, (b"helper", 0, 0x10, 0))
    )
    sections = (  # name, type, flags, link, info, size of an entry, content
        (b".text", 1, 6, 0, 0, 0, bytes.fromhex("4eb9 00000000 41f9 00000000 4e75")),
        (b".rodata", 1, 2, 0, 0, 0, bytes(4)),
        (b".bss", 8, 3, 0, 0, 0, bytes(2)),
        (b".rela.text", 4, 0, 6, 1, 12, struct.pack(">6I", 2, 0x301, 0, 8, 0x101, 0)),
        (b".rela.rodata", 4, 0, 6, 2, 12, struct.pack(">3I", 0, 0x201, 0)),
        (b".symtab", 2, 0, 7, 2, 16, symbols),
        (b".strtab", 3, 0, 0, 0, 0, names),
    )
    body, table = b"", bytes(40)
    for name, kind, flags, link, info, step, data in sections:
        place = 52 + len(body), len(data)
        table += struct.pack(">10I", names.index(name), kind, flags, 0, *place, link, info, 2, step)
        body += data
    header = (2 if linked else 1, 4, 1, 0, 0, 52 + len(body), 0, 52, 0, 0, 40, 8, 7)
    return struct.pack(">16s2H5I6H", b"\x7fELF\1\2\1", *header) + body + table
