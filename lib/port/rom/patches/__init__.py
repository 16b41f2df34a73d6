"""IPS and BPS patches: one module for each format, and `files` to find patches at a path."""
