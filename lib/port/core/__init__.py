"""Addresses, the result shape, errors and the read path."""
