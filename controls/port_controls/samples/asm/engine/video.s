| The scroll layers, text and the sprite list.

        .include "engine.inc"

        SHARED  video_init
        lea     video_registers(pc), a0
1:      move.l  (a0)+, d0
        beq.s   2f
        movea.l d0, a1
        move.w  (a0)+, (a1)
        bra.s   1b
2:      lea     (effect_colours).l, a0
        lea     (PALETTES).l, a1
        bsr.w   colours_copy
        lea     (text_colours).l, a0
        lea     (PALETTES+0x400).l, a1
        bsr.w   colours_copy
        bra.w   stage_draw

        .macro  POKE register, value
        .long   \register
        .word   \value
        .endm

        PLANT   data_in_code, "register values, stored plain between two routines"
        DATUM   video_registers
        POKE    OBJ_REGS, 0x7080
        POKE    OBJ_REGS+4, 0x1270      | text above sprites above the stage
        POKE    OBJ_REGS+8, 0x0040
        POKE    OBJ_REGS+10, 0x0010
        POKE    CPS_A+0x02, TEXT_MAP>>8
        POKE    CPS_A+0x04, STAGE_MAP>>8
        POKE    CPS_A+0x06, 0x9080
        POKE    CPS_A+0x08, 0x90c0
        POKE    CPS_A+0x0c, -64
        POKE    CPS_A+0x0e, -16
        POKE    CPS_A+0x22, 0x003e
        POKE    LAYER_CONTROL, 0x12c6
        POKE    PALETTE_PAGES, 0x003f
        .long   0

| a0 = 16 colours, a1 = where to
        SHARED  colours_copy
        moveq   #7, d0
1:      move.l  (a0)+, (a1)+
        dbra    d0, 1b
        rts

| Fill the map at a0 with d0. Returns through a3, as code that runs before the stack does.
        SHARED  map_fill
        move.w  #0x7ff, d7
1:      move.l  d0, (a0)+
        dbra    d7, 1b
        jmp     (a3)

        SHARED  text_clear
        lea     (TEXT_MAP).l, a0
        move.l  #(FONT+0x20)<<16, d0
        PLANT   return_in_register, "map_fill comes back through a3"
        lea     1f(pc), a3
        jmp     (map_fill).w
1:      rts

        SHARED  stage_draw
        lea     (stage_picture).l, a0
        lea     (STAGE_MAP).l, a1
        moveq   #STAGE_COLUMNS-1, d7
1:      moveq   #15, d6
2:      move.w  (a0)+, (a1)+
        clr.w   (a1)+
        dbra    d6, 2b
        dbra    d7, 1b
        rts

        SHARED  stage_scroll
        moveq   #0, d0
        move.b  g_frame+1(a5), d0
        add.w   d0, d0
        lea     (stage_sway).l, a0
        moveq   #-64, d1
        add.w   (a0,d0.w), d1
        move.w  d1, (CPS_A+0x10).l
        move.w  g_shake(a5), d0
        beq.s   1f
        subq.w  #1, g_shake(a5)
        andi.w  #2, d0
1:      subi.w  #16, d0
        move.w  d0, (CPS_A+0x12).l
        rts

| Write character d0 at a1, and step a column to the right.
        SHARED  text_put
        andi.w  #0x7f, d0
        addi.w  #FONT, d0
        move.w  d0, (a1)
        lea     128(a1), a1
        rts

| The call is followed by a place in the map and a string, and returns past them.
        SHARED  text_inline
        movea.l (sp)+, a0
        lea     (TEXT_MAP).l, a1
        adda.w  (a0)+, a1
1:      move.b  (a0)+, d0
        beq.s   2f
        bsr.w   text_put
        bra.s   1b
2:      move.l  a0, d0
        addq.l  #1, d0
        andi.w  #-2, d0
        movea.l d0, a0
        jmp     (a0)

        SHARED  sprites_build
        lea     (OBJ_RAM).l, a1
        lea     g_player2(a5), a6
        bsr.w   shadow_draw
        lea     g_player1(a5), a6
        bsr.w   shadow_draw
        lea     g_player2(a5), a6
        bsr.w   object_draw
        lea     g_player1(a5), a6
        bsr.w   object_draw
        lea     g_shots(a5), a6
        bsr.w   pool_draw
        lea     g_effects(a5), a6
        bsr.w   pool_draw
        move.l  #0x00008000, (a1)       | end of list
        rts

        SHARED  pool_draw
        move.w  #POOL_SIZE, -(sp)
1:      tst.b   o_active(a6)
        beq.s   2f
        bsr.w   object_draw
2:      lea     OBJECT_SIZE(a6), a6
        subq.w  #1, (sp)
        bne.s   1b
        addq.l  #2, sp
        rts

        SHARED  shadow_draw
        lea     (shadow_picture).l, a0
        move.w  #FLOOR+16, d5
        bra.w   picture_draw

        SHARED  object_draw
        movea.l o_picture(a6), a0
        move.w  #FLOOR+16, d5
        sub.w   o_y(a6), d5
        bra.w   picture_draw

| a0 = sprite list: a type, the count less one, then x, y, code and attributes for each block
        SHARED  picture_draw
        moveq   #64, d4
        add.w   o_x(a6), d4
        move.w  (a0)+, d0
        move.w  (a0)+, d7
        add.w   d0, d0
        jmp     picture_types(pc,d0.w)
        JUMPS   picture_types, branch_ladder
        bra.w   blocks_banked
        bra.w   blocks_fixed

        .macro  BLOCKS name, banked
        SHARED  \name
1:      movem.w (a0)+, d0-d3
        tst.b   o_flip(a6)
        beq.s   2f
        move.w  d3, d6
        lsr.w   #4, d6
        andi.w  #0xf0, d6
        add.w   d6, d0
        neg.w   d0
        subi.w  #16, d0
        eori.w  #0x20, d3
2:      add.w   d4, d0
        andi.w  #0x3ff, d0
        ori.w   #0xa000, d0
        add.w   d5, d1
        andi.w  #0x3ff, d1
        .if     \banked
        or.w    o_bank(a6), d1
        PLANT   tile_bias, "added to every fighter's tile codes; the other game's differs"
        addi.w  #TILE_BIAS, d2
        add.w   o_palette(a6), d3
        .endif
        movem.w d0-d3, (a1)
        addq.l  #8, a1
        dbra    d7, 1b
        rts
        .endm

        BLOCKS  blocks_banked, 1        | type 0: fighters and their shots
        BLOCKS  blocks_fixed, 0         | type 2: effects, in bank 0 and palette 0
