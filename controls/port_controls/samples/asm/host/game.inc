| Harbor Clash, the host: its cast and the rows of its id tables.
| Id 8 is spare. Its rows exist and copy Ember's, so a half-ported fighter quietly becomes Ember.
| REVISED is 1 in the variant build that the id-table diff is checked on.

HOST = 1
ID_marlin = 0; ID_ember = 2; ID_bruin = 4; ID_quill = 6; ID_spare = 8
TYPE_marlin = 2; TYPE_ember = 3; TYPE_bruin = 4; TYPE_quill = 5
HEAVY_FIGHTERS = 1<<ID_bruin

        .macro  ROWS directive, prefix, suffix
        .irp    who, marlin, ember, bruin, quill, ember
        \directive \prefix\who \suffix
        .endr
        .endm

        .macro  ROSTER
        .word   ID_marlin, ID_ember, ID_bruin, ID_quill
        .endm

        .macro  OBJECT_TYPES
        .long   shot_marlin, shot_ember, shot_bruin, shot_quill
        .endm

        .macro  NAME_ROWS
        .ascii  "MARLIN  ", "EMBER   ", "BRUIN   ", "QUILL   "
        .if     REVISED
        .ascii  "CINDER  "
        .else
        .ascii  "EMBER   "
        .endif
        .endm

        .macro  RIVAL_ROWS
        .byte   ID_ember, ID_bruin, ID_quill, ID_marlin, ID_bruin
        .endm

        .macro  VITALITY_ROWS
        .word   144, 120, 160-REVISED*4, 112, 120
        .endm

        .macro  SHOT_SPEED_ROWS
        .long   0x0002c000, 0x00040000, 0x00026000, 0x00036000, 0x00040000
        .endm

        .macro  PHYSICS_ROWS            | walking forward, walking back
        .long   0x0001e000, -0x00016000
        .long   0x00028000, -0x00020000
        .long   0x00019000, -0x00012000
        .long   0x00022000, -0x0001a000
        .long   0x00028000, -0x00020000
        .endm

        .macro  PALETTE_ROWS
        .long   colours_marlin, colours_ember, colours_bruin, colours_quill
        .if     REVISED
        .long   colours_spare
        .else
        .long   colours_ember
        .endif
        .endm

        .macro  HIT_BOX_ROWS
        ROWS    .long, boxes_
        .if     REVISED
        .long   boxes_marlin
        .endif
        .endm
