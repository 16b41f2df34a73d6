"""Follow a small number, such as an id, a type or a state, through code, fields and tables."""
