| Vesper, the ordinary fighter: the one to port. Nothing here was made easy to move.

        .include "moves.inc"
        FIGHTER vesper

        ROUTINE init_vesper
        clr.b   o_shots(a6)
        move.w  #0x120, d1
        PLANT   id_compare, "her own id, which changes when she is ported"
        cmpi.w  #ID_vesper, o_id(a4)
        bne.s   1f
        addq.w  #1, d1                  | she has a line for meeting herself
1:      jmp     (sound_voice).w

        ROUTINE pose_vesper
        jsr     (cue_take).w
        bne.s   1f
        moveq   #TYPE_DUST, d0
        jsr     (effect_spawn).l
1:      jmp     (finish_on_cue).l

        COMMANDS vesper, 12

        ROUTINE cast_vesper
        BY_STEP cast_steps_vesper, 1f, 2f
1:      addq.b  #2, o_step(a6)
        PLANT   watchdog_in_fighter, "the donor's watchdog instruction, which the host ignores"
        WATCHDOG
        moveq   #3, d0
        and.w   g_specials(a5), d0
        add.w   d0, d0
        move.w  cries_vesper(pc,d0.w), d1
        jsr     (sound_voice).w
        PLAY    cast
2:      jsr     (cue_take).w
        bne.s   3f
        PLANT   type_beyond_host, "the host's object_types ends at 5"
        moveq   #TYPE_vesper, d0
        jsr     (shot_allocate).l
        beq.s   3f
        move.w  #54, o_y(a4)
        jsr     (shot_adopt).l
3:      jmp     (finish_on_cue).l

        DATUM   cries_vesper, opcode
        .word   0x122, 0x123, 0x122, 0x124

        SHOT    vesper, hit_heavy, flutter_vesper

| Her moon bobs as it flies.
        ROUTINE flutter_vesper
        addq.w  #1, o_counter(a6)
        moveq   #14, d0
        and.w   o_counter(a6), d0
        movea.l #bobs_vesper, a0
        move.w  (a0,d0.w), d0
        add.w   d0, o_y(a6)
        rts

        PLANT   data_in_code, "plain words inside her code, found by an immediate address"
        DATUM   bobs_vesper
        .word   2, 1, -1, -2, -2, -1, 1, 2

| A leap that turns into a dive.
        ROUTINE trick_vesper
        BY_STEP trick_steps_vesper, 1f, 2f, 3f
1:      addq.b  #2, o_step(a6)
        PLANT   pointer_lookalike, "a speed that is also an address inside her own code"
        move.l  #0x00020000, o_vx(a6)
        neg.l   o_vx(a6)
        move.l  #0x00060000, o_vy(a6)
        move.l  #0x00005800, o_gravity(a6)
        SOUND   0x21
        PLAY    trick
2:      tst.w   o_vy(a6)
        bpl.s   3f
        addq.b  #2, o_step(a6)
        neg.l   o_vx(a6)
3:      jsr     (fall).l
        bmi.s   4f
        rts
4:      PLANT   absolute_global, "a global by its address, not through a5"
        move.w  #6, (GLOBALS+g_shake).l
        jmp     (stand_up).l

        THROW   vesper, 0x125, toss_far
        BODY    vesper, 17, 84, 44
