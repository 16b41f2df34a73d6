| Bolt's animations and his own code, in the formats of the sample host's engine.

HEALTH = 0x270                  | a field of the fighter's struct
ACT = 0x12; END = 0x14          | cues: the move happens now; it is over
JAB = 8; SHOT = 16              | offsets in boxes.bin

| One frame. `picture` is a cell of bolt.png, and the sheet gives each cell a label.
        .macro  FRAME picture, ticks, cue=0, damage=0, box=0, then
        .word   \picture
        .ifb    \then
        .word   \ticks
        .else
        .word   \ticks+0x8000
        .endif
        .long   bolt_frame_\picture
        .word   \cue, \damage, 0, \box
        .ifnb   \then
        .long   \then
        .endif
        .endm

        .section .rodata
        .globl  bolt_animations
bolt_animations:
        .word   moving-bolt_animations, attacks-bolt_animations
        .word   hurt-bolt_animations, shots-bolt_animations

moving: .word   idle-moving, walk-moving, walk-moving, pause-moving
idle:   FRAME   0, 12
        FRAME   1, 12, then=idle
walk:   FRAME   2, 8
        FRAME   1, 8, then=walk

attacks: .word  jab-attacks, cast-attacks, cast-attacks, trick-attacks
jab:    FRAME   3, 8, damage=8, box=JAB, then=done
cast:   FRAME   1, 12
        FRAME   3, 16, cue=ACT, damage=24, then=done
trick:  FRAME   2, 8, then=trick

hurt:   .word   pause-hurt, pause-hurt, pause-hurt, pause-hurt
pause:  FRAME   1, 16
done:   FRAME   0, 1, cue=END, then=done

shots:  .word   shot-shots, burst-shots
shot:   FRAME   4, 3, damage=16, box=SHOT
        FRAME   5, 3, damage=16, box=SHOT, then=shot
burst:  FRAME   5, 4, cue=END, then=burst

        .text
| Once a round, with a6 = the fighter. sound_voice is a label of the host.
        .globl  bolt_init
bolt_init:
        move.w  #0x220, d1
        jmp     sound_voice

| Hooked into the walk that all fighters share. Bolt winds himself up as he goes.
        .globl  bolt_recharge
bolt_recharge:
        cmpi.w  #BOLT, 0x52(a6)
        bne.s   1f
        cmpi.w  #144, HEALTH(a6)
        bcc.s   1f
        addq.w  #1, HEALTH(a6)
1:      rts
