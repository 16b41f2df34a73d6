| The attract loop, the select screen and the fight.

        .include "engine.inc"

        SHARED  mode_run
        move.w  g_mode(a5), d0
        PLANT   unchecked_jump_table, "like every word-offset table here, it has no bounds check"
        SWITCH  modes, attract_start, attract_run, select_start, select_run, fight_start, fight_run

| Show the roster's next fighter against that fighter's rival.
        SHARED  attract_start
        move.w  g_turn(a5), d0
        bsr.w   roster_id
        lea     g_player1(a5), a6
        move.w  d0, o_id(a6)
        move.w  o_id(a6), d0
        lsr.w   #1, d0
        moveq   #0, d1
        READS   rival
        move.b  rival(pc,d0.w), d1
        move.w  d1, g_player2+o_id(a5)
        bsr.w   match_start
        move.l  #demo_script, g_script(a5)
        clr.w   g_script_age(a5)
        bra.w   banner_attract

        IDTABLE rival, value, opcode, 1
        RIVAL_ROWS
        .balign 2, 0xff

        SHARED  attract_run
        tst.b   g_presses(a5)
        beq.s   1f
        move.w  #MODE_SELECT, g_mode(a5)
        rts
1:      movea.l g_script(a5), a0
        move.b  (a0), d0
        beq.s   3f
        addq.b  #1, g_script_age(a5)
        cmp.b   g_script_age(a5), d0
        bne.s   2f
        addq.l  #2, g_script(a5)
        clr.b   g_script_age(a5)
2:      move.b  1(a0), d0
        moveq   #0, d1
        bra.w   match_run
3:      move.w  g_turn(a5), d0
        bsr.w   roster_next
        move.w  d0, g_turn(a5)
        clr.w   g_mode(a5)
        rts

        DATUM   demo_script             | frames, pad
        DEMO_SCRIPT
        .byte   0, 0

        SHARED  select_start
        bsr.w   picks_load
        bsr.w   match_start
        lea     g_player1(a5), a6
        PLAY    idle
        lea     g_player2(a5), a6
        PLAY    idle
        move.l  #overlay_none, g_overlay(a5)
        bra.w   banner_select

        SHARED  select_run
        lea     g_player1(a5), a6
        lea     g_cursor1(a5), a2
        move.b  g_presses(a5), d3
        bsr.w   cursor_move
        lea     g_player2(a5), a6
        lea     g_cursor2(a5), a2
        move.b  g_presses+1(a5), d3
        bsr.w   cursor_move
        btst    #JAB, g_presses(a5)
        beq.s   1f
        move.w  #MODE_FIGHT, g_mode(a5)
1:      rts

| a2 = cursor, d3 = that player's presses
        SHARED  cursor_move
        jsr     (anim_step).w
        move.w  (a2), d0
        btst    #RIGHT, d3
        beq.s   1f
        bsr.w   roster_next
        bra.s   3f
1:      btst    #LEFT, d3
        beq.s   4f
2:      move.w  d0, d2                  | go round until the next is where we began
        bsr.w   roster_next
        cmp.w   (a2), d0
        bne.s   2b
        move.w  d2, d0
3:      move.w  d0, (a2)
        move.w  #MODE_SELECT, g_mode(a5)
        SOUND   0x01
4:      rts

        SHARED  picks_load
        move.w  g_cursor1(a5), d0
        bsr.w   roster_id
        move.w  d0, g_player1+o_id(a5)
        move.w  g_cursor2(a5), d0
        bsr.w   roster_id
        move.w  d0, g_player2+o_id(a5)
        rts

| d0 = place in the roster -> the id there
        SHARED  roster_id
        lea     (roster).l, a0
        move.w  (a0,d0.w), d0
        rts

        SHARED  roster_next
        lea     (roster).l, a0
        addq.w  #2, d0
        tst.w   (a0,d0.w)
        bpl.s   1f
        moveq   #0, d0
1:      rts

        SHARED  fight_start
        bsr.w   picks_load
        bsr.w   match_start
        move.w  #60*60, g_clock(a5)
        lea     g_player1(a5), a6
        move.w  o_id(a6), d1
        PLANT   id_range_check, "ids from 8 up are not announced"
        cmpi.w  #8, d1
        bcc.s   1f
        addi.w  #0x40, d1
        jsr     (sound_voice).w
1:      rts

        SHARED  fight_run
        btst    #START, g_presses(a5)
        bne.s   2f
        subq.w  #1, g_clock(a5)
        beq.s   3f
        tst.w   g_player1+o_health(a5)
        beq.s   1f
        tst.w   g_player2+o_health(a5)
        bne.s   4f
1:      cmpi.w  #120, g_clock(a5)       | a knock-out: two more seconds
        bls.s   4f
        move.w  #120, g_clock(a5)
4:      move.b  g_pads(a5), d0
        move.b  g_pads+1(a5), d1
        bra.w   match_run
2:      move.w  #MODE_SELECT, g_mode(a5)
        rts
3:      clr.w   g_mode(a5)
        rts

| Both ids are set. Put up the stage and the fighters, and go on to the mode's running half.
        SHARED  match_start
        addq.w  #2, g_mode(a5)
        jsr     (text_clear).w
        bsr.w   pools_clear
        clr.w   g_shake(a5)
        clr.w   g_specials(a5)
        move.l  #overlay_bars, g_overlay(a5)
        lea     g_player2(a5), a6
        lea     g_player1(a5), a4
        moveq   #1, d0
        bsr.w   fighter_spawn
        lea     (TEXT_MAP+(38*32+3)*4).l, a1
        bsr.w   name_plate
        lea     g_player1(a5), a6
        lea     g_player2(a5), a4
        moveq   #0, d0
        bsr.w   fighter_spawn
        lea     (TEXT_MAP+(2*32+3)*4).l, a1
        bsr.w   name_plate
        bra.w   stage_light

| d0, d1 = the two pads
        SHARED  match_run
        move.w  d1, -(sp)
        lea     g_player1(a5), a6
        bsr.w   fighter_run
        move.w  (sp)+, d0
        lea     g_player2(a5), a6
        bsr.w   fighter_run
        lea     g_shots(a5), a6
        bsr.w   pool_run
        lea     g_effects(a5), a6
        bra.w   pool_run

| Each fighter has a time of day. There really are only four, so this mask must not be widened.
        SHARED  stage_light
        move.w  o_id(a6), d0
        PLANT   id_mask, "stage_colours has four rows in both games: widening this overruns it"
        andi.w  #6, d0
        lsl.w   #4, d0
        lea     (stage_colours).l, a0
        READS   stage_colours
        adda.w  d0, a0
        lea     (PALETTES+0x800).l, a1
        jmp     (colours_copy).w

| a1 = where in the text map
        SHARED  name_plate
        move.w  g_plate_id(a5), d0
        add.w   d0, d0
        add.w   d0, d0
        lea     names(pc), a2
        READS   names
        lea     (a2,d0.w), a2
        moveq   #7, d2
1:      move.b  (a2)+, d0
        jsr     (text_put).w
        dbra    d2, 1b
        rts

        PLANT   data_in_code, "names is stored plain between two routines"
        IDTABLE names, record, data, 8
        NAME_ROWS

        SHARED  overlay_none
        rts

        SHARED  overlay_bars
        lea     (TEXT_MAP+(2*32+1)*4).l, a1
        move.w  g_player1+o_health(a5), d1
        bsr.w   bar_draw
        lea     (TEXT_MAP+(26*32+1)*4).l, a1
        move.w  g_player2+o_health(a5), d1
        bra.w   bar_draw

        SHARED  bar_draw
        moveq   #19, d2
1:      moveq   #0x24, d0               | an empty cell
        tst.w   d1
        ble.s   2f
        moveq   #0x23, d0               | a full one
2:      jsr     (text_put).w
        subq.w  #8, d1
        dbra    d2, 1b
        rts

        .macro  SAY name, column, row, text
        jsr     (text_inline).w
        PLANT   inline_data, "a string follows the call, which returns past it"
        DATUM   \name
        .word   (\column*32+\row)*4
        .asciz  "\text"
        RESUME
        .endm

        SHARED  banner_attract
        .if     HOST
        SAY     title_text, 18, 3, "HARBOR CLASH"
        .else
        SAY     title_text, 17, 3, "STARFALL BRAWL"
        .endif
        rts

        SHARED  banner_select
        SAY     select_text, 10, 1, "< PICK >   BUTTON 1 TO FIGHT"
        rts
