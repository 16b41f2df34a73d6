"""What a fighter's data holds and leads to, found by tracing the code that reads it."""
