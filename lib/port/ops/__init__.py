"""Each read-only operation, declared once for every front end."""
