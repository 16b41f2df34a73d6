| Starfall Brawl, the donor: its cast and the rows of its id tables.

HOST = 0
ID_tock = 0; ID_vesper = 2; ID_juniper = 4; ID_basalt = 6
TYPE_STAR = 2; TYPE_tock = 3; TYPE_juniper = 4; TYPE_basalt = 5; TYPE_vesper = 6
HEAVY_FIGHTERS = (1<<ID_tock)+(1<<ID_basalt)

        .macro  ROWS directive, prefix, suffix
        .irp    who, tock, vesper, juniper, basalt
        \directive \prefix\who \suffix
        .endr
        .endm

        .macro  ROSTER
        .word   ID_vesper, ID_tock, ID_juniper, ID_basalt
        .endm

        .macro  OBJECT_TYPES
        .long   effect_star, shot_tock, shot_juniper, shot_basalt, shot_vesper
        .endm

        .macro  NAME_ROWS
        .ascii  "TOCK    ", "VESPER  ", "JUNIPER ", "BASALT  "
        .endm

        .macro  RIVAL_ROWS
        .byte   ID_basalt, ID_juniper, ID_tock, ID_vesper
        .endm

        .macro  VITALITY_ROWS
        .word   152, 136, 128, 160
        .endm

        .macro  SHOT_SPEED_ROWS
        .long   0x00030000, 0x00038000, 0x00028000, 0x00034000
        .endm

        .macro  PHYSICS_ROWS            | walking forward, walking back
        .long   0x0001a000, -0x00014000
        .long   0x00024000, -0x0001c000
        .long   0x00020000, -0x00018000
        .long   0x00018000, -0x00010000
        .endm

        .macro  PALETTE_ROWS
        ROWS    .long, colours_
        .endm

        .macro  HIT_BOX_ROWS
        ROWS    .long, boxes_
        .endm
