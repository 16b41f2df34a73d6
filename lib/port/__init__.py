"""Measure before you port a fighter between Capcom CPS-2 games."""
