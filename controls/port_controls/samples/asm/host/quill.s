| Quill, a harbour bird.

        .include "moves.inc"
        FIGHTER quill

        ENTRANCE quill, 0x260
        COMMANDS quill, 11
        CAST    quill, 0x261, 40
        LEAP    quill, -0x00008000, 0x00048000, 0x00003800
        SHOT    quill, hit_light, rise_quill

| The feather climbs, half a pixel a frame.
        ROUTINE rise_quill
        addi.l  #0x00008000, o_y(a6)
        rts

        THROW   quill, 0x262, toss_short
        BODY    quill, 15, 80, 52
