"""What a game holds for each fighter: tables, rows, code and data."""
