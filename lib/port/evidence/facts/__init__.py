"""Read the facts registry."""
