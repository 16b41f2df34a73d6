"""Superset disassembly: the instruction at every even offset, and how much like code it looks."""
