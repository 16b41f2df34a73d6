| Tock, a clockwork boxer.

        .include "moves.inc"
        FIGHTER tock

        ENTRANCE tock, 0x100
        COMMANDS tock, 10
        CAST    tock, 0x101, 50
        SHOT    tock, hit_light, wind_tock

| The cog gathers speed.
        ROUTINE wind_tock
        addi.l  #0x00000800, o_vx(a6)
        rts

| He winds himself up, shuffling backwards.
        ROUTINE trick_tock
        BY_STEP trick_steps_tock, 1f, 2f
1:      addq.b  #2, o_step(a6)
        move.w  #30, o_counter(a6)
        move.l  #-0x0000c000, o_vx(a6)
        SOUND   0x20
        PLAY    trick
2:      PLANT   branch_out_of_fighter, "a relative call into the engine, which will not travel"
        bsr.w   slide
        subq.w  #1, o_counter(a6)
        beq.s   3f
        rts
3:      jmp     (stand_up).l

        THROW   tock, 0x102, toss_short
        BODY    tock, 19, 80, 36
