"""Symbolic execution of the code that reads a record, with its address unknown."""
