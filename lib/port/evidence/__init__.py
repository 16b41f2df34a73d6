"""Read what users have recorded: facts, and acceptance runs and reviews."""
