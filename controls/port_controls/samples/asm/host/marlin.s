| Marlin, a deckhand.

        .include "moves.inc"
        FIGHTER marlin

        ENTRANCE marlin, 0x200
        COMMANDS marlin, 12
        CAST    marlin, 0x201, 52
        SHOT    marlin, hit_heavy
        LEAP    marlin, -0x00014000, 0x00054000, 0x00005000
        THROW   marlin, 0x202, toss_far
        BODY    marlin, 18, 84, 40
