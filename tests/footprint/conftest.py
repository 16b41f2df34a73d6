"""A small game in assembly. Ann's projectile lies after Cy's code, far from her own."""

import hashlib
from types import SimpleNamespace

import pytest

from port.analysis.rom import Rom
from port.games.records import Game
from port.rom.image import Image, Program
from port_controls.inputs.snippets import link_snippet

SOURCE = """
        .long   0xff1000
        .fill   63, 4, 0x400
        .org    0x400
main:   lea     0xff4000, a6
        movea.l 0x224(a6), a4
        move.w  0x52(a6), d0
        lsl.w   #2, d0
        movea.l moves(pc,d0.w), a0
        jsr     (a0)
        {engine}
        bsr.w   objects
        bsr.w   wound
        bra.s   main
moves:  .long   ann, bob, cy
objects: lea    0xff6000, a6
        moveq   #0, d0
        move.b  2(a6), d0
        lsl.w   #2, d0
        movea.l types(pc,d0.w), a0
        jmp     (a0)
types:  .long   spark, moon, cog
spawn:  lea     0xff6000, a4
        move.b  d0, 2(a4)
        rts
wound:  subq.w  #1, {health}(a6)
        move.b  #{freeze}, 0x84(a6)
        move.w  {health}(a6), 0xff5060
        not.w   0x30(a6)
        rts
spark:  addq.w  #1, 0x10(a6)
        rts
ann:    {ann}
        jsr     (wound).l
        tst.w   {health}(a4)
        move.w  0xff5060, 0x804040
        rts
bob:    {bob}
        rts
cy:     moveq   #3, d1
        rts
moon:   addq.w  #2, 0x10(a6)
        rts
cog:    addq.w  #3, 0x10(a6)
        rts
{more}
end:    .org    0x4000, 0xff
"""
PARTS = {
    "engine": "",
    "more": "",
    "ann": "moveq #1, d0; jsr (spawn).l",
    "bob": "moveq #2, d0; jsr (spawn).l",
    "health": 0x210,
    "freeze": 3,
}
GAME = Game("small", "", fighters={0: "Ann", 1: "Bob", 2: "Cy"}, id_offset=0x52)


@pytest.fixture
def build():
    def assembled(game=GAME, **parts):
        data, at = link_snippet(SOURCE.format_map(PARTS | parts))
        digest = hashlib.sha256(data).hexdigest()
        image = Image(digest[:8], "raw", Program.plain(data, has_vectors=True), digest)
        return SimpleNamespace(rom=Rom(image, game), **at)

    return assembled
