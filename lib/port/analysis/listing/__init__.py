"""The `read` command: disassembly listings, cross-reference lists and byte search."""
