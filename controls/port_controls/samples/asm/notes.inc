| Macros that label the source. Each leaves a note in the ELF's .truth section, which is not
| loaded: three longs that the linker fills in, then a line of text. The controls read them.

ENGINE = -1
OWNER = ENGINE                          | a fighter's file sets this to the fighter's id

        .macro  NOTE text, address, value=0
        .pushsection .truth, ""
        .long   \address, OWNER, \value
        .asciz  "\text"
        .popsection
        .endm

        .macro  HERE text, value=0
.Lhere\@:
        NOTE    "\text", .Lhere\@, \value
        .endm

| A piece runs from here to the next piece, or to the end of its section. Tables in the opcode
| view stay local, because gas cannot assemble `table(pc,d0.w)` against a global symbol.
        .macro  PIECE name, view, text, value=0
        .balign 2, 0xff
        .ifnc   \view, opcode
        .global \name
        .endif
\name:  HERE    "\text", \value
        .endm

        .macro  ROUTINE name
        PIECE   \name, code, "routine \name"
        .endm

| An engine routine has a section to itself, so that each game's linker script picks the order.
        .macro  SHARED name
        .section .text.\name, "ax"
        ROUTINE \name
        .endm

| More of the current routine, after a table.
        .macro  RESUME
        .balign 2, 0xff
resume\@:                               | a symbol, so that objdump starts afresh here
        HERE    "code"
        .endm

        .macro  DATUM name, view=data
        PIECE   \name, \view, "data \name \view"
        .endm

| format: word_offset, byte_offset, long_pointer or branch_ladder
        .macro  JUMPS name, format, view=opcode
        PIECE   \name, \view, "jumps \name \view \format"
        .endm

        .macro  IDTABLE name, kind, view, stride
        PIECE   \name, \view, "ids \name \view \kind", \stride
        .endm

| The next instruction reads a row of this id table, or takes the row's address.
        .macro  READS table
        HERE    "reads \table"
        .endm

| The next instruction or datum is there to catch an analyser out.
        .macro  PLANT kind, detail
        HERE    "trap \kind \detail"
        .endm
