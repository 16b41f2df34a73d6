"""Reading the facts registry."""
