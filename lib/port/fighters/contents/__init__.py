"""Trace a fighter's data: what it holds and leads to, from the code that reads it."""
