| Vectors, start-up, the frame loop and the vertical blank.

        .include "engine.inc"

        .section .vectors, "a"
        DATUM   reset_vectors, opcode   | the 68000 fetches these two from program space
        .long   STACK, reset
        DATUM   exception_vectors
        .rept   24
        .long   crash
        .endr
        .long   vblank
        .rept   5
        .long   crash
        .endr
        .long   frame_wait              | trap #0
        .rept   31
        .long   crash
        .endr

        SHARED  reset
        move.w  #0x2700, sr
        lea     (GLOBALS).l, a5
        lea     (WORK_RAM).l, a0
        move.w  #0x3fff, d7
1:      clr.l   (a0)+
        dbra    d7, 1b
        bsr.w   video_init
        bsr.w   rom_probe
        move.w  #0x2000, sr
2:      bsr.w   pads_read
        jsr     (mode_run).l
        movea.l g_overlay(a5), a0
        PLANT   handler_in_ram, "the mode leaves its overlay routine in a global"
        jsr     (a0)
        bsr.w   sprites_build
        trap    #0
        bra.s   2b

        SHARED  crash
1:      bra.s   1b

| Sleeping, where a real game would spin, keeps traces of this one short.
        SHARED  frame_wait
        move.w  #0x2700, sr
        st      g_ready(a5)
        stop    #0x2000
        rte

        SHARED  vblank
        movem.l d0-d1/a0, -(sp)
        WATCHDOG
        tst.b   g_ready(a5)
        beq.s   1f
        eori.w  #1, g_obj_bank(a5)
        move.w  g_obj_bank(a5), (OBJ_BANK).l
        move.w  #PALETTES>>8, (CPS_A+0x0a).l
        bsr.w   stage_scroll
        bsr.w   sound_send
        addq.w  #1, g_frame(a5)
        sf      g_ready(a5)
1:      movem.l (sp)+, d0-d1/a0
        rte

| One byte a player, player 1's first. Bit 7 is the start button.
        SHARED  pads_read
        move.w  (PADS).l, d0
        not.w   d0
        andi.w  #0x7f7f, d0
        btst    #0, (SYSTEM_INPUTS).l
        bne.s   1f
        bset    #START, d0
1:      rol.w   #8, d0
        move.w  g_pads(a5), d1
        move.w  d0, g_pads(a5)
        not.w   d1
        and.w   d0, d1
        move.w  d1, g_presses(a5)
        rts

| A token ROM test: add up the first long of each block of scene data.
        SHARED  rom_probe
        lea     (scene_directory).l, a0
        moveq   #0, d0
1:      move.l  (a0)+, d1
        beq.s   2f
        movea.l d1, a1
        add.l   (a1), d0
        bra.s   1b
2:      move.l  d0, g_rom_sum(a5)
        rts
