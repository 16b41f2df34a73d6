"""Move 68000 code and data: relocations, trampolines, the allocator, the linker and `rebase`."""
