| Tables that stand apart from the code.

        .include "engine.inc"

| Each row is the distance to that fighter's places as a victim. The records follow the table.
        .section .held_places, "a"
        IDTABLE held_places, data_offset, data, 2
        ROWS    .word, places_, -held_places

| Who takes a turn in the attract loop and can be picked. A new fighter is added here.
        .section .roster, "a"
        DATUM   roster
        ROSTER
        PLANT   terminator_at_padding, "the roster's last word looks like the padding after it"
        .word   -1

        .section .bank, "a"
        PLANT   tables_back_to_back, "physics, animations, palettes and hit_boxes touch"
        IDTABLE physics, record, data, 8
        PHYSICS_ROWS
        IDTABLE animations, data_pointer, data, 4
        ROWS    .long, anims_
        IDTABLE palettes, data_pointer, data, 4
        PALETTE_ROWS
        IDTABLE hit_boxes, data_pointer, data, 4
        HIT_BOX_ROWS

| How far the stage leans on each of 256 frames. These stages stand still.
        .section .sway, "a"
        PLANT   live_zeros, "read on every frame, and surrounded by padding"
        DATUM   stage_sway
        .fill   256, 2, 0
