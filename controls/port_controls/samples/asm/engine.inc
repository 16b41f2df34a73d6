| What every source file needs: the board, the object struct, the globals and a few idioms.

        .include "notes.inc"
        .include "game.inc"
        .include "art.inc"              | generated: animation numbers, banks, the tile bias

| ---- Board
OBJ_REGS      = 0x400000
SOUND_RAM     = 0x618001
OBJ_RAM       = 0x708000
PADS          = 0x804000
SYSTEM_INPUTS = 0x804020
OBJ_BANK      = 0x8040e0
CPS_A         = 0x804100
LAYER_CONTROL = 0x804166
PALETTE_PAGES = 0x804170
TEXT_MAP      = 0x900000
STAGE_MAP     = 0x904000
PALETTES      = 0x914000
WORK_RAM      = 0xff0000
GLOBALS       = 0xff8000                | a5, always
STACK         = 0xff1000

| Pad bits. Fighters see FORWARD and BACK in place of RIGHT and LEFT.
RIGHT = 0; LEFT = 1; DOWN = 2; UP = 3; JAB = 4; FIRE = 5; GRAB = 6; START = 7
FORWARD = RIGHT; BACK = LEFT

| ---- Names whose value depends on the game
        .macro  PLACE kind, name, base, donor, host
        .if     HOST
\name = \host-\base
        NOTE    "\kind \name", \host
        .else
\name = \donor-\base
        NOTE    "\kind \name", \donor
        .endif
        .endm

        .macro  FIELD name, donor, host
        PLACE   field, o_\name, 0, \donor, \host
        .endm

        .macro  VARIABLE name, donor, host
        PLACE   global, g_\name, GLOBALS, \donor, \host
        .endm

| ---- The object struct. a6 is the object being run, a4 the other party.
|                           donor  host
        FIELD   active,     0x00,  0x00
        FIELD   type,       0x02,  0x02         | row of object_types
        FIELD   side,       0x03,  0x03
        FIELD   step,       0x06,  0x06         | within an action; counts in twos
        FIELD   x,          0x0c,  0x0c         | 16.16
        FIELD   y,          0x10,  0x10         | 16.16, up from the floor
        FIELD   vx,         0x14,  0x18         | forwards
        FIELD   vy,         0x18,  0x1c
        FIELD   gravity,    0x1c,  0x20
        FIELD   bank,       0x20,  0x26
        FIELD   palette,    0x22,  0x28
        FIELD   anim_list,  0x30,  0x2c
        FIELD   frame,      0x34,  0x34
        FIELD   next_frame, 0x38,  0x38
        FIELD   timer,      0x3e,  0x3e
        FIELD   picture,    0x40,  0x40
        FIELD   flip,       0x4b,  0x4b
        FIELD   id,         0x52,  0x52         | a word, always even
        FIELD   events,     0x62,  0x62         | the frame's long: a zero, the cue, the damage
        FIELD   cue,        0x63,  0x63
        FIELD   damage,     0x64,  0x64
        FIELD   hold,       0x66,  0x66         | where a thrown victim is, as an offset
        FIELD   box,        0x68,  0x6a
        FIELD   boxes,      0x6c,  0x6c
        FIELD   owner,      0x70,  0x74
        FIELD   owner_id,   0x74,  0x7c
        FIELD   counter,    0x80,  0x88
        FIELD   freeze,     0x84,  0x8e
OBJECT_SIZE = 0xa0+HOST*0x10                    | shots and effects end here; fighters go on
        FIELD   action,     0xa0,  0xb0
        FIELD   move,       0xa3,  0xb7         | which special move
        FIELD   held,       0x100, 0x120
        FIELD   pressed,    0x101, 0x121
        FIELD   motion,     0x110, 0x134
        FIELD   motion_age, 0x111, 0x136
        FIELD   shots,      0x180, 0x1a6
        FIELD   physics,    0x1c0, 0x1f0
        FIELD   health,     0x210, 0x270
        FIELD   opponent,   0x224, 0x284
FIGHTER_SIZE = 0x400
POOL_SIZE = 4

| ---- Globals
|                           donor     host
        VARIABLE player1,   0xff4000, 0xff3000
        VARIABLE player2,   0xff4400, 0xff3400
        VARIABLE mode,      0xff5000, 0xff4000
        VARIABLE clock,     0xff5008, 0xff4008
        VARIABLE turn,      0xff5010, 0xff4014
        VARIABLE script,    0xff5014, 0xff4018
        VARIABLE script_age, 0xff5018, 0xff401c
        VARIABLE cursor1,   0xff5020, 0xff4030
        VARIABLE cursor2,   0xff5022, 0xff4032
        VARIABLE plate_id,  0xff5030, 0xff4052
        VARIABLE met,       0xff5034, 0xff4058
        VARIABLE shake,     0xff5060, 0xff40b2
        VARIABLE specials,  0xff5064, 0xff40ba
        VARIABLE shots,     0xff6000, 0xff5200
        VARIABLE effects,   0xff6400, 0xff4e00
        VARIABLE frame,     0xff8020, 0xff8020
        VARIABLE ready,     0xff8022, 0xff8024
        VARIABLE obj_bank,  0xff8024, 0xff8028
        VARIABLE overlay,   0xff8030, 0xff8038
        VARIABLE pads,      0xff8060, 0xff8070
        VARIABLE presses,   0xff8062, 0xff8076
        VARIABLE rom_sum,   0xff8080, 0xff80a0
        VARIABLE sound_in,  0xff8100, 0xff8180
        VARIABLE sound_out, 0xff8102, 0xff8182
        VARIABLE sounds,    0xff8110, 0xff81a0
        .if     HOST
        VARIABLE combo,     0,        0xff40b6
        .endif

| ---- Numbers
MODE_ATTRACT = 0; MODE_SELECT = 4; MODE_FIGHT = 8       | each is followed by its running half
ACT_POSE = 0; ACT_STAND = 2; ACT_WALK = 4; ACT_JAB = 6; ACT_SPECIAL = 8; ACT_THROW = 10
ACT_HIT = 12; ACT_HELD = 14; ACT_FLY = 16; ACT_DOWN = 18
MOVE_CAST = 0; MOVE_TRICK = 2
TYPE_SPARK = 0; TYPE_DUST = 1
FLOOR = 206
WALL = 44

| ---- Idioms
        .macro  PLAY animation
        move.w  #ANIM_\animation, d0
        jsr     (anim_set).w
        .endm

        .macro  SOUND number, queue=sound_effect
        move.w  #\number, d1
        jsr     (\queue).w
        .endm

| Jump by the even number in d0. Nothing checks it against the table's length.
        .macro  SWITCH table, cases:vararg
        move.w  \table(pc,d0.w), d1
        jmp     \table(pc,d1.w)
        JUMPS   \table, word_offset
        .irp    case, \cases
        .word   \case-\table
        .endr
        RESUME
        .endm

        .macro  BY_STEP table, cases:vararg
        moveq   #0, d0
        move.b  o_step(a6), d0
        SWITCH  \table, \cases
        .endm
