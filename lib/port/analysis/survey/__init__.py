"""The survey: runs disassembly and cross-referencing, and collects their results."""
