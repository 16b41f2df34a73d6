"""Game knowledge: its records, the plugin hooks and the plugin manager."""
