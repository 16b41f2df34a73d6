"""Pure measurements of a loaded ROM."""
