/* The donor: 3.5 MiB, encrypted below 0x100000. Whatever lies between sections is 0xFF. */
ENTRY(reset)
SECTIONS
{
    .vectors 0x000000 : { *(.vectors) }
    .low     0x000400 : { boot.o(.text.*) video.o(.text.*) anim.o(.text.*) }
    .scenes0 0x001000 : { *(.scenes0) }
    .engine  0x01f300 : {
        modes.o(.text.*) fighter.o(.text.*) combat.o(.text.*) objects.o(.text.*)
        tock.o(.code) vesper.o(.code) juniper.o(.code) basalt.o(.code)
    }
    .lists   0x021000 : { *(.held_places) *(.places) *(.roster) }
    .scenes1 0x030000 : { *(.scenes1) }

    .bank    0x100100 : { *(.bank) }
    .stage   0x100400 : { *(.stage) }
    .scenes2 0x101000 : { *(.scenes2) }
    .cast    0x13f200 : {
        tock.o(.data.*) vesper.o(.data.*) juniper.o(.data.*) basalt.o(.data.*)
    }
    .sway    0x14c000 : { *(.sway) }
    .scenes3 0x150000 : { *(.scenes3) }

    .truth 0 (INFO) : { *(.truth) }
}
ASSERT(init_vesper < 0x20000 && 0x20000 < init_juniper, "her speed must look like her address")
ASSERT(anims_vesper < 0x140000 && 0x140000 < colours_vesper, "so must her frames' end cue")
