| Shots and effects: two pools, and one table of handlers by type.

        .include "engine.inc"

        SHARED  pools_clear
        lea     g_shots(a5), a0
        lea     g_effects(a5), a1
        moveq   #POOL_SIZE-1, d7
1:      clr.b   o_active(a0)
        clr.b   o_active(a1)
        lea     OBJECT_SIZE(a0), a0
        lea     OBJECT_SIZE(a1), a1
        dbra    d7, 1b
        rts

| d0 = type. Returns a4 = a new object where a6 stands, or Z set if the pool is full.
        .macro  ALLOCATE name, pool
        SHARED  \name
        PLANT   near_twin, "shot_allocate and effect_allocate differ only in their pool"
        lea     \pool(a5), a4
        moveq   #POOL_SIZE-1, d7
1:      tst.b   o_active(a4)
        beq.s   2f
        lea     OBJECT_SIZE(a4), a4
        dbra    d7, 1b
        moveq   #0, d0
        rts
2:      move.b  d0, o_type(a4)
        clr.b   o_step(a4)
        move.l  o_x(a6), o_x(a4)
        move.l  o_y(a6), o_y(a4)
        move.b  o_flip(a6), o_flip(a4)
        move.l  a6, o_owner(a4)
        move.b  #1, o_active(a4)
        rts
        .endm

        ALLOCATE shot_allocate, g_shots
        ALLOCATE effect_allocate, g_effects

| d0 = type
        SHARED  effect_spawn
        bsr.w   effect_allocate
        beq.s   1f
        move.l  #anims_effects, o_anim_list(a4)
1:      rts

| Dress the shot a4 as its owner a6.
        SHARED  shot_adopt
        move.l  o_anim_list(a6), o_anim_list(a4)
        move.l  o_boxes(a6), o_boxes(a4)
        move.w  o_bank(a6), o_bank(a4)
        move.w  o_palette(a6), o_palette(a4)
        PLANT   id_copy, "shot_launch reads the id from this field"
        move.w  o_id(a6), o_owner_id(a4)
        addq.b  #1, o_shots(a6)
        rts

        SHARED  shot_launch
        addq.b  #2, o_step(a6)
        clr.w   o_counter(a6)
        move.w  o_owner_id(a6), d0
        PLANT   id_mask, "shot_speeds has a row for every id, but this folds id 8 onto 0"
        andi.w  #6, d0
        add.w   d0, d0
        READS   shot_speeds
        move.l  shot_speeds(pc,d0.w), o_vx(a6)
        move.w  #ANIM_shot, d0
        jmp     (anim_set).w

        PLANT   pointer_lookalike, "a table of speeds that reads as a table of pointers"
        IDTABLE shot_speeds, value, opcode, 4
        SHOT_SPEED_ROWS

| Move the shot and see what it meets. Z is clear if it hit a4.
        SHARED  shot_travel
        jsr     (anim_step).w
        bsr.w   advance
        move.w  o_x(a6), d0
        addi.w  #40, d0
        cmpi.w  #464, d0
        bcc.w   shot_remove
        movea.l o_owner(a6), a4
        movea.l o_opponent(a4), a4
        bra.w   attack_test

        SHARED  shot_fade
        jsr     (anim_step).w
        cmpi.b  #CUE_END, o_cue(a6)
        beq.w   shot_remove
        rts

        SHARED  shot_remove
        movea.l o_owner(a6), a0
        subq.b  #1, o_shots(a0)
        clr.b   o_active(a6)
        rts

| a6 = a pool
        SHARED  pool_run
        move.w  #POOL_SIZE, -(sp)
1:      tst.b   o_active(a6)
        beq.s   2f
        moveq   #0, d0
        move.b  o_type(a6), d0
        lsl.w   #2, d0
        movea.l object_types(pc,d0.w), a0
        jsr     (a0)
2:      lea     OBJECT_SIZE(a6), a6
        subq.w  #1, (sp)
        bne.s   1b
        addq.l  #2, sp
        rts

        JUMPS   object_types, long_pointer
        .long   effect_spark, effect_dust
        OBJECT_TYPES

        .macro  EFFECT name, height
        SHARED  effect_\name
        moveq   #0, d0
        move.b  o_step(a6), d0
        lsr.w   #1, d0
        move.b  steps_\name(pc,d0.w), d0
        jmp     steps_\name(pc,d0.w)
        JUMPS   steps_\name, byte_offset
        .byte   1f-steps_\name, 2f-steps_\name
        RESUME
1:      addq.b  #2, o_step(a6)
        addi.w  #\height, o_y(a6)
        move.w  #ANIM_\name, d0
        jmp     (anim_set).w
2:      jsr     (anim_step).w
        cmpi.b  #CUE_END, o_cue(a6)
        sne     o_active(a6)
        rts
        .endm

        EFFECT  spark, 56
        EFFECT  dust, 8
        .if     !HOST
        EFFECT  star, 36
        .endif
