| Bruin, a wrestling bear.

        .include "moves.inc"
        FIGHTER bruin

        ENTRANCE bruin, 0x240
        THROW   bruin, 0x242, toss_short, grip_bruin

        GRIP    bruin                   | frames of shock, extra height
        .word   1, 10,  2, 16,  0, 0,  2, 20,  2, 16

        COMMANDS bruin, 15
        CAST    bruin, 0x241, 44
        SHOT    bruin, hit_heavy
        LEAP    bruin, 0, 0x00038000, 0x00005000, 12
        BODY    bruin, 24, 96, 28
