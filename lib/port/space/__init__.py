"""The capacity census: which space may be allocated, and whether a request fits."""
