"""Recursive disassembly: which of the candidate instructions are code."""
