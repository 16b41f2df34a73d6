"""Record formats, derived from what symbolic execution finds and checked against the data."""
