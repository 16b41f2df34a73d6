"""The 68000 decoder."""
