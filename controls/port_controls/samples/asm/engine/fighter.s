| What all fighters share. Their own code is reached through the id tables in this file.

        .include "engine.inc"

| a6 = the struct, with its id set; a4 = the opponent; d0 = side
        SHARED  fighter_spawn
        move.w  o_id(a6), d1
        movea.l a6, a0
        move.w  #FIGHTER_SIZE/4-1, d7
1:      clr.l   (a0)+
        dbra    d7, 1b
        move.w  d1, o_id(a6)
        st      o_active(a6)
        move.b  d0, o_side(a6)
        move.b  d0, o_flip(a6)
        move.l  a4, o_opponent(a6)
        mulu.w  #172, d0
        addi.w  #92, d0
        move.w  d0, o_x(a6)
        PLANT   id_copy, "name_plate reads the id from this global"
        move.w  o_id(a6), g_plate_id(a5)
        move.w  o_id(a6), d0
        move.l  g_met(a5), d1
        PLANT   id_bit_set, "a bit for each fighter who has appeared"
        bset    d0, d1
        move.l  d1, g_met(a5)
        bsr.w   fighter_data
        bsr.w   fighter_colours
        bsr.w   fighter_bank
        bsr.w   fighter_health
        PLAY    pose
        move.w  o_id(a6), d0
        add.w   d0, d0
        READS   init_code
        movea.l init_code(pc,d0.w), a0
        jmp     (a0)

        PLANT   table_after_reader, "init_code cannot grow in place, nor move out of reach"
        IDTABLE init_code, code_pointer, opcode, 4
        ROWS    .long, init_

        SHARED  fighter_data
        move.w  o_id(a6), d0
        add.w   d0, d0
        lea     (animations).l, a0
        READS   animations
        move.l  (a0,d0.w), o_anim_list(a6)
        movea.l #hit_boxes, a0
        READS   hit_boxes
        move.l  (a0,d0.w), o_boxes(a6)
        add.w   d0, d0
        lea     (physics).l, a0
        READS   physics
        lea     (a0,d0.w), a0
        move.l  a0, o_physics(a6)
        rts

| A row points at two palettes. Player 2 wears the second in a mirror match.
        SHARED  fighter_colours
        move.w  o_id(a6), d0
        move.w  d0, d1
        add.w   d0, d0
        lea     (palettes).l, a0
        READS   palettes
        movea.l (a0,d0.w), a0
        moveq   #1, d0
        add.b   o_side(a6), d0
        move.w  d0, o_palette(a6)
        tst.b   o_side(a6)
        beq.s   1f
        cmp.w   o_id(a4), d1
        bne.s   1f
        lea     32(a0), a0
1:      lsl.w   #5, d0
        lea     (PALETTES).l, a1
        adda.w  d0, a1
        jmp     (colours_copy).w

        SHARED  fighter_bank
        move.w  o_id(a6), d0
        READS   tile_banks
        move.w  tile_banks(pc,d0.w), o_bank(a6)
        rts

        PLANT   bank_table, "the bank is in no sprite list"
        IDTABLE tile_banks, value, opcode, 2
        ROWS    .word, BANK_

        SHARED  fighter_health
        lea     vitality(pc), a0
        move.w  o_id(a6), d0
        READS   vitality
        move.w  (a0,d0.w), o_health(a6)
        rts

        PLANT   data_in_code, "vitality is found pc-relatively but read through a0, so it is plain"
        IDTABLE vitality, value, data, 2
        VITALITY_ROWS

| d0 = pad
        SHARED  fighter_run
        movea.l o_opponent(a6), a4
        bsr.w   fighter_pad
        tst.b   o_freeze(a6)
        beq.s   1f
        subq.b  #1, o_freeze(a6)
        rts
1:      jsr     (anim_step).w
        move.w  o_action(a6), d0
        SWITCH  actions, act_pose, act_stand, act_walk, act_jab, act_special, act_throw, act_hit, act_held, act_fly, act_down

        SHARED  fighter_pad
        tst.b   o_flip(a6)
        beq.s   1f
        moveq   #3, d1
        and.b   d0, d1
        andi.b  #0xfc, d0
        or.b    mirrored(pc,d1.w), d0
1:      move.b  o_held(a6), d1
        move.b  d0, o_held(a6)
        not.b   d1
        and.b   d0, d1
        move.b  d1, o_pressed(a6)
        rts

        DATUM   mirrored, opcode
        .byte   0, 2, 1, 0

        SHARED  act_pose
        move.w  o_id(a6), d0
        READS   pose_code
        move.w  pose_code(pc,d0.w), d1
        jmp     pose_code(pc,d1.w)

        IDTABLE pose_code, code_offset, opcode, 2
        ROWS    .word, pose_, -pose_code

        SHARED  act_stand
        bsr.w   face_opponent
        moveq   #3, d0
        and.b   o_held(a6), d0
        beq.w   orders_take
        move.w  #ACT_WALK, o_action(a6)
        move.b  d0, o_step(a6)
        btst    #FORWARD, d0
        beq.s   1f
        PLAY    walk
        bra.w   orders_take
1:      PLAY    back
        bra.w   orders_take

        SHARED  act_walk
        moveq   #3, d0
        and.b   o_held(a6), d0
        cmp.b   o_step(a6), d0
        beq.s   1f
        bsr.w   stand_up
        bra.w   orders_take
1:      movea.l o_physics(a6), a0
        btst    #FORWARD, d0
        bne.s   2f
        addq.l  #4, a0
2:      move.l  (a0), o_vx(a6)
        bsr.w   slide
        bsr.w   keep_apart
        .if     HOST
        PLANT   id_compare, "only this game's engine tests for a fighter here"
        cmpi.w  #ID_ember, o_id(a6)
        bne.w   orders_take
        moveq   #15, d0
        and.w   g_frame(a5), d0
        bne.w   orders_take
        moveq   #TYPE_DUST, d0
        bsr.w   effect_spawn
        movea.l o_opponent(a6), a4
        .endif
        bra.w   orders_take

        SHARED  orders_take
        btst    #GRAB, o_pressed(a6)
        bne.w   throw_try
        btst    #JAB, o_pressed(a6)
        beq.s   1f
        move.w  #ACT_JAB, o_action(a6)
        PLAY    jab
        rts
1:      move.w  o_id(a6), d0
        add.w   d0, d0
        READS   command_code
        movea.l command_code(pc,d0.w), a0
        jmp     (a0)

        ROUTINE act_special
        move.w  o_id(a6), d0
        add.w   d0, d0
        READS   special_code
        movea.l special_code(pc,d0.w), a0
        jmp     (a0)

        PLANT   tables_back_to_back, "an id past the end of command_code reads special_code"
        IDTABLE command_code, code_pointer, opcode, 4
        ROWS    .long, commands_
        IDTABLE special_code, code_pointer, opcode, 4
        ROWS    .long, special_

        SHARED  act_throw
        lea     throw_code(pc), a0
        move.w  o_id(a6), d0
        add.w   d0, d0
        READS   throw_code
        movea.l (a0,d0.w), a0
        jmp     (a0)

        PLANT   data_in_code, "throw_code holds code pointers but is read in the data view"
        IDTABLE throw_code, code_pointer, data, 4
        ROWS    .long, throw_

        SHARED  act_jab
        bsr.w   attack_test
        beq.w   finish_on_cue
        bsr.w   hit_light
        bra.w   finish_on_cue

        SHARED  act_hit
        BY_STEP hit_steps, 1f, 2f
1:      addq.b  #2, o_step(a6)
        PLANT   pointer_lookalike, "a speed, as a long that is also an address in the ROM"
        move.l  #0x00010000, d0
        neg.l   d0
        move.l  d0, o_vx(a6)
        PLAY    hit
2:      bsr.w   slide
        bra.w   finish_on_cue

        SHARED  act_held
        rts

        SHARED  act_fly
        bsr.w   fall
        bpl.s   1f
        move.w  #ACT_DOWN, o_action(a6)
        move.w  #24, o_counter(a6)
        PLAY    down
        SOUND   0x12
        .if     HOST
        clr.w   g_combo(a5)
        .else
        PLANT   id_compare, "only this game's engine tests for a fighter here"
        cmpi.w  #ID_basalt, o_id(a6)
        bne.s   2f
        move.w  #24, g_shake(a5)
2:      moveq   #TYPE_STAR, d0
        bsr.w   effect_spawn
        .endif
        moveq   #TYPE_DUST, d0
        bra.w   effect_spawn
1:      rts

        SHARED  act_down
        tst.w   o_health(a6)
        beq.s   1f
        subq.w  #1, o_counter(a6)
        beq.w   stand_up
1:      rts

        SHARED  finish_on_cue
        cmpi.b  #CUE_END, o_cue(a6)
        beq.w   stand_up
        rts

        SHARED  stand_up
        move.w  #ACT_STAND, o_action(a6)
        clr.b   o_step(a6)
        clr.b   o_move(a6)
        move.w  #ANIM_idle, d0
        jmp     (anim_set).w

| d0 = which move
        SHARED  special_start
        move.w  #ACT_SPECIAL, o_action(a6)
        move.b  d0, o_move(a6)
        clr.b   o_step(a6)
        addq.w  #1, g_specials(a5)
        rts

| a0 = a motion: frames allowed for each input, pad bits to hold in turn, 0, the button.
| Z is clear when it has just been completed.
        SHARED  motion_test
        moveq   #0, d0
        move.b  o_motion(a6), d0
        subq.b  #1, o_motion_age(a6)
        bpl.s   1f
        moveq   #0, d0
1:      move.b  1(a0,d0.w), d1
        beq.s   2f
        and.b   o_held(a6), d1
        beq.s   3f
        addq.b  #1, d0
        move.b  (a0), o_motion_age(a6)
        bra.s   3f
2:      move.b  2(a0,d0.w), d1
        and.b   o_pressed(a6), d1
        beq.s   3f
        clr.b   o_motion(a6)
        moveq   #1, d0
        rts
3:      move.b  d0, o_motion(a6)
        moveq   #0, d0
        rts
