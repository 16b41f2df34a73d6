"""Writing ROM sets."""
