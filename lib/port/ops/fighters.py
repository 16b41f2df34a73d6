"""Fighters by id or by name."""

from port.measure.fighters import fighter_id

__all__ = ["fighter_id"]
