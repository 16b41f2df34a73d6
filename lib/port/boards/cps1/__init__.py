"""CPS-1 programs. Graphics and sound are not loaded."""
