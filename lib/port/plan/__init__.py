"""A build config becomes edits and findings. Nothing here writes or starts a process."""
