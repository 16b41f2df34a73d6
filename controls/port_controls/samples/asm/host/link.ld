/* The host: 4 MiB, encrypted below 0x100000. Whatever lies between sections is 0xFF.
   The engine is the donor's, at other addresses and in another order.
   SHIFT moves the fighters' code and data in the revised build. */
ENTRY(reset)
SECTIONS
{
    .vectors 0x000000 : { *(.vectors) }
    .low     0x000600 : {
        anim.o(SORT_BY_NAME(.text.*)) boot.o(.text.*) video.o(SORT_BY_NAME(.text.*))
    }
    .scenes0 0x001000 : { *(.scenes0) }
    .engine  0x024680 : {
        objects.o(SORT_BY_NAME(.text.*)) modes.o(.text.*)
        combat.o(SORT_BY_NAME(.text.*)) fighter.o(.text.*)
    }
    .fighters . + SHIFT : { marlin.o(.code) ember.o(.code) bruin.o(.code) quill.o(.code) }
    .lists   0x026400 : { *(.held_places) *(.places) *(.roster) }
    .scenes1 0x030000 : { *(.scenes1) }

    .bank    0x108000 : { *(.bank) }
    .stage   0x108200 : { *(.stage) }
    .scenes2 0x109000 : { *(.scenes2) }
    .cast    0x180000 + SHIFT : {
        marlin.o(.data.*) ember.o(.data.*) bruin.o(.data.*) quill.o(.data.*)
    }
    .sway    0x18a000 : { *(.sway) }
    .scenes3 0x190000 : { *(.scenes3) }

    .truth 0 (INFO) : { *(.truth) }
}
