| Movement, hits and throws.

        .include "engine.inc"

        SHARED  face_opponent
        move.w  o_x(a4), d0
        cmp.w   o_x(a6), d0
        slt     d0
        neg.b   d0
        move.b  d0, o_flip(a6)
        rts

        SHARED  advance
        move.l  o_vx(a6), d0
        tst.b   o_flip(a6)
        beq.s   1f
        neg.l   d0
1:      add.l   d0, o_x(a6)
        rts

        SHARED  slide
        bsr.w   advance
        cmpi.w  #WALL, o_x(a6)
        bge.s   1f
        move.w  #WALL, o_x(a6)
1:      cmpi.w  #384-WALL, o_x(a6)
        ble.s   2f
        move.w  #384-WALL, o_x(a6)
2:      rts

| One frame in the air. N is set on landing.
        SHARED  fall
        bsr.w   slide
        move.l  o_gravity(a6), d0
        sub.l   d0, o_vy(a6)
        move.l  o_vy(a6), d0
        add.l   d0, o_y(a6)
        bpl.s   1f
        clr.l   o_y(a6)
        moveq   #-1, d0
1:      rts

| d0 = the gap between the two bodies, below zero if they overlap
        SHARED  gap_measure
        move.w  o_x(a4), d0
        sub.w   o_x(a6), d0
        bpl.s   1f
        neg.w   d0
1:      movea.l o_boxes(a6), a0
        sub.w   2(a0), d0
        movea.l o_boxes(a4), a0
        sub.w   2(a0), d0
        rts

        SHARED  keep_apart
        bsr.w   gap_measure
        bpl.s   2f
        move.w  o_x(a4), d1
        cmp.w   o_x(a6), d1
        bge.s   1f
        neg.w   d0
1:      add.w   d0, o_x(a6)
2:      rts

| Z is clear if a6's attack box touches a4's body. A box is x, x radius, y, y radius.
        SHARED  attack_test
        move.w  o_box(a6), d0
        beq.s   4f
        cmpi.w  #ACT_THROW, o_action(a4) | nobody is hit while throwing or hurt
        bcc.s   4f
        movea.l o_boxes(a6), a0
        adda.w  d0, a0
        movea.l o_boxes(a4), a1
        move.w  (a0), d0
        tst.b   o_flip(a6)
        beq.s   1f
        neg.w   d0
1:      add.w   o_x(a6), d0
        sub.w   o_x(a4), d0
        bpl.s   2f
        neg.w   d0
2:      sub.w   2(a0), d0
        cmp.w   2(a1), d0
        bgt.s   4f
        move.w  o_y(a6), d0
        add.w   4(a0), d0
        sub.w   o_y(a4), d0
        sub.w   4(a1), d0
        bpl.s   3f
        neg.w   d0
3:      sub.w   6(a0), d0
        cmp.w   6(a1), d0
        bgt.s   4f
        moveq   #1, d0
        rts
4:      moveq   #0, d0
        rts

        SHARED  wound
        move.w  o_damage(a6), d0
        sub.w   d0, o_health(a4)
        bpl.s   1f
        clr.w   o_health(a4)
1:
        .if     HOST
        addq.w  #1, g_combo(a5)
        .endif
        rts

        .macro  HIT name, frames
        SHARED  \name
        bsr.w   wound
        move.w  #ACT_HIT, o_action(a4)
        clr.b   o_step(a4)
        clr.l   o_y(a4)
        PLANT   near_twin, "hit_light and hit_heavy differ in one constant"
        move.b  #\frames, o_freeze(a4)
        SOUND   0x10
        movem.l a4/a6, -(sp)
        movea.l a4, a6
        moveq   #TYPE_SPARK, d0
        bsr.w   effect_spawn
        movem.l (sp)+, a4/a6
        rts
        .endm

        HIT     hit_light, 3
        HIT     hit_heavy, 8

        SHARED  throw_try
        cmpi.w  #ACT_THROW, o_action(a4)
        bcc.s   1f
        tst.w   o_y(a4)
        bne.s   1f
        bsr.w   gap_measure
        cmpi.w  #12, d0
        bgt.s   1f
        move.w  #ACT_THROW, o_action(a6)
        clr.b   o_step(a6)
        move.w  #ACT_HELD, o_action(a4)
        exg     a4, a6
        PLAY    held
        exg     a4, a6
1:      rts

| Put the victim where the victim's own row says, for this frame of the throw.
        SHARED  throw_hold
        move.w  o_id(a4), d0
        lea     (held_places).l, a0
        READS   held_places
        adda.w  (a0,d0.w), a0
        adda.w  o_hold(a6), a0
        movea.l o_boxes(a6), a1
        move.w  (a0)+, d0
        add.w   2(a1), d0
        tst.b   o_flip(a6)
        beq.s   1f
        neg.w   d0
1:      add.w   o_x(a6), d0
        move.w  d0, o_x(a4)
        move.w  (a0), o_y(a4)
        rts

        .macro  TOSS name, vx, vy, gravity
        SHARED  toss_\name
        PLANT   near_twin, "toss_short and toss_far differ only in the table they load"
        lea     arc_\name(pc), a0
        move.l  (a0)+, o_vx(a4)
        move.l  (a0)+, o_vy(a4)
        move.l  (a0), o_gravity(a4)
        bra.w   throw_release

        PLANT   pointer_lookalike, "speeds that read as addresses"
        DATUM   arc_\name
        .long   \vx, \vy, \gravity
        .endm

        TOSS    short, -0x00014000, 0x00058000, 0x00006000
        TOSS    far, -0x00028000, 0x00040000, 0x00005000

        SHARED  throw_release
        bsr.w   wound
        move.w  #ACT_FLY, o_action(a4)
        move.w  o_id(a4), d0
        PLANT   id_bit_set, "this constant is a table in disguise: who is too heavy to fly high"
        move.l  #HEAVY_FIGHTERS, d1
        btst    d0, d1
        beq.s   1f
        asr.w   o_vy(a4)
1:      exg     a4, a6
        PLAY    fly
        exg     a4, a6
        rts
