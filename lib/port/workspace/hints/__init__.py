"""Read hints from symbol files and traces."""
