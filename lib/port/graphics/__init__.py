"""Tile checks: which tiles a fighter uses, where they could go, and who can draw them."""
