| Animation and sound. Both games keep these in the first 32 KiB, for `jsr (x).w`.

        .include "engine.inc"

| d0 = group offset << 8 | offset within the group
        SHARED  anim_set
        movea.l o_anim_list(a6), a0
        moveq   #0, d1
        move.b  d0, d1
        lsr.w   #8, d0
        moveq   #0, d2
        move.w  (a0,d0.w), d2
        adda.l  d2, a0
        move.w  (a0,d1.w), d2
        adda.l  d2, a0
        bra.w   anim_load

        SHARED  anim_step
        subq.w  #1, o_timer(a6)
        beq.s   1f
        rts
1:      movea.l o_next_frame(a6), a0
        bra.w   anim_load

| a0 = frame
        SHARED  anim_load
        move.l  a0, o_frame(a6)
        move.w  2(a0), d0
        move.l  4(a0), o_picture(a6)
        move.l  8(a0), o_events(a6)
        move.w  12(a0), o_hold(a6)
        move.w  14(a0), o_box(a6)
        lea     16(a0), a0
        bclr    #15, d0
        beq.s   1f
        PLANT   chained_frames, "bit 15 of the duration says that a pointer follows the frame"
        movea.l (a0), a0
1:      move.w  d0, o_timer(a6)
        move.l  a0, o_next_frame(a6)
        rts

| Z is set, once, when the animation reaches the frame on which its move happens.
        SHARED  cue_take
        cmpi.b  #CUE_ACT, o_cue(a6)
        bne.s   1f
        clr.b   o_cue(a6)
1:      rts

| d1 = sound number
        .macro  QUEUE name, channel
        SHARED  \name
        PLANT   near_twin, "sound_effect and sound_voice differ in one constant"
        ori.w   #\channel, d1
        move.w  g_sound_in(a5), d0
        lea     g_sounds(a5), a0
        move.w  d1, (a0,d0.w)
        addq.w  #2, d0
        andi.w  #0x1e, d0
        move.w  d0, g_sound_in(a5)
        rts
        .endm

        QUEUE   sound_effect, 0x1000
        QUEUE   sound_voice, 0x2000

        SHARED  sound_send
        move.w  g_sound_out(a5), d0
        cmp.w   g_sound_in(a5), d0
        beq.s   1f
        lea     g_sounds(a5), a0
        move.w  (a0,d0.w), d1
        lea     (SOUND_RAM).l, a0
        movep.w d1, 0(a0)
        addq.w  #2, d0
        andi.w  #0x1e, d0
        move.w  d0, g_sound_out(a5)
1:      rts
