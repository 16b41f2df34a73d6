"""Moving code and data: relocations, trampolines and allocation."""
