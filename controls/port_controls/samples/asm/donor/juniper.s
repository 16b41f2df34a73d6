| Juniper, a forest sprite.

        .include "moves.inc"
        FIGHTER juniper

        ENTRANCE juniper, 0x140
        COMMANDS juniper, 14
        LEAP    juniper, -0x00010000, 0x00050000, 0x00004000
        CAST    juniper, 0x141, 60
        SHOT    juniper, hit_light, drift_juniper

| The leaf sinks on every fourth frame.
        ROUTINE drift_juniper
        addq.w  #1, o_counter(a6)
        moveq   #3, d0
        and.w   o_counter(a6), d0
        bne.s   1f
        subq.w  #1, o_y(a6)
1:      rts

        THROW   juniper, 0x142, toss_far
        BODY    juniper, 15, 78, 48
