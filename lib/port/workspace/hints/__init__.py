"""Hints that come from files: symbols and traces."""
