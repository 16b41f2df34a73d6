"""Micro-execution: run each reader on the data that it is given, to tell pointers from numbers."""
