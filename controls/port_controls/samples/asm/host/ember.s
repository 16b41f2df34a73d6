| Ember, a fox. The spare id's rows point here too.

        .include "moves.inc"
        FIGHTER ember

        PLANT   spare_id_alias, "the spare id's rows are copies of this fighter's"
        ENTRANCE ember, 0x220
        COMMANDS ember, 9

| A dash backwards that slows to a stop.
        ROUTINE trick_ember
        BY_STEP trick_steps_ember, 1f, 2f
1:      addq.b  #2, o_step(a6)
        move.l  #-0x00050000, o_vx(a6)
        SOUND   0x22
        PLAY    trick
2:      jsr     (slide).l
        addi.l  #0x00004000, o_vx(a6)
        beq.s   3f
        rts
3:      jmp     (stand_up).l

        CAST    ember, 0x221, 48
        SHOT    ember, hit_light, flicker_ember

        ROUTINE flicker_ember
        eori.w  #2, o_y(a6)
        rts

        THROW   ember, 0x222, toss_far
        BODY    ember, 16, 78, 50

        .if     REVISED                 | the spare id's first possession
OWNER = ID_spare
        .section .data.spare, "a"
        DATUM   colours_spare
        .rept   8
        .word   0xf112, 0xf778, 0xfaab, 0xfdde
        .endr
        .endif
