"""Measure one port from its two ROMs. `measure` reports the study, and the planner applies it."""
