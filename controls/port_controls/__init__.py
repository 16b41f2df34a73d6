"""Known-good controls, their inputs and the sample games."""
