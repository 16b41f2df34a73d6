"""Cross-references: who refers to what, and whether a value is a pointer or a number."""
