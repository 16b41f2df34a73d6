| The routines that one fighter's programmer copied from the last. Each use makes a private copy.

        .include "engine.inc"

        .macro  FIGHTER who
OWNER = ID_\who
        .section .code, "ax"
        .endm

| Standing up to be introduced.
        .macro  ENTRANCE who, voice
        ROUTINE init_\who
        clr.b   o_shots(a6)
        move.w  #\voice, d1
        jmp     (sound_voice).w

        ROUTINE pose_\who
        jmp     (finish_on_cue).l
        .endm

| Down, forward and button 2 casts the shot; up does the fighter's own trick.
        .macro  COMMANDS who, leniency
        ROUTINE commands_\who
        lea     motion_\who(pc), a0
        jsr     (motion_test).l
        beq.s   1f
        tst.b   o_shots(a6)
        bne.s   1f
        moveq   #MOVE_CAST, d0
        jmp     (special_start).l
1:      btst    #UP, o_pressed(a6)
        beq.s   2f
        moveq   #MOVE_TRICK, d0
        jmp     (special_start).l
2:      rts

        PLANT   data_in_code, "a motion, which motion_test reads through a0"
        DATUM   motion_\who
        .byte   \leniency, 1<<DOWN, 1<<FORWARD, 0, 1<<FIRE, 0

        ROUTINE special_\who
        moveq   #0, d0
        move.b  o_move(a6), d0
        SWITCH  moves_\who, cast_\who, trick_\who
        .endm

        .macro  CAST who, voice, height
        ROUTINE cast_\who
        BY_STEP cast_steps_\who, 1f, 2f
1:      addq.b  #2, o_step(a6)
        SOUND   \voice, sound_voice
        PLAY    cast
2:      jsr     (cue_take).w
        bne.s   3f
        moveq   #TYPE_\who, d0
        jsr     (shot_allocate).l
        beq.s   3f
        move.w  #\height, o_y(a4)
        jsr     (shot_adopt).l
3:      jmp     (finish_on_cue).l
        .endm

| A jump. Speeds are 16.16.
        .macro  LEAP who, vx, vy, gravity, shake=0
        ROUTINE trick_\who
        BY_STEP trick_steps_\who, 1f, 2f
1:      addq.b  #2, o_step(a6)
        move.l  #\vx, o_vx(a6)
        move.l  #\vy, o_vy(a6)
        move.l  #\gravity, o_gravity(a6)
        PLAY    trick
2:      jsr     (fall).l
        bmi.s   3f
        rts
3:
        .if     \shake
        move.w  #\shake, g_shake(a5)
        .endif
        moveq   #TYPE_DUST, d0
        jsr     (effect_spawn).l
        jmp     (stand_up).l
        .endm

| `hold` places the victim on each frame; `toss` lets go.
        .macro  THROW who, voice, toss, hold=throw_hold
        ROUTINE throw_\who
        BY_STEP throw_steps_\who, 1f, 2f, 3f
1:      addq.b  #2, o_step(a6)
        SOUND   \voice, sound_voice
        PLAY    throw
2:      jsr     (\hold).l
        jsr     (cue_take).w
        bne.s   3f
        addq.b  #2, o_step(a6)
        jsr     (\toss).l
3:      jmp     (finish_on_cue).l
        .endm

| A wrestler lifts each victim by a different amount, from a table in the wrestler's own code.
| The rows follow the macro.
        .macro  GRIP who
        ROUTINE grip_\who
        jsr     (throw_hold).l
        move.w  o_id(a4), d0
        add.w   d0, d0
        READS   grips
        move.l  grips(pc,d0.w), d1
        add.w   d1, o_y(a4)
        swap    d1
        move.b  d1, o_freeze(a4)
        rts

        PLANT   table_in_fighter, "indexed by the victim's id, so every newcomer needs a row here"
        IDTABLE grips, value, opcode, 4
        .endm

| The handler for the fighter's shot. `steer` is called on each frame of its flight.
        .macro  SHOT who, hit, steer
        ROUTINE shot_\who
        BY_STEP shot_steps_\who, 1f, 2f, 4f
1:      jmp     (shot_launch).l
2:
        .ifnb   \steer
        bsr.w   \steer
        .endif
        jsr     (shot_travel).l
        bne.s   3f
        rts
3:      addq.b  #2, o_step(a6)
        jsr     (\hit).l
        move.w  #ANIM_burst, d0
        jmp     (anim_set).w
4:      jmp     (shot_fade).l
        .endm

| Body, jab and shot boxes; then where this fighter hangs at each stage of anyone's throw.
        .macro  BODY who, width, height, lift
        .section .data.boxes, "a"
        DATUM   boxes_\who
        .word   0, \width, \height/2, \height/2
        .word   \width+14, 14, 56, 16
        .word   0, 10, 0, 12

        .section .places, "a"
        DATUM   places_\who
        .word   \width, 0,  \width-4, \lift/2,  \width-12, \lift,  \width+4, \lift+8
        .endm
