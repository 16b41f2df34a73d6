| Basalt, the giant. His code is small; his tiles are not.

        .include "moves.inc"
        FIGHTER basalt

        PLANT   giant, "he uses about three times as many tiles as the host has blank"
        ENTRANCE basalt, 0x160
        COMMANDS basalt, 16
        CAST    basalt, 0x161, 64
        THROW   basalt, 0x162, toss_short, grip_basalt

        GRIP    basalt                  | frames of shock, extra height
        .word   1, 44,  2, 52,  2, 56,  0, 0

        SHOT    basalt, hit_heavy
        LEAP    basalt, 0, 0x00030000, 0x00005000, 20
        BODY    basalt, 38, 164, 14
