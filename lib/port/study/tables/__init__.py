"""Measure both games' id tables, id checks and type numbers, and pair them."""
