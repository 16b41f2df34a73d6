"""Checking a user's own dump: its files, its key, and the tables published for it."""
