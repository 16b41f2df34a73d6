"""Tiles and palettes: moved from a donor, or made from pictures."""
