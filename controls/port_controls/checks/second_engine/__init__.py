"""Each module's controls on the second family of sample games, with fixed seeds."""
