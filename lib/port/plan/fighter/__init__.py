"""Move a donor's fighter into the host."""
