"""Extents: where a table, a datum or a routine ends, and why."""
